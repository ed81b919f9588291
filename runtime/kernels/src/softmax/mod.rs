//! Softmax and its logarithm, along rows.

pub mod quantized;

use bytemuck::{Pod, Zeroable};

use crate::fold::{Max, Sum, fold_slice};
use crate::number::{Convert, Real};
use crate::simd::Simd;
use crate::{Cpu, InstructionSet, dispatch, math};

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
        let tile = TILE.div_ceil(length) * length;
        cpu.split(output, length, length.saturating_mul(4), |first, output| {
            for (input, output) in input[first * length..].chunks(tile).zip(output.chunks_mut(tile))
            {
                dispatch!(cpu, |simd| self.run_tile(simd, input, output));
            }
        });
    }

    #[inline(always)]
    fn run_tile<S: Simd>(&self, simd: S, input: &[f32], output: &mut [f32]) {
        let Self { beta, is_logarithmic, .. } = *self;
        let length = self.length as usize;
        for (row, output) in input.chunks(length).zip(output.chunks_mut(length)) {
            write_exponents(row, beta, 0.0, output);
        }
        let mut blocks = output.chunks_exact_mut(4 * S::LANES);
        for values in &mut blocks {
            exp_of_negatives::<S, 4>(simd, values);
        }
        for values in blocks.into_remainder().chunks_mut(S::LANES) {
            exp_of_negatives::<S, 1>(simd, values);
        }
        for (row, output) in input.chunks(length).zip(output.chunks_mut(length)) {
            let sum = fold_slice::<Sum<f32>>(output);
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
    let max = fold_slice::<Max<f32>>(row);
    for (output, value) in output.iter_mut().zip(row) {
        *output = (value - max) * beta - offset;
    }
}

/// Replaces `N` vectors of `x`, which is not positive, by `e^x`. This takes half the operations of
/// [`math::exp`]: it may fuse them, it cannot overflow, and it gives 0 from about 1e-38 down. The
/// vectors advance together, since each step waits for the one before.
#[inline(always)]
fn exp_of_negatives<S: Simd, const N: usize>(simd: S, values: &mut [f32]) {
    // Adding this rounds to an integer, and leaves it in the low bits as a float's biased exponent.
    let place = simd.splat_f32(((3 << 22) + 127) as f32);
    let [mut placed, mut rests, mut series] = [[simd.splat_f32(1.0 / 720.0); N]; 3];
    for i in 0..N {
        rests[i] = simd.max_f32(simd.splat_f32(-88.0), simd.load_f32(&values[i * S::LANES..]));
        placed[i] = simd.mul_add_f32(rests[i], simd.splat_f32(core::f32::consts::LOG2_E), place);
    }
    for part in math::LN_2 {
        for (rest, &placed) in rests.iter_mut().zip(&placed) {
            *rest = simd.mul_add_f32(simd.sub_f32(placed, place), simd.splat_f32(-part), *rest);
        }
    }
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        for (series, &rest) in series.iter_mut().zip(&rests) {
            *series = simd.mul_add_f32(*series, rest, simd.splat_f32(1.0 / factorial));
        }
    }
    for i in 0..N {
        let power = simd.with_bits(simd.shift_left(simd.to_bits(placed[i]), simd.splat(23)));
        simd.store_f32(simd.mul_f32(series[i], power), &mut values[i * S::LANES..]);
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
