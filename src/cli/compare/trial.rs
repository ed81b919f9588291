//! What a child process does.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::child::send;
use super::remove;
use crate::cli::bench::{Arguments, Workload, crossed, microseconds};
use crate::cli::engine::Engine;
use crate::{DeviceInfo, Interpreter, Model, Options, Origin};

/// A driver may know any number of devices, but nobody waits for more than these.
const MOST_DEVICES: usize = 64;

#[derive(PartialEq, Eq)]
pub enum Trial {
    /// Counts the devices of the plugins, or if there are none, of the built-in drivers.
    List,
    /// Times the model as it runs with no device: only Flex ops go through the delegate.
    Runtime,
    /// Times it with builtin ops on the delegate's CPU device too.
    Delegate,
    /// Times it as `--device` would.
    Device(String),
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List => f.write_str("list"),
            Self::Runtime => f.write_str("runtime"),
            Self::Delegate => f.write_str("delegate"),
            Self::Device(name) => write!(f, "device {name}"),
        }
    }
}

impl Trial {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(match text.split_once(' ').unwrap_or((text, "")) {
            ("list", _) => Self::List,
            ("runtime", _) => Self::Runtime,
            ("delegate", _) => Self::Delegate,
            ("device", name) => Self::Device(name.into()),
            _ => bail!("there is no trial {text:?}"),
        })
    }

    pub fn carry_out(&self, arguments: &Arguments, plugins: &[PathBuf]) -> Result<()> {
        let options = || self.options(arguments.engine.clone(), plugins);
        if *self == Self::List {
            return list(&options()?);
        }
        time(Workload::new(arguments, &|| arguments.subject.open_with(options()?))?, arguments)
    }

    fn options(&self, mut engine: Engine, plugins: &[PathBuf]) -> Result<Options> {
        engine.plugins = plugins.into();
        engine.device = match self {
            Self::Device(name) => Some(name.clone()),
            Self::Runtime if plugins.is_empty() => None,
            _ => Some("CPU".into()),
        };
        let mut options = engine.options()?.printer(|_, _| {});
        options.context.offers_builtins = *self != Self::Runtime;
        options.context.cpu_takes_builtins = *self == Self::Delegate;
        Ok(options)
    }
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
fn time(mut workload: Workload, arguments: &Arguments) -> Result<()> {
    let (model, mut first) = (workload.interpreter.model().clone(), Duration::ZERO);
    for turn in 0..workload.turns.len() {
        let start = Instant::now();
        workload.invoke(turn, None)?;
        first += start.elapsed();
        send_outputs(&workload.interpreter)?;
    }
    let [sent, ..] = crossed(&model);
    let mut figures = workload.measure(arguments)?.json(&workload.interpreter);
    figures["first_invoke_us"] = microseconds(first).into();
    // A driver may send weights with the first invoke, which `bench` does not count as loading.
    let copies = remove(&mut figures, "copies");
    let each_time = copies["to_device_bytes"].as_u64().unwrap_or(0);
    figures["to_device_once_bytes"] = sent.saturating_sub(each_time).into();
    for key in ["to_device_bytes", "to_host_bytes"] {
        figures[key] = copies[key].clone();
    }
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
        let value = interpreter.output(position)?;
        let header =
            json!({ "name": port.name, "type": value.element() as i32, "shape": value.shape() });
        send(&header, value.bytes())?;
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
