//! `flexlite bench`: how long a model takes to load and to invoke.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::engine::{Engine, Subject, positive, warn_of_copies};
use super::inputs::{self, InputFile};
use super::report::{self, Report, print_json};
use crate::catalog::DeviceInfo;
use crate::profile::{Profile, StepTime, Trace};
use crate::{ElementType, Interpreter, Model, Tensor};

/// Without `--runs`, a model is timed for this long, and at least this often.
const USUAL_TIME: Duration = Duration::from_secs(1);
const FEWEST_RUNS: usize = 5;
/// A trace has at most this many runs.
const TRACED_RUNS: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub subject: Subject,
    /// .npy files for inputs, by name or in order [default: noise, or zeros for indices]
    #[arg(long, short, value_name = "[NAME=]FILE", num_args = 1..)]
    pub input: Vec<PathBuf>,
    /// Cut the input files into this many sets: a run then sets and invokes each in turn
    #[arg(long, value_name = "N", value_parser = positive(), requires = "input")]
    turns: Option<usize>,
    /// Timed invokes [default: as many as take a second]
    #[arg(long, value_name = "N", value_parser = positive())]
    pub runs: Option<usize>,
    /// Invokes before the timed ones
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub warmup: usize,
    /// Also time each step, in as many further invokes
    #[arg(long)]
    pub profile: bool,
    /// Also write when each step ran, and what the devices did, as JSON for ui.perfetto.dev
    #[arg(long, value_name = "FILE", conflicts_with = "compare")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    pub comparing: super::compare::Flags,
    #[command(flatten)]
    pub engine: Engine,
}

pub struct Measurement {
    init: Duration,
    /// In ascending order.
    pub times: Vec<Duration>,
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

/// A model that is ready to be timed, with its inputs.
pub struct Workload {
    pub interpreter: Interpreter,
    /// For each invoke of a run, the inputs to set first.
    pub turns: Vec<Vec<(usize, Tensor)>>,
    init: Duration,
}

pub fn main(arguments: &Arguments, json: bool) -> Result<()> {
    let mut workload = Workload::new(arguments, &|| arguments.subject.open(&arguments.engine))?;
    let measurement = workload.measure(arguments)?;
    if let Some(path) = &arguments.trace {
        let mut trace = Trace::start(workload.interpreter.model())?;
        let runs = measurement.times.len().min(TRACED_RUNS);
        (0..runs).try_for_each(|_| workload.run(Some(trace.profile())))?;
        super::trace::write(&trace.finish()?, path).with_context(|| path.display().to_string())?;
    }
    warn_of_copies(workload.interpreter.model());
    match json {
        true => Ok(print_json(&measurement.json(&workload.interpreter))?),
        false => Ok(measurement.report(&workload.interpreter).print()?),
    }
}

impl Workload {
    pub fn new(arguments: &Arguments, open: &dyn Fn() -> Result<Interpreter>) -> Result<Self> {
        let files = arguments.input.iter().map(|argument| InputFile::read(argument));
        let files = files.collect::<Result<Vec<_>>>()?;

        let count = arguments.turns.unwrap_or(1);
        ensure!(
            files.len().is_multiple_of(count),
            "{} input files do not make {count} sets",
            files.len()
        );
        let mut sets = files.chunks((files.len() / count).max(1));

        let start = Instant::now();
        let mut interpreter = open()?;
        let first = set_inputs(&mut interpreter, sets.next().unwrap_or_default())?;
        interpreter.prepare()?;
        let init = start.elapsed();

        for position in 0..interpreter.inputs().len() {
            if first.iter().all(|&(given, _)| given != position) {
                fill_with_noise(&mut interpreter, position)?;
            }
        }
        let mut turns = vec![if arguments.turns.is_some() { first } else { Vec::new() }];
        for files in sets {
            turns.push(set_inputs(&mut interpreter, files)?);
        }
        Ok(Self { interpreter, turns, init })
    }

