//! Copies between strided layouts: the loop behind slicing, padding, joining and transposing.

mod plane;

use bytemuck::{Pod, Zeroable};

use self::plane::Plane;
use crate::{Cpu, InstructionSet, simd::copy_short};

/// One loop of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    /// How many times it goes round: at least once.
    pub size: i64,
    /// How far each round moves in the input, in bytes.
    pub from: i64,
    /// How far each round moves in the output: past all that the inner loops write.
    pub to: i64,
}

impl Axis {
    const ONCE: Self = Self { size: 1, from: 0, to: 0 };

    fn len(self) -> usize {
        self.size as usize
    }

    /// The input position `rounds` after `start`.
    #[inline(always)]
    pub fn source(self, start: usize, rounds: usize) -> usize {
        start.wrapping_add((self.from as usize).wrapping_mul(rounds))
    }

    /// The output position after `rounds`.
    #[inline(always)]
    pub fn target(self, rounds: usize) -> usize {
        self.to as usize * rounds
    }
}

/// Copies `run` bytes in each round of the nested `axes`, outermost first. The first run goes from
/// `input[start]` to the front of `output`.
pub fn copy(cpu: Cpu, axes: &[Axis], run: usize, input: &[u8], start: usize, output: &mut [u8]) {
    const PIECE: usize = 4096;
    let cost = |bytes: usize| 1 + bytes / 8;
    let Some((&outer, inner)) = axes.split_first() else {
        return cpu.split(&mut output[..run], PIECE, cost(PIECE), |first, part| {
            part.copy_from_slice(&input[start + first * PIECE..][..part.len()]);
        });
    };
    let last = axes[axes.len() - 1];
    let is_tuned = cpu.instruction_set() != InstructionSet::Reference;
    let transposes = is_tuned && last.target(1) == run && last.from != 0;
    let job = Job { cpu: cpu.one_thread(), input, run, transposes };
    let end = run + axes.iter().map(|axis| axis.target(axis.len() - 1)).sum::<usize>();
    let cost = inner.iter().fold(cost(run), |cost, axis| cost.saturating_mul(axis.len()));
    cpu.split(&mut output[..end], outer.target(1), cost, |first, part| {
        let share = Axis { size: part.len().div_ceil(outer.target(1)) as i64, ..outer };
        job.walk(share, inner, None, outer.source(start, first), part);
    });
}

struct Job<'a> {
    cpu: Cpu<'static>,
    input: &'a [u8],
    run: usize,
    /// Whether to pair the innermost loop with the one that reads neighbouring runs.
    transposes: bool,
}

