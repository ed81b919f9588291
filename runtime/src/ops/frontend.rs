//! The stages of TFLite Micro's fixed-point audio front end, in the order that a sound meets them.

use core::ops::Range;

use flexlite_kernels::real_fft;

use crate::ElementType::{self, I16, I32, U32, U64};
use crate::steps::frontend::{self as steps, GAINS, LOG_SEGMENTS, Subtraction, Transformed};
use crate::{Op, Planner, Result, Storage, ensure, kernel, unsupported, with_element};

/// The input at this position, which must be a vector of this type, and its length.
fn vector(node: &mut Planner, position: usize, element: ElementType) -> Result<(Storage, usize)> {
    let input = node.input(position)?;
    input.expect_element(element)?;
    Ok((input.storage, input.sizes::<1>()?[0]))
}

/// Takes frames and a frame of weights, and gives their products.
pub struct Window {
    /// The fraction bits of the weights: less than 32.
    pub shift: u32,
}

impl Op for Window {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, (weights, len)) = (node.input(0)?, vector(node, 1, I16)?);
        input.expect_element(I16)?;
        ensure!(input.count().is_multiple_of(len), "{input} is not made of frames of {len}");
        let output = node.output(0, I16, &input.shape)?;
        node.emit(kernel!(steps::window), &self.shift, &[input.storage, weights], &[output.storage])
    }
}

/// Takes a frame. Gives it as loud as a shift can make it, and that shift.
pub struct AutoScale;

impl Op for AutoScale {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, len) = vector(node, 0, I16)?;
        let outputs = [node.output(0, I16, &[len])?.storage, node.output(1, I32, &[])?.storage];
        node.emit(kernel!(steps::auto_scale), &(), &[input], &outputs)
    }
}

/// A real FFT along the last axis that needs no heap. Each bin is two elements of the samples' type.
#[derive(Clone, Copy)]
pub struct RealFft {
    /// The number of samples. The forward transform pads its input to this.
    pub length: usize,
    /// Whether it turns bins into samples.
    pub is_inverse: bool,
}

impl Op for RealFft {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        /// The twiddles are part of the plan.
        const LONGEST: usize = 1 << 16;
        let length = self.length;
        if length > LONGEST || !real_fft::supports(length) {
            return Err(unsupported!(
                "length {length} is not an even product of 2, 3 and 5, up to {LONGEST}"
            ));
        }
        with_element!(node.input(0)?.element, [i16, i32, f32], |T| self.plan_for::<T>(node)?)
    }
}

impl RealFft {
    fn plan_for<T: Transformed>(&self, node: &mut Planner) -> Result<()> {
        let (input, Self { length, is_inverse }) = (node.input(0)?, *self);
        let mut shape = input.shape.clone();
        let fits = |len| if is_inverse { len == length + 2 } else { len <= length };
        ensure!(
            shape.pop().is_some_and(fits),
            "{input} does not fit a transform of length {length}"
        );
        shape.push(if is_inverse { length } else { length + 2 });
        let mut twiddles = node.budget().vec(length)?;
        twiddles.extend(real_fft::twiddles::<T::Sample>(length, is_inverse));
        let inputs = [input.storage, node.data(&twiddles)];
        let output = node.output(0, input.element, &shape)?.storage;
        if is_inverse {
            let room = node.temporary(input.element, &[length])?.storage;
            node.emit(kernel!(steps::irfft::<T>), &(), &inputs, &[output, room])
        } else {
            node.emit(kernel!(steps::rfft::<T>), &(length as u32), &inputs, &[output])
        }
    }
}

/// Takes a spectrum, and gives the squared magnitude of each bin.
pub struct Energy {
    /// The bins that count. The others give 0.
    pub bins: Range<u32>,
}

impl Op for Energy {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let ((input, len), Range { start, end }) = (vector(node, 0, I16)?, self.bins.clone());
        let count = len / 2;
        ensure!(
            start <= end && end as usize <= count,
            "bins {start} to {end} are not among {count}"
        );
        let output = node.output(0, U32, &[count])?;
        node.emit(kernel!(steps::energy), &[start, end], &[input], &[output.storage])
    }
}

/// Takes energies and the five tables of [`steps::filter_bank`], and gives a sum for each channel.
pub struct FilterBank {
    /// How many channels.
    pub channels: usize,
}

impl Op for FilterBank {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (mut inputs, channels) = ([vector(node, 0, U32)?.0; 6], self.channels);
        for (position, input) in inputs.iter_mut().enumerate().skip(1) {
            let (table, len) = vector(node, position, I16)?;
            ensure!(
                position < 3 || len > channels,
                "input {position} is too short for {channels} channels"
            );
            *input = table;
        }
        let output = node.output(0, U64, &[channels])?;
        node.emit(kernel!(steps::filter_bank), &(), &inputs, &[output.storage])
    }
}

/// Takes channels and the shift that [`AutoScale`] gave. Gives their square roots with it undone.
pub struct SquareRoot;

impl Op for SquareRoot {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let ((input, len), shift) = (vector(node, 0, U64)?, node.input(1)?);
        shift.expect_element(I32)?;
        shift.expect_shape(&[])?;
        let output = node.output(0, U32, &[len])?;
        node.emit(kernel!(steps::square_root), &(), &[input, shift.storage], &[output.storage])
    }
}

/// Takes channels, and as state an estimate of their noise. Gives them less the noise, and the estimate.
pub struct SubtractNoise(pub Subtraction);

impl Op for SubtractNoise {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, state) = (node.input(0)?, node.state(1)?);
        input.expect_element(U32)?;
        input.expect_shape(&state.shape)?;
        let (output, noise) =
            (node.output(0, U32, &state.shape)?, node.output(1, U32, &state.shape)?);
        let outputs = [output.storage, noise.storage, state.storage];
        node.emit(kernel!(steps::subtract_noise), &self.0, &[input.storage], &outputs)
    }
}

/// Takes channels, their noise and a table of gains. Gives each channel relative to its noise.
pub struct ControlGain {
    /// How far to shift the product of a channel and its gain: less than 64.
    pub shift: u32,
}

impl Op for ControlGain {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let ((input, len), (noise, noise_len)) = (vector(node, 0, U32)?, vector(node, 1, U32)?);
        ensure!(noise_len == len, "{len} channels cannot have {noise_len} estimates of noise");
        let (gains, gain_count) = vector(node, 2, I16)?;
        ensure!(gain_count >= GAINS, "expected {GAINS} gains, not {gain_count}");
        let output = node.output(0, U32, &[len])?;
        node.emit(
            kernel!(steps::control_gain),
            &self.shift,
            &[input, noise, gains],
            &[output.storage],
        )
    }
}

/// Takes channels, and gives their natural logarithms.
pub struct Log {
    /// How far to shift the channels left first: less than 32.
    pub shift: u32,
    /// What to multiply the logarithms by.
    pub scale: u32,
}

impl Op for Log {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, len) = vector(node, 0, U32)?;
        let corrections: [u16; LOG_SEGMENTS + 1] = core::array::from_fn(|segment| {
            let fraction = segment as f64 / LOG_SEGMENTS as f64;
            libm::round(65536.0 * (libm::log2(1.0 + fraction) - fraction)) as u16
        });
        let (inputs, output) = ([input, node.data(&corrections)], node.output(0, I16, &[len])?);
        node.emit(kernel!(steps::log), &[self.shift, self.scale], &inputs, &[output.storage])
    }
}
