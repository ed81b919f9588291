//! The token whose vectors are arrays.

use super::{Registers, Simd, factors, read};
use crate::InstructionSet;
use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use core::array::from_fn;

/// Vectors of `N` lanes in plain Rust, for `N` of 4, 8 or 16. This is the fallback, the specification of the other
/// tokens, and the way to test wide kernels on a narrow host. Debug builds call its operations, since
/// inlining them into every tile takes minutes to compile.
#[derive(Clone, Copy)]
pub struct Array<const N: usize>;

/// The token of [`InstructionSet::Portable`].
pub type Portable = Array<4>;

/// Combines two vectors as lanes of type `T`.
#[inline(always)]
fn zip_as<T: Pod, const N: usize>(
    mut a: [i32; N],
    b: [i32; N],
    combine: impl Fn(T, T) -> T,
) -> [i32; N] {
    for (a, b) in cast_slice_mut::<i32, T>(&mut a).iter_mut().zip(cast_slice(&b)) {
        *a = combine(*a, *b);
    }
    a
}

/// A vector with `lane(i)` in its `i`th lane of type `T`.
#[inline(always)]
fn build_as<T: Pod, const N: usize>(lane: impl Fn(usize) -> T) -> [i32; N] {
    let mut vector = [0; N];
    for (index, value) in cast_slice_mut(&mut vector).iter_mut().enumerate() {
        *value = lane(index);
    }
    vector
}

macro_rules! operations {
    ($($function:item)*) => {$(
        #[cfg_attr(debug_assertions, inline(never))]
        #[cfg_attr(not(debug_assertions), inline(always))]
        $function
    )*};
}

macro_rules! lanewise {
    ($($name:ident: $vector:ident as $lane:ty = $combine:expr;)*) => {
        operations! {$(
            fn $name(self, a: Self::$vector, b: Self::$vector) -> Self::$vector {
                cast(zip_as::<$lane, N>(cast(a), cast(b), $combine))
            }
        )*}
    };
}

impl<const N: usize> Simd for Array<N> {
    const REGISTERS: Registers = match N {
        16 => Registers { rescales_floats: false, ..InstructionSet::Avx512Vnni.registers() },
        _ => Registers { lanes: N, ..InstructionSet::Portable.registers() },
    };
    type Int = [i32; N];
    type Float = [f32; N];

