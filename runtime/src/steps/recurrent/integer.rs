//! The integer LSTM: 8-bit values and weights, and 16-bit gates and cells.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::rescale::{Multiplier, rounding_shift};
use flexlite_kernels::{activation::Bounds, fixed_point::inverse_sqrt, q15};

use super::product::Sums;
use super::{Arithmetic, GateInputs, combine, gate, transform};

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

    #[inline(always)]
    fn gate(&self, inputs: &GateInputs<Self>, levels: &mut [i16]) {
        let (scales, [input, _, recurrent]) = (self.gates[inputs.gate], inputs.sums);
        // With layer normalisation, the bias comes after it.
        let bias_mask = if inputs.norm.is_empty() { -1 } else { 0 };
        combine(levels, input.words.iter().zip(inputs.bias), |_, (sum, bias)| {
            saturate(scales.input.apply(sum.wrapping_add(bias & bias_mask)))
        });
        let add = |level: i16, term: i32| saturate(term.wrapping_add(level.into()));
        combine(levels, recurrent.words, |level, &sum| add(level, scales.recurrent.apply(sum)));
        combine(levels, inputs.peephole.iter().zip(inputs.cells), |level, (&weight, &cell)| {
            add(level, scales.peephole.apply(product(weight, cell)))
        });
        if !inputs.norm.is_empty() {
            normalize(levels, inputs, scales);
        }
        match inputs.gate {
            gate::CANDIDATE => transform(
                levels,
                #[inline(always)]
                |level| q15::tanh(level, 3),
            ),
            _ => transform(levels, q15::logistic),
        }
    }

    #[inline(always)]
    fn complement(forget: i16) -> i16 {
        i16::MAX - forget
    }

    #[inline(always)]
    fn update(&self, cell: i16, gates: [i16; 3]) -> i16 {
        self.cells.update(cell, gates)
    }

    #[inline(always)]
    fn show(&self, output: &[i16], cells: &[i16], hidden: &mut [i8]) {
        for ((hidden, &output), &cell) in hidden.iter_mut().zip(output).zip(cells) {
            *hidden = self.hidden.apply(product(output, q15::tanh(cell, self.cells.integer_bits)));
        }
    }

    fn project(&self, sums: Sums, bias: &[i32], state: &mut [i8]) {
        for (row, (state, sum)) in state.iter_mut().zip(sums.words).enumerate() {
            *state = self.projection.apply(sum.wrapping_add(*bias.get(row).unwrap_or(&0)));
        }
    }
}

impl Cells {
    #[inline(always)]
    pub(super) fn update(self, cell: i16, [forget, input, candidate]: [i16; 3]) -> i16 {
        let kept = rounding_shift(product(forget, cell), 15);
        let added = rounding_shift(product(input, candidate), 15 + self.integer_bits);
        self.clip.apply(kept + added) as i16
    }
}

impl Requantize {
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
    combine(levels, inputs.norm.iter().zip(inputs.bias), |level, (&weight, &bias)| {
        let normal = factor.apply(1024 * i32::from(level) - mean as i32);
        let weighted = normal.wrapping_mul(weight.into()).wrapping_add(bias);
        saturate(scales.norm.apply(rounding_shift(weighted, 10)))
    });
}

#[inline(always)]
pub(super) fn product(a: i16, b: i16) -> i32 {
    i32::from(a) * i32::from(b)
}

#[inline(always)]
pub(super) fn saturate(value: i32) -> i16 {
    Bounds::signed(16).apply(value) as i16
}
