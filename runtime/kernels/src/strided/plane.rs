//! The two innermost loops of a strided copy, for each layout that has a fast way.

use core::array;

use super::Axis;

/// Rows of columns of runs, the first of which is at `start` in the input.
#[derive(Clone, Copy)]
pub struct Plane {
    pub rows: Axis,
    pub columns: Axis,
    pub start: usize,
}

impl Plane {
    /// The side of a tile of [`transpose_words`](Self::transpose_words).
    pub const WORDS: usize = 16;

    /// Copies one run at a time, or if there are `places`, a run for each of those.
    #[inline(always)]
    pub fn each(
        self,
        input: &[u8],
        output: &mut [u8],
        run: usize,
        places: &[[usize; 2]],
        copy: impl Fn(&[u8], &mut [u8]),
    ) {
        let Self { rows, columns, start } = self;
        // A few channels make a poor inner loop.
        let stays_in_cache = run <= 16 || rows.target(rows.len()) <= 1 << 15;
        let swaps = columns.size <= 4 && rows.size > columns.size && stays_in_cache;
        let (outer, inner) = if swaps { (columns, rows) } else { (rows, columns) };
        for line in 0..outer.len() {
            let (start, output) = (outer.source(start, line), &mut output[outer.target(line)..]);
            if !places.is_empty() {
                for round in 0..inner.len() {
                    let (start, output) =
                        (inner.source(start, round), &mut output[inner.target(round)..]);
                    for &[from, to] in places {
                        copy(&input[start.wrapping_add(from)..][..run], &mut output[to..][..run]);
                    }
                }
                continue;
            }
            // Whole strides need no bounds checks, but the last may be cut short.
            let (from, to, mut done) = (inner.from as usize, inner.target(1), 0);
            if inner.size > 16 && to >= run && (inner.from >= run as i64 || from == 0) {
                done = inner.len() - 1;
                let places =
                    output[..done * to].chunks_exact_mut(to).map(|place| &mut place[..run]);
                if from == 0 {
                    let value = &input[start..][..run];
                    places.for_each(|place| copy(value, place));
                } else {
                    let sources = input[start..].chunks_exact(from);
                    places.zip(sources).for_each(|(place, source)| copy(&source[..run], place));
                }
            }
            for round in done..inner.len() {
                let (from, to) = (inner.source(start, round), inner.target(round));
                copy(&input[from..from + run], &mut output[to..to + run]);
            }
        }
    }

    /// Each row reads neighbouring runs backwards.
    #[inline(always)]
    pub fn reverse<const RUN: usize>(self, input: &[u8], output: &mut [u8]) {
        let Self { rows, columns, start } = self;
        for row in 0..rows.len() {
            let from = input[..rows.source(start, row) + RUN].as_rchunks::<RUN>().1;
            let to = &mut output[rows.target(row)..].as_chunks_mut().0[..columns.len()];
            to.iter_mut().zip(from.iter().rev()).for_each(|(to, from)| *to = *from);
        }
    }

    /// Each row reads every `N`th run.
    #[inline(always)]
    pub fn separate<const RUN: usize, const N: usize>(self, input: &[u8], output: &mut [u8]) {
        let (Self { rows, columns, start }, last) = (self, self.columns.len() - 1);
        for row in 0..rows.len() {
            let from = input[rows.source(start, row)..].as_chunks::<RUN>().0;
            let to = &mut output[rows.target(row)..].as_chunks_mut().0[..columns.len()];
            to.iter_mut().zip(from.as_chunks::<N>().0).for_each(|(to, group)| *to = group[0]);
            // The input may end within the last group.
            to[last] = from[last * N];
        }
    }

    /// Each of `N` columns reads neighbouring runs.
    #[inline(always)]
    pub fn interleave<const RUN: usize, const N: usize>(self, input: &[u8], output: &mut [u8]) {
        let (Self { columns, start, .. }, len) = (self, self.rows.len());
        let mut from: [&[[u8; RUN]]; N] = [&[]; N];
        for (column, from) in from.iter_mut().enumerate() {
            *from = &input[columns.source(start, column)..].as_chunks().0[..len];
        }
        let to = &mut output.as_chunks_mut::<RUN>().0.as_chunks_mut::<N>().0[..len];
        for row in 0..len {
            for column in 0..N {
                to[row][column] = from[column][row];
            }
        }
    }

    /// Transposes square tiles in vector registers, in blocks that use whole cache lines on both
    /// sides. The last tile of each row and column overlaps the one before.
    #[inline(always)]
    pub fn transpose<const RUN: usize, const SIDE: usize>(self, input: &[u8], output: &mut [u8]) {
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

    /// [`transpose`](Self::transpose) for runs of 4 bytes and wide vectors. A line of a tile is a cache line.
    #[inline(always)]
    pub fn transpose_words(self, input: &[u8], output: &mut [u8]) {
        const SIDE: usize = Plane::WORDS;
        let Self { rows, columns, start } = self;
        let tiles = |axis: Axis| {
            (0..axis.len()).step_by(SIDE).map(move |first| first.min(axis.len() - SIDE))
        };
        for row in tiles(rows) {
            for column in tiles(columns) {
                let mut tile = [[0u32; SIDE]; SIDE];
                for (line, words) in tile.iter_mut().enumerate() {
                    let from = columns.source(start + row * 4, column + line);
                    bytemuck::cast_slice_mut(words).copy_from_slice(&input[from..][..4 * SIDE]);
                }
                for _ in 0..SIDE.ilog2() {
                    let before = tile;
                    let (from, to) = (before.as_flattened(), tile.as_flattened_mut());
                    for i in 0..SIDE * SIDE / 2 {
                        (to[2 * i], to[2 * i + 1]) = (from[i], from[SIDE * SIDE / 2 + i]);
                    }
                }
                for (line, words) in tile.iter().enumerate() {
                    let to = rows.target(row + line) + column * 4;
                    output[to..][..4 * SIDE].copy_from_slice(bytemuck::cast_slice(words));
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
