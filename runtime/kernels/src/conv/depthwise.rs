//! Depthwise layers, where each lane has an input channel of its own.
//!
//! A tile is one or two vectors of channels for a few pixels of a row. It finds its inputs in a table of addresses, where
//! padding is the address of a blank pixel. Integers of a few taps are stacked into each word, so that one dot
//! instruction serves them all. For the common sizes of filter those taps are a column, which is then loaded once for
//! all the pixels that read it.

use super::finish::{Finish, Place, Sums, unrolled};
use super::layout::{Dot, Numbers};
use super::schedule::Schedule;
use super::source::Source;
use super::{Filter, Geometry};
use crate::cpu::{Disjoint, share};
use crate::simd::{Registers, Simd};
use crate::window::Axis;
use bytemuck::cast_slice_mut;

/// The pixels of a tile.
const PIXELS: usize = 8;

/// More products of 16-bit values might not fit a lane.
const MOST_TAPS: u32 = 511;

/// Whether a filter can have this method.
pub(super) fn suits(filter: &Filter) -> bool {
    let Filter { outputs, groups, depth, .. } = *filter;
    depth == 1 && groups > 1 && outputs == groups && filter.products() <= MOST_TAPS as usize
}

/// How many taps of a row each loaded column serves: all of them, or one.
pub(super) fn sliding_taps(geometry: &Geometry, numbers: Numbers, registers: Registers) -> u32 {
    let (columns, is_narrow) =
        (geometry.columns, (geometry.filter.outputs as usize) < registers.lanes);
    match [columns.size, columns.stride, columns.dilation] {
        _ if registers.lanes == 4 => 1,
        [3, 1, _] if registers.lanes == 16 => 3,
        _ if is_narrow => 1,
        [3, 1, _] | [3, 2, 1] => 3,
        [5, 1, _] | [5, 2, 1] if numbers != Numbers::Shorts => 5,
        _ => 1,
    }
}

/// Whether tiles of two vectors fit the registers.
pub(super) const fn has_wide_tiles(registers: Registers) -> bool {
    registers.count >= 4 * PIXELS && registers.has_quads
}

/// The columns that a tile loads.
pub(super) fn tile_columns(taps: u32, stride: u32) -> usize {
    if taps == 1 { PIXELS } else { (PIXELS - 1) * stride as usize + taps as usize }
}

/// Whether tiles can trust the addresses that follow from a schedule, which is plain data and so may hold anything.
#[inline]
pub(super) fn is_sound(Schedule { rows, columns, layout, .. }: &Schedule) -> bool {
    let image =
        [columns.input, layout.filter.outputs].into_iter().try_fold(rows.input, u32::checked_mul);
    let span = |axis: &Axis| u64::from(axis.size.saturating_sub(1)) * u64::from(axis.dilation);
    let step = u64::from(columns.stride.max(columns.dilation));
    let tile = (tile_columns(layout.run_steps.min(5), columns.stride.min(2)) as u64) * step;
    (1..=MOST_TAPS).contains(&layout.runs)
        && (1..=3).contains(&layout.passes)
        && layout.step_words == 1
        && layout.filter.outputs > 1
        && image.is_some()
        && span(rows).max(span(columns)).max(tile) <= i32::MAX as u64
}

