//! Tensor lists, with TensorFlow's semantics. A list travels in a variant tensor.
//!
//! Lists are values: an update gives a new list. A list with one owner is updated in place, so a
//! loop of n steps costs O(n).

mod bundle;
mod partial_shape;
pub mod pieces;

pub use self::{bundle::Bundle, partial_shape::PartialShape};
use crate::{Budget, ElementType, Lease, Pool, Result, Tensor, ensure, invalid, shape};

/// Tensors of one type. An item that was never set reads as zeros.
pub struct TensorList {
    element: ElementType,
    item_shape: PartialShape,
    /// The length at which it takes no more pushes.
    pub most: usize,
    items: Bundle,
    /// Counts the list itself, if it is one of many.
    pub(crate) overhead: Lease,
}

impl TensorList {
    pub(crate) fn empty(budget: &Budget) -> Self {
        let (item_shape, items) = (PartialShape::default(), Bundle::new(budget));
        Self {
            element: ElementType::F32,
            item_shape,
            most: usize::MAX,
            items,
            overhead: Lease::new(budget),
        }
    }

    /// A variant with a list of `len` items that are not set, which `fill` may then change.
    pub fn build(
        (element, item_shape): (ElementType, PartialShape),
        len: usize,
        pool: &mut Pool,
        fill: impl FnOnce(&mut Self, &mut Pool) -> Result<()>,
    ) -> Result<Tensor> {
        let mut variant = pool.take_list()?;
        let list: &mut Self = variant.object_mut().expect("spare lists have one owner");
        (list.element, list.item_shape, list.most) = (element, item_shape, usize::MAX);
        list.resize(len, pool)?;
        fill(list, pool).map(|()| variant)
    }

    /// The list in a variant.
    pub fn of(variant: &Tensor) -> Result<&Self> {
        variant.object().ok_or_else(|| invalid!("expected a tensor list, not {variant}"))
    }

