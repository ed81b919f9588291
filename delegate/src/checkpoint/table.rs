//! LevelDB's sorted tables, which both formats are stored in: blocks of entries, an index block
//! that gives a key at or past the end of each, and a footer that says where the index is.

use alloc::vec::Vec;
use core::ops::{ControlFlow, Range};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use flexlite_runtime::{Budget, Buffer, Result, ensure};

use super::damaged;
use super::wire::{checksum, put_varint, take, take_varint};
use crate::files::Permit;

/// Keys share their beginnings, so with no limit a small table could stand for huge ones.
pub const LONGEST_KEY: usize = 1 << 13;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57u64.to_le_bytes();
const FOOTER_LEN: usize = 48;
/// The kind of compression, and a checksum.
const TRAILER_LEN: u64 = 5;
const PLAIN: u8 = 0;
const SNAPPY: u8 = 1;

/// Writes a table whose entries are given in the order of their keys.
pub struct TableWriter<'a> {
    file: &'a mut dyn Write,
    written: u64,
    index: Block,
    block: Block,
    last_key: Vec<u8>,
}

/// Every entry states its whole key, and so is a point that a search can start from.
#[derive(Default)]
struct Block {
    entries: Vec<u8>,
    starts: Vec<u32>,
}

impl Block {
    fn start_entry(&mut self, key: &[u8], value_len: usize) {
        self.starts.push(self.entries.len() as u32);
        [0, key.len(), value_len]
            .into_iter()
            .for_each(|len| put_varint(&mut self.entries, len as u64));
        self.entries.extend_from_slice(key);
    }
}

impl<'a> TableWriter<'a> {
    const BLOCK_LEN: usize = 1 << 14;

    pub fn new(file: &'a mut dyn Write) -> Self {
        Self {
            file,
            written: 0,
            index: Block::default(),
            block: Block::default(),
            last_key: Vec::new(),
        }
    }

    /// Adds an entry whose value is these parts in a row.
    pub fn add(&mut self, key: &[u8], value: &[&[u8]]) -> io::Result<()> {
        let len = value.iter().map(|part| part.len()).sum();
        self.block.start_entry(key, len);
        self.last_key = key.into();
        if self.block.entries.len() + len >= Self::BLOCK_LEN {
            return self.end_block(value);
        }
        value.iter().for_each(|part| self.block.entries.extend_from_slice(part));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.block.starts.is_empty() {
            self.end_block(&[])?;
        }
        let index = core::mem::take(&mut self.index);
        let mut footer = [self.write(Block::default(), &[])?, self.write(index, &[])?].concat();
        footer.resize(FOOTER_LEN - MAGIC.len(), 0);
        self.file.write_all(&[&footer[..], &MAGIC].concat())
    }

    fn end_block(&mut self, last_value: &[&[u8]]) -> io::Result<()> {
        let block = core::mem::take(&mut self.block);
        let handle = self.write(block, last_value)?;
        self.index.start_entry(&self.last_key, handle.len());
        self.index.entries.extend(handle);
        Ok(())
    }

    /// Writes a block, whose last value may be held elsewhere, and gives its encoded place.
    fn write(&mut self, mut block: Block, last_value: &[&[u8]]) -> io::Result<Vec<u8>> {
        block.starts.resize(block.starts.len().max(1), 0);
        let words = block.starts.iter().copied().chain([block.starts.len() as u32]);
        let end: Vec<u8> = words.flat_map(u32::to_le_bytes).chain([PLAIN]).collect();
        let parts = [&[&block.entries[..]], last_value, &[&end]].concat();
        parts.iter().try_for_each(|part| self.file.write_all(part))?;
        self.file.write_all(&checksum(parts.iter().copied()).to_le_bytes())?;

        let len = parts.iter().map(|part| part.len() as u64).sum::<u64>() - 1;
        let mut handle = Vec::new();
        put_varint(&mut handle, self.written);
        put_varint(&mut handle, len);
        self.written += len + TRAILER_LEN;
        Ok(handle)
    }
}

/// A table to read.
pub struct Table {
    source: Source,
    budget: Budget,
    index: Entries,
}

/// A block that has been read.
struct Entries {
    bytes: Buffer,
    len: usize,
}

type Visit<'a> = dyn FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>> + 'a;

