//! Ops that hash strings and rows of numbers.

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::farmhash::fingerprint64;
use flexlite_runtime::{ElementType, Result, ensure, invalid};
use siphasher::sip::SipHasher24;

use super::measure_strings;
use crate::ops::irregular::{self, Elements, Scratch, excerpt, scalar_string};

/// TensorFlow's keyed hash, which is SipHash-2-4.
pub fn strong_hash(key: [i64; 2], bytes: &[u8]) -> u64 {
    SipHasher24::new_with_keys(key[0] as u64, key[1] as u64).hash(bytes)
}

/// TensorFlow's oldest hash, which is MurmurHash64A with a seed of its own.
fn murmur(bytes: &[u8]) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let (fold, times) = (|value: u64| value ^ (value >> 47), |value| FACTOR.wrapping_mul(value));
    let (words, tail) = bytes.as_chunks();
    let mut hash = words.iter().fold(0xde_cafc_affe ^ times(bytes.len() as u64), |hash, &word| {
        times(hash ^ times(fold(times(u64::from_le_bytes(word)))))
    });
    if !tail.is_empty() {
        hash = times(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(times(fold(hash)))
}

fn into_buckets(
    node: &mut KernelNode,
    hash: impl Fn(&[u8]) -> u64 + Send + Sync + 'static,
) -> Result<()> {
    // The op's definition keeps this above 0.
    let buckets = node.op.get::<i64>("num_buckets")? as u64;
    measure_strings(node, move |string| Ok((hash(string) % buckets) as i64))
}

pub fn bucket(node: &mut KernelNode) -> Result<()> {
    into_buckets(node, murmur)
}

pub fn bucket_fast(node: &mut KernelNode) -> Result<()> {
    into_buckets(node, fingerprint64)
}

pub fn bucket_strong(node: &mut KernelNode) -> Result<()> {
    let key = node.op.get("key")?;
    into_buckets(node, move |string| strong_hash(key, string))
}

/// Eight bytes for each row. A row of several strings is hashed by way of their own fingerprints.
pub fn fingerprint(node: &mut KernelNode) -> Result<()> {
    irregular::lower(node, |call, Scratch { column, .. }| {
        let (input, method) = (call.input(0)?, call.input(1)?);
        let method = scalar_string(&method)?;
        ensure!(method == b"farmhash64", "there is no method \"{}\"", excerpt(method));
        let (&rows, row) =
            input.shape().split_first().ok_or_else(|| invalid!("a scalar has no rows"))?;
        let (elements, width) = (Elements::of(&input)?, row.iter().product::<usize>());
        for (row, slot) in call.output::<u8>(0, &[rows, 8])?.chunks_exact_mut(8).enumerate() {
            let bytes = match elements {
                Elements::Plain(bytes, size) => &bytes[row * width * size..][..width * size],
                _ if width == 1 => elements.at(row),
                _ => {
                    column.start(ElementType::String);
                    for position in row * width..(row + 1) * width {
                        column.write(&fingerprint64(elements.at(position)).to_le_bytes())?;
                    }
                    column.unfinished()
                }
            };
            slot.copy_from_slice(&fingerprint64(bytes).to_le_bytes());
        }
        Ok(())
    })
}