impl Job<'_> {
    /// Runs `axis` and the loops inside it. One loop is put off as `rows`, to run with the innermost.
    fn walk(&self, axis: Axis, inner: &[Axis], rows: Option<Axis>, start: usize, to: &mut [u8]) {
        let Some((&next, rest)) = inner.split_first() else {
            let plane = Plane { rows: rows.unwrap_or(Axis::ONCE), columns: axis, start };
            return match self.run {
                1 => self.plane::<1, 16>(plane, to),
                2 => self.plane::<2, 8>(plane, to),
                4 => self.plane::<4, 4>(plane, to),
                8 => self.plane::<8, 2>(plane, to),
                16 => self.plane::<16, 1>(plane, to),
                run @ ..=64 => plane.each(self.input, to, run, copy_short),
                run => plane.each(self.input, to, run, |from, to| to.copy_from_slice(from)),
            };
        };
        if rows.is_none() && (rest.is_empty() || self.transposes && axis.from == self.run as i64) {
            return self.walk(next, rest, Some(axis), start, to);
        }
        for round in 0..axis.len() {
            self.walk(next, rest, rows, axis.source(start, round), &mut to[axis.target(round)..]);
        }
    }

    /// Copies runs of `RUN` bytes, of which `SIDE` fill a 16-byte vector.
    #[inline(never)]
    fn plane<const RUN: usize, const SIDE: usize>(&self, plane: Plane, output: &mut [u8]) {
        let Plane { rows, columns, start } = plane;
        let is_dense = columns.target(1) == RUN;
        if is_dense && columns.from == 0 {
            for row in 0..rows.len() {
                let value = self.input[rows.source(start, row)..].as_chunks::<RUN>().0[0];
                output[rows.target(row)..].as_chunks_mut().0[..columns.len()].fill(value);
            }
        } else if self.transposes
            && rows.from == RUN as i64
            && rows.len().min(columns.len()) >= SIDE
        {
            if RUN == 4
                && self.cpu.instruction_set().has_vectors()
                && rows.len().min(columns.len()) >= Plane::WORDS
            {
                return self.cpu.vectorized(
                    #[inline(always)]
                    || plane.transpose_words(self.input, output),
                );
            }
            plane.transpose::<RUN, SIDE>(self.input, output);
        } else if !(self.transposes && RUN <= 4 && self.channels::<RUN>(plane, output)) {
            plane.each(self.input, output, RUN, |from, to| to.copy_from_slice(from));
        }
    }

    /// Copies the plane if it separates, interleaves or reverses a few channels, which vectors do by
    /// shuffling. The output's runs must be neighbours.
    #[inline(always)]
    fn channels<const RUN: usize>(&self, plane: Plane, output: &mut [u8]) -> bool {
        let (Plane { rows, columns, .. }, input, run) = (plane, self.input, RUN as i64);
        let interleaves = rows.from == run && rows.to == columns.size * run;
        let stride =
            if columns.size >= 8 && columns.from % run == 0 { columns.from / run } else { 0 };
        self.cpu.vectorized(
            #[inline(always)]
            || {
                match (stride, columns.size) {
                    (-1, _) => plane.reverse::<RUN>(input, output),
                    (2, _) => plane.separate::<RUN, 2>(input, output),
                    (3, _) => plane.separate::<RUN, 3>(input, output),
                    (4, _) => plane.separate::<RUN, 4>(input, output),
                    (_, 2) if interleaves => plane.interleave::<RUN, 2>(input, output),
                    (_, 3) if interleaves => plane.interleave::<RUN, 3>(input, output),
                    (_, 4) if interleaves => plane.interleave::<RUN, 4>(input, output),
                    _ => return false,
                }
                true
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::pool::ThreadPool;

    #[test]
    fn tiles_and_threads_transpose_any_size() {
        let threads = ThreadPool::new(2).unwrap();
        let cpu = Cpu::new(InstructionSet::best(), &threads).unwrap();
        for run in [1, 2, 3, 4, 8, 16, 40, 70] {
            for [a, b, c] in [
                [2, 1, 3],
                [2, 1, 70],
                [70, 1, 2],
                [4, 1, 70],
                [70, 1, 4],
                [16, 2, 16],
                [67, 3, 21],
                [3, 1, 90],
                [301, 2, 131],
            ] {
                let input: Vec<u8> = (0..a * b * c * run).map(|i| (i % 251) as u8).collect();
                let axes = [[c, 1, a * b], [b, c, a], [a, b * c, 1]].map(|[size, from, to]| Axis {
                    size: size as i64,
                    from: (from * run) as i64,
                    to: (to * run) as i64,
                });
                let mut output = vec![0; input.len()];
                copy(cpu, &axes, run, &input, 0, &mut output);
                for (at, element) in output.chunks(run).enumerate() {
                    let from = at % a * b * c + at / a % b * c + at / (a * b);
                    assert_eq!(element, &input[from * run..][..run], "{a}x{b}x{c} of {run}");
                }
            }
        }
    }

    #[test]
    fn short_steps_reach_the_very_ends_of_the_input() {
        let cpu = Cpu::serial(InstructionSet::best()).unwrap();
        for (run, len) in [1, 2, 3, 4, 8].into_iter().flat_map(|run| [(run, 8), (run, 70)]) {
            for (step, gap) in (-2..=5i64).flat_map(|step| [(step, 1), (step, 3)]) {
                let span = (len - 1) * step.unsigned_abs() as usize * run;
                let input: Vec<u8> = (0..span + run).map(|i| (i % 251) as u8).collect();
                let axis =
                    Axis { size: len as i64, from: step * run as i64, to: (gap * run) as i64 };
                let start = if step < 0 { span } else { 0 };
                let mut expected = vec![255; axis.target(len - 1) + run];
                let mut output = expected.clone();
                copy(cpu, &[axis], run, &input, start, &mut output);
                for round in 0..len {
                    let from = &input[axis.source(start, round)..][..run];
                    expected[axis.target(round)..][..run].copy_from_slice(from);
                }
                assert_eq!(output, expected, "{len} of {run}, {step} and {gap} apart");
            }
        }
    }
}
