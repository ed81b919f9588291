//! Any function of one byte, as a table.

use crate::Cpu;
use crate::simd::{Simd, dispatch_vectors};

/// Writes the entry of `table` for each input.
pub fn look_up(cpu: Cpu, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
    if cpu.instruction_set().has_vectors() {
        return dispatch_vectors!(cpu, |simd| look_up_vectors(simd, table, input, output));
    }
    for (result, &index) in output.iter_mut().zip(input) {
        *result = table[usize::from(index)];
    }
}

#[inline(always)]
fn look_up_vectors<S: Simd>(simd: S, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
    let (mut outputs, mut inputs) =
        (output.chunks_exact_mut(4 * S::LANES), input.chunks_exact(4 * S::LANES));
    for (output, input) in outputs.by_ref().zip(inputs.by_ref()) {
        simd.store(simd.look_up(table, simd.load(input)), output);
    }
    simd.store(simd.look_up(table, simd.load(inputs.remainder())), outputs.into_remainder());
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::{InstructionSet, simd::Array};

    #[test]
    fn every_target_finds_every_entry() {
        for length in (0..70).chain([256, 999]) {
            let mut random = fastrand::Rng::with_seed(length as u64);
            let table = core::array::from_fn(|_| random.u8(..));
            let input: Vec<u8> = (0..length).map(|position| (position * 37) as u8).collect();
            let wanted: Vec<u8> = input.iter().map(|&index| table[usize::from(index)]).collect();
            let mut output = vec![0; length];
            look_up_vectors(Array::<16>, &table, &input, &mut output);
            assert_eq!(output, wanted, "16 lanes");
            for cpu in InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
                output.fill(0);
                look_up(cpu, &table, &input, &mut output);
                assert_eq!(output, wanted, "{cpu:?}");
            }
        }
    }
}
