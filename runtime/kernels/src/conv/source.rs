//! The kinds of input, each with the instruction that multiplies it.

use super::layout::Dot;
use crate::dynamic_range::RowScale;
use crate::simd::Simd;
use bytemuck::{Pod, cast, cast_slice};

/// The input of a convolution.
pub(super) trait Source<S: Simd>: Copy + Sync {
    const DOT: Dot;
    /// The most steps whose sum is sure to fit a lane, if that matters.
    const SAFE_STEPS: Option<usize> = None;
    /// Whether only depthwise layers take it.
    const IS_FOR_DEPTHWISE: bool = false;
    type Value: Pod;
    /// A vector of sums, of input words or of weights.
    type Vector: Pod;

    fn values(&self) -> &[Self::Value];

    /// The value that stands for zero in an image.
    #[inline(always)]
    fn zero(&self, _image: usize) -> Self::Value {
        bytemuck::Zeroable::zeroed()
    }

    /// The first `LANES * DOT.depth()` values, in the form that [`dot`](Self::dot) takes.
    #[inline(always)]
    fn staged(&self, simd: S, values: &[Self::Value]) -> S::Int {
        simd.load(values)
    }

    /// `LANES` values from each of the first `DOT.stacked_rows()` rows, as one word for each lane.
    fn stacked(&self, simd: S, rows: [&[Self::Value]; 3]) -> Self::Vector;

    /// The same for one or two vectors of values.
    #[inline(always)]
    fn stacked_vectors<const VECTORS: usize>(
        &self,
        simd: S,
        [a, b, c]: [&[Self::Value]; 3],
    ) -> [Self::Vector; VECTORS] {
        let mut words = [self.stacked(simd, [a, b, c]); VECTORS];
        if let [_, second] = &mut words[..] {
            *second = self.stacked(simd, [&a[S::LANES..], &b[S::LANES..], &c[S::LANES..]]);
        }
        words
    }

    /// A vector of weights from its `DOT.weight_bytes() * LANES` bytes.
    #[inline(always)]
    fn weights(simd: S, bytes: &[u8]) -> Self::Vector {
        match Self::DOT {
            Dot::PAIRS => cast(simd.load_i8_as_i16(cast_slice(bytes))),
            _ => simd.read(bytes),
        }
    }

    #[inline(always)]
    fn add(simd: S, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        match Self::DOT {
            Dot::FLOATS => cast(simd.add_f32(cast(a), cast(b))),
            _ => cast(simd.add(cast(a), cast(b))),
        }
    }

    /// [`dot`](Self::dot) with the same word of inputs for every lane.
    #[inline(always)]
    fn dot_word(simd: S, sums: Self::Vector, word: [u8; 4], weights: Self::Vector) -> Self::Vector {
        match Self::DOT {
            Dot::FLOATS => Self::dot(simd, sums, cast(simd.splat_f32(cast(word))), weights),
            Dot::PAIRS => cast(simd.dot_pair(cast(sums), cast(word), cast(weights))),
            Dot::SIGNED_QUADS => cast(simd.dot_signed_quad(cast(sums), cast(word), cast(weights))),
            _ => Self::dot(simd, sums, cast(simd.splat(cast(word))), weights),
        }
    }

