//! How a packed filter lies in memory. Nothing here depends on the size of the input.

use super::Filter;
use crate::InstructionSet;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;

/// What a convolution computes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// Floats.
    F32,
    /// Bytes.
    Bytes {
        /// Whether the filter's zero point is the middle of its type's range: 0 for `i8`, 128 for `u8`.
        centered_filter: bool,
    },
}

/// The instruction that multiplies and adds, which decides the form of both its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Dot(u32);

impl Dot {
    /// One product of floats in each lane.
    pub const FLOATS: Self = Self(0);
    /// Two products of 16-bit values, with weights stored as bytes.
    pub const PAIRS: Self = Self(1);
    /// Two products of 16-bit values, with weights stored so.
    pub const WIDE_PAIRS: Self = Self(2);
    /// Four products of an unsigned and a signed byte.
    pub const QUADS: Self = Self(3);

    /// The products in a lane.
    pub const fn depth(self) -> usize {
        match self {
            Self::FLOATS => 1,
            Self::QUADS => 4,
            _ => 2,
        }
    }

    /// The bytes of one staged input value. A lane's worth is always a word of four bytes.
    pub const fn value_bytes(self) -> usize {
        4 / self.depth()
    }

    /// The bytes of one lane's weights.
    pub const fn weight_bytes(self) -> usize {
        if matches!(self, Self::PAIRS) { 2 } else { 4 }
    }
}

/// What a layout needs to know of an instruction set.
#[derive(Clone, Copy, Debug)]
pub(super) struct Registers {
    pub lanes: u32,
    pub has_quads: bool,
}

impl From<InstructionSet> for Registers {
    fn from(instruction_set: InstructionSet) -> Self {
        match instruction_set {
            InstructionSet::Reference | InstructionSet::Portable => {
                Self { lanes: 4, has_quads: false }
            }
            InstructionSet::Avx2 => Self { lanes: 8, has_quads: false },
            InstructionSet::Avx512Vnni => Self { lanes: 16, has_quads: true },
        }
    }
}

/// The vectors across the widest panel: six rows of them fill three quarters of the registers.
pub(super) const fn widest_panel(lanes: usize) -> usize {
    if lanes == 16 { 4 } else { 2 }
}

/// A filter as panels of neighbouring output channels, each one, two or four vectors wide.
///
/// A panel starts with one word per channel to begin its sums with and, for integers, two for its scale. Then comes
/// one row of weights for each step of the dot instruction. Steps come in runs whose inputs lie side by side, and zero
/// weights fill the last step of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    /// The filter before packing.
    pub filter: Filter,
    pub(super) dot: Dot,
    pub(super) lanes: u32,
    /// The taps in a run: a row of the filter, or one.
    pub(super) run_taps: u32,
}

/// Neighbouring output channels that are summed together.
#[derive(Clone, Debug)]
pub(super) struct Panel {
    /// The output channels. They may leave lanes of the last vector unused.
    pub channels: Range<usize>,
    /// Their group, which is 0 in a depthwise layout.
    pub group: usize,
    pub vectors: usize,
    /// Its place in the packed filter.
    pub bytes: Range<usize>,
}

impl Layout {
    /// The layout for an instruction set, given the horizontal distance between taps.
    pub fn new(
        filter: Filter,
        dilation: u32,
        numbers: Numbers,
        instruction_set: InstructionSet,
    ) -> Self {
        Self::for_registers(filter, dilation, numbers, instruction_set.into())
    }

    pub(super) fn for_registers(
        filter: Filter,
        dilation: u32,
        numbers: Numbers,
        registers: Registers,
    ) -> Self {
        let mut layout = Self { filter, dot: Dot::FLOATS, lanes: registers.lanes, run_taps: 1 };
        if layout.is_depthwise() || (dilation == 1 && filter.groups == 1) {
            layout.run_taps = filter.width.max(1);
        }
        layout.dot = match numbers {
            Numbers::F32 => Dot::FLOATS,
            Numbers::Bytes { centered_filter: true } if registers.has_quads => Dot::QUADS,
            Numbers::Bytes { centered_filter: true } if !layout.is_depthwise() => Dot::PAIRS,
            Numbers::Bytes { .. } => Dot::WIDE_PAIRS,
        };
        layout
    }

    /// The size of the packed filter.
    pub fn bytes(&self) -> u64 {
        let channels =
            self.sections() as u64 * (self.section_vectors() as u64 * u64::from(self.lanes));
        let weights = (self.runs() * self.run_steps()) as u64 * self.dot.weight_bytes() as u64;
        channels.saturating_mul(self.header_bytes() as u64 + weights)
    }

    /// Whether each lane reads an input channel of its own, and not the same one as the others.
    pub(super) fn is_depthwise(&self) -> bool {
        self.filter.depth == 1 && self.filter.groups > 1
    }

    pub(super) fn runs(&self) -> usize {
        self.filter.height as usize * (self.filter.width / self.run_taps) as usize
    }

    pub(super) fn run_steps(&self) -> usize {
        (self.run_taps as usize * self.filter.depth as usize).div_ceil(self.dot.depth())
    }

    /// The bytes before a panel's weights, per lane.
    pub(super) fn header_bytes(&self) -> usize {
        if self.dot == Dot::FLOATS { 4 } else { 12 }
    }

    /// The number of ranges of output channels that no panel crosses.
    fn sections(&self) -> usize {
        if self.is_depthwise() { 1 } else { self.filter.groups as usize }
    }

    fn section_vectors(&self) -> usize {
        (self.filter.outputs as usize / self.sections()).div_ceil(self.lanes as usize)
    }

    /// The lanes of the first panel, which no other exceeds.
    pub(super) fn widest(&self) -> usize {
        let lanes = self.lanes as usize;
        widest_panel(lanes).min(self.section_vectors()) * lanes
    }

    pub(super) fn panel_count(&self) -> usize {
        let (vectors, widest) = (self.section_vectors(), widest_panel(self.lanes as usize));
        self.sections() * (vectors / widest + (vectors % widest).count_ones() as usize)
    }

    pub(super) fn panels(&self) -> impl Iterator<Item = Panel> + Clone {
        let (lanes, section) =
            (self.lanes as usize, self.filter.outputs as usize / self.sections());
        let lane_bytes =
            self.header_bytes() + self.runs() * self.run_steps() * self.dot.weight_bytes();
        let (mut group, mut channel, mut offset) = (0, 0, 0);
        (0..self.panel_count()).map(move |_| {
            group += usize::from(channel == (group + 1) * section);
            let left = (group + 1) * section - channel;
            let mut vectors = widest_panel(lanes);
            while (vectors - 1) * lanes >= left {
                vectors /= 2;
            }
            let channels = channel..channel + left.min(vectors * lanes);
            let bytes = offset..offset + vectors * lanes * lane_bytes;
            (channel, offset) = (channels.end, bytes.end);
            Panel { channels, group, vectors, bytes }
        })
    }
}
