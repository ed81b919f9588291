//! The padding that StableHLO puts around and between the elements of a windowed reduction.

use bytemuck::{Pod, Zeroable};

use crate::{Call, Fault};

/// The padding of the middle axis of a tensor that is seen as `[outer, axis, inner]`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Spread {
    /// The length of the axis before.
    pub input: u32,
    /// Its length after.
    pub output: u32,
    /// The elements at each position of the axis.
    pub inner: u32,
    /// The distance at which neighbours end up.
    pub dilation: u32,
    /// Where the first ends up. Those outside the output are dropped.
    pub start: i32,
}

/// Spreads input 0 over an output that is filled with the scalar input 1.
pub fn spread(call: &mut Call) -> Result<(), Fault> {
    let (spread, filler) = (call.params::<Spread>(), call.input::<u8>(1));
    let (row, output) = (spread.inner as usize * filler.len(), call.output::<u8>(0));
    output.chunks_mut(filler.len()).for_each(|element| element.copy_from_slice(filler));
    for (index, values) in call.input::<u8>(0).chunks(row).enumerate() {
        let (plane, position) = (index / spread.input as usize, index % spread.input as usize);
        let target = position as i64 * i64::from(spread.dilation) + i64::from(spread.start);
        if (0..spread.output.into()).contains(&target) {
            let start = (plane * spread.output as usize + target as usize) * row;
            output[start..][..row].copy_from_slice(values);
        }
    }
    Ok(())
}
