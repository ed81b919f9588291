//! Convolutions. Floats of up to 32 bits go to the runtime's tuned forms. For other types, the
//! windows are gathered and multiplied as matrices.

use alloc::vec::Vec;

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::F32;
use flexlite_runtime::ops::conv::{Convolution, FilterOrder, Slide, Sweep};
use flexlite_runtime::ops::conv::{Regrouped, RegroupedInputs, WeightOrder};
use flexlite_runtime::ops::elementwise::Cast;
use flexlite_runtime::ops::pad::{self, MirrorPad};
use flexlite_runtime::ops::view::{View, shape_input};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Form, Planner, Result, TensorId, TensorInfo, invalid};

use super::steps::Windows;
use super::{einsum, windows};
use crate::ops::compose::{Compose, planned};

/// The kinds of convolution, by their filters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `[height, width, inputs, outputs]`.
    Image,
    /// `[height, width, channels, multiplier]`.
    Depthwise,
    /// `[depth, height, width, inputs, outputs]`.
    Volume,
}

/// One convolution of a graph.
#[derive(Clone)]
pub(super) struct Layer {
    pub kind: Kind,
    pub slides: Vec<Slide>,
    /// The tensors that hold the shapes of its input and its filter.
    pub shapes: [TensorId; 2],
}

/// The shapes of a [`Layer`]. Those that are `grouped` have a letter for each axis: `p` for output
/// pixels, `t` for taps, `g` for groups, and `i` and `o` for the input and output channels of one.
pub(super) struct Sizes {
    pub windows: Windows,
    pub input: Shape,
    pub filter: Shape,
    pub output: Shape,
    /// `tigo`.
    pub grouped_filter: [usize; 4],
    /// `pgo`.
    pub grouped_output: [usize; 3],
}

impl Sizes {
    fn new(kind: Kind, slides: &[Slide], input: Shape, filter: Shape) -> Result<Self> {
        let rank = slides.len();
        let misfit =
            || invalid!("an input of shape {input:?} does not fit a filter of shape {filter:?}");
        let Some((taps, &[inputs, outputs])) = filter.split_at_checked(rank) else {
            return Err(misfit());
        };
        shape::element_count(&filter)?;
        let (windows, mut output) = windows::lay_over(&windows::of_filter(slides, taps), &input)?;
        let channels = input[rank + 1];
        let (inputs, groups, outputs) = match kind {
            Kind::Depthwise if channels == inputs => (1, channels, outputs),
            _ if channels == inputs => (inputs, 1, outputs),
            Kind::Image
                if channels > 0
                    && channels.is_multiple_of(inputs)
                    && outputs.is_multiple_of(channels / inputs) =>
            {
                (inputs, channels / inputs, outputs / (channels / inputs))
            }
            _ => return Err(misfit()),
        };
        output[rank + 1] = groups * outputs;
        shape::element_count(&output)?;
        let grouped_filter = [taps.iter().product(), inputs, groups, outputs];
        let grouped_output = [output[..=rank].iter().product(), groups, outputs];
        Ok(Self { windows, input, filter, output, grouped_filter, grouped_output })
    }
}

impl Layer {
    pub fn new(node: &KernelNode, kind: Kind, shapes: [TensorId; 2]) -> Result<Self> {
        Ok(Self { kind, slides: slides(node, kind)?, shapes })
    }

    /// A form that plans with the layer's sizes. Its last two inputs are the layer's `shapes`.
    pub fn form(&self, plan: fn(&mut Planner, &Sizes) -> Result<()>) -> Form {
        let Self { kind, slides, .. } = self.clone();
        planned(move |node| {
            let last = node.input_count() - 1;
            let (input, filter) = (shape_input(node, last - 1)?, shape_input(node, last)?);
            plan(node, &Sizes::new(kind, &slides, input, filter)?)
        })
    }

    /// The inputs for a [`form`](Self::form) of one tensor.
    pub fn with(&self, tensor: TensorId) -> [TensorId; 3] {
        [tensor, self.shapes[0], self.shapes[1]]
    }

    /// The windows of the input, as `ptgi`.
    pub fn patches(&self, node: &mut KernelNode, input: TensorId) -> TensorId {
        let gather = self.form(|node, sizes| {
            let (input, [taps, inputs, groups, _]) = (node.input(0)?, sizes.grouped_filter);
            let shape = [sizes.grouped_output[0], taps, groups, inputs];
            let axes = &sizes.windows.axes[5 - input.rank()..];
            let zero = View::zero(node, input.element);
            pad::patches(node, &input, axes, &zero)?.into_output(node, 0, &shape)
        });
        node.apply(gather, &self.with(input))
    }

