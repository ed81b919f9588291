//! Recognises functions of float32 that converters spell out in several nodes.

use flexlite_kernels::activation::Activation;

use super::functions::{Abs, Add, Clamp, Div, Minimum, Mul, Neg, Prelu, Rsqrt, Sqrt, Square};
use super::functions::{SquaredDifference, Sub};
use super::{Apply, Binary, Unary};
use crate::ElementType::F32;
use crate::ops::{conv::Convolution, normalize::Standardize, reduce::Mean};
use crate::steps::elementwise::Function;
use crate::{Form, Mobility, Node, Result, Rewriter, TensorId};

/// The most nodes by which work is put off.
const FURTHEST: usize = 128;

/// The writer of a tensor, if its inputs surely still hold what it read.
pub(super) fn recent_writer<'a>(id: TensorId, graph: &'a Rewriter) -> Option<&'a Node> {
    let since = &graph.graph.nodes[graph.writer_position(id)?..];
    let is_barrier =
        |node: &Node| matches!(&node.form, Form::Dynamic(op) if op.mobility() == Mobility::Fixed);
    (since.len() <= FURTHEST && !since.iter().any(is_barrier)).then(|| &since[0])
}

/// Whether a node has one output, and all its operands are present, float32 and not state.
pub(super) fn is_plain_float(node: &Node, graph: &Rewriter) -> bool {
    let is_plain = |id: TensorId| graph.info(id).element == F32 && graph.info(id).state.is_none();
    node.inputs.iter().all(|id| id.is_some_and(is_plain))
        && matches!(node.outputs[..], [output] if is_plain(output))
}

/// Finds the operands of the nodes that lead to the one being rewritten.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a, 'g>(pub &'a Rewriter<'g>);

/// What a mean or a variance is taken of.
#[derive(Clone, Copy, PartialEq)]
struct Rows {
    x: TensorId,
    axis: i64,
}

/// `gain / sqrt(spread + epsilon)`, where the spread is a variance or a mean square.
struct Scale {
    rows: Rows,
    is_centered: bool,
    epsilon: f32,
    gain: Option<TensorId>,
}

