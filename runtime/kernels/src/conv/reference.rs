//! The plain convolution that specifies the others.

use super::{Geometry, Quantized, Scale, of_channel};
use crate::activation::Activation;
use num_traits::AsPrimitive;

/// Convolves in any arithmetic. Each output is `finish(sum, image, channel)`, where the sum starts at its default and
/// goes through `accumulate(sum, input value, weight, image)` for each tap inside the image, in the filter's order.
pub fn convolve<Input: Copy, Weight: Copy, Sum: Default, Output>(
    geometry: &Geometry,
    (input, weights): (&[Input], &[Weight]),
    output: &mut [Output],
    accumulate: impl Fn(Sum, Input, Weight, usize) -> Sum,
    finish: impl Fn(Sum, usize, usize) -> Output,
) {
    let Geometry { rows, columns, filter, .. } = geometry;
    let (height, width, depth) =
        (rows.output as usize, columns.output as usize, filter.depth as usize);
    for (pixel, values) in output.chunks_exact_mut(filter.outputs.max(1) as usize).enumerate() {
        let (image, y, x) = (pixel / width / height, pixel / width % height, pixel % width);
        let (tap_rows, tap_columns) = (rows.taps(y), columns.taps(x));
        for (channel, value) in values.iter_mut().enumerate() {
            let first_input = channel / filter.group_outputs() * depth;
            let mut sum = Sum::default();
            for tap_row in tap_rows.clone() {
                let line = (image * rows.input as usize + rows.source(y, tap_row))
                    * columns.input as usize;
                for tap_column in tap_columns.clone() {
                    let source =
                        (line + columns.source(x, tap_column)) * filter.inputs() + first_input;
                    let start = filter.start(channel, tap_row * filter.width as usize + tap_column);
                    for (index, &element) in input[source..][..depth].iter().enumerate() {
                        sum = accumulate(
                            sum,
                            element,
                            weights[start + index * filter.depth_stride as usize],
                            image,
                        );
                    }
                }
            }
            *value = finish(sum, image, channel);
        }
    }
}

/// Convolves floats. `bias` may be empty.
pub fn convolve_f32(
    geometry: &Geometry,
    activation: Activation,
    operands: (&[f32], &[f32]),
    bias: &[f32],
    output: &mut [f32],
) {
    let accumulate = |sum: f32, value: f32, weight: f32, _| sum + value * weight;
    convolve(geometry, operands, output, accumulate, |sum, _, channel| {
        activation.apply(sum + of_channel(bias, channel))
    });
}

/// Convolves `i8` or `u8` values, with sums that wrap at 32 bits. `bias` may be empty, and one scale may serve all
/// channels.
pub fn convolve_bytes<T: Copy + Into<i32> + 'static>(
    geometry: &Geometry,
    quantized: &Quantized,
    operands: (&[T], &[T]),
    (bias, scales): (&[i32], &[Scale]),
    output: &mut [T],
) where
    i32: AsPrimitive<T>,
{
    let Quantized { input_zero, filter_zero, output_zero, bounds, rounding } = *quantized;
    let accumulate = |sum: i32, value: T, weight: T, _| {
        sum.wrapping_add((value.into() - input_zero) * (weight.into() - filter_zero))
    };
    convolve(geometry, operands, output, accumulate, |sum, _, channel| {
        let scaled = of_channel(scales, channel)
            .apply(sum.wrapping_add(of_channel(bias, channel)), rounding);
        bounds.apply(scaled.saturating_add(output_zero)).as_()
    });
}
