//! The `TF_*` functions that device plugins import, for a build script to add.
//!
//! ```no_run
//! // In build.rs, with this crate among the build dependencies.
//! flexlite_tf_api::export();
//! ```
//!
//! No library of flexlite has these names, since they would capture the calls of a TensorFlow in the
//! same process. Each only passes its call on to the host that has loaded the plugins.

use std::{env, path::Path};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/exports.c");
const EXPORTED: [&str; 3] = ["TF_*", "TFE_*", "_ZN10tensorflow*"];

/// Makes the package's programs, tests and examples export the functions. Packages that depend on it
/// are left alone. This does nothing unless the target is Linux.
pub fn export() {
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    for object in compiler().file(SOURCE).compile_intermediates() {
        println!("cargo::rustc-link-arg={}", object.display());
    }
    for names in EXPORTED {
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol={names}");
    }
}

/// Builds the functions as a shared library, for code that is not the process's executable. It is to
/// be opened with `RTLD_GLOBAL` before plugins are loaded.
///
/// # Panics
/// If the C compiler fails.
pub fn build_library(path: &Path) {
    let mut command = compiler().get_compiler().to_command();
    let status = command.args(["-shared", SOURCE, "-o"]).arg(path).status();
    assert!(status.is_ok_and(|status| status.success()), "{command:?} failed");
}

fn compiler() -> cc::Build {
    let folders = [flexlite_plugin_abi::INCLUDE_DIR, concat!(env!("CARGO_MANIFEST_DIR"), "/src")];
    folders.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
    let mut build = cc::Build::new();
    build.includes(folders).opt_level(2).debug(false).flag("-fvisibility=default");
    build
}
