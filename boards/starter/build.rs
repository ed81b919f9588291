//! Compiles the model, and links the program with this folder's `memory.x`.

use flexlite::firmware::Build;

fn main() {
    Build::new("../../tests/models/small_int8_cnn.tflite").name("cnn").ram(64 << 10).run();

    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-Tlink.x");
}
