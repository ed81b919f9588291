//! Restores from both formats of checkpoint. Checksums would stop nearly any damage at the door, so
//! an input holds a table's entries, and the table is written from them.

use std::{fs, path::Path};

use flexlite::eager::Context;
use flexlite::{ElementType, Options, Result};
use prost::Message;
use prost::encoding::{decode_varint, encode_varint};

use crate::{Target, mutate};

/// Bundles, and tables of slices.
pub const CHECKPOINT: Target =
    Target { name: "checkpoint", run, seeds, mutate: mutate::proto::message };

const DATA: &str = "model.data-00000-of-00001";
const FOOTER_LEN: usize = 48;

#[derive(Message)]
struct Checkpoint {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
    /// A bundle's data file. A table of slices has none.
    #[prost(bytes = "vec", tag = "2")]
    data: Vec<u8>,
    #[prost(bool, tag = "3")]
    is_compressed: bool,
    /// For the block of entries, the index and the footer: a position, and bits to flip there.
    #[prost(uint64, repeated, tag = "4")]
    flips: Vec<u64>,
}

#[derive(Message)]
struct Entry {
    #[prost(bytes = "vec", tag = "1")]
    key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

impl Checkpoint {
    fn table(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let value = self.block(&self.entries, 0, &mut file);
        let index = self.block(&[Entry { key: vec![0xff; 4], value }], 1, &mut file);
        let mut footer = [&index[..], &index].concat();
        footer.resize(FOOTER_LEN - 8, 0);
        self.flip(2, &mut footer[..8]);
        [file, footer, 0xdb47_7524_8b80_fb57u64.to_le_bytes().into()].concat()
    }

    /// Appends a block, and gives its place.
    fn block(&self, entries: &[Entry], part: usize, file: &mut Vec<u8>) -> Vec<u8> {
        let mut block = Vec::new();
        for Entry { key, value } in entries {
            [0, key.len(), value.len()]
                .into_iter()
                .for_each(|len| encode_varint(len as u64, &mut block));
            block.extend(key.iter().chain(value));
        }
        block.extend([0, 0, 0, 0, 1, 0, 0, 0]);
        if self.is_compressed {
            block = snap::raw::Encoder::new().compress_vec(&block).expect("it is small");
        }
        let mut place = Vec::new();
        [file.len(), block.len()]
            .into_iter()
            .for_each(|number| encode_varint(number as u64, &mut place));
        block.push(self.is_compressed.into());
        self.flip(part, &mut block);
        let checksum = crc32c::crc32c(&block).rotate_right(15).wrapping_add(0xa282_ead8);
        file.extend(block.into_iter().chain(checksum.to_le_bytes()));
        place
    }

    fn flip(&self, part: usize, bytes: &mut [u8]) {
        if let Some(&[at, bits]) = self.flips.as_chunks().0.get(part) {
            bytes[at as usize % bytes.len()] ^= bits as u8;
        }
    }
}

fn context() -> Context {
    Context::new(&Options::default().threads(1).memory_limit(1 << 20)).expect("the CPU is there")
}

fn run(bytes: &[u8]) -> bool {
    let Ok(checkpoint) = Checkpoint::decode(bytes) else { return false };
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let write = |name, bytes| fs::write(folder.path().join(name), bytes).expect("there is room");
    write(if checkpoint.data.is_empty() { "model" } else { "model.index" }, checkpoint.table());
    write(DATA, checkpoint.data);
    restore(&mut context(), folder.path()).expect("its arguments fit")
}

fn restore(context: &mut Context, folder: &Path) -> Result<bool> {
    use ElementType::{F32, I64, String};
    let [path, merged] = ["model", "merged"].map(|name| folder.join(name).display().to_string());
    let (prefix, mut is_whole) = (context.strings(&[], &[&path])?, true);
    for (name, slice, element) in
        [("grid", "", F32), ("grid", "5 2 2,2:1,1", F32), ("steps", "", I64), ("words", "", String)]
    {
        let inputs = [&prefix, &context.strings(&[1], &[name])?, &context.strings(&[1], &[slice])?];
        is_whole &= context.execute("RestoreV2", &inputs, &[("dtypes", [element].into())]).is_ok();
    }
    // With the same prefix twice, the indices are joined but no file is written.
    let inputs = [&context.strings(&[2], &[&path, &path])?, &context.strings(&[], &[merged])?];
    _ = context.execute("MergeV2Checkpoints", &inputs, &[("delete_old_dirs", false.into())]);
    Ok(is_whole)
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (op, table) in [("SaveSlices", "model"), ("SaveV2", "model.index")] {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        save(&mut context(), op, &folder.path().join("model")).expect("there is room");
        let read = |name| fs::read(folder.path().join(name)).unwrap_or_default();
        for is_compressed in [false, true] {
            let (entries, flips) = (entries(&read(table)), vec![0; 6]);
            seeds.push(
                Checkpoint { entries, data: read(DATA), is_compressed, flips }.encode_to_vec(),
            );
        }
    }
    seeds
}

fn save(context: &mut Context, op: &str, path: &Path) -> Result<()> {
    let inputs = [
        context.strings(&[], &[path.display().to_string()])?,
        context.strings(&[4], &["grid", "grid", "steps", "words"])?,
        context.strings(&[4], &["5 2 0,3:-", "5 2 3,2:-", "", ""])?,
        context.tensor(&[3, 2], &[1.5f32; 6])?,
        context.tensor(&[2, 2], &[2.5f32; 4])?,
        context.scalar(-3i64)?,
        context.strings(&[3], &["edge", "", "\0"])?,
    ];
    context.execute(op, &inputs.each_ref(), &[]).map(drop)
}

/// The entries of a small table that flexlite has written. Its list of starts begins with zeros.
fn entries(mut table: &[u8]) -> Vec<Entry> {
    let next = || {
        let [_, key, value] = [(); 3].map(|()| decode_varint(&mut table).unwrap_or(0) as usize);
        let (key, value) = (table.split_off(..key)?.into(), table.split_off(..value)?.to_vec());
        (!value.is_empty()).then_some(Entry { key, value })
    };
    std::iter::from_fn(next).collect()
}
