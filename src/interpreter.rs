//! Invokes a model.

use std::{fmt, time::Duration};

use crate::interrupt::{Canceller, Interrupts};
use crate::port::{PortKey, find};
use crate::profile::Profile;
use crate::runtime::kernels::{Cpu, pool::ThreadPool};
use crate::runtime::{Observer, Runner};
use crate::session::give_paths;
use crate::{Budget, Element, Error, ErrorKind, Model, Port, Result, Tensor, reals};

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
    runner: Runner,
    interrupts: Interrupts,
    /// Whether each subgraph is prepared for its stated shapes as soon as it is picked.
    prepares_ahead: bool,
}

impl Interpreter {
    /// Checks and plans the model for the shapes that it states. Inputs start as zeros.
    pub fn new(model: &Model) -> Result<Self> {
        let mut interpreter = Self { prepares_ahead: true, ..Self::unprepared(model)? };
        prepare_ahead(&mut interpreter.runner, cpu(model, &interpreter.threads))?;
        Ok(interpreter)
    }

    /// An interpreter that spends nothing on the stated shapes, for inputs that will have others.
    /// Checks, plans and tensors wait for [`prepare`](Self::prepare) or an invoke, in every signature.
    pub fn unprepared(model: &Model) -> Result<Self> {
        Ok(Self {
            model: model.clone(),
            threads: start_threads(model.threads())?,
            runner: Runner::new(model.0.program.clone(), model.0.setup.start()),
            interrupts: Interrupts::default(),
            prepares_ahead: false,
        })
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Makes inputs, outputs and invokes refer to this signature. Signatures share variables.
    pub fn use_signature(&mut self, key: &str) -> Result<()> {
        self.switch_to(Some(self.runner.program().signature(key)?))
    }

    /// Makes inputs, outputs and invokes refer to the main subgraph again.
    pub fn use_main(&mut self) -> Result<()> {
        self.switch_to(None)
    }

    /// The inputs, as the model states them.
    pub fn inputs(&self) -> &[Port] {
        &self.runner.entry().inputs
    }

    /// The outputs, as the model states them.
    pub fn outputs(&self) -> &[Port] {
        &self.runner.entry().outputs
    }

    /// An input's current value. An [unprepared](Self::unprepared) one may have none yet.
    pub fn input(&self, key: impl PortKey) -> Result<&Tensor> {
        let Port { name, position, .. } = find("input", self.inputs(), key)?;
        let absent = || usage(format_args!("input {name:?} has no value until it is set"));
        self.runner.input(*position).ok_or_else(absent)
    }

    /// An input's elements, to fill. They stay as they are from one invoke to the next.
    pub fn input_mut<T: Element>(&mut self, key: impl PortKey) -> Result<&mut [T]> {
        self.runner.input_mut(find("input", self.inputs(), key)?.position)?.as_mut_slice()
    }

    /// An input's bytes, to fill.
    pub fn input_bytes_mut(&mut self, key: impl PortKey) -> Result<&mut [u8]> {
        self.runner.input_mut(find("input", self.inputs(), key)?.position)?.bytes_mut()
    }

    /// Copies values into an input, which must have their type and as many elements.
    pub fn write_input<T: Element>(&mut self, key: impl PortKey, values: &[T]) -> Result<()> {
        self.write(key, values.len(), |_, input| {
            input.as_mut_slice().map(|elements| elements.copy_from_slice(values))
        })
    }

    /// Copies real numbers into an input of floats, or quantises them for a quantised one. That
    /// rounds and saturates as the op `QUANTIZE` does.
    pub fn write_reals(&mut self, key: impl PortKey, values: &[f32]) -> Result<()> {
        self.write(key, values.len(), |port, input| {
            reals::write(reals::required_affine(port)?, values, input)
        })
    }

    /// Sets an input with no copy. The tensor may have any shape. As in LiteRT, a new shape clears
    /// the subgraph's part of what [`reset_state`](Self::reset_state) clears.
    pub fn set_input(&mut self, key: impl PortKey, value: Tensor) -> Result<()> {
        self.runner.set_input(find("input", self.inputs(), key)?.position, value)
    }

    /// Gives an input another shape, and fills it with zeros.
    pub fn resize_input(&mut self, key: impl PortKey, shape: &[usize]) -> Result<()> {
        let &Port { element, position, .. } = find("input", self.inputs(), key)?;
        self.runner.set_input(position, Tensor::zeros(element, shape, self.budget())?)
    }

    /// Checks, plans and allocates for the inputs' shapes, which an invoke would otherwise do.
    /// Outputs then have their shapes, unless those depend on data.
    pub fn prepare(&mut self) -> Result<()> {
        self.runner.prepare(cpu(&self.model, &self.threads))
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
        self.output_at(find("output", self.outputs(), key)?)
    }

    /// A copy of an output as real numbers. It must hold floats, or be quantised.
    pub fn read_reals(&self, key: impl PortKey) -> Result<Vec<f32>> {
        let port = find("output", self.outputs(), key)?;
        let output = self.output_at(port)?;
        (reals::required_affine(port).and_then(|affine| reals::read(affine, output)))
            .map_err(|error| error.within(format_args!("output {:?}", port.name)))
    }

    /// The tensor at this index in the file's subgraph, as TFLite's interfaces name tensors. Inputs,
    /// outputs, state and [intermediates](crate::Options::keep_intermediates) can have a value.
    pub fn tensor(&mut self, index: usize) -> Result<Option<&Tensor>> {
        Ok(self.runner.tensor(index, false)?.map(|tensor| &*tensor))
    }

    /// The bytes of a [`tensor`](Self::tensor), to change. No clone of it is affected.
    pub fn tensor_bytes_mut(&mut self, index: usize) -> Result<Option<&mut [u8]>> {
        self.runner.tensor(index, true)?.map(Tensor::bytes_mut).transpose()
    }

    /// Clears the state that LSTM, RNN, SVDF and streaming signal ops carry between invokes.
    pub fn reset_state(&mut self) {
        self.runner.session.reset_states();
    }

    /// What its [memory limit](crate::Options::memory_limit) counts. Tensors that are made from
    /// this count too.
    pub fn budget(&self) -> &Budget {
        self.runner.session.pool.budget()
    }

    /// The memory that it holds now.
    pub fn memory_use(&self) -> MemoryUse {
        let arena_bytes = self.runner.session.arena_size();
        MemoryUse { arena_bytes, total_bytes: self.budget().used() }
    }

    fn run(
        &mut self,
        observer: Option<&mut dyn Observer>,
        goes_on: Option<&dyn Fn() -> bool>,
    ) -> Result<()> {
        self.threads.revive();
        let cpu = cpu(&self.model, &self.threads);
        self.interrupts
            .watch(goes_on, |interrupt| self.runner.invoke(cpu, observer, interrupt, give_paths))
    }

    /// Has `fill` fill an input, if that has `count` elements.
    fn write(
        &mut self,
        key: impl PortKey,
        count: usize,
        fill: impl FnOnce(&Port, &mut Tensor) -> Result<()>,
    ) -> Result<()> {
        let port = find("input", &self.model.0.program.entry(self.runner.signature()).inputs, key)?;
        let input = self.runner.input_mut(port.position)?;
        let filled = match input.count() {
            own if own == count => fill(port, input),
            own => Err(usage(format_args!("{input} takes {own} values, not {count}"))),
        };
        filled.map_err(|error| error.within(format_args!("input {:?}", port.name)))
    }

    fn output_at(&self, Port { name, position, .. }: &Port) -> Result<&Tensor> {
        let absent =
            || usage(format_args!("output {name:?} has no value until an invoke succeeds"));
        self.runner.output(*position).ok_or_else(absent)
    }

    fn switch_to(&mut self, signature: Option<usize>) -> Result<()> {
        self.runner.switch_to(signature, |runner| match self.prepares_ahead {
            true => prepare_ahead(runner, cpu(&self.model, &self.threads)),
            false => Ok(()),
        })
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Interpreter")
            .field("entry", self.runner.entry())
            .field("memory", &self.memory_use())
            .finish_non_exhaustive()
    }
}

fn prepare_ahead(runner: &mut Runner, cpu: Cpu) -> Result<()> {
    // A model with sizes left open states placeholders, which need not work.
    let is_open =
        |port: &Port| port.shape_signature.is_empty() || port.shape_signature.contains(&-1);
    let awaits_shapes = runner.entry().inputs.iter().any(is_open);
    runner.fill_inputs()?;
    runner.prepare(cpu).or_else(|error| if awaits_shapes { Ok(()) } else { Err(error) })
}

pub(crate) fn start_threads(count: usize) -> Result<ThreadPool> {
    ThreadPool::new(count)
        .map_err(|error| Error::new(ErrorKind::Io, error).within("starting threads"))
}

fn cpu<'a>(model: &Model, threads: &'a ThreadPool) -> Cpu<'a> {
    Cpu::new(model.kernels(), threads).expect("loading the model checked the processor")
}

fn usage(cause: fmt::Arguments) -> Error {
    Error::new(ErrorKind::Usage, cause)
}
