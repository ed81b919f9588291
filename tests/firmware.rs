//! The source that `firmware::generate` writes, built for this machine. `boards/check` runs it on a
//! Cortex-M4.

#[path = "conformance/replay"]
#[expect(dead_code, reason = "only the models of the cases are used")]
mod replay {
    pub mod compare;
    pub mod container;
}

use std::collections::BTreeSet;
use std::{fs, path::Path, process::Command, sync::Arc};

use flexlite::runtime::{Compiler, OpTable, Target, builtins, firmware};
use flexlite::{Budget, InstructionSet, Interpreter, Model, Options, Result};

const CNN: &[u8] = include_bytes!("models/small_int8_cnn.tflite");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs the model once, and prints its output.
const MAIN: &str = r#"
use flexlite_runtime::kernels::{Cpu, InstructionSet};
mod every_kernel;
mod model;
fn main() {
    let mut model = model::Model::new();
    model.input_0().copy_from_slice(include_bytes!("input.bin"));
    model.invoke(Cpu::serial(InstructionSet::Portable).unwrap()).unwrap();
    print!("{:?}", model.output_0());
}
"#;

fn generate(file: &[u8]) -> Result<String> {
    let (ops, budget) = (&OpTable::new(builtins::ALL), &Budget::default());
    let target = Target { instruction_set: InstructionSet::Portable, threads: 1 };
    let compiler = Compiler { ops, delegate: None, target, budget, keeps_file: true };
    firmware::generate(&compiler.compile(Arc::new(file.to_vec()))?.main, target, budget)
}

/// The name after each occurrence of `prefix`.
fn names_after<'a>(source: &'a str, prefix: &str) -> BTreeSet<&'a str> {
    let name = |rest: &'a str| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next();
    source.split(prefix).skip(1).filter_map(name).collect()
}

fn kernels(source: &str) -> impl Iterator<Item = &str> {
    source.lines().filter(|line| line.contains("flexlite_runtime::steps::"))
}

/// A function that nothing calls, which names the kernels of all conformance cases that can be
/// firmware. It compiles only if a firmware can reach each of them.
fn every_kernel() -> String {
    let sources =
        replay::container::selected().iter().filter_map(|case| generate(&case.model).ok());
    let mut named = BTreeSet::new();
    sources.for_each(|source| named.extend(kernels(&source).map(String::from)));
    let named = String::from_iter(named);
    format!(
        "use flexlite_runtime::kernels as flexlite_kernels; fn unused() {{ let _ = ({named}); }}"
    )
}

/// Builds and runs a program of these sources that has the runtime without its compiler. Gives
/// what it prints, and its executable.
fn build_and_run(sources: &[(&str, &[u8])]) -> (String, Vec<u8>) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("firmware");
    fs::create_dir_all(folder.join("src")).unwrap();
    let manifest = format!(
        "package = {{ name = 'firmware', edition = '2024' }}
         dependencies.flexlite-runtime.path = {:?}
         profile.dev = {{ debug = false, incremental = false }}
         [workspace]",
        Path::new(ROOT).join("runtime")
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.join("Cargo.lock"), include_str!("../Cargo.lock")).unwrap();
    for (name, contents) in sources {
        fs::write(folder.join("src").join(name), contents).unwrap();
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--offline", "--target-dir", "target"]);
    let done = cargo.current_dir(&folder).env_remove("CARGO_BUILD_TARGET").output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let program = format!("target/debug/firmware{}", std::env::consts::EXE_SUFFIX);
    (String::from_utf8(done.stdout).unwrap(), fs::read(folder.join(program)).unwrap())
}

#[test]
fn the_source_names_only_kernels_that_its_steps_run() {
    let source = generate(CNN).unwrap();
    let named = kernels(&source).count();
    let run = names_after(&source, "Step { kernel: ").into_iter().map(|name| name.parse().unwrap());
    assert_eq!(BTreeSet::<usize>::from_iter(run), BTreeSet::from_iter(0..named));
    assert!(kernels(&source).any(|kernel| kernel.contains("conv")), "{named} kernels");
}

#[test]
fn the_source_builds_into_a_program_with_the_same_result_and_no_other_kernels() {
    let options = Options::default().kernels(InstructionSet::Reference);
    let mut interpreter =
        Interpreter::new(&Model::from_bytes(CNN.to_vec(), &options).unwrap()).unwrap();
    let input: &mut [u8] = bytemuck::cast_slice_mut(interpreter.input_mut::<i8>(0).unwrap());
    fastrand::Rng::with_seed(1).fill(input);
    let (input, source) = (input.to_vec(), generate(CNN).unwrap());
    interpreter.invoke().unwrap();
    let expected = interpreter.output(0).unwrap().bytes();
    assert!(BTreeSet::from_iter(expected).len() > 5, "{expected:?} would prove little");

    let (printed, program) = build_and_run(&[
        ("main.rs", MAIN.as_bytes()),
        ("model.rs", source.as_bytes()),
        ("every_kernel.rs", every_kernel().as_bytes()),
        ("input.bin", &input),
    ]);
    assert_eq!(printed, format!("{expected:?}"));

    // Windows keeps symbols in another file. A symbol spells each module after its length.
    if cfg!(unix) {
        let program = String::from_utf8_lossy(&program);
        let linked = names_after(include_str!("../runtime/src/steps/mod.rs"), "mod ").into_iter();
        let linked = linked.filter(|name| program.contains(&format!("5steps{}{name}", name.len())));
        assert_eq!(BTreeSet::from_iter(linked), names_after(&source, "flexlite_runtime::steps::"));
    }
}

#[test]
fn a_model_that_needs_a_heap_is_refused() {
    let error = generate(include_bytes!("models/two_totals.tflite")).unwrap_err();
    assert!(error.to_string().contains("cannot run without a heap"), "{error}");
}
