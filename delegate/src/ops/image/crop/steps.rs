//! The steps that crop. Their first two inputs are the boxes and the image of each.

use bytemuck::Pod;
use flexlite_runtime::kernels::number::{Convert, Number};
use flexlite_runtime::kernels::resize::Lerp;
use flexlite_runtime::kernels::suppression::Corners;
use flexlite_runtime::{Call, Fault};

use super::grid::{Between, Cropping};
use crate::ops::image::{blend_pixels, with_channels};

/// The top left, top right, bottom left and bottom right pixels around a position.
#[inline(always)]
fn around<T>(
    [top, bottom]: [&[T]; 2],
    Between { pixels: [left, right], .. }: Between,
    channels: usize,
) -> [&[T]; 4] {
    let (left, right) = (left * channels, right * channels);
    [
        &top[left..][..channels],
        &top[right..][..channels],
        &bottom[left..][..channels],
        &bottom[right..][..channels],
    ]
}

/// Also reads images. Writes crops.
pub fn crop<T: Pod + Sync + Into<f32>>(call: &mut Call) -> Result<(), Fault> {
    let (cpu, cropping, images) = (call.cpu, call.params::<Cropping>(), call.input::<T>(2));
    let ((boxes, owners), [image_length, length]) = (cropping.boxes(call)?, cropping.row_lengths());
    let (height, is_nearest) = (cropping.crop[0] as usize, cropping.is_nearest == 1);
    cpu.split(call.output::<f32>(0), length, length.saturating_mul(2), |first, output| {
        for (output, row) in output.chunks_mut(length).zip(first..) {
            let (corners, owner) = (boxes[row / height], owners[row / height]);
            let Some(y) = cropping.line(corners, 0).at(row % height) else {
                output.fill(cropping.fill);
                continue;
            };
            let rows =
                y.pixels.map(|y| &images[cropping.row(owner, y) * image_length..][..image_length]);
            let columns = cropping.line(corners, 1);
            cpu.vectorized(
                #[inline(always)]
                || {
                    with_channels(
                        cropping.channels as usize,
                        #[inline(always)]
                        |channels| {
                            for (column, pixel) in output.chunks_exact_mut(channels).enumerate() {
                                let Some(x) = columns.at(column) else {
                                    pixel.fill(cropping.fill);
                                    continue;
                                };
                                let sources = around(rows, x, channels);
                                if is_nearest {
                                    let pairs = pixel.iter_mut().zip(sources[0]);
                                    pairs.for_each(|(value, &source)| *value = source.into());
                                    continue;
                                }
                                blend_pixels(
                                    pixel,
                                    sources,
                                    #[inline(always)]
                                    |[a, b, c, d]| {
                                        let top = Lerp::between(a, b, x.share);
                                        Lerp::between(top, Lerp::between(c, d, x.share), y.share)
                                    },
                                );
                            }
                        },
                    );
                },
            );
        }
    });
    Ok(())
}

/// Also reads the gradients of crops. Writes those of the images, of which each thread takes some rows.
pub fn image_gradient<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let (cropping, gradients) = (call.params::<Cropping>(), call.input::<f32>(2));
    let ((boxes, owners), [length, crop_length]) = (cropping.boxes(call)?, cropping.row_lengths());
    let (output, height) = (call.output::<T>(0), cropping.crop[0] as usize);
    let (channels, taps) = (cropping.channels as usize, 2 - cropping.is_nearest as usize);
    let cost = gradients.len() / (output.len() / length);
    call.cpu.split(output, length, cost.saturating_mul(taps * taps), |first, output| {
        output.fill(T::ZERO);
        for (row, gradients) in gradients.chunks(crop_length).enumerate() {
            let (corners, owner) = (boxes[row / height], owners[row / height]);
            let Some(y) = cropping.line(corners, 0).at(row % height) else { continue };
            let columns = cropping.line(corners, 1);
            for (y, by_row) in y.weighted().into_iter().take(taps) {
                let target = cropping.row(owner, y).wrapping_sub(first);
                let Some(sums) = output.chunks_mut(length).nth(target) else { continue };
                for (column, pixel) in gradients.chunks_exact(channels).enumerate() {
                    let Some(x) = columns.at(column) else { continue };
                    for (x, by_column) in x.weighted().into_iter().take(taps) {
                        for (channel, sum) in
                            sums[x * channels..][..pixel.len()].iter_mut().enumerate()
                        {
                            *sum = sum.plus((by_column * (by_row * pixel[channel])).convert());
                        }
                    }
                }
            }
        }
    });
    Ok(())
}

/// Also reads the gradients of crops, and the images. Writes the gradients of the boxes.
pub fn box_gradient(call: &mut Call) -> Result<(), Fault> {
    let (cropping, gradients) = (call.params::<Cropping>(), call.input::<f32>(2));
    let ((boxes, owners), images) = (cropping.boxes(call)?, call.input::<f32>(3));
    let each = gradients.len() / boxes.len();
    call.cpu.split(call.output::<Corners>(0), 1, each.saturating_mul(8), |first, output| {
        for (output, number) in output.iter_mut().zip(first..) {
            let image = &images[cropping.row(owners[number], 0) * cropping.row_lengths()[0]..];
            *output =
                of_one_box(cropping, boxes[number], image, &gradients[number * each..][..each]);
        }
    });
    Ok(())
}

fn of_one_box(cropping: &Cropping, corners: Corners, image: &[f32], gradients: &[f32]) -> Corners {
    let ([length, crop_length], channels) = (cropping.row_lengths(), cropping.channels as usize);
    // Each axis's positions, and how far the first and each next one move with the far edge.
    let axes = [0, 1].map(|axis| {
        let mut line = cropping.line(corners, axis);
        let (lever, pitch) = match cropping.crop[axis] - 1 {
            0 => (0.5 * line.last, 0.0),
            steps => (0.0, line.last / steps as f32),
        };
        // The slope jumps at each pixel, so this must round as it does in TensorFlow.
        line.step = (corners[axis + 2] - corners[axis]) * pitch;
        (line, lever, pitch)
    });
    let mut sums = [0.0; 4];
    for (row, gradients) in gradients.chunks(crop_length).enumerate() {
        let Some(y) = axes[0].0.at(row) else { continue };
        let rows = y.pixels.map(|y| &image[y * length..][..length]);
        for (column, pixel) in gradients.chunks(channels).enumerate() {
            let Some(x) = axes[1].0.at(column) else { continue };
            let mut slopes = [0.0; 2];
            let sources = around(rows, x, channels);
            for (channel, gradient) in pixel.iter().enumerate() {
                let [a, b, c, d] = sources.map(|pixel| pixel[channel]);
                slopes[0] += ((1.0 - x.share) * (c - a) + x.share * (d - b)) * gradient;
                slopes[1] += ((1.0 - y.share) * (b - a) + y.share * (d - c)) * gradient;
            }
            for (axis, number) in [row, column].into_iter().enumerate() {
                let (line, lever, pitch) = axes[axis];
                let lever = lever + number as f32 * pitch;
                sums[axis] += slopes[axis] * (line.last - lever);
                sums[axis + 2] += slopes[axis] * lever;
            }
        }
    }
    sums
}
