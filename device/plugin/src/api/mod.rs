//! The `TF_*` functions. They are not exported from here: `c/exports.c` has the names, and passes
//! each call on. A reference or a box stands for the pointer that the header has in its place.
//!
//! Every `unsafe` function here asks of its caller what the header does, and no more.
#![allow(non_snake_case, improper_ctypes_definitions, reason = "C sees only opaque pointers")]

/// Lists a module's functions by name.
macro_rules! listed {
    ($($name:ident)*) => {
        pub const ALL: &[(&str, *const std::ffi::c_void)] = &[$((stringify!($name), $name as _)),*];
    };
}

mod attributes;
mod basics;
mod compute;
mod graph;
mod registration;
mod spare;
mod tensors;

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use flexlite_runtime::{Result, ensure};

pub use self::basics::Buffer;
use crate::status::{Status, Text};

/// The function of this name, or null.
pub extern "C" fn find(name: Text) -> *const c_void {
    let groups =
        [attributes::ALL, basics::ALL, compute::ALL, graph::ALL, registration::ALL, tensors::ALL];
    let name = name.get();
    groups.into_iter().flatten().find(|row| row.0 == name).map(|row| row.1).unwrap_or_default()
}

/// The status that a function sets.
type Outcome<'a> = Option<&'a mut Status>;

/// Sets the status, and gives the value, or after an error zero.
#[inline]
fn answer<T: Default>(status: Outcome, result: Result<T>) -> T {
    if let Some(status) = status {
        *status = result.as_ref().err().map(Status::from).unwrap_or_default();
    }
    result.unwrap_or_default()
}

/// Where a function puts its results: in memory that may hold anything.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(&self, value: T) {
        self.fill([value], 1);
    }

    /// `room` is what the plugin said that the array has.
    fn fill(&self, values: impl IntoIterator<Item = T>, room: usize) {
        for (position, value) in values.into_iter().take(room).enumerate() {
            if !self.0.is_null() {
                // SAFETY: an `Out` is an argument that the ABI says has room for this many.
                unsafe { self.0.add(position).write(value) };
            }
        }
    }
}

fn count(stated: c_int) -> usize {
    stated.max(0) as usize
}

/// Copies strings end to end into the plugin's storage, and points at each.
fn give_strings(
    strings: &[&[u8]],
    (starts, lengths, room): (Out<*mut c_char>, Out<usize>, c_int),
    (storage, size): (Out<u8>, usize),
) -> Result<()> {
    let strings = &strings[..strings.len().min(count(room))];
    let needed: usize = strings.iter().map(|string| string.len()).sum();
    ensure!(needed <= size, "the strings take {needed} bytes, but the storage has {size}");
    storage.fill(strings.concat(), size);
    lengths.fill(strings.iter().map(|string| string.len()), strings.len());
    let mut next = storage.0.cast::<c_char>();
    let start = |string: &&[u8]| {
        let end = next.wrapping_add(string.len());
        std::mem::replace(&mut next, end)
    };
    starts.fill(strings.iter().map(start), strings.len());
    Ok(())
}

fn view(text: &std::ffi::CStr) -> flexlite_plugin_abi::TF_StringView {
    flexlite_plugin_abi::TF_StringView { data: ptr::from_ref(text).cast(), len: text.count_bytes() }
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;

    use super::*;

    #[test]
    fn every_exported_function_is_here() {
        let list = include_str!("../../c/functions.inc");
        let names = list.lines().skip(1).map(|line| {
            let before = line.split_once(", (").unwrap().0;
            CString::new(before.rsplit([' ', '(']).next().unwrap()).unwrap()
        });
        // SAFETY: the string outlives the call.
        let is_missing = |name: &CString| find(unsafe { Text::new(name.as_ptr()) }).is_null();
        assert_eq!(Vec::from_iter(names.filter(is_missing)), Vec::<CString>::new());
    }
}
