//! Ops that reshape or move data.

use alloc::vec::Vec;

use crate::model::schema::{BuiltinOperator as Code, ReshapeOptions};
use crate::ops::reshape::{Reshape, ShapeOf};
use crate::{ElementType, Lowering, OpRow, Result, Types};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::RESHAPE, Types::PLAIN.and(&[ElementType::String]), reshape),
    OpRow::builtin(Code::SHAPE, Types::ANY, |node| node.lower_to(ShapeOf)),
];

fn reshape(node: &mut Lowering) -> Result<()> {
    let is_vector = |id: &_| node.info(*id).stated_shape.len() == 1;
    let options = node.operator.try_options::<ReshapeOptions>();
    let sizes = match node.optional_input(1).filter(|id| options.is_none() || is_vector(id)) {
        Some(sizes) => sizes,
        None => {
            let sizes: Vec<i32> = options.unwrap_or_default().new_shape().iter().collect();
            // Old converters wrote a scalar's shape as [0].
            node.vector(if sizes == [0] { &[] } else { &sizes })?
        }
    };
    let input = node.input(0)?;
    node.lower_with(Reshape, [input, sizes])
}
