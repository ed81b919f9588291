//! Steps that gather windows, and that add them up again.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::kernels::{Cpu, number::Number};
use flexlite_runtime::{Call, Fault};

use super::vectorized;
use super::windows::{Run, Walk, Windows, pixel, pixel_mut};

/// The channels that are worked on together.
const LANES: usize = 8;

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
                for run in windows.runs(row) {
                    vectorized::<T, 4>(
                        cpu,
                        #[inline(always)]
                        || work(run, row, image * pixels, output),
                    );
                }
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
    spread::<T>(
        call.cpu,
        windows,
        call.output(0),
        #[inline(always)]
        |run, row, first, output| {
            let tap = run.tap.min(taps - 1);
            for (column, source) in run.pixels() {
                let values = pixel(patches, (row * width + column) * taps + tap, channels);
                let sums = pixel_mut(output, source - first, channels);
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = sum.plus(value);
                }
            }
        },
    );
    Ok(())
}

/// Inputs: a tensor, its maxima, and their gradient. That is added to each element of its window
/// that TensorFlow takes for the maximum.
pub fn share_among_maxima(call: &mut Call) -> Result<(), Fault> {
    const NEAR: f32 = 1e-5;
    let windows = call.params::<Windows>();
    let [input, maxima, gradient] = [0, 1, 2].map(|position| call.input::<f32>(position));
    let (width, channels) = (windows.axes[2].output as usize, windows.channels as usize);
    spread::<f32>(
        call.cpu,
        windows,
        call.output(0),
        #[inline(always)]
        |run, row, first, output| {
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
                vectorized::<T, 4>(
                    cpu,
                    #[inline(always)]
                    || {
                        let shares = pixel(gradient, row, width * outputs);
                        let pairs = || {
                            run.pixels().map(|(column, source)| {
                                (&input[source * channels..], &shares[column * outputs..])
                            })
                        };
                        let blocks = if multiplier == 1 { outputs / LANES } else { 0 };
                        for (block, sums) in sums.chunks_mut(LANES).take(blocks).enumerate() {
                            let mut lanes = [T::ZERO; LANES];
                            for (values, shares) in pairs() {
                                let (values, shares) =
                                    (pixel(values, block, LANES), pixel(shares, block, LANES));
                                for lane in 0..LANES {
                                    lanes[lane] =
                                        lanes[lane].plus(values[lane].times(shares[lane]));
                                }
                            }
                            sums.copy_from_slice(&lanes);
                        }
                        for (output, sum) in sums.iter_mut().enumerate().skip(blocks * LANES) {
                            let channel = output / multiplier;
                            *sum = pairs().fold(T::ZERO, |sum, (values, shares)| {
                                sum.plus(values[channel].times(shares[output]))
                            });
                        }
                    },
                );
            }
        }
    });
    Ok(())
}
