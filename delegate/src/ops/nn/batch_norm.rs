//! Batch normalisation as element-wise arithmetic and sums, and local response normalisation.

use flexlite_device::KernelNode;
use flexlite_runtime::ops::elementwise::{Binary, Unary, functions::*};
use flexlite_runtime::ops::{fold::Reduction, normalize::LocalResponse};
use flexlite_runtime::{Result, Tensor, TensorId};

use super::bias::Channels;
use crate::ops::compose::{Compose, planned};

const ADD: Binary = Binary::new(&Add);
const SUB: Binary = Binary::new(&Sub);
const MUL: Binary = Binary::new(&Mul);
const DIV: Binary = Binary::new(&Div);

/// Inputs: a tensor, and its scale, offset, mean and variance. Outputs: the normalised tensor, the
/// running mean and variance, and those that the gradient takes.
pub fn lower(node: &mut KernelNode) -> Result<()> {
    let (channels, x) = (Channels::of(node)?, node.wide_input(0)?);
    let stated = [node.input(3)?, node.input(4)?];
    let (running, used) = if node.op.get("is_training")? {
        let [mean, variance, unbiased] = normalize_batch(node, channels, x)?;
        ([blend(node, stated[0], mean)?, blend(node, stated[1], unbiased)?], [mean, variance])
    } else {
        let factor = factor(node, node.input(1)?, stated[1])?;
        let inputs = [node.input(2)?, node.apply(MUL.without_broadcasting(), &[stated[0], factor])];
        let shift = node.apply(SUB.without_broadcasting(), &inputs);
        let [factor, shift] = [factor, shift].map(|it| channels.align_weights(node, it, x));
        let scaled = node.apply(MUL, &[x, factor]);
        node.finish(0, ADD, &[scaled, shift])?;
        (stated, stated)
    };
    let statistics = [running[0], running[1], used[0], used[1], node.scalar(0.0f32)?];
    forward(node, 1, &statistics)
}

/// Gives output 0, and returns the batch's mean, variance and unbiased variance.
fn normalize_batch(
    node: &mut KernelNode,
    channels: Channels,
    x: TensorId,
) -> Result<[TensorId; 3]> {
    let (scale, offset) = (node.input(1)?, node.input(2)?);
    let count = count(node, channels, x, |count| count);
    let freedom = self::count(node, channels, x, |count| if count > 1 { count - 1 } else { count });
    let sum = node.apply(channels.totals(Reduction::Sum), &[x]);
    let mean = node.apply(DIV, &[sum, count]);
    let centered = by_channel(node, channels, SUB, x, mean);
    let squares = node.apply(channels.totals(Reduction::SumOfSquares), &[centered]);
    let variance = node.apply(DIV, &[squares, count]);
    let factor = factor(node, scale, variance)?;
    let scaled = by_channel(node, channels, MUL, centered, factor);
    let offset = channels.align(node, offset, scaled);
    node.finish(0, ADD, &[scaled, offset])?;
    Ok([mean, variance, node.apply(DIV, &[squares, freedom])])
}

/// Moves a running statistic towards that of the batch.
fn blend(node: &mut KernelNode, running: TensorId, batch: TensorId) -> Result<TensorId> {
    let share: f32 = node.op.get("exponential_avg_factor")?;
    if share == 1.0 {
        return Ok(batch);
    }
    let (old, new) = ([running, node.scalar(1.0 - share)?], [batch, node.scalar(share)?]);
    let parts = [node.apply(MUL, &old), node.apply(MUL, &new)];
    Ok(node.apply(ADD.without_broadcasting(), &parts))
}

/// Inputs: the gradient of the output, the tensor, its scale, and the mean and variance that were
/// used. Outputs: the gradients of the tensor, the scale and the offset, and two empty vectors.
pub fn gradient(node: &mut KernelNode) -> Result<()> {
    let (channels, mut gradient, x) =
        (Channels::of(node)?, node.wide_input(0)?, node.wide_input(1)?);
    let (scale, mean, variance) = (node.input(2)?, node.input(3)?, node.input(4)?);
    let centered = by_channel(node, channels, SUB, x, mean);
    let products = node.apply(MUL.without_broadcasting(), &[gradient, centered]);
    let [sum, moment] =
        [gradient, products].map(|it| node.apply(channels.totals(Reduction::Sum), &[it]));
    let of_scale = factor(node, moment, variance)?;
    if node.op.get("is_training")? {
        // The batch's own mean and variance depend on each element too.
        let count = count(node, channels, centered, |count| count);
        let slope = factor(node, of_scale, variance)?;
        let [average, slope] = [sum, slope].map(|total| node.apply(DIV, &[total, count]));
        let trend = by_channel(node, channels, MUL, centered, slope);
        let level = by_channel(node, channels, SUB, gradient, average);
        gradient = node.apply(SUB, &[level, trend]);
    }
    let factor = factor(node, scale, variance)?;
    let factor = channels.align(node, factor, gradient);
    node.finish(0, MUL, &[gradient, factor])?;
    let empty = node.vector::<f32>(&[])?;
    forward(node, 1, &[of_scale, sum, empty, empty])
}

/// `scale / sqrt(variance + epsilon)`.
fn factor(node: &mut KernelNode, scale: TensorId, variance: TensorId) -> Result<TensorId> {
    let epsilon: f32 = node.op.get("epsilon")?;
    let inputs = [variance, node.scalar(epsilon)?];
    let padded = node.apply(ADD, &inputs);
    let inverse = node.apply(Unary::new(&Rsqrt), &[padded]);
    Ok(node.apply(MUL.without_broadcasting(), &[inverse, scale]))
}

fn by_channel(
    node: &mut KernelNode,
    channels: Channels,
    function: Binary,
    tensor: TensorId,
    vector: TensorId,
) -> TensorId {
    let vector = channels.align(node, vector, tensor);
    node.apply(function, &[tensor, vector])
}

/// A function of the number of elements in each channel, as a float.
fn count(
    node: &mut KernelNode,
    channels: Channels,
    tensor: TensorId,
    function: fn(usize) -> usize,
) -> TensorId {
    let form = planned(move |node| {
        let [before, _, after] = channels.split(&node.input(0)?)?;
        let count = function(before * after) as f32;
        node.known_output(0, Tensor::from_slice(&[], &[count], node.budget())?)
    });
    node.apply(form, &[tensor])
}

/// Makes tensors the op's outputs from `first` on, as far as it has any.
fn forward(node: &mut KernelNode, first: usize, tensors: &[TensorId]) -> Result<()> {
    let outputs = node.outputs.clone().into_iter().skip(first);
    outputs.zip(tensors).try_for_each(|(output, &tensor)| node.forward(tensor, output))
}

pub fn local_response(node: &mut KernelNode) -> Result<()> {
    let (op, input) = (node.op, node.wide_input(0)?);
    let (bias, alpha, beta) = (op.get("bias")?, op.get("alpha")?, op.get("beta")?);
    let images = node.of_rank(input, 4);
    node.finish(0, LocalResponse { radius: op.get("depth_radius")?, bias, alpha, beta }, &[images])
}
