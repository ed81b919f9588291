//! Ops that change the type of plain numbers.

use alloc::vec::Vec;

use flexlite_kernels::number::Convert;
use half::bf16;
use num_complex::{Complex32, Complex64};

use super::apply::expect_operands;
use super::{Destination, emit, table};
use crate::ElementType::{self, I2, I4, I8, U4};
use crate::steps::elementwise::convert;
use crate::{Bool, Element, Error, Kernel, Op, Operand, Planner, Result, Rewriter, Storage};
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

    fn takes_linear_time(&self) -> bool {
        true
    }
}

/// The common type that holds every value of this one, and in which rare ops are worked out.
pub const fn wider(element: ElementType) -> ElementType {
    use ElementType::*;
    match element {
        F16 | Bf16 => F32,
        I8 | I16 | U8 | U16 => I32,
        U32 => I64,
        Complex64 => Complex128,
        other => other,
    }
}

/// Emits a conversion between types of whole bytes.
pub(super) fn emit_cast<'g>(
    node: &mut Planner<'_, 'g>,
    input: &Operand<'g>,
    destination: Destination,
) -> Result<Operand<'g>> {
    let (Destination::Output(element) | Destination::Temporary(element)) = destination;
    let (kernel, reached) = first_cast(input.element, element)?;
    if reached == element {
        return emit(node, kernel, &(), &[input], destination);
    }
    let between = emit(node, kernel, &(), &[input], Destination::Temporary(reached))?;
    emit_cast(node, &between, destination)
}

/// The first step from one type to another, and the type that it reaches. Half floats and complex
/// numbers go by way of their own float, so that few pairs of types need code.
fn first_cast(from: ElementType, to: ElementType) -> Result<(Kernel, ElementType)> {
    use ElementType::{Bf16, Complex64 as C64, Complex128 as C128, F16, F32, F64, I32, U8};
    fn pair<T: Convert, U: Convert + Element>() -> (Kernel, ElementType) {
        (kernel!(convert::cast::<T, U>), U::TYPE)
    }
    fn from_float<T: Convert>(to: ElementType) -> Result<(Kernel, ElementType)> {
        with_element!(to, [f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, Bool], |U| pair::<T, U>(
        ))
    }
    fn from_integer<T: Convert>(to: ElementType) -> Result<(Kernel, ElementType)> {
        // Integers wrap alike, whatever the sign of the result.
        with_element!(to.signed(), [f32, f64, i8, i16, i32, i64, Bool], |U| (pair::<T, U>().0, to))
    }
    Ok(match (from, to) {
        (C64, C128) => pair::<Complex32, Complex64>(),
        (C128, C64) => pair::<Complex64, Complex32>(),
        (C64, _) => pair::<Complex32, f32>(),
        (C128, _) => pair::<Complex64, f64>(),
        (F16, _) => (kernel!(convert::from_half), F32),
        (Bf16, _) => pair::<bf16, f32>(),
        (F32, F16) => (kernel!(convert::to_half), to),
        (F32, Bf16) => pair::<f32, bf16>(),
        (F32, C64) => pair::<f32, Complex32>(),
        (F64, C128) => pair::<f64, Complex64>(),
        (_, F16 | Bf16 | C64) => first_cast(from, F32)?,
        (_, C128) => first_cast(from, F64)?,
        (F32, I8) => (kernel!(convert::truncate::<i8>), to),
        (F32, U8) => (kernel!(convert::truncate::<u8>), to),
        (F32, I32) => (kernel!(convert::truncate::<i32>), to),
        (F32, _) => from_float::<f32>(to)?,
        (F64, _) => from_float::<f64>(to)?,
        _ => with_element!(
            from,
            [i8, i16, i32, i64, u8, u16, u32, u64, Bool],
            |T| from_integer::<T>(to)
        )??,
    })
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
