//! Vector operations behind tokens, so that a kernel is written once for every instruction set.
//!
//! A kernel is an `#[inline(always)]` function that is generic over [`Simd`], and [`dispatch!`](crate::dispatch) calls
//! it with the token of a [`Cpu`](crate::Cpu). Code that is not inlined into [`Simd::enter`] is still correct, but
//! each operation becomes a call: mark closures `#[inline(always)]` too, and prefer `for` to `array::map` and the like.

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod arm;
mod array;
mod dispatch;
mod factors;
mod multiplier;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub use arm::{Arm, Dotprod, I8mm, Neon};
pub use array::{Array, Portable};
pub use dispatch::Token;
pub(crate) use dispatch::{dispatch_vectors, is_native, with_dot_token};
pub use factors::{rescale_factors, step_factors};
pub use multiplier::VectorMultiplier;
#[cfg(target_arch = "x86_64")]
pub use x86::{Avx2, Avx512Vnni, AvxVnni};

pub use crate::instruction_set::Registers;
use bytemuck::Pod;

/// Proof that the host has an instruction set, and that set's operations. [`Array`] specifies each of them.
///
/// Integer operations wrap, and see [`Int`](Self::Int) as 32-bit lanes unless their name says otherwise. Loads and
/// stores take the front of a slice. A slice may be shorter than a vector, which is slower: missing lanes load as zero.
pub trait Simd: Copy + Send + Sync + 'static {
    /// The number of 32-bit lanes in a vector.
    const LANES: usize = Self::REGISTERS.lanes;
    /// What its vectors are like.
    const REGISTERS: Registers;
    /// Whether [`rescale`](Self::rescale) gives the plain lanes of any sum, from only its first and last factor.
    const RESCALES_ANY_SUM: bool = false;
    /// A vector of integers, of `4 * LANES` bytes.
    type Int: Pod;
    /// A vector of `f32`.
    type Float: Pod;

    /// Runs `work`, which should be `#[inline(always)]`, in a function that may use these instructions.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    /// `value` in every lane.
    fn splat(self, value: i32) -> Self::Int;
    /// `a + b`.
    fn add(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a - b`.
    fn sub(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// The low half of `a * b`.
    fn mul(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// The smaller of each pair.
    fn min(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// The larger of each pair.
    fn max(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a & b`.
    fn and(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a | b`.
    fn or(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a ^ b`.
    fn xor(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a << counts`, for counts in `0..32`.
    fn shift_left(self, a: Self::Int, counts: Self::Int) -> Self::Int;
    /// `a >> counts` with the sign kept, for counts in `0..32`.
    fn shift_right(self, a: Self::Int, counts: Self::Int) -> Self::Int;

    /// The entry of `table` for each byte.
    fn look_up(self, table: &[u8; 256], bytes: Self::Int) -> Self::Int;
    /// The smaller of each pair of signed bytes.
    fn min_i8(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// The larger of each pair of signed bytes.
    fn max_i8(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a - b` in 16-bit lanes.
    fn sub_i16(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a + b` in 16-bit lanes.
    fn add_i16(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a + b` in 64-bit lanes.
    fn add_i64(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `a + b` in bytes.
    fn add_i8(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// The smaller of each pair of unsigned bytes.
    fn min_u8(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `negative` in the lanes where `a` has its top bit set, and `other` in the rest.
    fn select_by_sign(self, a: Self::Int, negative: Self::Int, other: Self::Int) -> Self::Int;
    /// The sum of all lanes.
    fn sum(self, a: Self::Int) -> i32;
    /// The lanes of `a` and `b` by turns.
    fn interleave(self, a: Self::Int, b: Self::Int) -> [Self::Int; 2];
    /// `LANES` signed bytes of `low` in the low 16 bits of the lanes, and as many of `high` in the high ones.
    fn stack_pairs(self, low: &[i8], high: &[i8]) -> Self::Int;
    /// `LANES` bytes of each row in the three low bytes of the lanes. The top bytes are unspecified.
    fn stack_triples(self, rows: [&[u8]; 3]) -> Self::Int;
    /// Scales each lane by its [`rescale_factors`], for [`narrow_rescaled`](Self::narrow_rescaled) alone to read.
    /// Unless `keeps_negatives`, a result below zero may be any that is not above zero.
    fn rescale(self, sums: Self::Int, factors: [Self::Int; 3], keeps_negatives: bool) -> Self::Int;
    /// The rescaled lanes of four vectors in order, plus `offset`, each saturated to an unsigned byte.
    fn narrow_rescaled(self, vectors: [Self::Int; 4], offset: Option<i16>) -> Self::Int;
    /// The signed 64-bit products of the even lanes.
    fn mul_even(self, a: Self::Int, b: Self::Int) -> Self::Int;
    /// Each odd lane, also in the even lane below it.
    fn duplicate_odd(self, a: Self::Int) -> Self::Int;
    /// The high halves of the 64-bit lanes of `even` in the even lanes, and those of `odd` in the odd lanes.
    fn high_halves(self, even: Self::Int, odd: Self::Int) -> Self::Int;

    /// `sum` plus, in each lane, the two products of the signed 16-bit halves of `a` and `b`.
    fn dot_pairs(self, sum: Self::Int, a: Self::Int, b: Self::Int) -> Self::Int;
    /// `sum` plus, in each lane, the four products of the bytes of `unsigned` and `signed`.
    fn dot_quads(self, sum: Self::Int, unsigned: Self::Int, signed: Self::Int) -> Self::Int;

    /// `LANES` signed bytes, one in each lane.
    fn load_i8(self, values: &[i8]) -> Self::Int;
    /// `LANES` unsigned bytes, one in each lane.
    fn load_u8(self, values: &[u8]) -> Self::Int;
    /// `LANES` 16-bit values, one in each lane.
    fn load_i16(self, values: &[i16]) -> Self::Int;
    /// `2 * LANES` signed bytes, one in each 16-bit lane.
    fn load_i8_as_i16(self, values: &[i8]) -> Self::Int;
    /// The lanes of four vectors in order, each saturated to a signed byte.
    fn narrow_to_i8(self, vectors: [Self::Int; 4]) -> Self::Int;
    /// The lanes of two vectors in order, each saturated to 16 bits.
    fn narrow_to_i16(self, vectors: [Self::Int; 2]) -> Self::Int;

    /// `value` in every lane.
    fn splat_f32(self, value: f32) -> Self::Float;
    /// `a + b`.
    fn add_f32(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `a - b`.
    fn sub_f32(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `a * b`.
    fn mul_f32(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `a / b`.
    fn div_f32(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `a * b + c`, with one rounding or two.
    fn mul_add_f32(self, a: Self::Float, b: Self::Float, c: Self::Float) -> Self::Float;
    /// `if a < b { a } else { b }`: a NaN in `b` is kept.
    fn min_f32(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `if a > b { a } else { b }`: a NaN in `b` is kept.
    fn max_f32(self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// The nearest floats.
    fn to_f32(self, a: Self::Int) -> Self::Float;
    /// The nearest integers, with ties to even. Lanes that do not fit are unspecified.
    fn round_to_i32(self, a: Self::Float) -> Self::Int;

    /// Two words, over and over.
    #[inline(always)]
    fn splat_two(self, words: [i32; 2]) -> Self::Int {
        from_lanes(|lane| words[lane % 2])
    }

    /// Four words, over and over.
    #[inline(always)]
    fn splat_four(self, words: [i32; 4]) -> Self::Int {
        from_lanes(|lane| words[lane % 4])
    }

    /// The even lanes of `a` and then `b`, and their odd lanes.
    #[inline(always)]
    fn deinterleave(self, a: Self::Int, b: Self::Int) -> [Self::Int; 2] {
        [0, 1].map(|first| from_lanes(|lane| bytemuck::cast_slice(&[a, b])[first + 2 * lane]))
    }

    /// `a` kept between bounds that are in order. A NaN stays one, and a zero may change its sign.
    #[inline(always)]
    fn clamp_f32(self, a: Self::Float, min: Self::Float, max: Self::Float) -> Self::Float {
        self.min_f32(max, self.max_f32(min, a))
    }

    /// [`stack_pairs`](Self::stack_pairs), with each value combined by exclusive or with `flip`, which fits an `i8`.
    #[inline(always)]
    fn stack_flipped_pairs(self, low: &[i8], high: &[i8], flip: i16) -> Self::Int {
        self.xor(self.stack_pairs(low, high), self.splat(bytemuck::cast([flip; 2])))
    }

    /// Asks the compiler to start no later load before it has `vector`. Loads that run far ahead spill a tile's sums.
    #[inline(always)]
    fn load_after(self, _vector: Self::Int) {}

    /// [`dot_pairs`](Self::dot_pairs) with one `pair` for every lane.
    #[inline(always)]
    fn dot_pair(self, sum: Self::Int, pair: i32, b: Self::Int) -> Self::Int {
        self.dot_pairs(sum, self.splat(pair), b)
    }

    /// [`dot_quads`](Self::dot_quads) for bytes that are all signed.
    #[inline(always)]
    fn dot_signed_quads(self, sum: Self::Int, a: Self::Int, b: Self::Int) -> Self::Int {
        let tops = self.splat(bytemuck::cast([0x80u8; 4]));
        self.sub(self.dot_quads(sum, self.xor(a, tops), b), self.dot_quads(self.splat(0), tops, b))
    }

    /// The same with one `quad` for every lane.
    #[inline(always)]
    fn dot_signed_quad(self, sum: Self::Int, quad: i32, b: Self::Int) -> Self::Int {
        self.dot_signed_quads(sum, self.splat(quad), b)
    }

    /// Puts the sums of two pixels in the order that [`dot_octets`](Self::dot_octets) keeps them in, or back.
    #[inline(always)]
    fn pair_up(self, sums: [Self::Int; 2]) -> [Self::Int; 2] {
        sums
    }

    /// Adds to each lane of two pixels the products of that pixel's eight `inputs` with that lane's eight `weights`.
    #[inline(always)]
    fn dot_octets(
        self,
        sums: [Self::Int; 2],
        inputs: [[i8; 8]; 2],
        weights: [Self::Int; 2],
    ) -> [Self::Int; 2] {
        dot_octets_plainly(sums, inputs, weights)
    }

    /// `a * b / 2^15` in 16-bit lanes, to nearest with ties up. One of each pair must be above the least value.
    #[inline(always)]
    fn mul_q15(self, a: Self::Int, b: Self::Int) -> Self::Int {
        zip_i16(a, b, crate::q15::product)
    }

    /// `a + b` in 16-bit lanes, saturated.
    #[inline(always)]
    fn saturating_add_i16(self, a: Self::Int, b: Self::Int) -> Self::Int {
        zip_i16(a, b, i16::saturating_add)
    }

    /// All ones in the 16-bit lanes that are negative, and zeros in the rest.
    #[inline(always)]
    fn signs_i16(self, a: Self::Int) -> Self::Int {
        zip_i16(a, a, |a, _| a >> 15)
    }

    /// The bits of a float vector.
    #[inline(always)]
    fn to_bits(self, a: Self::Float) -> Self::Int {
        bytemuck::cast(a)
    }

    /// The float vector with these bits.
    #[inline(always)]
    fn with_bits(self, a: Self::Int) -> Self::Float {
        bytemuck::cast(a)
    }

    /// The front of `values` as a `V` of at most a vector's size, filled up with zeros.
    #[inline(always)]
    fn read<V: Pod, T: Pod>(self, values: &[T]) -> V {
        read(values)
    }

    /// Stores as much as fits of one, two or four `quarters` of a vector, from the `first`. Both are constants, and
    /// `first` is a multiple of `quarters`.
    #[inline(always)]
    fn store_part(self, vector: Self::Int, first: usize, quarters: usize, to: &mut [u8]) {
        let part = first * Self::LANES..(first + quarters) * Self::LANES;
        if let Some(whole) = to.get_mut(..part.len()) {
            return whole.copy_from_slice(&bytemuck::bytes_of(&vector)[part]);
        }
        // Only this copy has its address taken, so `vector` can stay in a register.
        let spilled = core::hint::black_box(vector);
        copy_short(&bytemuck::bytes_of(&spilled)[part], to);
    }

    /// [`stack_triples`](Self::stack_triples) for `2 * LANES` bytes of each row.
    #[inline(always)]
    fn stack_triples_twice(self, rows @ [a, b, c]: [&[u8]; 3]) -> [Self::Int; 2] {
        let later = [&a[Self::LANES..], &b[Self::LANES..], &c[Self::LANES..]];
        [self.stack_triples(rows), self.stack_triples(later)]
    }

    /// One vector's worth of `values`, as they lie in memory.
    #[inline(always)]
    fn load<T: Pod>(self, values: &[T]) -> Self::Int {
        self.read(values)
    }

    /// Stores a vector as it lies in memory.
    #[inline(always)]
    fn store<T: Pod>(self, vector: Self::Int, values: &mut [T]) {
        self.store_part(vector, 0, 4, bytemuck::cast_slice_mut(values));
    }

    /// `LANES` floats.
    #[inline(always)]
    fn load_f32(self, values: &[f32]) -> Self::Float {
        self.read(values)
    }

    /// Stores `LANES` floats.
    #[inline(always)]
    fn store_f32(self, vector: Self::Float, values: &mut [f32]) {
        self.store(self.to_bits(vector), values);
    }
}

/// Specifies [`Simd::dot_octets`].
fn dot_octets_plainly<V: Pod>(mut sums: [V; 2], inputs: [[i8; 8]; 2], weights: [V; 2]) -> [V; 2] {
    let weights: &[[i8; 8]] = bytemuck::cast_slice(&weights);
    let pixels = bytemuck::cast_slice_mut::<V, i32>(&mut sums).chunks_mut(weights.len());
    for (sums, inputs) in pixels.zip(inputs) {
        for (sum, weights) in sums.iter_mut().zip(weights) {
            let products = inputs.iter().zip(weights).map(|(&a, &b)| i32::from(a) * i32::from(b));
            *sum = sum.wrapping_add(products.sum());
        }
    }
    sums
}

/// Hints that an address, which need not be valid, should come into the second-level cache.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which cannot fault.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the same.
    unsafe {
        core::arch::asm!("prfm pldl2keep, [{}]", in(reg) _address, options(readonly, nostack, preserves_flags));
    }
}

/// The vector with `value(lane)` in each lane.
fn from_lanes<V: Pod>(value: impl Fn(usize) -> i32) -> V {
    let mut vector = [V::zeroed()];
    (0..).zip(bytemuck::cast_slice_mut(&mut vector)).for_each(|(lane, to)| *to = value(lane));
    vector[0]
}

/// Combines two vectors as 16-bit lanes.
#[inline(always)]
fn zip_i16<V: Pod>(a: V, b: V, combine: impl Fn(i16, i16) -> i16) -> V {
    let (mut a, b) = ([a], [b]);
    for (a, &b) in bytemuck::cast_slice_mut(&mut a).iter_mut().zip(bytemuck::cast_slice(&b)) {
        *a = combine(*a, b);
    }
    a[0]
}

/// The front of `values` as a `V`, filled up with zeros.
#[inline(always)]
fn read<V: Pod, T: Pod>(values: &[T]) -> V {
    let bytes: &[u8] = bytemuck::cast_slice(values);
    if let Some(whole) = bytes.get(..size_of::<V>()) {
        return bytemuck::pod_read_unaligned(whole);
    }
    let mut vector = V::zeroed();
    copy_short(bytes, bytemuck::bytes_of_mut(&mut vector));
    vector
}

/// Copies as many bytes as both slices have, at most 64. A call of `memcpy` would spill every vector register.
#[inline(always)]
pub(crate) fn copy_short(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..][..N]);
    }
    let length = from.len().min(to.len());
    debug_assert!(length <= 64);
    let (from, to) = (&from[..length], &mut to[..length]);
    match length {
        32.. => both_ends::<32>(from, to),
        16.. => both_ends::<16>(from, to),
        8.. => both_ends::<8>(from, to),
        4.. => both_ends::<4>(from, to),
        2.. => both_ends::<2>(from, to),
        1 => to[0] = from[0],
        0 => {}
    }
}
