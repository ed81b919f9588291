//! Every token that the host has, against [`Array`].

use super::*;
use crate::rescale::Multiplier;
use crate::{Cpu, InstructionSet};
use bytemuck::{bytes_of, cast_slice};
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
    let table = core::array::from_fn(|index| (index as u64 * 167 + seed) as u8);
    macro_rules! each {
        ($($name:ident $arguments:tt)*) => { std::vec![$((stringify!($name), bytes_of(&simd.$name $arguments).to_vec())),*] };
    }
    each! {
        splat(memory[0]) add(a, b) sub(a, b) mul(a, b) min(a, b) max(a, b) and(a, b) or(a, b) xor(a, b)
        shift_left(a, counts) shift_right(a, counts) min_i8(a, b) max_i8(a, b) add_i16(a, b) sub_i16(a, b)
        add_i64(a, b) mul_even(a, b) duplicate_odd(a) high_halves(a, b) dot_pairs(a, b, c) dot_quads(a, b, c)
        load(bytes) load_i8(cast_slice(bytes)) load_u8(bytes) load_i16(cast_slice(bytes)) load_i8_as_i16(cast_slice(bytes))
        narrow_to_i8([a, b, c, counts]) narrow_to_i16([a, b]) add_i8(a, b) min_u8(a, b)
        deinterleave(a, b) splat_two([memory[0], memory[1]]) splat_four([0, 1, 2, 3].map(|at| memory[at]))
        select_by_sign(a, b, c) sum(a) interleave(a, b) stack_pairs(cast_slice(bytes), cast_slice(&memory[5..]))
        and(simd.stack_triples_twice([0, 3, 7].map(|at| cast_slice(&memory[at..])))[seed as usize % 2], simd.splat(0xff_ffff))
        and(simd.stack_triples([cast_slice(&memory[5..]), bytes, cast_slice(&memory[9..])]), simd.splat(0xff_ffff))
        dot_pair(a, memory[0], c) dot_signed_quads(a, b, c) dot_signed_quad(a, memory[0], c) look_up(&table, a)
        stack_flipped_pairs(cast_slice(bytes), cast_slice(&memory[5..]), -128 * (seed % 2) as i16)
        pair_up(simd.dot_octets(simd.pair_up([a, counts]), bytemuck::pod_read_unaligned(cast_slice(&memory[..4])), [b, c]))
        clamp_f32(x, simd.splat_f32(-99.5), simd.splat_f32(6.0)) clamp_f32(nan, y, y)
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
        let actual = with_dot_token!(cpu, |simd| results(simd, seed));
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
    #[inline(always)]
    fn check<S: Simd>(simd: S) {
        let (size, source) =
            (4 * S::LANES, core::array::from_fn::<u8, 70, _>(|index| index as u8 + 1));
        for length in 0..source.len() {
            let expected: Vec<u8> = (0..70)
                .map(|index| if index < length.min(size) { source[index] } else { 0 })
                .collect();
            assert_eq!(bytes_of(&simd.load(&source[..length])), &expected[..size]);
            let mut stored = [0u8; 70];
            simd.store(simd.load(&source), &mut stored[..length]);
            assert_eq!(stored, *expected);
        }
    }
    check(Array::<16>);
    cpus().for_each(|cpu| with_dot_token!(cpu, |simd| check(simd)));
}

/// Sums on both sides of every step of the result, where a wrong rounding would show.
#[test]
fn rescaling_to_bytes_is_exact_at_every_threshold() {
    #[inline(always)]
    fn check<S: Simd>(simd: S, scale: Multiplier, bound: i32) -> bool {
        let Some(factors) = rescale_factors(scale, bound as u64, S::REGISTERS.rescales_floats)
        else {
            return false;
        };
        let factors = factors.map(|factor| simd.splat(factor));
        let real = f64::from(scale.multiplier) * 2f64.powi(scale.shift - 31);
        let nudge = 2f64.powi(scale.shift - 1);
        let edge = |step: i32| (f64::from(step) + 0.5 - nudge.copysign(step.into())) / real;
        let near = (-260..260)
            .flat_map(|step| [-1.0, 0.0, 1.0, 2.0].map(|by| (edge(step).floor() + by) as i32));
        let sums: Vec<i32> =
            near.chain([i32::MIN, i32::MAX]).map(|sum| sum.clamp(-bound, bound)).collect();
        for (offset, sums) in [None, Some(255), Some(1)]
            .into_iter()
            .flat_map(|offset| sums.chunks(4 * S::LANES).map(move |sums| (offset, sums)))
        {
            let vector = |index: usize| {
                let sums = simd.load(sums.get(index * S::LANES..).unwrap_or_default());
                simd.rescale(sums, factors, offset.is_some())
            };
            let actual = simd.narrow_rescaled([0, 1, 2, 3].map(vector), offset);
            let offset = offset.map_or(0, i32::from);
            let expected =
                sums.iter().map(|&sum| scale.apply(sum).saturating_add(offset).clamp(0, 255) as u8);
            assert_eq!(
                bytes_of(&actual)[..sums.len()],
                Vec::from_iter(expected),
                "{scale:?} of {sums:?}"
            );
        }
        true
    }
    let mut random = fastrand::Rng::with_seed(1);
    for cpu in cpus() {
        let served = (0..1500).filter(|_| {
            let zeros = random.choice([0, 0, 0, 20, 27, 30]).unwrap();
            let multiplier = random.i32(1 << 30..) >> zeros << zeros;
            let (scale, bound) = (
                Multiplier { multiplier, shift: random.i32(-24..=1) },
                i32::MAX >> random.u32(..12),
            );
            with_dot_token!(cpu, |simd| check(simd, scale, bound))
        });
        assert!(served.count() > 700, "{cpu:?}");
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
