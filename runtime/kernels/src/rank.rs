//! Finds where the largest or smallest elements are. NaN comes last, and ties go to the first.

use bytemuck::{Pod, Zeroable, cast_slice};
use half::{bf16, f16};
use num_traits::PrimInt;

use crate::fold::block_starts;
use crate::lanes::{LANE_NUMBERS, MOST_LANES};
use crate::rows::{Rows, across};
use crate::simd::{Simd, is_native};
use crate::{Cpu, dispatch};

/// Fills positions from whole planes.
pub type Finder<T> = fn(Cpu, &Search, &[T], &mut [u32]);

/// An element that can be ranked by an unsigned key.
pub trait Ranked: Pod + Sync {
    /// The unsigned integer of the same width.
    type Key: PrimInt + Pod + Sync + Into<u64>;
    /// The best search for this type.
    const FIND: Finder<Self>;

    /// A key that grows with the value, or shrinks if `flip` is all ones. NaN has key 0 either way.
    fn key(self, flip: Self::Key) -> Self::Key;
}

macro_rules! ranked_integers {
    ($($integer:ty => $key:ty, $find:ident;)*) => {$(
        impl Ranked for $integer {
            type Key = $key;
            const FIND: Finder<Self> = $find;

            #[inline(always)]
            fn key(self, flip: $key) -> $key {
                (self ^ Self::MIN) as $key ^ flip
            }
        }
    )*};
}

ranked_integers! {
    i8 => u8, in_vectors; i16 => u16, plainly; i32 => u32, plainly; i64 => u64, plainly;
    u8 => u8, in_vectors; u16 => u16, plainly; u32 => u32, plainly; u64 => u64, plainly;
}

