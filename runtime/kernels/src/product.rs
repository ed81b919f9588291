//! Small products of float matrices, as in recurrent cells and in attention over a few tokens.
//!
//! Setting a [convolution](crate::conv) up, or packing its filter, would take longer than their sums.

use core::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use crate::Cpu;
use crate::activation::Activation;
use crate::lanes::{MOST_LANES, transposed};
use crate::math::Floats;
use crate::simd::{Simd, dispatch_vectors};

/// The product of `[rows, depth]` values with weights, for a target that has vectors.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Product {
    /// The rows of the input and of the output.
    pub rows: u32,
    /// The products in a sum: at least one.
    pub depth: u32,
    /// The columns of the output.
    pub outputs: u32,
    /// The [`matrix_panel`](crate::conv::Layout::matrix_panel) of packed weights, which hold their
    /// own bias. With 0, weights are `[depth, outputs]`.
    pub panel: u32,
    /// 1 if weights that are not packed are `[outputs, depth]`.
    pub is_transposed: u32,
    /// The clamps before and after the residual is added.
    pub activations: [Activation; 2],
}

/// What a [`Product`] reads.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    /// The left matrix.
    pub input: &'a [f32],
    /// The right one.
    pub weights: &'a [f32],
    /// What each column starts from, or nothing.
    pub bias: &'a [f32],
    /// What is added to each result, or nothing.
    pub residual: &'a [f32],
}

impl Product {
    /// The bytes of scratch that [`run`](Self::run) needs.
    pub fn scratch_bytes(&self) -> u64 {
        let padded = |size: u32| u64::from(size).next_multiple_of(MOST_LANES as u64);
        4 * padded(self.depth) * padded(self.outputs) * u64::from(self.is_transposed)
    }

    /// Fills `output`.
    pub fn run(&self, cpu: Cpu, operands: &Operands, output: &mut [f32], scratch: &mut [u8]) {
        let [rows, depth, outputs] =
            [self.rows, self.depth, self.outputs].map(|size| size as usize);
        let mask = cpu.lanes() - 1;
        let padded = (outputs + mask) & !mask;
        let mut job = Job { product: self, operands: *operands, stride: outputs, padded };
        if self.is_transposed == 1 {
            let scratch = cast_slice_mut(scratch);
            dispatch_vectors!(cpu, |simd| self.transpose(simd, operands.weights, scratch));
            (job.operands.weights, job.stride) = (scratch, padded);
        }
        let Operands { input, residual, .. } = job.operands;
        assert!(padded.checked_mul(depth).is_some());
        assert!(rows.checked_mul(depth) == Some(input.len()));
        assert!(rows.checked_mul(outputs) == Some(output.len()));
        assert!(residual.is_empty() || residual.len() == output.len());
        let mut row = 0;
        // SAFETY: the sizes are checked above, and each sweep starts at a row that exists.
        unsafe {
            while row + 2 < rows {
                row += dispatch_vectors!(cpu, |simd| job.many_rows(simd, row, output));
            }
            // One row has too few sums to hide the time that a step takes, so it keeps several sets.
            while row < rows {
                row += dispatch_vectors!(cpu, |simd| job.sweep::<_, 1, 4>(simd, row, output));
            }
        }
    }

    /// Writes `[outputs, depth]` as rows of whole vectors. What pads them means nothing.
    #[inline(always)]
    fn transpose<S: Simd>(&self, simd: S, from: &[f32], to: &mut [f32]) {
        let (depth, outputs) = (self.depth as usize, self.outputs as usize);
        let padded = outputs.next_multiple_of(S::LANES);
        for column in (0..outputs).step_by(S::LANES) {
            for row in (0..depth).step_by(S::LANES) {
                let mut block = [S::Int::zeroed(); MOST_LANES];
                for (line, vector) in block.iter_mut().enumerate().take(S::LANES) {
                    *vector = simd.load(from.get((column + line) * depth + row..).unwrap_or(&[]));
                }
                for (line, &vector) in transposed(simd, block)[..S::LANES].iter().enumerate() {
                    simd.store(vector, &mut to[(row + line) * padded + column..][..S::LANES]);
                }
            }
        }
    }
}

/// A product whose operands have the sizes that it needs.
struct Job<'a> {
    product: &'a Product,
    operands: Operands<'a>,
    /// The weights from one row to the next, unless they are packed.
    stride: usize,
    /// The outputs, up to whole vectors.
    padded: usize,
}

