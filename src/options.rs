//! How a model is loaded and run.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;
use std::{fmt, path::PathBuf, sync::Arc};

use crate::InstructionSet;
use crate::delegate::FlexDelegate;
use crate::delegate::eager::{ContextOptions, Mirroring, PlacementPolicy};
use crate::delegate::host::{Channel, Host};
#[cfg(feature = "flex")]
use crate::delegate::ops;
use crate::device::{Factory, FactoryRegistry};
use crate::runtime::{Error, ErrorKind, Lowering, OpTable, Result, Target, builtins};

/// More threads than any machine has cores for.
const MAX_THREADS: usize = 1024;

/// Settings for [`Model::open_with`](crate::Model::open_with) and for an
/// [eager context](crate::eager::Context). The defaults run every model.
#[derive(Clone)]
#[must_use = "each setting gives new options"]
pub struct Options {
    threads: Option<usize>,
    pub(crate) kernels: InstructionSet,
    pub(crate) memory_limit: usize,
    /// The first is the CPU's.
    pub(crate) factories: Vec<Factory>,
    pub(crate) plugins: Vec<PathBuf>,
    pub(crate) context: ContextOptions,
    /// Devices to use in place of opening those of the factories.
    pub(crate) opened: Option<Arc<crate::delegate::eager::Context>>,
    pub(crate) ops: OpTable,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) host: Host,
    pub(crate) keeps_intermediates: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: None,
            kernels: InstructionSet::best(),
            memory_limit: usize::try_from(16u64 << 30).unwrap_or(usize::MAX),
            factories: vec![
                #[cfg(feature = "flex")]
                Factory {
                    platform: Arc::new(crate::device::CpuPlatform(ops::ALL)),
                    priority: Factory::CPU_PRIORITY,
                },
                #[cfg(feature = "gpu")]
                Factory {
                    platform: Arc::new(flexlite_gpu::GpuPlatform::new(ops::ALL)),
                    priority: flexlite_gpu::GpuPlatform::PRIORITY,
                },
            ],
            plugins: Vec::new(),
            context: ContextOptions::default(),
            opened: None,
            ops: OpTable::new(builtins::ALL),
            folders: Vec::new(),
            host: Host { printer: Some(Arc::new(print)), clock: Some(now) },
            keeps_intermediates: false,
        }
    }
}

impl Options {
    /// The threads of each interpreter, the caller's included. By default, one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The kernels to use. By default, the fastest that the processor has.
    pub fn kernels(self, kernels: InstructionSet) -> Self {
        Self { kernels, ..self }
    }

    /// The most bytes for the loaded model, and for each interpreter. By default, 16 GiB. On Linux,
    /// what the machine or its container has no room for is refused too.
    pub fn memory_limit(self, memory_limit: usize) -> Self {
        Self { memory_limit, ..self }
    }

    /// Whether [`Interpreter::tensor`](crate::Interpreter::tensor) also gives what each operator
    /// wrote. This is for debugging: nothing is fused, and no memory is reused.
    pub fn keep_intermediates(self, keeps_intermediates: bool) -> Self {
        Self { keeps_intermediates, ..self }
    }

    /// Lets the model read and write every file under this folder, which must exist. Otherwise it
    /// may use only the paths that it is given as string inputs.
    pub fn allow_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Runs what it can of the model, builtin ops included, on this device, and the rest on the CPU.
    /// It is named by type (`GPU`), by type and number (`GPU:1`) or in full. `serial:PATH` and
    /// `serial:PATH@BAUD` name a board on a serial port.
    pub fn device(mut self, device: impl Into<String>) -> Self {
        let device = device.into();
        #[cfg(all(feature = "link", unix))]
        if let Some(port) = device.strip_prefix("serial:").filter(|it| it.parse::<u8>().is_err()) {
            let platform = Arc::new(crate::link::LinkPlatform::serial(port, ops::ALL));
            self.factories.retain(|factory| factory.platform.device_type() != "SERIAL");
            let factory = Factory { platform, priority: Factory::PLUGIN_PRIORITY };
            return self.factory(factory).device("SERIAL");
        }
        self.context.visible_devices = Some(vec![device]);
        self.context.offers_builtins = true;
        self
    }

    /// Takes what the model prints, which otherwise goes to standard output or standard error.
    /// Control characters other than line feeds and tabs come escaped.
    pub fn printer(mut self, printer: impl Fn(Channel, &str) + Send + Sync + 'static) -> Self {
        self.host.printer = Some(Arc::new(printer));
        self
    }

    /// Adds a driver. Flex ops go to the device of the highest priority that has a kernel.
    pub fn factory(mut self, factory: Factory) -> Self {
        self.factories.push(factory);
        self
    }

