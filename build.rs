//! Records what the command was built for, since its timings mean little without that,
//! compresses its shell completions, and chooses how it is linked.

use std::{env, fs, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for name in ["TARGET", "OPT_LEVEL"] {
        println!("cargo::rustc-env=FLEXLITE_{name}={}", env::var(name).unwrap_or_default());
    }
    if cfg!(feature = "cli") {
        ["flexlite.bash", "flexlite.fish", "flexlite.zsh"].into_iter().for_each(compress);
    }
    // Half a megabyte less to store, and to read at each start.
    if loads_packed_relocations() == Some(true) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // 0.7 MB less, at the price of backtraces, which a debug build still has.
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    if is("PROFILE", "release") && is("TARGET", "x86_64-unknown-linux-gnu") {
        let root = env!("CARGO_MANIFEST_DIR");
        println!("cargo::rustc-link-arg-bins=-T{root}/src/no_unwinding.ld");
    }
}

fn compress(name: &str) {
    let source = format!("src/cli/completions/{name}");
    println!("cargo::rerun-if-changed={source}");
    let compressed = miniz_oxide::deflate::compress_to_vec(&fs::read(source).unwrap(), 9);
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join(name), compressed).unwrap();
}

/// Glibc does from version 2.36. Only the version on this machine can be known.
fn loads_packed_relocations() -> Option<bool> {
    let target = env::var("TARGET").ok().filter(|target| target.contains("linux-gnu"))?;
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let minor = str::from_utf8(&answer).ok()?.trim().split('.').nth(1)?.parse::<u32>().ok()?;
    Some(minor >= 36 && env::var("HOST").ok()? == target)
}
