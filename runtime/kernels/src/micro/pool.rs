//! Pools over images, a pixel of channels at a time.

use bytemuck::{Pod, Zeroable};

use super::Images;
use crate::window::Axis;

/// Windows over `[batch, height, width, channels]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Pool {
    /// The number of images.
    pub batches: u32,
    /// Along the height.
    pub rows: Axis,
    /// Along the width.
    pub columns: Axis,
    /// The values in a pixel.
    pub channels: u32,
}

/// Raises each of `most` to the value beside it, unless that is NaN.
#[inline(always)]
pub fn raise<T: PartialOrd + Copy>(most: &mut [T], values: &[T]) {
    most.iter_mut()
        .zip(values)
        .for_each(|(most, &value)| *most = if value > *most { value } else { *most });
}

impl Pool {
    /// For each window, calls `fold(result, pixel, is first)` for the taps inside the input, and then
    /// `finish(result, taps)`. Both also get `state`.
    #[inline(always)]
    pub fn run<T: Pod, S: ?Sized>(
        &self,
        images: &Images,
        state: &mut S,
        fold: impl Fn(&mut S, &mut [T], &[T], bool),
        finish: impl Fn(&mut S, &mut [T], u32),
    ) {
        let (Self { rows, columns, .. }, channels, size) =
            (self, self.channels as usize, size_of::<T>());
        let (band, row_length) = (images.rows(rows.output), columns.input as usize * channels);
        let count = self.batches as usize * band.len() * columns.output as usize * channels;
        assert!(!images.is_in_place());
        // SAFETY: the output has that many values, and no input lies in it.
        let output = unsafe {
            core::slice::from_raw_parts_mut(images.output(count * size, size).0.cast(), count)
        };
        let mut results = output.chunks_exact_mut(channels);
        for image in 0..self.batches as usize {
            for y in band.clone() {
                let tap_rows = rows.taps(y);
                for (x, result) in (0..columns.output as usize).zip(&mut results) {
                    let (tap_columns, mut taps) = (columns.taps(x), 0);
                    for tap_row in tap_rows.clone() {
                        let row = image * rows.input as usize + rows.source(y, tap_row);
                        let (row, _) =
                            images.input(0, row * row_length * size, row_length * size, size);
                        // SAFETY: the piece has this row, aligned.
                        let row =
                            unsafe { core::slice::from_raw_parts(row.cast::<T>(), row_length) };
                        for tap in tap_columns.clone() {
                            fold(
                                state,
                                result,
                                &row[columns.source(x, tap) * channels..][..channels],
                                taps == 0,
                            );
                            taps += 1;
                        }
                    }
                    finish(state, result, taps);
                }
            }
        }
    }
}
