//! Counter-based random bits, and the distributions that TensorFlow and LiteRT make of them.

use core::f64::consts::TAU;

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

use crate::{Cpu, math};

/// A place in a stream of Philox 4x32-10 (Salmon et al., 2011), which comes in blocks of four words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Philox {
    /// Picks the stream.
    pub key: u64,
    /// The number of the next block, low half first.
    pub counter: [u64; 2],
}

impl Philox {
    /// The stream that an op's two seeds name.
    pub fn from_seeds([seed, seed2]: [u64; 2]) -> Self {
        Self { key: seed, counter: [0, seed2] }
    }

    /// The place that is `blocks` further on.
    #[inline(always)]
    pub fn skip(self, blocks: u64) -> Self {
        let (low, carry) = self.counter[0].overflowing_add(blocks);
        Self { counter: [low, self.counter[1].wrapping_add(carry.into())], ..self }
    }

    /// The block at this place.
    #[inline(always)]
    pub fn block(self) -> [u32; 4] {
        let mut key = halves(self.key);
        let [[mut a, mut b], [mut c, mut d]] = [halves(self.counter[0]), halves(self.counter[1])];
        for _ in 0..10 {
            let [a_low, a_high] = halves(u64::from(a) * 0xD251_1F53);
            let [c_low, c_high] = halves(u64::from(c) * 0xCD9E_8D57);
            [a, b, c, d] = [c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low];
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        [a, b, c, d]
    }

    /// The blocks from here on.
    pub fn blocks(self) -> impl Iterator<Item = [u32; 4]> {
        (0..).map(move |block| self.skip(block).block())
    }

    /// Fills `output` with the `N` values that `convert` makes of each block from here on.
    pub fn fill<T: Pod + Send, const N: usize>(
        self,
        cpu: Cpu,
        output: &mut [T],
        convert: impl Fn([u32; 4]) -> [T; N] + Sync,
    ) {
        const COST_OF_A_BLOCK: usize = 32;
        cpu.split(output, N, COST_OF_A_BLOCK, |first, part| {
            let (mut blocks, mut values) = ([[0; 4]; RUN], [[T::zeroed(); N]; RUN]);
            for (chunk, start) in part.chunks_mut(RUN * N).zip((first as u64..).step_by(RUN)) {
                let blocks = &mut blocks[..chunk.len().div_ceil(N)];
                self.skip(start).write_blocks(cpu, blocks);
                // Only conversions to 32 bits gain from wider vectors.
                match size_of::<T>() {
                    4 => cpu.vectorized(
                        #[inline(always)]
                        || convert_each(blocks, &mut values, &convert),
                    ),
                    _ => convert_each(blocks, &mut values, &convert),
                }
                chunk.copy_from_slice(&values.as_flattened()[..chunk.len()]);
            }
        });
    }

    fn write_blocks(self, cpu: Cpu, blocks: &mut [[u32; 4]]) {
        cpu.vectorized(
            #[inline(always)]
            || {
                for (number, block) in blocks.iter_mut().enumerate() {
                    *block = self.skip(number as u64).block();
                }
            },
        );
    }
}

/// How many blocks are made before they are converted.
const RUN: usize = 64;

#[inline(always)]
fn convert_each<T>(blocks: &[[u32; 4]], values: &mut [T], convert: &impl Fn([u32; 4]) -> T) {
    for (value, &block) in values.iter_mut().zip(blocks) {
        *value = convert(block);
    }
}

/// One block of Threefry 2x32-20, from the same paper.
pub fn threefry(key: u64, counter: u64) -> [u32; 2] {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let ([low, high], [mut a, mut b]) = (halves(key), halves(counter));
    let keys = [low, high, low ^ high ^ 0x1BD1_1BDA];
    for group in 0..6 {
        a = a.wrapping_add(keys[group % 3]);
        b = b.wrapping_add(keys[(group + 1) % 3]).wrapping_add(group as u32);
        for rotation in ROTATIONS[group % 2].into_iter().filter(|_| group < 5) {
            a = a.wrapping_add(b);
            b = b.rotate_left(rotation) ^ a;
        }
    }
    [a, b]
}

#[inline(always)]
fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// A float type of which one block makes `N` values.
pub trait Variate<const N: usize>: Pod + Send {
    /// Values from 0 up to but not including 1, with the low bits of the words as their fractions.
    fn uniform(block: [u32; 4]) -> [Self; N];

