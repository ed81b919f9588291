//! Every token that the host has, against [`Array`].

use super::*;
use crate::rescale::Multiplier;
use crate::{Cpu, InstructionSet};
use bytemuck::{bytes_of, cast, cast_slice};
use std::{println, vec::Vec};

/// The name and result of every operation on the operands that `seed` gives.
#[inline(always)]
fn results<S: Simd>(simd: S, seed: u64) -> Vec<(&'static str, Vec<u8>)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut words = || -> [i32; 16] {
        core::array::from_fn(|_| match random.u8(..8) {
            0 => random
                .choice([i32::MIN, i32::MAX, -1, 0x8080_8080_u32 as i32, 0x8000_8000_u32 as i32])
                .unwrap(),
            _ => random.i32(..) >> random.u32(..32),
        })
    };
    let (memory, [a, b, c]) = (words(), [words(), words(), words()].map(|words| simd.load(&words)));
    let counts = simd.and(b, simd.splat(31));
    // Halves of small integers: products are exact, whether they are fused or not, and rounding meets ties.
    let [x, y, z] = [words(), words(), words()]
        .map(|words| simd.load_f32(&words.map(|word| (word % 999) as f32 / 2.0)));
    let (nan, divisor) = (simd.splat_f32(f32::NAN), simd.add_f32(y, simd.splat_f32(0.25)));
    let bytes: &[u8] = &cast_slice(&memory)[..2 * (seed % 33) as usize];
    macro_rules! each {
        ($($name:ident $arguments:tt)*) => { std::vec![$((stringify!($name), bytes_of(&simd.$name $arguments).to_vec())),*] };
    }
    each! {
        splat(memory[0]) add(a, b) sub(a, b) mul(a, b) min(a, b) max(a, b) and(a, b) or(a, b) xor(a, b)
        shift_left(a, counts) shift_right(a, counts) min_i8(a, b) max_i8(a, b) add_i16(a, b) sub_i16(a, b)
        add_i64(a, b) mul_even(a, b) duplicate_odd(a) high_halves(a, b) dot_pairs(a, b, c) dot_quads(a, b, c)
        load(bytes) load_i8(cast_slice(bytes)) load_u8(bytes) load_i16(cast_slice(bytes)) load_i8_as_i16(cast_slice(bytes))
        narrow_to_i8([a, b, c, counts]) narrow_to_i16([a, b]) sub_i64(a, b) duplicate_even(a)
        high_halves_crossed(a, b) narrow_crossed([a, b, c, counts], simd.splat(cast([-77i16; 2])))
        zip_u8(bytes, cast_slice(&memory[5..]))
        add_f32(x, y) sub_f32(x, y) mul_f32(x, y) div_f32(x, divisor) mul_add_f32(x, y, z) to_f32(a) round_to_i32(x)
        min_f32(x, y) min_f32(x, nan) min_f32(nan, x) max_f32(x, y) max_f32(x, nan) max_f32(nan, x)
    }
}

fn cpus() -> impl Iterator<Item = Cpu<'static>> {
    InstructionSet::ALL.into_iter().filter_map(Cpu::serial)
}

#[test]
fn tokens_agree_with_arrays_of_their_width() {
    for (cpu, seed) in cpus().flat_map(|cpu| (0..300).map(move |seed| (cpu, seed))) {
        let actual = crate::dispatch!(cpu, |simd| results(simd, seed));
        let expected = match actual[0].1.len() / 4 {
            4 => results(Array::<4>, seed),
            8 => results(Array::<8>, seed),
            _ => results(Array::<16>, seed),
        };
        for (actual, expected) in actual.iter().zip(&expected) {
            assert_eq!(actual, expected, "{cpu:?}, seed {seed}");
        }
    }
}

#[test]
fn short_slices_are_loaded_and_stored_in_part() {
    let (simd, source) = (Array::<16>, core::array::from_fn::<u8, 70, _>(|index| index as u8 + 1));
    for length in 0..source.len() {
        let expected: Vec<u8> =
            (0..70).map(|index| if index < length.min(64) { source[index] } else { 0 }).collect();
        assert_eq!(bytes_of(&simd.load(&source[..length])), &expected[..64]);
        let mut stored = [0u8; 70];
        simd.store(simd.load(&source), &mut stored[..length]);
        assert_eq!(stored, *expected);
    }
}

#[test]
fn vectors_rescale_like_scalars() {
    #[inline(always)]
    fn scale_all<S: Simd>(simd: S, scale: Multiplier, values: &mut [i32]) {
        for chunk in values.chunks_mut(S::LANES) {
            simd.store(VectorMultiplier::new(simd, scale).apply(simd.load(chunk)), chunk);
        }
    }
    let mut random = fastrand::Rng::new();
    println!("seed {}", random.get_seed());
    for cpu in cpus().flat_map(|cpu| [cpu; 2000]) {
        let fraction = if random.bool() { 1.0 } else { 1.0 + random.f64() };
        let scale = Multiplier::from_real(fraction * 2f64.powi(random.i32(-34..8)));
        let mut values = [0; 19].map(|_| random.i32(..) >> random.u32(1 + scale.left_shift()..32));
        let expected = values.map(|value| scale.apply(value));
        crate::dispatch!(cpu, |simd| scale_all(simd, scale, &mut values));
        assert_eq!(values, expected, "{cpu:?} {scale:?}");
    }
}
