//! The aarch64 tokens. A vector is two registers, so that the tiles made for 16 registers fill all 32.

use super::{Registers, Simd, read};
use crate::{Cpu, InstructionSet};
use bytemuck::cast;
use core::arch::{aarch64::*, asm};

type Int = [int32x4_t; 2];
type Float = [float32x4_t; 2];

/// Proof of NEON, and of these extensions to it.
#[derive(Clone, Copy)]
pub struct Arm<const HAS_DOTPROD: bool, const HAS_I8MM: bool>(());

/// Proof of NEON.
pub type Neon = Arm<false, false>;
/// Proof of NEON and its dot products.
pub type Dotprod = Arm<true, false>;
/// Proof of NEON, its dot products and its 8-bit matrix products.
pub type I8mm = Arm<true, true>;

/// This module is only built for targets that always have NEON.
pub(super) const NEON: Neon = Arm(());

impl<const HAS_DOTPROD: bool, const HAS_I8MM: bool> Arm<HAS_DOTPROD, HAS_I8MM> {
    const SET: InstructionSet = match (HAS_DOTPROD, HAS_I8MM) {
        (_, true) => InstructionSet::I8mm,
        (true, false) => InstructionSet::Dotprod,
        (false, false) => InstructionSet::Neon,
    };

    /// The token, if it is that of `cpu`.
    pub fn of(cpu: Cpu) -> Option<Self> {
        (cpu.instruction_set() == Self::SET).then_some(Self(()))
    }
}

/// Applies a function to each half of its operands, whatever their type of lanes.
macro_rules! halves {
    ($function:ident($($operand:expr),*)) => {
        [cast($function($(cast($operand[0])),*)), cast($function($(cast($operand[1])),*))]
    };
}

/// Operations that are one instruction for each half.
macro_rules! lanewise {
    ($($name:ident: $vector:ty = $function:ident;)*) => {
        operations! { $(fn $name(a: $vector, b: $vector) -> $vector { halves!($function(a, b)) })* }
    };
}

macro_rules! operations {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty { $($body:tt)* })*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: the token proves that the host has the instructions, and none takes a pointer.
            unsafe { $($body)* }
        }
    )*};
}

