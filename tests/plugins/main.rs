//! The plugin host, with small plugins in C.
#![cfg(target_os = "linux")]

mod allocations;
mod command;
mod faults;
mod fixture;
mod running;
mod twins;

use flexlite::{Interpreter, Model, Options, Result};

const CNN: &str = "tests/models/all_flex_cnn.tflite";

/// The first output for a fixed input.
fn invoke(interpreter: &mut Interpreter) -> Result<Vec<f32>> {
    for (position, value) in interpreter.input_mut::<f32>(0)?.iter_mut().enumerate() {
        *value = (position as f32).sin();
    }
    interpreter.invoke()?;
    Ok(interpreter.output(0)?.as_slice()?.to_vec())
}

fn run(path: &str, options: &Options) -> Result<Vec<f32>> {
    invoke(&mut Interpreter::new(&Model::open_with(path, options)?)?)
}

#[track_caller]
fn assert_near(actual: &[f32], expected: &[f32]) {
    let is_near = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}
