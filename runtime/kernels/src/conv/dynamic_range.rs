//! Convolutions of images that were quantised on the fly, with integer sums and float results.

use super::bytes::ByteKind;
use super::driver::{Kind, Work, drive};
use super::layout::Panel;
use super::schedule::{Block, STRIP_PIXELS, Schedule};
use super::tile::Rows;
use super::{Geometry, Layout, Quantized, Rounding, of_channel, pack_bytes, reference};
use crate::activation::{Activation, Bounds};
use crate::dynamic_range::RowScale;
use crate::simd::Simd;
use crate::{Cpu, dispatch};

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
    /// The bounds on the results.
    pub activation: Activation,
}

/// The packed sums start as if every image had this zero point: at minus the sum of their weights.
const PACKED_ZERO: i32 = -127;

fn with_input_zero(input_zero: i32) -> Quantized {
    let (bounds, rounding) = (Bounds::signed(8), Rounding::ONCE);
    Quantized { input_zero, filter_zero: 0, output_zero: 0, bounds, rounding }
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
                self.activation.apply(sum as f32 * scale + of_channel(self.bias, channel))
            },
        );
    }

    /// Packs weights into a layout for bytes with a centered filter.
    pub fn pack(layout: &Layout, weights: &[i8], packed: &mut [u8]) {
        let quantized = (&with_input_zero(PACKED_ZERO), false);
        pack_bytes(layout, quantized, bytemuck::cast_slice(weights), (&[], &[]), packed);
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
        let image_pixels = output.len() / (self.images.len() * self.scales.len()).max(1);
        dispatch!(cpu, |simd| {
            let kind = DynamicRangeKind { simd, schedule, layer: self, image_pixels };
            drive(cpu, schedule, &kind, packed, output, scratch);
        });
    }
}

pub(super) struct DynamicRangeKind<'a, S> {
    pub simd: S,
    pub schedule: &'a Schedule,
    pub layer: &'a DynamicRange<'a>,
    pub image_pixels: usize,
}

impl<S: Simd> DynamicRangeKind<'_, S> {
    /// The byte kernels, padding with the zero point of one image.
    fn bytes(&self, image: usize) -> ByteKind<'_, S> {
        let quantized = with_input_zero(self.layer.images[image].zero_point);
        ByteKind::new(
            self.simd,
            self.schedule,
            (&quantized, false),
            bytemuck::cast_slice(self.layer.input),
        )
    }

    /// Finishes the sums of pixels of one image, in a panel that starts at `channel`.
    #[inline(always)]
    fn finish(
        &self,
        image: RowScale,
        channel: usize,
        (starts, sums): (&[u8], &[i32]),
        mut output: Rows<'_, f32>,
    ) {
        let (simd, layer, width) = (self.simd, self.layer, starts.len() / 4);
        let (min, max) =
            (simd.splat_f32(layer.activation.min), simd.splat_f32(layer.activation.max));
        for lane in (0..output.width).step_by(S::LANES) {
            let excess = simd.splat(image.zero_point - PACKED_ZERO);
            let correction = simd.mul(simd.load(&starts[4 * lane..]), excess);
            let scale = simd.load_f32(&layer.scales[channel + lane..]);
            let scale = simd.mul_f32(scale, simd.splat_f32(image.scale));
            let bias = simd.load_f32(layer.bias.get(channel + lane..).unwrap_or_default());
            for pixel in 0..output.count {
                let sum =
                    simd.add(simd.load(&sums[pixel * width + lane..][..S::LANES]), correction);
                let real = simd.add_f32(simd.mul_f32(simd.to_f32(sum), scale), bias);
                simd.store_f32(
                    simd.min_f32(max, simd.max_f32(min, real)),
                    &mut output.row(pixel)[lane..],
                );
            }
        }
    }
}

impl<S: Simd> Kind for DynamicRangeKind<'_, S> {
    type Output = f32;

    fn stage_block<'a>(&'a self, block: &Block, space: &'a mut [u8]) -> &'a [u8] {
        self.bytes(block.image).stage_block(block, space);
        space
    }

    fn stage_panel(&self, block: &Block, panel: &Panel, space: &mut [u8]) {
        self.bytes(block.image).stage_panel(block, panel, space);
    }

    fn compute(&self, Work { product, sums, mut output, pixel, channel, .. }: Work<'_, f32>) {
        let (bytes, width) = (self.bytes(0), product.width());
        let (mut image, mut image_end) =
            (pixel / self.image_pixels, self.image_pixels - pixel % self.image_pixels);
        for first in (0..output.count).step_by(STRIP_PIXELS) {
            let end = output.count.min(first + STRIP_PIXELS);
            bytes.multiply(&product.of_pixels(first..end), Rows::new(sums, end - first, width));
            self.simd.enter(
                #[inline(always)]
                || {
                    let mut next = first;
                    while next < end {
                        let pixels = next..end.min(image_end);
                        let sums = (product.starts, &sums[(next - first) * width..]);
                        next = pixels.end;
                        self.finish(self.layer.images[image], channel, sums, output.slice(pixels));
                        if next == image_end {
                            (image, image_end) = (image + 1, image_end + self.image_pixels);
                        }
                    }
                },
            );
        }
    }
}