macro_rules! ranked_floats {
    ($($float:ty => $key:ty, $find:ident;)*) => {$(
        impl Ranked for $float {
            type Key = $key;
            const FIND: Finder<Self> = $find;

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

ranked_floats! { f16 => u16, plainly; bf16 => u16, plainly; f32 => u32, in_vectors; f64 => u64, plainly; }

/// A type that is common enough to deserve code for each instruction set.
trait Common: Ranked {
    /// Signed keys in the order of [`Ranked::key`].
    fn keys<S: Simd>(simd: S, values: &[Self], flip: S::Int) -> S::Int;
}

impl Common for i8 {
    #[inline(always)]
    fn keys<S: Simd>(simd: S, values: &[i8], flip: S::Int) -> S::Int {
        simd.xor(simd.load_i8(values), flip)
    }
}

impl Common for u8 {
    #[inline(always)]
    fn keys<S: Simd>(simd: S, values: &[u8], flip: S::Int) -> S::Int {
        simd.xor(simd.load_u8(values), flip)
    }
}

impl Common for f32 {
    #[inline(always)]
    fn keys<S: Simd>(simd: S, values: &[f32], flip: S::Int) -> S::Int {
        let bits = simd.load(values);
        let size = simd.and(bits, simd.splat(i32::MAX));
        let key = simd.select_by_sign(bits, simd.sub(simd.splat(0), size), size);
        let is_nan = simd.sub(simd.to_bits(simd.splat_f32(f32::INFINITY)), size);
        simd.select_by_sign(is_nan, simd.splat(i32::MIN), simd.xor(key, flip))
    }
}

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
    /// The words of a position in the output, lowest first: 1 or 2.
    pub words: u32,
}

impl Search {
    fn split(&self, cpu: Cpu, output: &mut [u32], find: &(dyn Fn(usize, &mut [u32]) + Sync)) {
        let plane = self.length as usize * self.inner as usize;
        cpu.split(
            output,
            self.inner as usize * self.words as usize,
            plane / 4 + 8,
            |first, output| {
                find(first * plane, output);
            },
        );
    }

    #[inline(always)]
    fn write(&self, positions: &[u32], first: usize, output: &mut [u32]) {
        if self.words == 1 {
            return output[first..][..positions.len()].copy_from_slice(positions);
        }
        for (words, &position) in output[2 * first..].as_chunks_mut().0.iter_mut().zip(positions) {
            *words = [position, 0];
        }
    }
}

/// Writes the position of the best element along the axis.
pub fn best_positions<T: Ranked>(cpu: Cpu, search: &Search, input: &[T], output: &mut [u32]) {
    search.split(cpu, output, &|start, output| T::FIND(cpu, search, &input[start..], output));
}

/// The specification.
#[inline(never)]
fn plainly<T: Ranked>(_: Cpu, search: &Search, input: &[T], output: &mut [u32]) {
    let (length, inner, zeros) = (search.length as usize, search.inner as usize, T::Key::zeroed());
    let flip = if search.is_for_smallest == 1 { !zeros } else { zeros };
    let outputs = output.chunks_mut(inner * search.words as usize);
    for (plane, output) in input.chunks(length * inner).zip(outputs) {
        for column in 0..inner {
            let mut best = (zeros, 0);
            for position in 0..length {
                let key = plane[position * inner + column].key(flip);
                best = if key > best.0 { (key, position as u32) } else { best };
            }
            search.write(&[best.1], column, output);
        }
    }
}

fn in_vectors<T: Common>(cpu: Cpu, search: &Search, input: &[T], output: &mut [u32]) {
    dispatch!(cpu, |simd| match search.inner {
        1 if is_native(simd) && size_of::<T>() == 1 && search.length as usize <= SHORT => {
            let done = best_in_short_rows(simd, search, input, output);
            let (input, words) = (&input[done * search.length as usize..], search.words as usize);
            plainly(cpu, search, input, &mut output[done * words..]);
        }
        1 if is_native(simd) && size_of::<T>() == 4 && search.length as usize <= FEW => {
            best_of_few(simd, search, input, output)
        }
        1 if is_native(simd) => best_in_rows(simd, search, input, output),
        16.. if is_native(simd) => best_in_columns(simd, search, input, output),
        _ => plainly(cpu, search, input, output),
    });
}

/// Negative in the lanes where `a` and `b` differ.
#[inline(always)]
fn differ<S: Simd>(simd: S, a: S::Int, b: S::Int) -> S::Int {
    simd.or(simd.sub(a, b), simd.sub(b, a))
}

#[inline(always)]
fn best_in_columns<S: Simd, T: Common>(simd: S, search: &Search, input: &[T], output: &mut [u32]) {
    let (inner, flip) = (search.inner as usize, simd.splat(-(search.is_for_smallest as i32)));
    let outputs = output.chunks_mut(inner * search.words as usize);
    for (plane, output) in input.chunks(search.length as usize * inner).zip(outputs) {
        for column in block_starts(inner, S::LANES) {
            let (mut best, mut positions) = (simd.splat(i32::MIN), simd.splat(0));
            for position in 0..search.length as usize {
                let keys = T::keys(simd, &plane[position * inner + column..][..S::LANES], flip);
                let is_better = differ(simd, simd.max(best, keys), best);
                positions = simd.select_by_sign(is_better, simd.splat(position as i32), positions);
                best = simd.max(best, keys);
            }
            search.write(cast_slice(&[positions]), column, output);
        }
    }
}

/// The most elements in a row for [`best_of_few`].
const FEW: usize = 8;

/// Gives each row a lane, and so makes it a column.
#[inline(always)]
fn best_of_few<S: Simd, T: Common>(simd: S, search: &Search, input: &[T], output: &mut [u32]) {
    let (length, words) = (search.length as usize, search.words as usize);
    let (columns, mut rest) = (Search { inner: S::LANES as u32, ..*search }, input);
    let mut block = [T::zeroed(); FEW * MOST_LANES];
    for output in output.chunks_mut(S::LANES * words) {
        if output.len() < S::LANES * words {
            return plainly(Cpu::REFERENCE, search, rest, output);
        }
        let rows = rest.split_off(..S::LANES * length).unwrap_or_default();
        for (position, line) in block.chunks_exact_mut(S::LANES).take(length).enumerate() {
            for (lane, value) in line.iter_mut().enumerate() {
                *value = rows[lane * length + position];
            }
            // Keeps the compiler from gathering its vectors across positions.
            core::hint::black_box(());
        }
        best_in_columns(simd, &columns, &block[..S::LANES * length], output);
    }
}

/// The most bytes in a row for [`best_in_short_rows`].
const SHORT: usize = 32;

/// Puts each byte's position under its key, so that the greatest lane of a row tells both. Gives
/// how many rows it did: the last have no room to read past their ends.
#[inline(always)]
fn best_in_short_rows<S: Simd, T: Common>(
    simd: S,
    search: &Search,
    input: &[T],
    output: &mut [u32],
) -> usize {
    let (length, mut first) = (search.length as usize, 0);
    let (mut scales, mut places) = ([0; SHORT], [i32::MIN; SHORT]);
    for lane in 0..length {
        scales[lane] = if search.is_for_smallest == 1 { -256 } else { 256 };
        places[lane] = 255 - lane as i32;
    }
    let total = output.len() / search.words as usize;
    while first + S::LANES <= total && (first + S::LANES) * length + SHORT <= input.len() {
        let mut totals = [simd.splat(i32::MIN); MOST_LANES];
        for (row, best) in totals[..S::LANES].iter_mut().enumerate() {
            let block = &input[(first + row) * length..][..SHORT];
            for at in (0..SHORT / S::LANES).map(|vector| vector * S::LANES) {
                let keys =
                    simd.mul(T::keys(simd, &block[at..], simd.splat(0)), simd.load(&scales[at..]));
                *best = simd.max(*best, simd.add(keys, simd.load(&places[at..])));
            }
        }
        let best = across(
            simd,
            &mut totals,
            #[inline(always)]
            |a, b| simd.max(a, b),
        );
        let positions = simd.sub(simd.splat(255), simd.and(best, simd.splat(255)));
        search.write(cast_slice(&[positions]), first, output);
        first += S::LANES;
    }
    first
}

/// Finds each row's best key, and then the first position that has it.
#[inline(always)]
fn best_in_rows<S: Simd, T: Common>(simd: S, search: &Search, input: &[T], output: &mut [u32]) {
    let (length, flip) = (search.length as usize, simd.splat(-(search.is_for_smallest as i32)));
    let (rows, nowhere) = (Rows::new(simd, length), simd.splat(i32::MAX));
    let (total, mut first) = (output.len() / search.words as usize, 0);
    while first < total {
        let (input, count) = (&input[first * length..], rows.together().min(total - first));
        let best = [rows.fold(
            count,
            simd.splat(i32::MIN),
            #[inline(always)]
            |a, b| simd.max(a, b),
            #[inline(always)]
            |spot| T::keys(simd, spot.of(input), flip),
        )];
        let positions = rows.fold(
            count,
            nowhere,
            #[inline(always)]
            |a, b| simd.min(a, b),
            #[inline(always)]
            |spot| {
                let best = simd.splat(cast_slice::<_, i32>(&best)[spot.row]);
                let is_other = differ(simd, T::keys(simd, spot.of(input), flip), best);
                let here = simd.add(simd.load(&LANE_NUMBERS), simd.splat(spot.column as i32));
                simd.select_by_sign(is_other, nowhere, here)
            },
        );
        search.write(&cast_slice(&[positions])[..count], first, output);
        first += count;
    }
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
    use crate::{InstructionSet, pool::ThreadPool};

    fn agrees_with_the_reference<T: Ranked>(draw: fn(i8) -> T) {
        let threads = ThreadPool::new(3).unwrap();
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (length, inner) = (rng.u32(1..100), rng.choice([1, 1, 1, 2, 16, 17, 50]).unwrap());
            let search =
                Search { length, inner, is_for_smallest: rng.u32(0..2), words: rng.u32(1..3) };
            let (outer, ceiling) = (rng.u32(1..80), rng.i8(..));
            let input: Vec<T> =
                (0..outer * length * inner).map(|_| draw(rng.i8(..=ceiling))).collect();
            let run = |cpu| {
                let mut output = vec![u32::MAX; (outer * inner * search.words) as usize];
                best_positions(cpu, &search, &input, &mut output);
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
