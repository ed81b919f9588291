//! Sums and products of 8-bit values in vectors, with the results of the plain
//! [formulas](super::quantized).
//!
//! Quick loops do nearly all the work, and leave what they are unsure of to one that follows each
//! rounding.

use bytemuck::{Pod, Zeroable, cast, cast_slice};

use super::quantized::Scaling;
use crate::Cpu;
use crate::rescale::Multiplier;
use crate::simd::{Simd, VectorMultiplier, dispatch_vectors, rescale_factors};

/// A formula that has a vector version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// [`Sum`](super::quantized::Sum).
    Sum,
    /// [`Difference`](super::quantized::Difference).
    Difference,
    /// [`Product`](super::quantized::Product).
    Product,
    /// [`SquaredDifference`](super::quantized::SquaredDifference).
    SquaredDifference,
}

/// An operation on int8 or uint8 whose numbers suit the vector version.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Arithmetic {
    scaling: Scaling,
    operation: u32,
    is_signed: u32,
    estimate: Estimate,
}

/// A sum in fixed point, `a * factors[0] + b * factors[1] + addend`, which is above the true one by
/// less than `margin`. So its whole part is the result, unless its fraction is below that.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Estimate {
    factors: [i32; 2],
    addend: i32,
    fraction_bits: u32,
    margin: i32,
}

impl Estimate {
    /// For inputs around `middle`. The result is moved to the signed range.
    fn new(scaling: &Scaling, signs: [f64; 2], middle: i32) -> Self {
        let real = |scale: Multiplier| libm::ldexp(scale.multiplier.into(), scale.shift - 31);
        let common = libm::ldexp(real(scaling.output), scaling.fraction_bits as i32);
        let slopes = [0, 1].map(|input| signs[input] * real(scaling.inputs[input]) * common);
        let reach = 255.0 * (slopes[0].abs() + slopes[1].abs()) + 132.0;
        let fraction_bits = 30u32.saturating_sub((reach as u64).ilog2());
        let one = f64::from(1 << fraction_bits);
        let factors = slopes.map(|slope| libm::round(slope * one));
        // The formula rounds each input to the common scale, and the sum before its last shift.
        let last_rounding = libm::ldexp(0.5, -(scaling.output.right_shift() as i32));
        let mut error = (2.0 * real(scaling.output) + last_rounding) * one + 2.0;
        let mut addend = (0.5 + f64::from(scaling.finish.zero_point - middle)) * one;
        for ((slope, factor), zero_point) in
            slopes.into_iter().zip(factors).zip(scaling.zero_points)
        {
            error += 128.0 * (factor - slope * one).abs();
            addend += slope * one * f64::from(middle - zero_point) - factor * f64::from(middle);
        }
        Self {
            factors: factors.map(|factor| factor as i32),
            addend: libm::round(addend + error) as i64 as i32,
            fraction_bits,
            margin: (2.0 * error + 1.0).min(one) as i32,
        }
    }
}

impl Arithmetic {
    /// The operation, unless the output's scale is so fine that a vector's lanes could overflow.
    pub fn new(operation: Operation, is_signed: bool, scaling: Scaling) -> Option<Self> {
        let bits = match operation {
            Operation::Product => 16,
            Operation::SquaredDifference => 2 * (8 + scaling.fraction_bits),
            _ => 8 + scaling.fraction_bits,
        };
        let signs = [1.0, if operation == Operation::Difference { -1.0 } else { 1.0 }];
        (bits + scaling.output.left_shift() <= 30).then(|| Self {
            scaling,
            operation: operation as u32,
            is_signed: is_signed.into(),
            estimate: match operation {
                Operation::Product | Operation::SquaredDifference => Estimate::zeroed(),
                _ => Estimate::new(&scaling, signs, if is_signed { 0 } else { 128 }),
            },
        })
    }

