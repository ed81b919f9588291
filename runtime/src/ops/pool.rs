//! Pooling over windows of any rank.

use alloc::vec::Vec;

use flexlite_kernels::activation::Activation;
use flexlite_kernels::pooling;
use flexlite_kernels::window::{Axis, Padding};
use half::{bf16, f16};

use super::fold::{Folding, Reduction, Windows};
use super::reduce::sum;
use crate::shape::{self, Shape};
use crate::steps::pool::{self as steps, ImageWindows};
use crate::{ElementType, Op, Operand, Planner, Result, ensure, invalid, kernel, with_element};

/// A window along one axis, before the length of that axis is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The number of taps.
    pub size: i64,
    /// The distance between positions.
    pub stride: i64,
    /// The distance between taps.
    pub dilation: i64,
    /// How far it may reach outside the input.
    pub padding: Padding,
}

impl Window {
    /// Leaves its axis as it is.
    pub const POINT: Self = Self { size: 1, stride: 1, dilation: 1, padding: Padding::Valid };

    /// The window laid over an axis of this length.
    pub fn over(self, length: usize) -> Result<Axis> {
        let Self { size, stride, dilation, padding } = self;
        let checked = |value: i64| u32::try_from(value).ok();
        let axis = || {
            Axis::new(length as u32, checked(size)?, checked(stride)?, checked(dilation)?, padding)
        };
        axis().ok_or_else(|| {
            invalid!("a window cannot have size {size}, stride {stride} and dilation {dilation}")
        })
    }
}

/// Lays one window over each axis of `input`, and gives the shape of the results too.
pub(super) fn lay_over(windows: &[Window], input: &Operand) -> Result<(Windows, Shape)> {
    ensure!(windows.len() == input.rank(), "expected {} axes, not {input}", windows.len());
    let axes = windows.iter().zip(&input.shape).map(|(window, &length)| window.over(length));
    let axes: Windows = axes.collect::<Result<_>>()?;
    let shape = axes.iter().map(|axis| axis.output as usize).collect();
    Ok((axes, shape))
}

/// What a pool makes of the taps of a window that are inside the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// Their mean. Integers round to nearest, with ties away from zero.
    Average,
    /// The largest that is not NaN.
    Max,
    /// The root of their mean square.
    RootMeanSquare,
}

/// Pools its input. Quantised values keep their scale.
pub struct Pool {
    /// What it makes of each window.
    pub pooling: Pooling,
    /// One for each axis, the batch and the channels included.
    pub windows: Vec<Window>,
    /// Bounds on the results.
    pub activation: Activation,
}

impl Op for Pool {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let (windows, shape) = &lay_over(&self.windows, &input)?;
        let output = node.output(0, input.element, shape)?;
        if super::micro::pool(node, self.pooling, windows, [&input, &output])? {
            return activate(node, self.activation, &output);
        }
        // A pass for each axis shares work among windows that overlap, which pays for wide pixels.
        let is_wide = shape.last().is_some_and(|&channels| channels >= 32);
        let overlaps = windows.iter().any(|axis| axis.size > axis.stride);
        let kernel = match (self.pooling, input.element) {
            (Pooling::Max, _) if is_wide && overlaps => None,
            (Pooling::Max, ElementType::F32) => Some(kernel!(steps::small_max)),
            (Pooling::Max, ElementType::I8) => Some(kernel!(steps::small_max_bytes::<true>)),
            (Pooling::Max, ElementType::U8) => Some(kernel!(steps::small_max_bytes::<false>)),
            (Pooling::Average, ElementType::F32) => Some(kernel!(steps::small_average)),
            _ => None,
        };
        match self.pooling {
            _ if let Some((kernel, small)) = kernel.zip(small_windows(node, windows)) => {
                node.emit(kernel, &small, &[input.storage], &[output.storage])?;
            }
            Pooling::Max => {
                let folding = Folding { reduction: Reduction::Max, windows, is_finite: true };
                folding.emit(node, &input, &output)?;
            }
            Pooling::Average => {
                let sums = sum(node, &input, windows)?;
                average(node, windows, &sums, &output)?;
            }
            Pooling::RootMeanSquare => {
                input.expect_element(ElementType::F32)?;
                let sums = node.temporary(input.element, shape)?;
                let reduction = Reduction::SumOfSquares;
                Folding { reduction, windows, is_finite: false }.emit(node, &input, &sums)?;
                average(node, windows, &sums, &output)?;
                node.emit(kernel!(steps::square_root), &(), &[], &[output.storage])?;
            }
        }
        activate(node, self.activation, &output)
    }
}

