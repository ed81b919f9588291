//! Sparse weights.

use crate::model::schema::BuiltinOperator as Code;
use crate::{OpRow, Types};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[OpRow::builtin(Code::DENSIFY, Types::ANY, |node| {
    let (input, output) = (node.input(0)?, node.output(0)?);
    node.forward(input, output)
})
.note("Any sparse constant is expanded at load")];
