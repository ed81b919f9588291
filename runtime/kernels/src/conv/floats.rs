//! Tuned float convolutions.

use super::driver::{Kind, Work, drive};
use super::layout::Panel;
use super::schedule::{Block, STRIP_PIXELS, Schedule};
use super::stage;
use super::tile::{Floats, Rows};
use crate::activation::Activation;
use crate::simd::Simd;
use crate::{Cpu, dispatch};
use bytemuck::{cast_slice, cast_slice_mut};

/// Convolves floats with a filter from [`pack_f32`](super::pack_f32), packed for the instruction set of `cpu`.
pub fn convolve_f32(
    cpu: Cpu,
    (schedule, activation): (&Schedule, Activation),
    (input, packed): (&[f32], &[u8]),
    output: &mut [f32],
    scratch: &mut [u8],
) {
    dispatch!(cpu, |simd| drive(
        cpu,
        schedule,
        &FloatKind { simd, schedule, activation, input },
        packed,
        output,
        scratch
    ));
}

pub(super) struct FloatKind<'a, S> {
    pub simd: S,
    pub schedule: &'a Schedule,
    pub activation: Activation,
    pub input: &'a [f32],
}

impl<S: Simd> Kind for FloatKind<'_, S> {
    type Output = f32;

    fn stage_block<'a>(&'a self, block: &Block, space: &'a mut [u8]) -> &'a [u8] {
        let Schedule { rows, columns, staged_bytes, layout, .. } = self.schedule;
        if *staged_bytes == 0 {
            let row = block.image * rows.input as usize + block.rows.start * rows.stride as usize;
            let pixel =
                row * columns.input as usize + block.columns.start * columns.stride as usize;
            return cast_slice(&self.input[pixel * layout.filter.inputs()..]);
        }
        stage::dense((self.schedule, block), (self.input, 0.0), space, |value| value);
        space
    }

    fn stage_panel(&self, block: &Block, panel: &Panel, space: &mut [u8]) {
        let (simd, place) = (self.simd, (self.schedule, block, panel));
        simd.enter(
            #[inline(always)]
            || {
                stage::depthwise::<S, _, 1>(
                    place,
                    (self.input, 0.0),
                    space,
                    #[inline(always)]
                    |[tap]| simd.load(tap),
                );
            },
        );
    }

    fn compute(&self, Work { product, sums, mut output, .. }: Work<'_, f32>) {
        let (simd, width) = (self.simd, product.width());
        if output.width == width {
            return product.multiply::<S, Floats, _>(simd, self.activation, output);
        }
        let sums: &mut [f32] = cast_slice_mut(sums);
        for first in (0..output.count).step_by(STRIP_PIXELS) {
            let pixels = first..output.count.min(first + STRIP_PIXELS);
            let strip = Rows::new(sums, pixels.len(), width);
            product.of_pixels(pixels.clone()).multiply::<S, Floats, _>(
                simd,
                self.activation,
                strip,
            );
            for (pixel, sums) in pixels.zip(sums.chunks_exact(width)) {
                let row = output.row(pixel);
                row.copy_from_slice(&sums[..row.len()]);
            }
        }
    }
}
