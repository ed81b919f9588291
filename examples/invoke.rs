//! Loads a model, fills its input and reads its output: `cargo run --example invoke`.

use flexlite::{Interpreter, Model};

const LABELS: [&str; 6] = ["circle", "cross", "heart", "square", "star", "triangle"];

fn main() -> flexlite::Result<()> {
    let model = Model::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/demo/model.tflite"))?;
    let mut interpreter = Interpreter::new(&model)?;

    // The input is 48 by 48 RGB pixels, with levels from -1 to 1. Draw a red disc on white.
    for (index, pixel) in interpreter.input_mut::<f32>(0)?.chunks_mut(3).enumerate() {
        let (x, y) = ((index % 48) as f32, (index / 48) as f32);
        let inside = (x - 24.0).hypot(y - 24.0) < 15.0;
        pixel.copy_from_slice(if inside { &[1.0, -1.0, -1.0] } else { &[1.0; 3] });
    }

    interpreter.invoke()?;

    for (label, score) in LABELS.iter().zip(interpreter.output(0)?.as_slice::<f32>()?) {
        println!("{score:.3} {label}");
    }
    Ok(())
}
