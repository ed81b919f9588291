//! Ops that reshape, move or index data.

mod diagonal;
pub mod index;
mod partition;
mod rearrange;
mod shapes;
pub mod slice;

use alloc::vec::Vec;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::*;
use flexlite_runtime::ops::blocks::{BatchToSpace, DepthToSpace, SpaceToBatch, SpaceToDepth};
use flexlite_runtime::ops::elementwise::{Cast, Unary};
use flexlite_runtime::ops::generate::{Fill, MatrixDiag, MatrixSetDiag, OneHot, ZerosLike};
use flexlite_runtime::ops::join::{Concat, Pack, Split, Unpack};
use flexlite_runtime::ops::list::ListOp;
use flexlite_runtime::ops::pad::{MirrorPad, Pad};
use flexlite_runtime::ops::rearrange::{BroadcastTo, Reverse, ReverseSequence, Tile, Transpose};
use flexlite_runtime::ops::reshape::{
    Bitcast, BroadcastShapes, ExpandDims, RankOf, Reshape, ShapeOf, Squeeze,
};
use flexlite_runtime::ops::select::{NonZero, Unique};
use flexlite_runtime::ops::slice::Slice;
use flexlite_runtime::steps::rows::Combine;
use flexlite_runtime::type_sets::{INDICES, NUMBERS, REALS};
use flexlite_runtime::{Form, Op, Result, Tensor, TensorId, TypedBy, Types, unsupported};

use self::diagonal::{
    Alignment, BandPart, Diag, DiagPart, FromDiagonals, SetDiagonals, TakeDiagonals,
};
use self::index::{gather, gather_nd, in_place, scatter_nd, tensor_scatter};
use self::partition::{Difference, InvertPermutation, Partition, stitch};
use self::rearrange::{MirrorPadGrad, ReverseWhere, Roll};
use self::shapes::{BroadcastAxes, ConcatOffsets, SizeOf, ensure_shape};
use self::slice::{StridedSliceGrad, UpdateStridedSlice, brackets};
use super::containers::list::or_variants;
use super::math::complex::Conjugate;

const KEYS: Types = REALS.and(&[Bool, String]);
const PLAIN: Types = Types::PLAIN;
const BYTES: Types = PLAIN.and(&[F8E4M3, F8E5M2]);
/// The types that can be moved one element at a time.
const WHOLE: Types = BYTES.and(&[String, Resource]);
/// The types that a strided copy can move.
const MOVABLE: Types = WHOLE.and(&[I2, I4, U4]);

