//! Keeps one copy of weights that several nodes or subgraphs have packed alike.

use alloc::collections::BTreeSet;
use core::cmp::Ordering;

use crate::{Result, Tensor};

/// Smaller constants cost more to look up than they save.
const FEWEST_BYTES: usize = 256;

/// The large constants that have been seen so far.
#[derive(Default)]
pub(super) struct Constants(BTreeSet<ByValue>);

impl Constants {
    /// An equal constant from before, or else what `keep` makes of this one.
    pub fn share(
        &mut self,
        value: Tensor,
        keep: impl FnOnce(Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if value.bytes().len() < FEWEST_BYTES {
            return keep(value);
        }
        let value = ByValue(value);
        if let Some(equal) = self.0.get(&value) {
            return Ok(equal.0.clone());
        }
        keep(value.0).inspect(|kept| _ = self.0.insert(ByValue(kept.clone())))
    }

    /// Drops a handle, and lets the constant go if there is no other but the one here.
    pub fn release(&mut self, value: Tensor) {
        if value.bytes().len() >= FEWEST_BYTES && !self.0.is_empty() {
            let own = self.0.take(&ByValue(value));
            self.0.extend(own.filter(|own| !own.0.is_sole_handle()));
        }
    }
}

/// A comparison ends at the first byte that differs, where a hash would read them all.
struct ByValue(Tensor);

impl Ord for ByValue {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.0.is_same(&other.0) {
            return Ordering::Equal;
        }
        let [own, other] = [&self.0, &other.0].map(|it| (it.element(), it.shape(), it.bytes()));
        own.cmp(&other)
    }
}

impl PartialOrd for ByValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByValue {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByValue {}
