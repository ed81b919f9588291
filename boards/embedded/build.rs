//! Tells the firmware's build script which kernels to compile its models for.

fn main() {
    let has = |feature| std::env::var_os(format!("CARGO_FEATURE_{feature}")).is_some();
    let kernels = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("none") if has("HELIUM") => "helium",
        Ok("none") if has("DSP") => "dsp",
        Ok("none") => "scalar",
        _ => "portable",
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=kernels={kernels}");
    if has("HEAP") {
        println!("cargo::metadata=heap=1");
    }
}
