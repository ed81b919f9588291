//! Cortex-M with the DSP extension, where `SMLAD` makes two products and there are 14 registers.

#[cfg(all(target_arch = "arm", target_os = "none", feature = "dsp"))]
mod native;

use super::{Format, Shape};

/// The core of [`InstructionSet::Dsp`](crate::InstructionSet::Dsp).
pub struct Dsp;

const DEPTH: usize = 4;
const TILE: Shape = Shape {
    format: Format::Folded,
    is_depthwise: false,
    shares_factors: false,
    size: 1,
    pixels: 3,
    channels: 2,
    depth: 4,
};
const VECTOR: Shape = Shape { pixels: 1, channels: 4, ..TILE };
const DEPTHWISE: Shape = Shape { format: Format::Scaled, is_depthwise: true, depth: 1, ..VECTOR };

#[cfg(not(all(target_arch = "arm", target_os = "none", feature = "dsp")))]
super::tuned::emulate!(Dsp);