const NHWC_ONLY: &str = "NHWC only";
const KEEPS_INPUT: &str = "the input is left as it is";

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Const", Types::ANY, constant).typed_by(TypedBy::Output(0)),
    KernelRow::new("DebugGradientIdentity", Types::ANY, identity),
    KernelRow::new("DeepCopy", Types::ANY, identity),
    KernelRow::new("EnsureShape", Types::ANY, ensure_shape),
    KernelRow::new("Identity", Types::ANY, identity),
    KernelRow::new("IdentityN", Types::ANY, identity),
    KernelRow::new("PlaceholderWithDefault", Types::ANY, identity),
    KernelRow::new("PreventGradient", Types::ANY, identity),
    KernelRow::new("StopGradient", Types::ANY, identity),

    KernelRow::new("Bitcast", BYTES, |node| node.lower_to(Bitcast)),
    KernelRow::new("BroadcastArgs", INDICES, |node| node.lower_to(BroadcastShapes)),
    KernelRow::new("BroadcastGradientArgs", INDICES, |node| node.lower_to(BroadcastAxes)),
    KernelRow::new("ConcatOffset", INDICES, |node| node.lower_to(ConcatOffsets)).typed_by(TypedBy::Input(1)),
    KernelRow::new("ExpandDims", MOVABLE, |node| node.lower_to(ExpandDims)),
    KernelRow::new("Rank", Types::ANY, |node| node.lower_to(RankOf)),
    KernelRow::new("Reshape", MOVABLE, |node| node.lower_to(Reshape)),
    KernelRow::new("Shape", Types::ANY, shapes),
    KernelRow::new("ShapeN", Types::ANY, shapes),
    KernelRow::new("Size", Types::ANY, |node| node.lower_to(SizeOf)),
    KernelRow::new("Squeeze", MOVABLE, |node| node.lower_to(Squeeze { axes: node.op.get::<Vec<i64>>("squeeze_dims")?.into() })),

    KernelRow::new("Empty", WHOLE, empty).typed_by(TypedBy::Output(0)).note("always gives zeros"),
    KernelRow::new("Fill", MOVABLE, |node| node.lower_to(Fill)).typed_by(TypedBy::Input(1)),
    KernelRow::new("OneHot", WHOLE, |node| node.lower_to(OneHot { axis: node.op.get("axis")? })).typed_by(TypedBy::Input(2)),
    KernelRow::new("OnesLike", PLAIN, ones_like),
    KernelRow::new("ZerosLike", MOVABLE.and(&[Variant]), |node| or_variants(node, ListOp::ZerosLike, |node| node.lower_to(ZerosLike))),

    KernelRow::new("BroadcastTo", MOVABLE, |node| node.lower_to(BroadcastTo)),
    KernelRow::new("ConjugateTranspose", MOVABLE, conjugate_transpose),
    KernelRow::new("Reverse", MOVABLE, |node| node.lower_to(ReverseWhere)),
    KernelRow::new("ReverseSequence", WHOLE, reverse_sequence),
    KernelRow::new("ReverseV2", MOVABLE, |node| node.lower_to(Reverse)),
    KernelRow::new("Roll", MOVABLE, |node| node.lower_to(Roll)),
    KernelRow::new("Tile", MOVABLE, |node| node.lower_to(Tile)),
    KernelRow::new("Transpose", MOVABLE, |node| node.lower_to(Transpose)),

    KernelRow::new("BatchToSpace", MOVABLE, |node| with_square_blocks(node, BatchToSpace)),
    KernelRow::new("BatchToSpaceND", MOVABLE, |node| node.lower_to(BatchToSpace)),
    KernelRow::new("DepthToSpace", MOVABLE, |node| node.lower_to(DepthToSpace { block: block_size(node)? })).note(NHWC_ONLY),
    KernelRow::new("SpaceToBatch", MOVABLE, |node| with_square_blocks(node, SpaceToBatch)),
    KernelRow::new("SpaceToBatchND", MOVABLE, |node| node.lower_to(SpaceToBatch)),
    KernelRow::new("SpaceToDepth", MOVABLE, |node| node.lower_to(SpaceToDepth { block: block_size(node)? })).note(NHWC_ONLY),

    KernelRow::new("Concat", MOVABLE, |node| with_axis_last(node, Concat)).typed_by(TypedBy::Input(1)),
    KernelRow::new("ConcatV2", MOVABLE, |node| node.lower_to(Concat)),
    KernelRow::new("Pack", MOVABLE, |node| node.lower_to(Pack { axis: node.op.get("axis")? })),
    KernelRow::new("Split", MOVABLE, |node| with_axis_last(node, Split)).typed_by(TypedBy::Input(1)),
    KernelRow::new("SplitV", MOVABLE, |node| node.lower_with(Split, [node.input(0)?, node.input(2)?, node.input(1)?])),
    KernelRow::new("Unpack", MOVABLE, |node| node.lower_to(Unpack { axis: node.op.get("axis")? })),

    KernelRow::new("MirrorPad", MOVABLE, |node| node.lower_to(mirror(node)?)),
    KernelRow::new("MirrorPadGrad", NUMBERS, |node| node.lower_to(MirrorPadGrad(mirror(node)?))),
    KernelRow::new("Pad", MOVABLE, |node| node.lower_to(Pad)),
    KernelRow::new("PadV2", MOVABLE, |node| node.lower_to(Pad)),

    KernelRow::new("Slice", MOVABLE, |node| node.lower_to(Slice)),
    KernelRow::new("StridedSlice", MOVABLE, |node| node.lower_to(brackets(node.op)?)),
    KernelRow::new("StridedSliceGrad", MOVABLE, |node| node.lower_to(StridedSliceGrad(brackets(node.op)?))).typed_by(TypedBy::Input(4)),
    KernelRow::new("TensorStridedSliceUpdate", MOVABLE, |node| node.lower_to(UpdateStridedSlice(brackets(node.op)?))),

    KernelRow::new("Gather", WHOLE, take),
    KernelRow::new("GatherNd", WHOLE, take_vectors),
    KernelRow::new("GatherV2", WHOLE, take),
    KernelRow::new("InplaceAdd", NUMBERS, |node| in_place(node, Combine::ADD)).note(KEEPS_INPUT),
    KernelRow::new("InplaceSub", NUMBERS, |node| in_place(node, Combine::SUBTRACT)).note(KEEPS_INPUT),
    KernelRow::new("InplaceUpdate", WHOLE, |node| in_place(node, Combine::REPLACE)).note(KEEPS_INPUT),
    KernelRow::new("ScatterNd", PLAIN.and(&[String]), scatter_nd).typed_by(TypedBy::Input(1)),
    KernelRow::new("ScatterNdNonAliasingAdd", PLAIN, |node| update(node, Combine::ADD)),
    KernelRow::new("TensorScatterAdd", PLAIN, |node| update(node, Combine::ADD)),
    KernelRow::new("TensorScatterMax", REALS, |node| update(node, Combine::MAX)),
    KernelRow::new("TensorScatterMin", REALS, |node| update(node, Combine::MIN)),
    KernelRow::new("TensorScatterSub", NUMBERS, |node| update(node, Combine::SUBTRACT)),
    KernelRow::new("TensorScatterUpdate", WHOLE, |node| update(node, Combine::REPLACE)),

    KernelRow::new("Diag", NUMBERS, |node| node.lower_to(Diag)),
    KernelRow::new("DiagPart", NUMBERS, |node| node.lower_to(DiagPart)),
    KernelRow::new("MatrixBandPart", PLAIN, |node| node.lower_to(BandPart)),
    KernelRow::new("MatrixDiag", PLAIN, |node| node.lower_to(MatrixDiag)),
    KernelRow::new("MatrixDiagPart", PLAIN, main_diagonals),
    KernelRow::new("MatrixDiagPartV2", PLAIN, |node| node.lower_to(TakeDiagonals(Alignment::of(node.op)?))),
    KernelRow::new("MatrixDiagPartV3", PLAIN, |node| node.lower_to(TakeDiagonals(Alignment::of(node.op)?))),
    KernelRow::new("MatrixDiagV2", PLAIN, |node| node.lower_to(FromDiagonals(Alignment::of(node.op)?))),
    KernelRow::new("MatrixDiagV3", PLAIN, |node| node.lower_to(FromDiagonals(Alignment::of(node.op)?))),
    KernelRow::new("MatrixSetDiag", PLAIN, |node| node.lower_to(MatrixSetDiag)),
    KernelRow::new("MatrixSetDiagV2", PLAIN, |node| node.lower_to(SetDiagonals(Alignment::of(node.op)?))),
    KernelRow::new("MatrixSetDiagV3", PLAIN, |node| node.lower_to(SetDiagonals(Alignment::of(node.op)?))),

    KernelRow::new("DynamicPartition", WHOLE, |node| node.lower_to(Form::dynamic(Partition))),
    KernelRow::new("DynamicStitch", WHOLE, stitch).typed_by(TypedBy::Output(0)),
    KernelRow::new("InvertPermutation", INDICES, |node| node.lower_to(InvertPermutation)),
    KernelRow::new("ListDiff", KEYS, |node| node.lower_to(Form::dynamic(Difference))),
    KernelRow::new("ParallelDynamicStitch", WHOLE, stitch).typed_by(TypedBy::Output(0)),
    KernelRow::new("Unique", KEYS, unique),
    KernelRow::new("UniqueV2", KEYS, unique),
    KernelRow::new("UniqueWithCounts", KEYS, unique),
    KernelRow::new("UniqueWithCountsV2", KEYS, unique),
    KernelRow::new("Where", PLAIN, |node| node.lower_to(Form::dynamic(NonZero))),
];

