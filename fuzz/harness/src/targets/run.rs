//! Loads a damaged model, and invokes all of it.

use std::{cell::Cell, sync::LazyLock, time::Duration};

use fastrand::Rng;
use flexlite::runtime::model;
use flexlite::{ElementType, InstructionSet, Interpreter, Model, Options, Result, Tensor};

use crate::{Target, cases, mutate, one_of};

/// Damaged conformance cases, with so little memory that whatever fits is soon computed.
pub const RUN: Target = Target {
    name: "run",
    run: |file| outcome(file, (1 << 19) + 8 * file.len()).is_ok(),
    seeds: cases::stored,
    mutate: mutate::model::damage,
};

/// Damaged whole models, whose seeds come from a folder.
pub const CORPUS: Target = Target {
    name: "corpus",
    run: |file| outcome(file, (4 << 20) + (64 * file.len()).min(128 << 20)).is_ok(),
    seeds: Vec::new,
    mutate: mutate::model::damage,
};

/// A loop that never ends is a valid model. Counting its steps ends it alike on every machine.
const MOST_STEPS: usize = 20_000;
const TIMEOUT: Duration = Duration::from_secs(2);

/// The instruction sets that this machine has.
pub fn instruction_sets() -> Vec<InstructionSet> {
    InstructionSet::ALL.into_iter().filter(|set| set.is_available()).collect()
}

pub fn load(file: &[u8], options: Options) -> Result<Interpreter> {
    let model = Model::from_bytes(file.to_vec(), &options.printer(|_, _| {}))?;
    let mut interpreter = Interpreter::new(&model)?;
    interpreter.set_timeout(Some(TIMEOUT));
    Ok(interpreter)
}

/// Invokes with the values that the file has for the main subgraph, and others where it has none.
pub fn invoke(interpreter: &mut Interpreter, file: &[u8], random: &mut Rng) -> Result<Vec<Tensor>> {
    let file = model::Model::read(file)?;
    for position in 0..interpreter.inputs().len() {
        let (budget, old) = (interpreter.budget(), interpreter.input(position)?);
        let stored =
            cases::input(&file, position, budget).filter(|it| it.element() == old.element());
        let value = match stored {
            // A path in an input is leave to use that file.
            _ if old.element() == ElementType::String && uses_files(&file) => continue,
            Some(value) => value,
            None => filled(old, interpreter, random)?,
        };
        interpreter.set_input(position, value)?;
    }
    outputs(interpreter)
}

fn outputs(interpreter: &mut Interpreter) -> Result<Vec<Tensor>> {
    let steps = Cell::new(0);
    interpreter.invoke_while(|| steps.replace(steps.get() + 1) < MOST_STEPS)?;
    (0..interpreter.outputs().len()).map(|position| interpreter.output(position).cloned()).collect()
}

fn uses_files(file: &model::Model) -> bool {
    const WORDS: [&str; 5] = ["File", "Save", "Restore", "Checkpoints", "Print"];
    file.operator_codes().iter().any(|code| WORDS.iter().any(|it| code.custom_code().contains(it)))
}

/// Values of the kind that such an input usually has: small indices, and floats near 1.
fn filled(like: &Tensor, interpreter: &Interpreter, random: &mut Rng) -> Result<Tensor> {
    use ElementType::*;
    if like.element() == String {
        let words = ["the cat sat", "", "1.5", "Ünï cödé, 2"];
        let words = words.into_iter().cycle().skip(random.usize(..4)).take(like.count());
        return Tensor::from_strings(like.shape(), words, interpreter.budget());
    }
    let mut value = Tensor::zeros(like.element(), like.shape(), interpreter.budget())?;
    let bytes = value.bytes_mut()?;
    let period = bytes.len().min(1021 * 8);
    match like.element() {
        F32 => bytemuck::cast_slice_mut(&mut bytes[..period]).fill_with(|| random.f32() - 0.5),
        I8 | U8 | I16 => random.fill(&mut bytes[..period]),
        I32 | I64 | Bool => bytes[..period]
            .iter_mut()
            .step_by(like.element().size())
            .for_each(|low| *low = random.u8(..2)),
        _ => {}
    }
    if period > 0 {
        let (first, rest) = bytes.split_at_mut(period);
        rest.chunks_mut(period).for_each(|part| part.copy_from_slice(&first[..part.len()]));
    }
    Ok(value)
}

/// The outputs of a model's first invoke. Others follow it, whether it fails or not.
fn outcome(file: &[u8], memory_limit: usize) -> Result<Vec<Tensor>> {
    static SETS: LazyLock<Vec<InstructionSet>> = LazyLock::new(instruction_sets);
    let random = &mut crate::random_for(file);
    // The plain kernels would take most of the time of a large model.
    let is_best = random.usize(..file.len().max(1)) >= 4 << 10 || random.bool();
    let kernels = if is_best { InstructionSet::best() } else { one_of(random, &SETS) };
    let threads = if random.u8(..32) == 0 { 3 } else { 1 };
    let options = Options::default().threads(threads).kernels(kernels).memory_limit(memory_limit);
    let mut interpreter = load(file, options)?;
    let first = invoke(&mut interpreter, file, random);
    if random.bool() {
        _ = resize(&mut interpreter, random);
        _ = outputs(&mut interpreter);
    }
    let signatures = interpreter.model().signatures().iter().filter(|it| it.subgraph != 0).take(8);
    for key in Vec::from_iter(signatures.map(|signature| signature.key.clone())) {
        _ = interpreter.use_signature(&key).and_then(|()| invoke(&mut interpreter, file, random));
    }
    first
}

/// Perhaps changes the size of one axis of one input.
fn resize(interpreter: &mut Interpreter, random: &mut Rng) -> Option<()> {
    let position = random.choice(0..interpreter.inputs().len()).filter(|_| random.bool())?;
    let mut shape = interpreter.input(position).ok()?.shape().to_vec();
    let size = random.choice(shape.iter_mut())?;
    *size = one_of(random, &[0, 1, *size / 2, *size + 1]);
    interpreter.resize_input(position, &shape).ok()
}
