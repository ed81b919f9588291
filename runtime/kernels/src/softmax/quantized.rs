//! Softmax of quantised rows, with the bits of LiteRT's reference kernels. "Qn" is as in
//! [`fixed_point`].

use core::hint::black_box;

use bytemuck::{Pod, Zeroable};

use crate::Cpu;
use crate::fixed_point::{self, SAMPLES, interpolate, one_over_one_plus, saturating_shift};
use crate::fold::{Max, fold_slice};
use crate::number::{Convert, Real};
use crate::rescale::{Multiplier, doubling_high_product as product, rounding_shift};
use crate::simd::dispatch_vectors;

/// The integer bits of a sum of powers.
const SUM_BITS: u32 = 12;

/// How many rows are worked on side by side, and the most elements that they may have.
const TOGETHER: usize = 16;
const LONGEST: usize = 512;

/// A power in the units of a sum.
#[inline(always)]
fn term(power: u32) -> u32 {
    (power + (1 << SUM_BITS >> 1)) >> SUM_BITS
}

/// A power over a sum with this `inverse`, as a fraction of this many `bits`.
#[inline(always)]
fn share(power: u32, inverse: Multiplier, bits: i32) -> u32 {
    // Nothing is negative, so both roundings fold into one shift.
    let shift = (62 - bits - inverse.shift).min(63);
    let product = u64::from(power) * u64::from(inverse.multiplier as u32);
    (((product + (1 << 30) + (1 << (shift - 1))) >> shift) as u32).min((1 << bits) - 1)
}

/// Replaces the elements of some rows, which lie across the lanes, by their shares. Columns are hidden from the
/// compiler, which would otherwise make vectors along the rows.
#[inline(never)]
fn share_out(cpu: Cpu, table: &[u32; 256], columns: &mut [[u32; TOGETHER]], bits: i32) {
    dispatch_vectors!(cpu, |_simd| {
        let (mut sums, mut inverses) = ([0; TOGETHER], [[0; TOGETHER]; 2]);
        let mut maxima = [i32::MIN; TOGETHER];
        for values in &*columns {
            for (max, &value) in maxima.iter_mut().zip(black_box(values)) {
                *max = (*max).max(value as i32);
            }
        }
        for column in &mut *columns {
            for (row, value) in black_box(column).iter_mut().enumerate() {
                *value = table[usize::from((maxima[row] - *value as i32) as u8)];
                sums[row] += term(*value);
            }
        }
        for (row, sum) in sums.into_iter().enumerate() {
            let inverse = fixed_point::reciprocal(sum as i32, SUM_BITS as i32);
            (inverses[0][row], inverses[1][row]) = (inverse.multiplier, inverse.shift);
        }
        for powers in columns {
            for (row, power) in black_box(powers).iter_mut().enumerate() {
                let inverse = Multiplier { multiplier: inverses[0][row], shift: inverses[1][row] };
                *power = share(*power, inverse, bits);
            }
        }
    });
}

/// Everything that depends on how far a byte is below the largest of its row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ByteTables {
    /// The power of e in Q0, for each distance.
    powers: [u32; 256],
    /// From a distance to its exponent in Q5.
    scale: Multiplier,
    /// The greatest distance whose exponent fits.
    reach: i32,
}

impl ByteTables {
    /// For inputs whose steps are `step` apart, which is not negative.
    pub fn new(step: f64) -> Self {
        let scale = Multiplier::from_real((step * f64::from(1 << 26)).min(i32::MAX.into()));
        let reach = (31 << 26) >> scale.left_shift();
        let powers = core::array::from_fn(|distance| match distance as i32 {
            distance if distance > reach => 0,
            distance => exp_of_negative(scale.apply(-distance)) as u32,
        });
        Self { powers, scale, reach }
    }

    /// Gives the distance of an element of `row`, and the sum of their powers with its integer bits.
    fn survey<T: Real>(&self, row: &[T]) -> (impl Fn(&T) -> u8 + use<T>, i32, u32) {
        let max: u8 = fold_slice::<Max<T>>(row).convert();
        let distance = move |value: &T| max.wrapping_sub(value.convert());
        let power = |value| self.powers[usize::from(distance(value))];
        let sum: u64 = row.iter().map(|value| u64::from(term(power(value)))).sum();
        let excess_bits = (sum >> 31).checked_ilog2().map_or(0, |bits| bits + 1);
        (distance, (sum >> excess_bits) as i32, SUM_BITS + excess_bits)
    }

