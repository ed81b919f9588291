//! What all the graphs of one interpreter share.

use alloc::{boxed::Box, vec::Vec};
use core::any::{Any, TypeId};

use flexlite_kernels::Cpu;

use crate::graph::{Origin, TensorInfo};
use crate::resources::Resources;
use crate::{Budget, Buffer, Error, Pool, Result, Tensor};

/// The memory and state of one interpreter.
pub struct Session {
    /// Where tensors between stages come from.
    pub pool: Pool,
    /// Stages run one at a time, even across subgraphs, so one arena serves them all.
    pub(super) arena: Option<Buffer>,
    /// Bounds the plans that are kept for other shapes than the latest.
    pub(super) spare_plans: Budget,
    pub(crate) resources: Resources,
    states: Vec<Option<Tensor>>,
    shared: Vec<(TypeId, Box<dyn Any + Send>)>,
}

impl Session {
    /// A session with no state yet.
    pub fn new(budget: Budget) -> Self {
        let (arena, resources, states, shared) = Default::default();
        let spare_plans = Budget::new((budget.limit() / 16).max(64 << 10));
        Self { pool: Pool::new(budget), arena, spare_plans, resources, states, shared }
    }

    /// The session's one value of this type, such as the files that it may use.
    pub fn shared<T: Any + Send + Default>(&mut self) -> &mut T {
        let position = self.shared.iter().position(|(own, _)| *own == TypeId::of::<T>());
        let position = position.unwrap_or_else(|| {
            self.shared.push((TypeId::of::<T>(), Box::<T>::default()));
            self.shared.len() - 1
        });
        self.shared[position].1.downcast_mut().expect("it is filed by its type")
    }

    /// Lets go of what lasts for one invoke only, and of tensors that have long been unused.
    pub fn finish_invoke(&mut self) {
        self.resources.remove_transient(&mut self.pool);
        self.pool.age();
    }

    /// Returns state tensors, such as those of LSTM ops, to their first values.
    pub fn reset_states(&mut self) {
        (0..self.states.len()).for_each(|number| self.reset_state(number));
    }

    pub(super) fn reset_state(&mut self, number: usize) {
        if let Some(tensor) = self.states.get_mut(number).and_then(Option::take) {
            self.pool.recycle(tensor);
        }
    }

    /// The bytes of arena that the stages planned so far need.
    pub fn arena_size(&self) -> usize {
        self.arena.as_ref().map_or(0, |arena| arena.len())
    }

    #[inline]
    pub(super) fn grow_arena(&mut self, size: usize) -> Result<()> {
        if size > self.arena_size() {
            self.arena = None;
            self.arena = Some(self.pool.buffer(size as u64)?);
        }
        Ok(())
    }

    /// Frees the memory that is only kept for speed.
    pub(super) fn free_spare(&mut self) {
        self.arena = None;
        self.pool.clear();
    }

    pub(super) fn state(&mut self, number: usize) -> &mut Option<Tensor> {
        if self.states.len() <= number {
            self.states.resize(number + 1, None);
        }
        &mut self.states[number]
    }

    pub(super) fn take_state(&mut self, number: usize, info: &TensorInfo) -> Result<Tensor> {
        if let Some(state) = self.state(number).take() {
            return Ok(state);
        }
        let mut state = self.pool.take(info.element, &info.stated_shape)?;
        state.bytes_mut()?.fill(info.first_state_byte());
        Ok(state)
    }

    pub(super) fn return_state(&mut self, number: usize, state: Tensor) {
        self.states[number] = Some(state);
    }
}

/// A step or a dynamic op that has just finished.
pub struct StepReport<'a> {
    /// The operator of the model that it belongs to.
    pub origin: &'a Origin,
    /// The path of its kernel; empty for a dynamic op.
    pub kernel: &'static str,
    /// The shape of its node's first output.
    pub shape: &'a [usize],
}

/// Watches an invoke, as a profiler does.
pub trait Observer {
    /// Called after each step.
    fn finished(&mut self, step: &StepReport);
}

/// Ends an invoke by giving an error.
pub type Interrupt<'a> = dyn Fn() -> Result<()> + 'a;

/// One invoke in progress.
pub struct Invocation<'a> {
    /// The interpreter's memory and state.
    pub session: &'a mut Session,
    /// The processor to run on.
    pub cpu: Cpu<'a>,
    /// Asked before each step.
    pub interrupt: Option<&'a Interrupt<'a>>,
    /// Told of each step.
    pub observer: Option<&'a mut dyn Observer>,
    /// In a rehearsal, how much more it may do, counted like bytes to write.
    pub(super) rehearsal: Option<u64>,
}

impl<'a> Invocation<'a> {
    /// An invoke that nobody watches or cancels.
    pub fn new(session: &'a mut Session, cpu: Cpu<'a>) -> Self {
        Self { session, cpu, interrupt: None, observer: None, rehearsal: None }
    }

    /// Whether only shapes are being worked out, and values mean nothing.
    pub fn is_rehearsal(&self) -> bool {
        self.rehearsal.is_some()
    }

    /// Ends a rehearsal that has done enough, and otherwise counts the work that it is about to do.
    #[inline]
    pub(super) fn count_rehearsed(&mut self, work: impl FnOnce() -> u64) -> Result<()> {
        match &mut self.rehearsal {
            Some(0) => return Err(Error::undetermined()),
            Some(left) => *left = left.saturating_sub(work()),
            None => {}
        }
        Ok(())
    }

    /// Fails if the caller has cancelled the invoke, or its time is up. Long loops call this.
    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        self.interrupt.map_or(Ok(()), |interrupt| interrupt())
    }
}
