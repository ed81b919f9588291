//! Names the shape in a picture, with the labels in the model's file: `cargo run --example classify`.

use std::error::Error;

use flexlite::{Interpreter, ModelFile, Options};

const MODEL: &[u8] = include_bytes!("demo/model.tflite");
const PICTURE: &[u8] = include_bytes!("demo/picture.png");

/// Each label with its score, best first.
fn classify(picture: &[u8]) -> Result<Vec<(String, f32)>, Box<dyn Error>> {
    let file = ModelFile::new(MODEL);
    let labels = String::from_utf8(file.associated_file("labels.txt")?)?;
    let mut interpreter = Interpreter::new(&file.compile(&Options::default())?)?;

    let [_, height, width, _] = interpreter.inputs()[0].shape[..].try_into()?;
    let pixels = image::load_from_memory(picture)?.into_rgb8();
    let pixels = image::imageops::thumbnail(&pixels, width as u32, height as u32);
    let levels = Vec::from_iter(pixels.iter().map(|&level| f32::from(level) / 127.5 - 1.0));

    // These two also serve a model whose input and output are quantised.
    interpreter.write_reals(0, &levels)?;
    interpreter.invoke()?;
    let scores = interpreter.read_reals(0)?;

    let mut ranking = Vec::from_iter(labels.lines().map(String::from).zip(scores));
    ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(ranking)
}

fn main() -> Result<(), Box<dyn Error>> {
    for (label, score) in classify(PICTURE)? {
        println!("{score:.3} {label}");
    }
    Ok(())
}

#[test]
fn the_picture_shows_a_star() {
    let ranking = classify(PICTURE).unwrap();
    assert!(ranking.len() == 6 && ranking[0].0 == "star" && ranking[0].1 > 0.9, "{ranking:?}");
}
