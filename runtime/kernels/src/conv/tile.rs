//! The innermost loops: the sums of a few pixels by one panel, held in registers.

use super::layout::{Dot, widest_panel};
use crate::activation::Activation;
use crate::simd::Simd;
use bytemuck::Pod;
use core::marker::PhantomData;
use core::ops::Range;

/// The code for one [`Dot`].
pub(super) trait Arithmetic<S: Simd> {
    const DOT: Dot;
    /// A vector of sums, of input words or of weights.
    type Vector: Pod;
    /// What a tile does to its sums as it stores them.
    type Clamp: Copy;

    /// A vector of weights from its `DOT.weight_bytes() * LANES` bytes.
    #[inline(always)]
    fn weights(_: S, bytes: &[u8]) -> Self::Vector {
        bytemuck::pod_read_unaligned(bytes)
    }

    fn broadcast(simd: S, word: [u8; 4]) -> Self::Vector;

    fn dot(
        simd: S,
        sums: Self::Vector,
        inputs: Self::Vector,
        weights: Self::Vector,
    ) -> Self::Vector;

    #[inline(always)]
    fn clamp(_: S, sums: Self::Vector, _: Self::Clamp) -> Self::Vector {
        sums
    }
}

pub(super) struct Floats;

impl<S: Simd> Arithmetic<S> for Floats {
    const DOT: Dot = Dot::FLOATS;
    type Vector = S::Float;
    type Clamp = Activation;

    #[inline(always)]
    fn broadcast(simd: S, word: [u8; 4]) -> S::Float {
        simd.splat_f32(f32::from_ne_bytes(word))
    }

    #[inline(always)]
    fn dot(simd: S, sums: S::Float, inputs: S::Float, weights: S::Float) -> S::Float {
        simd.mul_add_f32(inputs, weights, sums)
    }

    #[inline(always)]
    fn clamp(simd: S, sums: S::Float, Activation { min, max }: Activation) -> S::Float {
        simd.min_f32(simd.splat_f32(max), simd.max_f32(simd.splat_f32(min), sums))
    }
}

/// Integer sums of `DEPTH` products per lane, from `WEIGHT_BYTES` bytes of weights.
pub(super) struct Integers<const DEPTH: usize, const WEIGHT_BYTES: usize>;
pub(super) type Pairs = Integers<2, 2>;
pub(super) type WidePairs = Integers<2, 4>;
pub(super) type Quads = Integers<4, 4>;

impl<S: Simd, const DEPTH: usize, const WEIGHT_BYTES: usize> Arithmetic<S>
    for Integers<DEPTH, WEIGHT_BYTES>
{
    const DOT: Dot = match (DEPTH, WEIGHT_BYTES) {
        (2, 2) => Dot::PAIRS,
        (2, _) => Dot::WIDE_PAIRS,
        _ => Dot::QUADS,
    };
    type Vector = S::Int;
    type Clamp = ();

    #[inline(always)]
    fn weights(simd: S, bytes: &[u8]) -> S::Int {
        if WEIGHT_BYTES == 2 {
            simd.load_i8_as_i16(bytemuck::cast_slice(bytes))
        } else {
            simd.load(bytes)
        }
    }

    #[inline(always)]
    fn broadcast(simd: S, word: [u8; 4]) -> S::Int {
        simd.splat(i32::from_ne_bytes(word))
    }

    #[inline(always)]
    fn dot(simd: S, sums: S::Int, inputs: S::Int, weights: S::Int) -> S::Int {
        if DEPTH == 2 {
            simd.dot_pairs(sums, inputs, weights)
        } else {
            simd.dot_quads(sums, inputs, weights)
        }
    }
}

