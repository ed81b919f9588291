//! Adds an op of your own, in safe Rust: `cargo run --example custom_op`.

use flexlite::{Interpreter, Model, NamedOptions, Options, Result};

/// One node, the custom op `KeepAbove`, with the options `{"threshold": 0.5}`.
const MODEL: &[u8] = include_bytes!("../tests/models/keep_above.tflite");

fn options() -> Options {
    // The outer closure runs at load, once for each node. The inner one runs at each invoke.
    Options::default().custom_op("KeepAbove", |node| {
        node.expect_operands(1, 1)?;
        let threshold = NamedOptions::of(node)?.float("threshold")?;
        node.run_with(move |call| {
            let input = call.input(0)?;
            let kept = input.as_slice::<f32>()?.iter().filter(|&&value| value > threshold);
            let output = call.output(0, &[kept.clone().count()])?;
            output.iter_mut().zip(kept).for_each(|(slot, &value)| *slot = value);
            Ok(())
        })
    })
}

fn keep_above(values: [f32; 4]) -> Result<Vec<f32>> {
    let mut interpreter = Interpreter::new(&Model::from_bytes(MODEL, &options())?)?;
    interpreter.write_input(0, &values)?;
    interpreter.invoke()?;
    Ok(interpreter.output(0)?.as_slice()?.to_vec())
}

fn main() -> Result<()> {
    println!("{:?}", keep_above([0.9, 0.1, 0.5, 0.7])?);
    Ok(())
}

#[test]
fn the_op_reads_its_option_and_sizes_its_output() {
    assert_eq!(keep_above([0.9, 0.1, 0.5, 0.7]).unwrap(), [0.9, 0.7]);
    assert!(keep_above([0.0; 4]).unwrap().is_empty());
    let missing = Model::from_bytes(MODEL, &Options::default()).unwrap_err();
    assert!(missing.to_string().contains("KeepAbove"), "{missing}");
}
