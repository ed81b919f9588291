//! What a dynamic op sees and does while it runs.

use alloc::boxed::Box;
use core::any::Any;

use super::{Invocation, Session};
use crate::graph::{Graph, Node, Origin, TensorInfo};
use crate::resources::{Resource, ResourceId, Resources};
use crate::{Budget, Element, ElementType, Error, Pool, Result, Tensor, ensure, invalid};

/// One run of a dynamic node.
pub struct DynamicCall<'a, 'i> {
    /// The invoke that it is part of.
    pub invocation: &'a mut Invocation<'i>,
    /// The inputs; `None` where omitted or taken. A tensor that nothing else needs has no other
    /// owner, so an op that takes it can change it in place.
    pub inputs: &'a mut [Option<Tensor>],
    pub(super) outputs: &'a mut [Option<Tensor>],
    pub(super) state: &'a mut Option<Box<dyn Any + Send>>,
    pub(super) graph: &'a Graph,
    pub(super) node: &'a Node,
}

/// The inputs of a dynamic node, to borrow while the session is in use.
pub struct Inputs<'a>(&'a mut [Option<Tensor>]);

impl Inputs<'_> {
    /// The input at this position, which must be present.
    #[inline]
    pub fn get(&self, position: usize) -> Result<&Tensor> {
        self.0.get(position).and_then(Option::as_ref).ok_or_else(|| missing(position))
    }

    /// Takes the input at this position, to change it in place or to pass it on.
    #[inline]
    pub fn take(&mut self, position: usize) -> Result<Tensor> {
        self.0.get_mut(position).and_then(Option::take).ok_or_else(|| missing(position))
    }

    /// The one int32 at this position.
    #[inline]
    pub fn int(&self, position: usize) -> Result<i32> {
        self.get(position)?.scalar()
    }

    /// How many the node lists, omitted ones included.
    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// Keeps a large state out of the stack frame that nested subgraphs repeat.
#[cold]
#[inline(never)]
fn boxed<S>(start: impl FnOnce() -> S) -> Box<S> {
    Box::new(start())
}

#[cold]
fn missing(position: usize) -> Error {
    invalid!("input {position} is missing")
}

impl<'a> DynamicCall<'a, '_> {
    /// The inputs and the pool at once.
    #[inline]
    pub fn inputs_with_pool(&mut self) -> (Inputs<'_>, &mut Pool) {
        (Inputs(self.inputs), &mut self.invocation.session.pool)
    }

    /// The inputs, the interpreter's resources and the pool at once.
    #[inline]
    pub fn inputs_with_resources(&mut self) -> (Inputs<'_>, &mut Resources, &mut Pool) {
        let Session { resources, pool, .. } = &mut *self.invocation.session;
        (Inputs(self.inputs), resources, pool)
    }

    /// The resource that the first input names, with the inputs and the pool.
    pub fn resource<T: Resource>(&mut self) -> Result<(&mut T, Inputs<'_>, &mut Pool)> {
        let (inputs, resources, pool) = self.inputs_with_resources();
        Ok((resources.get(ResourceId::of(inputs.get(0)?)?)?, inputs, pool))
    }

    /// A handle to the input at this position, which must be present.
    pub fn input(&self, position: usize) -> Result<Tensor> {
        self.optional_input(position).ok_or_else(|| missing(position))
    }

    /// A handle to the input at this position, if present.
    pub fn optional_input(&self, position: usize) -> Option<Tensor> {
        self.inputs.get(position)?.clone()
    }

    /// Takes the input at this position, to change it in place or to pass it on.
    #[inline]
    pub fn take_input(&mut self, position: usize) -> Result<Tensor> {
        Inputs(self.inputs).take(position)
    }

    /// What the graph says of the input at this position.
    pub fn input_info(&self, position: usize) -> Result<&'a TensorInfo> {
        let id = self.node.inputs.get(position).copied().flatten();
        Ok(&self.graph[id.ok_or_else(|| missing(position))?])
    }

    /// The operator of the model that the node came from.
    pub fn origin(&self) -> &'a Origin {
        &self.node.origin
    }

    /// How many outputs the node has.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// What the graph says of the output at this position.
    #[inline]
    pub fn output_info(&self, position: usize) -> Result<&'a TensorInfo> {
        let id = self.node.outputs.get(position);
        Ok(&self.graph[*id.ok_or_else(|| invalid!("output {position} is missing"))?])
    }

    /// Sets an output. The model must give it this element type.
    #[inline]
    pub fn set_output(&mut self, position: usize, value: Tensor) -> Result<()> {
        let stated = self.output_info(position)?.element;
        ensure!(
            stated == value.element(),
            "output {position} must be {}, not {stated}",
            value.element()
        );
        self.outputs[position] = Some(value);
        Ok(())
    }

    /// Sets an output to a new tensor, and gives its stale elements to be overwritten.
    pub fn output<T: Element>(&mut self, position: usize, shape: &[usize]) -> Result<&mut [T]> {
        self.output_bytes(position, T::TYPE, shape).map(bytemuck::cast_slice_mut)
    }

    /// [`output`](Self::output), for a type that is known only at run time.
    pub fn output_bytes(
        &mut self,
        position: usize,
        element: ElementType,
        shape: &[usize],
    ) -> Result<&mut [u8]> {
        let value = self.pool().take(element, shape)?;
        self.set_output(position, value)?;
        self.outputs[position].as_mut().expect("it was just set").bytes_mut()
    }

    /// In a rehearsal, sets an output of any type to a tensor whose values mean nothing.
    pub fn placeholder(
        &mut self,
        position: usize,
        element: ElementType,
        shape: &[usize],
    ) -> Result<()> {
        let value = match element.bits() {
            0 => Tensor::zeros(element, shape, self.budget())?,
            _ => self.pool().take(element, shape)?,
        };
        self.set_output(position, value)
    }

    /// Where tensors come from and go back to.
    pub fn pool(&mut self) -> &mut Pool {
        &mut self.invocation.session.pool
    }

    /// Where to allocate anything else whose size comes from the model.
    pub fn budget(&self) -> &Budget {
        self.invocation.session.pool.budget()
    }

    /// Runs `work` with this node's own state, which `start` makes on first use and which lasts as
    /// long as the interpreter.
    pub fn with_state<S: Any + Send, T>(
        &mut self,
        start: impl FnOnce() -> S,
        work: impl FnOnce(&mut Self, &mut S) -> T,
    ) -> T {
        let kept = self.state.take().and_then(|state| state.downcast().ok());
        let mut state: Box<S> = kept.unwrap_or_else(|| boxed(start));
        let result = work(self, &mut state);
        *self.state = Some(state);
        result
    }
}
