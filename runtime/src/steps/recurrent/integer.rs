//! The integer LSTM: 8-bit values and weights, and 16-bit gates and cells.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::rescale::{Multiplier, rounding_shift};
use flexlite_kernels::{Cpu, activation::Bounds, cell, fixed_point::inverse_sqrt, q15};

use super::product::Sums;
use super::{Arithmetic, GateInputs, combine, gate};

/// How many values wait on the stack between two kernels.
pub(super) const BLOCK: usize = 64;

/// What brings each term of one gate to the gate's scale.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct GateScales {
    /// For the sums with the sequence.
    pub input: Multiplier,
    /// For the sums with the state.
    pub recurrent: Multiplier,
    /// For the peephole's products.
    pub peephole: Multiplier,
    /// From normalised and weighted levels to units of 2^-12.
    pub norm: Multiplier,
    /// The variance to assume where it rounds to 0.
    pub least_variance: i32,
}

/// How 16-bit cells are kept.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cells {
    /// The bits between their sign and their point: from 0 to 6.
    pub integer_bits: u32,
    /// Their bounds.
    pub clip: Bounds,
}

/// How sums become 8-bit values.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Requantize {
    /// The factor.
    pub scale: Multiplier,
    /// What is added after it.
    pub zero_point: i32,
    /// The bounds on the result.
    pub clip: Bounds,
}

/// The arithmetic, with the scales of one layer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Integer {
    /// For each gate.
    pub gates: [GateScales; 4],
    /// For the cells.
    pub cells: Cells,
    /// For what they show.
    pub hidden: Requantize,
    /// For the projection.
    pub projection: Requantize,
}

impl Arithmetic for Integer {
    type Weight = i8;
    type Value = i8;
    type Level = i16;
    type Hidden = i8;
    type Bias = i32;
    type Peephole = i16;

    fn gate(&self, cpu: Cpu, inputs: &GateInputs<Self>, levels: &mut [i16]) {
        let (scales, [input, _, recurrent]) = (self.gates[inputs.gate], &inputs.sums);
        // With layer normalisation, the bias comes after it.
        let bias = if inputs.norm.is_empty() { inputs.bias } else { &[] };
        cell::add_terms(
            cpu,
            [input.words, recurrent.words],
            bias,
            [scales.input, scales.recurrent],
            levels,
        );
        if !(inputs.peephole.is_empty() && inputs.norm.is_empty()) {
            cpu.vectorized(
                #[inline(always)]
                || {
                    let terms = inputs.peephole.iter().zip(inputs.cells);
                    combine(
                        levels,
                        terms,
                        #[inline(always)]
                        |level, (&weight, &cell)| {
                            saturate(
                                scales
                                    .peephole
                                    .apply(product(weight, cell))
                                    .wrapping_add(level.into()),
                            )
                        },
                    );
                    if !inputs.norm.is_empty() {
                        normalize(levels, inputs, scales);
                    }
                },
            );
        }
        match inputs.gate {
            gate::CANDIDATE => q15::tanh_each(cpu, levels, 3),
            _ => q15::logistic_each(cpu, levels),
        }
    }

    #[inline(always)]
    fn complement(forget: i16) -> i16 {
        i16::MAX - forget
    }

    fn update(&self, cpu: Cpu, gates: [&[i16]; 3], cells: &mut [i16]) {
        cell::update(cpu, gates, self.cells.integer_bits, self.cells.clip, cells);
    }

    fn show(&self, cpu: Cpu, output: &[i16], cells: &[i16], hidden: &mut [i8]) {
        let (mut squashed, mut products) = ([0; BLOCK], [0; BLOCK]);
        for (at, hidden) in (0..).step_by(BLOCK).zip(hidden.chunks_mut(BLOCK)) {
            let len = hidden.len();
            squashed[..len].copy_from_slice(&cells[at..][..len]);
            q15::tanh_each(cpu, &mut squashed[..len], self.cells.integer_bits);
            cell::multiply(cpu, [&output[at..], &squashed], &mut products[..len]);
            self.hidden.apply_each(cpu, &products, &[], hidden);
        }
    }

    fn project(&self, cpu: Cpu, sums: Sums, bias: &[i32], state: &mut [i8]) {
        self.projection.apply_each(cpu, sums.words, bias, state);
    }
}

impl Requantize {
    /// Writes results from sums and an optional bias.
    pub(super) fn apply_each<T: Pod>(
        self,
        cpu: Cpu,
        sums: &[i32],
        bias: &[i32],
        results: &mut [T],
    ) {
        cell::requantize(cpu, [sums, bias], (self.scale, self.zero_point), self.clip, results);
    }

    #[inline(always)]
    pub(super) fn apply(self, sum: i32) -> i8 {
        self.finish(self.scale.apply(sum)) as i8
    }

    #[inline(always)]
    pub(super) fn finish(self, scaled: i32) -> i32 {
        self.clip.apply(scaled.wrapping_add(self.zero_point))
    }
}

/// Layer normalisation, with the mean in units of 2^-10.
#[inline(always)]
fn normalize(levels: &mut [i16], inputs: &GateInputs<Integer>, scales: GateScales) {
    let count = levels.len() as i64;
    let sum: i64 = levels.iter().map(|&level| i64::from(level)).sum();
    let squares: i64 = levels.iter().map(|&level| i64::from(product(level, level))).sum();
    let mean = sum * 1024 / count;
    let variance = ((squares * ((1 << 20) / count) - mean * mean) / (1 << 20)) as i32;
    let factor = inverse_sqrt(if variance < 1 { scales.least_variance } else { variance });
    combine(
        levels,
        inputs.norm.iter().zip(inputs.bias),
        #[inline(always)]
        |level, (&weight, &bias)| {
            let normal = factor.apply(1024 * i32::from(level) - mean as i32);
            let weighted = normal.wrapping_mul(weight.into()).wrapping_add(bias);
            saturate(scales.norm.apply(rounding_shift(weighted, 10)))
        },
    );
}

#[inline(always)]
pub(super) fn product(a: i16, b: i16) -> i32 {
    i32::from(a) * i32::from(b)
}

#[inline(always)]
pub(super) fn saturate(value: i32) -> i16 {
    Bounds::signed(16).apply(value) as i16
}
