//! A whole partition as one program for the chip. The runtime's compiler stands in for a vendor's.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use flexlite_sdk::device::{DeviceTensor, Executable, Stream, Task};
use flexlite_sdk::runtime::kernels::{Cpu, InstructionSet};
use flexlite_sdk::runtime::shape::Shape;
use flexlite_sdk::runtime::{
    Compiler, ElementType, Graph, Instance, Invocation, Node, Result, Routine, Session, Tensor,
};

use crate::chip::{self, Chip, lock};
use crate::queue::Queue;

#[derive(Clone)]
pub struct Program {
    name: Arc<str>,
    /// Takes the partition's inputs, and then its weights.
    routine: Arc<Routine>,
    weights: Vec<DeviceTensor>,
    instruction_set: InstructionSet,
}

impl Program {
    /// Compiles op forms, and moves their weights into the chip's memory.
    pub fn compile(
        chip: &Arc<Chip>,
        mut graph: Graph,
        compiler: &Compiler,
    ) -> Result<Box<dyn Executable>> {
        let mut origins = Vec::from_iter(graph.nodes.iter().map(|node| &node.origin));
        origins.dedup();
        let name = Vec::from_iter(origins.iter().map(|origin| &*origin.op)).join(" + ").into();
        let mut weights = Vec::new();
        for id in BTreeSet::from_iter(graph.nodes.iter().flat_map(Node::reads)) {
            let info = &mut graph.tensors[id.0];
            // Plain integers are shapes and axes, and scalars are operands of instructions.
            let is_data = !info.element.is_integer() || info.quantization.is_some();
            if let Some(values) = info.constant.take_if(|values| is_data && values.count() > 1) {
                lock(&chip.copied).to_device += values.bytes().len() as u64;
                weights.push(chip.store(&values)?);
                graph.inputs.push(id);
            }
        }
        let instruction_set = compiler.target.instruction_set;
        Ok(Box::new(Self { name, routine: compiler.finish(graph)?, weights, instruction_set }))
    }
}

impl Executable for Program {
    fn instantiate(&self) -> Box<dyn Task> {
        let [on_host, on_chip] = [(); 2].map(|()| Instance::new(self.routine.clone()));
        let on_chip = Arc::new(Mutex::new(on_chip));
        Box::new(Launcher { program: self.clone(), on_host, on_chip, planned: None })
    }
}

struct Launcher {
    program: Program,
    /// Only ever rehearsed.
    on_host: Instance,
    on_chip: Arc<Mutex<Instance>>,
    /// The inputs' last shapes, and the outputs for them unless their shapes depend on values.
    planned: Option<(Vec<Shape>, Option<Layouts>)>,
}

type Layouts = Vec<(ElementType, Shape)>;

impl Launcher {
    /// A launch returns before it has run, so the host must work out the shapes of the outputs.
    fn plan(
        &mut self,
        inputs: &[DeviceTensor],
        cpu: Cpu,
        session: &mut Session,
    ) -> Result<Option<Layouts>> {
        let shapes = Vec::from_iter(inputs.iter().map(|input| Shape::from(input.shape())));
        if let Some((_, outputs)) = self.planned.as_ref().filter(|(old, _)| *old == shapes) {
            return Ok(outputs.clone());
        }
        let blanks = inputs.iter().map(|input| session.pool.take(input.element(), input.shape()));
        let mut operands = blanks.collect::<Result<Vec<_>>>()?;
        let is_known = self.on_host.rehearse(session, cpu, &mut operands)?;
        let layouts = operands.iter().map(|output| (output.element(), output.shape().into()));
        Ok(self.planned.insert((shapes, is_known.then(|| layouts.collect()))).1.clone())
    }
}

impl Task for Launcher {
    fn launch(
        &mut self,
        stream: &mut dyn Stream,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let (queue, name) = (Queue::of(stream)?, Some(self.program.name.clone()));
        let inputs = Vec::from_iter(operands.drain(..).chain(self.program.weights.iter().cloned()));
        let instruction_set = self.program.instruction_set;
        let cpu = move || Cpu::serial(instruction_set).unwrap_or(Cpu::REFERENCE);
        let layouts = self.plan(&inputs, cpu(), invocation.session)?;

        let instance = self.on_chip.clone();
        let run = move |session: &mut Session| -> Result<Vec<Tensor>> {
            let values = inputs.iter().map(|input| chip::read(input, &mut session.pool));
            let mut values = values.collect::<Result<_>>()?;
            lock(&instance).run(&mut Invocation::new(session, cpu()), &mut values)?;
            session.finish_invoke();
            Ok(values)
        };
        let Some(layouts) = layouts else {
            for values in queue.ask(name, run).wait()? {
                operands.push(queue.chip.store(&values)?);
            }
            return Ok(());
        };
        for (element, shape) in layouts {
            operands.push(queue.chip.allocate(element, &shape)?);
        }
        let outputs = operands.clone();
        queue.push(name, move |session| {
            let values = run(session);
            let value = |position| values.as_ref().map(|all| &all[position]).map_err(Clone::clone);
            let filled = Vec::from_iter(
                outputs.iter().zip(0usize..).map(|(it, at)| chip::fill(it, value(at))),
            );
            filled.into_iter().collect()
        });
        Ok(())
    }
}
