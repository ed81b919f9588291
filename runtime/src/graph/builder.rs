//! Adds the nodes that stand for one op.

use alloc::vec::Vec;

use super::{Graph, Node, Origin, TensorId, TensorInfo};
use crate::op::Function;
use crate::{
    Budget, DynamicCall, Element, Form, Result, Tensor, ensure, invalid, ops::identity::Identity,
};

/// Appends nodes to a graph that compute one op's outputs from its inputs.
pub struct Builder<'a> {
    pub(crate) graph: &'a mut Graph,
    /// The op's inputs. `None` is an omitted one.
    pub inputs: Vec<Option<TensorId>>,
    /// The op's outputs.
    pub outputs: Vec<TensorId>,
    /// The op in the model.
    pub origin: Origin,
    /// Where new constants are allocated.
    pub budget: &'a Budget,
}

impl<'a> Builder<'a> {
    /// A builder for an op with these operands.
    pub fn new(
        graph: &'a mut Graph,
        inputs: Vec<Option<TensorId>>,
        outputs: Vec<TensorId>,
        origin: Origin,
        budget: &'a Budget,
    ) -> Self {
        Self { graph, inputs, outputs, origin, budget }
    }

    /// The input at this position, which must be present.
    pub fn input(&self, position: usize) -> Result<TensorId> {
        self.optional_input(position).ok_or_else(|| invalid!("input {position} is missing"))
    }

    /// The input at this position, if present.
    pub fn optional_input(&self, position: usize) -> Option<TensorId> {
        self.inputs.get(position).copied().flatten()
    }

    /// The output at this position, which must be present.
    pub fn output(&self, position: usize) -> Result<TensorId> {
        self.outputs.get(position).copied().ok_or_else(|| invalid!("output {position} is missing"))
    }

    /// Refuses other numbers of inputs and outputs.
    pub fn expect_operands(&self, inputs: usize, outputs: usize) -> Result<()> {
        let (given, taken) = (self.inputs.len(), self.outputs.len());
        ensure!(given == inputs, "takes {inputs} inputs, not {given}");
        ensure!(taken == outputs, "gives {outputs} outputs, not {taken}");
        Ok(())
    }

    /// What is known of a tensor.
    pub fn info(&self, id: TensorId) -> &TensorInfo {
        &self.graph[id]
    }

    /// What is known of the input at this position.
    pub fn input_info(&self, position: usize) -> Result<&TensorInfo> {
        Ok(self.info(self.input(position)?))
    }

    /// What is known of the output at this position.
    pub fn output_info(&self, position: usize) -> Result<&TensorInfo> {
        Ok(self.info(self.output(position)?))
    }

    /// Adds one node with the op's own inputs and outputs.
    pub fn lower_to(&mut self, form: impl Into<Form>) -> Result<()> {
        self.push_last(form.into(), None);
        Ok(())
    }

    /// Computes the op by a function that runs at each invoke, and sets every output.
    pub fn run_with(
        &mut self,
        function: impl Fn(&mut DynamicCall) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.lower_to(Form::dynamic(Function(function)))
    }

    /// Adds one node with these inputs and the op's own outputs.
    pub fn lower_with(
        &mut self,
        form: impl Into<Form>,
        inputs: impl IntoIterator<Item: Into<Option<TensorId>>>,
    ) -> Result<()> {
        self.push_last(form.into(), Some(inputs.into_iter().map(Into::into).collect()));
        Ok(())
    }

    /// Adds a node with one new output, of this type or description.
    pub fn compute(
        &mut self,
        form: impl Into<Form>,
        inputs: impl IntoIterator<Item: Into<Option<TensorId>>>,
        output: impl Into<TensorInfo>,
    ) -> TensorId {
        let output = self.tensor(output);
        self.add(form, inputs, [output]);
        output
    }

    /// Adds a node.
    pub fn add(
        &mut self,
        form: impl Into<Form>,
        inputs: impl IntoIterator<Item: Into<Option<TensorId>>>,
        outputs: impl IntoIterator<Item = TensorId>,
    ) {
        let inputs = inputs.into_iter().map(Into::into).collect();
        self.push(form.into(), inputs, outputs.into_iter().collect());
    }

    // Not generic, since every op calls this with types of its own.
    #[inline(never)]
    fn push(&mut self, form: Form, inputs: Vec<Option<TensorId>>, outputs: Vec<TensorId>) {
        self.graph.nodes.push(Node { form, inputs, outputs, origin: self.origin.clone() });
    }

    /// Adds the node that gives the op's outputs, from these inputs or else the op's own.
    #[inline(never)]
    fn push_last(&mut self, form: Form, inputs: Option<Vec<Option<TensorId>>>) {
        let inputs = inputs.unwrap_or_else(|| self.inputs.clone());
        self.push(form, inputs, self.outputs.clone());
    }

    /// Makes `output` another name for `input`, whatever its type, at no cost.
    pub fn forward(&mut self, input: TensorId, output: TensorId) -> Result<()> {
        let (from, to) = (self.info(input).element, self.info(output).element);
        ensure!(from == to, "the input is {from}, but the output is {to}");
        self.add(Identity, [input], [output]);
        Ok(())
    }

    /// Computes the op's outputs by the nodes of a graph that has the same operands.
    pub fn inline(&mut self, mut graph: Graph) -> Result<()> {
        self.expect_operands(graph.inputs.len(), graph.outputs.len())?;
        let first = self.graph.tensors.len();
        let moved = |id: TensorId| TensorId(first + id.0);
        self.graph.tensors.append(&mut graph.tensors);
        for (position, &id) in graph.inputs.iter().enumerate() {
            self.forward(self.input(position)?, moved(id))?;
        }
        for mut node in graph.nodes {
            let operands = node.inputs.iter_mut().flatten().chain(&mut node.outputs);
            operands.for_each(|id| *id = moved(*id));
            self.graph.nodes.push(node);
        }
        let mut outputs = graph.outputs.iter().enumerate();
        outputs.try_for_each(|(position, &id)| self.forward(moved(id), self.outputs[position]))
    }

    /// Adds a tensor for a node to write.
    pub fn tensor(&mut self, info: impl Into<TensorInfo>) -> TensorId {
        self.graph.add_tensor(info)
    }

    /// Adds a constant.
    pub fn constant(&mut self, value: Tensor) -> TensorId {
        let (stated_shape, element) = (value.shape().into(), value.element());
        self.tensor(TensorInfo { stated_shape, constant: Some(value), ..element.into() })
    }

    /// Adds a constant vector.
    pub fn vector<T: Element>(&mut self, values: &[T]) -> Result<TensorId> {
        Ok(self.constant(Tensor::from_slice(&[values.len()], values, self.budget)?))
    }

    /// Adds a constant scalar.
    pub fn scalar<T: Element>(&mut self, value: T) -> Result<TensorId> {
        Ok(self.constant(Tensor::from_slice(&[], &[value], self.budget)?))
    }
}
