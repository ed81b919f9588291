//! Executes TensorFlow's ops one at a time, by name, with no model.
//!
//! ```
//! use flexlite::{Options, eager::Context};
//!
//! let mut context = Context::new(&Options::default())?;
//! let x = context.tensor(&[3], &[1f32, -2.0, 3.0])?;
//! let squares = context.call("Mul", &[&x, &x], &[])?;
//! assert_eq!(context.read(&squares)?.as_slice::<f32>()?, [1.0, 4.0, 9.0]);
//! # Ok::<(), flexlite::Error>(())
//! ```

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::catalog::{self, DeviceInfo};
use crate::delegate::eager::{self as inner, KernelCache};
pub use crate::delegate::eager::{ContextOptions, Mirroring, PlacementPolicy, Traffic};
pub use crate::device::tensorflow::{Attribute, DataType, ShapeAttribute};
use crate::runtime::kernels::{Cpu, pool::ThreadPool};
use crate::runtime::{Compiler, Invocation, OpTable, Session, Target, shape::Shape};
use crate::session::{Setup, give_paths};
use crate::{Budget, Element, ElementType, Error, ErrorKind, Options, Result, Tensor};

/// Spare memory is kept for some invokes of a model, and this many ops count as one.
const OPS_PER_INVOKE: u64 = 64;

/// Devices, threads, and the variables and other resources that ops have made.
pub struct Context {
    shared: Arc<Shared>,
    kernels: KernelCache,
    session: Session,
    budget: Budget,
    threads: ThreadPool,
    target: Target,
    executed: u64,
}

/// What a context's handles keep alive.
struct Shared {
    context: Arc<inner::Context>,
    /// The tensors of dropped handles, whose memory the next op can use again.
    dropped: Mutex<Vec<Tensor>>,
    /// Spares an op the lock.
    has_dropped: AtomicBool,
}

/// A tensor on the device that computed it. It is copied only when another device or
/// [`Context::read`] needs it, and the copy is kept.
pub struct Handle {
    copies: Mutex<inner::Handle>,
    element: ElementType,
    shape: Shape,
    owner: Arc<Shared>,
}

impl Context {
    /// Opens the devices that the options leave visible, and starts threads.
    pub fn new(options: &Options) -> Result<Self> {
        let (target, session) = (options.target()?, Setup::new(options)?.start());
        let context = options.delegate()?.prepare()?.clone();
        Ok(Self {
            shared: Arc::new(Shared {
                context,
                dropped: Mutex::default(),
                has_dropped: false.into(),
            }),
            kernels: KernelCache::default(),
            budget: session.pool.budget().clone(),
            session,
            threads: crate::interpreter::start_threads(target.threads)?,
            target,
            executed: 0,
        })
    }

    /// Its devices, from the highest priority down.
    pub fn devices(&self) -> Vec<DeviceInfo> {
        catalog::describe_devices(&self.shared.context)
    }

    /// What has been copied between its devices so far.
    pub fn traffic(&self) -> Traffic {
        self.shared.context.traffic()
    }

    /// The budget to make tensors from.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// A tensor with a copy of these values.
    pub fn tensor<T: Element>(&self, shape: &[usize], values: &[T]) -> Result<Handle> {
        Ok(self.handle(Tensor::from_slice(shape, values, &self.budget)?))
    }

    /// A tensor of one value and no axes.
    pub fn scalar<T: Element>(&self, value: T) -> Result<Handle> {
        self.tensor(&[], &[value])
    }

    /// A tensor with a copy of these strings.
    pub fn strings(&self, shape: &[usize], strings: &[impl AsRef<[u8]>]) -> Result<Handle> {
        Ok(self.handle(Tensor::from_strings(shape, strings, &self.budget)?))
    }

    /// A handle to any tensor, such as the output of a model, with no copy.
    pub fn handle(&self, tensor: Tensor) -> Handle {
        Handle::new(tensor.into(), &self.shared)
    }

    /// The tensor on the host. This waits for the device that has it.
    pub fn read(&mut self, handle: &Handle) -> Result<Tensor> {
        handle.with(&self.shared, |copies| self.shared.context.resolve(copies, &mut self.session))
    }

    /// Runs an op on the device of the highest priority that has a kernel for it.
    ///
    /// Inputs and attributes are those of `tf.raw_ops`, with list arguments flattened. An attribute
    /// that is left out follows from the inputs, or takes its default. The op may use the files
    /// that its string inputs name. The first call with these attributes and input types compiles
    /// a kernel, and later ones find it again.
    pub fn execute(
        &mut self,
        op: &str,
        inputs: &[&Handle],
        attributes: &[(&str, Attribute)],
    ) -> Result<Vec<Handle>> {
        let mut outputs = Vec::new();
        self.launch(op, inputs, attributes, &mut |output| outputs.push(output))?;
        Ok(outputs)
    }

