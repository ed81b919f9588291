//! What the fuzzers run, with the seeds and mutators of each target. `docs/fuzzing.md` is the manual.
#![cfg(target_os = "linux")]

mod cases;
/// Included by their source, since the rest of the command would add minutes to a sanitizer's build.
#[path = "../../../src/cli"]
#[allow(dead_code, reason = "the command uses the rest")]
mod cli {
    pub mod labels;
    pub mod npy;
    pub mod npy_header;
}
mod graphs;
pub mod mutate;
pub mod targets;
pub mod tree;

use fastrand::Rng;
// For `cli`.
use flexlite::{Budget, ElementType, Tensor, narrow};

pub use crate::cases::with_recorded_inputs;

/// One thing to fuzz.
pub struct Target {
    /// What the commands call it.
    pub name: &'static str,
    /// Tries an input, and tells whether it was accepted. A fault is a panic.
    pub run: fn(&[u8]) -> bool,
    /// Well-formed inputs.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Changes an input, mostly with its structure kept.
    pub mutate: fn(&mut Vec<u8>, &mut Rng),
}

impl Target {
    /// What the case with this number makes of an input. It depends on no other case, so a run can start anywhere.
    pub fn input(&self, mut input: Vec<u8>, seed: u64, number: u64) -> Vec<u8> {
        let random = &mut Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        (self.mutate)(&mut input, random);
        input
    }
}

/// The choices that go with an input follow from its bytes, so that a saved one repeats its fault.
fn random_for(input: &[u8]) -> Rng {
    Rng::with_seed(flexlite::runtime::kernels::farmhash::fingerprint64(input))
}

/// Any item.
///
/// # Panics
/// If there is none.
pub fn one_of<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}
