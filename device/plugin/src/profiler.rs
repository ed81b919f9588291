//! A plugin's profiler.

use std::time::{Duration, UNIX_EPOCH};
use std::{ptr, sync::Mutex};

use flexlite_device::ProfileEvent;
use flexlite_device::tensorflow::{proto::Message, xspace::XSpace};
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Result, ensure, invalid};

use crate::lock;
use crate::status::{Shared, Status, Text, call, required, shared};

type Entry = unsafe extern "C" fn(*mut abi::TF_ProfilerRegistrationParams, *mut abi::TF_Status);

/// More than a trace viewer opens.
const MOST_BYTES: usize = 1 << 26;
/// Each event has a copy of its name and its track's.
const LONGEST_NAME: usize = 256;

pub struct Profiler {
    pub device_type: String,
    file: &'static str,
    own: Shared<abi::TP_Profiler>,
    fns: abi::TP_ProfilerFns,
    /// While it runs, the Unix time at which it began. All devices of its type share it.
    began: Mutex<Option<Duration>>,
}

// SAFETY: the ABI lets any thread call a profiler, and the host never follows its `ext`.
unsafe impl Send for Profiler {}
// SAFETY: as above.
unsafe impl Sync for Profiler {}

impl Profiler {
    pub fn start(entry: Entry, file: &'static str) -> Result<Self> {
        let own = shared!(TP_Profiler to device_type);
        let fns = shared!(TP_ProfilerFns to collect_data_xspace);
        let [major, minor, patch] = abi::VERSION;
        let params = shared!(
            TF_ProfilerRegistrationParams to destroy_profiler_fns,
            major_version: major, minor_version: minor, patch_version: patch,
            profiler: own.raw(), profiler_fns: fns.raw()
        );
        // SAFETY: the structs are as the ABI describes them.
        Status::of(|status| unsafe { entry(params.raw(), status) })?;
        // SAFETY: the string lasts as long as the profiler.
        let device_type = unsafe { Text::new(own.read("TP_Profiler")?.device_type) };
        ensure!(!device_type.get().is_empty(), "the profiler has no device type");
        let fns = fns.read("TP_ProfilerFns")?;
        required(fns.start, "start")?;
        required(fns.stop, "stop")?;
        required(fns.collect_data_xspace, "collect_data_xspace")?;
        Ok(Self { device_type: device_type.get().into(), file, own, fns, began: Mutex::default() })
    }

    pub fn begin(&self) -> Result<()> {
        let mut began = lock(&self.began);
        if began.is_none() {
            let time = now();
            // SAFETY: the profiler is the plugin's own.
            unsafe { call!(self.fns, start(self.own.raw())) }.map_err(|error| self.blame(error))?;
            *began = Some(time);
        }
        Ok(())
    }

    pub fn end(&self) -> Result<Vec<ProfileEvent>> {
        let mut running = lock(&self.began);
        let Some(began) = running.take() else { return Ok(Vec::new()) };
        let events = self.collect().and_then(|bytes| {
            let space = XSpace::decode(&bytes[..]).map_err(|error| invalid!("{error}"));
            let events = space.and_then(|space| events(&space, began, now()));
            events.map_err(|error| error.within("it gave a malformed profile"))
        });
        events.map_err(|error| self.blame(error))
    }

    fn blame(&self, error: flexlite_runtime::Error) -> flexlite_runtime::Error {
        error.within("its profiler").within(self.file)
    }

    fn collect(&self) -> Result<Vec<u8>> {
        let (own, mut size) = (self.own.raw(), 0);
        // SAFETY: the profiler is the plugin's own, and the buffer has the size that it asked for.
        unsafe {
            call!(self.fns, stop(own))?;
            call!(self.fns, collect_data_xspace(own, ptr::null_mut(), &raw mut size))?;
            ensure!(
                size <= MOST_BYTES,
                "its profile has {size} bytes, and the limit is {MOST_BYTES}"
            );
            let mut bytes = vec![0; size];
            if size > 0 {
                call!(self.fns, collect_data_xspace(own, bytes.as_mut_ptr(), &raw mut size))?;
            }
            bytes.truncate(size);
            Ok(bytes)
        }
    }
}

fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub fn events(space: &XSpace, began: Duration, ended: Duration) -> Result<Vec<ProfileEvent>> {
    let short = |name: &str| name[..name.floor_char_boundary(LONGEST_NAME)].to_string();
    let time = |value: i64| u64::try_from(value).map_err(|_| invalid!("a time is {value}"));
    let mut events = Vec::new();
    for plane in &space.planes {
        for line in &plane.lines {
            let name = if line.name.is_empty() { line.id.to_string() } else { short(&line.name) };
            let track = format!("{} {name}", short(&plane.name)).trim().to_string();
            for event in &line.events {
                // An event with no offset is a count, not a span.
                let Some(offset) = event.offset_ps.or((event.duration_ps != 0).then_some(0)) else {
                    continue;
                };
                let id = event.metadata_id;
                let metadata = plane.event_metadata.get(&id);
                let metadata = metadata.ok_or_else(|| invalid!("event {id} has no metadata"))?;
                let start = Duration::from_nanos(time(line.timestamp_ns)? + time(offset)? / 1000);
                let duration = Duration::from_nanos(time(event.duration_ps)? / 1000);
                events.push(ProfileEvent {
                    track: track.clone(),
                    name: short(&metadata.name),
                    start,
                    duration,
                });
            }
        }
    }
    // TensorFlow's clock is Unix time. Some plugins count from the start, or have a clock of their own.
    let first = events.iter().map(|event| event.start).min().unwrap_or_default();
    let zero = match first {
        _ if (began..=ended).contains(&first) => began,
        _ if first <= ended.saturating_sub(began) => Duration::ZERO,
        _ => first,
    };
    events.iter_mut().for_each(|event| event.start -= zero);
    Ok(events)
}
