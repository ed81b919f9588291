//! What a child process does.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use flexlite_report::{Trial, send, send_output};
use serde_json::{Value, json};

use crate::catalog::DeviceInfo;
use crate::cli::bench::{HostArguments, Measurement, Workload, crossed, microseconds};
use crate::cli::engine::Engine;
use crate::runtime::Origin;
use crate::{Interpreter, Model, Options};

/// A driver may know any number of devices, but nobody waits for more than these.
const MOST_DEVICES: usize = 64;

pub fn carry_out(trial: &Trial, arguments: &HostArguments, plugins: &[PathBuf]) -> Result<()> {
    let common = &arguments.common;
    let options = || options(trial, common.engine.clone(), plugins);
    if *trial == Trial::List {
        return list(&options()?);
    }
    time(Workload::new(common, &|| common.subject.open_with(options()?))?, arguments)
}

fn options(trial: &Trial, mut engine: Engine, plugins: &[PathBuf]) -> Result<Options> {
    engine.plugins = plugins.into();
    engine.device = match trial {
        Trial::Device(name) => Some(name.clone()),
        Trial::Runtime if plugins.is_empty() => None,
        _ => Some("CPU".into()),
    };
    let mut options = engine.options()?.printer(|_, _| {});
    options.context.offers_builtins = *trial != Trial::Runtime;
    options.context.cpu_takes_builtins = *trial == Trial::Delegate;
    Ok(options)
}

/// Sends each platform's type, with its number of devices or why that is not known.
fn list(options: &Options) -> Result<()> {
    for platform in options.registry()?.factories().iter().map(|factory| &factory.platform) {
        let (kind, file) = (platform.device_type(), platform.file());
        if kind != "CPU" && file.is_none() == options.plugins.is_empty() {
            let mut found =
                json!({ "type": kind, "file": file.and_then(|it| it.rsplit('/').next()) });
            match platform.device_count() {
                Ok(count) => found["count"] = count.min(MOST_DEVICES).into(),
                Err(error) => found["error"] = error.to_string().into(),
            }
            send(&found, &[])?;
        }
    }
    Ok(())
}

/// Sends the outputs of the first run, which start from the same state everywhere, then the figures.
fn time(mut workload: Workload, arguments: &HostArguments) -> Result<()> {
    let (model, mut first) = (workload.interpreter.model().clone(), Duration::ZERO);
    for turn in 0..workload.turns.len() {
        let start = Instant::now();
        workload.invoke(turn, None)?;
        first += start.elapsed();
        send_outputs(&workload.interpreter)?;
    }
    let [sent, ..] = crossed(&model);
    let mut figures = Measurement::take(&mut workload, arguments)?.json(&workload.interpreter);
    figures["first_invoke_us"] = microseconds(first).into();
    figures["sent_by_then"] = sent.into();
    figures["device"] =
        device(&model).map_or(Value::Null, |DeviceInfo { name, description, .. }| {
            json!({
                "name": name, "hardware": description.name, "is_software": description.is_software,
                "peak_bytes": description.allocator.map(|allocator| allocator.peak_reserved),
            })
        });
    let about = |origin: &Origin, what: String| json!([origin.subgraph, origin.node, what]);
    let placements = model.placements();
    figures["placements"] =
        placements.iter().map(|it| about(&it.origin, it.device.clone())).collect();
    figures["fallbacks"] =
        model.fallbacks().iter().map(|it| about(&it.origin, it.reason.to_string())).collect();
    figures["partitions"] = partitions(&model).into();
    Ok(send(&figures, &[])?)
}

fn send_outputs(interpreter: &Interpreter) -> Result<()> {
    for (position, port) in interpreter.outputs().iter().enumerate() {
        send_output(&port.name, interpreter.output(position)?)?;
    }
    Ok(())
}

/// The device under trial, if it is not the CPU.
fn device(model: &Model) -> Option<DeviceInfo> {
    model.devices().into_iter().find(|device| device.device_type != "CPU")
}

/// How many partitions the device under trial runs, or else the delegate's CPU.
fn partitions(model: &Model) -> usize {
    let device = device(model);
    let mut numbers = std::collections::BTreeSet::new();
    for placed in model.placements() {
        if device.as_ref().is_none_or(|device| device.name == placed.device) {
            numbers.insert(placed.partition);
        }
    }
    numbers.len()
}