    /// Writes the result for each pair of `a` and `b`, on a target that has vectors.
    pub fn run(&self, cpu: Cpu, mut a: &[u8], mut b: &[u8], mut output: &mut [u8]) {
        while !output.is_empty() {
            let done = dispatch_vectors!(cpu, |simd| match self.is_signed != 0 {
                _ if self.operation == Operation::SquaredDifference as u32 => 0,
                true => self.run_quickly::<_, true>(simd, [a, b], output),
                false => self.run_quickly::<_, false>(simd, [a, b], output),
            });
            // Some scales meet ties all the time.
            let end = output.len().min(done + if done == 0 { 1024 } else { 64 });
            if done < end {
                let (a, b, output) = (&a[done..end], &b[done..end], &mut output[done..end]);
                dispatch_vectors!(cpu, |simd| Exact::new(simd, self).run([a, b], output));
            }
            (a, b, output) = (&a[end..], &b[end..], &mut output[end..]);
        }
    }

    /// Writes whole vectors up to the first that it is unsure of, and gives the bytes written.
    #[inline(always)]
    fn run_quickly<S: Simd, const IS_SIGNED: bool>(
        &self,
        simd: S,
        [a, b]: [&[u8]; 2],
        output: &mut [u8],
    ) -> usize {
        let (width, ending, mut done) = (4 * S::LANES, Ending::new(simd, self), 0);
        let blocks =
            output.chunks_exact_mut(width).zip(a.chunks_exact(width).zip(b.chunks_exact(width)));
        let Scaling { zero_points, output: scale, finish, .. } = self.scaling;
        let mut quarters = [simd.splat(0); 4];
        if self.operation == Operation::Product as u32 {
            let Some(factors) = rescale_factors(scale, 1 << 16, S::REGISTERS.rescales_floats)
            else {
                return 0;
            };
            let factors = [simd.splat(factors[0]), simd.splat(factors[1]), simd.splat(factors[2])];
            let offset = (finish.zero_point + if IS_SIGNED { 128 } else { 0 }) as i16;
            for (output, (a, b)) in blocks {
                for (quarter, lanes) in quarters.iter_mut().enumerate() {
                    let a = simd
                        .sub(widen::<S, IS_SIGNED>(simd, a, quarter), simd.splat(zero_points[0]));
                    let b = simd
                        .sub(widen::<S, IS_SIGNED>(simd, b, quarter), simd.splat(zero_points[1]));
                    *lanes = simd.rescale(simd.mul(a, b), factors, true);
                }
                let unsigned = simd.narrow_rescaled(quarters, Some(offset));
                simd.store(ending.apply(simd.xor(unsigned, simd.splat(TOP_BITS))), output);
                done += width;
            }
            return done;
        }
        let Estimate { factors, addend, fraction_bits, margin } = self.estimate;
        for (output, (a, b)) in blocks {
            let mut least_fraction = simd.splat(i32::MAX);
            for (quarter, lanes) in quarters.iter_mut().enumerate() {
                let a = simd.mul(widen::<S, IS_SIGNED>(simd, a, quarter), simd.splat(factors[0]));
                let b = simd.mul(widen::<S, IS_SIGNED>(simd, b, quarter), simd.splat(factors[1]));
                let sum = simd.add(simd.add(a, simd.splat(addend)), b);
                let fraction = simd.and(sum, simd.splat((1 << fraction_bits) - 1));
                least_fraction = simd.min(least_fraction, fraction);
                *lanes = simd.shift_right(sum, simd.splat(fraction_bits as i32));
            }
            let fractions: &[i32] = cast_slice(core::slice::from_ref(&least_fraction));
            if fractions.iter().fold(false, |any, &fraction| any | (fraction < margin)) {
                break;
            }
            simd.store(ending.apply(simd.narrow_to_i8(quarters)), output);
            done += width;
        }
        done
    }
}

/// Moves each byte of a lane between the signed and the unsigned range.
const TOP_BITS: i32 = 0x8080_8080_u32 as i32;

