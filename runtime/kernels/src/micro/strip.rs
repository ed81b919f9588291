//! The copy of a few input rows in which every window is contiguous.
//!
//! A strip is a sequence of columns, each with a cell for every row of the filter. Moving its start by one cell drops the
//! top of each column and frees a cell at its foot. So it slides down the image, and each pixel is copied only once.

use bytemuck::{Pod, Zeroable};
use core::ops::Range;

use super::{Cells, Images, Layer};
use crate::window::Axis;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Strip {
    /// Its taps are the input columns that the strip has. If windows share none, it has a position for each column of the
    /// filter, and those take turns.
    across: Axis,
    /// The cells from one window to the next.
    pub window_step: u32,
    /// The rows that stay from one output row to the next.
    pub kept: u32,
    /// The cells that it passes over in a whole image.
    pub cells: u32,
}

impl Strip {
    pub fn new(rows: &Axis, columns: &Axis) -> Option<Self> {
        let shares = columns.dilation == 1 && columns.stride < columns.size;
        let (across, window_step) = if shares {
            let size = (columns.output - 1) * columns.stride + columns.size;
            (Axis { output: 1, size, dilation: 1, ..*columns }, columns.stride)
        } else {
            let Axis { output: size, size: output, stride: dilation, dilation: stride, .. } =
                *columns;
            (Axis { output, size, stride, dilation, ..*columns }, columns.size)
        };
        let kept = if rows.dilation == 1 { rows.size.saturating_sub(rows.stride) } else { 0 };
        let slide = if kept > 0 { (rows.output - 1) * rows.stride } else { 0 };
        let cells =
            across.size.checked_mul(across.output)?.checked_mul(rows.size)?.checked_add(slide)?;
        Some(Self { across, window_step: window_step.checked_mul(rows.size)?, kept, cells })
    }
}

/// One pass of a strip over an image.
pub(super) struct Walk<'a> {
    pub layer: &'a Layer,
    pub images: &'a Images<'a>,
    /// The bytes of one value.
    pub size: usize,
    /// The bytes of each pixel that come before the channels of this pass.
    pub skipped: usize,
    /// A pixel of padding.
    pub padding: *const u8,
    pub strip: *mut u8,
    /// The bytes from one cell to the next.
    pub cell: usize,
}

impl Walk<'_> {
    /// For each of these output rows, gives `fill` the cells that it lacks and then `compute` its first window.
    #[inline(always)]
    pub fn run(
        &self,
        image: usize,
        output_rows: Range<usize>,
        fill: impl Fn(Cells),
        mut compute: impl FnMut(*const u8),
    ) {
        let (Layer { rows, strip: Strip { across, kept, .. }, inputs, .. }, cell) =
            (self.layer, self.cell);
        let (pixel, height) = (*inputs as usize * self.size, rows.size as usize);
        let (row_bytes, to_step) =
            (across.input as usize * pixel, across.output as usize * height * cell);
        let (mut start, mut first_new) = (self.strip, 0);
        for output_row in output_rows {
            let top = (output_row * rows.stride as usize).wrapping_sub(rows.padding as usize);
            for phase in 0..across.output as usize {
                let (taps, width) = (across.taps(phase), across.size as usize);
                for tap_row in first_new..height {
                    let to = start.wrapping_add((phase * height + tap_row) * cell);
                    let padding =
                        Cells { from: self.padding, from_step: 0, to, to_step, count: width };
                    let row = top.wrapping_add(tap_row * rows.dilation as usize);
                    if row >= rows.input as usize || taps.is_empty() {
                        fill(padding);
                        continue;
                    }
                    let offset = (image * rows.input as usize + row) * row_bytes;
                    let (from, _) = self.images.input(0, offset, row_bytes, self.size);
                    fill(Cells {
                        from: from
                            .wrapping_add(across.source(phase, taps.start) * pixel + self.skipped),
                        from_step: across.dilation as usize * pixel,
                        count: taps.len(),
                        ..padding.after(0, taps.start * to_step)
                    });
                    let (before, after) = (taps.start, width - taps.end);
                    if (before, after) == (1, 1) {
                        fill(Cells { count: 2, to_step: taps.end * to_step, ..padding });
                        continue;
                    }
                    if before > 0 {
                        fill(Cells { count: before, ..padding });
                    }
                    if after > 0 {
                        fill(Cells { count: after, ..padding.after(0, taps.end * to_step) });
                    }
                }
            }
            compute(start);
            first_new = *kept as usize;
            if first_new > 0 {
                start = start.wrapping_add(rows.stride as usize * cell);
            }
        }
    }
}
