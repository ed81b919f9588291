//! Ops that read or change a tensor's shape and leave its data alone.

use smallvec::SmallVec;

use super::view::shape_input;
use crate::shape::{self, Ints, Shape};
use crate::{ElementType, Op, Planner, Result, Tensor, ensure, with_element};

/// Inputs: a tensor, and its new shape, in which one size may be -1.
pub struct Reshape;

impl Op for Reshape {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, sizes) = (node.input(0)?, node.ints(1)?);
        let mut shape: Shape =
            shape::from_ints(sizes.iter().map(|&size| if size == -1 { 1 } else { size }))?;
        if let Some(axis) = sizes.iter().position(|&size| size == -1) {
            ensure!(!sizes[axis + 1..].contains(&-1), "shape {sizes:?} has more than one -1");
            // If both shapes are empty, their other sizes decide.
            let both_empty = shape::element_count(&shape)? == 0;
            let count = |sizes: &[usize]| -> usize {
                sizes.iter().filter(|&&size| size > 0 || !both_empty).product()
            };
            shape[axis] = count(&input.shape) / count(&shape);
        }
        ensure!(
            shape::element_count(&shape)? == input.count(),
            "{input} does not fit shape {sizes:?}"
        );
        node.alias(0, input.element, &shape, &input)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// The shape of its input, as int32 or int64.
pub struct ShapeOf;

impl Op for ShapeOf {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let shape = node.input(0)?.shape;
        sizes_output(node, 0, &[shape.len()], &shape)
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// The number of axes of its input, as int32 or int64.
pub struct RankOf;

impl Op for RankOf {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let rank = node.input(0)?.rank();
        sizes_output(node, 0, &[], &[rank])
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// The shape that two shapes, given as vectors, broadcast to.
pub struct BroadcastShapes;

impl Op for BroadcastShapes {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let shape = shape::broadcast(&shape_input(node, 0)?, &shape_input(node, 1)?)?;
        sizes_output(node, 0, &[shape.len()], &shape)
    }
}

/// Declares an int32 or int64 output of this shape, whose values are known now.
pub fn sizes_output(
    node: &mut Planner,
    position: usize,
    shape: &[usize],
    sizes: &[usize],
) -> Result<()> {
    let value = with_element!(node.output_info(position)?.element, [i32, i64], |T| {
        let sizes: SmallVec<[T; 8]> = sizes.iter().map(|&size| size as T).collect();
        Tensor::from_slice(shape, &sizes, node.budget())?
    })?;
    node.known_output(position, value)
}

/// Removes axes of size 1.
pub struct Squeeze {
    /// The axes to remove; if none are listed, all that can be.
    pub axes: Ints,
}

impl Op for Squeeze {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let mut kept: SmallVec<[_; 6]> = (input.shape.iter())
            .map(|&size| (size != 1 || !self.axes.is_empty()).then_some(size))
            .collect();
        for &axis in &self.axes {
            let axis = shape::axis(axis, input.rank())?;
            ensure!(input.shape[axis] == 1, "axis {axis} of {input} does not have size 1");
            kept[axis] = None;
        }
        node.alias(0, input.element, &kept.into_iter().flatten().collect::<Shape>(), &input)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, and the position of a new axis of size 1.
pub struct ExpandDims;

impl Op for ExpandDims {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let mut shape = input.shape.clone();
        shape.insert(shape::axis(node.int(1)?, input.rank() + 1)?, 1);
        node.alias(0, input.element, &shape, &input)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Gives the input's bytes the output's type. A wider type uses up the last axis, and a narrower
/// one adds an axis.
pub struct Bitcast;

impl Op for Bitcast {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, element) = (node.input(0)?, node.output_info(0)?.element);
        let (from, to) = (input.element.size(), element.size());
        let is_plain = from > 0 && to > 0 && element != ElementType::Resource;
        ensure!(is_plain, "{input} cannot be read as {element}");
        let mut shape = input.shape.clone();
        if from > to {
            shape.push(from / to);
        } else if from < to {
            let parts = to / from;
            ensure!(shape.pop() == Some(parts), "the last axis of {input} must have size {parts}");
        }
        node.alias(0, element, &shape, &input)
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}