    /// The filter, as `tigo`.
    pub fn grouped_filter(&self, node: &mut KernelNode, filter: TensorId) -> TensorId {
        let group = self.form(|node, sizes| reshape(node, &sizes.grouped_filter));
        node.apply(group, &self.with(filter))
    }
}

/// Makes the first input the output, in this shape.
pub(super) fn reshape(node: &mut Planner, shape: &[usize]) -> Result<()> {
    let input = node.input(0)?;
    node.alias(0, input.element, shape, &input)
}

fn slides(node: &KernelNode, kind: Kind) -> Result<Vec<Slide>> {
    windows::slides(node.op, if kind == Kind::Volume { 3 } else { 2 }, "dilations")
}

pub(super) fn lower(node: &mut KernelNode, kind: Kind) -> Result<()> {
    convolve(node, kind, node.input(0)?, node.input(1)?)
}

/// Computes the op's output as a convolution. The op's attributes say how the filter moves.
pub fn convolve(
    node: &mut KernelNode,
    kind: Kind,
    input: TensorId,
    filter: TensorId,
) -> Result<()> {
    let (input, filter) = (node.widen(input), node.widen(filter));
    if node.info(input).element != F32 {
        let shapes = [node.shape_of(input), node.shape_of(filter)];
        let layer = Layer::new(node, kind, shapes)?;
        let operands = [layer.patches(node, input), layer.grouped_filter(node, filter)];
        let sums = einsum::contract(node, "ptgi,tigo->pgo", &operands)?;
        let ungroup = layer.form(|node, sizes| reshape(node, &sizes.output));
        return node.finish(0, ungroup, &layer.with(sums));
    }
    let slides = slides(node, kind)?;
    let order = match kind {
        Kind::Image => FilterOrder::OutputsLast,
        Kind::Depthwise => FilterOrder::DepthwiseByChannel,
        Kind::Volume => {
            let inputs = RegroupedInputs { input, weights: filter, bias: None, output_shape: None };
            return regrouped(node, &slides, WeightOrder::WindowInputsOutputs, inputs);
        }
    };
    let sweep = Sweep::Image { order, slides: [slides[0], slides[1]] };
    node.finish(0, Convolution::from(sweep), &[input, filter])
}

/// Computes the op's output as a transposed or 3-D convolution of `f32`.
pub(super) fn regrouped(
    node: &mut KernelNode,
    slides: &[Slide],
    order: WeightOrder,
    inputs: RegroupedInputs,
) -> Result<()> {
    let output = node.output(0)?;
    if node.info(output).element != F32 {
        node.outputs[0] = node.tensor(F32);
    }
    let (wide, planar) = (node.outputs[0], |sweep| Convolution::from(sweep).into());
    match *slides {
        [down, across] => Regrouped::lower(node, [down, across], order, inputs, planar)?,
        _ => Regrouped::lower(node, [slides[0], slides[1], slides[2]], order, inputs, planar)?,
    }
    if wide != output {
        node.add(Cast, [wide], [output]);
    }
    Ok(())
}

pub(super) fn fused_pad(node: &mut KernelNode) -> Result<()> {
    convolve_mirrored(node, node.input(0)?, node.input(1)?, node.input(2)?)
}

/// [`convolve`] for images that first get mirrored margins, as the op's `mode` says.
pub fn convolve_mirrored(
    node: &mut KernelNode,
    input: TensorId,
    margins: TensorId,
    filter: TensorId,
) -> Result<()> {
    let mode: &str = node.op.get("mode")?;
    let mut padded = TensorInfo::from(node.info(input).element);
    // Knowing the channels lets the convolution pack a constant filter at load.
    if let Some(&[_, _, inputs, _]) = node.info(filter).constant.as_ref().map(|it| it.shape()) {
        padded.stated_shape = Shape::from_slice(&[1, 1, 1, inputs]);
    }
    let mirror = MirrorPad { repeats_edge: mode == "SYMMETRIC" };
    let padded = node.compute(mirror, [input, margins], padded);
    convolve(node, Kind::Image, padded, filter)
}
