//! Short ways for a row to put its op together from several nodes.

use alloc::vec::Vec;

use flexlite_runtime::ElementType::{self, *};
use flexlite_runtime::ops::{elementwise::Cast, reshape::ShapeOf};
use flexlite_runtime::{Builder, Form, Op, Planner, Result, TensorId, TensorInfo, ensure};

/// The form whose [`Op::plan`] is this function.
pub fn planned(plan: impl Fn(&mut Planner) -> Result<()> + Send + Sync + 'static) -> Form {
    struct Planned<F>(F);

    impl<F: Fn(&mut Planner) -> Result<()> + Send + Sync + 'static> Op for Planned<F> {
        fn plan(&self, node: &mut Planner) -> Result<()> {
            self.0(node)
        }
    }
    Planned(plan).into()
}

/// The type in which sums and products of these elements are worked out.
fn working_type(element: ElementType) -> ElementType {
    match element {
        F16 | Bf16 => F32,
        I8 | U8 | I16 | U16 | U32 => I32,
        U64 => I64,
        other => other,
    }
}

/// Computes the op's output by a form that gives this type, and a cast if that is not the output's.
pub fn lower_through(
    node: &mut Builder,
    form: Form,
    inputs: &[TensorId],
    element: ElementType,
) -> Result<()> {
    give_output(node, 0, form, inputs, element)
}

/// [`lower_through`], for a form that takes the op's own inputs.
pub fn lower_in(node: &mut Builder, form: Form, element: ElementType) -> Result<()> {
    let inputs = Vec::from_iter(node.inputs.iter().flatten().copied());
    lower_through(node, form, &inputs, element)
}

/// Casts the input at this position to the first of these types, unless it has one of them.
pub fn cast_input(node: &mut Builder, position: usize, types: &[ElementType]) -> Result<()> {
    let input = node.input(position)?;
    if !types.contains(&node.info(input).element) {
        node.inputs[position] = Some(node.cast(input, types[0]));
    }
    Ok(())
}

/// Short ways to add nodes.
pub trait Compose {
    /// A node whose one output has the type of its first input.
    fn apply(&mut self, form: impl Into<Form>, inputs: &[TensorId]) -> TensorId;

    /// The tensor in another type.
    fn cast(&mut self, tensor: TensorId, element: ElementType) -> TensorId;

    /// The tensor in its [`working_type`].
    fn widen(&mut self, tensor: TensorId) -> TensorId;

    /// The input at this position in its [`working_type`].
    fn wide_input(&mut self, position: usize) -> Result<TensorId>;

    /// The shape of a tensor, through which a node can check it without keeping it alive.
    fn shape_of(&mut self, tensor: TensorId) -> TensorId;

    /// The tensor, which must have this many axes.
    fn of_rank(&mut self, tensor: TensorId, rank: usize) -> TensorId;

    /// [`apply`](Self::apply), for the node that gives the op's output at this position.
    fn finish(&mut self, position: usize, form: impl Into<Form>, inputs: &[TensorId])
    -> Result<()>;
}

impl Compose for Builder<'_> {
    fn apply(&mut self, form: impl Into<Form>, inputs: &[TensorId]) -> TensorId {
        apply(self, form.into(), inputs)
    }

    fn cast(&mut self, tensor: TensorId, element: ElementType) -> TensorId {
        let info = self.info(tensor);
        if info.element == element {
            return tensor;
        }
        let cast = TensorInfo { stated_shape: info.stated_shape.clone(), ..element.into() };
        self.compute(Cast, [tensor], cast)
    }

    fn widen(&mut self, tensor: TensorId) -> TensorId {
        self.cast(tensor, working_type(self.info(tensor).element))
    }

    fn wide_input(&mut self, position: usize) -> Result<TensorId> {
        Ok(self.widen(self.input(position)?))
    }

    fn shape_of(&mut self, tensor: TensorId) -> TensorId {
        self.compute(ShapeOf, [tensor], I32)
    }

    fn of_rank(&mut self, tensor: TensorId, rank: usize) -> TensorId {
        let check = planned(move |node| {
            let input = node.input(0)?;
            ensure!(input.rank() == rank, "expected {rank} axes, not {input}");
            node.alias(0, input.element, &input.shape, &input)
        });
        self.apply(check, &[tensor])
    }

    fn finish(
        &mut self,
        position: usize,
        form: impl Into<Form>,
        inputs: &[TensorId],
    ) -> Result<()> {
        give_output(self, position, form.into(), inputs, self.info(inputs[0]).element)
    }
}

fn apply(node: &mut Builder, form: Form, inputs: &[TensorId]) -> TensorId {
    node.compute(form, inputs.iter().copied(), node.info(inputs[0]).element)
}

fn give_output(
    node: &mut Builder,
    position: usize,
    form: Form,
    inputs: &[TensorId],
    element: ElementType,
) -> Result<()> {
    let output = node.output(position)?;
    if node.info(output).element == element {
        node.add(form, inputs.iter().copied(), [output]);
    } else {
        let wide = node.compute(form, inputs.iter().copied(), element);
        node.add(Cast, [wide], [output]);
    }
    Ok(())
}
