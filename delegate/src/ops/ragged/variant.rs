//! Ragged tensors in variants, which is how they pass through lists and loops.

use flexlite_device::KernelNode;
use flexlite_runtime::list::Bundle;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{ElementType, Lease, Result, Tensor, ensure, invalid};

use super::{Parts, Ragged, append_splits, parts, set_even_splits};
use crate::ops::irregular::{self, Elements, Indices, Pace, Scratch};

/// What a variant holds.
struct Encoded {
    parts: Parts,
    /// A row that has no elements still takes memory.
    _lease: Option<Lease>,
}

const BYTES_PER_PART: u64 = 256;

/// The parts in each element. One that was never set has none.
fn contents(variant: &Tensor) -> impl Iterator<Item = &[Tensor]> + Clone {
    (0..variant.count()).map(|position| {
        let encoded = Bundle::at(variant, position).and_then(Tensor::object::<Encoded>);
        encoded.map_or(&[][..], |encoded| &encoded.parts)
    })
}

/// One variant for the whole tensor, or a vector with one for each row.
pub fn encode(node: &mut KernelNode) -> Result<()> {
    let is_batch: bool = node.op.get("batched_input")?;
    irregular::lower(node, move |call, Scratch { column, .. }| {
        let parts = parts(call, call.inputs.len())?;
        if !is_batch {
            Elements::of(&parts[parts.len() - 1])?;
            return call.set_output(0, Tensor::from_object(Encoded { parts, _lease: None }));
        }
        let (input, element) = (Ragged::new(&parts)?, parts[parts.len() - 1].element());
        let mut variants = call.budget().vec(input.rows)?;
        let mut pace = Pace::of(call);
        for row in 0..input.rows {
            pace.spend(BYTES_PER_PART as usize * parts.len())?;
            let (mut own, mut items) = (Parts::new(), row..row + 1);
            let mut lease = Lease::new(call.budget());
            lease.resize(parts.len() as u64 * BYTES_PER_PART)?;
            for (axis, &splits) in input.splits.iter().enumerate() {
                column.start(parts[0].element());
                column.push_index(0)?;
                items = append_splits(splits, items, &mut 0, column)?;
                if axis > 0 {
                    own.push(column.take(call.pool(), &[column.count()])?);
                }
            }
            column.start(element);
            input.copy_values(items.clone(), column)?;
            let shape = input.values_shape(items.len());
            own.push(column.take(call.pool(), &shape[input.splits.is_empty().into()..])?);
            variants.push(Tensor::from_object(Encoded { parts: own, _lease: Some(lease) }));
        }
        let batch = Bundle::batch(&[input.rows], variants.iter().map(Some), call.pool())?;
        call.set_output(0, batch)
    })
}

/// Stacks the ragged tensors in a variant of any shape.
pub fn decode(node: &mut KernelNode) -> Result<()> {
    let stated: i64 = node.op.get("input_ragged_rank")?;
    irregular::lower(node, move |call, Scratch { column, .. }| {
        let (variant, last) = (call.input(0)?, call.output_count() - 1);
        let (outer, elements) = (variant.shape().len(), contents(&variant));
        let inner = last.checked_sub(outer).filter(|&inner| [-1, inner as i64].contains(&stated));
        let inner = inner.ok_or_else(|| invalid!("{variant} cannot give {last} ragged axes"))?;
        let (element, index) = (call.output_info(last)?.element, call.output_info(0)?.element);
        for parts in elements.clone() {
            let types = (0..=inner).map(|part| if part < inner { index } else { element });
            let fits = parts.iter().map(Tensor::element).eq(types);
            ensure!(fits, "a variant does not hold {element} with {inner} ragged axes");
        }
        if outer == 0 {
            let mut parts = elements.flatten().enumerate();
            return parts.try_for_each(|(output, part)| call.set_output(output, part.clone()));
        }

        // Elements that are one tensor take no memory of their own, until they are listed here.
        let mut lease = Lease::new(call.budget());
        lease.resize(variant.count() as u64 * (inner as u64 + 1) * BYTES_PER_PART)?;
        let (mut stacked, mut pace) = (call.budget().vec(variant.count())?, Pace::of(call));
        for parts in elements {
            stacked.push(Ragged::new(parts)?);
            pace.spend(parts[..inner].iter().map(Tensor::count).fold(0, usize::saturating_add))?;
        }
        set_even_splits(call, variant.shape(), column)?;
        let (mut ranges, mut total) = (alloc::vec![0..1; stacked.len()], 0);
        for axis in 0..=inner {
            column.start(index);
            column.push_index(0)?;
            total = 0;
            for (own, range) in stacked.iter().zip(&mut ranges) {
                let whole = Indices::Even { rows: 1, width: own.rows };
                let splits = axis.checked_sub(1).map_or(whole, |axis| own.splits[axis]);
                *range = append_splits(splits, range.clone(), &mut total, column)?;
            }
            column.finish_vector(call, outer - 1 + axis)?;
        }
        // A tensor with no values may have lost the shape of its items.
        let model = stacked.iter().zip(&ranges).find(|(_, range)| !range.is_empty());
        let model = model.map(|(own, _)| own).or(stacked.first());
        let shape = model.map_or(Shape::from_slice(&[0]), |own| own.values_shape(total));
        column.start(element);
        for (own, range) in stacked.iter().zip(ranges) {
            ensure!(range.is_empty() || *own.item == shape[1..], "the values differ in shape");
            own.copy_values(range, column)?;
        }
        column.finish(call, last, &shape)
    })
}

/// Joins the values in a variant, with zeros for the elements that were never set. The other inputs
/// are the splits of the rows that were encoded, and the shape of their values.
pub fn gradient(node: &mut KernelNode) -> Result<()> {
    let element: ElementType = node.op.get("Tvalues")?;
    irregular::lower(node, move |call, Scratch { column, .. }| {
        let (variant, splits) = (call.input(0)?, call.input(1)?);
        let shape = shape::from_ints(call.input(2)?.ints()?)?;
        let (count, elements) = (shape::element_count(&shape)?, contents(&variant));
        column.start(element);
        for (row, parts) in elements.enumerate() {
            call.invocation.check_cancelled()?;
            if let Some(values) = parts.last() {
                ensure!(values.element() == element, "expected {element} values, not {values}");
                column.copy(Elements::of(values)?, 0..values.count())?;
            } else if variant.shape().is_empty() {
                column.pad(count)?;
            } else {
                let rows = shape.first().copied().unwrap_or(0);
                let splits = Indices::of(&splits)?;
                ensure!(row + 1 < splits.count(), "the splits have no row {row}");
                let len = splits.at(row + 1).saturating_sub(splits.at(row));
                ensure!((0..=rows as i64).contains(&len), "row {row} cannot have {len} values");
                column.pad(len as usize * (count / rows.max(1)))?;
            }
            ensure!(column.count() <= count, "the values do not fit {shape:?}");
        }
        column.finish(call, 0, &shape)
    })
}
