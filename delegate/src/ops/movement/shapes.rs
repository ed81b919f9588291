//! Ops that check or work out shapes, all while planning.

use flexlite_device::KernelNode;
use flexlite_device::tensorflow::ShapeAttribute;
use flexlite_runtime::list::PartialShape;
use flexlite_runtime::ops::reshape::sizes_output;
use flexlite_runtime::ops::view::shape_input;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{ElementType, Op, Planner, Result, ensure};

pub fn ensure_shape(node: &mut KernelNode) -> Result<()> {
    let check = EnsureShape(node.op.get::<ShapeAttribute>("shape")?.checked()?);
    if node.input_info(0)?.element != ElementType::Variant {
        return node.lower_to(check);
    }
    // A variant is always a scalar, and has no bytes to plan with.
    check.allow(&[])?;
    super::identity(node)
}

/// Gives its input back, if that has this shape.
struct EnsureShape(PartialShape);

impl EnsureShape {
    fn allow(&self, shape: &[usize]) -> Result<()> {
        ensure!(self.0.allows(shape), "expected shape {}, not {shape:?}", self.0);
        Ok(())
    }
}

impl Op for EnsureShape {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        self.allow(&input.shape)?;
        node.alias(0, input.element, &input.shape, &input)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// The number of elements of its input.
pub struct SizeOf;

impl Op for SizeOf {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let count = node.input(0)?.count();
        sizes_output(node, 0, &[], &[count])
    }
}

/// For each of two shapes that broadcast, the axes of the result along which its gradient is summed.
pub struct BroadcastAxes;

impl Op for BroadcastAxes {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let shapes = [shape_input(node, 0)?, shape_input(node, 1)?];
        let (rank, differ) =
            (shape::broadcast(&shapes[0], &shapes[1])?.len(), shapes[0] != shapes[1]);
        shapes.iter().enumerate().try_for_each(|(position, own)| {
            let added = rank - own.len();
            let is_summed = |&axis: &usize| differ && (axis < added || own[axis - added] == 1);
            let axes: Shape = (0..rank).filter(is_summed).collect();
            sizes_output(node, position, &[axes.len()], &axes)
        })
    }
}

/// Inputs: an axis, and the shapes of tensors joined along it. Outputs: where each of those starts.
pub struct ConcatOffsets;

impl Op for ConcatOffsets {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let first = shape_input(node, 1)?;
        let axis = shape::axis(node.int(0)?, first.len())?;
        let (mut start, mut end) = (Shape::from_elem(0, first.len()), 0);
        for position in 0..node.output_count() {
            let part = shape_input(node, position + 1)?;
            let fits = part.len() == first.len()
                && (0..part.len()).all(|other| other == axis || part[other] == first[other]);
            ensure!(fits, "shapes {first:?} and {part:?} differ off axis {axis}");
            start[axis] = shape::size(end)?;
            sizes_output(node, position, &[start.len()], &start)?;
            end += part[axis] as i64;
        }
        Ok(())
    }
}
