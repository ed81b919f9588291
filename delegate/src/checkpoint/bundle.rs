//! The V2 format: `PREFIX.index`, a table that says where each tensor is, and the data files
//! `PREFIX.data-SHARD-of-SHARDS`.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, vec::Vec};
use core::ops::ControlFlow;

use flexlite_runtime::{
    Budget, Buffer, CountedVec, ElementType, Invocation, Lease, Result, Tensor, unsupported,
};

use super::proto::{self, BundleEntry, BundleHeader, Listing, Message, Version};
use super::slice::Slice;
use super::table::{Source, Table, TableWriter};
use super::wire::{checksum, put_varint, take, take_varint};
use super::{Reader, Request, damaged};
use crate::files::{FileAccess, Naming, Permit, Staged};

/// By the name of a tensor, or the key of a slice.
pub(super) type Entries = BTreeMap<Vec<u8>, BundleEntry>;

/// What the names of a bundle's files start with.
#[derive(Clone, Copy)]
pub struct Prefix<'a> {
    pub access: &'a FileAccess,
    pub path: &'a [u8],
}

impl Prefix<'_> {
    pub fn index(self) -> Result<Permit> {
        self.access.permit(&[self.path, b".index"].concat(), Naming::Checkpoint)
    }

    pub(super) fn data(self, shard: i32, shards: i32) -> Result<Permit> {
        let ending = format!(".data-{shard:05}-of-{shards:05}");
        self.access.permit(&[self.path, ending.as_bytes()].concat(), Naming::Checkpoint)
    }

    pub(super) fn stage_index(self, entries: &Entries, shards: i32) -> Result<Staged> {
        let header = BundleHeader { shards, is_big_endian: false, version: Version::CURRENT };
        self.index()?.stage(|file| {
            let mut table = TableWriter::new(file);
            table.add(b"", &[&header.encode_to_vec()])?;
            entries
                .iter()
                .try_for_each(|(key, entry)| table.add(key, &[&entry.encode_to_vec()]))?;
            table.finish()
        })
    }
}

/// A bundle whose index has been read.
pub struct Bundle<'a> {
    pub(super) prefix: Prefix<'a>,
    pub(super) shards: i32,
    pub(super) entries: Entries,
    _lease: Lease,
}