impl<'a> Search<'a, '_> {
    fn writer(self, id: TensorId) -> Option<&'a Node> {
        let own = Some(self.0.node()).filter(|node| node.outputs == [id]);
        own.or_else(|| recent_writer(id, self.0))
    }

    /// The form that writes `id`, and its operands.
    fn applied<const N: usize>(self, id: TensorId) -> Option<(&'a Apply<N>, [TensorId; N])> {
        let node = self.writer(id).filter(|node| is_plain_float(node, self.0))?;
        let form = node.form.downcast::<Apply<N>>().filter(|form| !form.needs_equal_shapes)?;
        let inputs: [_; N] = node.inputs[..].try_into().ok()?;
        Some((form, inputs.map(|input| input.unwrap_or(id))))
    }

    fn unary<F: Function<1>>(self, id: TensorId) -> Option<TensorId> {
        self.applied(id).filter(|(form, _): &(&Unary, _)| form.is::<F>()).map(|(_, [x])| x)
    }

    /// The operands of `F`, if that writes `id` with no activation.
    pub fn binary<F: Function<2>>(self, id: TensorId) -> Option<[TensorId; 2]> {
        let (form, operands) = self.applied::<2>(id)?;
        (form.is::<F>() && form.constants.activation == Activation::NONE).then_some(operands)
    }

    /// What `find` gives for the operands of `F` in either order.
    pub fn either<F: Function<2>, T>(
        self,
        id: TensorId,
        find: &dyn Fn(TensorId, TensorId) -> Option<T>,
    ) -> Option<T> {
        let [a, b] = self.binary::<F>(id)?;
        find(a, b).or_else(|| find(b, a))
    }

    /// The value of a constant that has no axes.
    pub fn scalar(self, id: TensorId) -> Option<f32> {
        self.0.info(id).constant.as_ref().filter(|it| it.shape().is_empty())?.scalar().ok()
    }

    fn relu(self, id: TensorId) -> Option<TensorId> {
        let (form, [x]) = self.applied::<1>(id)?;
        (form.is::<Clamp>() && form.constants.activation == Activation::RELU).then_some(x)
    }

    /// What is halved to give `id` and a half, or else `id` and one.
    fn halved(self, id: TensorId) -> (TensorId, f32) {
        let found = self.either::<Mul, _>(id, &|x, half| (self.scalar(half)? == 0.5).then_some(x));
        found.map_or((id, 1.0), |x| (x, 0.5))
    }

    /// The power of two by which `id` is a multiple of the negative part of `x`.
    fn negative_part(self, id: TensorId, x: TensorId) -> Option<f32> {
        let (id, factor) = self.halved(id);
        let is_doubled =
            self.binary::<Sub>(id).is_some_and(|[a, b]| a == x && self.unary::<Abs>(b) == Some(x));
        let is_negated = self.relu(id).and_then(|id| self.unary::<Neg>(id)) == Some(x);
        let is_itself =
            self.binary::<Minimum>(id).is_some_and(|[a, b]| a == x && self.scalar(b) == Some(0.0));
        let rows = [(is_doubled, 2.0), (is_negated, -1.0), (is_itself, 1.0)];
        rows.into_iter().find(|row| row.0).map(|row| row.1 * factor)
    }

    /// The input of a parametric ReLU, and two factors of its slopes.
    fn prelu(self, id: TensorId) -> Option<(TensorId, TensorId, f32)> {
        self.either::<Add, _>(id, &|above, below| {
            let (x, (below, factor)) = (self.relu(above)?, self.halved(below));
            self.either::<Mul, _>(below, &|part, slopes| {
                self.0.info(slopes).constant.as_ref()?;
                Some((x, slopes, factor * self.negative_part(part, x)?))
            })
        })
    }

    /// If `id` is `(layer + other) + constant`, those three, where nothing else reads the first two sums.
    fn late_bias(self, id: TensorId) -> Option<[TensorId; 3]> {
        let is_constant = |id| self.0.info(id).constant.is_some();
        self.either::<Add, _>(id, &|sum, bias| {
            self.either::<Add, _>(sum, &|layer, other| {
                let form = self.writer(layer)?.form.downcast::<Convolution>()?;
                let is_open = form.activation == Activation::NONE && self.0.is_read_once(layer);
                (is_open && self.0.is_read_once(sum) && is_constant(bias) && !is_constant(other))
                    .then_some([layer, other, bias])
            })
        })
    }

    /// The rows along the last axis of which `id` is the mean.
    fn mean(self, id: TensorId) -> Option<Rows> {
        let node = self.writer(id)?;
        let (Mean { keep_dims: true }, &[Some(x), Some(axes)]) =
            (node.form.downcast()?, &node.inputs[..])
        else {
            return None;
        };
        let (info, axes) = (self.0.info(x), self.0.info(axes).constant.as_ref()?.ints().ok()?);
        let &[axis] = &axes[..] else { return None };
        let is_last = axis == -1 || axis == info.stated_shape.len() as i64 - 1;
        (is_last && info.element == F32 && info.state.is_none()).then_some(Rows { x, axis })
    }

    /// The rows whose mean was taken away to give `id`.
    fn centered(self, id: TensorId) -> Option<Rows> {
        let [x, mean] = self.binary::<Sub>(id)?;
        self.mean(mean).filter(|rows| rows.x == x)
    }

    /// The rows of which `id` is the mean square, and whether that is around their mean.
    fn mean_square(self, id: TensorId) -> Option<(Rows, bool)> {
        let Rows { x: squares, axis } = self.mean(id)?;
        if let Some([x, mean]) = self.binary::<SquaredDifference>(squares) {
            return self
                .mean(mean)
                .filter(|&rows| rows == Rows { x, axis })
                .map(|rows| (rows, true));
        }
        let product = || self.binary::<Mul>(squares).filter(|[a, b]| a == b).map(|[a, _]| a);
        let x = self.unary::<Square>(squares).or_else(product)?;
        let centered = self.centered(x).filter(|rows| rows.axis == axis);
        Some((centered.unwrap_or(Rows { x, axis }), centered.is_some()))
    }

    /// [`mean_square`](Self::mean_square), or that less the square of a mean.
    fn spread(self, id: TensorId) -> Option<(Rows, bool)> {
        // Keras clamps the difference at zero, which a variance is never below.
        let is_difference = |(form, _): &(&Binary, _)| {
            form.is::<Sub>()
                && [Activation::NONE, Activation::RELU].contains(&form.constants.activation)
        };
        let Some((_, [mean_square, square])) = self.applied(id).filter(is_difference) else {
            return self.mean_square(id);
        };
        let (rows, is_centered) = self.mean_square(mean_square)?;
        let averaged = self.mean(self.unary::<Square>(square)?)?;
        let source = if is_centered { self.centered(averaged.x)? } else { averaged };
        (source == rows && averaged.axis == rows.axis).then_some((rows, true))
    }

    /// The scale for which `id` is under the root.
    fn under_root(self, id: TensorId) -> Option<Scale> {
        self.either::<Add, _>(id, &|spread, epsilon| {
            let (epsilon, (rows, is_centered)) = (self.scalar(epsilon)?, self.spread(spread)?);
            Some(Scale { rows, is_centered, epsilon, gain: None })
        })
    }

    fn scale(self, id: TensorId) -> Option<Scale> {
        let plain = |id| self.under_root(self.unary::<Rsqrt>(id)?);
        let with_gain = |scale, gain| Some(Scale { gain: Some(gain), ..plain(scale)? });
        plain(id).or_else(|| self.either::<Mul, _>(id, &with_gain))
    }

    /// The scale of a normalisation that writes `id`, and its offset.
    fn normalization(self, id: TensorId) -> Option<(Scale, Option<TensorId>)> {
        let scaling = |values, scale: Scale| match scale.is_centered {
            true => (self.centered(values)? == scale.rows).then_some((scale, None)),
            false => (values == scale.rows.x).then_some((scale, None)),
        };
        if let Some([values, root]) = self.binary::<Div>(id) {
            return scaling(values, self.under_root(self.unary::<Sqrt>(root)?)?);
        }
        // TensorFlow's own spelling is `x * scale + (offset - mean * scale)`.
        let distributed = |product, rest, is_subtracted: bool| {
            self.either::<Mul, _>(product, &|x, factor| {
                let scale = self.scale(factor).filter(|it| it.is_centered && it.rows.x == x)?;
                let scaled_mean = |id, is_negated: bool| {
                    self.either::<Mul, _>(id, &|mean, other| {
                        let mean = if is_negated { self.unary::<Neg>(mean)? } else { mean };
                        (other == factor && self.mean(mean)? == scale.rows).then_some(())
                    })
                };
                let offset = match self.binary::<Sub>(rest) {
                    _ if scaled_mean(rest, !is_subtracted).is_some() => None,
                    _ if is_subtracted => return None,
                    Some([offset, term]) => Some(scaled_mean(term, false).and(Some(offset))?),
                    None => Some(self.either::<Add, _>(rest, &|term, offset| {
                        scaled_mean(term, true).and(Some(offset))
                    })?),
                };
                Some((scale, offset))
            })
        };
        (self.either::<Mul, _>(id, &|values, scale| scaling(values, self.scale(scale)?)))
            .or_else(|| {
                self.either::<Add, _>(id, &|product, rest| distributed(product, rest, false))
            })
            .or_else(|| {
                self.binary::<Sub>(id).and_then(|[product, rest]| distributed(product, rest, true))
            })
    }
}

