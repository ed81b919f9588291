//! Ops that read or change a tensor's shape and leave its data alone.

use crate::shape::{self, Shape};
use crate::{ElementType, Error, Op, Planner, Result, Tensor, ensure};

/// Inputs: a tensor, and its new shape, in which one size may be -1.
pub struct Reshape;

impl Op for Reshape {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, sizes) = (node.input(0)?, node.ints(1)?);
        let mut shape: Shape =
            shape::from_ints(sizes.iter().map(|&size| if size == -1 { 1 } else { size }))?;
        if let Some(axis) = sizes.iter().position(|&size| size == -1) {
            ensure!(!sizes[axis + 1..].contains(&-1), "shape {sizes:?} has more than one -1");
            shape[axis] = input.count().checked_div(shape::element_count(&shape)?).unwrap_or(0);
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
        let (shape, budget) = (node.input(0)?.shape, node.budget());
        let rank = [shape.len()];
        let wide: shape::Ints = shape.iter().map(|&size| size as i64).collect();
        let narrow: smallvec::SmallVec<[i32; 8]> = shape.iter().map(|&size| size as i32).collect();
        let sizes = match node.output_info(0)?.element {
            ElementType::I32 => Tensor::from_slice(&rank, &narrow, budget),
            ElementType::I64 => Tensor::from_slice(&rank, &wide, budget),
            other => Err(Error::unsupported_type(other)),
        };
        node.known_output(0, sizes?)
    }
}
