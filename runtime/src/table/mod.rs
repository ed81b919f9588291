//! Lookup tables from keys to values, of any plain types or strings.

mod row;

use alloc::vec::Vec;

use hashbrown::HashMap;

use self::row::{Row, Rows, decode};
use crate::resources::Resource;
use crate::shape::{self, Shape};
use crate::{Budget, ElementType, Error, ErrorKind, Lease, Pool, Result, Tensor, Types};
use crate::{ensure, invalid};

/// About what an entry takes in the map and from the allocator, besides its bytes.
const ENTRY_OVERHEAD: u64 = 128;

/// What a table holds, and whether that may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableKind {
    /// The type of its keys, which compare by their bytes.
    pub key: ElementType,
    /// The shape of one key.
    pub key_shape: Shape,
    /// The type of its values.
    pub value: ElementType,
    /// The shape of one value.
    pub value_shape: Shape,
    /// A table that is not mutable keeps what it first imports.
    pub is_mutable: bool,
}

/// A lookup table. Its entries count against the budget.
pub struct Table {
    kind: TableKind,
    entries: HashMap<Row, Row>,
    /// The keys that mark unused buckets in TensorFlow's dense tables.
    reserved: Vec<Row>,
    is_imported: bool,
    lease: Lease,
}

impl Resource for Table {
    const KIND: &'static str = "table";
}

impl TableKind {
    /// Refuses types that no table can hold.
    pub fn check(&self) -> Result<()> {
        let types = Types::PLAIN.and(&[ElementType::String, ElementType::Resource]);
        let refused = [self.key, self.value].into_iter().find(|&element| !types.contains(element));
        refused.map_or(Ok(()), |element| Err(Error::unsupported_type(element)))?;
        ensure!(shape::element_count(&self.key_shape)? > 0, "a key cannot be empty");
        shape::element_count(&self.value_shape).map(drop)
    }
}

impl Table {
    /// An empty table, of a kind that has been checked.
    pub fn new(kind: TableKind, budget: &Budget) -> Self {
        let (entries, reserved, lease) = (HashMap::new(), Vec::new(), Lease::new(budget));
        Self { kind, entries, reserved, is_imported: false, lease }
    }

    /// What it holds.
    pub fn kind(&self) -> &TableKind {
        &self.kind
    }

    /// How many keys it has.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    /// Whether anything has been imported.
    pub fn is_imported(&self) -> bool {
        self.is_imported
    }

    /// Makes it a dense table, which skips these keys in an import and refuses them elsewhere.
    pub fn reserve(&mut self, keys: [&Tensor; 2]) -> Result<()> {
        for key in keys {
            ensure!(self.batch_of(key)?.is_empty(), "{key} is not one key");
        }
        self.reserved = keys.map(|key| self.keys(key).get(0).into()).into();
        ensure!(self.reserved[0] != self.reserved[1], "the empty and deleted keys are the same");
        Ok(())
    }

    /// Replaces all entries. A table that is not mutable ignores every import after the first, and
    /// keeps the first value of a key that repeats, unless `is_strict` and the values differ.
    pub fn import(&mut self, keys: &Tensor, values: &Tensor, is_strict: bool) -> Result<()> {
        if !self.kind.is_mutable && self.is_imported {
            return Ok(());
        }
        let count = match self.reserved.is_empty() {
            true => self.check_entries(keys, values)?,
            false => self.check_buckets(keys, values)?,
        };
        self.entries = HashMap::new();
        self.lease.resize(0)?;
        let (mut keys, mut values) = (self.keys(keys), self.values(values));
        for position in 0..count {
            let (key, value) = (keys.get(position), values.get(position));
            if !self.kind.is_mutable
                && let Some(first) = self.entries.get(key)
            {
                ensure!(
                    !is_strict || first[..] == *value,
                    "key {position} repeats with another value"
                );
            } else if !self.is_reserved(key) {
                self.put(key, value)?;
            }
        }
        self.is_imported = true;
        Ok(())
    }

    /// Adds entries to a mutable table, or changes them.
    pub fn insert(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        ensure!(self.kind.is_mutable, "the table cannot be changed");
        let count = self.check_entries(keys, values)?;
        let (mut keys, mut values) = (self.keys(keys), self.values(values));
        (0..count).try_for_each(|position| self.put(keys.get(position), values.get(position)))
    }

