//! The steps of the sparse ops.

use bytemuck::{Pod, Zeroable};
use flexlite_runtime::kernels::number::{Convert, Number};
use flexlite_runtime::{Call, Fault};

/// The parameters of [`check_order`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Order {
    /// The entries in an index, which are at least one.
    pub depth: u32,
    /// 1 if an index may repeat.
    pub may_repeat: u32,
}

/// Checks that the indices of input 0 are in row-major order.
pub fn check_order<I: Pod + Ord>(call: &mut Call) -> Result<(), Fault> {
    let &Order { depth, may_repeat } = call.params();
    let entries = call.input::<I>(0);
    let indices = entries.chunks_exact(depth as usize);
    match may_repeat {
        1 if depth == 1 && entries.is_sorted() => Ok(()),
        1 if !indices.clone().is_sorted() => Err(Fault::new("the ids are not sorted")),
        0 if !indices.is_sorted_by(|a, b| a < b) => {
            Err(Fault::new("an index is out of order or repeated"))
        }
        _ => Ok(()),
    }
}

/// Gives the positions of input 0's indices in row-major order. The parameter is their depth.
pub fn sort(call: &mut Call) -> Result<(), Fault> {
    let (depth, indices) = (*call.params::<u32>() as usize, call.input::<i64>(0));
    let order = call.output::<u32>(0);
    order.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
    order.sort_unstable_by_key(|&at| (&indices[at as usize * depth..][..depth], at));
    Ok(())
}

/// Inputs: indices, their dense shape, and a new shape that may have one -1. Outputs: the indices
/// in that shape, and the shape itself.
pub fn reshape(call: &mut Call) -> Result<(), Fault> {
    fn product(sizes: impl IntoIterator<Item = i64>) -> Result<i64, Fault> {
        (sizes.into_iter().try_fold(1, |all, size| size.checked_mul(all).filter(|_| size >= 0)))
            .ok_or(Fault::new("a dense shape is negative or too large"))
    }
    let (indices, old, asked) = (call.input::<i64>(0), call.input::<i64>(1), call.input::<i64>(2));
    let (moved, new) = (call.output::<i64>(0), call.output::<i64>(1));
    let count = product(old.iter().copied())?;
    new.copy_from_slice(asked);
    if let Some(open) = new.iter().position(|&size| size == -1) {
        new[open] = 1;
        let inferred = count.checked_div(product(new.iter().copied())?);
        new[open] = inferred.ok_or(Fault::new("a size cannot be inferred beside a 0"))?;
    }
    if product(new.iter().copied())? != count {
        return Err(Fault::at("the new shape does not hold the same number of elements", count));
    }
    if old == new {
        moved.copy_from_slice(indices);
        return Ok(());
    }
    for (position, index) in moved.chunks_exact_mut(new.len()).enumerate() {
        let entries = indices[position * old.len()..].iter().zip(old);
        let mut offset =
            entries.fold(0i64, |offset, (&at, &size)| offset.wrapping_mul(size).wrapping_add(at));
        for (slot, &size) in index[1..].iter_mut().zip(&new[1..]).rev() {
            let outer = offset.checked_div(size).ok_or(Fault::new("an empty tensor has values"))?;
            (*slot, offset) = (offset - outer * size, outer);
        }
        index[0] = offset;
    }
    Ok(())
}

/// Adds rows of input 0 to the output, which starts as zeros. Inputs 1 and 2 say which row goes to
/// which, and input 3 may have a factor for each. The parameter is the length of a row.
pub fn add_rows<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let (width, table) = (*call.params::<u32>() as usize, call.input::<T>(0));
    let (sources, targets) = (call.input::<u32>(1), call.input::<u32>(2));
    let (factors, output, cpu) = (call.input::<T>(3), call.output::<T>(0), call.cpu);
    // Every thread reads all the targets, which pays only if rows are long.
    let adds = if width < 16 { 0 } else { sources.len() / (output.len() / width) + 1 };
    cpu.split(output, width, adds.saturating_mul(width), |first, part| {
        part.fill(T::ZERO);
        let rows = part.len() / width;
        cpu.vectorized(
            #[inline(always)]
            || {
                for (position, (&source, &target)) in sources.iter().zip(targets).enumerate() {
                    let row = (target as usize).wrapping_sub(first);
                    if row < rows {
                        let factor = factors.get(position).copied().unwrap_or(T::ONE);
                        let values = &table[source as usize * width..][..width];
                        add_scaled(&mut part[row * width..][..width], values, factor);
                    }
                }
            },
        )
    });
    Ok(())
}

