//! The LSTM with 16-bit values and 8-bit weights, with the bits of TFLite Micro. It has neither
//! peepholes nor layer normalisation.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::Cpu;
use flexlite_kernels::fixed_point::{logistic_i16, tanh_i16};
use flexlite_kernels::rescale::Multiplier;

use super::integer::{Cells, Integer, Requantize, product, saturate};
use super::{Arithmetic, GateInputs, combine, gate, transform, update_each};

/// The arithmetic, with the scales of one layer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Wide {
    /// For each gate, what brings the sums of the sequence and of the state to units of 2^-12.
    pub gates: [[Multiplier; 2]; 4],
    /// For the cells.
    pub cells: Cells,
    /// From the forget gate times a cell to a cell.
    pub kept: Multiplier,
    /// From the input gate times the candidate to a cell.
    pub added: Multiplier,
    /// For what the cells show.
    pub hidden: Requantize,
}

impl Arithmetic for Wide {
    type Weight = i8;
    type Value = i16;
    type Level = i16;
    type Hidden = i16;
    type Bias = i64;
    type Peephole = i16;

    fn gate(&self, cpu: Cpu, inputs: &GateInputs<Self>, levels: &mut [i16]) {
        cpu.vectorized(
            #[inline(always)]
            || {
                let ([from_input, from_state], [input, _, state]) =
                    (self.gates[inputs.gate], inputs.sums);
                combine(levels, input.wide().zip(inputs.bias), |_, (sum, &bias)| {
                    saturate(from_input.apply_i64(sum.wrapping_add(bias)))
                });
                combine(levels, state.wide(), |level, sum| {
                    level.saturating_add(saturate(from_state.apply_i64(sum)))
                });
                match inputs.gate {
                    gate::CANDIDATE => transform(levels, |level| tanh_i16(3 * i32::from(level))),
                    _ => transform(levels, |level| logistic_i16(3 * i32::from(level))),
                }
            },
        );
    }

    fn complement(forget: i16) -> i16 {
        Integer::complement(forget)
    }

    fn update(&self, cpu: Cpu, gates: [&[i16]; 3], cells: &mut [i16]) {
        cpu.vectorized(
            #[inline(always)]
            || {
                update_each(
                    cells,
                    gates,
                    #[inline(always)]
                    |cell, [forget, input, candidate]| {
                        let kept = saturate(self.kept.apply(product(forget, cell)));
                        let added = saturate(self.added.apply(product(input, candidate)));
                        self.cells.clip.apply(i32::from(kept) + i32::from(added)) as i16
                    },
                );
            },
        );
    }

    fn show(&self, cpu: Cpu, output: &[i16], cells: &[i16], hidden: &mut [i16]) {
        cpu.vectorized(
            #[inline(always)]
            || {
                combine(hidden, output.iter().zip(cells), |_, (&output, &cell)| {
                    let squashed =
                        tanh_i16((((3 * i32::from(cell)) << self.cells.integer_bits) + 4) >> 3);
                    self.hidden.finish(self.hidden.scale.apply(product(output, squashed))) as i16
                });
            },
        );
    }
}
