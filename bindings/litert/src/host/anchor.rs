//! Keeps a value for as long as an interpreter lives.
//!
//! A delegate may serve many interpreters, and a resize may free all its nodes, so neither can hold
//! a model's variables. But an interpreter frees the buffer handles of its tensors when it ends. So
//! the value hangs on a tensor that is added to the first subgraph, and that no node uses.

use std::any::Any;
use std::ffi::{CStr, c_int};
use std::sync::Arc;

use flexlite::Result;
use flexlite::runtime::invalid;
use flexlite_bindings::caught;

use super::abi::{TfLiteContext, TfLiteDelegate};
use super::{Context, Editor, Slot, check};

/// The tensor is told by the address of its name, which no model can imitate.
static NAME: &CStr = c"flexlite's state";

/// A delegate of its own, since the user's may be destroyed before the interpreter is.
#[repr(C)]
struct Anchor {
    base: TfLiteDelegate,
    value: Arc<dyn Any + Send + Sync>,
}

/// The value of this subgraph's interpreter, which `make` makes the first time.
pub fn attached<T: Any + Send + Sync>(
    context: Context,
    make: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let main = Editor::open(context, 0).ok_or_else(|| invalid!("there is no subgraph"))?.context;
    if let Some(slot) = main.slots().find(|slot| slot.raw().name == NAME.as_ptr()) {
        // SAFETY: a tensor of this name has an anchor for its delegate.
        let value = unsafe { &(*slot.raw().delegate.cast::<Anchor>()).value };
        return value.clone().downcast().map_err(|_| invalid!("the anchor has another type"));
    }
    let (value, mut index) = (Arc::new(make()?), 0);
    // SAFETY: it takes a count, and the place for the first new index.
    check(unsafe { (main.raw().add_tensors)(main.0, 1, &mut index) }, "add a tensor")?;
    let slot = Slot::new(main, index as usize).ok_or_else(|| invalid!("no tensor was added"))?;
    let base = TfLiteDelegate { free_buffer_handle: Some(free), ..Default::default() };
    let anchor = Box::into_raw(Box::new(Anchor { base, value: value.clone() }));
    // SAFETY: nothing else knows the tensor.
    let tensor = unsafe { &mut *slot.as_ptr() };
    (tensor.name, tensor.delegate, tensor.buffer_handle) = (NAME.as_ptr(), anchor.cast(), 0);
    Ok(value)
}

unsafe extern "C" fn free(_: *mut TfLiteContext, anchor: *mut TfLiteDelegate, handle: *mut c_int) {
    // SAFETY: LiteRT calls this once, as the tensor's last use of its delegate.
    let anchor = unsafe {
        handle.write(-1);
        Box::from_raw(anchor.cast::<Anchor>())
    };
    _ = caught(|| {
        drop(anchor);
        Ok(())
    });
}
