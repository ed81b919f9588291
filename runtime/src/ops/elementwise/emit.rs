//! Plans the broadcasting and the output of an element-wise step.

use bytemuck::Pod;
use flexlite_kernels::elementwise::broadcast::{Axis, MAX_OPERANDS};
use smallvec::SmallVec;

use crate::shape::{self, Shape};
use crate::{ElementType, Kernel, Operand, Planner, Result, Storage};

/// Working in place costs a little time, which for less than this saves no memory worth having.
const MIN_BYTES_IN_PLACE: usize = 256;

/// Where a step puts its results, and their type.
#[derive(Clone, Copy)]
pub enum Destination {
    /// The node's output. The step must be the node's last, as it may overwrite an operand.
    Output(ElementType),
    /// A temporary for a later step.
    Temporary(ElementType),
}

/// Emits a step of [`steps::elementwise`](crate::steps::elementwise) on up to three operands.
pub fn emit<'g, P: Pod>(
    node: &mut Planner<'_, 'g>,
    kernel: Kernel,
    params: &P,
    operands: &[&Operand<'g>],
    destination: Destination,
) -> Result<Operand<'g>> {
    let (inputs, output) = place(node, operands, destination)?;
    node.emit(kernel, params, &inputs, &[output.storage])?;
    Ok(output)
}

/// The step's inputs and its output.
fn place<'g>(
    node: &mut Planner<'_, 'g>,
    operands: &[&Operand<'g>],
    destination: Destination,
) -> Result<([Storage; MAX_OPERANDS + 1], Operand<'g>)> {
    let shape = (operands.iter())
        .try_fold(Shape::new(), |shape, operand| shape::broadcast(&shape, &operand.shape))?;
    let count = shape::element_count(&shape)?;
    let mut inputs = [Storage::NONE; MAX_OPERANDS + 1];
    inputs.iter_mut().zip(operands).for_each(|(input, operand)| *input = operand.storage);
    if operands.iter().any(|operand| operand.count() != count) {
        inputs[MAX_OPERANDS] = node.data(&axes(&shape, operands.iter().map(|it| &it.shape[..])));
    }
    let element = match destination {
        Destination::Temporary(element) => return Ok((inputs, node.temporary(element, &shape)?)),
        Destination::Output(element) => element,
    };
    for (position, operand) in operands.iter().enumerate() {
        let is_alike = operand.count() == count && operand.element.size() == element.size();
        if is_alike
            && count >= MIN_BYTES_IN_PLACE / element.size().max(1)
            && let Some(output) = node.output_in_place(0, element, &shape, operand)?
        {
            inputs[position] = Storage::NONE;
            return Ok((inputs, output));
        }
    }
    Ok((inputs, node.output(0, element, &shape)?))
}

/// The fewest axes that walk operands of these shapes across the shape that they broadcast to.
pub(super) fn axes<'a>(
    shape: &[usize],
    operands: impl Iterator<Item = &'a [usize]> + Clone,
) -> SmallVec<[Axis; 6]> {
    let (mut axes, mut counts) = (SmallVec::<[Axis; 6]>::new(), [1; MAX_OPERANDS]);
    for (depth, &size) in shape.iter().rev().enumerate().filter(|&(_, &size)| size > 1) {
        let mut axis = Axis { size: size as u32, strides: [0; MAX_OPERANDS] };
        for (index, operand) in operands.clone().enumerate() {
            if operand.iter().nth_back(depth) == Some(&size) {
                axis.strides[index] = counts[index];
                counts[index] *= axis.size;
            }
        }
        match axes.last_mut() {
            Some(inner) if inner.strides.map(|stride| stride * inner.size) == axis.strides => {
                inner.size *= axis.size;
            }
            _ => axes.push(axis),
        }
    }
    axes.reverse();
    axes
}
