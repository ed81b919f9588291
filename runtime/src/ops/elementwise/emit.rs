//! Plans the broadcasting and the output of an element-wise step.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::elementwise::broadcast::{Layout, MAX_OPERANDS};
use flexlite_kernels::elementwise::tiles::{Axis, Tiling, Walk, offset};
use smallvec::SmallVec;

use crate::ops::view::View;
use crate::shape::{self, Shape};
use crate::{ElementType, Kernel, Operand, Planner, Result, Storage};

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
    let (inputs, scratch, output) = place(node, operands, destination)?;
    node.emit(kernel, params, &inputs, &[output.storage, scratch])?;
    Ok(output)
}

/// The step's inputs, its scratch and its output.
fn place<'g>(
    node: &mut Planner<'_, 'g>,
    operands: &[&Operand<'g>],
    destination: Destination,
) -> Result<([Storage; MAX_OPERANDS + 1], Storage, Operand<'g>)> {
    let shape = (operands.iter())
        .try_fold(Shape::new(), |shape, operand| shape::broadcast(&shape, &operand.shape))?;
    let output = destination.declare(node, &shape, operands)?;
    let (count, mut inputs) = (output.count(), [Storage::NONE; MAX_OPERANDS + 1]);
    inputs.iter_mut().zip(operands).for_each(|(input, operand)| *input = operand.storage);
    let is_direct =
        |operand: &&Operand| operand.count() == count && operand.storage != output.storage;
    if count == 0 || operands.iter().all(is_direct) {
        return Ok((inputs, Storage::NONE, output));
    }
    let mut spelled = inputs;
    for (input, operand) in spelled.iter_mut().zip(operands).filter(|(_, it)| !is_direct(it)) {
        *input = spelled_out(node, operand, &shape)?.map_or(Storage::NONE, |whole| whole.storage);
    }
    if !spelled[..operands.len()].contains(&Storage::NONE) {
        return Ok((spelled, Storage::NONE, output));
    }
    let mut walks = [Walk::zeroed(); MAX_OPERANDS];
    for (index, operand) in operands.iter().enumerate() {
        (inputs[index], walks[index]) = walk(node, operand, None, &shape)?;
    }
    inputs.iter_mut().filter(|input| **input == output.storage).for_each(|it| *it = Storage::NONE);
    let size = operands.iter().map(|operand| operand.element.size()).fold(1, usize::max);
    // A few tiles must fit in the first cache, or in a microcontroller's arena.
    let bytes = if node.target().instruction_set.has_vectors() { 4096 } else { 256 };
    let tiling = Tiling::new(&mut walks[..operands.len()], count, bytes / size, size);
    inputs[MAX_OPERANDS] = node.data(&[Layout { tiling, walks }]);
    let scratch = node.scratch(tiling.scratch_bytes(operands.len(), count, node.target().threads));
    Ok((inputs, scratch, output))
}

/// A constant as it is broadcast to a small shape, which spares the step from repeating it.
pub(super) fn spelled_out<'g>(
    node: &mut Planner,
    operand: &Operand<'g>,
    shape: &[usize],
) -> Result<Option<Operand<'g>>> {
    const MOST_BYTES: usize = 1024;
    let (count, size) = (shape.iter().product::<usize>(), operand.element.size());
    let is_small =
        operand.count() < count && (1..=MOST_BYTES).contains(&count.saturating_mul(size));
    if !(is_small && node.target().instruction_set.has_vectors()) {
        return Ok(None);
    }
    let Some(value) = node.known_value(operand)? else { return Ok(None) };
    let (axes, mut bytes) =
        (axes(shape, &operand.shape, &shape::strides(&operand.shape)), [0; MOST_BYTES]);
    for (element, position) in bytes.chunks_exact_mut(size).zip(0..count as u32) {
        element.copy_from_slice(&value.bytes()[offset(&axes, position) * size..][..size]);
    }
    let storage = node.data(&bytes[..count * size]);
    Ok(Some(Operand { storage, shape: shape.into(), ..operand.clone() }))
}

impl Destination {
    /// The results of a step, in the place of one of its operands if they can be.
    pub(super) fn declare<'g>(
        self,
        node: &mut Planner<'_, 'g>,
        shape: &[usize],
        operands: &[&Operand<'g>],
    ) -> Result<Operand<'g>> {
        let element = match self {
            Self::Temporary(element) => return node.temporary(element, shape),
            Self::Output(element) => element,
        };
        let count = shape::element_count(shape)?;
        // Working in place costs a copy and scratch, so fewer bytes save no memory worth having.
        let least = if node.target().instruction_set.has_vectors() { 8192 } else { 1024 };
        for operand in operands {
            let is_alike = operand.count() == count && operand.element.size() == element.size();
            if is_alike
                && count >= least / element.size().max(1)
                && let Some(output) = node.output_in_place(0, element, shape, operand)?
            {
                return Ok(output);
            }
        }
        node.output(0, element, shape)
    }
}

/// Successive positions along one axis of an operand.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub axis: usize,
    pub start: usize,
    pub length: usize,
}

/// How an operand, or a span of it, lies across a shape with elements, and where it is to be read.
pub(super) fn walk(
    node: &mut Planner,
    operand: &Operand,
    span: Option<Span>,
    shape: &[usize],
) -> Result<(Storage, Walk)> {
    let (mut view, strides, mut first) = (View::of(operand), shape::strides(&operand.shape), 0);
    if let Some(Span { axis, start, length }) = span {
        (view, first) = (view.narrow(axis, start, length), start * strides[axis]);
    }
    if let Some(walk) = Walk::new(first, &axes(shape, view.shape(), &strides)) {
        return Ok((operand.storage, walk));
    }
    let whole = node.temporary(operand.element, shape)?;
    view.copy_to(node, &View::of(&whole))?;
    walk(node, &whole, None, shape)
}

/// The fewest axes, innermost first, that walk an operand across a shape that it broadcasts to.
pub(super) fn axes(shape: &[usize], own: &[usize], strides: &[usize]) -> SmallVec<[Axis; 6]> {
    let (mut axes, mut own) = (SmallVec::<[Axis; 6]>::new(), own.iter().zip(strides).rev());
    for &size in shape.iter().rev() {
        let stride = own.next().filter(|own| *own.0 == size).map_or(0, |own| *own.1 as u32);
        match axes.last_mut() {
            _ if size <= 1 => {}
            Some(inner) if inner.stride * inner.size == stride => inner.size *= size as u32,
            _ => axes.push(Axis { size: size as u32, stride }),
        }
    }
    axes
}