    /// Loads a TensorFlow device plugin, or every `.so` file of a folder. A plugin is native code,
    /// and stays in the process.
    pub fn plugins(mut self, path: impl Into<PathBuf>) -> Self {
        self.plugins.push(path.into());
        self
    }

    /// Loads the [`plugins`](Self::plugins) that `TF_PLUGGABLE_DEVICE_LIBRARY_PATH` lists, if it is set.
    pub fn plugins_from_environment(self) -> Self {
        crate::plugins::from_environment().into_iter().fold(self, Self::plugins)
    }

    /// What to do when an op's input was made on another device. By default, it is copied.
    pub fn placement(mut self, policy: PlacementPolicy) -> Self {
        self.context.placement = policy;
        self
    }

    /// Whether a tensor's copy on a remote device is kept for its next use. By default, it is not.
    pub fn mirroring(mut self, policy: Mirroring) -> Self {
        self.context.mirroring = policy;
        self
    }

    /// Whether a device is waited for only when a result is needed. By default, each launch waits.
    pub fn asynchronous(mut self, is_asynchronous: bool) -> Self {
        self.context.is_asynchronous = is_asynchronous;
        self
    }

    /// The eager context's settings as a whole, in place of [`device`](Self::device) and the policies.
    pub fn context(self, context: ContextOptions) -> Self {
        Self { context, ..self }
    }

    /// Adds a custom op. `lower` reads a node's options and gives it a function to
    /// [`run_with`](crate::runtime::Builder::run_with), as in `examples/custom_op.rs`. An
    /// [`Op`](crate::runtime::Op) takes more code, but joins the plan and needs no heap.
    pub fn custom_op(
        mut self,
        name: &str,
        lower: impl Fn(&mut Lowering) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.ops.register(name, Arc::new(lower));
        self
    }

    /// Whether a model needs the delegate, which a build without it then refuses.
    pub(crate) fn has_delegate(&self) -> bool {
        cfg!(feature = "flex")
            || self.context.visible_devices.is_some()
            || !(self.factories.is_empty() && self.plugins.is_empty())
    }

    pub(crate) fn delegate(&self) -> Result<FlexDelegate> {
        if !cfg!(feature = "flex") {
            return Err(crate::runtime::unsupported!("devices need the `flex` feature"));
        }
        if let Some(context) = &self.opened {
            return Ok(FlexDelegate::sharing(context.clone()));
        }
        let delegate = FlexDelegate::new(self.registry()?, self.context.clone());
        // Otherwise no device is opened until a model turns out to have a Flex op.
        if self.context.visible_devices.is_some() || self.context.offers_builtins {
            delegate.prepare()?;
        }
        Ok(delegate)
    }

    /// The drivers, with those of the plugins.
    pub(crate) fn registry(&self) -> Result<FactoryRegistry> {
        let wants_gpu = self.context.names_type("GPU");
        let mut registry = FactoryRegistry::default();
        for factory in crate::plugins::added_to(self.factories.clone(), &self.plugins, wants_gpu)? {
            let platform = factory.platform.clone();
            let blame = |error| platform.file().into_iter().fold(error, Error::within);
            registry.register(factory).map_err(blame)?;
        }
        Ok(registry)
    }

    pub(crate) fn target(&self) -> Result<Target> {
        let target = Target { instruction_set: self.kernels, threads: self.thread_count() };
        let refuse = |cause| Err(Error::new(ErrorKind::Usage, cause));
        if !self.kernels.is_available() {
            return refuse(format!(
                "this processor cannot run the {} kernels",
                self.kernels.name()
            ));
        }
        if !(1..=MAX_THREADS).contains(&target.threads) {
            return refuse(format!("the number of threads must be from 1 to {MAX_THREADS}"));
        }
        Ok(target)
    }

    pub(crate) fn thread_count(&self) -> usize {
        // The first count leaves out hyperthreads, and the second what a container may not use.
        self.threads.unwrap_or_else(|| num_cpus::get_physical().min(num_cpus::get()))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let drivers = Vec::from_iter(self.factories.iter().map(|it| it.platform.name()));
        f.debug_struct("Options")
            .field("threads", &self.threads)
            .field("kernels", &self.kernels)
            .field("memory_limit", &self.memory_limit)
            .field("keeps_intermediates", &self.keeps_intermediates)
            .field("allowed_folders", &self.folders)
            .field("drivers", &drivers)
            .field("plugins", &self.plugins)
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}

/// A closed pipe is no reason to stop a model.
fn print(channel: Channel, text: &str) {
    _ = match channel {
        Channel::Output => io::stdout().write_all(text.as_bytes()),
        Channel::Log => io::stderr().write_all(text.as_bytes()),
    };
}

fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
