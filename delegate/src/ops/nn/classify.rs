//! Ops on rows of scores, with one score for each class.

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::{Bool, I64};
use flexlite_runtime::ops::elementwise::{Binary, Unary, functions::*};
use flexlite_runtime::ops::gather::locate;
use flexlite_runtime::ops::view::{View, copy_for_update, shape_input};
use flexlite_runtime::ops::{fold::Reduction, normalize::Softmax, reduce::Reduce};
use flexlite_runtime::steps::locate::{Coordinate, Outside};
use flexlite_runtime::{Planner, Result, ensure, kernel, shape, with_element};

use super::steps;
use crate::ops::compose::{Compose, planned};

pub const SOFTMAX: Softmax = Softmax { beta: 1.0, is_logarithmic: false };
pub const LOG_SOFTMAX: Softmax = Softmax { beta: 1.0, is_logarithmic: true };

pub fn softmax(node: &mut KernelNode, form: Softmax) -> Result<()> {
    let scores = node.wide_input(0)?;
    node.finish(0, form, &[scores])
}

/// Inputs: scores, and labels that broadcast with them. Outputs: each row's loss, and its gradient.
pub fn cross_entropy(node: &mut KernelNode) -> Result<()> {
    let broadcast = planned(|node| {
        let scores = node.input(0)?;
        let shape = shape::broadcast(&scores.shape, &shape_input(node, 1)?)?;
        ensure!(shape.len() == 2, "logits and labels must broadcast to a matrix, not {shape:?}");
        View::of(&scores).broadcast(&shape)?.into_output(node, 0, &shape)
    });
    let labels = node.wide_input(1)?;
    let inputs = [node.wide_input(0)?, node.shape_of(labels)];
    let scores = node.apply(broadcast, &inputs);
    let logarithms = node.apply(LOG_SOFTMAX, &[scores]);
    let terms = [node.apply(Binary::new(&Mul), &[logarithms, labels]), node.scalar(1i32)?];
    let sums = node.apply(Reduce { reduction: Reduction::Sum, keep_dims: false }, &terms);
    node.finish(0, Unary::new(&Neg), &[sums])?;
    let shares = node.apply(SOFTMAX, &[scores]);
    node.finish(1, Binary::new(&Sub), &[shares, labels])
}

/// [`cross_entropy`] with the number of one class for each row.
pub fn sparse_cross_entropy(node: &mut KernelNode) -> Result<()> {
    let (scores, labels) = (node.wide_input(0)?, node.input(1)?);
    let logarithms = node.apply(LOG_SOFTMAX, &[scores]);
    node.finish(0, planned(|node| at_labels(node, true)), &[logarithms, labels])?;
    let shares = node.apply(SOFTMAX, &[scores]);
    node.finish(1, planned(|node| at_labels(node, false)), &[shares, labels])
}

fn at_labels(node: &mut Planner, is_loss: bool) -> Result<()> {
    let (input, labels) = (node.input(0)?, node.input(1)?);
    let [rows, classes] = input.sizes()?;
    labels.expect_shape(&[rows])?;
    ensure!(classes > 0, "{input} has no classes");
    let labels = locate(node, &labels, rows, &[Coordinate::new(classes, 1, Outside::FAIL)])?;
    let [loss, gradient] = with_element!(input.element, [f32, f64], |T| {
        [kernel!(steps::label_losses::<T>), kernel!(steps::subtract_labels::<T>)]
    })?;
    let classes = classes as u32;
    if is_loss {
        let output = node.output(0, input.element, &[rows])?;
        return node.emit(loss, &classes, &[labels.storage, input.storage], &[output.storage]);
    }
    let output = copy_for_update(node, &input)?;
    node.emit(gradient, &classes, &[labels.storage], &[output.storage])
}

/// Inputs: scores, a class for each row, and `k` unless that is an attribute.
pub fn in_top_k(node: &mut KernelNode) -> Result<()> {
    let (op, scores, targets) = (node.op, node.input(0)?, node.input(1)?);
    let k = node.optional_input(2).map_or_else(|| node.scalar(op.get::<i64>("k")?), Ok)?;
    let inputs = [scores, node.cast(targets, I64), node.cast(k, I64)];
    let form = planned(|node| {
        let (scores, targets, k) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let [rows, classes] = scores.sizes()?;
        targets.expect_shape(&[rows])?;
        k.expect_shape(&[])?;
        let output = node.output(0, Bool, &[rows])?;
        let inputs = [scores.storage, targets.storage, k.storage];
        node.emit(kernel!(steps::in_top_k), &(classes as u32), &inputs, &[output.storage])
    });
    node.lower_with(form, inputs)
}
