//! The geometry of sliding windows, for convolutions and pooling.

use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// One spatial axis of a sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Axis {
    /// The length of the input.
    pub input: u32,
    /// The number of window positions.
    pub output: u32,
    /// The number of taps.
    pub size: u32,
    /// The distance between positions.
    pub stride: u32,
    /// The distance between taps.
    pub dilation: u32,
    /// How far the first position starts before the input.
    pub padding: u32,
}

/// How far a window may reach outside its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding {
    /// Not at all.
    Valid,
    /// Enough to give `input / stride` positions, rounded up; an odd element goes after the input.
    Same,
    /// This far before the input, and this far after.
    Explicit(u32, u32),
}

impl Axis {
    /// Lays a window over `input` elements. `None` if the size, stride or dilation is zero, or if the padded input or
    /// the window is longer than `i32::MAX`. A window that does not fit has no positions.
    pub fn new(
        input: u32,
        size: u32,
        stride: u32,
        dilation: u32,
        padding: Padding,
    ) -> Option<Self> {
        if size == 0 || stride == 0 || dilation == 0 {
            return None;
        }
        let span = (size - 1).checked_mul(dilation)?.checked_add(1)?;
        let (before, after) = match padding {
            Padding::Valid => (0, 0),
            Padding::Explicit(before, after) => (before, after),
            Padding::Same => {
                let last = input.saturating_sub(1) / stride * stride;
                let total = last.checked_add(span)?.saturating_sub(input.max(1));
                (total / 2, total - total / 2)
            }
        };
        let padded = input.checked_add(before)?.checked_add(after)?;
        i32::try_from(padded.max(span)).ok()?;
        let output = padded.checked_sub(span).map_or(0, |room| room / stride + 1);
        Some(Self { input, output, size, stride, dilation, padding: before })
    }

    /// A window of one tap that visits each of `length` elements.
    pub const fn pointwise(length: u32) -> Self {
        Self { input: length, output: length, size: 1, stride: 1, dilation: 1, padding: 0 }
    }

    /// One window over all of `length` elements.
    pub const fn whole(length: u32) -> Self {
        Self { input: length, output: 1, size: length, stride: 1, dilation: 1, padding: 0 }
    }

    /// The distance from the first tap to just past the last.
    #[inline]
    pub fn span(&self) -> usize {
        (self.size as usize).saturating_sub(1) * self.dilation as usize + 1
    }

    /// The length of padded input under this many neighbouring positions.
    #[inline]
    pub(crate) fn extent(&self, positions: usize) -> usize {
        positions.saturating_sub(1) * self.stride as usize + self.span()
    }

    /// Whether any window reaches outside the input.
    pub(crate) fn is_padded(&self) -> bool {
        self.padding > 0 || self.extent(self.output as usize) > self.input as usize
    }

    /// The taps that fall inside the input at output `position`.
    #[inline]
    pub fn taps(&self, position: usize) -> Range<usize> {
        let (start, padding) = (position * self.stride as usize, self.padding as usize);
        let taps_before = |edge: usize| match self.dilation {
            0 | 1 => edge.saturating_sub(start),
            dilation => edge.saturating_sub(start).div_ceil(dilation as usize),
        };
        let end = taps_before(padding + self.input as usize).min(self.size as usize);
        taps_before(padding).min(end)..end
    }

    /// Whether every window has a tap inside the input.
    pub fn always_reaches(&self) -> bool {
        let ends = [0, self.output.saturating_sub(1)];
        self.dilation <= self.input && ends.iter().all(|&end| !self.taps(end as usize).is_empty())
    }

    /// The part of the input that some output positions read.
    pub fn reach(&self, positions: &Range<usize>) -> Range<usize> {
        let inside = |at: usize| at.saturating_sub(self.padding as usize).min(self.input as usize);
        let [first, last] =
            [positions.start, positions.end.saturating_sub(1)].map(|at| at * self.stride as usize);
        inside(first)..inside(if positions.is_empty() { first } else { last + self.span() })
    }

    /// The input index that `tap`, one of [`taps`](Self::taps), reads at output `position`.
    #[inline]
    pub fn source(&self, position: usize, tap: usize) -> usize {
        position * self.stride as usize + tap * self.dilation as usize - self.padding as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_decides_the_positions() {
        // Input, size, stride, dilation, padding; then positions and padding before.
        let rows = [
            (224, 3, 2, 1, Padding::Same, Some((112, 0))),
            (7, 3, 1, 2, Padding::Same, Some((7, 2))),
            (8, 1, 3, 1, Padding::Same, Some((3, 0))),
            (0, 3, 1, 1, Padding::Same, Some((0, 1))),
            (7, 3, 2, 1, Padding::Valid, Some((3, 0))),
            (2, 3, 1, 1, Padding::Valid, Some((0, 0))),
            (5, 3, 1, 1, Padding::Explicit(3, 1), Some((7, 3))),
            (5, 3, 0, 1, Padding::Same, None),
            (5, 1 << 20, 1, 1 << 20, Padding::Same, None),
        ];
        for (input, size, stride, dilation, padding, expected) in rows {
            let axis = Axis::new(input, size, stride, dilation, padding);
            assert_eq!(axis.map(|axis| (axis.output, axis.padding)), expected, "{axis:?}");
        }
    }

    #[test]
    fn taps_are_those_inside_the_input() {
        let axis = Axis::new(5, 3, 2, 3, Padding::Explicit(9, 9)).unwrap();
        for position in 0..axis.output as usize {
            let inside = (0..3).filter(|tap| (9..14).contains(&(position * 2 + tap * 3)));
            assert!(axis.taps(position).eq(inside), "{position}");
            assert!(axis.taps(position).all(|tap| axis.source(position, tap) < 5));
        }
    }
}
