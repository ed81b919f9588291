//! Shares out a device's memory. The books are kept on the host, and a place is a region and an
//! offset, so the memory need have no address.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::fmt;

use flexlite_runtime::{Error, ErrorKind, Result};

/// Where an [`Allocator`] gets its memory.
pub trait Backing {
    /// A handle to one allocation of the driver's, such as a buffer or a base address.
    type Region: Clone;

    /// A region of this many bytes, or `None` if the device has no room for it.
    fn reserve(&mut self, size: u64) -> Option<Self::Region>;

    /// Takes back a region that was reserved with this size.
    fn release(&mut self, region: Self::Region, size: u64);
}

/// How an [`Allocator`] works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Best fit with coalescing, over large regions that it keeps.
    BestFit,
    /// A region for each block, released when the block is freed.
    Simple,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Self::BestFit { "best-fit" } else { "simple" })
    }
}

/// An allocator's counts. Sizes are in bytes, after rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocatorStats {
    /// Which allocator it is.
    pub strategy: Strategy,
    /// The most that it may reserve.
    pub limit: Option<u64>,
    /// The blocks that it has ever handed out.
    pub allocations: u64,
    /// The largest of them.
    pub largest_allocation: u64,
    /// What is in blocks now.
    pub in_use: u64,
    /// The most that has been in blocks at once.
    pub peak_in_use: u64,
    /// What it holds of the device's memory.
    pub reserved: u64,
    /// The most that it has held.
    pub peak_reserved: u64,
    /// The largest block that it could hand out with no new region.
    pub largest_free: u64,
}

/// A part of a region, to be given back to the allocator that it came from.
#[derive(Debug)]
#[must_use]
pub struct Block<R> {
    region: R,
    number: u64,
    offset: u64,
    size: u64,
}

impl<R> Block<R> {
    /// The region that it is in.
    pub fn region(&self) -> &R {
        &self.region
    }

    /// Where in the region it starts: a multiple of the alignment.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Its bytes: at least what was asked for, and never 0.
    pub fn size(&self) -> u64 {
        self.size
    }
}

/// Hands out blocks of a device's memory. Dropping it releases every region.
pub struct Allocator<B: Backing> {
    backing: B,
    alignment: u64,
    /// The size to try for the next region.
    next_region: u64,
    /// Each region and its size, by number.
    regions: Vec<Option<(B::Region, u64)>>,
    /// The numbers that have no region.
    unused: Vec<u64>,
    /// The sizes of the gaps, by region and offset.
    gaps: BTreeMap<(u64, u64), u64>,
    /// The same gaps as size, region and offset.
    gaps_by_size: BTreeSet<(u64, u64, u64)>,
    stats: AllocatorStats,
}

impl<B: Backing> Allocator<B> {
    /// An allocator that holds nothing yet, and will hold at most `limit` bytes. Blocks are aligned
    /// to 256 bytes within their regions. Regions for best fit start at 2 MiB and double.
    pub fn new(backing: B, strategy: Strategy, limit: Option<u64>) -> Self {
        let [allocations, largest_allocation, in_use, peak_in_use] = [0; 4];
        let [reserved, peak_reserved, largest_free] = [0; 3];
        Self {
            backing,
            alignment: 256,
            next_region: 2 << 20,
            regions: Vec::new(),
            unused: Vec::new(),
            gaps: BTreeMap::new(),
            gaps_by_size: BTreeSet::new(),
            stats: AllocatorStats {
                strategy,
                limit,
                allocations,
                largest_allocation,
                in_use,
                peak_in_use,
                reserved,
                peak_reserved,
                largest_free,
            },
        }
    }

    /// The new allocator, with offsets that are multiples of this.
    pub fn aligned_to(mut self, alignment: u64) -> Self {
        self.alignment = alignment.max(1);
        self
    }

    /// The new allocator, with a first region of this size if the limit and the device allow it.
    pub fn first_region(mut self, size: u64) -> Self {
        self.next_region = size;
        self
    }

    /// Its counts.
    pub fn stats(&self) -> AllocatorStats {
        let largest_free = self.gaps_by_size.last().map_or(0, |gap| gap.0);
        AllocatorStats { largest_free, ..self.stats }
    }

    /// A block of at least this many bytes.
    pub fn allocate(&mut self, size: u64) -> Result<Block<B::Region>> {
        let found = match self.stats.strategy {
            Strategy::Simple => self.grow(size.max(1)).map(|gap| (gap.0, gap)),
            Strategy::BestFit => self.best_fit(size),
        };
        let (size, (room, number, offset)) = found.ok_or_else(|| self.exhausted(size))?;
        if room > size {
            self.add_gap(number, offset + size, room - size);
        }
        let stats = &mut self.stats;
        stats.allocations += 1;
        stats.largest_allocation = stats.largest_allocation.max(size);
        stats.in_use += size;
        stats.peak_in_use = stats.peak_in_use.max(stats.in_use);
        let (region, _) = self.regions[number as usize].clone().expect("a gap is in a region");
        Ok(Block { region, number, offset, size })
    }

