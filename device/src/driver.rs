//! The traits that a driver implements. They follow TensorFlow's StreamExecutor.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::any::Any;

use flexlite_runtime::{
    Compiler, ElementType, Graph, Instance, Invocation, Node, Pool, Result, Tensor, shape::Shape,
};

/// A family of devices with one driver.
pub trait Platform: Send + Sync {
    /// Its name, unique among platforms.
    fn name(&self) -> &str;

    /// The type in its devices' names, such as `CPU`: capital letters and underscores.
    fn device_type(&self) -> &str;

    /// How many devices the machine has. None is no error.
    fn device_count(&self) -> Result<usize>;

    /// Opens one of them.
    fn open(&self, ordinal: usize) -> Result<Arc<dyn Device>>;
}

/// How far a device's memory is from the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It computes on host tensors, so nothing is copied.
    Host,
    /// It has memory of its own.
    Local,
    /// It is another processor behind a link, and the mirroring policy applies.
    Remote,
}

/// A processor that runs partitions of graphs.
pub trait Device: Send + Sync {
    /// How far its memory is from the host's.
    fn reach(&self) -> Reach;

    /// The names of the TensorFlow ops that it has a kernel for, in some type.
    fn ops(&self) -> Vec<&str>;

    /// Whether that list has this name.
    fn has_op(&self, name: &str) -> bool {
        self.ops().contains(&name)
    }

    /// Whether it can run this node: a TensorFlow [`Operation`](crate::tensorflow::Operation), or
    /// an op form of the runtime.
    fn has_kernel(&self, graph: &Graph, node: &Node) -> bool;

    /// Resolves kernels and uploads constants, once, for nodes that it has kernels for.
    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>>;

    /// A new queue of work. Each interpreter has its own.
    fn create_stream(&self) -> Result<Box<dyn Stream>>;
}

/// An allocation in a device's own memory, freed when its last handle drops. Only the driver knows
/// what is inside.
pub type Memory = Arc<dyn Any + Send + Sync>;

/// A tensor where a device can compute on it.
#[derive(Clone)]
pub enum DeviceTensor {
    /// In host memory, where strings, variants and resources always stay.
    Host(Tensor),
    /// In the device's own memory.
    Own {
        /// The type of its elements.
        element: ElementType,
        /// The sizes of its axes.
        shape: Shape,
        /// Its data.
        memory: Memory,
    },
}

/// A queue of copies and launches that a device works through in order, possibly after the call
/// that queued them returns. It keeps what it works on alive until then.
pub trait Stream: Any + Send {
    /// Queues a copy of a host tensor.
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor>;

    /// Waits for the work queued so far, and copies a tensor back.
    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor>;

    /// Queues a direct copy from another device of the same platform, to start after `ready`.
    /// `None` sends the tensor through the host.
    fn copy_from_peer(
        &mut self,
        _tensor: &DeviceTensor,
        _ready: &dyn Event,
    ) -> Result<Option<DeviceTensor>> {
        Ok(None)
    }

    /// Marks the work queued so far.
    fn record_event(&mut self) -> Result<Box<dyn Event>>;

    /// Waits for the work queued so far, and reports its first error.
    fn synchronize(&mut self) -> Result<()> {
        self.record_event()?.wait()
    }
}

/// A point in a [`Stream`].
pub trait Event: Any {
    /// Waits until the stream has passed it.
    fn wait(&self) -> Result<()>;
}

/// A partition that a device has compiled. Interpreters share it.
pub trait Executable: Send + Sync {
    /// Makes what one interpreter needs to launch it.
    fn instantiate(&self) -> Box<dyn Task>;
}

/// One interpreter's use of an [`Executable`].
pub trait Task: Send {
    /// Queues a run on one of the device's streams. `operands` holds the partition's inputs before
    /// and its outputs after. Only a device of [`Reach::Host`] is asked to rehearse.
    fn launch(
        &mut self,
        stream: &mut dyn Stream,
        invocation: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()>;

    /// The graph that a launch runs, if that is all it does: on the calling thread, on host tensors.
    /// The context may then run it with no stream and no handles.
    fn on_calling_thread(&mut self) -> Option<&mut Instance> {
        None
    }
}
