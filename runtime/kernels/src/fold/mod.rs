//! Folds windows along one axis. Reductions and pools of any rank are a few such passes.

pub mod rules;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

pub use self::rules::*;
use crate::simd::is_native;
use crate::window::Axis;
use crate::{Cpu, dispatch};

/// The most neighbours that the plain kernel adds in order, which keeps float sums accurate.
const MOST_IN_ORDER: usize = 128;

/// The loop of one [`Fold`]: fills the totals of a run from the whole input.
type Work = fn(Cpu, &Run, &[u8], &mut [u8]);

/// One pass over a tensor that is seen as `[outer, axis, inner]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pass {
    /// The windows. Taps outside the input are left out.
    pub axis: Axis,
    /// The elements at each position of the axis.
    pub inner: u32,
    /// 1 to start each window from [`Fold::FINITE_IDENTITY`].
    pub is_finite: u32,
}

impl Pass {
    /// Shares the windows among threads. A total has `size` bytes.
    fn split(&self, cpu: Cpu, input: &[u8], output: &mut [u8], size: usize, work: Work) {
        let unit = if self.inner > 1024 { 256 } else { self.inner as usize };
        // A vector holds eight elements or more.
        let cost = unit.saturating_mul(self.axis.size.min(self.axis.input) as usize) / 8 + 4;
        cpu.split(output, unit * size, cost, |first, mut output| {
            self.for_each_run(first * unit, output.len() / size, |run| {
                let totals = output.split_off_mut(..run.count * run.width * size);
                work(cpu, run, input, totals.expect("the runs cover the output"));
            });
        });
    }

    /// Cuts `left` totals, from element `first` of the output on, into runs of like windows.
    fn for_each_run(&self, first: usize, mut left: usize, mut work: impl FnMut(&Run)) {
        let (axis, inner) = (self.axis, self.inner as usize);
        let (positions, length) = (axis.output as usize, axis.input as usize);
        let (window, mut column) = (first / inner, first % inner);
        let (mut position, mut base) = (window % positions, window / positions * length);
        let room = (length + axis.padding as usize).saturating_sub(axis.span());
        let last_inside = (room / axis.stride as usize).min(positions - 1);
        // Where the axis has one window, a run goes on through the outer axes.
        let stride = if positions == 1 { length } else { axis.stride as usize };
        while left > 0 {
            let (taps, width) = (axis.taps(position), left.min(inner - column));
            let count = match positions {
                _ if width < inner => 1,
                1 => left / inner,
                _ if taps.len() < axis.size as usize => 1,
                _ => (last_inside + 1 - position).min(left / inner),
            };
            let start = match taps.is_empty() {
                true => 0,
                false => (base + axis.source(position, taps.start)) * inner + column,
            };
            work(&Run {
                start,
                is_finite: self.is_finite == 1,
                count,
                width,
                taps: taps.len(),
                step: inner.saturating_mul(axis.dilation as usize),
                stride: inner.saturating_mul(stride),
            });
            (left, column, position) = (left - count * width, 0, position + count);
            if position >= positions {
                (position, base) = (0, base + (position + 1 - positions) * length);
            }
        }
    }
}

/// Folds each window of `input` into an element of `output`.
pub fn fold<F: Fold>(cpu: Cpu, pass: &Pass, input: &[F::Input], output: &mut [F::Total]) {
    let work: Work = |cpu, run, input, totals| {
        let (input, totals) = (&cast_slice(input)[run.start..], cast_slice_mut(totals));
        if !F::IS_TUNED {
            return run.plainly::<F>(input, totals);
        }
        dispatch!(cpu, |simd| match is_native(simd) {
            true => run.tuned::<F>(input, totals),
            false => run.plainly::<F>(input, totals),
        });
    };
    pass.split(cpu, cast_slice(input), cast_slice_mut(output), size_of::<F::Total>(), work);
}

/// Successive windows that have equally many taps.
struct Run {
    /// Where the first tap is in the input.
    start: usize,
    is_finite: bool,
    /// The windows.
    count: usize,
    /// The elements under each tap.
    width: usize,
    taps: usize,
    /// The distance between taps.
    step: usize,
    /// The distance between windows.
    stride: usize,
}

