//! The layers of neural networks, and their gradients.

mod batch_norm;
mod bias;
mod classify;
pub(crate) mod conv;
mod conv_gradients;
mod data_format;
mod einsum;
mod matrices;
mod maxima;
mod pool;
pub mod steps;
mod windows;

use flexlite_device::KernelRow;
use flexlite_runtime::ElementType::*;
use flexlite_runtime::ops::pool::Pooling;
use flexlite_runtime::ops::rank::TopK;
use flexlite_runtime::type_sets::{FLOATS, INDICES, NUMBERS, REALS};
use flexlite_runtime::{TypedBy, Types};

use self::conv::Kind::{Depthwise, Image, Volume};
use self::maxima::Target;

const SINGLES: Types = Types::of(&[F16, Bf16, F32]);
const POOLED: Types = FLOATS.and(&[I8, I16, I32, I64, U8, U16]);
const FACTORS: Types = FLOATS.and(&[I32, I64, Complex64, Complex128]);
const VOXELS: Types = Types::of(&[Bf16, F32]);
const SECOND: TypedBy = TypedBy::Input(1);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("AvgPool", FLOATS, |node| pool::lower(node, Pooling::Average, 2)),
    KernelRow::new("AvgPool3D", VOXELS, |node| pool::lower(node, Pooling::Average, 3)),
    KernelRow::new("AvgPool3DGrad", VOXELS, |node| pool::average_gradient(node, 3)).typed_by(SECOND),
    KernelRow::new("AvgPoolGrad", FLOATS, |node| pool::average_gradient(node, 2)).typed_by(SECOND),
    KernelRow::new("BatchMatMul", FACTORS, matrices::equal_stacks),
    KernelRow::new("BatchMatMulV2", FACTORS.and(&[I16]), matrices::stacks),
    KernelRow::new("BiasAdd", NUMBERS, bias::add),
    KernelRow::new("BiasAddGrad", NUMBERS, bias::gradient),
    KernelRow::new("BiasAddV1", NUMBERS, bias::add),
    KernelRow::new("Conv2D", FLOATS.and(&[I32]), |node| conv::lower(node, Image)),
    KernelRow::new("Conv2DBackpropFilter", FLOATS, |node| conv_gradients::of_filter(node, Image)),
    KernelRow::new("Conv2DBackpropInput", FLOATS.and(&[I32]), |node| conv_gradients::of_input(node, Image)).typed_by(SECOND),
    KernelRow::new("Conv3D", FLOATS, |node| conv::lower(node, Volume)),
    KernelRow::new("Conv3DBackpropFilterV2", FLOATS, |node| conv_gradients::of_filter(node, Volume)),
    KernelRow::new("Conv3DBackpropInputV2", FLOATS, |node| conv_gradients::of_input(node, Volume)).typed_by(SECOND),
    KernelRow::new("DataFormatDimMap", INDICES, data_format::map_axes),
    KernelRow::new("DataFormatVecPermute", INDICES, data_format::permute),
    KernelRow::new("DepthwiseConv2dNative", FLOATS, |node| conv::lower(node, Depthwise)),
    KernelRow::new("DepthwiseConv2dNativeBackpropFilter", FLOATS, |node| conv_gradients::of_filter(node, Depthwise)),
    KernelRow::new("DepthwiseConv2dNativeBackpropInput", FLOATS, |node| conv_gradients::of_input(node, Depthwise)).typed_by(SECOND),
    KernelRow::new("Dilation2D", REALS, maxima::dilation),
    KernelRow::new("Dilation2DBackpropFilter", REALS, |node| maxima::dilation_gradient(node, Target::Filter)),
    KernelRow::new("Dilation2DBackpropInput", REALS, |node| maxima::dilation_gradient(node, Target::Input)),
    KernelRow::new("Einsum", FACTORS, einsum::lower),
    KernelRow::new("FusedBatchNorm", Types::of(&[F32]), batch_norm::lower),
    KernelRow::new("FusedBatchNormGrad", Types::of(&[F32]), batch_norm::gradient),
    KernelRow::new("FusedBatchNormGradV2", SINGLES, batch_norm::gradient),
    KernelRow::new("FusedBatchNormGradV3", SINGLES, batch_norm::gradient),
    KernelRow::new("FusedBatchNormV2", SINGLES, batch_norm::lower),
    KernelRow::new("FusedBatchNormV3", SINGLES, batch_norm::lower),
    KernelRow::new("FusedPadConv2D", FLOATS, conv::fused_pad),
    KernelRow::new("InTopK", Types::of(&[F32]), classify::in_top_k),
    KernelRow::new("InTopKV2", Types::of(&[F32]), classify::in_top_k),
    KernelRow::new("LRN", SINGLES, batch_norm::local_response),
    KernelRow::new("LogSoftmax", FLOATS, |node| classify::softmax(node, classify::LOG_SOFTMAX)),
    KernelRow::new("MatMul", FACTORS, matrices::pair),
    KernelRow::new("MaxPool", POOLED, |node| pool::lower(node, Pooling::Max, 2)),
    KernelRow::new("MaxPool3D", VOXELS, |node| pool::lower(node, Pooling::Max, 3)),
    KernelRow::new("MaxPool3DGrad", VOXELS, pool::volume_max_gradient),
    KernelRow::new("MaxPool3DGradGrad", VOXELS, |node| pool::second_max_gradient(node, 3)),
    KernelRow::new("MaxPoolGrad", REALS, maxima::pool_gradient),
    KernelRow::new("MaxPoolGradGrad", REALS, |node| pool::second_max_gradient(node, 2)),
    KernelRow::new("MaxPoolGradGradV2", REALS, |node| pool::second_max_gradient(node, 2)),
    KernelRow::new("MaxPoolGradV2", REALS, maxima::pool_gradient),
    KernelRow::new("MaxPoolGradWithArgmax", REALS, maxima::pool_gradient_with_argmax),
    KernelRow::new("MaxPoolV2", POOLED, |node| pool::lower(node, Pooling::Max, 2)),
    KernelRow::new("MaxPoolWithArgmax", REALS, maxima::pool_with_argmax),
    KernelRow::new("Softmax", FLOATS, |node| classify::softmax(node, classify::SOFTMAX)),
    KernelRow::new("SoftmaxCrossEntropyWithLogits", FLOATS, classify::cross_entropy),
    KernelRow::new("SparseSoftmaxCrossEntropyWithLogits", FLOATS, classify::sparse_cross_entropy),
    KernelRow::new("TopKV2", REALS, |node| node.lower_to(TopK)),
];
