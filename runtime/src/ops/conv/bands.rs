//! Cuts consecutive layers into bands of rows, and tells whether that pays.

use alloc::vec::Vec;
use core::ops::Range;

use flexlite_kernels::conv::{Geometry, Layout, MIN_DOTS_PER_PART, Schedule};
use flexlite_kernels::share;
use flexlite_kernels::window::Axis;

use crate::steps::bands::{Band, MAX_LAYERS};

/// The bytes between layers that a band should stay within, and that a second-level cache holds with ease.
const BAND_BYTES: u64 = 192 << 10;
const CACHED_BYTES: u64 = 448 << 10;

/// A plan lists every band of every image, so a larger batch goes layer by layer.
const MOST_BANDS: usize = 1 << 16;
/// Costs in dot instructions: of threads meeting and trading the rows at their borders, and of starting a band.
const MEETING: u64 = MIN_DOTS_PER_PART;
const START: u64 = 1_500;

/// Consecutive layers, of which only the first and one depthwise one have more than one tap.
pub(super) struct Block<'a> {
    pub layers: &'a [(Geometry, Layout)],
    /// The bytes of one value.
    pub size: u64,
    pub threads: usize,
}

/// The work of a [`Block`], and the space that each thread needs.
pub(super) struct Bands {
    pub bands: Vec<Band>,
    pub windows: [u32; MAX_LAYERS - 1],
    pub scratch_bytes: u64,
}

