//! Greyscale dilation, and the ops that follow which element of each window is the greatest.

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::{F32, U32};
use flexlite_runtime::kernels::lanes::MOST_LANES;
use flexlite_runtime::ops::conv::Slide;
use flexlite_runtime::ops::gather::{gather_rows, locate};
use flexlite_runtime::ops::view::View;
use flexlite_runtime::shape::Shape;
use flexlite_runtime::steps::locate::{Coordinate, Outside};
use flexlite_runtime::{ElementType, Operand, Planner, Result, Storage, kernel, with_element};
use half::{bf16, f16};

use super::pool::Pattern;
use super::steps::{self, Contest, Windows};
use super::windows::{self, lay_over};
use crate::ops::compose::planned;

macro_rules! for_real {
    ($element:expr, $step:ident) => {
        with_element!(
            $element,
            [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64],
            |T| kernel!(steps::$step::<T>)
        )
    };
}

/// The operand of a dilation that a gradient is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Input,
    Filter,
}

/// Whether a tuned kernel takes these windows.
fn is_small(node: &Planner, element: ElementType, windows: &Windows) -> bool {
    element == F32 && node.target().instruction_set.has_vectors() && windows.are_small()
}

/// Emits a step that finds the winner of each window, as an offset into the `target`.
fn winners<'g>(
    node: &mut Planner<'_, 'g>,
    (windows, shape): &(Windows, Shape),
    [input, filter]: [Storage; 2],
    target: Target,
) -> Result<Operand<'g>> {
    let (element, offsets) = (node.input(0)?.element, node.temporary(U32, shape)?);
    let contest = Contest { windows: *windows, names_taps: (target == Target::Filter).into() };
    // With gaps, the corner that wins by default need not be a tap.
    if is_small(node, element, windows) && windows.axes.iter().all(|axis| axis.dilation == 1) {
        node.emit(kernel!(steps::small_winners), &contest, &[input, filter], &[offsets.storage])?;
    } else if offsets.count() > 0 {
        let row = (windows.row_len() as u64 * element.size() as u64).next_multiple_of(64);
        let outputs = [offsets.storage, node.scratch(row * node.target().threads as u64)];
        node.emit(for_real!(element, winners)?, &contest, &[input, filter], &outputs)?;
    }
    Ok(offsets)
}

/// Declares output 0 as the sums of `values` at their `offsets`, which start anew in each of `parts`.
fn route(
    node: &mut Planner,
    values: &Operand,
    offsets: &Operand,
    parts: usize,
    shape: &[usize],
) -> Result<()> {
    values.expect_shape(&offsets.shape)?;
    let (kernel, output) =
        (for_real!(values.element, route)?, node.output(0, values.element, shape)?);
    node.emit(kernel, &(parts as u32), &[values.storage, offsets.storage], &[output.storage])
}

pub fn pool_with_argmax(node: &mut KernelNode) -> Result<()> {
    let (pattern, counts_batch) = (Pattern::new(node, 2)?, node.op.get("include_batch_in_index")?);
    node.lower_to(planned(move |node| {
        let input = node.input(0)?;
        let pooled = pattern.over(node, &input.shape)?;
        let offsets = winners(node, &pooled, [input.storage, Storage::NONE], Target::Input)?;
        gather_rows(node, &input, &offsets, &[], &offsets.shape)?;
        let indices = node.output(1, node.output_info(1)?.element, &offsets.shape)?;
        let kernel = with_element!(indices.element, [i32, i64], |I| kernel!(steps::rebase::<I>))?;
        let parts = if counts_batch { 1 } else { input.shape[0] };
        let params = [parts as u32, input.count() as u32];
        node.emit(kernel, &params, &[offsets.storage], &[indices.storage])
    }))
}

/// Inputs: the input, the maxima and their gradient.
pub fn pool_gradient(node: &mut KernelNode) -> Result<()> {
    let pattern = Pattern::new(node, 2)?;
    node.lower_to(planned(move |node| {
        let (input, gradient) = (node.input(0)?, node.input(2)?);
        let pooled = pattern.over(node, &input.shape)?;
        node.input(1)?.expect_shape(&pooled.1)?;
        if input.count() == 0 {
            return node.output(0, input.element, &input.shape).map(drop);
        }
        let offsets = winners(node, &pooled, [input.storage, Storage::NONE], Target::Input)?;
        route(node, &gradient, &offsets, 1, &input.shape)
    }))
}

/// Inputs: the input, the gradient of the maxima, and their indices.
pub fn pool_gradient_with_argmax(node: &mut KernelNode) -> Result<()> {
    let (pattern, counts_batch) = (Pattern::new(node, 2)?, node.op.get("include_batch_in_index")?);
    node.lower_to(planned(move |node| {
        let (input, gradient, indices) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let (_, shape) = pattern.over(node, &input.shape)?;
        indices.expect_shape(&shape)?;
        let parts = if counts_batch { 1 } else { input.shape[0].max(1) };
        let range = Coordinate::new(input.count() / parts, 1, Outside::FAIL);
        let offsets = Operand { shape, ..locate(node, &indices, indices.count(), &[range])? };
        route(node, &gradient, &offsets, parts, &input.shape)
    }))
}

/// The windows of a dilation's filter over its input.
fn dilation_windows(
    slides: &[Slide],
    input: &Operand,
    filter: &Operand,
) -> Result<(Windows, Shape)> {
    let [height, width, _] = filter.sizes()?;
    filter.expect_shape(&[height, width, input.sizes::<4>()?[3]])?;
    lay_over(&windows::of_filter(slides, &[height, width]), &input.shape)
}

pub fn dilation(node: &mut KernelNode) -> Result<()> {
    let slides = windows::slides(node.op, 2, "rates")?;
    node.lower_to(planned(move |node| {
        let (input, filter) = (node.input(0)?, node.input(1)?);
        let (windows, shape) = dilation_windows(&slides, &input, &filter)?;
        let output = node.output(0, input.element, &shape)?;
        // Each tap is repeated, so that a vector can go on into the next pixels.
        let [height, width, channels] = filter.sizes()?;
        let pixels = 1 + MOST_LANES.div_ceil(channels.max(1));
        let once = View::reshaped(&filter, &[height, width, 1, channels])?;
        let repeated = node.temporary(filter.element, &[height, width, pixels, channels])?;
        once.copy_to(node, &View::of(&repeated))?;
        let kernel = match is_small(node, input.element, &windows) {
            true => kernel!(steps::small_dilate),
            false => for_real!(input.element, dilate)?,
        };
        node.emit(kernel, &windows, &[input.storage, repeated.storage], &[output.storage])
    }))
}

/// Inputs: the input, the filter, and the gradient of the output.
pub fn dilation_gradient(node: &mut KernelNode, target: Target) -> Result<()> {
    let slides = windows::slides(node.op, 2, "rates")?;
    node.lower_to(planned(move |node| {
        let (input, filter, gradient) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let windows = dilation_windows(&slides, &input, &filter)?;
        let offsets = winners(node, &windows, [input.storage, filter.storage], target)?;
        let shape = if target == Target::Filter { &filter.shape } else { &input.shape };
        route(node, &gradient, &offsets, 1, shape)
    }))
}