    /// Removes those of the keys that a mutable table has.
    pub fn remove(&mut self, keys: &Tensor) -> Result<()> {
        ensure!(self.kind.is_mutable, "the table cannot be changed");
        let (count, mut keys) = (self.check_keys(keys)?.iter().product(), self.keys(keys));
        for position in 0..count {
            if let Some((key, value)) = self.entries.remove_entry(keys.get(position)) {
                self.lease.resize(self.lease.bytes() - entry_size(&key, &value))?;
            }
        }
        Ok(())
    }

    /// The value of each key, or else the start of `default`. A mutable table also takes a default
    /// for each key.
    pub fn find(&self, keys: &Tensor, default: &Tensor, pool: &mut Pool) -> Result<Tensor> {
        ensure!(self.kind.is_mutable || self.is_imported, "the table is read before it is filled");
        let (shape, width) = (self.values_shape(keys, default)?, product(&self.kind.value_shape));
        ensure!(default.count() >= width, "the default {default} is smaller than a value");
        let default_stride = usize::from(self.kind.is_mutable && *default.shape() == shape[..]);
        let count = product(self.batch_of(keys)?);
        let (mut keys, mut defaults) = (self.keys(keys), self.values(default));
        if self.kind.value == ElementType::String {
            let mut found = pool.budget().vec(count)?;
            found.extend((0..count).map(|position| self.entries.get(keys.get(position))));
            let defaults = default.strings()?;
            let strings = found.iter().enumerate().flat_map(|(position, value)| {
                let (mut own, first) =
                    (value.map(|row| decode(row, width)), position * default_stride);
                (first * width..).take(width).map(move |at| {
                    own.as_mut()
                        .map_or_else(|| defaults.get(at), Iterator::next)
                        .unwrap_or_default()
                })
            });
            return pool.strings(&shape, strings);
        }
        let mut values = pool.take(self.kind.value, &shape)?;
        let len = (width * self.kind.value.size()).max(1);
        for (position, part) in values.bytes_mut()?.chunks_exact_mut(len).enumerate() {
            match self.entries.get(keys.get(position)) {
                Some(value) => part.copy_from_slice(value),
                None => part.copy_from_slice(defaults.get(position * default_stride)),
            }
        }
        Ok(values)
    }

