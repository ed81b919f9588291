//! Ops that combine one value from each of several columns in every way, row by row.

use core::{fmt::Write, ops::Range};

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::farmhash::fingerprint64;
use flexlite_runtime::{Bool, DynamicCall, ElementType, Result, Tensor, ensure, shape};
use smallvec::SmallVec;

use super::Sparse;
use crate::ops::irregular::{
    self, Elements, Indices, Pace, Scratch, scalar_string, set_sparse_indices,
};
use crate::ops::text::strong_hash;

/// What is made of each combination.
enum Cross<'a> {
    Joined(&'a [u8]),
    Hashed {
        /// What the first value's hash is mixed into, if anything.
        seed: Option<u64>,
        /// 0 or less for as many as there can be.
        buckets: i64,
        /// The hash of a value, given whether its column is dense.
        hash: &'a dyn Fn(Value, bool) -> u64,
    },
}

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(i64),
    Text(&'a [u8]),
}

impl Value<'_> {
    /// A number stands for itself.
    fn plain_hash(self) -> u64 {
        match self {
            Self::Number(number) => number as u64,
            Self::Text(text) => fingerprint64(text),
        }
    }
}

/// How many sparse and dense columns the inputs hold.
#[derive(Clone, Copy)]
struct Columns {
    sparse: usize,
    dense: usize,
}

pub fn first_version(node: &mut KernelNode) -> Result<()> {
    let (columns, is_hashed) = (Columns::of(node)?, node.op.get::<bool>("hashed_output")?);
    let (seed, buckets) = (node.op.get::<i64>("hash_key")? as u64, node.op.get("num_buckets")?);
    let element = node.output_info(1)?.element;
    ensure!(is_hashed == (element == ElementType::I64), "hashed_output does not suit {element}");
    irregular::lower(node, move |call, scratch| {
        let hashed =
            Cross::Hashed { seed: Some(seed), buckets, hash: &|value, _| value.plain_hash() };
        columns.cross(call, scratch, if is_hashed { hashed } else { Cross::Joined(b"_X_") })
    })
}

pub fn joined(node: &mut KernelNode) -> Result<()> {
    let columns = Columns::of(node)?;
    irregular::lower(node, move |call, scratch| {
        let separator = call.input(columns.inputs())?;
        columns.cross(call, scratch, Cross::Joined(scalar_string(&separator)?))
    })
}

pub fn hashed(node: &mut KernelNode) -> Result<()> {
    let columns = Columns::of(node)?;
    irregular::lower(node, move |call, scratch| {
        let [buckets, is_strong, salt] = super::parts(call, columns.inputs())?;
        let (is_strong, salt) = (bool::from(is_strong.scalar::<Bool>()?), salt.as_slice()?);
        ensure!(salt.len() == 2, "the salt must be two numbers");
        let of_bytes = |bytes: &[u8]| match is_strong {
            true => strong_hash([salt[0], salt[1]], bytes),
            false => fingerprint64(bytes),
        };
        // TensorFlow hashes only the low half of a number, and trained models depend on that.
        let hash = &|value: Value, is_dense: bool| match value {
            Value::Number(_) if is_dense && !is_strong => value.plain_hash(),
            Value::Number(number) => of_bytes(&(number as u32).to_le_bytes()),
            Value::Text(text) => of_bytes(text),
        };
        columns.cross(call, scratch, Cross::Hashed { seed: None, buckets: buckets.scalar()?, hash })
    })
}

/// TensorFlow's `FingerprintCat64`.
fn mix(first: u64, second: u64) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let (fold, times) = (|value: u64| value ^ (value >> 47), |value| FACTOR.wrapping_mul(value));
    fold(times(fold(times(first ^ FACTOR ^ times(fold(times(second)))))))
}

/// One column, read a row at a time.
struct Cursor<'a> {
    values: Elements<'a>,
    /// The indices of a sparse column, or the width of a dense one.
    layout: Result<Sparse<'a>, usize>,
    /// Where the hashes of its values start.
    first_hash: usize,
    row: Range<usize>,
    chosen: usize,
}

impl<'a> Cursor<'a> {
    fn value(&self, position: usize) -> Value<'a> {
        match (self.values, self.values.at(position)) {
            (Elements::Strings(_), text) => Value::Text(text),
            (_, bytes) => Value::Number(bytemuck::pod_read_unaligned(bytes)),
        }
    }

    fn enter(&mut self, row: usize) {
        let start = self.row.end;
        let len = match self.layout {
            Ok(sparse) => {
                (start..sparse.count).take_while(|&at| sparse.index(at)[0] == row as i64).count()
            }
            Err(width) => width,
        };
        (self.row, self.chosen) = (start..start + len, start);
    }

    /// Chooses the next value, and tells whether that was not the first again.
    fn advance(&mut self) -> bool {
        self.chosen = if self.chosen + 1 < self.row.end { self.chosen + 1 } else { self.row.start };
        self.chosen > self.row.start
    }
}

