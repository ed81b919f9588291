//! Steps that read or write the rows at the offsets that [`locate`](super::locate) found.

use core::ops::Div;

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::Cpu;
use flexlite_kernels::number::{Number, Real};
use num_traits::{CheckedDiv, Zero};

use super::locate::NOWHERE;
use crate::{Call, Fault};

/// An input seen as `[batches, tables, rows, row]`, with `picks` offsets for each batch.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tables {
    /// The tables that share one list of offsets.
    pub tables: u64,
    /// The rows of a table.
    pub rows: u64,
    /// The bytes of a row.
    pub row: u64,
    /// The rows to take from each table.
    pub picks: u64,
}

/// Copies the rows of input 0 that input 1 lists. One that is [`NOWHERE`] gives zeros.
pub fn gather(call: &mut Call) -> Result<(), Fault> {
    gather_into(call.cpu, call.params(), call.input(0), call.input(1), call.output(0));
    Ok(())
}

/// [`gather`], on slices.
pub fn gather_into(cpu: Cpu, layout: &Tables, input: &[u8], offsets: &[u32], output: &mut [u8]) {
    #[inline(always)]
    fn pick(table: &[u8], offsets: &[u32], output: &mut [u8], row: usize) {
        for (&offset, output) in offsets.iter().zip(output.chunks_exact_mut(row)) {
            match offset {
                NOWHERE => output.fill(0),
                _ => output.copy_from_slice(&table[offset as usize * row..][..row]),
            }
        }
    }
    let &Tables { tables, rows, row, picks } = layout;
    let [tables, rows, row, picks] = [tables, rows, row, picks].map(|size| size as usize);
    cpu.split(output, row, 1 + row / 8, |first, mut part| {
        let (mut table, mut skipped) = (first / picks, first % picks);
        while let Some(output) = part.split_off_mut(..part.len().min((picks - skipped) * row))
            && !output.is_empty()
        {
            let offsets = &offsets[table / tables * picks + skipped..];
            let input = &input[table * rows * row..];
            // A row of fixed size is one load and one store.
            match row {
                1 => pick(input, offsets, output, 1),
                2 => pick(input, offsets, output, 2),
                4 => pick(input, offsets, output, 4),
                8 => pick(input, offsets, output, 8),
                16 => pick(input, offsets, output, 16),
                32 => pick(input, offsets, output, 32),
                _ => pick(input, offsets, output, row),
            }
            (table, skipped) = (table + 1, 0);
        }
    });
}

/// How an update joins the element that it lands on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Combine(u32);

impl Combine {
    /// The update takes its place.
    pub const REPLACE: Self = Self(0);
    /// The sum.
    pub const ADD: Self = Self(1);
    /// The element less the update.
    pub const SUBTRACT: Self = Self(2);
    /// The product.
    pub const MULTIPLY: Self = Self(3);
    /// The lesser.
    pub const MIN: Self = Self(4);
    /// The greater.
    pub const MAX: Self = Self(5);
    /// The element over the update.
    pub const DIVIDE: Self = Self(6);
}

/// Each output row that input 1 lists, with its row of input 0.
fn each_update<T: Pod>(call: &mut Call, apply: impl Fn(&mut [T], &[T])) -> Result<(), Fault> {
    let (updates, offsets, output) =
        (call.input::<T>(0), call.input::<u32>(1), call.output::<T>(0));
    let Some(row @ 1..) = updates.len().checked_div(offsets.len()) else { return Ok(()) };
    for (&offset, update) in offsets.iter().zip(updates.chunks_exact(row)) {
        if offset != NOWHERE {
            apply(&mut output[offset as usize * row..][..row], update);
        }
    }
    Ok(())
}

#[inline(always)]
fn merge<T: Copy>(row: &mut [T], update: &[T], combine: impl Fn(T, T) -> T) {
    row.iter_mut().zip(update).for_each(|(old, &new)| *old = combine(*old, new));
}

/// Writes the rows of input 0 where input 1 says, in order.
pub fn scatter(call: &mut Call) -> Result<(), Fault> {
    // A row of one word is one load and one store.
    match call.input::<u8>(0).len().checked_div(call.input::<u32>(1).len()) {
        Some(4) => each_update::<[u8; 4]>(call, |row, update| row[0] = update[0]),
        Some(8) => each_update::<[u8; 8]>(call, |row, update| row[0] = update[0]),
        _ => each_update(call, <[u8]>::copy_from_slice),
    }
}

/// [`scatter`] that adds, subtracts or multiplies, as its [`Combine`] says.
pub fn scatter_arithmetic<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let combine = *call.params::<Combine>();
    let (updates, offsets) = (call.input::<T>(0), call.input::<u32>(1));
    // Unpooling and histograms add single elements.
    if combine == Combine::ADD && updates.len() == offsets.len() {
        let output = call.output::<T>(0);
        for (&offset, &update) in offsets.iter().zip(updates) {
            if let Some(sum) = output.get_mut(offset as usize) {
                *sum = sum.plus(update);
            }
        }
        return Ok(());
    }
    each_update(call, |row, update| match combine {
        Combine::ADD => merge(row, update, T::plus),
        Combine::SUBTRACT => merge(row, update, T::minus),
        _ => merge(row, update, T::times),
    })
}

/// [`scatter`] that divides floats.
pub fn scatter_quotient<T: Pod + Div<Output = T>>(call: &mut Call) -> Result<(), Fault> {
    each_update(call, |row, update| merge(row, update, T::div))
}

/// [`scatter`] that divides integers, towards zero. The one quotient that overflows wraps.
pub fn scatter_whole_quotient<T: Pod + CheckedDiv + Zero>(call: &mut Call) -> Result<(), Fault> {
    if call.input::<T>(0).iter().any(T::is_zero) {
        return Err(Fault::new("an integer is divided by zero"));
    }
    each_update::<T>(call, |row, update| {
        merge(row, update, |old, new| old.checked_div(&new).unwrap_or(old))
    })
}

/// [`scatter`] that keeps the lesser or the greater, as its [`Combine`] says.
pub fn scatter_extreme<T: Real>(call: &mut Call) -> Result<(), Fault> {
    let combine = *call.params::<Combine>();
    each_update::<T>(call, |row, update| match combine {
        Combine::MIN => merge(row, update, |old, new| if new < old { new } else { old }),
        _ => merge(row, update, |old, new| if new > old { new } else { old }),
    })
}
