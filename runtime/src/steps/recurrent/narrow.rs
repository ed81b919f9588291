//! The integer LSTM whose matrix products are cut to 8 bits. It always has a coupled input gate,
//! layer normalisation and a projection, and it takes its functions in floats.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::rescale::{Multiplier, rounding_shift};
use flexlite_kernels::{Cpu, cell};

use super::integer::{Cells, Integer, Requantize, product, saturate};
use super::product::Sums;
use super::{Arithmetic, GateInputs, combine, gate, transform};

/// How one matrix's sums reach a gate.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Term {
    /// From sums to 8 bits.
    pub narrow: Requantize,
    /// From those to the gate's scale.
    pub widen: Multiplier,
}

/// The arithmetic, with the scales of one layer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Narrow {
    /// For each gate, the terms of the sequence and of the state.
    pub terms: [[Term; 2]; 3],
    /// For each gate, the scale of the weights that follow layer normalisation.
    pub norm_scales: [f32; 3],
    /// For the cells, which have no integer bits.
    pub cells: Cells,
    /// For the projection.
    pub projection: Requantize,
}

impl Term {
    fn apply(self, sum: i32) -> i32 {
        self.widen.apply(i32::from(self.narrow.apply(sum)) - self.narrow.zero_point)
    }
}

impl Arithmetic for Narrow {
    type Weight = i8;
    type Value = i8;
    type Level = i16;
    type Hidden = i16;
    type Bias = i32;
    type Peephole = i16;

    fn gate(&self, _: Cpu, inputs: &GateInputs<Self>, levels: &mut [i16]) {
        let ([from_input, from_state], [input, _, state]) = (self.terms[inputs.gate], inputs.sums);
        combine(levels, input.words.iter().zip(state.words), |_, (&input, &state)| {
            saturate(from_input.apply(input).wrapping_add(from_state.apply(state)))
        });
        normalize(levels, inputs, self.norm_scales[inputs.gate]);
        transform(levels, |level| {
            let real = f32::from(level) / 4096.0;
            match inputs.gate {
                gate::CANDIDATE => to_q15(tanh(real)),
                _ => to_q15(1.0 / (1.0 + libm::exp((-real).into()) as f32)),
            }
        });
    }

    fn complement(forget: i16) -> i16 {
        Integer::complement(forget)
    }

    fn update(&self, cpu: Cpu, gates: [&[i16]; 3], cells: &mut [i16]) {
        cell::update(cpu, gates, self.cells.integer_bits, self.cells.clip, cells);
    }

    fn show(&self, _: Cpu, output: &[i16], cells: &[i16], hidden: &mut [i16]) {
        combine(hidden, output.iter().zip(cells), |_, (&output, &cell)| {
            rounding_shift(product(output, to_q15(tanh(f32::from(cell) / 32768.0))), 15) as i16
        });
    }

    fn project(&self, _: Cpu, sums: Sums, bias: &[i32], state: &mut [i8]) {
        for (row, (state, sum)) in state.iter_mut().zip(sums.wide()).enumerate() {
            let sum = sum + i64::from(*bias.get(row).unwrap_or(&0));
            *state = self.projection.finish(self.projection.scale.apply_i64(sum)) as i8;
        }
    }
}

fn normalize(levels: &mut [i16], inputs: &GateInputs<Narrow>, scale: f32) {
    let (count, reals) = (levels.len() as f32, levels.iter().map(|&level| f32::from(level)));
    let mean = reals.clone().sum::<f32>() / count;
    let variance = reals.map(|real| real * real).sum::<f32>() / count - mean * mean;
    let factor = 1.0 / libm::sqrtf(if variance == 0.0 { 1e-8 } else { variance });
    combine(levels, inputs.norm.iter().zip(inputs.bias), |level, (&weight, &bias)| {
        let weighted = (f32::from(level) - mean) * factor * f32::from(weight) * scale;
        libm::roundf((weighted + bias as f32 * (scale / 1024.0)) * 4096.0) as i16
    });
}

fn tanh(x: f32) -> f32 {
    libm::tanh(x.into()) as f32
}

fn to_q15(real: f32) -> i16 {
    (real * 32768.0) as i16
}
