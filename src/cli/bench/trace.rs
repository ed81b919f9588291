//! Writes a trace in Chrome's JSON format, which Perfetto opens.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::microseconds;
use crate::cli::report::plain_json;
use crate::profile::TraceEvent;

/// The host and each device are processes, and their tracks are threads.
pub fn write(events: &[TraceEvent], file: &mut dyn Write) -> io::Result<()> {
    let mut separator = "{\"traceEvents\":[\n";
    let mut put = |event: Value| {
        write!(file, "{}{}", std::mem::replace(&mut separator, ",\n"), plain_json(&event))
    };
    let label = |what: &str, process: usize, thread: usize, name: &str| json!({ "ph": "M", "name": what, "pid": process, "tid": thread, "args": { "name": name } });
    put(label("process_name", 1, 0, "flexlite"))?;
    let (mut process, mut device, mut tracks, mut first_track) = (1, &None, Vec::new(), 0);
    for TraceEvent { device: own, span, kernel } in events {
        if own != device {
            (process, device, first_track) = (process + 1, own, tracks.len());
            put(label("process_name", process, 0, own.as_deref().unwrap_or_default()))?;
        }
        let known = tracks[first_track..].iter().rposition(|track| *track == &span.track);
        // The low numbers are those of processes.
        let thread = 1000 + known.map_or(tracks.len(), |position| first_track + position);
        if known.is_none() {
            tracks.push(&span.track);
            put(label("thread_name", process, thread, &span.track))?;
        }
        put(json!({
            "ph": "X", "name": span.name, "pid": process, "tid": thread,
            "ts": microseconds(span.start), "dur": microseconds(span.duration),
            "args": if kernel.is_empty() { json!({}) } else { json!({ "kernel": kernel }) },
        }))?;
    }
    file.write_all(b"\n]}\n")
}
