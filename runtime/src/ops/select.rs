//! Ops that pick elements by their values, so that the size of the result depends on data.

use core::ops::Range;

use super::equals::{each_element, first_equal_slices, value_bits};
use crate::shape::{self, Shape};
use crate::steps::rows::{self, Tables};
use crate::{DynamicCall, DynamicOp, ElementType, Result, Tensor, invalid, with_element};

/// The indices of the elements that are not zero, as int64 `[count, rank]`.
pub struct NonZero;

impl DynamicOp for NonZero {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let input = call.input(0)?;
        let mask = value_bits(input.element())?;
        let mut scratch = call.pool().take(ElementType::U32, &[input.count()])?;
        let (found, mut count) = (scratch.as_mut_slice::<u32>()?, 0);
        // Every position is written and only some are kept, since a branch would be mispredicted.
        each_element(&input, |at, bits| {
            found[count] = at;
            count += usize::from(bits & mask != 0);
        });
        let rank = input.shape().len();
        let output = call.output::<i64>(0, &[count, rank])?;
        for (index, &(mut rest)) in output.chunks_exact_mut(rank.max(1)).zip(&*found) {
            for (entry, &size) in index.iter_mut().zip(input.shape()).skip(1).rev() {
                (*entry, rest) = ((rest % size as u32).into(), rest / size as u32);
            }
            index[0] = rest.into();
        }
        call.pool().recycle(scratch);
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Inputs: a vector, or any tensor and a list of one axis. Outputs: its distinct slices along that axis
/// in the order that they first occur, each slice's position among those, and optionally how often
/// each occurs. The two zeros of a float are equal, and no NaN is equal to another.
pub struct Unique;

impl DynamicOp for Unique {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let (input, budget) = (call.input(0)?, call.budget().clone());
        let axes = call.optional_input(1).map(|axes| axes.ints()).transpose()?.unwrap_or_default();
        let axis = match (&axes[..], input.shape().len()) {
            ([], 1) => 0,
            ([], _) => return Err(invalid!("expected a vector, not {input}")),
            (&[axis], rank) => shape::axis(axis, rank)?,
            _ => return Err(invalid!("expected at most one axis, not {axes:?}")),
        };
        let mut positions = first_equal_slices(&input, axis, &budget)?;
        let mut distinct = budget.vec(positions.len())?;
        for at in 0..positions.len() {
            let first = positions[at] as usize;
            positions[at] = if first == at { distinct.len() as u32 } else { positions[first] };
            if first == at {
                distinct.push(at as u32);
            }
        }
        slices_output(call, 0, &input, axis..axis + 1, &distinct)?;
        indices_output(call, 1, &positions)?;
        if call.output_count() > 2 {
            let mut counts = distinct;
            counts.fill(0);
            positions.iter().for_each(|&position| counts[position as usize] += 1);
            indices_output(call, 2, &counts)?;
        }
        Ok(())
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Sets an int32 or int64 output to this vector.
pub fn indices_output(call: &mut DynamicCall, position: usize, indices: &[u32]) -> Result<()> {
    with_element!(call.output_info(position)?.element, [i32, i64], |I| {
        let output = call.output::<I>(position, &[indices.len()])?;
        output.iter_mut().zip(indices).for_each(|(to, &from)| *to = from as I);
    })
}

/// Sets an output to some slices of `input`, along `axes` taken as one. They must all exist.
pub fn slices_output(
    call: &mut DynamicCall,
    position: usize,
    input: &Tensor,
    axes: Range<usize>,
    picks: &[u32],
) -> Result<()> {
    let parts = [0..axes.start, axes.clone(), axes.end..input.shape().len()];
    let parts @ [outer, _, inner] = parts.map(|part| &input.shape()[part]);
    let shape: Shape = outer.iter().chain(&[picks.len()]).chain(inner).copied().collect();
    let [tables, rows, row] = parts.map(|part| part.iter().product::<usize>());
    if let Ok(strings) = input.strings() {
        let source = |at: usize| {
            let (table, pick) = (at / row / picks.len(), picks[at / row % picks.len()] as usize);
            strings.get((table * rows + pick) * row + at % row).unwrap_or_default()
        };
        let picked = (0..shape::element_count(&shape)?).map(source);
        return call.set_output(position, Tensor::from_strings(&shape, picked, call.budget())?);
    }
    let (cpu, element) = (call.invocation.cpu, input.element());
    let [tables, rows, row, count] = [tables, rows, row, picks.len()].map(|size| size as u64);
    let layout = Tables { tables, rows, row: row * element.size() as u64, picks: count };
    let output = call.output_bytes(position, element, &shape)?;
    rows::gather_into(cpu, &layout, input.bytes(), picks, output);
    Ok(())
}
