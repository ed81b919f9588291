//! On-device training: a model whose signatures share variables, and which saves and restores them.
//!
//! `data/train_mlp` has each step's inputs, and the outputs that TensorFlow 2.18.1 gave.
#![cfg(feature = "files")]

use std::fs::File;

use flexlite::{ErrorKind, Interpreter, Model, Result, Tensor};

const SCRIPT: [&str; 8] = ["train", "train", "infer", "save", "train", "infer", "restore", "infer"];

fn stored(step: usize, kind: &str, name: &str) -> (Vec<usize>, Vec<f32>) {
    let file = File::open(format!("tests/data/train_mlp/step{step}_{kind}_{name}.npy")).unwrap();
    let array = npyz::NpyFile::new(file).unwrap();
    (array.shape().iter().map(|&size| size as usize).collect(), array.into_vec().unwrap())
}

fn run_step(interpreter: &mut Interpreter, step: usize, path: &str) -> Result<()> {
    interpreter.use_signature(SCRIPT[step])?;
    for port in interpreter.inputs().to_vec() {
        let value = match &*port.name {
            "path" => Tensor::of_strings(&[], &[path])?,
            name => {
                let (shape, values) = stored(step, "input", name);
                Tensor::of(&shape, &values)?
            }
        };
        interpreter.set_input(port.name, value)?;
    }
    interpreter.invoke()?;
    for port in interpreter.outputs() {
        let (name, found) = (&*port.name, interpreter.output(&*port.name)?);
        if name == "path" {
            assert_eq!(found.strings()?.joined(), path.as_bytes());
            continue;
        }
        let (shape, expected) = stored(step, "output", name);
        let largest = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
        assert_eq!(found.shape(), shape, "{name} of step {step}");
        for (found, expected) in found.as_slice::<f32>()?.iter().zip(expected) {
            assert!(
                (found - expected).abs() <= 1e-5 * largest,
                "{name} of step {step}: {found}, not {expected}"
            );
        }
    }
    Ok(())
}

#[test]
fn training_saving_and_restoring_match_tensorflow() -> Result<()> {
    let (model, folder) =
        (Model::open("tests/data/train_mlp/model.tflite")?, tempfile::tempdir().unwrap());
    let path = folder.path().join("weights.ckpt").display().to_string();
    let interpreter = &mut Interpreter::new(&model)?;
    (0..SCRIPT.len()).try_for_each(|step| run_step(interpreter, step, &path))?;

    // The checkpoint alone brings a fresh interpreter to the same point, even after a failure.
    let fresh = &mut Interpreter::new(&model)?;
    assert_eq!(run_step(fresh, 6, &format!("{path}.absent")).unwrap_err().kind(), ErrorKind::Io);
    (6..SCRIPT.len()).try_for_each(|step| run_step(fresh, step, &path))
}
