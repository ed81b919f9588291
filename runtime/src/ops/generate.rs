//! Ops that make a tensor from a shape and a few values.

use flexlite_kernels::number::{Convert, Wide};

use super::gather::{locate, row_bytes};
use super::view::{View, copy_for_update, shape_input};
use crate::shape;
use crate::steps::generate;
use crate::steps::locate::{Coordinate, Outside};
use crate::{Op, Planner, Result, ensure, kernel, with_element};

/// Inputs: a shape, and the value of every element.
pub struct Fill;

impl Op for Fill {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (shape, value) = (shape_input(node, 0)?, node.input(1)?);
        View::scalar(&value)?.broadcast(&shape)?.into_output(node, 0, &shape)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Zeros with the type and the shape of its input.
pub struct ZerosLike;

impl Op for ZerosLike {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let output = node.output(0, input.element, &input.shape)?;
        View::real_zero(node, &output).copy_to(node, &View::of(&output))
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: the first value, a limit that is not reached, and the difference between neighbours.
pub struct Range;

impl Op for Range {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (start, delta) = (node.input(0)?, node.input(2)?);
        let (bounds, kernel) = with_element!(start.element, [f32, f64, i32, i64], |T| {
            let mut bound = |position| node.value(position)?.scalar::<T>().map(T::widen);
            ([bound(0)?, bound(1)?, bound(2)?], kernel!(generate::running_range::<T>))
        })?;
        let output = node.output(0, start.element, &[range_len(bounds)?])?;
        node.emit(kernel, &(), &[start.storage, delta.storage], &[output.storage])
    }
}

fn range_len(bounds: [Wide; 3]) -> Result<usize> {
    let [start, limit, delta] = bounds.map(f64::narrow);
    let len = match bounds {
        [Wide::Signed(start), Wide::Signed(limit), Wide::Signed(delta)] if delta != 0 => {
            let len = limit.abs_diff(start).div_ceil(delta.unsigned_abs()) as f64;
            if (limit > start) == (delta > 0) { len } else { -len }
        }
        // The quotient is rounded as the type would round it, since that can change its ceiling.
        [Wide::Single(start), Wide::Single(limit), Wide::Single(delta)] => {
            f64::from((limit - start) / delta)
        }
        _ => (limit - start) / delta,
    };
    ensure!(len >= 0.0, "steps of {delta} do not lead from {start} to {limit}");
    shape::size(libm::ceil(len) as i64)
}

/// Inputs: indices, the size of the new axis, the value at each index, and the value elsewhere.
pub struct OneHot {
    /// The position of the new axis.
    pub axis: i64,
}

impl Op for OneHot {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (indices, on, off) = (node.input(0)?, node.input(2)?, node.input(3)?);
        let (axis, depth) =
            (shape::axis(self.axis, indices.rank() + 1)?, shape::size(node.int(1)?)?);
        let mut shape = indices.shape.clone();
        shape.insert(axis, depth);
        let output = node.output(0, on.element, &shape)?;
        View::scalar(&on)?;
        row_bytes(on.element, &[])?;
        View::scalar(&off)?.copy_to(node, &View::of(&output))?;
        let coordinate = Coordinate::new(depth, 1, Outside::SKIP);
        let positions = locate(node, &indices, indices.count(), &[coordinate])?;
        let params = [depth, shape[axis + 1..].iter().product()].map(|size| size as u32);
        let inputs = [on.storage, positions.storage];
        node.emit(kernel!(generate::one_hot), &params, &inputs, &[output.storage])
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Makes a diagonal matrix of each vector along the last axis.
pub struct MatrixDiag;

impl Op for MatrixDiag {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let mut shape = input.shape.clone();
        shape.push(input.shape[shape::axis(-1, input.rank())?]);
        let output = View::of(&node.output(0, input.element, &shape)?);
        View::zero(node, input.element).copy_to(node, &output)?;
        View::of(&input).copy_to(node, &output.diagonal())
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: matrices, and their new main diagonals.
pub struct MatrixSetDiag;

impl Op for MatrixSetDiag {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, diagonal) = (node.input(0)?, node.input(1)?);
        ensure!(input.rank() >= 2, "expected matrices, not {input}");
        let place = View::of(&copy_for_update(node, &input)?).diagonal();
        diagonal.expect_shape(place.shape())?;
        View::of(&diagonal).copy_to(node, &place)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
