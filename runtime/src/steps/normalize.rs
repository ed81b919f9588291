//! Steps that normalise each row of a tensor.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::activation::Bounds;
use flexlite_kernels::fold::{SumOfSquares, fold_slice};
use flexlite_kernels::number::{Convert, Real};
use flexlite_kernels::softmax::Softmax;
use flexlite_kernels::softmax::quantized::{ByteTables, WordTables};
use flexlite_kernels::standardize::Standardize;
use flexlite_kernels::{fixed_point, math};

use crate::{Call, Fault};

/// Calls `work(input row, output row)` for rows of this length, on all threads.
fn for_each_row<T: Pod + Sync, O: Pod + Send>(
    call: &mut Call,
    length: u32,
    work: impl Fn(&[T], &mut [O]) + Sync,
) -> Result<(), Fault> {
    let (input, length) = (call.input::<T>(0), length as usize);
    call.cpu.split(call.output(0), length, length.saturating_mul(4), |first, output| {
        let rows = input[first * length..].chunks(length).zip(output.chunks_mut(length));
        rows.for_each(|(row, output)| work(row, output));
    });
    Ok(())
}

/// The softmax of `f32` rows.
pub fn softmax(call: &mut Call) -> Result<(), Fault> {
    call.params::<Softmax>().run(call.cpu, call.input(0), call.output(0));
    Ok(())
}

/// Scales `f32` rows to a mean square of one.
pub fn standardize(call: &mut Call) -> Result<(), Fault> {
    call.params::<Standardize>().run(call.cpu, call.input(0), call.output(0));
    Ok(())
}

/// The softmax of rows of any other float.
pub fn plain_softmax<T: Real>(call: &mut Call) -> Result<(), Fault> {
    call.params::<Softmax>().plainly::<T>(call.input(0), call.output(0));
    Ok(())
}

/// The softmax of rows of bytes. Input 1 holds its tables.
pub fn byte_softmax<T: Real, O: Real>(call: &mut Call) -> Result<(), Fault> {
    let (cpu, input, tables) = (call.cpu, call.input::<T>(0), &call.input::<ByteTables>(1)[0]);
    let length = *call.params::<u32>() as usize;
    cpu.split(call.output::<O>(0), length, length.saturating_mul(4), |first, output| {
        tables.softmax(cpu, length, &input[first * length..], output);
    });
    Ok(())
}

/// The logarithm of [`byte_softmax`].
pub fn byte_log_softmax<T: Real>(call: &mut Call) -> Result<(), Fault> {
    let tables = &call.input::<ByteTables>(1)[0];
    for_each_row::<T, T>(call, *call.params(), |row, output| tables.log_softmax(row, output))
}

/// The softmax of rows of 16-bit integers. Input 1 holds its tables.
pub fn word_softmax(call: &mut Call) -> Result<(), Fault> {
    let tables = &call.input::<WordTables>(1)[0];
    for_each_row(call, *call.params(), |row, output| tables.softmax(row, output))
}

/// Divides each row by its Euclidean length.
pub fn unit_rows(call: &mut Call) -> Result<(), Fault> {
    const LEAST_NORM: f32 = 1e-6;
    for_each_row::<f32, f32>(call, *call.params(), |row, output| {
        let norm =
            libm::sqrtf(fold_slice::<SumOfSquares<f32>>(row)).within(LEAST_NORM, f32::INFINITY);
        output.iter_mut().zip(row).for_each(|(output, value)| *output = value / norm);
    })
}

/// [`unit_rows`] for bytes, in 128ths from the middle of their range. The parameters are the length
/// of a row and the input's zero point.
pub fn unit_byte_rows<T: Real>(call: &mut Call) -> Result<(), Fault> {
    let &[length, zero_point] = call.params::<[i32; 2]>();
    let centered = |value: &T| value.convert::<i32>() - zero_point;
    for_each_row::<T, T>(call, length as u32, |row, output| {
        let squares: u64 = row.iter().map(|value| centered(value).pow(2) as u64).sum();
        let halvings = (squares >> 31).checked_ilog2().map_or(0, |bits| bits / 2 + 1);
        let mut scale = fixed_point::inverse_sqrt((squares >> (2 * halvings)) as i32);
        // LiteRT multiplies uint8 by 128 first and int8 last, which rounds differently.
        let early_shift = if T::LEAST == T::ZERO { 7 } else { 0 };
        scale.shift += 7 - early_shift - halvings as i32;
        for (output, value) in output.iter_mut().zip(row) {
            let unit = Bounds::signed(8).apply(scale.apply(centered(value) << early_shift));
            *output = (unit + 128 + T::LEAST.convert::<i32>()).convert();
        }
    })
}

/// The parameters of [`local_response`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LocalResponse {
    /// The elements in a row.
    pub length: u32,
    /// How many neighbours on each side count.
    pub radius: u32,
    /// Added to the scaled sum of squares.
    pub bias: f32,
    /// Scales the sum of squares.
    pub alpha: f32,
    /// The power of the divisor.
    pub beta: f32,
}

/// Divides each element by a power of the sum of the squares around it.
pub fn local_response(call: &mut Call) -> Result<(), Fault> {
    let (params, input, cpu) = (call.params::<LocalResponse>(), call.input::<f32>(0), call.cpu);
    cpu.split(call.output::<f32>(0), TILE, TILE * 8, |first, output| {
        for (tile, output) in (first..).zip(output.chunks_mut(TILE)) {
            cpu.vectorized(
                #[inline(always)]
                || params.run(input, tile * TILE, output),
            );
        }
    });
    Ok(())
}

/// The elements of a [`LocalResponse`] that are worked on together, so that short rows fill vectors.
const TILE: usize = 512;

impl LocalResponse {
    /// Gives at most a [`TILE`] of results, from the element `start` on.
    #[inline(always)]
    fn run(&self, input: &[f32], start: usize, output: &mut [f32]) {
        let Self { length, bias, alpha, beta, .. } = *self;
        let (mut places, first) = ([0; TILE], start as u32 % length);
        let (head, rest) = places.split_at_mut(TILE.min((length - first) as usize));
        head.iter_mut().enumerate().for_each(|(place, slot)| *slot = first + place as u32);
        for row in rest.chunks_mut(length as usize) {
            row.iter_mut().enumerate().for_each(|(place, slot)| *slot = place as u32);
        }
        output.fill(0.0);
        let radius = self.radius.min(length - 1) as isize;
        for shift in -radius..=radius {
            let from = start as i64 + shift as i64;
            let skipped = (-from).clamp(0, output.len() as i64) as usize;
            let values = &input[from.clamp(0, input.len() as i64) as usize..];
            for ((sum, place), value) in
                output[skipped..].iter_mut().zip(&places[skipped..]).zip(values)
            {
                let is_in_row = place.wrapping_add(shift as u32) < length;
                *sum += if is_in_row { value * value } else { 0.0 };
            }
        }
        for (output, value) in output.iter_mut().zip(&input[start..]) {
            let base = bias + alpha * *output;
            *output = match beta {
                // A first power is defined for a negative base too.
                1.0 => value / base,
                0.5 => value / math::sqrt(base),
                _ => value * math::exp(-beta * math::log(base)),
            };
        }
    }
}
