//! The V1 format: one table, with a list of contents and then a record for each slice.

use alloc::{collections::BTreeMap, vec::Vec};

use flexlite_runtime::{
    Budget, CountedVec, ElementType, Error, Invocation, Lease, Result, Tensor, ensure,
};

use super::proto::{self, Contents, Listing, Message, Version};
use super::slice::Slice;
use super::table::{Table, TableWriter};
use super::wire::{put_field, put_field_start, put_varint, take_varint};
use super::{Item, Reader, Request, damaged, group, insert_once, within_tensor};
use crate::files::Permit;
use crate::wire::fields;

/// The fields of `SavedTensorSlices`, then those of `SavedSlice`.
const CONTENTS: u64 = 1;
const RECORD: u64 = 2;
const NAME: u64 = 1;
const SLICE: u64 = 2;
const VALUES: u64 = 3;

/// How a `TensorProto` lists elements.
#[derive(Clone, Copy, PartialEq)]
pub enum Coding {
    Raw,
    Signed,
    Unsigned,
    Strings,
}

/// The field that lists this type, if TensorFlow saves it in this format.
pub fn field_of(element: ElementType) -> Result<(u64, Coding)> {
    use ElementType::*;
    Ok(match element {
        F32 => (5, Coding::Raw),
        F64 => (6, Coding::Raw),
        I8 | I16 | I32 => (7, Coding::Signed),
        U8 | U16 => (7, Coding::Unsigned),
        String => (8, Coding::Strings),
        Complex64 => (9, Coding::Raw),
        I64 => (10, Coding::Signed),
        Bool => (11, Coding::Unsigned),
        Complex128 => (12, Coding::Raw),
        F16 => (13, Coding::Unsigned),
        _ => return Err(Error::unsupported_type(element)),
    })
}

/// Replaces the file by a checkpoint of these tensors.
pub fn save(permit: &Permit, items: &[Item], budget: &Budget) -> Result<()> {
    let (tensors, mut records) = (group(items)?, BTreeMap::new());
    for (&name, (listing, values)) in &tensors {
        for (slice, value) in listing.slices.iter().zip(values) {
            Record::new(name, slice, value, budget)
                .and_then(|record| insert_once(&mut records, slice.key(name), record))
                .map_err(|error| within_tensor(error, name))?;
        }
    }
    let listings = tensors.values().map(|(listing, _)| listing.clone()).collect();
    let (contents, mut first) =
        (Contents { tensors: listings, version: Version::CURRENT }, Vec::new());
    put_field(&mut first, CONTENTS, &contents.encode_to_vec());
    let staged = permit.stage(|file| {
        let mut table = TableWriter::new(file);
        table.add(b"", &[&first])?;
        for (key, Record { start, encoded, raw }) in &records {
            table.add(key, &[start, encoded, raw])?;
        }
        table.finish()
    });
    staged?.commit()
}

/// The bytes of one slice's record, in three parts so that floats need no copy.
struct Record<'a> {
    start: Vec<u8>,
    encoded: CountedVec<u8>,
    raw: &'a [u8],
}

impl<'a> Record<'a> {
    fn new(name: &[u8], slice: &Slice, value: &'a Tensor, budget: &Budget) -> Result<Self> {
        let ((field, coding), size) = (field_of(value.element())?, value.element().size());
        let (mut encoded, mut raw, mut item) = (CountedVec::new(budget), &[][..], Vec::new());
        match coding {
            Coding::Raw => raw = value.bytes(),
            Coding::Strings => {
                for string in value.strings()?.iter() {
                    item.clear();
                    put_field_start(&mut item, field, string.len());
                    encoded
                        .extend_from_slice(&item)
                        .and_then(|()| encoded.extend_from_slice(string))?;
                }
            }
            _ => {
                for numbers in value.bytes().chunks(1 << 12) {
                    item.clear();
                    for number in numbers.chunks_exact(size) {
                        let sign = if coding == Coding::Signed && number[size - 1] >= 0x80 {
                            !0
                        } else {
                            0
                        };
                        put_varint(
                            &mut item,
                            number.iter().rfold(sign, |high, &low| high << 8 | u64::from(low)),
                        );
                    }
                    encoded.extend_from_slice(&item)?;
                }
            }
        }
        let len = encoded.len() + raw.len();
        let (mut list, mut record, mut start) = (Vec::new(), Vec::new(), Vec::new());
        if coding != Coding::Strings {
            put_field_start(&mut list, field, len);
        }
        put_field(&mut record, NAME, name);
        put_field(&mut record, SLICE, &slice.encode_to_vec());
        put_field_start(&mut record, VALUES, list.len() + len);
        put_field_start(&mut start, RECORD, record.len() + list.len() + len);
        start.extend(record.into_iter().chain(list));
        ensure!(
            start.len() + len <= i32::MAX as usize,
            "it is over the 2 GiB that this format holds"
        );
        Ok(Self { start, encoded, raw })
    }
}

