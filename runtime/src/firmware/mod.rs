//! A whole model as plain data, for firmware that has no heap and no compiler.
//!
//! A build script makes an [`Image`] and spells it as a [`Program`]. That names only the model's
//! own kernels, so the linker drops the rest. A [`Runner`] runs it in one arena.

#[cfg(feature = "alloc")]
mod flatten;
#[cfg(feature = "alloc")]
mod image;
#[cfg(feature = "alloc")]
mod markers;
#[cfg(feature = "alloc")]
mod source;

use core::ops::Range;

use flexlite_kernels::{Cpu, InstructionSet};

#[cfg(feature = "alloc")]
pub use self::{
    image::{Image, ImageEntry, Request},
    source::{ProgramSource, expression},
};
use crate::executor::{ALIGNMENT, Fault, Plan};

/// Everything that a model needs but its arena. It is valid for one version of flexlite.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    /// The steps of all entries. Its data holds the weights, and its one buffer is the arena.
    pub plan: Plan<'a>,
    /// What the weights are packed for.
    pub instruction_set: InstructionSet,
    /// The bytes of arena, with inputs, outputs and state.
    pub arena_size: usize,
    /// The main subgraph, or some signatures. There is at least one.
    pub entries: &'a [EntryPoint<'a>],
    /// What lasts from one invoke to the next.
    pub states: &'a [State],
}

/// A subgraph that firmware can invoke.
#[derive(Clone, Copy)]
pub struct EntryPoint<'a> {
    /// The signature's key; empty for the main subgraph.
    pub key: &'a str,
    /// Where its inputs are in the arena.
    pub inputs: &'a [Range<usize>],
    /// Where its outputs are in the arena.
    pub outputs: &'a [Range<usize>],
    /// What an invoke does.
    pub orders: &'a [Order],
}

/// Steps to run, or a jump to another order of the same entry.
#[derive(Clone, Debug)]
pub enum Order {
    /// Runs these steps.
    Run(Range<usize>),
    /// Goes on at the order `to` if the test holds for the arena's bytes from `at` on.
    #[expect(missing_docs)]
    Jump { to: usize, test: Test, at: usize },
}

/// When to jump.
#[derive(Clone, Copy, Debug)]
pub enum Test {
    /// In any case.
    Always,
    /// If a boolean is false.
    IsFalse,
    /// If an int32 is not this one.
    IsNot(i32),
}

/// A variable, or the state of a recurrent or streaming op.
#[derive(Clone, Debug)]
pub struct State {
    /// Where it is in the arena.
    pub place: Range<usize>,
    /// The bytes of the plan's data that it starts with, repeated to fill it.
    pub first: Range<usize>,
}

/// Runs a [`Program`]. Inputs and outputs share the arena with all other tensors: an invoke
/// overwrites its inputs, and writing an input may overwrite the last outputs.
pub struct Runner<'a> {
    program: &'a Program<'a>,
    entry: &'a EntryPoint<'a>,
    arena: &'a mut [u8],
    cpu: Cpu<'static>,
}

impl<'a> Runner<'a> {
    /// A runner of the program's first entry, with all state at its first value.
    #[inline]
    pub fn new(program: &'a Program<'a>, arena: &'a mut [u8]) -> Result<Self, Fault> {
        if arena.len() < program.arena_size {
            return Err(Fault::at("the arena has too few bytes", arena.len() as i64));
        }
        if !arena.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            return Err(Fault::at("the arena's address must be a multiple", ALIGNMENT as i64));
        }
        let cpu = Cpu::serial(program.instruction_set)
            .ok_or(Fault::new("the model was compiled for another processor"))?;
        let mut runner = Self { program, entry: &program.entries[0], arena, cpu };
        runner.reset();
        Ok(runner)
    }

    /// Makes inputs, outputs and invokes refer to this signature. Signatures share variables.
    pub fn use_signature(&mut self, key: &str) -> Result<(), Fault> {
        let entry = self.program.entries.iter().find(|entry| entry.key == key);
        self.entry = entry.ok_or(Fault::new("no such signature was compiled"))?;
        Ok(())
    }

    /// The bytes of an input, to fill before each invoke.
    #[inline]
    pub fn input_bytes_mut(&mut self, position: usize) -> Result<&mut [u8], Fault> {
        let place = self.entry.inputs.get(position).ok_or(Fault::new("there is no such input"))?;
        Ok(&mut self.arena[place.clone()])
    }

    /// The bytes of an output of the last invoke.
    #[inline]
    pub fn output_bytes(&self, position: usize) -> Result<&[u8], Fault> {
        let place = self.entry.outputs.get(position);
        Ok(&self.arena[place.ok_or(Fault::new("there is no such output"))?.clone()])
    }

    /// Runs the model.
    #[inline]
    pub fn invoke(&mut self) -> Result<(), Fault> {
        self.invoke_watched(|_| {})
    }

    /// Runs the model, and gives `finished` the number of each step after it has run.
    pub fn invoke_watched(&mut self, mut finished: impl FnMut(usize)) -> Result<(), Fault> {
        let mut next = 0;
        while let Some(order) = self.entry.orders.get(next) {
            next += 1;
            match *order {
                Order::Run(ref steps) => {
                    for step in steps.clone() {
                        self.program.plan.execute_step(step, self.cpu, &[], &mut [self.arena])?;
                        finished(step);
                    }
                }
                Order::Jump { to, test, at } if test.holds(&self.arena[at..]) => next = to,
                Order::Jump { .. } => {}
            }
        }
        Ok(())
    }

    /// Returns variables, and the state of recurrent and streaming ops, to their first values.
    #[inline]
    pub fn reset(&mut self) {
        for State { place, first } in self.program.states {
            let first = self.program.plan.data[first.clone()].iter().cycle();
            self.arena[place.clone()].iter_mut().zip(first).for_each(|(to, from)| *to = *from);
        }
    }
}

impl Test {
    #[inline]
    fn holds(self, bytes: &[u8]) -> bool {
        match self {
            Self::Always => true,
            Self::IsFalse => bytes.first() == Some(&0),
            Self::IsNot(value) => bytes.first_chunk() != Some(&value.to_ne_bytes()),
        }
    }
}
