//! Steps that turn indices into checked offsets, so that others know nothing of index types.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::number::Convert;

use crate::{Call, Fault};

/// The offset of what lies outside the tensor.
pub const NOWHERE: u32 = u32::MAX;

/// What becomes of an index that is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Outside(u32);

impl Outside {
    /// It is an error.
    pub const FAIL: Self = Self(0);
    /// It counts from the end if negative, and is otherwise an error.
    pub const WRAP: Self = Self(1);
    /// The nearest valid index takes its place.
    pub const CLAMP: Self = Self(2);
    /// Reading there gives zeros, and writing does nothing.
    pub const SKIP: Self = Self(3);
    /// It goes round and round the axis, in either direction.
    pub const CYCLE: Self = Self(4);
}

/// The meaning of one entry of an index vector.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Coordinate {
    /// How many values are valid.
    pub count: u32,
    /// The distance between the offsets of neighbouring values.
    pub stride: u32,
    /// What becomes of the other values.
    pub outside: Outside,
}

impl Coordinate {
    /// An entry whose value does not matter.
    pub const IGNORED: Self = Self::new(u32::MAX as usize, 0, Outside::CLAMP);

    /// An entry with `count` valid values that are `stride` apart.
    pub const fn new(count: usize, stride: usize, outside: Outside) -> Self {
        Self { count: count as u32, stride: stride as u32, outside }
    }

    #[inline(always)]
    fn offset(self, index: i64) -> Result<u32, Fault> {
        match index.cast_unsigned() < self.count.into() {
            true => Ok(index as u32 * self.stride),
            false => self.offset_outside(index),
        }
    }

    #[cold]
    fn offset_outside(self, index: i64) -> Result<u32, Fault> {
        let count = i64::from(self.count);
        let valid = match self.outside {
            Outside::WRAP if (-count..0).contains(&index) => index + count,
            Outside::CLAMP if count > 0 => index.clamp(0, count - 1),
            Outside::CYCLE if count > 0 => index.rem_euclid(count),
            Outside::SKIP => return Ok(NOWHERE),
            _ => return Err(Fault::at("an index is out of range", index)),
        };
        Ok(valid as u32 * self.stride)
    }
}

/// Gives an offset for each index vector of input 0. Input 1 has a [`Coordinate`] for each entry.
pub fn vectors<I: Convert>(call: &mut Call) -> Result<(), Fault> {
    let (indices, coordinates) = (call.input::<I>(0), call.input::<Coordinate>(1));
    let offsets = call.output::<u32>(0);
    let mut live = coordinates.iter().enumerate().filter(|(_, it)| **it != Coordinate::IGNORED);
    if let (Some((entry, &Coordinate { count, stride, .. })), None) = (live.next(), live.next()) {
        // Valid indices are the rule, and a loop that only notes others is a vector loop.
        let mut is_valid = true;
        let mut locate = |offset: &mut u32, index: &I| {
            let index: i64 = index.convert();
            is_valid &= index.cast_unsigned() < count.into();
            *offset = (index as u32).wrapping_mul(stride);
        };
        match coordinates.len() {
            1 => offsets.iter_mut().zip(indices).for_each(|(offset, index)| locate(offset, index)),
            len => (offsets.iter_mut().zip(indices.chunks_exact(len)))
                .for_each(|(offset, vector)| locate(offset, &vector[entry])),
        }
        if is_valid {
            return Ok(());
        }
    }
    offsets.fill(0);
    for (entry, coordinate) in coordinates.iter().enumerate() {
        let vectors = indices.chunks_exact(coordinates.len());
        for (offset, vector) in offsets.iter_mut().zip(vectors) {
            *offset = offset.saturating_add(coordinate.offset(vector[entry].convert())?);
        }
    }
    Ok(())
}

/// The offset for the index vector at the front of `indices`.
#[inline(always)]
fn offset_of<I: Convert>(indices: &[I], coordinates: &[Coordinate]) -> Result<u32, Fault> {
    coordinates.iter().zip(indices).try_fold(0u32, |offset, (coordinate, index)| {
        Ok(offset.saturating_add(coordinate.offset(index.convert())?))
    })
}

/// [`vectors`] and [`gather`](super::rows::gather) in one step, for a few rows of input 2. The
/// parameter is the bytes of a row.
pub fn take_rows<I: Convert>(call: &mut Call) -> Result<(), Fault> {
    let (indices, coordinates) = (call.input::<I>(0), call.input::<Coordinate>(1));
    let (table, row) = (call.input::<u8>(2), *call.params::<u32>() as usize);
    let (mut rest, mut entry) = (call.output::<u8>(0), 0);
    while let Some(output) = rest.split_off_mut(..row) {
        match offset_of(&indices[entry..], coordinates)? {
            NOWHERE => output.fill(0),
            offset => output.copy_from_slice(&table[offset as usize * row..][..row]),
        }
        entry += coordinates.len();
    }
    Ok(())
}

/// Gives the position of each of input 0 among the sorted keys of input 1, and 1 for each found.
pub fn keys(call: &mut Call) -> Result<(), Fault> {
    let (wanted, keys) = (call.input::<i32>(0), call.input::<i32>(1));
    let (offsets, hits) = (call.output::<u32>(0), call.output::<u8>(1));
    for ((key, offset), hit) in wanted.iter().zip(offsets).zip(hits) {
        *offset = keys.binary_search(key).map_or(NOWHERE, |position| position as u32);
        *hit = u8::from(*offset != NOWHERE);
    }
    Ok(())
}

/// One axis of a tensor of windows. A row's position along it is `row / period % size`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Digit {
    /// The number of rows between neighbours.
    pub period: u32,
    /// The size of the axis.
    pub size: u32,
    /// The distance between neighbours in the tensor that it indexes.
    pub stride: u32,
}

impl Digit {
    fn of(self, row: u32) -> u32 {
        row / self.period % self.size
    }
}

/// One axis of a tensor in which windows are placed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct WindowAxis {
    /// The position within the window.
    pub within: Digit,
    /// The size of the axis.
    pub size: u32,
    /// Where in an index vector the window's start lies, or [`NOWHERE`] if it starts at 0.
    pub entry: u32,
}

/// Gives an offset for each row of a tensor of windows.
///
/// Input 0 has the windows' starts, input 1 the [`Digit`]s that find a row's index vector there, and
/// input 2 the [`WindowAxis`] list. [`Outside::CLAMP`] as the parameter moves whole windows inside;
/// otherwise the rows that stick out are skipped.
pub fn windows<I: Convert>(call: &mut Call) -> Result<(), Fault> {
    let (indices, clamps) = (call.input::<I>(0), *call.params::<Outside>() == Outside::CLAMP);
    let (digits, axes) = (call.input::<Digit>(1), call.input::<WindowAxis>(2));
    for (offset, row) in call.output::<u32>(0).iter_mut().zip(0..) {
        let vector: u32 = digits.iter().map(|digit| digit.of(row) * digit.stride).sum();
        *offset = 0;
        for &WindowAxis { within, size, entry } in axes {
            let mut start: i64 =
                if entry == NOWHERE { 0 } else { indices[(vector + entry) as usize].convert() };
            if clamps {
                start = start.clamp(0, size.saturating_sub(within.size).into());
            }
            let position = start.saturating_add(within.of(row).into());
            let coordinate =
                Coordinate { count: size, stride: within.stride, outside: Outside::SKIP };
            *offset = offset.saturating_add(coordinate.offset(position)?);
        }
    }
    Ok(())
}
