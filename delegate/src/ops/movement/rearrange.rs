//! Ops that reorder one tensor and have no builtin twin.

use flexlite_runtime::ops::pad::{MirrorPad, margins};
use flexlite_runtime::ops::scatter::scatter_rows;
use flexlite_runtime::ops::view::View;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::steps::rows::Combine;
use flexlite_runtime::{ElementType, Op, Operand, Planner, Result, ensure};

/// Inputs: a tensor, and for each axis whether to reverse it.
pub struct ReverseWhere;

impl Op for ReverseWhere {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        node.input(1)?.expect_shape(&[input.rank()])?;
        let flags = node.value(1)?;
        let axes = (0..input.rank()).filter(|&axis| flags.bytes()[axis] != 0);
        axes.fold(View::of(&input), View::reverse).into_output(node, 0, &input.shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, how far to move its elements, and along which axes. What leaves one end enters
/// at the other.
pub struct Roll;

impl Op for Roll {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (mut input, distances, axes) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let fits = distances.shape == axes.shape && axes.rank() <= 1;
        ensure!(
            fits,
            "shifts {distances} and axes {axes} must be scalars or vectors of one length"
        );
        let mut shifts = Shape::from_elem(0, input.rank());
        for (distance, axis) in node.ints(1)?.into_iter().zip(node.ints(2)?) {
            let axis = shape::axis(axis, input.rank())?;
            let size = input.shape[axis].max(1);
            shifts[axis] = (shifts[axis] + distance.rem_euclid(size as i64) as usize) % size;
        }
        let rolled: Shape = (0..input.rank()).filter(|&axis| shifts[axis] > 0).collect();
        // Each axis doubles the number of pieces, so a pass takes only three.
        for axes in rolled.chunks(3) {
            let result = node.temporary(input.element, &input.shape)?;
            roll(node, View::of(&input), View::of(&result), axes, &shifts)?;
            input = result;
        }
        node.alias(0, input.element, &input.shape, &input)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

fn roll(node: &mut Planner, from: View, to: View, axes: &[usize], shifts: &[usize]) -> Result<()> {
    let Some((&axis, rest)) = axes.split_first() else { return from.copy_to(node, &to) };
    let (shift, kept) = (shifts[axis], from.shape()[axis] - shifts[axis]);
    [(0, shift, kept), (kept, 0, shift)].into_iter().try_for_each(|(source, target, len)| {
        let (from, to) =
            (from.clone().narrow(axis, source, len), to.clone().narrow(axis, target, len));
        roll(node, from, to, rest, shifts)
    })
}

/// Inputs: a tensor and its margins, which are cut off and added to the elements that they mirror.
pub struct MirrorPadGrad(pub MirrorPad);

impl Op for MirrorPadGrad {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let margins = margins(node, 1, input.rank())?;
        let gap = usize::from(!self.0.repeats_edge);
        let mut inside = View::of(&dense(node, &View::of(&input), input.element)?);
        for (axis, &[before, after]) in margins.iter().enumerate().filter(|(_, m)| **m != [0, 0]) {
            let size = input.shape[axis].saturating_sub(before + after);
            let fits = before.max(after) + gap <= size;
            ensure!(fits, "margins {margins:?} are too wide to be mirror images in {input}");
            let end = before + size;
            for (image, place, len) in [(0, before + gap, before), (end, end - gap - after, after)]
            {
                let strip = |start| inside.clone().narrow(axis, start, len);
                add_to(node, &strip(image).reverse(axis), &strip(place), input.element)?;
            }
            inside = inside.narrow(axis, before, size);
        }
        let shape = Shape::from(inside.shape());
        inside.into_output(node, 0, &shape)
    }
}

fn dense<'g>(node: &mut Planner<'_, 'g>, view: &View, element: ElementType) -> Result<Operand<'g>> {
    let copy = node.temporary(element, view.shape())?;
    view.copy_to(node, &View::of(&copy))?;
    Ok(copy)
}

/// Both views may be of one operand.
fn add_to(node: &mut Planner, addend: &View, place: &View, element: ElementType) -> Result<()> {
    let (addend, sum) = (dense(node, addend, element)?, dense(node, place, element)?);
    let storage = node.data(&[0u32]);
    let start = Operand { element: ElementType::U32, shape: Shape::new(), storage, info: None };
    scatter_rows(node, &addend, &start, &sum.shape, Combine::ADD, &sum)?;
    View::of(&sum).copy_to(node, place)
}
