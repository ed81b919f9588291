//! SVDF: filters over features, then over the last few values of each.
//!
//! Its steps read the input, the packed feature weights, the time weights and an optional bias.
//! They write the result, the state and scratch.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::{activation::Bounds, cell, matvec::Weight, rescale::Multiplier};

use super::float::{RealWeight, Squash};
use super::integer::{BLOCK, Requantize};
use super::product::{Factor, Matrix, Product, Sums};
use crate::{Call, Fault};

/// The sizes of the op.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Filters {
    /// The feature weights, with one row for each filter.
    pub matrix: Matrix,
    /// The vectors in the input.
    pub batch: u32,
    /// The values that each filter remembers.
    pub memory: u32,
    /// The filters that add up to one result.
    pub rank: u32,
}

/// The parameters of [`float`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FloatSvdf {
    /// The sizes.
    pub filters: Filters,
    /// The scales of the feature weights and of the time weights; 1 for floats.
    pub scales: [f32; 2],
    /// The activation.
    pub squash: Squash,
}

/// The parameters of [`integer`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct IntegerSvdf {
    /// The sizes.
    pub filters: Filters,
    /// From the sums over features to the state.
    pub state_scale: Multiplier,
    /// The state's zero point.
    pub state_zero_point: i32,
    /// From the sums over time to the result.
    pub result: Requantize,
}

/// The op in floats, with weights of type `W`.
pub fn float<W: RealWeight>(call: &mut Call) -> Result<(), Fault>
where
    f32: Factor<W>,
{
    const LANES: usize = 8;
    let FloatSvdf { filters, scales, squash } = *call.params();
    let (cpu, weights, bias) = (call.cpu, call.input::<W>(2), call.input::<f32>(3));
    let (memory, length) = (filters.memory as usize, filters.unit_length());
    filter::<W, f32, f32>(call, filters, weights.len(), |sums, state, results| {
        for (values, &sum) in state.chunks_exact_mut(memory).zip(sums.words) {
            values[memory - 1] = W::real_sum(sum, sums.scale * scales[0]);
        }
        let units = weights.chunks_exact(length).zip(state.chunks_exact(length));
        cpu.vectorized(
            #[inline(always)]
            || {
                for (unit, (result, (weights, values))) in results.iter_mut().zip(units).enumerate()
                {
                    let mut sums = [0.0; LANES];
                    for (weights, values) in weights.chunks(LANES).zip(values.chunks(LANES)) {
                        let pairs = weights.iter().zip(values);
                        super::combine(&mut sums, pairs, |sum, (&weight, value)| {
                            sum + weight.into() * value
                        });
                    }
                    *result = sums.iter().sum::<f32>() * scales[1] + bias.get(unit).unwrap_or(&0.0);
                }
            },
        );
        squash.apply(results);
    });
    Ok(())
}

/// The op in int8, with a state and time weights of type `T`.
pub fn integer<T: Pod>(call: &mut Call) -> Result<(), Fault> {
    let IntegerSvdf { filters, state_scale: scale, state_zero_point: zero_point, result } =
        *call.params();
    let (cpu, weights, bias) = (call.cpu, call.input::<T>(2), call.input::<i32>(3));
    let (memory, length) = (filters.memory as usize, filters.unit_length());
    let remember = Requantize { scale, zero_point, clip: Bounds::signed(8 * size_of::<T>()) };
    let (mut newest, mut totals) = ([T::zeroed(); BLOCK], [0; BLOCK]);
    filter::<i8, i8, T>(call, filters, weights.len(), |sums, state, results| {
        let count = filters.matrix.size.rows as usize;
        for first in (0..count).step_by(BLOCK) {
            let newest = &mut newest[..BLOCK.min(count - first)];
            remember.apply_each(cpu, &sums.words[first..], &[], newest);
            for (filter, &value) in (first..).zip(&*newest) {
                state[filter * memory + memory - 1] = value;
            }
        }
        for (unit, results) in (0..).step_by(BLOCK).zip(results.chunks_mut(BLOCK)) {
            let rows = [&weights[unit * length..], &state[unit * length..]];
            cell::row_products(cpu, rows, zero_point as i16, length, &mut totals[..results.len()]);
            result.apply_each(cpu, &totals, bias.get(unit..).unwrap_or_default(), results);
        }
    });
    Ok(())
}

impl Filters {
    /// The values that add up to one result.
    fn unit_length(self) -> usize {
        self.rank as usize * self.memory as usize
    }
}

/// Moves each filter's memory on by one value. Then gives `finish` the sums over features, the
/// state of `state_length` values and the results of each vector.
fn filter<W: Weight, Value: Factor<W>, State: Pod>(
    call: &mut Call,
    filters: Filters,
    state_length: usize,
    mut finish: impl FnMut(Sums, &mut [State], &mut [Value]),
) {
    let (results, states) = (call.output::<Value>(0), call.output::<State>(1));
    let batch = filters.batch as usize;
    let mut product =
        Product::new::<Value>(filters.matrix, call.input(1), batch, &mut call.output(2));
    product.multiply(call.cpu, call.input::<Value>(0), 0..batch);
    states.copy_within(1.., 0);
    let units = results.len() / batch;
    for vector in 0..batch {
        let state = &mut states[vector * state_length..][..state_length];
        finish(product.sums(vector), state, &mut results[vector * units..][..units]);
    }
}
