//! Sparse ops that move or sum values, and whose outputs' shapes need no look at the indices.

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::{I64, U32};
use flexlite_runtime::ops::gather::{locate, row_bytes};
use flexlite_runtime::ops::scatter::{SparseToDense, scatter_rows};
use flexlite_runtime::ops::view::View;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::steps::locate::{Coordinate, Outside};
use flexlite_runtime::steps::rows::{self, Combine, Tables};
use flexlite_runtime::{Op, Operand, Planner, Result, ensure, kernel, with_element};
use smallvec::SmallVec;

use super::steps::{self, Order};
use super::{product::lower_widened, zeros};

/// Emits a step that fails unless indices of `depth` entries are in row-major order.
pub fn check_order(node: &mut Planner, of: &Operand, depth: usize, may_repeat: bool) -> Result<()> {
    let kernel = with_element!(of.element, [i32, i64], |I| kernel!(steps::check_order::<I>))?;
    let order = Order { depth: depth.max(1) as u32, may_repeat: may_repeat.into() };
    node.emit(kernel, &order, &[of.storage], &[])
}

/// The number of values and the rank of the sparse tensor in the first three inputs.
fn measure(node: &mut Planner) -> Result<[usize; 2]> {
    let [count, rank] = node.input(0)?.sizes()?;
    node.input(1)?.expect_shape(&[count])?;
    node.input(2)?.expect_shape(&[rank])?;
    Ok([count, rank])
}

/// Declares an output as the rows of `input` at `offsets`.
fn gather(node: &mut Planner, position: usize, input: &Operand, offsets: &Operand) -> Result<()> {
    let mut shape = input.shape.clone();
    shape[0] = offsets.count();
    let (row, picks) = (row_bytes(input.element, &shape[1..])?, shape[0] as u64);
    let output = node.output(position, input.element, &shape)?;
    let (tables, inputs) =
        (Tables { tables: 1, rows: 0, row, picks }, [input.storage, offsets.storage]);
    node.emit(kernel!(rows::gather), &tables, &inputs, &[output.storage])
}

/// The builtin op, which may also check the order of the indices.
pub struct ToDense {
    checks_order: bool,
}

impl ToDense {
    pub fn lower(node: &mut KernelNode) -> Result<()> {
        node.lower_to(Self { checks_order: node.op.get("validate_indices")? })
    }
}

impl Op for ToDense {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let indices = node.input(0)?;
        if self.checks_order {
            check_order(node, &indices, indices.shape.get(1).copied().unwrap_or(1), false)?;
        }
        SparseToDense.plan(node)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Puts indices and values in row-major order.
pub struct Reorder;

impl Op for Reorder {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let ([count, rank], indices, values) = (measure(node)?, node.input(0)?, node.input(1)?);
        let order = node.temporary(U32, &[count])?;
        node.emit(kernel!(steps::sort), &(rank as u32), &[indices.storage], &[order.storage])?;
        gather(node, 0, &indices, &order)?;
        gather(node, 1, &values, &order)
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

/// Inputs: indices, their dense shape and a new one. Outputs: the new indices and shape.
pub struct Reshape;

impl Op for Reshape {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (indices, old, new) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let ([count, rank], [new_rank]) = (indices.sizes()?, new.sizes()?);
        old.expect_shape(&[rank])?;
        let outputs = [node.output(0, I64, &[count, new_rank])?, node.output(1, I64, &[new_rank])?];
        let inputs = [indices.storage, old.storage, new.storage];
        node.emit(kernel!(steps::reshape), &(), &inputs, &outputs.map(|output| output.storage))
    }
}

/// Sums a sparse tensor along the axes in input 3, into a dense one.
pub struct Sum {
    keeps_axes: bool,
}

impl Sum {
    pub fn lower(node: &mut KernelNode) -> Result<()> {
        lower_widened(node, Self { keeps_axes: node.op.get("keep_dims")? }, &[1])
    }
}

impl Op for Sum {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let ([count, rank], indices, values) = (measure(node)?, node.input(0)?, node.input(1)?);
        let (mut sizes, axes) = (node.ints(2)?, node.ints(3)?);
        let mut is_kept = SmallVec::<[bool; 8]>::from_elem(true, rank);
        for axis in axes {
            let axis = shape::axis(axis, rank)?;
            (is_kept[axis], sizes[axis]) = (false, 1);
        }
        let sizes = shape::from_ints(sizes)?;
        let kept = sizes.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept || self.keeps_axes);
        let shape: Shape = kept.map(|(&size, _)| size).collect();
        let output = zeros(node, 0, values.element, &shape)?;
        let entry = |(axis, stride): (usize, usize)| match is_kept[axis] {
            true => Coordinate::new(sizes[axis], stride, Outside::FAIL),
            false => Coordinate::IGNORED,
        };
        let entries: SmallVec<[_; 6]> =
            shape::strides(&sizes).into_iter().enumerate().map(entry).collect();
        let offsets = locate(node, &indices, count, &entries)?;
        scatter_rows(node, &values, &offsets, &[], Combine::ADD, &output)
    }
}

/// Inputs: where each value went when empty rows were filled, and a gradient for each place.
/// Outputs: the gradients of those values, and the sum of the others.
pub struct FillGradient;

impl Op for FillGradient {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (places, gradient) = (node.input(0)?, node.input(1)?);
        let ([count], [all], element) = (places.sizes()?, gradient.sizes()?, gradient.element);
        ensure!(count == 0 || all > 0, "{gradient} has no place for {places}");
        let places = locate(node, &places, count, &[Coordinate::new(all, 1, Outside::FAIL)])?;
        gather(node, 0, &gradient, &places)?;

        let mut blank = |element, len| {
            let blank = node.temporary(element, &[len])?;
            View::zero(node, element).copy_to(node, &View::of(&blank)).map(|()| blank)
        };
        let (blanks, all_first) = (blank(element, count)?, blank(U32, all)?);
        let others = node.temporary(element, &[all])?;
        View::of(&gradient).copy_to(node, &View::of(&others))?;
        scatter_rows(node, &blanks, &places, &[], Combine::REPLACE, &others)?;
        let total = zeros(node, 1, element, &[])?;
        scatter_rows(node, &others, &all_first, &[], Combine::ADD, &total)
    }
}
