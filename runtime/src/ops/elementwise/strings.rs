//! Comparing strings.

use flexlite_kernels::elementwise::tiles::offset;

use super::emit::axes;
use crate::shape::{self, Shape};
use crate::{Bool, DynamicCall, DynamicOp, ElementType, Result, Tensor};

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
        if call.invocation.is_rehearsal() {
            return call.placeholder(0, ElementType::Bool, &shape);
        }
        let mut results = call.pool().take(ElementType::Bool, &shape)?;
        let slots = results.as_mut_slice::<Bool>()?.iter_mut();
        for (position, (result, [a, b])) in slots.zip(pairs).enumerate() {
            if position % 4096 == 4095 {
                call.invocation.check_cancelled()?;
            }
            *result = ((a == b) != self.is_negated).into();
        }
        call.set_output(0, results)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }

    fn is_pure(&self) -> bool {
        true
    }
}