/// Computes one thread's part of the output.
///
/// # Safety
/// `output` has the schedule's size, and each part of it runs only once.
#[inline(always)]
pub(super) unsafe fn convolve<S: Simd, I: Source<S>, F: Finish<S, I::Vector>>(
    simd: S,
    schedule: &Schedule,
    (source, packed, finish): (I, &[u8], &F),
    output: &Disjoint<F::Output>,
    (part, parts, scratch): (usize, usize, &mut [u8]),
) {
    let Schedule { rows, columns, layout, .. } = schedule;
    let (channels, taps) = (layout.filter.outputs as usize, layout.run_steps as usize);
    let (height, width) = (rows.output as usize, columns.output as usize);
    let (stride, dilation) = (columns.stride as usize, columns.dilation as usize);
    let vector_bytes = layout.vector_bytes() as usize;
    assert!(is_sound(schedule) && layout.dot == I::DOT);
    assert!(packed.len() / vector_bytes >= channels.div_ceil(S::LANES));
    // Tiles of two vectors take the channels up to here.
    let pairs = if layout.panel_vectors == 2 { channels.div_ceil(S::LANES) / 2 } else { 0 };
    let wide_end = channels.min(pairs * 2 * S::LANES);
    assert!(wide_end == 0 || wide_end >= 2 * S::LANES && has_wide_tiles(S::REGISTERS));
    // A sliding tile takes the pixels whose taps fall on the same columns.
    let (spacing, step) = if taps > 1 { (dilation, dilation) } else { (1, stride) };
    let loaded = tile_columns(layout.run_steps, columns.stride);
    let (advance, span) = (
        PIXELS * spacing * stride,
        (loaded - 1) * step + if taps > 1 { 1 } else { columns.span() },
    );

    let [blank, table, ..] = schedule.cut(scratch);
    let blank = cast_slice_mut::<u8, I::Value>(blank);
    let table = &mut cast_slice_mut(table)[..layout.runs as usize * loaded * I::DOT.stacked_rows()];
    let (band, row_length) =
        (schedule.block_rows.max(1) as usize, columns.input as usize * channels);
    let (image_length, descent) =
        (rows.input as usize * row_length, row_length.wrapping_mul(rows.stride as usize));
    // Windows that start before these need no padding. One that starts in the padding has wrapped around.
    let inner_ends = [(rows.input, rows.span()), (columns.input, span)]
        .map(|(size, span)| (size as usize + 1).saturating_sub(span));

    // Whole rows are shared out, unless there are too few.
    let lines = schedule.batches as usize * height;
    let (lines, pixels) = match lines >= 3 * parts || width < 2 * PIXELS * parts {
        true => (share(lines, part, parts), 0..width),
        false => (0..lines, share(width, part, parts)),
    };
    let mut line = lines.start;
    while line < lines.end {
        let (image, y) = if line < height { (0, line) } else { (line / height, line % height) };
        if y == 0 || line == lines.start {
            (0..band).for_each(|row| blank[row * descent..][..channels].fill(source.zero(image)));
        }
        let input = &source.values()[image * image_length..][..image_length];
        let top = (y * rows.stride as usize).wrapping_sub(rows.padding as usize);
        let is_inner = top < inner_ends[0];
        let more = if is_inner { (inner_ends[0] - 1 - top) / rows.stride as usize } else { 0 };
        let band = (1 + more).min(band).min(lines.end - line).min(height - y);
        for mut x in pixels.clone().take(spacing) {
            let mut left =
                if spacing == 1 { pixels.len() } else { (pixels.end - x).div_ceil(spacing) };
            while left > 0 {
                let column = (x * stride).wrapping_sub(columns.padding as usize);
                let more = if is_inner && column < inner_ends[1] {
                    (inner_ends[1] - 1 - column) / advance
                } else {
                    0
                };
                let count = left.min((1 + more) * PIXELS);
                Addresses { schedule, input, blank, loaded, step }.list([top, column], table);
                let has_passes = layout.passes > 1;
                let run = Run {
                    source,
                    packed,
                    vector_bytes,
                    has_passes,
                    table,
                    advance,
                    channels,
                    band,
                    descent,
                    width,
                };
                let pixels = [line * width + x, spacing, count];
                // SAFETY: the assertions and the table above, and no other part has these pixels.
                unsafe {
                    if const { has_wide_tiles(S::REGISTERS) } && wide_end > 0 {
                        run.slide::<S, F, 2>(
                            simd,
                            finish,
                            output,
                            [taps, stride],
                            pixels,
                            [0, wide_end],
                        );
                    }
                    if wide_end < channels {
                        run.slide::<S, F, 1>(
                            simd,
                            finish,
                            output,
                            [taps, stride],
                            pixels,
                            [wide_end, channels],
                        );
                    }
                }
                (x, left) = (x.wrapping_add(count.wrapping_mul(spacing)), left - count);
            }
        }
        line += band;
    }
}

/// What the table of a tile is made from.
struct Addresses<'a, T> {
    schedule: &'a Schedule,
    /// One image, and a pixel of zeros for each row of a band, as far apart as its windows.
    input: &'a [T],
    blank: &'a [T],
    /// The columns that a tile loads, and the distance between them.
    loaded: usize,
    step: usize,
}

