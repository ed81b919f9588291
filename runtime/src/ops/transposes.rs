//! Joins two transposes, even with an axis of size 1 added or dropped between them. Converters from
//! channel-first frameworks leave many such pairs, and those that cancel then move nothing.

use alloc::vec::Vec;

use super::rearrange::Transpose;
use super::reshape::{ExpandDims, Squeeze};
use super::view::distinct_axes;
use crate::shape::{self, Ints, Shape};
use crate::{Result, Rewriter, TensorId};

/// What to do to the first transpose's input, in the place of what came between the two.
enum Change {
    None,
    AppendAxis,
    DropAxes(Ints),
}

/// Replaces a [`Transpose`] of a transpose by one.
pub(super) fn fuse(node: &mut Rewriter) -> Result<()> {
    let Some((input, change, order)) = find(node) else { return Ok(()) };
    let info = node.info(input).like();
    let input = match change {
        Change::None => input,
        Change::AppendAxis => {
            let last = node.scalar(-1i32)?;
            node.compute(ExpandDims, [input, last], info)
        }
        Change::DropAxes(axes) => node.compute(Squeeze { axes }, [input], info),
    };
    let order = node.vector(&order)?;
    node.lower_with(Transpose, [input, order])
}

fn find(node: &Rewriter) -> Option<(TensorId, Change, Vec<i32>)> {
    let ints = |id: TensorId| node.info(id).constant.as_ref()?.ints().ok();
    let order_of = |id: TensorId| {
        let &[rank] = node.info(id).constant.as_ref()?.shape() else { return None };
        distinct_axes(&ints(id)?, rank).ok()
    };
    let output = node.output_info(0).ok()?;
    let writer =
        |id| node.writer(id).filter(|_| node.is_read_once(id) && node.info(id).is_like(output));
    let [middle, second] = node.node().inputs_of::<Transpose, 2>()?;
    let between = writer(middle)?;
    let (expanded, squeezed) =
        (between.inputs_of::<ExpandDims, 2>(), between.form.downcast::<Squeeze>());
    let is_direct = expanded.is_none() && squeezed.is_none();
    let first = if is_direct { between } else { writer(between.reads().next()?)? };
    let [input, first] = first.inputs_of::<Transpose, 2>()?;
    let (mut first, second) = (order_of(first)?, order_of(second)?);

    let change = if let Some([_, axis]) = expanded {
        let ([axis], rank) = (<[i64; 1]>::try_from(&ints(axis)?[..]).ok()?, first.len());
        first.insert(shape::axis(axis, rank + 1).ok()?, rank);
        Change::AppendAxis
    } else if let Some(Squeeze { axes }) = squeezed {
        let &[axis] = &axes[..] else { return None };
        let dropped = first.remove(shape::axis(axis, first.len()).ok()?);
        first = first.iter().map(|&axis| axis - usize::from(axis > dropped)).collect::<Shape>();
        Change::DropAxes(Ints::from_elem(dropped as i64, 1))
    } else {
        Change::None
    };
    let info = node.info(input);
    let fits = first.len() == second.len() && info.state.is_none() && info.is_like(output);
    fits.then(|| (input, change, second.iter().map(|&axis| first[axis] as i32).collect()))
}
