//! The command, from the outside.
#![cfg(feature = "cli")]

mod benchmark_model;
#[cfg(target_os = "linux")]
mod endings;
mod folder;
mod saved_forms;

use std::fs;

use npyz::{DType, WriteOptions, WriterBuilder};
use serde_json::{Value, json};

use crate::folder::{Folder, items};

const SHAPES: [&str; 6] = ["circle", "cross", "heart", "square", "star", "triangle"];

#[test]
fn the_demo_names_its_picture_and_says_what_ran_where() {
    let report = Folder::new().text("classify");
    assert!(report.lines().nth(1).unwrap().ends_with("star"), "{report}");
    let line = |op| report.lines().find(|line| line.contains(op)).unwrap();
    assert!(line("CONV_2D").contains("runtime"), "{report}");
    assert!(line("FlexErf").ends_with("/device:CPU:0"), "{report}");
}

#[test]
fn the_demo_model_knows_held_out_pictures() {
    let (folder, mut names) = (Folder::new(), Vec::new());
    let sheet =
        image::load_from_memory(include_bytes!("../../examples/demo/held_out.png")).unwrap();
    for index in 0..60 {
        let name = format!("{index}.{}", ["png", "bmp", "jpg"][index as usize / 20]);
        sheet.crop_imm(index % 6 * 48, index / 6 * 48, 48, 48).save(folder.path(&name)).unwrap();
        names.push(name);
    }
    let report = folder.json(&format!("classify --top 1 {}", names.join(" ")));
    let answers = items(&report["pictures"]).iter().map(|picture| &picture["classes"][0]["label"]);
    let right =
        answers.zip(SHAPES.iter().cycle()).filter(|(answer, shape)| answer == shape).count();
    assert!(right >= 57, "{right} of 60");
}

#[test]
fn flags_replace_the_metadata() {
    let folder = Folder::new();
    folder
        .write("de.txt", "\u{feff}0 Kreis\r\n1 Kreuz\r\n2 Herz\r\n3 Quadrat\r\n4 Stern\x1b[2J\r\n");
    let report = folder.text("classify star.png --model demo.tflite --labels de.txt");
    assert!(report.contains("Stern\\u{1b}[2J"), "{report}");
    let classes =
        |flags| folder.json(&format!("classify {flags}"))["pictures"][0]["classes"].take();
    assert_eq!(classes("--mean 127.5,127.5,127.5 --std 127.5"), classes(""));
    assert_ne!(classes("--mean 0 --std 1e6"), classes(""));
}

#[test]
fn a_bad_picture_does_not_stop_the_others() {
    let (status, output, errors) = Folder::new().attempt("classify a.npy star.png");
    assert_eq!(status, Some(1));
    assert!(output.starts_with("star.png\n"), "{output}");
    assert_eq!(errors, "flexlite: a.npy: this is not a JPEG, PNG or BMP picture\n");
}

#[test]
fn inputs_go_by_name_or_in_order_and_resize_the_model() {
    let folder = Folder::new();
    fs::copy(folder.path("a.npy"), folder.path("rate=1.npy")).unwrap();
    let cases = [
        "--input a.npy b.npy",
        "--input right=b.npy --input left=a.npy",
        "--input b.npy --input left=a.npy",
        "--input rate=1.npy b.npy",
    ];
    for (index, inputs) in cases.iter().enumerate() {
        folder.text(&format!("run signatures.tflite --signature subtract {inputs} -o new/{index}"));
        let output = folder.load::<f32>(&format!("new/{index}/output_difference.npy"));
        assert_eq!(output, (vec![3], vec![4.0, 5.0, 6.0]), "{inputs}");
    }
}

#[test]
fn a_stream_keeps_its_state() {
    let folder = Folder::new();
    let report = folder.json("run signatures.tflite --stream --input steps.npy --output-dir out");
    assert_eq!(report["outputs"][0]["shape"], json!([3, 2]));
    let totals = vec![1.0, 10.0, 3.0, 30.0, 6.0, 60.0];
    assert_eq!(folder.load::<f32>("out/output_0.npy"), (vec![3, 2], totals));
}

