//! Applies a rule for one element to whole variables, or to some of their rows.

use core::{array, cell::Cell, ops::Range};

use bytemuck::{cast_slice, cast_slice_mut};
use flexlite_runtime::kernels::Cpu;
use flexlite_runtime::{Result, Tensor, ensure, invalid};
use smallvec::SmallVec;

use super::number::Field;

/// A variable and its slots.
pub const MOST_VARIABLES: usize = 4;

/// One run of an optimiser.
pub struct Job<'a> {
    pub cpu: Cpu<'a>,
    /// In the op's order.
    pub scalars: SmallVec<[Tensor; 6]>,
    pub gradient: Tensor,
    /// The row of the variables that each row of the gradient is for. `None` is dense.
    pub indices: Option<Tensor>,
    /// The op's one attribute that changes its rule.
    pub option: bool,
}

/// The same elements of each variable, which one thread has to itself.
struct Share<'a> {
    elements: Range<usize>,
    variables: [&'a mut [u8]; MOST_VARIABLES],
}

/// Where the gradient's rows belong. A dense gradient is one row.
struct Rows<'a> {
    narrow: &'a [i32],
    wide: &'a [i64],
    len: usize,
}

impl Rows<'_> {
    fn count(&self) -> usize {
        self.narrow.len() + self.wide.len()
    }

    #[inline(always)]
    fn index(&self, row: usize) -> i64 {
        self.narrow.get(row).map_or_else(|| self.wide[row], |&index| index.into())
    }
}

impl Job<'_> {
    /// The scalars from this one on.
    pub fn scalars_from<T: Field, const N: usize>(&self, first: usize) -> [T; N] {
        array::from_fn(|position| cast_slice(self.scalars[first + position].bytes())[0])
    }

    /// The first scalars.
    pub fn scalars<T: Field, const N: usize>(&self) -> [T; N] {
        self.scalars_from(0)
    }

    /// Refuses variables and indices that do not suit the gradient, before anything changes.
    pub fn check(&self, variables: &[Tensor]) -> Result<()> {
        let (gradient, first, outer) = (&self.gradient, &variables[0], self.indices.iter().len());
        for variable in variables {
            ensure!(
                variable.element() == gradient.element()
                    && variable.shape() == first.shape()
                    && variable.shape().get(outer..) == gradient.shape().get(outer..),
                "a variable of {variable} does not suit {first} and a gradient of {gradient}"
            );
        }
        let (rows, limit) = (self.rows(), if outer == 1 { first.shape()[0] as i64 } else { 1 });
        let mut indices = (0..rows.count()).map(|row| rows.index(row));
        let outside = indices.find(|index| !(0..limit).contains(index));
        outside.map_or(Ok(()), |index| Err(invalid!("index {index} is out of range for {first}")))
    }

    /// Replaces the variables' elements by `rule` of them and their gradient. An index that repeats
    /// is applied each time, in order.
    #[inline(always)]
    pub fn update<T: Field, const N: usize>(
        &self,
        variables: &mut [Tensor],
        rule: impl Fn([T; N], T) -> [T; N] + Sync + Copy,
    ) -> Result<()> {
        let (cpu, gradient) = (self.cpu, cast_slice::<u8, T>(self.gradient.bytes()));
        if T::IS_RARE {
            return self.update_slowly(variables, &rule);
        }
        self.share_out(variables, &|rows, share| {
            T::vectorized(
                cpu,
                #[inline(always)]
                || sweep(rows, share, gradient, rule),
            )
        })
    }

    /// [`update`](Self::update) by a loop that all rules share.
    #[inline(never)]
    fn update_slowly<T: Field, const N: usize>(
        &self,
        variables: &mut [Tensor],
        rule: &(dyn Fn([T; N], T) -> [T; N] + Sync),
    ) -> Result<()> {
        let gradient = cast_slice::<u8, T>(self.gradient.bytes());
        self.share_out(variables, &|rows, share| sweep(rows, share, gradient, rule))
    }

    fn rows(&self) -> Rows<'_> {
        match &self.indices {
            None => Rows { narrow: &[0], wide: &[], len: self.gradient.count() },
            Some(indices) => Rows {
                narrow: indices.as_slice().unwrap_or_default(),
                wide: indices.as_slice().unwrap_or_default(),
                len: self.gradient.shape()[1..].iter().product(),
            },
        }
    }

    fn share_out(
        &self,
        variables: &mut [Tensor],
        work: &(dyn Fn(&Rows, &mut Share) + Sync),
    ) -> Result<()> {
        /// No cache line has two writers.
        const UNIT: usize = 64;
        let (rows, size) = (self.rows(), self.gradient.element().size());
        let (count, parts) =
            (variables[0].count(), self.cpu.parts(self.gradient.count(), variables.len()));
        let each = count.div_ceil(parts).max(1).next_multiple_of(UNIT);
        let share = |first: usize| Share {
            elements: first..count.min(first + each),
            variables: Default::default(),
        };
        let mut shares: SmallVec<[Share; 8]> = (0..count).step_by(each).map(share).collect();
        for (position, variable) in variables.iter_mut().enumerate() {
            for (share, part) in
                shares.iter_mut().zip(variable.bytes_mut()?.chunks_mut(each * size))
            {
                share.variables[position] = part;
            }
        }
        self.cpu.split(&mut shares, 1, usize::MAX, |_, shares| {
            shares.iter_mut().for_each(|share| work(&rows, share))
        });
        Ok(())
    }
}

#[inline(always)]
fn sweep<T: Field, const N: usize>(
    rows: &Rows,
    Share { elements, variables }: &mut Share,
    gradient: &[T],
    rule: impl Fn([T; N], T) -> [T; N],
) {
    let mut cells: [&[Cell<T>]; MOST_VARIABLES] = Default::default();
    for (cells, variable) in cells.iter_mut().zip(variables).take(N) {
        *cells = Cell::from_mut(cast_slice_mut::<u8, T>(variable)).as_slice_of_cells();
    }
    for row in 0..rows.count() {
        let first = rows.index(row) as usize * rows.len;
        let (start, end) = (first.max(elements.start), (first + rows.len).min(elements.end));
        if start >= end {
            continue;
        }
        let gradient = &gradient[row * rows.len + start - first..][..end - start];
        // Indices would leave the last vector of each row to a scalar loop, so all rules zip four.
        let part = |slot: usize| &cells[slot % N][start - elements.start..];
        let zipped = gradient.iter().zip(part(0)).zip(part(1)).zip(part(2)).zip(part(3));
        for ((((&gradient, a), b), c), d) in zipped {
            let slots: [_; MOST_VARIABLES] = [a, b, c, d];
            let updated = rule(array::from_fn(|slot| slots[slot].get()), gradient);
            slots.iter().zip(updated).for_each(|(slot, value)| slot.set(value));
        }
    }
}
