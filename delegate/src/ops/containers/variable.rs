//! Resource variables.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ops::variable::{AssignVariable, ReadVariable, VariableHandle};
use flexlite_runtime::resources::Name;
use flexlite_runtime::{Form, Result, Types};

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("VarHandleOp", Types::ANY, handle),
    KernelRow::new("ReadVariableOp", Types::ANY, |node| {
        node.lower_to(Form::dynamic(ReadVariable { shape: None }))
    }),
    KernelRow::new("AssignVariableOp", Types::ANY, |node| {
        node.lower_to(Form::dynamic(AssignVariable))
    }),
];

fn handle(node: &mut KernelNode) -> Result<()> {
    let (container, name): (&str, &str) = (node.op.get("container")?, node.op.get("shared_name")?);
    let name = Name::Shared { container: container.into(), name: name.into() };
    node.lower_to(Form::dynamic(VariableHandle(name)))
}
