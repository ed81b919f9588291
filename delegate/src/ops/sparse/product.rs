//! Products of a sparse matrix and a dense one. A sparse segment sum is such a product too.

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::{self, Bf16, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32};
use flexlite_runtime::ops::{gather::locate, segment::CountSegments, view::View};
use flexlite_runtime::steps::locate::{Coordinate, Outside};
use flexlite_runtime::{
    Complex, Form, Op, Operand, Planner, Result, Storage, ensure, invalid, kernel, shape,
    with_element,
};

use super::layout::check_order;
use super::steps;
use crate::ops::compose::{cast_input, lower_in};

/// Lowers to a form that sums in a wider type if the op's is narrow. The inputs at `positions` have
/// that type.
pub fn lower_widened(
    node: &mut KernelNode,
    form: impl Into<Form>,
    positions: &[usize],
) -> Result<()> {
    let wide = match node.output_info(0)?.element {
        F16 | Bf16 => F32,
        I8 | I16 | I32 | U8 | U16 | U32 | ElementType::U64 => I64,
        _ => return node.lower_to(form),
    };
    positions.iter().try_for_each(|&position| cast_input(node, position, &[wide]))?;
    lower_in(node, form.into(), wide)
}

/// Declares output 0 as `rows` rows, to which rows of `table` are added.
fn add_rows(
    node: &mut Planner,
    table: &Operand,
    [sources, targets, factors]: [Storage; 3],
    rows: usize,
) -> Result<()> {
    let kernel = with_element!(table.element, [f32, f64, i64, Complex<f32>, Complex<f64>], |T| {
        kernel!(steps::add_rows::<T>)
    })?;
    let mut shape = table.shape.clone();
    shape[0] = rows;
    let output = node.output(0, table.element, &shape)?;
    let width = shape[1..].iter().product::<usize>() as u32;
    node.emit(kernel, &width, &[table.storage, sources, targets, factors], &[output.storage])
}

/// What a segment's sum is divided by.
#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    None,
    /// The number of its rows.
    Mean,
    /// The square root of that.
    Root,
}

pub fn segments(node: &mut KernelNode, scale: Scale) -> Result<()> {
    if node.inputs.len() == 3 {
        let ids = node.input(2)?;
        let count = node.compute(CountSegments, [ids], I64);
        node.inputs.push(Some(count));
    }
    lower_widened(node, Segments { scale, is_gradient: false }, &[0])
}

pub fn segments_gradient(node: &mut KernelNode, scale: Scale) -> Result<()> {
    lower_widened(node, Segments { scale, is_gradient: true }, &[0])
}

/// Inputs: a table, some of its rows, a segment for each of those, and the output's number of rows.
/// In the gradient the table has a row for each segment, and the rows are those of the output.
struct Segments {
    scale: Scale,
    is_gradient: bool,
}

impl Op for Segments {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (table, picks, ids) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let &given = table.shape.first().ok_or_else(|| invalid!("a scalar has no rows"))?;
        let [count] = picks.sizes()?;
        ids.expect_shape(&[count])?;
        let rows = shape::size(node.int(3)?)?;
        let (choices, segments) = if self.is_gradient { (rows, given) } else { (given, rows) };
        if !self.is_gradient {
            check_order(node, &ids, 1, true)?;
        }
        let picks = locate(node, &picks, count, &[Coordinate::new(choices, 1, Outside::FAIL)])?;
        let ids = locate(node, &ids, count, &[Coordinate::new(segments, 1, Outside::FAIL)])?;
        let mut factors = Storage::NONE;
        if self.scale != Scale::None {
            let kernel = with_element!(table.element, [f32, f64], |T| kernel!(steps::shares::<T>))?;
            factors = node.temporary(table.element, &[count])?.storage;
            let outputs = [factors, node.temporary(F64, &[segments])?.storage];
            node.emit(kernel, &u32::from(self.scale == Scale::Root), &[ids.storage], &outputs)?;
        }
        let (sources, targets) = if self.is_gradient { (ids, picks) } else { (picks, ids) };
        add_rows(node, &table, [sources.storage, targets.storage, factors], rows)
    }
}

pub fn matrices(node: &mut KernelNode) -> Result<()> {
    let adjoints = [node.op.get("adjoint_a")?, node.op.get("adjoint_b")?];
    lower_widened(node, Product { adjoints }, &[1, 3])
}

/// Inputs: the indices, values and shape of a sparse matrix, and a dense one.
struct Product {
    adjoints: [bool; 2],
}

impl Op for Product {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (indices, mut values, mut dense) = (node.input(0)?, node.input(1)?, node.input(3)?);
        let ([count], _) = (values.sizes()?, dense.sizes::<2>()?);
        indices.expect_shape(&[count, 2])?;
        node.input(2)?.expect_shape(&[2])?;
        let sizes = shape::from_ints(node.ints(2)?)?;
        let (outer, inner) = if self.adjoints[0] { (1, 0) } else { (0, 1) };
        if self.adjoints[0] {
            values = adjoint(node, values, &[0])?;
        }
        if self.adjoints[1] {
            dense = adjoint(node, dense, &[1, 0])?;
        }
        ensure!(sizes[inner] == dense.shape[0], "shape {sizes:?} cannot multiply {dense}");
        let mut along = |axis: usize| {
            let mut entries = [Coordinate::IGNORED; 2];
            entries[axis] = Coordinate::new(sizes[axis], 1, Outside::FAIL);
            locate(node, &indices, count, &entries).map(|offsets| offsets.storage)
        };
        let lists = [along(inner)?, along(outer)?, values.storage];
        add_rows(node, &dense, lists, sizes[outer])
    }
}

fn adjoint<'g>(node: &mut Planner<'_, 'g>, of: Operand, order: &[usize]) -> Result<Operand<'g>> {
    let view = View::of(&of).permute(order);
    let copy = node.temporary(of.element, view.shape())?;
    view.copy_to(node, &View::of(&copy))?;
    if matches!(of.element, ElementType::Complex64 | ElementType::Complex128) {
        node.emit(kernel!(steps::conjugate), &(of.element.size() as u32), &[], &[copy.storage])?;
    }
    Ok(copy)
}