fn identity(node: &mut KernelNode) -> Result<()> {
    (0..node.outputs.len()).try_for_each(|position| {
        let (input, output) = (node.input(position)?, node.output(position)?);
        node.forward(input, output)
    })
}

fn constant(node: &mut KernelNode) -> Result<()> {
    let (value, output) = (node.op.get("value")?, node.output(0)?);
    let value = node.constant(value);
    node.forward(value, output)
}

fn shapes(node: &mut KernelNode) -> Result<()> {
    for (input, output) in node.inputs.clone().into_iter().zip(node.outputs.clone()) {
        node.add(ShapeOf, [input], [output]);
    }
    Ok(())
}

/// A scalar zero of the output's type.
fn zero(node: &mut KernelNode) -> Result<TensorId> {
    let zero = Tensor::zeros(node.output_info(0)?.element, &[], node.budget)?;
    Ok(node.constant(zero))
}

fn empty(node: &mut KernelNode) -> Result<()> {
    let inputs = [node.input(0)?, zero(node)?];
    node.lower_with(Fill, inputs)
}

fn ones_like(node: &mut KernelNode) -> Result<()> {
    let (input, element, one) = (node.input(0)?, node.input_info(0)?.element, node.scalar(1i32)?);
    let inputs = [node.compute(ShapeOf, [input], I32), node.compute(Cast, [one], element)];
    node.lower_with(Fill, inputs)
}

