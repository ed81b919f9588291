//! The figures of `bench`, as text and as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::timing::Times;
use super::{HostArguments, Workload};
use crate::catalog::DeviceInfo;
use crate::cli::report::{self, Report};
use crate::profile::{Profile, StepTime};
use crate::{Interpreter, Model};

pub struct Measurement {
    init: Duration,
    times: Times,
    profile: Option<Profile>,
    peak_memory: Option<u64>,
    copies: Copies,
}

/// What has crossed between the host and devices.
struct Copies {
    /// Bytes to devices.
    at_load: u64,
    /// As [`crossed`] counts.
    per_run: [u64; 3],
}

/// The bytes copied to devices and to the host so far, and the tensors copied between devices.
pub fn crossed(model: &Model) -> [u64; 3] {
    let (traffic, devices) = (model.traffic(), model.devices());
    // A driver's own counts include weights, which the context does not see.
    let counts = || devices.iter().filter_map(|device| device.description.copied);
    [
        counts().map(|copied| copied.to_device).sum::<u64>().max(traffic.to_device as u64),
        counts().map(|copied| copied.to_host).sum::<u64>().max(traffic.to_host as u64),
        traffic.peer_copies as u64,
    ]
}

/// `None` on systems with no `/proc`.
fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024)
}

/// Each open device other than the CPU, with how many ops and partitions it has.
fn shares(model: &Model) -> impl Iterator<Item = (DeviceInfo, usize, usize)> {
    model.devices().into_iter().filter(|device| device.device_type != "CPU").map(|device| {
        let own = model.placements().iter().filter(|placed| placed.device == device.name);
        let partitions = BTreeSet::from_iter(own.clone().map(|placed| placed.partition)).len();
        let ops = own.count();
        (device, ops, partitions)
    })
}

pub fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

impl Measurement {
    pub fn take(workload: &mut Workload, arguments: &HostArguments) -> Result<Self> {
        let HostArguments { common, pace, .. } = arguments;
        let at_load = crossed(workload.interpreter.model());
        pace.warm_up(common.warmup, &mut || workload.run(None))?;
        let before = crossed(workload.interpreter.model());
        let times = pace.time(common.runs, &mut || workload.run(None))?;
        let after = crossed(workload.interpreter.model());
        let per_run = [0, 1, 2].map(|at| (after[at] - before[at]) / times.count as u64);
        let copies = Copies { at_load: at_load[0], per_run };
        let peak_memory = peak_resident_bytes();
        let mut profile = common.profile.then(Profile::default);
        if let Some(profile) = &mut profile {
            (0..times.count).try_for_each(|_| workload.run(Some(profile)))?;
        }
        Ok(Self { init: workload.init, times, profile, peak_memory, copies })
    }

    pub fn runs(&self) -> usize {
        self.times.count
    }

    fn percentile(&self, percent: usize) -> f64 {
        microseconds(self.times.percentile(percent))
    }

    fn per_invoke(&self, total: Duration) -> f64 {
        microseconds(total) / self.runs() as f64
    }

