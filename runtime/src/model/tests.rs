mod writer;

use std::prelude::rust_2024::*;
use std::vec;

use self::writer::Node::{self, *};
use super::metadata::{ColorSpaceType, ModelMetadata};
use super::schema::{BuiltinOperator, Conv2DOptions, Padding, TensorType};
use super::*;

const DEMO: &[u8] = include_bytes!("../../../examples/demo/model.tflite");

fn one(fields: Vec<(u16, Node)>) -> Node {
    Repeat(1, Box::new(Table(fields)))
}

/// A model with one op code, subgraph, tensor and node, and then these fields of the root.
fn file(fields: Vec<(u16, Node)>) -> Vec<u8> {
    let mut root = vec![(0, Int(3)), (1, one(vec![])), graph(vec![], vec![])];
    root.retain(|usual| fields.iter().all(|field| field.0 != usual.0));
    root.extend(fields);
    Table(root).file()
}

fn graph(tensor: Vec<(u16, Node)>, node: Vec<(u16, Node)>) -> (u16, Node) {
    (2, one(vec![(0, one(tensor)), (3, one(node))]))
}

fn first_node<'a>(model: &Model<'a>) -> schema::Operator<'a> {
    model.subgraphs().get(0).unwrap().operators().get(0).unwrap()
}

