//! Invokes a model.

use std::{fmt::Display, time::Duration};

use crate::interrupt::{Canceller, Interrupts};
use crate::runtime::kernels::{Cpu, pool::ThreadPool};
use crate::runtime::{Instance, Invocation, Observer, Session, TensorId};
use crate::session::give_paths;
use crate::{Budget, Element, Entry, Error, ErrorKind, Model, Port, Profile, Result, Tensor};

/// Names an input or an output, by its position or by its name.
pub trait PortKey: Display {
    /// Whether it names this port.
    fn names(&self, position: usize, port: &Port) -> bool;
}

impl PortKey for usize {
    fn names(&self, position: usize, _: &Port) -> bool {
        *self == position
    }
}

impl PortKey for &str {
    fn names(&self, _: usize, port: &Port) -> bool {
        *self == port.name
    }
}

/// The memory that an interpreter holds besides the model's weights.
#[derive(Clone, Copy, Debug)]
pub struct MemoryUse {
    /// The arena for tensors inside plans.
    pub arena_bytes: usize,
    /// The arena, and inputs, outputs, state and plans.
    pub total_bytes: usize,
}

/// One use of a [`Model`], with its own inputs, outputs, state and threads.
///
/// It runs the main subgraph until [`use_signature`](Self::use_signature) picks another.
pub struct Interpreter {
    model: Model,
    threads: ThreadPool,
    session: Session,
    interrupts: Interrupts,
    /// The signature in use.
    signature: Option<usize>,
    /// The subgraphs used so far, with the one in use first.
    runners: Vec<Runner>,
}

enum Side {
    Input,
    Output,
}

/// One subgraph with its operands.
struct Runner {
    subgraph: usize,
    instance: Instance,
    inputs: Vec<Tensor>,
    /// Empty until the shapes are known.
    outputs: Vec<Tensor>,
}

impl Interpreter {
    /// Checks and plans the model for the shapes that it states. Inputs start as zeros.
    pub fn new(model: &Model) -> Result<Self> {
        let (threads, session) = (start_threads(model.threads())?, model.0.setup.start());
        let (interrupts, signature, runners) = Default::default();
        let mut interpreter =
            Self { model: model.clone(), threads, session, interrupts, signature, runners };
        interpreter.switch_to(None)?;
        Ok(interpreter)
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Makes inputs, outputs and invokes refer to this signature. Signatures share variables.
    pub fn use_signature(&mut self, key: &str) -> Result<()> {
        let keys = || self.model.signatures().iter().map(|signature| signature.key.as_str());
        let position = keys().position(|own| own == key).ok_or_else(|| {
            let keys: Vec<_> = keys().collect();
            Error::new(
                ErrorKind::Usage,
                format_args!("there is no signature {key:?}; the model has {keys:?}"),
            )
        })?;
        self.switch_to(Some(position))
    }

    /// Makes inputs, outputs and invokes refer to the main subgraph again.
    pub fn use_main(&mut self) -> Result<()> {
        self.switch_to(None)
    }

    /// The inputs, as the model states them.
    pub fn inputs(&self) -> &[Port] {
        &entry(&self.model, self.signature).inputs
    }

    /// The outputs, as the model states them.
    pub fn outputs(&self) -> &[Port] {
        &entry(&self.model, self.signature).outputs
    }

    /// An input's current value.
    pub fn input(&self, key: impl PortKey) -> Result<&Tensor> {
        Ok(&self.runners[0].inputs[find("input", self.inputs(), key)?.position])
    }

    /// An input's elements, to fill. They stay as they are from one invoke to the next.
    pub fn input_mut<T: Element>(&mut self, key: impl PortKey) -> Result<&mut [T]> {
        self.unique_input(key)?.as_mut_slice()
    }

    /// An input's bytes, to fill.
    pub fn input_bytes_mut(&mut self, key: impl PortKey) -> Result<&mut [u8]> {
        self.unique_input(key)?.bytes_mut()
    }

    /// Sets an input with no copy. The tensor may have any shape. As in LiteRT, a new shape clears
    /// the subgraph's part of what [`reset_state`](Self::reset_state) clears.
    pub fn set_input(&mut self, key: impl PortKey, value: Tensor) -> Result<()> {
        let Port { name, element, position, .. } =
            find("input", &entry(&self.model, self.signature).inputs, key)?;
        if value.element() != *element {
            return Err(Error::new(
                ErrorKind::Usage,
                format_args!("input {name:?} takes {element}, not {value}"),
            ));
        }
        let runner = &mut self.runners[0];
        if value.shape() != runner.inputs[*position].shape() {
            runner.instance.reset_states(&mut self.session);
        }
        self.session.pool.recycle(std::mem::replace(&mut runner.inputs[*position], value));
        Ok(())
    }

    /// Gives an input another shape, and fills it with zeros.
    pub fn resize_input(&mut self, key: impl PortKey + Copy, shape: &[usize]) -> Result<()> {
        let zeros = Tensor::zeros(self.input(key)?.element(), shape, self.budget())?;
        self.set_input(key, zeros)
    }

    /// Checks, plans and allocates for the inputs' shapes, which an invoke would otherwise do.
    /// Outputs then have their shapes, unless those depend on data.
    pub fn prepare(&mut self) -> Result<()> {
        let cpu = cpu(&self.model, &self.threads);
        let runner = &mut self.runners[0];
        runner.offer_inputs(&mut self.session);
        if runner.instance.rehearse(&mut self.session, cpu, &mut runner.outputs)? {
            for output in &mut runner.outputs {
                // Pooled tensors hold stale bytes; shared ones hold inputs or constants.
                output.bytes_mut().unwrap_or_default().fill(0);
            }
        }
        Ok(())
    }

    /// Runs the model. After an error the interpreter has no outputs, and works as before.
    pub fn invoke(&mut self) -> Result<()> {
        self.run(None, None)
    }

    /// Runs the model for as long as `goes_on`, which is asked before each step, gives true.
    /// Otherwise the error is [`ErrorKind::Cancelled`].
    pub fn invoke_while(&mut self, goes_on: impl Fn() -> bool) -> Result<()> {
        self.run(None, Some(&goes_on))
    }

    /// A handle with which other threads end this interpreter's invokes.
    pub fn canceller(&mut self) -> Canceller {
        self.interrupts.canceller.get_or_insert_default().clone()
    }

    /// Gives each invoke a deadline, this long after its start. Past it, the invoke ends before its
    /// next step, with [`ErrorKind::TimedOut`].
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.interrupts.timeout = timeout;
    }

