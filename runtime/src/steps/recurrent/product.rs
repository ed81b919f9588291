//! Weights times a few vectors, for each type of values that cells work on.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use flexlite_kernels::Cpu;
use flexlite_kernels::dynamic_range::{RowScale, Symmetry, quantize_rows};
use flexlite_kernels::matvec::{self, Size, Weight};

use crate::{Call, Fault};

/// A packed matrix, and how the vectors that meet it are to be read.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Matrix {
    /// Its size, which is zero if it is absent.
    pub size: Size,
    /// The zero point of integer vectors.
    pub zero_point: i32,
    /// Not 0 if float vectors that meet integer weights get a zero point.
    pub is_asymmetric: u32,
}

/// A type of values that weights of type `W` can multiply.
pub trait Factor<W: Weight>: Pod {
    /// How many vectors stand for one.
    const PARTS: usize = 1;

    /// Writes the words of a vector, and gives the scale of its integers. `spare` has a byte a value.
    fn encode(
        cpu: Cpu,
        matrix: Matrix,
        values: &[Self],
        words: &mut [i32],
        spare: &mut [i8],
    ) -> f32;
}

impl Factor<f32> for f32 {
    fn encode(_: Cpu, _: Matrix, values: &[f32], words: &mut [i32], _: &mut [i8]) -> f32 {
        cast_slice_mut(words).copy_from_slice(values);
        1.0
    }
}

impl Factor<i8> for f32 {
    fn encode(
        cpu: Cpu,
        matrix: Matrix,
        values: &[f32],
        words: &mut [i32],
        spare: &mut [i8],
    ) -> f32 {
        let symmetry = [Symmetry::Symmetric, Symmetry::Asymmetric][matrix.is_asymmetric as usize];
        let (integers, mut row) = (&mut spare[..values.len()], [RowScale::default()]);
        quantize_rows(cpu, symmetry, values, integers, &mut row);
        widen(integers, words, |value| i16::from(value) - row[0].zero_point as i16);
        row[0].scale
    }
}

impl Factor<i8> for i8 {
    fn encode(_: Cpu, matrix: Matrix, values: &[i8], words: &mut [i32], _: &mut [i8]) -> f32 {
        widen(values, words, |value| i16::from(value) - matrix.zero_point as i16);
        1.0
    }
}

impl Factor<i8> for u8 {
    fn encode(_: Cpu, matrix: Matrix, values: &[u8], words: &mut [i32], _: &mut [i8]) -> f32 {
        widen(values, words, |value| i16::from(value) - matrix.zero_point as i16);
        1.0
    }
}

/// The low and the high bytes go separately, since whole values would overflow the sums.
impl Factor<i8> for i16 {
    const PARTS: usize = 2;

    fn encode(_: Cpu, _: Matrix, values: &[i16], words: &mut [i32], _: &mut [i8]) -> f32 {
        let (low, high) = words.split_at_mut(words.len() / 2);
        widen(values, low, |value| value & 0xff);
        widen(values, high, |value| value >> 8);
        1.0
    }
}

/// An odd vector leaves half a word stale, which meets only the padding of the weights.
fn widen<T: Copy>(values: &[T], words: &mut [i32], convert: impl Fn(T) -> i16) {
    let halves = cast_slice_mut(words).iter_mut();
    halves.zip(values).for_each(|(half, &value)| *half = convert(value));
}

/// Room for some vectors and for their products with one matrix.
pub struct Product<'a, W> {
    matrix: Matrix,
    weights: &'a [W],
    parts: usize,
    vectors: &'a mut [i32],
    sums: &'a mut [i32],
    scales: &'a mut [f32],
    spare: &'a mut [i8],
}

/// The products of one vector with some rows of a matrix. An absent matrix gives none.
#[derive(Clone, Copy)]
pub struct Sums<'a> {
    /// One word for each row: see [`Weight`].
    pub words: &'a [i32],
    /// For 16-bit vectors, what the high bytes gave.
    high: &'a [i32],
    /// The scale that a float vector was quantised with.
    pub scale: f32,
}

