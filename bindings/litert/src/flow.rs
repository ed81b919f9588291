//! Which variants and resource handles of one subgraph are still needed while a node runs.

use std::collections::BTreeSet;

use flexlite::Result;

use crate::host::{Editor, Node, Slot};

pub struct Flow {
    /// Every tensor that holds a ticket.
    pub handles: Vec<Slot>,
    /// Those of them that the subgraph's caller may read.
    results: Vec<Slot>,
    /// Empty if there are no handles.
    plan: Vec<Node>,
}

impl Flow {
    pub fn new(subgraph: &Editor) -> Result<Self> {
        let handles = Vec::from_iter(subgraph.context.slots().filter(|slot| slot.is_handle()));
        let plan = if handles.is_empty() { Vec::new() } else { subgraph.plan()? };
        Ok(Self { results: subgraph.outputs_among(&handles)?, handles, plan })
    }

    /// The handles that may have been written before this node, and may be read after it.
    ///
    /// Another delegate may reorder the plan, so only what follows from the operands counts.
    pub fn live_across(&self, node: usize) -> Vec<Slot> {
        let Some(at) = self.plan.iter().position(|own| own.index == node) else {
            return self.handles.clone();
        };
        let mut written_later = BTreeSet::from_iter(self.plan[at].writes());
        for node in &self.plan[at + 1..] {
            if node.reads().any(|slot| written_later.contains(&slot)) {
                written_later.extend(node.writes());
            }
        }
        let mut awaited = BTreeSet::new();
        let mut read_later = BTreeSet::from_iter(self.results.iter().copied());
        for (position, node) in self.plan.iter().enumerate().rev() {
            let has_started = position == at || node.writes().any(|slot| awaited.contains(&slot));
            if has_started { &mut awaited } else { &mut read_later }.extend(node.reads());
        }
        let is_live = |slot: &Slot| read_later.contains(slot) && !written_later.contains(slot);
        self.handles.iter().copied().filter(is_live).collect()
    }
}
