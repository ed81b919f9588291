//! Tensors inside a variant.

use super::TensorList;
use crate::{Budget, CountedVec, ElementType, Pool, Result, Tensor, invalid, shape};

/// Tensors of any types. In a scalar variant they are an optional's components; in a variant of
/// another shape they are its elements, each a scalar variant.
pub struct Bundle(pub CountedVec<Option<Tensor>>);

impl Bundle {
    /// A bundle of no tensors.
    pub fn new(budget: &Budget) -> Self {
        Self(CountedVec::new(budget))
    }

    /// A variant of this shape with these elements.
    pub fn batch<'a>(
        shape: &[usize],
        mut elements: impl Iterator<Item = Option<&'a Tensor>>,
        pool: &mut Pool,
    ) -> Result<Tensor> {
        if shape.is_empty() {
            let only = elements.next().flatten().cloned();
            return only.map_or_else(|| pool.zeros(ElementType::Variant, &[]), Ok);
        }
        let mut bundle = Self::new(pool.budget());
        bundle.0.resize(shape::element_count(shape)?, None)?;
        bundle.0.iter_mut().zip(elements).for_each(|(slot, element)| *slot = element.cloned());
        Ok(Tensor::from_shaped_object(shape, bundle))
    }

    /// The element of a variant at this position, if it is set.
    pub fn at(variant: &Tensor, position: usize) -> Option<&Tensor> {
        match variant.shape() {
            [] => Some(variant),
            _ => variant.object::<Self>()?.0.get(position)?.as_ref(),
        }
    }

    /// That element, to replace or change. If others hold the variant too, it becomes a copy first.
    pub fn edit<'a>(
        variant: &'a mut Tensor,
        position: usize,
        pool: &mut Pool,
    ) -> Result<&'a mut Tensor> {
        if variant.shape().is_empty() {
            return Ok(variant);
        }
        if variant.object_mut::<Self>().is_none() {
            let elements = (0..variant.count()).map(|at| Self::at(variant, at));
            *variant = Self::batch(variant.shape(), elements, pool)?;
        }
        let element =
            variant.object_mut::<Self>().and_then(|all| all.0.get_mut(position)?.as_mut());
        element.ok_or_else(|| invalid!("element {position} of the variant is not set"))
    }
}

impl Drop for Bundle {
    /// A loop can nest variants deeper than the stack goes, so inner ones are emptied from here.
    fn drop(&mut self) {
        let mut pending = self.0.take();
        while let Some(item) = pending.pop() {
            let Some(mut item) = item else { continue };
            if let Some(list) = item.object_mut::<TensorList>() {
                pending.append(&mut list.items.0.take());
            } else if let Some(bundle) = item.object_mut::<Self>() {
                pending.append(&mut bundle.0.take());
            }
        }
    }
}
