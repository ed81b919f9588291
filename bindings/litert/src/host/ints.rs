//! LiteRT's arrays of integers: a length, and then the items.

use std::ffi::c_int;
use std::slice;

use flexlite_bindings::abi::TfLiteIntArray;

/// An array to show to LiteRT.
pub struct Ints(Vec<c_int>);

impl Ints {
    pub fn new(items: impl Iterator<Item = usize>) -> Self {
        let mut words = Vec::from_iter([0].into_iter().chain(items).map(|item| item as c_int));
        words[0] = (words.len() - 1) as c_int;
        Self(words)
    }

    pub fn as_ptr(&mut self) -> *mut TfLiteIntArray {
        self.0.as_mut_ptr().cast()
    }

    /// A copy for LiteRT to keep and to free, or null if there is no memory.
    pub fn give_away(self) -> *mut TfLiteIntArray {
        // SAFETY: the new memory has room for all the words.
        unsafe {
            let copy = libc::malloc(size_of_val(&self.0[..])).cast::<c_int>();
            if !copy.is_null() {
                copy.copy_from_nonoverlapping(self.0.as_ptr(), self.0.len());
            }
            copy.cast()
        }
    }
}

/// # Safety
/// The array must be null, or stay as it is while the items are in use.
pub unsafe fn items<'a>(array: *const TfLiteIntArray) -> &'a [c_int] {
    if array.is_null() {
        return &[];
    }
    // SAFETY: so many items follow the length.
    unsafe { slice::from_raw_parts(array.cast::<c_int>().add(1), (*array).size.max(0) as usize) }
}