impl Columns {
    fn of(node: &KernelNode) -> Result<Self> {
        let len = |name| node.op.input_range(name).map(|range| range.len());
        let (sparse, dense) = (len("indices")?, len("dense_inputs")?);
        ensure!(len("values")? == sparse, "each sparse column must have values");
        Ok(Self { sparse, dense })
    }

    fn inputs(self) -> usize {
        3 * self.sparse + self.dense
    }

    fn cross(self, call: &mut DynamicCall, scratch: &mut Scratch, cross: Cross) -> Result<()> {
        let Scratch { column, splits, positions: hashes, digits } = scratch;
        let part = |number: usize, list: usize| call.input(list * self.sparse + number);
        let sparse: SmallVec<[[Tensor; 3]; 4]> = (0..self.sparse)
            .map(|number| Ok([part(number, 0)?, part(number, 1)?, part(number, 2)?]))
            .collect::<Result<_>>()?;
        let dense: SmallVec<[Tensor; 4]> =
            (0..self.dense).map(|number| part(number, 3)).collect::<Result<_>>()?;

        let (mut cursors, mut batch) = (SmallVec::<[Cursor; 4]>::new(), None);
        for number in 0..self.sparse + self.dense {
            let (values, layout, rows) = if let Some(parts) = sparse.get(number) {
                let sparse = Sparse::new(parts)?;
                ensure!(sparse.shape.len() == 2, "column {number} is not a matrix");
                (&parts[1], Ok(sparse), shape::size(sparse.shape[0])?)
            } else {
                let values = &dense[number - self.sparse];
                let [rows, width] = irregular::sizes(values)?;
                (values, Err(width), rows)
            };
            ensure!(*batch.get_or_insert(rows) == rows, "the columns differ in their rows");
            let (count, values, first_hash) = (values.count(), Elements::of(values)?, hashes.len());
            let cursor = Cursor { values, layout, first_hash, row: 0..0, chosen: 0 };
            if let Cross::Hashed { hash, .. } = cross {
                call.invocation.check_cancelled()?;
                let mut all = (0..count).map(|at| hash(cursor.value(at), layout.is_err()));
                all.try_for_each(|hash| hashes.push(hash as i64))?;
            }
            cursors.push(cursor);
        }

        column.start(call.output_info(1)?.element);
        splits.resize(batch.unwrap_or(0) + 1, 0)?;
        let mut pace = Pace::of(call);
        for (row, end) in splits[1..].iter_mut().enumerate() {
            pace.spend(cursors.len())?;
            cursors.iter_mut().for_each(|cursor| cursor.enter(row));
            let count =
                cursors.iter().fold(1, |count, cursor| cursor.row.len().saturating_mul(count));
            ensure!(count <= shape::MAX_ELEMENTS - column.count(), "there are too many crosses");
            column.expect(count)?;
            for _ in 0..count {
                pace.spend(cursors.len())?;
                match cross {
                    Cross::Joined(separator) => {
                        for (number, cursor) in cursors.iter().enumerate() {
                            column.write(if number > 0 { separator } else { &[] })?;
                            column.write(match cursor.value(cursor.chosen) {
                                Value::Text(text) => text,
                                Value::Number(number) => {
                                    digits.clear();
                                    _ = write!(digits, "{number}");
                                    digits.as_bytes()
                                }
                            })?;
                        }
                        column.end()?;
                    }
                    Cross::Hashed { seed, buckets, .. } => {
                        let own =
                            cursors.iter().map(|own| hashes[own.first_hash + own.chosen] as u64);
                        let hash = seed.into_iter().chain(own).reduce(mix).unwrap_or(0);
                        let buckets = if buckets > 0 { buckets } else { i64::MAX };
                        column.write(&(hash % buckets as u64).to_ne_bytes())?;
                    }
                }
                cursors.iter_mut().rev().any(Cursor::advance);
            }
            *end = column.count() as i64;
        }
        let axes = [Indices::Even { rows: 1, width: splits.len() - 1 }, Indices::Wide(splits)];
        set_sparse_indices(call, [0, 2], &axes)?;
        column.finish_vector(call, 1)
    }
}
