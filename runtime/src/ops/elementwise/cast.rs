//! Ops that change the type of plain numbers.

use alloc::vec::Vec;

use flexlite_kernels::number::Convert;
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::apply::expect_operands;
use super::{Destination, emit, table};
use crate::ElementType::{self, I2, I4, I8, U4};
use crate::steps::elementwise::convert;
use crate::{Bool, Error, Kernel, Op, Operand, Planner, Result, Rewriter, Storage};
use crate::{ensure, kernel, with_element};

/// Converts its input to the type of its output. Integers wrap, floats saturate as they become
/// integers, and complex numbers lose their imaginary part. Quantisation plays no part.
pub struct Cast;

impl Op for Cast {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 1)?;
        let (input, element) = (node.input(0)?, node.output_info(0)?.element);
        if input.element == element {
            return node.alias(0, element, &input.shape, &input);
        }
        let input = unpacked(node, input)?;
        if !is_packed(element) {
            return emit_cast(node, &input, Destination::Output(element)).map(drop);
        }
        ensure!(input.element == ElementType::F32, "only float32 becomes {element}, not {input}");
        let bytes = emit_cast(node, &input, Destination::Temporary(I8))?;
        emit_packing(node, &bytes, element)
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        table::tabulate(node)
    }
}

macro_rules! with_plain {
    ($element:expr, |$name:ident| $body:expr) => {
        with_element!(
            $element,
            [f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, Bool, Complex32, Complex64],
            |$name| $body
        )
    };
}

/// Emits a conversion between types of whole bytes.
pub(super) fn emit_cast<'g>(
    node: &mut Planner<'_, 'g>,
    input: &Operand<'g>,
    destination: Destination,
) -> Result<Operand<'g>> {
    fn cast_from<T: Convert>(element: ElementType) -> Result<Kernel> {
        with_plain!(element, |U| kernel!(convert::cast::<T, U>))
    }
    let (Destination::Output(element) | Destination::Temporary(element)) = destination;
    let kernel = with_plain!(input.element, |T| cast_from::<T>(element))??;
    emit(node, kernel, &(), &[input], destination)
}

pub(super) fn is_packed(element: ElementType) -> bool {
    matches!(element, I2 | I4 | U4)
}

/// The operand, as int8 if its integers are narrower than that.
pub(super) fn unpacked<'g>(node: &mut Planner<'_, 'g>, input: Operand<'g>) -> Result<Operand<'g>> {
    let kernel = match input.element {
        I2 => kernel!(convert::unpack::<2, true>),
        I4 => kernel!(convert::unpack::<4, true>),
        U4 => kernel!(convert::unpack::<4, false>),
        _ => return Ok(input),
    };
    let bytes = node.temporary(I8, &input.shape)?;
    node.emit(kernel, &(), &[input.storage], &[bytes.storage])?;
    Ok(bytes)
}

/// Makes the node's output, of a type narrower than a byte, from int8.
pub(super) fn emit_packing(
    node: &mut Planner,
    bytes: &Operand,
    element: ElementType,
) -> Result<()> {
    let (output, limits) = (node.output(0, element, &bytes.shape)?, element.limits()?);
    let params = [element.bits() as i8, limits.min as i8, limits.max as i8];
    node.emit(kernel!(convert::pack), &params, &[bytes.storage], &[output.storage])
}

/// For each element, the number of boundaries that are not above it, as int32.
pub struct Bucketize {
    /// The boundaries, which must be sorted.
    pub boundaries: Vec<f32>,
}

impl Op for Bucketize {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 1)?;
        ensure!(self.boundaries.is_sorted(), "the boundaries are not sorted");
        let input = node.input(0)?;
        let kernel = match input.element {
            ElementType::F32 => kernel!(convert::bucketize::<f32, f32>),
            ElementType::F64 => kernel!(convert::bucketize::<f64, f64>),
            ElementType::I32 => kernel!(convert::bucketize::<i32, f32>),
            ElementType::I64 => kernel!(convert::bucketize::<i64, f32>),
            other => return Err(Error::unsupported_type(other)),
        };
        let output = node.output(0, ElementType::I32, &input.shape)?;
        let (none, boundaries) = (Storage::NONE, node.data(&self.boundaries));
        node.emit(kernel, &(), &[input.storage, none, none, none, boundaries], &[output.storage])
    }
}
