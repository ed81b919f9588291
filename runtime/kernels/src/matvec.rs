//! Products of one matrix with a few vectors, as recurrent cells need at every time step.
//!
//! The matrix is packed in panels of rows, column by column, so that each lane sums one row and
//! nothing is reduced across lanes. Vectors and sums are 32-bit words: see [`Weight`].

use bytemuck::{Pod, Zeroable};

use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// How many vectors share one pass over the weights.
pub const TILE: usize = 4;
/// The rows of a panel. The last one may be narrower.
const PANEL: usize = 64;
/// Rows are padded to a multiple of the widest vector.
const ROW_MULTIPLE: usize = 16;

/// A type of weights. For `f32`, a word of a vector or of the sums is a float's bits. For `i8`, a
/// word of a vector is two `i16`, and sums are integers that wrap.
pub trait Weight: Pod + Send + Sync {
    /// How many columns meet one word of a vector.
    const GROUP: usize;

    /// The weights of one word for each lane.
    fn load<S: Simd>(simd: S, weights: &[Self]) -> S::Int;

    /// `sums + weights * word`.
    fn accumulate<S: Simd>(simd: S, sums: S::Int, weights: S::Int, word: i32) -> S::Int;
}

impl Weight for f32 {
    const GROUP: usize = 1;

    #[inline(always)]
    fn load<S: Simd>(simd: S, weights: &[Self]) -> S::Int {
        simd.load(weights)
    }

    #[inline(always)]
    fn accumulate<S: Simd>(simd: S, sums: S::Int, weights: S::Int, word: i32) -> S::Int {
        let (weights, value) = (simd.with_bits(weights), simd.splat_f32(bytemuck::cast(word)));
        simd.to_bits(simd.mul_add_f32(weights, value, simd.with_bits(sums)))
    }
}

impl Weight for i8 {
    const GROUP: usize = 2;

    #[inline(always)]
    fn load<S: Simd>(simd: S, weights: &[Self]) -> S::Int {
        simd.load_i8_as_i16(weights)
    }

    #[inline(always)]
    fn accumulate<S: Simd>(simd: S, sums: S::Int, weights: S::Int, word: i32) -> S::Int {
        simd.dot_pair(sums, word, weights)
    }
}

/// The size of a matrix.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Size {
    /// The sums that it makes from one vector.
    pub rows: u32,
    /// The values in one vector.
    pub depth: u32,
}

impl Size {
    /// The words of sums for one vector, of which the first `rows` count.
    pub fn padded_rows(self) -> usize {
        (self.rows as usize).next_multiple_of(ROW_MULTIPLE)
    }

    /// The words of one vector, for weights that meet a word in groups of this many.
    pub fn words(self, group: usize) -> usize {
        (self.depth as usize).div_ceil(group)
    }
}

/// Lays out the matrix with these rows. `packed` has `padded_rows * words * GROUP` elements.
pub fn pack<'a, W: Weight>(size: Size, rows: impl Iterator<Item = &'a [W]>, packed: &mut [W]) {
    packed.fill(W::zeroed());
    for (row, weights) in rows.enumerate() {
        let first = row - row % PANEL;
        let width = PANEL.min(size.padded_rows() - first);
        let panel = &mut packed[first * size.words(W::GROUP) * W::GROUP..];
        for (word, group) in weights.chunks(W::GROUP).enumerate() {
            panel[(word * width + row - first) * W::GROUP..][..group.len()].copy_from_slice(group);
        }
    }
}

/// Fills `sums` with `padded_rows` words for each of the `vectors`.
pub fn multiply<W: Weight>(cpu: Cpu, size: Size, packed: &[W], vectors: &[i32], sums: &mut [i32]) {
    /// One simple operation's worth of multiplications.
    const PRODUCTS_PER_COST: usize = 4;
    let (rows, words) = (size.padded_rows(), size.words(W::GROUP));
    if words == 0 {
        return sums.fill(0);
    }
    let (serial, row_cost) = (cpu.one_thread(), words.div_ceil(PRODUCTS_PER_COST));
    if sums.len() == rows {
        cpu.split(sums, PANEL, row_cost.saturating_mul(PANEL), |panel, sums| {
            let packed = &packed[panel * PANEL * words * W::GROUP..];
            multiply_rows(serial, (sums.len(), words), packed, vectors, sums);
        });
    } else {
        cpu.split(sums, rows * TILE, row_cost.saturating_mul(rows), |tile, sums| {
            multiply_rows(serial, (rows, words), packed, &vectors[tile * TILE * words..], sums);
        });
    }
}