impl Entries {
    fn read(source: &Source, place: Range<u64>, budget: &Budget) -> Result<Self> {
        let mut bytes = source.read(place.start, place.end - place.start, budget)?;
        let mut len = bytes.len() - TRAILER_LEN as usize;
        let (checked, stated) = bytes.split_at(len + 1);
        if checksum([checked]).to_le_bytes() != stated {
            return Err(damaged("the checksum of a block is wrong"));
        }
        match checked[len] {
            PLAIN => {}
            SNAPPY => {
                let faulty = |_| damaged("a block cannot be decompressed");
                let packed = &checked[..len];
                len = snap::raw::decompress_len(packed).map_err(faulty)?;
                let mut plain = budget.allocate(len as u64)?;
                snap::raw::Decoder::new().decompress(packed, &mut plain).map_err(faulty)?;
                bytes = plain;
            }
            _ => return Err(damaged("a block has an unknown kind of compression")),
        }
        let starts = bytes[..len].last_chunk().map(|&count| u64::from(u32::from_le_bytes(count)));
        let len = starts.and_then(|starts| (len as u64).checked_sub(4 * (starts + 1)));
        Ok(Self { bytes, len: len.ok_or_else(|| damaged("a block is too short"))? as usize })
    }

    fn visit(&self, visit: &mut Visit) -> Result<ControlFlow<()>> {
        let (mut rest, mut key) = (&self.bytes[..self.len], Vec::new());
        while !rest.is_empty() {
            let [shared, own, value_len] = [(); 3].map(|()| take_varint(&mut rest));
            let (shared, own) = (shared?, take(&mut rest, own?)?);
            if shared > key.len() as u64 || shared as usize + own.len() > LONGEST_KEY {
                return Err(damaged("a key is too long"));
            }
            key.splice(shared as usize.., own.iter().copied());
            if visit(&key, take(&mut rest, value_len?)?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Table {
    pub fn open(permit: Permit, budget: &Budget) -> Result<Self> {
        let (source, mut footer) = (Source::open(permit)?, [0; FOOTER_LEN]);
        if let Some(start) = source.len.checked_sub(FOOTER_LEN as u64) {
            source.read_into(start, &mut footer)?;
        }
        let name = source.permit.name();
        ensure!(footer.ends_with(&MAGIC), "{name} is not a checkpoint, or is cut short");
        let mut handles = &footer[..];
        let (_, index) = (take_place(&mut handles)?, take_place(&mut handles)?);
        Ok(Self { index: Entries::read(&source, index, budget)?, source, budget: budget.clone() })
    }

    /// Shows each key and value in turn, from the block that would hold `first` on.
    pub fn scan(&self, first: &[u8], visit: &mut Visit) -> Result<()> {
        let mut end = 0;
        let mut visit_block = |last: &[u8], mut handle: &[u8]| {
            if last < first {
                return Ok(ControlFlow::Continue(()));
            }
            let place = take_place(&mut handle)?;
            // Otherwise a small file could be read over and over.
            if place.start < core::mem::replace(&mut end, place.end) {
                return Err(damaged("blocks overlap"));
            }
            Entries::read(&self.source, place, &self.budget)?.visit(visit)
        };
        self.index.visit(&mut visit_block).map(drop)
    }

    /// Gives `read` the value of this key, if the table has it.
    pub fn get<T>(
        &self,
        key: &[u8],
        mut read: impl FnMut(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.scan(key, &mut |own, value| {
            found = (own == key).then(|| read(value)).transpose()?;
            Ok(if own < key { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(found)
    }
}

/// Where a block is, with its trailer.
fn take_place(handle: &mut &[u8]) -> Result<Range<u64>> {
    let (start, len) = (take_varint(handle)?, take_varint(handle)?);
    let end = start.checked_add(len).and_then(|end| end.checked_add(TRAILER_LEN));
    Ok(start..end.ok_or_else(|| damaged("a block is too long"))?)
}

/// An open file of a checkpoint.
pub struct Source {
    permit: Permit,
    file: File,
    len: u64,
}

impl Source {
    pub fn open(permit: Permit) -> Result<Self> {
        let (file, len) = permit.open()?;
        Ok(Self { permit, file, len })
    }

    /// Refuses a range that the file does not have, before memory is taken for it.
    pub fn check(&self, start: u64, len: u64) -> Result<()> {
        let is_inside = start.saturating_add(len) <= self.len;
        ensure!(is_inside, "the checkpoint is damaged: {} is cut short", self.permit.name());
        Ok(())
    }

    pub fn read(&self, start: u64, len: u64, budget: &Budget) -> Result<Buffer> {
        self.check(start, len)?;
        let mut bytes = budget.allocate(len)?;
        self.read_into(start, &mut bytes).map(|()| bytes)
    }

    pub fn read_into(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        let mut file = &self.file;
        self.permit
            .attempt(|| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(bytes)))
    }
}
