//! Compiles the model for the firmware, and records an input and the host's output for it.

use std::{env, error::Error, fs, path::PathBuf, sync::Arc};

use flexlite_runtime::kernels::{Cpu, InstructionSet};
use flexlite_runtime::{
    Budget, Compiler, Instance, Invocation, OpTable, Program, Session, Target, Tensor, builtins,
    firmware,
};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::var("FLEXLITE_MODEL").unwrap_or("../tests/models/small_int8_cnn.tflite".into());
    println!("cargo::rerun-if-env-changed=FLEXLITE_MODEL");
    println!("cargo::rerun-if-changed={path}");
    println!("cargo::rustc-link-search={}", env::var("CARGO_MANIFEST_DIR")?);
    println!("cargo::rustc-link-arg=-Tlink.x");
    let (file, budget) = (Arc::new(fs::read(path)?), Budget::default());
    let compile = |target| {
        let ops = &OpTable::new(builtins::ALL);
        Compiler { ops, delegate: None, target, budget: &budget, keeps_file: true }
            .compile(file.clone())
    };
    let out = PathBuf::from(env::var("OUT_DIR")?);

    let target = Target { instruction_set: InstructionSet::Portable, threads: 1 };
    fs::write(out.join("model.rs"), firmware::generate(&compile(target)?.main, target, &budget)?)?;

    let Program { main, .. } = compile(Cpu::REFERENCE.into())?;
    let mut input = Tensor::zeros(main.inputs[0].element, &main.inputs[0].shape, &budget)?;
    for (position, byte) in input.bytes_mut()?.iter_mut().enumerate() {
        *byte = (position * position / 7) as u8;
    }
    fs::write(out.join("input.bin"), input.bytes())?;
    let (mut session, mut operands) = (Session::new(budget), vec![input]);
    Instance::new(main.routine)
        .run(&mut Invocation::new(&mut session, Cpu::REFERENCE), &mut operands)?;
    Ok(fs::write(out.join("output.bin"), operands[0].bytes())?)
}
