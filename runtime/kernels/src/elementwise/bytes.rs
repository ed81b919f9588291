//! Sums and products of 8-bit values in vectors, with the results of the plain
//! [formulas](super::quantized).

use core::any::{Any, TypeId};

use bytemuck::{Pod, Zeroable, cast, cast_slice};

use super::quantized::{Difference, Product, Scaling, Sum};
use crate::rescale::Multiplier;
use crate::simd::{Portable, Simd, VectorMultiplier};
use crate::{Cpu, dispatch};

/// The scale of the coarser input of a sum, which a shift applies exactly.
const HALF: Multiplier = Multiplier { multiplier: 1 << 30, shift: 0 };

/// A formula that has a vector version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// [`Sum`](super::quantized::Sum).
    Sum,
    /// [`Difference`](super::quantized::Difference).
    Difference,
    /// [`Product`](super::quantized::Product).
    Product,
}

/// An operation on int8 or uint8 whose numbers suit the vector version.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Arithmetic {
    scaling: Scaling,
    operation: u32,
    is_signed: u32,
}

impl Arithmetic {
    /// The operation, unless the output's scale is so fine that a vector's lanes could overflow.
    pub fn new(operation: Operation, is_signed: bool, scaling: Scaling) -> Option<Self> {
        let bits = if operation == Operation::Product { 16 } else { 8 + scaling.fraction_bits };
        (bits + scaling.output.left_shift() <= 30).then_some(Self {
            scaling,
            operation: operation as u32,
            is_signed: is_signed.into(),
        })
    }

    /// Writes the result for each pair of `a` and `b`.
    pub fn run(&self, cpu: Cpu, a: &[u8], b: &[u8], output: &mut [u8]) {
        // A test of the token's type leaves no code for emulated vectors, which are large and slow.
        dispatch!(cpu, |simd| match simd.type_id() == TypeId::of::<Portable>() {
            true => self.run_plainly(a, b, output),
            false => self.run_with(simd, [a, b], output),
        });
    }

    fn run_plainly(&self, a: &[u8], b: &[u8], output: &mut [u8]) {
        let formula =
            [Scaling::apply::<Sum>, Scaling::apply::<Difference>, Scaling::apply::<Product>]
                [self.operation as usize];
        let value =
            |&byte: &u8| if self.is_signed != 0 { (byte as i8).into() } else { byte.into() };
        for (result, (a, b)) in output.iter_mut().zip(a.iter().zip(b)) {
            *result = formula(&self.scaling, value(a), value(b)) as u8;
        }
    }

    #[inline(always)]
    fn run_with<S: Simd>(&self, simd: S, inputs: [&[u8]; 2], output: &mut [u8]) {
        match (self.is_signed != 0, self.operation == Operation::Product as u32) {
            (true, true) => Vectors::<S, true, true>::new(simd, self).run(inputs, output),
            (true, false) => Vectors::<S, true, false>::new(simd, self).run(inputs, output),
            (false, true) => Vectors::<S, false, true>::new(simd, self).run(inputs, output),
            (false, false) => Vectors::<S, false, false>::new(simd, self).run(inputs, output),
        }
    }
}

/// An [`Arithmetic`] with its numbers spread over vectors.
struct Vectors<S: Simd, const IS_SIGNED: bool, const IS_PRODUCT: bool> {
    simd: S,
    zero_points: [S::Int; 2],
    /// The shift of each input, and the multiplier that follows it unless the shift does it all.
    scales: [(S::Int, Option<VectorMultiplier<S>>); 2],
    is_difference: bool,
    output: VectorMultiplier<S>,
    /// The output's zero point in lanes and its bounds in bytes, all moved to the signed range.
    finish: [S::Int; 3],
}

impl<S: Simd, const IS_SIGNED: bool, const IS_PRODUCT: bool> Vectors<S, IS_SIGNED, IS_PRODUCT> {
    const TO_SIGNED: i32 = if IS_SIGNED { 0 } else { -128 };

    #[inline(always)]
    fn new(simd: S, &Arithmetic { scaling, operation, .. }: &Arithmetic) -> Self {
        let Scaling { zero_points, finish, .. } = scaling;
        let in_bytes = |value: i32| cast([(value + Self::TO_SIGNED) as i8; 4]);
        Self {
            simd,
            zero_points: [simd.splat(zero_points[0]), simd.splat(zero_points[1])],
            scales: [Self::scale(simd, &scaling, 0), Self::scale(simd, &scaling, 1)],
            is_difference: operation == Operation::Difference as u32,
            output: VectorMultiplier::new(simd, scaling.output),
            finish: [
                simd.splat(finish.zero_point + Self::TO_SIGNED),
                simd.splat(in_bytes(finish.bounds.min)),
                simd.splat(in_bytes(finish.bounds.max)),
            ],
        }
    }

    #[inline(always)]
    fn scale(simd: S, scaling: &Scaling, input: usize) -> (S::Int, Option<VectorMultiplier<S>>) {
        match (scaling.inputs[input], scaling.fraction_bits as i32) {
            (HALF, bits @ 1..) => (simd.splat(bits - 1), None),
            (scale, bits) => (simd.splat(bits), Some(VectorMultiplier::new(simd, scale))),
        }
    }

