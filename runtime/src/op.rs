//! Op forms: what builtin ops and their TensorFlow twins lower to.

use alloc::sync::Arc;
use core::any::Any;

use crate::{DynamicCall, Error, Planner, Result, Rewriter};

/// An op whose output shapes follow from its input shapes and from a few small values. It compiles
/// to steps of a plan, and must give the same outputs for the same inputs and state.
pub trait Op: Any + Send + Sync {
    /// Checks the operands, declares the outputs and emits steps. This runs again for each new set
    /// of input shapes, so work on weights belongs in nodes that constant folding can evaluate.
    fn plan(&self, node: &mut Planner) -> Result<()>;

    /// May replace the node, and its neighbours, by something faster with the same result. This
    /// repeats while any node changes, and is skipped for the reference kernels.
    fn fuse(&self, _node: &mut Rewriter) -> Result<()> {
        Ok(())
    }

    /// May replace the node by its form for the target, such as a node that packs weights and one
    /// that uses them. This runs once, after fusing, and is skipped for the reference kernels.
    fn tune(&self, _node: &mut Rewriter) -> Result<()> {
        Ok(())
    }

    /// Whether each output element is a copy of an input element, or zero. Such an op takes
    /// strings with no more code: it is planned on 32-bit stand-ins for them.
    fn only_moves_elements(&self) -> bool {
        false
    }

    /// Whether its time is in proportion to the size of its operands, unlike a convolution's. Only
    /// such an op is evaluated on large constants while a model loads, as one that packs weights must be.
    fn takes_linear_time(&self) -> bool {
        self.only_moves_elements()
    }
}

/// An op that works on tensor handles between plans: one whose output sizes depend on data, or
/// that calls subgraphs, or uses strings, variants or resources.
pub trait DynamicOp: Any + Send + Sync {
    /// Sets every output.
    fn run(&self, call: &mut DynamicCall) -> Result<()>;

    /// Sets outputs of the right shapes from inputs whose values mean nothing, and changes no
    /// state. Where an op can do that, the nodes after it are checked and planned at load.
    fn rehearse(&self, _call: &mut DynamicCall) -> Result<()> {
        Err(Error::undetermined())
    }

    /// Whether the outputs depend on the inputs alone and nothing else changes, so that the node
    /// may be folded or dropped.
    fn is_pure(&self) -> bool {
        false
    }

    /// How far the compiler may move the node.
    fn mobility(&self) -> Mobility {
        if self.is_pure() { Mobility::Free } else { Mobility::Fixed }
    }

    /// Whether it only wraps other nodes of the model, which name themselves in errors and profiles.
    fn is_transparent(&self) -> bool {
        false
    }
}

/// How far a node may be moved from its place in the model, to join others of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mobility {
    /// No node passes it. It may guard what follows, or update in place what others have read.
    Fixed,
    /// It keeps its order with the others that share state.
    InOrder,
    /// Only its operands hold it.
    Free,
}

/// A dynamic op that is only its `run`.
pub(crate) struct Function<F>(pub F);

impl<F: Fn(&mut DynamicCall) -> Result<()> + Send + Sync + 'static> DynamicOp for Function<F> {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        self.0(call)
    }
}

/// A dynamic op that may be moved further than it says itself.
struct Loosened(Arc<dyn DynamicOp>, Mobility);

impl DynamicOp for Loosened {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        self.0.run(call)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.0.rehearse(call)
    }

    fn is_pure(&self) -> bool {
        self.0.is_pure()
    }

    fn mobility(&self) -> Mobility {
        self.1
    }

    fn is_transparent(&self) -> bool {
        self.0.is_transparent()
    }
}

/// What a node does.
#[derive(Clone)]
pub enum Form {
    /// Compiles to steps.
    Planned(Arc<dyn Op>),
    /// Runs between plans.
    Dynamic(Arc<dyn DynamicOp>),
    /// Means something only to the delegate, until its partition is compiled.
    Delegated(Arc<dyn Any + Send + Sync>),
}

impl Form {
    /// The form of a dynamic op. An [`Op`] converts with `into`.
    pub fn dynamic(op: impl DynamicOp) -> Self {
        Self::Dynamic(crate::widen!(Arc::new(op)))
    }

    /// Lets a dynamic op be moved at least this far.
    pub fn loosen(&mut self, mobility: Mobility) {
        if let Self::Dynamic(op) = self
            && op.mobility() < mobility
        {
            *op = crate::widen!(Arc::new(Loosened(op.clone(), mobility)));
        }
    }

    /// The op, if it has this type.
    pub fn downcast<T: Any>(&self) -> Option<&T> {
        let op: &dyn Any = match self {
            Self::Planned(op) => &**op,
            Self::Dynamic(op) => &**op,
            Self::Delegated(op) => &**op,
        };
        op.downcast_ref()
    }
}

impl<T: Op> From<T> for Form {
    fn from(op: T) -> Self {
        Self::Planned(crate::widen!(Arc::new(op)))
    }
}