impl<T> Addresses<'_, T> {
    /// Lists for each stacked tap the address of each column, for a tile whose first window has this corner.
    #[inline(always)]
    fn list(&self, [top, left]: [usize; 2], table: &mut [usize]) {
        let Schedule { rows, columns, layout, .. } = self.schedule;
        let (width, size) =
            (columns.input as usize, layout.filter.outputs as usize * size_of::<T>());
        let (input, blank) =
            (self.input.as_ptr().expose_provenance(), self.blank.as_ptr().expose_provenance());
        let row_taps = if layout.run_steps > 1 { 1 } else { columns.size };
        let (mut down, mut across) = (0, 0);
        for addresses in table.chunks_exact_mut(self.loaded) {
            let row = top.wrapping_add(down as usize * rows.dilation as usize);
            let end = if row < rows.input as usize { width } else { 0 };
            let mut column = left.wrapping_add(across as usize * columns.dilation as usize);
            let mut address =
                input.wrapping_add(row.wrapping_mul(width).wrapping_add(column).wrapping_mul(size));
            for entry in addresses {
                *entry = core::hint::select_unpredictable(column < end, address, blank);
                (column, address) = (
                    column.wrapping_add(self.step),
                    address.wrapping_add(self.step.wrapping_mul(size)),
                );
            }
            // The taps that fill up the last word have weights of zero, and repeat the last one.
            if across + 1 < row_taps {
                across += 1;
            } else if down + 1 < rows.size {
                (down, across) = (down + 1, 0);
            }
        }
    }
}

/// Tiles that share a table: some side by side, over a band of rows.
#[derive(Clone, Copy)]
struct Run<'a, I> {
    source: I,
    packed: &'a [u8],
    vector_bytes: usize,
    has_passes: bool,
    table: &'a [usize],
    /// The columns from the inputs of one tile to those of the next.
    advance: usize,
    channels: usize,
    /// The output rows, the values between their inputs, and the pixels between their outputs.
    band: usize,
    descent: usize,
    width: usize,
}

