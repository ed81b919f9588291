//! Indices of either width, and the splits that cut a list into rows.

use core::ops::Range;

use flexlite_runtime::{CountedVec, DynamicCall, ElementType, Result, Tensor, ensure};

/// A list of integers.
#[derive(Clone, Copy)]
pub enum Indices<'a> {
    /// From an int32 tensor.
    Narrow(&'a [i32]),
    /// From an int64 tensor.
    Wide(&'a [i64]),
    /// The splits of rows that all have one width.
    Even {
        /// The number of rows.
        rows: usize,
        /// The items in each.
        width: usize,
    },
}

impl<'a> Indices<'a> {
    /// The elements of an int32 or int64 tensor.
    pub fn of(tensor: &'a Tensor) -> Result<Self> {
        match tensor.element() {
            ElementType::I32 => tensor.as_slice().map(Self::Narrow),
            _ => tensor.as_slice().map(Self::Wide),
        }
    }

    /// The elements of a vector that runs from 0 to at most `items` and never falls.
    pub fn splits(tensor: &'a Tensor, items: usize) -> Result<Self> {
        ensure!(matches!(tensor.shape(), [(1..)]), "{tensor} is not a vector of row splits");
        let splits = Self::of(tensor)?;
        ensure!(
            splits.at(0) == 0 && splits.iter().chain([items as i64]).is_sorted(),
            "row splits must be sorted, start at 0 and end by {items}"
        );
        Ok(splits)
    }

    /// How many integers there are.
    #[inline]
    pub fn count(self) -> usize {
        match self {
            Self::Narrow(values) => values.len(),
            Self::Wide(values) => values.len(),
            Self::Even { rows, .. } => rows + 1,
        }
    }

    /// The integer at a position that the list has.
    #[inline]
    pub fn at(self, position: usize) -> i64 {
        match self {
            Self::Narrow(values) => values[position].into(),
            Self::Wide(values) => values[position],
            Self::Even { width, .. } => (position * width) as i64,
        }
    }

    /// All of them, in order.
    pub fn iter(self) -> impl Iterator<Item = i64> + Clone {
        (0..self.count()).map(move |position| self.at(position))
    }

    /// As splits, the items of these rows.
    #[inline]
    pub fn items(self, rows: Range<usize>) -> Range<usize> {
        self.at(rows.start) as usize..self.at(rows.end) as usize
    }

    /// As splits, the items of each row.
    pub fn rows(self) -> impl Iterator<Item = Range<usize>> {
        (1..self.count()).map(move |end| self.items(end - 1..end))
    }

    /// As splits, the number of items in all rows.
    pub fn total(self) -> usize {
        self.at(self.count() - 1) as usize
    }

    /// As splits, the most items in a row.
    pub fn widest(self) -> usize {
        match self {
            Self::Even { width, .. } => width,
            _ => self.rows().map(|row| row.len()).max().unwrap_or(0),
        }
    }
}

/// Sets the indices and the dense shape of a sparse tensor from the splits of each of its axes. The
/// first has one row, and each other has a row for each item of the one before.
pub fn set_sparse_indices(
    call: &mut DynamicCall,
    [indices, shape]: [usize; 2],
    axes: &[Indices],
) -> Result<()> {
    let (rank, count) = (axes.len(), axes.last().map_or(0, |last| last.total()));
    let sizes = call.output::<i64>(shape, &[rank])?;
    sizes.iter_mut().zip(axes).for_each(|(size, axis)| *size = axis.widest() as i64);
    let indices = call.output::<i64>(indices, &[count, rank])?;
    for (axis, splits) in axes.iter().enumerate().filter(|_| count > 0) {
        for row in splits.rows() {
            for (index, item) in row.enumerate() {
                let inner = axes[axis + 1..].iter();
                let leaves = inner.fold(item..item + 1, |rows, splits| splits.items(rows));
                leaves.for_each(|leaf| indices[leaf * rank + axis] = index as i64);
            }
        }
    }
    Ok(())
}

/// Sorts the positions of `ids` into `order` by their ids, stably, and gives `splits` a row for each
/// of the `groups` ids that there may be.
pub fn group_by(
    ids: impl Iterator<Item = i64> + Clone,
    groups: usize,
    splits: &mut CountedVec<i64>,
    order: &mut CountedVec<i64>,
) -> Result<()> {
    splits.resize(groups + 1, 0)?;
    for id in ids.clone() {
        ensure!((0..groups as i64).contains(&id), "index {id} is out of range for {groups} rows");
        splits[id as usize + 1] += 1;
    }
    // Each entry holds its group's start, and becomes its end as the group is placed.
    let total = splits.iter_mut().fold(0, |start, entry| start + core::mem::replace(entry, start));
    order.resize(total as usize, 0)?;
    for (position, id) in ids.enumerate() {
        let next = &mut splits[id as usize + 1];
        order[*next as usize] = position as i64;
        *next += 1;
    }
    Ok(())
}
