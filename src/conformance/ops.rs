//! Runs the built-in models on the device and on the CPU.

use std::collections::BTreeSet;

use super::{Check, Outcome, cases, values};
use crate::delegate::PREFIX;
use crate::runtime::model;
use crate::{InstructionSet, Interpreter, Model, Options, Result, Tensor};

/// The cases that the device takes, and the TensorFlow ops that it takes in them.
pub fn check(device: &str, options: &Options) -> (Vec<Check>, BTreeSet<String>) {
    let reference = Options::default().kernels(InstructionSet::Reference).threads(1);
    let (mut checks, mut tested) = (Vec::new(), BTreeSet::new());
    for files in cases::models() {
        let load = |options| Model::from_bytes(files[0].clone(), options);
        let on_device = load(options);
        let ops = match &on_device {
            Ok(model) => {
                let taken = model.placements().iter().filter(|placed| placed.device == device);
                taken.map(|placed| placed.origin.op.to_string()).collect()
            }
            Err(_) => op_names(&files[0]),
        };
        if ops.is_empty() {
            continue;
        }
        // A build that lacks a feature lacks its ops.
        let Ok(on_cpu) = load(&reference) else { continue };
        let mut name = ops.join(", ") + " of";
        for port in on_cpu.inputs() {
            name += &format!(" {}{:?}", port.element, &port.shape[..]);
        }
        let outcome = match invoke(&on_cpu, &files) {
            Ok(expected) => {
                on_device.and_then(|model| compare(&invoke(&model, &files)?, &expected))
            }
            Err(_) => Ok(Outcome::Skipped("the CPU refuses its values")),
        };
        checks.push(Check::new(name, outcome));
        for op in ops {
            tested.insert(op.strip_prefix(PREFIX).unwrap_or_default().to_string());
        }
    }
    (checks, tested)
}

fn op_names(file: &[u8]) -> Vec<String> {
    let codes = model::Model::read(file).into_iter().flat_map(|it| it.operator_codes().iter());
    codes.map(|code| crate::runtime::op_name(code).into_owned()).collect()
}

/// The outputs of an invoke on the inputs in each file.
fn invoke(model: &Model, files: &[Vec<u8>]) -> Result<Vec<Tensor>> {
    let (mut interpreter, mut outputs) = (Interpreter::new(model)?, Vec::new());
    for file in files {
        let file = model::Model::read(file)?;
        let first = file.buffers().len() - model.inputs().len();
        for position in 0..model.inputs().len() {
            let values = file.buffer((first + position) as u32);
            interpreter.input_bytes_mut(position)?.copy_from_slice(values);
        }
        interpreter.invoke()?;
        for position in 0..model.outputs().len() {
            outputs.push(interpreter.output(position)?.clone());
        }
    }
    Ok(outputs)
}

fn compare(actual: &[Tensor], expected: &[Tensor]) -> Result<Outcome> {
    let count = expected.len() / 2;
    for (position, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let (output, invoke) = (position % count, ["first", "second"][position / count]);
        values::expect_close(actual, expected).map_err(|error| {
            error.within(format_args!("output {output} of the {invoke} invoke"))
        })?;
    }
    Ok(Outcome::Passed)
}
