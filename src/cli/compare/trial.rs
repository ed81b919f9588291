//! What a child process does.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::child::send;
use crate::cli::bench::{Arguments, Workload, microseconds};
use crate::cli::engine::Engine;
use crate::{DeviceInfo, Interpreter, Model, Options, Origin};

/// A driver may know any number of devices, but nobody waits for more than these.
const MOST_DEVICES: usize = 64;

pub enum Trial {
    /// Counts the devices of the built-in drivers, or of the plugins.
    List { plugins: bool },
    /// Times the model as it runs with no device: only Flex ops go through the delegate.
    Runtime,
    /// Times it with builtin ops on the delegate's CPU device too.
    Delegate,
    /// Times it as `--device` would. Plugins are loaded only if it may be theirs.
    Device { name: String, plugins: bool },
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List { plugins } => write!(f, "list {plugins}"),
            Self::Runtime => f.write_str("runtime"),
            Self::Delegate => f.write_str("delegate"),
            Self::Device { name, plugins } => write!(f, "device {plugins} {name}"),
        }
    }
}

impl Trial {
    pub fn parse(text: &str) -> Result<Self> {
        let mut words = text.splitn(3, ' ');
        let (kind, plugins) = (words.next(), words.next() == Some("true"));
        Ok(match (kind, words.next()) {
            (Some("list"), _) => Self::List { plugins },
            (Some("runtime"), _) => Self::Runtime,
            (Some("delegate"), _) => Self::Delegate,
            (Some("device"), Some(name)) => Self::Device { name: name.into(), plugins },
            _ => bail!("there is no trial {text:?}"),
        })
    }

    pub fn carry_out(&self, arguments: &Arguments) -> Result<()> {
        let options = || self.options(&arguments.engine);
        match *self {
            Self::List { plugins } => list(&options()?, plugins),
            _ => time(
                Workload::new(arguments, &|| arguments.subject.open_with(options()?))?,
                arguments,
            ),
        }
    }

    fn options(&self, engine: &Engine) -> Result<Options> {
        let mut engine = engine.clone();
        engine.device = match self {
            Self::Device { name, .. } => Some(name.clone()),
            Self::Delegate => Some("CPU".into()),
            _ => None,
        };
        if !matches!(self, Self::List { plugins: true } | Self::Device { plugins: true, .. }) {
            engine.plugins.clear();
        }
        let mut options = engine.options()?.printer(|_, _| {});
        options.context.cpu_takes_builtins = matches!(self, Self::Delegate);
        Ok(options)
    }
}

/// Sends each platform's type, with its number of devices or why that is not known.
fn list(options: &Options, plugins: bool) -> Result<()> {
    for platform in options.registry()?.factories().iter().map(|factory| &factory.platform) {
        let kind = platform.device_type();
        if kind != "CPU" && platform.file().is_some() == plugins {
            let found = match platform.device_count() {
                Ok(count) => json!({ "type": kind, "count": count.min(MOST_DEVICES) }),
                Err(error) => json!({ "type": kind, "error": error.to_string() }),
            };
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
    let before = copied(&model);
    let measurement = workload.measure(arguments)?;
    let (after, runs) = (copied(&model), (arguments.warmup + measurement.times.len()) as u64);
    let [to_device, to_host] = [0, 1].map(|way| after[way].saturating_sub(before[way]) / runs);

    let mut figures = measurement.json(&workload.interpreter);
    figures["first_invoke_us"] = microseconds(first).into();
    figures["to_device_once_bytes"] = before[0].saturating_sub(to_device).into();
    figures["to_device_bytes"] = to_device.into();
    figures["to_host_bytes"] = to_host.into();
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

/// The bytes to the device and to the host so far. Only its driver sees the weights go.
fn copied(model: &Model) -> [u64; 2] {
    let traffic = model.traffic();
    let by_driver = device(model).and_then(|device| device.description.copied);
    by_driver
        .map_or([traffic.to_device as u64, traffic.to_host as u64], |it| [it.to_device, it.to_host])
}