    /// Runs the model, and adds the time of each step to `profile`.
    pub fn invoke_profiled(&mut self, profile: &mut Profile) -> Result<()> {
        self.run(Some(&mut profile.stopwatch()), None)
    }

    /// An output of the last invoke. A clone of it stays as it is through later invokes.
    pub fn output(&self, key: impl PortKey) -> Result<&Tensor> {
        let Port { name, position, .. } = find("output", self.outputs(), key)?;
        self.runners[0].outputs.get(*position).ok_or_else(|| {
            Error::new(
                ErrorKind::Usage,
                format_args!("output {name:?} has no value until an invoke succeeds"),
            )
        })
    }

    /// The tensor at this index in the file's subgraph, as TFLite's interfaces name tensors. Inputs,
    /// outputs, state and [intermediates](crate::Options::keep_intermediates) can have a value.
    pub fn tensor(&mut self, index: usize) -> Result<Option<&Tensor>> {
        Ok(match self.operand(index) {
            Some((Side::Input, position)) => self.runners[0].inputs.get(position),
            Some((Side::Output, position)) => self.runners[0].outputs.get(position),
            None => {
                self.runners[0].instance.state(&mut self.session, TensorId(index))?.map(|it| &*it)
            }
        })
    }

    /// The bytes of a [`tensor`](Self::tensor), to change. No clone of it is affected.
    pub fn tensor_bytes_mut(&mut self, index: usize) -> Result<Option<&mut [u8]>> {
        let (operand, runner) = (self.operand(index), &mut self.runners[0]);
        let tensor = match operand {
            Some((Side::Input, position)) => runner.inputs.get_mut(position),
            Some((Side::Output, position)) => runner.outputs.get_mut(position),
            None => {
                let state = runner.instance.state(&mut self.session, TensorId(index))?;
                return state.map(Tensor::bytes_mut).transpose();
            }
        };
        let Some(tensor) = tensor else { return Ok(None) };
        self.session.pool.make_unique(tensor)?;
        tensor.bytes_mut().map(Some)
    }

    /// Clears the state that LSTM, RNN, SVDF and streaming signal ops carry between invokes.
    pub fn reset_state(&mut self) {
        self.session.reset_states();
    }

    /// The budget to make input tensors from.
    pub fn budget(&self) -> &Budget {
        self.session.pool.budget()
    }

