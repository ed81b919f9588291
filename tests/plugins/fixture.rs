//! Builds plugins with the C compiler.

use std::path::{Path, PathBuf};
use std::{fs, process::Command, sync::LazyLock};

use flexlite::Options;
use tempfile::TempDir;

/// A shared library's bytes.
pub fn compile(source: &Path, flags: &[&str]) -> Vec<u8> {
    let (folder, mut command) = (TempDir::new().unwrap(), Command::new("cc"));
    let library = folder.path().join("library.so");
    command.args(["-shared", "-fPIC", "-Wall", "-Werror", "-Wno-unused", "-Idevice/abi/include"]);
    command.arg(source).args(flags).args(["-lm", "-o"]).arg(&library);
    assert!(command.status().unwrap().success());
    fs::read(library).unwrap()
}

/// A plugin in a folder of its own.
pub struct Plugin {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Plugin {
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(format!("{name}.so"));
        fs::write(&path, bytes).unwrap();
        Self { path, _folder: folder }
    }

    /// `probe.c`, which behaves as the words of this name say.
    pub fn probe(name: &str) -> Self {
        static BUILT: LazyLock<Vec<u8>> =
            LazyLock::new(|| compile("tests/plugins/probe.c".as_ref(), &[]));
        Self::new(name, &BUILT)
    }

    pub fn options(&self) -> Options {
        Options::default().threads(1).plugins(&self.path)
    }

    /// How often it has noted this.
    pub fn noted(&self, what: &str) -> usize {
        let log = fs::read_to_string(self.path.with_extension("so.log")).unwrap_or_default();
        log.lines().filter(|line| *line == what).count()
    }
}
