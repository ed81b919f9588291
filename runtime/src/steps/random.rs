//! Steps that draw random values.

use core::f64::consts::{LN_2, LOG2_E};

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::Cpu;
use flexlite_kernels::random::{Philox, Variate, threefry};
use num_traits::AsPrimitive;

use crate::{Call, Fault};

/// The parameters of [`reserve`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Reservation {
    /// The op's seeds. Two zeros ask for seeds that nobody can foresee.
    pub seeds: [u64; 2],
    /// How far to move on.
    pub blocks: u64,
}

impl Reservation {
    /// Gives where an op's stream stands, and moves that place on in its state.
    pub fn take(self, state: &mut Philox) -> Philox {
        let Self { seeds, blocks } = self;
        // State starts as zeros, where no stream with a seed ever is.
        if *state == Philox::zeroed() {
            *state = Philox::from_seeds(if seeds == [0, 0] { fresh_seeds() } else { seeds });
        }
        core::mem::replace(state, state.skip(blocks))
    }
}

/// Writes the place that a [`Reservation`] takes from the state in its second output.
pub fn reserve(call: &mut Call) -> Result<(), Fault> {
    call.output(0)[0] = call.params::<Reservation>().take(&mut call.output(1)[0]);
    Ok(())
}

#[cfg(feature = "std")]
fn fresh_seeds() -> [u64; 2] {
    use std::hash::{BuildHasher, RandomState};
    [0, 1].map(|position| RandomState::new().hash_one(position))
}

/// With no source of entropy, every start gives the same stream.
#[cfg(not(feature = "std"))]
fn fresh_seeds() -> [u64; 2] {
    [0, 0]
}

/// Reads a place in a stream, and writes values from 0 up to 1.
pub fn uniform<T: Variate<N>, const N: usize>(call: &mut Call) -> Result<(), Fault> {
    call.input::<Philox>(0)[0].fill(call.cpu, call.output::<T>(0), T::uniform);
    Ok(())
}

/// Reads a place in a stream, and writes values of the standard normal distribution.
pub fn normal<T: Variate<N>, const N: usize>(call: &mut Call) -> Result<(), Fault> {
    call.input::<Philox>(0)[0].fill(call.cpu, call.output::<T>(0), T::normal);
    Ok(())
}

/// Reads a place in a stream and rows of logits. Writes a row of classes for each, and needs an
/// `f64` of scratch for each class. A logit that is not finite is never drawn.
pub fn multinomial<T: Pod + AsPrimitive<f64>, I: Pod + From<i32>>(
    call: &mut Call,
) -> Result<(), Fault> {
    let (stream, logits) = (call.input::<Philox>(0)[0], call.input::<T>(1));
    let (output, totals) = (call.output::<I>(0), call.output::<f64>(1));
    let rows = logits.chunks_exact(totals.len());
    let mut draws = stream.blocks().flat_map(f64::uniform);
    for (classes, row) in output.chunks_exact_mut(output.len() / rows.len()).zip(rows) {
        for (slot, logit) in totals.iter_mut().zip(row) {
            *slot = if logit.as_().is_finite() { logit.as_() } else { f64::NEG_INFINITY };
        }
        let total = accumulate_weights(call.cpu, totals);
        for (class, draw) in classes.iter_mut().zip(&mut draws) {
            *class = I::from(totals.partition_point(|&so_far| so_far <= draw * total) as i32);
        }
    }
    Ok(())
}

/// Replaces logits by the running totals of their weights, and gives the last.
fn accumulate_weights(cpu: Cpu, values: &mut [f64]) -> f64 {
    let largest = values.iter().fold(f64::MIN, |most, &x| if x > most { x } else { most });
    cpu.vectorized(
        #[inline(always)]
        || {
            for value in values.iter_mut() {
                *value = weight(*value - largest);
            }
        },
    );
    values.iter_mut().fold(0.0, |total, value| {
        *value += total;
        *value
    })
}

/// `e^x` for `x` up to 0, with no branches. Results too small ever to be drawn become 0.
#[inline(always)]
fn weight(x: f64) -> f64 {
    // Adding this rounds to an integer, which the low bits of the sum hold as a biased exponent.
    const INTEGER_PLACE: f64 = ((3u64 << 51) + 1023) as f64;
    let placed = x * LOG2_E + INTEGER_PLACE;
    let r = x - (placed - INTEGER_PLACE) * LN_2;
    let mut series = 1.0;
    for order in (1..13).rev() {
        series = 1.0 + series * (r * (1.0 / f64::from(order)));
    }
    if x > -700.0 { series * f64::from_bits(placed.to_bits() << 52) } else { 0.0 }
}

/// Reads a key, a counter and perhaps the counter's high half, for which the key stands in
/// otherwise. Writes them with the low half moved on, and Philox bits.
pub fn philox_bits(call: &mut Call) -> Result<(), Fault> {
    let state = call.input::<u64>(0);
    let (key, high) = (state[0], *state.get(2).unwrap_or(&state[0]));
    write_bits(call, |low| Philox { key, counter: [low, high] }.block())
}

/// Reads a key and a counter. Writes them with the counter moved on, and Threefry bits.
pub fn threefry_bits(call: &mut Call) -> Result<(), Fault> {
    let key = call.input::<u64>(0)[0];
    write_bits(call, |counter| threefry(key, counter))
}

fn write_bits<const N: usize>(
    call: &mut Call,
    block: impl Fn(u64) -> [u32; N],
) -> Result<(), Fault> {
    let state = call.output::<u64>(0);
    state.copy_from_slice(call.input(0));
    for words in call.output::<u32>(1).chunks_mut(N) {
        words.copy_from_slice(&block(state[1])[..words.len()]);
        state[1] = state[1].wrapping_add(1);
    }
    Ok(())
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::*;
    use crate::executor::{Plan, Region, Role, Slot, Step};

    /// The place that an op with these seeds first draws from.
    fn first_place(seeds: [u64; 2]) -> Philox {
        let (reservation, len) = (Reservation { seeds, blocks: 1 }, size_of::<Philox>());
        let slots = [
            Slot {
                region: Region::Data,
                offset: 0,
                len: size_of::<Reservation>(),
                role: Role::Params,
            },
            Slot { region: Region::Buffer(0), offset: 0, len, role: Role::Output(0) },
            Slot { region: Region::Buffer(0), offset: len, len, role: Role::Output(1) },
        ];
        let (steps, data) = (&[Step { kernel: 0, slots: 0..3 }], bytemuck::bytes_of(&reservation));
        let mut places = [Philox::zeroed(); 2];
        let buffers = &mut [bytemuck::cast_slice_mut(&mut places)];
        Plan { kernels: &[reserve], steps, slots: &slots, data }
            .execute(Cpu::REFERENCE, &[], buffers)
            .unwrap();
        places[0]
    }

    #[test]
    fn weights_are_exponentials() {
        for x in (0..3000).map(|step| f64::from(step) * -0.013) {
            assert!((weight(x) / libm::exp(x) - 1.0).abs() < 1e-14, "{x}");
        }
        assert_eq!([0.0, -1e300, f64::NEG_INFINITY].map(weight), [1.0, 0.0, 0.0]);
    }

    #[test]
    fn only_an_op_without_seeds_starts_afresh() {
        assert_ne!(first_place([0, 0]), first_place([0, 0]));
        assert_eq!(first_place([0, 1]), first_place([0, 1]));
    }
}
