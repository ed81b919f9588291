//! Lookup tables from keys to values, of any plain types or strings.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};

use crate::resources::Resource;
use crate::shape::{self, Shape};
use crate::{Budget, ElementType, Error, Lease, Pool, Result, Tensor, Types, ensure};

/// About what an entry takes in the tree and from the allocator, besides its bytes.
const ENTRY_OVERHEAD: u64 = 96;

/// What a table holds, and whether that may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableKind {
    /// The type of its keys, which are scalars and compare by their bytes.
    pub key: ElementType,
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
    /// A value of strings has the length of each before its bytes.
    entries: BTreeMap<Box<[u8]>, Box<[u8]>>,
    is_imported: bool,
    lease: Lease,
}

impl Resource for Table {
    const KIND: &'static str = "table";
}

impl TableKind {
    /// Refuses types that no table can hold.
    pub fn check(&self) -> Result<()> {
        let types = Types::PLAIN.and(&[ElementType::String]);
        let refused = [self.key, self.value].into_iter().find(|&element| !types.contains(element));
        refused.map_or(Ok(()), |element| Err(Error::unsupported_type(element)))?;
        shape::element_count(&self.value_shape).map(drop)
    }
}

impl Table {
    /// An empty table, of a kind that has been checked.
    pub fn new(kind: TableKind, budget: &Budget) -> Self {
        Self { kind, entries: BTreeMap::new(), is_imported: false, lease: Lease::new(budget) }
    }

    /// What it holds.
    pub fn kind(&self) -> &TableKind {
        &self.kind
    }

    /// How many keys it has.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    /// Replaces all entries. A table that is not mutable ignores every import after the first.
    pub fn import(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        if self.kind.is_mutable || !self.is_imported {
            self.entries.clear();
            self.lease.resize(0)?;
            self.insert(keys, values)?;
            self.is_imported = true;
        }
        Ok(())
    }

    /// Adds entries. A key that is there already takes the new value only in a mutable table.
    pub fn insert(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let shape = self.values_shape(keys, values)?;
        ensure!(*values.shape() == shape[..], "{values} does not have a value for each of {keys}");
        for (position, key) in elements(keys).enumerate() {
            if self.kind.is_mutable {
                self.remove_key(key)?;
            } else if self.entries.contains_key(key) {
                continue;
            }
            let value = self.encode(values, position);
            self.lease.resize(self.lease.bytes() + entry_size(key, &value))?;
            self.entries.insert(key.into(), value);
        }
        Ok(())
    }

    /// The value of each key, or else the start of `default`. A mutable table also takes a default
    /// for each key.
    pub fn find(&self, keys: &Tensor, default: &Tensor, pool: &mut Pool) -> Result<Tensor> {
        ensure!(self.kind.is_mutable || self.is_imported, "the table is read before it is filled");
        let (shape, width) = (self.values_shape(keys, default)?, self.value_width());
        ensure!(default.count() >= width, "the default {default} is smaller than a value");
        let default_stride = usize::from(self.kind.is_mutable && *default.shape() == shape[..]);
        let found = elements(keys).map(|key| self.entries.get(key)).enumerate();

        if let Ok(defaults) = default.strings() {
            let strings = found.flat_map(|(position, value)| {
                let mut rest = value.map(|value| &value[..]);
                let first = position * default_stride * width;
                (first..first + width).map(move |at| match &mut rest {
                    Some(rest) => next_string(rest),
                    None => defaults.get(at).unwrap_or_default(),
                })
            });
            return Tensor::from_strings(&shape, strings, pool.budget());
        }
        let (mut values, len) =
            (pool.take(self.kind.value, &shape)?, width * self.kind.value.size());
        for (part, (position, value)) in values.bytes_mut()?.chunks_exact_mut(len.max(1)).zip(found)
        {
            let fallback = &default.bytes()[position * default_stride * len..][..len];
            part.copy_from_slice(value.map_or(fallback, |value| value));
        }
        Ok(values)
    }

    fn remove_key(&mut self, key: &[u8]) -> Result<()> {
        let freed = self.entries.remove(key).map_or(0, |value| entry_size(key, &value));
        self.lease.resize(self.lease.bytes() - freed)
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
        let shape: Shape = keys.shape().iter().chain(value_shape).copied().collect();
        shape::element_count(&shape).map(|_| shape)
    }

    fn value_width(&self) -> usize {
        self.kind.value_shape.iter().product()
    }

    fn encode(&self, values: &Tensor, position: usize) -> Box<[u8]> {
        let width = self.value_width();
        let Ok(strings) = values.strings() else {
            let len = width * self.kind.value.size();
            return values.bytes()[position * len..][..len].into();
        };
        let mut encoded = Vec::new();
        for string in (position * width..).take(width).filter_map(|at| strings.get(at)) {
            encoded.extend((string.len() as u32).to_ne_bytes());
            encoded.extend(string);
        }
        encoded.into()
    }
}

fn entry_size(key: &[u8], value: &[u8]) -> u64 {
    (key.len() + value.len()) as u64 + ENTRY_OVERHEAD
}

fn next_string<'a>(encoded: &mut &'a [u8]) -> &'a [u8] {
    let (len, rest) = encoded.split_first_chunk().expect("the table wrote a length here");
    let string;
    (string, *encoded) = rest.split_at(u32::from_ne_bytes(*len) as usize);
    string
}

/// The bytes of each element.
fn elements(tensor: &Tensor) -> impl Iterator<Item = &[u8]> + Clone {
    let (strings, size) = (tensor.strings().ok(), tensor.element().size());
    (0..tensor.count()).map(move |at| match strings {
        Some(strings) => strings.get(at).unwrap_or_default(),
        None => &tensor.bytes()[at * size..][..size],
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn pairs_of_strings(budget: &Budget) -> Table {
        let (key, value, value_shape) = (ElementType::I32, ElementType::String, [2][..].into());
        Table::new(TableKind { key, value, value_shape, is_mutable: true }, budget)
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
        let error = pairs_of_strings(&budget).import(&keys, &values).unwrap_err();
        assert_eq!((error.kind(), budget.used()), (ErrorKind::OutOfMemory, 0));
    }
}
