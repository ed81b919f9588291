//! Softmax and its logarithm, along rows.

pub mod quantized;

use bytemuck::{Pod, Zeroable};

use crate::fold::{Max, Sum, fold_run};
use crate::number::{Convert, Real};
use crate::{Cpu, InstructionSet, math};

/// A softmax of floats.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Softmax {
    /// The elements in a row.
    pub length: u32,
    /// What the elements are first multiplied by.
    pub beta: f32,
    /// 1 to give the logarithm of the result.
    pub is_logarithmic: u32,
}

/// Short rows are worked on in tiles of about this many elements, so that they fill vectors.
const TILE: usize = 1024;

impl Softmax {
    /// The specification, for any float.
    pub fn plainly<T: Real>(&self, input: &[T], output: &mut [T]) {
        let length = self.length as usize;
        for (row, output) in input.chunks(length).zip(output.chunks_mut(length)) {
            let max: f64 = fold_run::<Max<T>>(row).convert();
            let exponent = |value: &T| (value.convert::<f64>() - max) * f64::from(self.beta);
            let sum: f64 = row.iter().map(|value| libm::exp(exponent(value))).sum();
            let log_sum = libm::log(sum);
            for (output, value) in output.iter_mut().zip(row) {
                *output = Convert::convert::<T>(match self.is_logarithmic {
                    1 => exponent(value) - log_sum,
                    _ => libm::exp(exponent(value)) / sum,
                });
            }
        }
    }

    /// The softmax of `f32` rows.
    pub fn run(&self, cpu: Cpu, input: &[f32], output: &mut [f32]) {
        if cpu.instruction_set() == InstructionSet::Reference {
            return self.plainly(input, output);
        }
        let length = self.length as usize;
        let tile = TILE.div_ceil(length) * length;
        cpu.split(output, length, length.saturating_mul(4), |first, output| {
            for (input, output) in input[first * length..].chunks(tile).zip(output.chunks_mut(tile))
            {
                cpu.vectorized(
                    #[inline(always)]
                    || self.run_tile(input, output),
                );
            }
        });
    }

    #[inline(always)]
    fn run_tile(&self, input: &[f32], output: &mut [f32]) {
        // Below this, powers would be subnormal, which is slow on some processors.
        const LEAST_EXPONENT: f32 = -87.0;
        let Self { beta, is_logarithmic, .. } = *self;
        let length = self.length as usize;
        for (row, output) in input.chunks(length).zip(output.chunks_mut(length)) {
            write_exponents(row, beta, 0.0, output);
        }
        for value in output.iter_mut() {
            let is_tiny = *value < LEAST_EXPONENT;
            let power = math::exp(if is_tiny { 0.0 } else { *value });
            *value = if is_tiny { 0.0 } else { power };
        }
        for (row, output) in input.chunks(length).zip(output.chunks_mut(length)) {
            let sum = fold_run::<Sum<f32>>(output);
            if is_logarithmic == 1 {
                write_exponents(row, beta, math::log(sum), output);
            } else {
                let scale = 1.0 / sum;
                output.iter_mut().for_each(|value| *value *= scale);
            }
        }
    }
}

#[inline(always)]
fn write_exponents(row: &[f32], beta: f32, offset: f32, output: &mut [f32]) {
    let max = fold_run::<Max<f32>>(row);
    for (output, value) in output.iter_mut().zip(row) {
        *output = (value - max) * beta - offset;
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::pool::ThreadPool;

    #[test]
    fn tuned_rows_agree_with_the_reference() {
        let threads = ThreadPool::new(3).unwrap();
        for seed in 0..60 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let length = rng.choice([1, 2, 7, 12, 33, 128, 1001, 5000]).unwrap();
            let softmax = Softmax { length, beta: 0.5 + rng.f32(), is_logarithmic: rng.u32(0..2) };
            let input: Vec<f32> = (0..length * rng.u32(1..20))
                .map(|_| if rng.u8(..) < 9 { -1e9 } else { rng.f32() * 8.0 })
                .collect();
            let mut expected = vec![0.0; input.len()];
            softmax.run(Cpu::REFERENCE, &input, &mut expected);
            let floor = if softmax.is_logarithmic == 1 { 1.0 } else { 0.0 };
            for cpu in InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &threads)) {
                let mut output = vec![f32::NAN; input.len()];
                softmax.run(cpu, &input, &mut output);
                for (found, wanted) in output.iter().zip(&expected) {
                    let is_close = (found - wanted).abs() <= 2e-6 * wanted.abs().max(floor);
                    assert!(is_close, "seed {seed}, {cpu:?}: {found} is not {wanted}");
                }
            }
        }
    }
}
