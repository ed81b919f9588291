//! Turns a subgraph, with all that it calls, into one graph of planned nodes.

use alloc::{collections::BTreeMap, sync::Arc, vec, vec::Vec};

use flexlite_kernels::{Cpu, InstructionSet};

use super::Test;
use super::markers::{Marker, Store};
use crate::compiler::passes;
use crate::ops::control::{Branch, CallOnce, CallSubgraph, While};
use crate::ops::identity::Identity;
use crate::ops::variable::{AssignVariable, ReadVariable, Variable, VariableHandle};
use crate::resources::Name;
use crate::shape::Shape;
use crate::{Budget, ElementType, Entry, Form, Graph, Instance, Invocation, Node, Origin};
use crate::{Result, Routine, Session, Target, Tensor, TensorId, TensorInfo, invalid, unsupported};

/// Calls within calls can unfold exponentially.
const LARGEST: usize = 100_000;

/// Flattens the entries of one model, which share its variables.
pub struct Flattener<'a> {
    target: Target,
    budget: &'a Budget,
    /// Holds the variables as the model's initialisers leave them.
    session: Session,
    /// The initialisers of the first entry, once that is done.
    initialisers: Option<Vec<Arc<Routine>>>,
    variables: BTreeMap<Name, TensorInfo>,
    /// By state number, what each variable starts as.
    pub first_values: BTreeMap<usize, Tensor>,
    flat: Flat,
}

/// The graph of one entry, in the making.
#[derive(Default)]
struct Flat {
    graph: Graph,
    /// Handles exist only here, not in the arena.
    handles: BTreeMap<TensorId, Name>,
    variables: BTreeMap<Name, TensorId>,
    initialisers: Vec<Arc<Routine>>,
    labels: usize,
    /// The subgraphs and nodes that were inlined, since some add nothing to the graph.
    unfolded: usize,
    /// How many loops and branches are open.
    depth: usize,
}

impl<'a> Flattener<'a> {
    pub fn new(target: Target, budget: &'a Budget) -> Self {
        Self {
            target,
            budget,
            session: Session::new(budget.clone()),
            initialisers: None,
            variables: BTreeMap::new(),
            first_values: BTreeMap::new(),
            flat: Flat::default(),
        }
    }

    /// A graph with no inputs or outputs, whose markers stand for the entry's ports in their order.
    pub fn flatten(&mut self, entry: &Entry, shapes: &[Shape]) -> Result<Graph> {
        let graph = entry.routine.graph();
        let origin = &Origin { subgraph: entry.subgraph, node: 0, op: "inputs and outputs".into() };
        let mut arguments = vec![None; graph.inputs.len()];
        for (port, shape) in entry.inputs.iter().zip(shapes) {
            let id = self.flat.graph.add_tensor(port.element);
            self.flat.add(Marker::Arrive(shape.clone()), &[], &[id], origin);
            arguments[port.position] = Some(id);
        }
        let arguments = arguments.into_iter().collect::<Option<Vec<_>>>();
        let arguments = arguments.ok_or_else(|| unsupported!("an input has no name"))?;
        for port in &entry.inputs {
            self.flat.add(Marker::Input, &[arguments[port.position]], &[], origin);
        }
        let results = self.inline(graph, &arguments, origin)?;
        let own = entry.outputs.iter().map(|port| self.flat.own(results[port.position], origin));
        for output in Vec::from_iter(own) {
            let alias = self.flat.like(output);
            self.flat.add(Marker::Output, &[output], &[alias], origin);
        }

        let Flat { graph, initialisers, .. } = core::mem::take(&mut self.flat);
        let first = self.initialisers.get_or_insert_with(|| initialisers.clone());
        match first.iter().map(Arc::as_ptr).eq(initialisers.iter().map(Arc::as_ptr)) {
            true => Ok(graph),
            false => Err(unsupported!("the signatures start their variables in different ways")),
        }
    }

    /// Adds the nodes of `callee`, and gives its outputs.
    fn inline(
        &mut self,
        callee: &Graph,
        arguments: &[TensorId],
        origin: &Origin,
    ) -> Result<Vec<TensorId>> {
        let (mut callee, first) = (callee.clone(), self.flat.graph.tensors.len());
        self.flat.unfolded += 1 + callee.nodes.len();
        if first + callee.tensors.len() + self.flat.graph.nodes.len().max(self.flat.unfolded)
            > LARGEST
        {
            return Err(unsupported!("it unfolds to over {LARGEST} nodes and tensors"));
        }
        let constant = |id: &TensorId| self.flat.graph[*id].constant.clone();
        let constants: Vec<_> = arguments.iter().map(constant).collect();
        if constants.iter().any(Option::is_some) {
            for (id, value) in callee.inputs.iter().zip(&constants) {
                callee.tensors[id.0].constant = value.clone();
            }
            // So that weights which are passed to a subgraph are packed now.
            passes::fold_constants(&mut callee, self.target, self.budget)?;
        }

        let moved = |id: &TensorId| TensorId(first + id.0);
        self.flat.graph.tensors.append(&mut callee.tensors);
        for ((input, &argument), constant) in callee.inputs.iter().zip(arguments).zip(constants) {
            if constant.is_none() {
                self.flat.forward(argument, moved(input), origin);
            }
        }
        for mut node in callee.nodes {
            let operands = node.inputs.iter_mut().flatten().chain(&mut node.outputs);
            operands.for_each(|id| *id = moved(id));
            self.add_node(node)?;
        }
        Ok(callee.outputs.iter().map(moved).collect())
    }