    #[inline(always)]
    fn dot(
        simd: S,
        sums: Self::Vector,
        inputs: Self::Vector,
        weights: Self::Vector,
    ) -> Self::Vector {
        match Self::DOT {
            Dot::FLOATS => cast(simd.mul_add_f32(cast(inputs), cast(weights), cast(sums))),
            Dot::PAIRS => cast(simd.dot_pairs(cast(sums), cast(inputs), cast(weights))),
            Dot::QUADS => cast(simd.dot_quads(cast(sums), cast(inputs), cast(weights))),
            _ => cast(simd.dot_signed_quads(cast(sums), cast(inputs), cast(weights))),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Floats<'a>(pub &'a [f32]);

impl<S: Simd> Source<S> for Floats<'_> {
    const DOT: Dot = Dot::FLOATS;
    type Value = f32;
    type Vector = S::Float;

    #[inline(always)]
    fn values(&self) -> &[f32] {
        self.0
    }

    #[inline(always)]
    fn stacked(&self, simd: S, rows: [&[f32]; 3]) -> S::Float {
        simd.load_f32(rows[0])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shorts<'a>(pub &'a [i16]);

impl<S: Simd> Source<S> for Shorts<'_> {
    const DOT: Dot = Dot::PAIRS;
    const SAFE_STEPS: Option<usize> = Some(255);
    type Value = i16;
    type Vector = S::Int;

    #[inline(always)]
    fn values(&self) -> &[i16] {
        self.0
    }

    #[inline(always)]
    fn stacked(&self, simd: S, [low, high, _]: [&[i16]; 3]) -> S::Int {
        let low = simd.and(simd.load_i16(low), simd.splat(0xffff));
        simd.or(low, simd.shift_left(simd.load_i16(high), simd.splat(16)))
    }
}

/// Bytes of either sign. [`Dot::QUADS`] takes them as unsigned and the rest as signed, so the top bit may be flipped.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a, const MAY_FLIP: bool = true> {
    pub values: &'a [u8],
    /// From [`flip`](Self::flip).
    pub flip: i32,
    /// The zero point as it lies in memory, unless each image has its own.
    pub zero: u8,
    pub images: &'a [RowScale],
}

impl<const MAY_FLIP: bool> Bytes<'_, MAY_FLIP> {
    /// What staging adds to a value.
    pub fn staging_offset(dot: Dot, is_unsigned: bool) -> i32 {
        128 * (i32::from(dot == Dot::QUADS) - i32::from(is_unsigned))
    }

    /// What adds that offset to a word, by exclusive or.
    pub fn flip(dot: Dot, is_unsigned: bool) -> i32 {
        let offset = Self::staging_offset(dot, is_unsigned);
        if dot.depth() == 4 { cast([offset as u8; 4]) } else { cast([offset as i16; 2]) }
    }

    #[inline(always)]
    fn flipped<S: Simd>(&self, simd: S, words: S::Int) -> S::Int {
        if MAY_FLIP { simd.xor(words, simd.splat(self.flip)) } else { words }
    }
}

impl<S: Simd, const MAY_FLIP: bool> Source<S> for Bytes<'_, MAY_FLIP> {
    const DOT: Dot = Dot::of_bytes(S::REGISTERS);
    const IS_FOR_DEPTHWISE: bool = !MAY_FLIP;
    type Value = u8;
    type Vector = S::Int;

    #[inline(always)]
    fn values(&self) -> &[u8] {
        self.values
    }

    #[inline(always)]
    fn zero(&self, image: usize) -> u8 {
        self.images.get(image).map_or(self.zero, |image| image.zero_point as u8)
    }

    #[inline(always)]
    fn staged(&self, simd: S, values: &[u8]) -> S::Int {
        match S::REGISTERS.has_quads {
            true => self.flipped(simd, simd.load(values)),
            false => self.flipped(simd, simd.load_i8_as_i16(cast_slice(values))),
        }
    }

    #[inline(always)]
    fn stacked(&self, simd: S, rows: [&[u8]; 3]) -> S::Int {
        match S::REGISTERS.has_quads {
            true => self.flipped(simd, simd.stack_triples(rows)),
            false => {
                let flip = if MAY_FLIP { self.flip as i16 } else { 0 };
                simd.stack_flipped_pairs(cast_slice(rows[0]), cast_slice(rows[1]), flip)
            }
        }
    }

    #[inline(always)]
    fn stacked_vectors<const VECTORS: usize>(
        &self,
        simd: S,
        rows: [&[u8]; 3],
    ) -> [S::Int; VECTORS] {
        let mut words = [self.stacked(simd, rows); VECTORS];
        if let [first, second] = &mut words[..] {
            // Only targets with quads have the registers for two.
            let [low, high] = simd.stack_triples_twice(rows);
            (*first, *second) = (self.flipped(simd, low), self.flipped(simd, high));
        }
        words
    }
}
