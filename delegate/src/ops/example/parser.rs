//! Finds where each wanted feature lies in each record, then builds its outputs.

use alloc::vec::Vec;

use flexlite_runtime::kernels::farmhash::fingerprint64;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{
    Bool, CountedVec, DynamicCall, ElementType, Result, Strings, Tensor, ensure,
};

use super::wire;
use crate::ops::irregular::{
    Column, Elements, Indices, Pace, Scratch, excerpt, set_sparse_indices,
};

/// Which string of which input names a feature, and how many that input must have.
pub struct Key {
    pub input: usize,
    pub index: usize,
    pub among: usize,
}

pub struct Feature {
    pub key: Key,
    pub element: ElementType,
    /// Whether it is a `FeatureList`, with values for each step of a sequence.
    pub is_list: bool,
    /// The output for its values.
    pub values: usize,
    pub layout: Layout,
}

/// How a feature's values are arranged. Numbers are the positions of inputs and outputs.
pub enum Layout {
    Sparse {
        indices: usize,
        shape: usize,
    },
    /// Only a list uses the second splits.
    Ragged {
        splits: [usize; 2],
    },
    /// One shape for every record. An empty default means that the feature is required.
    Fixed {
        shape: Shape,
        default: usize,
    },
    /// Any number of items, padded with the default to the most in any record.
    Padded {
        item: Shape,
        default: usize,
    },
    /// One shape for every step, padded with zeros. The input of `optional` lists the keys that may
    /// be missing, or has a flag for this one at the given position.
    Steps {
        step: Shape,
        lengths: Option<usize>,
        optional: (usize, usize),
    },
}

/// What a node keeps between invokes.
struct Index {
    /// For each feature, the tensor that had its key.
    keys: Vec<Tensor>,
    /// The hash of each key with the number of its feature, sorted.
    hashes: Vec<(u64, usize)>,
    /// By feature and then by record, the start and length of its message.
    found: CountedVec<[u32; 2]>,
}

const ABSENT: [u32; 2] = [u32::MAX; 2];

impl Key {
    fn within<'a>(&self, keys: &'a Tensor) -> &'a [u8] {
        keys.strings().ok().and_then(|keys| keys.get(self.index)).unwrap_or_default()
    }
}

impl Index {
    fn update_keys(&mut self, call: &DynamicCall, features: &[Feature]) -> Result<()> {
        let is_current = |(feature, kept): (&Feature, &Tensor)| {
            call.inputs[feature.key.input].as_ref().is_some_and(|keys| keys.is_same(kept))
        };
        if self.keys.len() == features.len() && features.iter().zip(&self.keys).all(is_current) {
            return Ok(());
        }
        self.keys.clear();
        self.hashes.clear();
        for (number, Feature { key, .. }) in features.iter().enumerate() {
            let keys = call.input(key.input)?;
            ensure!(keys.count() == key.among, "expected {} keys, not {keys}", key.among);
            self.hashes.push((fingerprint64(key.within(&keys)), number));
            self.keys.push(keys);
        }
        self.hashes.sort_unstable();
        Ok(())
    }

    /// Of entries with the same key, the last counts.
    fn scan(&mut self, records: Strings, features: &[Feature], pace: &mut Pace) -> Result<()> {
        let Self { keys, hashes, found } = self;
        found.clear();
        found.resize(shape::element_count(&[features.len(), records.len()])?, ABSENT)?;
        let has_lists = features.last().is_some_and(|feature| feature.is_list);
        for (position, record) in records.iter().enumerate() {
            let mut note = |entry, is_list| {
                let [name, value] = wire::entry(entry)?;
                let hash = fingerprint64(name);
                let candidates = &hashes[hashes.partition_point(|other| other.0 < hash)..];
                for &(_, number) in candidates.iter().take_while(|other| other.0 == hash) {
                    pace.spend(name.len())?;
                    let feature = &features[number];
                    if feature.is_list == is_list && feature.key.within(&keys[number]) == name {
                        let start = value.as_ptr().addr() - record.as_ptr().addr();
                        found[number * records.len() + position] =
                            [start as u32, value.len() as u32];
                    }
                }
                Ok(())
            };
            for field in 1..=1 + u64::from(has_lists) {
                wire::each(record, field, |map| {
                    wire::each(map, 1, |entry| note(entry, field == 2))
                })
                .map_err(|error| error.within(format_args!("record {position}")))?;
            }
        }
        Ok(())
    }
}

pub fn parse(
    call: &mut DynamicCall,
    scratch: &mut Scratch,
    records: &Tensor,
    features: &[Feature],
) -> Result<()> {
    let (batch, records) = (records.shape(), records.strings()?);
    call.with_state(Option::default, |call, index| {
        let index = index.get_or_insert_with(|| Index {
            keys: Vec::new(),
            hashes: Vec::new(),
            found: CountedVec::new(call.budget()),
        });
        index.update_keys(call, features)?;
        let pace = &mut Pace::of(call);
        index.scan(records, features, pace)?;
        features.iter().enumerate().try_for_each(|(number, feature)| {
            pace.spend(records.joined().len() + features.len())?;
            let found = &index.found[number * records.len()..][..records.len()];
            let key = feature.key.within(&index.keys[number]);
            scratch.column.start(feature.element);
            (Messages { feature, key, batch, records, found }.build(call, scratch))
                .map_err(|error| error.within(format_args!("feature \"{}\"", excerpt(key))))
        })
    })
}

