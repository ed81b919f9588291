//! The command's flags and reports.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{CNN, fixture::Plugin};

/// The exit status, the output and the messages.
fn flexlite(plugin: Option<&Plugin>, arguments: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flexlite"));
    let folder = plugin.map_or("".as_ref(), |plugin| plugin.path.parent().unwrap());
    let done =
        command.env("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", folder).args(arguments).output().unwrap();
    let [output, messages] = [done.stdout, done.stderr].map(|it| String::from_utf8(it).unwrap());
    (done.status.code().unwrap(), output, messages)
}

fn report(plugin: Option<&Plugin>, arguments: &[&str]) -> Value {
    let (status, output, messages) = flexlite(plugin, &[arguments, &["--json"]].concat());
    assert_eq!(status, 0, "{messages}");
    serde_json::from_str(&output).unwrap()
}

#[test]
fn devices_describes_the_plugins_that_were_asked_for() {
    let (plugin, broken) = (Plugin::probe("best-fit"), Plugin::probe("init-fails"));
    let file = plugin.path.to_str().unwrap();
    assert_eq!(report(None, &["devices"])["plugins"], json!([]));
    let listed = report(Some(&plugin), &["devices"]);
    assert_eq!(
        listed["plugins"],
        report(Some(&broken), &["devices", "--plugins", file])["plugins"]
    );
    let expected = json!([{
        "file": file, "platform": "PROBING", "types": ["PROBE"], "devices": 2, "allocator": "best-fit",
        "kernels": 19, "op_definitions": 2, "optimizer": true, "profiler": true,
    }]);
    assert_eq!(listed["plugins"], expected);
    let expected = json!({
        "name": "/job:localhost/replica:0/task:0/device:PROBE:1", "type": "PROBE", "platform": "PROBING",
        "priority": 220, "kernels": 19, "file": file, "hardware": "Probe", "memory_bytes": 1 << 20,
        "allocator": "best-fit", "is_software": false,
    });
    assert_eq!(listed["devices"][1], expected);
    let text = flexlite(Some(&plugin), &["devices"]).1;
    let line =
        format!("{file}: platform PROBING, type PROBE, 2 devices, best-fit allocator, 19 kernels");
    assert!(text.contains(&line) && text.contains("Probe, 1.00 MiB"), "{text}");

    let (status, _, messages) = flexlite(Some(&broken), &["devices"]);
    assert_eq!((status, messages.lines().count()), (1, 1));
}

#[test]
fn bench_counts_copies_and_traces_the_profilers_events() {
    let plugin = Plugin::probe("plain");
    let path = plugin.path.with_extension("json");
    let bench = |runs| {
        report(
            Some(&plugin),
            &["bench", CNN, "--async", "--runs", runs, "--trace", path.to_str().unwrap()],
        )
    };
    let (many, copies) = (bench("5"), bench("2")["copies"].take());
    assert_eq!(many["copies"], copies);
    for key in ["load_to_device_bytes", "to_device_bytes", "to_host_bytes"] {
        assert!(copies[key].as_u64() > Some(0), "{copies}");
    }

    let trace: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let sigmoids = events.iter().filter(|event| event["args"]["kernel"] == "Sigmoid of plain.so");
    assert_eq!(sigmoids.count(), 2);
    let own = events.iter().find(|event| event["name"] == "\"<b>").unwrap();
    let labels = events.iter().filter(|event| event["ph"] == "M" && event["pid"] == own["pid"]);
    let labels = Vec::from_iter(labels.map(|event| event["args"]["name"].as_str().unwrap()));
    assert_eq!(labels, ["/job:localhost/replica:0/task:0/device:PROBE:0", "chip queue"]);
    assert_eq!(own["dur"], 2.0);
}

#[test]
fn the_placement_policy_is_a_flag() {
    let plugin = Plugin::probe("plain");
    let rows = [
        ("silent", 0, ""),
        ("warn", 0, "inputs were copied from another device"),
        ("explicit", 1, "placement policy Explicit forbids"),
        ("silent-for-int32", 1, "placement policy SilentForInt32 forbids"),
    ];
    for (policy, expected, message) in rows {
        let arguments = ["bench", CNN, "--runs", "1", "--mirroring", "all", "--placement", policy];
        let (status, _, messages) = flexlite(Some(&plugin), &arguments);
        assert!(
            messages.contains(message) && messages.is_empty() == message.is_empty(),
            "{messages}"
        );
        assert_eq!(status, expected);
    }
}
