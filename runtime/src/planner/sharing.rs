//! Keeps the small layers of a brief stage on one thread.
//!
//! Sharing a small layer pays among others that are shared, whose rows stay in the same caches. A brief stage has too few
//! of those to make up for moving its tensors between cores. Costs count dot instructions.

use flexlite_kernels::conv::MIN_DOTS_PER_PART;

/// About a tenth of a millisecond.
const BRIEF_STAGE: u64 = 900_000;

/// A layer that is worth sharing whatever its neighbours do.
const LARGE_LAYER: u64 = 10 * MIN_DOTS_PER_PART;

/// What the layers of a stage have cost so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Sharing {
    total: u64,
    has_shared_small_layer: bool,
    is_brief: bool,
}

impl Sharing {
    /// Counts a layer, and gives how many of the `threads` it may use.
    pub fn threads_for(&mut self, cost: u64, threads: usize) -> usize {
        let is_small = cost < LARGE_LAYER;
        self.total = self.total.saturating_add(cost);
        self.has_shared_small_layer |= is_small && threads > 1 && cost >= 2 * MIN_DOTS_PER_PART;
        if is_small && self.is_brief { 1 } else { threads }
    }

    /// What to plan the stage with again, if it has turned out to be brief.
    pub fn on_second_thoughts(self) -> Option<Self> {
        (self.has_shared_small_layer && self.total < BRIEF_STAGE)
            .then(|| Self { is_brief: true, ..Self::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_brief_stage_keeps_its_small_layers_to_itself() {
        let planned = |mut sharing: Sharing, costs: &[u64]| {
            let threads = costs.iter().map(|&cost| sharing.threads_for(cost, 4));
            (threads.collect::<alloc::vec::Vec<_>>(), sharing.on_second_thoughts())
        };
        let (threads, again) = planned(Sharing::default(), &[50_000, 300_000]);
        assert_eq!(threads, [4, 4]);
        assert_eq!(planned(again.unwrap(), &[50_000, 300_000]).0, [1, 4]);
        assert!(planned(Sharing::default(), &[50_000, 3_000_000]).1.is_none());
        assert!(planned(Sharing::default(), &[500, 300_000]).1.is_none());
    }
}
