//! Tensors as counted handles: what crosses between stages, subgraphs, delegates and callers.

mod pool;
mod strings;
mod values;

use alloc::{boxed::Box, sync};
use core::{any::Any, fmt, ops::Range};

#[cfg(not(target_has_atomic = "ptr"))]
use sync::Arc;
#[cfg(target_has_atomic = "ptr")]
use triomphe::Arc;

pub use self::pool::{Layout, Pool};
pub(crate) use self::pool::{byte_len, class_of};
pub use self::strings::Strings;
use crate::shape::{self, Ints, Shape};
use crate::{Budget, Buffer, Element, ElementType, Error, ErrorKind, Result, ensure};

/// Bytes that tensors can point into without a copy, such as a model file.
pub type SharedBytes = sync::Arc<dyn AsRef<[u8]> + Send + Sync>;

/// An array with a type and a shape. Clones share the data, which only a sole owner may change.
#[derive(Clone)]
pub struct Tensor(Arc<Contents>);

struct Contents {
    element: ElementType,
    shape: Shape,
    data: Data,
}

enum Data {
    /// `shelf` is where a pool keeps it, if the buffer has the size for one.
    Owned {
        buffer: Buffer,
        len: usize,
        shelf: Option<u32>,
    },
    Shared {
        bytes: SharedBytes,
        range: Range<usize>,
    },
    Object(Box<dyn Any + Send + Sync>),
}

impl Tensor {
    fn new(element: ElementType, shape: &[usize], data: Data) -> Self {
        Self(Arc::new(Contents { element, shape: Shape::from_slice(shape), data }))
    }

    fn owning(element: ElementType, shape: &[usize], buffer: Buffer) -> Self {
        let len = buffer.len();
        Self::new(element, shape, Data::Owned { len, shelf: pool::shelf_of(len), buffer })
    }

    /// A tensor of zeros, or of empty strings.
    pub fn zeros(element: ElementType, shape: &[usize], budget: &Budget) -> Result<Self> {
        let count = shape::element_count(shape)?;
        if element == ElementType::String {
            return Self::from_strings(shape, core::iter::repeat_n(b"", count), budget);
        }
        Ok(Self::owning(element, shape, budget.allocate(element.bytes_for(count))?))
    }

    /// A copy of these values.
    pub fn from_slice<T: Element>(shape: &[usize], values: &[T], budget: &Budget) -> Result<Self> {
        Self::from_bytes(T::TYPE, shape, bytemuck::cast_slice(values), budget)
    }

    /// A copy of these bytes, which are laid out as in a model file.
    pub fn from_bytes(
        element: ElementType,
        shape: &[usize],
        bytes: &[u8],
        budget: &Budget,
    ) -> Result<Self> {
        check_layout(element, shape, bytes)?;
        let mut buffer = budget.allocate(bytes.len() as u64)?;
        buffer.copy_from_slice(bytes);
        Ok(Self::owning(element, shape, buffer))
    }

    /// A tensor that points at `range` of `bytes`, or a copy if that is not aligned for its type.
    pub fn sharing(
        element: ElementType,
        shape: &[usize],
        (bytes, range): (&SharedBytes, Range<usize>),
        budget: &Budget,
    ) -> Result<Self> {
        let part = &(**bytes).as_ref()[range.clone()];
        if !part.as_ptr().addr().is_multiple_of(element.size().max(1)) {
            return Self::from_bytes(element, shape, part, budget);
        }
        check_layout(element, shape, part)?;
        Ok(Self::new(element, shape, Data::Shared { bytes: bytes.clone(), range }))
    }

    /// A scalar variant that holds any value, such as a tensor list.
    pub fn from_object(object: impl Any + Send + Sync) -> Self {
        Self::from_shaped_object(&[], object)
    }

    /// A variant of any shape, with one value that stands for all its elements.
    pub fn from_shaped_object(shape: &[usize], object: impl Any + Send + Sync) -> Self {
        Self::new(ElementType::Variant, shape, Data::Object(Box::new(object)))
    }

    /// The type of its elements.
    #[inline]
    pub fn element(&self) -> ElementType {
        self.0.element
    }