fn conjugate_transpose(node: &mut KernelNode) -> Result<()> {
    let (mut input, element) = (node.input(0)?, node.input_info(0)?.element);
    if matches!(element, Complex64 | Complex128) {
        input = node.compute(Unary::new(&Conjugate), [input], element);
    }
    node.lower_with(Transpose, [input, node.input(1)?])
}

fn reverse_sequence(node: &mut KernelNode) -> Result<()> {
    let (step_axis, batch_axis) = (node.op.get("seq_dim")?, node.op.get("batch_dim")?);
    node.lower_to(ReverseSequence { step_axis, batch_axis })
}

fn block_size(node: &KernelNode) -> Result<usize> {
    match node.op.get("data_format")? {
        "NHWC" => node.op.get("block_size"),
        format => Err(unsupported!("data format {format} is not supported, only NHWC")),
    }
}

fn with_square_blocks(node: &mut KernelNode, form: impl Op) -> Result<()> {
    let side: i64 = node.op.get("block_size")?;
    let inputs = [node.input(0)?, node.vector(&[side, side])?, node.input(1)?];
    node.lower_with(form, inputs)
}

fn with_axis_last(node: &mut KernelNode, form: impl Op) -> Result<()> {
    node.inputs.rotate_left(1);
    node.lower_to(form)
}

fn mirror(node: &KernelNode) -> Result<MirrorPad> {
    Ok(MirrorPad { repeats_edge: node.op.get::<&str>("mode")? == "SYMMETRIC" })
}

fn take(node: &mut KernelNode) -> Result<()> {
    let (axis, output) = (node.optional_input(2), node.output(0)?);
    gather(node, [node.input(0)?, node.input(1)?], axis, output)
}

fn take_vectors(node: &mut KernelNode) -> Result<()> {
    gather_nd(node, [node.input(0)?, node.input(1)?], node.output(0)?)
}

fn update(node: &mut KernelNode, combine: Combine) -> Result<()> {
    let (inputs, output) = ([node.input(0)?, node.input(1)?, node.input(2)?], node.output(0)?);
    tensor_scatter(node, combine, inputs, output)
}

fn main_diagonals(node: &mut KernelNode) -> Result<()> {
    let inputs = [node.input(0)?, node.scalar(0i32)?, zero(node)?];
    node.lower_with(TakeDiagonals(Alignment::of(node.op)?), inputs)
}

fn unique(node: &mut KernelNode) -> Result<()> {
    node.lower_to(Form::dynamic(Unique))
}
