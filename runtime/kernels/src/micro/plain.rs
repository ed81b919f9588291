//! Kernels that finish their sums in plain Rust: for floats, for 16-bit and unsigned values, for cores with no tuned
//! kernels, and for the scales that those cannot apply.

use core::marker::PhantomData;

use super::{Cells, Core, Format, Integer, Job, Kernel, Numbers, Shape};
use crate::conv::Scale;
use crate::number::Convert;

/// This many products of 16-bit values with bytes cannot overflow 32 bits.
pub const MOST_WIDE_PRODUCTS: usize = 256;

const fn shape<V>(format: Format, is_depthwise: bool, pixels: usize, depth: usize) -> Shape {
    Shape {
        format,
        is_depthwise,
        shares_factors: false,
        size: size_of::<V>(),
        pixels,
        channels: 4,
        depth,
    }
}

/// Adds the bias and rescales. `tail` is the channel's four words.
#[inline(always)]
fn finish<V: Integer>(numbers: &Numbers, sum: i64, tail: [u32; 4]) -> V {
    let [bias, scale]: [i64; 2] = bytemuck::cast(tail);
    let (sum, scale) = (sum.wrapping_add(bias), bytemuck::cast::<_, Scale>(scale));
    let sum = if size_of::<V>() == 1 { i64::from(sum as i32) } else { sum };
    numbers.quantized.apply(numbers.quantized.rounding, scale, sum).convert()
}

/// Dense layers of integers.
pub struct Dense<C, V>(PhantomData<(C, V)>);

impl<C: Core, V: Integer> Kernel for Dense<C, V> {
    type Core = C;
    const SHAPE: Shape = shape::<V>(Format::Plain, false, 1, C::DEPTH);

    #[inline(never)]
    unsafe fn run(job: &Job) {
        let (numbers, depth) = (&job.layer.numbers, job.layer.depth as usize);
        let zero = numbers.quantized.filter_zero - if V::IS_UNSIGNED { 128 } else { 0 };
        let most = if size_of::<V>() == 1 { usize::MAX } else { MOST_WIDE_PRODUCTS };
        for pixel in 0..job.count {
            let [(window, output)] = job.tile(pixel);
            let (window, mut output, mut weights) =
                (window.cast::<V>(), output.cast::<V>(), job.weights);
            // SAFETY: the job has this window, these panels, and room for their results.
            unsafe {
                let values = core::slice::from_raw_parts(
                    window,
                    if zero == 0 { 0 } else { job.layer.products as usize },
                );
                let start: i64 = values.iter().map(|&value| i64::from(-zero * value.into())).sum();
                for _ in 0..job.panels {
                    let (mut sums, mut done) = ([start; 4], 0);
                    while done < depth {
                        let count = (depth - done).min(most);
                        let part = C::sums(window.add(done), weights.cast(), count / C::DEPTH);
                        sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += i64::from(part));
                        (weights, done) = (weights.add(4 * count), done + count);
                    }
                    for sum in &sums {
                        *output = finish(numbers, *sum, *weights.cast());
                        (output, weights) = (output.add(1), weights.add(16));
                    }
                }
            }
        }
    }
}

/// Copies the values of each panel as they are.
///
/// # Safety
/// As for [`Kernel::spread`].
#[inline(always)]
unsafe fn spread<C: Core, V>(cells: Cells, channels: usize, strip_bytes: usize) {
    for panel in 0..channels.div_ceil(4) {
        let bytes = (channels - 4 * panel).min(4) * size_of::<V>();
        // SAFETY: the caller's promise.
        unsafe { cells.after(4 * panel * size_of::<V>(), panel * strip_bytes).copy::<C>(bytes) }
    }
}

/// Calls `pixel(cells of a window, panel, results)` for each window and panel of a depthwise job.
///
/// # Safety
/// As for [`Kernel::run`].
#[inline(always)]
unsafe fn each_window<V>(shape: &Shape, job: &Job, pixel: impl Fn(&[[V; 4]], *const u8, &mut [V])) {
    let taps = job.layer.depth as usize;
    for number in 0..job.panels {
        let (panel, lanes) = (
            job.weights.wrapping_add(number * shape.panel_bytes(taps)),
            (job.channels - 4 * number).min(4),
        );
        for index in 0..job.count {
            let [(window, output)] = job.tile(index);
            // SAFETY: the caller's promise.
            unsafe {
                let cells =
                    core::slice::from_raw_parts(window.add(number * job.strip_bytes).cast(), taps);
                pixel(
                    cells,
                    panel,
                    core::slice::from_raw_parts_mut(output.cast::<V>().add(4 * number), lanes),
                );
            }
        }
    }
}