/// One feature in all the records.
struct Messages<'a> {
    feature: &'a Feature,
    key: &'a [u8],
    /// The shape of the records, which has one axis or none.
    batch: &'a [usize],
    records: Strings<'a>,
    found: &'a [[u32; 2]],
}

impl Messages<'_> {
    /// A missing feature is empty.
    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (self.records.iter().zip(self.found)).map(|(record, &[start, len])| {
            record.get(start as usize..).map_or(&[][..], |rest| &rest[..len as usize])
        })
    }

    fn build(&self, call: &mut DynamicCall, scratch: &mut Scratch) -> Result<()> {
        let Feature { element, is_list, values, layout, .. } = self.feature;
        if let Layout::Fixed { shape, default } = layout {
            let default = call.input(*default)?;
            let is_required = default.count() == 0;
            ensure!(is_required || default.shape() == &shape[..], "{default} is not {shape:?}");
            let whole: Shape = self.batch.iter().chain(shape).copied().collect();
            shape::element_count(&whole)?;
            let (column, width) = (&mut scratch.column, shape.iter().product());
            for (position, message) in self.iter().enumerate() {
                ensure!(!(is_required && message.is_empty()), "record {position} lacks it");
                match message {
                    [] => column.copy(Elements::of(&default)?, 0..width)?,
                    _ => wire::values(message, *element, column)?,
                }
                let given = column.count() - position * width;
                ensure!(given == width, "record {position} has {given} values, not {width}");
            }
            return column.finish(call, *values, &whole);
        }

        self.collect(scratch)?;
        let Scratch { column, splits, positions, .. } = scratch;
        let (outer, inner) = (Indices::Wide(splits), Indices::Wide(positions));
        match layout {
            &Layout::Sparse { indices, shape } => {
                let axes = [Indices::Even { rows: 1, width: self.found.len() }, outer, inner];
                let axes = &axes[1 - self.batch.len()..2 + usize::from(*is_list)];
                set_sparse_indices(call, [indices, shape], axes)?;
                column.finish_vector(call, *values)
            }
            Layout::Ragged { splits: outputs } => {
                column.finish_vector(call, *values)?;
                column.set_splits(call, outputs[0], splits)?;
                if *is_list { column.set_splits(call, outputs[1], positions) } else { Ok(()) }
            }
            Layout::Padded { item, default } => {
                let (default, width) = (call.input(*default)?, item.iter().product::<usize>());
                ensure!(default.count() == 1, "expected one value to pad with, not {default}");
                let is_whole = outer.rows().all(|row| row.len().is_multiple_of(width));
                ensure!(is_whole, "its values are not a whole number of {item:?}");
                let longest = outer.widest() / width.max(1);
                self.pad(call, column, (outer, 1), longest, item, Some(Elements::of(&default)?))
            }
            Layout::Steps { step, lengths, optional } => {
                let width = step.iter().product::<usize>();
                ensure!(inner.rows().all(|row| row.len() == width), "a step does not fit {step:?}");
                let is_missing = self.found.contains(&ABSENT);
                ensure!(!is_missing || self.is_optional(call, *optional)?, "a record lacks it");
                if let Some(lengths) = *lengths {
                    let lengths = call.output::<i64>(lengths, self.batch)?.iter_mut();
                    lengths.zip(outer.rows()).for_each(|(slot, row)| *slot = row.len() as i64);
                }
                self.pad(call, column, (outer, width), outer.widest(), step, None)
            }
            Layout::Fixed { .. } => Ok(()),
        }
    }

    /// Reads all values. The splits cut them into records; for a list, they cut the steps into
    /// records, and the positions cut the values into steps.
    fn collect(&self, Scratch { column, splits, positions, .. }: &mut Scratch) -> Result<()> {
        for list in [&mut *splits, positions] {
            list.clear();
            list.push(0)?;
        }
        for message in self.iter() {
            if self.feature.is_list {
                wire::each(message, 1, |step| {
                    wire::values(step, self.feature.element, column)?;
                    positions.push(column.count() as i64)
                })?;
                splits.push(positions.len() as i64 - 1)?;
            } else {
                wire::values(message, self.feature.element, column)?;
                splits.push(column.count() as i64)?;
            }
        }
        Ok(())
    }

    /// Pads each record's values to `longest` items. `splits` count them `unit` at a time.
    fn pad(
        &self,
        call: &mut DynamicCall,
        column: &mut Column,
        (splits, unit): (Indices, usize),
        longest: usize,
        item: &[usize],
        padding: Option<Elements>,
    ) -> Result<()> {
        let whole: Shape = self.batch.iter().chain(&[longest]).chain(item).copied().collect();
        if shape::element_count(&whole)? > column.count() {
            let values = column.take(call.pool(), &[column.count()])?;
            let width = longest * item.iter().product::<usize>();
            for row in splits.rows() {
                column.copy(Elements::of(&values)?, row.start * unit..row.end * unit)?;
                let gap = width - row.len() * unit;
                match padding {
                    Some(padding) => column.fill(padding, gap)?,
                    None => column.pad(gap)?,
                }
            }
            call.pool().recycle(values);
        }
        column.finish(call, self.feature.values, &whole)
    }

    fn is_optional(&self, call: &DynamicCall, (input, number): (usize, usize)) -> Result<bool> {
        let listed = call.input(input)?;
        Ok(match listed.element() {
            ElementType::String => listed.strings()?.iter().any(|key| key == self.key),
            _ => listed.as_slice::<Bool>()?.get(number).is_some_and(|&flag| flag.into()),
        })
    }
}
