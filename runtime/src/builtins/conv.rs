//! Convolutions and matrix products.

use flexlite_kernels::window::Padding;

use super::weights::layer;
use crate::ElementType::{F16, F32, I8, I16, U8};
use crate::model::schema::{
    self, ActivationFunctionType, BatchMatMulOptions, BuiltinOperator as Code, Conv2DOptions,
    DepthwiseConv2DOptions, FullyConnectedOptions,
};
use crate::ops::conv::{FilterOrder, Slide, Sweep};
use crate::{OpRow, Result, Types, invalid};

const TYPES: Types = Types::of(&[F32, I8, U8, I16]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::CONV_2D, TYPES, |node| {
        let options: Conv2DOptions = node.options();
        let slides = [
            slide(options.stride_h(), options.dilation_h_factor(), options.padding())?,
            slide(options.stride_w(), options.dilation_w_factor(), options.padding())?,
        ];
        layer(
            node,
            Sweep::Image { order: FilterOrder::OutputsFirst, slides },
            options.fused_activation_function(),
        )
    }),
    // The multiplier follows from the shapes: some converters state it wrongly.
    OpRow::builtin(Code::DEPTHWISE_CONV_2D, TYPES, |node| {
        let options: DepthwiseConv2DOptions = node.options();
        let slides = [
            slide(options.stride_h(), options.dilation_h_factor(), options.padding())?,
            slide(options.stride_w(), options.dilation_w_factor(), options.padding())?,
        ];
        layer(
            node,
            Sweep::Image { order: FilterOrder::Depthwise, slides },
            options.fused_activation_function(),
        )
    }),
    OpRow::builtin(Code::FULLY_CONNECTED, TYPES.and(&[F16]), |node| {
        let options: FullyConnectedOptions = node.options();
        layer(
            node,
            Sweep::Rows { keeps_axes: options.keep_num_dims() },
            options.fused_activation_function(),
        )
    }),
    OpRow::builtin(Code::BATCH_MATMUL, Types::of(&[F32, I8, I16]), |node| {
        let options: BatchMatMulOptions = node.options();
        node.expect_operands(2, 1)?;
        let sweep = Sweep::Matrices {
            transposes_input: options.adj_x(),
            transposes_filter: options.adj_y(),
        };
        layer(node, sweep, ActivationFunctionType::NONE)
    }),
];

/// The padding that a model names.
pub fn padding(stated: schema::Padding) -> Result<Padding> {
    match stated {
        schema::Padding::SAME => Ok(Padding::Same),
        schema::Padding::VALID => Ok(Padding::Valid),
        other => Err(invalid!("padding {other:?} is unknown")),
    }
}

/// The padding in MediaPipe's options, which is a value of the C enum `TfLitePadding`.
pub fn mediapipe_padding(stated: i32) -> Result<Padding> {
    match stated {
        1 => Ok(Padding::Same),
        2 => Ok(Padding::Valid),
        other => Err(invalid!("padding {other} is unknown")),
    }
}

/// One axis of a convolution's options.
pub fn slide(stride: i32, dilation: i32, stated: schema::Padding) -> Result<Slide> {
    Ok(Slide { stride: stride.into(), dilation: dilation.into(), padding: padding(stated)? })
}
