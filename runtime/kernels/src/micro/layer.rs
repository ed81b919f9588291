//! All that a layer's steps know of it, worked out when planning.

use bytemuck::{Pod, Zeroable};

use super::strip::Strip;
use super::{Format, Shape};
use crate::activation::Activation;
use crate::conv::{Geometry, WideQuantized, WideRounding};
use crate::window::Axis;

/// What a depthwise layer spends on strips, which decides how many channels a pass takes.
const STRIPS_BYTES: u64 = 2048;

/// What a layer with no strip spends on a copy of the windows that it is about to overwrite.
const COPY_BYTES: u64 = 384;

/// Keeps every offset into scratch, and into the weights, far from overflow.
const MOST_BYTES: u64 = 1 << 30;

/// What happens to the sums of a layer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Numbers {
    /// The input's zero point.
    pub input_zero: i32,
    /// For integers.
    pub quantized: WideQuantized,
    /// For floats.
    pub activation: Activation,
    /// For a [`Shape`] whose channels share their factors, those.
    pub factors: [i32; 3],
}

impl Numbers {
    /// Whether results below zero survive, and need the second of two roundings to go away from zero.
    #[inline(always)]
    pub(super) fn rounds_negatives(&self) -> bool {
        let WideQuantized { bounds, output_zero, rounding, .. } = self.quantized;
        rounding == WideRounding::TWICE && bounds.min < output_zero
    }
}

/// A convolution for a kernel of one [`Shape`].
///
/// Steps check their operands against it, but trust it as they trust their own code: it must be what
/// [`new`](Self::new) gave for that shape. Firmware has no flash to spare for working it out again.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Layer {
    pub(super) numbers: Numbers,
    pub(super) batches: u32,
    pub(super) rows: Axis,
    pub(super) columns: Axis,
    pub(super) inputs: u32,
    pub(super) outputs: u32,
    /// The values in a window, and those with the last block filled up.
    pub(super) products: u32,
    pub(super) depth: u32,
    /// Without cells, windows are read where they are.
    pub(super) strip: Strip,
    /// How many windows are copied at once if there is no strip, or how many panels a depthwise pass takes.
    pub(super) at_once: u32,
    /// Scratch starts with the kernel's own space. These are where the parts after that start, and where it ends.
    pub(super) staging: u32,
    pub(super) padding: u32,
    pub(super) windows: u32,
    pub(super) scratch: u32,
    may_overwrite: u32,
}

impl Layer {
    /// `None` if it takes too much memory, has no weights or no results, or its groups do not suit the shape.
    pub fn new(geometry: &Geometry, shape: &Shape, numbers: Numbers) -> Option<Self> {
        let Geometry { mut batches, mut rows, mut columns, filter } = *geometry;
        let groups = if shape.is_depthwise { filter.outputs } else { 1 };
        let suits = filter.groups == groups && (filter.depth == 1 || !shape.is_depthwise);
        (suits && filter.count() > 0 && geometry.pixels() > 0).then_some(())?;
        let is_pointwise = |axis: &Axis| *axis == Axis::pointwise(axis.input);
        if is_pointwise(&rows) && is_pointwise(&columns) {
            (batches, rows) = (1, Axis::pointwise(batches * rows.input));
        }
        // A tile takes pixels of one row.
        let has_pixels_in_line = is_pointwise(&rows) && !shape.is_depthwise;
        if columns == Axis::pointwise(1) && !has_pixels_in_line {
            (rows, columns) = (columns, rows);
        }
        let (inputs, products) = (filter.inputs() as u32, filter.products() as u32);
        let mut layer = Self {
            numbers,
            batches,
            rows,
            columns,
            inputs,
            outputs: filter.outputs,
            products,
            depth: products.checked_next_multiple_of(shape.depth as u32)?,
            ..Self::zeroed()
        };
        if shape.is_depthwise
            || layer.is_padded()
            || rows.size > 1
            || columns.span() > columns.size as usize
        {
            layer.strip = Strip::new(&rows, &columns)?;
        }
        layer.may_overwrite = (layer.trails_its_input() && geometry.pixels() > 1).into();
        layer.lay_out_scratch(shape)?;
        let largest =
            geometry.input_count().max(geometry.output_count()) as u64 * shape.size as u64;
        (largest.max(shape.packed_bytes(&filter)) <= MOST_BYTES).then_some(layer)
    }

    fn is_padded(&self) -> bool {
        self.rows.is_padded() || self.columns.is_padded()
    }

