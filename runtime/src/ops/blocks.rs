//! Ops that move blocks of an image into its channels or its batch, and back.

use super::pad::{Margins, margins, pad, padded_shape};
use super::view::{View, product, shape_input};
use crate::shape::Shape;
use crate::{Op, Operand, Planner, Result, ensure, invalid};

/// Moves each square of an NHWC image into the channels of one pixel.
pub struct SpaceToDepth {
    /// The side of a square.
    pub block: usize,
}

impl Op for SpaceToDepth {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, block) = (node.input(0)?, self.block);
        let [batch, height, width, depth] = input.sizes()?;
        let (height, width) = (quotient(height, block)?, quotient(width, block)?);
        let shape = [batch, height, width, product(depth, product(block, block)?)?];
        let blocks = View::reshaped(&input, &[batch, height, block, width, block, depth])?;
        blocks.permute(&[0, 1, 3, 2, 4, 5]).into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// The inverse of [`SpaceToDepth`].
pub struct DepthToSpace {
    /// The side of a square.
    pub block: usize,
}

impl Op for DepthToSpace {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, block) = (node.input(0)?, self.block);
        let [batch, height, width, depth] = input.sizes()?;
        let depth = quotient(depth, product(block, block)?)?;
        let shape = [batch, product(height, block)?, product(width, block)?, depth];
        let blocks = View::reshaped(&input, &[batch, height, width, block, block, depth])?;
        blocks.permute(&[0, 1, 3, 2, 4, 5]).into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Pads the axes after the batch, then makes a batch of each position within a block. Inputs: a
/// tensor, the block's shape, and the margins of the axes that it covers.
pub struct SpaceToBatch;

impl Op for SpaceToBatch {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let mut space = node.input(0)?;
        let blocks = Blocks::read(node, &space)?;
        if blocks.has_margins() {
            let padded =
                node.temporary(space.element, &padded_shape(&space.shape, &blocks.margins)?)?;
            let zero = View::real_zero(node, &space);
            pad(node, &space, &blocks.margins, &zero, &padded)?;
            space = padded;
        }
        let mut shape = space.shape.clone();
        for (axis, &block) in (1..).zip(&blocks.shape) {
            (shape[0], shape[axis]) = (product(shape[0], block)?, quotient(shape[axis], block)?);
        }
        blocks.in_batch_order(&space)?.into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// The inverse of [`SpaceToBatch`]: the margins are cut off.
pub struct BatchToSpace;

impl Op for BatchToSpace {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let (blocks, mut shape) = (Blocks::read(node, &input)?, input.shape.clone());
        for (axis, &block) in (1..).zip(&blocks.shape) {
            (shape[0], shape[axis]) = (quotient(shape[0], block)?, product(shape[axis], block)?);
        }
        let space = node.temporary(input.element, &shape)?;
        let place = blocks.in_batch_order(&space)?;
        View::reshaped(&input, place.shape())?.copy_to(node, &place)?;
        let mut inside = View::of(&space);
        for (axis, &[before, after]) in blocks.margins.iter().enumerate() {
            shape[axis] = (shape[axis].checked_sub(before + after)).ok_or_else(|| {
                invalid!("cannot crop {before} and {after} from axis {axis} of {space}")
            })?;
            inside = inside.narrow(axis, before, shape[axis]);
        }
        inside.into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

struct Blocks {
    /// A size for each axis after the batch, as far as blocks reach.
    shape: Shape,
    /// For every axis of the tensor.
    margins: Margins,
}

impl Blocks {
    fn read(node: &mut Planner, input: &Operand) -> Result<Self> {
        let shape = shape_input(node, 1)?;
        ensure!(shape.len() < input.rank(), "blocks of {shape:?} have too many axes for {input}");
        let mut margins = margins(node, 2, shape.len())?;
        margins.insert(0, [0, 0]);
        margins.resize(input.rank(), [0, 0]);
        Ok(Self { shape, margins })
    }

    fn has_margins(&self) -> bool {
        self.margins.iter().any(|&margin| margin != [0, 0])
    }

    /// `space` as `[position in a block.., batch, block.., the rest]`.
    fn in_batch_order(&self, space: &Operand) -> Result<View> {
        let count = self.shape.len();
        let mut split = Shape::from_slice(&space.shape[..1]);
        for (&size, &block) in space.shape[1..].iter().zip(&self.shape) {
            split.extend([quotient(size, block)?, block]);
        }
        split.push(space.shape[count + 1..].iter().product());
        let within = (1..=count).map(|axis| 2 * axis);
        let order: Shape = within.chain([0]).chain((0..=count).map(|axis| 2 * axis + 1)).collect();
        Ok(View::reshaped(space, &split)?.permute(&order))
    }
}

fn quotient(size: usize, block: usize) -> Result<usize> {
    ensure!(
        block > 0 && size.is_multiple_of(block),
        "size {size} does not divide into blocks of {block}"
    );
    Ok(size / block)
}
