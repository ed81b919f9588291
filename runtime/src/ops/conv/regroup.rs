//! Transposed and 3-D convolutions, as a planar convolution between two moves.
//!
//! A 3-D convolution moves each window of depths into the channels. In a transposed convolution,
//! outputs that lie a stride apart use the same taps: each such phase is a plain convolution with a
//! small window. All phases are computed as channels of one layer, and then interleaved. So every
//! type, rounding rule and tuned kernel of the planar convolution serves these too.

use alloc::{sync::Arc, vec::Vec};

use flexlite_kernels::window::{Axis, Padding};

use super::{FilterOrder, Slide, Sweep};
use crate::ops::view::View;
use crate::ops::{pad, pool::Window, reshape::ShapeOf};
use crate::shape::{self, Shape};
use crate::{
    Budget, Builder, ElementType, Form, Op, Operand, Planner, Quantization, Result, TensorId,
    TensorInfo, ensure,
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
        unfolded.stated_shape = layer.stated_shape(node, input, weights, output_shape)?;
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

    /// Whether the form is one of the moves that [`lower`](Self::lower) adds.
    pub fn is_move(form: &Form) -> bool {
        form.downcast::<Unfold>().is_some()
            || form.downcast::<DealWeights>().is_some()
            || form.downcast::<RepeatBias>().is_some()
            || form.downcast::<Interleave>().is_some()
    }

    /// What is known at load of the plain convolution's input. The channels let it pack its weights,
    /// and the other sizes tell it which method pays.
    fn stated_shape(
        &self,
        node: &Builder,
        input: TensorId,
        weights: TensorId,
        output_shape: Option<TensorId>,
    ) -> Result<Shape> {
        let weight_shape = &node.info(weights).stated_shape;
        let Ok([_, taps, _, _, inputs]) = self.by_weight_axis(weight_shape) else {
            return Ok(Shape::new());
        };
        let large = match output_shape {
            Some(id) => node
                .info(id)
                .constant
                .as_ref()
                .and_then(|it| shape::from_ints(it.ints().ok()?).ok()),
            None => Some(node.info(input).stated_shape.clone()),
        };
        // Converters state a size that is not known as 1.
        let large = large.filter(|large| large.iter().rev().skip(1).take(2).any(|&size| size > 1));
        let exact =
            large.and_then(|large| self.geometry(weight_shape, large).ok()?.unfolded().ok());
        let channels = shape::element_count(&[self.deal(0, taps)?.output as usize, inputs])?;
        Ok(Shape::from_slice(&exact.unwrap_or([1, 1, 1, channels])))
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
    fn planned_geometry(&self, node: &mut Planner) -> Result<Geometry> {
        self.geometry(&shape::from_ints(node.ints(1)?)?, shape::from_ints(node.ints(2)?)?)
    }

    fn geometry(&self, weight_shape: &[usize], large: Shape) -> Result<Geometry> {
        let [outputs, taps @ .., inputs] = self.by_weight_axis(weight_shape)?;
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
        let depths = self.deal(0, taps[0])?.output as usize;
        Ok(Geometry { input, output, depths, axes: axes.map(|axis| self.route(axis)) })
    }

    fn route(&self, axis: Axis) -> Route {
        let [size, positions, stride, padding] =
            [axis.input, axis.output, axis.stride, axis.padding].map(|value| value as usize);
        if !self.is_transposed {
            let covered = positions.checked_sub(1).map_or(0, |last| last * stride + axis.span());
            let padded = covered.max(padding + size);
            return Route {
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
        Route { input: positions, before, padded, results: padded - reach, cut, output: size }
    }

    /// Cuts the taps of an axis into runs that have one for each phase. Each run is a tap of the
    /// plain convolution. With several phases, the gaps of a dilated window count as taps.
    fn deal(&self, axis: usize, taps: usize) -> Result<Axis> {
        let slide = self.slides[axis];
        let span = window(taps, Slide { padding: Padding::Valid, ..slide }).over(0)?.span();
        Ok(match self.phases(slide) as usize {
            1 => runs(taps, 1),
            phases => runs(span.div_ceil(phases), phases),
        })
    }
}

/// Windows that tile an axis.
fn runs(count: usize, size: usize) -> Axis {
    let [output, size] = [count as u32, size as u32];
    Axis { input: output * size, output, size, stride: size, dilation: 1, padding: 0 }
}

fn window(taps: usize, Slide { stride, dilation, padding }: Slide) -> Window {
    Window { size: taps as i64, stride, dilation, padding }
}

struct Geometry {
    input: Shape,
    output: Shape,
    /// How many depths lie side by side in a pixel of the plain convolution's input.
    depths: usize,
    axes: [Route; 3],
}

impl Geometry {
    /// The shape of the plain convolution's input.
    fn unfolded(&self) -> Result<[usize; 4]> {
        let [depth, height, width] = self.axes;
        let planes = shape::element_count(&[self.input[0], depth.results])?;
        let channels = shape::element_count(&[self.depths, self.input[self.input.len() - 1]])?;
        Ok([planes, height.padded, width.padded, channels])
    }
}

/// The lengths that one axis goes through.
#[derive(Clone, Copy)]
struct Route {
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

/// The node's first input, whose elements must be whole bytes.
fn operand<'g>(node: &mut Planner<'_, 'g>) -> Result<Operand<'g>> {
    let operand = node.input(0)?;
    ensure!(operand.element.size() > 0, "{operand} cannot be convolved");
    Ok(operand)
}

/// Pads the input, and moves each window of depths into the channels.
struct Unfold(Regrouped);

impl Op for Unfold {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (layer, mut input) = (self.0, operand(node)?);
        let geometry = layer.planned_geometry(node)?;
        input.expect_shape(&geometry.input)?;
        let shape = geometry.unfolded()?;
        if shape::element_count(&shape)? == 0 {
            return node.output(0, input.element, &shape).map(drop);
        }
        let mut axes = geometry.axes.map(|axis| Axis {
            input: axis.input as u32,
            padding: axis.before as u32,
            ..Axis::pointwise(axis.padded as u32)
        });
        let Slide { stride, dilation, .. } = layer.planar(layer.slides[0]);
        (axes[0].output, axes[0].size) = (geometry.axes[0].results as u32, geometry.depths as u32);
        (axes[0].stride, axes[0].dilation) = (stride as u32, dilation as u32);
        (layer.rank..3).for_each(|_| input.shape.insert(1, 1));
        let zero = View::real_zero(node, &input);
        pad::patches(node, &input, &axes, &zero)?.into_output(node, 0, &shape)
    }
}

/// Lays weights out by phases and output channel, then by height, width, depth and input channel.
struct DealWeights(Regrouped);

impl Op for DealWeights {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (layer, weights) = (self.0, operand(node)?);
        let sizes @ [outputs, _, _, _, inputs] = layer.by_weight_axis(&weights.shape)?;
        let deal = |axis: usize| layer.deal(axis, sizes[1 + axis]);
        let axes @ [depth, height, width] = [deal(0)?, deal(1)?, deal(2)?];
        let [z, y, x] = axes.map(|axis| axis.size as usize);
        let shape = [
            shape::element_count(&[z, y, x, outputs])?,
            height.output as usize,
            width.output as usize,
            shape::element_count(&[depth.output as usize, inputs])?,
        ];
        let mut order =
            Shape::from_slice(&layer.by_weight_axis(&Shape::from_iter(0..layer.rank + 2))?);
        order.drain(1..4 - layer.rank);
        let mut view = View::of(&weights).permute(&order).with_unit_axes(&sizes);
        let [z, y, x] = axes.map(|axis| axis.input as usize);
        if [outputs, z, y, x, inputs] != sizes {
            let spread = View::of(&node.temporary(weights.element, &[outputs, z, y, x, inputs])?);
            View::real_zero(node, &weights).copy_to(node, &spread)?;
            let taps = (1..).zip(layer.slides).fold(spread.clone(), |taps, (axis, slide)| {
                let step = if layer.phases(slide) > 1 { slide.dilation } else { 1 };
                taps.step(axis, 0, sizes[axis], step)
            });
            view.copy_to(node, &taps)?;
            view = spread;
        }
        for (position, axis) in (1..).zip(&axes) {
            view = view.windows(position, axis);
            if layer.is_transposed {
                view = view.reverse(position);
            }
        }
        view.permute(&[4, 5, 6, 0, 2, 3, 1, 7]).into_output(node, 0, &shape)
    }
}

struct RepeatBias(usize);

impl Op for RepeatBias {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let bias = node.input(0)?;
        let shape = [self.0, bias.count()];
        let copies = View::reshaped(&bias, &shape[1..])?.broadcast(&shape)?;
        copies.into_output(node, 0, &[shape::element_count(&shape)?])
    }
}

/// Spreads the phases that lie side by side in each pixel over neighbouring pixels.
struct Interleave(Regrouped);

impl Op for Interleave {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (layer, phased) = (self.0, node.input(0)?);
        let Geometry { output: shape, axes, .. } = layer.planned_geometry(node)?;
        let phases = layer.slides.map(|slide| layer.phases(slide) as usize);
        if phases == [1; 3] && axes.iter().all(|axis| axis.results == axis.output) {
            return node.alias(0, phased.element, &shape, &phased);
        }
        let output = node.output(0, phased.element, &shape)?;
        if output.count() == 0 {
            return Ok(());
        }
        let between = |sizes: &[usize]| -> Shape {
            [&shape[..1], sizes, &shape[layer.rank + 1..]].into_iter().flatten().copied().collect()
        };
        let from =
            View::reshaped(&phased, &between(&[axes.map(|axis| axis.results), phases].concat()))?;
        let to = View::reshaped(&output, &between(&axes.map(|axis| axis.output)))?;
        interleave(node, from, to, &axes)
    }
}

/// Copies `[batch, results.., phases.., channels]` to the output. Each of the last `axes` has up to
/// three pieces, since its first and last results may be cut short.
fn interleave(node: &mut Planner, from: View, to: View, axes: &[Route]) -> Result<()> {
    let Some((route, later)) = axes.split_first() else { return from.copy_to(node, &to) };
    let axis = 3 - later.len();
    let (phases, mut done) = (from.shape()[3 + axis], 0);
    while done < route.output {
        let (first, phase) = ((route.cut + done) / phases, (route.cut + done) % phases);
        let size = (phases - phase).min(route.output - done);
        let count = if size == phases { (route.output - done) / phases } else { 1 };
        let from = from.clone().narrow(axis, first, count).narrow(3 + axis, phase, size);
        let to = to.clone().narrow(axis, done, count * size).windows(axis, &runs(count, size));
        interleave(node, from, to, later)?;
        done += count * size;
    }
    Ok(())
}
