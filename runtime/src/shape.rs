//! Shapes, and the checks on them that many ops share.

use smallvec::SmallVec;

use crate::{Result, ensure, invalid};

/// The sizes of a tensor's axes, outermost first. Common ranks need no heap.
pub type Shape = SmallVec<[usize; 6]>;

/// A short list of integers read from a tensor or from an op's options.
pub type Ints = SmallVec<[i64; 8]>;

/// The most elements in one tensor, as in TFLite.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

/// The most axes of one tensor, as in TensorFlow. Ops may do work for each axis and each operand.
pub const MAX_RANK: usize = 254;

/// The number of elements. Sizes other than 0 must keep to [`MAX_ELEMENTS`] together, so that the
/// product of any of a tensor's sizes fits in an `i32`, even if the tensor is empty.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "{} axes are over the limit of {MAX_RANK}", shape.len());
    count_of_any_rank(shape)
}

/// [`element_count`] for a view, which may split each of a tensor's axes.
#[inline]
pub(crate) fn count_of_any_rank(shape: &[usize]) -> Result<usize> {
    let count = (shape.iter())
        .try_fold(1usize, |count, &size| count.checked_mul(size.max(1)))
        .filter(|&count| count <= MAX_ELEMENTS)
        .ok_or_else(|| invalid!("shape {shape:?} has over {MAX_ELEMENTS} elements"))?;
    Ok(if shape.contains(&0) { 0 } else { count })
}

/// A size or a count that came from a model.
pub fn size(value: impl Into<i64>) -> Result<usize> {
    let value = value.into();
    (usize::try_from(value).ok().filter(|&size| size <= MAX_ELEMENTS))
        .ok_or_else(|| invalid!("size {value} is not between 0 and {MAX_ELEMENTS}"))
}

/// A shape that came from a model.
pub fn from_ints<T: Into<i64>>(sizes: impl IntoIterator<Item = T>) -> Result<Shape> {
    sizes.into_iter().map(size).collect()
}

/// The position of an axis, which counts from the end if negative.
pub fn axis(axis: impl Into<i64>, rank: usize) -> Result<usize> {
    let axis = axis.into();
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    (usize::try_from(position).ok().filter(|&position| position < rank))
        .ok_or_else(|| invalid!("axis {axis} is out of range for rank {rank}"))
}

/// The distance in elements between neighbours along each axis of a dense tensor.
pub fn strides(shape: &[usize]) -> Shape {
    let mut strides = Shape::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

/// The shape that two shapes broadcast to, by numpy's rules.
pub fn broadcast(left: &[usize], right: &[usize]) -> Result<Shape> {
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut shape = Shape::from_slice(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            return Err(invalid!("shapes {left:?} and {right:?} do not broadcast"));
        }
    }
    Ok(shape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn huge_shapes_are_refused_even_when_empty() {
        assert_eq!(element_count(&[]), Ok(1));
        assert_eq!(element_count(&[3, 0, 5]), Ok(0));
        assert!(element_count(&[1 << 16, 1 << 15]).is_err());
        assert!(element_count(&[0, 1 << 30, 1 << 30, 1 << 30]).is_err());
        assert_eq!(element_count(&[1; MAX_RANK]), Ok(1));
        assert!(element_count(&[1; MAX_RANK + 1]).is_err());
    }

    #[test]
    fn axes_count_from_either_end() {
        let found = [-4, -3, -1, 0, 2, 3].map(|given| axis(given, 3).ok());
        assert_eq!(found, [None, Some(0), Some(2), Some(0), Some(2), None]);
    }

    #[test]
    fn shapes_broadcast_as_in_numpy() {
        assert_eq!(broadcast(&[4, 1], &[2, 1, 0]).unwrap()[..], [2, 4, 0]);
        assert!(broadcast(&[2], &[3]).is_err());
    }
}