    /// The list in a variant, to change. If others hold it too, `variant` becomes a copy first.
    pub fn edit<'a>(variant: &'a mut Tensor, pool: &mut Pool) -> Result<&'a mut Self> {
        if variant.object_mut::<Self>().is_none() {
            let shared = Self::of(variant)?;
            *variant = Self::build(shared.kind(), shared.items().len(), pool, |copy, _| {
                copy.most = shared.most;
                copy.items.0.clone_from_slice(shared.items());
                Ok(())
            })?;
        }
        Ok(variant.object_mut().expect("the copy has one owner"))
    }

    /// The type of its items' elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// What every item's shape must agree with.
    pub fn item_shape(&self) -> &PartialShape {
        &self.item_shape
    }

    /// Both of those, to [`build`](Self::build) a list like it.
    pub fn kind(&self) -> (ElementType, PartialShape) {
        (self.element, self.item_shape.clone())
    }

    /// The items; `None` where not set.
    pub fn items(&self) -> &[Option<Tensor>] {
        &self.items.0
    }

    /// Checks an index from a model.
    pub fn position(&self, index: impl Into<i64>) -> Result<usize> {
        let (index, len) = (index.into(), self.items().len());
        (usize::try_from(index).ok().filter(|&position| position < len))
            .ok_or_else(|| invalid!("index {index} is out of range for a list of {len}"))
    }

    /// Drops items from the end, or adds ones that are not set.
    pub fn resize(&mut self, len: usize, pool: &mut Pool) -> Result<()> {
        ensure!(len <= shape::MAX_ELEMENTS, "a list cannot have {len} items");
        // Recycling lists within lists would take stack for each level.
        if self.element != ElementType::Variant {
            self.items.0.iter_mut().skip(len).for_each(|item| pool.vacate(item));
        }
        self.items.0.resize(len, None)
    }

    /// Sets an item, growing the list if it is too short.
    pub fn set(&mut self, position: usize, item: Tensor, pool: &mut Pool) -> Result<()> {
        ensure!(item.element() == self.element, "a list of {} cannot hold {item}", self.element);
        self.item_shape.admit(item.shape())?;
        if position >= self.items().len() {
            self.resize(position.saturating_add(1), pool)?;
        }
        pool.vacate(&mut self.items.0[position].replace(item));
        Ok(())
    }

    /// Sets the items at these positions to the rows of a tensor.
    pub fn set_rows(
        &mut self,
        positions: impl ExactSizeIterator<Item = Result<usize>>,
        tensor: &Tensor,
        pool: &mut Pool,
    ) -> Result<()> {
        let (count, shape) = pieces::rows(tensor)?;
        ensure!(count == positions.len(), "{tensor} does not have {} rows", positions.len());
        self.item_shape.admit(shape)?;
        positions.enumerate().try_for_each(|(row, position)| {
            self.set(position?, pieces::cut(tensor, row, shape, pool)?, pool)
        })
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: Tensor, pool: &mut Pool) -> Result<()> {
        let len = self.items().len();
        ensure!(len < self.most, "the list is full at {len} items");
        self.set(len, item, pool)
    }

    /// Removes the last item, and gives it if it is set.
    pub fn pop(&mut self) -> Result<Option<Tensor>> {
        let last = self.items.0.last_mut().ok_or_else(|| invalid!("the list is empty"))?.take();
        self.items.0.resize(self.items().len() - 1, None).map(|()| last)
    }

    /// Gives the item at this position, which is then not set.
    pub fn take(&mut self, position: usize) -> Option<Tensor> {
        self.items.0.get_mut(position)?.take()
    }

    /// Learns more of its items' shape.
    pub fn narrow(&mut self, item_shape: &PartialShape) -> Result<()> {
        self.item_shape.merge(item_shape).map(|merged| self.item_shape = merged)
    }

    /// What an item that is not set reads as. `hint` helps to tell its shape.
    pub fn zeros(&self, hint: &PartialShape, pool: &mut Pool) -> Result<Tensor> {
        let shapes = self.items().iter().flatten().map(Tensor::shape);
        pool.zeros(self.element, &self.item_shape.merge(hint)?.settle(shapes)?)
    }

    /// Empties it for reuse.
    pub(crate) fn release(&mut self, pool: &mut Pool) {
        self.resize(0, pool).expect("shrinking allocates nothing");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn list_of(element: ElementType, len: usize, pool: &mut Pool) -> Tensor {
        TensorList::build((element, PartialShape::default()), len, pool, |_, _| Ok(())).unwrap()
    }

    #[test]
    fn only_a_shared_list_is_copied() {
        let pool = &mut Pool::new(Budget::default());
        let mut variant = list_of(ElementType::I32, 2, pool);
        let address = |variant: &Tensor| TensorList::of(variant).unwrap().items().as_ptr();
        let first = address(&variant);
        TensorList::edit(&mut variant, pool).unwrap();
        assert_eq!(address(&variant), first);

        let (before, item) = (variant.clone(), pool.zeros(ElementType::I32, &[]).unwrap());
        TensorList::edit(&mut variant, pool).unwrap().set(1, item, pool).unwrap();
        assert!(TensorList::of(&before).unwrap().items()[1].is_none());
        assert!(TensorList::of(&variant).unwrap().items()[1].is_some());
    }

    #[test]
    fn length_counts_against_the_budget() {
        let budget = Budget::new(1 << 16);
        let pool = &mut Pool::new(budget.clone());
        let mut variant = list_of(ElementType::F32, 100, pool);
        let error =
            TensorList::edit(&mut variant, pool).unwrap().resize(1 << 16, pool).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert!(budget.used() > 0);
        drop(variant);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn deeply_nested_variants_drop_without_recursion() {
        let budget = Budget::default();
        let pool = &mut Pool::new(budget.clone());
        let mut nest = list_of(ElementType::Variant, 0, pool);
        for _ in 0..100_000 {
            let batch = Bundle::batch(&[2], [Some(&nest); 2].into_iter(), pool).unwrap();
            nest = list_of(ElementType::Variant, 0, pool);
            TensorList::edit(&mut nest, pool).unwrap().push(batch, pool).unwrap();
        }
        pool.recycle(nest);
        pool.clear();
        assert_eq!(budget.used(), 0);
    }
}
