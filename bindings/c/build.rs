//! Builds the one function that Rust cannot write, and names the shared library.

fn main() {
    println!("cargo::rerun-if-changed=src/report.c");
    cc::Build::new().file("src/report.c").compile("flexlite_report");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libflexlite_c.so");
    }
}
