//! A tensor as C sees it.
//!
//! Programs keep a tensor's data pointer from one invoke to the next, and write through it at any time.
//! The runtime's tensors move, and may be shared with a variable. So C's have memory of their own.

use std::ptr::{self, null_mut};

use flexlite::runtime::Buffer;
use flexlite::{Budget, ElementType, Result};
use flexlite_bindings::abi::{
    self, TfLiteAffineQuantization, TfLiteQuantizationParams, TfLiteTensor,
};
use flexlite_bindings::{Details, Kind};

use crate::report::Reporter;

/// It must not move, since its first field points at the others.
#[repr(C)]
pub struct Mirror {
    pub tensor: TfLiteTensor,
    pub reporter: Reporter,
    pub kind: Kind,
    pub element: ElementType,
    budget: Budget,
    data: Option<Buffer>,
    /// These are TFLite's arrays: a length, and then that many values.
    dims: Vec<i32>,
    dims_signature: Vec<i32>,
    scales: Vec<i32>,
    zero_points: Vec<i32>,
    affine: TfLiteAffineQuantization,
}

impl Mirror {
    /// A tensor with no data. It borrows its name from `details`, which must outlive it.
    pub fn new(details: &Details, budget: Budget, reporter: Reporter) -> *mut Self {
        let (scale, zero_point) = details.affine();
        let mut mirror = Self {
            tensor: TfLiteTensor {
                element: abi::type_code(details.element),
                params: TfLiteQuantizationParams { scale, zero_point },
                allocation_type: match details.kind {
                    Kind::Constant(_) => abi::MMAP_RO,
                    Kind::Variable => abi::ARENA_RW_PERSISTENT,
                    _ if details.element == ElementType::String => abi::DYNAMIC,
                    _ => abi::ARENA_RW,
                },
                name: details.name.as_ptr(),
                buffer_handle: -1,
                is_variable: details.kind == Kind::Variable,
                // SAFETY: it has only numbers, flags and pointers.
                ..unsafe { std::mem::zeroed() }
            },
            reporter,
            kind: details.kind.clone(),
            element: details.element,
            budget,
            data: None,
            dims: Vec::new(),
            dims_signature: array(details.shape_signature.iter().copied()),
            scales: array(details.scales.iter().map(|scale| scale.to_bits().cast_signed())),
            zero_points: array(details.zero_points.iter().copied()),
            affine: TfLiteAffineQuantization {
                scale: null_mut(),
                zero_point: null_mut(),
                quantized_dimension: details.quantized_axis,
            },
        };
        mirror.tensor.dims_signature = mirror.dims_signature.as_ptr().cast();
        mirror.affine.scale = mirror.scales.as_mut_ptr().cast();
        mirror.affine.zero_point = mirror.zero_points.as_mut_ptr().cast();
        mirror.forget(&details.shape);
        let mirror = Box::into_raw(Box::new(mirror));
        if !details.scales.is_empty() {
            // SAFETY: it was just made.
            unsafe {
                let params = (&raw mut (*mirror).affine).cast();
                (*mirror).tensor.quantization = abi::TfLiteQuantization { kind: 1, params };
            }
        }
        mirror
    }

    pub fn dims(&self) -> &[i32] {
        &self.dims[1..]
    }

    pub fn data(&self) -> Option<&[u8]> {
        self.data.as_deref()
    }

    /// Takes a shape for which there is no data yet.
    pub fn forget(&mut self, dims: &[i32]) {
        self.set_dims(dims.iter().copied());
        let count = dims.iter().fold(1usize, |count, &size| count.saturating_mul(size as usize));
        self.tensor.bytes = count.saturating_mul(self.element.bits()).div_ceil(8);
        (self.data, self.tensor.data) = (None, null_mut());
    }

    pub fn set_dims(&mut self, dims: impl ExactSizeIterator<Item = i32> + Clone) {
        if self.dims.is_empty() || !dims.clone().eq(self.dims().iter().copied()) {
            self.dims = array(dims);
            self.tensor.dims = self.dims.as_mut_ptr().cast();
        }
    }

    /// Copies these bytes in, which may be its own. The data moves only if its length changes.
    ///
    /// # Safety
    /// `bytes` can be read.
    pub unsafe fn set_data(&mut self, bytes: *const [u8]) -> Result<()> {
        let mut data = match self.data.take_if(|data| data.len() == bytes.len()) {
            Some(data) => data,
            None => self.budget.allocate(bytes.len() as u64)?,
        };
        // SAFETY: both have this length.
        unsafe { ptr::copy(bytes.cast(), data.as_mut_ptr(), bytes.len()) };
        (self.tensor.data, self.tensor.bytes) = (data.as_mut_ptr().cast(), data.len());
        self.data = Some(data);
        Ok(())
    }
}

fn array(values: impl ExactSizeIterator<Item = i32>) -> Vec<i32> {
    [values.len() as i32].into_iter().chain(values).collect()
}
