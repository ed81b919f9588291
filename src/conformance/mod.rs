//! Tests a driver or a plugin: its memory, copies, streams, events, timers and profiler, and each op
//! that it takes, against the CPU's reference kernels. The cases are built in.
//!
//! ```no_run
//! let report = flexlite::conformance::run(&flexlite::Options::default().device("GPU"))?;
//! assert!(report.passed(), "{report}");
//! # Ok::<(), flexlite::Error>(())
//! ```

mod cases;
mod ops;
mod streams;
mod values;

use std::fmt;

use crate::device::Description;
use crate::{Options, Result};

/// What a device did in the suite.
#[derive(Clone, Debug)]
pub struct Report {
    /// The device's full name.
    pub device: String,
    /// What its driver tells of it, after the suite.
    pub description: Description,
    /// The checks of its memory, streams and so on.
    pub basics: Vec<Check>,
    /// The cases of which it took some op.
    pub cases: Vec<Check>,
    /// The TensorFlow ops that it lists, but took in no case.
    pub untested: Vec<String>,
}

/// One check or case.
#[derive(Clone, Debug)]
pub struct Check {
    /// What was tried: for a case, the ops that the device took and the inputs.
    pub name: String,
    /// How it went.
    pub outcome: Outcome,
}

/// How a check went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The device did what the CPU does.
    Passed,
    /// It could not be tried, for this reason.
    Skipped(&'static str),
    /// This went wrong.
    Failed(String),
}

impl Check {
    fn new(name: impl Into<String>, outcome: Result<Outcome>) -> Self {
        let outcome = outcome.unwrap_or_else(|error| Outcome::Failed(error.to_string()));
        Self { name: name.into(), outcome }
    }
}

/// Runs the suite on the best device other than the CPU that the options make visible, or on the CPU
/// if there is none. An error means that the device could not be opened.
pub fn run(options: &Options) -> Result<Report> {
    let mut options = options.clone().threads(1);
    options.context.offers_builtins = true;
    let context = options.delegate()?.prepare()?.clone();
    options.opened = Some(context.clone());
    let mut devices = Vec::from_iter(context.devices().iter().map(|(_, device)| device));
    flexlite_runtime::sort::by_key(&mut devices, |device| device.is_cpu());
    let device = devices[0];
    let platform = device.factory.platform.name();
    let peer = devices[1..].iter().find(|other| other.factory.platform.name() == platform);
    let peer = peer.map(|peer| &*peer.driver);

    let basics = streams::check(&streams::Subject { device, peer, options: &options });
    let (cases, tested) = ops::check(&device.name, &options);
    let listed = device.driver.ops().into_iter();
    let mut untested = Vec::from_iter(listed.map(String::from));
    untested.retain(|op| !tested.contains(op));
    let description = device.driver.describe();
    Ok(Report { device: device.name.clone(), description, basics, cases, untested })
}

impl Report {
    /// The name of each check that failed, and what went wrong.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.basics.iter().chain(&self.cases).filter_map(|check| match &check.outcome {
            Outcome::Failed(cause) => Some((&*check.name, &**cause)),
            _ => None,
        })
    }

    /// Whether nothing failed.
    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }
}

/// A line for each basic check, one for the cases that passed, and one for each other case.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Description { name, is_software, .. } = &self.description;
        let label = if *is_software { " (software)" } else { "" };
        writeln!(f, "{}  {}{label}", self.device, name.escape_debug())?;
        let others = self.cases.iter().filter(|case| case.outcome != Outcome::Passed);
        for Check { name, outcome } in self.basics.iter().chain(others.clone()) {
            match outcome {
                Outcome::Passed => writeln!(f, "ok       {name}"),
                Outcome::Skipped(reason) => writeln!(f, "skipped  {name}: {reason}"),
                Outcome::Failed(cause) => writeln!(f, "FAILED   {name}: {cause}"),
            }?;
        }
        let (all, untested) = (self.cases.len(), self.untested.join(" "));
        write!(f, "{} of the {all} cases that it takes match the CPU", all - others.count())?;
        if !untested.is_empty() {
            write!(
                f,
                "\nit lists these ops, but takes no case of them: {}",
                untested.escape_debug()
            )?;
        }
        Ok(())
    }
}
