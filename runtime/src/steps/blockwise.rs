//! Matrix products whose weights have a scale and a zero point for each block. The weights stay
//! packed, since saving memory is what they are for.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::activation::Activation;
use flexlite_kernels::dynamic_range::RowScale;
use flexlite_kernels::number::Convert;
use flexlite_kernels::packed::unpack;

use crate::{Call, ElementType, Fault};

/// The sizes of a product. None is zero but `depth`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Product {
    /// The rows of the input.
    pub rows: u32,
    /// The length of a row of inputs or of weights.
    pub depth: u32,
    /// The rows of weights in a block.
    pub block_channels: u32,
    /// The length of a block; the last of a row may be short.
    pub block_depth: u32,
    /// The code of the weights' type.
    pub weight_type: u32,
    /// How far apart the scales of neighbouring blocks lie, by channel and by depth.
    pub scale_strides: [u32; 2],
    /// The same for zero points.
    pub zero_point_strides: [u32; 2],
}

/// The part of an input row that meets one block of weights.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Segment {
    scale: f64,
    sum: f64,
}

/// Takes the zero points from bytes that have one [`RowScale`], or one for each row, and cuts the
/// rows into [`Segment`]s.
pub fn center(call: &mut Call) -> Result<(), Fault> {
    let &Product { depth, block_depth, .. } = call.params();
    let (bytes, scales) = (call.input::<i8>(0), call.input::<RowScale>(1));
    let (centered, mut segments) = (call.output::<i16>(0), call.output::<Segment>(1).iter_mut());
    let rows = bytes.chunks(depth as usize).zip(centered.chunks_mut(depth as usize));
    for ((bytes, centered), row) in rows.zip(scales.iter().cycle()) {
        for (centered, &byte) in centered.iter_mut().zip(bytes) {
            *centered = i16::from(byte) - row.zero_point as i16;
        }
        for (block, segment) in centered.chunks(block_depth as usize).zip(&mut segments) {
            *segment = Segment::of(block, row.scale);
        }
    }
    Ok(())
}

/// Rounds each block of floats to 4 bits, with the least power of two as its scale that brings it
/// within the second input, a number of steps.
pub fn quantize_to_nibbles(call: &mut Call) -> Result<(), Fault> {
    let length = call.params::<Product>().block_depth as usize;
    let (reals, reach) = (call.input::<f32>(0), call.input::<f32>(1)[0]);
    let blocks = reals.chunks(length).zip(call.output::<i16>(0).chunks_mut(length));
    for ((reals, integers), segment) in blocks.zip(call.output::<Segment>(1)) {
        let largest = reals.iter().fold(0.0f32, |largest, real| largest.max(real.abs()));
        let exponent = libm::ceilf(libm::log2f(largest / reach));
        let scale = if largest > 0.0 { libm::exp2f(exponent.max(-127.0)) } else { 1.0 };
        for (integer, real) in integers.iter_mut().zip(reals) {
            *integer = (libm::roundevenf(real / scale) as i16).clamp(-8, 7);
        }
        *segment = Segment::of(integers, scale);
    }
    Ok(())
}

impl Segment {
    fn of(integers: &[i16], scale: f32) -> Self {
        let sum: i64 = integers.iter().map(|&integer| i64::from(integer)).sum();
        Self { scale: scale.into(), sum: sum as f64 }
    }
}

