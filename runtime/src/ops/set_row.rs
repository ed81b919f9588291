//! Replaces one row of a tensor. Converters that turn a list into a tensor spell this as two slices
//! and a concatenation, which copy the whole tensor and need a new plan for each index.

use super::elementwise::{functions::Add, operands};
use super::gather::locate;
use super::join::Concat;
use super::reshape::{ExpandDims, Reshape};
use super::slice::Slice;
use super::view::{View, copy_for_update};
use crate::shape::{self, Ints};
use crate::steps::locate::{Coordinate, Outside};
use crate::{Op, Planner, Result, Rewriter, TensorId, ensure, invalid};

/// Inputs: a tensor, the rows to put in the place of one of its rows, and the index of that.
struct SetRow {
    rank: usize,
}

impl Op for SetRow {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (whole, rows, index) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let fits = whole.rank() == self.rank && rows.shape.get(1..) == whole.shape.get(1..);
        ensure!(fits && index.count() == 1, "{rows} cannot be row {index} of {whole}");
        let (len, added) = (whole.shape[0], rows.shape[0]);
        if added == 1 {
            let output = copy_for_update(node, &whole)?;
            let offset =
                locate(node, &index, 1, &[Coordinate::new(len, rows.count(), Outside::FAIL)])?;
            return View::of(&rows)
                .copy_to(node, &View::of(&output).narrow(0, 0, 1).shift(&offset));
        }
        let at = node.int(2)?;
        let at = usize::try_from(at).ok().filter(|&at| at < len);
        let at = at.ok_or_else(|| invalid!("the index is out of range for {whole}"))?;
        let (mut shape, after) = (whole.shape.clone(), len - at - 1);
        shape[0] = shape::size((len - 1) as i64 + added as i64)?;
        let output = node.output(0, whole.element, &shape)?;
        let parts =
            [(&whole, 0, 0, at), (&rows, 0, at, added), (&whole, at + 1, at + added, after)];
        parts.into_iter().try_for_each(|(part, from, to, len)| {
            let place = View::of(&output).narrow(0, to, len);
            View::of(part).narrow(0, from, len).copy_to(node, &place)
        })
    }
}

/// Replaces a [`Concat`] of `whole[..index]`, some rows and `whole[index + 1..]`.
pub(super) fn fuse(node: &mut Rewriter) -> Result<()> {
    match find(node) {
        Some((op, inputs)) => node.lower_with(op, inputs),
        None => Ok(()),
    }
}

fn find(node: &Rewriter) -> Option<(SetRow, [TensorId; 3])> {
    let ints = |id: TensorId| -> Option<Ints> { node.info(id).constant.as_ref()?.ints().ok() };
    let all =
        |id, value: i64| ints(id).filter(|it| it.iter().all(|&it| it == value)).map(|it| it.len());
    // The first entry of a vector whose other entries are `rest`, and how many there are in all.
    let first_of = |id, rest| {
        let [first, others, axis] = node.writer(id)?.inputs_of::<Concat, 3>()?;
        let writer = node.writer(first)?;
        let [scalar, _] =
            writer.inputs_of::<Reshape, 2>().or(writer.inputs_of::<ExpandDims, 2>())?;
        Some((scalar, all(axis, 0)?.checked_add(all(others, rest)?)?))
    };
    let [head, rows, tail, axis] = node.node().inputs_of::<Concat, 4>()?;
    let [whole, head_starts, head_sizes] = node.writer(head)?.inputs_of::<Slice, 3>()?;
    let [same, tail_starts, tail_sizes] = node.writer(tail)?.inputs_of::<Slice, 3>()?;
    let ((index, rank), (next, next_rank)) = (first_of(head_sizes, -1)?, first_of(tail_starts, 0)?);
    let [counter, one] = operands::<Add>(node.writer(next)?)?;

    let output = node.output_info(0).ok()?;
    let matches = (same, counter) == (whole, index)
        && [all(axis, 0)?, all(one, 1)?] == [1; 2]
        && [all(head_starts, 0)?, all(tail_sizes, -1)?, next_rank] == [rank; 3]
        && rank > 0
        && [whole, head, rows, tail].iter().all(|&id| node.info(id).is_like(output))
        && node.info(whole).state.is_none();
    matches.then_some((SetRow { rank }, [whole, rows, index]))
}
