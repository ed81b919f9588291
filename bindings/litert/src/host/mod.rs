//! LiteRT's subgraphs, nodes and tensors, behind safe interfaces.

pub mod abi;
pub mod anchor;
mod editor;
mod ints;
mod loan;
mod node;
mod slot;

use std::ffi::{CStr, c_char};

use flexlite::Result;
use flexlite::runtime::invalid;
use flexlite_bindings::abi::{OK, TfLiteStatus};

use self::abi::TfLiteContext;
pub use self::editor::Editor;
pub use self::loan::Loans;
pub use self::node::{Node, Op};
pub use self::slot::Slot;

/// A subgraph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Context(*mut TfLiteContext);

// SAFETY: an interpreter may move between threads, and only one at a time uses it.
unsafe impl Send for Context {}

impl Context {
    /// # Safety
    /// It, and all that is reached through it, may only be used while LiteRT calls the delegate
    /// for the interpreter that has this context.
    pub unsafe fn new(context: *mut TfLiteContext) -> Self {
        Self(context)
    }

    /// The threads that the interpreter was given.
    pub fn threads(self) -> usize {
        self.raw().recommended_num_threads.max(1) as usize
    }

    pub fn slots(self) -> impl Iterator<Item = Slot> {
        (0..self.raw().tensors_size).filter_map(move |index| Slot::new(self, index))
    }

    pub fn report(self, message: &CStr) {
        // SAFETY: the format takes one C string.
        unsafe { (self.raw().report_error)(self.0, c"%s".as_ptr(), message.as_ptr()) }
    }

    /// The reference must be dropped before LiteRT is called, which may change the context.
    fn raw(&self) -> &TfLiteContext {
        // SAFETY: `new` demands it.
        unsafe { &*self.0 }
    }
}

/// # Safety
/// The pointer must be null, or point to a C string.
pub unsafe fn text(string: *const c_char) -> String {
    // SAFETY: the caller says so.
    let string = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) });
    string.unwrap_or_default().to_string_lossy().into()
}

/// LiteRT has reported the cause by itself.
fn check(status: TfLiteStatus, task: &str) -> Result<()> {
    if status == OK { Ok(()) } else { Err(invalid!("LiteRT failed to {task}")) }
}
