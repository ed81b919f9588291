//! Models with state, loops and changing shapes, through the public API.
//! `models/make_dynamic.py` describes and writes them.

use flexlite::{ErrorKind, Interpreter, Model, Options, Result, Tensor};

fn open(name: &str, options: &Options) -> Result<Interpreter> {
    let path = format!("{}/tests/models/{name}.tflite", env!("CARGO_MANIFEST_DIR"));
    Interpreter::new(&Model::open_with(path, options)?)
}

fn start(name: &str) -> Interpreter {
    open(name, &Options::default()).unwrap()
}

fn floats(interpreter: &Interpreter, output: usize) -> &[f32] {
    interpreter.output(output).unwrap().as_slice().unwrap()
}

fn totals(interpreter: &mut Interpreter, value: f32) -> [f32; 2] {
    interpreter.input_mut(0).unwrap().fill(value);
    interpreter.invoke().unwrap();
    [0, 1].map(|output| floats(interpreter, output)[0])
}

fn sum_of_first(interpreter: &mut Interpreter, count: usize, values: &[f32]) -> Result<f32> {
    interpreter.input_mut(0)?[0] = count as i32;
    interpreter.set_input(1, Tensor::from_slice(&[values.len()], values, interpreter.budget())?)?;
    interpreter.invoke()?;
    Ok(floats(interpreter, 0)[0])
}

#[test]
fn a_reset_clears_recurrent_state_and_leaves_variables() {
    let mut interpreter = start("two_totals");
    assert_eq!(totals(&mut interpreter, 1.0), [1.0, 101.0]);
    assert_eq!(totals(&mut interpreter, 2.0), [3.0, 103.0]);
    interpreter.reset_state();
    assert_eq!(totals(&mut interpreter, 4.0), [4.0, 107.0]);
}

#[test]
fn each_interpreter_has_its_own_state() {
    let mut first = start("two_totals");
    totals(&mut first, 1.0);
    let mut second = Interpreter::new(first.model()).unwrap();
    assert_eq!(totals(&mut second, 5.0), [5.0, 105.0]);
    assert_eq!(totals(&mut first, 1.0), [2.0, 102.0]);
}

#[test]
fn preparing_changes_no_state() {
    let mut interpreter = start("two_totals");
    totals(&mut interpreter, 1.0);
    interpreter.prepare().unwrap();
    assert_eq!(totals(&mut interpreter, 1.0), [2.0, 102.0]);
}

#[test]
fn an_error_inside_a_loop_names_its_node_and_leaves_the_interpreter_usable() {
    let mut interpreter = start("sum_of_first");
    for _ in 0..3 {
        let error = sum_of_first(&mut interpreter, 3, &[1.0, 2.0]).unwrap_err().to_string();
        assert!(error.contains("(WHILE)") && error.contains("(GATHER) of subgraph 2"), "{error}");
        assert!(interpreter.output(0).is_err());
        assert_eq!(sum_of_first(&mut interpreter, 2, &[1.0, 2.0]), Ok(3.0));
    }
}

#[test]
fn many_lengths_in_turn_take_bounded_memory() {
    let mut interpreter = open("sum_of_first", &Options::default().memory_limit(1 << 19)).unwrap();
    for length in (0..1500).map(|turn| 1 + turn * 37 % 601) {
        let values: Vec<f32> = (0..length).map(|position| (length - position) as f32).collect();
        let count = length.min(3);
        let expected = values[..count].iter().sum();
        assert_eq!(sum_of_first(&mut interpreter, count, &values), Ok(expected), "{length}");
    }
}

#[test]
fn a_list_grows_until_the_memory_limit() {
    let mut interpreter = open("counting_list", &Options::default().memory_limit(1 << 20)).unwrap();
    interpreter.input_mut(0).unwrap()[0] = i32::MAX;
    assert_eq!(interpreter.invoke().unwrap_err().kind(), ErrorKind::OutOfMemory);
    interpreter.input_mut(0).unwrap()[0] = 2000;
    interpreter.invoke().unwrap();
    let numbers: &[i32] = interpreter.output(0).unwrap().as_slice().unwrap();
    assert!(numbers.iter().copied().eq(0..2000));
}

#[test]
fn call_once_runs_again_only_if_it_failed() {
    let mut interpreter = start("failing_start");
    assert!(interpreter.invoke().unwrap_err().to_string().contains("before it is assigned"));
    for value in [7.0f32, 8.0] {
        interpreter.use_signature("store").unwrap();
        interpreter.input_mut(0).unwrap()[0] = value;
        interpreter.invoke().unwrap();
        interpreter.use_signature("read").unwrap();
        interpreter.invoke().unwrap();
        assert_eq!(floats(&interpreter, 0), [7.0]);
    }
}

#[test]
fn recursive_subgraphs_are_refused() {
    for name in ["recursive_if", "recursive_composite"] {
        let error = open(name, &Options::default()).err().unwrap();
        assert!(error.to_string().contains("calls itself"), "{name}: {error}");
    }
}

#[test]
fn exponentially_many_calls_do_not_hold_up_loading() {
    assert_eq!(start("doubling_composites").inputs().len(), 1);
}
