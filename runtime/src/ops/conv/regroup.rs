//! Transposed and 3-D convolutions, as a planar convolution between two moves.
//!
//! A 3-D convolution moves each window of depths into the channels. In a transposed convolution,
//! outputs that lie a stride apart use the same taps: each such phase is a plain convolution with a
//! small window. All phases are computed as channels of one layer, and then interleaved. So every
//! type, rounding rule and tuned kernel of the planar convolution serves these too.

use alloc::{sync::Arc, vec::Vec};

use flexlite_kernels::window::{Axis, Padding};

use super::{FilterOrder, Slide, Sweep};
use crate::ops::{pool::Window, reshape::ShapeOf};
use crate::shape::{self, Shape};
use crate::steps::regroup::{self as steps, Course, Deal, Dealing, Interleaving, Unfolding};
use crate::{
    Budget, Builder, ElementType, Form, Op, Operand, Planner, Quantization, Result, TensorId,
    TensorInfo, ensure, kernel,
};

const STILL: Slide = Slide { stride: 1, dilation: 1, padding: Padding::Valid };

/// Where the axes for output and input channels lie among those of the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WeightOrder {
    /// `[outputs, window.., inputs]`.
    OutputsWindowInputs,
    /// `[window.., outputs, inputs]`.
    WindowOutputsInputs,
    /// `[window.., inputs, outputs]`.
    WindowInputsOutputs,
}

/// A convolution, or its transpose, over one to three axes with the channels last.
#[derive(Clone, Copy)]
pub struct Regrouped {
    /// By depth, height and width. Those before the last `rank` stand still.
    slides: [Slide; 3],
    rank: usize,
    order: WeightOrder,
    is_transposed: bool,
}

/// The operands of a [`Regrouped`] convolution.
pub struct RegroupedInputs {
    /// The input.
    pub input: TensorId,
    /// The weights.
    pub weights: TensorId,
    /// A value for each output channel.
    pub bias: Option<TensorId>,
    /// The shape of the output, which makes the convolution a transposed one.
    pub output_shape: Option<TensorId>,
}

impl Regrouped {
    /// Adds the nodes that compute the op's output. `planar` makes the form of the plain
    /// convolution. The `slides` of a transposed convolution are over its output.
    pub fn lower<const RANK: usize>(
        node: &mut Builder,
        slides: [Slide; RANK],
        order: WeightOrder,
        RegroupedInputs { input, weights, bias, output_shape }: RegroupedInputs,
        planar: impl FnOnce(Sweep) -> Form,
    ) -> Result<()> {
        let is_transposed = output_shape.is_some();
        let mut layer = Self { slides: [STILL; 3], rank: RANK, order, is_transposed };
        layer.slides[3 - RANK..].copy_from_slice(&slides);
        for slide in slides {
            let is_valid = [slide.stride, slide.dilation]
                .iter()
                .all(|step| (1..=i32::MAX.into()).contains(step));
            ensure!(
                is_valid,
                "a window cannot have stride {} and dilation {}",
                slide.stride,
                slide.dilation
            );
        }
        let phases = shape::element_count(&layer.slides.map(|slide| layer.phases(slide) as usize))?;

        // Later nodes read these shapes, so that the original weights can be freed.
        let weight_shape = node.compute(ShapeOf, [weights], ElementType::I32);
        let large_shape =
            output_shape.unwrap_or_else(|| node.compute(ShapeOf, [input], ElementType::I32));
        let mut unfolded = node.info(input).like();
        if let Ok([_, taps, _, _, inputs]) = layer.by_weight_axis(&node.info(weights).stated_shape)
        {
            // Knowing the channels lets the plain convolution pack its weights at load.
            let depths = layer.deal(0, taps, 0)?.taps as usize;
            unfolded.stated_shape =
                Shape::from_slice(&[1, 1, 1, shape::element_count(&[depths, inputs])?]);
        }
        let unfolded = node.compute(Unfold(layer), [input, weight_shape, large_shape], unfolded);
        let dealt = for_each_phase(node.info(weights), phases, node.budget)?;
        let dealt = node.compute(DealWeights(layer), [weights], dealt);
        let bias = match bias {
            Some(bias) if phases > 1 => {
                let repeated = for_each_phase(node.info(bias), phases, node.budget)?;
                Some(node.compute(RepeatBias(phases), [bias], repeated))
            }
            bias => bias,
        };

        let [_, height, width] = layer.slides.map(|slide| layer.planar(slide));
        let form =
            planar(Sweep::Image { order: FilterOrder::OutputsFirst, slides: [height, width] });
        let phased = node.output_info(0)?.like();
        let phased = node.compute(form, [Some(unfolded), Some(dealt), bias], phased);
        node.lower_with(Interleave(layer), [phased, weight_shape, large_shape])
    }

    fn phases(&self, slide: Slide) -> u32 {
        if self.is_transposed { slide.stride as u32 } else { 1 }
    }

    /// How the window of the plain convolution moves.
    fn planar(&self, slide: Slide) -> Slide {
        match self.phases(slide) {
            1 => Slide { padding: Padding::Valid, ..slide },
            _ => STILL,
        }
    }