    /// All keys and their values, in the order of the keys' bytes. A dense table gives matrices.
    pub fn export(&self, pool: &mut Pool) -> Result<[Tensor; 2]> {
        ensure!(self.kind.is_mutable || self.is_imported, "the table is read before it is filled");
        let mut entries = pool.budget().vec(self.size())?;
        entries.extend(self.entries.iter().map(|(key, value)| [key, value]));
        entries.sort_unstable_by(|a, b| a[0].cmp(b[0]));
        let mut column = |side: usize, element, row: &[usize]| {
            let (width, mut shape) = (product(row), Shape::from_slice(&[entries.len()]));
            shape.extend_from_slice(if self.reserved.is_empty() {
                row
            } else {
                core::slice::from_ref(&width)
            });
            let rows = entries.iter().map(|entry| entry[side]);
            if element == ElementType::String {
                return Tensor::from_strings(
                    &shape,
                    rows.flat_map(|row| decode(row, width)),
                    pool.budget(),
                );
            }
            let mut column = pool.take(element, &shape)?;
            let parts = column.bytes_mut()?.chunks_exact_mut((width * element.size()).max(1));
            parts.zip(rows).for_each(|(part, row)| part.copy_from_slice(row));
            Ok(column)
        };
        let TableKind { key, key_shape, value, value_shape, .. } = &self.kind;
        Ok([column(0, *key, key_shape)?, column(1, *value, value_shape)?])
    }

    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.lease.resize(self.lease.bytes() + entry_size(key, value))?;
        (self.entries.try_reserve(1))
            .map_err(|_| Error::new(ErrorKind::OutOfMemory, "the table cannot grow"))?;
        let old = self.entries.insert(Row::from_slice(key), Row::from_slice(value));
        old.map_or(Ok(()), |old| self.lease.resize(self.lease.bytes() - entry_size(key, &old)))
    }

    fn is_reserved(&self, key: &[u8]) -> bool {
        self.reserved.iter().any(|reserved| reserved[..] == *key)
    }

    /// The shape that the keys are laid out in.
    fn batch_of<'a>(&self, keys: &'a Tensor) -> Result<&'a [usize]> {
        let TableKind { key, key_shape, .. } = &self.kind;
        (keys.shape().strip_suffix(&key_shape[..]).filter(|_| keys.element() == *key))
            .ok_or_else(|| invalid!("the table has keys of {key}{key_shape:?}, not {keys}"))
    }

    /// [`batch_of`](Self::batch_of), for keys that must not be reserved.
    fn check_keys<'a>(&self, keys: &'a Tensor) -> Result<&'a [usize]> {
        let (batch, mut rows) = (self.batch_of(keys)?, self.keys(keys));
        let is_free = self.reserved.is_empty()
            || (0..product(batch)).all(|at| !self.is_reserved(rows.get(at)));
        ensure!(is_free, "the empty or the deleted key is used as a key");
        Ok(batch)
    }

    /// Checks both types, and gives the shape of one value for each key.
    fn values_shape(&self, keys: &Tensor, values: &Tensor) -> Result<Shape> {
        let TableKind { key, value, value_shape, .. } = &self.kind;
        ensure!(
            (keys.element(), values.element()) == (*key, *value),
            "the table maps {key} to {value}, not {} to {}",
            keys.element(),
            values.element()
        );
        let shape: Shape = self.check_keys(keys)?.iter().chain(value_shape).copied().collect();
        shape::element_count(&shape).map(|_| shape)
    }

    fn check_entries(&self, keys: &Tensor, values: &Tensor) -> Result<usize> {
        let shape = self.values_shape(keys, values)?;
        ensure!(*values.shape() == shape[..], "{values} does not have a value for each of {keys}");
        self.batch_of(keys).map(product)
    }

    /// The buckets of a dense table are the rows of two matrices.
    fn check_buckets(&self, keys: &Tensor, values: &Tensor) -> Result<usize> {
        let count = keys.shape().first().copied().unwrap_or(0);
        let fits = |tensor: &Tensor, element, row: &[usize]| {
            tensor.element() == element && count.checked_mul(product(row)) == Some(tensor.count())
        };
        let TableKind { key, key_shape, value, value_shape, .. } = &self.kind;
        ensure!(
            fits(keys, *key, key_shape) && fits(values, *value, value_shape),
            "{keys} and {values} are not the buckets of this table"
        );
        Ok(count)
    }

    fn keys<'a>(&self, keys: &'a Tensor) -> Rows<'a> {
        Rows::new(keys, product(&self.kind.key_shape))
    }

    fn values<'a>(&self, values: &'a Tensor) -> Rows<'a> {
        Rows::new(values, product(&self.kind.value_shape))
    }
}

fn product(shape: &[usize]) -> usize {
    shape.iter().product()
}

fn entry_size(key: &[u8], value: &[u8]) -> u64 {
    (key.len() + value.len()) as u64 + ENTRY_OVERHEAD
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn pairs_of_strings(budget: &Budget) -> Table {
        let (key, value, value_shape) = (ElementType::I32, ElementType::String, [2][..].into());
        Table::new(
            TableKind { key, key_shape: Shape::new(), value, value_shape, is_mutable: true },
            budget,
        )
    }

    #[test]
    fn a_mutable_table_keeps_the_last_value_and_takes_a_default_for_each_key() {
        let budget = Budget::default();
        let keys = |keys: [i32; 2]| Tensor::from_slice(&[2], &keys, &budget).unwrap();
        let values = |values: [&str; 4]| Tensor::from_strings(&[2, 2], values, &budget).unwrap();
        let mut table = pairs_of_strings(&budget);
        table.insert(&keys([5, 5]), &values(["a", "b", "", "long"])).unwrap();
        let pool = &mut Pool::new(budget.clone());
        let found = table.find(&keys([5, 6]), &values(["w", "x", "y", "z"]), pool).unwrap();
        assert_eq!((table.size(), found.bytes()), (1, values(["", "long", "y", "z"]).bytes()));
    }

    #[test]
    fn entries_count_against_the_budget() {
        let (free, budget) = (Budget::default(), Budget::new(1000));
        let keys = Tensor::from_slice(&[100], &Vec::from_iter(0..100), &free).unwrap();
        let values = Tensor::zeros(ElementType::String, &[100, 2], &free).unwrap();
        let error = pairs_of_strings(&budget).import(&keys, &values, false).unwrap_err();
        assert_eq!((error.kind(), budget.used()), (ErrorKind::OutOfMemory, 0));
    }
}
