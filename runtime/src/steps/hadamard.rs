//! The Walsh-Hadamard transform.

use crate::{Call, Fault};

/// Rotates each run of the input by a Hadamard matrix, whose size is the `u32` parameter.
pub fn rotate(call: &mut Call) -> Result<(), Fault> {
    let (size, input, cpu) = (*call.params::<u32>() as usize, call.input::<f32>(0), call.cpu);
    let (scale, levels) = (1.0 / libm::sqrtf(size as f32), size.ilog2() as usize);
    cpu.split(call.output::<f32>(0), size, size.saturating_mul(levels), |first, part| {
        part.copy_from_slice(&input[first * size..][..part.len()]);
        cpu.vectorized(
            #[inline(always)]
            || {
                for run in part.chunks_exact_mut(size) {
                    // Constant distances let the shortest butterflies vectorise too.
                    butterflies(run, 1);
                    butterflies(run, 2);
                    butterflies(run, 4);
                    (3..levels).for_each(|level| butterflies(run, 1 << level));
                    run.iter_mut().for_each(|value| *value *= scale);
                }
            },
        );
    });
    Ok(())
}

#[inline(always)]
fn butterflies(values: &mut [f32], distance: usize) {
    for block in values.chunks_exact_mut(2 * distance) {
        let (low, high) = block.split_at_mut(distance);
        for (low, high) in low.iter_mut().zip(high) {
            (*low, *high) = (*low + *high, *low - *high);
        }
    }
}
