//! Checks what C passes in.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::{marker::PhantomData, path::PathBuf, ptr::NonNull};

use flexlite::Result;
use flexlite_bindings::misuse;

/// A C string, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(Option<NonNull<c_char>>, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn get(self, what: &str) -> Result<&'a CStr> {
        // SAFETY: only C makes a `Text`, and the header asks for a string with an end.
        present(self.0, what).map(|start| unsafe { CStr::from_ptr(start.as_ptr()) })
    }

    pub fn path(self) -> Result<PathBuf> {
        Ok(OsStr::from_bytes(self.get("path")?.to_bytes()).into())
    }
}

pub fn present<T>(argument: Option<T>, what: &str) -> Result<T> {
    argument.ok_or_else(|| misuse!("the {what} is null"))
}

/// The item at a position that C gave.
pub fn item<'a, T>(items: &'a [T], position: i32, what: &str) -> Result<&'a T> {
    let found = usize::try_from(position).ok().and_then(|position| items.get(position));
    found.ok_or_else(|| misuse!("there is no {what} {position}; there are {}", items.len()))
}

/// # Safety
/// Unless it is null, `start` points at `len` items that stay as they are for `'a`.
pub unsafe fn slice<'a, T>(
    start: *const T,
    len: impl TryInto<isize>,
    what: &str,
) -> Result<&'a [T]> {
    match len.try_into() {
        Ok(0) => Ok(&[]),
        Ok(len @ 1..) if !start.is_null() => {
            // SAFETY: the caller promises it.
            Ok(unsafe { std::slice::from_raw_parts(start, len as usize) })
        }
        _ => Err(misuse!("the {what} is null, or its length is out of range")),
    }
}
