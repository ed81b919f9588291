//! The x86-64 tokens.

use super::{Simd, read};
use bytemuck::cast;
use core::arch::x86_64::*;

/// The shuffle that swaps the middle two of every four bytes.
const UNCROSS: [u8; 16] = [0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15];

/// Proof of AVX2 and FMA.
#[derive(Clone, Copy)]
pub struct Avx2(pub(super) ());

/// Proof of AVX-512 F, BW, VL, DQ and VNNI.
#[derive(Clone, Copy)]
pub struct Avx512Vnni(pub(super) ());

/// Implements [`Simd`] for both tokens from rows of `fn signature { AVX2 body, AVX-512 body }`.
macro_rules! operations {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty { $avx2:expr, $avx512:expr $(,)? })*) => {
        operations!(Avx2, "avx2,fma", 8, __m256i, __m256, $($name($($argument: $type),*) $result = $avx2;)*);
        operations!(
            Avx512Vnni, "avx2,fma,avx512f,avx512bw,avx512vl,avx512dq,avx512vnni", 16, __m512i, __m512,
            $($name($($argument: $type),*) $result = $avx512;)*
        );
    };
    (
        $token:ident, $features:literal, $lanes:literal, $int:ty, $float:ty,
        $($name:ident($($argument:ident: $type:ty),*) $result:ty = $body:expr;)*
    ) => {
        const _: () = {
            type Int = $int;
            type Float = $float;

            impl Simd for $token {
                const LANES: usize = $lanes;
                type Int = Int;
                type Float = Float;

                #[inline(always)]
                fn enter<R>(self, work: impl FnOnce() -> R) -> R {
                    #[target_feature(enable = $features)]
                    fn enabled<R>(work: impl FnOnce() -> R) -> R {
                        work()
                    }
                    // SAFETY: the token proves that the host has these features.
                    unsafe { enabled(work) }
                }

                $(
                    #[inline(always)]
                    fn $name(self, $($argument: $type),*) -> $result {
                        // SAFETY: the token proves that the host has the instructions, and none takes a pointer.
                        unsafe { $body }
                    }
                )*
            }
        };
    };
}

/// Looks bytes up in a table of 16 rows. A shuffle reads one row by the low four bits and gives 0 if the top bit is
/// set, so two shuffles serve two rows, and the three bits between choose among eight such pairs.
macro_rules! look_up {
    (
        $table:ident, $bytes:ident, $flipped:expr, $spread:ident, $shuffle:ident, $or:ident,
        |$clear:ident, $set:ident, $bit:ident| $blend:expr
    ) => {{
        let flipped = $flipped;
        macro_rules! pair {
            ($row:literal) => {
                $or(
                    $shuffle($spread(read(&$table[16 * $row..])), $bytes),
                    $shuffle($spread(read(&$table[16 * $row + 128..])), flipped),
                )
            };
        }
        macro_rules! by_bit {
            ($number:literal, $if_clear:expr, $if_set:expr) => {{
                const $bit: i32 = $number;
                let ($clear, $set) = ($if_clear, $if_set);
                $blend
            }};
        }
        let low = by_bit!(5, by_bit!(4, pair!(0), pair!(1)), by_bit!(4, pair!(2), pair!(3)));
        let high = by_bit!(5, by_bit!(4, pair!(4), pair!(5)), by_bit!(4, pair!(6), pair!(7)));
        by_bit!(6, low, high)
    }};
}