impl Matrix {
    /// The bytes that a [`Product`] with room for `count` vectors takes.
    pub fn scratch_size<W: Weight, V: Factor<W>>(self, count: usize) -> u64 {
        let each = (self.size.words(W::GROUP) + self.size.padded_rows()) as u64 * V::PARTS as u64;
        let words = (each + 1).saturating_mul(count as u64);
        words.saturating_add(self.size.words(size_of::<i32>()) as u64).saturating_mul(4)
    }
}

impl<'a, W: Weight> Product<'a, W> {
    /// Takes room for `count` vectors of `V` from the front of `scratch`.
    pub fn new<V: Factor<W>>(
        matrix: Matrix,
        weights: &'a [W],
        count: usize,
        scratch: &mut &'a mut [i32],
    ) -> Self {
        Self {
            matrix,
            weights,
            parts: V::PARTS,
            vectors: carve(scratch, count * V::PARTS * matrix.size.words(W::GROUP)),
            sums: carve(scratch, count * V::PARTS * matrix.size.padded_rows()),
            scales: carve(scratch, count),
            spare: carve(scratch, matrix.size.depth as usize),
        }
    }

    /// Multiplies the vectors of `values` that have these positions.
    pub fn multiply<V: Factor<W>>(
        &mut self,
        cpu: Cpu,
        values: &[V],
        positions: impl IntoIterator<Item = usize>,
    ) {
        let Matrix { size, .. } = self.matrix;
        if size.rows == 0 {
            return;
        }
        let (depth, words) = (size.depth as usize, self.parts * size.words(W::GROUP));
        let mut count = 0;
        for position in positions {
            let (values, words) =
                (&values[position * depth..][..depth], &mut self.vectors[count * words..][..words]);
            self.scales[count] = V::encode(cpu, self.matrix, values, words, self.spare);
            count += 1;
        }
        let sums = &mut self.sums[..count * self.parts * size.padded_rows()];
        matvec::multiply(cpu, size, self.weights, self.vectors, sums);
    }

    /// What the last multiplication gave for this vector.
    pub fn sums(&self, vector: usize) -> Sums<'_> {
        let rows = self.matrix.size.padded_rows();
        let both = &self.sums[vector * self.parts * rows..][..self.parts * rows];
        let (words, high) = both.split_at(rows);
        Sums { words, high, scale: self.scales[vector] }
    }
}

impl<'a> Sums<'a> {
    /// The sums of one gate's rows.
    #[inline(always)]
    pub fn of_gate(self, gate: usize, cells: usize) -> Self {
        let (words, high) = (part(self.words, gate, cells), part(self.high, gate, cells));
        Self { words, high, ..self }
    }

    /// The sums for a 16-bit vector.
    #[inline(always)]
    pub fn wide(self) -> impl Iterator<Item = i64> + 'a {
        let pairs = self.words.iter().zip(self.high);
        pairs.map(|(&low, &high)| i64::from(low) + (i64::from(high) << 8))
    }
}

/// The run of `len` values at this position, or nothing if they are absent.
#[inline(always)]
pub fn part<T>(values: &[T], position: usize, len: usize) -> &[T] {
    values.get(position * len..(position + 1) * len).unwrap_or_default()
}

/// Takes `len` values, rounded up to whole words, from the front of `scratch`.
pub fn carve<'a, T: Pod>(scratch: &mut &'a mut [i32], len: usize) -> &'a mut [T] {
    let words = (len * size_of::<T>()).div_ceil(size_of::<i32>());
    let taken = scratch.split_off_mut(..words).expect("the plan gave enough scratch");
    &mut cast_slice_mut(taken)[..len]
}

/// Packs up to four inputs, one under another, as a matrix of the [`Size`] in its parameters.
pub fn pack<W: Weight>(call: &mut Call) -> Result<(), Fault> {
    let (size, packed) = (*call.params::<Size>(), call.output(0));
    let rows = (0..4).flat_map(|gate| call.input::<W>(gate).chunks(size.depth as usize));
    matvec::pack(size, rows, packed);
    Ok(())
}
