//! Plugins that work.

use std::fs;

use flexlite::eager::{Context, PlacementPolicy};
use flexlite::profile::Profile;
use flexlite::{ErrorKind, Interpreter, Model, Options, Result};

use crate::fixture::{Plugin, compile};
use crate::{CNN, assert_near, invoke, run};

fn on_cpu(name: &str) -> Plugin {
    Plugin::new(name, &compile("tests/plugins/probe.c".as_ref(), &["-DON_CPU"]))
}

/// The test model, with each use of one name changed to another of its length.
fn renamed(old: &str, new: &str, options: &Options) -> Result<Vec<f32>> {
    let mut bytes = fs::read(CNN).unwrap();
    while let Some(at) = bytes.windows(old.len()).position(|part| part == old.as_bytes()) {
        bytes[at..][..new.len()].copy_from_slice(new.as_bytes());
    }
    invoke(&mut Interpreter::new(&Model::from_bytes(bytes, options)?)?)
}

/// The ops that a plugin's kernels ran, each with its kernel.
fn kernels_run(interpreter: &mut Interpreter) -> Result<Vec<String>> {
    let mut profile = Profile::default();
    interpreter.invoke_profiled(&mut profile)?;
    let steps = profile.steps().iter().filter(|step| step.kernel.ends_with(".so"));
    Ok(steps.map(|step| format!("{} by {}", step.origin.op, step.kernel)).collect())
}

#[test]
fn a_model_runs_under_each_allocator_and_its_weights_cross_once() -> Result<()> {
    let expected = run(CNN, &Options::default())?;
    for (name, is_asynchronous) in
        [("simple", false), ("simple", true), ("best-fit", false), ("best-fit", true)]
    {
        let plugin = Plugin::probe(name);
        let model = Model::open_with(CNN, &plugin.options().asynchronous(is_asynchronous))?;
        let state = || model.devices().remove(0).description;
        let (weights, partitions) = (state().copied.unwrap().to_device, plugin.noted("optimized"));
        assert!(weights > 0 && partitions > 0);
        assert_eq!(state().allocator.unwrap().strategy.to_string(), name);
        let at_rest = state().allocator.unwrap().in_use;

        for _ in 0..2 {
            let mut interpreter = Interpreter::new(&model)?;
            (0..2)
                .try_for_each(|_| invoke(&mut interpreter).map(|it| assert_near(&it, &expected)))?;
        }
        assert_eq!(state().copied.unwrap().to_device, weights + model.traffic().to_device as u64);
        assert_eq!(
            (plugin.noted("optimized"), state().allocator.unwrap().in_use),
            (partitions, at_rest)
        );
    }
    Ok(())
}

#[test]
fn results_stay_on_the_device_and_are_waited_for_only_if_asked() -> Result<()> {
    for (is_asynchronous, waits) in [(false, 4), (true, 1)] {
        let plugin = Plugin::probe("count-waits");
        let mut context = Context::new(&plugin.options().asynchronous(is_asynchronous))?;
        let mut x = context.tensor(&[2], &[1f32, -2.0])?;
        for op in ["Neg", "Relu", "Neg"] {
            x = context.call(op, &[&x], &[])?;
        }
        assert_eq!(context.read(&x)?.as_slice::<f32>()?, [0.0, -2.0]);
        let traffic = context.traffic();
        assert_eq!((traffic.to_device, traffic.to_host, plugin.noted("wait")), (8, 8, waits));
    }
    Ok(())
}

#[test]
fn a_kernel_overwrites_only_what_nothing_else_needs() -> Result<()> {
    let plugin = Plugin::probe("count-forwards");
    let mut context = Context::new(&plugin.options().asynchronous(true))?;
    let x = context.tensor(&[1], &[3f32])?;
    let negated = context.call("Neg", &[&x], &[])?;
    let again = context.call("Neg", &[&negated], &[])?;
    assert_eq!(
        (context.read(&negated)?.scalar(), context.read(&again)?.scalar()),
        (Ok(-3f32), Ok(3f32))
    );
    assert_eq!(plugin.noted("forwarded"), 0);

    assert_near(&run(CNN, &plugin.options())?, &run(CNN, &Options::default())?);
    assert!(plugin.noted("forwarded") > 0);
    Ok(())
}

#[test]
fn kernels_are_chosen_by_type_and_priority() -> Result<()> {
    for (plugin, device) in [(Plugin::probe("plain"), "PROBE:0"), (on_cpu("plain"), "CPU:0")] {
        let mut context = Context::new(&plugin.options())?;
        let floats = context.tensor(&[2], &[0f32, -2.0])?;
        for (op, expected) in [("Abs", [0.0, 2.0]), ("Cos", [1.0, 2f32.cos()])] {
            let result = context.call(op, &[&floats], &[])?;
            assert!(result.device().unwrap().ends_with(device));
            assert_near(context.read(&result)?.as_slice()?, &expected);
        }
        let (integer, empty) = (context.scalar(-7)?, context.tensor::<f32>(&[0, 3], &[])?);
        let (integer, empty) =
            (context.call("Abs", &[&integer], &[])?, context.call("Abs", &[&empty], &[])?);
        assert!(integer.device().unwrap().ends_with("CPU:0"));
        assert_eq!(
            (context.read(&integer)?.scalar(), context.read(&empty)?.shape()),
            (Ok(7), &[0, 3][..])
        );

        let sizes = context.tensor(&[2], &[2, 1])?;
        let column = context.call("Reshape", &[&floats, &sizes], &[])?;
        let column = context.read(&column)?;
        assert_eq!((column.shape(), column.as_slice()?), (&[2, 1][..], &[0f32, -2.0][..]));
        assert!(context.traffic().to_device <= 8, "the sizes stay on the host");
    }
    Ok(())
}

