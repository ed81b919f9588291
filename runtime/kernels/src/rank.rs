//! Finds where the largest or smallest elements are. NaN comes last, and ties go to the first.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use num_traits::{AsPrimitive, PrimInt};

use crate::fold::block_starts;
use crate::{Cpu, InstructionSet};

/// An element that can be ranked by an unsigned key.
pub trait Ranked: Pod + Sync {
    /// The unsigned integer of the same width.
    type Key: PrimInt + Pod + Sync + Into<u64> + AsPrimitive<usize>;
    /// Whether it is common enough to deserve code for each instruction set.
    const IS_TUNED: bool;

    /// A key that grows with the value, or shrinks if `flip` is all ones. NaN has key 0 either way.
    fn key(self, flip: Self::Key) -> Self::Key;
}

macro_rules! ranked_integers {
    ($($integer:ty => $key:ty, $is_tuned:literal;)*) => {$(
        impl Ranked for $integer {
            type Key = $key;
            const IS_TUNED: bool = $is_tuned;

            #[inline(always)]
            fn key(self, flip: $key) -> $key {
                (self ^ Self::MIN) as $key ^ flip
            }
        }
    )*};
}

ranked_integers! {
    i8 => u8, true; i16 => u16, false; i32 => u32, false; i64 => u64, false;
    u8 => u8, true; u16 => u16, false; u32 => u32, false; u64 => u64, false;
}

macro_rules! ranked_floats {
    ($($float:ty => $key:ty, $is_tuned:literal;)*) => {$(
        impl Ranked for $float {
            type Key = $key;
            const IS_TUNED: bool = $is_tuned;

            #[inline(always)]
            fn key(self, flip: $key) -> $key {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                let size = self.to_bits() & !SIGN;
                let key = if self.is_sign_negative() { SIGN - size } else { SIGN + size };
                if self.is_nan() { 0 } else { key ^ flip }
            }
        }
    )*};
}

ranked_floats! { f16 => u16, false; bf16 => u16, false; f32 => u32, true; f64 => u64, false; }

/// A search along the middle axis of a tensor that is seen as `[outer, length, inner]`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Search {
    /// The length of the axis: at least 1.
    pub length: u32,
    /// The elements at each position of the axis.
    pub inner: u32,
    /// 1 to look for the smallest element.
    pub is_for_smallest: u32,
}

/// The elements of a row that are searched at once.
const ROW_BLOCK: usize = 1 << LANE_BITS;
const LANE_BITS: usize = 5;
/// The columns that are searched at once.
const COLUMN_BLOCK: usize = 16;

/// Writes the position of the best element along the axis, as `index(position)`.
pub fn best_positions<T: Ranked, I: Pod + Send>(
    cpu: Cpu,
    search: &Search,
    input: &[T],
    output: &mut [I],
    index: impl Fn(u32) -> I + Sync,
) {
    let (length, inner) = (search.length as usize, search.inner as usize);
    let flip = if search.is_for_smallest == 1 { !T::Key::zeroed() } else { T::Key::zeroed() };
    let is_tuned = T::IS_TUNED && cpu.instruction_set() != InstructionSet::Reference;
    let plane = length * inner;
    cpu.split(output, inner, plane / 4 + 1, |first, output| {
        let (input, mut done) = (&input[first * plane..], 0);
        if is_tuned && inner == 1 {
            done = cpu.vectorized(
                #[inline(always)]
                || best_in_rows(input, length, flip, output, &index),
            );
        }
        for (plane, output) in input.chunks(plane).zip(output.chunks_mut(inner)).skip(done) {
            if is_tuned && inner >= COLUMN_BLOCK {
                cpu.vectorized(
                    #[inline(always)]
                    || best_in_columns::<T, I, COLUMN_BLOCK>(plane, flip, output, &index),
                );
            } else {
                best_in_columns::<T, I, 1>(plane, flip, output, &index);
            }
        }
    });
}

/// With a `WIDTH` of 1, this is the specification.
#[inline(always)]
fn best_in_columns<T: Ranked, I, const WIDTH: usize>(
    plane: &[T],
    flip: T::Key,
    output: &mut [I],
    index: &impl Fn(u32) -> I,
) {
    for column in block_starts(output.len(), WIDTH) {
        let (mut keys, mut positions) = ([T::Key::zeroed(); WIDTH], [0; WIDTH]);
        for (row, position) in plane.chunks_exact(output.len()).zip(0..) {
            let block = &row[column..column + WIDTH];
            for lane in 0..WIDTH {
                let key = block[lane].key(flip);
                positions[lane] = if key > keys[lane] { position } else { positions[lane] };
                keys[lane] = keys[lane].max(key);
            }
        }
        for (output, position) in output[column..].iter_mut().zip(positions) {
            *output = index(position);
        }
    }
}

