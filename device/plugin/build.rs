//! Builds the two small libraries that the host opens from memory before its first plugin.

use std::{env, path::Path};

fn main() {
    for folder in ["c", flexlite_plugin_abi::INCLUDE_DIR] {
        println!("cargo::rerun-if-changed={folder}");
    }
    if env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        build("exports", &["-I", flexlite_plugin_abi::INCLUDE_DIR]);
        build("stand_in", &["-nostdlib", "-Wl,-soname,_pywrap_tensorflow_internal.so"]);
    }
}

fn build(name: &str, flags: &[&str]) {
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    let mut command = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
    command.args(["-shared", "-s", "-Wl,-z,noseparate-code,-z,norelro"]).args(flags);
    command.args([&format!("c/{name}.c"), "-o"]).arg(Path::new(&folder).join(format!("{name}.so")));
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
