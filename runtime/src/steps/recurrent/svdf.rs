//! SVDF: filters over features, then over the last few values of each.
//!
//! Its steps read the input, the packed feature weights, the time weights and an optional bias.
//! They write the result, the state and scratch.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::{activation::Bounds, matvec::Weight, rescale::Multiplier};
use num_traits::AsPrimitive;

use super::float::{RealWeight, Squash};
use super::integer::Requantize;
use super::product::{Factor, Matrix, Product};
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
    let (bias, results) = (call.input::<f32>(3), call.output::<f32>(0));
    let remember = |sum, input_scale| W::real_sum(sum, input_scale * scales[0]);
    filter::<W, f32, _, W, _>(
        call,
        filters,
        results,
        remember,
        #[inline(always)]
        |unit, weights, values| {
            let mut sums = [0.0; LANES];
            for (weights, values) in weights.chunks(LANES).zip(values.chunks(LANES)) {
                let pairs = weights.iter().zip(values);
                super::combine(&mut sums, pairs, |sum, (&weight, value)| {
                    sum + weight.into() * value
                });
            }
            sums.iter().sum::<f32>() * scales[1] + bias.get(unit).unwrap_or(&0.0)
        },
    );
    squash.apply(results);
    Ok(())
}

/// The op in int8, with a state and time weights of type `T`.
pub fn integer<T: Pod + Into<i32>>(call: &mut Call) -> Result<(), Fault>
where
    i32: AsPrimitive<T>,
{
    let IntegerSvdf { filters, state_scale, state_zero_point, result } = *call.params();
    let (bias, results) = (call.input::<i32>(3), call.output::<i8>(0));
    let bounds = Bounds::signed(8 * size_of::<T>());
    let remember =
        |sum, _| bounds.apply(state_scale.apply(sum).wrapping_add(state_zero_point)).as_();
    filter::<i8, i8, T, T, _>(
        call,
        filters,
        results,
        remember,
        #[inline(always)]
        |unit, weights, values| {
            let terms = weights.iter().zip(values);
            let terms =
                terms.map(|(&weight, &value)| weight.into() * (value.into() - state_zero_point));
            result.apply(terms.fold(*bias.get(unit).unwrap_or(&0), i32::wrapping_add))
        },
    );
    Ok(())
}

/// Moves each filter's memory on by one value, then has `result` sum up each unit's memories.
#[inline(always)]
fn filter<W: Weight, Value: Factor<W>, State: Pod, Time: Pod, Output>(
    call: &mut Call,
    filters: Filters,
    results: &mut [Output],
    remember: impl Fn(i32, f32) -> State,
    result: impl Fn(usize, &[Time], &[State]) -> Output,
) {
    let [batch, memory, rank] = [filters.batch, filters.memory, filters.rank].map(|n| n as usize);
    let (time_weights, states) = (call.input::<Time>(2), call.output::<State>(1));
    let mut product =
        Product::new::<Value>(filters.matrix, call.input(1), batch, &mut call.output(2));
    product.multiply(call.cpu, call.input::<Value>(0), 0..batch);
    states.copy_within(1.., 0);
    let results = results.chunks_exact_mut(results.len() / batch);
    for (vector, (state, results)) in
        states.chunks_exact_mut(time_weights.len()).zip(results).enumerate()
    {
        let sums = product.sums(vector);
        for (values, &sum) in state.chunks_exact_mut(memory).zip(sums.words) {
            values[memory - 1] = remember(sum, sums.scale);
        }
        let units = time_weights.chunks_exact(rank * memory).zip(state.chunks_exact(rank * memory));
        call.cpu.vectorized(
            #[inline(always)]
            || {
                for (unit, (slot, (weights, values))) in results.iter_mut().zip(units).enumerate() {
                    *slot = result(unit, weights, values);
                }
            },
        );
    }
}
