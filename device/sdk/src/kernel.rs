//! One node of the host's as a partition for the driver.

use std::sync::{Arc, Mutex};

use flexlite_device::tensorflow::proto::{Message, NodeDef, OpDef, Value};
use flexlite_device::tensorflow::{
    Attribute, Attributes, Operation, decode_attributes, definition,
};
use flexlite_device::{DeviceTensor, Executable, Task};
use flexlite_runtime::kernels::{Cpu, InstructionSet};
use flexlite_runtime::{
    Budget, Compiler, ElementType, Form, Graph, Invocation, Node, OpTable, Origin, Result, Target,
    Tensor, TensorId, TensorInfo, ensure, invalid, unsupported,
};

use crate::graph::chain_op;
use crate::signature::is_on_host;
use crate::stream::Queue;

/// How many values of its host inputs a node keeps programs for, over all streams.
const MOST_PROGRAMS: usize = 16;

/// A kernel's input, as the host gives it.
pub enum Input {
    Constant(Tensor),
    Device(DeviceTensor),
}

impl Input {
    fn element(&self) -> ElementType {
        match self {
            Self::Constant(tensor) => tensor.element(),
            Self::Device(tensor) => tensor.element(),
        }
    }
}

/// One op, or a chain of them.
pub struct Kernel {
    links: Vec<Link>,
    /// For each input, whether the host keeps it in its own memory.
    pub on_host: Vec<bool>,
    /// The one that was used last is last.
    programs: Mutex<Vec<Program>>,
}

struct Link {
    definition: OpDef,
    attributes: Attributes,
    inputs: usize,
}

struct Program {
    queue: Arc<()>,
    constants: Vec<Tensor>,
    executable: Box<dyn Executable>,
    task: Box<dyn Task>,
    outputs: Vec<ElementType>,
}

impl Kernel {
    pub fn new(node: &[u8], device_type: &str) -> Result<Self> {
        let decode = |bytes: &[u8]| NodeDef::decode(bytes).map_err(|error| invalid!("{error}"));
        let node = decode(node)?;
        let (links, on_host) = match node.attribute("nodes") {
            Some(Value::List(list)) if node.op == chain_op(device_type) => {
                let links = list.s.iter().map(|bytes| Ok(Link::new(&decode(bytes)?)?.0));
                (links.collect::<Result<_>>()?, Vec::new())
            }
            _ => Link::new(&node).map(|(link, on_host)| (vec![link], on_host))?,
        };
        Ok(Self { links, on_host, programs: Mutex::default() })
    }

    /// Queues a run, and gives its outputs. The first run with these constants compiles.
    pub fn launch(&self, queue: &mut Queue, inputs: Vec<Input>) -> Result<Vec<DeviceTensor>> {
        let mut programs = crate::lock(&self.programs);
        let program = match programs.iter().rposition(|program| program.fits(queue, &inputs)) {
            Some(position) => programs.remove(position),
            None => self.compile(queue, &inputs)?,
        };
        if programs.len() == MOST_PROGRAMS {
            programs.remove(0);
        }
        let program = programs.push_mut(program);

        let mut operands = Vec::new();
        for input in inputs {
            let Input::Device(mut tensor) = input else { continue };
            if program.executable.reads_on_host(operands.len()) {
                tensor = DeviceTensor::Host(queue.fetch(&tensor)?);
            }
            operands.push(tensor);
        }
        let cpu = Cpu::serial(InstructionSet::best()).unwrap_or(Cpu::REFERENCE);
        let mut invocation = Invocation::new(&mut queue.session, cpu);
        program.task.launch(&mut *queue.stream, &mut invocation, &mut operands)?;
        let (given, needed) = (operands.iter().map(DeviceTensor::element), &program.outputs);
        ensure!(given.eq(needed.iter().copied()), "the driver's outputs are not {needed:?}");
        Ok(operands)
    }