impl Run {
    #[inline(always)]
    fn seed<F: Fold>(&self) -> F::Total {
        if self.is_finite { F::FINITE_IDENTITY } else { F::IDENTITY }
    }

    /// The specification.
    #[inline(never)]
    fn plainly<F: Fold>(&self, input: &[F::Input], totals: &mut [F::Total]) {
        for (window, totals) in totals.chunks_mut(self.width).enumerate() {
            fill(totals, self.seed::<F>());
            if self.step == 1 {
                for block in input[window * self.stride..][..self.taps].chunks(MOST_IN_ORDER) {
                    let values = block.iter().map(|&value| F::lift(value));
                    totals[0] = F::merge(totals[0], values.fold(F::IDENTITY, F::merge));
                }
                continue;
            }
            for tap in 0..self.taps {
                accumulate_slowly::<F>(totals, &input[window * self.stride + tap * self.step..]);
            }
        }
    }

    /// Works in the widest blocks that fit both the row and four vector registers.
    #[inline(always)]
    fn tuned<F: Fold>(&self, input: &[F::Input], totals: &mut [F::Total]) {
        match self.width {
            _ if self.step == 1 => {
                for (window, total) in totals.iter_mut().enumerate() {
                    let values = &input[window * self.stride..][..self.taps];
                    *total = F::merge(self.seed::<F>(), fold_slice::<F>(values));
                }
            }
            128.. if size_of::<F::Total>() == 1 => self.in_blocks::<F, 1, 128>(input, totals),
            64.. if size_of::<F::Total>() == 2 => self.in_blocks::<F, 2, 32>(input, totals),
            32.. => self.in_blocks::<F, 1, 32>(input, totals),
            16.. => self.in_blocks::<F, 1, 16>(input, totals),
            8.. => self.in_blocks::<F, 1, 8>(input, totals),
            _ => self.narrowly::<F>(input, totals),
        }
    }

    /// Works in blocks that reach past the row. Later windows overwrite what they store there.
    #[inline(always)]
    fn narrowly<F: Fold>(&self, input: &[F::Input], totals: &mut [F::Total]) {
        for window in 0..self.count {
            let (mut block, mut tap) = ([self.seed::<F>(); 8], 0);
            let values = |tap: usize| &input[window * self.stride + tap * self.step..];
            while tap < self.taps
                && let Some(values) = values(tap).first_chunk::<8>()
            {
                accumulate::<F>(&mut block, values);
                tap += 1;
            }
            let totals = &mut totals[window * self.width..];
            match totals.first_chunk_mut() {
                Some(whole) => *whole = block,
                None => totals.copy_from_slice(&core::hint::black_box(block)[..totals.len()]),
            }
            for tap in tap..self.taps {
                accumulate_slowly::<F>(&mut totals[..self.width], values(tap));
            }
        }
    }

    /// The compiler keeps some blocks in registers only if they come in parts.
    #[inline(always)]
    fn in_blocks<F: Fold, const PARTS: usize, const LANES: usize>(
        &self,
        input: &[F::Input],
        totals: &mut [F::Total],
    ) {
        for (window, totals) in totals.chunks_exact_mut(self.width).enumerate() {
            for column in block_starts(self.width, PARTS * LANES) {
                let (mut block, start) =
                    ([[self.seed::<F>(); LANES]; PARTS], window * self.stride + column);
                for tap in 0..self.taps {
                    let values = &input[start + tap * self.step..][..PARTS * LANES];
                    for (part, values) in block.iter_mut().zip(values.as_chunks::<LANES>().0) {
                        accumulate::<F>(part, values);
                    }
                }
                totals[column..][..PARTS * LANES].copy_from_slice(block.as_flattened());
            }
        }
    }
}

/// Merges each of `values` into its own one of `totals`.
#[inline(always)]
pub fn accumulate<F: Fold>(totals: &mut [F::Total], values: &[F::Input]) {
    for (total, &value) in totals.iter_mut().zip(values) {
        *total = F::merge(*total, F::lift(value));
    }
}