    /// A list for each axis of the weights, as one by output channel, depth, height, width and
    /// input channel.
    fn by_weight_axis(&self, list: &[usize]) -> Result<[usize; 5]> {
        let (rank, given) = (self.rank, list.len());
        ensure!(given == rank + 2, "its weights need {} axes, not {given}", rank + 2);
        let (outputs, window, inputs) = match self.order {
            WeightOrder::OutputsWindowInputs => (0, 1, rank + 1),
            WeightOrder::WindowOutputsInputs => (rank, 0, rank + 1),
            WeightOrder::WindowInputsOutputs => (rank + 1, 0, rank),
        };
        let mut sorted = [list[outputs], 1, 1, 1, list[inputs]];
        sorted[4 - rank..4].copy_from_slice(&list[window..][..rank]);
        Ok(sorted)
    }

    /// Reads the shapes of the weights and of the side that the window slides over.
    fn geometry(&self, node: &mut Planner) -> Result<Geometry> {
        let weight_shape = shape::from_ints(node.ints(1)?)?;
        let [outputs, taps @ .., inputs] = self.by_weight_axis(&weight_shape)?;
        let large = shape::from_ints(node.ints(2)?)?;
        let (rank, channels) = (self.rank, if self.is_transposed { outputs } else { inputs });
        ensure!(
            large.len() == rank + 2 && large[rank + 1] == channels,
            "shape {large:?} does not suit weights of shape {weight_shape:?}"
        );
        let mut axes = [Axis::pointwise(1); 3];
        for (axis, &size) in (3 - rank..3).zip(&large[1..]) {
            axes[axis] = window(taps[axis], self.slides[axis]).over(size)?;
        }
        let shape_of = |size: fn(&Axis) -> u32, channels| -> Shape {
            let sizes = axes[3 - rank..].iter().map(|axis| size(axis) as usize);
            [large[0]].into_iter().chain(sizes).chain([channels]).collect()
        };
        let (input, output) = match self.is_transposed {
            true => (shape_of(|axis| axis.output, inputs), large.clone()),
            false => (large.clone(), shape_of(|axis| axis.output, outputs)),
        };
        Ok(Geometry { input, output, axes: axes.map(|axis| self.route(axis)) })
    }

    fn route(&self, axis: Axis) -> Route {
        let [size, positions, stride, padding] =
            [axis.input, axis.output, axis.stride, axis.padding].map(|value| value as usize);
        if !self.is_transposed {
            let covered = positions.checked_sub(1).map_or(0, |last| last * stride + axis.span());
            let padded = covered.max(padding + size);
            return Route {
                taps: axis.size as usize,
                input: size,
                before: padding,
                padded,
                results: positions,
                cut: 0,
                output: positions,
            };
        }
        // How many earlier inputs reach an output. Padding spares some of the first results.
        let reach = (axis.span() - 1) / stride;
        let spared = (padding / stride).min(reach);
        let (before, cut) = (reach - spared, padding - spared * stride);
        let padded = ((cut + size).div_ceil(stride) + reach).max(before + positions);
        Route {
            taps: axis.size as usize,
            input: positions,
            before,
            padded,
            results: padded - reach,
            cut,
            output: size,
        }
    }

    /// The taps of an axis for the plain convolution, given how far apart they are stored.
    fn deal(&self, axis: usize, taps: usize, stride: usize) -> Result<Deal> {
        let slide = self.slides[axis];
        let axis = window(taps, Slide { padding: Padding::Valid, ..slide }).over(0)?;
        let (phases, dilation) = (self.phases(slide), self.planar(slide).dilation as u32);
        let reach = (axis.span() as u32 - 1) / phases;
        let step = (dilation * phases) as i32;
        let (start, step) =
            if self.is_transposed { ((reach * phases) as i32, -step) } else { (0, step) };
        let (original_taps, stride) = (axis.size, stride as u32);
        Ok(Deal {
            phases,
            taps: reach / dilation + 1,
            start,
            step,
            original_taps,
            dilation: axis.dilation,
            stride,
        })
    }
}

fn window(taps: usize, Slide { stride, dilation, padding }: Slide) -> Window {
    Window { size: taps as i64, stride, dilation, padding }
}

struct Geometry {
    input: Shape,
    output: Shape,
    axes: [Route; 3],
}

/// The lengths that one axis goes through.
#[derive(Clone, Copy)]
struct Route {
    taps: usize,
    input: usize,
    /// The padding before the input, and the length with all padding.
    before: usize,
    padded: usize,
    /// The length after the plain convolution.
    results: usize,
    /// How many interleaved results come before the output.
    cut: usize,
    output: usize,
}

/// The description of weights or a bias whose channels are repeated for each phase.
fn for_each_phase(info: &TensorInfo, phases: usize, budget: &Budget) -> Result<TensorInfo> {
    fn repeat<T: Copy>(values: &[T], times: usize, budget: &Budget) -> Result<Vec<T>> {
        let mut repeated = budget.vec(values.len().saturating_mul(times))?;
        (0..times).for_each(|_| repeated.extend(values));
        Ok(repeated)
    }
    let mut info = info.like();
    if let Some(stated) = info.quantization.as_ref().filter(|stated| stated.scales.len() > 1) {
        let scales = repeat(&stated.scales, phases, budget)?;
        let zero_points = repeat(&stated.zero_points, phases, budget)?;
        info.quantization =
            Some(Arc::new(Quantization { scales, zero_points, axis: 0, blocks: None }));
    }
    Ok(info)
}

