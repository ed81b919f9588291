//! The x86-64 tokens.

use super::{Registers, Simd};
use crate::{Cpu, InstructionSet};
use bytemuck::{Pod, bytes_of, cast, cast_slice, pod_read_unaligned};
use core::arch::x86_64::*;

/// The shuffle that swaps the middle two of every four bytes.
const UNCROSS: [u8; 16] = [0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15];

/// The permutation that turns four rows of `length` bytes into words of four, from the `first` column.
const fn columns(length: usize, first: usize) -> [u8; 64] {
    let (mut order, mut place) = ([0; 64], 0);
    while place < 64 {
        order[place] = (place % 4 * length + first + place / 4) as u8;
        place += 1;
    }
    order
}

const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

/// Proof of AVX2 and FMA.
#[derive(Clone, Copy)]
pub struct Avx2(pub(super) ());

/// Proof of AVX2, FMA and AVX-VNNI.
#[derive(Clone, Copy)]
pub struct AvxVnni(());

impl AvxVnni {
    /// The token, if it is that of `cpu`.
    pub fn of(cpu: Cpu) -> Option<Self> {
        (cpu.instruction_set() == InstructionSet::AvxVnni).then_some(Self(()))
    }
}

/// Proof of AVX-512 F, BW, VL, DQ, VBMI and VNNI.
#[derive(Clone, Copy)]
pub struct Avx512Vnni(pub(super) ());