#[test]
fn strings_pass_through_and_output_names_stay_in_the_folder() {
    let (folder, words) = (Folder::new(), ["to", "", "naïve", "a b"]);
    let file = fs::File::create(folder.path("words.npy")).unwrap();
    let options = WriteOptions::<str>::new().dtype(DType::Plain("<U5".parse().unwrap()));
    let mut writer = options.shape(&[2, 2]).writer(file).begin_nd().unwrap();
    words.iter().for_each(|word| writer.push(word).unwrap());
    writer.finish().unwrap();
    folder.text("run signatures.tflite --signature flatten --input words.npy --output-dir out");
    let expected = words.map(|word| word.as_bytes().to_vec()).to_vec();
    assert_eq!(folder.load("out/output_.._words.npy"), (vec![4], expected));
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 1);
}

#[test]
fn bench_reports_times_and_steps() {
    let report = Folder::new().json("bench demo.tflite --runs 3 --threads 2 --profile");
    assert_eq!([&report["runs"], &report["threads"]], [3, 2]);
    let number = |key: &str| report[key].as_f64().unwrap();
    assert!([1.0, number("min_us"), number("median_us"), number("max_us")].is_sorted());
    assert!(number("init_us") > 1.0);
    assert!(!cfg!(target_os = "linux") || number("peak_rss_bytes") > 1e6);
    let steps = |op| items(&report["steps"]).iter().filter(move |step| step["op"] == op);
    assert!(steps("CONV_2D").count() >= 5 && steps("SOFTMAX").count() == 1, "{report}");
}

#[test]
fn bench_takes_sets_of_inputs_in_turn() {
    let folder = Folder::new();
    folder.save("two.npy", &[2], &[1f32, 2.0]);
    let line = "bench signatures.tflite --signature subtract --runs 2 --profile --turns 2 --input";
    let report = folder.json(&format!("{line} a.npy b.npy two.npy two.npy"));
    assert_eq!(report["steps"][0]["calls"], 2.0);
    assert!(folder.attempt(&format!("{line} a.npy b.npy a.npy two.npy")).2.contains("SUB"));
    assert!(folder.attempt(&format!("{line} a.npy b.npy a.npy")).2.contains("do not make 2 sets"));
}

#[test]
fn inspect_describes_models_even_if_they_cannot_run() {
    let folder = Folder::new();
    let report = folder.json("inspect demo.tflite");
    assert_eq!(report["signatures"][0]["inputs"][0]["shape"], json!([1, 48, 48, 3]));
    let flex = items(&report["ops"]).iter().filter(|op| op["runs_in"] == "flex");
    assert!(flex.map(|op| &op["op"]).eq(["FlexErf"]));
    assert!(report["problem"].is_null() && report["arena_bytes"].as_u64() > Some(0));

    let mut model = fs::read(folder.path("demo.tflite")).unwrap();
    let name = model.windows(7).position(|bytes| bytes == b"FlexErf").unwrap();
    model[name..name + 7].copy_from_slice(b"Odd\x1b[2J");
    folder.write("odd.tflite", model);
    let report = folder.text("inspect odd.tflite");
    assert!(report.contains("float32[1, 48, 48, 3]") && report.contains("It cannot run"));
    assert!(report.contains("Odd\\u{1b}[2J") && !report.contains('\x1b'), "{report}");
}

#[test]
fn inspect_says_whether_a_model_fits_a_board() {
    let folder = Folder::new();
    folder.write("list.tflite", include_bytes!("../models/counting_list.tflite"));
    folder.write("large.tflite", include_bytes!("../models/large_variable.tflite"));
    let on_board = |model| folder.json(&format!("inspect {model}.tflite --target nrf52840-dk"));
    let [demo, list, large] =
        ["demo", "list", "large"].map(|model| on_board(model)["target"].take());
    assert_eq!(json!([demo["fits"], demo["needs_heap"]]), json!([true, false]));
    assert_eq!(json!([list["fits"], list["needs_heap"]]), json!([true, true]));
    assert!(large["problem"].as_str().unwrap().ends_with("RAM has 262144"), "{large}");
    assert!(folder.text("inspect large.tflite --target nrf52840-dk").contains("no: it needs"));
    assert_eq!(folder.attempt("inspect demo.tflite --target uno").0, Some(2));
}

#[test]
fn ops_and_devices_are_listed() {
    let folder = Folder::new();
    let ops = folder.text("ops");
    for name in ["CONV_2D ", "FlexErf "] {
        assert!(ops.lines().any(|line| line.starts_with(name)), "{name}");
    }
    assert_eq!(items(&folder.json("ops")).len(), ops.lines().count());
    assert_eq!(items(&folder.json("devices")["devices"]).last().unwrap()["type"], "CPU");
}

