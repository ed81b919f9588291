//! The basic LSTM cell of early converters.

use flexlite_kernels::matvec::Size;

use super::scales::multiplier;
use super::weights::{pack, stated_sizes};
use crate::ElementType::{F32, I8, I16, I32, U8};
use crate::ops::elementwise::power_of_two;
use crate::steps::recurrent::basic::{self as steps, Basic};
use crate::steps::{copy, recurrent::product::Matrix};
use crate::{Builder, Error, Op, Planner, Result, TensorInfo, ensure, kernel};

/// Adds the nodes of a cell. Inputs: values, the last result, weights, a bias and the last cells.
/// Outputs: the result, the cells, the first two inputs side by side, and the gates' sums.
///
/// Where the last result and the last cells are variable tensors, they are updated.
pub fn add(node: &mut Builder) -> Result<()> {
    node.expect_operands(5, 4)?;
    let (element, mut weights) = (node.input_info(0)?.element, node.input(2)?);
    if !matches!(element, F32 | U8) {
        return Err(Error::unsupported_type(element));
    }
    let (shape, mut weight_zero_point) = (stated_sizes(node, weights)?, 0);
    if element == U8 {
        weight_zero_point = node.info(weights).affine()?.zero_point;
        let signed = TensorInfo { stated_shape: shape[..].into(), ..I8.into() };
        weights = node.compute(Recenter, [weights], signed);
    }
    let (packed, size) = pack(node, &[weights], if element == U8 { I8 } else { F32 }, shape)?;
    node.inputs[2] = packed;
    node.lower_to(BasicLstm { size, weight_zero_point })
}

struct Recenter;

impl Op for Recenter {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let weights = node.input(0)?;
        weights.expect_element(U8)?;
        let signed = node.output(0, I8, &weights.shape)?;
        node.emit(kernel!(steps::recenter), &(), &[weights.storage], &[signed.storage])
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

struct BasicLstm {
    size: Size,
    weight_zero_point: i32,
}

impl Op for BasicLstm {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let inputs =
            [node.input(0)?, node.input(1)?, node.input(2)?, node.input(3)?, node.input(4)?];
        let [values, last_result, _, bias, last_cells] = &inputs;
        let ([batch, depth], [_, width]) = (values.sizes()?, last_result.sizes()?);
        let (rows, columns) = (self.size.rows as usize, self.size.depth as usize);
        ensure!(
            width > 0 && (rows % 4, rows / 4, columns) == (0, width, depth + width),
            "weights of shape [{rows}, {columns}] do not fit {values} and {last_result}"
        );
        let (value, is_float) = (values.element, values.element == F32);
        let (bias_element, level) = if is_float { (F32, F32) } else { (I32, I16) };
        for (operand, element, shape) in [
            (last_result, value, &[batch, width][..]),
            (bias, bias_element, &[rows]),
            (last_cells, level, &[batch, width]),
        ] {
            operand.expect_element(element)?;
            operand.expect_shape(shape)?;
        }
        let result = node.output(0, value, &[batch, width])?.storage;
        let cells = node.output(1, level, &[batch, width])?;
        let joined = node.output(2, value, &[batch, columns])?.storage;
        let levels = node.output(3, level, &[batch, rows])?.storage;

        let matrix = Matrix { size: self.size, zero_point: 128, is_asymmetric: 0 };
        let (kernel, scale, scratch) = if is_float {
            (kernel!(steps::float), 1.0, matrix.scratch_size::<f32, f32>(batch))
        } else {
            ensure!(
                power_of_two(cells.affine()?.scale) == Some(-11),
                "the cells' scale must be 2^-11"
            );
            let scale = 4096.0 * bias.affine()?.scale;
            (kernel!(steps::quantized), scale, matrix.scratch_size::<i8, u8>(batch))
        };
        let (weight_zero_point, scale) = (self.weight_zero_point, multiplier(scale));
        let params = Basic { matrix, batch: batch as u32, weight_zero_point, scale };
        let outputs = [result, cells.storage, joined, levels, node.scratch(scratch)];
        node.emit(kernel, &params, &inputs.each_ref().map(|input| input.storage), &outputs)?;
        for (last, new) in [(last_result, result), (last_cells, cells.storage)] {
            if last.info.is_some_and(|info| info.state.is_some()) {
                node.emit(kernel!(copy::bytes), &(), &[new], &[last.storage])?;
            }
        }
        Ok(())
    }
}
