//! Reads a model's Flex operators and claims them for the eager context.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::cell::{Cell, OnceCell, RefCell};

use flexlite_device::FactoryRegistry;
use flexlite_device::tensorflow::Operation;
use flexlite_runtime::{
    Budget, Builder, Compiler, ElementType, Form, Graph, Lowering, Mobility, Node, Origin, Result,
    delegate::Delegate, unsupported,
};

use crate::eager::{Context, ContextOptions, Reason};
use crate::node_def::{Functions, attributes};
use crate::partition::Partition;

/// A Flex operator's custom code is this, then the name of the TensorFlow op.
pub const PREFIX: &str = "Flex";

/// Where the delegate runs one of a model's operators.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The operator.
    pub origin: Origin,
    /// The device's full name.
    pub device: String,
    /// Operators with the same number are compiled and launched as one.
    pub partition: usize,
}

/// An operator that stays in the runtime, or on the CPU although a better device is open.
#[derive(Clone, Debug)]
pub struct Fallback {
    /// The operator. If it also has a [`Placement`] on another device, only a part of it stays.
    pub origin: Origin,
    /// Why it stays.
    pub reason: Reason,
}

/// The Flex delegate.
pub struct FlexDelegate {
    factories: FactoryRegistry,
    options: ContextOptions,
    context: OnceCell<Arc<Context>>,
    placements: RefCell<Vec<Placement>>,
    fallbacks: RefCell<Vec<Fallback>>,
    partitions: Cell<usize>,
}

impl FlexDelegate {
    /// A delegate that has opened no device yet.
    pub fn new(factories: FactoryRegistry, options: ContextOptions) -> Self {
        let (context, placements, fallbacks, partitions) = Default::default();
        Self { factories, options, context, placements, fallbacks, partitions }
    }

    /// A delegate whose devices are open already, and may serve other models too.
    pub fn sharing(context: Arc<Context>) -> Self {
        Self { context: context.into(), ..Self::new(Default::default(), Default::default()) }
    }

    /// Builds the eager context from the options. Preparing again gives the same one.
    pub fn prepare(&self) -> Result<&Arc<Context>> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let context = Context::new(&self.factories, self.options.clone())?;
        Ok(self.context.get_or_init(|| Arc::new(context)))
    }

    /// The eager context, once it has been prepared.
    pub fn context(&self) -> Option<&Arc<Context>> {
        self.context.get()
    }

    /// What a Flex operator with these custom options does, in a graph that is compiled with this
    /// delegate.
    pub fn form(&self, node: &Builder, options: &[u8], function: &Functions) -> Result<Form> {
        let context = self.prepare()?;
        let definition = (node.origin.op.strip_prefix(PREFIX))
            .and_then(|name| context.definition(name))
            .ok_or_else(|| unsupported!("the op has no definition"))?;
        let inputs = (0..node.inputs.len()).map(|position| Ok(node.input_info(position)?.element));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let attributes = attributes(options, node.budget, function)?;
        let op = Operation::new(definition, attributes, &inputs, node.budget)?;
        op.check_outputs(&Vec::from_iter(node.outputs.iter().map(|&id| node.info(id).element)))?;
        Ok(Form::Delegated(flexlite_runtime::widen!(Arc::new(op))))
    }

    /// Hands over the operators that it has left on the CPU, in the order that it saw them.
    pub fn take_fallbacks(&self) -> Vec<Fallback> {
        let mut fallbacks = self.fallbacks.take();
        fallbacks.dedup_by(|a, b| a.origin == b.origin);
        fallbacks
    }

    /// Where each operator that it has compiled runs, in the model's order.
    pub fn into_placements(self) -> Vec<Placement> {
        let mut placements = self.placements.into_inner();
        flexlite_runtime::sort::by_key(&mut placements, |placed| {
            (placed.origin.subgraph, placed.origin.node)
        });
        placements.dedup_by(|a, b| a.origin == b.origin);
        placements
    }
}

impl Delegate for FlexDelegate {
    fn has_op(&self, name: &str) -> Result<bool> {
        let Some(name) = name.strip_prefix(PREFIX) else { return Ok(false) };
        Ok(self.prepare()?.devices().iter().any(|(_, device)| device.driver.has_op(name)))
    }

    fn lower(&self, node: &mut Lowering) -> Result<()> {
        let function = |name: &str| node.subgraph_named(name);
        let form = self.form(node, node.custom_options(), &function)?;
        node.lower_to(form)
    }

    fn inline(&self, graph: &mut Graph, budget: &Budget) -> Result<bool> {
        let Some(context) = self.context.get().filter(|_| graph.nodes.iter().any(is_flex)) else {
            return Ok(false);
        };
        let Some((id, kernels)) = context.inline_kernels() else { return Ok(false) };
        let partition = self.partitions.replace(self.partitions.get() + 1);
        for node in core::mem::take(&mut graph.nodes) {
            if is_flex(&node) {
                let (origin, device) = (node.origin.clone(), context.devices()[id].name.clone());
                self.placements.borrow_mut().push(Placement { origin, device, partition });
            }
            let (first, mobility) = (graph.nodes.len(), self.mobility(graph, &node));
            kernels.append(graph, node, budget)?;
            graph.nodes[first..].iter_mut().for_each(|node| node.form.loosen(mobility));
        }
        Ok(true)
    }

    fn claims(&self, graph: &Graph, node: &Node) -> bool {
        let context = self.context.get();
        let reason = context.map_or(Some(Reason::NotOffered), |it| it.why_on_cpu(graph, node));
        // What an inlined Flex op became has its placement already.
        let is_inlined = node.origin.op.starts_with(PREFIX) && !is_flex(node);
        let reason = reason.filter(|_| !is_inlined);
        let fallback = reason.map(|reason| Fallback { origin: node.origin.clone(), reason });
        self.fallbacks.borrow_mut().extend(fallback);
        let is_placed = || context.is_some_and(|context| context.place(graph, node).is_some());
        matches!(node.form, Form::Delegated(_)) || is_placed()
    }

    fn mobility(&self, graph: &Graph, node: &Node) -> Mobility {
        /// Besides ops with no outputs, these have effects that their operands do not show.
        const WITH_EFFECTS: [&str; 5] =
            ["Case", "CheckNumerics", "CheckNumericsV2", "Print", "Timestamp"];
        let Some(op) = node.form.downcast::<Operation>() else { return Mobility::Fixed };
        let mut operands = node.reads().chain(node.outputs.iter().copied());
        if node.outputs.is_empty() || WITH_EFFECTS.contains(&op.name()) {
            Mobility::Fixed
        } else if operands.any(|id| graph[id].element == ElementType::Resource) {
            Mobility::InOrder
        } else {
            Mobility::Free
        }
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Form> {
        let context = self.prepare()?;
        let mut last = None;
        self.placements.borrow_mut().extend(partition.nodes.iter().filter_map(|node| {
            let id = context.place(&partition, node)?;
            self.partitions.update(|count| count + usize::from(last.replace(id) != Some(id)));
            let (device, partition) =
                (context.devices()[id].name.clone(), self.partitions.get() - 1);
            Some(Placement { origin: node.origin.clone(), device, partition })
        }));
        let mobility = partition.nodes.iter().map(|node| self.mobility(&partition, node)).min();
        Partition::new(context.clone(), partition, mobility.unwrap_or(Mobility::Free), compiler)
            .map(Form::dynamic)
    }
}

fn is_flex(node: &Node) -> bool {
    node.form.downcast::<Operation>().is_some()
}
