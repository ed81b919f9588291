//! What lists and variables cost, and what models print. `models/make_containers.py` describes and
//! writes the models.

use std::sync::{Arc, Mutex};

use flexlite::delegate::host::Channel;
use flexlite::runtime::list::TensorList;
use flexlite::{Interpreter, Model, Options, Tensor};

fn open(name: &str, options: &Options) -> Interpreter {
    let path = format!("{}/tests/models/{name}.tflite", env!("CARGO_MANIFEST_DIR"));
    Interpreter::new(&Model::open_with(path, options).unwrap()).unwrap()
}

#[test]
fn a_loop_copies_each_item_of_its_list_a_few_times_at_most() {
    const TURNS: usize = 2000;
    // The list's address and length at each turn. A copy of a list lies at another address.
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let options = Options::default().custom_op("Watch", move |node| {
        let record = record.clone();
        node.run_with(move |call| {
            let list = call.take_input(0)?;
            let items = TensorList::of(&list)?.items();
            record.lock().unwrap().push((items.as_ptr().addr(), items.len()));
            call.set_output(0, list)
        })
    });
    let mut interpreter = open("watched_list", &options);
    interpreter.input_mut(0).unwrap()[0] = TURNS as i32;
    interpreter.invoke().unwrap();

    let totals: &[i32] = interpreter.output(0).unwrap().as_slice().unwrap();
    assert_eq!((totals[0], totals[TURNS]), (1999, 1999 * 1000));
    let seen = seen.lock().unwrap();
    let moves = seen.windows(2).filter(|pair| pair[0].0 != pair[1].0);
    let copied: usize = moves.map(|pair| pair[0].1).sum();
    assert!(seen.len() == TURNS && copied <= 2 * TURNS, "{copied} items were copied");
}

#[test]
fn a_variable_is_updated_with_no_room_for_a_copy() {
    let mut interpreter = open("large_variable", &Options::default().memory_limit(6 << 20));
    let mut update = |row: i32| {
        interpreter.input_mut(0).unwrap()[0] = row;
        interpreter.invoke()?;
        let rows = [0, 1].map(|output| interpreter.output(output).unwrap().as_slice::<f32>());
        Ok::<_, flexlite::Error>(rows.map(Result::unwrap).concat())
    };
    assert_eq!(update(70_000).unwrap(), [0.0, 0.0, -2.0, 1.0]);
    assert!(update(1 << 19).is_err());
    assert_eq!(update(70_000).unwrap(), [-2.0, 1.0, -4.0, 1.0]);
}

#[test]
fn printed_text_is_escaped_and_comes_before_a_failure() {
    let printed = Arc::new(Mutex::new([String::new(), String::new()]));
    let sink = printed.clone();
    let options = Options::default().printer(move |channel, text| {
        sink.lock().unwrap()[usize::from(channel == Channel::Log)] += text;
    });
    let mut interpreter = open("chatty", &options);
    let text = Tensor::from_strings(&[], [b"a\tb\r\xff"], interpreter.budget()).unwrap();
    interpreter.set_input(0, text).unwrap();
    interpreter.input_mut(1).unwrap().copy_from_slice(&[1.0f32, 2.5, -3.0, 4.0]);
    for _ in 0..3 {
        let error = interpreter.invoke().unwrap_err().to_string();
        assert!(error.ends_with(r"assertion failed: [a\tb\r\xff] [1 2.5...]"), "{error}");
    }
    let expected = ["a\tb\\r\\xff!\n".repeat(3), "\\u{1b}[2Jx = [1 2.5 -3...]\n".repeat(2)];
    assert_eq!(*printed.lock().unwrap(), expected);
}
