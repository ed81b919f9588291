//! Ending an invoke early, through the public API.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{cell::Cell, thread, time::Duration};

use flexlite::{ErrorKind, Interpreter, Model};

/// A loop whose number of turns is its first input.
fn counting(turns: i32) -> Interpreter {
    let model = Model::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/spin.tflite"));
    let mut interpreter = Interpreter::new(&model.unwrap()).unwrap();
    interpreter.input_mut(0).unwrap()[0] = turns;
    interpreter
}

fn assert_still_counts(mut interpreter: Interpreter) {
    assert!(interpreter.output(0).is_err());
    interpreter.input_mut(0).unwrap()[0] = 7;
    interpreter.invoke().unwrap();
    assert_eq!(interpreter.output(0).unwrap().scalar(), Ok(7f32));
}

#[test]
fn another_thread_cancels_the_invoke_in_progress_and_no_later_one() {
    let (mut interpreter, has_ended) = (counting(i32::MAX), AtomicBool::new(false));
    let canceller = interpreter.canceller();
    thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Relaxed) {
                canceller.cancel();
                thread::sleep(Duration::from_millis(1));
            }
        });
        let result = interpreter.invoke();
        has_ended.store(true, Relaxed);
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    });
    canceller.cancel();
    assert_still_counts(interpreter);
}

#[test]
fn a_timeout_is_an_ordinary_error() {
    let mut interpreter = counting(i32::MAX);
    interpreter.set_timeout(Some(Duration::from_millis(20)));
    let error = interpreter.invoke().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(error.to_string().contains("timeout of 20ms"), "{error}");
    interpreter.set_timeout(Some(Duration::MAX));
    assert_still_counts(interpreter);
}

#[test]
fn the_callers_test_is_asked_until_it_says_no() {
    let (mut interpreter, asked) = (counting(i32::MAX), Cell::new(0));
    let result = interpreter.invoke_while(|| asked.replace(asked.get() + 1) < 100);
    assert_eq!((result.unwrap_err().kind(), asked.get()), (ErrorKind::Cancelled, 101));
    assert_still_counts(interpreter);
}
