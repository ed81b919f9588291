//! Steps that make a tensor from a few values.

use flexlite_kernels::number::Number;

use super::locate::NOWHERE;
use crate::{Call, Fault};

/// Starts at input 0 and adds input 1 again and again, so that rounding errors add up.
pub fn running_range<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let (mut value, delta) = (call.input::<T>(0)[0], call.input::<T>(1)[0]);
    for output in call.output::<T>(0) {
        (*output, value) = (value, value.plus(delta));
    }
    Ok(())
}

/// Writes the element of input 0 once for each position in input 1. The parameters are the depth
/// and the number of elements between neighbours along it.
pub fn one_hot(call: &mut Call) -> Result<(), Fault> {
    let [depth, inner] = call.params::<[u32; 2]>().map(|size| size as usize);
    let (value, output) = (call.input::<u8>(0), call.output::<u8>(0));
    for (at, &position) in call.input::<u32>(1).iter().enumerate() {
        if position != NOWHERE {
            let element = (at / inner * depth + position as usize) * inner + at % inner;
            output[element * value.len()..][..value.len()].copy_from_slice(value);
        }
    }
    Ok(())
}
