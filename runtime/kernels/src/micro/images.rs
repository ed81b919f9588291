//! Where the rows of a step are.

use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::Core;

/// The most pieces that the rows of one input lie in.
pub const PIECES: usize = 4;

/// Some rows of the only image of a step.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Band {
    /// The first output row.
    pub first: u32,
    /// The row after the last.
    pub end: u32,
    /// The bytes of each input that come before its first piece.
    pub skipped: u32,
}

/// The inputs and the output of a step that works row by row.
pub struct Images<'a> {
    band: Option<&'a Band>,
    pieces: &'a [Option<&'a [u8]>],
    output: *mut u8,
    length: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Images<'a> {
    /// Each input has [`PIECES`] entries of whole rows, of which the last may be absent. If all are, it lies in `output`.
    /// With no `band`, the step does all rows of all images.
    #[inline(always)]
    pub fn new(
        band: Option<&'a Band>,
        pieces: &'a [Option<&'a [u8]>],
        output: &'a mut [u8],
    ) -> Self {
        Self {
            band,
            pieces,
            length: output.len(),
            output: output.as_mut_ptr(),
            borrow: PhantomData,
        }
    }

    /// The rows to compute, of images of this height.
    #[inline(always)]
    pub(super) fn rows(&self, height: u32) -> Range<usize> {
        self.band
            .map_or(0..height as usize, |band| band.first as usize..band.end.min(height) as usize)
    }

    #[inline(always)]
    pub(super) fn is_in_place(&self) -> bool {
        self.pieces[0].is_none()
    }

    /// Where the inputs start, in their whole tensors.
    #[inline(always)]
    pub(super) fn skipped(&self) -> usize {
        self.band.map_or(0, |band| band.skipped as usize)
    }

    /// The output and its length, which must be at `least` this, for values of this `size`.
    #[inline(always)]
    pub(super) fn output(&self, least: usize, size: usize) -> (*mut u8, usize) {
        assert!(self.length >= least && self.output.addr().is_multiple_of(size));
        (self.output, self.length)
    }

    /// The bytes of an input from `offset` to the end of their piece: at `least` this many, of values of this `size`.
    #[inline(always)]
    pub(super) fn input(
        &self,
        input: usize,
        offset: usize,
        least: usize,
        size: usize,
    ) -> (*const u8, usize) {
        let pieces = &self.pieces[input * PIECES..][..PIECES];
        let place = |piece: &[u8]| (piece.as_ptr(), piece.len());
        let (mut start, mut length) =
            pieces[0].map_or((self.output.cast_const(), self.length), place);
        let (mut offset, mut next) = (offset.wrapping_sub(self.skipped()), 1);
        while offset >= length {
            offset -= length;
            ((start, length), next) = (place(pieces[next].unwrap_or_default()), next + 1);
        }
        let start = start.wrapping_add(offset);
        assert!(length - offset >= least && start.addr().is_multiple_of(size));
        (start, length - offset)
    }
}

/// Runs of bytes at equal distances, on their way to other such places.
#[derive(Clone, Copy)]
pub struct Cells {
    pub(super) from: *const u8,
    pub(super) from_step: usize,
    pub(super) to: *mut u8,
    pub(super) to_step: usize,
    pub(super) count: usize,
}

impl Cells {
    /// The same cells, from further into each.
    #[inline(always)]
    pub(super) fn after(self, from: usize, to: usize) -> Self {
        Self { from: self.from.wrapping_add(from), to: self.to.wrapping_add(to), ..self }
    }

    /// Stores what `change` makes of the start of each cell.
    ///
    /// # Safety
    /// The cells exist.
    #[inline(always)]
    pub(super) unsafe fn map<T, U>(mut self, change: impl Fn(T) -> U) {
        for _ in 0..self.count {
            // SAFETY: the caller's promise.
            unsafe {
                self.to.cast::<U>().write_unaligned(change(self.from.cast::<T>().read_unaligned()))
            }
            self = self.after(self.from_step, self.to_step);
        }
    }

    /// # Safety
    /// The cells exist.
    #[inline(always)]
    pub(super) unsafe fn copy_as<T>(self) {
        // SAFETY: the caller's promise.
        unsafe { self.map(|value: T| value) }
    }

    /// Copies this many bytes of each cell.
    ///
    /// # Safety
    /// The cells exist, and there is at least one.
    #[inline(never)]
    pub(super) unsafe fn copy<C: Core>(mut self, mut bytes: usize) {
        while bytes > 0 {
            // SAFETY: the caller's promise.
            let done = unsafe {
                match bytes {
                    16.. => (C::copy_16(self), 16).1,
                    4.. => (self.copy_as::<u32>(), 4).1,
                    2.. => (self.copy_as::<u16>(), 2).1,
                    _ => (self.copy_as::<u8>(), 1).1,
                }
            };
            (self, bytes) = (self.after(done, done), bytes - done);
        }
    }
}

/// Copies bytes in far fewer instructions than `memcpy`, which small firmware would also have to link.
///
/// # Safety
/// Both runs exist, apart.
#[inline(always)]
pub(super) unsafe fn copy<C: Core>(from: *const u8, to: *mut u8, bytes: usize) {
    let (cells, whole) =
        (Cells { from, from_step: 16, to, to_step: 16, count: bytes / 16 }, bytes & !15);
    // SAFETY: the caller's promise.
    unsafe {
        if whole > 0 {
            C::copy_16(cells);
        }
        if whole < bytes {
            Cells { count: 1, ..cells.after(whole, whole) }.copy::<C>(bytes - whole);
        }
    }
}
