//! Replays the conformance cases. `conformance/README.md` explains them and the variables that
//! choose among them.

#[path = "conformance/replay"]
mod replay {
    pub mod compare;
    pub mod container;
    pub mod guard;
    pub mod mutate;
    pub mod recover;
}

use std::collections::{BTreeMap, BTreeSet};

use flexlite::{Error, ErrorKind, InstructionSet, Interpreter, Model, Options};
use replay::container::{self, Case, Invoke};
use replay::{compare, guard, mutate, recover};

/// Where cases that use files keep them. Damaged models are allowed no folder.
const FOLDER: &str = "target/conformance-files";

fn device() -> Option<String> {
    std::env::var("CONFORMANCE_DEVICE").ok()
}

/// The options that every case starts from. Their clones share a device, and what it has compiled.
fn base_options() -> Options {
    let Some(device) = device() else { return Options::default() };
    let options = Options::default().device(device);
    flexlite::catalog::devices(&options).expect("CONFORMANCE_DEVICE names a device");
    options
}

#[test]
fn results_match_the_oracle() {
    std::fs::create_dir_all(FOLDER).unwrap();
    let sets = InstructionSet::ALL.into_iter().filter(|set| set.is_available());
    let mut setups: Vec<_> =
        sets.map(|set| (set, 1)).chain([(InstructionSet::best(), 2)]).collect();
    if device().is_some() {
        setups = vec![(InstructionSet::best(), 1)];
    }
    let (cases, base) = (container::selected(), base_options());
    let mut failures = BTreeMap::<&str, usize>::new();
    for case in cases {
        let failure = setups.iter().find_map(|&(set, threads)| {
            let options = base.clone().kernels(set).threads(threads).allow_dir(FOLDER);
            let outcome = guard::run(case.to_string(), || check(case, &options)).flatten();
            outcome.err().map(|why| format!("with {} kernels on {threads}: {why}", set.name()))
        });
        if let Some(failure) = failure {
            println!("{case}\n    {failure}");
            *failures.entry(&case.op).or_default() += 1;
        }
    }
    let ops: BTreeSet<_> = cases.iter().map(|case| &case.op).collect();
    println!("ran {} cases of {} ops in {} setups", cases.len(), ops.len(), setups.len());
    if device().is_some() {
        let uses_device = |case: &&Case| {
            let model = Model::from_bytes(case.model.clone(), &base);
            model.is_ok_and(|it| it.placements().iter().any(|op| !op.device.ends_with(":CPU:0")))
        };
        let count = cases.iter().filter(uses_device).count();
        println!("{count} of them used the device");
        assert!(count > 0, "the device took no op");
    }
    assert!(failures.is_empty(), "failing cases by op: {failures:?}");
}

#[test]
fn every_op_has_stored_cases() {
    let stored = container::stored_ops();
    let ops = flexlite::catalog::ops().into_iter();
    let missing: Vec<_> = ops.map(|op| op.name).filter(|name| !stored.contains(name)).collect();
    assert!(missing.is_empty(), "there are no cases for {missing:?}");
}

#[test]
fn damaged_models_give_an_error_or_a_result() {
    let number = |name, default| std::env::var(name).map_or(default, |n| n.parse().expect(name));
    let (seed, rounds) = (number("CONFORMANCE_SEED", 0), number("CONFORMANCE_MUTANTS", 8));
    let mut failures = BTreeSet::new();
    let (mut ran, base) = (0, base_options());
    for case in container::selected() {
        let mut random = mutate::random_for(case, seed);
        for _ in 0..rounds {
            let (mutant, damage) = mutate::damage(case, &mut random);
            let name = format!("{case} with {damage}");
            match guard::run(name.clone(), || mutate::exercise(&mutant, &base, &mut random)) {
                Ok(outcome) => ran += usize::from(outcome.is_ok()),
                // One example is enough for each place that panics.
                Err(why) if failures.insert(why.lines().next().map(String::from)) => {
                    println!("{name}\n    {why}");
                }
                Err(_) => {}
            }
        }
    }
    assert!(failures.is_empty(), "{} kinds of failure with seed {seed}", failures.len());
    assert!(ran > 0, "no damaged model got as far as running");
}

#[test]
fn interpreters_work_after_any_failure() {
    let every = std::env::var("CONFORMANCE_RECOVER").map_or(16, |n| n.parse().unwrap());
    let options = base_options().threads(1).printer(|_, _| {});
    // The cases that write files would race with the other tests.
    let names_files = |bytes: &[u8]| bytes.windows(FOLDER.len()).any(|it| it == FOLDER.as_bytes());
    let (mut cases, mut recoveries, mut faults) = (0, 0, 0);
    for case in container::selected().iter().step_by(every) {
        let mut inputs = case.invokes.iter().flat_map(|invoke| &invoke.inputs);
        if names_files(&case.model) || inputs.any(|input| names_files(input.bytes())) {
            continue;
        }
        match guard::run(case.to_string(), || recover::check(case, &options)).flatten() {
            Ok(count) => (cases, recoveries) = (cases + usize::from(count > 0), recoveries + count),
            Err(why) => {
                println!("{case}\n    {why}");
                faults += 1;
            }
        }
    }
    println!("{cases} cases recovered from {recoveries} failures");
    assert!(faults == 0 && recoveries > 0, "{faults} cases did not recover");
}

fn check(case: &Case, options: &Options) -> Result<(), String> {
    let loaded = Model::from_bytes(case.model.clone(), options).and_then(|m| Interpreter::new(&m));
    if loaded.as_ref().is_err_and(needs_an_absent_feature) {
        return Ok(());
    }
    if let Some(mention) = &case.refusal {
        // Loading cannot tell that a loop is sure to start if a device has its condition.
        let must_run = case.op == "WHILE" && device().is_some();
        let start = if must_run { Interpreter::invoke } else { Interpreter::prepare };
        return match loaded.and_then(|mut interpreter| start(&mut interpreter)) {
            Ok(()) => Err("the model was not refused".into()),
            Err(error) if error.to_string().contains(mention) => Ok(()),
            Err(error) => Err(format!("the refusal does not mention {mention:?}: {error}")),
        };
    }
    let mut interpreter = loaded.map_err(|error| format!("loading: {error}"))?;
    for (number, invoke) in case.invokes.iter().enumerate() {
        check_invoke(&mut interpreter, invoke).map_err(|why| format!("invoke {number}: {why}"))?;
    }
    Ok(())
}

/// A build with every feature skips nothing.
fn needs_an_absent_feature(error: &Error) -> bool {
    let has_every_op =
        cfg!(all(feature = "codecs", feature = "fft", feature = "files", feature = "regex"));
    let says = |words| error.kind() == ErrorKind::Unsupported && error.to_string().contains(words);
    (!has_every_op && says("not available"))
        || (!cfg!(feature = "encodings") && says("the encoding"))
}

fn check_invoke(interpreter: &mut Interpreter, invoke: &Invoke) -> Result<(), String> {
    invoke.set_up(interpreter).map_err(|error| error.to_string())?;
    match interpreter.invoke() {
        Err(error) if invoke.fails && error.kind() != ErrorKind::Unsupported => return Ok(()),
        Err(error) => return Err(error.to_string()),
        Ok(()) if invoke.fails => return Err("it should have failed".into()),
        Ok(()) => {}
    }
    for (position, (expected, tolerance)) in invoke.outputs.iter().enumerate() {
        let actual = interpreter.output(position).map_err(|error| error.to_string())?;
        compare::tensors(actual, expected, *tolerance)
            .map_err(|why| format!("output {position}: {why}"))?;
    }
    Ok(())
}