    fn add_node(&mut self, node: Node) -> Result<()> {
        if matches!(node.form, Form::Planned(_)) {
            self.flat.graph.nodes.push(node);
            return Ok(());
        }
        let (Node { form, origin, .. }, inputs) = (&node, Vec::from_iter(node.reads()));

        let results = if let Some(VariableHandle(name)) = form.downcast() {
            self.flat.handles.extend(node.outputs.iter().map(|&id| (id, name.clone())));
            vec![]
        } else if form.downcast::<ReadVariable>().is_some() {
            vec![self.variable(inputs[0], None, origin)?]
        } else if form.downcast::<AssignVariable>().is_some() {
            let &[handle, value] = &inputs[..] else {
                return Err(invalid!("{origin} needs a handle and a value"));
            };
            let variable = self.variable(handle, Some(value), origin)?;
            self.flat.add(Store, &[variable, value], &[], origin);
            vec![]
        } else if let Some(CallOnce(routine)) = form.downcast() {
            self.initialise(routine, origin).map(|()| vec![])?
        } else if let Some(CallSubgraph(routine)) = form.downcast() {
            self.call(routine.graph(), &inputs, origin)?
        } else if let Some(Branch(branches)) = form.downcast() {
            self.branch(branches, &inputs, origin)?
        } else if let Some(While { condition, body, .. }) = form.downcast() {
            self.repeat(condition.graph(), body.graph(), &inputs, origin)?
        } else {
            return Err(unsupported!("{origin} works on tensors that are made at run time"));
        };
        for (result, &output) in results.into_iter().zip(&node.outputs) {
            self.flat.forward(result, output, origin);
        }
        Ok(())
    }

    /// Runs an initialiser now, and leaves only its results to the firmware.
    fn initialise(&mut self, routine: &Arc<Routine>, origin: &Origin) -> Result<()> {
        if self.flat.initialisers.iter().any(|earlier| Arc::ptr_eq(earlier, routine)) {
            return Ok(());
        }
        // Anything else might never end, or leave more than variables behind.
        let is_plain = |Node { form, .. }: &Node| {
            matches!(form, Form::Planned(_))
                || form.downcast::<VariableHandle>().is_some()
                || form.downcast::<ReadVariable>().is_some()
                || form.downcast::<AssignVariable>().is_some()
        };
        let comes_first = self.flat.depth == 0 && self.flat.variables.is_empty();
        if !comes_first || !routine.graph().nodes.iter().all(is_plain) {
            return Err(unsupported!("{origin} does more than give variables their first values"));
        }
        self.flat.initialisers.push(routine.clone());
        if self.initialisers.is_some() {
            return Ok(());
        }
        let cpu = [self.target.instruction_set, InstructionSet::Portable].map(Cpu::serial);
        let cpu = cpu.into_iter().flatten().next().unwrap_or(Cpu::REFERENCE);
        Instance::new(routine.clone())
            .run(&mut Invocation::new(&mut self.session, cpu), &mut Vec::new())
    }

    /// The state tensor of the variable that `handle` names, which is about to be read or assigned.
    fn variable(
        &mut self,
        handle: TensorId,
        assigned: Option<TensorId>,
        origin: &Origin,
    ) -> Result<TensorId> {
        let name = match (self.flat.handles.get(&handle), &self.flat.graph[handle].constant) {
            (Some(name), _) => name.clone(),
            (None, Some(number)) => Name::Numbered(number.scalar()?),
            (None, None) => return Err(unsupported!("{origin} picks its variable at run time")),
        };
        if let Some(&id) = self.flat.variables.get(&name) {
            return Ok(id);
        }
        let Session { resources, pool, .. } = &mut self.session;
        let resource = resources.named(&name, pool, Variable::default)?;
        let first = match (&resources.get::<Variable>(resource)?.value, assigned) {
            (Some(value), _) => value.clone(),
            (None, Some(id)) if self.flat.depth == 0 => {
                let TensorInfo { element, stated_shape, .. } = &self.flat.graph[id];
                Tensor::zeros(*element, stated_shape, self.budget)?
            }
            (None, _) => return Err(unsupported!("{origin}: its variable has no first value")),
        };
        // The model's own state is numbered from 0 up.
        let number = usize::MAX - self.variables.len();
        let info = self.variables.entry(name.clone()).or_insert_with(|| {
            let (stated_shape, element) = (first.shape().into(), first.element());
            self.first_values.insert(number, first);
            TensorInfo { stated_shape, state: Some(number), ..element.into() }
        });
        let id = self.flat.graph.add_tensor(info.clone());
        self.flat.variables.insert(name, id);
        Ok(id)
    }