/// Implements [`Simd`] for the tokens from rows of `fn signature { 256-bit body, 512-bit body }`.
macro_rules! operations {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty { $narrow:expr, $wide:expr $(,)? })*) => {
        operations!(Avx2, "avx2,fma", __m256i, __m256, {}, $($name($($argument: $type),*) $result = $narrow;)*);
        operations!(AvxVnni, "avx2,fma,avxvnni", __m256i, __m256, {}, $($name($($argument: $type),*) $result = $narrow;)*);
        operations!(
            Avx512Vnni, "avx2,fma,avx512f,avx512bw,avx512vl,avx512dq,avx512vbmi,avx512vnni", __m512i, __m512,
            { wide_overrides!(); },
            $($name($($argument: $type),*) $result = $wide;)*
        );
    };
    (
        $token:ident, $features:literal, $int:ty, $float:ty, { $($overrides:tt)* },
        $($name:ident($($argument:ident: $type:ty),*) $result:ty = $body:expr;)*
    ) => {
        const _: () = {
            type Int = $int;
            type Float = $float;

            /// For the bodies below, which only a holder of the token can reach.
            #[inline(always)]
            fn read<V: Pod, T: Pod>(values: &[T]) -> V {
                $token(()).read(values)
            }

            impl Simd for $token {
                const REGISTERS: Registers = InstructionSet::$token.registers();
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

                $($overrides)*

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

/// What AVX-512 does better than the trait: it has masks for partial moves, and permutes two vectors at once.
macro_rules! wide_overrides {
    () => {
        #[inline(always)]
        fn read<V: Pod, T: Pod>(self, values: &[T]) -> V {
            let bytes: &[u8] = cast_slice(values);
            if let Some(whole) = bytes.get(..size_of::<V>()) {
                return pod_read_unaligned(whole);
            }
            // An empty slice may point to no page, and a masked load from there is slow.
            if bytes.is_empty() {
                return V::zeroed();
            }
            let (mask, from) = ((1u64 << bytes.len()) - 1, bytes.as_ptr().cast());
            // SAFETY: the token proves the instructions, and the mask covers only `bytes`.
            let vector = unsafe {
                match size_of::<V>() {
                    ..=16 => _mm512_zextsi128_si512(_mm_maskz_loadu_epi8(mask as u16, from)),
                    17..=32 => _mm512_zextsi256_si512(_mm256_maskz_loadu_epi8(mask as u32, from)),
                    _ => _mm512_maskz_loadu_epi8(mask, from),
                }
            };
            pod_read_unaligned(&bytes_of(&vector)[..size_of::<V>()])
        }

        #[inline(always)]
        fn store_part(self, vector: __m512i, first: usize, quarters: usize, to: &mut [u8]) {
            let (length, start) = (to.len(), to.as_mut_ptr());
            macro_rules! store {
                ($part:expr, $whole:ident, $masked:ident) => {
                    match length {
                        _ if length >= 16 * quarters => $whole(start.cast(), $part),
                        0 => {}
                        _ => $masked(start.cast(), ((1u64 << length) - 1) as _, $part),
                    }
                };
            }
            // SAFETY: the token proves the instructions, and each writes only what `to` covers.
            unsafe {
                let quarter = match first {
                    0 => _mm512_castsi512_si128(vector),
                    1 => _mm512_extracti32x4_epi32::<1>(vector),
                    2 => _mm512_extracti32x4_epi32::<2>(vector),
                    _ => _mm512_extracti32x4_epi32::<3>(vector),
                };
                let half = match first {
                    0 => _mm512_castsi512_si256(vector),
                    _ => _mm512_extracti64x4_epi64::<1>(vector),
                };
                match quarters {
                    0 => {}
                    1 => store!(quarter, _mm_storeu_si128, _mm_mask_storeu_epi8),
                    2 => store!(half, _mm256_storeu_si256, _mm256_mask_storeu_epi8),
                    4 => store!(vector, _mm512_storeu_si512, _mm512_mask_storeu_epi8),
                    _ => unreachable!("a part is one, two or four quarters"),
                }
            }
        }

        #[inline(always)]
        fn stack_triples_twice(self, [a, b, c]: [&[u8]; 3]) -> [__m512i; 2] {
            // SAFETY: the token proves the instructions.
            unsafe {
                let pair = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(read(a)), read(b));
                let third = _mm512_castsi256_si512(read(c));
                [
                    _mm512_permutex2var_epi8(pair, cast(const { columns(32, 0) }), third),
                    _mm512_permutex2var_epi8(pair, cast(const { columns(32, 16) }), third),
                ]
            }
        }
    };
}

/// Looks bytes up in a table of 16 rows. A shuffle reads one row by the low four bits and gives 0 if the top bit is
/// set, so two shuffles serve two rows, and the three bits between choose among eight such pairs.
macro_rules! look_up_by_rows {
    ($table:ident, $bytes:ident) => {{
        let flipped = _mm256_xor_si256($bytes, _mm256_set1_epi8(-128));
        macro_rules! pair {
            ($row:literal) => {
                _mm256_or_si256(
                    _mm256_shuffle_epi8(
                        _mm256_broadcastsi128_si256(read(&$table[16 * $row..])),
                        $bytes,
                    ),
                    _mm256_shuffle_epi8(
                        _mm256_broadcastsi128_si256(read(&$table[16 * $row + 128..])),
                        flipped,
                    ),
                )
            };
        }
        macro_rules! by_bit {
            ($bit:literal, $if_clear:expr, $if_set:expr) => {
                _mm256_blendv_epi8($if_clear, $if_set, _mm256_slli_epi16::<{ 7 - $bit }>($bytes))
            };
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
        look_up_by_rows!(table, bytes),
        _mm512_mask_blend_epi8(
            _mm512_movepi8_mask(bytes),
            _mm512_permutex2var_epi8(read(&table[..]), bytes, read(&table[64..])),
            _mm512_permutex2var_epi8(read(&table[128..]), bytes, read(&table[192..])),
        ),
    }
    fn min_i8(a: Int, b: Int) -> Int { _mm256_min_epi8(a, b), _mm512_min_epi8(a, b) }
    fn max_i8(a: Int, b: Int) -> Int { _mm256_max_epi8(a, b), _mm512_max_epi8(a, b) }
    fn add_i16(a: Int, b: Int) -> Int { _mm256_add_epi16(a, b), _mm512_add_epi16(a, b) }
    fn sub_i16(a: Int, b: Int) -> Int { _mm256_sub_epi16(a, b), _mm512_sub_epi16(a, b) }
    fn mul_q15(a: Int, b: Int) -> Int { _mm256_mulhrs_epi16(a, b), _mm512_mulhrs_epi16(a, b) }
    fn saturating_add_i16(a: Int, b: Int) -> Int { _mm256_adds_epi16(a, b), _mm512_adds_epi16(a, b) }
    fn signs_i16(a: Int) -> Int { _mm256_srai_epi16::<15>(a), _mm512_srai_epi16::<15>(a) }
    fn add_i64(a: Int, b: Int) -> Int { _mm256_add_epi64(a, b), _mm512_add_epi64(a, b) }
    fn add_i8(a: Int, b: Int) -> Int { _mm256_add_epi8(a, b), _mm512_add_epi8(a, b) }
    fn min_u8(a: Int, b: Int) -> Int { _mm256_min_epu8(a, b), _mm512_min_epu8(a, b) }
    fn select_by_sign(a: Int, negative: Int, other: Int) -> Int {
        cast(_mm256_blendv_ps(cast(other), cast(negative), cast(a))),
        _mm512_mask_blend_epi32(_mm512_movepi32_mask(a), other, negative),
    }
    fn sum(a: Int) -> i32 {
        {
            let half = _mm_add_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256::<1>(a));
            let quarter = _mm_add_epi32(half, _mm_unpackhi_epi64(half, half));
            _mm_cvtsi128_si32(_mm_add_epi32(quarter, _mm_shuffle_epi32::<1>(quarter)))
        },
        _mm512_reduce_add_epi32(a),
    }
    fn interleave(a: Int, b: Int) -> [Int; 2] {
        {
            let (low, high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
            [_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high)]
        },
        {
            let order = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let later = _mm512_add_epi32(order, _mm512_set1_epi32(8));
            [_mm512_permutex2var_epi32(a, order, b), _mm512_permutex2var_epi32(a, later, b)]
        },
    }
    fn deinterleave(a: Int, b: Int) -> [Int; 2] {
        [
            _mm256_permute4x64_epi64::<0b11_01_10_00>(cast(_mm256_shuffle_ps::<0b10_00_10_00>(cast(a), cast(b)))),
            _mm256_permute4x64_epi64::<0b11_01_10_00>(cast(_mm256_shuffle_ps::<0b11_01_11_01>(cast(a), cast(b)))),
        ],
        {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
            [_mm512_permutex2var_epi32(a, even, b), _mm512_permutex2var_epi32(a, odd, b)]
        },
    }
    fn splat_two(words: [i32; 2]) -> Int { _mm256_set1_epi64x(cast(words)), _mm512_set1_epi64(cast(words)) }
    fn splat_four(words: [i32; 4]) -> Int { _mm256_broadcastsi128_si256(cast(words)), _mm512_broadcast_i32x4(cast(words)) }
    fn mul_even(a: Int, b: Int) -> Int { _mm256_mul_epi32(a, b), _mm512_mul_epi32(a, b) }
    fn duplicate_odd(a: Int) -> Int { _mm256_shuffle_epi32::<0b11_11_01_01>(a), _mm512_shuffle_epi32::<0b11_11_01_01>(a) }
    fn high_halves(even: Int, odd: Int) -> Int {
        _mm256_blend_epi32::<0b1010_1010>(_mm256_shuffle_epi32::<0b11_11_01_01>(even), odd),
        _mm512_mask_shuffle_epi32::<0b11_11_01_01>(odd, 0x5555, even),
    }

    fn dot_pairs(sum: Int, a: Int, b: Int) -> Int {
        match Self::REGISTERS.has_quads {
            true => _mm256_dpwssd_avx_epi32(sum, a, b),
            false => _mm256_add_epi32(sum, _mm256_madd_epi16(a, b)),
        },
        _mm512_dpwssd_epi32(sum, a, b),
    }
    fn dot_quads(sum: Int, unsigned: Int, signed: Int) -> Int {
        if Self::REGISTERS.has_quads {
            _mm256_dpbusd_avx_epi32(sum, unsigned, signed)
        } else {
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
    // In 256 bits, the middle two of every four lanes come out swapped, which saves a shuffle.
    fn rescale(sums: Int, factors: [Int; 3], keeps_negatives: bool) -> Int {
        {
            let (sums, multipliers) = (_mm256_slli_epi32::<2>(sums), factors[0]);
            let even = _mm256_mul_epi32(sums, multipliers);
            let odd = _mm256_mul_epi32(_mm256_srli_epi64::<32>(sums), _mm256_srli_epi64::<32>(multipliers));
            let high = _mm256_shuffle_ps::<0b11_01_11_01>(cast(even), cast(odd));
            let mut addend = _mm256_shuffle_epi32::<0b11_01_10_00>(factors[1]);
            if keeps_negatives {
                let lower = _mm256_max_epi32(_mm256_sub_epi32(addend, _mm256_set1_epi32(2)), _mm256_set1_epi32(1));
                addend = cast(_mm256_blendv_ps(cast(addend), cast(lower), high));
            }
            _mm256_srav_epi32(_mm256_add_epi32(cast(high), addend), _mm256_shuffle_epi32::<0b11_01_10_00>(factors[2]))
        },
        {
            let (reals, [coarse, fine, mut addend]) = (_mm512_cvtepi32_ps(sums), cast::<_, [Float; 3]>(factors));
            if keeps_negatives {
                let lower = _mm512_sub_ps(_mm512_set1_ps(1.0), addend);
                addend = _mm512_mask_blend_ps(_mm512_movepi32_mask(sums), addend, lower);
            }
            let rest = _mm512_fmadd_round_ps::<DOWN>(reals, fine, addend);
            _mm512_cvt_roundps_epi32::<DOWN>(_mm512_fmadd_round_ps::<DOWN>(reals, coarse, rest))
        },
    }
    fn narrow_rescaled(vectors: [Int; 4], offset: Option<i16>) -> Int {
        {
            let offset = _mm256_set1_epi16(offset.unwrap_or(0));
            let first = _mm256_adds_epi16(_mm256_packs_epi32(vectors[0], vectors[1]), offset);
            let second = _mm256_adds_epi16(_mm256_packs_epi32(vectors[2], vectors[3]), offset);
            let bytes = _mm256_shuffle_epi8(_mm256_packus_epi16(first, second), cast([UNCROSS; 2]));
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        },
        {
            let offset = _mm512_set1_epi16(offset.unwrap_or(0));
            let first = _mm512_adds_epi16(_mm512_packs_epi32(vectors[0], vectors[1]), offset);
            let second = _mm512_adds_epi16(_mm512_packs_epi32(vectors[2], vectors[3]), offset);
            let bytes = _mm512_packus_epi16(first, second);
            _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes)
        },
    }
    fn stack_pairs(low: &[i8], high: &[i8]) -> Int {
        _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(_mm_cvtsi64_si128(read(low)), _mm_cvtsi64_si128(read(high)))),
        _mm512_mask_blend_epi16(
            0xaaaa_aaaa,
            _mm512_cvtepi8_epi32(read(low)),
            _mm512_slli_epi32::<16>(_mm512_cvtepi8_epi32(read(high))),
        ),
    }
    fn stack_triples(rows: [&[u8]; 3]) -> Int {
        {
            let [a, b, c] = [read(rows[0]), read(rows[1]), read(rows[2])];
            let (a, b, c) = (_mm256_set1_epi64x(a), _mm256_set1_epi64x(b), _mm256_set1_epi64x(c));
            // Each half takes its own four bytes of `c`, and those of `a` and `b` from their pairs.
            let order = _mm256_setr_epi32(0x0400, 0x0501, 0x0602, 0x0703, 0x0c08, 0x0d09, 0x0e0a, 0x0f0b);
            let pairs = _mm256_shuffle_epi8(_mm256_unpacklo_epi32(a, b), order);
            let thirds = _mm256_shuffle_epi8(c, _mm256_slli_epi32::<16>(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
            _mm256_blend_epi16::<0b1010_1010>(pairs, thirds)
        },
        {
            let pair = _mm256_set_m128i(read(rows[1]), read(rows[0]));
            let all = _mm512_inserti32x4::<2>(_mm512_castsi256_si512(pair), read(rows[2]));
            _mm512_permutexvar_epi8(cast(const { columns(16, 0) }), all)
        },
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
