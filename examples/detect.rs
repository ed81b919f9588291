//! Finds objects with a model that has the outputs of an SSD: `cargo run --example detect`.

use flexlite::{Interpreter, Model, Options, Result};

/// It finds squares of 16 pixels. `tests/models/make_examples.py` writes it.
const MODEL: &[u8] = include_bytes!("../tests/models/square_detector.tflite");
const LABELS: [&str; 3] = ["red", "green", "blue"];
const SIDE: usize = 64;

type Picture = [[[u8; 3]; SIDE]; SIDE];

fn detect(picture: &Picture) -> Result<Vec<String>> {
    let mut interpreter = Interpreter::new(&Model::from_bytes(MODEL, &Options::default())?)?;
    interpreter.write_input(0, picture.as_flattened().as_flattened())?;
    interpreter.invoke()?;

    let floats = |output: usize| interpreter.output(output)?.as_slice::<f32>();
    let (boxes, classes, scores) = (floats(0)?.as_chunks().0, floats(1)?, floats(2)?);
    let count = interpreter.output(3)?.scalar::<f32>()? as usize;
    let describe = |found: usize| {
        let [top, left, bottom, right] = boxes[found].map(|edge| edge * SIDE as f32);
        let (label, score) = (LABELS[classes[found] as usize], scores[found]);
        format!("{score:.2} {label} from ({left}, {top}) to ({right}, {bottom})")
    };
    Ok((0..count).map(describe).collect())
}

/// Two squares on grey.
fn scene() -> Picture {
    let mut picture = [[[90; 3]; SIDE]; SIDE];
    for (left, top, colour) in [(8, 4, [255, 0, 0]), (36, 40, [0, 0, 204])] {
        picture[top..top + 16].iter_mut().for_each(|row| row[left..left + 16].fill(colour));
    }
    picture
}

fn main() -> Result<()> {
    detect(&scene()).map(|found| println!("{}", found.join("\n")))
}

#[test]
fn each_square_is_found_once() {
    let expected = ["1.00 red from (8, 4) to (24, 20)", "0.80 blue from (36, 40) to (52, 56)"];
    assert_eq!(detect(&scene()).unwrap(), expected);
}
