//! Tensor lists, with TensorFlow's semantics. A list travels in a variant tensor.
//!
//! Lists are values: an update gives a new list. A list with one owner is updated in place, so a
//! loop of n steps costs O(n).

use core::fmt;

use crate::shape::{self, Ints, Shape};
use crate::{Budget, CountedVec, ElementType, Error, Pool, Result, Tensor, ensure, invalid};

/// A shape that may leave sizes open, as -1, or its rank as well.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartialShape(Option<Ints>);

impl PartialShape {
    /// The shape with these sizes, where -1 is open.
    pub fn new(sizes: Ints) -> Result<Self> {
        sizes
            .iter()
            .filter(|&&size| size != -1)
            .try_for_each(|&size| shape::size(size).map(drop))?;
        Ok(Self(Some(sizes)))
    }

    /// Reads a vector of sizes, or the scalar -1 for an open rank.
    pub fn from_tensor(sizes: &Tensor) -> Result<Self> {
        match (sizes.shape(), sizes.ints()?) {
            ([], open) if open[..] == [-1] => Ok(Self(None)),
            ([_], sizes) => Self::new(sizes),
            _ => Err(invalid!("an element shape must be a vector or the scalar -1, not {sizes}")),
        }
    }

    /// The sizes, unless the rank is open.
    pub fn sizes(&self) -> Option<&[i64]> {
        self.0.as_deref()
    }

    /// The shape, if nothing is open.
    pub fn complete(&self) -> Option<Shape> {
        self.sizes()?.iter().map(|&size| usize::try_from(size).ok()).collect()
    }

    /// What both say together.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let (Some(own), Some(others)) = (self.sizes(), other.sizes()) else {
            return Ok(Self(self.0.clone().or_else(|| other.0.clone())));
        };
        let pairs = || own.iter().zip(others);
        let agree = pairs().all(|(&own, &other)| own == other || own.min(other) == -1);
        ensure!(own.len() == others.len() && agree, "element shapes {self} and {other} disagree");
        Ok(Self(Some(pairs().map(|(&own, &other)| own.max(other)).collect())))
    }
}

impl From<&[usize]> for PartialShape {
    fn from(shape: &[usize]) -> Self {
        Self(Some(shape.iter().map(|&size| size as i64).collect()))
    }
}

impl fmt::Display for PartialShape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.sizes() {
            Some(sizes) => write!(f, "{sizes:?}"),
            None => f.write_str("[...]"),
        }
    }
}

/// Tensors of one type. An item that was never set reads as zeros.
pub struct TensorList {
    element: ElementType,
    item_shape: PartialShape,
    items: CountedVec<Option<Tensor>>,
}

impl TensorList {
    /// A list of `len` items that are not set.
    pub fn new(
        element: ElementType,
        item_shape: PartialShape,
        len: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let mut list = Self { element, item_shape, items: CountedVec::new(budget) };
        list.resize(len).map(|()| list)
    }

    /// A list of the slices of a tensor along its first axis.
    pub fn unstack(tensor: &Tensor, item_shape: PartialShape, pool: &mut Pool) -> Result<Self> {
        let Some((&len, shape)) = tensor.shape().split_first() else {
            return Err(invalid!("a scalar cannot become a list"));
        };
        item_shape.merge(&shape.into())?;
        let mut list = Self::new(tensor.element(), item_shape, len, pool.budget())?;
        for (position, item) in list.items.iter_mut().enumerate() {
            *item = Some(slice(tensor, position, shape, pool)?);
        }
        Ok(list)
    }

    /// The list in a variant.
    pub fn of(variant: &Tensor) -> Result<&Self> {
        variant.object().ok_or_else(|| invalid!("expected a tensor list, not {variant}"))
    }

