//! Runs a model with a TensorFlow device plugin, on Linux:
//!
//! ```sh
//! cc -shared -fPIC -I device/abi/include examples/plugins/minimal.c -o libminimal.so
//! cargo run --example plugin ./libminimal.so
//! ```

use flexlite::{Interpreter, Model, Options, Result};

const MODEL: &[u8] = include_bytes!("../tests/models/all_flex_cnn.tflite");

/// The ops that leave the CPU, and the model's output.
fn run(options: &Options) -> Result<(Vec<String>, Vec<f32>)> {
    let model = Model::from_bytes(MODEL, options)?;
    let moved = model.placements().iter().filter(|placed| !placed.device.ends_with(":CPU:0"));
    let moved = moved.map(|placed| format!("{} on {}", placed.origin.op, placed.device)).collect();

    let mut interpreter = Interpreter::new(&model)?;
    interpreter.input_mut(0)?.iter_mut().zip(0u16..).for_each(|(x, at)| *x = f32::from(at).sin());
    interpreter.invoke()?;
    Ok((moved, interpreter.read_reals(0)?))
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).expect("the argument is a plugin, or a folder of them");
    let (moved, output) = run(&Options::default().plugins(path))?;
    println!("{moved:#?}\n{output:.3?}");
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn the_plugin_takes_its_op_and_the_output_stays() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut cc) = (folder.path().join("libminimal.so"), std::process::Command::new("cc"));
    cc.args(["-shared", "-fPIC", "-Idevice/abi/include", "examples/plugins/minimal.c", "-o"]);
    assert!(cc.arg(&path).status().unwrap().success());

    let (moved, output) = run(&Options::default().plugins(path)).unwrap();
    assert_eq!(moved, ["FlexRelu on /job:localhost/replica:0/task:0/device:MINI:0"]);
    let (_, expected) = run(&Options::default()).unwrap();
    let near = output.iter().zip(&expected).filter(|(a, b)| (*a - *b).abs() < 1e-5);
    assert_eq!(near.count(), 10, "{output:?}, not {expected:?}");
}
