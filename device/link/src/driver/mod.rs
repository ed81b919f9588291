//! The host's end: a driver that compiles partitions for the device's target and sends the plans.

mod connection;
mod lock;
mod memory;
mod partition;
mod plan;
mod remote_compiler;
mod repertoire;
mod timeouts;

use alloc::{boxed::Box, format, sync::Arc, vec::Vec};
use core::time::Duration;

use flexlite_device::{
    Copied, Description, Device, DeviceTensor, Event, Executable, KernelRegistry, Platform, Reach,
    Stream,
};
use flexlite_runtime::kernels::InstructionSet;
use flexlite_runtime::{Compiler, Graph, Node, Pool, Result, Target, Tensor};

pub use self::connection::Counters;
use self::connection::{Connection, broken, text};
use self::lock::Lock;
use self::memory::{Memory, Source};
use self::partition::Partition;
use self::plan::Table;
use self::remote_compiler::RemoteCompiler;
pub use self::repertoire::Repertoire;
use crate::Transport;
use crate::protocol::{Identity, Kind};

/// The platform of the one device at the other end of a transport.
pub struct LinkPlatform {
    device_type: &'static str,
    ops: KernelRegistry,
    connection: Arc<Lock<Connection>>,
    /// Every context shares it, as they share the device's memory.
    link: Lock<Option<Arc<Link>>>,
}

impl LinkPlatform {
    /// A platform that has not touched its device yet. `device_type` is also its name, and `ops`
    /// lowers TensorFlow's ops. `connect` is called when the device is opened, and again at the
    /// next use after the transport has closed.
    pub fn new<T: Transport + Send + 'static>(
        device_type: &'static str,
        ops: KernelRegistry,
        mut connect: impl FnMut() -> Result<T> + Send + 'static,
    ) -> Self {
        let connection = Connection::new(Box::new(move || Ok(Box::new(connect()?))));
        Self {
            device_type,
            ops,
            connection: Arc::new(Lock::new(connection)),
            link: Lock::default(),
        }
    }

    /// The platform `SERIAL`, of a board on the serial port at `PATH` or `PATH@BAUD`. The default
    /// is 115,200 baud.
    #[cfg(all(feature = "std", unix))]
    pub fn serial(port: &str, ops: KernelRegistry) -> Self {
        let with_baud = port.rsplit_once('@').and_then(|(path, it)| Some((path, it.parse().ok()?)));
        let (path, baud) = with_baud.unwrap_or((port, 115_200));
        let path = std::path::PathBuf::from(path);
        Self::new("SERIAL", ops, move || {
            let tty = crate::Tty::open(&path, baud);
            tty.map(crate::Serial::new).map_err(|error| broken(error).within(path.display()))
        })
    }

    /// The platform, with how long the device may be silent before a request fails. It must cover
    /// an eighth of a plan's steps on a serial line, and a whole plan on a mailbox. By default, 10 s.
    pub fn patience(self, patience: Duration) -> Self {
        self.connection.lock().timeouts.patience = patience;
        self
    }

    /// The platform, with its sessions numbered from here on. Replies to an earlier host may still be
    /// on a serial line, so the number should differ from that host's. With `std` it is random.
    pub fn first_session(self, number: u32) -> Self {
        self.connection.lock().last.session = number.wrapping_sub(1);
        self
    }

    /// What has crossed the link so far.
    pub fn counters(&self) -> Counters {
        self.connection.lock().counters
    }
}

impl Platform for LinkPlatform {
    fn name(&self) -> &str {
        self.device_type
    }

    fn device_type(&self) -> &str {
        self.device_type
    }

    fn device_count(&self) -> Result<usize> {
        Ok(1)
    }

    fn open(&self, ordinal: usize) -> Result<Arc<dyn Device>> {
        flexlite_runtime::ensure!(ordinal == 0, "a link has one device");
        let mut link = self.link.lock();
        let open = link.take().map_or_else(|| Link::open(self).map(Arc::new), Ok)?;
        Ok(Arc::new(LinkDevice(link.insert(open).clone())))
    }
}

