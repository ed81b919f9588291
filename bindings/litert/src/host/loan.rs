//! Lets flexlite's tensors point into LiteRT's memory.

use std::sync::{Arc, OnceLock};

use flexlite::runtime::{Buffer, SharedBytes, shape};
use flexlite::{Budget, ElementType, Result, Tensor};

use super::Slot;

struct Lent {
    bytes: *const [u8],
    /// Takes over once the loan has ended. It is empty if there was no memory for it.
    copy: OnceLock<Option<Buffer>>,
}

// SAFETY: the bytes are only read, and do not change while they are lent.
unsafe impl Send for Lent {}
// SAFETY: as above.
unsafe impl Sync for Lent {}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        match self.copy.get() {
            Some(copy) => copy.as_deref().unwrap_or_default(),
            // SAFETY: the loan has not ended.
            None => unsafe { &*self.bytes },
        }
    }
}

/// The inputs that are lent for one run. When it is dropped, any that are still held are copied.
pub struct Loans {
    lent: Vec<Arc<Lent>>,
    budget: Budget,
}

impl Loans {
    pub fn new(budget: &Budget) -> Self {
        Self { lent: Vec::new(), budget: budget.clone() }
    }

    /// The tensor's value. LiteRT leaves a node's inputs alone while the node runs.
    pub fn lend(&mut self, slot: Slot, element: ElementType) -> Result<Tensor> {
        self.lend_bytes(element, &slot.shape()?, slot.bytes())
    }

    fn lend_bytes(
        &mut self,
        element: ElementType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<Tensor> {
        let (lent, tensor) = share(element, shape, bytes, &self.budget)?;
        self.lent.push(lent);
        Ok(tensor)
    }
}

impl Drop for Loans {
    fn drop(&mut self) {
        for lent in self.lent.iter().filter(|lent| Arc::strong_count(lent) > 1) {
            let bytes = (**lent).as_ref();
            let mut copy = self.budget.allocate(bytes.len() as u64).ok();
            copy.iter_mut().for_each(|copy| copy.copy_from_slice(bytes));
            _ = lent.copy.set(copy);
        }
    }
}

impl Slot {
    /// The value, if it is a constant. It points into the model, which outlives its interpreters.
    pub fn constant(self, budget: &Budget) -> Result<Option<Tensor>> {
        let shared = self
            .is_constant()
            .then(|| share(self.element()?, &self.shape()?, self.bytes(), budget));
        Ok(shared.transpose()?.map(|(_, tensor)| tensor))
    }
}

fn share(
    element: ElementType,
    shape: &[usize],
    bytes: &[u8],
    budget: &Budget,
) -> Result<(Arc<Lent>, Tensor)> {
    // Converters pad some buffers, and LiteRT ignores the excess.
    let len = match element {
        ElementType::String => bytes.len(),
        _ => element.bytes_for(shape::element_count(shape)?).min(bytes.len() as u64) as usize,
    };
    let lent = Arc::new(Lent { bytes, copy: OnceLock::new() });
    let shared: SharedBytes = lent.clone();
    Ok((lent, Tensor::sharing(element, shape, (&shared, 0..len), budget)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_outlasts_its_loan_is_copied() {
        let (budget, mut bytes) = (Budget::default(), [1, 2, 3]);
        let mut loans = Loans::new(&budget);
        let [kept, dropped] = [2, 3].map(|len| loans.lend_bytes(ElementType::U8, &[len], &bytes));
        assert_eq!(dropped.unwrap().bytes().as_ptr(), bytes.as_ptr());
        drop(loans);
        bytes.fill(0);
        assert_eq!(kept.as_ref().unwrap().bytes(), [1, 2]);
        assert!((1..=3).contains(&budget.used()));
    }
}
