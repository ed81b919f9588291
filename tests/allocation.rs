//! An invoke allocates nothing, from the first one on. A loop over lists first fills the pool.
#![allow(unsafe_code, reason = "an allocator's interface is unsafe")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flexlite::{InstructionSet, Interpreter, Model, Options};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

/// Counts on every thread, so this file must hold only one test.
struct Counting;

// SAFETY: every call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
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
fn invokes_allocate_nothing() {
    let models = [
        "examples/demo/model.tflite",
        "tests/models/small_int8_cnn.tflite",
        "tests/models/all_flex_cnn.tflite",
        "tests/models/micro_softsign_anomaly.tflite",
    ];
    let loops =
        ["tests/models/micro_lstm_gesture.tflite", "tests/models/tf1_tensor_array_rnn.tflite"];
    let settings =
        [(InstructionSet::Reference, 1), (InstructionSet::best(), 1), (InstructionSet::best(), 2)];
    for (path, (kernels, threads)) in
        models.into_iter().chain(loops).flat_map(|path| settings.map(|setting| (path, setting)))
    {
        let at_start = ALLOCATIONS.load(Relaxed);
        let model =
            Model::open_with(path, &Options::default().kernels(kernels).threads(threads)).unwrap();
        let mut interpreter = Interpreter::new(&model).unwrap();
        if loops.contains(&path) {
            (0..3).for_each(|_| interpreter.invoke().unwrap());
        }
        // A new thread allocates as it starts, in its own time.
        std::thread::sleep(std::time::Duration::from_millis(200));
        let when_ready = ALLOCATIONS.load(Relaxed);
        assert!(when_ready > at_start, "the allocator is not counting");

        for round in 0..20 {
            interpreter.input_bytes_mut(0).unwrap().fill(round);
            interpreter.invoke().unwrap();
            assert!(interpreter.output(0).unwrap().count() > 0);
        }
        assert_eq!(
            ALLOCATIONS.load(Relaxed),
            when_ready,
            "{path} with {kernels:?} on {threads} threads"
        );
    }
}
