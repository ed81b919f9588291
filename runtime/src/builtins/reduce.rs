//! Reductions, running totals, searches and segments.

use crate::ElementType::{Bool, F32, I8, I16, I32, I64, U8};
use crate::model::schema::{BuiltinOperator as Code, CumsumOptions, ReducerOptions};
use crate::ops::fold::Reduction::{self, All, Any, Max, Min, Product, Sum};
use crate::ops::rank::{PositionOf, TopK};
use crate::ops::reduce::{Mean, Reduce, Scan};
use crate::ops::segment::{CountSegments, ReduceSegments};
use crate::{Lowering, OpRow, Result, Types};

const NUMBERS: Types = Types::of(&[F32, I8, I16, I32, I64, U8]);
const REDUCED: Types = NUMBERS.and(&[Bool]);
const SEGMENTED: Types = Types::of(&[F32, I32]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::MEAN, NUMBERS, mean),
    OpRow::builtin(Code::SUM, REDUCED, |node| reduce(node, Sum)),
    OpRow::builtin(Code::REDUCE_PROD, REDUCED, |node| reduce(node, Product)),
    OpRow::builtin(Code::REDUCE_MAX, REDUCED, |node| reduce(node, Max)),
    OpRow::builtin(Code::REDUCE_MIN, REDUCED, |node| reduce(node, Min)),
    OpRow::builtin(Code::REDUCE_ANY, Types::of(&[Bool]), |node| reduce(node, Any)),
    OpRow::builtin(Code::REDUCE_ALL, Types::of(&[Bool]), |node| reduce(node, All)),
    OpRow::builtin(Code::CUMSUM, Types::of(&[F32, I32, I64]), running_sum),
    OpRow::builtin(Code::ARG_MAX, REDUCED, |node| node.lower_to(PositionOf::Largest)),
    OpRow::builtin(Code::ARG_MIN, REDUCED, |node| node.lower_to(PositionOf::Smallest)),
    OpRow::builtin(Code::TOPK_V2, NUMBERS, |node| node.lower_to(TopK)),
    OpRow::builtin(Code::SEGMENT_SUM, SEGMENTED, sorted_segment_sum),
    OpRow::builtin(Code::UNSORTED_SEGMENT_SUM, SEGMENTED, |node| {
        node.lower_to(ReduceSegments(Sum))
    }),
    OpRow::builtin(Code::UNSORTED_SEGMENT_PROD, SEGMENTED, |node| {
        node.lower_to(ReduceSegments(Product))
    }),
    OpRow::builtin(Code::UNSORTED_SEGMENT_MAX, SEGMENTED, |node| {
        node.lower_to(ReduceSegments(Max))
    }),
    OpRow::builtin(Code::UNSORTED_SEGMENT_MIN, SEGMENTED, |node| {
        node.lower_to(ReduceSegments(Min))
    }),
];

fn mean(node: &mut Lowering) -> Result<()> {
    let options: ReducerOptions = node.options();
    node.lower_to(Mean { keep_dims: options.keep_dims() })
}

fn reduce(node: &mut Lowering, reduction: Reduction) -> Result<()> {
    let options: ReducerOptions = node.options();
    node.lower_to(Reduce { reduction, keep_dims: options.keep_dims() })
}

fn running_sum(node: &mut Lowering) -> Result<()> {
    let options: CumsumOptions = node.options();
    node.lower_to(Scan {
        reduction: Sum,
        exclusive: options.exclusive(),
        reverse: options.reverse(),
    })
}

fn sorted_segment_sum(node: &mut Lowering) -> Result<()> {
    let (data, ids) = (node.input(0)?, node.input(1)?);
    let count = node.compute(CountSegments, [ids], I64);
    node.lower_with(ReduceSegments(Sum), [data, ids, count])
}