impl<'a> Bundle<'a> {
    pub fn open(prefix: Prefix<'a>, budget: &Budget) -> Result<Self> {
        let (mut header, mut entries, mut lease) = (None, Entries::new(), Lease::new(budget));
        Table::open(prefix.index()?, budget)?.scan(b"", &mut |key, value| {
            lease.resize(lease.bytes() + key.len() as u64)?;
            match key {
                [] => header = Some(proto::decode::<BundleHeader>(value, &mut lease)?),
                _ => _ = entries.insert(key.into(), proto::decode(value, &mut lease)?),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let BundleHeader { shards, is_big_endian, version } =
            header.ok_or_else(|| damaged("it has no header"))?;
        Version::check(&version)?;
        if is_big_endian {
            return Err(unsupported!("the checkpoint is from a big-endian machine"));
        }
        let bundle = Self { prefix, shards, entries, _lease: lease };
        let are_numbered = bundle.shards_in_use().iter().all(|shard| (0..shards).contains(shard));
        if are_numbered { Ok(bundle) } else { Err(damaged("a tensor is in no data file")) }
    }

    pub(super) fn shards_in_use(&self) -> BTreeSet<i32> {
        self.entries
            .values()
            .filter(|entry| entry.slices.is_empty())
            .map(|entry| entry.shard)
            .collect()
    }

    /// Its data files. A bundle of no tensors has one too.
    pub(super) fn data_files(&self) -> impl Iterator<Item = Permit> {
        let shards = self.shards_in_use().into_iter().chain([0]);
        shards.flat_map(|shard| self.prefix.data(shard, self.shards))
    }
}

impl BundleEntry {
    pub(super) fn listing(&self) -> Listing {
        let Self { dtype, shape, slices, .. } = self.clone();
        Listing { name: Vec::new(), shape, dtype, slices }
    }
}

impl Reader for Bundle<'_> {
    fn listing(&self, name: &[u8]) -> Option<Listing> {
        let mut listing = self.entries.get(name)?.listing();
        if listing.slices.is_empty() {
            listing.slices.push(Slice::whole(listing.sizes().len()));
        }
        Some(listing)
    }

    fn load(
        &self,
        request: &Request,
        slice: &Slice,
        shape: &[usize],
        invocation: &mut Invocation,
    ) -> Result<Tensor> {
        let key = if slice.is_whole() { request.name.into() } else { slice.key(request.name) };
        let entry = self.entries.get(&key).filter(|entry| entry.slices.is_empty());
        let entry = entry.ok_or_else(|| damaged("a slice is missing"))?;
        let (source, pool) = (
            Source::open(self.prefix.data(entry.shard, self.shards)?)?,
            &mut invocation.session.pool,
        );
        let (tensor, found) = match request.element {
            ElementType::String => decode_strings(
                &source.read(entry.offset, entry.size, pool.budget())?,
                shape,
                pool.budget(),
            )?,
            element => {
                if entry.size != element.bytes_for(shape.iter().product()) {
                    return Err(damaged("a tensor has the wrong size"));
                }
                source.check(entry.offset, entry.size)?;
                let mut tensor = pool.take(element, shape)?;
                source.read_into(entry.offset, tensor.bytes_mut()?)?;
                let found = checksum([tensor.bytes()]);
                (tensor, found)
            }
        };
        if found == entry.checksum {
            Ok(tensor)
        } else {
            Err(damaged("the checksum of a tensor is wrong"))
        }
    }
}

/// A tensor as a data file holds it.
pub(super) struct Encoded<'a> {
    /// For strings, their lengths as varints and a checksum of those.
    pub lengths: CountedVec<u8>,
    pub data: &'a [u8],
    pub checksum: u32,
}

impl<'a> Encoded<'a> {
    pub fn new(value: &'a Tensor, budget: &Budget) -> Result<Self> {
        let mut lengths = CountedVec::new(budget);
        if value.element() != ElementType::String {
            return Ok(Self { lengths, data: value.bytes(), checksum: checksum([value.bytes()]) });
        }
        let (mut words, mut varint) = (budget.vec::<u32>(value.count())?, Vec::new());
        words.extend(value.strings()?.iter().map(|string| string.len() as u32));
        for &len in &words {
            varint.clear();
            put_varint(&mut varint, len.into());
            lengths.extend_from_slice(&varint)?;
        }
        let (data, words) = (value.strings()?.joined(), bytemuck::cast_slice(&words));
        let of_lengths = checksum([words]).to_le_bytes();
        lengths.extend_from_slice(&of_lengths)?;
        Ok(Self { lengths, data, checksum: checksum([words, &of_lengths, data]) })
    }
}

/// The strings and their checksum, which covers their lengths as 32-bit words.
fn decode_strings(bytes: &Buffer, shape: &[usize], budget: &Budget) -> Result<(Tensor, u32)> {
    let (mut rest, count) = (&bytes[..], shape.iter().product());
    let mut lengths = budget.vec::<u32>(rest.len().min(count))?;
    for _ in 0..count {
        lengths
            .push(take_varint(&mut rest)?.try_into().map_err(|_| damaged("a string is too long"))?);
    }
    let found = checksum([bytemuck::cast_slice(&lengths), rest]);
    take(&mut rest, 4)?;
    if lengths.iter().map(|&len| u64::from(len)).sum::<u64>() != rest.len() as u64 {
        return Err(damaged("the lengths of strings are wrong"));
    }
    let strings = lengths.iter().scan(rest, |rest, &len| rest.split_off(..len as usize));
    Ok((Tensor::from_strings(shape, strings, budget)?, found))
}
