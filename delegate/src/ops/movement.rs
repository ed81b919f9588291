//! Ops that reshape or move data.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::{Result, Types};

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Identity", Types::ANY, identity),
    KernelRow::new("IdentityN", Types::ANY, identity),
];

fn identity(node: &mut KernelNode) -> Result<()> {
    (0..node.outputs.len()).try_for_each(|position| {
        let (input, output) = (node.input(position)?, node.output(position)?);
        node.forward(input, output)
    })
}
