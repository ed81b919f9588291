//! LSTM, RNN and SVDF ops.

use alloc::vec::Vec;

use super::activation::fused;
use crate::ElementType::{F32, I8, I16, U8};
use crate::model::schema::{self, ActivationFunctionType, BuiltinOperator as Code, LSTMKernelType};
use crate::ops::join::Concat;
use crate::ops::recurrent::{Axes, Recurrent, Settings, Weights, basic, svdf::Svdf};
use crate::steps::recurrent::float::Squash;
use crate::{Lowering, OpRow, Result, TensorId, Types, ensure, shape, unsupported};

const FLOAT: Types = Types::of(&[F32]);
const HYBRID: &str = "Weights may be int8.";

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::LSTM, Types::of(&[F32, I8, I16, U8]), lstm)
        .note("Weights may be int8. uint8 is for the basic kernel."),
    OpRow::builtin(Code::UNIDIRECTIONAL_SEQUENCE_LSTM, Types::of(&[F32, I8, I16]), |node| {
        let options: schema::UnidirectionalSequenceLSTMOptions = node.options();
        let settings = Settings {
            cell_clip: options.cell_clip(),
            projection_clip: options.proj_clip(),
            axes: axes(options.time_major()),
            ..settings(options.fused_activation_function(), options.asymmetric_quantize_inputs())?
        };
        one_way_lstm(node, settings)
    })
    .note(HYBRID),
    OpRow::builtin(Code::BIDIRECTIONAL_SEQUENCE_LSTM, FLOAT, two_way_lstm).note(HYBRID),
    OpRow::builtin(Code::RNN, FLOAT, |node| {
        let options: schema::RNNOptions = node.options();
        let activation = options.fused_activation_function();
        one_way_rnn(node, settings(activation, options.asymmetric_quantize_inputs())?)
    })
    .note(HYBRID),
    OpRow::builtin(Code::UNIDIRECTIONAL_SEQUENCE_RNN, FLOAT, |node| {
        let options: schema::SequenceRNNOptions = node.options();
        let activation = options.fused_activation_function();
        let settings = settings(activation, options.asymmetric_quantize_inputs())?;
        one_way_rnn(node, Settings { axes: axes(options.time_major()), ..settings })
    })
    .note(HYBRID),
    OpRow::builtin(Code::BIDIRECTIONAL_SEQUENCE_RNN, FLOAT, two_way_rnn).note(HYBRID),
    OpRow::builtin(Code::SVDF, Types::of(&[F32, I8]), svdf).note(HYBRID),
];

fn lstm(node: &mut Lowering) -> Result<()> {
    let options: schema::LSTMOptions = node.options();
    match options.kernel_type() {
        LSTMKernelType::FULL => {
            let settings = Settings {
                cell_clip: options.cell_clip(),
                projection_clip: options.proj_clip(),
                ..settings(
                    options.fused_activation_function(),
                    options.asymmetric_quantize_inputs(),
                )?
            };
            one_way_lstm(node, settings)
        }
        LSTMKernelType::BASIC => basic::add(node),
        other => Err(unsupported!("kernel {other} is not supported")),
    }
}

fn one_way_lstm(node: &mut Lowering, mut settings: Settings) -> Result<()> {
    // Older models end before the weights for layer normalisation.
    node.expect_operands(if node.inputs.len() == 20 { 20 } else { 24 }, 1)?;
    settings.intermediates = (0..node.operator.intermediates().len())
        .map(|position| node.intermediate(position).and_then(|info| info.affine()).ok())
        .collect();
    let mut layer = lstm_layer(node, 1, 18, settings)?;
    layer.weights.norms = gates(node, 20)?;
    let result = node.output(0)?;
    layer.add(node, result)
}

fn two_way_lstm(node: &mut Lowering) -> Result<()> {
    let options: schema::BidirectionalSequenceLSTMOptions = node.options();
    node.expect_operands(48, if options.merge_outputs() { 1 } else { 2 })?;
    let settings = Settings {
        cell_clip: options.cell_clip(),
        projection_clip: options.proj_clip(),
        axes: axes(options.time_major()),
        ..settings(options.fused_activation_function(), options.asymmetric_quantize_inputs())?
    };
    let mut forward = lstm_layer(node, 1, 35, settings.clone())?;
    let mut backward = lstm_layer(node, 18, 37, settings)?;
    (forward.weights.auxiliary, backward.weights.auxiliary) = (gates(node, 40)?, gates(node, 44)?);
    both_ways(node, forward, backward, node.optional_input(39))
}

