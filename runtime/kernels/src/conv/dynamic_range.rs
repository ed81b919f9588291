//! Convolutions of images that were quantised on the fly, with integer sums and float results.

use super::finish::{Finish, Place, Sums};
use super::layout::Dot;
use super::source::Bytes;
use super::{FloatFinish, Geometry, Layout, Quantized, Rounding, Schedule};
use super::{drive, of_channel, pack_bytes, reference};
use crate::Cpu;
use crate::activation::Bounds;
use crate::dynamic_range::RowScale;
use crate::simd::{Simd, with_dot_token};

/// Quantised images, and all that turns their sums into floats.
#[derive(Clone, Copy)]
pub struct DynamicRange<'a> {
    /// The images.
    pub input: &'a [i8],
    /// The quantisation of each image.
    pub images: &'a [RowScale],
    /// The scale of each channel's weights.
    pub scales: &'a [f32],
    /// A value for each channel, or none.
    pub bias: &'a [f32],
    /// What happens to the results.
    pub finish: FloatFinish<'a>,
}

impl DynamicRange<'_> {
    /// Convolves plainly, which specifies the results to the bit.
    pub fn convolve_plainly(&self, geometry: &Geometry, weights: &[i8], output: &mut [f32]) {
        let accumulate = |sum: i32, value: i8, weight: i8, image: usize| {
            sum.wrapping_add((i32::from(value) - self.images[image].zero_point) * i32::from(weight))
        };
        reference::convolve(
            geometry,
            (self.input, weights),
            output,
            accumulate,
            |sum, image, channel| {
                let scale = self.scales[channel] * self.images[image].scale;
                sum as f32 * scale + of_channel(self.bias, channel)
            },
        );
        self.finish.apply_plainly(self.scales.len(), output);
    }

    /// Packs weights into a layout for bytes with no zero point.
    pub fn pack(cpu: Cpu, layout: &Layout, weights: &[i8], packed: &mut [u8]) {
        // With a staged zero point of one, sums start at minus the sum of their weights.
        let input_zero = 1 - Bytes::staging_offset(layout.dot, false);
        let (bounds, rounding) = (Bounds::signed(8), Rounding::ONCE);
        let quantized = Quantized { input_zero, filter_zero: 0, output_zero: 0, bounds, rounding };
        pack_bytes(
            cpu,
            layout,
            (&quantized, false),
            bytemuck::cast_slice(weights),
            (&[], &[]),
            packed,
        );
    }

    /// Convolves with weights that were [packed](Self::pack) for the instruction set of `cpu`.
    pub fn convolve(
        &self,
        cpu: Cpu,
        schedule: &Schedule,
        packed: &[u8],
        output: &mut [f32],
        scratch: &mut [u8],
    ) {
        with_dot_token!(cpu, |simd| self.convolve_with(
            (cpu, simd),
            schedule,
            packed,
            output,
            scratch
        ));
    }

    pub(super) fn convolve_with<S: Simd>(
        &self,
        processor: (Cpu, S),
        schedule: &Schedule,
        packed: &[u8],
        output: &mut [f32],
        scratch: &mut [u8],
    ) {
        let values = bytemuck::cast_slice(self.input);
        let source = Bytes {
            values,
            flip: Bytes::flip(schedule.layout.dot, false),
            zero: 0,
            images: self.images,
        };
        let image_pixels = (output.len() / (self.images.len() * self.scales.len()).max(1)).max(1);
        let finish = Dequantize { layer: *self, image_pixels: image_pixels as u32 };
        drive(processor, schedule, (source, packed, &finish), output, scratch);
    }
}

struct Dequantize<'a> {
    layer: DynamicRange<'a>,
    image_pixels: u32,
}

impl<S: Simd> Finish<S, S::Int> for Dequantize<'_> {
    type Output = f32;

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices show the tile")]
    fn finish<const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        Sums { low: sums, .. }: Sums<S::Int, PIXELS, VECTORS>,
        header: &[u8],
        place: Place<'_, f32>,
    ) {
        let (layer, zero) = (&self.layer, simd.splat_f32(0.0));
        let mut images = [RowScale::default(); PIXELS];
        for pixel in 0..PIXELS {
            let index = (place.pixel + pixel * place.spacing) as u32 / self.image_pixels.max(1);
            images[pixel] = layer.images.get(index as usize).copied().unwrap_or_default();
            images[pixel].zero_point +=
                Bytes::staging_offset(Dot::of_bytes(S::REGISTERS), false) - 1;
        }
        let mut reals = [[zero; VECTORS]; PIXELS];
        for vector in 0..VECTORS {
            let (lane, channel) = (vector * S::LANES, place.channel + vector * S::LANES);
            let start = simd.load(&header[4 * lane..]);
            let scale = simd.load_f32(&layer.scales[channel..]);
            let bias = simd.load_f32(layer.bias.get(channel..).unwrap_or_default());
            for pixel in 0..PIXELS {
                let correction = simd.mul(start, simd.splat(images[pixel].zero_point));
                let sum = simd.to_f32(simd.add(sums[pixel][vector], correction));
                let scale = simd.mul_f32(scale, simd.splat_f32(images[pixel].scale));
                reals[pixel][vector] = simd.add_f32(simd.mul_f32(sum, scale), bias);
            }
        }
        layer.finish.finish(simd, Sums { low: reals, high: None }, &[], place);
    }
}