    /// Whether results only ever land on input that has been read.
    fn trails_its_input(&self) -> bool {
        let Self { rows, columns, inputs, outputs, strip, .. } = *self;
        let input_row = i64::from(columns.input) * i64::from(inputs);
        let output_row = i64::from(columns.output) * i64::from(outputs);
        let trails = |done: u32| {
            let unread = i64::from(done * rows.stride + strip.kept) - i64::from(rows.padding);
            i64::from(done) * output_row <= unread.saturating_mul(input_row)
        };
        (rows.output == 1 || trails(1) && trails(rows.output - 1))
            && i64::from(rows.output) * output_row <= i64::from(rows.input) * input_row
            && (strip.cells > 0
                || u64::from(outputs) <= u64::from(columns.stride) * u64::from(inputs))
    }

    fn lay_out_scratch(&mut self, shape: &Shape) -> Option<()> {
        let [size, pixels, channels] = [shape.size, shape.pixels, shape.channels].map(|n| n as u64);
        let [inputs, outputs, depth, cells] =
            [self.inputs, self.outputs, self.depth, self.strip.cells].map(u64::from);
        let work =
            if shape.format == Format::Folded && pixels > 1 { 2 * pixels * depth } else { 0 };
        let is_ragged = !shape.is_depthwise && !outputs.is_multiple_of(channels);
        let staging =
            if is_ragged { pixels * outputs.next_multiple_of(channels) * size } else { 0 };
        let padding = if self.is_padded() { inputs * size } else { 0 };
        let beyond = (depth - u64::from(self.products)) * size;
        let (at_once, windows) = if shape.is_depthwise {
            // Helium reaches the planes of two strips by 16-bit offsets.
            (cells < 1 << 13 || shape.format != Format::Lanes).then_some(())?;
            let (strip, panels) =
                (shape.strip_bytes(cells as usize) as u64, outputs.div_ceil(channels));
            let most = (STRIPS_BYTES / strip).max(2);
            let at_once = panels.div_ceil(panels.div_ceil(most)).next_multiple_of(2).min(panels);
            (at_once, at_once * strip + beyond)
        } else if cells > 0 {
            (0, cells.saturating_mul(inputs).saturating_mul(size).saturating_add(beyond))
        } else if self.may_overwrite() || beyond > 0 {
            let step = self.step() as u64 * size;
            let all = u64::from(self.rows.output) * u64::from(self.columns.output);
            let at_once = ((COPY_BYTES / step / pixels).max(1) * pixels).min(all);
            (at_once, (at_once - 1) * step + depth * size)
        } else {
            (0, 0)
        };
        let mut end = 0u64;
        let ends = [work, staging, padding, windows].map(|bytes| {
            end += bytes.min(MOST_BYTES).next_multiple_of(8);
            end as u32
        });
        [self.staging, self.padding, self.windows, self.scratch] = ends;
        self.at_once = at_once as u32;
        (end < MOST_BYTES).then_some(())
    }

    /// The values from one window of the input to the next.
    #[inline(always)]
    pub(super) fn step(&self) -> usize {
        self.columns.stride.min(self.columns.input) as usize * self.inputs as usize
    }

    /// Checks a step's operands, puts a pixel of padding in its place, and gives the start of the scratch.
    #[inline(always)]
    pub(super) fn prepare(&self, shape: &Shape, packed: &[u8], scratch: &mut [u8]) -> *mut u8 {
        let panels = (self.outputs as usize).div_ceil(shape.channels);
        assert!(packed.len() == panels * shape.panel_bytes(self.depth as usize));
        assert!(
            scratch.len() >= self.scratch as usize
                && (self.depth as usize).is_multiple_of(shape.depth)
        );
        assert!(packed.as_ptr().addr().is_multiple_of(4));
        if self.scratch > 0 {
            let padding = &mut scratch[self.padding as usize..self.windows as usize];
            let word = u32::from_ne_bytes([self.numbers.input_zero as u8; 4]);
            bytemuck::cast_slice_mut(padding).fill(word);
        }
        scratch.as_mut_ptr()
    }

    /// The bytes of scratch that a step needs.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch.into()
    }

    /// Whether the output may start where the input does.
    pub fn may_overwrite(&self) -> bool {
        self.may_overwrite != 0
    }

    /// The rows that a [`Band`](super::Band) counts, unless there are several images.
    pub fn bands_along(&self) -> Option<Axis> {
        (self.batches == 1).then_some(self.rows)
    }
}