/// The layer whose 17 weights, and whose two variable tensors, start at these inputs.
fn lstm_layer(
    node: &Lowering,
    first: usize,
    state: usize,
    settings: Settings,
) -> Result<Recurrent> {
    let input = gates(node, first)?;
    let mut peepholes = present(node, &[first + 9, first + 10, first + 8])?;
    // A coupled input gate has no use for a peephole.
    peepholes.truncate(input.len().saturating_sub(1));
    let weights = Weights {
        input,
        recurrent: gates(node, first + 4)?,
        peepholes,
        biases: gates(node, first + 11)?,
        projection: node.optional_input(first + 15),
        projection_bias: node.optional_input(first + 16),
        ..Weights::default()
    };
    let (state, cells) = (node.input(state)?, Some(node.input(state + 1)?));
    Ok(Recurrent { input: node.input(0)?, auxiliary: None, state, cells, weights, settings })
}

/// Four inputs that are for the input gate, the forget gate, the candidate and the output gate.
fn gates(node: &Lowering, first: usize) -> Result<Vec<TensorId>> {
    present(node, &[first + 2, first + 1, first + 3, first])
}

/// These inputs, of which all may be omitted, or the last alone.
fn present(node: &Lowering, positions: &[usize]) -> Result<Vec<TensorId>> {
    let count = positions.iter().filter_map(|&position| node.optional_input(position)).count();
    let count = if count == 0 { 0 } else { count.max(positions.len() - 1) };
    positions[..count].iter().map(|&position| node.input(position)).collect()
}

fn one_way_rnn(node: &mut Lowering, settings: Settings) -> Result<()> {
    node.expect_operands(5, 1)?;
    let result = node.output(0)?;
    rnn_layer(node, 1, settings)?.add(node, result)
}

fn two_way_rnn(node: &mut Lowering) -> Result<()> {
    let options: schema::BidirectionalSequenceRNNOptions = node.options();
    node.expect_operands(12, if options.merge_outputs() { 1 } else { 2 })?;
    let settings = Settings {
        axes: axes(options.time_major()),
        ..settings(options.fused_activation_function(), options.asymmetric_quantize_inputs())?
    };
    let mut forward = rnn_layer(node, 1, settings.clone())?;
    let mut backward = rnn_layer(node, 5, settings)?;
    forward.weights.auxiliary.extend(node.optional_input(10));
    backward.weights.auxiliary.extend(node.optional_input(11));
    both_ways(node, forward, backward, node.optional_input(9))
}

/// The layer whose two matrices, bias and variable tensor start at this input.
fn rnn_layer(node: &Lowering, first: usize, settings: Settings) -> Result<Recurrent> {
    let one = |offset| node.input(first + offset).map(|id| [id].to_vec());
    let weights =
        Weights { input: one(0)?, recurrent: one(1)?, biases: one(2)?, ..Weights::default() };
    let (input, state) = (node.input(0)?, node.input(first + 3)?);
    Ok(Recurrent { input, auxiliary: None, state, cells: None, weights, settings })
}

/// A second sequence goes to both layers if they have weights for it. Otherwise it is the input of
/// the backward one.
fn both_ways(
    node: &mut Lowering,
    mut forward: Recurrent,
    mut backward: Recurrent,
    second: Option<TensorId>,
) -> Result<()> {
    backward.settings.is_reversed = true;
    if forward.weights.auxiliary.is_empty() {
        backward.input = second.unwrap_or(backward.input);
    } else {
        (forward.auxiliary, backward.auxiliary) = (second, second);
    }
    let results = match node.outputs[..] {
        [first, second] => [first, second],
        _ => [node.tensor(F32), node.tensor(F32)],
    };
    forward.add(node, results[0])?;
    backward.add(node, results[1])?;
    if node.outputs.len() == 1 {
        let last_axis = node.scalar(-1)?;
        node.lower_with(Concat, [results[0], results[1], last_axis])?;
    }
    Ok(())
}

fn svdf(node: &mut Lowering) -> Result<()> {
    let options: schema::SVDFOptions = node.options();
    let activation = options.fused_activation_function();
    let is_plain =
        matches!(activation, ActivationFunctionType::NONE | ActivationFunctionType::RELU);
    ensure!(is_plain || node.input_info(0)?.element == F32, "int8 cannot take {activation}");
    let (rank, is_asymmetric) =
        (shape::size(options.rank())?, options.asymmetric_quantize_inputs());
    Svdf { rank, squash: squash(activation)?, is_asymmetric }.lower(node)
}

fn settings(activation: ActivationFunctionType, is_asymmetric: bool) -> Result<Settings> {
    Ok(Settings {
        axes: Axes::Batch,
        is_reversed: false,
        squash: squash(activation)?,
        cell_clip: 0.0,
        projection_clip: 0.0,
        is_asymmetric,
        intermediates: Vec::new(),
    })
}

fn axes(is_time_major: bool) -> Axes {
    if is_time_major { Axes::TimeThenBatch } else { Axes::BatchThenTime }
}

fn squash(activation: ActivationFunctionType) -> Result<Squash> {
    match activation {
        ActivationFunctionType::TANH => Ok(Squash::TANH),
        ActivationFunctionType::SIGN_BIT => Ok(Squash::SIGN_BIT),
        clamp => fused(clamp).map(Squash::clamp),
    }
}
