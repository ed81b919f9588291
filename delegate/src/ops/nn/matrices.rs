//! Products of matrices.

use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::{Complex64, Complex128, F32};
use flexlite_runtime::ops::conv::{Convolution, Sweep};
use flexlite_runtime::ops::elementwise::Unary;
use flexlite_runtime::ops::view::{View, shape_input};
use flexlite_runtime::shape::Shape;
use flexlite_runtime::{Builder, Complex, Form, Planner, Result, TensorId};
use flexlite_runtime::{ensure, kernel, with_element};

use super::steps;
use crate::ops::compose::{Compose, planned};
use crate::ops::math::complex::Conjugate;

/// Two matrices, either of which may be transposed.
pub fn pair(node: &mut KernelNode) -> Result<()> {
    let (left, right) = (node.wide_input(0)?, node.wide_input(1)?);
    let mut operands = [node.of_rank(left, 2), node.of_rank(right, 2)];
    let transposes = [node.op.get("transpose_a")?, node.op.get("transpose_b")?];
    let form = product(node, &mut operands, transposes);
    node.finish(0, form, &operands)
}

/// Two stacks of matrices that broadcast, either of which may be an adjoint.
pub fn stacks(node: &mut KernelNode) -> Result<()> {
    let mut operands = [node.wide_input(0)?, node.wide_input(1)?];
    let adjoints = [node.op.get("adj_x")?, node.op.get("adj_y")?];
    for (operand, is_adjoint) in operands.iter_mut().zip(adjoints) {
        if is_adjoint && matches!(node.info(*operand).element, Complex64 | Complex128) {
            *operand = node.apply(Unary::new(&Conjugate), &[*operand]);
        }
    }
    let form = product(node, &mut operands, adjoints);
    node.finish(0, form, &operands)
}

/// [`stacks`] with no broadcasting.
pub fn equal_stacks(node: &mut KernelNode) -> Result<()> {
    let check = planned(|node| {
        let (left, right) = (node.input(0)?, shape_input(node, 1)?);
        let are_equal = left.shape.iter().rev().skip(2).eq(right.iter().rev().skip(2));
        ensure!(are_equal, "{left} and shape {right:?} differ in their batch axes");
        node.alias(0, left.element, &left.shape, &left)
    });
    let (left, right) = (node.input(0)?, node.input(1)?);
    let inputs = [left, node.shape_of(right)];
    node.inputs[0] = Some(node.apply(check, &inputs));
    stacks(node)
}

/// The form that multiplies two stacks of matrices. It may need other `operands` for that.
pub fn product(node: &mut Builder, operands: &mut [TensorId; 2], transposes: [bool; 2]) -> Form {
    if node.info(operands[0]).element == F32 {
        let [transposes_input, transposes_filter] = transposes;
        return Convolution::from(Sweep::Matrices { transposes_input, transposes_filter }).into();
    }
    for (operand, _) in operands.iter_mut().zip(transposes).filter(|&(_, transposes)| transposes) {
        *operand = node.apply(planned(transpose), &[*operand]);
    }
    planned(plain_product)
}

fn transpose(node: &mut Planner) -> Result<()> {
    let (input, rank) = node.input(0).map(|input| (input.clone(), input.rank()))?;
    ensure!(rank >= 2, "{input} is not a matrix");
    let order: Shape = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
    let view = View::of(&input).permute(&order);
    let shape = Shape::from(view.shape());
    view.into_output(node, 0, &shape)
}

fn plain_product(node: &mut Planner) -> Result<()> {
    let (left, right) = (node.input(0)?, node.input(1)?);
    let sweep = Sweep::Matrices { transposes_input: false, transposes_filter: false };
    let problem = sweep.problem(&left.shape, &right.shape)?;
    let output = node.output(0, left.element, &problem.output_shape)?;
    let kernel = with_element!(left.element, [f64, i32, i64, Complex<f32>, Complex<f64>], |T| {
        kernel!(steps::multiply::<T>)
    })?;
    let filter = problem.geometry.filter;
    let sizes = [problem.geometry.batches, filter.depth, filter.outputs];
    let inputs = [left.storage, right.storage, node.data(&problem.stacks)];
    node.emit(kernel, &sizes, &inputs, &[output.storage])
}
