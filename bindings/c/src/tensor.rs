//! The functions of `TfLiteTensor`.

use std::ffi::{CString, c_char, c_void};
use std::{ptr, sync::LazyLock};

use flexlite::{ElementType, Result};
use flexlite_bindings::abi::{self, TfLiteQuantizationParams, TfLiteStatus, TfLiteType};
use flexlite_bindings::{Kind, misuse};

use crate::arguments::{item, present};
use crate::{interpreter::Handle, mirror::Mirror, report::Reporter};

impl Handle for Mirror {
    const NAME: &str = "tensor";

    fn reporter(&self) -> Reporter {
        self.reporter
    }
}

/// Checks a buffer that is to be copied to or from a tensor.
fn check(mirror: &Mirror, buffer: *const u8, size: usize, needed: usize) -> Result<()> {
    match mirror.data() {
        None => Err(misuse!("the tensor has no data yet: allocate tensors, or invoke, first")),
        _ if size != needed => Err(misuse!("the tensor takes {needed} bytes, not {size}")),
        _ if size > 0 && buffer.is_null() => Err(misuse!("the buffer is null")),
        _ => Ok(()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorType(mirror: Option<&Mirror>) -> TfLiteType {
    mirror.map_or(0, |it| it.tensor.element)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorNumDims(mirror: Option<&Mirror>) -> i32 {
    mirror.map_or(-1, |it| it.dims().len() as i32)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorDim(mirror: Option<&Mirror>, axis: i32) -> i32 {
    Handle::value(mirror, |it| item(it.dims(), axis, "axis").copied()).unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorByteSize(mirror: Option<&Mirror>) -> usize {
    mirror.map_or(0, |it| it.tensor.bytes)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorData(mirror: Option<&Mirror>) -> *mut c_void {
    mirror.map_or(ptr::null_mut(), |it| it.tensor.data)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorName(mirror: Option<&Mirror>) -> *const c_char {
    mirror.map_or(ptr::null(), |it| it.tensor.name)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTensorQuantizationParams(mirror: Option<&Mirror>) -> TfLiteQuantizationParams {
    mirror.map(|it| it.tensor.params).unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteTensorCopyFromBuffer(
    mirror: Option<&mut Mirror>,
    buffer: *const u8,
    size: usize,
) -> TfLiteStatus {
    mirror.as_deref().map(Mirror::reporter).unwrap_or_default().status(|| {
        let mirror = present(mirror, Mirror::NAME)?;
        if matches!(mirror.kind, Kind::Constant(_)) {
            return Err(misuse!("a constant cannot be changed"));
        }
        let has_strings = mirror.element == ElementType::String;
        check(mirror, buffer, size, if has_strings { size } else { mirror.tensor.bytes })?;
        // SAFETY: the header asks for `size` bytes, and any pointer serves for none.
        unsafe { mirror.set_data(ptr::slice_from_raw_parts(buffer, size)) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteTensorCopyToBuffer(
    mirror: Option<&Mirror>,
    buffer: *mut u8,
    size: usize,
) -> TfLiteStatus {
    Handle::status(mirror, |it| {
        check(it, buffer, size, it.tensor.bytes)?;
        // SAFETY: the header asks for room for `size` bytes, which is what the tensor has.
        unsafe { ptr::copy(it.tensor.data.cast(), buffer, size) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteTypeGetName(code: TfLiteType) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
        let name =
            |code| abi::element_type(code).map_or("notype", ElementType::name).to_uppercase();
        (0..=ElementType::ALL.len() as TfLiteType)
            .flat_map(|code| CString::new(name(code)))
            .collect()
    });
    NAMES.get(code as usize).map_or(c"Unknown type".as_ptr(), |name| name.as_ptr())
}
