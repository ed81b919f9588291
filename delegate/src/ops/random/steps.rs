//! Steps that draw random values. The first input of each is a place in a stream.

use bytemuck::{Pod, cast};
use flexlite_runtime::kernels::random::{Philox, Variate};
use flexlite_runtime::{Call, Fault};
use num_traits::{PrimInt, WrappingAdd, WrappingSub};

use super::place::BLOCKS_PER_VALUE;
use super::rejection;

/// Roughly, in simple operations.
const COST_OF_A_SAMPLE: usize = 200;

/// A distribution with one parameter.
#[derive(Clone, Copy)]
pub enum Distribution {
    Gamma,
    Poisson,
}

/// Each group of `N` values has its own part of the stream, with 256 words for each value.
pub fn truncated_normal<T: Variate<N> + Into<f64>, const N: usize>(
    call: &mut Call,
) -> Result<(), Fault> {
    let stream = call.input::<Philox>(0)[0];
    call.cpu.split(call.output::<T>(0), N, COST_OF_A_SAMPLE, |first, part| {
        for (group, number) in part.chunks_mut(N).zip(first as u64..) {
            let draws = stream.skip(number * N as u64 * 64).blocks().flat_map(T::normal);
            let kept = draws.filter(|&draw| draw.into().abs() < 2.0);
            group.iter_mut().zip(kept).for_each(|(value, draw)| *value = draw);
        }
    });
    Ok(())
}

/// Writes the words of the stream.
pub fn bits(call: &mut Call) -> Result<(), Fault> {
    call.input::<Philox>(0)[0].fill(call.cpu, call.output::<u32>(0), |block| block);
    Ok(())
}

/// Also reads a least value and a bound above. `U` is the unsigned twin of `T`.
pub fn integers<T: Pod + Ord, U, const N: usize>(call: &mut Call) -> Result<(), Fault>
where
    U: Pod + PrimInt + WrappingAdd + WrappingSub + Send + Sync,
{
    if call.input::<T>(1)[0] >= call.input::<T>(2)[0] {
        return Err(Fault::new("minval is not below maxval"));
    }
    let least = call.input::<U>(1)[0];
    let range = call.input::<U>(2)[0].wrapping_sub(&least);
    call.input::<Philox>(0)[0].fill(call.cpu, call.output::<U>(0), |block| {
        cast::<_, [U; N]>(block).map(|word| least.wrapping_add(&(word % range)))
    });
    Ok(())
}

/// Also reads shape parameters.
pub fn gamma(call: &mut Call) -> Result<(), Fault> {
    each_sample(call, &rejection::gamma)
}

/// Also reads rates. The step's parameter is the greatest count that may be drawn.
pub fn poisson(call: &mut Call) -> Result<(), Fault> {
    let greatest = *call.params();
    each_sample(call, &|place, rate| rejection::poisson(place, rate, greatest))
}

/// The stream is shared out by parameter first, although the output is laid out by sample first.
fn each_sample(call: &mut Call, draw: &(dyn Fn(Philox, f64) -> f64 + Sync)) -> Result<(), Fault> {
    let (stream, parameters) = (call.input::<Philox>(0)[0], call.input::<f64>(1));
    let (output, count) = (call.output::<f64>(0), parameters.len());
    let samples = output.len() / count;
    call.cpu.split(output, 1, COST_OF_A_SAMPLE, |first, part| {
        for (value, position) in part.iter_mut().zip(first..) {
            let (sample, parameter) = (position / count, position % count);
            let place = stream.skip((parameter * samples + sample) as u64 * BLOCKS_PER_VALUE);
            *value = draw(place, parameters[parameter]);
        }
    });
    Ok(())
}

/// Also reads as many rows as the step's parameter says, and writes a Fisher-Yates shuffle of them.
pub fn shuffle(call: &mut Call) -> Result<(), Fault> {
    let (rows, output) = (*call.params::<u32>(), call.output::<u8>(0));
    output.copy_from_slice(call.input(1));
    let size = output.len() / rows as usize;
    for (row, word) in (0..rows - 1).zip(call.input::<Philox>(0)[0].blocks().flatten()) {
        let (row, other) = (row as usize, (row + word % (rows - row)) as usize);
        if size == 4 {
            output.as_chunks_mut::<4>().0.swap(row, other);
        } else if row != other {
            let (front, back) = output.split_at_mut(other * size);
            front[row * size..][..size].swap_with_slice(&mut back[..size]);
        }
    }
    Ok(())
}