    /// The softmax of rows of bytes. The range of the output's type stands for 0 to 1.
    pub fn softmax<T: Real, O: Real>(
        &self,
        cpu: Cpu,
        length: usize,
        input: &[T],
        output: &mut [O],
    ) {
        let mut done = 0;
        if cpu.instruction_set().has_vectors() && length <= LONGEST {
            done = output.len() - output.len() % (TOGETHER * length);
        }
        if done > 0 {
            self.softmax_together(cpu, length, input, &mut output[..done]);
        }
        for (row, output) in input[done..].chunks(length).zip(output[done..].chunks_mut(length)) {
            let (distance, sum, integer_bits) = self.survey(row);
            let inverse = fixed_point::reciprocal(sum, integer_bits as i32);
            for (output, value) in output.iter_mut().zip(row) {
                let power = self.powers[usize::from(distance(value))];
                *output = O::LEAST.plus(share(power, inverse, 8 * size_of::<O>() as i32).convert());
            }
        }
    }

    /// The same for whole groups of rows, with all the arithmetic in vectors.
    #[inline(never)]
    fn softmax_together<T: Real, O: Real>(
        &self,
        cpu: Cpu,
        length: usize,
        input: &[T],
        output: &mut [O],
    ) {
        let (columns, group) = (&mut [[0; TOGETHER]; LONGEST][..length], TOGETHER * length);
        for (input, output) in input.chunks_exact(group).zip(output.chunks_exact_mut(group)) {
            for (lane, row) in (0..TOGETHER).zip(input.chunks(length)) {
                for (column, value) in columns.iter_mut().zip(row) {
                    column[lane] = value.convert::<i32>() as u32;
                }
            }
            share_out(cpu, &self.powers, columns, 8 * size_of::<O>() as i32);
            for (lane, row) in (0..TOGETHER).zip(output.chunks_mut(length)) {
                for (output, shares) in row.iter_mut().zip(&*columns) {
                    *output = O::LEAST.plus(shares[lane].convert());
                }
            }
        }
    }

    /// The logarithm of the softmax, in sixteenths below the greatest value of the type.
    pub fn log_softmax<T: Real>(&self, row: &[T], output: &mut [T]) {
        let (distance, sum, integer_bits) = self.survey(row);
        let log_sum = log(sum, integer_bits as i32);
        for (output, value) in output.iter_mut().zip(row) {
            let sixteenths = match i32::from(distance(value)) {
                distance if distance > self.reach => i32::MIN,
                distance => rounding_shift(self.scale.apply(-distance).saturating_sub(log_sum), 22),
            };
            *output = T::GREATEST.plus(sixteenths.clamp(-255, 0).convert());
        }
    }
}

/// The curves that a softmax of 16-bit integers interpolates.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WordTables {
    /// From a difference to its exponent, where -65535 stands for -10.
    scale: Multiplier,
    powers: [i16; SAMPLES],
    /// `1 / (1 + x)`, from 0 to 1.
    inverses: [i16; SAMPLES],
}

impl WordTables {
    /// For inputs whose steps are `step` apart, which is not negative.
    pub fn new(step: f64) -> Self {
        const RANGE: f64 = 65535.0;
        Self {
            scale: Multiplier::from_real(step / (10.0 / RANGE)),
            powers: fixed_point::sample((10.0 / RANGE, 32767), 2.0 / RANGE, libm::exp),
            inverses: fixed_point::sample((1.0 / RANGE, -32768), 2.0 / RANGE, |x| 1.0 / (1.0 + x)),
        }
    }

    /// The softmax of a row, in units of 2^-15.
    pub fn softmax(&self, row: &[i16], output: &mut [i16]) {
        let saturate = |value: i64| value.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        let (max, mut sum) = (i32::from(fold_slice::<Max<i16>>(row)), 0);
        let least = i32::MIN >> self.scale.left_shift();
        for (power, &value) in output.iter_mut().zip(row) {
            let exponent = self.scale.apply((i32::from(value) - max).max(least));
            *power = interpolate(&self.powers, saturate(i64::from(exponent) + 32767));
            sum += i64::from(*power);
        }
        let shift = sum.max(2).ilog2();
        let from_one_to_two = ((sum << 17 >> shift) + 1) >> 1;
        let inverse = i64::from(interpolate(&self.inverses, saturate(from_one_to_two - (3 << 15))));
        for power in output {
            *power = saturate((i64::from(*power) * inverse + (1 << (shift - 1))) >> shift).max(0);
        }
    }
}