    /// The list in a variant, to change. If others hold it too, `variant` becomes a copy first.
    pub fn edit<'a>(variant: &'a mut Tensor, budget: &Budget) -> Result<&'a mut Self> {
        if variant.object_mut::<Self>().is_none() {
            let shared = Self::of(variant)?;
            let mut copy = shared.blank(budget)?;
            copy.items.clone_from_slice(&shared.items);
            *variant = copy.into();
        }
        Ok(variant.object_mut().expect("the copy has one owner"))
    }

    /// A list like this one, with no item set.
    pub fn blank(&self, budget: &Budget) -> Result<Self> {
        Self::new(self.element, self.item_shape.clone(), self.items.len(), budget)
    }

    /// The type of its items' elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// What every item's shape must agree with.
    pub fn item_shape(&self) -> &PartialShape {
        &self.item_shape
    }

    /// The items; `None` where not set.
    pub fn items(&self) -> &[Option<Tensor>] {
        &self.items
    }

    /// Checks an index from a model.
    pub fn position(&self, index: impl Into<i64>) -> Result<usize> {
        let (index, len) = (index.into(), self.items.len());
        (usize::try_from(index).ok().filter(|&position| position < len))
            .ok_or_else(|| invalid!("index {index} is out of range for a list of {len}"))
    }

    /// Drops items from the end, or adds ones that are not set.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        ensure!(len <= shape::MAX_ELEMENTS, "a list cannot have {len} items");
        self.items.resize(len, None)
    }

    /// Sets an item, growing the list if it is too short, and gives back the old one.
    pub fn set(&mut self, position: usize, item: Tensor) -> Result<Option<Tensor>> {
        ensure!(item.element() == self.element, "a list of {} cannot hold {item}", self.element);
        self.item_shape.merge(&item.shape().into())?;
        self.resize(self.items.len().max(position.saturating_add(1)))?;
        Ok(self.items[position].replace(item))
    }

    /// The item at this index. `hint` helps to tell the shape of one that is not set.
    pub fn get(&self, index: i64, hint: &PartialShape, budget: &Budget) -> Result<Tensor> {
        match &self.items[self.position(index)?] {
            Some(item) => Ok(item.clone()),
            None => Tensor::zeros(self.element, &self.common_shape(hint, self.items())?, budget),
        }
    }

    /// Some of the list's items, which must have one shape, along a new first axis.
    pub fn stack<'a>(
        &self,
        items: impl IntoIterator<Item = &'a Option<Tensor>, IntoIter: Clone>,
        hint: &PartialShape,
        pool: &mut Pool,
    ) -> Result<Tensor> {
        let items = items.into_iter();
        let mut shape = self.common_shape(hint, items.clone())?;
        if let Some(odd) = items.clone().flatten().find(|item| *item.shape() != shape[..]) {
            return Err(invalid!("{odd} cannot be stacked with items of shape {:?}", &shape[..]));
        }
        let item_count = shape::element_count(&shape)?;
        shape.insert(0, items.clone().count());
        if self.element == ElementType::String {
            let strings = items.flat_map(|item| {
                let strings = item.as_ref().and_then(|item| item.strings().ok());
                (0..item_count).map(move |at| strings.and_then(|all| all.get(at)).unwrap_or(b""))
            });
            return Tensor::from_strings(&shape, strings, pool.budget());
        }
        let item_len = item_count.saturating_mul(whole_size(self.element)?);
        let mut stacked = pool.take(self.element, &shape)?;
        for (part, item) in stacked.bytes_mut()?.chunks_exact_mut(item_len.max(1)).zip(items) {
            match item {
                Some(item) => part.copy_from_slice(item.bytes()),
                None => part.fill(0),
            }
        }
        Ok(stacked)
    }

    /// Looks at the items only while something is open.
    fn common_shape<'a>(
        &self,
        hint: &PartialShape,
        items: impl IntoIterator<Item = &'a Option<Tensor>>,
    ) -> Result<Shape> {
        let mut shape = self.item_shape.merge(hint)?;
        if shape.complete().is_none() {
            for item in items.into_iter().flatten() {
                shape = shape.merge(&item.shape().into())?;
            }
        }
        shape
            .complete()
            .ok_or_else(|| invalid!("no item is set, and element shape {shape} is open"))
    }
}

impl From<TensorList> for Tensor {
    fn from(list: TensorList) -> Self {
        Self::from_object(list)
    }
}

impl Drop for TensorList {
    /// A loop can nest lists deeper than the stack goes, so inner lists are emptied from here.
    fn drop(&mut self) {
        if self.element != ElementType::Variant {
            return;
        }
        let mut pending = self.items.take();
        while let Some(mut item) = pending.pop() {
            if let Some(inner) = item.as_mut().and_then(Tensor::object_mut::<Self>) {
                pending.append(&mut inner.items.take());
            }
        }
    }
}

/// The part of `tensor` at this position along its first axis.
fn slice(tensor: &Tensor, position: usize, shape: &[usize], pool: &mut Pool) -> Result<Tensor> {
    let count: usize = shape.iter().product();
    if let Ok(strings) = tensor.strings() {
        let part = (position * count..).take(count).filter_map(|at| strings.get(at));
        return Tensor::from_strings(shape, part, pool.budget());
    }
    let len = count * whole_size(tensor.element())?;
    let mut part = pool.take(tensor.element(), shape)?;
    part.bytes_mut()?.copy_from_slice(&tensor.bytes()[position * len..][..len]);
    Ok(part)
}

fn whole_size(element: ElementType) -> Result<usize> {
    Some(element.size()).filter(|&size| size > 0).ok_or_else(|| Error::unsupported_type(element))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn list_of(element: ElementType, len: usize, budget: &Budget) -> Result<TensorList> {
        TensorList::new(element, PartialShape::default(), len, budget)
    }

    #[test]
    fn only_a_shared_list_is_copied() {
        let budget = Budget::default();
        let mut variant = Tensor::from(list_of(ElementType::I32, 2, &budget).unwrap());
        let address = |variant: &Tensor| TensorList::of(variant).unwrap().items().as_ptr();
        let first = address(&variant);
        TensorList::edit(&mut variant, &budget).unwrap();
        assert_eq!(address(&variant), first);

        let (before, item) = (variant.clone(), Tensor::from_slice(&[], &[7], &budget).unwrap());
        TensorList::edit(&mut variant, &budget).unwrap().set(1, item).unwrap();
        assert!(TensorList::of(&before).unwrap().items()[1].is_none());
        assert!(TensorList::of(&variant).unwrap().items()[1].is_some());
    }

    #[test]
    fn length_counts_against_the_budget() {
        let budget = Budget::new(1 << 16);
        let mut list = list_of(ElementType::F32, 100, &budget).unwrap();
        assert_eq!(list.resize(1 << 16).unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert!(budget.used() > 0);
        drop(list);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn deeply_nested_lists_drop_without_recursion() {
        let budget = Budget::default();
        let mut nest = Tensor::from(list_of(ElementType::Variant, 0, &budget).unwrap());
        for _ in 0..100_000 {
            let mut outer = list_of(ElementType::Variant, 2, &budget).unwrap();
            outer.set(0, nest.clone()).unwrap();
            outer.set(1, nest).unwrap();
            nest = outer.into();
        }
        drop(nest);
        assert_eq!(budget.used(), 0);
    }
}