/// Searches rows in whole blocks, and gives how many it did: the last rows have no room for that.
#[inline(always)]
fn best_in_rows<T: Ranked, I>(
    input: &[T],
    length: usize,
    flip: T::Key,
    output: &mut [I],
    index: &impl Fn(u32) -> I,
) -> usize {
    let (zeros, ones) = (T::Key::zeroed(), !T::Key::zeroed());
    let last_start = (length - 1) / ROW_BLOCK * ROW_BLOCK;
    let lanes = core::array::from_fn(|lane| num_traits::cast(lane).unwrap_or(ones));
    let excess = core::array::from_fn(|lane| if last_start + lane < length { zeros } else { ones });
    // As constants, these would be folded into scalar code.
    let [lanes, excess, no_excess] = core::hint::black_box([lanes, excess, [zeros; ROW_BLOCK]]);
    let rows = input.windows(last_start + ROW_BLOCK).step_by(length);
    let count = rows.len().min(output.len());
    for (row, output) in rows.zip(output) {
        let (blocks, last) = row.split_at(last_start);
        let mut best = (ones, 0);
        for (block, start) in blocks.chunks_exact(ROW_BLOCK).zip((0..).step_by(ROW_BLOCK)) {
            let (key, lane) = best_in_block(block, flip, &lanes, &no_excess);
            best = if key < best.0 { (key, start + lane) } else { best };
        }
        let (key, lane) = best_in_block(last, flip, &lanes, &excess);
        *output = index(if key < best.0 { last_start + lane } else { best.1 } as u32);
    }
    count
}

/// The least inverted key outside the `excess`, and the first lane that has it. Keys are inverted
/// since x86 can find the least lane of a vector, but not the greatest.
#[inline(always)]
fn best_in_block<T: Ranked>(
    block: &[T],
    flip: T::Key,
    lanes: &[T::Key; ROW_BLOCK],
    excess: &[T::Key; ROW_BLOCK],
) -> (T::Key, usize) {
    let (block, ones) = (&block[..ROW_BLOCK], !T::Key::zeroed());
    let (mut keys, mut least, mut first) = (*excess, ones, ones);
    for lane in 0..ROW_BLOCK {
        keys[lane] = keys[lane] | !block[lane].key(flip);
        least = least.min(keys[lane]);
    }
    // Lanes with another key get higher bits. A comparison here would not be vectorised.
    for lane in 0..ROW_BLOCK {
        let gap = (keys[lane] - least).min(ones >> LANE_BITS);
        first = first.min(gap << LANE_BITS | lanes[lane]);
    }
    (least, first.as_())
}

/// An element's place in the running: the better of two candidates is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    inverted_key: u64,
    /// Where the element is in its row.
    pub position: u64,
}

impl Candidate {
    /// The scratch, in candidates, with which [`largest`] works well.
    pub fn room_for(count: usize, length: usize) -> usize {
        count.saturating_mul(2).max(64).min(length + 1)
    }
}

/// The `count` largest elements of `row`, largest first. `count` is from 1 to the row's length, and
/// `scratch` has room for more.
pub fn largest<'a, T: Ranked>(
    row: &[T],
    count: usize,
    scratch: &'a mut [Candidate],
) -> &'a [Candidate] {
    let (mut held, mut worst_kept) = (0, None);
    for (value, position) in row.iter().zip(0..) {
        let inverted_key = !value.key(T::Key::zeroed()).into();
        if worst_kept.is_some_and(|worst| inverted_key >= worst) {
            continue;
        }
        scratch[held] = Candidate { inverted_key, position };
        held += 1;
        if held == scratch.len() {
            (held, worst_kept) = (count, Some(keep_best(scratch, count)));
        }
    }
    keep_best(&mut scratch[..held], count);
    scratch[..count].sort_unstable();
    &scratch[..count]
}

/// Moves the best `count` candidates to the front, and gives the inverted key of the last of them.
fn keep_best(candidates: &mut [Candidate], count: usize) -> u64 {
    candidates.select_nth_unstable(count - 1).1.inverted_key
}

#[cfg(test)]
mod tests {
    use std::{vec, vec::Vec};

    use super::*;
    use crate::pool::ThreadPool;

    fn agrees_with_the_reference<T: Ranked>(draw: fn(i8) -> T) {
        let threads = ThreadPool::new(3).unwrap();
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (length, inner) = (rng.u32(1..100), rng.choice([1, 1, 1, 2, 16, 17, 50]).unwrap());
            let search = Search { length, inner, is_for_smallest: rng.u32(0..2) };
            let (outer, ceiling) = (rng.u32(1..80), rng.i8(..));
            let input: Vec<T> =
                (0..outer * length * inner).map(|_| draw(rng.i8(..=ceiling))).collect();
            let run = |cpu| {
                let mut output = vec![u32::MAX; (outer * inner) as usize];
                best_positions(cpu, &search, &input, &mut output, |position| position);
                output
            };
            let expected = run(Cpu::REFERENCE);
            for cpu in InstructionSet::ALL.into_iter().filter_map(|set| Cpu::new(set, &threads)) {
                assert!(run(cpu) == expected, "seed {seed}, {cpu:?}, {search:?}");
            }
        }
    }

    #[test]
    fn tuned_searches_agree_with_the_reference() {
        agrees_with_the_reference(|value| value);
        agrees_with_the_reference(|value| value as u8);
        agrees_with_the_reference(|value| if value % 8 == 0 { f32::NAN } else { value.into() });
    }

    #[test]
    fn the_largest_are_the_front_of_a_stable_sort() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let row: Vec<i16> = (0..rng.usize(1..500)).map(|_| rng.i16(-50..50)).collect();
            let count = rng.usize(1..=row.len());
            let mut sorted: Vec<u64> = (0..row.len() as u64).collect();
            sorted.sort_by_key(|&position| -row[position as usize]);
            let mut scratch = vec![Candidate::zeroed(); Candidate::room_for(count, row.len())];
            let found = largest(&row, count, &mut scratch).iter().map(|found| &found.position);
            assert!(found.eq(&sorted[..count]), "seed {seed}");
        }
    }
}
