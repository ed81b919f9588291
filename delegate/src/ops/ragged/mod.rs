//! Ops on ragged tensors, which are values with row splits for each ragged axis.

mod to_dense;
mod variant;

use core::ops::Range;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{F32, F64, I32, I64};
use flexlite_runtime::TypedBy::{Input, Output};
use flexlite_runtime::kernels::number::{Real, Wide};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{
    DynamicCall, Element, Result, Tensor, Types, ensure, invalid, with_element,
};
use smallvec::{SmallVec, smallvec};

use super::irregular::{self, Column, Elements, Indices, MOVABLE, Scratch, set_sparse_indices};

/// As in TensorFlow. It bounds recursion over the axes.
const MOST_AXES: usize = 254;
const ANY_VALUES: &str = "Values of numbers, bools or strings";

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("RaggedGather", Types::ANY, |node| irregular::lower(node, gather)).note(ANY_VALUES),
    KernelRow::new("RaggedRange", Types::of(&[F32, F64, I32, I64]), range),
    KernelRow::new("RaggedTensorFromVariant", Types::ANY, variant::decode).note(ANY_VALUES),
    KernelRow::new("RaggedTensorToSparse", MOVABLE, |node| irregular::lower(node, to_sparse)).typed_by(Output(1)),
    KernelRow::new("RaggedTensorToTensor", MOVABLE, to_dense::lower).typed_by(Input(1)),
    KernelRow::new("RaggedTensorToVariant", Types::ANY, variant::encode).note(ANY_VALUES),
    KernelRow::new("RaggedTensorToVariantGradient", MOVABLE, variant::gradient).typed_by(Output(0)),
];

/// The splits of each ragged axis, outermost first, and then the values.
type Parts = SmallVec<[Tensor; 4]>;

fn parts(call: &DynamicCall, count: usize) -> Result<Parts> {
    (0..count).map(|position| call.input(position)).collect()
}

/// A ragged tensor whose splits name only rows that are there.
struct Ragged<'a> {
    splits: SmallVec<[Indices<'a>; 4]>,
    values: Elements<'a>,
    /// The shape of one row of the values.
    item: &'a [usize],
    /// The size of the outermost axis.
    rows: usize,
}

impl<'a> Ragged<'a> {
    fn new(parts: &'a [Tensor]) -> Result<Self> {
        ensure!(parts.len() <= MOST_AXES, "a ragged tensor has over {MOST_AXES} axes");
        let (values, outer) = parts.split_last().ok_or_else(|| invalid!("there are no values"))?;
        let (&(mut rows), item) =
            values.shape().split_first().ok_or_else(|| invalid!("the values are a scalar"))?;
        let mut splits = SmallVec::new();
        for tensor in outer.iter().rev() {
            splits.insert(0, Indices::splits(tensor, rows)?);
            rows = tensor.count() - 1;
        }
        Ok(Self { splits, values: Elements::of(values)?, item, rows })
    }

    /// Adds these rows of the values to a column.
    fn copy_values(&self, rows: Range<usize>, column: &mut Column) -> Result<()> {
        let width = self.item.iter().product::<usize>();
        column.copy(self.values, rows.start * width..rows.end * width)
    }

    /// The shape of this many rows of the values.
    fn values_shape(&self, rows: usize) -> Shape {
        [rows].iter().chain(self.item).copied().collect()
    }
}

/// Continues splits that end at `total` with these rows of others, and gives the rows' items.
fn append_splits(
    splits: Indices,
    rows: Range<usize>,
    total: &mut usize,
    column: &mut Column,
) -> Result<Range<usize>> {
    let items = splits.items(rows.clone());
    let start = *total;
    *total = shape::size(start as i64 + items.len() as i64)?;
    let mut ends = rows.clone().map(|row| splits.at(row + 1) as usize);
    ends.try_for_each(|end| column.push_index(start + (end - items.start)))?;
    Ok(items)
}

/// Sets the first outputs to the splits of all axes of a dense shape but its first.
fn set_even_splits(call: &mut DynamicCall, shape: &[usize], column: &mut Column) -> Result<()> {
    for axis in 1..shape.len() {
        column.start(call.output_info(axis - 1)?.element);
        (0..=shape[..axis].iter().product())
            .try_for_each(|row| column.push_index(row * shape[axis]))?;
        column.finish_vector(call, axis - 1)?;
    }
    Ok(())
}

