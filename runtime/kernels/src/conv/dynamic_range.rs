//! Convolutions of images that were quantised on the fly, with integer sums and float results.

use super::finish::{Finish, Place, Sums, unrolled};
use super::layout::Dot;
use super::pack::pack_unscaled;
use super::source::Bytes;
use super::{FloatFinish, Geometry, Layout, Schedule};
use super::{drive, of_channel, reference};
use crate::Cpu;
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
        let input_zero = 1 - <Bytes>::staging_offset(layout.dot, false);
        pack_unscaled(cpu, layout, (weights, input_zero), packed);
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
        let source = Bytes::<true> {
            values,
            flip: <Bytes>::flip(schedule.layout.dot, false),
            zero: 0,
            images: self.images,
        };
        let image_pixels = (output.len() / (self.images.len() * self.scales.len()).max(1)).max(1);
        let finish =
            Dequantize { layer: *self, per_pixel: u128::from(u64::MAX / image_pixels as u64) + 1 };
        drive(processor, schedule, (source, packed, &finish), output, scratch);
    }
}

struct Dequantize<'a> {
    layer: DynamicRange<'a>,
    /// A pixel's number times this has the number of its image from bit 64 on.
    per_pixel: u128,
}

impl Dequantize<'_> {
    /// A tile may reach past the last image.
    #[inline(always)]
    fn image_of(&self, pixel: usize) -> RowScale {
        let (images, index) = (self.layer.images, (pixel as u128 * self.per_pixel) >> 64);
        images[(index as usize).min(images.len() - 1)]
    }
}

impl<S: Simd> Finish<S, S::Int> for Dequantize<'_> {
    type Output = f32;

    #[inline(always)]
    fn finish<const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        Sums { low: sums, .. }: Sums<S::Int, PIXELS, VECTORS>,
        header: &[u8],
        place: Place<'_, f32>,
    ) {
        let (layer, zero) = (&self.layer, simd.splat_f32(0.0));
        let (mut scales, mut bias) = ([zero; VECTORS], [zero; VECTORS]);
        unrolled!(vector < VECTORS => {
            let channel = place.channel + vector * S::LANES;
            scales[vector] = simd.load_f32(&layer.scales[channel..]);
            bias[vector] = simd.load_f32(layer.bias.get(channel..).unwrap_or_default());
        });
        let offset = <Bytes>::staging_offset(Dot::of_bytes(S::REGISTERS), false) - 1;
        let mut reals = [[zero; VECTORS]; PIXELS];
        unrolled!(pixel < PIXELS => {
            let image = self.image_of(place.pixel + pixel * place.spacing);
            unrolled!(vector < VECTORS => {
                let start = simd.load(&header[4 * S::LANES * vector..]);
                let correction = simd.mul(start, simd.splat(image.zero_point + offset));
                let sum = simd.to_f32(simd.add(sums[pixel][vector], correction));
                let scale = simd.mul_f32(scales[vector], simd.splat_f32(image.scale));
                reals[pixel][vector] = simd.add_f32(simd.mul_f32(sum, scale), bias[vector]);
            });
        });
        layer.finish.finish(simd, Sums { low: reals, high: None }, &[], place);
    }
}
