//! Reuses tensors, so that an invoke like the last one allocates nothing.

use alloc::{boxed::Box, vec::Vec};
use core::any::Any;

use super::{Arc, Contents, Data, Tensor};
use crate::list::TensorList;
use crate::shape::{self, Shape};
use crate::{Budget, Buffer, ElementType, Error, Result, executor::ALIGNMENT};

/// A tensor is freed once this many invokes have not needed it: enough for signatures that take turns.
const KEPT_FOR: u32 = 8;
/// The most spare tensors of one size. Only long lists hand back as many.
const MOST_SPARE: usize = 4096;
/// Past this many tensors of one size, as in a long list, their handles and padding count too.
const MANY: usize = 256;
/// The shelf of empty tensor lists, which no size has.
const LISTS: usize = 0;

/// Tensors that nobody uses, kept for the next request of their size.
pub struct Pool {
    budget: Budget,
    shelves: Vec<Shelf>,
    invokes: u32,
}

/// The spare tensors of one size.
#[derive(Default)]
struct Shelf {
    spare: Vec<Tensor>,
    /// Counts the tensors that may come back, so that `spare` has room before they do.
    made: usize,
    /// How many at the bottom have not been needed since the last sweep.
    idle: usize,
}

/// The shelf for this many bytes, and the capacity of its tensors.
///
/// Sizes share a buffer within an eighth of each other. Fixed classes, unlike best fit, make the
/// same requests always succeed with the same buffers.
pub(crate) fn class_of(len: u64) -> (usize, u64) {
    const FINEST: u32 = ALIGNMENT.ilog2();
    let last = len.saturating_sub(1);
    let shift = (last | 1).ilog2().saturating_sub(3).max(FINEST);
    let steps = (last >> shift) + 1;
    ((shift - FINEST) as usize * 8 + steps as usize, steps << shift)
}

/// The shelf whose tensors have exactly this capacity.
pub(super) fn shelf_of(capacity: usize) -> Option<u32> {
    let (shelf, own) = class_of(capacity as u64);
    (own == capacity as u64).then_some(shelf as u32)
}

/// A type and a shape, checked and measured once for the many tensors that will have them.
pub struct Layout {
    element: ElementType,
    shape: Shape,
    len: u64,
    shelf: usize,
}

impl Layout {
    pub(crate) fn new(element: ElementType, shape: Shape) -> Result<Self> {
        let len = byte_len(element, &shape)?;
        Ok(Self { element, shape, len, shelf: class_of(len).0 })
    }

    /// The sizes of its axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The bytes of such a tensor.
    pub fn size(&self) -> u64 {
        self.len
    }
}

/// The size of a tensor whose elements have a fixed width.
pub(crate) fn byte_len(element: ElementType, shape: &[usize]) -> Result<u64> {
    if element.bits() == 0 {
        return Err(Error::unsupported_type(element));
    }
    Ok(element.bytes_for(shape::element_count(shape)?))
}

impl Tensor {
    /// Gives a tensor with one owner another type and shape, which its buffer has room for.
    #[inline(always)]
    fn recast(mut self, element: ElementType, shape: &[usize], size: u64) -> Self {
        let contents = Arc::get_mut(&mut self.0).expect("it has one owner");
        contents.element = element;
        match &mut contents.shape[..] {
            own if own.len() == shape.len() && own.len() <= 2 => {
                own.iter_mut().zip(shape).for_each(|(own, &size)| *own = size)
            }
            _ if shape.len() <= contents.shape.inline_size() => {
                let sizes = core::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(0));
                contents.shape = Shape::from_buf_and_len(sizes, shape.len());
            }
            _ => contents.shape = shape.into(),
        }
        if let Data::Owned { len, .. } = &mut contents.data {
            *len = size as usize;
        }
        self
    }
}

impl Pool {
    /// An empty pool that allocates from this budget.
    pub fn new(budget: Budget) -> Self {
        Self { budget, shelves: Vec::new(), invokes: 0 }
    }

    /// The budget that it allocates from.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// A tensor with one owner and stale contents.
    pub fn take(&mut self, element: ElementType, shape: &[usize]) -> Result<Tensor> {
        let len = byte_len(element, shape)?;
        let tensor = self.pop(class_of(len).0).map_or_else(|| self.allocate(len), Ok)?;
        Ok(tensor.recast(element, shape, len))
    }

    /// [`take`](Self::take), with less to work out.
    #[inline]
    pub(crate) fn take_as(&mut self, layout: &Layout) -> Result<Tensor> {
        let tensor = self.pop(layout.shelf).map_or_else(|| self.allocate(layout.len), Ok)?;
        Ok(tensor.recast(layout.element, &layout.shape, layout.len))
    }

