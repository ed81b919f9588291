//! A bad plugin gets an error that names its file and the cause.

use std::fs;

use flexlite::eager::Context;
use flexlite::profile::Trace;
use flexlite::{Error, Interpreter, Model, Options};

use crate::fixture::{Plugin, compile};
use crate::{CNN, assert_near, run};

#[track_caller]
fn assert_names(error: Error, plugin: &Plugin, cause: &str) {
    let (message, file) = (error.to_string(), format!("{}: ", plugin.path.display()));
    let after = message.split_once(&file).map(|(_, after)| after);
    assert!(after.is_some_and(|after| after.starts_with(cause)), "{message:?} lacks {cause:?}");
}

fn from_source(source: &str) -> Plugin {
    let file = Plugin::new("source", source.as_bytes());
    let path = file.path.with_extension("c");
    fs::rename(&file.path, &path).unwrap();
    Plugin::new("library", &compile(&path, &[]))
}

#[test]
fn libraries_that_cannot_load() {
    let needing =
        |name: &str| from_source(&format!("void {name}(); void TF_InitKernel() {{ {name}(); }}"));
    let rows = [
        (Plugin::new("text", &[b'x'; 100]), "it cannot be loaded: invalid ELF header"),
        (from_source("int answer = 42;"), "it has no entry point"),
        (
            needing("TF_Later"),
            "it cannot be loaded: undefined symbol: TF_Later; flexlite does not have",
        ),
        (
            needing("_ZN10tensorflow5OpDefD1Ev"),
            "it cannot be loaded: undefined symbol: _ZN10tensorflow5OpDefD1Ev; it uses TensorFlow's C++",
        ),
    ];
    for (plugin, cause) in rows {
        assert_names(flexlite::catalog::devices(&plugin.options()).unwrap_err(), &plugin, cause);
    }
}

#[test]
fn a_failed_start_leaves_nothing_registered() {
    let rows = [
        ("init-fails", 0, "SE_InitPlugin: no power\\u{1b}[2J"),
        ("zero-size", 0, "SE_InitPlugin: the struct_size of SP_Platform is 0"),
        ("no-name", 1, "SE_InitPlugin: the platform has no name"),
        ("no-allocate", 1, "SE_InitPlugin: the callback allocate is missing"),
        ("short-struct", 1, "SE_InitPlugin: the callback memcpy_htod is missing"),
        ("no-compute", 1, "TF_InitKernel: its Neg kernel has no compute function"),
        (
            "bad-spec",
            1,
            "TF_InitKernel: op ProbeOp: spec \"factor: float = much\": much is no float",
        ),
        ("stock-op", 1, "TF_InitKernel: op Erf is defined already"),
        ("graph-entry-fails", 1, "TF_InitGraph: no power"),
        ("no-optimize", 1, "TF_InitGraph: the callback optimize_func is missing"),
        ("no-stop", 1, "TF_InitProfiler: the callback stop is missing"),
        ("lower-case", 0, "platform PROBING: device type \"probe\" is not capital letters"),
        ("negative-count", 0, "it has -1 devices"),
        ("device-fails", 0, "create_device: no power"),
    ];
    for (name, destroyed, cause) in rows {
        let plugin = Plugin::probe(name);
        for _ in 0..2 {
            assert_names(
                flexlite::catalog::devices(&plugin.options()).unwrap_err(),
                &plugin,
                cause,
            );
        }
        assert_eq!(plugin.noted("destroyed"), destroyed, "{name}");
    }
    // It has the same platform, ops and kernels as all of those.
    let (good, expected) = (Plugin::probe("plain"), run(CNN, &Options::default()).unwrap());
    assert_near(&run(CNN, &good.options()).unwrap(), &expected);
}

#[test]
fn plugins_that_conflict() {
    let first = Plugin::probe("cpu-optimizer");
    let rows = [
        ("other-type", "platform PROBING"),
        ("other-name", "device type PROBE"),
        ("other-name other-type cpu-optimizer", "an optimizer for CPU"),
        ("other-name other-type", "op ProbeOp"),
    ];
    for (name, what) in rows {
        let second = Plugin::probe(name);
        let error = flexlite::catalog::devices(&first.options().plugins(&second.path)).unwrap_err();
        let cause = format!("{what} is registered already, by {}", first.path.display());
        assert_names(error, &second, &cause);
        let devices = flexlite::catalog::devices(&second.options()).unwrap();
        // The machine may have a GPU as well.
        assert_eq!(devices.iter().filter(|device| device.device_type != "GPU").count(), 3);
    }
}

#[test]
fn kernels_that_fail_leave_the_context_working() {
    let plugin = Plugin::probe("plain");
    let mut context = Context::new(&plugin.options()).unwrap();
    let x = context.scalar(2f32).unwrap();
    let rows = [
        ("Exp", "too hot"),
        ("Log", "its kernel did not set output 0"),
        ("Sin", "its kernel did not set output 0: output 0 must be float32, not int32"),
        ("Tan", "its kernel did not set output 0: size -3 is not between"),
        ("Sqrt", "Sqrt has no attribute absent"),
        ("Square", "its Square kernel ties at priority 0"),
        ("Erf", "its kernel keeps nothing on the host, but the op has no such argument"),
    ];
    for (op, cause) in rows {
        assert_names(context.call(op, &[&x], &[]).unwrap_err(), &plugin, cause);
        let negated = context.call("Neg", &[&x], &[]).unwrap();
        assert_eq!(context.read(&negated).unwrap().scalar(), Ok(-2f32));
    }
}

#[test]
fn streams_and_optimizers_that_fail() {
    let malformed = |cause| format!("its optimizer: it gave a malformed graph: {cause}");
    let rows = [
        ("copy-fails", "memcpy_htod: no power".into()),
        ("wait-fails", "block_host_for_event: no power".into()),
        ("optimizer-fails", "its optimizer: no power".into()),
        ("no-graph", "its optimizer: it gave no graph".into()),
        ("garbage-graph", malformed("failed to decode")),
        ("unknown-op", malformed("node Relu_1 (Nope): the op has no definition")),
        ("lost-node", malformed("node nobody0 is missing")),
        ("cycle", malformed("it has a cycle")),
        ("twice", malformed("two nodes are named Identity_")),
    ];
    for (name, cause) in rows {
        let plugin = Plugin::probe(name);
        assert_names(run(CNN, &plugin.options()).unwrap_err(), &plugin, &cause);
    }
}

#[test]
fn profiles_that_are_malformed() {
    let rows = [
        ("garbage-profile", "its profiler: it gave a malformed profile: failed to decode"),
        ("nameless-event", "its profiler: it gave a malformed profile: event 2 has no metadata"),
        ("huge-profile", "its profiler: its profile has "),
    ];
    for (name, cause) in rows {
        let plugin = Plugin::probe(name);
        let model = Model::open_with(CNN, &plugin.options()).unwrap();
        let mut trace = Trace::start(&model).unwrap();
        Interpreter::new(&model).unwrap().invoke_profiled(trace.profile()).unwrap();
        assert_names(trace.finish().unwrap_err(), &plugin, cause);
    }
}
