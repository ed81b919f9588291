//! Evaluates a formula of a few results in registers, with no tiles and no scratch.
//!
//! A formula is a tree in postfix order. So an operand that is not a term is either the latest
//! result, or the latest of those that were put aside for it.

use bytemuck::pod_read_unaligned;

use super::formula::{Instruction, MAX_TERMS, Program};
use crate::math::Floats;
use crate::simd::{Simd, dispatch_vectors};
use crate::{Cpu, InstructionSet};

/// The vectors that are worked on together.
const VECTORS: usize = 2;
/// The most results that wait while others are worked out.
const MOST_WAITING: usize = 3;

impl Program {
    /// The most results of a short formula. For more, a loop for each operation is quicker.
    pub fn most_short(target: InstructionSet) -> usize {
        if target.has_vectors() { 4 * VECTORS * target.registers().lanes } else { 0 }
    }

    /// Whether [`run_short`](Self::run_short) serves it, given the bytes of each term.
    pub fn is_short(&self, target: InstructionSet, count: usize, lengths: &[usize]) -> bool {
        let mut waiting = 0;
        let has_room = self.steps().all(|(latest, Instruction { operands, .. })| {
            waiting += usize::from(latest >= MAX_TERMS as u32 && !operands.contains(&latest));
            waiting -= usize::from((MAX_TERMS as u32..latest).contains(&operands[0]));
            waiting <= MOST_WAITING
        });
        let mut terms = self.walks.iter().zip(lengths);
        count <= Self::most_short(target)
            && has_room
            && terms.all(|(walk, &bytes)| walk.is_one_run(count) || walk.is_still() && bytes == 4)
    }

    /// [`run`](Self::run) for a formula that [is short](Self::is_short) and has every term.
    pub fn run_short(&self, cpu: Cpu, terms: &[Option<&[u8]>], output: &mut [u8]) {
        dispatch_vectors!(cpu, |simd| self.evaluate(simd, terms, output));
    }

    /// Each instruction, with the operand that names the one before it.
    #[inline(always)]
    fn steps(&self) -> impl Iterator<Item = (u32, &Instruction)> {
        (MAX_TERMS as u32 - 1..).zip(&self.instructions[..self.length as usize])
    }

    #[inline(always)]
    fn evaluate<S: Simd>(&self, simd: S, terms: &[Option<&[u8]>], output: &mut [u8]) {
        let width = size_of::<S::Float>();
        let mut result = Floats { simd, vectors: [simd.splat_f32(0.0); VECTORS] };
        let mut waiting = [result; MOST_WAITING];
        for (block, output) in output.chunks_mut(VECTORS * width).enumerate() {
            let (at, mut depth) = (block * VECTORS * width, 0);
            for (latest, instruction) in self.steps() {
                let [a, b] = instruction.operands;
                if a.max(b) < MAX_TERMS as u32 && latest >= MAX_TERMS as u32 {
                    (waiting[depth], depth) = (result, depth + 1);
                }
                let first = match a {
                    _ if a < MAX_TERMS as u32 => self.term(simd, terms, a, at),
                    _ if a == latest => result,
                    _ => {
                        depth -= 1;
                        waiting[depth]
                    }
                };
                let second = match b {
                    _ if b == a => first,
                    _ if b < MAX_TERMS as u32 => self.term(simd, terms, b, at),
                    _ => result,
                };
                result = instruction.apply(first, second);
            }
            for (index, vector) in result.vectors.into_iter().enumerate() {
                let Some(output) = output.get_mut(index * width..) else { break };
                simd.store(simd.to_bits(vector), output);
            }
        }
    }

    /// A term's values for the results from byte `at` on.
    #[inline(always)]
    fn term<S: Simd>(
        &self,
        simd: S,
        terms: &[Option<&[u8]>],
        term: u32,
        at: usize,
    ) -> Floats<S, VECTORS> {
        let bytes = terms[term as usize].unwrap_or_default();
        if bytes.len() == 4 {
            return Floats { simd, vectors: [simd.splat_f32(pod_read_unaligned(bytes)); VECTORS] };
        }
        Floats::load_padded(simd, &bytes[4 * self.walks[term as usize].start as usize + at..])
    }
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

    use super::super::formula::{CAPACITY, Code};
    use super::super::tiles::{Axis, Tiling, Walk};
    use super::*;

    /// Appends a random tree of at most this depth, and gives the operand that names it.
    fn tree(program: &mut Program, random: &mut fastrand::Rng, depth: u32) -> u32 {
        if depth == 0 || program.length > 0 && random.u8(..) < 40 {
            return random.u32(..program.terms);
        }
        let codes = [Code::ADD, Code::SUBTRACT, Code::MULTIPLY, Code::SCALE, Code::TANH];
        let (code, a) = (random.choice(codes).unwrap(), tree(program, random, depth - 1));
        let b = if code <= Code::MULTIPLY { tree(program, random, depth - 1) } else { a };
        program.instructions[program.length as usize] =
            Instruction { code, operands: [a, b], constants: [1.5, -0.25] };
        program.length += 1;
        MAX_TERMS as u32 + program.length - 1
    }

    #[test]
    fn trees_give_the_bits_of_the_tiled_kernel() {
        let sets = InstructionSet::ALL.into_iter().filter(|set| set.has_vectors());
        for (cpu, seed) in
            sets.filter_map(Cpu::serial).flat_map(|cpu| (0..300).map(move |n| (cpu, n)))
        {
            let (mut random, target) = (fastrand::Rng::with_seed(seed), cpu.instruction_set());
            let count = random.usize(1..=Program::most_short(target));
            let mut program = Program { terms: MAX_TERMS as u32, ..Program::zeroed() };
            let values = program.walks.each_mut().map(|walk| {
                let (stride, start) = (u32::from(random.u8(..) > 50), random.usize(..20));
                let axis = Axis { size: count as u32, stride };
                *walk = Walk::new(start * stride as usize, &[axis]).unwrap();
                let length = if stride == 0 { 1 } else { start + count + random.usize(..2) * 30 };
                (0..length).map(|_| random.f32() * 4.0 - 2.0).collect::<Vec<f32>>()
            });
            tree(&mut program, &mut random, 3);
            program.tiling = Tiling::new(&mut program.walks, count, CAPACITY, 4);
            assert!(program.is_short(target, count, &values.each_ref().map(|it| 4 * it.len())));

            let terms = values.each_ref().map(|values| Some(cast_slice(values)));
            let (mut wanted, mut found) = (vec![0u32; count], vec![1u32; count]);
            let mut scratch = vec![0u32; program.tiling.scratch_bytes(24, count, 1) as usize / 4];
            program.run(cpu, &terms, cast_slice_mut(&mut wanted), cast_slice_mut(&mut scratch));
            program.run_short(cpu, &terms, cast_slice_mut(&mut found));
            assert_eq!(found, wanted, "seed {seed}, {cpu:?}");
        }
    }
}
