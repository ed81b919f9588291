//! Pooling, and reductions over windows.

use alloc::{vec, vec::Vec};

use flexlite_kernels::activation::Activation;
use flexlite_kernels::window::Padding;

use super::activation::fused;
use crate::ElementType::{Bool, F32, F64, I8, I16, I32, I64, U8};
use crate::model::Vector;
use crate::model::schema::{
    ActivationFunctionType, BuiltinOperator as Code, Pool2DOptions, ReduceWindowFunction,
    ReduceWindowOptions, StablehloReduceWindowOptions,
};
use crate::ops::fold::Reduction;
use crate::ops::pool::{MaxPoolWithTaps, MaxUnpool, Pool, Pooling, Window};
use crate::ops::{pad::Spread, reduce_window::ReduceWindow};
use crate::{Lowering, OpRow, Result, Types, ensure, invalid, op_name, shape, unsupported};

const FLOAT: Types = Types::of(&[F32]);
const POOLED: Types = FLOAT.and(&[I8, I16, U8]);
const WINDOWED: Types = POOLED.and(&[F64, I32, I64, Bool]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::AVERAGE_POOL_2D, POOLED, |node| pool(node, Pooling::Average)),
    OpRow::builtin(Code::MAX_POOL_2D, POOLED, |node| pool(node, Pooling::Max)),
    OpRow::builtin(Code::L2_POOL_2D, FLOAT, |node| pool(node, Pooling::RootMeanSquare)),
    OpRow::builtin(Code::REDUCE_WINDOW, WINDOWED, reduce_window),
    OpRow::builtin(Code::STABLEHLO_REDUCE_WINDOW, WINDOWED, stablehlo_reduce_window)
        .note("The body is one op: a sum, product, maximum, minimum, AND or OR."),
    OpRow::custom("MaxPoolingWithArgmax2D", FLOAT, |node| {
        let (windows, activation) = mediapipe_options(node)?;
        node.lower_to(MaxPoolWithTaps { windows, activation })
    })
    .note("From MediaPipe."),
    OpRow::custom("MaxUnpooling2D", FLOAT, |node| {
        let (windows, _) = mediapipe_options(node)?;
        node.lower_to(MaxUnpool { windows })
    })
    .note("From MediaPipe."),
];

fn window(size: i32, stride: i32, padding: Padding) -> Window {
    Window { size: size.into(), stride: stride.into(), dilation: 1, padding }
}

fn pool(node: &mut Lowering, pooling: Pooling) -> Result<()> {
    let options: Pool2DOptions = node.options();
    let padding = super::conv::padding(options.padding())?;
    let windows = vec![
        Window::POINT,
        window(options.filter_height(), options.stride_h(), padding),
        window(options.filter_width(), options.stride_w(), padding),
        Window::POINT,
    ];
    node.lower_to(Pool {
        pooling,
        windows,
        activation: fused(options.fused_activation_function())?,
    })
}

/// MediaPipe stores the bytes of the C struct `TfLitePoolParams`.
fn mediapipe_options(node: &Lowering) -> Result<([Window; 2], Activation)> {
    let fields = node.custom_options().as_chunks().0.first_chunk::<6>();
    let [padding, stride_across, stride_down, width, height, activation] =
        fields.ok_or_else(|| invalid!("the options are too short"))?.map(i32::from_le_bytes);
    let padding = super::conv::mediapipe_padding(padding)?;
    let activation = fused(ActivationFunctionType(activation.try_into().unwrap_or(i8::MAX)))?;
    Ok(([window(height, stride_down, padding), window(width, stride_across, padding)], activation))
}

fn reduce_window(node: &mut Lowering) -> Result<()> {
    let reduction = match node.options::<ReduceWindowOptions>().reduce_function() {
        ReduceWindowFunction::ADD => Reduction::Sum,
        ReduceWindowFunction::MUL => Reduction::Product,
        ReduceWindowFunction::MAXIMUM => Reduction::MaxOrNan,
        ReduceWindowFunction::MINIMUM => Reduction::MinOrNan,
        ReduceWindowFunction::ANY => Reduction::Any,
        ReduceWindowFunction::ALL => Reduction::All,
        other => return Err(unsupported!("reduction {other:?} is not supported")),
    };
    node.lower_to(ReduceWindow { reduction, paddings: Vec::new() })
}

fn stablehlo_reduce_window(node: &mut Lowering) -> Result<()> {
    ensure!(node.inputs.len() == 2, "only one input with its initial value is supported");
    let options: StablehloReduceWindowOptions = node.options();
    let rank = options.window_dimensions().len();
    ensure!(rank <= shape::MAX_RANK, "a window cannot have {rank} axes");
    let list = |stated: Vector<i64>, length, default| match stated.len() {
        0 => Ok(vec![default; length]),
        found if found == length => Ok(stated.iter().collect()),
        found => Err(invalid!("expected {length} entries for {rank} axes, not {found}")),
    };
    let (edges, gaps) =
        (list(options.padding(), 2 * rank, 0)?, list(options.base_dilations(), rank, 1)?);
    let paddings = (edges.as_chunks().0.iter().zip(gaps))
        .map(|(&[before, after], dilation)| Spread { before, after, dilation })
        .collect();
    let mut inputs = vec![node.input(0)?, node.input(1)?];
    for stated in
        [options.window_dimensions(), options.window_strides(), options.window_dilations()]
    {
        inputs.push(node.vector(&list(stated, rank, 1)?)?);
    }
    let reduction = body_reduction(node, options.body_subgraph_index())?;
    node.lower_with(ReduceWindow { reduction, paddings }, inputs)
}

/// The reduction that a subgraph of one op stands for.
fn body_reduction(node: &Lowering, index: i32) -> Result<Reduction> {
    let (model, operators) = (node.model(), super::control::operators(node, index)?);
    let only = operators.get(0).filter(|_| operators.len() == 1);
    let code = model.operator_code(only.ok_or_else(|| unsupported!("the body must be one op"))?);
    match code.builtin() {
        Code::ADD | Code::STABLEHLO_ADD => Ok(Reduction::Sum),
        Code::MUL | Code::STABLEHLO_MULTIPLY => Ok(Reduction::Product),
        Code::MAXIMUM | Code::STABLEHLO_MAXIMUM => Ok(Reduction::MaxOrNan),
        Code::MINIMUM | Code::STABLEHLO_MINIMUM => Ok(Reduction::MinOrNan),
        Code::LOGICAL_OR | Code::STABLEHLO_OR => Ok(Reduction::Any),
        Code::LOGICAL_AND | Code::STABLEHLO_AND => Ok(Reduction::All),
        _ => Err(unsupported!("{} is not supported as the body", op_name(code))),
    }
}
