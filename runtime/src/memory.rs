//! The one fallible, budgeted allocator for everything whose size comes from a model.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, ErrorKind, Result, executor::ALIGNMENT};

/// A limit on bytes in use, shared by its clones.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    limit: usize,
    used: AtomicUsize,
}

impl Default for Budget {
    /// No limit but the machine's.
    fn default() -> Self {
        Self::new(usize::MAX)
    }
}

impl Budget {
    /// A budget of this many bytes.
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit, used: AtomicUsize::new(0) }))
    }

    /// The bytes in use.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// A zeroed buffer, which counts against the budget until it is dropped.
    pub fn allocate(&self, len: u64) -> Result<Buffer> {
        let len = self.check(len)?;
        let padded = len.saturating_add(ALIGNMENT - 1);
        let bytes = bytemuck::try_zeroed_slice_box::<u8>(padded).map_err(|()| refusal(len))?;
        self.0.used.fetch_add(len, Relaxed);
        let start = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Ok(Buffer { bytes, start, len, budget: self.clone() })
    }

    /// An empty vector with room for `capacity` items, for short-lived work. It must fit in what
    /// is left of the budget, but is not counted.
    pub fn vec<T>(&self, capacity: usize) -> Result<Vec<T>> {
        let len = self.check((capacity as u64).saturating_mul(size_of::<T>() as u64))?;
        let mut items = Vec::new();
        items.try_reserve_exact(capacity).map_err(|_| refusal(len))?;
        Ok(items)
    }

    fn check(&self, len: u64) -> Result<usize> {
        let (used, limit) = (self.used(), self.0.limit);
        usize::try_from(len).ok().filter(|&len| len <= limit.saturating_sub(used)).ok_or_else(
            || {
                let cause = format_args!(
                    "{len} more bytes are needed, with {used} in use and a memory limit of {limit}"
                );
                Error::new(ErrorKind::OutOfMemory, cause)
            },
        )
    }
}

fn refusal(len: usize) -> Error {
    Error::new(ErrorKind::OutOfMemory, format_args!("the system cannot give {len} more bytes"))
}

/// Bytes aligned to [`ALIGNMENT`], from a [`Budget`].
pub struct Buffer {
    bytes: Box<[u8]>,
    start: usize,
    len: usize,
    budget: Budget,
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..][..self.len]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.0.used.fetch_sub(self.len, Relaxed);
    }
}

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
        self.budget.0.used.fetch_add(more.wrapping_sub(fewer), Relaxed);
        self.bytes = self.bytes + more - fewer;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.0.used.fetch_sub(self.bytes, Relaxed);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_count_against_the_limit_until_dropped() {
        let budget = Budget::new(1000);
        let first = budget.allocate(600).unwrap();
        assert_eq!((first.len(), first.as_ptr().addr() % ALIGNMENT), (600, 0));
        assert_eq!(budget.allocate(401).err().unwrap().kind(), ErrorKind::OutOfMemory);
        assert!(budget.vec::<u32>(101).is_err());
        drop(first);
        assert_eq!(budget.allocate(1000).unwrap().len(), 1000);
    }

    #[test]
    fn what_the_system_refuses_is_an_error() {
        let error = Budget::default().allocate(u64::MAX / 4).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    }
}
