//! Where a tile of sums goes.

use crate::cpu::Disjoint;
use crate::simd::Simd;
use bytemuck::Pod;
use core::marker::PhantomData;

/// Turns sums into outputs while they are in registers.
pub(super) trait Finish<S: Simd, Vector>: Sync {
    type Output: Pod + Send;

    /// Writes a row of `sums` for each pixel of `place`. `header` is that of their panel.
    fn finish<const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        sums: Sums<Vector, PIXELS, VECTORS>,
        header: &[u8],
        place: Place<'_, Self::Output>,
    );
}

/// The sums of some pixels for one panel.
pub(super) struct Sums<Vector, const PIXELS: usize, const VECTORS: usize> {
    pub low: [[Vector; VECTORS]; PIXELS],
    /// Multiples of 2^16 to add, for a source whose sums outgrow a lane.
    pub high: Option<[[Vector; VECTORS]; PIXELS]>,
}

/// The same channels of equally spaced pixels, which one thread may write while others write the rest.
pub(super) struct Place<'a, T> {
    start: *mut T,
    pitch: usize,
    count: usize,
    width: usize,
    /// The first pixel, counted over all images, and the step to the next.
    pub pixel: usize,
    pub spacing: usize,
    /// The first channel.
    pub channel: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T> Place<'a, T> {
    /// `count` pixels from `pixel` that are `spacing` apart, and `width` of their `channels` from `channel`.
    ///
    /// # Safety
    /// Those elements are inside `output`, and nothing else uses them while the place lives.
    #[inline(always)]
    pub unsafe fn new(
        output: &Disjoint<'a, T>,
        [pixel, spacing, count]: [usize; 3],
        [channel, width, channels]: [usize; 3],
    ) -> Self {
        let (start, pitch) = (output.at(pixel * channels + channel), spacing * channels);
        Self { start, pitch, count, width, pixel, spacing, channel, borrow: PhantomData }
    }

    /// `count` rows of `width` elements in `values`, `pitch` apart.
    #[inline(always)]
    pub fn within(values: &'a mut [T], pitch: usize, count: usize, width: usize) -> Self {
        assert!(count > 0 && width <= pitch);
        let start = values[..(count - 1) * pitch + width].as_mut_ptr();
        Self { start, pitch, count, width, pixel: 0, spacing: 1, channel: 0, borrow: PhantomData }
    }

    /// The number of pixels.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of channels.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Up to `count` of its pixels, from the `first`.
    #[inline(always)]
    pub fn part(&mut self, first: usize, count: usize) -> Place<'_, T> {
        Place {
            start: self.start.wrapping_add(first * self.pitch),
            count: count.min(self.count.saturating_sub(first)),
            pixel: self.pixel + first * self.spacing,
            ..*self
        }
    }

    /// The channels of one pixel, if the place has it.
    #[inline(always)]
    pub fn row(&mut self, index: usize) -> Option<&mut [T]> {
        // SAFETY: this is one of the rows that `self` holds.
        (index < self.count).then(
            #[inline(always)]
            || unsafe {
                core::slice::from_raw_parts_mut(self.start.add(index * self.pitch), self.width)
            },
        )
    }
}

/// Runs the body for each index below a constant of at most 20, as straight code. A tile stays in registers
/// only if every index into it is a constant, which the compiler's own unrolling does not promise.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        unrolled!($index < $count => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19)
    };
    ($index:ident < $count:expr => $body:block; $($value:literal)*) => {{
        const { assert!($count <= 20) };
        $(if const { $value < $count } {
            let $index: usize = core::convert::identity($value);
            $body
        })*
    }};
}
pub(super) use unrolled;
