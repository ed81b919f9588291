//! Ops on sparse tensors, sets and counts.

mod bincount;
mod cross;
mod edit;
mod layout;
mod product;
mod sets;
pub mod steps;

use flexlite_device::KernelRow;
use flexlite_runtime::ElementType::*;
use flexlite_runtime::TypedBy::{Input, Output};
use flexlite_runtime::ops::view::View;
use flexlite_runtime::type_sets::{FLOATS, NUMBERS, REALS};
use flexlite_runtime::{DynamicCall, ElementType, Operand, Planner, Result, Tensor, Types, ensure};

use self::bincount::{Bincount, Rows};
use self::product::{Scale, segments, segments_gradient};
use super::irregular::{self, Elements, MOVABLE};

const COUNTS: Types = Types::of(&[F32, F64, I32, I64]);
const MEMBERS: Types = Types::of(&[I8, I16, I32, I64, U8, U16, String]);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Bincount", COUNTS, |node| Bincount::lower(node, Rows::One)).typed_by(Output(0)),
    KernelRow::new("DenseBincount", COUNTS, |node| Bincount::lower(node, Rows::Dense)).typed_by(Output(0)),
    KernelRow::new("DenseToDenseSetOperation", MEMBERS, |node| sets::lower(node, [false, false])).typed_by(Output(1)),
    KernelRow::new("DenseToSparseSetOperation", MEMBERS, |node| sets::lower(node, [false, true])).typed_by(Output(1)),
    KernelRow::new("RaggedBincount", COUNTS, |node| Bincount::lower(node, Rows::Ragged)).typed_by(Output(0)),
    KernelRow::new("SparseAdd", Types::of(&[F32, F64, I8, I16, I32, I64, Complex64, Complex128]), edit::add).typed_by(Input(1)),
    KernelRow::new("SparseBincount", COUNTS, |node| Bincount::lower(node, Rows::Sparse)).typed_by(Output(0)),
    KernelRow::new("SparseCross", Types::of(&[I64, String]), cross::first_version).typed_by(Output(1)),
    KernelRow::new("SparseCrossHashed", Types::of(&[I64]), cross::hashed).typed_by(Output(1)),
    KernelRow::new("SparseCrossV2", Types::of(&[String]), cross::joined).typed_by(Output(1)),
    KernelRow::new("SparseFillEmptyRows", MOVABLE, edit::fill_empty_rows).typed_by(Input(1)),
    KernelRow::new("SparseFillEmptyRowsGrad", NUMBERS, |node| node.lower_to(layout::FillGradient)).typed_by(Input(1)),
    KernelRow::new("SparseReduceSum", NUMBERS, layout::Sum::lower).typed_by(Input(1)),
    KernelRow::new("SparseReorder", MOVABLE, |node| node.lower_to(layout::Reorder)).typed_by(Input(1)),
    KernelRow::new("SparseReshape", Types::of(&[I64]), |node| node.lower_to(layout::Reshape)),
    KernelRow::new("SparseSegmentMean", FLOATS, |node| segments(node, Scale::Mean)),
    KernelRow::new("SparseSegmentMeanGrad", FLOATS, |node| segments_gradient(node, Scale::Mean)),
    KernelRow::new("SparseSegmentMeanWithNumSegments", FLOATS, |node| segments(node, Scale::Mean)),
    KernelRow::new("SparseSegmentSqrtN", FLOATS, |node| segments(node, Scale::Root)),
    KernelRow::new("SparseSegmentSqrtNGrad", FLOATS, |node| segments_gradient(node, Scale::Root)),
    KernelRow::new("SparseSegmentSqrtNWithNumSegments", FLOATS, |node| segments(node, Scale::Root)),
    KernelRow::new("SparseSegmentSum", REALS, |node| segments(node, Scale::None)),
    KernelRow::new("SparseSegmentSumGrad", FLOATS, |node| segments_gradient(node, Scale::None)),
    KernelRow::new("SparseSegmentSumWithNumSegments", REALS, |node| segments(node, Scale::None)),
    KernelRow::new("SparseSlice", MOVABLE, edit::slice).typed_by(Input(1)),
    KernelRow::new("SparseTensorDenseMatMul", FLOATS.and(&[I32, Complex64, Complex128]), product::matrices).typed_by(Input(1)),
    KernelRow::new("SparseToDense", MOVABLE, layout::ToDense::lower).typed_by(Input(2)),
    KernelRow::new("SparseToSparseSetOperation", MEMBERS, |node| sets::lower(node, [true, true])).typed_by(Output(1)),
];

/// A sparse tensor whose parts fit each other. Its indices may still be out of range.
#[derive(Clone, Copy)]
struct Sparse<'a> {
    indices: &'a [i64],
    values: Elements<'a>,
    shape: &'a [i64],
    count: usize,
}

impl<'a> Sparse<'a> {
    fn new([indices, values, shape]: &'a [Tensor; 3]) -> Result<Self> {
        let [count, rank] = irregular::sizes(indices)?;
        ensure!(
            values.shape() == [count] && shape.shape() == [rank] && rank > 0,
            "indices {indices}, values {values} and shape {shape} are not a sparse tensor"
        );
        let (indices, shape) = (indices.as_slice()?, shape.as_slice()?);
        Ok(Self { indices, values: Elements::of(values)?, shape, count })
    }

    /// The index of one value.
    fn index(self, position: usize) -> &'a [i64] {
        &self.indices[position * self.shape.len()..][..self.shape.len()]
    }

    /// The first entry of each index.
    fn rows(self) -> impl Iterator<Item = i64> + Clone {
        self.indices.iter().step_by(self.shape.len()).copied()
    }
}

/// The three inputs from this position on.
fn parts(call: &DynamicCall, first: usize) -> Result<[Tensor; 3]> {
    Ok([call.input(first)?, call.input(first + 1)?, call.input(first + 2)?])
}

/// Declares an output that starts as zeros.
fn zeros<'g>(
    node: &mut Planner<'_, 'g>,
    position: usize,
    element: ElementType,
    shape: &[usize],
) -> Result<Operand<'g>> {
    let output = node.output(position, element, shape)?;
    View::zero(node, element).copy_to(node, &View::of(&output))?;
    Ok(output)
}