/// Equally spaced rows that one thread may write, while others write what lies between them.
pub(super) struct Rows<'a, T> {
    start: *mut T,
    pitch: usize,
    pub count: usize,
    pub width: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T> Rows<'a, T> {
    /// # Safety
    /// For `'a`, the `width` elements at each of `count` multiples of `pitch` from `start` are valid and the caller's.
    pub unsafe fn from_raw(start: *mut T, pitch: usize, count: usize, width: usize) -> Self {
        Self { start, pitch, count, width, borrow: PhantomData }
    }

    /// The first `count` rows of a matrix.
    pub fn new(values: &'a mut [T], count: usize, width: usize) -> Self {
        Self {
            start: values[..count * width].as_mut_ptr(),
            pitch: width,
            count,
            width,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn row(&mut self, index: usize) -> &mut [T] {
        assert!(index < self.count);
        // SAFETY: this is one of the rows that `self` holds.
        unsafe { core::slice::from_raw_parts_mut(self.start.add(index * self.pitch), self.width) }
    }

    #[inline(always)]
    pub fn slice(&mut self, rows: Range<usize>) -> Rows<'_, T> {
        assert!(rows.start <= rows.end && rows.end <= self.count);
        Rows { start: self.start.wrapping_add(rows.start * self.pitch), count: rows.len(), ..*self }
    }
}

/// Offsets into a staged block, with a bound that spares the tiles from checking each.
#[derive(Clone, Copy)]
pub(super) struct Offsets<'a> {
    values: &'a [u32],
    largest: usize,
}

impl<'a> Offsets<'a> {
    /// Panics unless `values` ascend.
    pub fn new(values: &'a [u32]) -> Self {
        let ascend =
            values.iter().zip(values.iter().skip(1)).fold(true, |ascend, (a, b)| ascend & (a <= b));
        assert!(ascend);
        Self::of_ascending(values)
    }

    fn of_ascending(values: &'a [u32]) -> Self {
        Self { values, largest: values.last().map_or(0, |&last| last as usize) }
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        Self::of_ascending(&self.values[range])
    }

    pub fn len(self) -> usize {
        self.values.len()
    }
}

/// Some pixels and one panel.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    /// Staged input.
    pub input: &'a [u8],
    /// Where each pixel's window starts.
    pub pixels: Offsets<'a>,
    /// Where each run starts in a window.
    pub runs: Offsets<'a>,
    /// The words in a run, each of which goes to every lane. `None` if a run has one word for each lane instead.
    pub steps: Option<usize>,
    /// One word per lane, which its sums start from.
    pub starts: &'a [u8],
    pub weights: &'a [u8],
}

impl Product<'_> {
    pub fn of_pixels(&self, pixels: Range<usize>) -> Self {
        Self { pixels: self.pixels.slice(pixels), ..*self }
    }

    /// The lanes of the panel.
    pub fn width(&self) -> usize {
        self.starts.len() / 4
    }

    /// Writes one row of sums for each pixel.
    #[inline(never)]
    pub fn multiply<S: Simd, A: Arithmetic<S>, T: Pod>(
        &self,
        simd: S,
        clamp: A::Clamp,
        sums: Rows<'_, T>,
    ) {
        let (width, steps) = (self.width(), self.steps.unwrap_or(1));
        let run_bytes = 4 * self.steps.unwrap_or(width) as u64;
        let is_empty = self.runs.len() == 0 || steps == 0;
        assert!(
            is_empty
                || self.pixels.largest as u64 + self.runs.largest as u64 + run_bytes
                    <= self.input.len() as u64
        );
        let weight_bytes = self
            .runs
            .len()
            .checked_mul(steps)
            .and_then(|steps| steps.checked_mul(width * A::DOT.weight_bytes()));
        assert!(weight_bytes.is_some_and(|bytes| bytes <= self.weights.len()));
        assert!(size_of::<T>() == 4 && sums.width == width && sums.count == self.pixels.len());
        assert!(size_of::<A::Vector>() == 4 * S::LANES);
        let tiles = Tiles::<S, A> {
            simd,
            product: *self,
            clamp,
            sums: sums.start.cast(),
            pitch: 4 * sums.pitch,
        };
        let can_be_depthwise = const { !matches!(A::DOT, Dot::PAIRS) };
        // SAFETY: the assertions above, and the width that each arm is chosen by.
        unsafe {
            match (width / S::LANES, self.steps) {
                (1, Some(_)) => tiles.all::<8, 1, false>(),
                (2, Some(_)) => tiles.all::<6, 2, false>(),
                (4, Some(_)) if const { widest_panel(S::LANES) == 4 } => tiles.all::<6, 4, false>(),
                (1, None) if can_be_depthwise => tiles.all::<8, 1, true>(),
                (2, None) if can_be_depthwise => tiles.all::<6, 2, true>(),
                (4, None) if can_be_depthwise && const { widest_panel(S::LANES) == 4 } => {
                    tiles.all::<6, 4, true>()
                }
                _ => unreachable!("no layout has such a panel"),
            }
        }
    }
}

