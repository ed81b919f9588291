//! Runs one case so that a panic, a hang or a huge allocation is reported under its name.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex, Once};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const ALLOCATION_LIMIT: usize = 64 << 20;

/// What each thread is working on, and since when.
static RUNNING: LazyLock<Mutex<HashMap<ThreadId, (String, Instant)>>> =
    LazyLock::new(Mutex::default);

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
    /// Present while a case runs. A panic writes its message here.
    static PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The result of `work`, or what it did wrong. A hang ends the process.
pub fn run<T>(name: String, work: impl FnOnce() -> T) -> Result<T, String> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        record_panics();
        thread::spawn(watch);
    });
    RUNNING.lock().unwrap().insert(thread::current().id(), (name, Instant::now()));
    LARGEST_ALLOCATION.set(0);
    PANIC.set(Some("a worker thread panicked".into()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let message = PANIC.take().unwrap_or_default();
    RUNNING.lock().unwrap().remove(&thread::current().id());
    match LARGEST_ALLOCATION.get() {
        size if size > ALLOCATION_LIMIT => Err(format!("a huge allocation:\n{size} bytes")),
        _ => result.map_err(|_| message),
    }
}

fn record_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PANIC.with_borrow_mut(|message| match message {
            Some(message) => *message = info.to_string(),
            None => usual(info),
        });
    }));
}

fn watch() {
    loop {
        thread::sleep(Duration::from_secs(1));
        let running = RUNNING.lock().unwrap();
        if let Some((name, _)) = running.values().find(|(_, start)| start.elapsed() > TIME_LIMIT) {
            // The test harness would capture `eprintln!`, and lose it on exit.
            writeln!(std::io::stderr(), "{name}\n    still runs after {TIME_LIMIT:?}").ok();
            std::process::exit(1);
        }
    }
}

/// The system's allocator, noting the largest request of each thread.
struct Measuring;

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

#[expect(unsafe_code, reason = "an allocator has no safe interface")]
// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn panics_and_huge_allocations_are_reported() {
    assert_eq!(run("fine".into(), || 3), Ok(3));
    assert!(run::<()>("panic".into(), || panic!("oh no")).unwrap_err().contains("oh no"));
    let huge = || drop(std::hint::black_box(Vec::<u8>::with_capacity(ALLOCATION_LIMIT + 1)));
    assert!(run("allocation".into(), huge).unwrap_err().contains("huge"));
}
