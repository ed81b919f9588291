//! The basic LSTM cell: one matrix for all gates, and nothing optional.
//!
//! Its steps read the input, the last result, the packed weights, the bias and the last cells. They
//! write the result, the cells, both vectors side by side, the gates before activation, and scratch.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::rescale::Multiplier;
use flexlite_kernels::{math, matvec::Weight, q15};

use super::float::RealWeight;
use super::integer::saturate;
use super::product::{Factor, Matrix, Product};
use crate::{Call, Fault};

/// The parameters of both steps.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Basic {
    /// The rows of the input gate, the candidate, the forget gate and the output gate.
    pub matrix: Matrix,
    /// The vectors in each operand.
    pub batch: u32,
    /// The zero point of uint8 weights, which are packed less 128.
    pub weight_zero_point: i32,
    /// From integer sums to units of 2^-12.
    pub scale: Multiplier,
}

/// The cell in floats.
pub fn float(call: &mut Call) -> Result<(), Fault> {
    let level = |sum, bias: f32, ()| f32::real_sum(sum, 1.0) + bias;
    advance::<f32, _, _, _, _>(
        call,
        |_: &[f32]| (),
        level,
        #[inline(always)]
        |[input, candidate, forget, output], cell| {
            let cell =
                math::logistic(input) * math::tanh(candidate) + math::logistic(forget) * cell;
            (math::logistic(output) * math::tanh(cell), cell)
        },
    );
    Ok(())
}

/// The cell with uint8 values in units of 2^-7, and 16-bit cells in units of 2^-11.
pub fn quantized(call: &mut Call) -> Result<(), Fault> {
    let Basic { weight_zero_point, scale, .. } = *call.params();
    let offset = |vector: &[u8]| {
        let total =
            vector.iter().fold(0i32, |total, &value| total.wrapping_add(i32::from(value) - 128));
        total.wrapping_mul(128 - weight_zero_point)
    };
    let level = |sum: i32, bias: i32, offset: i32| {
        saturate(scale.apply_with_ties_up(sum.wrapping_add(bias).wrapping_add(offset)))
    };
    advance::<i8, _, _, _, _>(
        call,
        offset,
        level,
        #[inline(always)]
        |[input, candidate, forget, output], cell| {
            let added =
                q15::shift_right(q15::product(q15::logistic(input), q15::tanh(candidate, 3)), 4);
            let cell = added.saturating_add(q15::product(q15::logistic(forget), cell));
            let shown = q15::product(q15::logistic(output), q15::tanh(q15::shift_left(cell, 1), 3));
            ((q15::shift_right(shown, 8).min(127) + 128) as u8, cell)
        },
    );
    Ok(())
}

/// `offset` is what the weights' zero point adds to each of a vector's sums.
#[inline(always)]
fn advance<W: Weight, Value: Factor<W>, Bias: Pod, Level: Pod, Offset: Copy>(
    call: &mut Call,
    offset: impl Fn(&[Value]) -> Offset,
    level: impl Fn(i32, Bias, Offset) -> Level,
    cell: impl Fn([Level; 4], Level) -> (Value, Level),
) {
    let (params, cpu) = (call.params::<Basic>(), call.cpu);
    let (inputs, last_results) = (call.input::<Value>(0), call.input::<Value>(1));
    let (biases, last_cells) = (call.input::<Bias>(3), call.input::<Level>(4));
    let (results, cells) = (call.output::<Value>(0), call.output::<Level>(1));
    let (joined, levels) = (call.output::<Value>(2), call.output::<Level>(3));
    let (batch, depth) = (params.batch as usize, params.matrix.size.depth as usize);
    let width = biases.len() / 4;
    for (vector, joined) in joined.chunks_exact_mut(depth).enumerate() {
        let (front, back) = joined.split_at_mut(depth - width);
        front.copy_from_slice(&inputs[vector * front.len()..][..front.len()]);
        back.copy_from_slice(&last_results[vector * width..][..width]);
    }
    let mut product =
        Product::new::<Value>(params.matrix, call.input(2), batch, &mut call.output(4));
    product.multiply(cpu, joined, 0..batch);
    for (vector, levels) in levels.chunks_exact_mut(4 * width).enumerate() {
        let offset = offset(&joined[vector * depth..][..depth]);
        let terms = product.sums(vector).words.iter().zip(biases);
        super::combine(levels, terms, |_, (&sum, &bias)| level(sum, bias, offset));
        let gates: [&[Level]; 4] = core::array::from_fn(|gate| &levels[gate * width..][..width]);
        let span = vector * width..(vector + 1) * width;
        let (results, cells) = (&mut results[span.clone()], &mut cells[span.clone()]);
        cpu.vectorized(
            #[inline(always)]
            || {
                for (at, &last) in last_cells[span].iter().enumerate() {
                    let gates = [gates[0][at], gates[1][at], gates[2][at], gates[3][at]];
                    (results[at], cells[at]) = cell(gates, last);
                }
            },
        );
    }
}

/// Turns uint8 weights into int8 by taking 128 off.
pub fn recenter(call: &mut Call) -> Result<(), Fault> {
    super::combine(call.output::<u8>(0), call.input::<u8>(0), |_, weight| weight ^ 0x80);
    Ok(())
}
