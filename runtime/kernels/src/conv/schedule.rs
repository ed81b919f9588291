//! Cuts a convolution into blocks that fit the caches, and shares them among threads.

use super::Geometry;
use super::layout::{Dot, Layout};
use crate::window::Axis;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// The most pixels whose sums wait to be finished. Every tile height divides it.
pub(super) const STRIP_PIXELS: usize = 48;

/// Dot instructions that take about as long as handing work to another core.
const MIN_DOTS_PER_PART: u64 = 12_000;

/// Filters up to this size stay in the second-level cache from one block to the next.
const SMALL_FILTER: u64 = 128 << 10;

/// The plan for one convolution with a packed filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Schedule {
    /// The packed filter.
    pub layout: Layout,
    /// The geometry, where a pointwise layer is one long row.
    pub(super) batches: u32,
    pub(super) rows: Axis,
    pub(super) columns: Axis,
    /// The size of a block, in output pixels: whole rows, or a piece of one.
    pub(super) block_rows: u32,
    pub(super) block_columns: u32,
    /// How many threads take part. They share out either the blocks or the panels.
    pub(super) parts: u32,
    pub(super) shares_panels: u32,
    /// The input columns between staged pixels, which is 1 except in depthwise layouts.
    pub(super) step: u32,
    /// The bytes between staged pixels, and between staged rows.
    pub(super) pixel_pitch: u32,
    pub(super) row_pitch: u32,
    /// The size of a staged block: zero if the input serves as it is.
    pub(super) staged_bytes: u32,
}

/// Output pixels that lie side by side in memory.
pub(super) struct Block {
    pub image: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Schedule {
    /// Plans for up to `threads` threads. `None` if a block would need 2 GiB or more.
    pub fn new(geometry: &Geometry, layout: Layout, threads: usize) -> Option<Self> {
        let Geometry { mut batches, mut rows, mut columns, .. } = *geometry;
        if rows == Axis::pointwise(rows.input) && columns == Axis::pointwise(columns.input) {
            (batches, rows, columns) =
                (1, Axis::pointwise(1), Axis::pointwise(geometry.pixels().try_into().ok()?));
        }
        let (pixels, outputs) = (geometry.pixels() as u64, u64::from(layout.filter.outputs));
        // Finishing a vector costs about as much as four dots.
        let dots_per_pixel = outputs.div_ceil(layout.lanes.into())
            * ((layout.runs() * layout.run_steps()) as u64 + 4);
        let parts = (pixels.max(4).saturating_mul(dots_per_pixel) / MIN_DOTS_PER_PART)
            .clamp(1, threads.max(1) as u64);
        let panels = layout.panel_count() as u64;
        let shares_panels = pixels < outputs
            && (panels.is_multiple_of(parts) || panels >= 4 * parts || pixels < 6 * parts);
        let mut schedule = Self {
            layout,
            batches,
            rows,
            columns,
            parts: if shares_panels { parts.min(panels) } else { parts } as u32,
            shares_panels: shares_panels.into(),
            step: 1,
            ..Self::zeroed()
        };
        if layout.is_depthwise() {
            let word_reach = layout.dot.depth() as u64 * u64::from(columns.dilation);
            schedule.step = if layout.run_steps() > 1 {
                gcd(columns.stride.into(), word_reach) as u32
            } else {
                columns.stride
            };
            schedule.pixel_pitch = 4 * layout.widest() as u32;
        } else {
            schedule.pixel_pitch =
                layout.filter.inputs().checked_mul(layout.dot.value_bytes())?.try_into().ok()?;
        }
        schedule.choose_blocks();
        schedule.measure_blocks()?;
        Some(schedule)
    }

    /// A geometry with the same results as the one that was planned.
    pub fn geometry(&self) -> Geometry {
        Geometry {
            batches: self.batches,
            rows: self.rows,
            columns: self.columns,
            filter: self.layout.filter,
        }
    }

    /// The working space for all threads together, which must be aligned to 64 bytes.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_sizes().iter().sum::<u64>() * u64::from(self.parts)
    }

    /// One thread's space for staged input, sums, the offsets of pixels, and those of runs.
    pub(super) fn scratch_sizes(&self) -> [u64; 4] {
        let pixels = u64::from(self.block_rows) * u64::from(self.block_columns);
        let sums =
            4 * self.layout.widest() as u64 * pixels.next_multiple_of(4).min(STRIP_PIXELS as u64);
        [self.staged_bytes.into(), sums, 4 * pixels, 4 * self.runs() as u64]
            .map(|bytes| bytes.next_multiple_of(64))
    }

    /// The pixels that a block should have.
    fn block_pixels(&self) -> u64 {
        let pitch = u64::from(self.pixel_pitch.max(1));
        let input = pitch
            * (u64::from(self.columns.stride / self.step) * u64::from(self.rows.stride))
                .min(1 << 16);
        let output = u64::from(self.layout.filter.outputs)
            * if self.layout.dot == Dot::FLOATS { 4 } else { 1 };
        if self.layout.is_depthwise() {
            // Every panel walks over the block's input and output.
            ((24 << 10) / input).min((256 << 10) / (output * (1 + input / pitch)).max(1)).max(24)
        } else if self.layout.bytes() <= SMALL_FILTER {
            ((16 << 10) / (input + output)).clamp(48, 384)
        } else {
            ((256 << 10) / input).clamp(48, 288)
        }
    }