/// The windows for a pool in one pass, if they suit one and the target has vectors for it.
fn small_windows(node: &Planner, windows: &[Axis]) -> Option<pooling::Windows> {
    let [batch, spatial @ .., channels] = windows else { return None };
    let mut axes = [Axis::pointwise(1); 3];
    axes[3usize.checked_sub(spatial.len())?..].copy_from_slice(spatial);
    let small = pooling::Windows { axes, channels: channels.input };
    let are_kept = [batch, channels].iter().all(|axis| **axis == Axis::pointwise(axis.input));
    (are_kept && node.target().instruction_set.has_vectors() && small.are_small()).then_some(small)
}

/// Emits the step that divides the sum of each window by the number of its taps inside the input.
pub fn average(
    node: &mut Planner,
    windows: &[Axis],
    sums: &Operand,
    means: &Operand,
) -> Result<()> {
    let kernel = match sums.element {
        ElementType::F64 => kernel!(steps::average::<f64, f64>),
        ElementType::F32 => {
            with_element!(means.element, [f32, f16, bf16], |T| kernel!(steps::average::<f32, T>))?
        }
        _ => with_element!(means.element, [i8, u8, i16], |T| kernel!(steps::rounded_average::<T>))?,
    };
    if means.count() == 0 {
        return Ok(());
    }
    let taps_at_ends = |axis: &Axis| [0, axis.output - 1].map(|end| axis.taps(end as usize).len());
    let is_uniform =
        |axis: &Axis| axis.output == 1 || taps_at_ends(axis) == [axis.size as usize; 2];
    let uneven = windows.iter().rposition(|axis| !is_uniform(axis)).map_or(0, |last| last + 1);
    let (leading, trailing) = windows.split_at(uneven);
    let taps = trailing.iter().map(|axis| axis.taps(0).len() as u32).product::<u32>();
    let leading = node.data(leading);
    node.emit(kernel, &taps, &[sums.storage, leading], &[means.storage])
}

fn activate(node: &mut Planner, activation: Activation, output: &Operand) -> Result<()> {
    if activation == Activation::NONE {
        return Ok(());
    }
    let mut bounds = [activation.min, activation.max];
    if output.is_quantized() {
        let quantized = output.bounds(activation)?;
        if quantized == output.element.limits()? {
            return Ok(());
        }
        bounds = [quantized.min as f32, quantized.max as f32];
    }
    let kernel = with_element!(output.element, [f32, i8, u8, i16], |T| kernel!(steps::clamp::<T>))?;
    node.emit(kernel, &bounds, &[], &[output.storage])
}

/// Max pooling of float images, with a second float output that says which tap of each window won.
pub struct MaxPoolWithTaps {
    /// Along the height and the width.
    pub windows: [Window; 2],
    /// Bounds on the maxima.
    pub activation: Activation,
}

impl Op for MaxPoolWithTaps {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        input.expect_element(ElementType::F32)?;
        let [batch, height, width, channels] = input.sizes()?;
        let (rows, columns) = (self.windows[0].over(height)?, self.windows[1].over(width)?);
        let shape = [batch, rows.output as usize, columns.output as usize, channels];
        let maxima = node.output(0, input.element, &shape)?;
        let outputs = [maxima.storage, node.output(1, input.element, &shape)?.storage];
        let windows = ImageWindows { rows, columns, channels: channels as u32 };
        node.emit(kernel!(steps::max_with_tap), &windows, &[input.storage], &outputs)?;
        activate(node, self.activation, &maxima)
    }
}

/// Undoes [`MaxPoolWithTaps`], whose outputs are its inputs. An image grows by the window's size.
pub struct MaxUnpool {
    /// Along the height and the width. Any overhang is split evenly, whatever their padding says.
    pub windows: [Window; 2],
}

impl Op for MaxUnpool {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, taps) = (node.input(0)?, node.input(1)?);
        input.expect_element(ElementType::F32)?;
        taps.expect_element(ElementType::F32)?;
        taps.expect_shape(&input.shape)?;
        let [batch, height, width, channels] = input.sizes()?;
        let grow = |window: Window, length: usize| -> Result<Axis> {
            let axis = window.over(shape::size(window.size.saturating_mul(length as i64))?)?;
            let reach =
                length.saturating_sub(1) as u64 * u64::from(axis.stride) + u64::from(axis.size);
            ensure!(reach <= i32::MAX as u64, "stride {} is too long", axis.stride);
            let padding = (reach as u32).saturating_sub(axis.input) / 2;
            Ok(Axis { output: length as u32, padding, ..axis })
        };
        let (rows, columns) = (grow(self.windows[0], height)?, grow(self.windows[1], width)?);
        let shape = [batch, rows.input as usize, columns.input as usize, channels];
        let output = node.output(0, input.element, &shape)?;
        let windows = ImageWindows { rows, columns, channels: channels as u32 };
        node.emit(
            kernel!(steps::unpool),
            &windows,
            &[input.storage, taps.storage],
            &[output.storage],
        )
    }
}