/// An open device.
struct Link {
    connection: Arc<Lock<Connection>>,
    identity: Identity,
    table: Arc<Table>,
    memory: Arc<Memory>,
    compiler: RemoteCompiler,
}

impl Link {
    fn open(platform: &LinkPlatform) -> Result<Self> {
        let connection = platform.connection.clone();
        let identity = connection.lock().identity()?;
        let name = text(&identity.target);
        let instruction_set = InstructionSet::from_name(&name)
            .ok_or_else(|| broken(format_args!("the device's target {name:?} is unknown")))?;
        let count = u16::try_from(identity.kernels).map(usize::from);
        let count = count.map_err(|_| broken("the device claims too many kernels"))?;
        let mut digests = Vec::new();
        connection.lock().transact(&mut |connection| {
            while digests.len() < count {
                match connection.ask(Kind::Kernels, [digests.len() as u32, 0], &[])?.as_chunks() {
                    (more @ [_, ..], []) => {
                        digests.extend(more.iter().map(|it| u64::from_le_bytes(*it)))
                    }
                    _ => return Err(broken("the device's kernel table is malformed")),
                }
            }
            Ok(())
        })?;
        digests.truncate(count);
        let table = Arc::new(Table { stamp: identity.stamp, digests });
        let (target, own) = (Target { instruction_set, threads: 1 }, table.clone());
        let compiler = RemoteCompiler::new(target, platform.ops, identity.memory, move |kernel| {
            own.index(kernel.path).is_some()
        });
        Ok(Self { connection, identity, table, memory: Memory::new(identity.memory), compiler })
    }

    fn transact(&self, work: &mut dyn FnMut(&mut Connection) -> Result<()>) -> Result<()> {
        self.connection.lock().transact(work)
    }
}

/// Work is done by the time it has been queued, so this is the device, its streams and their events.
#[derive(Clone)]
struct LinkDevice(Arc<Link>);

impl Device for LinkDevice {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    /// Its kernels are those of steps. Only a node's plan tells whether they suffice for it.
    fn ops(&self) -> Vec<&str> {
        Vec::new()
    }

    fn has_op(&self, name: &str) -> bool {
        self.0.compiler.ops.find(name).is_some()
    }

    fn accepts(&self, graph: &Graph, node: &Node) -> Result<()> {
        self.0.compiler.accepts(graph, node)
    }

    fn compile(&self, partition: Graph, compiler: &Compiler) -> Result<Box<dyn Executable>> {
        Ok(Box::new(Partition::new(self.0.clone(), partition, compiler.budget)?))
    }

    fn rehearses(&self) -> bool {
        true
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.clone()))
    }

    fn describe(&self) -> Description {
        let Link { connection, identity, table, memory, .. } = &*self.0;
        let Counters { written, read, .. } = connection.lock().counters;
        Description {
            name: format!("{}, with {} kernels", text(&identity.name), text(&identity.target)),
            is_software: identity.is_emulated != 0,
            memory: Some(identity.memory.into()),
            allocator: Some(memory.stats()),
            kernels: Some(table.digests.len()),
            copied: Some(Copied { to_device: written, to_host: read }),
        }
    }
}

impl Stream for LinkDevice {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        if tensor.element().bits() == 0 {
            return Ok(DeviceTensor::Host(tensor.clone()));
        }
        let memory = self.0.memory.hold(tensor, Source::Host)?;
        self.0.transact(&mut |connection| memory.restore(connection))?;
        Ok(DeviceTensor::Own { element: tensor.element(), shape: tensor.shape().into(), memory })
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
        if let DeviceTensor::Host(tensor) = tensor {
            return Ok(tensor.clone());
        }
        let remote = self.0.memory.of(tensor)?;
        let mut copy = pool.take(tensor.element(), tensor.shape())?;
        let bytes = copy.bytes_mut()?;
        self.0.transact(&mut |connection| remote.read(bytes, connection))?;
        Ok(copy)
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        Ok(Box::new(self.clone()))
    }

    fn synchronize(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Event for LinkDevice {
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