/// `e^x` in Q0, for `x` in Q5 and not positive.
fn exp_of_negative(x: i32) -> i32 {
    const QUARTER: i32 = 1 << 24;
    const EXP_OF_MINUS_EIGHTH: i32 = 1_895_147_668;
    const THIRD: i32 = 715_827_883;
    /// e to the powers -1/4, -1/2 and so on to -16.
    const FACTORS: [i32; 7] =
        [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];
    if x == 0 {
        return i32::MAX;
    }
    // A series around -1/8 covers the last quarter, and each higher bit brings a factor.
    let last_quarter = (x & (QUARTER - 1)) - QUARTER;
    let offset = (last_quarter << 5) + (1 << 28);
    let square = product(offset, offset);
    let higher = product(square, offset) + rounding_shift(product(square, square), 2);
    let series = offset + rounding_shift(product(higher, THIRD) + square, 1);
    let quarters = (last_quarter - x) / QUARTER;
    let factors = FACTORS.iter().enumerate().filter(|(bit, _)| quarters >> bit & 1 == 1);
    let start = EXP_OF_MINUS_EIGHTH + product(EXP_OF_MINUS_EIGHTH, series);
    factors.fold(start, |power, (_, &factor)| product(power, factor))
}

/// The natural logarithm in Q5, of a value of at least 1 that has this many integer bits.
fn log(value: i32, integer_bits: i32) -> i32 {
    const LN_2: i32 = 1_488_522_236;
    const ROOT_OF_HALF: i32 = 1_518_500_250;
    const FOURTH_ROOT_OF_HALF: i32 = 1_805_811_301;
    // Split it into a fraction near the fourth root of a half, and a power of two in Q6.
    let zeros = [value, product(value, ROOT_OF_HALF)].map(i32::leading_zeros);
    let fraction = saturating_shift(product(value << (zeros[0] - 1), ROOT_OF_HALF), 1)
        .min(saturating_shift(value, zeros[1] - 1));
    let quarters = zeros.map(|zeros| 4 * (integer_bits - zeros as i32));
    let power = (quarters[0] + 1).max(quarters[1] + 3) << 23;
    // A rational fit gives the logarithm of the rest.
    let middle = ((i64::from(fraction) + i64::from(FOURTH_ROOT_OF_HALF) + 1) / 2) as i32;
    let excess = 2 * (fraction - FOURTH_ROOT_OF_HALF);
    let square = product(excess, excess);
    let above = product(excess, fraction) + product(product(excess, square), 117_049_297);
    let below = product(middle, 1_057_819_769 + excess + product(square, 127_690_142))
        + product(excess, 638_450_708);
    let rest = product(rounding_shift(above, 6), one_over_one_plus(below));
    saturating_shift(product(power, LN_2) + rest, 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_side_by_side_give_the_bits_of_single_rows() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let length = random.choice([1, 2, 5, 21, 100, LONGEST, LONGEST + 1]).unwrap();
            let tables = ByteTables::new(random.f64() * 0.5f64.powi(random.i32(0..12)));
            let input =
                std::vec::Vec::from_iter((0..length * random.usize(..50)).map(|_| random.i8(..)));
            let results = |cpu| {
                let (mut narrow, mut wide) = (input.clone(), std::vec![0i16; input.len()]);
                tables.softmax(cpu, length, &input, &mut narrow);
                tables.softmax(cpu, length, &input, &mut wide);
                (narrow, wide)
            };
            for cpu in crate::InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
                assert!(results(cpu) == results(Cpu::REFERENCE), "{cpu:?}, seed {seed}");
            }
        }
    }

    #[test]
    fn powers_and_logarithms_are_close() {
        let [q0, q5, q12] = [31, 26, 19].map(|bits| 2f64.powi(bits));
        for x in (0..31 << 26).step_by(100_003) {
            let error = f64::from(exp_of_negative(-x)) / q0 - (-f64::from(x) / q5).exp();
            assert!(error.abs() < 1e-6, "exp at {x}");
        }
        for x in (1 << 19..i32::MAX).step_by(100_003) {
            assert!(
                (f64::from(log(x, 12)) / q5 - (f64::from(x) / q12).ln()).abs() < 1e-6,
                "log at {x}"
            );
        }
    }
}
