//! Kernels for microcontrollers, which have few registers, little RAM and weights in flash.
//!
//! A layer works on a [`Band`] of rows, and may write over its input. It copies each input pixel once into a *strip*,
//! where every window is contiguous and has its padding. So a [`Kernel`] only multiplies runs of values by packed
//! weights. Each piece of assembly has a twin in plain Rust, which other processors run with the `emulation` feature.

pub mod add;
mod dense;
mod depthwise;
pub mod dsp;
mod emulation;
pub mod floats;
pub mod helium;
mod images;
mod layer;
#[cfg(all(target_arch = "arm", target_os = "none", any(feature = "dsp", feature = "helium")))]
pub(crate) mod matvec;
mod pack;
pub mod plain;
pub mod pool;
mod rescale;
mod strip;
pub mod tuned;

pub use dense::dense;
pub use depthwise::depthwise;
pub use images::{Band, Cells, Images, PIECES};
pub use layer::{Layer, Numbers};
pub use pack::{Format, Shape, Weights};

use crate::number::Convert;

/// Whether this build runs every core's kernels, in plain Rust.
const IS_EMULATED: bool = cfg!(feature = "emulation");

/// Windows at equal distances, to be multiplied by some panels of weights. Distances are in bytes.
pub struct Job<'a> {
    layer: &'a Layer,
    weights: *const u8,
    /// At least one.
    panels: usize,
    windows: *const u8,
    step: usize,
    /// At least one.
    count: usize,
    output: *mut u8,
    pitch: usize,
    /// For a dense kernel, the space that its [`Shape`] asks for.
    work: *mut u8,
    /// For a depthwise kernel, the distance between the strips of its panels, and the channels in all of them.
    strip_bytes: usize,
    channels: usize,
}

impl Job<'_> {
    /// The window and the output of each pixel of a tile. A short tile repeats its last pixel.
    #[inline(always)]
    fn tile<const PIXELS: usize>(&self, first: usize) -> [(*const u8, *mut u8); PIXELS] {
        let mut pixel = (
            self.windows.wrapping_add(first * self.step),
            self.output.wrapping_add(first * self.pitch),
        );
        let mut tile = [pixel; PIXELS];
        for (index, entry) in tile.iter_mut().enumerate().skip(1) {
            if first + index < self.count {
                pixel = (pixel.0.wrapping_add(self.step), pixel.1.wrapping_add(self.pitch));
            }
            *entry = pixel;
        }
        tile
    }
}

/// The innermost loops of a layer.
pub trait Kernel {
    /// The core that it is for.
    type Core: Core;
    /// Its tile, and how its weights are packed.
    const SHAPE: Shape;

    /// Writes the results of whole panels for each window, or in a depthwise layer those of the job's channels.
    ///
    /// # Safety
    /// The core is built. The weights have this shape, and the windows can be read up to the layer's padded depth.
    unsafe fn run(job: &Job);

    /// For a depthwise kernel, puts `channels` values of each cell into the strips of their panels.
    ///
    /// # Safety
    /// The core is built, and the cells and the strips exist.
    unsafe fn spread(_cells: Cells, _channels: usize, _strip_bytes: usize) {}
}

/// The type of a quantised activation.
pub trait Integer: Convert + Into<i32> {
    /// Whether it is `u8`.
    const IS_UNSIGNED: bool = false;
}

impl Integer for i8 {}
impl Integer for i16 {}
impl Integer for u8 {
    const IS_UNSIGNED: bool = true;
}

/// A kind of processor. The provided methods specify those that a core replaces with its own instructions.
pub trait Core {
    /// Whether this build can run its kernels. If not, only their names and their packing are there.
    const IS_BUILT: bool;
    /// The values that [`sums`](Self::sums) takes at a time.
    const DEPTH: usize;

    /// The wrapping products of a window with four channels, whose weights take turns in blocks of the core's depth.
    ///
    /// # Safety
    /// There are this many blocks of both, and at least one.
    #[inline(always)]
    unsafe fn sums<V: Integer>(window: *const V, weights: *const i8, blocks: usize) -> [i32; 4] {
        let mut sums = [0i32; 4];
        for block in 0..blocks {
            for index in 0..Self::DEPTH {
                // SAFETY: the block exists.
                let value: i32 = unsafe { *window.add(block * Self::DEPTH + index) }.into();
                for (channel, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: the same.
                    let weight =
                        unsafe { *weights.add((4 * block + channel) * Self::DEPTH + index) };
                    *sum = sum.wrapping_add(value * i32::from(weight));
                }
            }
        }
        sums
    }

    /// The products of four windows with four channels. `panel` starts with the bias.
    ///
    /// # Safety
    /// Each window has `depth` values, which is not zero, and the panel one more row.
    #[inline(always)]
    unsafe fn float_sums(
        windows: [*const f32; 4],
        panel: *const [f32; 4],
        depth: usize,
    ) -> [[f32; 4]; 4] {
        // SAFETY: the caller's promise.
        unsafe { floats::float_sums(windows, panel, depth) }
    }

    /// Copies 16 bytes of each cell.
    ///
    /// # Safety
    /// They exist, and there is at least one cell.
    #[inline(always)]
    unsafe fn copy_16(cells: Cells) {
        // SAFETY: the caller's promise.
        unsafe { cells.copy_as::<u128>() }
    }

    /// Raises each of `most` to the value beside it.
    #[inline(always)]
    fn raise(most: &mut [i8], values: &[i8]) {
        pool::raise(most, values);
    }

    /// Adds `count` pairs, saturated. The output may be one of the inputs.
    ///
    /// # Safety
    /// All three have that many bytes.
    #[inline(always)]
    unsafe fn add(
        sum: &add::ByteSum,
        [finer, coarser]: [*const i8; 2],
        output: *mut i8,
        count: usize,
    ) {
        let sum = *sum;
        for index in 0..count {
            // SAFETY: the caller's promise.
            unsafe { *output.add(index) = sum.apply(*finer.add(index), *coarser.add(index)) }
        }
    }
}

/// The core of [`InstructionSet::Scalar`](crate::InstructionSet::Scalar).
pub struct Scalar;

impl Core for Scalar {
    const IS_BUILT: bool = IS_EMULATED || cfg!(target_os = "none");
    const DEPTH: usize = 4;
}
