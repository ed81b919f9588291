//! A compiled partition. Its weights and plans cross once, whichever interpreter needs them first.

use alloc::{boxed::Box, sync::Arc, vec::Vec};

use flexlite_device::{DeviceTensor, Executable, Stream, Task};
use flexlite_runtime::{
    Budget, Form, Graph, Invocation, Result, Routine, Stage, Tensor, Written, ensure, shape::Shape,
};

use super::Link;
use super::connection::Answer;
use super::lock::Lock;
use super::memory::{Remote, Source};
use super::plan::{self, Origin, Output};
use crate::protocol::Kind;

/// How many sets of input shapes keep their plans on the device.
const MOST_PLANS: usize = 8;
/// Unless it is profiled, a plan shows signs of life between this many parts. Each takes line time.
const PARTS: u32 = 8;

#[derive(Clone)]
pub struct Partition(Arc<Shared>);

struct Shared {
    link: Arc<Link>,
    routine: Arc<Routine>,
    budget: Budget,
    loaded: Lock<Loaded>,
    /// The device's memory is promised to the nodes for as long as these live.
    _forms: Vec<Form>,
}

#[derive(Default)]
struct Loaded {
    /// By tensor of the routine, for those that a plan has used.
    weights: Vec<Option<Arc<Remote>>>,
    plans: Vec<Arc<Plan>>,
}

/// The partition for inputs of some shapes.
struct Plan {
    inputs: Vec<Shape>,
    outputs: Vec<Output>,
    stage: Stage,
    code: Arc<Remote>,
    copies: u32,
    /// What the code has the addresses of.
    constants: Vec<Arc<Remote>>,
}

impl Partition {
    pub fn new(link: Arc<Link>, graph: Graph, budget: &Budget) -> Result<Self> {
        let _forms = graph.nodes.iter().map(|node| node.form.clone()).collect();
        let routine = link.compiler.compile(graph, budget)?;
        let (budget, loaded) = (budget.clone(), Lock::default());
        Ok(Self(Arc::new(Shared { link, routine, budget, loaded, _forms })))
    }
}

impl Shared {
    fn plan_for(&self, operands: &[DeviceTensor]) -> Result<Arc<Plan>> {
        let loaded = &mut *self.loaded.lock();
        let shapes = operands.iter().map(DeviceTensor::shape);
        let serves = |plan: &&Arc<Plan>| plan.inputs.iter().map(|it| &it[..]).eq(shapes.clone());
        if let Some(plan) = loaded.plans.iter().find(serves) {
            return Ok(plan.clone());
        }
        if loaded.plans.len() == MOST_PLANS {
            loaded.plans.remove(0);
        }
        let plan = self.plan(shapes.map(Shape::from).collect(), &mut loaded.weights)?;
        Ok(loaded.plans.push_mut(Arc::new(plan)).clone())
    }

    fn plan(&self, inputs: Vec<Shape>, weights: &mut Vec<Option<Arc<Remote>>>) -> Result<Plan> {
        let Self { link, routine, budget, .. } = self;
        let (graph, hold) = (routine.graph(), |it: &_| link.memory.hold(it, Source::Constant));
        let hold_bytes = |bytes: &[u8]| hold(&Tensor::from_slice(&[bytes.len()], bytes, budget)?);
        let stage = plan::stage(routine, &inputs, link.compiler.target, budget)?;
        let data = hold_bytes(stage.plan().data)?;
        let mut constants = Vec::from([data.clone()]);
        weights.resize(graph.tensors.len(), None);
        let encoded = plan::encode(graph, &stage, &link.table, data.address(), |value| {
            let mut values = graph.tensors.iter().map(|info| info.constant.as_ref());
            // A value that follows from shapes is this plan's alone.
            let place = match values.position(|it| it.is_some_and(|it| it.is_same(value))) {
                Some(position) => &mut weights[position],
                None => &mut None,
            };
            let remote = place.take().map_or_else(|| hold(value), Ok)?;
            Ok(constants.push_mut(place.insert(remote).clone()).address())
        })?;
        let (code, outputs) = (hold_bytes(&encoded.bytes)?, plan::outputs(graph, &stage, &inputs)?);
        Ok(Plan { inputs, outputs, stage, code, copies: encoded.copies, constants })
    }

