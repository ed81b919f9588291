//! Models that are compiled for firmware, run on this machine. `.ci/boards` runs them under QEMU.

#[path = "conformance/replay"]
#[expect(dead_code, reason = "no case is run by an interpreter")]
mod replay {
    pub mod compare;
    pub mod container;
}

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path, process::Command};

use flexlite::firmware::{Build, Compiled, Form};
use flexlite::runtime::firmware::{Image, Runner, expression};
use flexlite::{Budget, InstructionSet::Portable, Interpreter, Model, Options, Tensor};
use replay::container::{self, Case};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn build(model: &str) -> Build {
    Build::new(format!("{ROOT}/{model}.tflite"))
}

/// The case as a plan, unless it needs a heap or its invokes differ in their shapes.
fn planned(case: &Case) -> Option<Compiled> {
    if case.invokes.is_empty() {
        return None;
    }
    let (mut build, mut shapes) = (Build::new("").no_heap(), BTreeMap::new());
    for invoke in &case.invokes {
        let own = Vec::from_iter(invoke.inputs.iter().map(Tensor::shape));
        if *shapes.entry(&invoke.signature).or_insert(own.clone()) != own {
            return None;
        }
    }
    if shapes.len() > 1 && shapes.contains_key(&String::new()) {
        return None;
    }
    for (key, shapes) in shapes {
        build = build.signature(key);
        build = shapes.iter().enumerate().fold(build, |it, (at, shape)| it.input_shape(at, shape));
    }
    build.compile_bytes(case.model.clone(), Portable).ok()
}

fn image(compiled: &Compiled) -> &Image {
    let Form::Planned(image) = &compiled.form else { panic!("the model needs a heap") };
    image
}

fn replay(case: &Case, compiled: &Compiled, runner: &mut Runner) -> Result<(), String> {
    for invoke in &case.invokes {
        runner.use_signature(&invoke.signature).unwrap();
        if invoke.reset {
            runner.reset();
        }
        for (position, input) in invoke.inputs.iter().enumerate() {
            runner.input_bytes_mut(position).unwrap().copy_from_slice(input.bytes());
        }
        match (runner.invoke(), invoke.fails) {
            (Ok(()), false) => {}
            (Err(_), true) => continue,
            (outcome, _) => return Err(format!("the invoke gave {outcome:?}")),
        }
        let interface = compiled.interfaces.iter().find(|it| it.key == invoke.signature).unwrap();
        for (position, (expected, tolerance)) in invoke.outputs.iter().enumerate() {
            let (port, bytes) = (&interface.outputs[position], runner.output_bytes(position));
            let budget = &Budget::default();
            let actual = Tensor::from_bytes(port.element, &port.shape, bytes.unwrap(), budget);
            replay::compare::tensors(&actual.unwrap(), expected, *tolerance)?;
        }
    }
    Ok(())
}

