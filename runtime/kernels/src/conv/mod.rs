//! Convolutions of NHWC images. Depthwise layers are the case of one input channel per group, and matrix products
//! the case of one tap.
//!
//! [`mod@reference`] specifies the results. The tuned kernels work on filters that [`Layout`] has packed into panels of
//! output channels, and each is put together from three parts:
//!
//! - a *source*: floats, bytes or 16-bit values, and the instruction that multiplies them;
//! - a *method* that sums tiles of a few pixels by one panel in registers: dense, depthwise or Winograd's;
//! - a *finish* that turns those sums into outputs before they leave the registers.

mod bytes;
mod dense;
mod depthwise;
mod dynamic_range;
mod finish;
mod floats;
mod layout;
mod octets;
mod pack;
pub mod reference;
mod schedule;
mod source;
#[cfg(test)]
mod tests;
mod thin;
mod tile;
mod wide;
mod winograd;

pub use bytes::ByteLayer;
pub use dynamic_range::DynamicRange;
pub use floats::{Afterwards, FloatFinish, convolve_f32};
pub use layout::{Layout, Numbers};
pub use pack::{pack_bytes, pack_f32};
pub use schedule::{MIN_DOTS_PER_PART, Schedule};
pub use wide::{Wide, WideQuantized, WideRounding};

use crate::Cpu;
use crate::activation::Bounds;
use crate::cpu::Disjoint;
use crate::rescale::Multiplier;
use crate::simd::Simd;
use crate::window::Axis;
use bytemuck::{Pod, Zeroable};
use finish::Finish;
use layout::{Dot, Method};
use source::Source;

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
    pub(crate) fn start(&self, output: usize, tap: usize) -> usize {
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
            _ => round_to_i32(f64::from(sum) * self.real()),
        }
    }
}

/// The nearest integer with ties away from zero, saturated. Unlike a cast, this vectorises.
#[inline(always)]
fn round_to_i32(real: f64) -> i32 {
    // Adding a half would carry the largest double below a half up to one.
    let rounded = real + 0.5f64.next_down().copysign(real);
    let raised = if rounded > f64::from(i32::MIN) { rounded } else { f64::from(i32::MIN) };
    let within = if raised < f64::from(i32::MAX) { raised } else { f64::from(i32::MAX) };
    // SAFETY: it is finite and in range, even if `real` was NaN.
    unsafe { within.to_int_unchecked() }
}

/// Runs a schedule's method on the threads of `cpu`.
fn drive<S: Simd, I: Source<S>, F: Finish<S, I::Vector>>(
    (cpu, simd): (Cpu, S),
    schedule: &Schedule,
    layer: (I, &[u8], &F),
    output: &mut [F::Output],
    scratch: &mut [u8],
) {
    let Schedule { layout, batches, rows, columns, .. } = *schedule;
    let sizes = [rows.output, columns.output, layout.filter.outputs];
    let count = sizes.into_iter().try_fold(batches, u32::checked_mul);
    assert!(count.is_some_and(|count| count as usize == output.len()));
    assert!(layout.dot == I::DOT && layout.lanes as usize == S::LANES);
    if output.is_empty() {
        return;
    }
    let (output, each) = (&Disjoint::new(output), cpu.share_of(scratch));
    cpu.fork(schedule.parts as usize, scratch, each, &|part, parts, scratch| {
        let share = (part, parts, scratch);
        // SAFETY: the output's size is checked above, and `fork` runs each part once.
        simd.enter(
            #[inline(always)]
            move || unsafe {
                match layout.method {
                    Method::DEPTHWISE => depthwise::convolve(simd, schedule, layer, output, share),
                    Method::WINOGRAD_2 if const { matches!(I::DOT, Dot::FLOATS) } => {
                        winograd::convolve::<S, I, F, 2>(simd, schedule, layer, output, share);
                    }
                    Method::WINOGRAD_4 if const { matches!(I::DOT, Dot::FLOATS) } => {
                        winograd::convolve::<S, I, F, 4>(simd, schedule, layer, output, share);
                    }
                    _ if const { I::IS_FOR_DEPTHWISE } => {
                        unreachable!("the layer is not depthwise")
                    }
                    _ => dense::convolve(simd, schedule, layer, output, share),
                }
            },
        );
    });
}

/// The entry for `channel` in a list that has one for each channel, one for all, or none, which means zero.
#[inline(always)]
pub fn of_channel<T: Pod>(values: &[T], channel: usize) -> T {
    values.get(channel).or(values.first()).copied().unwrap_or_else(T::zeroed)
}
