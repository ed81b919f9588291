//! The gradients of convolutions, with respect to their inputs and their filters.

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::F32;
use flexlite_runtime::kernels::window::{Axis, Padding};
use flexlite_runtime::ops::conv::{Convolution, FilterOrder, Slide, Sweep};
use flexlite_runtime::ops::conv::{RegroupedInputs, WeightOrder};
use flexlite_runtime::ops::fold::{Folding, Reduction};
use flexlite_runtime::ops::pad;
use flexlite_runtime::ops::view::{View, shape_input};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Planner, Result, Tensor, TensorId, TensorInfo, kernel, with_element};

use super::conv::{Kind, Layer, Sizes, regrouped, reshape};
use super::{einsum, pool, steps};
use crate::ops::compose::{Compose, planned};

/// Inputs: the shape of the input, the filter, and the gradient of the output.
pub fn of_input(node: &mut KernelNode, kind: Kind) -> Result<()> {
    let (filter, gradient) = (node.wide_input(1)?, node.wide_input(2)?);
    let (mut input_shape, filter_shape) = (node.input(0)?, node.shape_of(filter));
    if kind == Kind::Image {
        let inputs = [input_shape, filter_shape, node.shape_of(gradient)];
        input_shape = node.apply(planned(complete_shape), &inputs);
    }
    let layer = Layer::new(node, kind, [input_shape, filter_shape])?;
    if node.info(filter).element != F32 {
        let operands = [grouped(node, &layer, gradient), layer.grouped_filter(node, filter)];
        let patches = einsum::contract(node, "pgo,tigo->ptgi", &operands)?;
        let overlap = layer.form(|node, sizes| {
            let patches = node.input(0)?;
            pool::overlap(node, sizes.windows, &patches, sizes.grouped_filter[0], &sizes.input)
        });
        return node.finish(0, overlap, &layer.with(patches));
    }
    if kind == Kind::Depthwise {
        return depthwise_of_input(node, &layer, filter, gradient);
    }
    let output_shape = Some(input_shape);
    let inputs = RegroupedInputs { input: gradient, weights: filter, bias: None, output_shape };
    regrouped(node, &layer.slides, WeightOrder::WindowOutputsInputs, inputs)
}

/// The shape of an image may be given as its height and width alone.
fn complete_shape(node: &mut Planner) -> Result<()> {
    let mut sizes = shape_input(node, 0)?;
    if let ([height, width], [_, _, channels, _], [batch, ..]) =
        (&sizes[..], &shape_input(node, 1)?[..], &shape_input(node, 2)?[..])
    {
        sizes = Shape::from_slice(&[*batch, *height, *width, *channels]);
    }
    let sizes = alloc::vec::Vec::from_iter(sizes.iter().map(|&size| size as i32));
    node.known_output(0, Tensor::from_slice(&[sizes.len()], &sizes, node.budget())?)
}

/// The gradient of the output, as `pgo`.
fn grouped(node: &mut KernelNode, layer: &Layer, gradient: TensorId) -> TensorId {
    let group = layer.form(|node, sizes| {
        node.input(0)?.expect_shape(&sizes.output)?;
        reshape(node, &sizes.grouped_output)
    });
    node.apply(group, &layer.with(gradient))
}

/// The reversed filter slides over the gradient, whose pixels are moved a stride apart.
fn depthwise_of_input(
    node: &mut KernelNode,
    layer: &Layer,
    filter: TensorId,
    gradient: TensorId,
) -> Result<()> {
    let reverse = planned(|node| {
        let filter = node.input(0)?;
        let [height, width, channels, multiplier] = filter.sizes()?;
        let reversed = View::of(&filter).reverse(0).reverse(1).permute(&[0, 1, 3, 2]);
        reversed.into_output(node, 0, &[height, width, multiplier, channels])
    });
    let mut spread = TensorInfo::from(F32);
    // Knowing the channels lets the convolution pack a constant filter at load.
    if let Some(&[_, _, channels, times]) = node.info(filter).constant.as_ref().map(Tensor::shape) {
        spread.stated_shape = Shape::from_slice(&[1, 1, 1, channels * times]);
    }
    let spread = node.compute(layer.form(spread_out), layer.with(gradient), spread);
    let reversed = node.apply(reverse, &[filter]);
    let slides = [0, 1].map(|i| Slide { stride: 1, padding: Padding::Valid, ..layer.slides[i] });
    let sweep = Sweep::Image { order: FilterOrder::OutputsLast, slides };
    node.finish(0, Convolution::from(sweep), &[spread, reversed])
}

