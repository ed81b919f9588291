//! Ops that combine the rows that share an id.

use flexlite_kernels::fold::Fold;

use super::fold::{FoldStep, Reduction};
use crate::steps::segment::{self as steps, Segments};
use crate::{
    ElementType, Kernel, Op, Operand, Planner, Result, ensure, kernel, shape, with_element,
};

/// Inputs: data; an id for each position of its leading axes; and the number of segments. Rows with
/// a negative id are dropped. The maximum or minimum of an empty segment is the last finite value.
pub struct ReduceSegments(pub Reduction);

impl FoldStep for ReduceSegments {
    fn kernel<F: Fold>() -> Kernel {
        kernel!(steps::reduce::<F>)
    }
}

impl Op for ReduceSegments {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        plan(node, self.0, false)
    }
}

/// [`ReduceSegments`] for sorted ids, where the maximum or minimum of an empty segment is 0.
pub struct ReduceSortedSegments(pub Reduction);

impl Op for ReduceSortedSegments {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        use Reduction::{Max, MaxOrNan, Min, MinOrNan};
        plan(node, self.0, matches!(self.0, Max | Min | MaxOrNan | MinOrNan))
    }
}

fn plan(node: &mut Planner, reduction: Reduction, starts_with_a_row: bool) -> Result<()> {
    let (data, ids) = (node.input(0)?, node.input(1)?);
    ensure!(
        data.shape.starts_with(&ids.shape),
        "ids {ids} do not match the leading axes of {data}"
    );
    let (kernel, has_wide_ids) =
        (reduction.kernel::<ReduceSegments>(data.element)?, is_wide(&ids)?);
    let mut shape = shape::Shape::from_slice(&data.shape[ids.rank()..]);
    let row = shape.iter().product::<usize>() as u32;
    shape.insert(0, shape::size(node.int(2)?)?);
    let output = node.output(0, data.element, &shape)?;
    let segments = Segments { row, has_wide_ids, starts_with_a_row: starts_with_a_row.into() };
    node.emit(kernel, &segments, &[data.storage, ids.storage], &[output.storage])
}

/// The number of segments that a sorted vector of ids implies, as an int64 scalar.
pub struct CountSegments;

impl Op for CountSegments {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let ids = node.input(0)?;
        ids.sizes::<1>()?;
        let count = node.output(0, ElementType::I64, &[])?;
        node.emit(kernel!(steps::count), &is_wide(&ids)?, &[ids.storage], &[count.storage])
    }
}

fn is_wide(ids: &Operand) -> Result<u32> {
    with_element!(ids.element, [i32, i64], |I| (size_of::<I>() == 8).into())
}