fn gather(call: &mut DynamicCall, Scratch { column, positions, .. }: &mut Scratch) -> Result<()> {
    let last = call.inputs.len() - 1;
    let (parts, picks) = (parts(call, last)?, call.input(last)?);
    let (input, rank) = (Ragged::new(&parts)?, picks.shape().len());
    ensure!(
        call.output_count() + 1 == rank + last,
        "the output's ragged rank does not suit {picks}"
    );
    // Each pick is a range of rows, which becomes a range of their items at each axis.
    for pick in Indices::of(&picks)?.iter() {
        let rows = input.rows;
        ensure!((0..rows as i64).contains(&pick), "index {pick} is out of range for {rows} rows");
        positions.extend_from_slice(&[pick, pick + 1])?;
    }
    set_even_splits(call, picks.shape(), column)?;
    let (ranges, mut total) = (positions.as_chunks_mut().0, 0);
    for (axis, &splits) in input.splits.iter().enumerate() {
        column.start(parts[0].element());
        column.push_index(0)?;
        total = 0;
        for range @ &mut [start, end] in ranges.iter_mut() {
            let items = append_splits(splits, start as usize..end as usize, &mut total, column)?;
            *range = [items.start as i64, items.end as i64];
        }
        // A single pick loses its outermost axis.
        if let Some(output) = (rank + axis).checked_sub(1) {
            column.finish_vector(call, output)?;
        }
    }
    let shape = input.values_shape(total);
    shape::element_count(&shape)?;
    column.start(parts[last - 1].element());
    for &mut [start, end] in ranges {
        input.copy_values(start as usize..end as usize, column)?;
    }
    column.finish(call, call.output_count() - 1, &shape)
}

fn to_sparse(call: &mut DynamicCall, Scratch { column, .. }: &mut Scratch) -> Result<()> {
    let parts = parts(call, call.inputs.len())?;
    let (input, values) = (Ragged::new(&parts)?, &parts[parts.len() - 1]);
    let mut axes: SmallVec<[_; 6]> = smallvec![Indices::Even { rows: 1, width: input.rows }];
    axes.extend(input.splits);
    let is_whole = axes.windows(2).all(|pair| pair[0].total() + 1 == pair[1].count());
    let mut rows = values.shape()[0];
    ensure!(is_whole && axes[axes.len() - 1].total() == rows, "the row splits leave out values");
    for &width in input.item {
        axes.push(Indices::Even { rows, width });
        rows *= width;
    }
    set_sparse_indices(call, [0, 2], &axes)?;
    if input.item.is_empty() {
        return call.set_output(1, values.clone());
    }
    column.start(values.element());
    column.copy(input.values, 0..rows)?;
    column.finish_vector(call, 1)
}

/// A row for each start, limit and step, any of which may be one for all rows.
fn range(node: &mut KernelNode) -> Result<()> {
    with_element!(node.input_info(0)?.element, [f32, f64, i32, i64], |T| {
        irregular::lower(node, fill_ranges::<T>)
    })?
}

fn fill_ranges<T: Real + Element>(call: &mut DynamicCall, scratch: &mut Scratch) -> Result<()> {
    let (Scratch { column, splits, .. }, parts) = (scratch, parts(call, 3)?);
    let rows = count_ranges(&parts)?;
    let lists = [parts[0].as_slice::<T>()?, parts[1].as_slice()?, parts[2].as_slice()?];
    let bounds = |row: usize| lists.map(|list| list[row.min(list.len() - 1)]);
    splits.push(0)?;
    for (row, [start, limit, step]) in (0..rows).map(bounds).enumerate() {
        let len = range_len([start, limit, limit.minus(start), step].map(T::widen))?;
        splits.push(shape::size(splits[row].saturating_add(len))? as i64)?;
    }
    let values = call.output::<T>(1, &[splits[rows] as usize])?;
    for (row, items) in Indices::Wide(splits).rows().enumerate() {
        let [mut value, _, step] = bounds(row);
        for slot in &mut values[items] {
            (*slot, value) = (value, value.plus(step));
        }
    }
    column.set_splits(call, 0, splits)
}

fn count_ranges(parts: &[Tensor]) -> Result<usize> {
    let mut vectors = parts.iter().map(Tensor::shape).filter(|shape| !shape.is_empty());
    let shape = vectors.next().unwrap_or(&[1]);
    ensure!(
        shape.len() == 1 && vectors.all(|other| other == shape),
        "starts, limits and steps must be scalars, or vectors of one length"
    );
    Ok(shape[0])
}

/// From a start, a limit, their difference in their own type, and a step.
fn range_len(bounds: [Wide; 4]) -> Result<i64> {
    let steps = match bounds {
        [Wide::Signed(start), Wide::Signed(limit), _, Wide::Signed(step)] if step != 0 => {
            let span = if (limit > start) == (step > 0) { limit.abs_diff(start) } else { 0 };
            return Ok(span.div_ceil(step.unsigned_abs()).try_into().unwrap_or(i64::MAX));
        }
        [.., Wide::Single(span), Wide::Single(step)] if step != 0.0 => (span / step).into(),
        [.., Wide::Double(span), Wide::Double(step)] if step != 0.0 => span / step,
        _ => return Err(invalid!("a step is 0")),
    };
    ensure!(!steps.is_nan(), "a range has no length");
    Ok(libm::ceil(steps).max(0.0) as i64)
}
