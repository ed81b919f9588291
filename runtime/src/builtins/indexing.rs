//! Ops that read, write or give indices.

use super::movement::{MOVABLE, WHOLE};
use crate::ElementType::*;
use crate::model::schema::{self, BuiltinOperator as Code, CombinerType};
use crate::ops::embedding::{QuantizedLookup, SparseLookup};
use crate::ops::gather::{Gather, GatherNd, SortedLookup};
use crate::ops::index_windows::{Axes, GatherWindows, ScatterWindows};
use crate::ops::scatter::{ScatterNd, SparseToDense};
use crate::ops::select::{NonZero, Unique};
use crate::steps::{embedding::Divisor, locate::Outside, rows::Combine};
use crate::{Form, Lowering, OpRow, Result, TypedBy, Types, ensure, invalid, shape, unsupported};

const ORDERED: Types =
    Types::of(&[F16, Bf16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool]);
const WHOLE_BYTE_ROWS: &str = "rows of 2-bit and 4-bit types must fill whole bytes";

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::GATHER, MOVABLE, |node| {
        let options: schema::GatherOptions = node.options();
        gather(node, 0, 1, options.axis(), options.batch_dims())
    })
    .note(WHOLE_BYTE_ROWS),
    OpRow::builtin(Code::GATHER_ND, WHOLE, |node| {
        node.lower_to(GatherNd { outside: Outside::FAIL })
    }),
    OpRow::builtin(Code::SCATTER_ND, Types::PLAIN, |node| {
        node.lower_to(ScatterNd { outside: Outside::FAIL })
    })
    .typed_by(TypedBy::Input(1)),
    OpRow::builtin(Code::SPARSE_TO_DENSE, WHOLE, |node| node.lower_to(SparseToDense))
        .typed_by(TypedBy::Input(2)),
    OpRow::builtin(Code::STABLEHLO_GATHER, WHOLE, gather_windows),
    OpRow::builtin(Code::STABLEHLO_SCATTER, ORDERED, scatter_windows)
        .note("updates replace, or are added, multiplied, or compared by minimum or maximum"),
    OpRow::builtin(Code::WHERE, Types::PLAIN, |node| {
        node.expect_operands(1, 1)?;
        node.lower_to(Form::dynamic(NonZero))
    }),
    OpRow::builtin(Code::UNIQUE, ORDERED.and(&[String]), |node| {
        node.expect_operands(1, 2)?;
        node.lower_to(Form::dynamic(Unique))
    }),
    OpRow::builtin(Code::EMBEDDING_LOOKUP, MOVABLE, embedding_lookup)
        .typed_by(TypedBy::Input(1))
        .note("a quantised table gives float32 or float16, with scales by tensor, row or block"),
    OpRow::builtin(Code::EMBEDDING_LOOKUP_SPARSE, Types::of(&[F32]), |node| {
        let divisor = match node.options::<schema::EmbeddingLookupSparseOptions>().combiner() {
            CombinerType::SUM => Divisor::ONE,
            CombinerType::MEAN => Divisor::WEIGHT,
            CombinerType::SQRTN => Divisor::NORM,
            combiner => return Err(unsupported!("combiner {combiner} is not supported")),
        };
        node.lower_to(SparseLookup { divisor })
    })
    .typed_by(TypedBy::Input(4)),
    OpRow::builtin(Code::HASHTABLE_LOOKUP, MOVABLE, |node| node.lower_to(SortedLookup))
        .typed_by(TypedBy::Input(2))
        .note(WHOLE_BYTE_ROWS),
];

fn gather(node: &mut Lowering, table: usize, indices: usize, axis: i32, batch: i32) -> Result<()> {
    let inputs = [node.input(table)?, node.input(indices)?, node.scalar(axis)?];
    node.lower_with(Gather { batch_axes: batch.into() }, inputs)
}

fn embedding_lookup(node: &mut Lowering) -> Result<()> {
    let table = node.input_info(1)?;
    if table.element == node.output_info(0)?.element {
        return gather(node, 1, 0, 0, 0);
    }
    // Old converters stored signed weights as uint8.
    let is_quantized = matches!(table.element, I8 | U8 | I4 | I2);
    let quantization = table.quantization.clone().filter(|_| is_quantized);
    let quantization =
        quantization.ok_or_else(|| invalid!("the output's type is not the table's"))?;
    let (scales, is_symmetric) = match &quantization.blocks {
        Some(blocks) => {
            let mut zero_points = blocks.zero_points.iter().flat_map(|points| points.bytes());
            (node.constant(blocks.scales.clone()), zero_points.all(|&byte| byte == 0))
        }
        None => {
            let is_by_row = quantization.scales.len() == 1 || quantization.axis == 0;
            ensure!(is_by_row, "the table's scales run along axis {}, not 0", quantization.axis);
            (node.vector(&quantization.scales)?, quantization.zero_points.iter().all(|&z| z == 0))
        }
    };
    if !is_symmetric {
        return Err(unsupported!("the table's zero points must be 0"));
    }
    let inputs = [node.input(1)?, node.input(0)?, scales];
    node.lower_with(QuantizedLookup { blocks: quantization.blocks.clone() }, inputs)
}

fn gather_windows(node: &mut Lowering) -> Result<()> {
    let options: schema::StablehloGatherOptions = node.options();
    let axes = Axes {
        within: options.offset_dims().iter().collect(),
        collapsed: options.collapsed_slice_dims().iter().collect(),
        indexed: options.start_index_map().iter().collect(),
        vector: options.index_vector_dim(),
    };
    node.lower_to(GatherWindows { axes, sizes: shape::from_ints(options.slice_sizes())? })
}

fn scatter_windows(node: &mut Lowering) -> Result<()> {
    let options: schema::StablehloScatterOptions = node.options();
    let axes = Axes {
        within: options.update_window_dims().iter().collect(),
        collapsed: options.inserted_window_dims().iter().collect(),
        indexed: options.scatter_dims_to_operand_dims().iter().collect(),
        vector: options.index_vector_dim(),
    };
    let (model, index) = (node.model(), options.update_computation_subgraph_index());
    let body = super::control::operators(node, index)?;
    let mut codes = body.iter().map(|operator| model.operator_code(operator).builtin());
    let combine = match (codes.next(), codes.next()) {
        (None, _) => Combine::REPLACE,
        (Some(Code::STABLEHLO_ADD), None) => Combine::ADD,
        (Some(Code::STABLEHLO_MULTIPLY), None) => Combine::MULTIPLY,
        (Some(Code::STABLEHLO_MINIMUM), None) => Combine::MIN,
        (Some(Code::STABLEHLO_MAXIMUM), None) => Combine::MAX,
        _ => return Err(unsupported!("the update in subgraph {index} is not supported")),
    };
    node.lower_to(ScatterWindows { axes, combine })
}
