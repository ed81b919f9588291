//! Packs many buffers into huge pages. Page faults are otherwise most of the time that loading takes.

use alloc::vec::Vec;

use bytes::BytesMut;
use flexlite_kernels::pages::{self, Advice, HUGE_PAGE};

use super::zeroed;
use crate::executor::ALIGNMENT;

/// Cuts buffers out of large blocks. A block is freed with the last of its pieces.
pub struct Slabs {
    /// The least size of a block.
    block: usize,
    /// What is left of the latest block: zeros, in pages that may not be mapped yet.
    fresh: BytesMut,
    /// Pieces that have come back, in order of address.
    free: Vec<BytesMut>,
}

impl Slabs {
    /// Smaller buffers share pages well enough on the heap, and would make the free list long.
    pub const SMALLEST: usize = 2048;

    /// The longest that the free list gets, since each request searches it.
    const MOST_FREE: usize = 256;

    pub fn new(block: usize) -> Self {
        Self { block, fresh: BytesMut::new(), free: Vec::new() }
    }

    /// At least `len` zeros.
    pub fn take(&mut self, len: usize) -> Option<BytesMut> {
        let len = len.checked_next_multiple_of(ALIGNMENT)?;
        if let Some(index) = self.free.iter().position(|piece| piece.len() >= len) {
            let mut piece = self.free[index].split_to(len);
            if self.free[index].is_empty() {
                self.free.remove(index);
            }
            piece.fill(0);
            return Some(piece);
        }
        if self.fresh.len() < len {
            let block = zeroed(len.max(self.block).checked_next_multiple_of(HUGE_PAGE)?)?;
            let rest = core::mem::replace(&mut self.fresh, block);
            self.give_back(rest);
        }
        Some(self.fresh.split_to(len))
    }

    /// Keeps a piece for reuse, joined with its neighbours.
    pub fn give_back(&mut self, piece: BytesMut) {
        if piece.is_empty() {
            return;
        }
        let index = self.free.partition_point(|other| other.as_ptr() < piece.as_ptr());
        self.free.insert(index, piece);
        for later in [index + 1, index] {
            if let Some([first, second]) = self.free.get(later.saturating_sub(1)..later + 1)
                && first.as_ptr_range().end == second.as_ptr()
            {
                let second = self.free.remove(later);
                self.free[later - 1].unsplit(second);
            }
        }
        if self.free.len() > Self::MOST_FREE
            && let Some(smallest) = (0..self.free.len()).min_by_key(|&at| self.free[at].len())
        {
            pages::advise(&mut self.free.remove(smallest), Advice::Unneeded);
        }
    }
}

impl Drop for Slabs {
    /// Pieces in use keep their blocks, so the pages between them go back one by one.
    fn drop(&mut self) {
        self.free.iter_mut().for_each(|piece| pages::advise(piece, Advice::Unneeded));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_zeros_and_apart_however_they_come_back() {
        let (mut slabs, mut random) = (Slabs::new(HUGE_PAGE), fastrand::Rng::with_seed(1));
        let mut held: Vec<(BytesMut, u8)> = Vec::new();
        for round in 0..300 {
            if held.len() > 20 {
                let (piece, mark) = held.swap_remove(random.usize(..held.len()));
                assert_eq!([piece[0], piece[piece.len() - 1]], [mark; 2]);
                slabs.give_back(piece);
            }
            let len = random.usize(1..200_000);
            let (mut piece, mark) = (slabs.take(len).unwrap(), round as u8 | 1);
            assert!(piece.len() >= len && piece.as_ptr().addr().is_multiple_of(ALIGNMENT));
            assert!(piece == alloc::vec![0; piece.len()]);
            piece.fill(mark);
            held.push((piece, mark));
        }
        held.into_iter().for_each(|(piece, _)| slabs.give_back(piece));
        assert!(slabs.free.len() <= 3, "neighbours were not joined");
    }
}