fn spread_out(node: &mut Planner, sizes: &Sizes) -> Result<()> {
    let (gradient, mut shape) = (node.input(0)?, sizes.output.clone());
    gradient.expect_shape(&sizes.output)?;
    let axes = || (1..).zip(&sizes.windows.axes[1..]);
    for (position, axis) in axes() {
        shape[position] = axis.input as usize + axis.span() - 1;
    }
    let output = node.output(0, F32, &shape)?;
    let (mut from, mut to) = (View::of(&gradient), View::of(&output));
    View::zero(node, F32).copy_to(node, &to)?;
    for (position, axis) in axes() {
        // Windows that lie wholly in the padding reach no input.
        let (reach, stride, padding) =
            (axis.span() - 1, axis.stride as usize, axis.padding as usize);
        let end = (axis.input as usize + padding).div_ceil(stride).min(axis.output as usize);
        let kept = padding.saturating_sub(reach).div_ceil(stride)..end;
        let place = (kept.start * stride + reach).saturating_sub(padding);
        from = from.narrow(position, kept.start, kept.len());
        to = to.step(position, place, kept.len(), stride as i64);
    }
    from.copy_to(node, &to)
}

/// Inputs: the input, the shape of the filter, and the gradient of the output.
pub fn of_filter(node: &mut KernelNode, kind: Kind) -> Result<()> {
    let (input, gradient) = (node.wide_input(0)?, node.wide_input(2)?);
    let shapes = [node.shape_of(input), node.input(1)?];
    let layer = Layer::new(node, kind, shapes)?;
    let inputs = [input, gradient, shapes[0], shapes[1]];
    if kind == Kind::Depthwise {
        return node.finish(0, layer.form(depthwise_of_filter), &inputs);
    }
    if node.info(input).element == F32 {
        return node.finish(0, layer.form(float_of_filter), &inputs);
    }
    // In this order it is the gradient that gets transposed, which is the smaller.
    let operands = [grouped(node, &layer, gradient), layer.patches(node, input)];
    let sums = einsum::contract(node, "pgo,ptgi->tigo", &operands)?;
    node.finish(0, layer.form(|node, sizes| reshape(node, &sizes.filter)), &layer.with(sums))
}

fn float_of_filter(node: &mut Planner, sizes: &Sizes) -> Result<()> {
    let (input, gradient, mut windows) = (node.input(0)?, node.input(1)?, sizes.windows);
    gradient.expect_shape(&sizes.output)?;
    let (output, zero) = (node.output(0, F32, &sizes.filter)?, View::zero(node, F32));
    let axes = &mut windows.axes[5 - input.rank()..];
    let padded = pad::for_windows(node, &input, axes, &zero)?;
    for (axis, &size) in axes.iter_mut().zip(&padded.shape[1..]) {
        (axis.input, axis.padding) = (size as u32, 0);
    }
    let [_, groups, outputs] = sizes.grouped_output.map(|size| size as u32);
    let params = steps::FilterGradient {
        windows,
        batch: input.shape[0] as u32,
        groups,
        outputs: groups * outputs,
    };
    let inputs = [padded.storage, gradient.storage];
    node.emit(kernel!(steps::filter_gradient), &params, &inputs, &[output.storage])
}

/// Each weight is one dot product, which leaves a matrix kernel nothing to reuse.
fn depthwise_of_filter(node: &mut Planner, sizes: &Sizes) -> Result<()> {
    let (input, gradient) = (node.input(0)?, node.input(1)?);
    gradient.expect_shape(&sizes.output)?;
    let output = node.output(0, input.element, &sizes.filter)?;
    let rows = shape::element_count(&sizes.output[..2])?;
    let by_row = node.temporary(input.element, &[rows, output.count()])?;
    let kernel = with_element!(input.element, [f32, f64], |T| kernel!(steps::correlate::<T>))?;
    let params = steps::Correlation { windows: sizes.windows, multiplier: sizes.filter[3] as u32 };
    node.emit(kernel, &params, &[input.storage, gradient.storage], &[by_row.storage])?;
    let windows = &[Axis::whole(rows as u32), Axis::pointwise(output.count() as u32)];
    Folding { reduction: Reduction::Sum, windows, is_finite: false }.emit(node, &by_row, &output)
}