/// A quarter of a vector's worth of bytes, one in each lane.
#[inline(always)]
fn widen<S: Simd, const IS_SIGNED: bool>(simd: S, bytes: &[u8], quarter: usize) -> S::Int {
    let bytes = &bytes[quarter * S::LANES..];
    if IS_SIGNED { simd.load_i8(cast_slice(bytes)) } else { simd.load_u8(bytes) }
}

/// Clamps bytes that were moved to the signed range, and moves them back.
struct Ending<S: Simd> {
    simd: S,
    bounds: [S::Int; 2],
    flip: S::Int,
}

impl<S: Simd> Ending<S> {
    #[inline(always)]
    fn new(simd: S, arithmetic: &Arithmetic) -> Self {
        let flip = if arithmetic.is_signed != 0 { 0 } else { TOP_BITS };
        let in_bytes = |bound: i32| cast::<_, i32>([bound as u8; 4]) ^ flip;
        let bounds = arithmetic.scaling.finish.bounds;
        let bounds = [simd.splat(in_bytes(bounds.min)), simd.splat(in_bytes(bounds.max))];
        Self { simd, bounds, flip: simd.splat(flip) }
    }

    #[inline(always)]
    fn apply(&self, bytes: S::Int) -> S::Int {
        let (simd, [min, max]) = (self.simd, self.bounds);
        simd.xor(simd.min_i8(simd.max_i8(bytes, min), max), self.flip)
    }
}

/// An [`Arithmetic`] with each of its roundings in vectors. Bytes are moved to the signed range.
struct Exact<S: Simd> {
    simd: S,
    /// Those of the inputs, and that of the output.
    zero_points: [S::Int; 3],
    /// The shift of each input, and the multiplier that follows it unless the shift does it all.
    scales: [(S::Int, Option<VectorMultiplier<S>>); 2],
    operation: u32,
    output: VectorMultiplier<S>,
    ending: Ending<S>,
}

impl<S: Simd> Exact<S> {
    #[inline(always)]
    fn new(simd: S, arithmetic: &Arithmetic) -> Self {
        let Arithmetic { ref scaling, operation, is_signed, .. } = *arithmetic;
        let (middle, [a, b]) = (if is_signed != 0 { 0 } else { 128 }, scaling.zero_points);
        let output = scaling.finish.zero_point;
        Self {
            simd,
            zero_points: [
                simd.splat(a - middle),
                simd.splat(b - middle),
                simd.splat(output - middle),
            ],
            scales: [Self::scale(simd, scaling, 0), Self::scale(simd, scaling, 1)],
            operation,
            output: VectorMultiplier::new(simd, scaling.output),
            ending: Ending::new(simd, arithmetic),
        }
    }

    #[inline(always)]
    fn scale(simd: S, scaling: &Scaling, input: usize) -> (S::Int, Option<VectorMultiplier<S>>) {
        match (scaling.inputs[input], scaling.fraction_bits as i32) {
            (Multiplier::HALF, bits @ 1..) => (simd.splat(bits - 1), None),
            (scale, bits) => (simd.splat(bits), Some(VectorMultiplier::new(simd, scale))),
        }
    }

    #[inline(always)]
    fn run(&self, [a, b]: [&[u8]; 2], output: &mut [u8]) {
        let (simd, width) = (self.simd, 4 * S::LANES);
        for (output, (a, b)) in output.chunks_mut(width).zip(a.chunks(width).zip(b.chunks(width))) {
            let a = simd.xor(simd.load(a), self.ending.flip);
            let b = simd.xor(simd.load(b), self.ending.flip);
            let mut quarters = [simd.splat(0); 4];
            for (quarter, lanes) in quarters.iter_mut().enumerate() {
                let (a, b) = (self.operand(0, &a, quarter), self.operand(1, &b, quarter));
                let result = match self.operation {
                    sum if sum == Operation::Sum as u32 => simd.add(a, b),
                    product if product == Operation::Product as u32 => simd.mul(a, b),
                    difference if difference == Operation::Difference as u32 => simd.sub(a, b),
                    _ => simd.mul(simd.sub(a, b), simd.sub(a, b)),
                };
                *lanes = simd.add(self.output.apply(result), self.zero_points[2]);
            }
            simd.store(self.ending.apply(simd.narrow_to_i8(quarters)), output);
        }
    }

