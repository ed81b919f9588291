//! What every interpreter keeps for its caller: the entry in use, with its inputs and outputs.

use alloc::{sync::Arc, vec, vec::Vec};

use flexlite_kernels::Cpu;

use crate::{Entry, Error, ErrorKind, Graph, Instance, Interrupt, Invocation, Observer};
use crate::{Pool, Program, Result, Routine, Session, Tensor, TensorId, TensorInfo};

/// Runs the entries of a [`Program`] in one session.
///
/// Inputs and outputs go by the [position](crate::Port::position) of one of the entry's ports. An input
/// that has not been set becomes zeros of its stated shape when it is first needed.
pub struct Runner {
    /// The memory and state that the entries share.
    pub session: Session,
    program: Arc<Program>,
    /// The signature in use.
    signature: Option<usize>,
    /// The subgraphs used so far, with the one in use first.
    subgraphs: Vec<Subgraph>,
}

struct Subgraph {
    index: usize,
    routine: Arc<Routine>,
    instance: Instance,
    inputs: Vec<Option<Tensor>>,
    /// Empty until the shapes are known.
    outputs: Vec<Tensor>,
}

impl Runner {
    /// A runner of the main subgraph. It has planned nothing, and has no tensors.
    pub fn new(program: Arc<Program>, session: Session) -> Self {
        let subgraphs = vec![Subgraph::new(&program.main)];
        Self { session, program, signature: None, subgraphs }
    }

    /// What it runs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The position of the signature in use; none for the main subgraph.
    #[inline]
    pub fn signature(&self) -> Option<usize> {
        self.signature
    }

    /// The entry in use.
    #[inline]
    pub fn entry(&self) -> &Entry {
        self.program.entry(self.signature)
    }

    /// Goes over to the signature at this position, or to the main subgraph. A subgraph that has
    /// not been used before is given to `check`, whose error undoes the switch.
    pub fn switch_to(
        &mut self,
        signature: Option<usize>,
        check: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let entry = self.program.entry(signature);
        let before = core::mem::replace(&mut self.signature, signature);
        if let Some(position) = self.subgraphs.iter().position(|it| it.index == entry.subgraph) {
            self.subgraphs.swap(0, position);
            return Ok(());
        }
        self.subgraphs.insert(0, Subgraph::new(entry));
        check(self).inspect_err(|_| {
            self.subgraphs.remove(0);
            self.signature = before;
        })
    }

    /// An input, if it has a value yet.
    #[inline]
    pub fn input(&self, position: usize) -> Option<&Tensor> {
        self.subgraphs[0].inputs[position].as_ref()
    }

    /// An input that nothing else holds.
    #[inline]
    pub fn input_mut(&mut self, position: usize) -> Result<&mut Tensor> {
        let (Subgraph { routine, inputs, .. }, pool) =
            (&mut self.subgraphs[0], &mut self.session.pool);
        let input = filled(&mut inputs[position], routine, position, pool)?;
        // Strings cannot be changed in place anyway.
        if input.element().bits() > 0 {
            pool.make_unique(input)?;
        }
        Ok(input)
    }

    /// Gives zeros to every input that has no value, and lets go of the outputs.
    pub fn fill_inputs(&mut self) -> Result<()> {
        self.offer_inputs().map(|()| self.clear_outputs())
    }

    /// Sets an input. As in LiteRT, a new shape clears the subgraph's state tensors.
    pub fn set_input(&mut self, position: usize, value: Tensor) -> Result<()> {
        let Entry { routine, inputs: ports, .. } = self.program.entry(self.signature);
        let TensorInfo { element, stated_shape, .. } =
            &routine.graph()[routine.graph().inputs[position]];
        if value.element() != *element {
            let port = ports.iter().find(|port| port.position == position);
            let name = port.map_or("", |port| &port.name);
            let cause = format_args!("input {name:?} takes {element}, not {value}");
            return Err(Error::new(ErrorKind::Usage, cause));
        }
        let Subgraph { instance, inputs, .. } = &mut self.subgraphs[0];
        let slot = &mut inputs[position];
        if value.shape() != slot.as_ref().map_or(&stated_shape[..], Tensor::shape) {
            instance.reset_states(&mut self.session);
        }
        self.session.pool.vacate(&mut slot.replace(value));
        Ok(())
    }

