//! Evaluates a formula of float32 operations, one tile at a time.
//!
//! Values between operations stay in the first cache. Each operation rounds as it would alone.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::tiles::{Elements, Tile, Tiling, Walk};
use crate::Cpu;
use crate::math::{self, Floats, Lanes};
use crate::simd::{Simd, dispatch_vectors};

/// The most tensors that a formula reads.
pub const MAX_TERMS: usize = 10;
/// The most operations of a formula.
pub const MAX_INSTRUCTIONS: usize = 14;
/// The elements of a tile, roughly.
pub const CAPACITY: usize = 512;

/// The vectors that are worked on together.
const VECTORS: usize = 4;

/// A function of one value or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Code(u32);

macro_rules! codes {
    ($($(#[$doc:meta])* $number:literal $name:ident($a:tt, $b:tt, $constants:tt) $body:block)*) => {
        impl Code {$(
            $(#[$doc])*
            pub const $name: Self = Self($number);
        )*}

        impl Instruction {
            /// Its result for operands that are in registers.
            #[inline(always)]
            pub(super) fn apply<S: Simd, const N: usize>(
                &self,
                a: Floats<S, N>,
                b: Floats<S, N>,
            ) -> Floats<S, N> {
                match self.code {
                    $(Code::$name => {
                        let ($a, $b, $constants) = (a, b, self.constants);
                        $body
                    })*
                    _ => unreachable!("every code has an arm"),
                }
            }

            /// An operand is as long as the output, or is one block that repeats.
            #[inline(always)]
            fn run<S: Simd>(&self, simd: S, [a, b]: [&[f32]; 2], output: &mut [f32]) {
                let (width, constants) = (VECTORS * S::LANES, self.constants);
                let step = |values: &[f32]| if values.len() > width { width } else { 0 };
                let (steps, mut starts) = ([step(a), step(b)], [0; 2]);
                match self.code {
                    $(Code::$name => for output in output.chunks_exact_mut(width) {
                        let $a = Floats::<S, VECTORS>::load(simd, &a[starts[0]..][..width]);
                        let $b = Floats::<S, VECTORS>::load(simd, &b[starts[1]..][..width]);
                        let $constants = constants;
                        Floats::store($body, output);
                        starts = [starts[0] + steps[0], starts[1] + steps[1]];
                    })*
                    _ => unreachable!("every code has an arm"),
                }
            }
        }
    };
}

codes! {
    /// `a + b`.
    0 ADD(a, b, _) { a + b }
    /// `a - b`.
    1 SUBTRACT(a, b, _) { a - b }
    /// `a * b`.
    2 MULTIPLY(a, b, _) { a * b }
    /// `a / b`.
    3 DIVIDE(a, b, _) { a / b }
    /// The greater value, or `b` if either is NaN.
    4 MAXIMUM(a, b, _) { b.at_least(a) }
    /// The lesser value, or `b` if either is NaN.
    5 MINIMUM(a, b, _) { b.at_most(a) }
    /// `(a - b)^2`.
    6 SQUARED_DIFFERENCE(a, b, _) { (a - b) * (a - b) }
    /// `x`, times `slope` where it is below zero. Adding zero clears the sign of -0.
    7 PRELU(x, slope, _) { (x + x.splat(0.0)).if_negative(x * slope, x) }
    /// `x`, times the first constant unless it is above zero.
    8 LEAKY_RELU(x, _, [slope, _]) { (x.splat(0.0) - x).if_negative(x, x * x.splat(slope)) }
    /// `x` within the constants.
    9 CLAMP(x, _, [min, max]) { x.at_least(x.splat(min)).at_most(x.splat(max)) }
    /// `x` times the first constant, plus the second. Adding -0 changes nothing.
    10 SCALE(x, _, [factor, term]) { x * x.splat(factor) + x.splat(term) }
    /// The distance from zero.
    11 ABS(x, _, _) { x.magnitude() }
    /// The square root.
    12 SQRT(x, _, _) { x.map(math::sqrt) }
    /// One over the square root.
    13 RSQRT(x, _, _) { x.splat(1.0) / x.map(math::sqrt) }
    /// [`math::exp`].
    14 EXP(x, _, _) { math::exp(x) }
    /// [`math::logistic`].
    15 LOGISTIC(x, _, _) { math::logistic(x) }
    /// `x` times [`math::logistic`].
    16 SWISH(x, _, _) { x * math::logistic(x) }
    /// [`math::tanh`].
    17 TANH(x, _, _) { math::tanh(x) }
    /// [`math::erf`].
    18 ERF(x, _, _) { math::erf(x) }
    /// [`math::gelu`].
    19 GELU(x, _, _) { math::gelu(x) }
    /// [`math::gelu_by_tanh`].
    20 GELU_BY_TANH(x, _, _) { math::gelu_by_tanh(x) }
}

impl Code {
    /// Whether it takes many operations, which vectors fuse.
    pub fn is_transcendental(self) -> bool {
        self >= Self::EXP
    }
}

/// One operation of a formula.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Instruction {
    /// What it does.
    pub code: Code,
    /// Each is a term, or [`MAX_TERMS`] plus an earlier instruction. A function of one names it twice.
    pub operands: [u32; 2],
    /// The numbers that some functions take.
    pub constants: [f32; 2],
}

/// A formula for given shapes. Its last instruction gives the output.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Program {
    /// The tiles, with a slot for each term and each instruction.
    pub tiling: Tiling,
    /// The simple operations that an element takes.
    pub cost: u32,
    /// How many walks are used.
    pub terms: u32,
    /// How many instructions are used.
    pub length: u32,
    /// How each term lies across the output.
    pub walks: [Walk; MAX_TERMS],
    /// The operations in order.
    pub instructions: [Instruction; MAX_INSTRUCTIONS],
}

impl Program {
    /// Fills `output`, on a target that has vectors. An absent term stands for what that holds at the start.
    pub fn run(&self, cpu: Cpu, terms: &[Option<&[u8]>], output: &mut [u8], scratch: &mut [u8]) {
        self.tiling.run(cpu, [4, self.cost as usize], output, scratch, &|tile, output, scratch| {
            dispatch_vectors!(cpu, |simd| self.run_tile(simd, terms, tile, output, scratch));
        });
    }

    #[inline(always)]
    fn run_tile<S: Simd>(
        &self,
        simd: S,
        terms: &[Option<&[u8]>],
        tile: &Tile,
        output: &mut [u8],
        mut scratch: &mut [u8],
    ) {
        let block = VECTORS * size_of::<S::Float>();
        let room = output.len().next_multiple_of(block);
        let mut values = [&[][..]; MAX_TERMS + MAX_INSTRUCTIONS];
        for index in 0..self.terms as usize {
            let (slot, bytes) = (self.tiling.slot(&mut scratch), terms[index].unwrap_or_default());
            values[index] = cast_slice(if let Ok(&scalar) = <&[u8; 4]>::try_from(bytes) {
                let vectors = [simd.splat_f32(f32::from_ne_bytes(scalar)); VECTORS];
                slot[..block].copy_from_slice(cast_slice(&vectors));
                &slot[..block]
            } else {
                self.walks[index].read(Elements { bytes, size: 4 }, tile, room, output, slot)
            });
        }
        for (index, instruction) in self.instructions[..self.length as usize].iter().enumerate() {
            let (slot, [a, b]) = (self.tiling.slot(&mut scratch), instruction.operands);
            let is_last = index + 1 == self.length as usize;
            let is_direct = is_last && room == output.len();
            let results = if is_direct { &mut *output } else { &mut slot[..room] };
            instruction.run(
                simd,
                [values[a as usize], values[b as usize]],
                cast_slice_mut(results),
            );
            if is_last && !is_direct {
                output.copy_from_slice(&slot[..output.len()]);
            }
            values[MAX_TERMS + index] = cast_slice(&slot[..room]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::super::tiles::Axis;
    use super::*;
    use crate::{InstructionSet, pool::ThreadPool};

    #[test]
    fn every_code_agrees_with_its_plain_function() {
        type Row = (Code, fn(f32, f32) -> f32);
        let rows: [Row; 21] = [
            (Code::ADD, |a, b| a + b),
            (Code::SUBTRACT, |a, b| a - b),
            (Code::MULTIPLY, |a, b| a * b),
            (Code::DIVIDE, |a, b| a / b),
            (Code::MAXIMUM, |a, b| if a > b { a } else { b }),
            (Code::MINIMUM, |a, b| if a < b { a } else { b }),
            (Code::SQUARED_DIFFERENCE, |a, b| (a - b) * (a - b)),
            (Code::PRELU, |a, b| if a >= 0.0 { a } else { a * b }),
            (Code::LEAKY_RELU, |a, _| if a > 0.0 { a } else { -a }),
            (Code::CLAMP, |a, _| a.clamp(-1.0, 2.0)),
            (Code::SCALE, |a, _| 2.0 - a),
            (Code::ABS, |a, _| a.abs()),
            (Code::SQRT, |a, _| a.sqrt()),
            (Code::RSQRT, |a, _| 1.0 / a.sqrt()),
            (Code::EXP, |a, _| math::exp(a)),
            (Code::LOGISTIC, |a, _| math::logistic(a)),
            (Code::SWISH, |a, _| a * math::logistic(a)),
            (Code::TANH, |a, _| math::tanh(a)),
            (Code::ERF, |a, _| math::erf(a)),
            (Code::GELU, |a, _| math::gelu(a)),
            (Code::GELU_BY_TANH, |a, _| math::gelu_by_tanh(a)),
        ];
        let special = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN, 1e30];
        let pool = ThreadPool::new(3).unwrap();
        for seed in 0..126 {
            let (mut random, (code, plain)) =
                (fastrand::Rng::with_seed(seed), rows[seed as usize % 21]);
            let (width, height) = (random.choice([1, 3, 16, 100]).unwrap(), random.u32(1..150));
            let mut draw =
                || special.get(random.usize(..60)).copied().unwrap_or(random.f32() * 16.0 - 8.0);
            let a: Vec<f32> = (0..width * height).map(|_| draw()).collect();
            let b: Vec<f32> = (0..width).map(|_| draw()).collect();

            let mut program = Program { cost: 100, terms: 2, length: 2, ..Program::zeroed() };
            let row = Axis { size: width, stride: 1 };
            program.walks[0] = Walk::new(0, &[Axis { size: width * height, ..row }]).unwrap();
            program.walks[1] = Walk::new(0, &[row, Axis { size: height, stride: 0 }]).unwrap();
            program.tiling = Tiling::new(&mut program.walks[..2], a.len(), CAPACITY, 4);
            program.instructions[..2].copy_from_slice(&[
                Instruction { code, operands: [0, 1], constants: [-1.0, 2.0] },
                Instruction {
                    code: Code::SCALE,
                    operands: [MAX_TERMS as u32; 2],
                    constants: [1.0, -0.0],
                },
            ]);
            for cpu in InstructionSet::ALL
                .into_iter()
                .filter(|set| set.has_vectors())
                .filter_map(|set| Cpu::new(set, &pool))
            {
                let terms = [Some(cast_slice(&a)).filter(|_| seed % 2 == 0), Some(cast_slice(&b))];
                let mut output = a.clone();
                let mut scratch =
                    vec![0u32; program.tiling.scratch_bytes(4, a.len(), 3) as usize / 4];
                program.run(cpu, &terms, cast_slice_mut(&mut output), cast_slice_mut(&mut scratch));
                for ((&found, &a), &b) in output.iter().zip(&a).zip(b.iter().cycle()) {
                    let wanted = plain(a, b);
                    let scale = if code == Code::GELU { a } else { wanted };
                    let is_same =
                        found.to_bits() == wanted.to_bits() || found.is_nan() && wanted.is_nan();
                    let is_close = (found - wanted).abs() <= 1e-6 * scale.abs();
                    assert!(
                        is_same || code.is_transcendental() && is_close,
                        "{code:?} of {a} and {b} is {found}, not {wanted}: seed {seed}, {cpu:?}"
                    );
                }
            }
        }
    }
}
