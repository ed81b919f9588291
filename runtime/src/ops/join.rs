//! Ops that join tensors along an axis, and ops that cut one apart.

use core::array;

use super::view::{View, is_small};
use crate::executor::MAX_INPUTS;
use crate::shape::{self, Shape};
use crate::steps::copy;
use crate::{
    ElementType, Op, Operand, Planner, Result, Rewriter, Storage, ensure, invalid, kernel,
};

/// Inputs: the tensors to join, then the axis. Scalars count as vectors of one element, and uint8
/// tensors are brought to the output's scale.
pub struct Concat;

impl Op for Concat {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let count = node.input_count().saturating_sub(1);
        let part = |node: &mut Planner, position| -> Result<Shape> {
            let shape = node.input(position)?.shape;
            Ok(if shape.is_empty() { Shape::from_elem(1, 1) } else { shape })
        };
        let (element, mut shape) = (node.input(0)?.element, part(node, 0)?);
        let axis = shape::axis(node.int(count)?, shape.len())?;
        shape[axis] = 0;
        for position in 0..count {
            let part = part(node, position)?;
            let fits = part.len() == shape.len()
                && (0..part.len()).all(|other| other == axis || part[other] == shape[other]);
            ensure!(fits, "shape {part:?} of input {position} differs off axis {axis}");
            shape[axis] = shape::size(shape[axis] as i64 + part[axis] as i64)?;
        }
        let (output, mut start) = (node.output(0, element, &shape)?, 0);
        let is_one_step =
            is_small(&output) && count <= MAX_INPUTS && shape[..axis].iter().all(|&size| size == 1);
        let mut parts = [Storage::NONE; MAX_INPUTS];
        for position in 0..count {
            let (part, input) = (part(node, position)?, node.input(position)?);
            input.expect_element(element)?;
            let input = rescaled(node, input, &output)?;
            if let Some(part) = parts.get_mut(position).filter(|_| is_one_step) {
                *part = input.storage;
                continue;
            }
            let place = View::of(&output).narrow(axis, start, part[axis]);
            View::of(&input).copy_to(node, &place)?;
            start += part[axis];
        }
        match is_one_step {
            true => node.emit(kernel!(copy::join), &(), &parts[..count], &[output.storage]),
            false => Ok(()),
        }
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        super::set_row::fuse(node)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

fn rescaled<'g>(
    node: &mut Planner<'_, 'g>,
    input: Operand<'g>,
    output: &Operand,
) -> Result<Operand<'g>> {
    let is_quantized =
        |operand: &Operand| operand.info.is_some_and(|info| info.quantization.is_some());
    if !(input.element == ElementType::U8 && is_quantized(&input) && is_quantized(output)) {
        return Ok(input);
    }
    let (from, to) = (input.affine()?, output.affine()?);
    if from == to {
        return Ok(input);
    }
    let scale = from.scale * (1.0 / to.scale);
    let bias = -from.zero_point as f32 * scale;
    let table: [u8; 256] = array::from_fn(|value| {
        (libm::roundf(value as f32 * scale + bias) + to.zero_point as f32) as u8
    });
    let result = node.temporary(input.element, &input.shape)?;
    node.emit(kernel!(copy::translate), &table, &[input.storage], &[result.storage])?;
    Ok(result)
}

/// Stacks tensors of one shape along a new axis.
pub struct Pack {
    /// The position of the new axis.
    pub axis: i64,
}

impl Op for Pack {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let first = node.input(0)?;
        let (axis, mut shape) = (shape::axis(self.axis, first.rank() + 1)?, first.shape.clone());
        shape.insert(axis, node.input_count());
        let output = node.output(0, first.element, &shape)?;
        for position in 0..node.input_count() {
            let (input, place) =
                (node.input(position)?, View::of(&output).narrow(axis, position, 1));
            input.expect_shape(&first.shape)?;
            View::reshaped(&input, place.shape())?.copy_to(node, &place)?;
        }
        Ok(())
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Gives one output for each position along an axis, without that axis.
pub struct Unpack {
    /// The axis.
    pub axis: i64,
}

impl Op for Unpack {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, count) = (node.input(0)?, node.output_count());
        let (axis, mut shape) = (shape::axis(self.axis, input.rank())?, input.shape.clone());
        ensure!(
            shape.remove(axis) == count,
            "axis {axis} of {input} does not give {count} outputs"
        );
        (0..count).try_for_each(|position| {
            View::of(&input).narrow(axis, position, 1).into_output(node, position, &shape)
        })
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, the axis to cut, and optionally the size of each part, of which one may be -1.
/// Without sizes the parts are equal.
pub struct Split;

impl Op for Split {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, count) = (node.input(0)?, node.output_count());
        let axis = shape::axis(node.int(1)?, input.rank())?;
        let whole = input.shape[axis];
        let sizes = match node.optional_input(2)? {
            None => Shape::from_elem(whole / count.max(1), count),
            Some(_) => {
                let mut sizes = node.ints(2)?;
                if let Some(open) = sizes.iter().position(|&size| size == -1) {
                    sizes[open] = 0;
                    sizes[open] =
                        sizes.iter().fold(whole as i64, |rest, &n| rest.saturating_sub(n));
                }
                shape::from_ints(sizes)?
            }
        };
        let total: u64 = sizes.iter().map(|&size| size as u64).sum();
        if sizes.len() != count || total != whole as u64 {
            return Err(invalid!(
                "axis {axis} of {input} does not split into {count} parts {sizes:?}"
            ));
        }
        let (mut shape, mut start) = (input.shape.clone(), 0);
        for (position, size) in sizes.into_iter().enumerate() {
            shape[axis] = size;
            View::of(&input).narrow(axis, start, size).into_output(node, position, &shape)?;
            start += size;
        }
        Ok(())
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
