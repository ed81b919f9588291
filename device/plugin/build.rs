//! Builds the library that stands in for TensorFlow's.

use std::{env, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=src/stand_in.c");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let library = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("stand_in.so");
    let mut command = cc::Build::new().debug(false).get_compiler().to_command();
    command.args(["-shared", "-nostdlib", "-s", "-Wl,-z,noseparate-code,-z,norelro"]);
    command.args(["-Wl,-soname,_pywrap_tensorflow_internal.so", "src/stand_in.c", "-o"]);
    let status = command.arg(library).status();
    assert!(status.is_ok_and(|status| status.success()), "{command:?} failed");
}
