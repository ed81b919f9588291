//! Works on several rows at once, so that short rows share the cost of folding across lanes.

use crate::lanes::{LANE_NUMBERS, MOST_LANES};
use crate::math::{Floats, Lanes};
use crate::simd::Simd;

/// Rows of one length. Each is whole vectors and a tail, which overlaps them or the next row.
#[derive(Clone, Copy)]
pub(crate) struct Rows<S: Simd> {
    simd: S,
    length: usize,
    /// The elements in whole vectors.
    body: usize,
    /// Negative in the lanes of a tail that are the rest of its own row.
    is_fresh: S::Int,
}

/// One vector of a row.
#[derive(Clone, Copy)]
pub(crate) struct Spot {
    pub row: usize,
    pub column: usize,
    pub is_tail: bool,
    start: usize,
    lanes: usize,
}

impl Spot {
    /// The elements from here on.
    #[inline(always)]
    pub fn of<T>(self, values: &[T]) -> &[T] {
        if self.is_tail { &values[self.start..] } else { &values[self.start..][..self.lanes] }
    }

    /// [`of`](Self::of) for writing. A tail may reach later rows, so rows are written in order.
    #[inline(always)]
    pub fn of_mut<T>(self, values: &mut [T]) -> &mut [T] {
        let rest = &mut values[self.start..];
        if self.is_tail { rest } else { &mut rest[..self.lanes] }
    }
}

impl<S: Simd> Rows<S> {
    /// Rows of at least one element.
    #[inline(always)]
    pub fn new(simd: S, length: usize) -> Self {
        let body = (length - 1) / S::LANES * S::LANES;
        let numbers = simd.load(&LANE_NUMBERS);
        let is_fresh = match length.checked_sub(S::LANES) {
            Some(tail) => simd.sub(simd.splat((body - tail) as i32 - 1), numbers),
            None => simd.sub(numbers, simd.splat(length as i32)),
        };
        Self { simd, length, body, is_fresh }
    }

    /// How many rows to take at once: one for each lane, if they fit in the first cache.
    #[inline(always)]
    pub fn together(self) -> usize {
        match self.length {
            ..=256 => S::LANES,
            257..=1024 => 4,
            _ => 1,
        }
    }

    #[inline(always)]
    fn spot(self, row: usize, column: Option<usize>) -> Spot {
        let (is_tail, lanes) = (column.is_none(), S::LANES);
        let column = column.unwrap_or(self.length.saturating_sub(lanes));
        Spot { row, column, is_tail, start: row * self.length + column, lanes }
    }

    /// Visits each vector of `count` rows in order.
    #[inline(always)]
    pub fn for_each(self, count: usize, mut visit: impl FnMut(Spot)) {
        for row in 0..count {
            for vector in 0..self.body / S::LANES {
                visit(self.spot(row, Some(vector * S::LANES)));
            }
            visit(self.spot(row, None));
        }
    }

    /// Merges what `lift` gives for each of `count` rows into that row's lane.
    #[inline(always)]
    pub fn fold(
        self,
        count: usize,
        identity: S::Int,
        merge: impl Fn(S::Int, S::Int) -> S::Int,
        mut lift: impl FnMut(Spot) -> S::Int,
    ) -> S::Int {
        // Subtotals keep the sums of long rows accurate.
        const MOST_IN_ORDER: usize = 64;
        let (simd, mut totals) = (self.simd, [identity; MOST_LANES]);
        for (row, slot) in totals[..count].iter_mut().enumerate() {
            let mut total =
                simd.select_by_sign(self.is_fresh, lift(self.spot(row, None)), identity);
            let mut column = 0;
            while column < self.body {
                let (end, mut part) = (self.body.min(column + MOST_IN_ORDER * S::LANES), identity);
                while column < end {
                    part = merge(part, lift(self.spot(row, Some(column))));
                    column += S::LANES;
                }
                total = merge(total, part);
            }
            *slot = total;
        }
        across(simd, &mut totals, merge)
    }

    /// The sum of what `lift` gives for each row, in that row's lane.
    #[inline(always)]
    pub fn sums(self, count: usize, mut lift: impl FnMut(Spot) -> Floats<S>) -> Floats<S> {
        let simd = self.simd;
        let sums = self.fold(
            count,
            simd.splat(0),
            #[inline(always)]
            |a, b| (Floats::from_bits(simd, a) + Floats::from_bits(simd, b)).to_bits(),
            #[inline(always)]
            |spot| lift(spot).to_bits(),
        );
        Floats::from_bits(simd, sums)
    }

    /// The greatest of each row's `values`, in that row's lane. A NaN may hide others.
    #[inline(always)]
    pub fn maxima(self, count: usize, values: &[f32]) -> Floats<S> {
        let simd = self.simd;
        let maxima = self.fold(
            count,
            simd.to_bits(simd.splat_f32(f32::NEG_INFINITY)),
            #[inline(always)]
            |a, b| Floats::from_bits(simd, a).at_least(Floats::from_bits(simd, b)).to_bits(),
            #[inline(always)]
            |spot| simd.load(spot.of(values)),
        );
        Floats::from_bits(simd, maxima)
    }
}

/// Merges the lanes of each of the first `LANES` vectors into one lane of the result.
#[inline(always)]
pub(crate) fn across<S: Simd>(
    simd: S,
    totals: &mut [S::Int; MOST_LANES],
    merge: impl Fn(S::Int, S::Int) -> S::Int,
) -> S::Int {
    for level in (0..S::LANES.ilog2()).rev() {
        for row in 0..1 << level {
            let [low, high] = simd.interleave(totals[row], totals[row + (1 << level)]);
            totals[row] = merge(low, high);
        }
    }
    totals[0]
}