    /// The state of a called subgraph starts afresh each time.
    fn restart(&mut self, callee: &Graph, origin: &Origin) -> Result<()> {
        for (id, _) in callee.states() {
            let info = &callee[id];
            let mut first = Tensor::zeros(info.element, &info.stated_shape, self.budget)?;
            first.bytes_mut()?.fill(info.first_state_byte());
            let first = TensorInfo { constant: Some(first), ..info.like() };
            let operands = [info.clone(), first].map(|info| self.flat.graph.add_tensor(info));
            self.flat.add(Store, &operands, &[], origin);
        }
        Ok(())
    }

    fn call(&mut self, callee: &Graph, inputs: &[TensorId], at: &Origin) -> Result<Vec<TensorId>> {
        self.restart(callee, at)?;
        self.inline(callee, inputs, at)
    }

    fn branch(
        &mut self,
        branches: &[Arc<Routine>],
        inputs: &[TensorId],
        origin: &Origin,
    ) -> Result<Vec<TensorId>> {
        let (chooser, end) = (self.flat.own(inputs[0], origin), self.flat.label());
        let mut results = Vec::new();
        self.flat.depth += 1;
        for (number, branch) in branches.iter().enumerate() {
            let next = self.flat.label();
            if number + 1 < branches.len() {
                let is_bool = self.flat.graph[chooser].element == ElementType::Bool;
                let test = if is_bool { Test::IsFalse } else { Test::IsNot(number as i32) };
                self.flat.add(Marker::Jump(test, next), &[chooser], &[], origin);
            }
            let outputs = self.call(branch.graph(), &inputs[1..], origin)?;
            if number == 0 {
                results.extend(outputs.into_iter().map(|id| self.flat.own(id, origin)));
            } else {
                for (&result, output) in results.iter().zip(outputs) {
                    self.flat.add(Store, &[result, output], &[], origin);
                }
            }
            self.flat.add(Marker::Jump(Test::Always, end), &[], &[], origin);
            self.flat.add(Marker::Label(next), &[], &[], origin);
        }
        self.flat.depth -= 1;
        self.flat.add(Marker::Label(end), &[], &[], origin);
        Ok(results)
    }

    fn repeat(
        &mut self,
        condition: &Graph,
        body: &Graph,
        inputs: &[TensorId],
        origin: &Origin,
    ) -> Result<Vec<TensorId>> {
        if condition.states().next().is_some() {
            return Err(unsupported!("{origin} has a condition with state"));
        }
        let changing = (0..inputs.len()).filter(|&at| body.inputs[at] != body.outputs[at]);
        let (changing, mut carried) = (Vec::from_iter(changing), inputs.to_vec());
        changing.iter().for_each(|&at| carried[at] = self.flat.own(inputs[at], origin));
        self.restart(body, origin)?;

        let [start, end] = [(); 2].map(|()| self.flat.label());
        self.flat.depth += 1;
        self.flat.add(Marker::Label(start), &[], &[], origin);
        let verdict = self.inline(condition, &carried, origin)?[0];
        let verdict = self.flat.own(verdict, origin);
        self.flat.add(Marker::Jump(Test::IsFalse, end), &[verdict], &[], origin);
        let results = self.inline(body, &carried, origin)?;
        // One result may be what another is about to overwrite.
        let next = Vec::from_iter(changing.iter().map(|&at| self.flat.own(results[at], origin)));
        for (&at, next) in changing.iter().zip(next) {
            self.flat.add(Store, &[carried[at], next], &[], origin);
        }
        for &id in &carried {
            if !self.flat.handles.contains_key(&id) {
                self.flat.add(Marker::Keep, &[id], &[], origin);
            }
        }
        self.flat.add(Marker::Jump(Test::Always, start), &[], &[], origin);
        self.flat.add(Marker::Label(end), &[], &[], origin);
        self.flat.depth -= 1;
        Ok(carried)
    }
}

impl Flat {
    fn add(&mut self, op: impl Into<Form>, inputs: &[TensorId], outputs: &[TensorId], at: &Origin) {
        let (inputs, outputs) = (inputs.iter().copied().map(Some).collect(), outputs.into());
        self.graph.nodes.push(Node { form: op.into(), inputs, outputs, origin: at.clone() });
    }

    fn like(&mut self, id: TensorId) -> TensorId {
        self.graph.add_tensor(self.graph[id].like())
    }

    fn own(&mut self, id: TensorId, origin: &Origin) -> TensorId {
        let own = self.like(id);
        self.add(Marker::Own, &[id], &[own], origin);
        own
    }

    fn forward(&mut self, from: TensorId, to: TensorId, origin: &Origin) {
        match self.handles.get(&from) {
            Some(name) => drop(self.handles.insert(to, name.clone())),
            None => self.add(Identity, &[from], &[to], origin),
        }
    }

    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }
}
