//! Kernels that finish their sums in plain Rust: for 16-bit and unsigned values, for cores with no tuned
//! kernels, and for the scales that those cannot apply.

use core::marker::PhantomData;

use super::{Cells, Core, Format, Integer, Job, Kernel, Shape};
use crate::conv::{Scale, WideQuantized, WideRounding};
use crate::number::Convert;

/// This many products of 16-bit values with bytes cannot overflow 32 bits.
pub const MOST_WIDE_PRODUCTS: usize = 256;

pub(super) const fn shape<V>(
    format: Format,
    is_depthwise: bool,
    pixels: usize,
    depth: usize,
) -> Shape {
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

/// The four words that [`finish`] takes for a channel. `None` for a scale that it cannot apply.
pub(super) fn tail(rounding: WideRounding, bias: i64, scale: Scale) -> Option<[i32; 4]> {
    if rounding != WideRounding::SHORT {
        return Some(bytemuck::cast([bias, bytemuck::cast(scale)]));
    }
    // The product moves up, so that the result starts in its high half.
    let (multiplier, shift) = scale.multiplier().shortened();
    let up = (32 - shift).max(0);
    let addend = bias.wrapping_mul(multiplier).wrapping_add(1 << (shift - 1)) << up;
    let multiplier = u32::try_from(multiplier << up).ok()?;
    Some([addend as i32, (addend >> 32) as i32, multiplier as i32, shift + up - 32])
}

/// Adds the bias and rescales.
#[inline(always)]
fn finish<V: Integer>(quantized: &WideQuantized, sums: [i64; 4], tails: &[[i32; 4]; 4]) -> [V; 4] {
    #[inline(always)]
    fn apply<V: Integer>(
        quantized: &WideQuantized,
        rounding: WideRounding,
        sum: i64,
        tail: [i32; 4],
    ) -> V {
        let [bias, scale]: [i64; 2] = bytemuck::cast(tail);
        let sum = if size_of::<V>() == 1 {
            (sum.wrapping_add(bias) as i32).into()
        } else {
            sum.wrapping_add(bias)
        };
        quantized.apply(rounding, bytemuck::cast(scale), sum).convert()
    }
    #[inline(never)]
    fn apply_slowly<V: Integer>(quantized: &WideQuantized, sum: i64, tail: &[i32; 4]) -> V {
        apply(quantized, quantized.rounding, sum, *tail)
    }
    let mut results = [V::zeroed(); 4];
    let lanes = results.iter_mut().zip(sums).zip(tails);
    match (size_of::<V>(), quantized.rounding) {
        (1, WideRounding::TWICE) => {
            lanes.for_each(|((result, sum), tail)| {
                *result = apply(quantized, WideRounding::TWICE, sum, *tail)
            });
        }
        (2, WideRounding::SHORT) => {
            lanes.for_each(|((result, sum), &[low, high, multiplier, shift])| {
                let product = sum
                    .wrapping_mul((multiplier as u32).into())
                    .wrapping_add(bytemuck::cast([low, high]));
                let scaled = (product >> 32) as i32 >> shift;
                *result =
                    quantized.bounds.apply(scaled.saturating_add(quantized.output_zero)).convert();
            })
        }
        _ => lanes.for_each(|((result, sum), tail)| *result = apply_slowly(quantized, sum, tail)),
    }
    results
}

/// [`Core::sums`] in 64 bits, for more 16-bit values than 32 bits can sum.
#[inline(never)]
unsafe fn long_sums<C: Core, V: Integer>(
    window: *const V,
    weights: *const i8,
    depth: usize,
) -> [i64; 4] {
    let mut sums = [0; 4];
    for done in (0..depth).step_by(MOST_WIDE_PRODUCTS) {
        let blocks = (depth - done).min(MOST_WIDE_PRODUCTS) / C::DEPTH;
        // SAFETY: the caller's promise.
        let part = unsafe { C::sums(window.add(done), weights.add(4 * done), blocks) };
        sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += i64::from(part));
    }
    sums
}

