//! Cells that compute in floats, with weights that are floats or 8-bit integers.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::{Cpu, activation::Activation, math, matvec::Weight};

use super::product::{Factor, Sums};
use super::{Arithmetic, GateInputs, combine, gate, transform, update_each};

/// The activation of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Squash {
    function: u32,
    bounds: Activation,
}

impl Squash {
    /// The hyperbolic tangent.
    pub const TANH: Self = Self { function: 1, bounds: Activation::NONE };
    /// 1 where the sign bit is set, and 0 elsewhere.
    pub const SIGN_BIT: Self = Self { function: 2, bounds: Activation::NONE };

    /// A clamp to these bounds.
    pub const fn clamp(bounds: Activation) -> Self {
        Self { function: 0, bounds }
    }

    #[inline(always)]
    pub(super) fn apply(self, values: &mut [f32]) {
        match self {
            Self::TANH => transform(values, math::tanh),
            Self::SIGN_BIT => transform(values, |value| f32::from(value.is_sign_negative())),
            Self { bounds, .. } => transform(values, |value| bounds.apply(value)),
        }
    }
}

/// Weights that float vectors can meet.
pub trait RealWeight: Weight + Into<f32> {
    /// What a word of sums stands for, given the product of both scales.
    fn real_sum(word: i32, scale: f32) -> f32;
}

impl RealWeight for f32 {
    #[inline(always)]
    fn real_sum(word: i32, _: f32) -> f32 {
        f32::from_bits(word as u32)
    }
}

impl RealWeight for i8 {
    #[inline(always)]
    fn real_sum(word: i32, scale: f32) -> f32 {
        word as f32 * scale
    }
}

/// The settings of a [`Float`] layer. Float weights have the scale 1.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    /// For each gate, the scales of its three matrices and of its peephole.
    pub gate_scales: [[f32; 4]; 4],
    /// The scale of the projection.
    pub projection_scale: f32,
    /// The activation of the candidate and of the cells.
    pub squash: Squash,
    /// The bounds on cells.
    pub cell_clip: Activation,
    /// The bounds on the projection.
    pub projection_clip: Activation,
}

/// Float arithmetic with weights of type `W`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Float<W>(Settings, PhantomData<W>);

impl<W> From<Settings> for Float<W> {
    fn from(settings: Settings) -> Self {
        Self(settings, PhantomData)
    }
}

impl<W: RealWeight> Arithmetic for Float<W>
where
    f32: Factor<W>,
{
    type Weight = W;
    type Value = f32;
    type Level = f32;
    type Hidden = f32;
    type Bias = f32;
    type Peephole = W;

    fn gate(&self, cpu: Cpu, inputs: &GateInputs<Self>, levels: &mut [f32]) {
        cpu.vectorized(
            #[inline(always)]
            || {
                let scales = self.0.gate_scales[inputs.gate];
                match inputs.norm {
                    [] => levels.copy_from_slice(inputs.bias),
                    _ => levels.fill(0.0),
                }
                for (sums, scale) in inputs.sums.iter().zip(scales) {
                    add_sums::<W>(levels, *sums, scale);
                }
                let diagonal = inputs.diagonal.iter().zip(inputs.state);
                combine(levels, diagonal, |level, (weight, state)| level + weight * state);
                let peephole = inputs.peephole.iter().zip(inputs.cells);
                combine(levels, peephole, |level, (&weight, cell)| {
                    level + scales[3] * weight.into() * cell
                });
                if !inputs.norm.is_empty() {
                    normalize(levels);
                    let weights = inputs.norm.iter().zip(inputs.bias);
                    combine(levels, weights, |level, (weight, bias)| level * weight + bias);
                }
                match inputs.gate {
                    gate::CANDIDATE => self.0.squash.apply(levels),
                    _ => transform(levels, math::logistic),
                }
            },
        );
    }

    #[inline(always)]
    fn complement(forget: f32) -> f32 {
        1.0 - forget
    }

    fn update(&self, cpu: Cpu, gates: [&[f32]; 3], cells: &mut [f32]) {
        cpu.vectorized(
            #[inline(always)]
            || {
                let clip = self.0.cell_clip;
                update_each(cells, gates, |cell, [forget, input, candidate]| {
                    clip.apply(forget * cell + input * candidate)
                });
            },
        );
    }

    fn show(&self, cpu: Cpu, output: &[f32], cells: &[f32], hidden: &mut [f32]) {
        cpu.vectorized(
            #[inline(always)]
            || {
                hidden.copy_from_slice(cells);
                self.0.squash.apply(hidden);
                combine(hidden, output, |hidden, output| hidden * output);
            },
        );
    }

    fn project(&self, _: Cpu, sums: Sums, bias: &[f32], state: &mut [f32]) {
        state.fill(0.0);
        combine(state, bias, |_, &bias| bias);
        add_sums::<W>(state, sums, self.0.projection_scale);
        transform(state, |value| self.0.projection_clip.apply(value));
    }
}

#[inline(always)]
fn add_sums<W: RealWeight>(levels: &mut [f32], sums: Sums, weight_scale: f32) {
    let scale = sums.scale * weight_scale;
    combine(levels, sums.words, |level, &word| level + W::real_sum(word, scale));
}

/// Gives the levels a mean of 0 and a variance of 1.
#[inline(always)]
fn normalize(levels: &mut [f32]) {
    let count = levels.len() as f32;
    let mean = levels.iter().sum::<f32>() / count;
    transform(levels, |level| level - mean);
    let variance = levels.iter().map(|level| level * level).sum::<f32>() / count;
    let factor = 1.0 / libm::sqrtf(variance + 1e-8);
    transform(levels, |level| level * factor);
}