#[test]
fn a_refusal_is_one_line_and_leaves_no_files() {
    let folder = Folder::new();
    folder.write("pointer.tflite", "version https://git-lfs.github.com/spec/v1\n");
    folder.write("five.txt", "a\nb\nc\nd\ne\n");
    folder.save("doubles.npy", &[2], &[1f64, 2.0]);
    folder.save("two.npy", &[2], &[1f32, 2.0]);
    let run = |flags| format!("run signatures.tflite --output-dir out {flags}");
    let subtract = |flags| run("--signature subtract ") + flags;
    let cases = [
        (
            "inspect pointer.tflite".into(),
            "pointer.tflite: this is not a TFLite model: it is a Git",
        ),
        ("bench missing.tflite".into(), "missing.tflite: "),
        ("bench demo.tflite --device NPU".into(), "NPU"),
        ("devices --plugins .".into(), "the folder has no .so file"),
        ("classify --labels five.txt".into(), "five.txt: there are 5 labels for 6 classes"),
        ("classify --mean 0 --std 0".into(), "cannot normalise"),
        ("classify --model signatures.tflite".into(), "not one grey or RGB picture"),
        (run(""), "needs a file of float32[2]"),
        (run("--input doubles.npy"), "takes float32 here, and the file holds float64"),
        (run("--input star.png"), "star.png: this is not a .npy file"),
        (run("--input a.npy b.npy"), "too many input files"),
        (run("--signature add"), "\"subtract\""),
        (subtract("--input lft=a.npy"), "there is no input \"lft\""),
        (subtract("--input left=a.npy left=b.npy"), "given twice"),
        (subtract("--input a.npy two.npy"), "SUB"),
        (subtract("--input a.npy two.npy --stream"), "a.npy has 3 entries, and two.npy has 2"),
        ("run signatures.tflite --input two.npy --output-dir a.npy".into(), "writing to a.npy"),
    ];
    for (line, expected) in cases {
        let (status, output, errors) = folder.attempt(&line);
        assert_eq!(
            (status, &*output, errors.lines().count()),
            (Some(1), "", 1),
            "{line}: {errors}"
        );
        assert!(errors.contains(expected), "{line}: {errors}");
        assert!(!folder.path("out").exists(), "{line}");
    }
}

#[test]
fn a_usage_error_is_status_2() {
    let folder = Folder::new();
    for line in ["", "run demo.tflite", "bench demo.tflite --runs 0", "classify --kernels fast"] {
        assert_eq!(folder.attempt(line).0, Some(2), "{line}");
    }
}

#[test]
fn each_shell_has_its_completions() {
    for shell in ["bash", "fish", "zsh"] {
        let stored = fs::read_to_string(format!("src/cli/completions/flexlite.{shell}")).unwrap();
        assert_eq!(Folder::new().text(&format!("completions {shell}")), stored);
        assert!(stored.contains("output-dir") && !stored.contains("trial"), "{shell}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
    drop(reader);
    let done = folder.command("ops").stdout(writer).output().unwrap();
    assert_eq!((done.status.code(), done.stderr), (Some(0), Vec::new()));
}

#[test]
#[cfg(feature = "files")]
fn a_path_of_the_model_needs_an_allowed_folder() {
    let folder = Folder::new();
    folder.write("restore.tflite", include_bytes!("../data/checkpoints/restore_steps.tflite"));
    ["saved", "other"].iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    folder.write("saved/table", include_bytes!("../data/checkpoints/table"));
    for command in ["run restore.tflite -o out", "bench restore.tflite --runs 1"] {
        for flags in ["", "--allow-dir other"] {
            let (status, _, errors) = folder.attempt(&format!("{command} {flags}"));
            let refusal = "(FlexRestore): the model may not use the path \"saved/table\"";
            assert!(status == Some(1) && errors.contains(refusal), "{errors}");
        }
        folder.text(&format!("{command} --allow-dir other --allow-dir saved"));
    }
    assert_eq!(folder.load::<i64>("out/output_0.npy"), (vec![], vec![-3]));
    assert_eq!(folder.json("inspect restore.tflite")["problem"], Value::Null);
}
