//! Where the time of an invoke goes: summed for each step, or as a trace.

mod trace;

use std::collections::HashMap;
use std::time::{Duration, Instant};

pub use self::trace::{Trace, TraceEvent};
use crate::runtime::{Observer, Origin, StepReport};

/// A loop may turn without end, but a trace viewer opens no more than these.
const MOST_CALLS: usize = 1 << 20;

/// The time that each step took, summed over the invokes given to
/// [`Interpreter::invoke_profiled`](crate::Interpreter::invoke_profiled).
#[derive(Clone, Debug, Default)]
pub struct Profile {
    steps: Vec<StepTime>,
    positions: HashMap<(usize, usize, &'static str), usize>,
    /// For a trace: each call's position among the steps, its start and its time.
    calls: Option<Vec<(usize, Instant, Duration)>>,
}

/// The time in one kernel for one operator. Fused operators count as one of them.
#[derive(Clone, Debug)]
pub struct StepTime {
    /// The operator of the model.
    pub origin: Origin,
    /// The kernel's name; empty for an op that runs between plans.
    pub kernel: String,
    /// The shape of the operator's first output, when it first ran.
    pub shape: Vec<usize>,
    /// How often it ran.
    pub calls: u64,
    /// The time of all those calls.
    pub time: Duration,
}

impl Profile {
    /// The steps, in the order that they first ran.
    pub fn steps(&self) -> &[StepTime] {
        &self.steps
    }

    pub(crate) fn stopwatch(&mut self) -> impl Observer {
        Stopwatch { profile: self, lap_start: Instant::now() }
    }
}

struct Stopwatch<'a> {
    profile: &'a mut Profile,
    lap_start: Instant,
}

impl Observer for Stopwatch<'_> {
    fn finished(&mut self, step: &StepReport) {
        let time = self.lap_start.elapsed();
        let Profile { steps, positions, calls } = self.profile;
        let key = (step.origin.subgraph, step.origin.node, step.kernel);
        let position = *positions.entry(key).or_insert_with(|| {
            let (origin, kernel, shape) =
                (step.origin.clone(), short_name(step.kernel), step.shape.into());
            steps.push(StepTime { origin, kernel, shape, calls: 0, time: Duration::ZERO });
            steps.len() - 1
        });
        steps[position].calls += 1;
        steps[position].time += time;
        if let Some(calls) = calls.as_mut().filter(|calls| calls.len() < MOST_CALLS) {
            calls.push((position, self.lap_start, time));
        }
        self.lap_start = Instant::now();
    }
}

/// A kernel's path with only the module and name of the function, and the names of its arguments.
fn short_name(path: &str) -> String {
    let parts = path.split_inclusive(['<', ',', ' ']).enumerate().map(|(position, part)| {
        let cut = part.rmatch_indices("::").nth(usize::from(position == 0));
        &part[cut.map_or(0, |(at, _)| at + 2)..]
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn kernel_names_lose_their_crates() {
        let path = "flexlite_runtime::steps::binary::broadcast<f32, flexlite_kernels::math::Add>";
        assert_eq!(super::short_name(path), "binary::broadcast<f32, Add>");
    }
}