impl<const HAS_DOTPROD: bool, const HAS_I8MM: bool> Simd for Arm<HAS_DOTPROD, HAS_I8MM> {
    const REGISTERS: Registers = Self::SET.registers();
    const RESCALES_ANY_SUM: bool = true;
    type Int = Int;
    type Float = Float;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod")]
        fn with_dotprod<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "dotprod,i8mm")]
        fn with_i8mm<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if HAS_I8MM {
            // SAFETY: the token proves that the host has these features.
            unsafe { with_i8mm(work) }
        } else if HAS_DOTPROD {
            // SAFETY: likewise.
            unsafe { with_dotprod(work) }
        } else {
            work()
        }
    }

    #[inline(always)]
    fn splat_four(self, words: [i32; 4]) -> Int {
        [cast(words); 2]
    }

    lanewise! {
        add: Int = vaddq_s32;
        sub: Int = vsubq_s32;
        mul: Int = vmulq_s32;
        min: Int = vminq_s32;
        max: Int = vmaxq_s32;
        and: Int = vandq_s32;
        or: Int = vorrq_s32;
        xor: Int = veorq_s32;
        shift_left: Int = vshlq_s32;
        min_i8: Int = vminq_s8;
        max_i8: Int = vmaxq_s8;
        min_u8: Int = vminq_u8;
        add_i8: Int = vaddq_s8;
        add_i16: Int = vaddq_s16;
        sub_i16: Int = vsubq_s16;
        saturating_add_i16: Int = vqaddq_s16;
        mul_q15: Int = vqrdmulhq_s16;
        add_i64: Int = vaddq_s64;
        high_halves: Int = vtrn2q_s32;
        add_f32: Float = vaddq_f32;
        sub_f32: Float = vsubq_f32;
        mul_f32: Float = vmulq_f32;
        div_f32: Float = vdivq_f32;
    }

    operations! {
        fn splat(value: i32) -> Int { [vdupq_n_s32(value); 2] }
        fn shift_right(a: Int, counts: Int) -> Int {
            let left: Int = halves!(vnegq_s32(counts));
            halves!(vshlq_s32(a, left))
        }
        fn look_up(table: &[u8; 256], bytes: Int) -> Int {
            // An index outside a quarter of the table leaves its byte as it is.
            let (mut indices, mut found) = (cast::<_, [uint8x16_t; 2]>(bytes), [vdupq_n_u8(0); 2]);
            for quarter in 0..4 {
                let entries: uint8x16x4_t = read(&table[64 * quarter..]);
                for (found, indices) in found.iter_mut().zip(&mut indices) {
                    *found = match quarter {
                        0 => vqtbl4q_u8(entries, *indices),
                        _ => vqtbx4q_u8(*found, entries, *indices),
                    };
                    *indices = vsubq_u8(*indices, vdupq_n_u8(64));
                }
            }
            cast(found)
        }
        fn select_by_sign(a: Int, negative: Int, other: Int) -> Int {
            let mask: Int = halves!(vcltzq_s32(a));
            halves!(vbslq_s32(mask, negative, other))
        }
        fn signs_i16(a: Int) -> Int { halves!(vcltzq_s16(a)) }
        fn sum(a: Int) -> i32 { vaddvq_s32(vaddq_s32(a[0], a[1])) }
        fn interleave(a: Int, b: Int) -> [Int; 2] {
            [[vzip1q_s32(a[0], b[0]), vzip2q_s32(a[0], b[0])], [vzip1q_s32(a[1], b[1]), vzip2q_s32(a[1], b[1])]]
        }
        fn deinterleave(a: Int, b: Int) -> [Int; 2] {
            [[vuzp1q_s32(a[0], a[1]), vuzp1q_s32(b[0], b[1])], [vuzp2q_s32(a[0], a[1]), vuzp2q_s32(b[0], b[1])]]
        }
        fn splat_two(words: [i32; 2]) -> Int { [cast(vdupq_n_s64(cast(words))); 2] }
        fn stack_pairs(low: &[i8], high: &[i8]) -> Int { zip_i16(vmovl_s8(read(low)), vmovl_s8(read(high))) }
        fn stack_flipped_pairs(low: &[i8], high: &[i8], flip: i16) -> Int {
            // The compiler cancels this zip against the unzip of `dot_pairs`, if nothing comes between them.
            let flip = vdup_n_s8(flip as i8);
            zip_i16(vmovl_s8(veor_s8(read(low), flip)), vmovl_s8(veor_s8(read(high), flip)))
        }
        fn stack_triples(rows: [&[u8]; 3]) -> Int {
            let (a, b, c) = (low_half(read(rows[0])), low_half(read(rows[1])), low_half(read(rows[2])));
            zip_i16(cast(vzip1q_u8(a, b)), cast(vzip1q_u8(c, c)))
        }
        fn rescale(sums: Int, factors: [Int; 3], keeps_negatives: bool) -> Int {
            // Both instructions round by themselves, so only a lane with no shift, which is a step, needs its addend.
            let ([multipliers, addends, shifts], one) = (factors, [vdupq_n_s32(1); 2]);
            let (is_step, places): (Int, Int) = (halves!(vceqzq_s32(shifts)), halves!(vqsubq_u32(shifts, one)));
            let (left, steps): (Int, Int) = (halves!(vnegq_s32(places)), halves!(vandq_s32(addends, is_step)));
            let mut high: Int = halves!(vqrdmulhq_s32(sums, multipliers));
            if keeps_negatives {
                // Ties go up, so a negative value that will be shifted is made one less.
                let signs: Int = halves!(vandq_s32(high, left));
                high = [vsraq_n_s32::<31>(high[0], signs[0]), vsraq_n_s32::<31>(high[1], signs[1])];
            }
            let rounded: Int = halves!(vrshlq_s32(high, left));
            halves!(vaddq_s32(rounded, steps))
        }
        fn narrow_rescaled(vectors: [Int; 4], offset: Option<i16>) -> Int {
            let mut shorts = [narrow(vectors[0]), narrow(vectors[1]), narrow(vectors[2]), narrow(vectors[3])];
            if let Some(offset) = offset {
                for shorts in &mut shorts {
                    *shorts = vqaddq_s16(*shorts, vdupq_n_s16(offset));
                }
            }
            let [a, b, c, d] = shorts;
            [cast(vqmovun_high_s16(vqmovun_s16(a), b)), cast(vqmovun_high_s16(vqmovun_s16(c), d))]
        }
        fn mul_even(a: Int, b: Int) -> Int {
            let (a, b) = (vuzp1q_s32(a[0], a[1]), vuzp1q_s32(b[0], b[1]));
            [cast(vmull_s32(vget_low_s32(a), vget_low_s32(b))), cast(vmull_high_s32(a, b))]
        }
        fn duplicate_odd(a: Int) -> Int { halves!(vtrn2q_s32(a, a)) }

        fn dot_pairs(sum: Int, a: Int, b: Int) -> Int {
            let (a, b) = (unzip_i16(a), unzip_i16(b));
            smlal(smlal(sum, a[0], b[0]), a[1], b[1])
        }
        fn dot_pair(sum: Int, pair: i32, b: Int) -> Int {
            let b = unzip_i16(b);
            smlal_half::<1>(smlal_half::<0>(sum, cast(pair), b[0]), cast(pair), b[1])
        }
        fn dot_quads(sum: Int, unsigned: Int, signed: Int) -> Int { halves!(mixed_dot(sum, unsigned, signed)) }
        fn dot_signed_quads(sum: Int, a: Int, b: Int) -> Int {
            if HAS_DOTPROD { halves!(sdot(sum, a, b)) } else { halves!(signed_dot(sum, a, b)) }
        }
        fn dot_signed_quad(sum: Int, quad: i32, b: Int) -> Int {
            let (word, all) = ([quad; 2], [vdupq_n_s32(quad); 2]);
            if HAS_DOTPROD { halves!(sdot_word(sum, word, b)) } else { halves!(signed_dot(sum, all, b)) }
        }

        fn load_i8(values: &[i8]) -> Int { widen(vmovl_s8(read(values))) }
        fn load_u8(values: &[u8]) -> Int { widen(cast(vmovl_u8(read(values)))) }
        fn load_i16(values: &[i16]) -> Int { widen(read(values)) }
        fn load_i8_as_i16(values: &[i8]) -> Int {
            let bytes: int8x16_t = read(values);
            [cast(vmovl_s8(vget_low_s8(bytes))), cast(vmovl_high_s8(bytes))]
        }
        fn narrow_to_i8(vectors: [Int; 4]) -> Int {
            let [a, b, c, d] = [narrow(vectors[0]), narrow(vectors[1]), narrow(vectors[2]), narrow(vectors[3])];
            [cast(vqmovn_high_s16(vqmovn_s16(a), b)), cast(vqmovn_high_s16(vqmovn_s16(c), d))]
        }
        fn narrow_to_i16(vectors: [Int; 2]) -> Int { [cast(narrow(vectors[0])), cast(narrow(vectors[1]))] }

        fn splat_f32(value: f32) -> Float { [vdupq_n_f32(value); 2] }
        fn mul_add_f32(a: Float, b: Float, c: Float) -> Float { halves!(vfmaq_f32(c, b, a)) }
        fn min_f32(a: Float, b: Float) -> Float {
            let mask: Int = halves!(vcltq_f32(a, b));
            halves!(vbslq_f32(mask, a, b))
        }
        fn max_f32(a: Float, b: Float) -> Float {
            let mask: Int = halves!(vcgtq_f32(a, b));
            halves!(vbslq_f32(mask, a, b))
        }
        fn clamp_f32(a: Float, min: Float, max: Float) -> Float {
            let raised: Float = halves!(vmaxq_f32(a, min));
            halves!(vminq_f32(raised, max))
        }
        fn to_f32(a: Int) -> Float { halves!(vcvtq_f32_s32(a)) }
        fn round_to_i32(a: Float) -> Int { halves!(vcvtnq_s32_f32(a)) }

        fn load_after(vector: Int) -> () {
            asm!("/* {0:v} {1:v} */", in(vreg) vector[0], in(vreg) vector[1], options(nostack, preserves_flags));
        }
        fn pair_up(sums: [Int; 2]) -> [Int; 2] {
            if HAS_I8MM { [halves!(vzip1q_s64(sums[0], sums[1])), halves!(vzip2q_s64(sums[0], sums[1]))] } else { sums }
        }
        fn dot_octets(sums: [Int; 2], inputs: [[i8; 8]; 2], weights: [Int; 2]) -> [Int; 2] {
            if !HAS_I8MM {
                return super::dot_octets_plainly(sums, inputs, weights);
            }
            let (inputs, [[a, b], [c, d]]) = (vcombine_s8(cast(inputs[0]), cast(inputs[1])), weights);
            [
                [smmla(sums[0][0], inputs, a), smmla(sums[0][1], inputs, c)],
                [smmla(sums[1][0], inputs, b), smmla(sums[1][1], inputs, d)],
            ]
        }
    }
}