    pub fn json(&self, interpreter: &Interpreter) -> Value {
        let model = interpreter.model();
        let mut object = json!({
            "median_us": self.percentile(50),
            "mean_us": self.per_invoke(self.times.total),
            "min_us": microseconds(self.times.least),
            "p10_us": self.percentile(10),
            "p90_us": self.percentile(90),
            "max_us": microseconds(self.times.most),
            "init_us": microseconds(self.init),
            "runs": self.runs(),
            "threads": model.threads(),
            "kernels": model.kernels().name(),
            "target": env!("FLEXLITE_TARGET"),
            "opt_level": env!("FLEXLITE_OPT_LEVEL"),
            "peak_rss_bytes": self.peak_memory,
            "weight_bytes": model.weight_bytes(),
            "arena_bytes": interpreter.memory_use().arena_bytes,
            "interpreter_bytes": interpreter.memory_use().total_bytes,
            "devices": Vec::from_iter(shares(model).map(|(device, ops, partitions)| json!({
                "name": device.name, "hardware": device.description.name,
                "is_software": device.description.is_software, "ops": ops, "partitions": partitions,
            }))),
            "ops_left_on_cpu": model.fallbacks().len(),
            "copies": {
                "load_to_device_bytes": self.copies.at_load,
                "to_device_bytes": self.copies.per_run[0],
                "to_host_bytes": self.copies.per_run[1],
                "between_devices": self.copies.per_run[2],
            },
        });
        if let Some(profile) = &self.profile {
            let describe = |StepTime { origin, kernel, shape, calls, time }: &StepTime| {
                json!({
                    "subgraph": origin.subgraph, "node": origin.node, "op": *origin.op,
                    "kernel": kernel, "shape": shape,
                    "calls": *calls as f64 / self.runs() as f64,
                    "time_us": self.per_invoke(*time),
                })
            };
            object["steps"] = profile.steps().iter().map(describe).collect();
        }
        object
    }

    pub fn report(&self, interpreter: &Interpreter) -> Report {
        let (model, mut report) = (interpreter.model(), Report::default());
        let [median, slow] = [50, 90].map(|percent| self.percentile(percent));
        let (runs, least) = (self.runs(), microseconds(self.times.least));
        let peak = self.peak_memory.map_or("unknown".into(), report::bytes);
        let weights = report::bytes(model.weight_bytes() as u64);
        let arena = report::bytes(interpreter.memory_use().arena_bytes as u64);
        report.line(format!(
            "invoke   {median:.1} us (median of {runs}; least {least:.1}, 90% under {slow:.1})"
        ));
        report.line(format!("load     {:.1} us", microseconds(self.init)));
        report.line(format!("memory   {peak} at peak (weights {weights}, arena {arena})"));
        if let Copies { at_load, per_run: [to, from, _] } = self.copies
            && at_load + to + from > 0
        {
            let [at_load, to, from] = [at_load, to, from].map(report::bytes);
            report.line(format!(
                "copies   {at_load} at load; each invoke, {to} to devices and {from} back"
            ));
        }
        report.line(format!("kernels  {}", model.kernels().name()));
        report.line(format!("threads  {}", model.threads()));
        for (DeviceInfo { device_type, description, .. }, ops, partitions) in shares(model) {
            let label = if description.is_software { " (software)" } else { "" };
            report.line(format!("device   {device_type} {}{label}", description.name));
            let left = model.fallbacks().len();
            report.line(format!(
                "         ops {ops}, partitions {partitions}, left on the CPU {left}"
            ));
        }
        if let Some(profile) = &self.profile {
            self.report_steps(profile.steps(), &mut report);
        }
        report
    }

    fn report_steps(&self, steps: &[StepTime], report: &mut Report) {
        let total = microseconds(steps.iter().map(|step| step.time).sum()).max(f64::MIN_POSITIVE);
        let row = |time, rest: &[String]| {
            let share = 100.0 * microseconds(time) / total;
            [&[format!("{:.1} us", self.per_invoke(time)), format!("{share:.1}%")], rest].concat()
        };
        let step_row = |step: &StepTime| {
            row(
                step.time,
                &[step.origin.to_string(), format!("{:?}", step.shape), step.kernel.clone()],
            )
        };
        report.section("Time per step", steps.iter().map(step_row));

        let mut by_op = BTreeMap::<&str, Duration>::new();
        steps.iter().for_each(|step| *by_op.entry(&step.origin.op).or_default() += step.time);
        let mut by_op = Vec::from_iter(by_op);
        flexlite_runtime::sort::by_key(&mut by_op, |&(_, time)| std::cmp::Reverse(time));
        report.section("Time per op", by_op.into_iter().map(|(op, time)| row(time, &[op.into()])));
    }
}
