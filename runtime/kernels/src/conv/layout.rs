//! How a packed filter lies in memory. A layout serves inputs of any size.

use super::{Filter, Geometry, depthwise, thin, winograd};
use crate::simd::Registers;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// What a convolution computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// Floats.
    F32,
    /// Bytes, with a filter whose zero point is this far above the middle of its type's range.
    Bytes(i8),
    /// 16-bit values, with a filter of `i8` values and no zero point.
    Shorts,
}

/// The instruction that multiplies and adds, which decides the form of both its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Dot(u32);

impl Dot {
    /// One product of floats in each lane.
    pub const FLOATS: Self = Self(1);
    /// Two products of 16-bit values, with weights stored as bytes.
    pub const PAIRS: Self = Self(2);
    /// Four products of an unsigned and a signed byte.
    pub const QUADS: Self = Self(4);
    /// Four products of signed bytes.
    pub const SIGNED_QUADS: Self = Self(4 + 8);
    /// The same, but dense layers take two steps at once.
    pub const OCTETS: Self = Self(4 + 16);

    /// The instruction for bytes.
    pub const fn of_bytes(registers: Registers) -> Self {
        match registers {
            Registers { has_octets: true, .. } => Self::OCTETS,
            Registers { has_signed_quads: true, .. } => Self::SIGNED_QUADS,
            Registers { has_quads: true, .. } => Self::QUADS,
            _ => Self::PAIRS,
        }
    }

    /// The products in a lane, whose inputs always make a word of four bytes.
    pub const fn depth(self) -> usize {
        self.0 as usize % 8
    }

    /// The rows whose values share a word in a depthwise layer.
    pub const fn stacked_rows(self) -> usize {
        if self.depth() == 4 { 3 } else { self.depth() }
    }

    /// The bytes of one lane's weights.
    pub const fn weight_bytes(self) -> usize {
        if matches!(self, Self::PAIRS) { 2 } else { 4 }
    }

    /// The words per lane before a panel's weights: where its sums start, and how integers are scaled.
    pub const fn header_words(self) -> usize {
        if matches!(self, Self::FLOATS) { 1 } else { 4 }
    }
}

/// Which kernel a filter is packed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Method(u32);

impl Method {
    pub const DENSE: Self = Self(0);
    pub const DEPTHWISE: Self = Self(1);
    /// Winograd's, for squares of two by two outputs.
    pub const WINOGRAD_2: Self = Self(2);
    /// The same for four by four.
    pub const WINOGRAD_4: Self = Self(4);

    /// The side of Winograd's squares.
    pub fn winograd_side(self) -> Option<usize> {
        (self.0 >= 2).then_some(self.0 as usize)
    }
}

/// The vectors across the widest panel: six rows of them fill three quarters of the registers.
pub(super) const fn widest_panel(registers: Registers) -> usize {
    registers.count / 8
}

/// A filter as panels of neighbouring output channels, each a few vectors wide.
///
/// A panel has a header, and then one row of weights for each step of the dot instruction. Steps come in runs whose
/// inputs lie side by side, and zero weights fill the last step of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    /// The filter before packing.
    pub filter: Filter,
    pub(super) method: Method,
    pub(super) dot: Dot,
    pub(super) lanes: u32,
    /// 1 if the factors of integers are floats.
    pub(super) rescales_floats: u32,
    pub(super) runs: u32,
    pub(super) run_steps: u32,
    /// More than one if it has [thin] tiles, whose steps each take this many of those of a run.
    pub(super) step_words: u32,
    /// The vectors across a group, and across each of its panels but the last.
    group_vectors: u32,
    pub(super) panel_vectors: u32,
    group_panels: u32,
    /// What the true weights exceed the packed ones by, which is made up for with sums of the inputs.
    pub(super) weight_offset: i32,
    /// In place of that, a depthwise layout has room for this many sets of weights that add up. Before
    /// each but the first is a row of zeros if it is not needed.
    pub(super) passes: u32,
}

/// Neighbouring output channels that are summed together.
#[derive(Clone, Debug)]
pub(super) struct Panel {
    /// The output channels. They may leave lanes of the last vector unused.
    pub channels: Range<usize>,
    pub group: usize,
    pub vectors: usize,
    /// Its place in the packed filter.
    pub bytes: Range<usize>,
}

