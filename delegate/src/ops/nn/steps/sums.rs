//! Steps that gather windows, and that add them up again.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use flexlite_runtime::kernels::{Cpu, dispatch, number::Number, simd::Simd};
use flexlite_runtime::{Call, Fault};

use super::vectorized;
use super::windows::{Run, Walk, Windows, pixel, pixel_mut};

/// Whether `T` is `f32`.
const fn is_single<T: Number>() -> bool {
    !T::IS_INTEGER && size_of::<T>() == 4
}

/// Clears `output`, which has the shape of the windows' input. Then calls `work(run, its row, the
/// first pixel of some images, those images)` for every run.
#[inline(always)]
fn spread<T: Number>(
    cpu: Cpu,
    windows: &Windows,
    output: &mut [T],
    work: impl Fn(Run, usize, usize, &mut [T]) + Sync,
) {
    let (pixels, rows) = (windows.image_pixels(), windows.image_rows());
    let (len, rows) =
        (pixels * windows.channels as usize, if windows.row_len() == 0 { 0 } else { rows });
    cpu.split(output, len, windows.row_cost().saturating_mul(rows), |first, images| {
        for (image, output) in (first..).zip(images.chunks_mut(len)) {
            output.fill(T::ZERO);
            for row in image * rows..(image + 1) * rows {
                windows.runs(row).for_each(|run| work(run, row, image * pixels, output));
            }
        }
    });
}

/// The parameters of [`overlap`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Overlap {
    /// The windows over the output.
    pub windows: Windows,
    /// The pixels that the input has for each window: one for each tap, or one for them all.
    pub taps: u32,
}

/// Adds each window to the pixels that it lies over.
pub fn overlap<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let (Overlap { windows, taps }, patches) = (call.params(), call.input::<T>(0));
    let (taps, channels) = (*taps as usize, windows.channels as usize);
    let width = windows.axes[2].output as usize;
    let cpu = call.cpu;
    spread::<T>(cpu, windows, call.output(0), |run, row, first, output| {
        let tap = run.tap.min(taps - 1);
        // Pixels that are neighbours on both sides are added as one.
        let (count, len) = match (taps, run.stride) {
            (1, 1) => (1, run.columns.len() * channels),
            _ => (run.columns.len(), channels),
        };
        vectorized::<T, 4>(
            cpu,
            #[inline(always)]
            || {
                for (column, source) in run.pixels().take(count) {
                    let values =
                        &patches[((row * width + column) * taps + tap) * channels..][..len];
                    let sums = &mut output[(source - first) * channels..][..len];
                    for (sum, &value) in sums.iter_mut().zip(values) {
                        *sum = sum.plus(value);
                    }
                }
            },
        );
    });
    Ok(())
}

/// Inputs: a tensor, its maxima, and their gradient. That is added to each element of its window
/// that TensorFlow takes for the maximum.
pub fn share_among_maxima(call: &mut Call) -> Result<(), Fault> {
    const NEAR: f32 = 1e-5;
    let windows = call.params::<Windows>();
    let [input, maxima, gradient] = [0, 1, 2].map(|position| call.input::<f32>(position));
    let (width, channels) = (windows.axes[2].output as usize, windows.channels as usize);
    let cpu = call.cpu;
    spread::<f32>(cpu, windows, call.output(0), |run, row, first, output| {
        cpu.vectorized(
            #[inline(always)]
            || {
                for (column, source) in run.pixels() {
                    let (values, position) = (pixel(input, source, channels), row * width + column);
                    let results = pixel(maxima, position, channels)
                        .iter()
                        .zip(pixel(gradient, position, channels));
                    let sums = pixel_mut(output, source - first, channels).iter_mut();
                    for ((sum, value), (max, &share)) in sums.zip(values).zip(results) {
                        *sum += if (value - max).abs() < NEAR { share } else { 0.0 };
                    }
                }
            },
        );
    });
    Ok(())
}

/// The parameters of [`correlate`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Correlation {
    /// The windows over the input.
    pub windows: Windows,
    /// The channels of the gradient for each of the input.
    pub multiplier: u32,
}

/// Inputs: the input of a depthwise convolution, and the gradient of its output. Gives what each
/// row of that adds to the gradient of the filter.
pub fn correlate<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let (Correlation { windows, multiplier }, cpu) = (call.params(), call.cpu);
    let (input, gradient, output) = (call.input::<T>(0), call.input::<T>(1), call.output::<T>(0));
    let (multiplier, channels) = (*multiplier as usize, windows.channels as usize);
    let (outputs, width) = (channels * multiplier, windows.axes[2].output as usize);
    let filter_len = windows.taps() * outputs;
    cpu.split(output, filter_len, windows.row_cost(), |first, filters| {
        filters.fill(T::ZERO);
        for (row, filter) in (first..).zip(filters.chunks_mut(filter_len)).filter(|_| width > 0) {
            for run in windows.runs(row) {
                let sums = pixel_mut(filter, run.tap, outputs);
                let values = &input[run.source * channels..];
                let shares = &gradient[(row * width + run.columns.start) * outputs..]
                    [..run.columns.len() * outputs];
                let step = run.stride.saturating_mul(channels);
                if const { is_single::<T>() } && multiplier == 1 {
                    let (pair, sums) = ([values, shares].map(cast_slice), cast_slice_mut(sums));
                    dispatch!(cpu, |simd| sum_products(
                        simd,
                        pair,
                        (run.columns.len(), step),
                        sums
                    ));
                    continue;
                }
                for (values, shares) in values.chunks(step).zip(shares.chunks(outputs)) {
                    let groups = sums.chunks_mut(multiplier).zip(shares.chunks(multiplier));
                    for ((sums, shares), value) in groups.zip(values) {
                        sums.iter_mut()
                            .zip(shares)
                            .for_each(|(sum, &share)| *sum = sum.plus(value.times(share)));
                    }
                }
            }
        }
    });
    Ok(())
}

/// Sums the products of `count` pairs of pixels. Those of `values` are `step` elements apart.
#[inline(always)]
fn sum_products<S: Simd>(
    simd: S,
    [values, shares]: [&[f32]; 2],
    (count, step): (usize, usize),
    sums: &mut [f32],
) {
    let channels = sums.len();
    for (channel, sums) in (0..).step_by(S::LANES).zip(sums.chunks_mut(S::LANES)) {
        // Two totals take turns, so that neither waits for the other.
        let [mut total, mut other] = [simd.splat_f32(0.0); 2];
        for pixel in 0..count {
            let value = simd.load_f32(&values[pixel * step + channel..]);
            let share = simd.load_f32(&shares[pixel * channels + channel..]);
            (total, other) = (other, simd.mul_add_f32(value, share, total));
        }
        simd.store_f32(simd.add_f32(total, other), sums);
    }
}
