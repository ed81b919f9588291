//! Optionals: variants that hold some tensors, or none.

use alloc::vec::Vec;

use flexlite_device::{KernelNode, KernelRow, tensorflow::ShapeAttribute};
use flexlite_runtime::list::Bundle;
use flexlite_runtime::{Bool, DynamicCall, Result, Tensor, Types, ensure, invalid};

use super::{contents, scalars};

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("OptionalNone", Types::ANY, |node| scalars(node, wrap)),
    KernelRow::new("OptionalFromValue", Types::ANY, |node| scalars(node, wrap)),
    KernelRow::new("OptionalHasValue", Types::ANY, |node| scalars(node, has_value)),
    KernelRow::new("OptionalGetValue", Types::ANY, unwrap),
];

fn components(optional: &Tensor) -> Result<&[Option<Tensor>]> {
    let bundle = optional.object::<Bundle>().filter(|_| optional.shape().is_empty());
    Ok(&bundle.ok_or_else(|| invalid!("expected an optional, not {optional}"))?.0)
}

fn wrap(call: &mut DynamicCall) -> Result<()> {
    let mut bundle = Bundle::new(call.budget());
    bundle.0.extend_from_slice(call.inputs)?;
    call.set_output(0, Tensor::from_object(bundle))
}

fn has_value(call: &mut DynamicCall) -> Result<()> {
    let has_value = !components(&call.input(0)?)?.is_empty();
    call.output(0, &[]).map(|output| output.fill(Bool::from(has_value)))
}

fn unwrap(node: &mut KernelNode) -> Result<()> {
    let shapes = node.op.get::<Vec<_>>("output_shapes")?.into_iter().map(ShapeAttribute::checked);
    let shapes = shapes.collect::<Result<Vec<_>>>()?;
    ensure!(shapes.len() == node.outputs.len(), "there must be one shape for each output");
    contents(node, move |call| {
        let optional = call.input(0)?;
        let components = components(&optional)?;
        let (given, needed) = (components.len(), shapes.len());
        ensure!(given == needed, "the optional holds {given} tensors, not {needed}");
        for (position, (component, shape)) in components.iter().flatten().zip(&shapes).enumerate() {
            shape.admit(component.shape())?;
            call.set_output(position, component.clone())?;
        }
        Ok(())
    })
}