#[inline(never)]
fn multiply_rows<W: Weight>(
    cpu: Cpu,
    (rows, words): (usize, usize),
    packed: &[W],
    vectors: &[i32],
    sums: &mut [i32],
) {
    let count = sums.len() / rows;
    dispatch!(cpu, |simd| {
        for first in (0..rows).step_by(PANEL) {
            let width = PANEL.min(rows - first);
            let weights = &packed[first * words * W::GROUP..][..width * words * W::GROUP];
            let panel = Panel { weights, width, words, sum_stride: rows };
            let mut vector = 0;
            while vector < count {
                let (vectors, sums) =
                    (&vectors[vector * words..], &mut sums[vector * rows + first..]);
                #[cfg(all(
                    target_arch = "arm",
                    target_os = "none",
                    any(feature = "dsp", feature = "helium")
                ))]
                if size_of::<W>() == 1 {
                    let (weights, sums) = (bytemuck::cast_slice(weights), &mut sums[..width]);
                    if crate::micro::matvec::multiply(cpu, weights, &vectors[..words], sums) {
                        vector += 1;
                        continue;
                    }
                }
                vector += match count - vector {
                    TILE.. => panel.multiply::<_, TILE, 2>(simd, vectors, sums),
                    _ => panel.multiply::<_, 1, 4>(simd, vectors, sums),
                };
            }
        }
    });
}

struct Panel<'a, W> {
    weights: &'a [W],
    width: usize,
    words: usize,
    sum_stride: usize,
}

impl<W: Weight> Panel<'_, W> {
    /// Takes `COUNT` vectors through the panel, `WIDE` registers of rows at a time. Gives `COUNT`.
    #[inline(always)]
    fn multiply<S: Simd, const COUNT: usize, const WIDE: usize>(
        &self,
        simd: S,
        vectors: &[i32],
        sums: &mut [i32],
    ) -> usize {
        let mut row = 0;
        while row + WIDE * S::LANES <= self.width {
            self.block::<S, COUNT, WIDE>(simd, row, vectors, sums);
            row += WIDE * S::LANES;
        }
        for row in (row..self.width).step_by(S::LANES) {
            self.block::<S, COUNT, 1>(simd, row, vectors, sums);
        }
        COUNT
    }

    #[inline(always)]
    fn block<S: Simd, const COUNT: usize, const WIDE: usize>(
        &self,
        simd: S,
        row: usize,
        vectors: &[i32],
        sums: &mut [i32],
    ) {
        let span = S::LANES * W::GROUP;
        let mut totals = [[simd.splat(0); WIDE]; COUNT];
        for (word, column) in self.weights.chunks_exact(self.width * W::GROUP).enumerate() {
            let column = &column[row * W::GROUP..][..WIDE * span];
            for (vector, totals) in totals.iter_mut().enumerate() {
                let word = vectors[vector * self.words + word];
                for (part, total) in totals.iter_mut().enumerate() {
                    let weights = W::load(simd, &column[part * span..][..span]);
                    *total = W::accumulate(simd, *total, weights, word);
                }
            }
        }
        for (vector, totals) in totals.iter().enumerate() {
            let sums = &mut sums[vector * self.sum_stride + row..][..WIDE * S::LANES];
            sums.copy_from_slice(bytemuck::cast_slice(totals));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::{InstructionSet, pool::ThreadPool};

    /// Small integers, whose sums are exact as floats in any order.
    fn check<W: Weight + From<i8>>(encode: impl Fn(&[i16]) -> i32, decode: impl Fn(i32) -> i32) {
        let (mut random, threads) = (fastrand::Rng::with_seed(3), ThreadPool::new(2).unwrap());
        let shapes =
            [(1, 1, 1), (80, 20, 4), (67, 33, 7), (130, 0, 2), (1200, 500, 1), (600, 257, 9)];
        for (rows, depth, count) in shapes {
            let size = Size { rows: rows as u32, depth: depth as u32 };
            let matrix: Vec<Vec<i8>> =
                (0..rows).map(|_| (0..depth).map(|_| random.i8(..)).collect()).collect();
            let vectors: Vec<Vec<i16>> =
                (0..count).map(|_| (0..depth).map(|_| random.i16(-255..256)).collect()).collect();
            let weights: Vec<Vec<W>> = matrix
                .iter()
                .map(|row| row.iter().map(|&weight| weight.into()).collect())
                .collect();
            let mut packed = vec![W::from(1); size.padded_rows() * size.words(W::GROUP) * W::GROUP];
            pack(size, weights.iter().map(Vec::as_slice), &mut packed);
            let words: Vec<i32> =
                vectors.iter().flat_map(|vector| vector.chunks(W::GROUP).map(&encode)).collect();

            for cpu in InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &threads)) {
                let mut sums = vec![-1; size.padded_rows() * count];
                multiply(cpu, size, &packed, &words, &mut sums);
                for (vector, sums) in vectors.iter().zip(sums.chunks(size.padded_rows())) {
                    for (row, &sum) in matrix.iter().zip(sums) {
                        let products = row.iter().zip(vector).map(|(&w, &x)| w as i32 * x as i32);
                        assert_eq!(decode(sum), products.sum(), "{size:?} by {count}");
                    }
                }
            }
        }
    }

    #[test]
    fn floats_match_a_plain_loop() {
        let encode = |values: &[i16]| f32::from(values[0]).to_bits() as i32;
        check::<f32>(encode, |sum| f32::from_bits(sum as u32) as i32);
    }

    #[test]
    fn integers_match_a_plain_loop() {
        check::<i8>(|pair| bytemuck::cast([pair[0], *pair.get(1).unwrap_or(&99)]), |sum| sum);
    }
}
