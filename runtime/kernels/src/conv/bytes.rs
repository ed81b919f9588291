//! Tuned convolutions of 8-bit values.

use super::driver::{Kind, Work, drive};
use super::layout::{Dot, Panel};
use super::rescale::Rescale;
use super::schedule::{Block, STRIP_PIXELS, Schedule};
use super::tile::{Pairs, Product, Quads, Rows, WidePairs};
use super::{Quantized, stage};
use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// Convolves `i8` values, or `u8` values if `unsigned`, with a filter from [`pack_bytes`](super::pack_bytes), packed
/// for the instruction set of `cpu`.
pub fn convolve_bytes(
    cpu: Cpu,
    schedule: &Schedule,
    quantized: (&Quantized, bool),
    (input, packed): (&[u8], &[u8]),
    output: &mut [u8],
    scratch: &mut [u8],
) {
    dispatch!(cpu, |simd| drive(
        cpu,
        schedule,
        &ByteKind::new(simd, schedule, quantized, input),
        packed,
        output,
        scratch
    ));
}

pub(super) struct ByteKind<'a, S> {
    simd: S,
    schedule: &'a Schedule,
    input: &'a [u8],
    /// The input's zero point, as it lies in memory.
    padding: u8,
    /// What makes an input byte unsigned.
    flip: u8,
    rescale: Rescale,
}

impl<'a, S: Simd> ByteKind<'a, S> {
    pub fn new(
        simd: S,
        schedule: &'a Schedule,
        (quantized, unsigned): (&Quantized, bool),
        input: &'a [u8],
    ) -> Self {
        let (padding, flip) = (quantized.input_zero as u8, if unsigned { 0 } else { 0x80 });
        Self { simd, schedule, input, padding, flip, rescale: Rescale::new(quantized, unsigned) }
    }

    pub fn multiply(&self, product: &Product, sums: Rows<'_, i32>) {
        match self.schedule.layout.dot {
            Dot::PAIRS if const { S::LANES < 16 } => {
                product.multiply::<S, Pairs, _>(self.simd, (), sums)
            }
            Dot::QUADS if const { S::LANES == 16 } => {
                product.multiply::<S, Quads, _>(self.simd, (), sums)
            }
            _ => product.multiply::<S, WidePairs, _>(self.simd, (), sums),
        }
    }
}

impl<S: Simd> Kind for ByteKind<'_, S> {
    type Output = u8;

    fn stage_block<'a>(&'a self, block: &Block, space: &'a mut [u8]) -> &'a [u8] {
        let (place, source, flip) = ((self.schedule, block), (self.input, self.padding), self.flip);
        self.simd.enter(
            #[inline(always)]
            || match self.schedule.layout.dot {
                Dot::QUADS => stage::dense(place, source, space, move |value| value ^ flip),
                _ => stage::dense(place, source, space, move |value| u16::from(value ^ flip)),
            },
        );
        space
    }

    fn stage_panel(&self, block: &Block, panel: &Panel, space: &mut [u8]) {
        let (simd, place, source) =
            (self.simd, (self.schedule, block, panel), (self.input, self.padding));
        simd.enter(
            #[inline(always)]
            || {
                if const { S::LANES == 16 } && self.schedule.layout.dot == Dot::QUADS {
                    let flip = simd.splat(i32::from_ne_bytes([self.flip; 4]));
                    stage::depthwise::<S, _, 4>(
                        place,
                        source,
                        space,
                        #[inline(always)]
                        |[a, b, c, d]| {
                            let odd = simd.shift_left(simd.zip_u8(b, d), simd.splat(8));
                            simd.xor(simd.or(simd.zip_u8(a, c), odd), flip)
                        },
                    );
                } else {
                    let flip = simd.splat(i32::from(self.flip) * 0x1_0001);
                    stage::depthwise::<S, _, 2>(
                        place,
                        source,
                        space,
                        #[inline(always)]
                        |[a, b]| simd.xor(simd.zip_u8(a, b), flip),
                    );
                }
            },
        );
    }

    fn compute(&self, Work { product, scales, sums, mut output, .. }: Work<'_, u8>) {
        for first in (0..output.count).step_by(STRIP_PIXELS) {
            let pixels = first..output.count.min(first + STRIP_PIXELS);
            self.multiply(
                &product.of_pixels(pixels.clone()),
                Rows::new(sums, pixels.len(), product.width()),
            );
            self.rescale.finish(self.simd, scales, sums, output.slice(pixels));
        }
    }
}
