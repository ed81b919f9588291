//! Ops that deal rows out by their indices or values, and that put them back together.

use alloc::vec::Vec;

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::number::Convert;
use flexlite_runtime::ops::equals::first_equals;
use flexlite_runtime::ops::gather::locate;
use flexlite_runtime::ops::select::{indices_output, slices_output};
use flexlite_runtime::ops::view::View;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::steps::locate::{Coordinate, Outside};
use flexlite_runtime::steps::rows::Combine;
use flexlite_runtime::{
    Call, DynamicCall, DynamicOp, ElementType, Fault, Op, Planner, Result, ensure, invalid, kernel,
    with_element,
};

use super::index::UpdateRows;

/// Inputs: a tensor, and for each position along its first axes the output that the slice goes to.
pub struct Partition;

impl DynamicOp for Partition {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (input, parts, count) = (call.input(0)?, call.input(1)?, call.output_count());
        ensure!(input.shape().starts_with(parts.shape()), "{parts} does not partition {input}");
        let mut scratch = call.pool().take(ElementType::U32, &[count + parts.count()])?;
        // Each bound is first a length, then where its part starts, and at last where it ends.
        let (bounds, order) = scratch.as_mut_slice::<u32>()?.split_at_mut(count);
        bounds.fill(0);
        for &part in parts.as_slice::<i32>()? {
            let outside = || invalid!("partition {part} is not between 0 and {}", count - 1);
            *bounds.get_mut(part as usize).ok_or_else(outside)? += 1;
        }
        let mut len = 0;
        bounds.iter_mut().for_each(|bound| (*bound, len) = (len, len + *bound));
        for (&part, at) in parts.as_slice::<i32>()?.iter().zip(0..) {
            order[bounds[part as usize] as usize] = at;
            bounds[part as usize] += 1;
        }
        let starts = [&0].into_iter().chain(&*bounds);
        for (position, (&start, &end)) in starts.zip(&*bounds).enumerate() {
            let picks = &order[start as usize..end as usize];
            slices_output(call, position, &input, 0..parts.shape().len(), picks)?;
        }
        call.pool().recycle(scratch);
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The length is a node of its own, so that one plan serves all indices that have the same greatest.
pub fn stitch(node: &mut KernelNode) -> Result<()> {
    let mut inputs = node.inputs.clone();
    let indices = Vec::from(&inputs[node.op.input_range("indices")?]);
    inputs.push(Some(node.compute(Extent, indices, ElementType::I64)));
    node.lower_with(Stitch, inputs)
}

/// The length of an axis that has room for all the indices in its inputs.
struct Extent;

impl Op for Extent {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let output = node.output(0, ElementType::I64, &[])?;
        View::zero(node, output.element).copy_to(node, &View::of(&output))?;
        (0..node.input_count()).try_for_each(|position| {
            let indices = node.input(position)?;
            node.emit(kernel!(extend), &(), &[indices.storage], &[output.storage])
        })
    }
}

fn extend(call: &mut Call) -> Result<(), Fault> {
    let greatest = call.input::<i32>(0).iter().copied().fold(-1, i32::max);
    let extent = &mut call.output::<i64>(0)[0];
    *extent = (*extent).max(i64::from(greatest) + 1);
    Ok(())
}

/// Inputs: some tensors of indices, as many with a row for each index, and the output's length. The
/// last row for an index wins, and those with none are zero.
struct Stitch;

impl Op for Stitch {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let count = node.input_count() / 2;
        let mut shape = Shape::from_elem(shape::size(node.int(2 * count)?)?, 1);
        let first = node.input(count)?;
        shape.extend(first.shape.iter().copied().skip(node.input(0)?.rank()));
        let output = node.output(0, first.element, &shape)?;
        View::zero(node, output.element).copy_to(node, &View::of(&output))?;
        (0..count).try_for_each(|position| {
            let (indices, rows) = (node.input(position)?, node.input(count + position)?);
            let fits = rows.rank() + 1 == indices.rank() + shape.len();
            ensure!(fits, "{rows} has no row for each of {indices}");
            UpdateRows { combine: Combine::REPLACE, outside: Outside::FAIL }
                .apply(node, &indices, rows, &output)
        })
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// For each number below the length of a vector, its one position there.
pub struct InvertPermutation;

impl Op for InvertPermutation {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let [len] = input.sizes()?;
        let offsets = locate(node, &input, len, &[Coordinate::new(len, 1, Outside::FAIL)])?;
        let output = node.output(0, input.element, &[len])?;
        let kernel = with_element!(input.element, [i32, i64], |I| kernel!(invert::<I>))?;
        node.emit(kernel, &(), &[offsets.storage], &[output.storage])
    }
}

fn invert<I: Convert + From<i32> + PartialEq>(call: &mut Call) -> Result<(), Fault> {
    let (output, unseen) = (call.output::<I>(0), I::from(-1));
    output.fill(unseen);
    for (&offset, at) in call.input::<u32>(0).iter().zip(0..) {
        if core::mem::replace(&mut output[offset as usize], I::from(at)) != unseen {
            return Err(Fault::at("a permutation names a position twice", offset.into()));
        }
    }
    Ok(())
}

/// Outputs: the elements of one vector that another lacks, and their positions.
pub struct Difference;

impl DynamicOp for Difference {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (input, removed) = (call.input(0)?, call.input(1)?);
        let are_vectors = input.shape().len() == 1 && removed.shape().len() == 1;
        ensure!(are_vectors, "expected two vectors, not {input} and {removed}");
        let firsts = first_equals(&[&removed, &input], call.budget())?;
        let is_kept = |at: &u32| firsts[removed.count() + *at as usize] as usize >= removed.count();
        let mut kept = call.budget().vec(input.count())?;
        kept.extend((0..input.count() as u32).filter(is_kept));
        slices_output(call, 0, &input, 0..1, &kept)?;
        indices_output(call, 1, &kept)
    }

    fn is_pure(&self) -> bool {
        true
    }
}
