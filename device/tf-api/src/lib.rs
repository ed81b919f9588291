//! The `TF_*` functions that device plugins import, for a build script to add.
//!
//! ```no_run
//! // In build.rs, with this crate among the build dependencies.
//! flexlite_tf_api::export();
//! ```
//!
//! No library of flexlite has these names, since they would capture the calls of a TensorFlow in the
//! same process. Each only passes its call on to the host that has loaded the plugins, so code that is
//! not an executable can build `src/exports.c` as a shared library, and open it with `RTLD_GLOBAL`.

use std::env;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const EXPORTED: [&str; 3] = ["TF_*", "TFE_*", "_ZN10tensorflow*"];

/// Makes the package's programs, tests and examples export the functions. Packages that depend on it
/// are left alone. This does nothing unless the target is Linux.
pub fn export() {
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let folders = [flexlite_plugin_abi::INCLUDE_DIR, SOURCES];
    folders.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
    let mut build = cc::Build::new();
    build.includes(folders).opt_level(2).debug(false).file(format!("{SOURCES}/exports.c"));
    for object in build.compile_intermediates() {
        println!("cargo::rustc-link-arg={}", object.display());
    }
    for names in EXPORTED {
        println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol={names}");
    }
}
