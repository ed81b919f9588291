//! What dispatching an op to a plugin takes of the heap.
#![allow(unsafe_code, reason = "an allocator's interface is unsafe")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use flexlite::{Result, eager::Context};

use crate::fixture::{Plugin, compile};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System`, through `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn an_op_allocates_only_the_count_of_its_results_memory() -> Result<()> {
    let plugin = Plugin::new("minimal", &compile("examples/plugins/minimal.c".as_ref(), &[]));
    let mut context = Context::new(&plugin.options())?;
    let x = context.scalar(1f32)?;
    let mut dispatch =
        |times| (0..times).try_for_each(|_| context.call("Relu", &[&x], &[]).map(drop));
    dispatch(10)?;
    let before = ALLOCATIONS.get();
    dispatch(100)?;
    assert_eq!(ALLOCATIONS.get() - before, 100);
    Ok(())
}