    // Where other tokens are the rule, their callers should not pay for this one's stack frame.
    #[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), inline(never))]
    #[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), inline)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    lanewise! {
        add: Int as i32 = i32::wrapping_add;
        sub: Int as i32 = i32::wrapping_sub;
        mul: Int as i32 = i32::wrapping_mul;
        min: Int as i32 = i32::min;
        max: Int as i32 = i32::max;
        and: Int as i32 = |a, b| a & b;
        or: Int as i32 = |a, b| a | b;
        xor: Int as i32 = |a, b| a ^ b;
        shift_left: Int as i32 = |a, count| a.wrapping_shl(count as u32);
        shift_right: Int as i32 = |a, count| a.wrapping_shr(count as u32);
        min_i8: Int as i8 = i8::min;
        max_i8: Int as i8 = i8::max;
        add_i16: Int as i16 = i16::wrapping_add;
        sub_i16: Int as i16 = i16::wrapping_sub;
        add_i64: Int as [i32; 2] = |a, b| cast(cast::<_, i64>(a).wrapping_add(cast(b)));
        add_i8: Int as i8 = i8::wrapping_add;
        min_u8: Int as u8 = u8::min;
        mul_even: Int as [i32; 2] = |a, b| cast(i64::from(a[0]) * i64::from(b[0]));
        high_halves: Int as [i32; 2] = |even, odd| [even[1], odd[1]];
        add_f32: Float as f32 = |a, b| a + b;
        sub_f32: Float as f32 = |a, b| a - b;
        mul_f32: Float as f32 = |a, b| a * b;
        div_f32: Float as f32 = |a, b| a / b;
        min_f32: Float as f32 = |a, b| if a < b { a } else { b };
        max_f32: Float as f32 = |a, b| if a > b { a } else { b };
    }

    operations! {
        fn look_up(self, table: &[u8; 256], bytes: Self::Int) -> Self::Int {
            zip_as(bytes, bytes, |index: u8, _| table[usize::from(index)])
        }

        fn splat(self, value: i32) -> Self::Int {
            [value; N]
        }

        fn duplicate_odd(self, a: Self::Int) -> Self::Int {
            from_fn(|lane| a[lane | 1])
        }

        fn select_by_sign(self, a: Self::Int, negative: Self::Int, other: Self::Int) -> Self::Int {
            from_fn(|lane| if a[lane] < 0 { negative[lane] } else { other[lane] })
        }

        fn sum(self, a: Self::Int) -> i32 {
            a.into_iter().fold(0, i32::wrapping_add)
        }

        fn interleave(self, a: Self::Int, b: Self::Int) -> [Self::Int; 2] {
            [0, N / 2].map(|first| from_fn(|lane| [a, b][lane % 2][first + lane / 2]))
        }

        fn stack_pairs(self, low: &[i8], high: &[i8]) -> Self::Int {
            let (low, high) = (self.load_i8(low), self.load_i8(high));
            from_fn(|lane| low[lane] & 0xffff | high[lane] << 16)
        }

        fn stack_triples(self, [a, b, c]: [&[u8]; 3]) -> Self::Int {
            let (a, b, c) = (self.load_u8(a), self.load_u8(b), self.load_u8(c));
            from_fn(|lane| a[lane] | b[lane] << 8 | c[lane] << 16)
        }

        fn rescale(self, sums: Self::Int, [a, b, c]: [Self::Int; 3], _: bool) -> Self::Int {
            from_fn(|lane| factors::apply_integers(sums[lane], [a[lane], b[lane], c[lane]]))
        }

        fn narrow_rescaled(self, vectors: [Self::Int; 4], offset: Option<i16>) -> Self::Int {
            let offset = offset.map_or(0, i32::from);
            build_as(|index| vectors.as_flattened()[index].saturating_add(offset).clamp(0, 255) as u8)
        }

        fn dot_pairs(self, sum: Self::Int, a: Self::Int, b: Self::Int) -> Self::Int {
            let (a, b) = (cast_slice::<i32, i16>(&a), cast_slice::<i32, i16>(&b));
            let product = |index: usize| i32::from(a[index]) * i32::from(b[index]);
            self.add(sum, from_fn(|lane| product(2 * lane).wrapping_add(product(2 * lane + 1))))
        }

        fn dot_quads(self, sum: Self::Int, unsigned: Self::Int, signed: Self::Int) -> Self::Int {
            let (a, b) = (cast_slice::<i32, u8>(&unsigned), cast_slice::<i32, i8>(&signed));
            let product = |index: usize| i32::from(a[index]) * i32::from(b[index]);
            self.add(sum, from_fn(|lane| (4 * lane..4 * lane + 4).map(product).sum()))
        }

        fn load_i8(self, values: &[i8]) -> Self::Int {
            read::<[i8; N], _>(values).map(i32::from)
        }

        fn load_u8(self, values: &[u8]) -> Self::Int {
            read::<[u8; N], _>(values).map(i32::from)
        }

        fn load_i16(self, values: &[i16]) -> Self::Int {
            read::<[i16; N], _>(values).map(i32::from)
        }

        fn load_i8_as_i16(self, values: &[i8]) -> Self::Int {
            let pairs: [[i8; 2]; N] = read(values);
            build_as(|index| i16::from(pairs.as_flattened()[index]))
        }

        fn narrow_to_i8(self, vectors: [Self::Int; 4]) -> Self::Int {
            build_as(|index| vectors.as_flattened()[index].clamp(i8::MIN.into(), i8::MAX.into()) as i8)
        }

        fn narrow_to_i16(self, vectors: [Self::Int; 2]) -> Self::Int {
            build_as(|index| {
                vectors.as_flattened()[index].clamp(i16::MIN.into(), i16::MAX.into()) as i16
            })
        }

        fn splat_f32(self, value: f32) -> Self::Float {
            [value; N]
        }

        fn mul_add_f32(self, a: Self::Float, b: Self::Float, c: Self::Float) -> Self::Float {
            self.add_f32(self.mul_f32(a, b), c)
        }

        fn to_f32(self, a: Self::Int) -> Self::Float {
            a.map(|lane| lane as f32)
        }

        fn round_to_i32(self, a: Self::Float) -> Self::Int {
            // Floats from 2^23 up have no fraction, so adding that much rounds.
            const WHOLE: f32 = 8_388_608.0;
            a.map(|lane| if lane.abs() < WHOLE { (lane.abs() + WHOLE - WHOLE).copysign(lane) } else { lane } as i32)
        }
    }
}