    /// The memory that it holds now.
    pub fn memory_use(&self) -> MemoryUse {
        MemoryUse { arena_bytes: self.session.arena_size(), total_bytes: self.budget().used() }
    }

    fn run(
        &mut self,
        observer: Option<&mut dyn Observer>,
        goes_on: Option<&dyn Fn() -> bool>,
    ) -> Result<()> {
        self.threads.revive();
        let runner = &mut self.runners[0];
        runner.offer_inputs(&mut self.session);
        give_paths(&mut self.session, &runner.inputs);
        let result = self.interrupts.watch(goes_on, |interrupt| {
            let mut invocation =
                Invocation::new(&mut self.session, cpu(&self.model, &self.threads));
            invocation.observer = observer.map(|observer| observer as _);
            invocation.interrupt = interrupt;
            runner.instance.run(&mut invocation, &mut runner.outputs)
        });
        give_paths(&mut self.session, &[]);
        self.session.finish_invoke();
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
            self.session.pool.clear();
        }
        result
    }

    /// Where the subgraph in use has a tensor of the file.
    fn operand(&self, index: usize) -> Option<(Side, usize)> {
        let Entry { routine, results, .. } = entry(&self.model, self.signature);
        let input = routine.graph().inputs.iter().position(|id| id.0 == index);
        let output = || results.iter().position(|&own| own == index);
        input.map(|at| (Side::Input, at)).or_else(|| output().map(|at| (Side::Output, at)))
    }

    fn unique_input(&mut self, key: impl PortKey) -> Result<&mut Tensor> {
        let position = find("input", self.inputs(), key)?.position;
        let input = &mut self.runners[0].inputs[position];
        self.session.pool.make_unique(input)?;
        Ok(input)
    }

    fn switch_to(&mut self, signature: Option<usize>) -> Result<()> {
        let entry = entry(&self.model, signature);
        if let Some(position) =
            self.runners.iter().position(|runner| runner.subgraph == entry.subgraph)
        {
            self.runners.swap(0, position);
            self.signature = signature;
            return Ok(());
        }
        // A model with sizes left open states placeholders, which need not work.
        let is_open =
            |port: &Port| port.shape_signature.is_empty() || port.shape_signature.contains(&-1);
        let awaits_shapes = entry.inputs.iter().any(is_open);
        self.runners.insert(0, Runner::new(entry, self.budget())?);
        match self.prepare() {
            Err(error) if !awaits_shapes => {
                self.runners.remove(0);
                Err(error)
            }
            _ => {
                self.signature = signature;
                Ok(())
            }
        }
    }
}

impl Runner {
    fn new(entry: &Entry, budget: &Budget) -> Result<Self> {
        let graph = entry.routine.graph();
        let inputs = graph.inputs.iter().enumerate().map(|(position, &id)| {
            Tensor::zeros(graph[id].element, &graph[id].stated_shape, budget)
                .map_err(|error| error.within(format_args!("input {position}")))
        });
        Ok(Self {
            subgraph: entry.subgraph,
            instance: Instance::new(entry.routine.clone()),
            inputs: inputs.collect::<Result<_>>()?,
            outputs: Vec::new(),
        })
    }

    /// Replaces the old outputs by the inputs, which a run turns into new outputs.
    fn offer_inputs(&mut self, session: &mut Session) {
        self.outputs.drain(..).for_each(|output| session.pool.recycle(output));
        self.outputs.extend_from_slice(&self.inputs);
    }
}

pub(crate) fn start_threads(count: usize) -> Result<ThreadPool> {
    ThreadPool::new(count)
        .map_err(|error| Error::new(ErrorKind::Io, error).within("starting threads"))
}

fn entry(model: &Model, signature: Option<usize>) -> &Entry {
    signature.map_or(&model.0.program.main, |position| &model.signatures()[position])
}

fn cpu<'a>(model: &Model, threads: &'a ThreadPool) -> Cpu<'a> {
    Cpu::new(model.kernels(), threads).expect("loading the model checked the processor")
}

fn find<'a>(what: &str, ports: &'a [Port], key: impl PortKey) -> Result<&'a Port> {
    let found = ports.iter().enumerate().find(|(position, port)| key.names(*position, port));
    found.map(|(_, port)| port).ok_or_else(|| {
        let names: Vec<_> = ports.iter().map(|port| &port.name).collect();
        Error::new(
            ErrorKind::Usage,
            format_args!("there is no {what} {key}; the {what}s are {names:?}"),
        )
    })
}
