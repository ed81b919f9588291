//! Joins a target to libFuzzer.

use fastrand::Rng;
use flexlite_fuzz::Target;

/// Makes a program of a target.
#[macro_export]
macro_rules! fuzz {
    ($target:ident) => {
        use flexlite_fuzz::targets::$target;

        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            ($target.run)(input);
        });
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, most: usize, seed: u32| {
            $crate::mutate(&$target, buffer, len, most, seed)
        });
    };
}

/// Changes the input at the start of a buffer, by the target's own mutator or by libFuzzer's.
pub fn mutate(target: &Target, buffer: &mut [u8], len: usize, most: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let is_own = match target.name {
        // Results are compared only for sound models.
        "variants" => true,
        "graphs" => random.u8(..4) == 0,
        _ => random.u8(..4) > 0,
    };
    if !is_own {
        return libfuzzer_sys::fuzzer_mutate(buffer, len, most);
    }
    let mut input = buffer[..len].to_vec();
    (target.mutate)(&mut input, random);
    if input.len() > most {
        return len.min(most);
    }
    buffer[..input.len()].copy_from_slice(&input);
    input.len()
}
