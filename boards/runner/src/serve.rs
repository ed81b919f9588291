//! `boards/run BOARD serve`: the board under QEMU, as a device on a pseudo-terminal.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::{fd::AsRawFd, unix::process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use flexlite::cli::report::{Report, print_json};
use flexlite::firmware::{Board, kernel_table};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

use crate::cargo::{self, Firmware};
use crate::trial::{STACK_ROOM, ensure_emulated};

#[derive(clap::Args)]
pub struct Arguments {
    /// Models whose kernels it is to have, besides those of common int8 and float32 layers
    models: Vec<PathBuf>,
}

pub fn main(board: Board, arguments: &Arguments, json: bool) -> Result<()> {
    ensure_emulated(board)?;
    let common = cargo::root().join("serve/common_layers.tflite");
    let environment = vec![
        ("FLEXLITE_KERNELS", table_file(&[&[common], &arguments.models[..]].concat(), board)?),
        ("FLEXLITE_MEMORY", (board.ram - STACK_ROOM).to_string()),
    ];
    let (package, features, has_heap) = ("flexlite-serve", Vec::new(), false);
    let program =
        Firmware { board, package, product: package, features, has_heap, environment, model: None };
    let program = program.build()?;

    // QEMU inherits both ends. Holding the host's keeps the line up between hosts.
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master))?;
    let path = pty::ptsname(&master, [])?.into_string()?;
    let _held = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY, Mode::empty())?;
    if json {
        print_json(&serde_json::json!({ "path": path, "process": std::process::id() }))?;
    } else {
        let mut report = Report::default();
        report.line(&path);
        report.print()?;
    }
    // It takes this process's place, so that ending the one ends the other.
    let mut qemu = Command::new(cargo::root().join("qemu"));
    qemu.arg(board.name).arg(program).stdin(Stdio::null()).stdout(Stdio::null());
    qemu.args(["-add-fd", &format!("fd={},set=0", master.as_raw_fd())]);
    qemu.args(["-chardev", "serial,id=line,path=/dev/fdset/0", "-serial", "chardev:line"]);
    Err(qemu.exec()).context("starting QEMU")
}

/// The path of a file with the kernel table for these models. Its name follows from its contents.
pub fn table_file(models: &[impl AsRef<Path>], board: Board) -> Result<String> {
    let (source, mut hasher) = (kernel_table(models, board.kernels)?, DefaultHasher::new());
    source.hash(&mut hasher);
    let folder = cargo::root().join("target/models");
    let path = folder.join(format!("kernels-{:016x}.rs", hasher.finish()));
    if !path.exists() {
        fs::create_dir_all(&folder)?;
        let new = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&new, source)?;
        new.persist(&path)?;
    }
    Ok(path.display().to_string())
}
