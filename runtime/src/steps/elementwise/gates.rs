//! A step that evaluates a whole formula of float32 gates, a few elements at a time.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::math::{logistic, tanh};

use crate::{Call, Fault};

/// The most tensors that a formula reads.
pub const MAX_TERMS: usize = 8;
/// The most instructions in a formula, which bounds its stack too.
pub const MAX_INSTRUCTIONS: usize = 2 * MAX_TERMS + 8;
/// The elements that each instruction works on.
pub const LANES: usize = 16;

/// What an [`Instruction`] does to the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Code(u32);

impl Code {
    /// Pushes elements of an input.
    pub const LOAD: Self = Self(0);
    /// Pushes the only element of an input.
    pub const REPEAT: Self = Self(1);
    /// Replaces the top by its logistic.
    pub const LOGISTIC: Self = Self(2);
    /// Replaces the top by its hyperbolic tangent.
    pub const TANH: Self = Self(3);
    /// Replaces the top two by their sum.
    pub const ADD: Self = Self(4);
    /// Replaces the top two by the lower less the upper.
    pub const SUBTRACT: Self = Self(5);
    /// Replaces the top two by their product.
    pub const MULTIPLY: Self = Self(6);
}

/// One operation of a formula in postfix order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Instruction {
    /// What it does.
    pub code: Code,
    /// The step's input to push from.
    pub input: u32,
    /// Where in that input the first row starts.
    pub start: u32,
    /// The elements from one row to the next.
    pub stride: u32,
}

/// Runs the instructions of input 0. The parameter is the length of a row of the output.
pub fn evaluate(call: &mut Call) -> Result<(), Fault> {
    let (width, output) = (*call.params::<u32>() as usize, call.output::<f32>(0));
    let (call, program) = (&*call, call.input::<Instruction>(0));
    call.cpu.split(output, width, width * program.len(), |first, rows| {
        call.cpu.vectorized(
            #[inline(always)]
            || {
                let mut stack = [[0.0; LANES]; MAX_TERMS];
                for (row, results) in (first..).zip(rows.chunks_mut(width)) {
                    for (chunk, results) in results.chunks_mut(LANES).enumerate() {
                        let lanes = run(call, program, (row, chunk * LANES), &mut stack);
                        match results.first_chunk_mut() {
                            Some(whole) => *whole = lanes,
                            None => results.copy_from_slice(&lanes[..results.len()]),
                        }
                    }
                }
            },
        );
    });
    Ok(())
}

/// Lanes past the end of a row take whatever follows it, and are never stored.
#[inline(always)]
fn run(
    call: &Call,
    program: &[Instruction],
    (row, column): (usize, usize),
    stack: &mut [[f32; LANES]; MAX_TERMS],
) -> [f32; LANES] {
    // The top is at `depth - 1`.
    let mut depth = 0;
    for &Instruction { code, input, start, stride } in program {
        match code {
            Code::LOAD => {
                let first = start as usize + row * stride as usize + column;
                let rest = &call.input::<f32>(input as usize)[first..];
                match rest.first_chunk() {
                    Some(whole) => stack[depth] = *whole,
                    None => stack[depth][..rest.len()].copy_from_slice(rest),
                }
                depth += 1;
            }
            Code::REPEAT => {
                stack[depth] = [call.input::<f32>(input as usize)[start as usize]; LANES];
                depth += 1;
            }
            Code::LOGISTIC => {
                for lane in &mut stack[depth - 1] {
                    *lane = logistic(*lane);
                }
            }
            Code::TANH => {
                for lane in &mut stack[depth - 1] {
                    *lane = tanh(*lane);
                }
            }
            _ => {
                depth -= 1;
                let upper = stack[depth];
                let pairs = stack[depth - 1].iter_mut().enumerate();
                match code {
                    Code::ADD => pairs.for_each(|(at, lower)| *lower += upper[at]),
                    Code::SUBTRACT => pairs.for_each(|(at, lower)| *lower -= upper[at]),
                    _ => pairs.for_each(|(at, lower)| *lower *= upper[at]),
                }
            }
        }
    }
    stack[0]
}