impl Layout {
    /// The layout for a filter with the strides and dilations of `usual`, whose sizes are only a hint.
    pub fn new(usual: &Geometry, numbers: Numbers, registers: Registers) -> Self {
        let (dot, filter_zero) = match numbers {
            Numbers::F32 => (Dot::FLOATS, 0),
            Numbers::Bytes(filter_zero) => (Dot::of_bytes(registers), i32::from(filter_zero)),
            Numbers::Shorts => (Dot::PAIRS, 0),
        };
        let filter @ Filter { outputs, height, width, depth, groups, .. } = usual.filter;
        let lanes = registers.lanes as u32;
        let mut layout = Self { filter, dot, lanes, step_words: 1, passes: 1, ..Self::zeroed() };
        layout.rescales_floats = registers.rescales_floats.into();
        if depthwise::suits(&filter) {
            layout.method = Method::DEPTHWISE;
            layout.run_steps = depthwise::sliding_taps(usual, numbers, registers);
            layout.runs = (height * width / layout.run_steps).div_ceil(dot.stacked_rows() as u32);
            let has_pairs = depthwise::has_wide_tiles(registers) && outputs >= 2 * lanes;
            layout.cut_panels(outputs, 1 + u32::from(has_pairs));
            layout.passes += filter_zero.unsigned_abs().div_ceil(127);
            return layout;
        }
        let (vectors, widest) =
            ((outputs / groups).div_ceil(lanes), widest_panel(registers) as u32);
        // Panels of three may leave no narrow one, but four vectors narrow to bytes best.
        let prefers_threes =
            dot == Dot::FLOATS && widest == 4 && vectors % 4 != 0 && vectors % 3 == 0;
        layout.cut_panels(outputs / groups, if prefers_threes { 3 } else { widest });
        layout.weight_offset = -filter_zero;
        if dot == Dot::FLOATS {
            layout.method = winograd::method_for(usual, lanes);
        }
        let reads_rows = usual.columns.dilation == 1 && groups == 1;
        let (runs, run_taps) = match layout.method.winograd_side() {
            Some(side) => ((side as u32 + 2).pow(2), 1),
            None if reads_rows => (height, width),
            None => (height * width, 1),
        };
        (layout.runs, layout.run_steps) = (runs, (run_taps * depth).div_ceil(dot.depth() as u32));
        if dot == Dot::OCTETS {
            layout.run_steps = layout.run_steps.next_multiple_of(2);
        }
        if layout.method == Method::DENSE {
            layout.step_words = thin::step_words(usual, &layout);
        }
        layout
    }

    fn cut_panels(&mut self, group_outputs: u32, widest: u32) {
        self.group_vectors = group_outputs.div_ceil(self.lanes);
        self.panel_vectors = widest.min(self.group_vectors).max(1);
        self.group_panels = self.group_vectors.div_ceil(self.panel_vectors);
    }

    /// If it is a matrix of floats in plain panels, the lanes of each but the last.
    pub fn matrix_panel(&self) -> Option<u32> {
        let Filter { height, width, groups, .. } = self.filter;
        let is_plain = (self.method, self.dot, self.step_words) == (Method::DENSE, Dot::FLOATS, 1);
        (is_plain && [height, width, groups] == [1; 3]).then_some(self.widest() as u32)
    }

    /// The size of the packed filter.
    pub fn bytes(&self) -> u64 {
        let vectors = u64::from(self.group_vectors) * self.groups() as u64;
        vectors.saturating_mul(self.vector_bytes())
    }

    /// About how many dot instructions one output pixel takes the time of. Finishing a vector counts as four.
    pub fn pixel_cost(&self) -> u64 {
        let words = self.step_words.min(self.lanes / self.filter.outputs.max(1)).max(1);
        let steps = u64::from(self.runs) * u64::from(self.run_steps.div_ceil(words));
        let stacking = if self.method == Method::DEPTHWISE { 4 } else { 0 };
        u64::from(self.group_vectors) * self.groups() as u64 * (steps + stacking + 4)
    }

    /// The bytes of a panel for each of its vectors.
    pub(super) fn vector_bytes(&self) -> u64 {
        // A mask rounds up to a power of two quicker than a division.
        let spare = u64::from(self.step_words) - 1;
        let run_rows = (u64::from(self.run_steps) + spare) & !spare;
        let steps = (u64::from(self.runs) * run_rows + 1) * u64::from(self.passes) - 1;
        let lane = 4 * self.dot.header_words() as u64 + steps * self.dot.weight_bytes() as u64;
        lane * u64::from(self.lanes)
    }

    /// The taps in a run of a dense layout: a row of the filter, or one.
    pub(super) fn run_taps(&self) -> usize {
        if self.runs == self.filter.height { self.filter.width as usize } else { 1 }
    }

    /// The ranges of output channels that no panel crosses.
    fn groups(&self) -> usize {
        if self.method == Method::DEPTHWISE { 1 } else { self.filter.groups as usize }
    }

    /// The lanes of the first panel, which no other exceeds.
    pub(super) fn widest(&self) -> usize {
        (self.panel_vectors * self.lanes) as usize
    }

    pub(super) fn panel_count(&self) -> usize {
        self.groups() * self.group_panels as usize
    }

    #[inline]
    pub(super) fn panel(&self, index: usize) -> Panel {
        let (lanes, per_group) = (self.lanes as usize, self.group_panels as usize);
        let (group, index, outputs) = match self.groups() {
            1 => (0, index, self.filter.outputs as usize),
            _ => (index / per_group, index % per_group, self.filter.group_outputs()),
        };
        let before = index * self.panel_vectors as usize;
        let vectors =
            (self.panel_vectors as usize).min((self.group_vectors as usize).saturating_sub(before));
        let end = outputs.min((before + vectors) * lanes);
        // The last depthwise panel overlaps the one before it, so that it too fills its vectors.
        let start = match self.method {
            Method::DEPTHWISE => end.saturating_sub(vectors * lanes),
            _ => before * lanes,
        };
        let (first, size) =
            (group * self.group_vectors as usize + before, self.vector_bytes() as usize);
        Panel {
            channels: group * outputs + start..group * outputs + end,
            group,
            vectors,
            bytes: first * size..(first + vectors) * size,
        }
    }
}
