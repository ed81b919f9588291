//! The innermost loops of dense layers: the sums of a few pixels by one panel, held in registers.

use super::finish::{Finish, Place, Sums, unrolled};
use super::layout::{Dot, widest_panel};
use super::octets;
use super::source::Source;
use crate::lanes::LANE_NUMBERS;
use crate::simd::{Simd, prefetch};
use bytemuck::{Zeroable, cast};

/// Every tile's height divides this.
pub(super) const WHOLE_TILES: usize = 24;

/// Offsets into a staged block, with a bound that spares the tiles from checking each.
#[derive(Clone, Copy)]
pub(super) struct Offsets<'a> {
    values: &'a [u32],
    largest: usize,
}

impl<'a> Offsets<'a> {
    /// Zero alone.
    pub const ORIGIN: Self = Self { values: &[0], largest: 0 };

    /// Lists the points of a grid in `space`, row by row. Panics unless they ascend.
    #[inline(always)]
    pub fn grid<S: Simd>(
        simd: S,
        space: &'a mut [u32],
        [height, width]: [u32; 2],
        [down, across]: [u64; 2],
    ) -> Self {
        let span = |count: u32, step: u64| step.saturating_mul(count.saturating_sub(1).into());
        let (below, beside) = (span(height, down), span(width, across));
        assert!(below.saturating_add(beside) <= u32::MAX.into() && (height <= 1 || beside <= down));
        // A step may wrap only along an axis of one point, where it is not taken.
        let (down, across, width) =
            (simd.splat(down as i32), simd.splat(across as i32), width as usize);
        let (values, lanes) = (&mut space[..height as usize * width], simd.splat(S::LANES as i32));
        let (mut first, ahead) =
            (simd.mul(simd.load(&LANE_NUMBERS), across), simd.mul(lanes, across));
        let mut start = 0;
        while start < values.len() {
            // The next row covers what this one writes past its end.
            let (mut at, mut offsets) = (start, first);
            while at < start + width {
                simd.store(offsets, &mut values[at..]);
                (at, offsets) = (opaque(at + S::LANES), simd.add(offsets, ahead));
            }
            (start, first) = (start + width, simd.add(first, down));
        }
        Self { values, largest: (below + beside) as usize }
    }

    #[inline(always)]
    pub fn first(self, count: usize) -> Self {
        let values = &self.values[..count];
        Self { values, largest: values.last().map_or(0, |&last| last as usize) }
    }

    #[inline(always)]
    pub fn values(self) -> &'a [u32] {
        self.values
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
    /// The words in a run, each of which goes to every lane.
    pub steps: usize,
    /// The vectors across the panel.
    pub vectors: usize,
    /// The panel's header, which begins with the words that its sums start from.
    pub header: &'a [u8],
    pub weights: &'a [u8],
    /// An integer for each pixel to add to its sums, or none.
    pub corrections: &'a [i32],
}

