//! `flexlite bench`: how long a model takes to load and to invoke.

pub(super) mod benchmark_model;
mod layers;
mod measurement;
mod timing;
mod trace;
mod workload;

use std::path::PathBuf;

use anyhow::Result;
use flexlite_report::saving;

pub(super) use self::measurement::{Measurement, crossed, microseconds};
pub use self::workload::Workload;
use super::engine::{Engine, Subject, positive, warn_of_copies};
use super::report::print_json;
use crate::profile::Trace;

/// A trace has at most this many runs.
const TRACED_RUNS: usize = 10;

/// The flags that also mean something on a board.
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
    #[command(flatten)]
    pub engine: Engine,
    #[command(flatten)]
    layers: layers::Layers,
}

/// The flags for timing on this machine.
#[derive(clap::Args)]
pub(super) struct HostArguments {
    #[command(flatten)]
    pub common: Arguments,
    #[command(flatten)]
    pace: timing::Pace,
    /// Also write when each step ran, and what the devices did, as JSON for ui.perfetto.dev
    #[arg(long, value_name = "FILE", conflicts_with = "compare", help_heading = None)]
    trace: Option<PathBuf>,
    #[command(flatten)]
    pub comparing: super::compare::Flags,
}

pub(super) fn main(arguments: &HostArguments, json: bool) -> Result<()> {
    let Arguments { subject, engine, .. } = &arguments.common;
    if let Some(path) = &arguments.trace {
        saving::check(path, &subject.model)?;
    }
    let mut workload = Workload::new(&arguments.common, &|| subject.open(engine))?;
    let measurement = Measurement::take(&mut workload, arguments)?;
    if let Some(path) = &arguments.trace {
        let mut trace = Trace::start(workload.interpreter.model())?;
        let runs = measurement.runs().min(TRACED_RUNS);
        (0..runs).try_for_each(|_| workload.run(Some(trace.profile())))?;
        let events = trace.finish()?;
        saving::save(path, &|file| trace::write(&events, file))?;
    }
    warn_of_copies(workload.interpreter.model());
    match json {
        true => Ok(print_json(&measurement.json(&workload.interpreter))?),
        false => Ok(measurement.report(&workload.interpreter).print()?),
    }
}
