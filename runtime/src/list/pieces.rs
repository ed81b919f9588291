//! Cuts tensors of any type along their first axis, and puts the pieces together again.

use super::{Bundle, PartialShape};
use crate::shape::{self, Shape};
use crate::{ElementType, Error, Pool, Result, Tensor, ensure, invalid};

/// The size of a tensor's first axis, and the shape of each row.
pub fn rows(tensor: &Tensor) -> Result<(usize, &[usize])> {
    let (&count, row) = (tensor.shape().split_first())
        .ok_or_else(|| invalid!("the scalar {tensor} has no first axis"))?;
    Ok((count, row))
}

/// A tensor of this shape, with the elements of `tensor` from row `first` on. They must all exist.
pub fn cut(tensor: &Tensor, first: usize, shape: &[usize], pool: &mut Pool) -> Result<Tensor> {
    let start = first * rows(tensor)?.1.iter().product::<usize>();
    let count: usize = shape.iter().product();
    match tensor.element() {
        ElementType::String => {
            let strings = tensor.strings()?;
            let part = (start..start + count).filter_map(|at| strings.get(at));
            Tensor::from_strings(shape, part, pool.budget())
        }
        ElementType::Variant => {
            Bundle::batch(shape, (start..start + count).map(|at| Bundle::at(tensor, at)), pool)
        }
        element => {
            let size = whole_size(element)?;
            let mut part = pool.take(element, shape)?;
            part.bytes_mut()?.copy_from_slice(&tensor.bytes()[start * size..][..count * size]);
            Ok(part)
        }
    }
}

/// Items of one shape along a new first axis. One that is not set gives zeros.
pub fn stack<'a>(
    element: ElementType,
    item_shape: &PartialShape,
    items: impl Iterator<Item = Option<&'a Tensor>> + Clone,
    pool: &mut Pool,
) -> Result<Tensor> {
    let mut shape = item_shape.settle(items.clone().flatten().map(Tensor::shape))?;
    if let Some(odd) = items.clone().flatten().find(|item| !item.shape().iter().eq(&shape)) {
        return Err(invalid!("{odd} cannot be stacked with items of shape {:?}", &shape[..]));
    }
    let count = shape::element_count(&shape)?;
    shape.insert(0, items.clone().count());
    join(element, &shape, items.map(|item| (item, count)), pool)
}

/// Items one after another along their first axis, whose sizes `lengths` has.
pub fn concatenate<'a>(
    element: ElementType,
    row_shape: &PartialShape,
    items: impl Iterator<Item = Option<&'a Tensor>> + Clone,
    lengths: &[i64],
    pool: &mut Pool,
) -> Result<Tensor> {
    items.clone().flatten().try_for_each(|item| row_shape.admit(rows(item)?.1))?;
    let mut shape = row_shape.settle(items.clone().flatten().map(|item| &item.shape()[1..]))?;
    let row = shape::element_count(&shape)?;
    shape.insert(0, total(lengths)?);
    let counts = lengths.iter().map(|&length| length as usize * row);
    join(element, &shape, items.zip(counts), pool)
}

/// Gives `accept` the pieces of a tensor that have these lengths along its first axis.
pub fn split(
    tensor: &Tensor,
    lengths: &Tensor,
    pool: &mut Pool,
    mut accept: impl FnMut(usize, Tensor, &mut Pool) -> Result<()>,
) -> Result<()> {
    ensure!(lengths.shape().len() == 1, "the lengths must be a vector, not {lengths}");
    let (lengths, mut shape, mut first) = (lengths.as_slice()?, Shape::from(tensor.shape()), 0);
    let total = total(lengths)?;
    ensure!(total == rows(tensor)?.0, "lengths that sum to {total} do not split {tensor}");
    for (position, &length) in lengths.iter().enumerate() {
        shape[0] = length as usize;
        accept(position, cut(tensor, first, &shape, pool)?, pool)?;
        first += shape[0];
    }
    Ok(())
}

fn total(lengths: &[i64]) -> Result<usize> {
    lengths.iter().try_fold(0, |sum, &length| shape::size(sum as i64 + shape::size(length)? as i64))
}

/// Each part comes with its number of elements, and together they fill the shape.
fn join<'a>(
    element: ElementType,
    shape: &[usize],
    parts: impl Iterator<Item = (Option<&'a Tensor>, usize)> + Clone,
    pool: &mut Pool,
) -> Result<Tensor> {
    shape::element_count(shape)?;
    let places = parts.clone().flat_map(|(part, count)| (0..count).map(move |at| (part, at)));
    match element {
        ElementType::String => {
            let strings = places.map(|(part, at)| {
                part.and_then(|part| part.strings().ok()?.get(at)).unwrap_or_default()
            });
            Tensor::from_strings(shape, strings, pool.budget())
        }
        ElementType::Variant => {
            Bundle::batch(shape, places.map(|(part, at)| Bundle::at(part?, at)), pool)
        }
        _ => {
            let (size, mut whole) = (whole_size(element)?, pool.take(element, shape)?);
            let mut rest = whole.bytes_mut()?;
            for (part, count) in parts {
                let place = rest.split_off_mut(..count * size).expect("the parts fill the shape");
                match part {
                    Some(part) => place.copy_from_slice(part.bytes()),
                    None => place.fill(0),
                }
            }
            Ok(whole)
        }
    }
}

fn whole_size(element: ElementType) -> Result<usize> {
    Some(element.size()).filter(|&size| size > 0).ok_or_else(|| Error::unsupported_type(element))
}
