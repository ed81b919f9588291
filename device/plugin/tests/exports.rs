//! A program that does not export the `TF_*` functions can open them as a library.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "opening a library is unsafe")]

use std::process::Command;

use flexlite_plugin::Plugins;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

#[test]
fn the_functions_may_come_from_a_library() {
    let folder = tempfile::tempdir().unwrap();
    let build = |source: &str, name: &str| {
        let (mut command, path) = (Command::new("cc"), folder.path().join(name));
        command.args(["-shared", "-fPIC", "-I../abi/include", source, "-o"]).arg(&path);
        assert!(command.status().unwrap().success());
        path
    };
    let paths = [build("../../examples/plugins/minimal.c", "minimal.so")];
    let refusal = Plugins::load(&paths).err().unwrap().to_string();
    assert!(refusal.ends_with("build.rs must call flexlite_tf_api::export()"), "{refusal}");

    let exports = build("../tf-api/src/exports.c", "exports.so");
    // SAFETY: the library has no code that runs on loading.
    let _exports = unsafe { Library::open(Some(exports), RTLD_NOW | RTLD_GLOBAL) }.unwrap();
    assert_eq!(Plugins::load(&paths).unwrap().describe().unwrap()[0].kernels, 1);
}