/// Dense layers of integers.
pub struct Dense<C, V>(PhantomData<(C, V)>);

impl<C: Core, V: Integer> Kernel for Dense<C, V> {
    type Core = C;
    const SHAPE: Shape = shape::<V>(Format::Plain, false, 1, C::DEPTH);

    #[inline(never)]
    unsafe fn run(job: &Job) {
        let (quantized, depth) = (job.layer.numbers.quantized, job.layer.depth as usize);
        let zero = quantized.filter_zero - if V::IS_UNSIGNED { 128 } else { 0 };
        for pixel in 0..job.count {
            let [(window, output)] = job.tile(pixel);
            let (window, mut weights) = (window.cast::<V>(), job.weights.cast::<i8>());
            // SAFETY: the job has this window, these panels, and room for their results.
            unsafe {
                let count = if zero == 0 { 0 } else { job.layer.products as usize };
                let values = core::slice::from_raw_parts(window, count);
                let start: i64 = values.iter().map(|&value| i64::from(-zero * value.into())).sum();
                for results in core::slice::from_raw_parts_mut(output.cast::<[V; 4]>(), job.panels)
                {
                    let sums = match size_of::<V>() > 1 && depth > MOST_WIDE_PRODUCTS {
                        true => long_sums::<C, V>(window, weights, depth),
                        false => C::sums(window, weights, depth / C::DEPTH).map(i64::from),
                    };
                    let tails = weights.add(4 * depth).cast();
                    *results = finish(&quantized, sums.map(|sum| sum + start), &*tails);
                    weights = tails.add(1).cast();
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
pub(super) unsafe fn spread<C: Core, V>(cells: Cells, channels: usize, strip_bytes: usize) {
    for panel in 0..channels.div_ceil(4) {
        let bytes = (channels - 4 * panel).min(4) * size_of::<V>();
        // SAFETY: the caller's promise.
        unsafe { cells.after(4 * panel * size_of::<V>(), panel * strip_bytes).copy::<C>(bytes) }
    }
}

/// Stores what `pixel(cells of a window, panel)` gives, for each window and panel of a depthwise job.
///
/// # Safety
/// As for [`Kernel::run`].
#[inline(always)]
pub(super) unsafe fn each_window<V: Copy>(
    shape: &Shape,
    job: &Job,
    pixel: impl Fn(&[[V; 4]], *const u8) -> [V; 4],
) {
    let (taps, &Job { step, pitch, count, .. }) = (job.layer.depth as usize, job);
    for number in 0..job.panels {
        let (panel, lanes) =
            (job.weights.wrapping_add(number * shape.panel_bytes(taps)), job.channels - 4 * number);
        let mut window = job.windows.wrapping_add(number * job.strip_bytes);
        let mut output = job.output.cast::<[V; 4]>().wrapping_add(number);
        for _ in 0..count {
            // SAFETY: the caller's promise.
            unsafe {
                let results = pixel(core::slice::from_raw_parts(window.cast(), taps), panel);
                for (lane, result) in results.into_iter().enumerate() {
                    if lane < lanes {
                        *output.cast::<V>().add(lane) = result;
                    }
                }
            }
            (window, output) = (window.wrapping_add(step), output.wrapping_byte_add(pitch));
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
        let quantized = job.layer.numbers.quantized;
        // SAFETY: the caller's promise. A panel has a row of weights for each cell, and then its tails.
        unsafe {
            each_window::<V>(&Self::SHAPE, job, |cells, panel| {
                let (mut sums, mut weights) = ([0i32; 4], panel.cast::<[i16; 4]>());
                for cell in cells {
                    for lane in 0..4 {
                        sums[lane] = sums[lane]
                            .wrapping_add(cell[lane].into() * i32::from((*weights)[lane]));
                    }
                    weights = weights.add(1);
                }
                finish(&quantized, sums.map(i64::from), &*weights.cast())
            });
        }
    }

    #[inline(never)]
    unsafe fn spread(cells: Cells, channels: usize, strip_bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { spread::<C, V>(cells, channels, strip_bytes) }
    }
}
