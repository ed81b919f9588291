//! A fully connected layer whose weights are quantised in blocks.

use flexlite_kernels::activation::Activation;
use flexlite_kernels::dynamic_range::{RowScale, Symmetry};

use super::{Convolution, checked_bias, mixed::quantize_rows};
use crate::steps::blockwise::{self as steps, Finish, Product, Segment};
use crate::{ElementType, Op, Operand, Planner, Result, Storage, ensure, invalid, kernel};

/// Multiplies rows by weights, and adds a bias. The inputs are the rows, the weights as
/// `[channels, depth]`, an optional bias, and the blocks' scales and optional zero points as matrices of
/// floats, whose axes may broadcast. The output has the type of the rows: float32 or int8.
#[derive(Clone, Copy)]
pub struct BlockwiseProduct {
    /// The channels and the depth of a block.
    pub block: [usize; 2],
    /// How float rows become integers.
    pub rounding: InputRounding,
    /// The layer, which sweeps over rows.
    pub layer: Convolution,
}

/// How a [`BlockwiseProduct`] quantises floats.
#[derive(Clone, Copy)]
pub enum InputRounding {
    /// To 8 bits, with a scale for each row.
    Bytes(Symmetry),
    /// To 4 bits, with a power of two for each block that brings it within this many steps of 0.
    Nibbles(f32),
}

impl Op for BlockwiseProduct {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        use ElementType::{I2, I4, I8, I16, U4, U8};
        let (input, weights) = (node.input(0)?, node.input(1)?);
        let [channels, depth] = weights.sizes()?;
        let is_integer = matches!(weights.element, I2 | I4 | U4 | I8 | U8 | I16);
        ensure!(is_integer, "{weights} cannot be quantised in blocks");
        ensure!(!self.block.contains(&0), "its weights have empty blocks");
        let shape = self.layer.sweep.problem(&input.shape, &weights.shape)?.output_shape;
        let output = node.output(0, input.element, &shape)?;
        if output.count() == 0 {
            return Ok(());
        }

        let rows = output.count() / channels;
        let grid = [channels.div_ceil(self.block[0]), depth.div_ceil(self.block[1])];
        let (scales, scale_strides) = table(&node.input(3)?, grid)?;
        let (zero_points, zero_point_strides) = match node.optional_input(4)? {
            Some(zero_points) => table(&zero_points, grid)?,
            None => (node.data(&[0.0f32]), [0; 2]),
        };
        let product = Product {
            rows: rows as u32,
            depth: depth as u32,
            block_channels: self.block[0] as u32,
            block_depth: self.block[1] as u32,
            weight_type: weights.element as u32,
            scale_strides,
            zero_point_strides,
        };
        let integers = node.temporary(I16, &input.shape)?.storage;
        let segments = node.scratch((rows * grid[1]) as u64 * size_of::<Segment>() as u64);
        self.quantize(node, &product, &input, [integers, segments])?;

        let sums = node.temporary(ElementType::F64, &[channels, rows])?.storage;
        let scratch = node.scratch(2 * depth.max(1) as u64 * node.target().threads as u64);
        let operands = [integers, segments, weights.storage, scales, zero_points];
        node.emit(kernel!(steps::multiply), &product, &operands, &[sums, scratch])?;
        self.finish(node, sums, [rows, channels], &output)
    }
}

impl BlockwiseProduct {
    fn quantize(
        &self,
        node: &mut Planner,
        product: &Product,
        input: &Operand,
        outputs: [Storage; 2],
    ) -> Result<()> {
        let bytes = match (input.element, self.rounding) {
            (ElementType::I8, InputRounding::Bytes(_)) => {
                [input.storage, node.data(&[row_scale(input)?])]
            }
            (_, InputRounding::Bytes(symmetry)) => {
                quantize_rows(node, input, product.rows as usize, symmetry)?
            }
            (_, InputRounding::Nibbles(reach)) => {
                input.expect_element(ElementType::F32)?;
                let block = product.block_depth;
                ensure!(
                    product.depth.is_multiple_of(block),
                    "its depth must be a multiple of {block}"
                );
                let inputs = [input.storage, node.data(&[reach])];
                return node.emit(kernel!(steps::quantize_to_nibbles), product, &inputs, &outputs);
            }
        };
        node.emit(kernel!(steps::center), product, &bytes, &outputs)
    }

    fn finish(
        &self,
        node: &mut Planner,
        sums: Storage,
        [rows, channels]: [usize; 2],
        output: &Operand,
    ) -> Result<()> {
        let mut finish = Finish {
            rows: rows as u32,
            output: RowScale::default(),
            activation: self.layer.activation,
        };
        let (mut kernel, mut bias_type) = (kernel!(steps::finish::<f32, f32>), ElementType::F32);
        if output.element == ElementType::I8 {
            let bounds = output.bounds(self.layer.activation)?;
            finish.activation = Activation { min: bounds.min as f32, max: bounds.max as f32 };
            finish.output = row_scale(output)?;
            (kernel, bias_type) = (kernel!(steps::finish::<i32, i8>), ElementType::I32);
        }
        let mut inputs = [sums, Storage::NONE, Storage::NONE];
        if let Some(bias) = node.optional_input(2)? {
            let scales = match (bias_type, bias.info.and_then(|info| info.quantization.as_ref())) {
                (ElementType::F32, _) => &[1.0][..],
                (_, Some(stated))
                    if [1, channels].contains(&stated.scales.len())
                        && stated.zero_points.iter().all(|&zero| zero == 0) =>
                {
                    &stated.scales
                }
                _ => {
                    return Err(invalid!(
                        "its bias needs 1 or {channels} scales, and no zero point"
                    ));
                }
            };
            inputs = [sums, checked_bias(Some(bias), bias_type, channels)?, node.data(scales)];
        }
        node.emit(kernel, &finish, &inputs, &[output.storage])
    }
}

fn row_scale(operand: &Operand) -> Result<RowScale> {
    operand.affine().map(|affine| RowScale { scale: affine.scale, zero_point: affine.zero_point })
}

/// A matrix of floats, and the strides that spread it over a grid of blocks.
fn table(table: &Operand, grid: [usize; 2]) -> Result<(Storage, [u32; 2])> {
    table.expect_element(ElementType::F32)?;
    let [rows, columns] = table.sizes()?;
    let fits = [1, grid[0]].contains(&rows) && [1, grid[1]].contains(&columns);
    ensure!(fits, "{table} does not describe {grid:?} blocks");
    Ok((table.storage, [if rows == 1 { 0 } else { columns as u32 }, u32::from(columns != 1)]))
}
