//! Reads and writes LiteRT's tensors.

use std::{fmt, ptr, slice};

use flexlite::runtime::shape::{self, Shape};
use flexlite::runtime::{Pool, ensure, invalid, unsupported};
use flexlite::{ElementType, Error, ErrorKind, Result, Tensor};
use flexlite_bindings::abi::{self, ARENA_RW, ARENA_RW_PERSISTENT, DYNAMIC, MMAP_RO, TfLiteTensor};

use super::abi::{CUSTOM, NON_CPU};
use super::ints::{self, Ints};
use super::{Context, check, text};

/// One of LiteRT's tensors. They move in memory, so this is only its place in a subgraph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    context: Context,
    index: usize,
}

impl Slot {
    pub(super) fn new(context: Context, index: usize) -> Option<Self> {
        (index < context.raw().tensors_size).then_some(Self { context, index })
    }

    pub fn index(self) -> usize {
        self.index
    }

    pub fn element(self) -> Result<ElementType> {
        let code = self.raw().element;
        abi::element_type(code).ok_or_else(|| unsupported!("{self} has the unknown type {code}"))
    }

    pub fn has(self, element: ElementType) -> bool {
        self.raw().element == abi::type_code(element)
    }

    /// Whether its data only stands for a value that the delegate holds.
    pub fn is_handle(self) -> bool {
        self.has(ElementType::Variant) || self.has(ElementType::Resource)
    }

    pub fn is_constant(self) -> bool {
        self.raw().allocation_type == MMAP_RO && !self.raw().data.is_null() && !self.is_handle()
    }

    /// Whether it gets its shape and its memory when it is written.
    pub fn is_dynamic(self) -> bool {
        self.raw().allocation_type == DYNAMIC
    }

    pub fn shape(self) -> Result<Shape> {
        shape::from_ints(self.dims().iter().copied())
    }

    pub fn has_shape(self, shape: &[usize]) -> bool {
        self.dims().iter().map(|&size| size as usize).eq(shape.iter().copied())
    }

    /// The shape, if the model leaves no part of it open. A scalar's looks like an unknown one.
    pub fn fixed_shape(self) -> Option<Shape> {
        // SAFETY: it is read at once.
        let is_open = unsafe { ints::items(self.raw().dims_signature) }.contains(&-1);
        self.shape().ok().filter(|shape| !is_open && !shape.is_empty())
    }

    /// The data. It must not be kept while the tensor is written.
    pub fn bytes(&self) -> &[u8] {
        match self.raw() {
            // The data of LiteRT's own lists is a C++ object.
            TfLiteTensor { data, allocation_type: ..=CUSTOM, bytes, .. } if !data.is_null() => {
                // SAFETY: LiteRT has allocated so many.
                unsafe { slice::from_raw_parts(data.cast(), *bytes) }
            }
            _ => &[],
        }
    }

    /// A copy of the value. Strings that were never set are empty.
    pub fn read(self, element: ElementType, pool: &mut Pool) -> Result<Tensor> {
        let (shape, bytes) = (self.shape()?, self.bytes());
        match element {
            ElementType::String if bytes.is_empty() => pool.zeros(element, &shape),
            ElementType::String => Tensor::from_bytes(element, &shape, bytes, pool.budget()),
            _ => {
                let mut value = pool.take(element, &shape)?;
                let bytes = bytes.get(..value.bytes().len());
                let bytes = bytes.ok_or_else(|| invalid!("it has too few bytes for {value}"))?;
                value.bytes_mut()?.copy_from_slice(bytes);
                Ok(value)
            }
        }
    }

    /// Tells LiteRT the shape that it will be written with, or that this depends on data.
    pub fn announce(self, shape: Option<&[usize]>) -> Result<()> {
        match (self.raw().allocation_type, shape) {
            // The memory of another owner cannot grow, but may well fit.
            (DYNAMIC, _) | (CUSTOM | NON_CPU, None) => Ok(()),
            (ARENA_RW | ARENA_RW_PERSISTENT, None) => {
                // SAFETY: memory in an arena is not freed by the tensor.
                let tensor = unsafe { &mut *self.as_ptr() };
                (tensor.allocation_type, tensor.data) = (DYNAMIC, ptr::null_mut());
                Ok(())
            }
            (ARENA_RW | ARENA_RW_PERSISTENT | CUSTOM | NON_CPU, Some(shape)) => {
                if self.has_shape(shape) { Ok(()) } else { self.resize(shape) }
            }
            _ => Err(invalid!("{self} is written, but is a constant")),
        }
    }

    pub fn write(self, shape: &[usize], bytes: &[u8]) -> Result<()> {
        if self.is_dynamic() {
            if !self.has_shape(shape) {
                self.resize(shape)?;
            }
            self.reallocate(bytes.len())?;
        }
        ensure!(
            self.has_shape(shape) && self.bytes().len() == bytes.len(),
            "it has {} bytes for the shape {:?}, but its value has {} for {shape:?}",
            self.bytes().len(),
            self.dims(),
            bytes.len()
        );
        ensure!(self.raw().allocation_type != MMAP_RO, "it is a constant");
        if !bytes.is_empty() {
            // SAFETY: it has so many bytes.
            unsafe { self.raw().data.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }

    pub(super) fn as_ptr(self) -> *mut TfLiteTensor {
        // SAFETY: `new` has checked the index, and a subgraph never loses tensors.
        unsafe { self.context.raw().tensors.add(self.index) }
    }

    /// The reference must be dropped before the tensor is changed, or LiteRT is called.
    pub(super) fn raw(&self) -> &TfLiteTensor {
        // SAFETY: as in `as_ptr`.
        unsafe { &*self.as_ptr() }
    }

    fn dims(&self) -> &[i32] {
        // SAFETY: they last as long as a reference from `raw`.
        unsafe { ints::items(self.raw().dims) }
    }

    fn resize(self, shape: &[usize]) -> Result<()> {
        shape::element_count(shape)?;
        let dims = Ints::new(shape.iter().copied()).give_away();
        if dims.is_null() {
            return Err(no_memory());
        }
        let resize = self.context.raw().resize_tensor;
        // SAFETY: LiteRT takes over the sizes.
        check(unsafe { resize(self.context.0, self.as_ptr(), dims) }, "resize it")
    }

    /// Gives a dynamic tensor this many bytes. LiteRT does not size strings and handles itself, and
    /// its Python package refuses an empty tensor that has memory.
    fn reallocate(self, len: usize) -> Result<()> {
        /// XNNPACK may read this far past the end of its inputs.
        const SLACK: usize = 128;
        // SAFETY: a dynamic tensor owns its data, which is from `malloc`.
        unsafe {
            let tensor = &mut *self.as_ptr();
            if len == 0 || len > tensor.bytes || tensor.data.is_null() {
                libc::free(tensor.data);
                tensor.data = if len == 0 { ptr::null_mut() } else { libc::malloc(len + SLACK) };
            }
            tensor.bytes = if tensor.data.is_null() { 0 } else { len };
            if tensor.bytes == len { Ok(()) } else { Err(no_memory()) }
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: a tensor's name is null or a C string.
        write!(f, "tensor {} ({})", self.index, unsafe { text(self.raw().name) })
    }
}

fn no_memory() -> Error {
    Error::new(ErrorKind::OutOfMemory, "the system has no memory for it")
}