/// One copy serves all the folds that have this type of totals.
#[inline(never)]
fn fill<T: Copy>(totals: &mut [T], value: T) {
    totals.fill(value);
}

#[inline(never)]
fn accumulate_slowly<F: Fold>(totals: &mut [F::Total], values: &[F::Input]) {
    accumulate::<F>(totals, values);
}

/// Folds neighbouring values, in vector lanes.
#[inline(always)]
pub fn fold_slice<F: Fold>(values: &[F::Input]) -> F::Total {
    #[inline(always)]
    fn halve<F: Fold, const HALF: usize>(lanes: &[F::Total]) -> [F::Total; HALF] {
        let mut half = [F::IDENTITY; HALF];
        for lane in 0..HALF {
            half[lane] = F::merge(lanes[lane], lanes[lane + HALF]);
        }
        half
    }
    let mut total = F::IDENTITY;
    if values.len() >= 8 {
        let (blocks, rest) = values.as_chunks::<32>();
        let mut lanes = [F::IDENTITY; 32];
        for block in blocks {
            accumulate::<F>(&mut lanes, block);
        }
        let mut lanes = halve::<F, 8>(&halve::<F, 16>(&lanes));
        for block in rest.as_chunks::<8>().0 {
            accumulate::<F>(&mut lanes, block);
        }
        // Left to itself, the compiler would shape the loops above to suit these last shuffles.
        let lanes = core::hint::black_box(lanes);
        [total] = halve::<F, 1>(&halve::<F, 2>(&halve::<F, 4>(&lanes)));
    }
    for &value in values.as_chunks::<8>().1 {
        total = F::merge(total, F::lift(value));
    }
    total
}

/// Covers `length` elements, at least `width`, with whole blocks: the last overlaps its neighbour.
#[inline(always)]
pub(crate) fn block_starts(length: usize, width: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(width)).map(move |block| (block * width).min(length - width))
}

#[cfg(test)]
mod tests {
    use core::fmt::Debug;
    use std::{vec, vec::Vec};

    use super::*;
    use crate::InstructionSet;
    use crate::pool::ThreadPool;
    use crate::window::Padding;

    /// Floats are drawn as small integers, so that their sums are exact in any order.
    fn agrees_with_the_reference<F: Fold<Total: Debug + PartialEq>>(draw: fn(i8) -> F::Input) {
        let threads = ThreadPool::new(3).unwrap();
        for seed in 0..120 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let inner = rng.choice([1, 1, 3, 8, 21, 32, 47, 64, 150, 1100]).unwrap();
            let padding = Padding::Explicit(rng.u32(0..4), rng.u32(0..4));
            let (length, size) = (rng.u32(0..100), rng.u32(1..80));
            let axis = Axis::new(length, size, rng.u32(1..12), rng.u32(1..3), padding).unwrap();
            let pass = Pass { axis, inner, is_finite: rng.u32(0..2) };
            let input: Vec<_> = (0..2 * length * inner).map(|_| draw(rng.i8(..))).collect();
            let run = |cpu| {
                let mut output = vec![F::lift(draw(7)); (2 * axis.output * inner) as usize];
                fold::<F>(cpu, &pass, &input, &mut output);
                output
            };
            let expected = run(Cpu::REFERENCE);
            for cpu in InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &threads)) {
                assert!(run(cpu) == expected, "seed {seed}, {cpu:?}, {pass:?}");
            }
        }
    }

    #[test]
    fn tuned_folds_agree_with_the_reference() {
        agrees_with_the_reference::<Sum<f32, f32>>(f32::from);
        agrees_with_the_reference::<Sum<i8, i16>>(|value| value);
        agrees_with_the_reference::<Sum<u8, i32>>(|value| value as u8);
        agrees_with_the_reference::<Max<i8>>(|value| value);
        agrees_with_the_reference::<Min<f32>>(
            |value| if value > 0 { f32::NAN } else { value.into() },
        );
    }
}