    /// Takes a block back. The next one may have its place, so work that is still queued on it
    /// must come before that one's.
    pub fn free(&mut self, Block { number, mut offset, mut size, .. }: Block<B::Region>) {
        self.stats.in_use -= size;
        if self.stats.strategy == Strategy::Simple {
            return self.release(number);
        }
        size += self.take_gap(number, offset + size);
        if let Some((&(_, before), &len)) =
            self.gaps.range((number, 0)..(number, offset)).next_back()
            && before + len == offset
        {
            size += self.take_gap(number, before);
            offset = before;
        }
        self.add_gap(number, offset, size);
    }

    /// Releases the regions that have no block in them.
    pub fn trim(&mut self) {
        for number in 0..self.regions.len() as u64 {
            if let Some((_, size)) = self.regions[number as usize]
                && self.gaps.get(&(number, 0)) == Some(&size)
            {
                self.take_gap(number, 0);
                self.release(number);
            }
        }
    }

    /// The size when rounded, and a gap for it that is no longer listed.
    fn best_fit(&mut self, size: u64) -> Option<(u64, (u64, u64, u64))> {
        let size = size.max(1).checked_next_multiple_of(self.alignment)?;
        let Some(&gap) = self.gaps_by_size.range((size, 0, 0)..).next() else {
            return Some((size, self.grow(size)?));
        };
        self.take_gap(gap.1, gap.2);
        Some((size, gap))
    }

    /// A new region for a block of this size, as a gap that is not listed yet.
    fn grow(&mut self, size: u64) -> Option<(u64, u64, u64)> {
        let (region, size) = self.reserve(size).or_else(|| {
            let held = self.stats.reserved;
            self.trim();
            if self.stats.reserved < held { self.reserve(size) } else { None }
        })?;
        let number = self.unused.pop().unwrap_or_else(|| {
            self.regions.push(None);
            self.regions.len() as u64 - 1
        });
        self.regions[number as usize] = Some((region, size));
        self.next_region = size.saturating_mul(2);
        self.stats.reserved += size;
        self.stats.peak_reserved = self.stats.peak_reserved.max(self.stats.reserved);
        Some((size, number, 0))
    }

    fn reserve(&mut self, least: u64) -> Option<(B::Region, u64)> {
        let room = self.stats.limit.unwrap_or(u64::MAX) - self.stats.reserved;
        if least > room {
            return None;
        }
        if self.stats.strategy == Strategy::Simple {
            return Some((self.backing.reserve(least)?, least));
        }
        let mut size = self.next_region;
        loop {
            size = (size.min(room) / self.alignment * self.alignment).max(least);
            match self.backing.reserve(size) {
                Some(region) => return Some((region, size)),
                None if size == least => return None,
                None => size /= 2,
            }
        }
    }

    fn release(&mut self, number: u64) {
        if let Some((region, size)) = self.regions[number as usize].take() {
            self.unused.push(number);
            self.stats.reserved -= size;
            self.backing.release(region, size);
        }
    }

    fn add_gap(&mut self, number: u64, offset: u64, size: u64) {
        self.gaps.insert((number, offset), size);
        self.gaps_by_size.insert((size, number, offset));
    }

    /// Unlists the gap that starts here, and gives its size: 0 if there is none.
    fn take_gap(&mut self, number: u64, offset: u64) -> u64 {
        let size = self.gaps.remove(&(number, offset)).unwrap_or(0);
        self.gaps_by_size.remove(&(size, number, offset));
        size
    }

    fn exhausted(&self, size: u64) -> Error {
        let AllocatorStats { strategy, limit, in_use, reserved, largest_free, .. } = self.stats();
        let limit =
            fmt::from_fn(|f| limit.map_or(Ok(()), |it| write!(f, ", with a limit of {it}")));
        let cause = format_args!(
            "the device has no room for {size} bytes: the {strategy} allocator has {in_use} in use \
             of {reserved} reserved{limit}, and its largest free block has {largest_free}"
        );
        Error::new(ErrorKind::OutOfMemory, cause)
    }
}

impl<B: Backing> Drop for Allocator<B> {
    fn drop(&mut self) {
        for (region, size) in self.regions.drain(..).flatten() {
            self.backing.release(region, size);
        }
    }
}
