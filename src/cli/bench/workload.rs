//! A model with its inputs, ready to be timed.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Arguments;
use crate::cli::inputs::{self, InputFile};
use crate::profile::Profile;
use crate::{ElementType, Interpreter, Tensor};

pub struct Workload {
    pub interpreter: Interpreter,
    /// For each invoke of a run, the inputs to set first.
    pub turns: Vec<Vec<(usize, Tensor)>>,
    pub(super) init: Duration,
}

impl Workload {
    pub fn new(arguments: &Arguments, open: &dyn Fn() -> Result<Interpreter>) -> Result<Self> {
        let files = InputFile::read_all(&arguments.input)?;
        let count = arguments.turns.unwrap_or(1);
        ensure!(
            files.len().is_multiple_of(count),
            "{} input files do not make {count} sets",
            files.len()
        );
        let mut sets = files.chunks((files.len() / count).max(1));

        let start = Instant::now();
        let mut interpreter = open()?;
        let first = set_inputs(&mut interpreter, sets.next().unwrap_or_default())?;
        arguments.layers.resize(&mut interpreter)?;
        interpreter.prepare()?;
        let init = start.elapsed();

        for position in 0..interpreter.inputs().len() {
            if first.iter().all(|&(given, _)| given != position) {
                fill_with_noise(&mut interpreter, position)?;
            }
        }
        arguments.layers.fill(&mut interpreter)?;
        let mut turns = vec![if arguments.turns.is_some() { first } else { Vec::new() }];
        for files in sets {
            turns.push(set_inputs(&mut interpreter, files)?);
        }
        Ok(Self { interpreter, turns, init })
    }

    pub fn invoke(&mut self, turn: usize, profile: Option<&mut Profile>) -> crate::Result<()> {
        for (position, value) in &self.turns[turn] {
            self.interpreter.set_input(*position, value.clone())?;
        }
        match profile {
            Some(profile) => self.interpreter.invoke_profiled(profile),
            None => self.interpreter.invoke(),
        }
    }

    pub(super) fn run(&mut self, mut profile: Option<&mut Profile>) -> crate::Result<()> {
        (0..self.turns.len()).try_for_each(|turn| self.invoke(turn, profile.as_deref_mut()))
    }
}

/// Gives the files to their inputs, and returns the positions and values of those.
fn set_inputs(interpreter: &mut Interpreter, files: &[InputFile]) -> Result<Vec<(usize, Tensor)>> {
    let mut values = Vec::new();
    for (position, file) in inputs::assign(files, interpreter.inputs())?.iter().enumerate() {
        if let Some(file) = file {
            let value = file.tensor(&interpreter.inputs()[position], None, interpreter.budget())?;
            interpreter.set_input(position, value.clone())?;
            values.push((position, value));
        }
    }
    Ok(values)
}

/// Plain integers stay zero, since they are often indices or sizes.
fn fill_with_noise(interpreter: &mut Interpreter, position: usize) -> Result<()> {
    let mut random = noise(position);
    match interpreter.inputs()[position].element {
        ElementType::F32 => interpreter.input_mut(position)?.fill_with(|| random.f32()),
        ElementType::I8 | ElementType::U8 => random.fill(interpreter.input_bytes_mut(position)?),
        _ => {}
    }
    Ok(())
}

/// An input's noise is the same in every process, so that their outputs can be compared.
pub fn noise(position: usize) -> fastrand::Rng {
    fastrand::Rng::with_seed(position as u64)
}
