//! Counts memory that the budget did not allocate.

use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use flexlite_kernels::InstructionSet;

use super::{Budget, refusal};
use crate::Result;

/// Bytes that count against a [`Budget`] until this is dropped, for memory that something else holds.
pub struct Lease {
    bytes: usize,
    budget: Budget,
}

impl Lease {
    /// A lease of no bytes.
    pub fn new(budget: &Budget) -> Self {
        Self { bytes: 0, budget: budget.clone() }
    }

    /// How many bytes it counts.
    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    /// Counts this many bytes from now on.
    pub fn resize(&mut self, bytes: u64) -> Result<()> {
        let more = self.budget.check(bytes.saturating_sub(self.bytes()))?;
        let fewer = self.bytes().saturating_sub(bytes) as usize;
        if more > 0 {
            self.budget.add(more)
        } else {
            self.budget.remove(fewer)
        }
        self.bytes = self.bytes + more - fewer;
        Ok(())
    }

    /// [`resize`](Self::resize), for an estimate of what graphs or plans take. A microcontroller's
    /// heap counts those exactly, and can refuse them itself.
    pub(crate) fn cover_bookkeeping(&mut self, bytes: u64) -> Result<()> {
        if InstructionSet::HERE_IS_MICRO { Ok(()) } else { self.resize(bytes) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.remove(self.bytes);
    }
}

/// A vector that counts against a [`Budget`], for data that decides its own length.
pub struct CountedVec<T> {
    items: Vec<T>,
    lease: Lease,
}

impl<T: Clone> CountedVec<T> {
    /// An empty vector.
    pub fn new(budget: &Budget) -> Self {
        Self { items: Vec::new(), lease: Lease::new(budget) }
    }

    /// Adds an item.
    #[inline]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.make_room(self.len() + 1).map(|()| self.items.push(item))
    }

    /// Drops the items, and keeps their room.
    pub fn clear(&mut self) {
        self.items.clear();
    }

    /// Adds these items.
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<()> {
        self.make_room(self.len() + items.len()).map(|()| self.items.extend_from_slice(items))
    }

    /// Drops items from the end, or adds clones of `item`.
    pub fn resize(&mut self, len: usize, item: T) -> Result<()> {
        self.make_room(len).map(|()| self.items.resize(len, item))
    }

    /// Takes all the items, which then count no longer.
    pub fn take(&mut self) -> Vec<T> {
        self.lease = Lease::new(&self.lease.budget);
        core::mem::take(&mut self.items)
    }

    #[inline]
    fn make_room(&mut self, len: usize) -> Result<()> {
        if len <= self.items.capacity() { Ok(()) } else { self.grow(len) }
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        let capacity = len.max(self.items.capacity().saturating_mul(2));
        self.lease.resize((capacity as u64).saturating_mul(size_of::<T>() as u64))?;
        self.items.try_reserve_exact(capacity - self.len()).map_err(|_| refusal(self.lease.bytes))
    }
}

impl<T> Deref for CountedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for CountedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