#[test]
fn a_plugins_own_ops_run_eagerly_and_in_models() -> Result<()> {
    for plugin in [Plugin::probe("plain"), on_cpu("plain")] {
        let mut context = Context::new(&plugin.options())?;
        let zero = context.scalar(0f32)?;
        let scaled = context.call("ProbeOp", &[&zero], &[("factor", 6f32.into())])?;
        assert_eq!(context.read(&scaled)?.scalar(), Ok(3f32));

        let text = context.strings(&[], &["attributes:"])?;
        let echo = context.call("ProbeEcho", &[&text], &[("sizes", [7, 8, 9].into())])?;
        let expected = &b"attributes: plu 2 3 bc -1 2 -1 9 1 19"[..];
        assert_eq!(context.read(&echo)?.strings()?.get(0), Some(expected));

        let output = renamed("FlexSigmoid", "FlexProbeOp", &plugin.options())?;
        assert_near(&output, &run(CNN, &Options::default())?);
    }
    Ok(())
}

#[test]
fn an_optimizer_leads_to_kernels_on_the_cpu() -> Result<()> {
    let plugin = on_cpu("rewrite");
    let mut interpreter = Interpreter::new(&Model::open_with(CNN, &plugin.options())?)?;
    assert_near(&invoke(&mut interpreter)?, &run(CNN, &Options::default())?);
    assert_eq!(kernels_run(&mut interpreter)?, ["FlexSigmoid by ProbeOp of rewrite.so"]);
    assert_eq!((plugin.noted("optimized"), interpreter.model().traffic()), (1, Default::default()));
    Ok(())
}

#[test]
fn ops_with_effects_keep_their_order_through_an_optimizer() -> Result<()> {
    let plugin = on_cpu("plain");
    for model in
        ["tests/models/tf1_tensor_array_rnn.tflite", "tests/models/micro_lstm_gesture.tflite"]
    {
        assert_near(&run(model, &plugin.options())?, &run(model, &Options::default())?);
    }
    assert!(plugin.noted("optimized") > 2);
    Ok(())
}

#[test]
fn what_an_optimizer_leaves_without_a_kernel_runs_on_the_cpu() -> Result<()> {
    let plugin = Plugin::probe("leave-for-cpu");
    let expected = renamed("\x08\0\0\0FlexRelu\0", "\x08\0\0\0FlexTanh\0", &Options::default())?;
    assert_ne!(expected, run(CNN, &Options::default())?);
    assert_near(&run(CNN, &plugin.options())?, &expected);
    Ok(())
}

#[test]
fn several_plugins_work_together() -> Result<()> {
    let (first, second) =
        (Plugin::probe("plain"), Plugin::probe("other-name other-type other-kernels"));
    let options = first.options().plugins(second.path.parent().unwrap()).plugins(&first.path);
    let floor = |options: &Options| {
        let mut context = Context::new(options)?;
        let x = context.scalar(-5.5f32)?;
        let x = context.call("Abs", &[&x], &[])?;
        let x = context.call("Floor", &[&x], &[])?;
        assert!(x.device().unwrap().ends_with("OTHER:0"));
        Ok((context.read(&x)?.scalar::<f32>()?, context.traffic().to_device))
    };
    assert_eq!(floor(&options), Ok((5.0, 8)));
    let refused: Result<_> = floor(&options.placement(PlacementPolicy::Explicit));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Forbidden);
    Ok(())
}

#[test]
fn the_drivers_memory_streams_and_peer_copies_conform() -> Result<()> {
    let plugin = Plugin::probe("best-fit other-kernels");
    let report = flexlite::conformance::run(&plugin.options())?;
    assert!(report.passed(), "{report}");
    assert!(report.to_string().contains("ok       copies: between devices"), "{report}");
    Ok(())
}

#[test]
fn running_out_of_device_memory_is_an_error_that_passes() -> Result<()> {
    for name in ["simple", "best-fit"] {
        let plugin = Plugin::probe(name);
        let mut context = Context::new(&plugin.options().asynchronous(true))?;
        let large = context.tensor(&[200_000], &vec![1f32; 200_000])?;
        let error = context.call("Neg", &[&large], &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert!(error.to_string().contains("no room for 800000 bytes"), "{error}");
        drop(large);
        // Together these are many times the memory, and nothing reads them.
        for count in (50_000..50_040).rev() {
            let x = context.tensor(&[count], &vec![1f32; count])?;
            context.call("Neg", &[&x], &[])?;
        }
    }
    Ok(())
}

#[test]
fn builtins_are_offered_only_to_a_named_device() -> Result<()> {
    let (plugin, path) = (Plugin::probe("plain"), "tests/models/shared_weights.tflite");
    assert!(Model::open_with(path, &plugin.options())?.placements().is_empty());
    let model = Model::open_with(path, &plugin.options().device("PROBE"))?;
    let reason = model.fallbacks()[0].reason.to_string();
    assert!(reason.contains("the plugin has no kernel for MatMul"), "{reason}");
    Ok(())
}