/// Defines helpers that take the features they name.
macro_rules! helpers {
    ($($feature:literal: $function:item)*) => { $(#[inline] #[target_feature(enable = $feature)] $function)* };
}

/// Adds a product to `$sum` by an instruction that has no stable intrinsic, or whose intrinsic is a product and a sum
/// that the compiler would pull apart.
macro_rules! accumulate {
    ($instruction:literal, $sum:expr, $($operands:tt)*) => {{
        let mut sum = $sum;
        // SAFETY: it only changes the register of the sum.
        unsafe {
            asm!($instruction, inout(vreg) sum, $($operands)*, options(pure, nomem, nostack, preserves_flags));
        }
        sum
    }};
}

helpers! {
    "dotprod": fn sdot(sum: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
        accumulate!("sdot {0:v}.4s, {1:v}.16b, {2:v}.16b", sum, in(vreg) a, in(vreg) b)
    }
    "dotprod": fn sdot_word(sum: int32x4_t, word: f32, b: int8x16_t) -> int32x4_t {
        accumulate!("sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[0]", sum, in(vreg) b, in(vreg) word)
    }
    "i8mm": fn smmla(sum: int32x4_t, rows: int8x16_t, columns: int32x4_t) -> int32x4_t {
        accumulate!("smmla {0:v}.4s, {1:v}.16b, {2:v}.16b", sum, in(vreg) rows, in(vreg) columns)
    }
    "neon": fn smlal(sum: Int, a: int16x8_t, b: int16x8_t) -> Int {
        [
            accumulate!("smlal {0:v}.4s, {1:v}.4h, {2:v}.4h", sum[0], in(vreg) a, in(vreg) b),
            accumulate!("smlal2 {0:v}.4s, {1:v}.8h, {2:v}.8h", sum[1], in(vreg) a, in(vreg) b),
        ]
    }
    "neon": fn smlal_half<const HALF: usize>(sum: Int, word: f32, b: int16x8_t) -> Int {
        [
            accumulate!("smlal {0:v}.4s, {1:v}.4h, {2:v}.h[{3}]", sum[0], in(vreg) b, in(vreg_low16) word, const HALF),
            accumulate!("smlal2 {0:v}.4s, {1:v}.8h, {2:v}.h[{3}]", sum[1], in(vreg) b, in(vreg_low16) word, const HALF),
        ]
    }

    "neon": fn signed_dot(sum: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
        add_quads(sum, vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b))
    }
    "neon": fn mixed_dot(sum: int32x4_t, a: uint8x16_t, b: int8x16_t) -> int32x4_t {
        let low = vmulq_s16(cast(vmovl_u8(vget_low_u8(a))), vmovl_s8(vget_low_s8(b)));
        add_quads(sum, low, vmulq_s16(cast(vmovl_high_u8(a)), vmovl_high_s8(b)))
    }
    "neon": fn add_quads(sum: int32x4_t, low: int16x8_t, high: int16x8_t) -> int32x4_t {
        vaddq_s32(sum, vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high)))
    }

    "neon": fn widen(shorts: int16x8_t) -> Int { [vmovl_s16(vget_low_s16(shorts)), vmovl_high_s16(shorts)] }
    "neon": fn narrow(a: Int) -> int16x8_t { vqmovn_high_s32(vqmovn_s32(a[0]), a[1]) }
    "neon": fn low_half(bytes: uint8x8_t) -> uint8x16_t { vcombine_u8(bytes, vdup_n_u8(0)) }
    "neon": fn zip_i16(a: int16x8_t, b: int16x8_t) -> Int { [cast(vzip1q_s16(a, b)), cast(vzip2q_s16(a, b))] }
    "neon": fn unzip_i16(a: Int) -> [int16x8_t; 2] {
        [vuzp1q_s16(cast(a[0]), cast(a[1])), vuzp2q_s16(cast(a[0]), cast(a[1]))]
    }
}
