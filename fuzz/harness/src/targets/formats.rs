//! The readers of what a model file holds.

use std::hint::black_box;

use flexlite::runtime::model::flexbuffer::Value;
use flexlite::runtime::model::{Model, metadata::ModelMetadata};
use flexlite::{Budget, ElementType, ModelFile, Tensor};

use crate::tree::{Node, slot::*};
use crate::{Target, cases, mutate};

const DEMO: &[u8] = include_bytes!("../../../../examples/demo/model.tflite");

/// The verifier, and the promise that all it accepts can be read.
pub const MODEL: Target = Target {
    name: "model",
    run: model,
    seeds: cases::stored,
    mutate: |file, random| {
        if random.bool() {
            mutate::bytes(file, random)
        } else {
            mutate::model::damage(file, random)
        }
    },
};

/// The options of custom ops.
pub const FLEXBUFFER: Target = Target {
    name: "flexbuffer",
    run: |bytes| Value::root(bytes).is_ok_and(|root| visit(root, 8, &mut 1000)),
    seeds: || {
        let models = cases::stored().into_iter().filter_map(|file| Node::of_model(&file));
        let options = |model: Node| {
            let first = model.get(SUBGRAPHS).items()[0].get(OPERATORS).items().first()?;
            Some(first.get(CUSTOM_OPTIONS).bytes().to_vec()).filter(|bytes| !bytes.is_empty())
        };
        models.filter_map(options).collect()
    },
    mutate: mutate::bytes,
};

/// The layout of a tensor of strings.
pub const STRINGS: Target = Target {
    name: "strings",
    run: strings,
    seeds: || {
        let words = ["edge", "", "\0", "a longer one"];
        let tensor = |count| Tensor::from_strings(&[count], &words[..count], &Budget::default());
        (0..=4).map(|count| tensor(count).expect("they fit").bytes().into()).collect()
    },
    mutate: mutate::bytes,
};

/// `TFLITE_METADATA`, and the zip archive at a model's end.
pub const METADATA: Target = Target {
    name: "metadata",
    run: |bytes| {
        metadata(bytes).is_some()
            | ModelFile::new(bytes.to_vec()).associated_file("labels.txt").is_ok()
    },
    seeds: || {
        let entry = Model::read(DEMO).ok().and_then(|demo| demo.metadata_named("TFLITE_METADATA"));
        let zip = DEMO.windows(4).rposition(|bytes| bytes == b"PK\x03\x04").expect("it has labels");
        let deflated = include_bytes!("../../../../tests/data/deflated.zip");
        vec![entry.expect("it has metadata").into(), DEMO[zip..].into(), deflated.into()]
    },
    mutate: mutate::bytes,
};

fn model(file: &[u8]) -> bool {
    let model = match Model::read(file) {
        Ok(model) => model,
        Err(error) => return error.to_string().is_empty(),
    };
    for graph in model.subgraphs() {
        for node in graph.operators() {
            black_box((model.custom_options(node), model.operator_code(node).custom_code()));
            for index in node.inputs().iter().chain(node.outputs()).filter(|&index| index != -1) {
                let tensor =
                    graph.tensors().get(index as usize).expect("indices have been checked");
                black_box((tensor.name(), model.buffer(tensor.buffer())));
            }
        }
    }
    // This reads every field, with checks of its own.
    Node::of_model(file).is_some()
}

/// Tries every accessor, and tells whether one worked. Values may refer to themselves.
fn visit(value: Value, depth: usize, fuel: &mut usize) -> bool {
    let tried = [
        value.as_i64().is_ok(),
        value.as_u64().is_ok(),
        value.as_f64().is_ok(),
        value.as_bool().is_ok(),
        value.as_str().is_ok(),
        value.as_map().and_then(|map| map.get("num_classes")).is_ok(),
    ];
    let lists = value.as_vector().into_iter().chain(value.as_map().map(|map| map.keys()));
    let mut is_readable = tried.contains(&true);
    for item in lists.flat_map(|list| list.iter()).flatten() {
        if depth == 0 || *fuel == 0 {
            break;
        }
        *fuel -= 1;
        is_readable |= visit(item, depth - 1, fuel);
    }
    is_readable
}

fn strings(bytes: &[u8]) -> bool {
    let (count, budget) =
        (bytes.first_chunk().map_or(0, |&word| u32::from_le_bytes(word)), Budget::new(1 << 24));
    let Ok(tensor) = Tensor::from_bytes(ElementType::String, &[count as usize], bytes, &budget)
    else {
        return false;
    };
    let strings = tensor.strings().expect("they are strings");
    assert_eq!(Vec::from_iter(strings.iter()).concat(), strings.joined());
    let copy = Tensor::from_strings(tensor.shape(), strings.iter(), &budget).expect("they fit");
    assert!(copy.strings().expect("they are strings").iter().eq(strings.iter()));
    true
}

fn metadata(bytes: &[u8]) -> Option<()> {
    let mut model =
        Node::table([(0, Node::Number(4, 3)), (SUBGRAPHS, Node::List(vec![Node::table([])]))]);
    let buffer = Node::Number(4, cases::add_buffer(&mut model, bytes.into()));
    model
        .list(crate::tree::slot::METADATA)
        .push(Node::table([(0, Node::Numbers(1, b"TFLITE_METADATA".into())), (1, buffer)]));
    let file = model.file();
    let metadata = ModelMetadata::of(&Model::read(&file).expect("it is sound")).ok()??;
    black_box([metadata.name(), metadata.description(), metadata.author(), metadata.license()]);
    for tensor in (0..4).flat_map(|at| [metadata.input(at), metadata.output(at)]).flatten() {
        let normalization = tensor.normalization().unwrap_or_default();
        black_box(normalization.mean().iter().chain(normalization.std()).sum::<f32>());
        black_box((tensor.color_space(), tensor.dimension_names().iter().next_back()));
        black_box(Vec::from_iter(tensor.label_files().map(|file| [file.name(), file.locale()])));
    }
    Some(())
}
