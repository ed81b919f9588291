//! Comparing strings.

use flexlite_kernels::elementwise::tiles::offset;

use super::emit::axes;
use crate::shape::{self, Shape};
use crate::{Bool, DynamicCall, DynamicOp, Result, Tensor};

/// The shape that two tensors of strings broadcast to, and the strings that meet in each place.
pub fn string_pairs<'a>(
    a: &'a Tensor,
    b: &'a Tensor,
) -> Result<(Shape, impl Iterator<Item = [&'a [u8]; 2]> + Clone)> {
    let (shape, strings) = (shape::broadcast(a.shape(), b.shape())?, [a.strings()?, b.strings()?]);
    let count = shape::element_count(&shape)?;
    let axes = [a, b].map(|side| axes(&shape, side.shape(), &shape::strides(side.shape())));
    let pairs = (0..count as u32).map(move |position| {
        [0, 1].map(|side| strings[side].get(offset(&axes[side], position)).unwrap_or_default())
    });
    Ok((shape, pairs))
}

/// Whether the strings of two inputs, which broadcast, are the same.
pub struct StringsEqual {
    /// Whether to give the opposite.
    pub is_negated: bool,
}

impl DynamicOp for StringsEqual {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (a, b) = (call.input(0)?, call.input(1)?);
        let (shape, pairs) = string_pairs(&a, &b)?;
        for (result, [a, b]) in call.output::<Bool>(0, &shape)?.iter_mut().zip(pairs) {
            *result = ((a == b) != self.is_negated).into();
        }
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }

    fn is_pure(&self) -> bool {
        true
    }
}
