//! Reuses tensors, so that an invoke like the last one allocates nothing.

use alloc::{sync::Arc, vec::Vec};

use super::{Contents, Data, Tensor};
use crate::{Budget, ElementType, Error, Result, executor::ALIGNMENT, shape};

/// How many invokes an unused tensor is kept for: enough for signatures that take turns.
const KEPT_FOR: u64 = 8;

/// Tensors that nobody uses, kept for the next request of their size.
pub struct Pool {
    budget: Budget,
    spare: Vec<Spare>,
    /// Counts the tensors that may come back, so that `spare` has room before they do.
    made: usize,
    invoke: u64,
}

struct Spare {
    capacity: usize,
    since: u64,
    tensor: Tensor,
}

/// Sizes share a buffer within an eighth of each other. Fixed classes, unlike best fit, make the
/// same requests always succeed with the same buffers.
fn capacity_for(len: u64) -> u64 {
    len.max(1).next_multiple_of((len.next_power_of_two() / 16).max(ALIGNMENT as u64))
}

impl Pool {
    /// An empty pool that allocates from this budget.
    pub fn new(budget: Budget) -> Self {
        Self { budget, spare: Vec::new(), made: 0, invoke: 0 }
    }

    /// The budget that it allocates from.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// A tensor with one owner and stale contents.
    pub fn take(&mut self, element: ElementType, shape: &[usize]) -> Result<Tensor> {
        if element.bits() == 0 {
            return Err(Error::unsupported_type(element));
        }
        let needed = element.bytes_for(shape::element_count(shape)?);
        let capacity = capacity_for(needed);
        let found = self.spare.iter().rposition(|spare| spare.capacity as u64 == capacity);
        let mut tensor = match found {
            Some(position) => self.spare.remove(position).tensor,
            None => self.allocate(capacity)?,
        };
        let contents = Arc::get_mut(&mut tensor.0).expect("spare tensors have one owner");
        contents.element = element;
        contents.shape.clear();
        contents.shape.extend_from_slice(shape);
        if let Data::Owned { len, .. } = &mut contents.data {
            *len = needed as usize;
        }
        Ok(tensor)
    }

    /// Drops a handle, and keeps the tensor if it was the last.
    pub fn recycle(&mut self, tensor: Tensor) {
        if let Contents { data: Data::Owned { buffer, .. }, .. } = &*tensor.0
            && tensor.is_sole_handle()
            && capacity_for(buffer.len() as u64) == buffer.len() as u64
            && self.spare.len() < self.made
        {
            self.spare.push(Spare { capacity: buffer.len(), since: self.invoke, tensor });
        }
    }

    /// Makes `tensor` the only owner of its data, by a copy if it has to.
    pub fn make_unique(&mut self, tensor: &mut Tensor) -> Result<()> {
        if !(tensor.is_sole_handle() && matches!(tensor.0.data, Data::Owned { .. })) {
            let mut copy = self.take(tensor.element(), tensor.shape())?;
            copy.bytes_mut()?.copy_from_slice(tensor.bytes());
            *tensor = copy;
        }
        Ok(())
    }

    /// Marks the end of an invoke, and frees what has long been unused.
    pub fn age(&mut self) {
        self.invoke += 1;
        self.spare.retain(|spare| self.invoke - spare.since <= KEPT_FOR);
    }

    fn allocate(&mut self, capacity: u64) -> Result<Tensor> {
        /// More than any graph has alive at once; lists and loops can hand back far more.
        const MOST_SPARE: usize = 1024;
        let buffer = self.budget.allocate(capacity).or_else(|_| {
            self.spare.clear();
            self.budget.allocate(capacity)
        })?;
        self.made = (self.made + 1).min(MOST_SPARE);
        self.spare.reserve(self.made - self.spare.len());
        Ok(Tensor::owning(ElementType::U8, &[], buffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spare_tensor_serves_another_type_and_shape_until_it_ages() {
        let budget = Budget::default();
        let mut pool = Pool::new(budget.clone());
        let first = pool.take(ElementType::F32, &[250]).unwrap();
        let address = first.bytes().as_ptr();
        pool.recycle(first);
        let second = pool.take(ElementType::I16, &[2, 255]).unwrap();
        assert_eq!((second.bytes().as_ptr(), second.bytes().len()), (address, 1020));
        pool.recycle(second);
        (0..=KEPT_FOR).for_each(|_| pool.age());
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn a_tensor_that_someone_holds_is_not_reused() {
        let mut pool = Pool::new(Budget::default());
        let held = pool.take(ElementType::U8, &[8]).unwrap();
        pool.recycle(held.clone());
        assert!(!pool.take(ElementType::U8, &[8]).unwrap().is_same(&held));
    }

    #[test]
    fn spare_tensors_make_way_when_the_budget_is_short() {
        let mut pool = Pool::new(Budget::new(1024));
        let first = pool.take(ElementType::U8, &[512]).unwrap();
        pool.recycle(first);
        assert_eq!(pool.take(ElementType::U8, &[1024]).unwrap().count(), 1024);
    }
}