    /// [`execute`](Self::execute), for the first output of an op that has one.
    pub fn call(
        &mut self,
        op: &str,
        inputs: &[&Handle],
        attributes: &[(&str, Attribute)],
    ) -> Result<Handle> {
        let mut first = None;
        self.launch(op, inputs, attributes, &mut |output| _ = first.get_or_insert(output))?;
        first.ok_or_else(|| {
            Error::new(ErrorKind::Usage, "it has run, but has no output; use execute").within(op)
        })
    }

    fn launch(
        &mut self,
        op: &str,
        inputs: &[&Handle],
        attributes: &[(&str, Attribute)],
        take: &mut dyn FnMut(Handle),
    ) -> Result<()> {
        let blame = |error| KernelCache::blame(error, op);
        // Checked first, since a kernel that has been fed must be launched.
        inputs.iter().try_for_each(|input| input.check_owner(&self.shared)).map_err(blame)?;
        self.reclaim();
        let mut strings = Vec::new();
        for input in inputs.iter().filter(|input| input.element == ElementType::String) {
            strings.push(self.read(input)?);
        }
        give_paths(&mut self.session, &strings);

        let Self { shared, kernels, session, budget, threads, target, .. } = self;
        let (context, ops, target) = (&*shared.context, &OpTable::new(&[]), *target);
        let compiler = Compiler { ops, delegate: None, target, budget, keeps_file: false };
        let types = inputs.iter().map(|input| input.element);
        let cached = kernels.get(context, &compiler, op, types, attributes).map_err(blame)?;
        let (kernel, state) = (&cached.kernel, &mut cached.state);
        let cpu =
            Cpu::new(target.instruction_set, threads).expect("the options checked the processor");
        let invocation = &mut Invocation::new(session, cpu);
        for input in inputs {
            input
                .with(shared, |copies| context.feed(kernel, state, copies, invocation))
                .map_err(blame)?;
        }
        let outputs = context.launch(kernel, state, invocation);
        outputs.map_err(blame)?.for_each(|output| take(Handle::new(output, shared)));
        Ok(())
    }

    fn reclaim(&mut self) {
        let pool = &mut self.session.pool;
        if self.shared.has_dropped.load(Relaxed) {
            let mut dropped = lock(&self.shared.dropped);
            dropped.drain(..).for_each(|tensor| pool.recycle(tensor));
            self.shared.has_dropped.store(false, Relaxed);
        }
        self.executed += 1;
        if self.executed.is_multiple_of(OPS_PER_INVOKE) {
            pool.age();
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let devices = Vec::from_iter(self.shared.context.devices().iter().map(|(_, it)| &it.name));
        f.debug_struct("Context").field("devices", &devices).finish_non_exhaustive()
    }
}

impl Handle {
    fn new(copies: inner::Handle, owner: &Arc<Shared>) -> Self {
        let (element, shape) = (copies.element(), Shape::from_slice(copies.shape()));
        Self { copies: Mutex::new(copies), element, shape, owner: owner.clone() }
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The sizes of its axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The full name of the device that computed it; none if the caller made it.
    pub fn device(&self) -> Option<&str> {
        Some(&self.owner.context.devices()[lock(&self.copies).maker()?].name)
    }

    fn check_owner(&self, user: &Arc<Shared>) -> Result<()> {
        match Arc::ptr_eq(&self.owner, user) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Usage, "a handle belongs to another context")),
        }
    }

    fn with<T>(
        &self,
        user: &Arc<Shared>,
        work: impl FnOnce(&mut inner::Handle) -> Result<T>,
    ) -> Result<T> {
        self.check_owner(user)?;
        work(&mut lock(&self.copies))
    }
}

/// Clones share the data.
impl Clone for Handle {
    fn clone(&self) -> Self {
        Self::new(lock(&self.copies).clone(), &self.owner)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        /// So that handles which no op follows do not pile up.
        const MOST: usize = 16;
        let copies = self.copies.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some(spent) = copies.take_spent() else { return };
        let mut dropped = lock(&self.owner.dropped);
        if dropped.len() < MOST {
            dropped.push(spent);
            self.owner.has_dropped.store(true, Relaxed);
        }
    }
}

/// Shows the type and the shape, as in `float32[1, 3]`.
impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.element, self.shape())
    }
}

/// What these locks guard is whole at every point, so a panic elsewhere does not matter.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
