//! When each step ran, beside what the devices' own profilers saw.

use std::time::{Duration, Instant};
use std::{fmt, sync::Arc};

use super::Profile;
use crate::device::{Device, ProfileEvent};
use crate::{Model, Result};

/// A recording of the invokes that are given its [`profile`](Self::profile).
pub struct Trace {
    profile: Profile,
    start: Instant,
    /// The devices that are being profiled, each with its name and how late it began.
    devices: Vec<(Arc<dyn Device>, String, Duration)>,
}

/// Something that took time.
#[derive(Clone, Debug)]
pub struct TraceEvent {
    /// The full name of the device whose profiler told of it; none for a step as the host saw it.
    pub device: Option<String>,
    /// What it was and when, counted from the start of the trace.
    pub span: ProfileEvent,
    /// The kernel of a step.
    pub kernel: String,
}

impl Trace {
    /// Starts the profilers of the model's devices.
    pub fn start(model: &Model) -> Result<Self> {
        let mut trace =
            Self { profile: Profile::default(), start: Instant::now(), devices: Vec::new() };
        trace.profile.calls = Some(Vec::new());
        for (_, device) in model.0.context.iter().flat_map(|context| context.devices().iter()) {
            let delay = trace.start.elapsed();
            device.driver.start_profiling()?;
            trace.devices.push((device.driver.clone(), device.name.clone(), delay));
        }
        Ok(trace)
    }

    /// What to give to [`Interpreter::invoke_profiled`](crate::Interpreter::invoke_profiled).
    pub fn profile(&mut self) -> &mut Profile {
        &mut self.profile
    }

    /// Stops the profilers. It gives the first 2²⁰ steps, and then the devices' events.
    pub fn finish(mut self) -> Result<Vec<TraceEvent>> {
        let mut events = Vec::new();
        for (position, start, duration) in self.profile.calls.take().unwrap_or_default() {
            let step = &self.profile.steps()[position];
            let (track, name) = ("steps".into(), step.origin.to_string());
            let span = ProfileEvent { track, name, start: start - self.start, duration };
            events.push(TraceEvent { device: None, span, kernel: step.kernel.clone() });
        }
        while !self.devices.is_empty() {
            let (driver, name, delay) = self.devices.remove(0);
            for mut span in driver.stop_profiling()? {
                span.start = span.start.saturating_add(delay);
                events.push(TraceEvent { device: Some(name.clone()), span, kernel: String::new() });
            }
        }
        Ok(events)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        self.devices.iter().for_each(|(driver, ..)| _ = driver.stop_profiling());
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Trace").field("start", &self.start).finish_non_exhaustive()
    }
}