impl Block<'_> {
    pub fn row_bytes(&self, layer: usize) -> u64 {
        let Geometry { columns, filter, .. } = self.layers[layer].0;
        u64::from(columns.output) * u64::from(filter.outputs) * self.size
    }

    fn row_cost(&self, layer: usize) -> u64 {
        let (geometry, layout) = &self.layers[layer];
        layout.pixel_cost().saturating_mul(geometry.columns.output.into())
    }

    /// The output rows of a layer, in all images.
    fn lines(&self, layer: usize) -> u64 {
        let Geometry { batches, rows, .. } = self.layers[layer].0;
        u64::from(batches) * u64::from(rows.output)
    }

    /// How many threads deserve a part.
    pub fn parts(&self) -> usize {
        let work = (0..self.layers.len())
            .map(|layer| self.row_cost(layer).saturating_mul(self.lines(layer)));
        let most = work.fold(0, u64::saturating_add) / MEETING;
        let lines =
            if self.layers.len() == 1 { u64::MAX } else { self.lines(self.layers.len() - 1) };
        most.min(lines).clamp(1, self.threads as u64) as usize
    }

    /// The last layer's rows in a band.
    fn band_rows(&self) -> u64 {
        let (mut bytes, mut rows) = (1, 1u64);
        for layer in (1..self.layers.len()).rev() {
            rows = rows.saturating_mul(self.layers[layer].0.rows.stride.into());
            bytes = rows.saturating_mul(self.row_bytes(layer - 1)).saturating_add(bytes);
        }
        (BAND_BYTES / bytes).max(2)
    }

    /// About how long the slowest thread takes, and the next step to get the results.
    pub fn cost(&self) -> u64 {
        let (last, parts) = (self.layers.len() - 1, self.parts() as u64);
        let bytes = self.row_bytes(last) * self.lines(last);
        // Space that another core last used must be taken from it, and a large output leaves the cache.
        let mut cost = if parts > 1 { MEETING + bytes / 32 } else { 0 };
        cost += if bytes / parts > CACHED_BYTES { bytes / parts / 8 } else { 0 };
        if last == 0 {
            return cost.saturating_add(self.row_cost(0).saturating_mul(self.lines(0)) / parts);
        }
        let mut rows = self.lines(last).div_ceil(parts);
        let bands = rows.div_ceil(self.band_rows());
        for layer in (0..=last).rev() {
            let (Geometry { rows: axis, .. }, layout) = &self.layers[layer];
            let reloading = if layout.bytes() > BAND_BYTES {
                (bands - 1).saturating_mul(layout.bytes() / 8)
            } else {
                0
            };
            let work = self.row_cost(layer).saturating_mul(rows.min(self.lines(layer)));
            cost = [work, bands * START, reloading].into_iter().fold(cost, u64::saturating_add);
            // Threads on both sides of a border compute the rows that their windows share.
            let shared = (axis.span() as u64)
                .saturating_sub(axis.stride.into())
                .div_ceil(if parts > 2 { 1 } else { 2 });
            rows = rows.saturating_mul(axis.stride.into()).saturating_add(shared);
        }
        cost
    }

    /// `None` if a tensor or a band is too large to describe, or there are too many.
    pub fn bands(&self) -> Option<Bands> {
        let (last, parts) = (self.layers.len() - 1, self.parts());
        let height = self.layers[last].0.rows.output as usize;
        let mut all = Bands { bands: Vec::new(), windows: [0; MAX_LAYERS - 1], scratch_bytes: 0 };
        for lines in (0..parts).map(|part| share(self.lines(last) as usize, part, parts)) {
            for image in lines.start / height..lines.end.div_ceil(height) {
                let first = image * height;
                let rows = lines.start.saturating_sub(first)..height.min(lines.end - first);
                let count = (rows.len() as u64).div_ceil(self.band_rows()) as usize;
                let mut held = [0..0, 0..0];
                for band in (0..count).map(|band| share(rows.len(), band, count)) {
                    let band = rows.start + band.start..rows.start + band.end;
                    self.add(last, (image, band), lines.start, &mut held, &mut all)?;
                }
            }
        }
        all.scratch_bytes += all.windows.iter().map(|&bytes| u64::from(bytes)).sum::<u64>();
        Some(all)
    }

    /// Adds the bands that make a layer have these rows. `held` has the rows in each window.
    fn add(
        &self,
        layer: usize,
        (image, rows): (usize, Range<usize>),
        owner: usize,
        held: &mut [Range<usize>; MAX_LAYERS - 1],
        all: &mut Bands,
    ) -> Option<()> {
        (all.bands.len() < MOST_BANDS).then_some(())?;
        let (whole, layout) = self.layers[layer];
        let bytes = |rows: usize, each: u64| u32::try_from((rows as u64).checked_mul(each)?).ok();
        let (row_bytes, line) =
            (self.row_bytes(layer), image * whole.rows.output as usize + rows.start);
        let (mut new, mut kept, mut before) = (rows.clone(), 0, line);
        if layer + 1 < self.layers.len() {
            let old = core::mem::replace(&mut held[layer], rows.clone());
            new.start = old.end.clamp(rows.start, rows.end);
            before = new.start - rows.start;
            kept = if before > 0 { rows.start - old.start } else { 0 };
            let size = bytes(rows.len(), row_bytes)?.checked_next_multiple_of(64)?;
            all.windows[layer] = all.windows[layer].max(size);
        }
        let read = whole.rows.reach(&new);
        let mut first = image * whole.rows.input as usize + read.start;
        if layer > 0 {
            self.add(layer - 1, (image, read.clone()), owner, held, all)?;
            first = 0;
        }
        let padding =
            (whole.rows.padding as usize).saturating_sub(new.start * whole.rows.stride as usize);
        let axis = Axis {
            input: read.len() as u32,
            output: new.len() as u32,
            padding: padding as u32,
            ..whole.rows
        };
        let schedule = Schedule::new(&Geometry { batches: 1, rows: axis, ..whole }, layout, 1)?;
        all.scratch_bytes = all.scratch_bytes.max(schedule.scratch_bytes());
        let input_bytes = u64::from(whole.columns.input) * whole.filter.inputs() as u64 * self.size;
        all.bands.push(Band {
            schedule,
            layer: layer as u32,
            owner: owner as u32,
            input: [bytes(first, input_bytes)?, bytes(read.len(), input_bytes)?],
            output: [bytes(before, row_bytes)?, bytes(new.len(), row_bytes)?],
            kept: bytes(kept, row_bytes)?,
            pixel: (line * whole.columns.output as usize) as u32,
        });
        Some(())
    }
}
