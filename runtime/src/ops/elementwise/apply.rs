//! The form that applies a function to each element.

use core::any::Any;

use flexlite_kernels::activation::Activation;
use flexlite_kernels::number::Convert;
use smallvec::SmallVec;

use super::cast::{emit_cast, wider};
use super::functions::{Add, Atan2, FastAtan2, FastPow, Pow};
use super::{
    Destination, emit, formula, patterns, quantized_binary, quantized_unary, table, tuning,
};
use crate::ElementType::{Complex64, Complex128};
use crate::ops::micro;
use crate::steps::elementwise::{self as steps, Constants, Function, Refuses};
use crate::{
    Error, Node, Op, Operand, Planner, Result, Rewriter, TensorId, ensure, kernel, with_element,
};

/// A function of `N` inputs of one type, which broadcast as in numpy.
///
/// Quantised integers stand for real numbers wherever LiteRT has a rule for that. Other functions,
/// such as the maximum, see the integers as they are.
#[derive(Clone, Copy)]
pub struct Apply<const N: usize> {
    /// The function.
    pub function: &'static dyn Function<N>,
    /// What it takes besides its operands.
    pub constants: Constants,
    /// Whether inputs must have the same shape.
    pub needs_equal_shapes: bool,
    /// Whether a 16-bit sum or difference only shifts its inputs, if their scales allow that.
    pub prefers_shifts: bool,
}

/// A function of one input, such as `Unary::new(&Erf)`.
pub type Unary = Apply<1>;

/// A function of two inputs, such as `Binary::new(&Add)`.
pub type Binary = Apply<2>;

impl<const N: usize> Apply<N> {
    /// The function, with no activation.
    pub const fn new(function: &'static dyn Function<N>) -> Self {
        let constants = Constants { activation: Activation::NONE, parameter: 0.0 };
        Self { function, constants, needs_equal_shapes: false, prefers_shifts: false }
    }

    /// The form with these bounds, for a function that takes some.
    pub const fn with_activation(mut self, activation: Activation) -> Self {
        self.constants.activation = activation;
        self
    }

    /// The form with this number, for a function that takes one.
    pub const fn with_parameter(mut self, parameter: f32) -> Self {
        self.constants.parameter = parameter;
        self
    }

    /// The form that refuses inputs of different shapes.
    pub const fn without_broadcasting(self) -> Self {
        Self { needs_equal_shapes: true, ..self }
    }

    /// Whether `F` is its function.
    pub fn is<F: Function<N>>(&self) -> bool {
        (self.function as &dyn Any).is::<F>()
    }

    /// Emits the function for operands that it takes as they are.
    pub(super) fn emit<'g>(
        &self,
        node: &mut Planner<'_, 'g>,
        operands: [&Operand<'g>; N],
    ) -> Result<()> {
        let (element, constants) = (operands[0].element, &self.constants);
        operands.iter().try_for_each(|operand| operand.expect_element(element))?;
        if self.needs_equal_shapes {
            operands.iter().try_for_each(|operand| operand.expect_shape(&operands[0].shape))?;
        }
        emit_refusal(node, self.function.refuses(), operands[N - 1], 0)?;
        if let Some((kernel, result)) = self.function.kernel(element) {
            return emit(node, kernel, constants, &operands, Destination::Output(result)).map(drop);
        }
        let wide_type = wider(element);
        let (kernel, result) =
            self.function.kernel(wide_type).ok_or_else(|| Error::unsupported_type(element))?;
        let mut wide = SmallVec::<[_; 3]>::new();
        for operand in operands {
            wide.push(emit_cast(node, operand, Destination::Temporary(wide_type))?);
        }
        let wide: SmallVec<[_; 3]> = wide.iter().collect();
        if result != wide_type {
            return emit(node, kernel, constants, &wide, Destination::Output(result)).map(drop);
        }
        let results = emit(node, kernel, constants, &wide, Destination::Temporary(wide_type))?;
        emit_cast(node, &results, Destination::Output(element)).map(drop)
    }
}

impl Op for Unary {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 1)?;
        let input = node.input(0)?;
        if input.is_quantized() && quantized_unary::plan(self, node, &input)? {
            return Ok(());
        }
        if formula::plan_alone(&(*self).into(), node, &[&input])? {
            return Ok(());
        }
        self.emit(node, [&input])
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        table::tabulate(node)
    }

    fn tune(&self, node: &mut Rewriter) -> Result<()> {
        tuning::approximate(self, node)
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

impl Op for Binary {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 2)?;
        let (a, b) = (node.input(0)?, node.input(1)?);
        if a.is_quantized() && quantized_binary::plan(self, node, [&a, &b])? {
            return Ok(());
        }
        if self.is::<Add>() && micro::add(node, [&a, &b], None, self.constants.activation)? {
            return Ok(());
        }
        let is_real = !matches!(a.element, Complex64 | Complex128);
        ensure!(
            is_real || self.constants.activation == Activation::NONE,
            "{a} takes no activation"
        );
        if formula::plan_alone(&(*self).into(), node, &[&a, &b])? {
            return Ok(());
        }
        self.emit(node, [&a, &b])
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        if patterns::fuse(node)? {
            return Ok(());
        }
        tuning::find_swish(self, node)?;
        table::tabulate(node)
    }

    fn tune(&self, node: &mut Rewriter) -> Result<()> {
        if self.is::<Pow>() {
            tuning::swap_in(Self { function: &FastPow, ..*self }, node)
        } else if self.is::<Atan2>() {
            tuning::swap_in(Self { function: &FastAtan2, ..*self }, node)
        } else {
            formula::fuse_or_keep(node)
        }
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

impl Op for Apply<3> {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 3)?;
        let operands = [node.input(0)?, node.input(1)?, node.input(2)?];
        self.emit(node, operands.each_ref())
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// The inputs of a node that applies `F` and nothing else.
pub fn operands<F: Function<2>>(node: &Node) -> Option<[TensorId; 2]> {
    let op = node.form.downcast::<Binary>()?;
    let (&[Some(a), Some(b)], [_]) = (&node.inputs[..], &node.outputs[..]) else { return None };
    (op.is::<F>() && op.constants.activation == Activation::NONE).then_some([a, b])
}

/// Refuses a node unless it has this many inputs, and one output.
pub(super) fn expect_operands(node: &Planner, inputs: usize) -> Result<()> {
    ensure!(node.input_count() == inputs, "takes {inputs} inputs, not {}", node.input_count());
    ensure!(node.output_count() == 1, "gives 1 output, not {}", node.output_count());
    Ok(())
}

/// Emits the step that fails on integers that a function refuses.
pub(super) fn emit_refusal(
    node: &mut Planner,
    refuses: Refuses,
    operand: &Operand,
    zero_point: i32,
) -> Result<()> {
    if refuses == Refuses::Nothing || !operand.element.is_integer() {
        return Ok(());
    }
    with_element!(operand.element, [i8, i16, i32, i64, u8, u16, u32, u64], |T| {
        let kernel = match refuses {
            Refuses::Zero => kernel!(steps::refuse_zero::<T>),
            _ => kernel!(steps::refuse_negatives::<T>),
        };
        node.emit(kernel, &zero_point.convert::<T>(), &[operand.storage], &[])
    })?
}