    /// Runs a plan on the device, and gives its written buffers.
    fn run(
        &self,
        plan: &Plan,
        inputs: &[Arc<Remote>],
        invocation: &mut Invocation,
    ) -> Result<Vec<Arc<Remote>>> {
        let (Self { link, .. }, graph, stage) = (self, self.routine.graph(), &plan.stage);
        let arena = link.memory.allocate(stage.arena_size as u64)?;
        let written = stage.written.iter().map(|written| match written {
            Written::Output { layout, .. } => link.memory.allocate(layout.size()),
            Written::State(_) => unreachable!("a stage with state is refused"),
        });
        let written = written.collect::<Result<Vec<_>>>()?;
        let buffers = [&arena].into_iter().chain(&written).chain(inputs);
        let count = stage.plan().steps.len();
        let steps = plan.copies + count as u32;
        let stride = if invocation.observer.is_some() { 1 } else { steps.div_ceil(PARTS) };
        let words = Vec::from_iter([stride, 0].into_iter().chain(buffers.map(|it| it.address())));
        let own = |step: u32| step.saturating_sub(plan.copies) as usize;
        let mut reported = 0;
        let mut report = |done: u32| {
            if let Some(observer) = &mut invocation.observer {
                (reported..own(done)).for_each(|it| observer.finished(&stage.report(graph, it)));
                reported = reported.max(own(done));
            }
        };
        link.transact(&mut |connection| {
            for remote in plan.constants.iter().chain([&plan.code]).chain(inputs) {
                remote.restore(connection)?;
            }
            let (arguments, words) = ([plan.code.address(), steps], bytemuck::cast_slice(&words));
            match connection.request(Kind::Run, arguments, words, &mut report)? {
                Answer::Done(_) => {}
                Answer::Failed(step, error) if own(step) < count => {
                    return Err(error.within(stage.report(graph, own(step)).origin));
                }
                Answer::Failed(_, error) => return Err(error),
            }
            written.iter().for_each(|remote| remote.settle(connection));
            Ok(())
        })?;
        report(steps);
        Ok(written)
    }
}

impl Executable for Partition {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(self.clone())
    }
}

impl Task for Partition {
    fn launch(
        &mut self,
        _: &mut dyn Stream,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let (memory, graph) = (&self.0.link.memory, self.0.routine.graph());
        invocation.check_cancelled()?;
        let expected = graph.inputs.iter().map(|&id| graph[id].element);
        ensure!(
            operands.iter().map(DeviceTensor::element).eq(expected),
            "the inputs are not of the types that were compiled for"
        );
        let plan = self.0.plan_for(operands)?;
        if invocation.is_rehearsal() {
            operands.clear();
            for (&id, Output { shape, .. }) in graph.outputs.iter().zip(&plan.outputs) {
                let output = invocation.session.pool.take(graph[id].element, shape)?;
                operands.push(DeviceTensor::Host(output));
            }
            return Ok(());
        }
        let inputs = operands.iter().map(|it| memory.of(it)).collect::<Result<Vec<_>>>()?;
        let written = self.0.run(&plan, &inputs, invocation)?;
        operands.clear();
        for (&id, Output { shape, origin }) in graph.outputs.iter().zip(&plan.outputs) {
            let memory = match origin {
                Origin::Written(index) => written[*index].clone(),
                Origin::Input(position) => inputs[*position].clone(),
                Origin::Known(value) => memory.hold(value, Source::Host)?,
            };
            let (element, shape) = (graph[id].element, shape.clone());
            operands.push(DeviceTensor::Own { element, shape, memory });
        }
        Ok(())
    }
}
