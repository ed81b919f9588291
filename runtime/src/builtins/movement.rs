//! Ops that reshape or move data.

use alloc::vec::Vec;

use crate::ElementType::{self, *};
use crate::model::schema::{self, BuiltinOperator as Code, MirrorPadMode, ReshapeOptions};
use crate::ops::blocks::{BatchToSpace, DepthToSpace, SpaceToBatch, SpaceToDepth};
use crate::ops::generate::{Fill, MatrixDiag, MatrixSetDiag, OneHot, Range, ZerosLike};
use crate::ops::join::{Concat, Pack, Split, Unpack};
use crate::ops::pad::{Dilate, InteriorPad, MirrorPad, Pad, Spread};
use crate::ops::rearrange::{BroadcastTo, Reverse, ReverseSequence, Tile, Transpose};
use crate::ops::reshape::{
    Bitcast, BroadcastShapes, ExpandDims, RankOf, Reshape, ShapeOf, Squeeze,
};
use crate::ops::slice::{Slice, StridedSlice, UpdateSlice};
use crate::{Lowering, OpRow, Result, TensorId, TypedBy, Types, ensure, shape, unsupported};

/// The types whose elements are whole bytes.
const BYTES: Types = Types::PLAIN.and(&[F8E4M3, F8E5M2]);
/// The types that can be moved one element at a time.
pub(super) const WHOLE: Types = BYTES.and(&[String]);
/// The types that a strided copy can move.
pub(super) const MOVABLE: Types = WHOLE.and(&[I2, I4, U4]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::RESHAPE, MOVABLE, reshape),
    OpRow::builtin(Code::SQUEEZE, MOVABLE, |node| {
        let axes = node.options::<schema::SqueezeOptions>().squeeze_dims();
        node.lower_to(Squeeze { axes: axes.iter().map(i64::from).collect() })
    }),
    OpRow::builtin(Code::EXPAND_DIMS, MOVABLE, |node| node.lower_to(ExpandDims)),
    OpRow::builtin(Code::BITCAST, BYTES, |node| node.lower_to(Bitcast)),
    OpRow::builtin(Code::SHAPE, Types::ANY, |node| node.lower_to(ShapeOf)),
    OpRow::builtin(Code::RANK, Types::ANY, |node| node.lower_to(RankOf)),
    OpRow::builtin(Code::BROADCAST_ARGS, Types::of(&[I32, I64]), |node| {
        node.lower_to(BroadcastShapes)
    }),
    OpRow::builtin(Code::TRANSPOSE, MOVABLE, |node| node.lower_to(Transpose)),
    OpRow::builtin(Code::REVERSE_V2, MOVABLE, |node| node.lower_to(Reverse)),
    OpRow::builtin(Code::REVERSE_SEQUENCE, WHOLE, |node| {
        let options: schema::ReverseSequenceOptions = node.options();
        let (step_axis, batch_axis) = (options.seq_dim().into(), options.batch_dim().into());
        node.lower_to(ReverseSequence { step_axis, batch_axis })
    }),
    OpRow::builtin(Code::TILE, MOVABLE, |node| node.lower_to(Tile)),
    OpRow::builtin(Code::BROADCAST_TO, MOVABLE, |node| node.lower_to(BroadcastTo)),
    OpRow::builtin(Code::CONCATENATION, MOVABLE, concatenation),
    OpRow::builtin(Code::PACK, MOVABLE, |node| {
        let options: schema::PackOptions = node.options();
        node.expect_operands(shape::size(options.values_count())?, 1)?;
        expect_one_scale(node, &[I8, U8])?;
        node.lower_to(Pack { axis: options.axis().into() })
    }),
    OpRow::builtin(Code::UNPACK, MOVABLE, |node| {
        let options: schema::UnpackOptions = node.options();
        node.expect_operands(1, shape::size(options.num())?)?;
        node.lower_to(Unpack { axis: options.axis().into() })
    }),
    OpRow::builtin(Code::SPLIT, MOVABLE, |node| {
        node.expect_operands(2, shape::size(node.options::<schema::SplitOptions>().num_splits())?)?;
        let inputs = [node.input(1)?, node.input(0)?];
        node.lower_with(Split, inputs)
    })
    .typed_by(TypedBy::Input(1)),
    OpRow::builtin(Code::SPLIT_V, MOVABLE, |node| {
        node.expect_operands(
            3,
            shape::size(node.options::<schema::SplitVOptions>().num_splits())?,
        )?;
        let inputs = [node.input(0)?, node.input(2)?, node.input(1)?];
        node.lower_with(Split, inputs)
    }),
    OpRow::builtin(Code::SLICE, MOVABLE, |node| node.lower_to(Slice)),
    OpRow::builtin(Code::STRIDED_SLICE, MOVABLE, strided_slice),
    OpRow::builtin(Code::DYNAMIC_UPDATE_SLICE, MOVABLE, |node| node.lower_to(UpdateSlice)),
    OpRow::builtin(Code::PAD, MOVABLE, pad),
    OpRow::builtin(Code::PADV2, MOVABLE, pad),
    OpRow::builtin(Code::MIRROR_PAD, MOVABLE, |node| {
        match node.options::<schema::MirrorPadOptions>().mode() {
            MirrorPadMode::REFLECT => node.lower_to(MirrorPad { repeats_edge: false }),
            MirrorPadMode::SYMMETRIC => node.lower_to(MirrorPad { repeats_edge: true }),
            mode => Err(unsupported!("mode {mode} is not supported")),
        }
    }),
    OpRow::builtin(Code::STABLEHLO_PAD, MOVABLE, interior_pad),
    OpRow::builtin(Code::DILATE, MOVABLE, |node| node.lower_to(Dilate)),
    OpRow::builtin(Code::SPACE_TO_DEPTH, MOVABLE, |node| {
        let block = shape::size(node.options::<schema::SpaceToDepthOptions>().block_size())?;
        node.lower_to(SpaceToDepth { block })
    }),
    OpRow::builtin(Code::DEPTH_TO_SPACE, MOVABLE, |node| {
        let block = shape::size(node.options::<schema::DepthToSpaceOptions>().block_size())?;
        node.lower_to(DepthToSpace { block })
    }),
    OpRow::builtin(Code::SPACE_TO_BATCH_ND, MOVABLE, |node| node.lower_to(SpaceToBatch)),
    OpRow::builtin(Code::BATCH_TO_SPACE_ND, MOVABLE, |node| node.lower_to(BatchToSpace)),
    OpRow::builtin(Code::FILL, MOVABLE, |node| node.lower_to(Fill)).typed_by(TypedBy::Input(1)),
    OpRow::builtin(Code::ZEROS_LIKE, MOVABLE, |node| node.lower_to(ZerosLike)),
    OpRow::builtin(Code::RANGE, Types::of(&[F32, F64, I32, I64]), |node| node.lower_to(Range)),
    OpRow::builtin(Code::ONE_HOT, WHOLE, |node| {
        let axis = node.options::<schema::OneHotOptions>().axis().into();
        node.lower_to(OneHot { axis })
    })
    .typed_by(TypedBy::Input(2)),
    OpRow::builtin(Code::MATRIX_DIAG, MOVABLE, |node| node.lower_to(MatrixDiag)),
    OpRow::builtin(Code::MATRIX_SET_DIAG, MOVABLE, |node| node.lower_to(MatrixSetDiag)),
];

