//! Trains a model through its signatures, and saves what it has learnt: `cargo run --example train`.

use std::{array, error::Error};

use flexlite::{Interpreter, Model, Options, Result, Tensor};

/// A network from 20 features to 4 classes, with the signatures `train`, `infer`, `save` and `restore`.
const MODEL: &[u8] = include_bytes!("../tests/data/train_mlp/model.tflite");

/// One sample of each class, whose own five features are set.
fn samples() -> Result<Tensor> {
    let rows: [[f32; 20]; 4] =
        array::from_fn(|class| array::from_fn(|at| (at / 5 == class).into()));
    Tensor::of(&[4, 20], rows.as_flattened())
}

fn train(interpreter: &mut Interpreter) -> Result<()> {
    let labels: [[f32; 4]; 4] = array::from_fn(|class| array::from_fn(|at| (at == class).into()));
    interpreter.use_signature("train")?;
    interpreter.set_input("x", samples()?)?;
    interpreter.set_input("y", Tensor::of(&[4, 4], labels.as_flattened())?)?;
    (0..200).try_for_each(|_| interpreter.invoke())
}

/// The probability that it gives each sample's own class.
fn confidence(interpreter: &mut Interpreter) -> Result<[f32; 4]> {
    interpreter.use_signature("infer")?;
    interpreter.set_input("x", samples()?)?;
    interpreter.invoke()?;
    let probabilities = interpreter.output("probabilities")?.as_slice()?;
    Ok(array::from_fn(|class| probabilities[class * 4 + class]))
}

/// A model may use the paths that it is given as inputs.
fn with_path(interpreter: &mut Interpreter, signature: &str, path: &str) -> Result<()> {
    interpreter.use_signature(signature)?;
    interpreter.set_input("path", Tensor::of_strings(&[], &[path])?)?;
    interpreter.invoke()
}

/// The confidence at first, after training, and in another interpreter that reads the checkpoint.
fn run() -> Result<[[f32; 4]; 3], Box<dyn Error>> {
    let (model, folder) = (Model::from_bytes(MODEL, &Options::default())?, tempfile::tempdir()?);
    let path = folder.path().join("weights").display().to_string();
    let (learner, other) = (&mut Interpreter::new(&model)?, &mut Interpreter::new(&model)?);
    train(learner)?;
    with_path(learner, "save", &path)?;
    let untrained = confidence(other)?;
    with_path(other, "restore", &path)?;
    Ok([untrained, confidence(learner)?, confidence(other)?])
}

fn main() -> Result<(), Box<dyn Error>> {
    let [untrained, trained, restored] = run()?;
    println!("untrained {untrained:.2?}\ntrained   {trained:.2?}\nrestored  {restored:.2?}");
    Ok(())
}

#[test]
fn it_learns_and_the_checkpoint_carries_that_over() {
    let [untrained, trained, restored] = run().unwrap();
    assert!(untrained.iter().any(|&own| own < 0.5), "{untrained:?}");
    assert!(trained.iter().all(|&own| own > 0.9), "{trained:?}");
    assert_eq!(restored, trained);
}