/// Replaces the last node of a parametric ReLU, of a normalisation or of a recurrent cell's sums,
/// and tells whether it did.
pub(super) fn fuse(node: &mut Rewriter) -> Result<bool> {
    let &[output] = &node.outputs[..] else { return Ok(false) };
    if let Some((x, slopes, factor)) = Search(node).prelu(output) {
        let factor = node.scalar(factor)?;
        let slopes = node.compute(Binary::new(&Mul), [slopes, factor], F32);
        return node.lower_with(Binary::new(&Prelu), [x, slopes]).map(|()| true);
    }
    // The layer can then take in both additions.
    if let Some([layer, other, bias]) = Search(node).late_bias(output) {
        let info = node.info(layer).clone();
        let biased = node.compute(Binary::new(&Add), [layer, bias], info);
        return node.lower_with(Binary::new(&Add), [biased, other]).map(|()| true);
    }
    let Some((scale, offset)) = Search(node).normalization(output) else { return Ok(false) };
    let Scale { rows: Rows { x, axis }, is_centered, epsilon, gain } = scale;
    let (mut form, mut inputs) =
        (Form::from(Standardize { axis, epsilon, is_centered }), alloc::vec![x]);
    for (function, operand) in [(Binary::new(&Mul), gain), (Binary::new(&Add), offset)] {
        if let Some(operand) = operand {
            inputs = alloc::vec![node.compute(form, inputs, F32), operand];
            form = function.into();
        }
    }
    node.lower_with(form, inputs).map(|()| true)
}
