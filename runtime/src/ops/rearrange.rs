//! Ops that reorder or repeat the elements of one tensor.

use super::gather::{locate, row_bytes};
use super::view::{View, distinct_axes, per_axis, product, shape_input};
use crate::shape::{self, Shape};
use crate::steps::copy::{self, Sequences};
use crate::steps::locate::{Coordinate, Outside};
use crate::{Op, Planner, Result, Rewriter, ensure, kernel};

/// Inputs: a tensor, and for each output axis the input axis that it is.
pub struct Transpose;

impl Op for Transpose {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let order = distinct_axes(&per_axis(node, 1, input.rank())?, input.rank())?;
        let view = View::of(&input).permute(&order);
        let shape = Shape::from(view.shape());
        view.into_output(node, 0, &shape)
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        super::transposes::fuse(node)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, and the axes to reverse.
pub struct Reverse;

impl Op for Reverse {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let axes = distinct_axes(&node.ints(1)?, input.rank())?;
        axes.into_iter().fold(View::of(&input), View::reverse).into_output(node, 0, &input.shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a batch of sequences, and how many steps at the start of each to reverse.
pub struct ReverseSequence {
    /// The axis along each sequence.
    pub step_axis: i64,
    /// The axis from one sequence to the next.
    pub batch_axis: i64,
}

impl Op for ReverseSequence {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, lengths) = (node.input(0)?, node.input(1)?);
        let axes = distinct_axes(&[self.step_axis, self.batch_axis], input.rank())?;
        let (steps, batches) = (input.shape[axes[0]], input.shape[axes[1]]);
        lengths.expect_shape(&[batches])?;
        let lengths =
            locate(node, &lengths, batches, &[Coordinate::new(steps + 1, 1, Outside::FAIL)])?;
        let (outer, row) = input.shape.split_at(axes[0].max(axes[1]) + 1);
        let strides = shape::strides(outer);
        let params = Sequences {
            row: row_bytes(input.element, row)?,
            batch_stride: strides[axes[1]] as u32,
            step_stride: strides[axes[0]] as u32,
            steps: steps as u64,
        };
        let output = node.output(0, input.element, &input.shape)?;
        let inputs = [input.storage, lengths.storage];
        node.emit(kernel!(copy::reverse_sequences), &params, &inputs, &[output.storage])
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, and how many times to repeat it along each axis.
pub struct Tile;

impl Op for Tile {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let times = shape::from_ints(node.ints(1)?)?;
        ensure!(times.len() == input.rank(), "{input} cannot be repeated {times:?} times");
        let pairs = || times.iter().copied().zip(input.shape.iter().copied());
        let once: Shape = pairs().flat_map(|(_, size)| [1, size]).collect();
        let repeated: Shape = pairs().flat_map(|(times, size)| [times, size]).collect();
        let shape: Shape =
            pairs().map(|(times, size)| product(times, size)).collect::<Result<_>>()?;
        View::reshaped(&input, &once)?.broadcast(&repeated)?.into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: a tensor, and the shape to broadcast it to.
pub struct BroadcastTo;

impl Op for BroadcastTo {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, shape) = (node.input(0)?, shape_input(node, 1)?);
        View::of(&input).broadcast(&shape)?.into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
