//! Keeps plans for the shapes that recur.

use alloc::vec::Vec;

use crate::{Budget, Lease, planner::Stage};

/// The stages that start at one node, for the shapes met lately.
#[derive(Default)]
pub struct StageCache {
    stages: Vec<Stage>,
    current: usize,
    evictions: u32,
    /// Counts all stages but the first.
    spare: Option<Lease>,
}

impl StageCache {
    /// The cache holds about this many nodes' worth of plans.
    const NODES: usize = 8192;

    /// Searches from the current stage on, since a loop meets its shapes in the same order again.
    #[inline]
    pub fn find(&mut self, serves: impl Fn(&Stage) -> bool) -> bool {
        self.stages.get(self.current).is_some_and(&serves) || self.find_other(&serves)
    }

    #[inline(never)]
    fn find_other(&mut self, serves: &dyn Fn(&Stage) -> bool) -> bool {
        let mut order = (self.current + 1..self.stages.len()).chain(0..self.current);
        order
            .find(|&index| serves(&self.stages[index]))
            .inspect(|&index| self.current = index)
            .is_some()
    }

    pub fn add(&mut self, stage: Stage, spare: &Budget) {
        let mut has_room = || {
            let lease = self.spare.get_or_insert_with(|| Lease::new(spare));
            lease.cover_bookkeeping(lease.bytes() + stage.size() as u64).is_ok()
        };
        if self.stages.is_empty() {
            self.stages = alloc::vec![stage];
        } else if self.stages.len() < (Self::NODES / stage.nodes.len()).clamp(8, 256) && has_room()
        {
            self.current = self.stages.len();
            self.stages.push(stage);
        } else {
            // A scattered choice: evicting the oldest would miss on every turn of a long loop.
            self.evictions = self.evictions.wrapping_add(1);
            self.current =
                (self.evictions.wrapping_mul(0x9e37_79b9) >> 16) as usize % self.stages.len();
            self.stages[self.current] = stage;
        }
    }

    pub fn current(&self) -> &Stage {
        &self.stages[self.current]
    }
}