/// A [`Product`] whose bounds have been checked, and where its sums go.
struct Tiles<'a, S: Simd, A: Arithmetic<S>> {
    simd: S,
    product: Product<'a>,
    clamp: A::Clamp,
    sums: *mut u8,
    pitch: usize,
}

impl<S: Simd, A: Arithmetic<S>> Tiles<'_, S, A> {
    /// # Safety
    /// The panel is `VECTORS` wide, and `DEPTHWISE` says whether `product.steps` is `None`.
    #[inline(always)]
    unsafe fn all<const PIXELS: usize, const VECTORS: usize, const DEPTHWISE: bool>(self) {
        self.simd.enter(
            #[inline(always)]
            move || {
                let (mut pixel, count) = (0, self.product.pixels.len());
                // SAFETY: each tile has as many pixels left as it takes.
                unsafe {
                    while count - pixel >= PIXELS {
                        pixel += self.one::<PIXELS, VECTORS, DEPTHWISE>(pixel);
                    }
                    if count - pixel >= 4 {
                        pixel += self.one::<4, VECTORS, DEPTHWISE>(pixel);
                    }
                    if count - pixel >= 2 {
                        pixel += self.one::<2, VECTORS, DEPTHWISE>(pixel);
                    }
                    if count > pixel {
                        self.one::<1, VECTORS, DEPTHWISE>(pixel);
                    }
                }
            },
        );
    }

    /// Computes `PIXELS` pixels from the `first`, and returns how many that is.
    ///
    /// # Safety
    /// As for [`all`](Self::all), and the product has those pixels.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices show the tile, and unroll reliably")]
    unsafe fn one<const PIXELS: usize, const VECTORS: usize, const DEPTHWISE: bool>(
        &self,
        first: usize,
    ) -> usize {
        let Self { simd, product, .. } = *self;
        let weight_bytes = A::DOT.weight_bytes() * S::LANES;
        // SAFETY: `multiply` has checked the last word of the last run of the last pixel, the weights and the sums.
        unsafe {
            let mut sums =
                [product.starts.as_ptr().cast::<[A::Vector; VECTORS]>().read_unaligned(); PIXELS];
            let mut windows = [product.input.as_ptr(); PIXELS];
            for pixel in 0..PIXELS {
                windows[pixel] = windows[pixel]
                    .wrapping_add(*product.pixels.values.get_unchecked(first + pixel) as usize);
            }
            let mut next_weights = product.weights.as_ptr();
            let steps = if DEPTHWISE { 1 } else { product.steps.unwrap_or(0) };
            for &run in product.runs.values {
                for step in 0..steps {
                    let mut weights = sums[0];
                    for vector in 0..VECTORS {
                        weights[vector] = A::weights(
                            simd,
                            core::slice::from_raw_parts(next_weights, weight_bytes),
                        );
                        next_weights = next_weights.add(weight_bytes);
                    }
                    for pixel in 0..PIXELS {
                        let word = windows[pixel].add(run as usize + 4 * step);
                        for vector in 0..VECTORS {
                            let inputs = match DEPTHWISE {
                                true => word.cast::<A::Vector>().add(vector).read_unaligned(),
                                false => A::broadcast(simd, word.cast::<[u8; 4]>().read()),
                            };
                            sums[pixel][vector] =
                                A::dot(simd, sums[pixel][vector], inputs, weights[vector]);
                        }
                    }
                }
            }
            for pixel in 0..PIXELS {
                let row = self.sums.add((first + pixel) * self.pitch).cast::<A::Vector>();
                for vector in 0..VECTORS {
                    row.add(vector).write_unaligned(A::clamp(
                        simd,
                        sums[pixel][vector],
                        self.clamp,
                    ));
                }
            }
        }
        PIXELS
    }
}