/// Depthwise layers of integers. With 16-bit values they may have [`MOST_WIDE_PRODUCTS`] taps.
pub struct Depthwise<C, V>(PhantomData<(C, V)>);

impl<C: Core, V: Integer> Kernel for Depthwise<C, V> {
    type Core = C;
    const SHAPE: Shape = shape::<V>(Format::Plain, true, 1, 1);

    #[inline(never)]
    unsafe fn run(job: &Job) {
        // SAFETY: the caller's promise. A panel has a row of weights for each cell, and then its tails.
        unsafe {
            each_window::<V>(&Self::SHAPE, job, |cells, panel, results| {
                let (mut sums, mut weights) = ([0i32; 4], panel.cast::<[i16; 4]>());
                for cell in cells {
                    for lane in 0..4 {
                        sums[lane] = sums[lane]
                            .wrapping_add(cell[lane].into() * i32::from((*weights)[lane]));
                    }
                    weights = weights.add(1);
                }
                for (lane, (result, sum)) in results.iter_mut().zip(&sums).enumerate() {
                    *result = finish(
                        &job.layer.numbers,
                        (*sum).into(),
                        *weights.cast::<[u32; 4]>().add(lane),
                    );
                }
            });
        }
    }

    #[inline(never)]
    unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { spread::<C, V>(cells, channels, strip_bytes) }
    }
}

/// [`Core::float_sums`] for any number of windows.
#[inline(always)]
pub(super) unsafe fn float_sums<const PIXELS: usize>(
    windows: [*const f32; PIXELS],
    panel: *const [f32; 4],
    depth: usize,
) -> [[f32; 4]; PIXELS] {
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = [*panel; PIXELS];
        for index in 0..depth {
            let weights = *panel.add(1 + index);
            for pixel in 0..PIXELS {
                let value = *windows[pixel].add(index);
                for lane in 0..4 {
                    sums[pixel][lane] += value * weights[lane];
                }
            }
        }
        sums
    }
}

/// Dense layers of floats.
pub struct FloatDense<C>(PhantomData<C>);

impl<C: Core> Kernel for FloatDense<C> {
    type Core = C;
    const SHAPE: Shape = shape::<f32>(Format::Floats, false, 4, 1);

    #[inline(never)]
    unsafe fn run(job: &Job) {
        let (activation, depth) = (job.layer.numbers.activation, job.layer.depth as usize);
        for first in (0..job.count).step_by(4) {
            let tile = job.tile::<4>(first);
            let windows = tile.map(|(window, _)| window.cast::<f32>());
            for number in 0..job.panels {
                // SAFETY: the job has these windows, this panel, and room for its results.
                unsafe {
                    let panel = job.weights.cast::<[f32; 4]>().add(number * (depth + 1));
                    let sums: &[_] = match job.count - first {
                        1 => &float_sums([windows[0]], panel, depth),
                        _ => &C::float_sums(windows, panel, depth),
                    };
                    for ((_, output), sums) in tile.iter().zip(sums) {
                        *output.cast::<[f32; 4]>().add(number) =
                            sums.map(|sum| activation.apply(sum));
                    }
                }
            }
        }
    }
}

/// Depthwise layers of floats.
pub struct FloatDepthwise<C>(PhantomData<C>);

impl<C: Core> Kernel for FloatDepthwise<C> {
    type Core = C;
    const SHAPE: Shape = shape::<f32>(Format::Floats, true, 1, 1);

    #[inline(never)]
    unsafe fn run(job: &Job) {
        let activation = job.layer.numbers.activation;
        // SAFETY: the caller's promise. A panel has the bias, and then a row of weights for each cell.
        unsafe {
            each_window::<f32>(&Self::SHAPE, job, |cells, panel, results| {
                let mut weights = panel.cast::<[f32; 4]>();
                let mut sums = *weights;
                for cell in cells {
                    weights = weights.add(1);
                    for lane in 0..4 {
                        sums[lane] += cell[lane] * (*weights)[lane];
                    }
                }
                results
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(result, sum)| *result = activation.apply(sum));
            });
        }
    }

    #[inline(never)]
    unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { spread::<C, f32>(cells, channels, strip_bytes) }
    }
}