    #[inline(always)]
    fn run(&self, [a, b]: [&[u8]; 2], output: &mut [u8]) {
        let width = 4 * S::LANES;
        let mut outputs = output.chunks_exact_mut(width);
        let (mut a, mut b) = (a.chunks_exact(width), b.chunks_exact(width));
        for ((output, a), b) in outputs.by_ref().zip(a.by_ref()).zip(b.by_ref()) {
            self.simd.store(self.bytes(a, b), output);
        }
        if !a.remainder().is_empty() {
            let (a, b) = (self.simd.load(a.remainder()), self.simd.load(b.remainder()));
            let results = self.bytes(bytemuck::bytes_of(&a), bytemuck::bytes_of(&b));
            self.simd.store(results, outputs.into_remainder());
        }
    }

    /// The results for a vector's worth of bytes.
    #[inline(always)]
    fn bytes(&self, a: &[u8], b: &[u8]) -> S::Int {
        let (simd, [_, min, max]) = (self.simd, self.finish);
        let quarters =
            [self.lanes(a, b, 0), self.lanes(a, b, 1), self.lanes(a, b, 2), self.lanes(a, b, 3)];
        let signed = simd.min_i8(simd.max_i8(simd.narrow_to_i8(quarters), min), max);
        if IS_SIGNED { signed } else { simd.xor(signed, simd.splat(cast([0x80u8; 4]))) }
    }

    #[inline(always)]
    fn lanes(&self, a: &[u8], b: &[u8], quarter: usize) -> S::Int {
        let (simd, start) = (self.simd, quarter * S::LANES);
        let (a, b) = (self.operand(0, &a[start..]), self.operand(1, &b[start..]));
        let result = match (IS_PRODUCT, self.is_difference) {
            (true, _) => simd.mul(a, b),
            (false, true) => simd.sub(a, b),
            (false, false) => simd.add(a, b),
        };
        simd.add(self.output.apply(result), self.finish[0])
    }

    #[inline(always)]
    fn operand(&self, input: usize, bytes: &[u8]) -> S::Int {
        let simd = self.simd;
        let values = if IS_SIGNED { simd.load_i8(cast_slice(bytes)) } else { simd.load_u8(bytes) };
        let values = simd.sub(values, self.zero_points[input]);
        match &self.scales[input] {
            _ if IS_PRODUCT => values,
            (shift, None) => simd.shift_left(values, *shift),
            (shift, Some(scale)) => scale.apply(simd.shift_left(values, *shift)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::activation::Bounds;
    use crate::elementwise::quantized::Finish;
    use crate::{InstructionSet, simd::Array};

    /// Numbers of every size, some of them powers of two, at which roundings meet ties.
    fn scaling(random: &mut fastrand::Rng, operation: Operation, is_signed: bool) -> Scaling {
        let mut scale = |powers: core::ops::Range<i32>| {
            let fraction = if random.u8(..3) == 0 { 1.0 } else { 1.0 + random.f64() };
            Multiplier::from_real(fraction * 2f64.powi(random.i32(powers)))
        };
        let mut inputs = [HALF, scale(-12..-1)];
        let output = scale(if operation == Operation::Product { -12..3 } else { -23..-15 });
        random.shuffle(&mut inputs);
        let least = if is_signed { -128 } else { 0 };
        let [a, b, zero_point] = [(); 3].map(|()| least + random.i32(0..256));
        let min = if random.bool() { least } else { zero_point };
        let bounds = Bounds { min, max: random.i32(zero_point..least + 256).max(least + 200) };
        let finish = Finish { zero_point, bounds };
        Scaling { zero_points: [a, b], fraction_bits: 20, inputs, output, finish }
    }

    #[test]
    fn vectors_give_the_bits_of_the_formulas() {
        type Plain = fn(&Scaling, i32, i32) -> i32;
        let rows: [(Operation, Plain); 3] = [
            (Operation::Sum, Scaling::apply::<Sum>),
            (Operation::Difference, Scaling::apply::<Difference>),
            (Operation::Product, Scaling::apply::<Product>),
        ];
        for seed in 0..600 {
            let mut random = fastrand::Rng::with_seed(seed);
            let ((operation, plain), is_signed) = (rows[seed as usize % 3], random.bool());
            let scaling = scaling(&mut random, operation, is_signed);
            let length = if seed % 4 == 0 { 1 << 16 } else { random.usize(..200) };
            let pair = |index: usize| (index * 40_503) as u16;
            let (a, b): (Vec<u8>, Vec<u8>) =
                (0..length).map(|index| <(u8, u8)>::from(pair(index).to_le_bytes())).unzip();
            let value = |&byte: &u8| if is_signed { (byte as i8).into() } else { byte.into() };
            let wanted: Vec<u8> =
                a.iter().zip(&b).map(|(a, b)| plain(&scaling, value(a), value(b)) as u8).collect();

            let arithmetic = Arithmetic::new(operation, is_signed, scaling).unwrap();
            let mut output = vec![0; length];
            arithmetic.run_with(Array::<16>, [&a, &b], &mut output);
            assert!(output == wanted, "16 lanes, seed {seed}");
            for cpu in InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
                output.fill(0);
                arithmetic.run(cpu, &a, &b, &mut output);
                assert!(output == wanted, "{cpu:?}, seed {seed}");
            }
        }
    }
}
