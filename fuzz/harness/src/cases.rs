//! Models that carry the values of their inputs, so that one file is a whole case. The value of a
//! tensor of the main subgraph is the metadata entry that is named after the tensor's index.

#[path = "../../../tests/conformance/replay"]
#[allow(dead_code, reason = "the conformance test uses the rest")]
mod replay {
    pub mod compare;
    pub mod container;
}

use std::{fs, path::Path, sync::LazyLock};

use flexlite::runtime::model::{Model, schema};
use flexlite::{Budget, ElementType, Tensor};
pub use replay::compare;

use crate::cli::npy::Array;
use crate::tree::Node::{self, Number, Numbers};
use crate::tree::slot::*;

/// A tensor of a model's tree, as the positions of its subgraph and of itself.
pub type Place = (usize, usize);

/// The stored conformance cases, each with the inputs of its first invoke.
pub fn stored() -> Vec<Vec<u8>> {
    static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let cases = replay::container::selected().iter().filter(|case| case.refusal.is_none());
        cases.filter_map(of_case).collect()
    });
    FILES.clone()
}

fn of_case(case: &replay::container::Case) -> Option<Vec<u8>> {
    let invoke = case.invokes.iter().find(|invoke| invoke.signature.is_empty() && !invoke.fails);
    with_inputs(&case.model, invoke.map_or(&[], |invoke| &invoke.inputs))
}

/// A model with the values in `case0/input_N.npy` beside it, if it takes strings or indices, for
/// which random ones would be refused.
pub fn with_recorded_inputs(file: &[u8], folder: &Path) -> Option<Vec<u8>> {
    use ElementType::{I32, I64, String};
    let main = Model::read(file).ok()?.subgraphs().get(0)?;
    let element =
        |index| ElementType::from_code(main.tensors().get(index as usize)?.r#type().0.into());
    let types = main.inputs().iter().map(element).collect::<Option<Vec<_>>>()?;
    types.iter().find(|element| [I32, I64, String].contains(element))?;
    let read = |(position, element)| {
        let array =
            Array::parse(fs::read(folder.join(format!("case0/input_{position}.npy"))).ok()?);
        array.ok()?.tensor(element, None, &Budget::default()).ok()
    };
    with_inputs(file, &types.into_iter().enumerate().map(read).collect::<Option<Vec<_>>>()?)
}

fn with_inputs(file: &[u8], values: &[Tensor]) -> Option<Vec<u8>> {
    let mut model = Node::of_model(file)?;
    let inputs = model.get(SUBGRAPHS).items()[0].get(INPUTS).values();
    for (&index, value) in inputs.iter().zip(values) {
        let shape = Node::of_ints(value.shape().iter().map(|&size| size as i64));
        tensor(&mut model, (0, index as usize))?.set(SHAPE, shape);
        let buffer = add_buffer(&mut model, value.bytes().into());
        attach(&mut model, index as usize, buffer);
    }
    Some(model.file())
}

pub fn tensor(model: &mut Node, (graph, index): Place) -> Option<&mut Node> {
    model.list(SUBGRAPHS).get_mut(graph)?.list(TENSORS).get_mut(index)
}

pub fn add_buffer(model: &mut Node, data: Vec<u8>) -> i64 {
    let buffers = model.list(BUFFERS);
    buffers.resize(buffers.len().max(1), Node::table([]));
    buffers.push(Node::table([(DATA, Numbers(1, data))]));
    buffers.len() as i64 - 1
}

/// Makes a buffer the value of an input.
pub fn attach(model: &mut Node, index: usize, buffer: i64) {
    let name = Numbers(1, index.to_string().into());
    model.list(METADATA).insert(0, Node::table([(0, name), (1, Number(4, buffer))]));
}

/// The buffer of a constant, or of an input's value.
pub fn buffer(model: &mut Node, place: Place) -> Option<i64> {
    let own = tensor(model, place)?.get(BUFFER).value();
    let name = place.1.to_string();
    let mut entries = model.get(METADATA).items().iter().filter(|_| place.0 == 0);
    let attached = entries.find(|entry| entry.get(0).bytes() == name.as_bytes());
    let has_data = |&buffer: &i64| {
        let found = model.get(BUFFERS).items().get(buffer as usize);
        found.is_some_and(|found| !found.get(DATA).bytes().is_empty())
    };
    Some(own).filter(has_data).or(attached.map(|entry| entry.get(1).value()))
}

/// The bytes of a constant, or of an input's value.
pub fn data(model: &mut Node, place: Place) -> Option<&mut Vec<u8>> {
    let buffer = buffer(model, place)? as usize;
    match model.list(BUFFERS).get_mut(buffer)?.field(DATA)? {
        Numbers(_, bytes) => Some(bytes),
        _ => None,
    }
}

pub fn element(model: &mut Node, place: Place) -> Option<ElementType> {
    ElementType::from_code(tensor(model, place)?.get(TYPE).value() as i32)
}

/// Every tensor of a model.
pub fn places(model: &Node) -> Vec<Place> {
    let graphs = model.get(SUBGRAPHS).items().iter().enumerate();
    graphs
        .flat_map(|(at, graph)| (0..graph.get(TENSORS).items().len()).map(move |i| (at, i)))
        .collect()
}

/// The value that a file has for the main subgraph's input at this position, if it fits.
pub fn input(model: &Model, position: usize, budget: &Budget) -> Option<Tensor> {
    let main = model.subgraphs().get(0)?;
    let index = main.inputs().get(position)?;
    let stated: schema::Tensor = main.tensors().get(index as usize)?;
    let element = ElementType::from_code(stated.r#type().0.into())?;
    let shape = Vec::from_iter(stated.shape().iter().map(|size| size as usize));
    Tensor::from_bytes(element, &shape, model.metadata_named(&index.to_string())?, budget).ok()
}