    fn compile(&self, queue: &Queue, inputs: &[Input]) -> Result<Program> {
        let (mut graph, budget) = (Graph::default(), queue.session.pool.budget());
        let mut ids = Vec::new();
        for input in inputs {
            let mut info = TensorInfo::from(input.element());
            match input {
                Input::Constant(value) => {
                    (info.stated_shape, info.constant) =
                        (value.shape().into(), Some(value.clone()));
                }
                Input::Device(tensor) => {
                    info.stated_shape = tensor.shape().into();
                    graph.inputs.push(TensorId(graph.tensors.len()));
                }
            }
            ids.push(graph.add_tensor(info));
        }
        let mut ids = ids.into_iter();
        for link in &self.links {
            let operands =
                graph.outputs.iter().copied().chain(&mut ids).take(link.inputs).collect();
            let node = link.node(&mut graph, operands, budget)?;
            queue.driver.accepts(&graph, &node)?;
            graph.outputs = node.outputs.clone();
            graph.nodes.push(node);
        }
        let outputs = graph.outputs.iter().map(|&id| graph[id].element).collect();
        let target = Target { instruction_set: InstructionSet::best(), threads: 1 };
        let ops = &OpTable::new(&[]);
        let compiler = Compiler { ops, delegate: None, target, budget, keeps_file: false };
        let executable = queue.driver.compile(graph, &compiler)?;
        let (queue, constants) = (queue.identity.clone(), constants(inputs).cloned().collect());
        Ok(Program { queue, constants, task: executable.instantiate(), executable, outputs })
    }
}

impl Link {
    /// Also says which inputs are on the host.
    fn new(node: &NodeDef) -> Result<(Self, Vec<bool>)> {
        let op = definition(&node.op).ok_or_else(|| unsupported!("there is no op {}", node.op))?;
        let no_function = |_: &str| Err(unsupported!("a kernel cannot call a function"));
        let attributes = decode_attributes(node.stated(), &Budget::default(), &no_function)?;
        let mut on_host = Vec::new();
        for argument in &op.input_arg {
            let length =
                [&argument.number_attr, &argument.type_list_attr].map(|it| attributes.get(it));
            let count = match length {
                [Some(&Attribute::Int(count)), _] => {
                    usize::from(u16::try_from(count).map_err(|_| {
                        unsupported!("argument {} cannot have {count} tensors", argument.name)
                    })?)
                }
                [_, Some(Attribute::List(types))] => types.len(),
                _ => 1,
            };
            on_host.resize(on_host.len() + count, is_on_host(&op, argument));
        }
        Ok((Self { definition: op, attributes, inputs: on_host.len() }, on_host))
    }

    fn node(&self, graph: &mut Graph, inputs: Vec<TensorId>, budget: &Budget) -> Result<Node> {
        let types = Vec::from_iter(inputs.iter().map(|&id| graph[id].element));
        let op = Operation::new(self.definition.clone(), self.attributes.clone(), &types, budget)?;
        Ok(Node {
            inputs: inputs.into_iter().map(Some).collect(),
            outputs: op.output_types()?.into_iter().map(|it| graph.add_tensor(it)).collect(),
            origin: Origin { subgraph: 0, node: graph.nodes.len(), op: op.name().into() },
            form: Form::Delegated(Arc::new(op)),
        })
    }
}

impl Program {
    fn fits(&self, queue: &Queue, inputs: &[Input]) -> bool {
        let is_equal =
            |(a, b): (&Tensor, &Tensor)| (a.shape(), a.bytes()) == (b.shape(), b.bytes());
        Arc::ptr_eq(&self.queue, &queue.identity)
            && constants(inputs).zip(&self.constants).all(is_equal)
    }
}

fn constants(inputs: &[Input]) -> impl Iterator<Item = &Tensor> {
    inputs.iter().filter_map(|input| match input {
        Input::Constant(value) => Some(value),
        Input::Device(_) => None,
    })
}
