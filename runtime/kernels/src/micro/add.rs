//! Sums of two images of one shape, which may be written over either.

use bytemuck::{Pod, Zeroable};

use super::{Core, Images};
use crate::activation::Bounds;
use crate::elementwise::quantized::Scaling;
use crate::rescale::Multiplier;

/// The [`Sum`](crate::elementwise::quantized::Sum) of `int8` values, saturated. A shift scales the coarser input exactly.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ByteSum {
    /// Of the finer input, the coarser one and the output.
    pub(super) zero_points: [i32; 3],
    /// For the finer input and the sum. Both shift to the right.
    pub(super) scales: [Multiplier; 2],
    /// The position of the finer input.
    finer: u32,
}

impl ByteSum {
    /// The sum with these numbers, unless the output's scale is far finer than the inputs'.
    pub fn new(scaling: &Scaling) -> Option<Self> {
        let coarser = scaling.inputs.iter().position(|&scale| scale == Multiplier::HALF)?;
        let scale = match scaling.inputs[1 - coarser] {
            // On even values under 2^29, a multiplier this near to 1 leaves only the shift.
            Multiplier::HALF => Multiplier { multiplier: i32::MAX, shift: -1 },
            scale => scale,
        };
        let (scales, zero_points) = ([scale, scaling.output], scaling.zero_points);
        (scaling.fraction_bits == 20 && scales.iter().all(|scale| (-30..0).contains(&scale.shift)))
            .then(|| Self {
                zero_points: [
                    zero_points[1 - coarser],
                    zero_points[coarser],
                    scaling.finish.zero_point,
                ],
                scales,
                finer: 1 - coarser as u32,
            })
    }

    #[inline(always)]
    pub(super) fn apply(&self, finer: i8, coarser: i8) -> i8 {
        // `Multiplier::apply`, for a doubled value and a shift of at least one.
        let scale = |doubled: i32, Multiplier { multiplier, shift }| {
            let high = ((i64::from(doubled) * i64::from(multiplier) + (1 << 31)) >> 32) as i32;
            (high + (high >> 31) + (1 << (-1 - shift))) >> -shift
        };
        let finer = scale((i32::from(finer) - self.zero_points[0]) << 21, self.scales[0]);
        let doubled = 2 * finer + ((i32::from(coarser) - self.zero_points[1]) << 20);
        let Bounds { min, max } = Bounds::signed(8);
        (scale(doubled, self.scales[1]) + self.zero_points[2]).clamp(min, max) as i8
    }

    /// Adds the rows of `images`.
    #[inline(always)]
    pub fn run<C: Core>(&self, images: &Images) {
        assert!(C::IS_BUILT);
        each_run(images, self.finer as usize, |inputs, output, count| {
            // SAFETY: a run lies in all three.
            unsafe { C::add(self, inputs, output, count) }
        });
    }
}

/// Writes what `combine` makes of each pair of values.
#[inline(always)]
pub fn zip<T: Pod>(images: &Images, combine: impl Fn(T, T) -> T) {
    each_run(images, 0, |[a, b]: [*const T; 2], output, count| {
        for index in 0..count {
            // SAFETY: a run lies in all three, and is aligned.
            unsafe { *output.add(index) = combine(*a.add(index), *b.add(index)) }
        }
    });
}

/// Calls `work(inputs, output, count)` for each run of values that is contiguous in all, with input `first` first.
#[inline(always)]
fn each_run<T>(images: &Images, first: usize, work: impl Fn([*const T; 2], *mut T, usize)) {
    let size = size_of::<T>();
    let ((output, length), mut done) = (images.output(0, size), 0);
    while length - done >= size {
        let (a, in_a) = images.input(first, images.skipped() + done, size, size);
        let (b, in_b) = images.input(1 - first, images.skipped() + done, size, size);
        let count = in_a.min(in_b).min(length - done) / size;
        work([a.cast(), b.cast()], output.wrapping_add(done).cast(), count);
        done += count * size;
    }
}
