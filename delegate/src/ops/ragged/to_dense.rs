//! Pads or cuts a ragged tensor to a dense one.

use alloc::vec::Vec;
use core::ops::Range;

use flexlite_device::KernelNode;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{CountedVec, DynamicCall, Result, Tensor, ensure, invalid, unsupported};
use smallvec::SmallVec;

use super::MOST_AXES;
use crate::ops::irregular::{self, Column, Elements, Indices, Scratch, broadcast_source};

/// The inputs before the partitions: the shape, the values and the default.
const FIRST_PARTITION: usize = 3;

/// How an input cuts the items of an axis into rows.
#[derive(Clone, Copy)]
enum Partition {
    Splits,
    RowIds,
}

pub fn lower(node: &mut KernelNode) -> Result<()> {
    let names: Vec<&str> = node.op.get("row_partition_types")?;
    let given = node.inputs.len() - FIRST_PARTITION;
    ensure!(names.len() == given && given <= MOST_AXES, "{given} partitions have types {names:?}");
    let states_rows = names[0] == "FIRST_DIM_SIZE";
    let partition = |&name: &&str| match name {
        "ROW_SPLITS" => Ok(Partition::Splits),
        "VALUE_ROWIDS" => Ok(Partition::RowIds),
        other => Err(unsupported!("a partition of type {other} is not supported here")),
    };
    let partitions: Vec<_> =
        names[states_rows.into()..].iter().map(partition).collect::<Result<_>>()?;
    ensure!(
        matches!(
            (states_rows, &partitions[..]),
            (true, [_, ..]) | (false, [Partition::Splits, ..])
        ),
        "partitions {names:?} do not give a number of rows and their lengths"
    );
    irregular::lower(node, move |call, scratch| run(call, scratch, states_rows, &partitions))
}

fn run(
    call: &mut DynamicCall,
    Scratch { column, splits, .. }: &mut Scratch,
    states_rows: bool,
    partitions: &[Partition],
) -> Result<()> {
    let (asked, values, first) = (call.input(0)?, call.input(1)?, call.input(FIRST_PARTITION)?);
    let (&count, item) =
        values.shape().split_first().ok_or_else(|| invalid!("the values are a scalar"))?;
    ensure!(first.count() > 0, "the first partition is empty");
    let rows =
        if states_rows { shape::size(Indices::of(&first)?.at(0))? } else { first.count() - 1 };

    let (mut spans, mut items) = (SmallVec::<[_; 4]>::new(), rows);
    for (number, partition) in partitions.iter().enumerate() {
        let (start, tensor) =
            (splits.len(), call.input(FIRST_PARTITION + usize::from(states_rows) + number)?);
        partition.append(&tensor, items, splits)?;
        items = splits[splits.len() - 1] as usize;
        spans.push(start..splits.len());
    }
    ensure!(items <= count, "the partitions need {items} values, not {count}");
    let axes: SmallVec<[_; 4]> =
        spans.into_iter().map(|span| Indices::Wide(&splits[span])).collect();

    let widths = axes.iter().map(|axis| axis.widest());
    let mut shape: Shape = [rows].into_iter().chain(widths).chain(item.iter().copied()).collect();
    match (asked.shape(), &asked.ints()?[..]) {
        ([], [-1]) => {}
        ([_], sizes) if sizes.len() == shape.len() => {
            for (slot, &size) in shape.iter_mut().zip(sizes).filter(|(_, size)| **size != -1) {
                *slot = shape::size(size)?;
            }
            ensure!(shape.ends_with(item), "shape {sizes:?} does not suit values {values}");
        }
        (_, sizes) => return Err(invalid!("shape {sizes:?} does not have {} axes", shape.len())),
    }
    let default = call.input(2)?;
    let fits = shape::broadcast(default.shape(), item).is_ok_and(|full| full[..] == *item);
    ensure!(fits, "the default {default} does not broadcast to {item:?}");

    column.start(values.element());
    if shape::element_count(&shape)? > 0 {
        let default = repeatable(default, item, column, call)?;
        let (values, strides) = (Elements::of(&values)?, shape::strides(&shape));
        let padder = Padder {
            axes: &axes,
            shape: &shape,
            strides,
            values,
            default: Elements::of(&default)?,
        };
        padder.write(0, 0..rows, column)?;
    }
    column.finish(call, 0, &shape)
}

impl Partition {
    /// Adds the splits of an axis that has `rows` rows.
    fn append(self, tensor: &Tensor, rows: usize, splits: &mut CountedVec<i64>) -> Result<()> {
        if let Self::Splits = self {
            let own = Indices::splits(tensor, shape::MAX_ELEMENTS)?;
            ensure!(own.count() == rows + 1, "splits {tensor} are not those of {rows} rows");
            return own.iter().try_for_each(|split| splits.push(split));
        }
        let (ids, start) = (Indices::of(tensor)?, splits.len());
        splits.resize(start + rows + 1, 0)?;
        let (own, mut last) = (&mut splits[start + 1..], 0);
        for id in ids.iter() {
            ensure!((last..rows as i64).contains(&id), "row id {id} is out of order or range");
            own[id as usize] += 1;
            last = id;
        }
        (1..rows).for_each(|row| own[row] += own[row - 1]);
        Ok(())
    }
}

/// The default, with its axes stretched if repeating it would not do that.
fn repeatable(
    default: Tensor,
    item: &[usize],
    column: &mut Column,
    call: &mut DynamicCall,
) -> Result<Tensor> {
    if default.count() == 1 || item.ends_with(default.shape()) {
        return Ok(default);
    }
    let elements = Elements::of(&default)?;
    for position in 0..item.iter().product() {
        column.push(elements.at(broadcast_source(position, item, default.shape())))?;
    }
    column.take(call.pool(), item)
}

struct Padder<'a> {
    axes: &'a [Indices<'a>],
    shape: &'a [usize],
    strides: Shape,
    values: Elements<'a>,
    default: Elements<'a>,
}

impl Padder<'_> {
    /// Writes one row of an axis, which has these items.
    fn write(&self, axis: usize, items: Range<usize>, column: &mut Column) -> Result<()> {
        let (size, stride) = (self.shape[axis], self.strides[axis]);
        let kept = items.start..items.start + items.len().min(size);
        match self.axes.get(axis) {
            Some(splits) => (kept.clone())
                .try_for_each(|item| self.write(axis + 1, splits.items(item..item + 1), column)),
            None => column.copy(self.values, kept.start * stride..kept.end * stride),
        }?;
        column.fill(self.default, (size - kept.len()) * stride)
    }
}