/// One or two vectors of columns.
struct Strip<'a> {
    /// Both start at its first column.
    bias: &'a [f32],
    weights: &'a [f32],
    /// The weights from one row to the next.
    stride: usize,
    column: usize,
    width: usize,
}

impl Job<'_> {
    /// [`sweep`](Self::sweep) with as many rows as the registers hold.
    #[inline(always)]
    unsafe fn many_rows<S: Simd>(&self, simd: S, first: usize, output: &mut [f32]) -> usize {
        // SAFETY: the caller's.
        unsafe {
            match const { S::REGISTERS.count >= 32 } {
                true => self.sweep::<S, 8, 1>(simd, first, output),
                false => self.sweep::<S, 4, 1>(simd, first, output),
            }
        }
    }

    /// Computes up to `ROWS` rows from the `first`, and tells how many.
    ///
    /// # Safety
    /// The `first` row exists, and `output` has every row.
    #[inline(always)]
    unsafe fn sweep<S: Simd, const ROWS: usize, const SETS: usize>(
        &self,
        simd: S,
        first: usize,
        output: &mut [f32],
    ) -> usize {
        let Product { rows, depth, outputs, panel, .. } = *self.product;
        let rows = first..first + if ROWS == 1 { 1 } else { ROWS.min(rows as usize - first) };
        let (Operands { weights, bias, .. }, outputs) = (self.operands, outputs as usize);
        let (mut strip, mut end) =
            (Strip { bias, weights, stride: self.stride, column: 0, width: 0 }, 0);
        while strip.column < outputs {
            if strip.column == end && panel > 0 {
                strip.stride = (self.padded - end).min(panel as usize);
                (strip.bias, strip.weights) =
                    weights[end * (depth as usize + 1)..].split_at(strip.stride);
            }
            if strip.column == end {
                end = outputs.min(end + strip.stride);
            }
            strip.width = (end - strip.column).min(2 * S::LANES);
            // SAFETY: the rows exist, and the strip ends within them.
            unsafe {
                match strip.width > S::LANES {
                    true => self.tile::<S, 2, ROWS, SETS>(simd, &strip, rows.clone(), output),
                    false => self.tile::<S, 1, ROWS, SETS>(simd, &strip, rows.clone(), output),
                }
            }
            strip.bias = strip.bias.get(strip.width..).unwrap_or_default();
            strip.weights = strip.weights.get(strip.width..).unwrap_or_default();
            strip.column += strip.width;
        }
        rows.len()
    }

    /// # Safety
    /// There are from one to `ROWS` rows, which exist. The strip lies within them, and only the last of
    /// its `VECTORS` is short.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices show the tile")]
    unsafe fn tile<S: Simd, const VECTORS: usize, const ROWS: usize, const SETS: usize>(
        &self,
        simd: S,
        strip: &Strip,
        rows: Range<usize>,
        output: &mut [f32],
    ) {
        let Operands { input, residual, .. } = self.operands;
        let Product { depth, outputs, activations: [first_clamp, last_clamp], .. } = *self.product;
        let (depth, last) = (depth as usize, (VECTORS - 1) * S::LANES);
        let mut sums = [[[simd.splat_f32(0.0); VECTORS]; ROWS]; SETS];
        sums[0] = [Floats::load_padded(simd, strip.bias).vectors; ROWS];
        let mut lines = [input.as_ptr(); ROWS];
        for row in 0..ROWS {
            lines[row] = lines[row].wrapping_add((rows.start + row).min(rows.end - 1) * depth);
        }
        macro_rules! add {
            ($sums:expr, $step:expr, $weights:expr) => {{
                let factors = Floats::<S, VECTORS>::load_padded(simd, $weights).vectors;
                for row in 0..ROWS {
                    // SAFETY: the row and the step exist.
                    let value = simd.splat_f32(unsafe { *lines[row].add($step) });
                    for (sum, factor) in $sums[row].iter_mut().zip(factors) {
                        *sum = simd.mul_add_f32(value, factor, *sum);
                    }
                }
            }};
        }
        // Lanes past the strip read other weights and are dropped, but the last steps may have none to read.
        let (&Strip { weights, stride, .. }, width) = (strip, VECTORS * S::LANES);
        let mut whole = depth;
        while whole > 0 && (whole - 1) * stride + width > weights.len() {
            whole -= 1;
        }
        for first in (0..whole / SETS).map(|round| round * SETS) {
            for set in 0..SETS {
                let start = (first + set) * stride;
                // SAFETY: the step is one of the whole ones.
                add!(sums[set], first + set, unsafe {
                    weights.get_unchecked(start..start + width)
                });
            }
        }
        for step in whole / SETS * SETS..depth {
            add!(sums[0], step, &weights[step * stride..]);
        }
        let mut totals = sums[0];
        for set in 1..SETS {
            for (total, sum) in totals[0].iter_mut().zip(sums[set][0]) {
                *total = simd.add_f32(*total, sum);
            }
        }
        let [min, max] = [simd.splat_f32(first_clamp.min), simd.splat_f32(first_clamp.max)];
        let [last_min, last_max] = [simd.splat_f32(last_clamp.min), simd.splat_f32(last_clamp.max)];
        let mut start = rows.start * outputs as usize + strip.column;
        for row in 0..ROWS {
            if row > 0 && row == rows.len() {
                break;
            }
            for vector in 0..VECTORS {
                let len = if vector + 1 < VECTORS { S::LANES } else { strip.width - last };
                let place = start + vector * S::LANES..start + vector * S::LANES + len;
                let mut value = simd.clamp_f32(totals[row][vector], min, max);
                // SAFETY: the row exists, and the place is within the strip.
                unsafe {
                    if !residual.is_empty() {
                        let term = simd.load_f32(residual.get_unchecked(place.clone()));
                        value = simd.clamp_f32(simd.add_f32(value, term), last_min, last_max);
                    }
                    simd.store_f32(value, output.get_unchecked_mut(place));
                }
            }
            start += outputs as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::InstructionSet;
    use crate::conv::{Filter, Geometry, Layout, Numbers, pack_f32, reference};

    /// Small integers have exact sums in any order.
    #[test]
    fn every_order_of_weights_agrees_with_the_reference() {
        let sets = InstructionSet::ALL.into_iter().filter(|set| set.has_vectors());
        for (cpu, seed) in
            sets.filter_map(Cpu::serial).flat_map(|cpu| (0..150).map(move |n| (cpu, n)))
        {
            let mut random = fastrand::Rng::with_seed(seed);
            let (rows, depth, outputs) = (random.u32(1..20), random.u32(1..40), random.u32(1..110));
            let mut draw =
                |count: u32| -> Vec<f32> { (0..count).map(|_| random.i8(-9..=9).into()).collect() };
            let (input, plain, bias) = (draw(rows * depth), draw(depth * outputs), draw(outputs));
            let residual = draw(rows * outputs * (seed % 2) as u32);
            let (is_transposed, is_packed) = (seed % 3 == 1, seed % 3 == 2);
            let order = if is_transposed { Filter::outputs_first } else { Filter::outputs_last };
            let geometry = Geometry::matrix(rows, order(outputs, 1, 1, depth));
            let activations = [Activation { min: -90.0, max: 150.0 }, Activation::RELU];

            let mut wanted = vec![0.0; geometry.output_count()];
            reference::convolve_f32(
                &geometry,
                activations[0],
                (&input, &plain),
                &bias,
                &mut wanted,
            );
            for (value, term) in wanted.iter_mut().zip(&residual) {
                *value = activations[1].apply(*value + term);
            }
            let usual = Geometry::matrix(1, geometry.filter);
            let layout = Layout::new(&usual, Numbers::F32, cpu.instruction_set().registers());
            let mut packed = vec![0f32; layout.bytes() as usize / 4];
            pack_f32(cpu, &layout, &plain, &bias, cast_slice_mut(&mut packed));
            let (weights, panel) =
                if is_packed { (&packed, layout.matrix_panel().unwrap()) } else { (&plain, 0) };
            let is_transposed = is_transposed.into();
            let product = Product { rows, depth, outputs, panel, is_transposed, activations };
            let mut found = vec![f32::NAN; wanted.len()];
            let mut scratch = vec![f32::NAN; product.scratch_bytes() as usize / 4];
            let operands = Operands { input: &input, weights, bias: &bias, residual: &residual };
            product.run(cpu, &operands, &mut found, cast_slice_mut(&mut scratch));
            assert_eq!(found, wanted, "seed {seed}, {cpu:?}, {product:?}");
        }
    }
}