operations! {
    fn splat(value: i32) -> Int { _mm256_set1_epi32(value), _mm512_set1_epi32(value) }
    fn add(a: Int, b: Int) -> Int { _mm256_add_epi32(a, b), _mm512_add_epi32(a, b) }
    fn sub(a: Int, b: Int) -> Int { _mm256_sub_epi32(a, b), _mm512_sub_epi32(a, b) }
    fn mul(a: Int, b: Int) -> Int { _mm256_mullo_epi32(a, b), _mm512_mullo_epi32(a, b) }
    fn min(a: Int, b: Int) -> Int { _mm256_min_epi32(a, b), _mm512_min_epi32(a, b) }
    fn max(a: Int, b: Int) -> Int { _mm256_max_epi32(a, b), _mm512_max_epi32(a, b) }
    fn and(a: Int, b: Int) -> Int { _mm256_and_si256(a, b), _mm512_and_si512(a, b) }
    fn or(a: Int, b: Int) -> Int { _mm256_or_si256(a, b), _mm512_or_si512(a, b) }
    fn xor(a: Int, b: Int) -> Int { _mm256_xor_si256(a, b), _mm512_xor_si512(a, b) }
    fn shift_left(a: Int, counts: Int) -> Int { _mm256_sllv_epi32(a, counts), _mm512_sllv_epi32(a, counts) }
    fn shift_right(a: Int, counts: Int) -> Int { _mm256_srav_epi32(a, counts), _mm512_srav_epi32(a, counts) }

    fn look_up(table: &[u8; 256], bytes: Int) -> Int {
        look_up!(
            table, bytes, _mm256_xor_si256(bytes, _mm256_set1_epi8(-128)),
            _mm256_broadcastsi128_si256, _mm256_shuffle_epi8, _mm256_or_si256,
            |clear, set, BIT| _mm256_blendv_epi8(clear, set, _mm256_slli_epi16::<{ 7 - BIT }>(bytes))
        ),
        look_up!(
            table, bytes, _mm512_xor_si512(bytes, _mm512_set1_epi8(-128)),
            _mm512_broadcast_i32x4, _mm512_shuffle_epi8, _mm512_or_si512,
            |clear, set, BIT| _mm512_mask_blend_epi8(_mm512_test_epi8_mask(bytes, _mm512_set1_epi8(1 << BIT)), clear, set)
        ),
    }
    fn min_i8(a: Int, b: Int) -> Int { _mm256_min_epi8(a, b), _mm512_min_epi8(a, b) }
    fn max_i8(a: Int, b: Int) -> Int { _mm256_max_epi8(a, b), _mm512_max_epi8(a, b) }
    fn add_i16(a: Int, b: Int) -> Int { _mm256_add_epi16(a, b), _mm512_add_epi16(a, b) }
    fn sub_i16(a: Int, b: Int) -> Int { _mm256_sub_epi16(a, b), _mm512_sub_epi16(a, b) }
    fn add_i64(a: Int, b: Int) -> Int { _mm256_add_epi64(a, b), _mm512_add_epi64(a, b) }
    fn sub_i64(a: Int, b: Int) -> Int { _mm256_sub_epi64(a, b), _mm512_sub_epi64(a, b) }
    fn duplicate_even(a: Int) -> Int { _mm256_shuffle_epi32::<0b10_10_00_00>(a), _mm512_shuffle_epi32::<0b10_10_00_00>(a) }
    fn high_halves_crossed(even: Int, odd: Int) -> Int {
        cast(_mm256_shuffle_ps::<0b11_01_11_01>(cast(even), cast(odd))),
        cast(_mm512_shuffle_ps::<0b11_01_11_01>(cast(even), cast(odd))),
    }
    fn mul_even(a: Int, b: Int) -> Int { _mm256_mul_epi32(a, b), _mm512_mul_epi32(a, b) }
    fn duplicate_odd(a: Int) -> Int { _mm256_shuffle_epi32::<0b11_11_01_01>(a), _mm512_shuffle_epi32::<0b11_11_01_01>(a) }
    fn high_halves(even: Int, odd: Int) -> Int {
        _mm256_blend_epi32::<0b1010_1010>(_mm256_shuffle_epi32::<0b11_11_01_01>(even), odd),
        _mm512_mask_shuffle_epi32::<0b11_11_01_01>(odd, 0x5555, even),
    }

    fn dot_pairs(sum: Int, a: Int, b: Int) -> Int {
        _mm256_add_epi32(sum, _mm256_madd_epi16(a, b)),
        _mm512_dpwssd_epi32(sum, a, b),
    }
    fn dot_quads(sum: Int, unsigned: Int, signed: Int) -> Int {
        {
            // `vpmaddubsw` saturates, so even and odd bytes are widened and multiplied apart.
            let even = _mm256_and_si256(unsigned, _mm256_set1_epi16(0xff));
            let even = _mm256_madd_epi16(even, _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(signed)));
            let odd = _mm256_madd_epi16(_mm256_srli_epi16::<8>(unsigned), _mm256_srai_epi16::<8>(signed));
            _mm256_add_epi32(sum, _mm256_add_epi32(even, odd))
        },
        _mm512_dpbusd_epi32(sum, unsigned, signed),
    }

    fn load_i8(values: &[i8]) -> Int {
        _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read(values))),
        _mm512_cvtepi8_epi32(read(values)),
    }
    fn load_u8(values: &[u8]) -> Int {
        _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read(values))),
        _mm512_cvtepu8_epi32(read(values)),
    }
    fn load_i16(values: &[i16]) -> Int { _mm256_cvtepi16_epi32(read(values)), _mm512_cvtepi16_epi32(read(values)) }
    fn load_i8_as_i16(values: &[i8]) -> Int { _mm256_cvtepi8_epi16(read(values)), _mm512_cvtepi8_epi16(read(values)) }
    // The packing instructions work within 128-bit lanes, so a permutation restores the order.
    fn narrow_to_i8(vectors: [Int; 4]) -> Int {
        _mm256_permutevar8x32_epi32(
            _mm256_packs_epi16(_mm256_packs_epi32(vectors[0], vectors[1]), _mm256_packs_epi32(vectors[2], vectors[3])),
            _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7),
        ),
        _mm512_permutexvar_epi32(
            _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
            _mm512_packs_epi16(_mm512_packs_epi32(vectors[0], vectors[1]), _mm512_packs_epi32(vectors[2], vectors[3])),
        ),
    }
    fn narrow_crossed(vectors: [Int; 4], offset: Int) -> Int {
        {
            let first = _mm256_adds_epi16(_mm256_packs_epi32(vectors[0], vectors[1]), offset);
            let second = _mm256_adds_epi16(_mm256_packs_epi32(vectors[2], vectors[3]), offset);
            let bytes = _mm256_shuffle_epi8(_mm256_packs_epi16(first, second), cast([UNCROSS; 2]));
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        },
        {
            let first = _mm512_adds_epi16(_mm512_packs_epi32(vectors[0], vectors[1]), offset);
            let second = _mm512_adds_epi16(_mm512_packs_epi32(vectors[2], vectors[3]), offset);
            let bytes = _mm512_shuffle_epi8(_mm512_packs_epi16(first, second), cast([UNCROSS; 4]));
            _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes)
        },
    }
    fn zip_u8(low: &[u8], high: &[u8]) -> Int {
        _mm256_cvtepu8_epi16(_mm_unpacklo_epi8(_mm_cvtsi64_si128(read(low)), _mm_cvtsi64_si128(read(high)))),
        _mm512_or_si512(_mm512_cvtepu8_epi32(read(low)), _mm512_slli_epi32::<16>(_mm512_cvtepu8_epi32(read(high)))),
    }
    fn narrow_to_i16(vectors: [Int; 2]) -> Int {
        _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(vectors[0], vectors[1])),
        _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), _mm512_packs_epi32(vectors[0], vectors[1])),
    }

    fn splat_f32(value: f32) -> Float { _mm256_set1_ps(value), _mm512_set1_ps(value) }
    fn add_f32(a: Float, b: Float) -> Float { _mm256_add_ps(a, b), _mm512_add_ps(a, b) }
    fn sub_f32(a: Float, b: Float) -> Float { _mm256_sub_ps(a, b), _mm512_sub_ps(a, b) }
    fn mul_f32(a: Float, b: Float) -> Float { _mm256_mul_ps(a, b), _mm512_mul_ps(a, b) }
    fn div_f32(a: Float, b: Float) -> Float { _mm256_div_ps(a, b), _mm512_div_ps(a, b) }
    fn mul_add_f32(a: Float, b: Float, c: Float) -> Float { _mm256_fmadd_ps(a, b, c), _mm512_fmadd_ps(a, b, c) }
    fn min_f32(a: Float, b: Float) -> Float { _mm256_min_ps(a, b), _mm512_min_ps(a, b) }
    fn max_f32(a: Float, b: Float) -> Float { _mm256_max_ps(a, b), _mm512_max_ps(a, b) }
    fn to_f32(a: Int) -> Float { _mm256_cvtepi32_ps(a), _mm512_cvtepi32_ps(a) }
    fn round_to_i32(a: Float) -> Int { _mm256_cvtps_epi32(a), _mm512_cvtps_epi32(a) }
}