/// Whole blocks have a fixed length, so that short rows need no scalar loop.
#[inline(always)]
fn add_scaled<T: Number>(totals: &mut [T], values: &[T], factor: T) {
    let (totals, values) = add_blocks::<T, 16>(totals, values, factor);
    let (totals, values) = add_blocks::<T, 4>(totals, values, factor);
    for (total, value) in totals.iter_mut().zip(values) {
        *total = total.plus(value.times(factor));
    }
}

/// Gives what is left after the whole blocks of `N`.
#[inline(always)]
fn add_blocks<'a, T: Number, const N: usize>(
    totals: &'a mut [T],
    values: &'a [T],
    factor: T,
) -> (&'a mut [T], &'a [T]) {
    let ((blocks, rest), (value_blocks, value_rest)) =
        (totals.as_chunks_mut::<N>(), values.as_chunks::<N>());
    for (block, values) in blocks.iter_mut().zip(value_blocks) {
        let mut sums = *block;
        for lane in 0..N {
            sums[lane] = sums[lane].plus(values[lane].times(factor));
        }
        *block = sums;
        // Keeps the compiler from gathering its vectors across blocks.
        core::hint::black_box(());
    }
    (rest, value_rest)
}

/// For each segment id of input 0, one over the number of times that it occurs, or over the root of
/// that if the parameter is 1. Output 1 is working space for each segment.
pub fn shares<T: Convert>(call: &mut Call) -> Result<(), Fault> {
    let (takes_root, ids) = (*call.params::<u32>() == 1, call.input::<u32>(0));
    let (shares, sizes) = (call.output::<T>(0), call.output::<f64>(1));
    sizes.fill(0.0);
    ids.chunk_by(u32::eq).for_each(|run| sizes[run[0] as usize] += run.len() as f64);
    for size in sizes.iter_mut() {
        *size = 1.0 / if takes_root { libm::sqrt(*size) } else { *size };
    }
    shares.iter_mut().zip(ids).for_each(|(share, &id)| *share = sizes[id as usize].convert());
    Ok(())
}

/// Conjugates complex numbers in place. The parameter is the bytes of one.
pub fn conjugate(call: &mut Call) -> Result<(), Fault> {
    let size = *call.params::<u32>() as usize;
    call.output::<u8>(0).chunks_exact_mut(size).for_each(|number| number[size - 1] ^= 0x80);
    Ok(())
}

/// Gives each value the row that the splits of input 0 put it in.
pub fn rows_of_splits(call: &mut Call) -> Result<(), Fault> {
    let (splits, rows) = (call.input::<i64>(0), call.output::<u32>(0));
    if splits[0] != 0 || splits[splits.len() - 1] != rows.len() as i64 || !splits.is_sorted() {
        return Err(Fault::new("row splits must be sorted, and run from 0 to the values' count"));
    }
    for (ends, row) in splits.windows(2).zip(0..) {
        rows[ends[0] as usize..ends[1] as usize].fill(row);
    }
    Ok(())
}

/// The parameters of [`count`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bins {
    /// The bins in a row. Values past them are not counted.
    pub size: u32,
    /// The values in a row, unless each has its row listed.
    pub width: u32,
    /// 1 if a bin only tells whether it has a value.
    pub is_binary: u32,
}

/// Counts the values of input 0. Input 1 may have a weight for each, and input 2 a row.
pub fn count<I: Convert, T: Number>(call: &mut Call) -> Result<(), Fault> {
    let &Bins { size, width, is_binary } = call.params();
    let (values, weights, rows) = (call.input::<I>(0), call.input::<T>(1), call.input::<u32>(2));
    let bins = call.output::<T>(0);
    let is_plain = weights.is_empty() && rows.is_empty() && is_binary == 0;
    let mut position = 0;
    for (own_row, run) in (0..).zip(values.chunks(width.max(1) as usize)) {
        let mut run = run.iter().map(|value| value.convert::<i64>()).peekable();
        if is_plain {
            let bins = &mut bins[(own_row * size) as usize..][..size as usize];
            while let Some(value) = run.next_if(|value| (0..size.into()).contains(value)) {
                bins[value as usize] = bins[value as usize].plus(T::ONE);
            }
        }
        for value in run {
            let row = rows.get(position).copied().unwrap_or(own_row);
            if (0..size.into()).contains(&value) {
                let bin = &mut bins[(row * size) as usize + value as usize];
                let weight = weights.get(position).copied().unwrap_or(T::ONE);
                *bin = if is_binary == 1 { T::ONE } else { bin.plus(weight) };
            } else if value < 0 {
                return Err(Fault::at("a value to count is negative", value));
            }
            position += 1;
        }
    }
    Ok(())
}