#[test]
fn plans_match_the_oracle_and_their_source_builds_with_only_their_kernels() {
    let (mut failures, mut ops, mut kernels) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for case in container::selected() {
        let Some(compiled) = planned(case) else { continue };
        let image = image(&compiled);
        let mut arena = Budget::default().allocate(image.arena_size as u64).unwrap();
        arena.fill(0xa5);
        let outcome = image
            .with_program(|it| replay(case, &compiled, &mut Runner::new(it, &mut arena).unwrap()));
        failures.extend(outcome.err().map(|why| format!("{case}: {why}")));
        ops.insert(&*case.op);
        kernels.extend(image.kernel_paths.iter().map(|path| expression(path) + ",\n"));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    if container::selected().iter().any(|case| case.op == "WHILE") {
        for op in ["CALL_ONCE", "FlexErf", "IF", "READ_VARIABLE", "STABLEHLO_CASE", "WHILE"] {
            assert!(ops.contains(op), "no case of {op} ran without a heap");
        }
    }
    check_a_program(&String::from_iter(kernels));
}

/// Builds a program of two models and no compiler, which also names these kernels and never calls them.
fn check_a_program(every_kernel: &str) {
    let options = Options::default().kernels(flexlite::InstructionSet::Reference);
    let cnn = Model::open_with(format!("{ROOT}/tests/models/small_int8_cnn.tflite"), &options);
    let mut interpreter = Interpreter::new(&cnn.unwrap()).unwrap();
    let input = interpreter.input_mut::<i8>(0).unwrap().iter_mut().enumerate();
    input.for_each(|(at, level)| *level = (at * at / 7) as i8);
    interpreter.invoke().unwrap();
    let expected = interpreter.output(0).unwrap().as_slice::<i8>().unwrap();
    assert!(BTreeSet::from_iter(expected).len() > 5, "{expected:?} would prove little");

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("firmware");
    fs::create_dir_all(folder.join("src")).unwrap();
    let totals = build("tests/data/signatures").signature("accumulate").signature("subtract");
    let totals = totals.input_shape(0, &[3]).input_shape(1, &[1]);
    let mut named = BTreeSet::new();
    for (name, build) in [("cnn", build("tests/models/small_int8_cnn")), ("totals", totals)] {
        let compiled = build.compile(Portable).unwrap();
        compiled.write(&folder, name).unwrap();
        named.extend(image(&compiled).kernel_paths.iter().filter_map(|it| it.split("::").nth(2)));
    }
    let main = format!(
        "{}\nuse flexlite_embedded::runtime::{{self as flexlite_runtime, kernels as flexlite_kernels}};
         fn unused() {{ let _ = ({every_kernel}); }}",
        include_str!("data/firmware.rs")
    );
    let (printed, program) = build_and_run(&folder, &main);
    assert_eq!(printed, format!("{expected:?}\n[1.0, 2.0] [9.0, 8.0, 7.0] [2.0, 4.0] [1.0, 2.0] "));

    // Windows keeps symbols in another file. A symbol spells each module after its length.
    if cfg!(unix) {
        let program = String::from_utf8_lossy(&program);
        let modules = include_str!("../runtime/src/steps/mod.rs").split("mod ").skip(1);
        let modules = modules.filter_map(|rest| rest.split(';').next());
        let linked =
            modules.filter(|name| program.contains(&format!("5steps{}{name}", name.len())));
        assert_eq!(BTreeSet::from_iter(linked), named);
    }
}

/// Gives what the program prints, and its executable.
fn build_and_run(folder: &Path, main: &str) -> (String, Vec<u8>) {
    let manifest = format!(
        "package = {{ name = 'firmware', edition = '2024' }}
         dependencies.flexlite-embedded.path = {:?}
         profile.dev = {{ debug = false, incremental = false }}
         [workspace]",
        Path::new(ROOT).join("boards/embedded")
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.join("Cargo.lock"), include_str!("../Cargo.lock")).unwrap();
    fs::write(folder.join("src/main.rs"), main).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--offline", "--target-dir", "target"]).env("OUT_DIR", folder);
    let done = cargo.current_dir(folder).env_remove("CARGO_BUILD_TARGET").output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let program = format!("target/debug/firmware{}", std::env::consts::EXE_SUFFIX);
    (String::from_utf8(done.stdout).unwrap(), fs::read(folder.join(program)).unwrap())
}

#[test]
fn a_model_gets_a_heap_only_for_a_reason() {
    let rows = [
        ("two_totals", None),
        ("counting_list", Some("made at run time")),
        ("micro_softsign_anomaly", None),
        ("micro_lstm_gesture", Some("(FlexTensorListReserve) works on tensors")),
    ];
    for (model, expected) in rows {
        match (build(&format!("tests/models/{model}")).compile(Portable).unwrap().form, expected) {
            (Form::Planned(_), None) => {}
            (Form::Loaded(it), Some(reason)) => {
                assert!(it.reason.contains(reason), "{}", it.reason)
            }
            _ => panic!("{model} has the wrong form"),
        }
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let (cnn, flex) = (build("tests/models/small_int8_cnn"), build("examples/demo/model"));
    let rows = [
        (cnn.clone().ram(1000), "and RAM has 1000"),
        (cnn.clone().flash(1000), "and flash has 1000"),
        (cnn.clone().input_shape(1, &[1]), "there is no input 1"),
        (cnn.signature("other"), "there is no signature \"other\""),
        (build("tests/models/counting_list").no_heap(), "it needs a heap, since node"),
        (flex.heap(100), "of a heap of 100"),
        (build("tests/models/recursive_if"), "calls itself"),
    ];
    for (build, expected) in rows {
        let message = build.compile_to_fit(Portable).err().expect(expected).to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
#[cfg(feature = "regex")]
fn ops_that_boards_lack_are_refused_by_name() {
    let Some(case) = container::selected().iter().find(|it| it.op == "FlexStaticRegexReplace")
    else {
        return assert!(std::env::vars().any(|(name, _)| name.starts_with("CONFORMANCE_")));
    };
    let error = Build::new("").compile_bytes(case.model.clone(), Portable).err().unwrap();
    assert!(error.to_string().ends_with("these ops need: FlexStaticRegexReplace"), "{error}");
}
