//! Copies between strided layouts: the loop behind slicing, padding, joining and transposing.

use core::array;

use bytemuck::{Pod, Zeroable};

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
    let job = Job { input, run, transposes: is_tuned && last.target(1) == run && last.from != 0 };
    let end = run + axes.iter().map(|axis| axis.target(axis.len() - 1)).sum::<usize>();
    let cost = inner.iter().fold(cost(run), |cost, axis| cost.saturating_mul(axis.len()));
    cpu.split(&mut output[..end], outer.target(1), cost, |first, part| {
        let share = Axis { size: part.len().div_ceil(outer.target(1)) as i64, ..outer };
        job.walk(share, inner, None, outer.source(start, first), part);
    });
}

struct Job<'a> {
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
            plane.transpose::<RUN, SIDE>(self.input, output);
        } else {
            plane.each(self.input, output, RUN, |from, to| to.copy_from_slice(from));
        }
    }
}

/// The two innermost loops.
#[derive(Clone, Copy)]
struct Plane {
    rows: Axis,
    columns: Axis,
    start: usize,
}

impl Plane {
    #[inline(always)]
    fn each(self, input: &[u8], output: &mut [u8], run: usize, copy: impl Fn(&[u8], &mut [u8])) {
        let Self { rows, columns, start } = self;
        // A few channels make a poor inner loop.
        let swaps = columns.size <= 4 && rows.size > columns.size && run <= 16;
        let (outer, inner) = if swaps { (columns, rows) } else { (rows, columns) };
        for line in 0..outer.len() {
            let (start, output) = (outer.source(start, line), &mut output[outer.target(line)..]);
            for round in 0..inner.len() {
                let (from, to) = (inner.source(start, round), inner.target(round));
                copy(&input[from..from + run], &mut output[to..to + run]);
            }
        }
    }

    /// Transposes square tiles in vector registers, in blocks that use whole cache lines on both
    /// sides. The last tile of each row and column overlaps the one before.
    #[inline(always)]
    fn transpose<const RUN: usize, const SIDE: usize>(self, input: &[u8], output: &mut [u8]) {
        let Self { rows, columns, start } = self;
        let blocks = |axis: Axis| {
            (0..axis.len()).step_by(4 * SIDE).map(move |first| {
                let tiles = (first..axis.len().min(first + 4 * SIDE)).step_by(SIDE);
                tiles.map(move |tile| tile.min(axis.len() - SIDE))
            })
        };
        for row_block in blocks(rows) {
            for column_block in blocks(columns) {
                for row in row_block.clone() {
                    for column in column_block.clone() {
                        let from = columns.source(start + row * RUN, column);
                        let mut tile: [[u8; 16]; SIDE] = array::from_fn(|line| {
                            input[columns.source(from, line)..].as_chunks().0[0]
                        });
                        for _ in 0..SIDE.ilog2() {
                            tile = shuffle::<RUN, SIDE>(tile);
                        }
                        for (line, vector) in tile.iter().enumerate() {
                            let to = rows.target(row + line) + column * RUN;
                            output[to..to + 16].copy_from_slice(vector);
                        }
                    }
                }
            }
        }
    }
}

/// Interleaves the elements of a tile's two halves. Doing so log2(`SIDE`) times transposes it.
#[inline(always)]
fn shuffle<const RUN: usize, const SIDE: usize>(tile: [[u8; 16]; SIDE]) -> [[u8; 16]; SIDE] {
    let mut mixed = tile;
    for line in 0..SIDE / 2 {
        [mixed[2 * line], mixed[2 * line + 1]] =
            interleave::<RUN>(tile[line], tile[line + SIDE / 2]);
    }
    mixed
}

/// The elements of `a` and `b` by turns.
#[inline(always)]
fn interleave<const RUN: usize>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    let mut mixed = [[0; 16]; 2];
    let elements = mixed.as_flattened_mut().as_chunks_mut::<RUN>().0;
    for i in 0..16 / RUN {
        (elements[2 * i], elements[2 * i + 1]) = (a.as_chunks().0[i], b.as_chunks().0[i]);
    }
    mixed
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
            for [a, b, c] in [[2, 1, 3], [16, 2, 16], [67, 3, 21], [3, 1, 90], [301, 2, 131]] {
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
}
