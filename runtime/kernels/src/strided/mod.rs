//! Copies between strided layouts: the loop behind slicing, padding, joining and transposing.

mod plane;

use bytemuck::{Pod, Zeroable};

use self::plane::Plane;
use crate::simd::dispatch_vectors;
use crate::{Cpu, InstructionSet};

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
#[inline]
pub fn copy(cpu: Cpu, axes: &[Axis], run: usize, input: &[u8], start: usize, output: &mut [u8]) {
    match axes {
        [] if run < LEAST_SHARED => output[..run].copy_from_slice(&input[start..][..run]),
        &[Axis { size, from: 0, to }]
            if to as usize == run
                && size * to < LEAST_SHARED as i64
                && input[start..][..run].iter().all(|&byte| byte == 0) =>
        {
            output[..size as usize * run].fill(0)
        }
        _ => copy_in_loops(cpu, axes, run, input, start, output),
    }
}

/// Fewer bytes than this are never shared among threads.
const LEAST_SHARED: usize = 1 << 16;
/// The most runs that are listed in place of the innermost loops.
const MOST_PLACES: usize = 96;

fn copy_in_loops(
    cpu: Cpu,
    axes: &[Axis],
    run: usize,
    input: &[u8],
    start: usize,
    output: &mut [u8],
) {
    const PIECE: usize = 4096;
    let cost = |bytes: usize| 1 + bytes / 8;
    let Some((&outer, mut inner)) = axes.split_first() else {
        return cpu.split(&mut output[..run], PIECE, cost(PIECE), |first, part| {
            part.copy_from_slice(&input[start + first * PIECE..][..part.len()]);
        });
    };
    let last = axes[axes.len() - 1];
    let is_tuned = cpu.instruction_set() != InstructionSet::Reference;
    let transposes = is_tuned && last.target(1) == run && last.from != 0;
    let mut job = Job { cpu: cpu.one_thread(), input, run, transposes, places: &[] };
    let end = run + axes.iter().map(|axis| axis.target(axis.len() - 1)).sum::<usize>();
    let cost = inner.iter().fold(cost(run), |cost, axis| cost.saturating_mul(axis.len()));
    let mut places;
    if let [.., rows, columns] = inner
        && is_tuned
        && run <= 64
        && rows.size * columns.size <= 32
    {
        places = [[0; 2]; MOST_PLACES];
        job.places = list_places(&mut inner, &mut places);
    }
    if end < LEAST_SHARED {
        return job.walk(outer, inner, None, start, output);
    }
    cpu.split(&mut output[..end], outer.target(1), cost, |first, part| {
        let share = Axis { size: part.len().div_ceil(outer.target(1)) as i64, ..outer };
        job.walk(share, inner, None, outer.source(start, first), part);
    });
}

/// Takes as many loops off the end of `axes` as fit in `places`, and lists where they read and write.
fn list_places<'a>(axes: &mut &[Axis], places: &'a mut [[usize; 2]]) -> &'a [[usize; 2]] {
    let mut count = 1;
    while let [outer @ .., axis] = *axes
        && axis.len() <= places.len() / count
    {
        for place in count..count * axis.len() {
            let [from, to] = places[place - count];
            places[place] = [axis.source(from, 1), to + axis.target(1)];
        }
        (*axes, count) = (outer, count * axis.len());
    }
    &places[..count]
}

struct Job<'a> {
    cpu: Cpu<'static>,
    input: &'a [u8],
    run: usize,
    /// Whether to pair the innermost loop with the one that reads neighbouring runs.
    transposes: bool,
    /// What stands for the innermost loops, if they are too short to be worth entering.
    places: &'a [[usize; 2]],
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
                3 => self.by_ends::<2>(plane, to),
                5..=7 => self.by_ends::<4>(plane, to),
                9..=15 => self.by_ends::<8>(plane, to),
                17..=32 => self.by_ends::<16>(plane, to),
                33..=64 => self.by_ends::<32>(plane, to),
                run => plane.each(self.input, to, run, &[], |from, to| to.copy_from_slice(from)),
            };
        };
        if rows.is_none() && (rest.is_empty() || self.transposes && axis.from == self.run as i64) {
            return self.walk(next, rest, Some(axis), start, to);
        }
        for round in 0..axis.len() {
            self.walk(next, rest, rows, axis.source(start, round), &mut to[axis.target(round)..]);
        }
    }

    /// Copies runs of from `N` to `2 * N` bytes as their two ends.
    #[inline(never)]
    fn by_ends<const N: usize>(&self, plane: Plane, output: &mut [u8]) {
        let run = self.run.clamp(N, 2 * N);
        plane.each(self.input, output, run, self.places, |from, to| {
            to[..N].copy_from_slice(&from[..N]);
            to[run - N..][..N].copy_from_slice(&from[run - N..][..N]);
        });
    }

    /// Copies runs of `RUN` bytes, of which `SIDE` fill a 16-byte vector.
    #[inline(never)]
    fn plane<const RUN: usize, const SIDE: usize>(&self, plane: Plane, output: &mut [u8]) {
        let Plane { rows, columns, start } = plane;
        let is_dense = columns.target(1) == RUN && self.places.is_empty();
        let side = rows.len().min(columns.len());
        let transposes = self.transposes && is_dense;
        if is_dense && columns.from == 0 {
            for row in 0..rows.len() {
                let value = self.input[rows.source(start, row)..].as_chunks::<RUN>().0[0];
                let row = &mut output[rows.target(row)..].as_chunks_mut().0[..columns.len()];
                if value == [0; RUN] { row.as_flattened_mut().fill(0) } else { row.fill(value) }
            }
        } else if transposes && rows.from == RUN as i64 && side >= SIDE.max(4) {
            if RUN == 4 && self.cpu.instruction_set().has_vectors() && side >= Plane::WORDS {
                return dispatch_vectors!(self.cpu, |_simd| plane
                    .transpose_words(self.input, output));
            }
            plane.transpose::<RUN, SIDE>(self.input, output);
        } else if !(RUN <= 8 && transposes && self.channels::<RUN>(plane, output)) {
            plane.each(self.input, output, RUN, self.places, |from, to| to.copy_from_slice(from));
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
                    (2, _) => plane.separate::<RUN, 2>(input, output),
                    (_, 2) if interleaves => plane.interleave::<RUN, 2>(input, output),
                    _ if RUN > 4 => return false,
                    (-1, _) => plane.reverse::<RUN>(input, output),
                    (3, _) => plane.separate::<RUN, 3>(input, output),
                    (4, _) => plane.separate::<RUN, 4>(input, output),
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
        for run in [1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 70] {
            for [a, b, c] in [
                [2, 1, 3],
                [2, 1, 70],
                [70, 1, 2],
                [4, 1, 70],
                [70, 1, 4],
                [16, 2, 16],
                [3, 5, 7],
                [40, 1, 6],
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
