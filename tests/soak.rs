//! Long use, many threads and forks. `SOAK_INVOKES` sets the length, as in `.ci/soak`.
#![cfg(target_os = "linux")]

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs, thread};

use flexlite::{ErrorKind, Interpreter, Model, Options, Tensor};

const CONVOLUTIONS: [&str; 3] = ["blocks_int8", "blocks_f32", "all_flex_cnn"];

/// These tests measure or fork the whole process.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn invokes() -> usize {
    env::var("SOAK_INVOKES").map_or(10_000, |count| count.parse().unwrap())
}

fn open(name: &str, threads: usize) -> Model {
    let path = format!("{}/tests/models/{name}.tflite", env!("CARGO_MANIFEST_DIR"));
    Model::open_with(path, &Options::default().threads(threads)).unwrap()
}

fn status(field: &str) -> usize {
    let text = fs::read_to_string("/proc/self/status").unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

/// Runs `round` until caches are full, and then `count` more times in the same resident memory.
fn assert_flat(what: &str, warm_up: usize, count: usize, mut round: impl FnMut(usize)) {
    (0..warm_up).for_each(&mut round);
    let before = status("RssAnon:");
    (warm_up..warm_up + count).for_each(round);
    let after = status("RssAnon:");
    println!("{count} {what}: {before} KiB resident before, {after} after");
    assert!(after <= before + 128, "{what} took {} KiB more", after - before);
}

/// The bytes of the first output, for an input that the seed decides.
fn result(interpreter: &mut Interpreter, seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    match interpreter.input_mut(0) {
        Ok(floats) => floats.fill_with(|| random.f32()),
        Err(_) => random.fill(interpreter.input_bytes_mut(0).unwrap()),
    }
    interpreter.invoke().unwrap();
    interpreter.output(0).unwrap().bytes().into()
}

#[test]
fn invokes_leave_memory_flat() {
    let _alone = alone();
    for (name, share) in [("two_totals", 1), ("tf1_tensor_array_rnn", 100), ("all_flex_cnn", 1000)]
    {
        let mut interpreter = Interpreter::new(&open(name, 2)).unwrap();
        assert_flat(&format!("invokes of {name}"), 20, invokes() / share, |round| {
            result(&mut interpreter, round as u64);
        });
    }
    let mut lists = Interpreter::new(&open("counting_list", 1)).unwrap();
    assert_flat("invokes with lists, every other cancelled", 100, invokes() / 10, |round| {
        lists.input_mut(0).unwrap()[0] = 3 + round as i32 % 5;
        let asked = std::cell::Cell::new(0);
        let goes_on = || round % 2 == 0 || asked.replace(asked.get() + 1) < round % 7;
        assert_eq!(lists.invoke_while(goes_on).is_ok(), round % 2 == 0);
    });
}

#[test]
fn loads_leave_memory_and_threads_flat() {
    let _alone = alone();
    let names =
        ["two_totals", "tf1_tensor_array_rnn", "micro_softsign_anomaly", "micro_lstm_gesture"];
    assert_flat("loads", 40 + invokes() / 1000, invokes() / 250, |round| {
        result(&mut Interpreter::new(&open(names[round % names.len()], 3)).unwrap(), 0);
    });
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let names = tasks.filter_map(|task| fs::read(task.unwrap().path().join("comm")).ok());
    // A thread that has been joined may still be listed for a moment.
    assert!(names.filter(|name| name.starts_with(b"flexlite-")).count() <= 2);
}

#[test]
fn resizes_leave_memory_flat() {
    let _alone = alone();
    let mut interpreter = Interpreter::new(&open("sum_of_first", 1)).unwrap();
    let mut random = fastrand::Rng::with_seed(0);
    // The heap takes some thousands of rounds to settle, since plans of all sizes replace each other.
    assert_flat("resizes", 1000 + invokes() / 50, invokes() / 50, |_| {
        let length = random.usize(2..10_000);
        interpreter.input_mut(0).unwrap()[0] = 2;
        interpreter.resize_input(1, &[length]).unwrap();
        interpreter.input_mut(1).unwrap()[1] = length as f32;
        interpreter.invoke().unwrap();
        assert_eq!(interpreter.output(0).unwrap().scalar(), Ok(length as f32));
    });
}

#[test]
fn many_interpreters_on_many_threads_give_the_results_of_one() {
    let _alone = alone();
    let many = 2 * thread::available_parallelism().unwrap().get() + 1;
    let seeds = 0..(invokes() / 250_000 + 1) as u64;
    for name in CONVOLUTIONS.into_iter().chain(["tf1_tensor_array_rnn"]) {
        let results = |model: &Model| {
            let mut interpreter = Interpreter::new(model).unwrap();
            Vec::from_iter(seeds.clone().map(|seed| result(&mut interpreter, seed)))
        };
        let (expected, models) = (results(&open(name, 1)), [1, 2, many].map(|it| open(name, it)));
        thread::scope(|scope| {
            for model in models.iter().cycle().take(many.max(6)) {
                scope
                    .spawn(|| assert!(results(model) == expected, "{name} on {}", model.threads()));
            }
        });
    }
}

#[test]
#[expect(unsafe_code, reason = "forking has no safe interface")]
fn the_child_of_a_fork_invokes_on_threads_of_its_own() {
    let _alone = alone();
    let model = open(CONVOLUTIONS[0], 3);
    let [mut used, idle] = [(); 2].map(|()| Interpreter::new(&model).unwrap());
    let expected = result(&mut used, 0);
    // SAFETY: the child takes no lock that another thread may hold, and never returns.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: this only ends a child that hangs.
        unsafe { libc::alarm(120) };
        let checks = std::panic::AssertUnwindSafe(move || {
            assert!(result(&mut used, 0) == expected && status("Threads:") == 3);
            drop((idle, used));
        });
        // SAFETY: this leaves out the harness, whose threads are gone.
        unsafe { libc::_exit(std::panic::catch_unwind(checks).is_err().into()) };
    }
    let mut exit = -1;
    // SAFETY: `exit` is there to be written.
    assert_eq!((unsafe { libc::waitpid(child, &mut exit, 0) }, exit), (child, 0));
    assert!(result(&mut used, 0) == expected);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn no_limit_lets_tensors_outgrow_the_machine() {
    let _alone = alone();
    // Zeros that are never touched take no memory, so the system itself would grant them all.
    let zeros = |_| Tensor::zeros(flexlite::ElementType::U8, &[1 << 30], &Default::default());
    let error = (0..16_384).map(zeros).collect::<Result<Vec<_>, _>>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
}