impl<I> Run<'_, I> {
    /// Computes some channels of some pixels with the tiles for a filter of these taps and stride.
    ///
    /// # Safety
    /// The table has their shape, and with the offset of each tile points to whole pixels. `packed` has the panels to
    /// match. The channels start at a panel and end with one, and the pixels are the caller's to write.
    #[inline(always)]
    unsafe fn slide<S, F, const VECTORS: usize>(
        &self,
        simd: S,
        finish: &F,
        output: &Disjoint<F::Output>,
        [taps, stride]: [usize; 2],
        pixels: [usize; 3],
        channels: [usize; 2],
    ) where
        S: Simd,
        I: Source<S>,
        F: Finish<S, I::Vector>,
    {
        macro_rules! tiles {
            ($($shape:tt)*) => {
                // SAFETY: the caller's promises.
                unsafe { self.tiles::<S, F, VECTORS, $($shape)*>(simd, finish, output, pixels, channels) }
            };
        }
        match (taps, stride, self.channels < S::LANES) {
            (1, _, false) => tiles!(1, 1, PIXELS, false),
            (1, _, true) if const { VECTORS == 1 } => tiles!(1, 1, PIXELS, true),
            (3, 1, false) if const { S::LANES > 4 } => tiles!(3, 1, 10, false),
            (3, 1, true) if const { S::LANES == 16 && VECTORS == 1 } => tiles!(3, 1, 10, true),
            (3, 2, false) if const { S::LANES > 4 } => tiles!(3, 2, 17, false),
            (5, 1, false) if const { S::LANES > 4 && I::SAFE_STEPS.is_none() } => {
                tiles!(5, 1, 12, false)
            }
            (5, 2, false) if const { S::LANES > 4 && I::SAFE_STEPS.is_none() } => {
                tiles!(5, 2, 19, false)
            }
            _ => unreachable!("no layout slides so"),
        }
    }

    /// A tile loads `COLUMNS` columns for each `TAPS` taps, and its pixels are `STRIDE` of those apart.
    ///
    /// # Safety
    /// As for [`slide`](Self::slide). `IS_NARROW` says whether the channels are fewer than the lanes.
    #[inline(never)]
    unsafe fn tiles<
        S,
        F,
        const VECTORS: usize,
        const TAPS: usize,
        const STRIDE: usize,
        const COLUMNS: usize,
        const IS_NARROW: bool,
    >(
        &self,
        simd: S,
        finish: &F,
        output: &Disjoint<F::Output>,
        [pixel, spacing, count]: [usize; 3],
        [start, end]: [usize; 2],
    ) where
        S: Simd,
        I: Source<S>,
        F: Finish<S, I::Vector>,
    {
        simd.enter(
            #[inline(always)]
            move || {
                // Copies stay in registers across the stores.
                let (run @ Self { channels, .. }, output) = (*self, *output);
                let lanes =
                    if IS_NARROW { channels.clamp(1, S::LANES - 1) } else { VECTORS * S::LANES };
                let first_panel =
                    run.packed.as_ptr().wrapping_add(start / S::LANES * run.vector_bytes);
                for (tile, first) in (0..count).step_by(PIXELS).enumerate() {
                    let mut pixels = [pixel + first * spacing, spacing, PIXELS.min(count - first)];
                    let mut offset = tile * run.advance * channels;
                    for _ in 0..run.band {
                        let (mut panel, mut next) = (first_panel, start);
                        loop {
                            let channel = next.min(end - lanes);
                            // SAFETY: the caller's promises.
                            unsafe {
                                let low = run.tile::<S, VECTORS, TAPS, STRIDE, COLUMNS>(
                                    simd,
                                    panel,
                                    offset + channel,
                                    lanes,
                                );
                                let header = core::slice::from_raw_parts(
                                    panel,
                                    4 * I::DOT.header_words() * VECTORS * S::LANES,
                                );
                                let place = Place::new(&output, pixels, [channel, lanes, channels]);
                                finish.finish(simd, Sums { low, high: None }, header, place);
                            }
                            (panel, next) =
                                (panel.wrapping_add(VECTORS * run.vector_bytes), next + lanes);
                            if IS_NARROW || next >= end {
                                break;
                            }
                        }
                        (offset, pixels[0]) =
                            (offset.wrapping_add(run.descent), pixels[0] + run.width);
                    }
                }
            },
        );
    }

    /// The sums of `lanes` channels, which lie `offset` values from the table's addresses.
    ///
    /// # Safety
    /// As for [`tiles`](Self::tiles).
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices show the tile")]
    unsafe fn tile<
        S: Simd,
        const VECTORS: usize,
        const TAPS: usize,
        const STRIDE: usize,
        const COLUMNS: usize,
    >(
        &self,
        simd: S,
        panel: *const u8,
        offset: usize,
        lanes: usize,
    ) -> [[I::Vector; VECTORS]; PIXELS]
    where
        I: Source<S>,
    {
        let (weight_bytes, stacked) = (I::DOT.weight_bytes() * S::LANES, I::DOT.stacked_rows());
        let table = self.table.as_ptr_range();
        // SAFETY: a panel has a header and whole passes of weights, and the table whole groups of addresses.
        unsafe {
            let mut sums = [panel.cast::<[I::Vector; VECTORS]>().read_unaligned(); PIXELS];
            let (mut addresses, mut next_weights) =
                (table.start, panel.add(4 * I::DOT.header_words() * VECTORS * S::LANES));
            loop {
                let mut weights = [sums[0]; TAPS];
                for weights in weights.as_flattened_mut() {
                    *weights =
                        I::weights(simd, core::slice::from_raw_parts(next_weights, weight_bytes));
                    next_weights = next_weights.add(weight_bytes);
                }
                let row = |row: usize, column: usize| {
                    let address = addresses.add(row % stacked * COLUMNS + column).read();
                    let pixel = core::ptr::with_exposed_provenance::<I::Value>(address);
                    core::slice::from_raw_parts(pixel.wrapping_add(offset), lanes)
                };
                unrolled!(column < COLUMNS => {
                    let inputs = self.source.stacked_vectors::<VECTORS>(simd, [row(0, column), row(1, column), row(2, column)]);
                    for tap in 0..TAPS {
                        let pixel = column.wrapping_sub(tap) / STRIDE;
                        if pixel < PIXELS && (column + tap).is_multiple_of(STRIDE) {
                            for vector in 0..VECTORS {
                                sums[pixel][vector] = I::dot(simd, sums[pixel][vector], inputs[vector], weights[tap][vector]);
                            }
                        }
                    }
                    if let Some(finished) = sums.get(column.wrapping_sub(TAPS) / STRIDE) {
                        simd.load_after(bytemuck::cast(finished[0]));
                    }
                });
                addresses = addresses.add(stacked * COLUMNS);
                if addresses == table.end {
                    // A further pass begins with a row that says whether it is needed.
                    let may_go_on = I::DOT != Dot::FLOATS && self.has_passes;
                    if !may_go_on
                        || next_weights == panel.add(VECTORS * self.vector_bytes)
                        || next_weights.read() == 0
                    {
                        return sums;
                    }
                    (addresses, next_weights) =
                        (table.start, next_weights.add(VECTORS * weight_bytes));
                }
            }
        }
    }
}
