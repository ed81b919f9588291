//! The limits of `docs/security.md`. `.ci/soak` runs these under a cap on memory and time, with
//! those that are ignored here.

mod heap;
mod models;
#[path = "../../runtime/src/model/tests/writer.rs"]
mod writer;

use flexlite::runtime::model::schema::{BuiltinOperator as Code, TensorType};
use flexlite::{ErrorKind, Interpreter, Model, Options, Result};
use models::*;

const F32: TensorType = TensorType::FLOAT32;
const LIMIT: usize = 16 << 20;

fn start_with(file: Vec<u8>, limit: usize) -> Result<Interpreter> {
    Interpreter::new(&Model::from_bytes(file, &Options::default().threads(1).memory_limit(limit))?)
}

fn start(file: Vec<u8>) -> Result<Interpreter> {
    start_with(file, LIMIT)
}

fn assert_refused(file: Vec<u8>, words: &str) {
    let (result, peak) = heap::peak_of(|| start_with(file, usize::MAX).map(drop));
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
    assert!(peak < LIMIT, "{peak} bytes were taken before: {error}");
}

fn with_fields(fields: Vec<(u16, Node)>) -> Vec<u8> {
    let mut file = File::default();
    file.fields = fields;
    file.end(&[]).bytes()
}

fn nodes_left(interpreter: &Interpreter) -> usize {
    interpreter.model().signatures()[0].routine.graph().nodes.len()
}

#[test]
fn too_many_subgraphs_signatures_or_codes_are_refused() {
    let rows =
        [(2, 250_000, "subgraphs"), (7, 10_000, "signatures"), (1, 10_000, "operator codes")];
    for (field, most, what) in rows {
        let words = format!("{} {what}, over the limit of {most}", most + 1);
        assert_refused(with_fields(vec![(field, repeat(most + 1, vec![]))]), &words);
    }
    start(with_fields(vec![(7, repeat(10_000, vec![]))])).unwrap();
}

#[test]
fn each_branch_and_signature_has_operands_of_its_own() {
    let mut file = File::default();
    let value = file.input(F32, &[1]);
    file.op(Code::STABLEHLO_CASE, &[value; 6000], options_2(23, vec![(0, Ints(vec![0; 6000]))]));
    assert_refused(file.end(&[]).bytes(), "operands, over the limit of 32000000");

    let mut file = File::default();
    let value = file.input(F32, &[1]);
    file.fields.push((7, repeat(6000, vec![])));
    assert_refused(file.end(&[value; 6000]).bytes(), "operands, over the limit of 32000000");
}

#[test]
#[ignore = "an unoptimised build takes long to verify these files"]
fn too_many_nodes_or_tensors_are_refused() {
    for (field, each, words) in [(3, 1001, "2002000 nodes"), (0, 4001, "8002000 tensors")] {
        let file = with_fields(vec![(2, repeat(2000, vec![(field, repeat(each, vec![]))]))]);
        assert_refused(padded(file, 4 << 20), &format!("{words}, over the limit"));
    }
}

#[test]
fn tensors_that_are_too_large_are_refused() {
    for (shape, words) in
        [(&[1 << 16, 1 << 15][..], "over 2147483647 elements"), (&[1; 255], "254")]
    {
        let mut file = File::default();
        let input = file.input(F32, shape);
        assert_refused(file.end(&[input]).bytes(), words);
    }
    let mut file = File::default();
    let sparse = file.tensor(F32, &[1 << 30], &[(6, Table(vec![]))]);
    assert_refused(file.end(&[sparse]).bytes(), "expands to over 4096 times its size");
}

#[test]
fn the_deepest_nesting_fits_a_small_stack() {
    let run = |code| {
        let mut interpreter = start(nested(code, 32, 1)).unwrap();
        interpreter.input_mut(0).unwrap()[0] = 2f32;
        interpreter.invoke().unwrap();
        assert_eq!(interpreter.output(0).unwrap().scalar(), Ok(-2f32));
        assert_refused(nested(code, 33, 1), "nested over 32 deep");
    };
    for code in [Code::WHILE, Code::STABLEHLO_CASE, Code::STABLEHLO_COMPOSITE] {
        let thread = std::thread::Builder::new().stack_size(640 << 10);
        thread.spawn(move || run(code)).unwrap().join().unwrap();
    }
}

