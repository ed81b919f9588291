//! The op that LiteRT's quantisation debugger adds to a model.

use super::named_options::NamedOptions;
use crate::ElementType::{F16, F32, I8, I16, U8};
use crate::ops::{elementwise::Dequantize, verify::Verify};
use crate::{Lowering, OpRow, Result, Types};

/// The rows of this family.
pub const ROWS: &[OpRow] =
    &[OpRow::custom("NumericVerify", Types::of(&[F16, I8, I16, U8]), verify)
        .note("Gives the differences, and logs no statistics.")];

fn verify(node: &mut Lowering) -> Result<()> {
    /// A smaller tolerance, in quantisation steps, asks only for the differences.
    const LEAST_TOLERANCE: f32 = 0.1;
    let options = NamedOptions::of(node)?;
    let (tolerance, input, reference) =
        (options.float("tolerance")?, node.input(0)?, node.input(1)?);
    let limit = match options.flag("log_if_failed")? && tolerance >= LEAST_TOLERANCE {
        true => tolerance * node.info(input).affine().map_or(0.0, |affine| affine.scale),
        false => f32::INFINITY,
    };
    let floats = node.compute(Dequantize, [input], F32);
    node.lower_with(Verify { limit }, [floats, reference])
}
