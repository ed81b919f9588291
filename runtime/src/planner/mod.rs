//! Plans a run of nodes for given input shapes.
//!
//! A graph runs as stages with dynamic ops between them. A stage takes nodes until one is dynamic
//! or needs a value that the stage itself computes. It records the shapes and values that it relied
//! on, and serves again whenever those recur.

mod arena;
mod compact;
mod draft;
mod node;
mod operand;
mod sharing;
mod stage;

use flexlite_kernels::InstructionSet;

pub(crate) use self::compact::RowWise;
pub use self::node::Planner;
pub use self::operand::{Operand, Storage};
pub use self::stage::{Source, Stage, Written};

/// The processor that a plan is for. It need not be the one that compiles it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The kernels to use.
    pub instruction_set: InstructionSet,
    /// The threads that will run them.
    pub threads: usize,
}

impl From<flexlite_kernels::Cpu<'_>> for Target {
    fn from(cpu: flexlite_kernels::Cpu) -> Self {
        Self { instruction_set: cpu.instruction_set(), threads: cpu.threads() }
    }
}