impl Product<'_> {
    /// Panics unless it has `count` pixels with all their inputs, a header, and `rows` rows of weights for each run.
    #[inline(always)]
    pub fn check<S: Simd, I: Source<S>>(&self, rows: usize, count: usize) {
        let (width, runs) = (self.vectors * S::LANES, self.runs.values.len());
        let reach = self.pixels.largest as u64 + self.runs.largest as u64 + 4 * self.steps as u64;
        assert!(runs == 0 || self.steps == 0 || reach <= self.input.len() as u64);
        let rows = runs.checked_mul(rows);
        let bytes = rows.and_then(|rows| rows.checked_mul(width * I::DOT.weight_bytes()));
        assert!(bytes.is_some_and(|bytes| bytes <= self.weights.len()));
        assert!(self.header.len() >= 4 * I::DOT.header_words() * width);
        assert!(size_of::<I::Vector>() == 4 * S::LANES && count == self.pixels.values.len());
        assert!(self.corrections.is_empty() || self.corrections.len() >= count);
    }

    /// Sums and finishes each pixel.
    #[inline(never)]
    pub fn multiply<S: Simd, I: Source<S>, F: Finish<S, I::Vector>>(
        &self,
        simd: S,
        finish: &F,
        place: Place<'_, F::Output>,
    ) {
        self.check::<S, I>(self.steps, place.count());
        // SAFETY: the check above, and the width that each arm is chosen by.
        unsafe {
            match self.vectors {
                1 => self.tiles::<S, I, F, 8, 1>(simd, finish, place),
                2 if const { widest_panel(S::REGISTERS) == 2 } => {
                    self.tiles::<S, I, F, 6, 2>(simd, finish, place)
                }
                2 if const { widest_panel(S::REGISTERS) == 4 } => {
                    self.tiles::<S, I, F, 8, 2>(simd, finish, place)
                }
                3 if const { widest_panel(S::REGISTERS) == 4 } => {
                    self.tiles::<S, I, F, 8, 3>(simd, finish, place)
                }
                4 if const { widest_panel(S::REGISTERS) == 4 } => {
                    self.tiles::<S, I, F, 6, 4>(simd, finish, place)
                }
                _ => unreachable!("no layout has such a panel"),
            }
        }
    }

    /// # Safety
    /// The checks of [`multiply`](Self::multiply) hold, and the panel is `VECTORS` wide.
    #[inline(always)]
    unsafe fn tiles<S, I, F, const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        finish: &F,
        mut place: Place<'_, F::Output>,
    ) where
        S: Simd,
        I: Source<S>,
        F: Finish<S, I::Vector>,
    {
        simd.enter(
            #[inline(always)]
            move || {
                let (product, mut first, count) = (*self, 0, place.count());
                // Each step of the main tiles fetches its share of the next panel, but no more than a line.
                let bytes = I::DOT.weight_bytes() * VECTORS * S::LANES;
                let tiles = count / PIXELS;
                let pace = if tiles > 1 { bytes.div_ceil(tiles) } else { bytes }.min(64);
                let weights = product.runs.values.len() * product.steps * bytes;
                let mut ahead = (product.weights.as_ptr().wrapping_add(weights), pace);
                // SAFETY: each tile has as many pixels left as it takes.
                unsafe {
                    // Two tiles of four are quicker than one of six and two of one.
                    while const { S::LANES > 4 }
                        && count - first >= PIXELS
                        && (PIXELS == 8 || count - first != 8)
                    {
                        product.tile::<S, I, F, PIXELS, VECTORS>(
                            simd, finish, first, &mut place, &mut ahead,
                        );
                        first += PIXELS;
                    }
                    while count - first >= 2 {
                        product.tile::<S, I, F, 4, VECTORS>(
                            simd, finish, first, &mut place, &mut ahead,
                        );
                        first = count.min(first + 4);
                    }
                    if first < count {
                        product.tile::<S, I, F, 1, VECTORS>(
                            simd, finish, first, &mut place, &mut ahead,
                        );
                    }
                }
            },
        );
    }

    /// Computes up to `PIXELS` pixels from the `first`.
    ///
    /// # Safety
    /// As for [`tiles`](Self::tiles). The product has all those pixels, or if `PIXELS` is 4 the first.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices show the tile")]
    unsafe fn tile<S, I, F, const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        finish: &F,
        first: usize,
        place: &mut Place<'_, F::Output>,
        (ahead, pace): &mut (*const u8, usize),
    ) where
        S: Simd,
        I: Source<S>,
        F: Finish<S, I::Vector>,
    {
        let (weight_bytes, last) = (I::DOT.weight_bytes() * S::LANES, place.count() - 1);
        // SAFETY: `multiply` has checked the last word of the last run of the last pixel, the header and the weights.
        unsafe {
            core::hint::assert_unchecked(
                first + if PIXELS == 4 { 1 } else { PIXELS } <= place.count(),
            );
            let index =
                |pixel: usize| if PIXELS == 4 { last.min(first + pixel) } else { first + pixel };
            let header =
                self.header.get_unchecked(..4 * I::DOT.header_words() * VECTORS * S::LANES);
            let mut low = [header.as_ptr().cast::<[I::Vector; VECTORS]>().read_unaligned(); PIXELS];
            let mut windows = [self.input.as_ptr(); PIXELS];
            for pixel in 0..PIXELS {
                let offset = *self.pixels.values.get_unchecked(index(pixel));
                windows[pixel] = windows[pixel].wrapping_add(offset as usize);
            }
            let mut runs = self.runs.values;
            if const { matches!(I::DOT, Dot::OCTETS) } {
                (low, runs) = (octets::sum(simd, self, windows, low[0]), &[]);
            }
            if const { I::DOT.header_words() > 1 } && !self.corrections.is_empty() {
                for pixel in 0..PIXELS {
                    let correction = simd.splat(*self.corrections.get_unchecked(index(pixel)));
                    for sums in &mut low[pixel] {
                        *sums = I::add(simd, *sums, cast(correction));
                    }
                }
            }
            let mut high = [[I::Vector::zeroed(); VECTORS]; PIXELS];
            let (mut next_weights, mut unsafe_steps) = (self.weights.as_ptr(), 0);
            for &run in runs {
                let (mut at, end) = (run as usize, run as usize + 4 * self.steps);
                // One pixel has too few sums to hide the time that a step takes, so it keeps several sets.
                if const { PIXELS == 1 && I::SAFE_STEPS.is_none() && S::LANES > 4 }
                    && self.steps >= 4
                {
                    let mut sets = [[I::Vector::zeroed(); VECTORS]; 4];
                    let last = opaque(end - 4 * (self.steps % sets.len()));
                    loop {
                        for sums in &mut sets {
                            let word = windows[0].add(at).cast::<[u8; 4]>().read();
                            for sums in sums {
                                let weights = I::weights(
                                    simd,
                                    core::slice::from_raw_parts(next_weights, weight_bytes),
                                );
                                *sums = I::dot_word(simd, *sums, word, weights);
                                next_weights = next_weights.add(weight_bytes);
                            }
                            at += 4;
                        }
                        if at == last {
                            break;
                        }
                    }
                    for vector in 0..VECTORS {
                        let first = I::add(simd, sets[0][vector], sets[1][vector]);
                        let second = I::add(simd, sets[2][vector], sets[3][vector]);
                        low[0][vector] = I::add(simd, low[0][vector], I::add(simd, first, second));
                    }
                }
                while at != end {
                    if PIXELS > 1 && VECTORS > 1 {
                        prefetch(*ahead);
                        *ahead = ahead.wrapping_add(*pace);
                    }
                    let mut weights = low[0];
                    for vector in 0..VECTORS {
                        weights[vector] = I::weights(
                            simd,
                            core::slice::from_raw_parts(next_weights, weight_bytes),
                        );
                        next_weights = next_weights.add(weight_bytes);
                    }
                    unrolled!(pixel < PIXELS => {
                        let word = windows[pixel].add(at).cast::<[u8; 4]>().read();
                        for vector in 0..VECTORS {
                            low[pixel][vector] =
                                I::dot_word(simd, low[pixel][vector], word, weights[vector]);
                        }
                    });
                    (at, unsafe_steps) = (opaque(at + 4), unsafe_steps + 1);
                    if I::SAFE_STEPS == Some(unsafe_steps) {
                        carry(simd, &mut low, core::hint::black_box(&mut high));
                        unsafe_steps = 0;
                    }
                }
            }
            let sums = Sums { low, high: I::SAFE_STEPS.map(|_| high) };
            finish.finish(simd, sums, header, place.part(first, PIXELS));
        }
    }
}

/// Hides how an offset changes. The compiler would otherwise give each window a pointer of its own for each run.
#[inline(always)]
pub(super) fn opaque(#[allow(unused_mut)] mut offset: usize) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: it has no instructions.
    unsafe {
        core::arch::asm!("/* {0} */", inout(reg) offset, options(pure, nomem, nostack, preserves_flags));
    }
    offset
}

/// Moves all but the low 16 bits of each sum to `high`.
#[inline(always)]
fn carry<S: Simd, V: bytemuck::Pod, const PIXELS: usize, const VECTORS: usize>(
    simd: S,
    low: &mut [[V; VECTORS]; PIXELS],
    high: &mut [[V; VECTORS]; PIXELS],
) {
    for pixel in 0..PIXELS {
        for vector in 0..VECTORS {
            let (sums, carried) = (cast(low[pixel][vector]), &mut high[pixel][vector]);
            *carried = cast(simd.add(cast(*carried), simd.shift_right(sums, simd.splat(16))));
            low[pixel][vector] = cast(simd.and(sums, simd.splat(0xffff)));
        }
    }
}
