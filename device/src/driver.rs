//! The traits that a driver implements. They follow TensorFlow's StreamExecutor.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{any::Any, time::Duration};

use flexlite_runtime::{
    Compiler, ElementType, Graph, Instance, Invocation, Node, Pool, Result, Tensor, Types,
    shape::Shape,
};

use crate::tensorflow::proto::OpDef;
use crate::{Description, ProfileEvent};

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

    /// Whether it is left alone unless one of its devices is named, or all devices are listed.
    fn is_on_demand(&self) -> bool {
        false
    }

    /// The library that it was loaded from.
    fn file(&self) -> Option<&str> {
        None
    }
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

    /// The definition of an op that the driver itself defines.
    fn definition(&self, _name: &str) -> Option<OpDef> {
        None
    }

    /// The types in which it has one of those ops. A TensorFlow plugin that is made of this driver
    /// registers a kernel for each.
    fn op_types(&self, _name: &str) -> Types {
        Types::of(&[ElementType::F32])
    }

    /// Whether it can run this node: a TensorFlow [`Operation`](crate::tensorflow::Operation), or
    /// an op form of the runtime. The error tells the user why the node runs elsewhere.
    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()>;

    /// Resolves kernels and uploads constants, once, for nodes that it has kernels for.
    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>>;

    /// Whether its tasks can check and plan for given shapes without running.
    fn rehearses(&self) -> bool {
        self.reach() == Reach::Host
    }

    /// Its kernels, if all that it does with them is to run the runtime's own forms on the calling
    /// thread. A context with no other device then needs no partitions.
    fn inline_kernels(&self) -> Option<crate::KernelRegistry> {
        None
    }

    /// A new queue of work. Each interpreter has its own.
    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// What it is, and its counts so far.
    fn describe(&self) -> Description {
        Description::default()
    }

    /// Starts to note what its streams do.
    fn start_profiling(&self) -> Result<()> {
        Ok(())
    }

    /// Stops that, and hands over the notes on the work that has finished.
    fn stop_profiling(&self) -> Result<Vec<ProfileEvent>> {
        Ok(Vec::new())
    }
}

/// An allocation in a device's own memory, freed when its last handle drops. Only the driver knows
/// what is inside. Its contents never change, and every stream of the device may read it once the
/// work that fills it is done.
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

impl DeviceTensor {
    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        match self {
            Self::Host(tensor) => tensor.element(),
            Self::Own { element, .. } => *element,
        }
    }

    /// The sizes of its axes.
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Host(tensor) => tensor.shape(),
            Self::Own { shape, .. } => shape,
        }
    }

    /// Its memory, which a driver knows to be a `T` if the tensor is its own.
    pub fn memory<T: Any + Send + Sync>(&self) -> Result<Arc<T>> {
        let own = match self {
            Self::Host(_) => None,
            Self::Own { memory, .. } => memory.clone().downcast().ok(),
        };
        own.ok_or_else(|| flexlite_runtime::invalid!("a tensor is not in this device's memory"))
    }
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

    /// The same bytes as a tensor of another type or shape. TensorFlow copies bytes to a plugin, and
    /// says only later what they are. The default suits memory that is laid out as on the host.
    fn reinterpret(
        &mut self,
        tensor: &DeviceTensor,
        element: ElementType,
        shape: &[usize],
        pool: &mut Pool,
    ) -> Result<DeviceTensor> {
        Ok(match tensor {
            DeviceTensor::Host(old) => {
                DeviceTensor::Host(Tensor::from_bytes(element, shape, old.bytes(), pool.budget())?)
            }
            DeviceTensor::Own { memory, .. } => {
                DeviceTensor::Own { element, shape: shape.into(), memory: memory.clone() }
            }
        })
    }

    /// Marks the work queued so far.
    fn record_event(&mut self) -> Result<Box<dyn Event>>;

    /// Waits for the work queued so far, and reports its first error.
    fn synchronize(&mut self) -> Result<()> {
        self.record_event()?.wait()
    }

    /// Holds back later work until an event of another stream of this platform has passed.
    fn wait_for(&mut self, event: Arc<dyn Event>) -> Result<()> {
        event.wait()
    }

    /// Calls a function on the host, on any thread, once the work queued so far is done.
    fn call_host(&mut self, callback: Box<dyn FnOnce() + Send>) -> Result<()> {
        let result = self.synchronize();
        callback();
        result
    }

    /// Starts to time the work queued from now on, if the device has a clock.
    fn start_timer(&mut self) -> Result<Option<Box<dyn Timer>>> {
        Ok(None)
    }
}

/// A point in a [`Stream`].
pub trait Event: Any + Send + Sync {
    /// Waits until the stream has passed it.
    fn wait(&self) -> Result<()>;

    /// Whether the stream has passed it. A driver that cannot tell waits.
    fn has_passed(&self) -> Result<bool> {
        self.wait().map(|()| true)
    }
}

/// A measurement by the device's own clock.
pub trait Timer: Send {
    /// Waits for the work queued on the stream that started it, and gives the time that took.
    fn stop(self: Box<Self>, stream: &mut dyn Stream) -> Result<Duration>;
}

/// A partition that a device has compiled. Interpreters share it.
pub trait Executable: Send + Sync {
    /// Makes what one interpreter needs to launch it.
    fn instantiate(&self) -> Box<dyn Task>;

    /// Whether the input at this position is to be given as a host tensor, as a shape may be.
    fn reads_on_host(&self, _position: usize) -> bool {
        false
    }
}

/// One interpreter's use of an [`Executable`].
pub trait Task: Send {
    /// Queues a run on one of the device's streams. `operands` holds the partition's inputs before
    /// and its outputs after. In a rehearsal, which only a device that [`rehearses`](Device::rehearses)
    /// is asked for, both are host tensors whose values mean nothing.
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
