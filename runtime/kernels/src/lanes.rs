//! Gives each of several rows one lane of a run of vectors, so that scalar logic serves them all at once.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use crate::simd::Simd;
use crate::{Cpu, dispatch};

/// The most 32-bit lanes in any instruction set's vector.
pub const MOST_LANES: usize = 16;

/// The number of each lane.
pub(crate) const LANE_NUMBERS: [i32; MOST_LANES] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

impl Cpu<'_> {
    /// The 32-bit lanes in a vector.
    pub fn lanes(self) -> usize {
        self.instruction_set().registers().lanes
    }
}

/// Rows of 32-bit words: at least one, and at most as many as a vector has lanes.
/// The lanes that are left over get copies of the last row, and give nothing back.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// How many.
    pub count: usize,
    /// The words from one to the next.
    pub stride: usize,
    /// The words of each that take part.
    pub width: usize,
    /// Which vector holds each word. Past the end of this, that is the word's own number.
    pub places: &'a [u32],
}

impl Rows<'_> {
    /// Copies rows into their lanes.
    #[inline(never)]
    pub fn spread(self, cpu: Cpu, rows: &[u32], vectors: &mut [u32]) {
        dispatch!(cpu, |simd| self.copy::<_, true>(simd, rows, vectors));
    }

    /// Copies lanes back into rows.
    #[inline(never)]
    pub fn collect(self, cpu: Cpu, vectors: &[u32], rows: &mut [u32]) {
        dispatch!(cpu, |simd| self.copy::<_, false>(simd, vectors, rows));
    }

    #[inline(always)]
    fn copy<S: Simd, const SPREADS: bool>(self, simd: S, from: &[u32], to: &mut [u32]) {
        let row = |lane: usize| lane.min(self.count - 1) * self.stride;
        let vector = |word| self.places.get(word).map_or(word, |&at| at as usize) * S::LANES;
        let whole = self.width - self.width % S::LANES;
        // A few last words go one by one, and more of them in a block that overlaps the one before.
        let end = if whole > 0 && self.width - whole > 2 { self.width } else { whole };
        for first in (0..end).step_by(S::LANES).map(|first| first.min(end - S::LANES)) {
            let mut block = [S::Int::zeroed(); MOST_LANES];
            for (index, line) in block.iter_mut().enumerate().take(S::LANES) {
                let start = if SPREADS { row(index) + first } else { vector(first + index) };
                *line = simd.load(&from[start..start + S::LANES]);
            }
            // Backwards, so that the last row ends up with its own lane.
            for (index, line) in transposed(simd, block)[..S::LANES].iter().enumerate().rev() {
                let start = if SPREADS { vector(first + index) } else { row(index) + first };
                simd.store(*line, &mut to[start..start + S::LANES]);
            }
        }
        for word in end..self.width {
            for lane in 0..if SPREADS { S::LANES } else { self.count } {
                let (in_row, in_vector) = (row(lane) + word, vector(word) + lane);
                let (source, target) =
                    if SPREADS { (in_row, in_vector) } else { (in_vector, in_row) };
                to[target] = from[source];
            }
        }
    }
}

/// Transposes the first `LANES` vectors.
#[inline(always)]
pub(crate) fn transposed<S: Simd>(
    simd: S,
    mut block: [S::Int; MOST_LANES],
) -> [S::Int; MOST_LANES] {
    for _ in 0..S::LANES.ilog2() {
        let old = block;
        for pair in 0..S::LANES / 2 {
            [block[2 * pair], block[2 * pair + 1]] =
                simd.interleave(old[pair], old[pair + S::LANES / 2]);
        }
    }
    block
}

/// Applies `function` to each pair of lanes, which the compiler makes vector instructions of.
#[inline(always)]
pub fn zip<V: bytemuck::Pod, T: bytemuck::Pod>(mut a: V, b: V, function: impl Fn(T, T) -> T) -> V {
    let (left, right): (&mut [T], &[T]) =
        (cast_slice_mut(core::slice::from_mut(&mut a)), cast_slice(core::slice::from_ref(&b)));
    for lane in 0..size_of::<V>() / size_of::<T>() {
        left[lane] = function(left[lane], right[lane]);
    }
    a
}
