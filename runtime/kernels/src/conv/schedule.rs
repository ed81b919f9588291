//! Cuts a convolution into blocks that fit the caches, and shares them among threads.

use super::layout::{Dot, Layout, Method};
use super::tile::{Offsets, WHOLE_TILES};
use super::{Geometry, depthwise};
use crate::simd::Simd;
use crate::window::Axis;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// Dot instructions that take about as long as handing work to another core.
pub const MIN_DOTS_PER_PART: u64 = 16_000;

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
    /// The size of a block, in output pixels: whole rows, or a piece of one. For Winograd's method it is one row of
    /// squares.
    pub(super) block_rows: u32,
    pub(super) block_columns: u32,
    /// The blocks along a row, down an image, and in all.
    blocks: [u32; 3],
    /// How many threads take part. They share out either the blocks or the panels.
    pub(super) parts: u32,
    pub(super) shares_panels: u32,
    /// The bytes between staged pixels, and between staged rows.
    pub(super) pixel_pitch: u32,
    pub(super) row_pitch: u32,
    /// The sizes of the pieces of one thread's scratch.
    spaces: [u32; 4],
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
        let is_pointwise =
            rows == Axis::pointwise(rows.input) && columns == Axis::pointwise(columns.input);
        if is_pointwise && layout.method == Method::DENSE {
            (batches, rows, columns) =
                (1, Axis::pointwise(1), Axis::pointwise(geometry.pixels().try_into().ok()?));
        }
        // Depthwise tiles lie along rows, and an image of one column is the same as one of one row.
        if layout.method == Method::DEPTHWISE && columns == Axis::pointwise(1) {
            (rows, columns) = (columns, rows);
        }
        let outputs = u64::from(layout.filter.outputs);
        let pixels = tile_rows(geometry, &layout);
        let parts =
            (Self::cost(geometry, &layout) / MIN_DOTS_PER_PART).clamp(1, threads.max(1) as u64);
        let panels = layout.panel_count() as u64;
        let shares_panels = layout.method != Method::DEPTHWISE
            && 4 * pixels < outputs
            && (panels.is_multiple_of(parts) || panels >= 4 * parts || pixels < 6 * parts);
        let pixel_pitch = layout.filter.inputs().checked_mul(4 / layout.dot.depth())?;
        let mut schedule = Self {
            layout,
            batches,
            rows,
            columns,
            parts: if shares_panels { parts.min(panels) } else { parts } as u32,
            shares_panels: shares_panels.into(),
            pixel_pitch: pixel_pitch.try_into().ok()?,
            ..Self::zeroed()
        };
        let spaces = match layout.method {
            Method::DENSE => schedule.plan_dense()?,
            Method::DEPTHWISE => schedule.plan_depthwise()?,
            _ => schedule.plan_winograd(pixels),
        };
        for (space, bytes) in schedule.spaces.iter_mut().zip(spaces) {
            *space = i32::try_from(bytes.checked_next_multiple_of(64)?).ok()? as u32;
        }
        Some(schedule)
    }

    /// About how many dot instructions a convolution takes the time of.
    pub fn cost(geometry: &Geometry, layout: &Layout) -> u64 {
        tile_rows(geometry, layout).max(4).saturating_mul(layout.pixel_cost())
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

    /// The working space that each thread needs, aligned to 64 bytes. Threads take equal shares of what they are given.
    pub fn scratch_bytes(&self) -> u64 {
        self.spaces.iter().map(|&bytes| u64::from(bytes)).sum()
    }

    /// Cuts one thread's scratch into its pieces.
    #[inline(always)]
    pub(super) fn cut<'a>(&self, scratch: &'a mut [u8]) -> [&'a mut [u8]; 4] {
        let (first, scratch) = scratch.split_at_mut(self.spaces[0] as usize);
        let (second, scratch) = scratch.split_at_mut(self.spaces[1] as usize);
        let (third, fourth) = scratch.split_at_mut(self.spaces[2] as usize);
        [first, second, third, fourth]
    }

    /// How many threads have blocks of their own.
    fn sharers(&self) -> u64 {
        if self.shares_panels == 0 { self.parts.into() } else { 1 }
    }

    /// Scratch holds a pixel of padding for each row of a band, and a table of addresses.
    fn plan_depthwise(&mut self) -> Option<[u64; 4]> {
        let Layout { runs, run_steps, dot, .. } = self.layout;
        let loaded = depthwise::tile_columns(run_steps, self.columns.stride) as u64;
        // A tile may reach past the last output, which must not overflow on any target.
        let step = u64::from(self.columns.stride.max(self.columns.dilation));
        i32::try_from(2 * loaded * step + self.columns.extent(self.columns.output as usize) as u64)
            .ok()?;
        let table = 8 * u64::from(runs) * dot.stacked_rows() as u64 * loaded;
        let row = u64::from(self.columns.input) * u64::from(self.pixel_pitch);
        let descent = row.checked_mul(self.rows.stride.into())?;
        // The smallest processors have no memory to spare for bands.
        let (most, least) = if self.layout.lanes > 4 { (64 << 10, 8) } else { (0, 1) };
        let band = (most / descent.max(1)).max(least).min(self.rows.output.max(1).into());
        self.block_rows = band as u32;
        Some([descent.checked_mul(band - 1)?.checked_add(self.pixel_pitch.into())?, table, 0, 0])
    }

    /// Scratch holds transformed inputs, their products with a panel, and the offsets of squares.
    fn plan_winograd(&mut self, squares: u64) -> [u64; 4] {
        let (layout, sharers) = (self.layout, self.sharers());
        self.pixel_pitch = 4 * layout.filter.depth.next_multiple_of(layout.lanes);
        // One more line of cache keeps the squares in different sets.
        let inputs = u64::from(layout.runs) * u64::from(self.pixel_pitch) + 64;
        let products = u64::from(layout.runs) * 4 * layout.widest() as u64 + 64;
        let blocks = squares.div_ceil(WHOLE_TILES as u64).max(1).next_multiple_of(sharers);
        let block = squares.div_ceil(blocks).next_multiple_of(if blocks > sharers { 4 } else { 1 });
        (self.block_rows, self.block_columns) = (1, block.max(1) as u32);
        [inputs * block, products * block, 4 * block, 0]
    }

    /// Scratch holds staged input, the offsets of pixels and of runs, and corrections.
    fn plan_dense(&mut self) -> Option<[u64; 4]> {
        self.choose_blocks();
        self.count_blocks();
        let is_staged =
            self.layout.dot != Dot::FLOATS || self.rows.is_padded() || self.columns.is_padded();
        let width = match is_staged {
            true => self.columns.extent(self.block_columns as usize),
            false => self.columns.input as usize,
        };
        let row_pitch = width as u64 * u64::from(self.pixel_pitch);
        // Whole vectors are written and read, up to one past the end.
        let bytes = row_pitch.checked_mul(self.rows.extent(self.block_rows as usize) as u64)?;
        let bytes = u32::try_from(bytes.checked_add(64)?).ok()?;
        self.row_pitch = row_pitch as u32;
        let pixels = 4 * u64::from(self.block_rows) * u64::from(self.block_columns);
        let corrections = if self.layout.weight_offset == 0 { 0 } else { pixels };
        let runs = 4 * u64::from(self.layout.runs);
        Some([if is_staged { bytes.into() } else { 0 }, pixels, runs, corrections])
    }

    /// The pixels that a block should have.
    fn block_pixels(&self) -> u64 {
        let jump = (u64::from(self.columns.stride) * u64::from(self.rows.stride)).min(1 << 16);
        let input = u64::from(self.pixel_pitch.max(1)) * jump;
        let output = u64::from(self.layout.filter.outputs)
            * if self.layout.dot == Dot::FLOATS { 4 } else { 1 };
        if self.layout.bytes() <= SMALL_FILTER {
            ((16 << 10) / (input + output)).clamp(96, 384)
        } else {
            ((256 << 10) / input).clamp(48, 288)
        }
    }

    fn choose_blocks(&mut self) {
        let (height, width) =
            (u64::from(self.rows.output.max(1)), u64::from(self.columns.output.max(1)));
        // How many equal pieces each image needs, so that every thread gets the same work.
        let pieces = self.sharers() / gcd(self.sharers(), self.batches.into());
        let balanced = |length: u64, most: u64| {
            length.div_ceil(length.div_ceil(most).next_multiple_of(pieces))
        };
        // Neighbouring blocks both stage the overlap of their windows, which should be a small part of either.
        let overlap = |axis: &Axis| (axis.span() as u64 - 1) / u64::from(axis.stride);
        let pixels = self.block_pixels();
        if height < pieces || (self.rows.size == 1 && width > pixels) || width > 16 * pixels {
            let columns = balanced(width, pixels.max(4 * overlap(&self.columns)));
            let is_one_each = columns * pieces >= width;
            let whole_tiles =
                columns.next_multiple_of(if is_one_each { 2 } else { WHOLE_TILES as u64 });
            (self.block_rows, self.block_columns) = (1, whole_tiles.min(width) as u32);
        } else {
            let rows = (pixels / width).max(3 * overlap(&self.rows)).max(1);
            (self.block_rows, self.block_columns) = (balanced(height, rows) as u32, width as u32);
        }
    }

    /// Lists where in a staged block the window of each pixel starts, and where in a window each run does.
    #[inline(always)]
    pub(super) fn offsets<'a, S: Simd>(
        &self,
        simd: S,
        pixels: &'a mut [u32],
        runs: &'a mut [u32],
    ) -> [Offsets<'a>; 2] {
        let Self { rows, columns, layout, .. } = self;
        let row_runs = if layout.run_taps() == 1 { columns.size } else { 1 };
        let bytes = |down: u32, across: u32| {
            [
                u64::from(down) * u64::from(self.row_pitch),
                u64::from(across) * u64::from(self.pixel_pitch),
            ]
        };
        let block = [self.block_rows, self.block_columns];
        [
            Offsets::grid(simd, pixels, block, bytes(rows.stride, columns.stride)),
            Offsets::grid(
                simd,
                runs,
                [rows.size, row_runs],
                bytes(rows.dilation, columns.dilation),
            ),
        ]
    }

    fn count_blocks(&mut self) {
        let (across, down) = (
            self.columns.output.div_ceil(self.block_columns),
            self.rows.output.div_ceil(self.block_rows),
        );
        self.blocks = [across, down, across.wrapping_mul(down).wrapping_mul(self.batches)];
    }

    #[inline]
    pub(super) fn block_count(&self) -> usize {
        self.blocks[2] as usize
    }

    #[inline]
    pub(super) fn block(&self, index: usize) -> Block {
        let cut = |index: u32, count: u32, size: u32, length: u32| {
            // Small layers have no time for a division.
            let (outer, inner) =
                if index < count { (0, index) } else { (index / count, index % count) };
            let start = inner as usize * size as usize;
            (outer, start..(start + size as usize).min(length as usize))
        };
        let (index, columns) =
            cut(index as u32, self.blocks[0], self.block_columns, self.columns.output);
        let (image, rows) = cut(index, self.blocks[1], self.block_rows, self.rows.output);
        assert!(image < self.batches);
        Block { image: image as usize, rows, columns }
    }
}

/// How many pixels, or squares, the tiles have a row of sums for.
fn tile_rows(geometry: &Geometry, layout: &Layout) -> u64 {
    layout.method.winograd_side().map_or(geometry.pixels() as u64, |side| squares(geometry, side))
}

/// How many squares of this side cover the output.
pub(super) fn squares(geometry: &Geometry, side: usize) -> u64 {
    let along = |axis: &Axis| u64::from(axis.output).div_ceil(side as u64);
    u64::from(geometry.batches) * along(&geometry.rows) * along(&geometry.columns)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
