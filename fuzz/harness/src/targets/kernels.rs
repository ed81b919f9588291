//! Compares the tuned kernels with the reference.

use fastrand::Rng;
use flexlite::{ElementType, ErrorKind, InstructionSet, Options, Result, Tensor};

use super::run;
use crate::cases::compare::{self, Tolerance};
use crate::tree::Node;
use crate::{Target, cases, graphs, mutate, one_of};

/// Chains of layers that are built from the input's bytes.
pub const GRAPHS: Target = Target {
    name: "graphs",
    run: |choices| agree(&graphs::build(choices)),
    seeds: || (0..200).map(|seed| choices(&mut Rng::with_seed(seed))).collect(),
    mutate: |bytes, random| *bytes = choices(random),
};

/// The conformance cases with other sizes, which reach the tuned kernels of every other op.
pub const VARIANTS: Target =
    Target { name: "variants", run: agree, seeds: cases::stored, mutate: mutate::model::vary };

/// How far floats are moved to find out what rounding can do to a result.
const NUDGE: f32 = 4e-6;

fn choices(random: &mut Rng) -> Vec<u8> {
    (0..160).map(|_| random.u8(..)).collect()
}

/// The outputs of two invokes, since the second starts from what the first left behind.
fn results(file: &[u8], kernels: InstructionSet, threads: usize) -> Result<Vec<Tensor>> {
    let options = Options::default().kernels(kernels).threads(threads).memory_limit(16 << 20);
    let (interpreter, random) = (&mut run::load(file, options)?, &mut Rng::with_seed(0));
    let invokes = if file.len() < 4 << 10 { 2 } else { 1 };
    let outputs = (0..invokes).map(|_| run::invoke(interpreter, file, random));
    Ok(outputs.collect::<Result<Vec<_>>>()?.concat())
}

/// Whether the reference runs the model. If it does, every other set must give its results.
fn agree(file: &[u8]) -> bool {
    let Ok(expected) = results(file, InstructionSet::Reference, 1) else { return false };
    let (random, tuned) = (&mut crate::random_for(file), &run::instruction_sets()[1..]);
    let threaded = (one_of(random, tuned), random.usize(2..=4));
    for (set, threads) in tuned.iter().map(|&set| (set, 1)).chain([threaded]) {
        let setup = format!("the {} kernels on {threads} threads", set.name());
        let actual = match results(file, set, threads) {
            Ok(actual) => actual,
            Err(error) if matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::TimedOut) => {
                return false;
            }
            // A filter is packed for the groups that the file states; docs/ops.md has this limit.
            Err(error) if error.to_string().contains("input channels, but has") => return false,
            Err(error) => panic!("{}\n{setup} fail: {error}", ops(file)),
        };
        for (position, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            if let Err(why) = compare::tensors(actual, expected, tolerance(expected.element())) {
                assert!(
                    is_unsteady(file, position, actual, expected),
                    "{}\n{setup}, output {position}: {why}",
                    ops(file)
                );
                return false;
            }
        }
    }
    true
}

/// The conformance suite's `ACCUMULATED`.
fn tolerance(element: ElementType) -> Tolerance {
    let (relative, factor) = match element {
        ElementType::F16 => (2f64.powi(-10), 1.0),
        ElementType::Bf16 => (2f64.powi(-7), 1.0),
        ElementType::F64 | ElementType::Complex128 => (2e-13, 1e-7),
        _ => (2e-6, 1.0),
    };
    Tolerance { relative, absolute: 1e-7 * factor, of_largest: 1e-5 * factor }
}

/// Whether the reference moves as far when the model's floats change in their last bits, as where
/// sums cancel or a result is rounded. Such a case says nothing. One with no floats never moves.
fn is_unsteady(file: &[u8], position: usize, actual: &Tensor, expected: &Tensor) -> bool {
    let distance = |other: &Tensor| match (compare::floats(other), compare::floats(expected)) {
        (Some(a), Some(b)) => a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max),
        _ => f64::from(other.bytes() != expected.bytes()),
    };
    let is_finite = compare::floats(expected).iter().flatten().all(|value| value.is_finite());
    let moves = |seed| {
        let nudged =
            results(&nudged(file, &mut Rng::with_seed(seed)), InstructionSet::Reference, 1);
        nudged.is_ok_and(|it| distance(&it[position]) >= distance(actual).max(f64::MIN_POSITIVE))
    };
    let has_nan = compare::floats(actual).iter().flatten().any(|value| value.is_nan());
    // Winograd's method spreads an infinity over its square.
    let is_spread = !is_finite && ops(file).contains("CONV_2D");
    is_spread || !(is_finite && has_nan) && (0..8).any(moves)
}

fn nudged(file: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut model = Node::of_model(file).expect("the reference has run it");
    for place in cases::places(&model) {
        if matches!(
            cases::element(&mut model, place),
            Some(ElementType::F32 | ElementType::Complex64)
        ) {
            for word in
                cases::data(&mut model, place).into_iter().flat_map(|data| data.as_chunks_mut().0)
            {
                *word = (f32::from_le_bytes(*word) * (1.0 + NUDGE * (2.0 * random.f32() - 1.0)))
                    .to_le_bytes();
            }
        }
    }
    model.file()
}

/// Names a fault.
fn ops(file: &[u8]) -> String {
    let model = flexlite::runtime::model::Model::read(file).expect("the reference has run it");
    let names = model
        .operator_codes()
        .iter()
        .map(|code| format!("{}{}", code.builtin(), code.custom_code()));
    Vec::from_iter(names).join(" ")
}
