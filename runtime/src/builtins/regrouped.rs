//! Transposed and 3-D convolutions.

use flexlite_kernels::dynamic_range::Symmetry;
use flexlite_kernels::window::Padding;

use super::activation::fused;
use super::conv::{mediapipe_padding, slide};
use super::weights::{Operands, image_rounding};
use crate::ElementType::{F32, I8, I16, I32, U8};
use crate::model::schema::{
    ActivationFunctionType, BuiltinOperator as Code, Conv3DOptions, TensorType,
    TransposeConvOptions,
};
use crate::ops::conv::{Convolution, Regrouped, RegroupedInputs, Slide, WeightOrder};
use crate::ops::reshape::ShapeOf;
use crate::{
    Lowering, Op, OpRow, Planner, Result, Tensor, TensorId, TypedBy, Types, invalid, shape,
};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::TRANSPOSE_CONV, Types::of(&[F32, I8, U8, I16]), |node| {
        let options: TransposeConvOptions = node.options();
        let padding = options.padding();
        let slides =
            [slide(options.stride_h(), 1, padding)?, slide(options.stride_w(), 1, padding)?];
        let finish = (options.fused_activation_function(), options.quantized_bias_type());
        lower(node, slides, WeightOrder::OutputsWindowInputs, (2, Some(node.input(0)?)), finish)
    })
    .typed_by(TypedBy::Input(2)),
    OpRow::builtin(Code::CONV_3D, Types::of(&[F32]), |node| {
        volume(node, WeightOrder::WindowInputsOutputs, (0, None))
    }),
    OpRow::builtin(Code::CONV_3D_TRANSPOSE, Types::of(&[F32]), |node| {
        volume(node, WeightOrder::WindowOutputsInputs, (2, Some(node.input(0)?)))
    })
    .typed_by(TypedBy::Input(2)),
    OpRow::custom("Convolution2DTransposeBias", Types::of(&[F32]), mediapipe)
        .note("From MediaPipe"),
];

/// The position of an op's input, and the shape of its output if it is transposed.
type Direction = (usize, Option<TensorId>);

/// Lowers an op whose weights are input 1, and whose bias follows both them and its input.
fn lower<const RANK: usize>(
    node: &mut Lowering,
    slides: [Slide; RANK],
    order: WeightOrder,
    (position, output_shape): Direction,
    (activation, bias_type): (ActivationFunctionType, TensorType),
) -> Result<()> {
    let (input, weights, activation) = (node.input(position)?, node.input(1)?, fused(activation)?);
    let bias_position = position.max(1) + 1;
    let (bias, rounding) =
        (node.optional_input(bias_position), image_rounding(node, bias_position, bias_type));
    let operands =
        Operands::prepare(node, [input, weights], bias, (Symmetry::Asymmetric, rounding))?;
    let inputs =
        RegroupedInputs { input, weights: operands.weights, bias: operands.bias, output_shape };
    Regrouped::lower(node, slides, order, inputs, |sweep| {
        operands.form(Convolution { activation, ..sweep.into() })
    })
}

fn volume(node: &mut Lowering, order: WeightOrder, direction: Direction) -> Result<()> {
    let options: Conv3DOptions = node.options();
    let slides = [
        slide(options.stride_d(), options.dilation_d_factor(), options.padding())?,
        slide(options.stride_h(), options.dilation_h_factor(), options.padding())?,
        slide(options.stride_w(), options.dilation_w_factor(), options.padding())?,
    ];
    lower(
        node,
        slides,
        order,
        direction,
        (options.fused_activation_function(), TensorType::default()),
    )
}

/// The options are a C struct that starts with the padding and the strides across and down.
fn mediapipe(node: &mut Lowering) -> Result<()> {
    let (words, _) = node.custom_options().as_chunks();
    let &[padding, across, down, ..] = words else {
        return Err(invalid!("its options are too short"));
    };
    let padding = mediapipe_padding(i32::from_le_bytes(padding))?;
    let slides = [down, across].map(|stride| Slide {
        stride: i32::from_le_bytes(stride).into(),
        dilation: 1,
        padding,
    });
    let (input, weights) = (node.input(0)?, node.input(1)?);
    let weight_shape = node.compute(ShapeOf, [weights], I32);
    let output_shape = node.compute(MediaPipeShape(slides), [input, weight_shape], I32);
    lower(
        node,
        slides,
        WeightOrder::OutputsWindowInputs,
        (0, Some(output_shape)),
        Default::default(),
    )
}

/// The shape of MediaPipe's output, from its input and the shape of its weights.
pub struct MediaPipeShape([Slide; 2]);

impl Op for MediaPipeShape {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let [batch, height, width, _] = node.input(0)?.sizes()?.map(|size| size as i64);
        let &[channels, rows, columns, _] = &node.ints(1)?[..] else {
            return Err(invalid!("its weights need 4 axes"));
        };
        let length = |input: i64, taps: i64, Slide { stride, padding, .. }| {
            let trimmed =
                if padding == Padding::Same { taps - (input - 1) % stride.max(1) - 1 } else { 0 };
            (input - 1) * stride + taps - trimmed.max(0)
        };
        let sizes = shape::from_ints([
            batch,
            length(height, rows, self.0[0]),
            length(width, columns, self.0[1]),
            channels,
        ])?;
        let sizes: [i32; 4] = core::array::from_fn(|axis| sizes[axis] as i32);
        node.known_output(0, Tensor::from_slice(&[4], &sizes, node.budget())?)
    }
}
