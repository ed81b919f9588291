//! Ops between real numbers and the integers that stand for them.

use flexlite_kernels::activation::Activation;

use super::apply::expect_operands;
use super::cast::{emit_cast, emit_packing, is_packed, unpacked};
use super::{Destination, emit, quantized_unary, table};
use crate::ElementType::{self, Bf16, F16, F32, I8, I32};
use crate::shape::Shape;
use crate::steps::elementwise::convert::{self, Grid};
use crate::{Affine, ensure, invalid, kernel, with_element};
use crate::{Blocks, Op, Operand, Planner, Result, Rewriter, Tensor, TensorInfo};

/// Quantises floats as its output says, or moves quantised values to the output's scale and type.
pub struct Quantize;

impl Op for Quantize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 1)?;
        let (input, output) = (node.input(0)?, node.output_info(0)?);
        if input.element != F32 {
            return quantized_unary::requantize(node, &input);
        }
        let (element, limits) = (output.element, output.element.limits()?);
        let [scales, zero_points] = channels(node, output, &input.shape)?;
        for (&scale, &zero_point) in output
            .quantization
            .iter()
            .flat_map(|stated| stated.scales.iter().zip(&stated.zero_points))
        {
            Affine::new(scale, zero_point, element)?;
        }
        let operands = [&input, &scales, &zero_points];
        if is_packed(element) {
            let kernel = kernel!(convert::quantize::<i8>);
            let bytes = emit(node, kernel, &limits, &operands, Destination::Temporary(I8))?;
            return emit_packing(node, &bytes, element);
        }
        let kernel =
            with_element!(element, [i8, u8, i16, u16], |T| kernel!(convert::quantize::<T>))?;
        emit(node, kernel, &limits, &operands, Destination::Output(element)).map(drop)
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        table::tabulate(node)
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// The float32 values of half floats, or of integers quantised by tensor, channel or block.
pub struct Dequantize;

impl Op for Dequantize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 1)?;
        let input = node.input(0)?;
        if matches!(input.element, F16 | Bf16) {
            return emit_cast(node, &input, Destination::Output(F32)).map(drop);
        }
        let info = input.info.ok_or_else(|| invalid!("{input} is not quantised"))?;
        let input = unpacked(node, input)?;
        let kernel = with_element!(input.element, [i8, u8, i16, u16, i32], |T| kernel!(
            convert::dequantize::<T>
        ))?;
        let Some(blocks) = info.quantization.as_ref().and_then(|stated| stated.blocks.as_ref())
        else {
            let [scales, zero_points] = channels(node, info, &input.shape)?;
            let operands = [&input, &scales, &zero_points];
            return emit(node, kernel, &(), &operands, Destination::Output(F32)).map(drop);
        };
        let [rows, scales, zero_points] = as_blocks(node, &input, blocks)?;
        let operands = [&rows, &scales, &zero_points];
        let floats = emit(node, kernel, &(), &operands, Destination::Temporary(F32))?;
        node.alias(0, F32, &input.shape, &floats)
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// The scales and zero points of a tensor, as operands that broadcast to its shape.
fn channels<'g>(
    node: &mut Planner<'_, 'g>,
    info: &TensorInfo,
    shape: &[usize],
) -> Result<[Operand<'g>; 2]> {
    let stated = info.quantization.as_ref().filter(|stated| !stated.scales.is_empty());
    let stated = stated.ok_or_else(|| invalid!("a tensor of {} has no scale", info.element))?;
    let (count, axis) = (stated.scales.len(), stated.axis);
    let mut sizes = Shape::new();
    if count > 1 {
        ensure!(
            shape.get(axis) == Some(&count),
            "{count} scales do not fit axis {axis} of {shape:?}"
        );
        sizes.resize(shape.len() - axis, 1);
        sizes[0] = count;
    }
    let parts = [(F32, node.data(&stated.scales)), (I32, node.data(&stated.zero_points))];
    Ok(parts.map(|(element, storage)| Operand {
        element,
        shape: sizes.clone(),
        storage,
        info: None,
    }))
}

/// The input with one block in each row, and columns of its scales and zero points.
fn as_blocks<'g>(
    node: &mut Planner<'_, 'g>,
    input: &Operand<'g>,
    blocks: &Blocks,
) -> Result<[Operand<'g>; 3]> {
    let size = blocks.run_length(&input.shape)?;
    let divides = size > 0 && input.shape.last().is_some_and(|last| last % size == 0);
    ensure!(divides, "blocks of {size} do not fit {input}");
    let count = input.count() / size;
    let mut column = |values: Option<&Tensor>, wanted: ElementType| {
        let Some(values) = values else {
            let storage = node.data(&[0i32]);
            return Ok(Operand { element: I32, shape: Shape::new(), storage, info: None });
        };
        ensure!(values.count() == count, "{input} has {count} blocks, which {values} does not fit");
        let (shape, storage) = (Shape::from_slice(&[count, 1]), node.data(values.bytes()));
        let stored =
            unpacked(node, Operand { element: values.element(), shape, storage, info: None })?;
        emit_cast(node, &stored, Destination::Temporary(wanted))
    };
    let rows = Operand { shape: Shape::from_slice(&[count, size]), ..input.clone() };
    Ok([rows, column(Some(&blocks.scales), F32)?, column(blocks.zero_points.as_ref(), I32)?])
}

/// Rounds float32 values to those that integers of a few bits could stand for.
pub struct FakeQuantize {
    /// The least value, before the range is moved so that zero is exact.
    pub min: f32,
    /// The greatest value, likewise.
    pub max: f32,
    /// The width of the integers.
    pub bits: i32,
    /// Whether the least integer is left out.
    pub is_narrow: bool,
}

impl Op for FakeQuantize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 1)?;
        let (input, &Self { min, max, bits, is_narrow }) = (node.input(0)?, self);
        input.expect_element(F32)?;
        ensure!((2..=16).contains(&bits), "{bits} bits are not between 2 and 16");
        ensure!(min < max, "the range from {min} to {max} is empty");
        let (first, last) = (f32::from(is_narrow), ((1 << bits) - 1) as f32);
        let step = (max - min) / (last - first);
        let zero = libm::roundf((first - min / step).clamp(first, last));
        let range = Activation { min: (first - zero) * step, max: (last - zero) * step };
        let kernel = kernel!(convert::round_to_grid);
        emit(node, kernel, &Grid { range, step }, &[&input], Destination::Output(F32)).map(drop)
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}
