//! Records what the command was built for, since its timings mean little without that.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for name in ["TARGET", "OPT_LEVEL"] {
        println!("cargo::rustc-env=FLEXLITE_{name}={}", env::var(name).unwrap_or_default());
    }
}
