//! `bench` with the flags of TFLite's `benchmark_model`.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::folder::{Folder, items};

const SUBTRACT: &str =
    "bench --graph=signatures.tflite --signature_to_run_for=subtract --num_runs=1";

#[test]
fn a_usual_command_line_works() {
    let folder = Folder::new();
    let report = folder.json(
        "bench --graph=demo.tflite --num_threads=2 --num_runs=3 --warmup_runs=0 --use_xnnpack=true \
         --use_gpu=false --input_layer=input --input_layer_shape=2,48,48,3 --enable_op_profiling=true",
    );
    assert_eq!([&report["runs"], &report["threads"]], [3, 2]);
    assert_eq!(items(&report["steps"]).last().unwrap()["shape"], json!([2, 6]));
    let report = folder.json(&format!("{SUBTRACT} --num_threads=-1 --enable_op_profiling=false"));
    assert_eq!(report["threads"], folder.json("devices")["threads"]);
    assert!(report["steps"].is_null());
}

#[test]
fn shapes_go_by_name_or_in_order() {
    let folder = Folder::new();
    let cases = [
        "--input_layer=left,right --input_layer_shape=2,1:5",
        "--input_layer=a,b --input_layer_shape=2,5:1",
        "--input_layer=right --input_layer_shape=2,5",
        "--input_layer= --input_layer_shape 2,5:2,5",
    ];
    for flags in cases {
        let report = folder.json(&format!("{SUBTRACT} --enable_op_profiling {flags}"));
        assert_eq!(items(&report["steps"]).last().unwrap()["shape"], json!([2, 5]), "{flags}");
    }
}

#[test]
fn ranges_and_raw_files_reach_the_model() {
    let folder = Folder::new();
    folder.write("nine.bin", 9i32.to_le_bytes());
    let turns = |flags: &str| {
        let line = "bench --graph=spin.tflite --num_runs=1 --enable_op_profiling --input_layer=n:0";
        let report = folder.json(&format!("{line} {flags}"));
        let mut additions = items(&report["steps"]).iter().filter(|step| step["op"] == "ADD");
        additions.next().map(|step| step["calls"].as_f64().unwrap())
    };
    assert_eq!(turns(""), None);
    assert_eq!(turns("--input_layer_value_range=n:0,7,7"), Some(7.0));
    assert!((Some(20.0)..=Some(30.0)).contains(&turns("--input_layer_value_range=n:0,20,30")));
    let both = "--input_layer_value_range=n:0,7,7 --input_layer_value_files=n::0:nine.bin";
    assert_eq!(turns(both), Some(9.0));

    folder.write("words.bin", "a\0bc\0\0d\0");
    let flatten = "bench signatures.tflite --signature=flatten --runs=1 --input_layer_value_files=words:words.bin";
    folder.text(&format!("{flatten} --input_layer_shape=2,2"));
    assert!(folder.attempt(flatten).2.contains("it has 4 strings, and the input is string[1, 2]"));
}

#[test]
fn times_bound_the_runs() {
    let folder = Folder::new();
    let run = |flags: &str| {
        let start = Instant::now();
        let runs = folder.json(&format!("bench spin.tflite {flags}"))["runs"].as_u64().unwrap();
        (runs, start.elapsed())
    };
    assert_eq!(run("--num_runs=1000000000 --max_secs=0 --run_delay=-1.0").0, 1);
    let cases = [
        "--num_runs=1 --min_secs=0.2 --run_delay=0.05",
        "--num_runs=1 --warmup_min_secs=0.2 --run_delay=0.05",
        "--num_runs=3 --warmup_runs=0 --run_delay=0.1",
        "--num_runs=3 --warmup_runs=0 --run_frequency=10",
    ];
    for flags in cases {
        let (runs, time) = run(flags);
        assert!(runs <= 5 && time >= Duration::from_millis(200), "{flags}: {runs} in {time:?}");
    }
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let folder = Folder::new();
    folder.write("short.bin", [0; 3]);
    let cases = [
        ("--use_nnapi=true", "--use_nnapi is not supported"),
        ("--external_delegate_path=libedgetpu.so.1", "--external_delegate_path is not supported"),
        ("--input_layer=x", "there is no input \"x\""),
        ("--input_layer_shape=3", "1 shapes for 2 inputs"),
        ("--input_layer_shape=3:1x3", "\"1x3\" is not a shape"),
        ("--input_layer_value_range=left,0,1:x,0,1", "\"x,0,1\" does not start with"),
        ("--input_layer_value_range=left,1,0", "\"1,0\" is not two whole numbers in order"),
        ("--input_layer_value_files=left:short.bin", "short.bin: it has 3 bytes"),
        ("--input_layer_value_files=left:a.npy", "give it with --input"),
    ];
    for (flags, expected) in cases {
        let (status, _, errors) = folder.attempt(&format!("{SUBTRACT} {flags}"));
        assert!(status == Some(1) && errors.contains(expected), "{flags}: {errors}");
    }
    let too_wide = "bench spin.tflite --input_layer=n --input_layer_value_range=n,0,2147483648";
    assert!(folder.attempt(too_wide).2.contains("does not fit int32"));
    for flags in ["--use_warp_drive=true", "--input_layer=left --input a.npy"] {
        assert_eq!(folder.attempt(&format!("{SUBTRACT} {flags}")).0, Some(2), "{flags}");
    }
}
