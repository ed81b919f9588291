//! Layers that run together over bands of rows, against the reference kernels.

use flexlite::profile::Profile;
use flexlite::{ElementType, InstructionSet, Interpreter, Model, Options};

/// The output, and how many steps ran in bands.
fn run(path: &str, shape: [usize; 4], options: &Options) -> (Vec<f32>, usize) {
    let mut interpreter = Interpreter::new(&Model::open_with(path, options).unwrap()).unwrap();
    interpreter.resize_input(0, &shape).unwrap();
    let (mut random, mut profile) = (fastrand::Rng::with_seed(1), Profile::default());
    let is_float = interpreter.inputs()[0].element == ElementType::F32;
    match is_float {
        true => interpreter.input_mut(0).unwrap().fill_with(|| random.f32() - 0.5),
        false => random.fill(interpreter.input_bytes_mut(0).unwrap()),
    }
    interpreter.invoke_profiled(&mut profile).unwrap();
    let output = interpreter.output(0).unwrap();
    let values = match is_float {
        true => output.as_slice::<f32>().unwrap().to_vec(),
        false => output.as_slice::<i8>().unwrap().iter().map(|&value| value.into()).collect(),
    };
    (values, profile.steps().iter().filter(|step| step.kernel.starts_with("bands::")).count())
}

#[test]
fn bands_give_the_results_of_whole_layers() {
    for (path, tolerance) in
        [("tests/models/blocks_f32.tflite", 1e-5), ("tests/models/blocks_int8.tflite", 0.0)]
    {
        for shape in [[1, 37, 180, 3], [3, 41, 23, 3], [2, 7, 600, 3]] {
            let (expected, _) =
                run(path, shape, &Options::default().kernels(InstructionSet::Reference));
            let largest = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
            assert!(
                expected.windows(2).filter(|pair| pair[0] != pair[1]).count() > expected.len() / 2
            );
            let mut banded_steps = 0;
            for threads in [1, 2, 5] {
                let (actual, steps) = run(path, shape, &Options::default().threads(threads));
                let wrong = actual
                    .iter()
                    .zip(&expected)
                    .position(|(a, b)| a.is_nan() || (a - b).abs() > tolerance * largest);
                assert_eq!(
                    (actual.len(), wrong),
                    (expected.len(), None),
                    "{path} {shape:?} on {threads}"
                );
                banded_steps += steps;
            }
            assert!(banded_steps >= 3, "{path} {shape:?} had {banded_steps} steps in bands");
        }
    }
}
