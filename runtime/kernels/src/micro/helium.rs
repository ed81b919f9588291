//! Cortex-M with Helium, where `VMLADAVA` adds 16 products to one of the 8 even registers.

#[cfg(all(target_arch = "arm", target_os = "none", feature = "helium"))]
mod native;

use super::{Format, Shape};

/// The core of [`InstructionSet::Helium`](crate::InstructionSet::Helium).
pub struct Helium;

const DEPTH: usize = 8;
const TILE: Shape = Shape {
    format: Format::Lanes,
    is_depthwise: false,
    shares_factors: false,
    size: 1,
    pixels: 2,
    channels: 4,
    depth: 16,
};
const VECTOR: Shape = Shape { pixels: 1, channels: 8, ..TILE };
const DEPTHWISE: Shape = Shape { is_depthwise: true, pixels: 1, ..TILE };

#[cfg(not(all(target_arch = "arm", target_os = "none", feature = "helium")))]
super::tuned::emulate!(Helium);