    pub fn invoke(&mut self, turn: usize, profile: Option<&mut Profile>) -> crate::Result<()> {
        for (position, value) in &self.turns[turn] {
            self.interpreter.set_input(*position, value.clone())?;
        }
        match profile {
            Some(profile) => self.interpreter.invoke_profiled(profile),
            None => self.interpreter.invoke(),
        }
    }

    fn run(&mut self, mut profile: Option<&mut Profile>) -> crate::Result<()> {
        (0..self.turns.len()).try_for_each(|turn| self.invoke(turn, profile.as_deref_mut()))
    }

    pub fn measure(&mut self, arguments: &Arguments) -> Result<Measurement> {
        let at_load = crossed(self.interpreter.model());
        (0..arguments.warmup).try_for_each(|_| self.run(None))?;
        let before = crossed(self.interpreter.model());
        let times = time_runs(|| self.run(None), arguments.runs)?;
        let after = crossed(self.interpreter.model());
        let per_run = [0, 1, 2].map(|at| (after[at] - before[at]) / times.len() as u64);
        let copies = Copies { at_load: at_load[0], per_run };
        let peak_memory = peak_resident_bytes();
        let mut profile = arguments.profile.then(Profile::default);
        if let Some(profile) = &mut profile {
            (0..times.len()).try_for_each(|_| self.run(Some(profile)))?;
        }
        Ok(Measurement { init: self.init, times, profile, peak_memory, copies })
    }
}

/// Gives the files to their inputs, and returns the positions and values of those.
fn set_inputs(interpreter: &mut Interpreter, files: &[InputFile]) -> Result<Vec<(usize, Tensor)>> {
    let mut values = Vec::new();
    for (position, file) in inputs::assign(files, interpreter.inputs())?.iter().enumerate() {
        if let Some(file) = file {
            file.set(interpreter, position, None)?;
            values.push((position, interpreter.input(position)?.clone()));
        }
    }
    Ok(values)
}

/// Plain integers stay zero, since they are often indices or sizes.
fn fill_with_noise(interpreter: &mut Interpreter, position: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(position as u64);
    match interpreter.inputs()[position].element {
        ElementType::F32 => interpreter.input_mut(position)?.fill_with(|| random.f32()),
        ElementType::I8 | ElementType::U8 => random.fill(interpreter.input_bytes_mut(position)?),
        _ => {}
    }
    Ok(())
}

fn time_runs(
    mut run: impl FnMut() -> crate::Result<()>,
    runs: Option<usize>,
) -> Result<Vec<Duration>> {
    let (mut times, end) = (Vec::new(), Instant::now() + USUAL_TIME);
    while times.len() < runs.unwrap_or(FEWEST_RUNS) || runs.is_none() && Instant::now() < end {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times)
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
    fn percentile(&self, percent: usize) -> f64 {
        microseconds(self.times[((self.times.len() - 1) * percent).div_ceil(100)])
    }

    fn per_invoke(&self, total: Duration) -> f64 {
        microseconds(total) / self.times.len() as f64
    }

    pub fn json(&self, interpreter: &Interpreter) -> Value {
        let model = interpreter.model();
        let mut object = json!({
            "median_us": self.percentile(50),
            "mean_us": self.per_invoke(self.times.iter().sum()),
            "min_us": self.percentile(0),
            "p10_us": self.percentile(10),
            "p90_us": self.percentile(90),
            "max_us": self.percentile(100),
            "init_us": microseconds(self.init),
            "runs": self.times.len(),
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
                    "calls": *calls as f64 / self.times.len() as f64,
                    "time_us": self.per_invoke(*time),
                })
            };
            object["steps"] = profile.steps().iter().map(describe).collect();
        }
        object
    }

    fn report(&self, interpreter: &Interpreter) -> Report {
        let (model, mut report) = (interpreter.model(), Report::default());
        let [least, median, slow] = [0, 50, 90].map(|percent| self.percentile(percent));
        let runs = self.times.len();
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
