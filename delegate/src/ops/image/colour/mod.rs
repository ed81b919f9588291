//! Colour spaces and adjustments.

mod pixels;

use bytemuck::Pod;
use flexlite_device::KernelRow;
use flexlite_runtime::ElementType::{F32, F64};
use flexlite_runtime::ops::detection::threshold as scalar;
use flexlite_runtime::{Call, Fault, Kernel, Op, Planner, Result, Storage, Types};
use flexlite_runtime::{ensure, invalid, kernel, with_element};
use half::{bf16, f16};

use self::pixels::Float;
use super::FLOATS;

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("AdjustContrastv2", Types::of(&[F32]), |node| node.lower_to(Contrast)),
    KernelRow::new("AdjustHue", Types::of(&[F32]), |node| node.lower_to(EachPixel(kernel!(turn_hue)))),
    KernelRow::new("AdjustSaturation", Types::of(&[F32]), |node| node.lower_to(EachPixel(kernel!(saturate)))),
    KernelRow::new("HSVToRGB", FLOATS, |node| {
        let element = node.input_info(0)?.element;
        node.lower_to(EachPixel(with_element!(element, [f32, f64, f16, bf16], |T| kernel!(to_rgb::<T>))?))
    }),
    KernelRow::new("RGBToHSV", FLOATS, |node| {
        let element = node.input_info(0)?.element;
        node.lower_to(EachPixel(with_element!(element, [f32, f64, f16, bf16], |T| kernel!(to_hsv::<T>))?))
    }),
];

/// Inputs: pixels of three channels, and perhaps the amount of an adjustment.
struct EachPixel(Kernel);

impl Op for EachPixel {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        ensure!(input.shape.last() == Some(&3), "expected 3 channels, not {input}");
        let amount = if node.input_count() > 1 { scalar(node, 1)? } else { Storage::NONE };
        let output = node.output(0, input.element, &input.shape)?;
        node.emit(self.0, &(), &[input.storage, amount], &[output.storage])
    }
}

#[inline(always)]
fn each_pixel<T: Pod + Send + Sync>(
    call: &mut Call,
    map: impl Fn([T; 3]) -> [T; 3] + Sync,
) -> Result<(), Fault> {
    let (cpu, input) = (call.cpu, call.input::<[T; 3]>(0));
    cpu.split(call.output::<[T; 3]>(0), 1, 8, |first, output| {
        let pixels = output.iter_mut().zip(&input[first..]);
        // Only float32 is common enough for a copy of the loop for each instruction set.
        if const { size_of::<T>() != size_of::<f32>() } {
            return pixels.for_each(|(output, &pixel)| *output = map(pixel));
        }
        cpu.vectorized(
            #[inline(always)]
            || {
                for (output, &pixel) in pixels {
                    *output = map(pixel);
                }
            },
        );
    });
    Ok(())
}

fn to_rgb<T: Float>(call: &mut Call) -> Result<(), Fault> {
    each_pixel::<T>(
        call,
        #[inline(always)]
        |pixel| pixels::to_rgb(pixel),
    )
}

fn to_hsv<T: Float>(call: &mut Call) -> Result<(), Fault> {
    each_pixel::<T>(
        call,
        #[inline(always)]
        |pixel| pixels::to_hsv(pixel),
    )
}

fn turn_hue(call: &mut Call) -> Result<(), Fault> {
    let turns = call.input::<f32>(1)[0];
    each_pixel(
        call,
        #[inline(always)]
        move |pixel| pixels::turn_hue(pixel, turns),
    )
}

fn saturate(call: &mut Call) -> Result<(), Fault> {
    let factor = call.input::<f32>(1)[0];
    each_pixel(
        call,
        #[inline(always)]
        move |pixel| pixels::saturate(pixel, factor),
    )
}

/// Inputs: images, and the factor on each value's distance from the mean of its image and channel.
struct Contrast;

impl Op for Contrast {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        /// Means are repeated for this many pixels, so that few channels still fill whole vectors.
        const REPEATS: usize = 32;
        let (input, factor) = (node.input(0)?, scalar(node, 1)?);
        let [.., height, width, channels] = input.shape[..] else {
            return Err(invalid!("expected at least 3 axes, not {input}"));
        };
        let output = node.output(0, F32, &input.shape)?;
        if output.count() == 0 {
            return Ok(());
        }
        let tile = [REPEATS.min(height * width), channels];
        let (sums, means) = (node.temporary(F64, &tile)?, node.temporary(F32, &tile)?);
        let (sizes, outputs) = (
            [(height * width) as u32, channels as u32],
            [output.storage, sums.storage, means.storage],
        );
        node.emit(kernel!(contrast), &sizes, &[input.storage, factor], &outputs)
    }
}

fn contrast(call: &mut Call) -> Result<(), Fault> {
    let [pixels, channels] = call.params::<[u32; 2]>().map(|size| size as usize);
    let (cpu, images, factor) = (call.cpu, call.input::<f32>(0), call.input::<f32>(1)[0]);
    let (output, sums, means) =
        (call.output::<f32>(0), call.output::<f64>(1), call.output::<f32>(2));
    let (each, tile) = (pixels * channels, means.len());
    for (output, image) in output.chunks_mut(each).zip(images.chunks(each)) {
        sums.fill(0.0);
        cpu.vectorized(
            #[inline(always)]
            || {
                for values in image.chunks(tile) {
                    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
                }
            },
        );
        for channel in 0..channels {
            let mean = sums[channel..].iter().step_by(channels).sum::<f64>() / pixels as f64;
            means[channel..].iter_mut().step_by(channels).for_each(|each| *each = mean as f32);
        }
        cpu.split(output, tile, tile / 4, |first, output| {
            for (output, values) in output.chunks_mut(tile).zip(image[first * tile..].chunks(tile))
            {
                for ((output, value), mean) in output.iter_mut().zip(values).zip(&*means) {
                    *output = (value - mean) * factor + mean;
                }
            }
        });
    }
    Ok(())
}
