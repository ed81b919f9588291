//! `tflite-crate MODEL THREADS FOLDER` prints the median time of an invoke as JSON. It reads the
//! bytes of `input_0` and so on from the folder, and writes those of `output_0` there.

use std::time::{Duration, Instant};
use std::{env, error::Error, fs};

use tflite::ops::builtin::BuiltinOpResolver;
use tflite::{FlatBufferModel, InterpreterBuilder};

const WARM_UP_RUNS: usize = 3;
const FEWEST_RUNS: usize = 5;
const USUAL_TIME: Duration = Duration::from_millis(750);

fn main() -> Result<(), Box<dyn Error>> {
    let [_, model, threads, folder] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: tflite-crate MODEL THREADS FOLDER".into());
    };
    let model = FlatBufferModel::build_from_file(model)?;
    let builder = InterpreterBuilder::new(model, BuiltinOpResolver::default())?;
    let mut interpreter = builder.build_with_threads(threads.parse()?)?;
    interpreter.allocate_tensors()?;
    let read = |(position, &index)| Ok((index, fs::read(format!("{folder}/input_{position}"))?));
    let inputs = interpreter.inputs().iter().enumerate().map(read);
    let inputs = inputs.collect::<std::io::Result<Vec<_>>>()?;

    let (mut times, end) = (Vec::new(), Instant::now() + USUAL_TIME);
    while times.len() < WARM_UP_RUNS + FEWEST_RUNS || Instant::now() < end {
        for (index, bytes) in &inputs {
            let input = interpreter.tensor_buffer_mut(*index);
            let input = input.filter(|input| input.len() == bytes.len());
            input.ok_or("it cannot resize inputs")?.copy_from_slice(bytes);
        }
        let start = Instant::now();
        interpreter.invoke()?;
        times.push(start.elapsed());
        // A model may have state, so only its first result can be checked.
        if times.len() == 1 {
            let output = interpreter.tensor_buffer(interpreter.outputs()[0]);
            fs::write(format!("{folder}/output_0"), output.ok_or("it gave no output")?)?;
        }
    }
    let times = &mut times[WARM_UP_RUNS..];
    times.sort_unstable();
    println!(r#"{{"median_us": {}}}"#, times[times.len() / 2].as_secs_f64() * 1e6);
    Ok(())
}
