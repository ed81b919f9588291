//! The op that stands for a run of delegated nodes.

use alloc::{sync::Arc, vec::Vec};

use flexlite_runtime::{
    Compiler, DynamicCall, DynamicOp, Error, Form, Graph, Mobility, Node, Result, Tensor, TensorId,
    delegate, ensure, invalid,
};

use crate::eager::{Context, Handle, Kernel, KernelState};

/// Kernels on one or more devices, with handles passing between them.
pub struct Partition {
    context: Arc<Context>,
    /// Each node is a [`Kernel`].
    graph: Graph,
    lifetimes: Vec<usize>,
    /// Its kernel, if it has only one.
    only: Option<Arc<Kernel>>,
    mobility: Mobility,
}

struct State {
    /// By [`TensorId`].
    handles: Vec<Option<Handle>>,
    kernels: Vec<KernelState>,
    /// Empty between runs, and kept for its capacity.
    operands: Vec<Tensor>,
}

impl Partition {
    /// Gives each device its consecutive nodes to compile.
    pub fn new(
        context: Arc<Context>,
        mut graph: Graph,
        mobility: Mobility,
        compiler: &Compiler,
    ) -> Result<Self> {
        let mut compiled = Vec::new();
        delegate::partition(
            &mut graph,
            |graph, node| context.place(graph, node),
            |&device, nodes| {
                let kernel = Arc::new(context.compile(device, nodes, compiler)?);
                compiled.push(kernel.clone());
                Ok(Form::Delegated(flexlite_runtime::widen!(kernel)))
            },
        )?;
        if let Some(node) = graph.nodes.iter().find(|node| node.form.downcast::<Kernel>().is_none())
        {
            return Err(flexlite_runtime::unsupported!(
                "{}: no device has a kernel for its types",
                node.origin
            ));
        }
        // Each device has taken the constants that it needs.
        graph.tensors.iter_mut().for_each(|info| info.constant = None);
        let is_whole = |node: &Node| {
            node.reads().eq(graph.inputs.iter().copied()) && node.outputs == graph.outputs
        };
        let only = compiled.pop().filter(|_| matches!(&graph.nodes[..], [node] if is_whole(node)));
        Ok(Self { context, lifetimes: graph.lifetimes(), only, mobility, graph })
    }

    fn kernels(&self) -> impl Iterator<Item = (&Node, &Kernel)> {
        self.graph.nodes.iter().filter_map(|node| Some((node, node.form.downcast()?)))
    }

    fn execute(
        &self,
        call: &mut DynamicCall,
        State { handles, kernels, operands }: &mut State,
    ) -> Result<()> {
        fn handle(handles: &mut [Option<Handle>], id: TensorId) -> Result<&mut Handle> {
            handles[id.0].as_mut().ok_or_else(|| invalid!("a device gave too few outputs"))
        }
        if let Some(kernel) = &self.only {
            return self.context.stand_in_for(call, kernel, &mut kernels[0], operands);
        }
        for (position, id) in self.graph.inputs.iter().enumerate() {
            handles[id.0] = Some(call.take_input(position)?.into());
        }
        for (position, ((node, kernel), state)) in self.kernels().zip(kernels).enumerate() {
            for id in node.reads() {
                self.context.feed(kernel, state, handle(handles, id)?, call.invocation)?;
                // Let go first, so that the kernel owns the tensor and may update it in place.
                if self.lifetimes[id.0] == position + 1 {
                    handles[id.0].take().into_iter().for_each(|handle| handle.recycle(call.pool()));
                }
            }
            let outputs = self.context.launch(kernel, state, call.invocation)?;
            ensure!(
                outputs.len() == node.outputs.len(),
                "a device gave the wrong number of outputs"
            );
            node.outputs.iter().zip(outputs).for_each(|(id, output)| handles[id.0] = Some(output));
        }
        for (position, &id) in self.graph.outputs.iter().enumerate() {
            let output = self.context.resolve(handle(handles, id)?, call.invocation.session)?;
            handles[id.0] = None;
            call.set_output(position, output)?;
        }
        Ok(())
    }
}

impl DynamicOp for Partition {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let start = || State {
            handles: alloc::vec![None; self.graph.tensors.len()],
            kernels: self.kernels().map(|(_, kernel)| kernel.instantiate()).collect(),
            operands: Vec::new(),
        };
        call.with_state(start, |call, state| {
            self.execute(call, state).inspect_err(|_| state.handles.fill(None))
        })
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        match self.kernels().all(|(_, kernel)| self.context.can_rehearse(kernel)) {
            true => self.run(call),
            false => Err(Error::undetermined()),
        }
    }

    fn mobility(&self) -> Mobility {
        self.mobility
    }

    fn is_transparent(&self) -> bool {
        true
    }
}