/// The byte that fills a tensor with zeros. Only 8-bit types have a zero point here.
fn blank(operand: &Operand) -> u32 {
    let stated = operand.info.and_then(|info| info.quantization.as_ref()?.zero_points.first());
    stated.filter(|_| operand.element.size() == 1).map_or(0, |&zero_point| zero_point as u32)
}

/// The bytes of `channels` elements.
fn pixel(operand: &Operand, channels: usize) -> Result<u32> {
    ensure!(operand.element.size() > 0, "{operand} cannot be convolved");
    Ok(shape::size(channels as i64 * operand.element.size() as i64)? as u32)
}

struct Unfold(Regrouped);

impl Op for Unfold {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (layer, input) = (self.0, node.input(0)?);
        let Geometry { input: expected, axes: [depth, height, width], .. } =
            layer.geometry(node)?;
        input.expect_shape(&expected)?;
        let (batch, channels) = (expected[0], expected[layer.rank + 1]);
        let taps = layer.deal(0, depth.taps, 0)?.taps;
        let planes = shape::element_count(&[batch, depth.results])?;
        let shape = [
            planes,
            height.padded,
            width.padded,
            shape::element_count(&[taps as usize, channels])?,
        ];
        let Slide { stride, dilation, .. } = layer.planar(layer.slides[0]);
        if taps == 1
            && stride == 1
            && [depth, height, width].iter().all(|axis| axis.padded == axis.input)
        {
            return node.alias(0, input.element, &shape, &input);
        }
        let course = |axis: Route, length: usize, stride| Course {
            input: axis.input as u32,
            length: length as u32,
            stride,
            before: axis.before as u32,
        };
        let axes = [
            course(depth, depth.results, stride as u32),
            course(height, height.padded, 1),
            course(width, width.padded, 1),
        ];
        let params = Unfolding {
            axes,
            taps,
            dilation: dilation as u32,
            pixel: pixel(&input, channels)?,
            blank: blank(&input),
        };
        let output = node.output(0, input.element, &shape)?;
        node.emit(kernel!(steps::unfold), &params, &[input.storage], &[output.storage])
    }
}

struct DealWeights(Regrouped);

impl Op for DealWeights {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (layer, weights) = (self.0, node.input(0)?);
        let [outputs, taps @ .., inputs] = layer.by_weight_axis(&weights.shape)?;
        let [output_stride, strides @ .., input_stride] =
            layer.by_weight_axis(&shape::strides(&weights.shape))?;
        let deal = |axis: usize| layer.deal(axis, taps[axis], strides[axis]);
        let axes = [deal(0)?, deal(1)?, deal(2)?];
        let [depth, height, width] = axes.map(|axis| axis.taps as usize);
        let phases = axes.iter().map(|axis| axis.phases as usize).product();
        let shape = [
            shape::element_count(&[phases, outputs])?,
            height,
            width,
            shape::element_count(&[depth, inputs])?,
        ];
        let kernel = match weights.element.size() {
            1 => kernel!(steps::deal_weights::<1>),
            2 => kernel!(steps::deal_weights::<2>),
            4 => kernel!(steps::deal_weights::<4>),
            _ => return Err(crate::Error::unsupported_type(weights.element)),
        };
        let params = Dealing {
            axes,
            outputs: [outputs as u32, output_stride as u32],
            inputs: [inputs as u32, input_stride as u32],
            blank: blank(&weights),
        };
        let output = node.output(0, weights.element, &shape)?;
        node.emit(kernel, &params, &[weights.storage], &[output.storage])
    }
}

struct RepeatBias(usize);

impl Op for RepeatBias {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let bias = node.input(0)?;
        let output =
            node.output(0, bias.element, &[shape::element_count(&[self.0, bias.count()])?])?;
        node.emit(kernel!(steps::repeat), &(), &[bias.storage], &[output.storage])
    }
}

struct Interleave(Regrouped);

impl Op for Interleave {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (layer, phased) = (self.0, node.input(0)?);
        let Geometry { output: shape, axes, .. } = layer.geometry(node)?;
        let axes: [Course; 3] = core::array::from_fn(|axis| Course {
            input: axes[axis].results as u32,
            length: axes[axis].output as u32,
            stride: layer.phases(layer.slides[axis]),
            before: axes[axis].cut as u32,
        });
        if axes.iter().all(|axis| axis.stride == 1 && axis.input == axis.length) {
            return node.alias(0, phased.element, &shape, &phased);
        }
        let params = Interleaving { axes, pixel: pixel(&phased, shape[layer.rank + 1])? };
        let output = node.output(0, phased.element, &shape)?;
        node.emit(kernel!(steps::interleave), &params, &[phased.storage], &[output.storage])
    }
}