    /// The bytes of `tensor`, with one owner and a layout of the same size.
    pub(crate) fn take_over(&mut self, mut tensor: Tensor, layout: &Layout) -> Result<Tensor> {
        self.make_unique(&mut tensor)?;
        Ok(tensor.recast(layout.element, &layout.shape, layout.len))
    }

    /// A tensor of zeros, or of empty strings.
    pub fn zeros(&mut self, element: ElementType, shape: &[usize]) -> Result<Tensor> {
        if element.bits() == 0 {
            return Tensor::zeros(element, shape, &self.budget);
        }
        let mut zeros = self.take(element, shape)?;
        zeros.bytes_mut()?.fill(0);
        Ok(zeros)
    }

    /// A variant with one owner that holds an empty list.
    pub(crate) fn take_list(&mut self) -> Result<Tensor> {
        if let Some(list) = self.pop(LISTS) {
            return Ok(list);
        }
        let mut list = TensorList::empty(&self.budget);
        if self.expect_one_more(LISTS) > MANY {
            list.overhead.resize(size_of::<(Contents, TensorList)>() as u64)?;
        }
        Ok(Tensor::from_object(list))
    }

    /// Drops a handle, and keeps the tensor if it was the last.
    pub fn recycle(&mut self, mut tensor: Tensor) {
        let shelf = match Arc::get_mut(&mut tensor.0) {
            Some(Contents { data: Data::Owned { shelf: Some(shelf), .. }, .. }) => *shelf as usize,
            Some(Contents { data: Data::Object(object), .. }) => match self.empty_list(object) {
                true => LISTS,
                false => return,
            },
            _ => return,
        };
        if let Some(shelf) = self.shelves.get_mut(shelf).filter(|it| it.spare.len() < it.made) {
            shelf.spare.push(tensor);
        }
    }

    /// Empties the object if it is a list, and tells whether it is.
    #[inline(never)]
    fn empty_list(&mut self, object: &mut Box<dyn Any + Send + Sync>) -> bool {
        object.downcast_mut::<TensorList>().map(|list| list.release(self)).is_some()
    }

    /// [`recycle`](Self::recycle)s what a slot holds, and leaves it empty.
    #[inline]
    pub fn vacate(&mut self, slot: &mut Option<Tensor>) {
        if let Some(tensor) = slot.take() {
            self.recycle(tensor);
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
        self.invokes = (self.invokes + 1) % KEPT_FOR;
        if self.invokes == 0 {
            for shelf in self.shelves.iter_mut().filter(|shelf| shelf.made > 0) {
                shelf.spare.drain(..shelf.idle);
                shelf.idle = shelf.spare.len();
            }
        }
    }

    /// Frees every spare tensor.
    pub fn clear(&mut self) {
        self.shelves.clear();
    }

    #[inline]
    fn pop(&mut self, shelf: usize) -> Option<Tensor> {
        let shelf = self.shelves.get_mut(shelf)?;
        let tensor = shelf.spare.pop()?;
        shelf.idle = shelf.idle.min(shelf.spare.len());
        Some(tensor)
    }

    #[cold]
    fn allocate(&mut self, len: u64) -> Result<Tensor> {
        let (shelf, capacity) = class_of(len);
        let mut buffer = self.buffer(capacity)?;
        if self.expect_one_more(shelf) > MANY {
            buffer.count_overhead((size_of::<Contents>() + 2 * ALIGNMENT) as u16)?;
        }
        Ok(Tensor::owning(ElementType::U8, &[], buffer))
    }

    /// A new buffer, for which spare tensors make way.
    pub(crate) fn buffer(&mut self, len: u64) -> Result<Buffer> {
        self.budget.allocate(len).or_else(|_| {
            self.clear();
            self.budget.allocate(len)
        })
    }

    /// Makes room on a shelf, and tells for how many.
    fn expect_one_more(&mut self, shelf: usize) -> usize {
        self.shelves.resize_with(self.shelves.len().max(shelf + 1), Shelf::default);
        let shelf = &mut self.shelves[shelf];
        shelf.made = (shelf.made + 1).min(MOST_SPARE);
        shelf.spare.reserve(shelf.made - shelf.spare.len());
        shelf.made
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
        (0..2 * KEPT_FOR).for_each(|_| pool.age());
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn each_shelf_has_one_capacity() {
        let mut last = (LISTS, 0);
        for len in 1..40_000 {
            let (shelf, capacity) = class_of(len);
            assert!(capacity >= len && capacity - len < (len / 8).max(64), "{len}");
            assert_eq!(shelf - last.0, usize::from(capacity > last.1), "{len}");
            last = (shelf, capacity);
        }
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