    /// An output, if it has a value. This allocates nothing.
    #[inline]
    pub fn output(&self, position: usize) -> Option<&Tensor> {
        self.subgraphs[0].outputs.get(position)
    }

    /// Lets go of the outputs.
    #[inline]
    pub fn clear_outputs(&mut self) {
        self.subgraphs[0].outputs.drain(..).for_each(|output| self.session.pool.recycle(output));
    }

    /// The input, output or state that has this index in the file's subgraph. With `unique`,
    /// nothing else holds it.
    pub fn tensor(&mut self, index: usize, unique: bool) -> Result<Option<&mut Tensor>> {
        let (entry, session) = (self.program.entry(self.signature), &mut self.session);
        let Subgraph { instance, inputs, outputs, .. } = &mut self.subgraphs[0];
        let input = entry.routine.graph().inputs.iter().position(|id| id.0 == index);
        let mut tensor = match (input, entry.results.iter().position(|&own| own == index)) {
            (Some(at), _) => Some(filled(&mut inputs[at], &entry.routine, at, &session.pool)?),
            (None, Some(at)) => outputs.get_mut(at),
            (None, None) => return instance.state(session, TensorId(index)),
        };
        if let Some(tensor) = tensor.as_mut().filter(|it| unique && it.element().bits() > 0) {
            session.pool.make_unique(tensor)?;
        }
        Ok(tensor)
    }

    /// Checks, plans and allocates for the inputs' shapes. The outputs are then zeros, unless their
    /// shapes depend on data.
    pub fn prepare(&mut self, cpu: Cpu) -> Result<()> {
        self.offer_inputs()?;
        let Subgraph { instance, outputs, .. } = &mut self.subgraphs[0];
        instance.rehearse(&mut self.session, cpu, outputs)?;
        // Pooled tensors hold stale bytes; shared ones hold inputs or constants.
        outputs.iter_mut().for_each(|output| output.bytes_mut().unwrap_or_default().fill(0));
        Ok(())
    }

    /// Runs the entry. `announce` is told of the inputs before, and of none after. After an error
    /// there are no outputs.
    #[inline]
    pub fn invoke(
        &mut self,
        cpu: Cpu,
        observer: Option<&mut dyn Observer>,
        interrupt: Option<&Interrupt>,
        announce: impl Fn(&mut Session, &[Tensor]),
    ) -> Result<()> {
        self.offer_inputs()?;
        let (session, Subgraph { instance, outputs, .. }) =
            (&mut self.session, &mut self.subgraphs[0]);
        announce(session, outputs);
        let mut invocation = Invocation::new(session, cpu);
        invocation.observer = observer.map(|observer| observer as _);
        invocation.interrupt = interrupt;
        let result = instance.run(&mut invocation, outputs);
        announce(session, &[]);
        session.finish_invoke();
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
            session.pool.clear();
        }
        result
    }

    /// Replaces the old outputs by the inputs, which a run turns into new outputs.
    #[inline]
    fn offer_inputs(&mut self) -> Result<()> {
        self.clear_outputs();
        let Subgraph { routine, inputs, outputs, .. } = &mut self.subgraphs[0];
        for (position, slot) in inputs.iter_mut().enumerate() {
            let input = filled(slot, routine, position, &self.session.pool);
            let input = input.inspect_err(|_| outputs.clear())?;
            outputs.push(input.clone());
        }
        Ok(())
    }
}

impl Subgraph {
    fn new(Entry { subgraph, routine, .. }: &Entry) -> Self {
        Self {
            index: *subgraph,
            routine: routine.clone(),
            instance: Instance::new(routine.clone()),
            inputs: vec![None; routine.graph().inputs.len()],
            outputs: Vec::new(),
        }
    }
}

/// The input in this slot, which gets its zeros if it has no value.
#[inline]
fn filled<'a>(
    slot: &'a mut Option<Tensor>,
    routine: &Routine,
    position: usize,
    pool: &Pool,
) -> Result<&'a mut Tensor> {
    match slot {
        Some(input) => Ok(input),
        None => stated_zeros(routine.graph(), position, pool).map(|zeros| slot.insert(zeros)),
    }
}

#[cold]
fn stated_zeros(graph: &Graph, position: usize, pool: &Pool) -> Result<Tensor> {
    let info = &graph[graph.inputs[position]];
    Tensor::zeros(info.element, &info.stated_shape, pool.budget())
        .map_err(|error| error.within(format_args!("input {position}")))
}
