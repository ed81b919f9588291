//! Softmax and its logarithm, along rows.

pub mod quantized;

use bytemuck::{Pod, Zeroable};

use crate::fold::{Max, fold_slice};
use crate::lanes::MOST_LANES;
use crate::math::{self, Floats, Lanes};
use crate::number::{Convert, Real};
use crate::rows::Rows;
use crate::simd::Simd;
use crate::{Cpu, InstructionSet, dispatch};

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

impl Softmax {
    /// The specification, for any float.
    pub fn plainly<T: Real>(&self, input: &[T], output: &mut [T]) {
        let length = self.length as usize;
        for (row, output) in input.chunks(length).zip(output.chunks_mut(length)) {
            let max: f64 = fold_slice::<Max<T>>(row).convert();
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
        if cpu.instruction_set() == InstructionSet::Reference || self.beta < 0.0 {
            return self.plainly(input, output);
        }
        let length = self.length as usize;
        cpu.split(output, length, length.saturating_mul(4), |first, output| {
            dispatch!(cpu, |simd| self.run_rows(simd, &input[first * length..], output));
        });
    }

    #[inline(always)]
    fn run_rows<S: Simd>(&self, simd: S, mut input: &[f32], mut output: &mut [f32]) {
        let length = self.length as usize;
        let (rows, beta) =
            (Rows::new(simd, length), Floats::from_bits(simd, simd.splat(0)).splat(self.beta));
        let (mut left, mut tails) = (output.len() / length, [beta; MOST_LANES]);
        while left > 0 {
            let count = left.min(rows.together());
            let maxima = rows.maxima(count, input);
            let sums = rows.sums(
                count,
                #[inline(always)]
                |spot| {
                    let exponents =
                        (Floats::load(simd, spot.of(input)) - maxima.lane(spot.row)) * beta;
                    let powers = math::exp_of_negative(exponents);
                    // A tail overlaps other results, which must be scaled only once.
                    match spot.is_tail {
                        true => tails[spot.row] = powers,
                        false => powers.store(spot.of_mut(output)),
                    }
                    powers
                },
            );
            if self.is_logarithmic == 1 {
                let logs = sums.map(math::log);
                rows.for_each(
                    count,
                    #[inline(always)]
                    |spot| {
                        let lowered = Floats::load(simd, spot.of(input)) - maxima.lane(spot.row);
                        (lowered * beta - logs.lane(spot.row)).store(spot.of_mut(output));
                    },
                );
            } else {
                let scales = sums.splat(1.0) / sums;
                rows.for_each(
                    count,
                    #[inline(always)]
                    |spot| {
                        let powers = match spot.is_tail {
                            true => tails[spot.row],
                            false => Floats::load(simd, spot.of(output)),
                        };
                        (powers * scales.lane(spot.row)).store(spot.of_mut(output));
                    },
                );
            }
            (input, output) = (&input[count * length..], &mut output[count * length..]);
            left -= count;
        }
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