    /// Values of the standard normal distribution, by the Box-Muller transform.
    fn normal(block: [u32; 4]) -> [Self; N];
}

/// Keeps the logarithm in the Box-Muller transform finite.
const LEAST_UNIFORM: f64 = 1e-7;

impl Variate<4> for f32 {
    #[inline(always)]
    fn uniform([a, b, c, d]: [u32; 4]) -> [Self; 4] {
        [fraction(a), fraction(b), fraction(c), fraction(d)]
    }

    #[inline(always)]
    fn normal([a, b, c, d]: [u32; 4]) -> [Self; 4] {
        let ([a, b], [c, d]) = (box_muller(a, b), box_muller(c, d));
        [a, b, c, d]
    }
}

#[inline(always)]
fn fraction(word: u32) -> f32 {
    f32::from_bits(1f32.to_bits() | word & 0x7F_FFFF) - 1.0
}

#[inline(always)]
fn box_muller(distance: u32, turn: u32) -> [f32; 2] {
    let radius = math::sqrt(-2.0 * math::log(fraction(distance).max(LEAST_UNIFORM as f32)));
    let (sine, cosine) = math::sin_cos_of_one_turn((TAU * f64::from(fraction(turn))) as f32);
    [sine * radius, cosine * radius]
}

impl Variate<2> for f64 {
    #[inline]
    fn uniform([a, b, c, d]: [u32; 4]) -> [Self; 2] {
        [(a, b), (c, d)].map(|(high, low)| {
            let fraction = u64::from(high & 0xF_FFFF) << 32 | u64::from(low);
            Self::from_bits(1f64.to_bits() | fraction) - 1.0
        })
    }

    #[inline]
    fn normal(block: [u32; 4]) -> [Self; 2] {
        let [distance, turn] = Self::uniform(block);
        let radius = libm::sqrt(-2.0 * libm::log(distance.max(LEAST_UNIFORM)));
        let (sine, cosine) = libm::sincos(TAU * turn);
        [sine * radius, cosine * radius]
    }
}

macro_rules! narrow_variates {
    ($($narrow:ty),*) => {$(
        impl Variate<4> for $narrow {
            fn uniform(block: [u32; 4]) -> [Self; 4] {
                let steps = 1u32 << (Self::MANTISSA_DIGITS - 1);
                block.map(|word| Self::from_f32((word % steps) as f32 / steps as f32))
            }

            fn normal(block: [u32; 4]) -> [Self; 4] {
                f32::normal(block).map(Self::from_f32)
            }
        }
    )*};
}

narrow_variates!(f16, bf16);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_carries_into_its_high_half() {
        let place = Philox { key: 1, counter: [u64::MAX, 7] };
        assert_eq!(place.skip(3).counter, [2, 8]);
    }

    /// The first two uniform values, and the first two normal ones.
    fn draws<T: Variate<N> + Into<f64>, const N: usize>() -> [f64; 4] {
        let block = Philox { key: 5, counter: [7, 9] }.block();
        let (uniform, normal) = (T::uniform(block), T::normal(block));
        [uniform[0], uniform[1], normal[0], normal[1]].map(Into::into)
    }

    #[test]
    fn every_float_type_draws_what_tensorflow_does() {
        let cases = [
            (draws::<f16, 4>(), [0.192_382_8, 0.657_226_6, -1.624_023_4, -0.139_038_1]),
            (draws::<bf16, 4>(), [0.539_062_5, 0.257_812_5, -1.625, -0.138_671_9]),
            (draws::<f32, 4>(), [0.264_794, 0.736_408_4, -1.624_275_8, -0.139_049_2]),
            (draws::<f64, 2>(), [0.118_352, 0.136_695_3, 1.564_163_5, 1.349_658_2]),
        ];
        for (found, expected) in cases {
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-7), "{found:?}");
        }
    }
}
