//! Lowers one subgraph of a model file to a graph.

use alloc::{collections::BTreeSet, vec::Vec};

use super::import::{Handler, Importer};
use super::{Compiler, Lowering};
use crate::graph::{Builder, Graph, Node, Origin, TensorId, TensorInfo};
use crate::model::{Vector, schema};
use crate::{Result, Tensor, ensure, invalid};

/// About the most memory that a tensor, a node and an operand take while their graph is compiled.
const TENSOR_BYTES: usize = 3 * size_of::<TensorInfo>();
const NODE_BYTES: usize = 4 * size_of::<Node>();
const OPERAND_BYTES: usize = 4 * size_of::<usize>();

impl<'m> Importer<'m> {
    pub(super) fn lower(&self, index: usize) -> Result<Graph> {
        let subgraph = self.subgraph(index);
        self.hold(subgraph.tensors().len(), TENSOR_BYTES)?;
        self.hold(subgraph.inputs().len() + subgraph.outputs().len(), OPERAND_BYTES)?;
        let describe = |(number, tensor): (usize, schema::Tensor<'m>)| {
            let place = format_args!("tensor {number} ({}) of subgraph {index}", tensor.name());
            self.tensor_info(tensor, subgraph).map_err(|error| error.in_model(place))
        };
        let mut graph = Graph {
            tensors: subgraph.tensors().iter().enumerate().map(describe).collect::<Result<_>>()?,
            nodes: Vec::new(),
            inputs: required(subgraph.inputs())?,
            outputs: required(subgraph.outputs())?,
        };
        for id in &graph.inputs {
            let info = &mut graph.tensors[id.0];
            (info.constant, info.state) = (None, None);
        }
        let mut written = Written::new(&graph);
        for (node, operator) in subgraph.operators().iter().enumerate() {
            let (op, handler) = &self.ops[operator.opcode_index() as usize];
            let origin = Origin { subgraph: index, node, op: op.clone() };
            self.lower_operator(&mut graph, &mut written, operator, *handler, origin.clone())
                .map_err(|error| error.in_model(origin))?;
        }
        for id in graph.outputs.clone() {
            written
                .read(id, &mut graph.tensors[id.0], self.compiler)
                .map_err(|error| error.within(format_args!("subgraph {index}")))?;
        }
        Ok(graph)
    }

    fn lower_operator(
        &self,
        graph: &mut Graph,
        written: &mut Written,
        operator: schema::Operator<'m>,
        handler: Option<Handler>,
        origin: Origin,
    ) -> Result<()> {
        let options = self.model.custom_options(operator).len();
        self.require(options as u64)?;
        self.hold(options, 1)?;
        self.hold(operator.inputs().len() + operator.outputs().len(), OPERAND_BYTES)?;
        let inputs: Vec<_> = operator.inputs().iter().map(optional).collect();
        let outputs = required(operator.outputs())?;
        inputs
            .iter()
            .flatten()
            .try_for_each(|&id| written.read(id, &mut graph.tensors[id.0], self.compiler))?;
        outputs.iter().try_for_each(|&id| written.write(id, &mut graph.tensors[id.0]))?;

        let (first, tensor_count) = (graph.nodes.len(), graph.tensors.len());
        let builder = Builder::new(graph, inputs, outputs.clone(), origin, self.compiler.budget);
        let node = &mut Lowering { builder, importer: self, operator };
        match handler.expect("missing ops have been refused") {
            Handler::Table(found) => found.lower(node)?,
            Handler::Delegate(delegate) => delegate.lower(node)?,
        }
        self.hold(graph.nodes.len() - first, NODE_BYTES)?;
        self.hold(graph.tensors.len() - tensor_count, TENSOR_BYTES)?;
        let mut made = BTreeSet::<TensorId>::new();
        made.extend(graph.nodes[first..].iter().flat_map(|node| &node.outputs));
        let extra =
            outputs.iter().position(|id| !made.contains(id) && graph[*id].constant.is_none());
        extra.map_or(Ok(()), |position| Err(invalid!("the op has no output {position}")))
    }
}

fn optional(index: i32) -> Option<TensorId> {
    usize::try_from(index).ok().map(TensorId)
}

fn required(indices: Vector<i32>) -> Result<Vec<TensorId>> {
    indices
        .iter()
        .map(|index| optional(index).ok_or_else(|| invalid!("only an op's inputs can be omitted")))
        .collect()
}

/// Checks that each tensor of the file is written once, before it is read.
struct Written(Vec<bool>);

impl Written {
    fn new(graph: &Graph) -> Self {
        let mut written: Vec<_> =
            graph.tensors.iter().map(|info| info.constant.is_some()).collect();
        graph.inputs.iter().for_each(|id| written[id.0] = true);
        Self(written)
    }

    fn read(&mut self, id: TensorId, info: &mut TensorInfo, compiler: &Compiler) -> Result<()> {
        if !self.0[id.0] && info.state.is_none() {
            // A constant with no elements has no data to tell it by.
            ensure!(
                info.stated_shape.contains(&0),
                "tensor {} is read, but has no data and no earlier op writes it",
                id.0
            );
            info.constant = Some(Tensor::zeros(info.element, &info.stated_shape, compiler.budget)?);
        }
        self.0[id.0] = true;
        Ok(())
    }

    fn write(&mut self, id: TensorId, info: &mut TensorInfo) -> Result<()> {
        ensure!(!self.0[id.0], "writes tensor {}, which already has a value", id.0);
        (self.0[id.0], info.state) = (true, None);
        Ok(())
    }
}
