//! The step that compares a quantised tensor with its float original.

use crate::{Call, Fault};

/// Writes the first input less the second. The `f32` parameter is the largest difference allowed.
pub fn difference(call: &mut Call) -> Result<(), Fault> {
    let (limit, output) = (*call.params::<f32>(), call.output::<f32>(0));
    let pairs = call.input::<f32>(0).iter().zip(call.input::<f32>(1));
    output.iter_mut().zip(pairs).for_each(|(output, (found, expected))| *output = found - expected);
    match output.iter().position(|difference| difference.abs() > limit) {
        Some(index) => Err(Fault::at("an element is too far from its reference", index as i64)),
        None => Ok(()),
    }
}