#[test]
fn reads_a_converted_model_at_any_alignment() {
    let shifted = [&[0], DEMO].concat();
    let model = Model::read(&shifted[1..]).unwrap();
    let graph = model.subgraphs().get(0).unwrap();
    let tensor = |index: Option<i32>| graph.tensors().get(index.unwrap() as usize).unwrap();
    assert!(tensor(graph.inputs().get(0)).shape().iter().eq([1, 48, 48, 3]));

    let mut nodes = graph.operators().iter();
    let conv = nodes.find(|&node| model.operator_code(node).builtin() == BuiltinOperator::CONV_2D);
    let options = conv.unwrap().options::<Conv2DOptions>();
    assert_eq!((options.stride_w(), options.dilation_w_factor()), (2, 1));
    assert_eq!(options.padding(), Padding::SAME);
    let filter = tensor(conv.unwrap().inputs().get(1));
    assert_eq!(filter.r#type(), TensorType::INT8);
    assert_eq!(filter.quantization().unwrap().scale().len(), 16);
    assert_eq!(model.buffer(filter.buffer()).len(), 16 * 3 * 3 * 3);

    let erf = nodes.find(|&node| model.operator_code(node).custom_code() == "FlexErf").unwrap();
    let custom = flexbuffer::Value::root(model.custom_options(erf)).unwrap().as_vector().unwrap();
    assert_eq!(custom.get(0).unwrap().as_str(), Ok("Erf"));

    let metadata = ModelMetadata::of(&model).unwrap().unwrap();
    let input = metadata.input(0).unwrap();
    assert_eq!(input.color_space(), Some(ColorSpaceType::RGB));
    assert!(input.normalization().unwrap().std().iter().eq([127.5]));
    assert_eq!(metadata.output(0).unwrap().label_files().next().unwrap().name(), "labels.txt");
}

#[test]
fn options_come_from_either_union_or_are_defaults() {
    let gather = Table(vec![(0, Long(7))]);
    let tag = Byte(<schema::StablehloConcatenateOptions as Member>::TAG);
    let bytes = file(vec![graph(vec![], vec![(11, tag), (12, gather)])]);
    let node = first_node(&Model::read(&bytes).unwrap());
    assert_eq!(node.options::<schema::StablehloConcatenateOptions>().dimension(), 7);
    // These have the same tag in the other union.
    assert!(node.try_options::<Conv2DOptions>().is_none());
    assert_eq!(node.options::<Conv2DOptions>().dilation_h_factor(), 1);
}

#[test]
fn the_op_is_the_larger_of_the_old_and_the_new_field() {
    for (old, new, name) in [(3, 0, Some("CONV_2D")), (127, 150, Some("GELU")), (127, 999, None)] {
        let bytes = file(vec![(1, one(vec![(0, Byte(old)), (3, Int(new))]))]);
        let model = Model::read(&bytes).unwrap();
        assert_eq!(model.operator_code(first_node(&model)).builtin().name(), name);
    }
}

#[test]
fn data_may_follow_the_flatbuffer() {
    let buffers = Repeat(2, Box::new(Table(vec![(1, Long(1000)), (2, Long(3))])));
    let mut bytes = file(vec![graph(vec![], vec![(9, Long(1003)), (10, Long(2))]), (4, buffers)]);
    bytes.resize(1000, 0);
    bytes.extend(b"abcde");
    let model = Model::read(&bytes).unwrap();
    assert_eq!([model.buffer(0), model.buffer(1), model.buffer(2)], [&b""[..], b"abc", b""]);
    assert_eq!(model.custom_options(first_node(&model)), b"de");
    for (size, table) in [(1004, "Operator"), (1002, "Buffer")] {
        assert_eq!(Model::read(&bytes[..size]).err(), Some(ModelError::Truncated { table, size }));
    }
}

#[test]
fn a_name_that_is_not_utf8_is_cut_short() {
    let bytes = file(vec![(3, Text(b"caf\xe9 model"))]);
    assert_eq!(Model::read(&bytes).unwrap().description(), "caf");
}

#[test]
fn faults_are_named() {
    let tensor = |field| graph(vec![field], vec![]);
    let node = |field| graph(vec![], vec![field]);
    let loop_tag = Byte(<schema::WhileOptions as Member>::TAG);
    let loop_node = vec![(3, loop_tag), (4, Table(vec![(1, Int(5))]))];
    let tensors = Repeat(3000, Box::new(Table(vec![(0, Ints(vec![1; 3000]))])));
    let cases = [
        ((0, Int(2)), "schema version 2"),
        ((2, Ints(vec![])), "no subgraphs"),
        ((2, one(vec![(1, Ints(vec![-1]))])), "subgraph 0 refers to tensor -1, and there are 0"),
        (tensor((2, Int(4))), "tensor 0 of subgraph 0 refers to buffer 4"),
        (tensor((0, Ints(vec![2, -1]))), "a dimension of -1"),
        (tensor((7, Ints(vec![-1, -2]))), "a dimension of -2"),
        (node((0, Int(1))), "node 0 of subgraph 0 refers to operator code 1"),
        (node((1, Ints(vec![0, -1, -2]))), "refers to tensor -2"),
        (node((2, Ints(vec![1]))), "refers to tensor 1"),
        (node((8, Ints(vec![9]))), "refers to tensor 9"),
        (graph(vec![], loop_node), "refers to subgraph 5"),
        ((4, one(vec![(1, Long(u64::MAX)), (2, Long(2))])), "its Buffer data does not fit"),
        ((6, one(vec![(1, Int(3))])), "metadata entry 0 refers to buffer 3"),
        ((7, one(vec![(4, Int(1))])), "signature 0 refers to subgraph 1"),
        ((7, one(vec![(1, one(vec![(1, Int(2))]))])), "signature 0 refers to tensor 2"),
        ((2, Repeat(3000, Box::new(Table(vec![(0, tensors)])))), "implausible number of times"),
    ];
    for (field, expected) in cases {
        let message = Model::read(&file(vec![field])).expect_err(expected).to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn options_may_not_be_shared_without_end() {
    let tag = Byte(<schema::StableHLOCompositeOptions as Member>::TAG);
    let nodes = [
        vec![(5, Bytes(vec![0; 3000]))],
        vec![(9, Long(8)), (10, Long(3000))],
        vec![(11, tag), (12, Table(vec![(2, Bytes(vec![0; 3000]))]))],
    ];
    for node in nodes {
        let nodes = Repeat(3000, Box::new(Table(node)));
        let bytes = file(vec![(2, one(vec![(3, nodes)]))]);
        assert_eq!(Model::read(&bytes).err(), Some(ModelError::TooMuchSharing));
    }
    let weights = Repeat(3000, Box::new(Table(vec![(0, Bytes(vec![0; 3000]))])));
    assert!(Model::read(&file(vec![(4, weights)])).is_ok());
}

#[test]
#[cfg(feature = "alloc")]
fn an_external_buffer_must_be_listed() {
    use crate::{Budget, Compiler, OpTable, Target};

    let bytes = file(vec![(2, one(vec![(0, one(vec![(10, Int(1))])), (2, Ints(vec![0]))]))]);
    let (ops, budget) = (&OpTable::new(&[]), &Budget::default());
    let target = Target { instruction_set: flexlite_kernels::InstructionSet::Portable, threads: 1 };
    let compiler = Compiler { ops, delegate: None, target, budget, keeps_file: true };
    let message = compiler.compile(std::sync::Arc::new(bytes)).err().unwrap().to_string();
    assert!(message.contains("no file is named for its external buffer, 1"), "{message}");
}

#[test]
fn other_kinds_of_file_are_named() {
    let cases: [(&[u8], &str); 13] = [
        (b"", "empty"),
        (b"\x08\x07\x12\x07pytorch\x1a\x052.1.0", "ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>", "HTML"),
        (b"PK\x03\x04\x14\0\0\0", "zip"),
        (b"\0\0PK\x03\x04\x14\0", ".task"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"GGUF\x03\0\0\0", "GGUF"),
        (b"\x08\x01\x12\xa4\x9c\x03\x0a", "SavedModel"),
        (b"\x0a\x36\x0a\x05input\x12\x0bPlaceholder", "GraphDef"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"some notes", "not a TFLite model"),
        (&DEMO[..DEMO.len() / 2], "truncated"),
    ];
    for (bytes, expected) in cases {
        let message = Model::read(bytes).expect_err(expected).to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn every_truncation_is_refused() {
    // The last few bytes before the appended archive may be padding.
    let end = DEMO.windows(4).rposition(|bytes| bytes == b"PK\x03\x04").unwrap();
    for size in 8..end - 3 {
        let error = Model::read(&DEMO[..size]).err();
        assert!(matches!(error, Some(ModelError::Truncated { .. })), "{size} bytes: {error:?}");
    }
}

#[test]
fn a_corrupted_model_is_refused_or_has_sound_indices() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..2000 {
        let mut bytes = DEMO.to_vec();
        for _ in 0..random.usize(1..24) {
            bytes[random.usize(..DEMO.len())] = random.u8(..);
        }
        let Ok(model) = Model::read(&bytes) else {
            refused += 1;
            continue;
        };
        for graph in model.subgraphs() {
            for index in graph.operators().iter().flat_map(|node| node.inputs()) {
                assert!(index == OMITTED || graph.tensors().get(index as usize).is_some());
            }
        }
        assert!(matches!(ModelMetadata::of(&model), Ok(_) | Err(ModelError::Metadata)));
    }
    assert!((100..1900).contains(&refused), "{refused} were refused");
}
