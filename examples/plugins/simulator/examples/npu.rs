//! Runs a model on the simulated NPU and on the CPU: `cargo run -p flexlite-simulator --example npu MODEL`.

use std::sync::Arc;

use flexlite::device::Factory;
use flexlite::{Interpreter, Model, Options, Result, Tensor};
use flexlite_simulator::Npu;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).expect("the argument is a .tflite file");
    let platform = Arc::new(Npu { memory: 8 << 20 });
    let factory = Factory { platform, priority: Factory::PLUGIN_PRIORITY };
    let model = Model::open_with(&path, &Options::default().factory(factory).device("NPU"))?;
    for placed in model.placements() {
        println!("{}: partition {} on {}", placed.origin, placed.partition, placed.device);
    }
    for fallback in model.fallbacks() {
        println!("{}: on the CPU, {}", fallback.origin, fallback.reason);
    }
    assert_eq!(invoke(&model)?.bytes(), invoke(&Model::open(&path)?)?.bytes());
    println!("the output has the CPU's bits");
    Ok(())
}

fn invoke(model: &Model) -> Result<Tensor> {
    let mut interpreter = Interpreter::new(model)?;
    interpreter.input_bytes_mut(0)?.iter_mut().zip(0u32..).for_each(|(x, n)| *x = (n % 61) as u8);
    interpreter.invoke()?;
    interpreter.output(0).cloned()
}
