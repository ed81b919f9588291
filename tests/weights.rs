//! Where weights come from and how often they are held. `models/make_weights.py` writes the models.

use flexlite::{Interpreter, Model, Options};

const DEPTH: usize = 8;
const CHANNELS: usize = 64;

fn check_signatures(model: &Model) {
    let mut interpreter = Interpreter::new(model).unwrap();
    for (key, first_weight) in [("first", 1), ("same", 1), ("other", 2)] {
        interpreter.use_signature(key).unwrap();
        interpreter.input_mut(0).unwrap().fill(1f32);
        interpreter.invoke().unwrap();
        let expected = (first_weight..).take(CHANNELS).map(|weight| (weight * DEPTH) as f32);
        let results: &[f32] = interpreter.output(0).unwrap().as_slice().unwrap();
        assert_eq!(results, Vec::from_iter(expected), "{key}");
    }
    let layers = model.weight_bytes() / (DEPTH * CHANNELS * size_of::<f32>());
    assert_eq!(layers, 2, "{} bytes of weights", model.weight_bytes());
}

#[test]
fn signatures_share_equal_weights() {
    let file = include_bytes!("models/shared_weights.tflite");
    check_signatures(&Model::from_bytes(file, &Options::default()).unwrap());
}

#[test]
#[cfg(feature = "files")]
fn weights_come_from_a_whole_file_in_an_allowed_folder() {
    use flexlite::ErrorKind;
    use std::fs::write;

    let folder = tempfile::tempdir().unwrap();
    let [path, weights] = ["model.tflite", "weights.bin"].map(|name| folder.path().join(name));
    write(&path, include_bytes!("models/external_weights.tflite")).unwrap();
    let allowed = Options::default().allow_dir(folder.path());
    let refusal = |options| Model::open_with(&path, options).err().unwrap();
    assert_eq!(refusal(&allowed).kind(), ErrorKind::Io);

    let rows = (1..=CHANNELS).chain(2..=CHANNELS + 1).flat_map(|weight| [weight as f32; DEPTH]);
    let values = Vec::from_iter([0.0; 16].into_iter().chain(rows));
    write(&weights, bytemuck::cast_slice(&values)).unwrap();
    check_signatures(&Model::open_with(&path, &allowed).unwrap());
    let forbidding = Options::default();
    assert_eq!(refusal(&forbidding).kind(), ErrorKind::Forbidden);

    write(&weights, bytemuck::cast_slice(&values[1..])).unwrap();
    assert!(refusal(&allowed).to_string().contains("\"weights.bin\", which has"));
}
