//! Resource variables: making, reading and assigning them.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ops::variable::{AssignVariable, ReadVariable, Variable, VariableHandle};
use flexlite_runtime::resources::{Name, ResourceId};
use flexlite_runtime::shape::Shape;
use flexlite_runtime::{Bool, DynamicCall, DynamicOp, ElementType, Form, Result, TensorId};
use flexlite_runtime::{TypedBy, Types, ensure, with_element};

use super::{contents, scalars};
use crate::ops::movement::index;

/// The name by which TensorFlow asks for a new variable each time.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
const GATHERED: Types = Types::PLAIN.and(&[ElementType::String, ElementType::Resource]);

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("VarHandleOp", Types::ANY, handle),
    KernelRow::new("ReadVariableOp", Types::ANY, |node| {
        node.lower_to(Form::dynamic(ReadVariable { shape: None }))
    }),
    KernelRow::new("AssignVariableOp", Types::ANY, assign),
    KernelRow::new("VarIsInitializedOp", Types::ANY, |node| scalars(node, is_initialized)),
    KernelRow::new("VariableShape", Types::ANY, |node| contents(node, shape)),
    KernelRow::new("DestroyResourceOp", Types::ANY, destroy),
    KernelRow::new("ResourceGather", GATHERED, |node| {
        let (inputs, output) = gathered(node)?;
        index::gather(node, inputs, None, output)
    })
    .typed_by(TypedBy::Output(0)),
    KernelRow::new("ResourceGatherNd", GATHERED, |node| {
        let (inputs, output) = gathered(node)?;
        index::gather_nd(node, inputs, output)
    })
    .typed_by(TypedBy::Output(0)),
];

/// The value of the variable that the first input names, with no copy.
pub(super) fn read(node: &mut KernelNode, element: ElementType) -> Result<TensorId> {
    let handle = node.input(0)?;
    Ok(node.compute(Form::dynamic(ReadVariable { shape: None }), [handle], element))
}

fn gathered(node: &mut KernelNode) -> Result<([TensorId; 2], TensorId)> {
    Ok(([read(node, node.output_info(0)?.element)?, node.input(1)?], node.output(0)?))
}

fn handle(node: &mut KernelNode) -> Result<()> {
    let (container, name): (&str, &str) = (node.op.get("container")?, node.op.get("shared_name")?);
    if name == ANONYMOUS {
        return scalars(node, |call| {
            let (_, resources, pool) = call.inputs_with_resources();
            resources.add_transient(pool, Variable::default)?.0.output(call, 0, &[])
        });
    }
    let name = Name::Shared { container: container.into(), name: name.into() };
    node.lower_to(Form::dynamic(VariableHandle(name)))
}

fn assign(node: &mut KernelNode) -> Result<()> {
    let keeps_shape: bool = node.op.get("validate_shape")?;
    scalars(node, move |call| {
        let (variable, inputs, _) = call.resource::<Variable>()?;
        if let (Some(old), new) = (&variable.value, inputs.get(1)?) {
            let fits =
                old.element() == new.element() && (!keeps_shape || old.shape() == new.shape());
            ensure!(fits, "a variable of {old} cannot take {new}");
        }
        AssignVariable.run(call)
    })
}

fn is_initialized(call: &mut DynamicCall) -> Result<()> {
    let is_set = Variable::of(call, 0).is_ok_and(|variable| variable.value.is_some());
    call.output(0, &[]).map(|output| output.fill(Bool::from(is_set)))
}

fn shape(call: &mut DynamicCall) -> Result<()> {
    let shape = Shape::from(Variable::of(call, 0)?.assigned()?.shape());
    with_element!(call.output_info(0)?.element, [i32, i64], |T| {
        let output = call.output::<T>(0, &[shape.len()])?;
        output.iter_mut().zip(&shape).for_each(|(slot, &size)| *slot = size as T);
    })
}

/// A variable's handle stands for its name, so it may be assigned again afterwards.
fn destroy(node: &mut KernelNode) -> Result<()> {
    let may_be_absent: bool = node.op.get("ignore_lookup_error")?;
    scalars(node, move |call| {
        let (inputs, resources, pool) = call.inputs_with_resources();
        let id = ResourceId::of(inputs.get(0)?)?;
        let existed = match resources.get::<Variable>(id) {
            Ok(variable) => variable.value.take().is_some(),
            Err(_) => resources.remove(id, pool).is_ok(),
        };
        ensure!(existed || may_be_absent, "the resource does not exist");
        Ok(())
    })
}