#[test]
fn graphs_and_plans_keep_to_the_memory_limit() {
    // One table stands for 300 subgraphs, which a case calls.
    let mut shared = File::default();
    let inputs = [shared.input(TensorType::INT32, &[]), shared.input(F32, &[1])];
    let callees = options_2(23, vec![(0, Ints((1..=300).collect()))]);
    let result = shared.op(Code::STABLEHLO_CASE, &inputs, callees);
    let first = shared.end(&[result]).input(F32, &[1]);
    let last = (0..300).fold(first, |value, _| shared.op(Code::SOFTMAX, &[value], vec![]));
    let callee = shared.end(&[last]).subgraphs.pop().unwrap();
    shared.subgraphs.extend(vec![callee; 300]);

    let doubling = include_bytes!("../models/doubling_composites.tflite").to_vec();
    let rows = [
        ("many nodes", shared.bytes(), LIMIT),
        ("many branches", nested(Code::STABLEHLO_CASE, 8, 20_000), LIMIT),
        ("copies within copies", doubling.clone(), LIMIT),
        ("calls within calls", doubling, 8 * LIMIT),
    ];
    for (name, file, limit) in rows {
        let (result, peak) = heap::peak_of(|| start_with(file, limit)?.invoke());
        assert_eq!(result.map_err(|error| error.kind()), Err(ErrorKind::OutOfMemory), "{name}");
        assert!(peak < 2 * limit, "{name}: {peak} bytes");
    }
}

#[test]
fn a_long_list_keeps_to_the_memory_limit() {
    let mut interpreter = start(include_bytes!("../models/counting_list.tflite").into()).unwrap();
    interpreter.input_mut(0).unwrap()[0] = i32::MAX;
    let (result, peak) = heap::peak_of(|| interpreter.invoke());
    assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert!(peak < LIMIT * 5 / 4, "{peak} bytes");
}

/// A convolution of constants that takes hours.
fn endless(file: &mut File) -> i32 {
    let (image, bias) = (file.ones(&[1, 1400, 1400, 1]), file.constant(&[1], &[0f32]));
    file.op(Code::CONV_2D, &[image, image, bias], options(1, vec![(1, Int(1)), (2, Int(1))]))
}

#[test]
fn long_work_on_constants_is_left_to_invokes() {
    let mut file = File::default();
    let result = endless(&mut file);
    let model = Model::from_bytes(file.end(&[result]).bytes(), &Options::default()).unwrap();
    assert!(!model.signatures()[0].routine.graph().nodes.is_empty());

    let mut file = File::default();
    let (ones, axis) = (file.ones(&[1, 1 << 20]), file.constant(&[1], &[0]));
    let last = (0..1000).fold(ones, |value, _| file.op(Code::REVERSE_V2, &[value, axis], vec![]));
    let left = nodes_left(&start(file.end(&[last]).bytes()).unwrap());
    assert!((800..1000).contains(&left), "{left}");
}

#[test]
fn a_large_fill_is_not_kept() {
    let mut file = File::default();
    let ones = file.ones(&[1 << 30]);
    let options = Options::default().memory_limit(LIMIT);
    assert!(Model::from_bytes(file.end(&[ones]).bytes(), &options).unwrap().weight_bytes() < 1024);
}

#[test]
fn layers_that_share_weights_load_in_the_memory_of_one() {
    let mut file = File::default();
    let identity = Vec::from_iter((0..128 * 128).map(|at| f32::from(at % 129 == 0)));
    let (first, weights) = (file.input(F32, &[1, 128]), file.constant(&[128, 128], &identity));
    let layer = |value, _| file.op(Code::FULLY_CONNECTED, &[value, weights], vec![]);
    let last = (0..40).fold(first, layer);
    let mut interpreter = start_with(file.end(&[last]).bytes(), 1 << 20).unwrap();
    interpreter.input_mut(0).unwrap().fill(3f32);
    interpreter.invoke().unwrap();
    assert_eq!(interpreter.output(0).unwrap().as_slice(), Ok(&[3f32; 128][..]));
}
