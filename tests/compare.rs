//! `flexlite bench --compare`, from the outside. `.ci/report` has devices, and a browser.
#![cfg(feature = "cli")]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// The exit status, standard output and standard error.
fn compare(model: impl AsRef<Path>, flags: &[&str]) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flexlite"));
    command.args(["bench", "--compare", "--threads=1", "--warmup=0"]);
    command.args((!flags.iter().any(|flag| flag.starts_with("--runs"))).then_some("--runs=2"));
    let done = command.args(flags).arg("--").arg(model.as_ref()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (done.status.code(), text(done.stdout), text(done.stderr))
}

/// With no device, whatever the machine has.
fn on_cpu(model: &str) -> Value {
    let (status, output, errors) = compare(model, &["--json", "--device=CPU"]);
    assert_eq!((status, &*errors), (Some(0), ""), "{model}");
    serde_json::from_str(&output).unwrap()
}

#[test]
fn builtin_ops_go_through_the_delegate_and_give_the_same_bits() {
    let found = on_cpu("tests/models/small_int8_cnn.tflite");
    let [plain, delegate] = [0, 1].map(|position| &found["configurations"][position]);
    assert_eq!([&found["baseline"], &delegate["name"]], ["plain CPU", "Flex delegate"]);
    assert_eq!(found["needs_delegate_for"], json!([]));
    let ops = &plain["op_counts"]["runtime"];
    assert!(ops.as_u64() > Some(2) && *ops == delegate["op_counts"]["delegate_cpu"], "{found}");
    assert_eq!([&plain["partitions"], &delegate["partitions"]], [0, 1]);
    assert_eq!(delegate["largest_difference"], 0.0);
    let number = |key| delegate[key].as_f64().unwrap();
    assert!([0.1, number("p10_us"), number("median_us"), number("p90_us")].is_sorted());
    assert!(number("init_us") > 0.0 && number("first_invoke_us") > 0.0);
}

#[test]
fn flex_and_builtin_ops_share_a_partition() {
    let found = on_cpu("examples/demo/model.tflite");
    assert_eq!(found["needs_delegate_for"], json!(["FlexErf"]));
    let [usual, delegate] = [0, 1].map(|position| &found["configurations"][position]);
    assert_eq!([&usual["op_counts"]["delegate_cpu"], &delegate["op_counts"]["runtime"]], [1, 0]);
    assert_eq!([&usual["partitions"], &delegate["partitions"]], [0, 1]);
}

#[test]
fn state_does_not_make_outputs_differ_and_its_ops_have_a_reason() {
    let found = on_cpu("tests/data/signatures.tflite");
    let delegate = &found["configurations"][1];
    assert_eq!(delegate["differences"], json!([]));
    let op = delegate["ops"].as_array().unwrap().iter().find(|op| op["op"] == "ASSIGN_VARIABLE");
    assert_eq!(op.unwrap()["place"], "runtime");
    assert!(op.unwrap()["reason"].as_str().unwrap().contains("state"));
}

#[test]
fn a_device_that_fails_is_one_line_of_a_whole_report() {
    let (status, output, errors) = compare("examples/demo/model.tflite", &["--device=NPU"]);
    assert!(status == Some(1) && errors.starts_with("flexlite: NPU: "), "{errors}");
    let expected = [
        "CPU with Flex ops",
        "largest difference",
        "The model cannot run without the Flex delegate: it has FlexErf.",
        "NPU failed: there is no device NPU",
    ];
    assert!(expected.iter().all(|words| output.contains(words)), "{output}");
}

#[test]
fn a_configuration_that_takes_too_long_is_stopped() {
    let flags = ["--time-limit=1", "--runs=1000000000", "--device=NPU"];
    let (status, _, errors) = compare("examples/demo/model.tflite", &flags);
    assert_eq!(
        (status, &*errors),
        (Some(1), "flexlite: it did not finish in 1 s; see --time-limit\n")
    );
}

#[test]
fn the_page_is_whole_or_absent_and_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).display().to_string();
    let (model, page) = (path("<b>\x1b[2J.tflite"), path("page.html"));
    let mut bytes = fs::read("examples/demo/model.tflite").unwrap();
    let name = bytes.windows(9).position(|name| name == b"picture:0").unwrap();
    bytes[name..name + 9].copy_from_slice(b"\"><img \x07>");
    fs::write(&model, &bytes).unwrap();

    let (status, output, _) = compare(&model, &["--device=CPU", "--report", &page]);
    assert!(status == Some(0) && output.contains("<b>\\u{1b}[2J.tflite: 14 ops"), "{output}");
    let html = fs::read_to_string(&page).unwrap();
    assert!(html.contains("&#34;&#62;&#60;img \\u{7}&#62;") && html.ends_with("</html>\n"));
    assert!(!html.contains("<img") && !html.contains(['\x07', '\x1b']));

    let rows: [(&[&str], _); 4] = [
        (&["--device=CPU", "--report", &page, "--signature=none"], "there is no signature"),
        (&["--report", &model], "it is the model"),
        (&["--report", &path("")], "it is not a regular file"),
        (&["--report", &path("missing/page.html")], "writing "),
    ];
    for (flags, expected) in rows {
        let (status, output, errors) = compare(&model, flags);
        assert!(status == Some(1) && output.is_empty() && errors.contains(expected), "{errors}");
    }
    assert_eq!((fs::read_to_string(&page).unwrap(), fs::read(&model).unwrap()), (html, bytes));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}
