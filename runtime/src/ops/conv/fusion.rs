//! Folds the neighbours of a layer into its own padding, weights, bias and clamp.

use alloc::vec::Vec;

use flexlite_kernels::activation::Activation;
use flexlite_kernels::window::Padding;

use super::{Convolution, FilterOrder, Sweep};
use crate::ElementType::F32;
use crate::ops::elementwise::functions::{Add, Clamp, Mul};
use crate::ops::elementwise::{Binary, Unary};
use crate::ops::pad::Pad;
use crate::shape::Shape;
use crate::{Form, Node, Result, Rewriter, Tensor, TensorId};

/// Replaces the node by the `form` of a layer that does the work of one more node, if it can.
pub(super) fn fuse(
    mut layer: Convolution,
    node: &mut Rewriter,
    form: impl FnOnce(Convolution) -> Form,
) -> Result<()> {
    let mut inputs = [0, 1, 2].map(|position| node.optional_input(position));
    if let Some((sweep, unpadded)) = with_padding(layer.sweep, node) {
        (layer.sweep, inputs[0]) = (sweep, Some(unpadded));
        return node.lower_with(form(layer), inputs);
    }
    let is_open = node.output_info(0)?.element == F32 && layer.activation == Activation::NONE;
    let Some(follower) = float_follower(node).filter(|_| is_open) else { return Ok(()) };
    if let Some(clamp) = follower.form.downcast::<Unary>().filter(|unary| unary.is::<Clamp>()) {
        layer.activation = clamp.constants.activation;
    } else if let Some(affine) = Affine::of(layer.sweep, follower, node) {
        layer.activation = affine.activation;
        inputs[2] = Some(node.vector(&affine.bias)?);
        if let Some((shape, factors)) = affine.factors {
            let factors = Tensor::from_slice(&shape, &factors, node.budget)?;
            let operands = [inputs[1], Some(node.constant(factors))];
            inputs[1] = Some(node.compute(Binary::new(&Mul), operands, F32));
        }
    } else {
        return Ok(());
    }
    node.absorb_follower();
    node.lower_with(form(layer), inputs)
}

/// The node's only reader, if that has one output, and all its operands are floats.
pub(super) fn float_follower<'a>(node: &'a Rewriter) -> Option<&'a Node> {
    let follower = node.follower()?;
    let count = if follower.form.downcast::<Unary>().is_some() { 1 } else { 2 };
    let mut operands = follower.reads().chain(follower.outputs.iter().copied());
    let is_whole = follower.inputs.len() == count && follower.reads().count() == count;
    (is_whole && follower.outputs.len() == 1 && operands.all(|id| node.info(id).element == F32))
        .then_some(follower)
}

/// The operand of a follower that is not the node's output.
pub(super) fn other_operand(follower: &Node, node: &Rewriter) -> Option<TensorId> {
    follower.reads().find(|id| !node.outputs.contains(id))
}

/// A constant that broadcasts along the channels of a layer's output, as a value for each of them.
pub(super) fn by_channel(
    node: &Rewriter,
    id: TensorId,
    sweep: Sweep,
    outputs: usize,
) -> Option<Vec<f32>> {
    let constant = node.info(id).constant.as_ref()?;
    let (shape, values) = (constant.shape(), constant.as_slice::<f32>().ok()?);
    let fits = values.len() == 1 || values.len() == outputs && shape.last() == Some(&outputs);
    (fits && shape.len() <= sweep.least_output_rank())
        .then(|| values.iter().copied().cycle().take(outputs).collect())
}

/// The input of a node that puts zeros around four axes, and the margins before and after each.
pub(super) fn zero_padding(pad: &Node, node: &Rewriter) -> Option<(TensorId, [[u32; 2]; 4])> {
    pad.form.downcast::<Pad>()?;
    let (&[Some(input), Some(margins)] | &[Some(input), Some(margins), None]) = &pad.inputs[..]
    else {
        return None;
    };
    let (from, margins) = (node.info(input), node.info(margins).constant.as_ref()?);
    let is_plain =
        from.state.is_none() && pad.outputs.iter().all(|&id| node.info(id).is_like(from));
    let sizes = margins.ints().ok().filter(|_| is_plain && margins.shape() == [4, 2])?;
    let sizes: Vec<u32> =
        sizes.iter().map(|&size| u16::try_from(size).ok().map(u32::from)).collect::<Option<_>>()?;
    Some((input, sizes.as_chunks().0.try_into().ok()?))
}

/// The sweep that does the padding that comes before it, and what it then reads.
fn with_padding(sweep: Sweep, node: &Rewriter) -> Option<(Sweep, TensorId)> {
    let Sweep::Image { order, mut slides } = sweep else { return None };
    let padded = node.optional_input(0)?;
    let (input, [[0, 0], rows, columns, [0, 0]]) = zero_padding(node.writer(padded)?, node)? else {
        return None;
    };
    // Packing at load needs the channels of the new input.
    let is_stated = |id| node.info(id).stated_shape.len() == 4;
    (is_stated(input) || !is_stated(padded)).then_some(())?;
    for (slide, [before, after]) in slides.iter_mut().zip([rows, columns]) {
        (slide.padding == Padding::Valid).then_some(())?;
        slide.padding = Padding::Explicit(before, after);
    }
    Some((Sweep::Image { order, slides }, input))
}

/// What a layer becomes when a constant for each channel is added to its results, or multiplies them.
struct Affine {
    bias: Vec<f32>,
    /// What multiplies the weights, with a shape that broadcasts over them.
    factors: Option<(Shape, Vec<f32>)>,
    activation: Activation,
}

impl Affine {
    fn of(sweep: Sweep, follower: &Node, node: &Rewriter) -> Option<Self> {
        let binary =
            follower.form.downcast::<Binary>().filter(|binary| !binary.needs_equal_shapes)?;
        let weights = node.input_info(1).ok()?.constant.as_ref()?;
        let outputs =
            sweep.filter(weights.shape()).ok().filter(|_| weights.count() > 0)?.outputs as usize;
        let values = by_channel(node, other_operand(follower, node)?, sweep, outputs)?;
        let mut bias = match node.optional_input(2) {
            Some(bias) => node.info(bias).constant.as_ref()?.as_slice::<f32>().ok()?.to_vec(),
            None => alloc::vec![0.0; outputs],
        };
        (bias.len() == outputs).then_some(())?;
        let activation = binary.constants.activation;
        if binary.is::<Add>() {
            bias.iter_mut().zip(values).for_each(|(bias, term)| *bias += term);
            return Some(Self { bias, factors: None, activation });
        }
        let is_scalable = weights.element() == F32 && values.iter().all(|value| value.is_finite());
        (binary.is::<Mul>() && is_scalable).then_some(())?;
        bias.iter_mut().zip(&values).for_each(|(bias, factor)| *bias *= factor);
        let (rank, mut shape) = (weights.shape().len(), Shape::from_slice(weights.shape()));
        let first = match sweep {
            Sweep::Image { order: FilterOrder::DepthwiseByChannel, .. } => 2,
            _ => sweep.output_axis(rank),
        };
        for axis in (0..rank).filter(|&axis| axis != first && axis != sweep.output_axis(rank)) {
            shape[axis] = 1;
        }
        Some(Self { bias, factors: Some((shape, values)), activation })
    }
}
