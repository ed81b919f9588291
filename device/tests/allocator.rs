//! Properties of the allocators, under random use.

use std::cell::RefCell;
use std::collections::BTreeMap;

use flexlite_device::allocator::{Allocator, Backing, Block, Strategy};
use flexlite_runtime::ErrorKind;

/// A device that refuses regions over a size, and more than its capacity in all.
#[derive(Default)]
struct Board {
    capacity: u64,
    largest: u64,
    numbered: RefCell<u64>,
    regions: RefCell<BTreeMap<u64, u64>>,
}

impl Board {
    fn new(capacity: u64, largest: u64) -> Self {
        Self { capacity, largest, ..Default::default() }
    }

    fn held(&self) -> u64 {
        self.regions.borrow().values().sum()
    }

    /// The size of each run of bytes that is in no block. Fails if blocks overlap or stick out.
    fn gaps(&self, blocks: &[Block<u64>]) -> Vec<u64> {
        let mut gaps = Vec::new();
        let mut spans =
            Vec::from_iter(blocks.iter().map(|it| (*it.region(), it.offset(), it.size())));
        assert!(spans.iter().all(|span| self.regions.borrow().contains_key(&span.0)));
        spans.sort();
        for (&region, &size) in self.regions.borrow().iter() {
            let mut end = 0;
            for &(_, offset, len) in spans.iter().filter(|it| it.0 == region).chain([&(0, size, 0)])
            {
                gaps.push(offset.checked_sub(end).expect("an overlap"));
                end = offset + len;
            }
        }
        gaps
    }
}

impl Backing for &Board {
    type Region = u64;

    fn reserve(&mut self, size: u64) -> Option<u64> {
        (size <= self.largest && size <= self.capacity - self.held()).then(|| {
            let region = self.numbered.replace_with(|number| *number + 1);
            self.regions.borrow_mut().insert(region, size);
            region
        })
    }

    fn release(&mut self, region: u64, size: u64) {
        assert_eq!(self.regions.borrow_mut().remove(&region), Some(size));
    }
}

#[test]
fn blocks_are_apart_aligned_and_coalesce_again() {
    let mut refusals = 0;
    for seed in 0..200 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let strategy = [Strategy::BestFit, Strategy::Simple][seed as usize % 2];
        let board = Board::new(random.u64(1 << 14..1 << 18), random.u64(1 << 12..1 << 17));
        let (alignment, limit) =
            (1 << random.u32(..9), random.bool().then(|| random.u64(..1 << 17)));
        let mut allocator =
            Allocator::new(&board, strategy, limit).aligned_to(alignment).first_region(4096);
        let (mut blocks, mut made, mut peak) = (Vec::new(), 0, 0);
        for _ in 0..200 {
            if random.u8(..5) < 2 && !blocks.is_empty() {
                allocator.free(blocks.swap_remove(random.usize(..blocks.len())));
            } else {
                let bits = random.u32(..15);
                let (size, mut before) = (random.u64(..1 << bits), board.gaps(&blocks));
                let fitting = before.iter().copied().filter(|&gap| gap >= size.max(1)).min();
                match allocator.allocate(size) {
                    Ok(block) => {
                        assert!(block.size() >= size.max(1) && block.offset() % alignment == 0);
                        made += 1;
                        let taken = blocks.push_mut(block).size();
                        // The smallest gap that fits is the one that shrinks.
                        if let Some(best) = before.iter_mut().find(|gap| Some(**gap) == fitting) {
                            *best -= taken;
                            let [before, after] = [before, board.gaps(&blocks)].map(|mut gaps| {
                                gaps.retain(|&gap| gap > 0);
                                gaps.sort();
                                gaps
                            });
                            assert_eq!(before, after, "seed {seed}");
                        }
                    }
                    Err(error) => {
                        let size = size.max(1).next_multiple_of(alignment);
                        let room = board.capacity.min(limit.unwrap_or(u64::MAX)) - board.held();
                        assert!(fitting.is_none() && size > room.min(board.largest), "seed {seed}");
                        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
                        refusals += 1;
                    }
                }
            }
            let (stats, in_use) = (allocator.stats(), blocks.iter().map(Block::size).sum());
            peak = u64::max(peak, in_use);
            let largest_free = board.gaps(&blocks).into_iter().max().unwrap_or(0);
            assert_eq!(
                [
                    stats.in_use,
                    stats.peak_in_use,
                    stats.allocations,
                    stats.reserved,
                    stats.largest_free
                ],
                [in_use, peak, made, board.held(), largest_free],
                "seed {seed}"
            );
            assert!(stats.peak_reserved <= limit.unwrap_or(u64::MAX));
        }
        if seed % 4 < 2 {
            // Only a region that is one gap again is trimmed.
            blocks.into_iter().for_each(|block| allocator.free(block));
            assert!(strategy == Strategy::BestFit || board.held() == 0);
            allocator.trim();
        } else {
            drop(allocator);
        }
        assert_eq!(board.held(), 0, "seed {seed}");
    }
    assert!(refusals > 100, "only {refusals} requests met a limit");
}

#[test]
fn running_out_is_an_error_with_the_sizes() {
    let board = Board::new(1 << 20, 1 << 20);
    let mut allocator = Allocator::new(&board, Strategy::BestFit, Some(4096));
    let _held = allocator.allocate(3000).unwrap();
    assert_eq!(
        allocator.allocate(2000).unwrap_err().to_string(),
        "the device has no room for 2000 bytes: the best-fit allocator has 3072 in use of 4096 \
         reserved, with a limit of 4096, and its largest free block has 1024"
    );
    assert!(allocator.allocate(u64::MAX).is_err() && allocator.allocate(1024).is_ok());
}
