//! Turns a formula whose shapes are known into steps.

use alloc::vec::Vec;

use bytemuck::Zeroable;
use flexlite_kernels::elementwise::formula::{CAPACITY, Code, Instruction, MAX_TERMS, Program};
use flexlite_kernels::elementwise::tiles::Tiling;

use super::Destination;
use super::emit::{spelled_out, walk};
use super::formula::Value;
use crate::ElementType::F32;
use crate::shape::{self, Shape};
use crate::{Operand, Planner, Result, Storage, kernel, steps};

/// Up to this many results, repeating a broadcast operation is cheaper than a step for it.
const FEW_RESULTS: usize = 128;

/// The step for one value of a formula.
pub(super) struct Step<'a, 'g> {
    /// The formula's values, and their shapes.
    tree: (&'a [Value], &'a [Shape]),
    shape: &'a [usize],
    count: usize,
    program: Program,
    inputs: Vec<Storage>,
    /// The bytes of each input.
    lengths: Vec<usize>,
    /// The operands that are read whole, which the output may take the place of.
    spare: Vec<Operand<'g>>,
}

impl<'a, 'g> Step<'a, 'g> {
    pub fn emit(
        node: &mut Planner<'_, 'g>,
        tree: (&'a [Value], &'a [Shape]),
        root: usize,
        destination: Destination,
    ) -> Result<Operand<'g>> {
        let (shape, count) = (&tree.1[root][..], shape::element_count(&tree.1[root])?);
        if count == 0 {
            return destination.declare(node, shape, &[]);
        }
        let (program, (inputs, lengths, spare)) = (Program::zeroed(), Default::default());
        let mut step = Self { tree, shape, count, program, inputs, lengths, spare };
        step.add(node, root)?;
        let Self { mut program, mut inputs, lengths, spare, .. } = step;
        program.terms = inputs.len() as u32;
        if program.is_short(node.target().instruction_set, count, &lengths) {
            let output = destination.declare(node, shape, &[])?;
            let kernel = kernel!(steps::elementwise::short_formula);
            return node.emit(kernel, &program, &inputs, &[output.storage]).and(Ok(output));
        }
        let is_read_once =
            |it: &&Operand| inputs.iter().filter(|&&input| input == it.storage).count() == 1;
        let spare: Vec<_> = spare.iter().filter(is_read_once).collect();
        let output = destination.declare(node, shape, &spare)?;
        inputs
            .iter_mut()
            .filter(|input| **input == output.storage)
            .for_each(|it| *it = Storage::NONE);
        program.tiling = Tiling::new(&mut program.walks[..inputs.len()], count, CAPACITY, 4);
        let slots = inputs.len() + program.length as usize;
        let scratch =
            node.scratch(program.tiling.scratch_bytes(slots, count, node.target().threads));
        node.emit(
            kernel!(steps::elementwise::formula),
            &program,
            &inputs,
            &[output.storage, scratch],
        )?;
        Ok(output)
    }

    /// Adds a value to the program, and gives the operand that names it.
    fn add(&mut self, node: &mut Planner<'_, 'g>, position: usize) -> Result<u32> {
        let is_smaller = self.tree.1[position].iter().product::<usize>() < self.count;
        let (mut operand, part) = match self.tree.0[position] {
            Value::Term(input, part) => (node.input(input)?, part),
            Value::Result(_) if is_smaller && self.count > FEW_RESULTS => {
                (Self::emit(node, self.tree, position, Destination::Temporary(F32))?, None)
            }
            Value::Result(instruction) => return self.add_result(node, instruction),
        };
        let is_short = self.count <= Program::most_short(node.target().instruction_set);
        if is_short && part.is_none() && operand.count() > 1 {
            operand = spelled_out(node, &operand, self.shape)?.unwrap_or(operand);
        }
        let span = part.map(|part| part.span(&operand)).transpose()?;
        let (storage, walk) = walk(node, &operand, span, self.shape)?;
        let mut known = self.inputs.iter().zip(&self.program.walks);
        if let Some(term) = known.position(|known| known == (&storage, &walk)) {
            return Ok(term as u32);
        }
        self.program.walks[self.inputs.len()] = walk;
        self.inputs.push(storage);
        self.lengths.push(4 * operand.count());
        self.spare.extend(Some(operand).filter(|_| part.is_none()));
        Ok(self.inputs.len() as u32 - 1)
    }

    fn add_result(&mut self, node: &mut Planner<'_, 'g>, instruction: Instruction) -> Result<u32> {
        let instruction = self.as_scaling(node, instruction)?.unwrap_or(instruction);
        let Instruction { code, operands: [a, b], constants } = instruction;
        let first = self.add(node, a as usize)?;
        let operands = [first, if a == b { first } else { self.add(node, b as usize)? }];
        let Program { instructions, length, cost, .. } = &mut self.program;
        // A product that has no term yet takes that of the sum after it.
        if let Some(latest) =
            (first as usize).checked_sub(MAX_TERMS).map(|at| &mut instructions[at])
            && [latest.code, code] == [Code::SCALE; 2]
            && [latest.constants[1], constants[0]].map(f32::to_bits)
                == [-0.0, 1.0].map(f32::to_bits)
        {
            latest.constants[1] = constants[1];
            return Ok(first);
        }
        instructions[*length as usize] = Instruction { operands, ..instruction };
        (*length, *cost) = (*length + 1, *cost + if code.is_transcendental() { 6 } else { 2 });
        Ok(MAX_TERMS as u32 + *length - 1)
    }

    /// A sum, difference or product with one known number, as an operation on its other operand.
    fn as_scaling(&self, node: &mut Planner, it: Instruction) -> Result<Option<Instruction>> {
        for side in [1, 0].into_iter().filter(|_| it.code <= Code::MULTIPLY) {
            if let Value::Term(input, None) = self.tree.0[it.operands[side] as usize]
                && node.input(input)?.count() == 1
                && let Some(known) = node.known(input)?
            {
                let number: f32 = known.scalar()?;
                let constants = match (it.code, side) {
                    (Code::MULTIPLY, _) => [number, -0.0],
                    (Code::ADD, _) => [1.0, number],
                    (_, 0) => [-1.0, number],
                    _ => [1.0, -number],
                };
                let operands = [it.operands[1 - side]; 2];
                return Ok(Some(Instruction { code: Code::SCALE, operands, constants }));
            }
        }
        Ok(None)
    }
}