fn reshape(node: &mut Lowering) -> Result<()> {
    let is_vector = |id: &_| node.info(*id).stated_shape.len() == 1;
    let options = node.operator.try_options::<ReshapeOptions>();
    let sizes = match node.optional_input(1).filter(|id| options.is_none() || is_vector(id)) {
        Some(sizes) => sizes,
        None => {
            let sizes: Vec<i32> = options.unwrap_or_default().new_shape().iter().collect();
            // Old converters wrote a scalar's shape as [0].
            node.vector(if sizes == [0] { &[] } else { &sizes })?
        }
    };
    let input = node.input(0)?;
    node.lower_with(Reshape, [input, sizes])
}

fn concatenation(node: &mut Lowering) -> Result<()> {
    let options: schema::ConcatenationOptions = node.options();
    let activation = options.fused_activation_function();
    if activation != schema::ActivationFunctionType::NONE {
        return Err(unsupported!("fused activation {activation} is not supported"));
    }
    expect_one_scale(node, &[I8])?;
    let mut inputs = node.inputs.clone();
    inputs.push(Some(node.scalar(options.axis())?));
    node.lower_with(Concat, inputs)
}

fn strided_slice(node: &mut Lowering) -> Result<()> {
    let options: schema::StridedSliceOptions = node.options();
    let bits = |mask: i32| mask.cast_unsigned().into();
    node.lower_to(StridedSlice {
        begin_mask: bits(options.begin_mask()),
        end_mask: bits(options.end_mask()),
        ellipsis_mask: bits(options.ellipsis_mask()),
        new_axis_mask: bits(options.new_axis_mask()),
        shrink_axis_mask: bits(options.shrink_axis_mask()),
        ends_are_offsets: options.offset(),
        ignores_extra_entries: true,
    })
}

fn pad(node: &mut Lowering) -> Result<()> {
    if let Some(value) = node.optional_input(2) {
        expect_scale_of_output(node, value, &[I8, U8, I16])?;
    }
    node.lower_to(Pad)
}

fn interior_pad(node: &mut Lowering) -> Result<()> {
    let options: schema::StablehloPadOptions = node.options();
    let (before, after, between) =
        (options.edge_padding_low(), options.edge_padding_high(), options.interior_padding());
    let fits = [after.len(), between.len()] == [before.len(); 2] && before.len() <= shape::MAX_RANK;
    ensure!(fits, "the padding does not fit one tensor");
    let spreads = before.iter().zip(after).zip(between).map(|((before, after), between)| Spread {
        before,
        after,
        dilation: between.saturating_add(1),
    });
    node.lower_to(InteriorPad(spreads.collect()))
}

/// Refuses inputs of these types whose integers would mean something else in the output.
fn expect_one_scale(node: &Lowering, types: &[ElementType]) -> Result<()> {
    node.inputs.iter().flatten().try_for_each(|&input| expect_scale_of_output(node, input, types))
}

fn expect_scale_of_output(node: &Lowering, input: TensorId, types: &[ElementType]) -> Result<()> {
    let (input, output) = (node.info(input), node.output_info(0)?);
    if types.contains(&input.element)
        && let (Ok(own), Ok(wanted)) = (input.affine(), output.affine())
    {
        ensure!(own == wanted, "an input has {own:?}, but the output has {wanted:?}");
    }
    Ok(())
}