    #[inline(always)]
    fn operand(&self, input: usize, bytes: &S::Int, quarter: usize) -> S::Int {
        let simd = self.simd;
        let values = widen::<S, true>(simd, bytemuck::bytes_of(bytes), quarter);
        let values = simd.sub(values, self.zero_points[input]);
        match &self.scales[input] {
            _ if self.operation == Operation::Product as u32 => values,
            (shift, None) => simd.shift_left(values, *shift),
            (shift, Some(scale)) => scale.apply(simd.shift_left(values, *shift)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::InstructionSet;
    use crate::activation::Bounds;
    use crate::elementwise::quantized::{Difference, Finish, Product, SquaredDifference, Sum};

    /// Numbers of every size, some of them powers of two, at which roundings meet ties.
    fn scaling(random: &mut fastrand::Rng, operation: Operation, is_signed: bool) -> Scaling {
        let mut scale = |powers: core::ops::Range<i32>| {
            let fraction = if random.u8(..3) == 0 { 1.0 } else { 1.0 + random.f64() };
            Multiplier::from_real(fraction * 2f64.powi(random.i32(powers)))
        };
        let mut inputs = [Multiplier::HALF, scale(-12..-1)];
        let output = scale(if operation == Operation::Product { -12..3 } else { -23..-15 });
        random.shuffle(&mut inputs);
        let least = if is_signed { -128 } else { 0 };
        let [a, b, zero_point] = [(); 3].map(|()| least + random.i32(0..256));
        let min = if random.bool() { least } else { zero_point };
        let bounds = Bounds { min, max: random.i32(zero_point..least + 256).max(least + 200) };
        let finish = Finish { zero_point, bounds };
        let fraction_bits = if operation == Operation::SquaredDifference { 7 } else { 20 };
        Scaling { zero_points: [a, b], fraction_bits, inputs, output, finish }
    }

    #[test]
    fn vectors_give_the_bits_of_the_formulas() {
        type Plain = fn(&Scaling, i32, i32) -> i32;
        let rows: [(Operation, Plain); 4] = [
            (Operation::Sum, Scaling::apply::<Sum>),
            (Operation::Difference, Scaling::apply::<Difference>),
            (Operation::Product, Scaling::apply::<Product>),
            (Operation::SquaredDifference, Scaling::apply::<SquaredDifference>),
        ];
        for seed in 0..800 {
            let mut random = fastrand::Rng::with_seed(seed);
            let ((operation, plain), is_signed) = (rows[seed as usize % 4], random.bool());
            let scaling = scaling(&mut random, operation, is_signed);
            let length = if seed % 5 == 0 { 1 << 16 } else { random.usize(..200) };
            let pair = |index: usize| (index * 40_503) as u16;
            let (a, b): (Vec<u8>, Vec<u8>) =
                (0..length).map(|index| <(u8, u8)>::from(pair(index).to_le_bytes())).unzip();
            let value = |&byte: &u8| if is_signed { (byte as i8).into() } else { byte.into() };
            let wanted: Vec<u8> =
                a.iter().zip(&b).map(|(a, b)| plain(&scaling, value(a), value(b)) as u8).collect();

            let arithmetic = Arithmetic::new(operation, is_signed, scaling).unwrap();
            let mut output = vec![0; length];
            for cpu in InstructionSet::ALL
                .into_iter()
                .filter(|set| set.has_vectors())
                .filter_map(Cpu::serial)
            {
                output.fill(0);
                arithmetic.run(cpu, &a, &b, &mut output);
                assert!(output == wanted, "{cpu:?}, seed {seed}");
            }
        }
    }
}
