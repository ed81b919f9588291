//! Transposed and 3-D convolutions, as a planar convolution between two moves.
//!
//! A 3-D convolution moves each window of depths into the channels. In a transposed convolution,
//! outputs that lie a stride apart use the same taps: each such phase is a plain convolution with a
//! small window. All phases are computed as channels of one layer, and then interleaved. So every
//! type, rounding rule and tuned kernel of the planar convolution serves these too.

mod moves;

use alloc::{sync::Arc, vec::Vec};

use flexlite_kernels::window::{Axis, Padding};

use self::moves::{DealWeights, Interleave, RepeatBias, Unfold};
use super::{FilterOrder, Slide, Sweep};
use crate::ops::{pool::Window, reshape::ShapeOf};
use crate::shape::{self, Shape};
use crate::{
    Budget, Builder, ElementType, Form, Lease, Planner, Quantization, Result, TensorId, TensorInfo,
    ensure,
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
        let mut lease = Lease::new(node.budget);
        let dealt = for_each_phase(node.info(weights), phases, node.budget, &mut lease)?;
        let dealt = node.compute(DealWeights(layer), [weights], dealt);
        let bias = match bias {
            Some(bias) if phases > 1 => {
                let repeated = for_each_phase(node.info(bias), phases, node.budget, &mut lease)?;
                Some(node.compute(RepeatBias(phases), [bias], repeated))
            }
            bias => bias,
        };

        let [_, height, width] = layer.slides.map(|slide| layer.planar(slide));
        let form =
            planar(Sweep::Image { order: FilterOrder::OutputsFirst, slides: [height, width] });
        let phased = node.output_info(0)?.like();
        let phased = node.compute(form, [Some(unfolded), Some(dealt), bias], phased);
        node.lower_with(Interleave { layer, _scales: lease }, [phased, weight_shape, large_shape])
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
fn for_each_phase(
    info: &TensorInfo,
    phases: usize,
    budget: &Budget,
    lease: &mut Lease,
) -> Result<TensorInfo> {
    fn repeat<T: Copy>(values: &[T], times: usize, budget: &Budget) -> Result<Vec<T>> {
        let mut repeated = budget.vec(values.len().saturating_mul(times))?;
        (0..times).for_each(|_| repeated.extend(values));
        Ok(repeated)
    }
    let mut info = info.like();
    if let Some(stated) = info.quantization.as_ref().filter(|stated| stated.scales.len() > 1) {
        let scales = repeat(&stated.scales, phases, budget)?;
        lease.resize(lease.bytes() + size_of_val(&scales[..]) as u64)?;
        let zero_points = repeat(&stated.zero_points, phases, budget)?;
        lease.resize(lease.bytes() + size_of_val(&zero_points[..]) as u64)?;
        info.quantization =
            Some(Arc::new(Quantization { scales, zero_points, axis: 0, blocks: None }));
    }
    Ok(info)
}
