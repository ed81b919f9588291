//! Kernels for single ops, compiled on first use.

use alloc::{boxed::Box, collections::BTreeMap, format, string::ToString, sync::Arc, vec::Vec};

use flexlite_device::tensorflow::{Attribute, Operation, ShapeAttribute};
use flexlite_runtime::{
    Compiler, ElementType, Error, Form, Graph, Node, Origin, Result, unsupported,
};

use super::{Context, Kernel, KernelState};

/// The kernels that one session has used, by op, attributes and input types.
#[derive(Default)]
pub struct KernelCache {
    positions: BTreeMap<Box<[u8]>, usize>,
    kernels: Vec<CachedKernel>,
    /// Numbers the nodes, by which resources that have no name are told apart.
    compiled: usize,
    /// Kept for its capacity.
    key: Vec<u8>,
}

/// One op, ready to launch.
pub struct CachedKernel {
    /// Its code.
    pub kernel: Kernel,
    /// Its plans, and any state of the op's own.
    pub state: KernelState,
    /// Keeps the functions alive whose addresses are in the key.
    op: Arc<Operation>,
}

impl KernelCache {
    /// More stateless kernels than this mean that an attribute changes with every call.
    const MOST: usize = 4096;

    /// The kernel for an op, on the best device that has one.
    pub fn get(
        &mut self,
        context: &Context,
        compiler: &Compiler,
        name: &str,
        inputs: impl Iterator<Item = ElementType> + Clone,
        attributes: &[(&str, Attribute)],
    ) -> Result<&mut CachedKernel> {
        self.key.clear();
        put(&mut self.key, 0, name.as_bytes());
        for (name, value) in attributes {
            put(&mut self.key, 1, name.as_bytes());
            put_attribute(&mut self.key, value);
        }
        self.key.push(2);
        self.key.extend(inputs.clone().map(|element| element as u8));
        if let Some(&position) = self.positions.get(&self.key[..]) {
            return Ok(&mut self.kernels[position]);
        }
        let origin = Origin { subgraph: 0, node: self.compiled, op: name.into() };
        let kernel = compile(context, compiler, origin, &Vec::from_iter(inputs), attributes)?;
        self.compiled += 1;
        if self.compiled.is_multiple_of(Self::MOST) {
            self.forget_stateless();
        }
        self.positions.insert(self.key[..].into(), self.kernels.len());
        Ok(self.kernels.push_mut(kernel))
    }

    /// An error of the op with this name, which has no node of a model to be named by.
    pub fn blame(error: Error, name: &str) -> Error {
        let message = error.to_string();
        let after_node =
            message.strip_prefix("node ").and_then(|rest| rest.split_once(&format!(" ({name}): ")));
        Error::new(error.kind(), after_node.map_or(&*message, |(_, cause)| cause)).within(name)
    }

    /// A sampler that was compiled again would repeat its numbers.
    fn forget_stateless(&mut self) {
        let mut old: Vec<_> = self.kernels.drain(..).map(Some).collect();
        self.positions.retain(|_, position| {
            let kept = old[*position].take().filter(|kernel| kernel.op.definition().is_stateful);
            *position = self.kernels.len();
            kept.map(|kernel| self.kernels.push(kernel)).is_some()
        });
    }
}

fn compile(
    context: &Context,
    compiler: &Compiler,
    origin: Origin,
    inputs: &[ElementType],
    attributes: &[(&str, Attribute)],
) -> Result<CachedKernel> {
    let definition =
        context.definition(&origin.op).ok_or_else(|| unsupported!("there is no such op"))?;
    // A model may come from a newer converter, but a caller has made a mistake.
    let is_declared = |name: &str| definition.attr.iter().any(|declared| declared.name == name);
    if let Some((name, _)) = attributes.iter().find(|(name, _)| !is_declared(name)) {
        let names: Vec<_> = definition.attr.iter().map(|declared| &declared.name).collect();
        return Err(unsupported!("there is no attribute {name}; the op has {names:?}"));
    }
    let attributes = attributes.iter().map(|(name, value)| ((*name).into(), value.clone()));
    let op = Arc::new(Operation::new(definition, attributes.collect(), inputs, compiler.budget)?);

    let mut graph = Graph::default();
    graph.inputs = inputs.iter().map(|&element| graph.add_tensor(element)).collect();
    graph.outputs =
        op.output_types()?.into_iter().map(|element| graph.add_tensor(element)).collect();
    let (inputs, outputs) =
        (graph.inputs.iter().copied().map(Some).collect(), graph.outputs.clone());
    let node = Node {
        form: Form::Delegated(flexlite_runtime::widen!(op.clone())),
        inputs,
        outputs,
        origin,
    };
    let device = context
        .place(&graph, &node)
        .ok_or_else(|| unsupported!("no device has a kernel for it"))?;
    graph.nodes.push(node);
    let kernel = context.compile(device, graph, compiler)?;
    Ok(CachedKernel { state: kernel.instantiate(), kernel, op })
}

/// Adds a part to a key, such that different lists of parts never look the same.
fn put(key: &mut Vec<u8>, kind: u8, bytes: &[u8]) {
    key.push(kind);
    key.extend((bytes.len() as u32).to_le_bytes());
    key.extend_from_slice(bytes);
}

fn put_attribute(key: &mut Vec<u8>, value: &Attribute) {
    match value {
        Attribute::String(bytes) => put(key, 3, bytes),
        Attribute::Int(value) => put(key, 4, &value.to_le_bytes()),
        Attribute::Float(value) => put(key, 5, &value.to_le_bytes()),
        Attribute::Bool(value) => put(key, 6, &[(*value).into()]),
        Attribute::Type(number) => put(key, 7, &number.0.to_le_bytes()),
        Attribute::Shape(ShapeAttribute(None)) => put(key, 8, &[]),
        Attribute::Shape(ShapeAttribute(Some(sizes))) => put(key, 9, bytemuck::cast_slice(sizes)),
        Attribute::Function(routine) => put(key, 10, &Arc::as_ptr(routine).addr().to_le_bytes()),
        Attribute::Tensor(tensor) => {
            put(key, 11, &[tensor.element() as u8]);
            put(key, 11, bytemuck::cast_slice(tensor.shape()));
            put(key, 11, tensor.bytes());
        }
        Attribute::List(items) => {
            put(key, 12, &items.len().to_le_bytes());
            items.iter().for_each(|item| put_attribute(key, item));
        }
    }
}
