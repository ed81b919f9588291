//! `TF_InitProfiler`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};
use std::{mem, ptr};

use flexlite_device::ProfileEvent;
use flexlite_device::tensorflow::proto::Message;
use flexlite_device::tensorflow::xspace::{XEvent, XEventMetadata, XLine, XPlane, XSpace};
use flexlite_runtime::{Result, ensure};

use super::abi::{end_of, *};
use super::{Made, enter, keep, plugin, report};
use crate::{lock, plugin::Unit};

/// The devices that are being profiled, each with the time since 1970 at which that started.
static RUNNING: Mutex<Vec<(Arc<Unit>, Duration)>> = Mutex::new(Vec::new());
/// The last profile, until the host has collected it.
static FINISHED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub unsafe fn init_profiler(
    make: fn() -> Made,
    params: *mut TF_ProfilerRegistrationParams,
    status: *mut TF_Status,
) {
    // SAFETY: the ABI. The string lives in a static.
    unsafe {
        enter(make, status, |(plugin, _)| {
            *(*params).profiler = TP_Profiler {
                struct_size: end_of!(TP_Profiler, device_type),
                device_type: plugin.device_type.as_ptr(),
                ..Default::default()
            };
            *(*params).profiler_fns = TP_ProfilerFns {
                struct_size: end_of!(TP_ProfilerFns, collect_data_xspace),
                start: Some(start),
                stop: Some(stop),
                collect_data_xspace: Some(collect),
                ..Default::default()
            };
            (*params).destroy_profiler = Some(keep);
            (*params).destroy_profiler_fns = Some(keep);
        });
    }
}

unsafe extern "C" fn start(_: *const TP_Profiler, status: *mut TF_Status) {
    let start = |unit: Arc<Unit>| {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        unit.driver.start_profiling().map(|()| (unit, now))
    };
    let start_all = || plugin().open_units().into_iter().map(start).collect::<Result<_>>();
    // SAFETY: the ABI.
    unsafe { report(status, || start_all().map(|started| *lock(&RUNNING) = started)) }
}

unsafe extern "C" fn stop(_: *const TP_Profiler, status: *mut TF_Status) {
    let stop_all = || {
        let mut space = XSpace::default();
        for (unit, start) in mem::take(&mut *lock(&RUNNING)) {
            let name = format!("/device:{}:{}", plugin().platform.device_type(), unit.ordinal);
            space.planes.push(plane(name, start, unit.driver.stop_profiling()?));
        }
        space.planes.retain(|plane| !plane.lines.is_empty());
        *lock(&FINISHED) = space.encode_to_vec();
        Ok(())
    };
    // SAFETY: the ABI.
    unsafe { report(status, stop_all) }
}

unsafe extern "C" fn collect(
    _: *const TP_Profiler,
    buffer: *mut u8,
    size: *mut usize,
    status: *mut TF_Status,
) {
    let mut profile = lock(&FINISHED);
    // SAFETY: the ABI. A buffer has `size` bytes.
    unsafe {
        report(status, || {
            let room = mem::replace(&mut *size, profile.len());
            if !buffer.is_null() {
                ensure!(
                    room >= profile.len(),
                    "the profile has {} bytes, not {room}",
                    profile.len()
                );
                ptr::copy_nonoverlapping(profile.as_ptr(), buffer, profile.len());
                profile.clear();
            }
            Ok(())
        });
    }
}

fn plane(name: String, start: Duration, events: Vec<ProfileEvent>) -> XPlane {
    let picoseconds = |time: Duration| (time.as_nanos() * 1000).try_into().unwrap_or(i64::MAX);
    let (mut names, mut tracks) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for event in events {
        let next = names.len() as i64 + 1;
        tracks.entry(event.track).or_default().push(XEvent {
            metadata_id: *names.entry(event.name).or_insert(next),
            offset_ps: Some(picoseconds(event.start)),
            duration_ps: picoseconds(event.duration),
        });
    }
    let timestamp_ns = start.as_nanos() as i64;
    let line = |(id, (name, events))| XLine { id, name, timestamp_ns, events };
    XPlane {
        name,
        lines: (1..).zip(tracks).map(line).collect(),
        event_metadata: names
            .into_iter()
            .map(|(name, id)| (id, XEventMetadata { id, name }))
            .collect(),
    }
}