/// The files of one checkpoint.
pub struct SliceTables {
    tables: Vec<Table>,
    listings: BTreeMap<Vec<u8>, Listing>,
    _lease: Lease,
}

impl SliceTables {
    pub fn open(files: Vec<Permit>, budget: &Budget) -> Result<Self> {
        let (mut tables, mut lease) = (Vec::new(), Lease::new(budget));
        let mut listings = BTreeMap::<_, Listing>::new();
        for file in files {
            let table = Table::open(file, budget)?;
            let decode = |first: &[u8]| {
                fields(first, CONTENTS)
                    .next()
                    .map(|bytes| proto::decode(bytes, &mut lease))
                    .transpose()
            };
            let contents: Option<Contents> = table.get(b"", decode)?.flatten();
            let contents = contents.ok_or_else(|| damaged("it has no list of tensors"))?;
            Version::check(&contents.version)?;
            for listing in contents.tensors {
                match listings.get_mut(&listing.name) {
                    Some(known) => {
                        known.absorb(listing).map_err(|error| within_tensor(error, &known.name))?
                    }
                    None => _ = listings.insert(listing.name.clone(), listing),
                }
            }
            tables.push(table);
        }
        Ok(Self { tables, listings, _lease: lease })
    }
}

impl Reader for SliceTables {
    fn listing(&self, name: &[u8]) -> Option<Listing> {
        self.listings.get(name).cloned()
    }

    fn load(
        &self,
        request: &Request,
        slice: &Slice,
        shape: &[usize],
        invocation: &mut Invocation,
    ) -> Result<Tensor> {
        let key = slice.key(request.name);
        let mut decode = |record: &[u8]| decode(record, request.element, shape, invocation);
        let found = self.tables.iter().find_map(|table| table.get(&key, &mut decode).transpose());
        found.unwrap_or_else(|| Err(damaged("a slice is missing")))
    }
}

fn decode(
    record: &[u8],
    element: ElementType,
    shape: &[usize],
    invocation: &mut Invocation,
) -> Result<Tensor> {
    let ((field, coding), pool) = (field_of(element)?, &mut invocation.session.pool);
    let values = fields(record, RECORD).flat_map(|record| fields(record, VALUES)).next();
    let lists = fields(values.unwrap_or_default(), field);
    let count: usize = shape.iter().product();
    let is_complete = match coding {
        Coding::Raw => {
            lists.clone().map(|list| list.len() as u64).sum::<u64>() == element.bytes_for(count)
        }
        Coding::Strings => lists.clone().count() == count,
        _ => lists.clone().flatten().filter(|&&byte| byte < 0x80).count() == count,
    };
    if !is_complete {
        return Err(damaged("a slice has the wrong number of values"));
    }
    if coding == Coding::Strings {
        return Tensor::from_strings(shape, lists, pool.budget());
    }
    let mut tensor = pool.take(element, shape)?;
    let mut rest = tensor.bytes_mut()?;
    let mut put = |bytes: &[u8]| {
        rest.split_off_mut(..bytes.len()).expect("the values were counted").copy_from_slice(bytes)
    };
    for mut list in lists {
        if coding == Coding::Raw {
            put(list);
            continue;
        }
        while !list.is_empty() {
            put(&take_varint(&mut list)?.to_le_bytes()[..element.size()]);
        }
    }
    Ok(tensor)
}
