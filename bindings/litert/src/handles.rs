//! Holds the variants and resource handles that LiteRT passes around.
//!
//! Its tensor has only a ticket for the value, which WHILE and IF copy byte by byte with no notice.
//! So before a partition runs, every value is dropped whose ticket is in no tensor that will be read
//! again. A list that only this partition needs then has one owner, and is updated in place.

use flexlite::runtime::{Pool, ensure, invalid};
use flexlite::{Result, Tensor};

use crate::host::Slot;

/// Starts each ticket. To LiteRT's own ops it is the number of a resource that does not exist.
const MARK: [u8; 8] = *b"\xff\xff\xff\xffflex";

#[derive(Default)]
pub struct Handles {
    /// In the order of their numbers.
    values: Vec<Entry>,
    issued: u64,
}

struct Entry {
    number: u64,
    value: Tensor,
    is_needed: bool,
}

impl Handles {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn read(&self, slot: Slot) -> Result<Tensor> {
        let position = self.position(slot).ok_or_else(|| {
            invalid!("it holds no variant or resource that a Flex op has made in this invoke")
        })?;
        let value = &self.values[position].value;
        ensure!(slot.has_shape(value.shape()), "LiteRT has changed the shape of {value}");
        Ok(value.clone())
    }

    pub fn write(&mut self, slot: Slot, value: Tensor) -> Result<()> {
        self.issued += 1;
        slot.write(value.shape(), [MARK, self.issued.to_ne_bytes()].as_flattened())?;
        self.values.push(Entry { number: self.issued, value, is_needed: false });
        Ok(())
    }

    /// Drops every value but those that these tensors stand for.
    pub fn keep_only(&mut self, slots: &[Slot], pool: &mut Pool) {
        for &slot in slots {
            if let Some(position) = self.position(slot) {
                self.values[position].is_needed = true;
            }
        }
        let spent = self.values.extract_if(.., |entry| !std::mem::take(&mut entry.is_needed));
        spent.for_each(|entry| pool.recycle(entry.value));
    }

    fn position(&self, slot: Slot) -> Option<usize> {
        let number = u64::from_ne_bytes(slot.bytes().strip_prefix(&MARK)?.try_into().ok()?);
        self.values.binary_search_by_key(&number, |entry| entry.number).ok()
    }
}