/// The real product of each row of weights with each row of inputs, by channel and then by row.
/// The scratch has room for a row of 16-bit weights for each thread.
pub fn multiply(call: &mut Call) -> Result<(), Fault> {
    let (product, cpu) = (call.params::<Product>(), call.cpu);
    let (inputs, segments) = (call.input::<i16>(0), call.input::<Segment>(1));
    let (weights, scales, zero_points) =
        (call.input(2), call.input::<f32>(3), call.input::<f32>(4));
    let (sums, scratch) = (call.output::<f64>(0), call.output(1));
    let [rows, depth, block_depth] =
        [product.rows, product.depth, product.block_depth].map(|size| size as usize);
    let blocks = depth.div_ceil(block_depth);

    let parts = cpu.parts(sums.len() / rows, inputs.len());
    cpu.split_with_scratch(parts, sums, rows, scratch, &|first, sums, scratch| {
        cpu.vectorized(
            #[inline(always)]
            || {
                let unpacked = bytemuck::cast_slice_mut(&mut scratch[..2 * depth]);
                for (channel, sums) in (first..).zip(sums.chunks_mut(rows)) {
                    widen(product.weight_type, weights, channel * depth, unpacked);
                    let band = channel / product.block_channels as usize;
                    let at = |strides: [u32; 2], block| {
                        band * strides[0] as usize + block * strides[1] as usize
                    };
                    for (row, sum) in sums.iter_mut().enumerate() {
                        let inputs = inputs[row * depth..][..depth].chunks(block_depth);
                        let pairs =
                            inputs.zip(unpacked.chunks(block_depth)).zip(&segments[row * blocks..]);
                        *sum = 0.0;
                        for (block, ((inputs, weights), segment)) in pairs.enumerate() {
                            let scale = f64::from(scales[at(product.scale_strides, block)]);
                            let zero_point =
                                f64::from(zero_points[at(product.zero_point_strides, block)]);
                            let steps = dot(inputs, weights) as f64 - zero_point * segment.sum;
                            *sum += steps * (scale * segment.scale);
                        }
                    }
                }
            },
        );
    });
    Ok(())
}

#[inline(always)]
fn widen(weight_type: u32, bytes: &[u8], first: usize, values: &mut [i16]) {
    match ElementType::from_code(weight_type as i32) {
        Some(ElementType::I2) => unpack::<2, true, _>(bytes, first, values),
        Some(ElementType::I4) => unpack::<4, true, _>(bytes, first, values),
        Some(ElementType::U4) => unpack::<4, false, _>(bytes, first, values),
        Some(ElementType::I8) => unpack::<8, true, _>(bytes, first, values),
        Some(ElementType::U8) => unpack::<8, false, _>(bytes, first, values),
        // Empty weights have no address to be aligned.
        _ => {
            let values: &mut [u8] = bytemuck::cast_slice_mut(values);
            values.copy_from_slice(&bytes[2 * first..][..values.len()]);
        }
    }
}

/// The dot product of 9-bit `inputs` with `weights`.
#[inline(always)]
fn dot(inputs: &[i16], weights: &[i16]) -> i64 {
    #[inline(always)]
    fn short_dot(inputs: &[i16], weights: &[i16]) -> i64 {
        let products = inputs.iter().zip(weights).map(|(&a, &b)| i32::from(a) * i32::from(b));
        products.sum::<i32>().into()
    }
    let ((inputs, input_rest), (weights, weight_rest)) =
        (inputs.as_chunks::<32>(), weights.as_chunks::<32>());
    let mut sum = short_dot(input_rest, weight_rest);
    for (inputs, weights) in inputs.iter().zip(weights) {
        sum += short_dot(inputs, weights);
    }
    sum
}

/// How real sums become outputs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Finish {
    /// The rows of the output.
    pub rows: u32,
    /// The quantisation of an integer output; floats have a scale of zero.
    pub output: RowScale,
    /// The bounds on the output's own values.
    pub activation: Activation,
}

/// Adds a bias, which has one scale or one for each channel, to the sums of [`multiply`].
pub fn finish<Bias: Convert, Output: Convert>(call: &mut Call) -> Result<(), Fault> {
    let &Finish { rows, output: RowScale { scale, zero_point }, activation } = call.params();
    let (sums, bias, bias_scales) =
        (call.input::<f64>(0), call.input::<Bias>(1), call.input::<f32>(2));
    let output = call.output::<Output>(0);
    let channels = output.len() / rows as usize;
    for (channel, sums) in sums.chunks(rows as usize).enumerate() {
        let bias = bias.get(channel).map_or(0.0, |bias| {
            bias.convert::<f64>() * f64::from(bias_scales[channel % bias_scales.len()])
        });
        for (output, sum) in output[channel..].iter_mut().step_by(channels).zip(sums) {
            let value = match scale {
                0.0 => sum + bias,
                _ => libm::round((sum + bias) / f64::from(scale)) + f64::from(zero_point),
            };
            *output = activation.apply(value as f32).convert();
        }
    }
    Ok(())
}
