//! The two drivers, linked into the program.

use std::sync::Arc;

use flexlite::conformance::{self, Outcome};
use flexlite::device::{Factory, Platform};
use flexlite::eager::{Context, ContextOptions};
use flexlite::{ErrorKind, Interpreter, Model, Options, Result, Tensor};
use flexlite_simulator::{Npu, Simulator};

fn with(platform: impl Platform + 'static) -> Options {
    let factory = Factory { platform: Arc::new(platform), priority: Factory::PLUGIN_PRIORITY };
    Options::default().threads(1).factory(factory)
}

fn npu(memory: u64) -> Options {
    with(Npu { memory }).device("NPU")
}

fn run(options: &Options, invokes: usize) -> Result<(Model, Tensor)> {
    let model = Model::open_with("../../../tests/models/small_int8_cnn.tflite", options)?;
    let mut interpreter = Interpreter::new(&model)?;
    interpreter.input_bytes_mut(0)?.iter_mut().zip(0u32..).for_each(|(x, n)| *x = (n * 37) as u8);
    (0..invokes).try_for_each(|_| interpreter.invoke())?;
    Ok((model, interpreter.output(0)?.clone()))
}

#[test]
fn both_conform() -> Result<()> {
    for (options, least) in [(with(Simulator), 200), (npu(1 << 20), 50)] {
        let report = conformance::run(&options)?;
        let passed = report.cases.iter().filter(|case| case.outcome == Outcome::Passed);
        assert!(report.passed() && passed.count() >= least, "{report}");
    }
    Ok(())
}

#[test]
fn the_npu_runs_a_network_as_one_partition_and_gets_its_weights_once() -> Result<()> {
    let (_, expected) = run(&Options::default(), 1)?;
    let sent = |invokes| {
        let (model, output) = run(&npu(1 << 20), invokes).unwrap();
        assert!(model.fallbacks().is_empty(), "{:?}", model.fallbacks());
        assert!(
            model.placements().iter().all(|it| it.partition == 0 && it.device.ends_with("NPU:0"))
        );
        assert_eq!(output.bytes(), expected.bytes());
        let input = model.inputs()[0].shape.iter().product::<usize>();
        model.devices()[0].description.copied.unwrap().to_device - (invokes * input) as u64
    };
    assert!(sent(1) > 0 && sent(1) == sent(5));
    Ok(())
}

#[test]
fn a_network_that_does_not_fit_is_an_error() {
    let error = run(&npu(1024), 1).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
}

#[test]
fn an_error_in_the_background_reaches_whoever_reads_the_result() -> Result<()> {
    let options = ContextOptions { is_asynchronous: true, ..Default::default() };
    let mut context = Context::new(&with(Simulator).context(options))?;
    let (one, zero) = (context.tensor(&[2], &[1i32, 1])?, context.tensor(&[2], &[1i32, 0])?);
    let quotient = context.call("FloorDiv", &[&one, &zero], &[])?;
    let spoilt = context.call("AddV2", &[&quotient, &one], &[])?;
    assert!(context.read(&spoilt).is_err() && context.read(&quotient).is_err());
    let sum = context.call("AddV2", &[&one, &zero], &[])?;
    assert_eq!(context.read(&sum)?.as_slice::<i32>()?, [2, 1]);
    Ok(())
}
