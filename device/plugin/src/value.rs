//! What a `TF_Tensor` is.

use std::ffi::{c_int, c_void};
use std::{cell::UnsafeCell, ptr, slice, sync::Arc};

use flexlite_device::tensorflow::DataType;
use flexlite_runtime::executor::ALIGNMENT;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Budget, ElementType, Pool, Result, Tensor, invalid};

use crate::memory::Allocation;

/// A type as the plugin names it, and as it is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub number: DataType,
    pub element: ElementType,
}

impl Type {
    pub fn new(number: DataType) -> Result<Self> {
        Ok(Self { number, element: number.element()? })
    }

    /// The bytes of one element, as the plugin sees it.
    pub fn size(self) -> usize {
        if self.element == ElementType::String { size_of::<TString>() } else { self.element.size() }
    }

    pub fn bytes_for(self, shape: &[usize]) -> Result<u64> {
        Ok(shape::element_count(shape)? as u64 * self.size() as u64)
    }
}

/// A tensor whose clones share the data. The data has at least the bytes that the shape needs.
pub struct Value {
    pub of: Type,
    pub shape: Shape,
    pub data: Data,
}

impl Clone for Value {
    /// A shape's own `clone` goes size by size.
    fn clone(&self) -> Self {
        Self { of: self.of, shape: Shape::from_slice(&self.shape), data: self.data.clone() }
    }
}

#[derive(Clone)]
pub enum Data {
    Host(Tensor),
    Device(Arc<Allocation>),
    Strings(Arc<Strings>),
    Lent(Arc<Lent>),
}

impl Value {
    /// A host tensor as a kernel expects it.
    pub fn on_host(number: Type, tensor: Tensor, pool: &mut Pool) -> Result<Self> {
        let shape = Shape::from_slice(tensor.shape());
        let data = if number.element == ElementType::String {
            Data::Strings(Strings::viewing(tensor, pool.budget())?)
        } else if tensor.bytes().as_ptr().addr().is_multiple_of(ALIGNMENT) {
            Data::Host(tensor)
        } else {
            Data::Host(copy(number.element, &shape, tensor.bytes(), pool)?)
        };
        Ok(Self { of: number, shape, data })
    }

    /// A host tensor with stale contents, or of empty strings.
    pub fn allocate(of: Type, shape: Shape, pool: &mut Pool) -> Result<Self> {
        let data = match of.element {
            ElementType::String => {
                let count = shape::element_count(&shape)?;
                let mut items = pool.budget().vec(count)?;
                items.resize_with(count, TString::default);
                Data::Strings(Arc::new(Strings { items, _viewed: None }))
            }
            element => Data::Host(pool.take(element, &shape)?),
        };
        Ok(Self { of, shape, data })
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn byte_size(&self) -> usize {
        self.count() * self.of.size()
    }

    /// The kernel writes through this only where the ABI lets it, while the host does not look.
    pub fn pointer(&self) -> *mut c_void {
        match &self.data {
            _ if self.shape.contains(&0) => ptr::null_mut(),
            Data::Host(tensor) => tensor.bytes().as_ptr().cast_mut().cast(),
            Data::Device(allocation) => allocation.base().opaque,
            Data::Strings(strings) => strings.items.as_ptr().cast_mut().cast(),
            Data::Lent(lent) => lent.data,
        }
    }

    pub fn is_unique(&mut self) -> bool {
        match &mut self.data {
            Data::Host(tensor) => tensor.bytes_mut().is_ok(),
            Data::Device(allocation) => Arc::strong_count(allocation) == 1,
            Data::Strings(_) | Data::Lent(_) => false,
        }
    }

    /// The tensor for the runtime, if it is in host memory.
    pub fn into_tensor(self, pool: &mut Pool) -> Result<Tensor> {
        let (element, shape, len) = (self.of.element, &self.shape[..], self.byte_size());
        match self.data {
            Data::Host(tensor) if tensor.element() == element && tensor.shape() == shape => {
                Ok(tensor)
            }
            Data::Host(tensor) => copy(element, shape, &tensor.bytes()[..len], pool),
            Data::Strings(strings) => pool.strings(shape, strings.items.iter().map(TString::bytes)),
            // SAFETY: `TF_NewTensor` was given at least this many bytes.
            Data::Lent(lent) => copy(element, shape, unsafe { items(lent.data.cast(), len) }, pool),
            Data::Device(_) => Err(invalid!("a tensor is not in host memory")),
        }
    }
}

fn copy(element: ElementType, shape: &[usize], bytes: &[u8], pool: &mut Pool) -> Result<Tensor> {
    let mut tensor = pool.take(element, shape)?;
    tensor.bytes_mut()?.copy_from_slice(bytes);
    Ok(tensor)
}

/// An array of the plugin's, which may be null if it is empty.
///
/// # Safety
/// A pointer that is not null is to this many items, for as long as the result is used.
pub unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller has promised it.
    if first.is_null() { &[] } else { unsafe { slice::from_raw_parts(first, count) } }
}

