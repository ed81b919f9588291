//! Steps that combine the rows that share an id.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use flexlite_kernels::fold::{self, Fold};

use crate::{Call, Fault};

/// The ids in an input, which are 64 bits wide or else 32.
fn ids<'a>(call: &Call<'a>, position: usize, is_wide: u32) -> impl Iterator<Item = i64> + use<'a> {
    let (wide, narrow): (&[i64], &[i32]) =
        if is_wide == 1 { (call.input(position), &[]) } else { (&[], call.input(position)) };
    wide.iter().copied().chain(narrow.iter().map(|&id| id.into()))
}

/// The parameters of [`reduce`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Segments {
    /// The elements in a row.
    pub row: u32,
    /// 1 if the ids are 64 bits wide.
    pub has_wide_ids: u32,
    /// 1 if the ids are sorted, and a segment starts as its first row, or is zero if it has none.
    pub starts_with_a_row: u32,
}

/// Merges each row of input 0 into the output row that input 1 names, unless that is negative.
pub fn reduce<F: Fold>(call: &mut Call) -> Result<(), Fault> {
    let totals = call.output::<F::Total>(0);
    totals.fill(F::FINITE_IDENTITY);
    merge_rows(call, cast_slice_mut(totals), size_of::<F::Total>(), |totals, values| {
        fold::accumulate::<F>(cast_slice_mut(totals), cast_slice(values));
    })
}

/// Elements and totals have `size` bytes.
#[inline(never)]
fn merge_rows(
    call: &Call,
    totals: &mut [u8],
    size: usize,
    merge: fn(&mut [u8], &[u8]),
) -> Result<(), Fault> {
    let segments = call.params::<Segments>();
    let (row, starts_with_a_row) = (segments.row as usize * size, segments.starts_with_a_row == 1);
    if starts_with_a_row {
        totals.fill(0);
    }
    let rows = call.input::<u8>(0).chunks(row).zip(ids(call, 1, segments.has_wide_ids));
    let mut previous = -1;
    for (values, id) in rows.filter(|&(_, id)| id >= 0) {
        let start = usize::try_from(id).unwrap_or(usize::MAX).saturating_mul(row);
        let totals = totals.get_mut(start..start.saturating_add(row));
        let totals = totals.ok_or(Fault::at("a segment id is out of range", id))?;
        match starts_with_a_row && id != previous {
            true => totals.copy_from_slice(values),
            false => merge(totals, values),
        }
        previous = id;
    }
    Ok(())
}

/// Checks that the ids are sorted, and writes one more than the last. The parameter is 1 if they
/// are 64 bits wide.
pub fn count(call: &mut Call) -> Result<(), Fault> {
    let mut last = -1;
    for id in ids(call, 0, *call.params()) {
        if id < last.max(0) {
            return Err(Fault::at("segment ids must be sorted and not negative", id));
        }
        last = id;
    }
    call.output::<i64>(0)[0] = last.saturating_add(1);
    Ok(())
}
