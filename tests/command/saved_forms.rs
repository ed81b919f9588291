//! Files and names as people have them. The readers' own tests have more forms.

use std::fs;

use serde_json::Value;

use crate::folder::Folder;

#[test]
fn an_array_may_be_in_fortran_order_and_big_endian() {
    let folder = Folder::new();
    let header = "{'descr': '>f4', 'fortran_order': True, 'shape': (3, 2), }\n";
    let columns = [1f32, 2.0, 3.0, 10.0, 20.0, 30.0].map(f32::to_be_bytes).concat();
    let length = [header.len() as u8, 0];
    folder.write("f.npy", [b"\x93NUMPY\x01\0", &length[..], header.as_bytes(), &columns].concat());
    folder.text("run signatures.tflite --stream --input f.npy --output-dir out");
    assert_eq!(folder.load::<f32>("out/output_0.npy").1, [1.0, 10.0, 3.0, 30.0, 6.0, 60.0]);
}

#[test]
#[cfg(target_os = "linux")]
fn paths_may_hold_any_bytes() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    for name in ["my files".as_bytes(), "模型 модель".as_bytes(), b"caf\xe9 \xff"] {
        let (folder, name) = (Folder::new(), OsStr::from_bytes(name));
        folder.write("labels.txt", "a\nb\nc\nd\nзвезда\nf\n");
        folder.write("raw.bin", [0; 4]);
        fs::create_dir(folder.path(name)).unwrap();
        for file in [
            "signatures.tflite",
            "demo.tflite",
            "a.npy",
            "b.npy",
            "star.png",
            "labels.txt",
            "raw.bin",
        ] {
            fs::rename(folder.path(file), folder.path(name).join(file)).unwrap();
        }
        // Each @ stands for the name.
        let json = |line: &str| -> Value {
            let words = line
                .split(' ')
                .map(|word| Vec::from_iter(word.split('@').map(OsStr::new)).join(name));
            let done = folder.command("--json").args(words).output().unwrap();
            assert!(done.status.success(), "{line}: {}", done.stderr.escape_ascii());
            serde_json::from_slice(&done.stdout).unwrap()
        };
        let classes = json("classify @/star.png --model @/demo.tflite --labels=@/labels.txt");
        assert_eq!(classes["pictures"][0]["classes"][0]["label"], "звезда");
        assert_eq!(classes["pictures"][0]["file"], format!("{}/star.png", name.display()));
        json("run @/signatures.tflite --signature subtract -i right=@/b.npy @/a.npy -o @/out");
        json(
            "bench --graph=@/signatures.tflite --runs=1 --signature=subtract --trace=@/out/trace --input_layer_value_files=left:@/raw.bin",
        );
        json(
            "bench --graph=@/signatures.tflite --runs=1 --compare --device=CPU --report=@/out/page",
        );
        fs::rename(folder.path(name).join("out"), folder.path("out")).unwrap();
        assert!(folder.files("out").keys().eq(["output_difference.npy", "page", "trace"]));
        assert_eq!(folder.load::<f32>("out/output_difference.npy").1, [4.0, 5.0, 6.0]);
    }
}

#[test]
fn names_from_a_model_stay_text_everywhere() {
    const NAME: &str = "\u{202e}\x1b\u{9b}\u{61c}<\n";
    const SHOWN: &str = r"\u{202e}\u{1b}\u{9b}\u{61c}<\n";
    let folder = Folder::new();
    let mut model = fs::read(folder.path("signatures.tflite")).unwrap();
    // A signature's output, and the start of the main subgraph's input.
    for old in [b"difference", b"accumulate"] {
        while let Some(at) = model.windows(old.len()).position(|bytes| bytes == old) {
            model[at..at + old.len()].copy_from_slice(NAME.as_bytes());
        }
    }
    folder.write("odd.tflite", model);
    let is_text = |text: &str| !text.contains(['\u{202e}', '\x1b', '\u{9b}', '\u{61c}']);

    let run = "run odd.tflite --signature subtract -i a.npy b.npy -o out";
    for line in ["inspect odd.tflite", run, "run odd.tflite -o out --signature none"] {
        let (_, output, errors) = folder.attempt(line);
        let text = output + &errors;
        assert!(is_text(&text) && text.contains(SHOWN), "{line}: {text:?}");
        assert!(is_text(&folder.attempt(&format!("{line} --json")).1), "{line}");
    }
    assert_eq!(folder.json(run)["outputs"][0]["name"], NAME);
    assert!(folder.files("out").keys().eq(["output_____<_.npy"]));

    folder.text("bench odd.tflite --runs 1 --trace trace");
    folder.text("bench odd.tflite --runs 1 --compare --device CPU --report page");
    let [trace, page] =
        ["trace", "page"].map(|name| fs::read_to_string(folder.path(name)).unwrap());
    assert!(is_text(&trace) && serde_json::from_str::<Value>(&trace).is_ok());
    assert!(is_text(&page) && page.contains(&SHOWN.replace('<', "&#60;")));
}
