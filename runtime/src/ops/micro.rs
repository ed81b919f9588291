//! Sums and pools as the steps of a microcontroller, which a plan may cut into bands.

use flexlite_kernels::activation::{Activation, Bounds};
use flexlite_kernels::elementwise::quantized::Scaling;
use flexlite_kernels::micro::{add::ByteSum, pool};
use flexlite_kernels::window::Axis;

use super::pool::Pooling;
use crate::ElementType::{F32, I8, I16, U8};
use crate::planner::RowWise;
use crate::steps::micro as steps;
use crate::{Operand, Planner, Result, Storage, kernel};

/// Evaluates `$body` with `$core` as the core of a microcontroller's instruction set.
macro_rules! with_core {
    ($set:expr, |$core:ident| $body:expr) => {
        match $set {
            flexlite_kernels::InstructionSet::Dsp => {
                type $core = flexlite_kernels::micro::dsp::Dsp;
                $body
            }
            flexlite_kernels::InstructionSet::Helium => {
                type $core = flexlite_kernels::micro::helium::Helium;
                $body
            }
            _ => {
                type $core = flexlite_kernels::micro::Scalar;
                $body
            }
        }
    };
}
pub(super) use with_core;

/// The table that clamps saturated `int8` results and then applies `table`, unless that would change nothing.
pub(super) fn clamping(bounds: Bounds, table: Option<[u8; 256]>) -> Option<[u8; 256]> {
    let entry = |byte: usize| {
        let clamped = bounds.apply((byte as i8).into()) as u8;
        table.map_or(clamped, |table| table[usize::from(clamped)])
    };
    (table.is_some() || bounds != Bounds::signed(8)).then(|| core::array::from_fn(entry))
}

/// Plans the sum of two tensors, quantised if there is a `scaling`, if it suits such a step. Tells whether it does.
pub(super) fn add(
    node: &mut Planner,
    [a, b]: [&Operand; 2],
    scaling: Option<&Scaling>,
    activation: Activation,
) -> Result<bool> {
    let set = node.target().instruction_set;
    if !set.is_micro() || (a.element, &a.shape) != (b.element, &b.shape) || a.count() == 0 {
        return Ok(false);
    }
    let bytes = scaling.filter(|_| a.element == I8).and_then(ByteSum::new);
    let (kernel, params) = with_core!(set, |C| match (a.element, scaling) {
        _ if let Some(bytes) = &bytes =>
            (kernel!(steps::add_bytes::<C>), bytemuck::bytes_of(bytes)),
        (I8, Some(scaling)) => (kernel!(steps::add_integers::<C, i8>), bytemuck::bytes_of(scaling)),
        (U8, Some(scaling)) => (kernel!(steps::add_integers::<C, u8>), bytemuck::bytes_of(scaling)),
        (I16, Some(scaling)) =>
            (kernel!(steps::add_integers::<C, i16>), bytemuck::bytes_of(scaling)),
        (F32, None) => (kernel!(steps::add_floats::<C>), bytemuck::bytes_of(&activation)),
        _ => return Ok(false),
    });
    let table = bytes.and(scaling).and_then(|scaling| clamping(scaling.finish.bounds, None));
    let height = if a.rank() > 2 { a.shape[0] * a.shape[1] } else { 1 };
    let rows = RowWise { rows: Some(Axis::pointwise(height as u32)), may_overwrite: true };
    let output = node.output(0, a.element, &a.shape)?.storage;
    node.emit_rows(
        (kernel, params),
        rows,
        &[a.storage, b.storage],
        (Storage::NONE, table),
        (output, 0),
    )?;
    Ok(true)
}

/// Plans a pool, but for its activation, if it suits such a step. Tells whether it does.
pub(super) fn pool(
    node: &mut Planner,
    pooling: Pooling,
    windows: &[Axis],
    [input, output]: [&Operand; 2],
) -> Result<bool> {
    let (set, &[batch, rows, columns, channels]) = (node.target().instruction_set, windows) else {
        return Ok(false);
    };
    let are_kept = [batch, channels].iter().all(|axis| *axis == Axis::pointwise(axis.input));
    if !set.is_micro()
        || !are_kept
        || output.count() == 0
        || !rows.always_reaches()
        || !columns.always_reaches()
    {
        return Ok(false);
    }
    let kernel = with_core!(set, |C| match (pooling, input.element) {
        (Pooling::Max, I8) => kernel!(steps::max_pool::<C, i8>),
        (Pooling::Max, U8) => kernel!(steps::max_pool::<C, u8>),
        (Pooling::Max, I16) => kernel!(steps::max_pool::<C, i16>),
        (Pooling::Max, F32) => kernel!(steps::max_pool::<C, f32>),
        (Pooling::Average, I8) => kernel!(steps::average_pool::<C, i8>),
        (Pooling::Average, U8) => kernel!(steps::average_pool::<C, u8>),
        (Pooling::Average, I16) => kernel!(steps::average_pool::<C, i16>),
        (Pooling::Average, F32) => kernel!(steps::average_pool_floats::<C>),
        _ => return Ok(false),
    });
    let params = pool::Pool { batches: batch.input, rows, columns, channels: channels.input };
    let scratch = if pooling == Pooling::Average { 4 * u64::from(channels.input) } else { 0 };
    let rows = RowWise { rows: (batch.input == 1).then_some(rows), may_overwrite: false };
    let step = (kernel, bytemuck::bytes_of(&params));
    node.emit_rows(step, rows, &[input.storage], (Storage::NONE, None), (output.storage, scratch))?;
    Ok(true)
}
