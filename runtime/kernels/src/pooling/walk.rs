//! The walk over windows that all pooling kernels share.

use core::ops::Range;

use bytemuck::Pod;

use super::{MOST_TAPS, Windows};
use crate::simd::Simd;

/// A tap that is inside the input.
#[derive(Clone, Copy)]
pub struct Tap {
    /// How many elements it lies after the first such tap.
    pub offset: u32,
    /// Its number in the window.
    pub number: u32,
}

/// One vector of results.
pub struct Place<'a> {
    pub taps: &'a [Tap],
    /// Where the first tap is in the input, for the first lane.
    pub start: usize,
    /// The channel of the first lane.
    pub channel: usize,
}

/// Neighbouring windows along the width that have the same taps.
struct Stretch {
    columns: Range<usize>,
    taps: Range<usize>,
}

impl Windows {
    /// The stretch that starts at this column.
    fn stretch(&self, column: usize) -> Stretch {
        let width = &self.axes[2];
        let (taps, mut end) = (width.taps(column), column + 1);
        if taps.len() == width.size as usize {
            let room = width.input + width.padding - width.span() as u32;
            end = (room / width.stride + 1).min(width.output) as usize;
        }
        Stretch { columns: column..end, taps }
    }

    /// Lists the taps with these numbers along each axis.
    #[inline(never)]
    fn list<'a>(&self, [deep, down, across]: [Range<usize>; 3], taps: &'a mut [Tap]) -> &'a [Tap] {
        let ([depth, height, width], mut count) = (self.axes, 0);
        for (z, deep) in (0..).zip(deep) {
            for (y, down) in (0..).zip(down.clone()) {
                for (x, across) in (0..).zip(across.clone()) {
                    let line = z * depth.dilation * height.input + y * height.dilation;
                    let offset = (line * width.input + x * width.dilation) * self.channels;
                    let number =
                        (deep as u32 * height.size + down as u32) * width.size + across as u32;
                    (taps[count], count) = (Tap { offset, number }, count + 1);
                }
            }
        }
        &taps[..count]
    }

    /// Fills `output`, which is whole rows from `first_row` on, with a vector from `work` for each
    /// place. If it `joins`, a vector may go on from one pixel into the next. Otherwise its lanes
    /// beyond the pixel are dropped.
    #[inline(always)]
    pub(super) fn walk<S: Simd, T: Pod>(
        &self,
        simd: S,
        (first_row, output): (usize, &mut [T]),
        joins: bool,
        work: impl Fn(Place) -> S::Int,
    ) {
        /// The elements in the rows that one list of taps serves, before the next stretch is due.
        const BAND: usize = 4096;
        let ([depth, height, width], channels) = (&self.axes, self.channels as usize);
        let (lanes, row_len) = (4 * S::LANES / size_of::<T>(), self.row_len());
        let (joins, pixel_step) = (joins && width.stride == 1, width.stride as usize * channels);
        let line_len = width.input as usize * channels;
        let (turn, most_rows) = (lanes % channels, BAND.div_ceil(row_len));
        let mut list = [Tap { offset: 0, number: 0 }; MOST_TAPS];
        let (mut row, mut rest) = (first_row, output);
        while !rest.is_empty() {
            let (plane, y) = (row / height.output as usize, row % height.output as usize);
            let (image, z) = (plane / depth.output as usize, plane % depth.output as usize);
            let (deep, down) = (depth.taps(z), height.taps(y));
            let mut rows = 1;
            while rows < most_rows
                && y + rows < height.output as usize
                && (rows + 1) * row_len <= rest.len()
                && height.taps(y + rows) == down
            {
                rows += 1;
            }
            let band = rest.split_off_mut(..rows * row_len).expect("the output is whole rows");
            let plane = image * depth.input as usize + depth.source(z, deep.start);
            let line = plane * height.input as usize + height.source(y, down.start);
            let mut column = 0;
            while column < width.output as usize {
                let Stretch { columns, taps: across } = self.stretch(column);
                let corner = line * line_len + width.source(column, across.start) * channels;
                let taps = self.list([deep.clone(), down.clone(), across], &mut list);
                let run = if joins { columns.len() * channels } else { channels };
                for below in 0..rows {
                    let mut start = corner + below * height.stride as usize * line_len;
                    // Lanes that spill into later pixels of the row are overwritten in their turn.
                    let results = &mut band[below * row_len..][..row_len];
                    let (mut at, end) = (column * channels, columns.end * channels);
                    while at < end {
                        let (mut done, mut channel) = (0, 0);
                        while done < run {
                            simd.store(
                                work(Place { taps, start: start + done, channel }),
                                &mut results[at + done..],
                            );
                            (done, channel) = (done + lanes, channel + turn);
                            channel -= if channel >= channels { channels } else { 0 };
                        }
                        (at, start) = (at + run, start + pixel_step);
                    }
                }
                column = columns.end;
            }
            row += rows;
        }
    }
}
