//! Pooling, and those of its gradients that need not know which element won.

use alloc::vec::Vec;

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::activation::Activation;
use flexlite_runtime::kernels::window::{Axis, Padding};
use flexlite_runtime::ops::pool::{Pool, Pooling, Window, average};
use flexlite_runtime::ops::view::shape_input;
use flexlite_runtime::shape::{Ints, Shape};
use flexlite_runtime::{Op, Operand, Planner, Result, TensorId, ensure, kernel, with_element};

use super::steps::{self, Overlap, Windows};
use super::windows::{lay_over, paddings, spatial};
use crate::ops::compose::{Compose, planned};

/// How the windows of a pool are given.
pub struct Pattern {
    paddings: Vec<Padding>,
    /// The sizes and strides for each axis, unless they are the node's last two inputs.
    stated: Option<[Ints; 2]>,
}

impl Pattern {
    /// Reads the attributes of a pool over `rank` axes.
    pub fn new(node: &KernelNode, rank: usize) -> Result<Self> {
        let list = |name| node.op.get::<Vec<i64>>(name).map(Ints::from);
        let stated = match node.op.input_range("ksize") {
            Ok(_) => None,
            Err(_) => Some([list("ksize")?, list("strides")?]),
        };
        Ok(Self { paddings: paddings(node.op, rank)?, stated })
    }

    fn lists(&self, node: &mut Planner) -> Result<[Ints; 2]> {
        let last = node.input_count() - 1;
        self.stated.clone().map_or_else(|| Ok([node.ints(last - 1)?, node.ints(last)?]), Ok)
    }

    fn windows(&self, [sizes, strides]: &[Ints; 2]) -> Result<Vec<Window>> {
        let rank = self.paddings.len();
        let (sizes, strides) =
            (spatial("ksize", sizes, rank, 1)?, spatial("strides", strides, rank, 1)?);
        let window = |axis: usize| {
            let (size, padding) = (sizes[axis], self.paddings[axis]);
            if let Padding::Explicit(before, after) = padding {
                ensure!(
                    i64::from(before.max(after)) < size,
                    "the padding is as wide as the window"
                );
            }
            Ok(Window { size, stride: strides[axis], dilation: 1, padding })
        };
        (0..rank).map(window).collect()
    }

    /// The windows over an input of this shape, and the shape of the results.
    pub fn over(&self, node: &mut Planner, input: &[usize]) -> Result<(Windows, Shape)> {
        lay_over(&self.windows(&self.lists(node)?)?, input)
    }
}

pub fn lower(node: &mut KernelNode, pooling: Pooling, rank: usize) -> Result<()> {
    let pattern = Pattern::new(node, rank)?;
    node.lower_to(planned(move |node| {
        let lists = pattern.lists(node)?;
        let mut windows = alloc::vec![Window::POINT; rank + 2];
        match (&lists[0][..], &lists[1][..]) {
            // TensorFlow also takes the maximum of each run of channels.
            (&[1, 1, 1, size @ (2..)], &[1, _, _, stride])
                if pooling == Pooling::Max && rank == 2 =>
            {
                let channels = node.input(0)?.sizes::<4>()?[3] as i64;
                ensure!(size == stride && channels % size == 0, "windows must tile the channels");
                windows[3] = Window { size, stride, ..Window::POINT };
            }
            _ => windows[1..=rank].copy_from_slice(&pattern.windows(&lists)?),
        }
        Pool { pooling, windows, activation: Activation::NONE }.plan(node)
    }))
}

/// Inputs: the shape of the input, and the gradient of the output.
pub fn average_gradient(node: &mut KernelNode, rank: usize) -> Result<()> {
    let (pattern, inputs) = (Pattern::new(node, rank)?, [node.wide_input(1)?, node.input(0)?]);
    let form = planned(move |node| {
        let (gradient, shape) = (node.input(0)?, shape_input(node, 1)?);
        let (windows, pooled) = pattern.over(node, &shape)?;
        gradient.expect_shape(&pooled)?;
        let [batch, channels] = [shape[0] as u32, windows.channels].map(Axis::pointwise);
        let [depth, height, width] = windows.axes;
        let shares = node.temporary(gradient.element, &pooled)?;
        average(node, &[batch, depth, height, width, channels], &gradient, &shares)?;
        overlap(node, windows, &shares, 1, &shape)
    });
    node.finish(0, form, &inputs)
}

/// Declares output 0 as the sum of all windows, each put back where it lies. `patches` has `taps`
/// pixels for each window: one for each tap, or one for them all.
pub fn overlap(
    node: &mut Planner,
    windows: Windows,
    patches: &Operand,
    taps: usize,
    shape: &[usize],
) -> Result<()> {
    let output = node.output(0, patches.element, shape)?;
    let kernel = with_element!(output.element, [f32, f64, i32], |T| kernel!(steps::overlap::<T>))?;
    node.emit(
        kernel,
        &Overlap { windows, taps: taps as u32 },
        &[patches.storage],
        &[output.storage],
    )
}

/// The op's inputs, with the three tensors that every gradient of a max pool takes widened.
fn gradient_inputs(node: &mut KernelNode) -> Result<Vec<TensorId>> {
    (0..node.inputs.len()).map(|position| node.wide_input(position)).collect()
}

/// Inputs: the input, the maxima and their gradient, which goes to every element that is near one.
pub fn volume_max_gradient(node: &mut KernelNode) -> Result<()> {
    let (pattern, inputs) = (Pattern::new(node, 3)?, gradient_inputs(node)?);
    let form = planned(move |node| {
        let (input, maxima, gradient) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let (windows, pooled) = pattern.over(node, &input.shape)?;
        maxima.expect_shape(&pooled)?;
        gradient.expect_shape(&pooled)?;
        let output = node.output(0, input.element, &input.shape)?;
        let inputs = [input.storage, maxima.storage, gradient.storage];
        node.emit(kernel!(steps::share_among_maxima), &windows, &inputs, &[output.storage])
    });
    node.finish(0, form, &inputs)
}

/// Inputs: the input, the maxima, and values in the shape of the input. Each window gives the value
/// at the first element that equals its maximum.
pub fn second_max_gradient(node: &mut KernelNode, rank: usize) -> Result<()> {
    let (pattern, inputs) = (Pattern::new(node, rank)?, gradient_inputs(node)?);
    let form = planned(move |node| {
        let (input, maxima, values) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let (windows, pooled) = pattern.over(node, &input.shape)?;
        maxima.expect_shape(&pooled)?;
        values.expect_shape(&input.shape)?;
        let output = node.output(0, input.element, &pooled)?;
        let kernel = with_element!(input.element, [f32, f64, i32, i64], |T| {
            kernel!(steps::pick_at_maxima::<T>)
        })?;
        let inputs = [input.storage, maxima.storage, values.storage];
        node.emit(kernel, &windows, &inputs, &[output.storage])
    });
    node.finish(0, form, &inputs)
}
