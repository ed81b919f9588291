//! Ops that split each string of a vector into the row of a sparse matrix.

use flexlite_device::KernelNode;
use flexlite_runtime::{DynamicCall, Result};
use memchr::memmem::Finder;

use super::{is_space, trim_start};
use crate::ops::irregular::{self, Column, Indices, Scratch, scalar_string, set_sparse_indices};

fn split_each(
    call: &mut DynamicCall,
    Scratch { column, splits, .. }: &mut Scratch,
    split: &dyn Fn(&[u8], &mut Column) -> Result<()>,
) -> Result<()> {
    let input = call.input(0)?;
    let [count] = irregular::sizes(&input)?;
    splits.push(0)?;
    for string in input.strings()?.iter() {
        split(string, column)?;
        splits.push(column.count() as i64)?;
    }
    let axes = [Indices::Even { rows: 1, width: count }, Indices::Wide(splits)];
    set_sparse_indices(call, [0, 2], &axes)?;
    column.finish_vector(call, 1)
}

/// Splits at any of a set of bytes, or into bytes if the set is empty.
pub fn at_bytes(node: &mut KernelNode) -> Result<()> {
    let skips_empty: bool = node.op.get("skip_empty")?;
    irregular::lower(node, move |call, scratch| {
        let delimiters = call.input(1)?;
        let (delimiters, mut is_delimiter) = (scalar_string(&delimiters)?, [false; 256]);
        delimiters.iter().for_each(|&byte| is_delimiter[usize::from(byte)] = true);
        split_each(call, scratch, &|string, column| {
            if delimiters.is_empty() || string.is_empty() {
                return string.chunks(1).try_for_each(|byte| column.push(byte));
            }
            (string.split(|&byte| is_delimiter[usize::from(byte)]))
                .filter(|token| !(skips_empty && token.is_empty()))
                .try_for_each(|token| column.push(token))
        })
    })
}

/// Splits at a separator, or at runs of white space if it is empty.
pub fn at_separator(node: &mut KernelNode) -> Result<()> {
    let limit = usize::try_from(node.op.get::<i64>("maxsplit")?).unwrap_or(usize::MAX);
    irregular::lower(node, move |call, scratch| match scalar_string(&call.input(1)?)? {
        _ if limit == 0 => split_each(call, scratch, &|string, column| column.push(string)),
        [] => split_each(call, scratch, &|string, column| words(string, limit, column)),
        [separator] => split_each(call, scratch, &|string, column| {
            let mut tokens = string.splitn(limit.saturating_add(1), |byte| byte == separator);
            tokens.try_for_each(|token| column.push(token))
        }),
        separator => {
            let finder = Finder::new(separator);
            split_each(call, scratch, &|string, column| {
                let mut start = 0;
                for end in finder.find_iter(string).take(limit) {
                    column.push(&string[start..end])?;
                    start = end + separator.len();
                }
                column.push(&string[start..])
            })
        }
    })
}

/// What is left after `limit` words is one more, even if it is empty.
fn words(string: &[u8], limit: usize, column: &mut Column) -> Result<()> {
    let mut rest = trim_start(string);
    for _ in 0..limit {
        if rest.is_empty() {
            return Ok(());
        }
        let (word, after) = rest.split_at(rest.iter().position(is_space).unwrap_or(rest.len()));
        column.push(word)?;
        rest = trim_start(after);
    }
    column.push(rest)
}
