//! Runs the command among files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use npyz::{AutoSerialize, Deserialize, NpyFile, WriteOptions, WriterBuilder};
use serde_json::Value;

/// A folder to run in, which starts with three models and some inputs for them.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::Builder::new().prefix("fléx lite").tempdir().unwrap());
        folder.write("demo.tflite", include_bytes!("../../examples/demo/model.tflite"));
        folder.write("star.png", include_bytes!("../../examples/demo/picture.png"));
        folder.write("signatures.tflite", include_bytes!("../data/signatures.tflite"));
        folder.write("spin.tflite", include_bytes!("../models/spin.tflite"));
        folder.save("a.npy", &[3], &[5f32, 7.0, 9.0]);
        folder.save("b.npy", &[3], &[1f32, 2.0, 3.0]);
        folder.save("steps.npy", &[3, 2], &[1f32, 10.0, 2.0, 20.0, 3.0, 30.0]);
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn save<T: AutoSerialize>(&self, name: &str, shape: &[u64], values: &[T]) {
        let file = fs::File::create(self.path(name)).unwrap();
        let options = WriteOptions::<T>::new().default_dtype().shape(shape);
        let mut writer = options.writer(file).begin_nd().unwrap();
        values.iter().for_each(|value| writer.push(value).unwrap());
        writer.finish().unwrap();
    }

    pub fn load<T: Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let file = NpyFile::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    /// The names and contents of the files in a folder.
    pub fn files(&self, name: &str) -> BTreeMap<OsString, Vec<u8>> {
        let entries = fs::read_dir(self.path(name)).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flexlite"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        // Mesa's Vulkan drivers complain on standard error if they have no such folder.
        command.env("XDG_RUNTIME_DIR", self.0.path());
        command
    }

    /// The exit status, standard output and standard error.
    pub fn attempt(&self, line: &str) -> (Option<i32>, String, String) {
        let done = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (done.status.code(), text(done.stdout), text(done.stderr))
    }

    pub fn text(&self, line: &str) -> String {
        let (status, output, errors) = self.attempt(line);
        assert_eq!((status, &*errors), (Some(0), ""), "{line}");
        output
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