/// The sizes of a tensor's axes, as arguments.
///
/// # Safety
/// As for [`items`].
pub unsafe fn shape_of(sizes: *const i64, rank: c_int) -> Result<Shape> {
    let rank = u8::try_from(rank).map_err(|_| invalid!("a tensor cannot have {rank} axes"))?;
    // SAFETY: the caller has promised it.
    shape::from_ints(unsafe { items(sizes, rank.into()) }.iter().copied())
}

/// Memory of the plugin's, from `TF_NewTensor`.
pub struct Lent {
    pub data: *mut c_void,
    pub len: usize,
    pub release: Option<unsafe extern "C" fn(*mut c_void, usize, *mut c_void)>,
    pub argument: *mut c_void,
}

// SAFETY: the ABI lets any thread use and release a tensor.
unsafe impl Send for Lent {}
// SAFETY: as above.
unsafe impl Sync for Lent {}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: these are the arguments that the plugin asked for.
            unsafe { release(self.data, self.len, self.argument) };
        }
    }
}

/// The elements of a string tensor.
pub struct Strings {
    items: Vec<TString>,
    _viewed: Option<Tensor>,
}

impl Strings {
    fn viewing(tensor: Tensor, budget: &Budget) -> Result<Arc<Self>> {
        let mut items = budget.vec(tensor.count())?;
        for string in tensor.strings()?.iter() {
            let mut words = [0; WORDS];
            words[..2]
                .copy_from_slice(&[string.len() << 2 | VIEW, string.as_ptr().expose_provenance()]);
            items.push(TString(words.into()));
        }
        Ok(Arc::new(Self { items, _viewed: Some(tensor) }))
    }
}

const WORDS: usize = 24 / size_of::<usize>();
const SMALL: usize = 0;
const LARGE: usize = 1;
const OFFSET: usize = 2;
const VIEW: usize = 3;

/// A `TF_TString`. Its first two bits give its form, and the bits after them its length.
#[derive(Default)]
#[repr(transparent)]
struct TString(UnsafeCell<[usize; WORDS]>);

// SAFETY: only the kernel that allocated a string writes it, and the host reads it after that.
unsafe impl Sync for TString {}

impl TString {
    fn bytes(&self) -> &[u8] {
        let own = self.0.get().cast::<u8>().cast_const();
        // SAFETY: the plugin keeps a string in one of these forms.
        unsafe {
            let words = *self.0.get();
            match words[0] & 3 {
                SMALL => items(own.add(1), usize::from(*own >> 2).min(22)),
                LARGE => items(ptr::with_exposed_provenance(words[2]), words[0] >> 2),
                OFFSET => {
                    let [len, offset] = *own.cast::<[u32; 2]>();
                    items(own.wrapping_add(offset as usize), len as usize >> 2)
                }
                _ => items(ptr::with_exposed_provenance(words[1]), words[0] >> 2),
            }
        }
    }
}

impl Drop for TString {
    fn drop(&mut self) {
        let words = *self.0.get_mut();
        if words[0] & 3 == LARGE {
            // SAFETY: a large string owns a block from `malloc`.
            unsafe { libc::free(ptr::with_exposed_provenance_mut(words[2])) };
        }
    }
}
