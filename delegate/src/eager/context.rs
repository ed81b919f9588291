//! Places ops on devices and launches them.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::mem;
use core::sync::atomic::Ordering::Relaxed;

use flexlite_device::tensorflow::{self, Operation, proto::OpDef};
use flexlite_device::{DeviceTensor, Executable, FactoryRegistry, KernelRegistry, Task};
use flexlite_runtime::{
    Compiler, DynamicCall, ElementType, Error, ErrorKind, Graph, Invocation, Node, Result, Session,
    Tensor,
};

use super::rendezvous::{Rendezvous, Streams};
use super::{ContextOptions, DeviceId, DeviceManager, Handle, PlacementPolicy, Traffic};
use super::{ManagedDevice, Reason};

/// What every TensorFlow op executes through. It never changes, so interpreters share it; their
/// streams live in their sessions.
pub struct Context {
    devices: Arc<DeviceManager>,
    rendezvous: Rendezvous,
    options: ContextOptions,
}

/// Nodes whose device, attributes and code have been resolved.
pub struct Kernel {
    device: DeviceId,
    executable: Box<dyn Executable>,
}

/// What one interpreter keeps between launches of a [`Kernel`].
pub struct KernelState {
    task: Box<dyn Task>,
    operands: Vec<DeviceTensor>,
}

impl Kernel {
    /// The state for one more interpreter.
    pub fn instantiate(&self) -> KernelState {
        KernelState { task: self.executable.instantiate(), operands: Vec::new() }
    }
}

impl Context {
    /// Opens the visible devices of these factories.
    pub fn new(factories: &FactoryRegistry, options: ContextOptions) -> Result<Self> {
        let devices = Arc::new(DeviceManager::new(factories, &options)?);
        Ok(Self {
            rendezvous: Rendezvous::new(devices.clone(), options.mirroring),
            devices,
            options,
        })
    }

    /// Its devices.
    pub fn devices(&self) -> &DeviceManager {
        &self.devices
    }

    /// The definition of one of TensorFlow's ops, or of one that a driver defines.
    pub fn definition(&self, name: &str) -> Option<OpDef> {
        let own = || self.devices.iter().find_map(|(_, device)| device.driver.definition(name));
        tensorflow::definition(name).or_else(own)
    }

    /// What has crossed between its devices.
    pub fn traffic(&self) -> Traffic {
        self.rendezvous.traffic()
    }

    /// The best device with a kernel for this node. A builtin op has none unless it is offered and
    /// a device takes it.
    pub fn place(&self, graph: &Graph, node: &Node) -> Option<DeviceId> {
        let mut devices = self.candidates(graph, node).ok()?;
        devices.find(|(_, device)| device.driver.accepts(graph, node).is_ok()).map(|(id, _)| id)
    }

    /// Its only device with that device's kernels, if those can be nodes of the caller's own graph.
    pub fn inline_kernels(&self) -> Option<(DeviceId, KernelRegistry)> {
        let mut devices = self.devices.iter();
        let (id, device) = devices.next().filter(|_| devices.next().is_none())?;
        let kernels = device.driver.inline_kernels().filter(|_| !self.options.cpu_takes_builtins);
        Some((id, kernels?))
    }

    /// Why the node stays in the runtime, or on the CPU although a better device is open.
    pub fn why_on_cpu(&self, graph: &Graph, node: &Node) -> Option<Reason> {
        let devices = match self.candidates(graph, node) {
            Ok(devices) => devices,
            Err(reason) => return Some(reason),
        };
        let mut refusal = None;
        for (_, device) in devices {
            match device.driver.accepts(graph, node) {
                Ok(()) => return refusal.filter(|_| device.is_cpu()),
                Err(cause) => {
                    refusal.get_or_insert(Reason::Refused { device: device.name.clone(), cause });
                }
            }
        }
        refusal.or(Some(Reason::NotOffered))
    }

    /// The devices that are offered this node, from the best down.
    fn candidates(
        &self,
        graph: &Graph,
        node: &Node,
    ) -> Result<impl Iterator<Item = (DeviceId, &ManagedDevice)>, Reason> {
        let is_builtin = node.form.downcast::<Operation>().is_none();
        if is_builtin && !self.options.offers_builtins {
            return Err(Reason::NotOffered);
        }
        // A device sees state as a plain input, and so could not update it.
        if is_builtin && !graph.is_pure(node) {
            return Err(Reason::NotPure);
        }
        let skips_cpu = is_builtin && !self.options.cpu_takes_builtins;
        Ok(self.devices.iter().filter(move |(_, device)| !(skips_cpu && device.is_cpu())))
    }

    /// Has a device compile nodes that were placed on it.
    pub fn compile(&self, device: DeviceId, nodes: Graph, compiler: &Compiler) -> Result<Kernel> {
        Ok(Kernel { device, executable: self.devices[device].driver.compile(nodes, compiler)? })
    }

