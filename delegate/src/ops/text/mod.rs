//! Ops on strings.

mod binary;
mod charset;
mod edit;
mod hash;
mod join;
mod numbers;
#[cfg(feature = "regex")]
mod re2;
#[cfg(feature = "regex")]
pub mod regex;
mod split;
mod summary;
mod unicode;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::*;
use flexlite_runtime::type_sets::STRING;
use flexlite_runtime::{Element, Result, TypedBy, Types};

pub(super) use self::hash::strong_hash;
use super::irregular::{self, Column, MOVABLE};

const PADDED_RAW: Types = Types::of(&[F16, Bf16, F32, F64, I8, I16, I32, I64, U8, U16]);
const RAW: Types = PADDED_RAW.and(&[Bool, Complex64, Complex128]);

/// The rows of this family, apart from those that need regular expressions.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("AsString", MOVABLE, numbers::as_string),
    KernelRow::new("DecodeBase64", STRING, binary::decode_base64),
    KernelRow::new("DecodePaddedRaw", PADDED_RAW, binary::decode_raw).typed_by(TypedBy::Output(0)),
    KernelRow::new("DecodeRaw", RAW, binary::decode_raw).typed_by(TypedBy::Output(0)),
    KernelRow::new("EncodeBase64", STRING, binary::encode_base64),
    KernelRow::new("Fingerprint", MOVABLE, hash::fingerprint),
    KernelRow::new("ReduceJoin", STRING, join::reduce),
    KernelRow::new("SerializeTensor", MOVABLE, binary::serialize_tensor),
    KernelRow::new("StringFormat", Types::ANY, summary::format).note("Numbers, bools and strings"),
    KernelRow::new("StringJoin", STRING, join::elementwise),
    KernelRow::new("StringLength", STRING, edit::length),
    KernelRow::new("StringLower", STRING, edit::lower_case),
    KernelRow::new("StringSplit", STRING, split::at_bytes),
    KernelRow::new("StringSplitV2", STRING, split::at_separator),
    KernelRow::new("StringStrip", STRING, edit::strip),
    KernelRow::new("StringToHashBucket", STRING, hash::bucket),
    KernelRow::new("StringToHashBucketFast", STRING, hash::bucket_fast),
    KernelRow::new("StringToHashBucketStrong", STRING, hash::bucket_strong),
    KernelRow::new("StringToNumber", Types::of(&[F32, F64, I32, I64, U32, U64]), numbers::parse).typed_by(TypedBy::Output(0)),
    KernelRow::new("Substr", STRING, edit::substring),
    KernelRow::new("UnicodeDecode", STRING, unicode::decode),
    KernelRow::new("UnicodeDecodeWithOffsets", STRING, unicode::decode),
    KernelRow::new("UnicodeEncode", Types::of(&[I32]), unicode::encode),
    KernelRow::new("UnicodeTranscode", STRING, unicode::transcode),
    KernelRow::new("UnsortedSegmentJoin", STRING, join::segments),
];

/// Lowers an op that writes one string for each of its input's.
fn map_strings(
    node: &mut KernelNode,
    write: impl Fn(&[u8], &mut Column) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    irregular::lower_map(node, move |call, scratch| {
        let (input, column) = (call.input(0)?, &mut scratch.column);
        for string in input.strings()?.iter() {
            write(string, column)?;
            column.end()?;
        }
        column.finish(call, 0, input.shape())
    })
}

/// Lowers an op that gives one number for each string of its input.
fn measure_strings<T: Element>(
    node: &mut KernelNode,
    measure: impl Fn(&[u8]) -> Result<T> + Send + Sync + 'static,
) -> Result<()> {
    irregular::lower_map(node, move |call, _| {
        let input = call.input(0)?;
        let mut pairs = call.output(0, input.shape())?.iter_mut().zip(input.strings()?.iter());
        pairs.try_for_each(|(slot, string)| measure(string).map(|value| *slot = value))
    })
}

/// C's `isspace`, which unlike Rust's counts the vertical tab.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn trim_start(string: &[u8]) -> &[u8] {
    &string[string.iter().take_while(|byte| is_space(byte)).count()..]
}

fn trim(string: &[u8]) -> &[u8] {
    let string = trim_start(string);
    &string[..string.len() - string.iter().rev().take_while(|byte| is_space(byte)).count()]
}
