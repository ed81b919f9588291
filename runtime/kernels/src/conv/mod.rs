//! Convolutions of NHWC images. Depthwise layers are the case of one input channel per group, and matrix products
//! the case of one tap.
//!
//! [`reference`] specifies the results. The tuned kernels work on filters that [`Layout`] has packed into panels of
//! output channels. They walk the output in blocks ([`Schedule`]), and for each block:
//!
//! 1. stage the input that it needs, padded and in the form that the dot instruction takes;
//! 2. for each panel, sum tiles of a few pixels in registers, reading each row of the window as one run;
//! 3. finish the sums (rescale, clamp, narrow) while they are in the first-level cache.

mod bytes;
mod driver;
mod dynamic_range;
mod floats;
mod layout;
mod pack;
pub mod reference;
mod rescale;
mod schedule;
mod stage;
#[cfg(test)]
mod tests;
mod tile;
mod wide;

pub use bytes::convolve_bytes;
pub use dynamic_range::DynamicRange;
pub use floats::convolve_f32;
pub use layout::{Layout, Numbers};
pub use pack::{pack_bytes, pack_f32};
pub use schedule::Schedule;
pub use wide::{Wide, WideQuantized, WideRounding};

use crate::activation::Bounds;
use crate::rescale::Multiplier;
use crate::window::Axis;
use bytemuck::{Pod, Zeroable};

/// The sizes of a filter, and where its weights lie. Taps are in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Filter {
    /// Output channels, of all groups together.
    pub outputs: u32,
    /// Rows of taps.
    pub height: u32,
    /// Taps in a row.
    pub width: u32,
    /// Input channels of one group.
    pub depth: u32,
    /// How many groups the channels fall into: at least one, and a divisor of `outputs`.
    pub groups: u32,
    /// Elements between the weights of neighbouring output channels.
    pub output_stride: u32,
    /// Elements between the weights of neighbouring taps.
    pub tap_stride: u32,
    /// Elements between the weights of neighbouring input channels.
    pub depth_stride: u32,
}

impl Filter {
    /// One group, stored as `[outputs, height, width, depth]`.
    pub const fn outputs_first(outputs: u32, height: u32, width: u32, depth: u32) -> Self {
        let output_stride = height * width * depth;
        Self {
            outputs,
            height,
            width,
            depth,
            groups: 1,
            output_stride,
            tap_stride: depth,
            depth_stride: 1,
        }
    }

    /// One group, stored as `[height, width, depth, outputs]`.
    pub const fn outputs_last(outputs: u32, height: u32, width: u32, depth: u32) -> Self {
        let tap_stride = depth * outputs;
        Self {
            outputs,
            height,
            width,
            depth,
            groups: 1,
            output_stride: 1,
            tap_stride,
            depth_stride: outputs,
        }
    }

    /// The channels of the input.
    pub fn inputs(&self) -> usize {
        self.depth as usize * self.groups as usize
    }

    /// The output channels of one group.
    pub fn group_outputs(&self) -> usize {
        (self.outputs / self.groups) as usize
    }

    /// The products in one output value.
    pub fn products(&self) -> usize {
        self.height as usize * self.width as usize * self.depth as usize
    }

    /// The number of weights.
    pub fn count(&self) -> usize {
        self.outputs as usize * self.products()
    }

    /// Where the weight of the first input channel lies, for this output channel and tap.
    #[inline]
    fn start(&self, output: usize, tap: usize) -> usize {
        output * self.output_stride as usize + tap * self.tap_stride as usize
    }
}

/// A filter and the images that it slides over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Geometry {
    /// The number of images.
    pub batches: u32,
    /// The vertical axis, whose size is the filter's height.
    pub rows: Axis,
    /// The horizontal axis, whose size is the filter's width.
    pub columns: Axis,
    /// The filter.
    pub filter: Filter,
}

impl Geometry {
    /// The product of a matrix of `rows` rows with a filter of one tap. Each row counts as an image.
    pub const fn matrix(rows: u32, filter: Filter) -> Self {
        Self { batches: rows, rows: Axis::pointwise(1), columns: Axis::pointwise(1), filter }
    }

    /// The number of input values.
    pub fn input_count(&self) -> usize {
        self.batches as usize
            * self.rows.input as usize
            * self.columns.input as usize
            * self.filter.inputs()
    }

    /// The number of output pixels, in all images.
    pub fn pixels(&self) -> usize {
        self.batches as usize * self.rows.output as usize * self.columns.output as usize
    }

    /// The number of output values.
    pub fn output_count(&self) -> usize {
        self.pixels() * self.filter.outputs as usize
    }
}

/// The zero points and the clamp of a quantised convolution, each in the range of its tensor's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Quantized {
    /// The input's zero point.
    pub input_zero: i32,
    /// The filter's zero point.
    pub filter_zero: i32,
    /// The output's zero point.
    pub output_zero: i32,
    /// The clamp on the output.
    pub bounds: Bounds,
    /// What the op's [`Scale`]s hold.
    pub rounding: Rounding,
}

/// How sums are scaled to output values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Rounding(u32);

impl Rounding {
    /// By [`Multiplier::apply`], as in convolutions and BATCH_MATMUL.
    pub const TWICE: Self = Self(0);
    /// By a product of doubles, rounded with ties away from zero, as in FULLY_CONNECTED.
    pub const ONCE: Self = Self(1);
}

/// The factor from a channel's sums to its output values, in the form that its [`Rounding`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Scale([i32; 2]);

impl Scale {
    /// The factor `real`, which is not negative.
    pub fn new(real: f64, rounding: Rounding) -> Self {
        match rounding {
            Rounding::TWICE => bytemuck::cast(Multiplier::from_real(real)),
            _ => bytemuck::cast(real),
        }
    }

    /// The factor, if it was made for [`Rounding::TWICE`].
    #[inline(always)]
    pub fn multiplier(self) -> Multiplier {
        bytemuck::cast(self)
    }

    /// The factor, if it was made for [`Rounding::ONCE`].
    #[inline(always)]
    pub fn real(self) -> f64 {
        bytemuck::cast(self)
    }

    /// Scales a sum.
    #[inline(always)]
    pub fn apply(self, sum: i32, rounding: Rounding) -> i32 {
        match rounding {
            Rounding::TWICE => self.multiplier().apply(sum),
            _ => {
                // Adding a half would carry the largest double below a half up to one.
                let real = f64::from(sum) * self.real();
                (real + 0.5f64.next_down().copysign(real)) as i32
            }
        }
    }
}

/// The entry for `channel` in a list that has one for each channel, one for all, or none, which means zero.
#[inline(always)]
pub fn of_channel<T: Pod>(values: &[T], channel: usize) -> T {
    values.get(channel).or(values.first()).copied().unwrap_or_else(T::zeroed)
}
