//! The layout of TFLite's tensors, which C programs and delegates read field by field.
#![allow(missing_docs, reason = "the names are those of TFLite's headers")]

use std::ffi::{c_char, c_int, c_void};

use flexlite::ElementType;

pub type TfLiteStatus = c_int;
pub const OK: TfLiteStatus = 0;
pub const ERROR: TfLiteStatus = 1;
pub const CANCELLED: TfLiteStatus = 8;

pub type TfLiteAllocationType = c_int;
pub const MMAP_RO: TfLiteAllocationType = 1;
pub const ARENA_RW: TfLiteAllocationType = 2;
pub const ARENA_RW_PERSISTENT: TfLiteAllocationType = 3;
pub const DYNAMIC: TfLiteAllocationType = 4;

pub type TfLiteType = c_int;

/// The C interface numbers types in another way than files do.
pub fn type_code(element: ElementType) -> TfLiteType {
    match element {
        ElementType::F32 => 1,
        ElementType::F16 => 10,
        _ if element >= ElementType::F64 => element as TfLiteType + 1,
        _ => element as TfLiteType,
    }
}

/// The inverse of [`type_code`].
pub fn element_type(code: TfLiteType) -> Option<ElementType> {
    ElementType::ALL.iter().copied().find(|&element| type_code(element) == code)
}

/// `size` integers follow it in memory.
#[repr(C)]
pub struct TfLiteIntArray {
    pub size: c_int,
    pub data: [c_int; 0],
}

/// `size` floats follow it in memory.
#[repr(C)]
pub struct TfLiteFloatArray {
    pub size: c_int,
    pub data: [f32; 0],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TfLiteQuantizationParams {
    pub scale: f32,
    pub zero_point: i32,
}

#[repr(C)]
pub struct TfLiteAffineQuantization {
    pub scale: *mut TfLiteFloatArray,
    pub zero_point: *mut TfLiteIntArray,
    pub quantized_dimension: i32,
}

#[repr(C)]
pub struct TfLiteQuantization {
    /// 0 for none, and 1 if `params` is a [`TfLiteAffineQuantization`].
    pub kind: c_int,
    pub params: *mut c_void,
}

#[repr(C)]
pub struct TfLiteTensor {
    pub element: TfLiteType,
    pub data: *mut c_void,
    pub dims: *mut TfLiteIntArray,
    pub params: TfLiteQuantizationParams,
    pub allocation_type: TfLiteAllocationType,
    pub bytes: usize,
    pub allocation: *const c_void,
    pub name: *const c_char,
    pub delegate: *mut c_void,
    pub buffer_handle: c_int,
    pub data_is_stale: bool,
    pub is_variable: bool,
    pub quantization: TfLiteQuantization,
    pub sparsity: *mut c_void,
    pub dims_signature: *const TfLiteIntArray,
}
