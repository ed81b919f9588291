//! Broadcasting, written once for every function and type.

use core::array;

use bytemuck::{Pod, Zeroable};

use super::tiles::{Elements, Tiling, Walk};
use crate::Cpu;

/// The most operands of one function.
pub const MAX_OPERANDS: usize = 3;

/// How operands lie across an output, if any repeats or is the output itself.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Layout {
    /// The tiles, with a slot for each operand.
    pub tiling: Tiling,
    /// The walk of each operand.
    pub walks: [Walk; MAX_OPERANDS],
}

/// Computes a run of the output from as many elements of each operand.
pub type Run<'a> = dyn Fn([&[u8]; MAX_OPERANDS], &mut [u8]) + Sync + 'a;

/// The operands of a function.
#[derive(Clone, Copy)]
pub struct Broadcast<'a> {
    /// Without one, each operand has as many elements as the output.
    pub layout: Option<&'a Layout>,
    /// Each operand's bytes. An empty one stands for what the output holds at the start.
    pub operands: [&'a [u8]; MAX_OPERANDS],
    /// The bytes of an element of each operand: a power of two up to 16, or 0 for no operand.
    pub sizes: [usize; MAX_OPERANDS],
    /// The bytes of an element of the output: a power of two.
    pub output_size: usize,
}

impl Broadcast<'_> {
    /// Fills `output` by calls of `run`, which takes `cost` simple operations for an element.
    #[inline]
    pub fn run(&self, cpu: Cpu, cost: usize, output: &mut [u8], scratch: &mut [u8], run: &Run) {
        let Some(Layout { tiling, walks }) = self.layout else {
            return match self.count(output) <= Self::UNIT {
                true => run(self.operands, output),
                false => self.run_directly(cpu, cost, output, run),
            };
        };
        tiling.run(cpu, [self.output_size, cost], output, scratch, &|tile, output, mut scratch| {
            let mut operands = [&[][..]; MAX_OPERANDS];
            for (index, size) in self.sizes.into_iter().enumerate().filter(|&(_, size)| size > 0) {
                let (operand, slot) =
                    (Elements { bytes: self.operands[index], size }, tiling.slot(&mut scratch));
                operands[index] =
                    walks[index].read(operand, tile, self.count(output) * size, output, slot);
            }
            run(operands, output);
        });
    }

    /// The elements that threads share out.
    const UNIT: usize = 1024;

    #[inline(always)]
    fn count(&self, output: &[u8]) -> usize {
        output.len() >> self.output_size.trailing_zeros()
    }

    fn run_directly(&self, cpu: Cpu, cost: usize, output: &mut [u8], run: &Run) {
        cpu.split(output, Self::UNIT * self.output_size, Self::UNIT * cost, |first, output| {
            let operands = array::from_fn(|index| {
                let size = self.sizes[index];
                &self.operands[index][first * Self::UNIT * size..][..self.count(output) * size]
            });
            run(operands, output);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::super::tiles::{Axis, offset};
    use super::*;
    use crate::{InstructionSet, pool::ThreadPool};

    #[test]
    fn every_result_sees_its_own_elements() {
        let pool = ThreadPool::new(3).unwrap();
        let cpus: Vec<_> =
            InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &pool)).collect();
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut axes, mut counts, mut count) =
                ([const { Vec::new() }; MAX_OPERANDS], [1u32; MAX_OPERANDS], 1);
            let (is_in_place, size) = (random.bool(), 1 << random.usize(..5));
            for _ in 0..random.usize(1..5) {
                let size = random.u32(1..=(8000 / count).clamp(1, 5 << (seed % 4 * 3)));
                for (index, (axes, count)) in axes.iter_mut().zip(&mut counts).enumerate() {
                    let moves = random.bool() || is_in_place && index == 0;
                    axes.push(Axis { size, stride: *count * u32::from(moves) });
                    *count *= if moves { size } else { 1 };
                }
                count *= size;
            }
            let values = counts
                .map(|count| (0..count as usize * size).map(|_| random.u8(..)).collect::<Vec<_>>());
            let mix = |[a, b, c]: [u8; 3]| a ^ b.rotate_left(3) ^ c.rotate_left(5);
            let wanted = (0..count as usize * size).map(|byte| {
                let place = |index: usize| offset(&axes[index], (byte / size) as u32) * size;
                mix([0, 1, 2].map(|index| values[index][place(index) + byte % size]))
            });

            let mut walks = axes.each_ref().map(|axes| Walk::new(0, axes).unwrap());
            let tiling = Tiling::new(&mut walks, count as usize, 4096 / size, size);
            let mut scratch = vec![0; tiling.scratch_bytes(3, count as usize, 3) as usize];
            let mut operands = values.each_ref().map(Vec::as_slice);
            let mut output = vec![0; count as usize * size];
            if is_in_place {
                output.copy_from_slice(core::mem::take(&mut operands[0]));
            }
            let is_direct = operands.iter().all(|operand| operand.len() == output.len());
            let layout = Layout { tiling, walks };
            let layout = Some(&layout).filter(|_| !is_direct);
            let broadcast = Broadcast { layout, operands, sizes: [size; 3], output_size: size };
            let cpu = *random.choice(&cpus).unwrap();
            broadcast.run(cpu, 100, &mut output, &mut scratch, &|operands, output| {
                for (position, result) in output.iter_mut().enumerate() {
                    *result = mix(operands.map(|bytes| bytes[position]));
                }
            });
            assert!(output.into_iter().eq(wanted), "seed {seed}");
        }
    }
}
