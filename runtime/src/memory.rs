//! The one fallible, budgeted allocator for everything whose size comes from a model.

mod lease;
#[cfg(feature = "std")]
mod slabs;
#[cfg(feature = "std")]
mod system;

use alloc::{sync::Arc, vec::Vec};
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::Relaxed;

use bytes::{Buf, Bytes, BytesMut};
use flexlite_kernels::pages::{self, Advice, HUGE_PAGE};

pub use self::lease::{CountedVec, Lease};
#[cfg(feature = "std")]
use self::slabs::Slabs;
use crate::{AtomicUsize, Error, ErrorKind, Result, executor::ALIGNMENT};

/// A limit on bytes in use, shared by its clones. On Linux it also refuses what the machine, or the
/// process's container, has no room for.
#[derive(Clone)]
pub struct Budget(Arc<Account>);

#[derive(Default)]
struct Account {
    limit: usize,
    used: AtomicUsize,
    #[cfg(feature = "std")]
    slabs: std::sync::Mutex<Option<Slabs>>,
}

impl core::fmt::Debug for Budget {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(f, "Budget({} of {})", self.used(), self.0.limit)
    }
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
        Self(Arc::new(Account { limit, ..Account::default() }))
    }

    /// The bytes in use.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    /// The most bytes that may be in use.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// A zeroed buffer, which counts against the budget until it is dropped.
    pub fn allocate(&self, len: u64) -> Result<Buffer> {
        let len = self.check(len)?;
        let piece = self.take_piece(len);
        let is_piece = piece.is_some();
        let mut bytes = piece.or_else(|| zeroed(len)).ok_or_else(|| refusal(len))?;
        bytes.truncate(len);
        self.add(len);
        Ok(Buffer { bytes, is_piece, overhead: 0, budget: self.clone() })
    }

    /// Runs `work`, which will allocate about this many bytes that mostly last, as loading a model
    /// does. If they are many, they are packed into huge pages.
    #[cfg(feature = "std")]
    pub fn in_bulk<T>(&self, bytes: usize, work: impl FnOnce() -> T) -> T {
        if pages::IS_HEARD && bytes >= HUGE_PAGE / 4 {
            *self.slabs() = Some(Slabs::new(bytes));
        }
        let result = work();
        *self.slabs() = None;
        result
    }

    #[cfg(feature = "std")]
    fn slabs(&self) -> std::sync::MutexGuard<'_, Option<Slabs>> {
        self.0.slabs.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    #[cfg_attr(not(feature = "std"), allow(unused))]
    fn take_piece(&self, len: usize) -> Option<BytesMut> {
        #[cfg(feature = "std")]
        if len >= Slabs::SMALLEST {
            return self.slabs().as_mut()?.take(len);
        }
        None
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
        let Some(len) = usize::try_from(len).ok().filter(|&len| len <= limit.saturating_sub(used))
        else {
            let cause = format_args!(
                "{len} more bytes are needed, with {used} in use and a memory limit of {limit}"
            );
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        };
        #[cfg(feature = "std")]
        if !system::has_room(len) {
            return Err(refusal(len));
        }
        Ok(len)
    }

    fn add(&self, len: usize) {
        self.0.used.fetch_add(len, Relaxed);
        #[cfg(feature = "std")]
        system::add(len);
    }

    fn remove(&self, len: usize) {
        self.0.used.fetch_sub(len, Relaxed);
        #[cfg(feature = "std")]
        system::remove(len);
    }
}

/// Aligned zeros, in huge pages if they fill any.
fn zeroed(len: usize) -> Option<BytesMut> {
    let is_huge = pages::IS_HEARD && len >= HUGE_PAGE;
    let alignment = if is_huge { HUGE_PAGE } else { ALIGNMENT };
    let padded = bytemuck::try_zeroed_slice_box::<u8>(len.checked_add(alignment)?).ok()?;
    // With one owner, neither conversion copies.
    let mut bytes = BytesMut::from(Bytes::from(padded));
    bytes.advance(bytes.as_ptr().addr().wrapping_neg() % alignment);
    bytes.truncate(len);
    if is_huge {
        pages::advise(&mut bytes, Advice::Huge);
    }
    Some(bytes)
}

fn refusal(len: usize) -> Error {
    Error::new(ErrorKind::OutOfMemory, format_args!("the system cannot give {len} more bytes"))
}

/// Bytes aligned to [`ALIGNMENT`], from a [`Budget`].
pub struct Buffer {
    bytes: BytesMut,
    /// Whether it was cut from a block that other buffers share.
    #[cfg_attr(not(feature = "std"), allow(unused))]
    is_piece: bool,
    /// Bytes that count with it, for whatever holds it.
    overhead: u16,
    budget: Budget,
}

impl Buffer {
    /// Counts this many more bytes for as long as it lives.
    pub(crate) fn count_overhead(&mut self, bytes: u16) -> Result<()> {
        self.budget.add(self.budget.check(bytes.into())?);
        self.overhead += bytes;
        Ok(())
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.remove(self.len() + usize::from(self.overhead));
        #[cfg(feature = "std")]
        if self.is_piece
            && let Some(slabs) = &mut *self.budget.slabs()
        {
            self.bytes.resize(self.bytes.capacity(), 0);
            slabs.give_back(core::mem::take(&mut self.bytes));
        }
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