    fn choose_blocks(&mut self) {
        let (height, width) =
            (u64::from(self.rows.output.max(1)), u64::from(self.columns.output.max(1)));
        let sharers = if self.shares_panels == 0 { u64::from(self.parts) } else { 1 };
        // How many equal pieces each image needs, so that every thread gets the same work.
        let pieces = sharers / gcd(sharers, self.batches.into());
        let balanced = |length: u64, most: u64| {
            length.div_ceil(length.div_ceil(most).next_multiple_of(pieces))
        };
        // Neighbouring blocks both stage the overlap of their windows, which should be a small part of either.
        let overlap = |axis: &Axis| (axis.span() as u64 - 1) / u64::from(axis.stride);
        let pixels = self.block_pixels();
        if height < pieces || (self.rows.size == 1 && width > pixels) || width > 16 * pixels {
            let columns = balanced(width, pixels.max(4 * overlap(&self.columns)));
            let whole_tiles = columns.next_multiple_of(if columns > 24 { 6 } else { 2 });
            (self.block_rows, self.block_columns) = (1, whole_tiles.min(width) as u32);
        } else {
            let rows = (pixels / width).max(3 * overlap(&self.rows)).max(1);
            (self.block_rows, self.block_columns) = (balanced(height, rows) as u32, width as u32);
        }
    }

    fn measure_blocks(&mut self) -> Option<()> {
        let is_padded = |axis: &Axis| {
            axis.padding > 0 || reach(axis, axis.output as usize) > axis.input as usize
        };
        let is_staged = self.layout.dot != Dot::FLOATS
            || self.layout.is_depthwise()
            || is_padded(&self.rows)
            || is_padded(&self.columns);
        let width = if is_staged {
            self.staged_columns(self.block_columns as usize)
        } else {
            self.columns.input as usize
        };
        let row_pitch = width as u64 * u64::from(self.pixel_pitch);
        // The last step of a run may read three bytes more than it uses.
        let bytes = row_pitch
            .checked_mul(reach(&self.rows, self.block_rows as usize) as u64)?
            .checked_add(4)?;
        self.row_pitch = row_pitch.try_into().ok()?;
        self.staged_bytes = if is_staged { i32::try_from(bytes).ok()? as u32 } else { 0 };
        u32::try_from(bytes).ok().map(drop)
    }

    /// The staged pixels in a row under this many outputs.
    pub(super) fn staged_columns(&self, outputs: usize) -> usize {
        if !self.layout.is_depthwise() {
            return reach(&self.columns, outputs);
        }
        let last_word = (self.layout.run_steps().max(1) - 1)
            * self.layout.dot.depth()
            * self.columns.dilation as usize;
        ((outputs - 1) * self.columns.stride as usize + last_word) / self.step as usize + 1
    }

    /// The number of runs that a tile reads. In a depthwise layout every step is a run.
    fn runs(&self) -> usize {
        self.layout.runs() * if self.layout.is_depthwise() { self.layout.run_steps() } else { 1 }
    }

    /// Lists where in a staged block the window of each pixel starts, and where in a window each run does.
    pub(super) fn offsets<'a>(
        &self,
        pixels: &'a mut [u32],
        runs: &'a mut [u32],
    ) -> (&'a [u32], &'a [u32]) {
        let grid = |offsets: &'a mut [u32],
                    (height, down): (u32, u32),
                    (width, across): (usize, u32)|
         -> &'a [u32] {
            let offsets = &mut offsets[..height as usize * width];
            // A pitch may wrap only along an axis of one entry, where it is multiplied by zero.
            let (down, across) = (
                down.wrapping_mul(self.row_pitch),
                (across / self.step).wrapping_mul(self.pixel_pitch),
            );
            for (row, offsets) in offsets.chunks_exact_mut(width.max(1)).enumerate() {
                for (column, offset) in offsets.iter_mut().enumerate() {
                    *offset = (row as u32)
                        .wrapping_mul(down)
                        .wrapping_add((column as u32).wrapping_mul(across));
                }
            }
            offsets
        };
        let Self { rows, columns, layout, .. } = self;
        let taps = if layout.is_depthwise() { layout.dot.depth() as u32 } else { 1 };
        let row_runs = self.runs() / rows.size as usize;
        (
            grid(
                pixels,
                (self.block_rows, rows.stride),
                (self.block_columns as usize, columns.stride),
            ),
            grid(runs, (rows.size, rows.dilation), (row_runs, columns.dilation.wrapping_mul(taps))),
        )
    }

    pub(super) fn block_count(&self) -> usize {
        let per_image = self.rows.output.div_ceil(self.block_rows)
            * self.columns.output.div_ceil(self.block_columns);
        self.batches as usize * per_image as usize
    }

    pub(super) fn block(&self, index: usize) -> Block {
        let cut = |index: usize, size: u32, length: u32| {
            let (size, count) = (size as usize, length.div_ceil(size) as usize);
            let start = index % count * size;
            (index / count, start..(start + size).min(length as usize))
        };
        let (index, columns) = cut(index, self.block_columns, self.columns.output);
        let (image, rows) = cut(index, self.block_rows, self.rows.output);
        Block { image, rows, columns }
    }
}

/// The length of input under this many neighbouring outputs.
pub(super) fn reach(axis: &Axis, outputs: usize) -> usize {
    outputs.saturating_sub(1) * axis.stride as usize + axis.span()
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
