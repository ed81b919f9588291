//! The moves before and after the planar convolution.

use flexlite_kernels::window::Axis;

use super::{Geometry, Regrouped, Route, Slide, runs};
use crate::ops::{pad, view::View};
use crate::shape::{self, Shape};
use crate::{Lease, Op, Operand, Planner, Result, ensure};

/// The node's first input, whose elements must be whole bytes.
fn operand<'g>(node: &mut Planner<'_, 'g>) -> Result<Operand<'g>> {
    let operand = node.input(0)?;
    ensure!(operand.element.size() > 0, "{operand} cannot be convolved");
    Ok(operand)
}

/// Pads the input, and moves each window of depths into the channels.
pub struct Unfold(pub Regrouped);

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
pub struct DealWeights(pub Regrouped);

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

    fn takes_linear_time(&self) -> bool {
        true
    }
}

pub struct RepeatBias(pub usize);

impl Op for RepeatBias {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let bias = node.input(0)?;
        let shape = [self.0, bias.count()];
        let copies = View::reshaped(&bias, &shape[1..])?.broadcast(&shape)?;
        copies.into_output(node, 0, &[shape::element_count(&shape)?])
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// Spreads the phases that lie side by side in each pixel over neighbouring pixels.
pub struct Interleave {
    pub layer: Regrouped,
    /// Counts the scales that were repeated for each phase, which last as long as the graph.
    pub _scales: Lease,
}

impl Op for Interleave {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (layer, phased) = (self.layer, node.input(0)?);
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