    /// The sizes of its axes.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape().iter().product()
    }

    /// The data, laid out as in a model file. A variant has none.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.0.data {
            Data::Owned { buffer, len, .. } => &buffer[..*len],
            Data::Shared { bytes, range } => &(**bytes).as_ref()[range.clone()],
            Data::Object(_) => &[],
        }
    }

    /// The data to change, if this handle is its only owner. See [`Pool::make_unique`].
    #[inline]
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        match Arc::get_mut(&mut self.0) {
            Some(Contents { element: ElementType::String, .. }) => {
                Err(Error::new(ErrorKind::Usage, "strings cannot be changed in place"))
            }
            Some(Contents { data: Data::Owned { buffer, len, .. }, .. }) => Ok(&mut buffer[..*len]),
            _ => Err(Error::new(ErrorKind::Usage, "a shared tensor cannot be changed")),
        }
    }

    /// The elements, if they have this type.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.expect_element(T::TYPE)?;
        Ok(bytemuck::cast_slice(self.bytes()))
    }

    /// The elements to change, if they have this type and this handle is their only owner.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.expect_element(T::TYPE)?;
        self.bytes_mut().map(bytemuck::cast_slice_mut)
    }

    /// The only element.
    pub fn scalar<T: Element>(&self) -> Result<T> {
        match self.as_slice()? {
            &[value] => Ok(value),
            _ => Err(Error::new(ErrorKind::Usage, format_args!("expected one value, not {self}"))),
        }
    }

    /// The elements of a short list of integers, such as a shape or some axes.
    pub fn ints(&self) -> Result<Ints> {
        const MOST: usize = 1 << 16;
        ensure!(self.count() <= MOST, "expected at most {MOST} integers, not {self}");
        crate::with_element!(self.element(), [i32, i64, i16, i8, u8, u16, u32], |T| {
            self.as_slice::<T>()?.iter().map(|&value| num_traits::AsPrimitive::as_(value)).collect()
        })
    }

    /// The value in a variant, if it has this type.
    pub fn object<T: Any>(&self) -> Option<&T> {
        match &self.0.data {
            Data::Object(object) => object.downcast_ref(),
            _ => None,
        }
    }

    /// The value in a variant, to change, if it has this type and this handle is its only owner.
    pub fn object_mut<T: Any>(&mut self) -> Option<&mut T> {
        match &mut Arc::get_mut(&mut self.0)?.data {
            Data::Object(object) => object.downcast_mut(),
            _ => None,
        }
    }

    /// Whether both handles are clones of one.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// This tensor, or a copy if it points into bytes that it would keep alive.
    pub(crate) fn detached(self, budget: &Budget) -> Result<Self> {
        match self.0.data {
            Data::Shared { .. } => {
                Self::from_bytes(self.element(), self.shape(), self.bytes(), budget)
            }
            _ => Ok(self),
        }
    }

    pub(crate) fn is_sole_handle(&self) -> bool {
        #[cfg(not(target_has_atomic = "ptr"))]
        return Arc::strong_count(&self.0) == 1;
        #[cfg(target_has_atomic = "ptr")]
        self.0.is_unique()
    }

    #[inline]
    fn expect_element(&self, element: ElementType) -> Result<()> {
        if self.element() != element {
            let cause = format_args!("expected {element} elements, not {self}");
            return Err(Error::new(ErrorKind::Usage, cause));
        }
        Ok(())
    }
}

fn check_layout(element: ElementType, shape: &[usize], bytes: &[u8]) -> Result<()> {
    let count = shape::element_count(shape)?;
    if element == ElementType::String {
        return strings::check_layout(bytes, count);
    }
    let (needed, given) = (element.bytes_for(count), bytes.len());
    ensure!(needed == given as u64, "{element}{shape:?} takes {needed} bytes, but has {given}");
    Ok(())
}

/// Shows the type and the shape, as in `float32[1, 3]`.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.element(), self.shape())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tensor({self})")
    }
}

#[cfg(test)]
mod tests {
    use alloc::{vec, vec::Vec};

    use super::*;

    #[test]
    fn only_a_sole_owner_changes_data() {
        let mut tensor = Tensor::from_slice(&[2], &[1i32, 2], &Budget::default()).unwrap();
        let other = tensor.clone();
        assert!(tensor.as_mut_slice::<i32>().is_err());
        drop(other);
        assert!(tensor.as_mut_slice::<f32>().is_err());
        tensor.as_mut_slice::<i32>().unwrap()[1] = -7;
        assert_eq!(tensor.ints().unwrap()[..], [1, -7]);
    }

    #[test]
    fn only_a_sole_owner_changes_an_object() {
        let mut list = Tensor::from_object(vec![1]);
        let before = list.clone();
        assert!(list.object_mut::<Vec<i32>>().is_none());
        drop(before);
        list.object_mut::<Vec<i32>>().unwrap().push(2);
        assert_eq!(list.object::<Vec<i32>>().unwrap()[..], [1, 2]);
    }

    #[test]
    fn misaligned_bytes_are_copied() {
        let budget = Budget::default();
        let mut file = budget.allocate(9).unwrap();
        file[1] = 5;
        let file: SharedBytes = sync::Arc::new(file);
        let tensor = Tensor::sharing(ElementType::I32, &[2], (&file, 1..9), &budget).unwrap();
        assert_eq!(tensor.as_slice::<i32>().unwrap(), [5, 0]);
    }
}