    /// Brings the next input of a kernel to its device.
    pub fn feed(
        &self,
        kernel: &Kernel,
        state: &mut KernelState,
        input: &mut Handle,
        invocation: &mut Invocation,
    ) -> Result<()> {
        let (is_rehearsal, session) = (invocation.is_rehearsal(), &mut *invocation.session);
        let tensor = if is_rehearsal || kernel.executable.reads_on_host(state.operands.len()) {
            self.resolve(input, session).map(DeviceTensor::Host)
        } else {
            self.check_placement(kernel.device, input).and_then(|()| {
                if let Some(mirror) = input.mirror(kernel.device) {
                    return Ok(mirror.clone());
                }
                with_streams(session, |streams, session| {
                    self.rendezvous.on_device(kernel.device, input, streams, &mut session.pool)
                })
            })
        };
        if tensor.is_err() {
            state.operands.clear();
        }
        state.operands.push(tensor?);
        Ok(())
    }

    /// Runs a kernel on the inputs that it has been fed, and gives its outputs.
    pub fn launch<'s>(
        &self,
        kernel: &Kernel,
        state: &'s mut KernelState,
        invocation: &mut Invocation,
    ) -> Result<impl ExactSizeIterator<Item = Handle> + use<'s>> {
        let (id, device) = (kernel.device, &self.devices[kernel.device]);
        let mut streams = mem::take(invocation.session.shared::<Streams>());
        let result = streams.of(id, &self.devices).and_then(|stream| {
            state.task.launch(stream, invocation, &mut state.operands)?;
            if self.options.is_asynchronous { Ok(()) } else { stream.synchronize() }
        });
        *invocation.session.shared() = streams;
        let outputs = state.operands.drain(..).map(move |tensor| Handle::made_by(id, tensor));
        result
            .map(|()| outputs)
            .map_err(|error| if device.is_cpu() { error } else { error.within(&device.name) })
    }

    /// Runs a kernel from host tensors to host tensors, which `operands` holds before and after.
    fn execute_on_host(
        &self,
        kernel: &Kernel,
        state: &mut KernelState,
        invocation: &mut Invocation,
        operands: &mut Vec<Tensor>,
    ) -> Result<()> {
        if let Some(instance) = state.task.on_calling_thread() {
            return instance.run(invocation, operands);
        }
        for input in operands.drain(..) {
            self.feed(kernel, state, &mut input.into(), invocation)?;
        }
        for mut output in self.launch(kernel, state, invocation)? {
            operands.push(self.resolve(&mut output, invocation.session)?);
        }
        Ok(())
    }

    /// Runs a kernel on a node's inputs, and sets the node's outputs. `operands` is working space.
    #[inline]
    pub(crate) fn stand_in_for(
        &self,
        call: &mut DynamicCall,
        kernel: &Kernel,
        state: &mut KernelState,
        operands: &mut Vec<Tensor>,
    ) -> Result<()> {
        if let Some(instance) = state.task.on_calling_thread() {
            return instance.stand_in_for(call);
        }
        operands.clear();
        operands.extend(call.inputs.iter_mut().filter_map(Option::take));
        self.execute_on_host(kernel, state, call.invocation, operands)?;
        let mut outputs = operands.drain(..).enumerate();
        outputs.try_for_each(|(position, output)| call.set_output(position, output))
    }

    /// The handle's tensor on the host. This waits for the device that has it.
    pub fn resolve(&self, handle: &mut Handle, session: &mut Session) -> Result<Tensor> {
        with_streams(session, |streams, session| {
            self.rendezvous.on_host(handle, streams, &mut session.pool)
        })
    }

    /// Whether the kernel's device can work out shapes without running.
    pub(crate) fn can_rehearse(&self, kernel: &Kernel) -> bool {
        self.devices[kernel.device].driver.rehearses()
    }

    fn check_placement(&self, device: DeviceId, input: &Handle) -> Result<()> {
        let Some(maker) = input.maker.filter(|&maker| maker != device && !input.stays_on_host())
        else {
            return Ok(());
        };
        match self.options.placement {
            PlacementPolicy::Silent => {}
            PlacementPolicy::SilentForInt32 if input.element() == ElementType::I32 => {}
            PlacementPolicy::Warn => _ = self.rendezvous.warnings.fetch_add(1, Relaxed),
            policy => {
                let (from, to) = (&self.devices[maker].name, &self.devices[device].name);
                let cause = format_args!(
                    "placement policy {policy:?} forbids copying an input from {from} to {to}"
                );
                return Err(Error::new(ErrorKind::Forbidden, cause));
            }
        }
        Ok(())
    }
}

fn with_streams<T>(session: &mut Session, work: impl FnOnce(&mut Streams, &mut Session) -> T) -> T {
    let mut streams = mem::take(session.shared::<Streams>());
    let result = work(&mut streams, session);
    *session.shared() = streams;
    result
}
