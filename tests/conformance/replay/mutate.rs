//! Damages the cases' models and inputs.
//!
//! A number anywhere in the file is overwritten, and the change is kept only if the file's
//! structure survives. What changes is therefore its meaning: shapes, types, options, operand
//! lists, quantisation and constants.

use fastrand::Rng;
use flexlite::runtime::model::{self, schema::BuiltinOperator};
use flexlite::{Budget, InstructionSet, Interpreter, Model, Options, Tensor};

use super::container::Case;

/// Small enough that whatever fits is also soon computed.
const MEMORY_LIMIT: usize = 1 << 20;

/// Depends on no other case, so that a failure repeats when only its op is selected.
pub fn random_for(case: &Case, seed: u64) -> Rng {
    let name = case.op.bytes().chain(case.label.bytes());
    Rng::with_seed(name.fold(seed, |hash, byte| Rng::with_seed(hash ^ u64::from(byte)).u64(..)))
}

/// A damaged copy of the case, and a description of the damage.
pub fn damage(case: &Case, random: &mut Rng) -> (Case, String) {
    let mut mutant = case.clone();
    let changes: Vec<_> = (0..random.usize(1..=3))
        .map(|_| {
            let of_input = (random.u8(..5) == 0).then(|| damage_input(&mut mutant, random));
            of_input.flatten().unwrap_or_else(|| damage_model(&mut mutant.model, random))
        })
        .collect();
    (mutant, changes.join(", "))
}

/// Loads the case and makes all its invokes, even after one has failed.
pub fn exercise(case: &Case, base: &Options, random: &mut Rng) -> flexlite::Result<()> {
    let kernels = if random.bool() { InstructionSet::best() } else { InstructionSet::Reference };
    let options = base.clone().kernels(kernels).threads(1).memory_limit(MEMORY_LIMIT);
    let mut interpreter = Interpreter::new(&Model::from_bytes(case.model.clone(), &options)?)?;
    // A damaged loop that never ends is a valid model.
    let codes = model::Model::read(&case.model)?.operator_codes();
    if codes.iter().any(|code| code.builtin() == BuiltinOperator::WHILE) {
        return interpreter.prepare();
    }
    let mut outcome = Ok(());
    for invoke in &case.invokes {
        // Whatever shapes and types the model now states, it has inputs of zeros in them.
        if random.u8(..4) > 0 {
            invoke.set_up(&mut interpreter).ok();
        }
        outcome = interpreter.invoke();
    }
    outcome
}

fn damage_model(bytes: &mut Vec<u8>, random: &mut Rng) -> String {
    let offset_of = |part: &[u8]| part.as_ptr().addr() - bytes.as_ptr().addr();
    let buffers = model::Model::read(bytes).unwrap().buffers();
    let weights = buffers.iter().map(|buffer| buffer.data()).filter(|data| data.len() > 64);
    let weights: Vec<_> =
        weights.map(|data| offset_of(data)..offset_of(data) + data.len()).collect();
    loop {
        let mut damaged = bytes.clone();
        let (position, change) = overwrite(&mut damaged, random);
        // Weights are most of a file, and their values matter least.
        let is_dull = weights.iter().any(|range| range.contains(&position)) && random.u8(..16) > 0;
        if !is_dull && damaged != *bytes && model::Model::read(&damaged).is_ok() {
            *bytes = damaged;
            return change;
        }
    }
}

fn damage_input(case: &mut Case, random: &mut Rng) -> Option<String> {
    let inputs = case.invokes.iter_mut().flat_map(|invoke| &mut invoke.inputs);
    let input =
        random.choice(inputs.filter(|input| input.bytes().len() >= 4).collect::<Vec<_>>())?;
    let mut bytes = input.bytes().to_vec();
    let (_, change) = overwrite(&mut bytes, random);
    *input = Tensor::from_bytes(input.element(), input.shape(), &bytes, &Budget::default()).ok()?;
    Some(format!("{change} in input {input}"))
}

/// Replaces one number by a neighbour, a small number or an extreme.
fn overwrite(bytes: &mut [u8], random: &mut Rng) -> (usize, String) {
    let width = random.choice([1, 4, 4, 4, 8]).filter(|&width| width <= bytes.len()).unwrap_or(1);
    let position = random.usize(..=bytes.len() - width) / width.min(4) * width.min(4);
    let field = &mut bytes[position..][..width];
    let old = field.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte));
    let greatest = i64::MAX >> (64 - 8 * width);
    let floats = [f32::NAN, f32::INFINITY, -1.0, 1e-30, 1e30].map(|x| i64::from(x.to_bits()));
    let new = match random.u8(..8) {
        0 => old.wrapping_add(1),
        1 => old.wrapping_sub(1),
        2 => 0,
        3 => random.i64(-3..8),
        4 => random.i64(0..24),
        5 => 1 << random.usize(..8 * width),
        6 => random.choice([greatest, greatest - 1, !greatest, -greatest, -1]).unwrap(),
        _ => random.choice(floats).unwrap(),
    };
    field.copy_from_slice(&new.to_le_bytes()[..width]);
    (position, format!("{width} bytes at {position} from {old} to {new}"))
}
