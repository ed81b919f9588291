//! Scales rows to a mean square of one: the core of layer and RMS normalisation.

use bytemuck::{Pod, Zeroable};

use crate::math::{self, Floats, Lanes};
use crate::rows::Rows;
use crate::simd::{Simd, is_native};
use crate::{Cpu, dispatch};

/// Works along the middle axis of a tensor that is seen as `[outer, length, inner]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Standardize {
    /// The length of the axis.
    pub length: u32,
    /// The elements at each position of the axis.
    pub inner: u32,
    /// Added to the mean square.
    pub epsilon: f32,
    /// 1 to take the mean away first.
    pub is_centered: u32,
}

impl Standardize {
    /// Fills `output`, which is as long as `input`.
    pub fn run(&self, cpu: Cpu, input: &[f32], output: &mut [f32]) {
        let plane = self.length as usize * self.inner as usize;
        cpu.split(output, plane, plane.saturating_mul(2), |first, output| {
            let input = &input[first * plane..][..output.len()];
            dispatch!(cpu, |simd| match is_native(simd) && self.inner == 1 {
                true => self.run_rows(simd, input, output),
                false => self.plainly(input, output),
            });
        });
    }

    /// The specification.
    #[inline(never)]
    fn plainly(&self, input: &[f32], output: &mut [f32]) {
        let (length, inner) = (self.length as usize, self.inner as usize);
        for (input, output) in input.chunks(length * inner).zip(output.chunks_mut(length * inner)) {
            for column in 0..inner {
                let values = input[column..].iter().step_by(inner);
                let sum = if self.is_centered == 1 { values.clone().sum() } else { 0.0 };
                let deviations = values.map(|value| value - sum / length as f32);
                let squares: f32 = deviations.clone().map(|value| value * value).sum();
                let scale = 1.0 / math::sqrt(squares / length as f32 + self.epsilon);
                for (result, value) in output[column..].iter_mut().step_by(inner).zip(deviations) {
                    *result = value * scale;
                }
            }
        }
    }

    #[inline(always)]
    fn run_rows<S: Simd>(&self, simd: S, mut input: &[f32], mut output: &mut [f32]) {
        let (length, zero) = (self.length as usize, Floats::from_bits(simd, simd.splat(0)));
        let (rows, size) = (Rows::new(simd, length), zero.splat(length as f32));
        let mut left = output.len() / length;
        while left > 0 {
            let (count, mut means) = (left.min(rows.together()), zero);
            if self.is_centered == 1 {
                let sums = rows.sums(
                    count,
                    #[inline(always)]
                    |spot| Floats::load(simd, spot.of(input)),
                );
                means = sums / size;
            }
            let squares = rows.sums(
                count,
                #[inline(always)]
                |spot| {
                    let deviations = Floats::load(simd, spot.of(input)) - means.lane(spot.row);
                    deviations * deviations
                },
            );
            let scales =
                zero.splat(1.0) / (squares / size + zero.splat(self.epsilon)).map(math::sqrt);
            rows.for_each(
                count,
                #[inline(always)]
                |spot| {
                    let deviations = Floats::load(simd, spot.of(input)) - means.lane(spot.row);
                    (deviations * scales.lane(spot.row)).store(spot.of_mut(output));
                },
            );
            (input, output) = (&input[count * length..], &mut output[count * length..]);
            left -= count;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::{InstructionSet, pool::ThreadPool};

    #[test]
    fn tuned_rows_agree_with_the_reference() {
        let threads = ThreadPool::new(3).unwrap();
        for seed in 0..80 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let length = rng.choice([1, 5, 8, 16, 24, 33, 256, 700, 1500]).unwrap();
            let kernel =
                Standardize { length, inner: 1, epsilon: 1e-2, is_centered: rng.u32(0..2) };
            let input: Vec<f32> = (0..length * rng.u32(1..40)).map(|_| rng.f32() - 0.3).collect();
            let mut expected = vec![0.0; input.len()];
            kernel.run(Cpu::REFERENCE, &input, &mut expected);
            for cpu in InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &threads)) {
                let mut output = vec![f32::NAN; input.len()];
                kernel.run(cpu, &input, &mut output);
                for (found, wanted) in output.iter().zip(&expected) {
                    assert!(
                        (found - wanted).abs() < 1e-5,
                        "seed {seed}, {cpu:?}: {found}, {wanted}"
                    );
                }
            }
        }
    }
}
