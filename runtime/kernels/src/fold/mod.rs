//! Folds windows along one axis. Reductions and pools of any rank are a few such passes.

mod rules;

use bytemuck::{Pod, Zeroable};

pub use self::rules::*;
use crate::window::Axis;
use crate::{Cpu, InstructionSet};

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
    fn seed<F: Fold>(&self) -> F::Total {
        if self.is_finite == 1 { F::FINITE_IDENTITY } else { F::IDENTITY }
    }

    /// Calls `work(input from the first tap on, number of taps, outputs)` for the windows of
    /// `output`, which starts at element `first` of the whole output.
    #[inline(always)]
    fn for_each_window<I, T>(
        &self,
        input: &[I],
        first: usize,
        mut output: &mut [T],
        mut work: impl FnMut(&[I], usize, &mut [T]),
    ) {
        let (axis, inner) = (self.axis, self.inner as usize);
        let (window, mut column) = (first / inner, first % inner);
        let mut position = window % axis.output as usize;
        let mut base = window / axis.output as usize * axis.input as usize;
        while !output.is_empty() {
            let (totals, rest) = output.split_at_mut(output.len().min(inner - column));
            let taps = axis.taps(position);
            let start = match taps.is_empty() {
                true => 0,
                false => (base + axis.source(position, taps.start)) * inner + column,
            };
            work(&input[start..], taps.len(), totals);
            (output, column, position) = (rest, 0, position + 1);
            if position == axis.output as usize {
                (position, base) = (0, base + axis.input as usize);
            }
        }
    }
}

/// Folds each window of `input` into an element of `output`.
pub fn fold<F: Fold>(cpu: Cpu, pass: &Pass, input: &[F::Input], output: &mut [F::Total]) {
    let (inner, seed) = (pass.inner as usize, pass.seed::<F>());
    let step = inner.saturating_mul(pass.axis.dilation as usize);
    let unit = if inner > 1024 { 256 } else { inner };
    // A vector holds eight elements or more.
    let cost = unit.saturating_mul(pass.axis.size.min(pass.axis.input) as usize) / 8 + 4;
    cpu.split(output, unit, cost, |first, output| {
        let first = first * unit;
        if !F::IS_TUNED || cpu.instruction_set() == InstructionSet::Reference {
            return pass.for_each_window(input, first, output, |input, taps, totals| {
                fold_plainly::<F>(seed, input, taps, step, totals);
            });
        }
        cpu.vectorized(
            #[inline(always)]
            || match step {
                1 => pass.for_each_window(
                    input,
                    first,
                    output,
                    #[inline(always)]
                    |input, taps, totals| totals[0] = F::merge(seed, fold_run::<F>(&input[..taps])),
                ),
                _ => pass.for_each_window(
                    input,
                    first,
                    output,
                    #[inline(always)]
                    |input, taps, totals| fold_columns::<F>(seed, input, taps, step, totals),
                ),
            },
        );
    });
}

/// Merges each of `values` into its own one of `totals`.
#[inline(always)]
pub fn accumulate<F: Fold>(totals: &mut [F::Total], values: &[F::Input]) {
    for (total, &value) in totals.iter_mut().zip(values) {
        *total = F::merge(*total, F::lift(value));
    }
}

/// Folds neighbouring values, in vector lanes.
#[inline(always)]
pub fn fold_run<F: Fold>(values: &[F::Input]) -> F::Total {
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

/// The specification: `taps` rows, which start `step` apart, are merged in order.
fn fold_plainly<F: Fold>(
    seed: F::Total,
    input: &[F::Input],
    taps: usize,
    step: usize,
    totals: &mut [F::Total],
) {
    totals.fill(seed);
    (0..taps).for_each(|tap| accumulate::<F>(totals, &input[tap * step..]));
}

/// [`fold_plainly`], in the widest blocks that fit both the row and four vector registers.
#[inline(always)]
fn fold_columns<F: Fold>(
    seed: F::Total,
    input: &[F::Input],
    taps: usize,
    step: usize,
    totals: &mut [F::Total],
) {
    match totals.len() {
        128.. if size_of::<F::Total>() == 1 => {
            fold_blocks::<F, 128>(seed, input, taps, step, totals)
        }
        64.. if size_of::<F::Total>() == 2 => fold_blocks::<F, 64>(seed, input, taps, step, totals),
        32.. => fold_blocks::<F, 32>(seed, input, taps, step, totals),
        16.. => fold_blocks::<F, 16>(seed, input, taps, step, totals),
        8.. => fold_blocks::<F, 8>(seed, input, taps, step, totals),
        _ => fold_blocks::<F, 1>(seed, input, taps, step, totals),
    }
}

#[inline(always)]
fn fold_blocks<F: Fold, const WIDTH: usize>(
    seed: F::Total,
    input: &[F::Input],
    taps: usize,
    step: usize,
    totals: &mut [F::Total],
) {
    for column in block_starts(totals.len(), WIDTH) {
        let mut block = [seed; WIDTH];
        for tap in 0..taps {
            let start = column + tap * step;
            accumulate::<F>(&mut block, &input[start..start + WIDTH]);
        }
        totals[column..column + WIDTH].copy_from_slice(&block);
    }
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
