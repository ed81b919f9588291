//! One library, initialised once for the process.

use std::{path::Path, sync::Mutex};

use flexlite_device::tensorflow::{self, proto::OpDef};
use flexlite_runtime::{Error, Result, ensure, invalid};
use libloading::os::unix::Library;

use crate::{
    driver::Driver, kernel::Registration, library, lock, optimizer::Optimizer, profiler::Profiler,
};

/// What a library has registered. It is never unloaded, as it may have started threads.
pub struct Plugin {
    pub file: &'static str,
    pub driver: Option<Driver>,
    pub registered: Registered,
    pub optimizer: Option<Optimizer>,
    pub profiler: Option<Profiler>,
}

/// The kernels and ops of one library.
#[derive(Default)]
pub struct Registered {
    pub kernels: Vec<Registration>,
    pub ops: Vec<OpDef>,
    /// The first registration that was wrong. Plugins abort if a status tells them, so this refuses
    /// the library afterwards.
    fault: Option<Error>,
}

/// The functions that register have no argument to say whose they are, so one library loads at a time.
static LOADING: Mutex<Option<Registered>> = Mutex::new(None);
static READY: Mutex<Vec<&'static Plugin>> = Mutex::new(Vec::new());

impl Plugin {
    /// Loads a library, or gives what came of that before.
    pub fn load(path: &Path) -> Result<&'static Self> {
        static BY_HANDLE: Mutex<Vec<(usize, Result<&'static Plugin>)>> = Mutex::new(Vec::new());
        let mut by_handle = lock(&BY_HANDLE);
        // A library's constructors may register too.
        *lock(&LOADING) = Some(Registered::default());
        // The loader would search its own folders for a bare name.
        let whole = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let plugin = library::open(&whole).and_then(|(handle, library)| {
            if let Some((_, before)) = by_handle.iter().find(|(own, _)| *own == handle) {
                return before.clone();
            }
            let started = Self::start(path.display().to_string().leak(), library);
            by_handle.push_mut((handle, started)).1.clone()
        });
        *lock(&LOADING) = None;
        plugin.map_err(|error| error.within(path.display()))
    }

    fn start(file: &'static str, library: &Library) -> Result<&'static Self> {
        // SAFETY: the ABI gives the entry points of these names their types.
        let (device, kernels, graph, profiler) = unsafe {
            (
                library.get(b"SE_InitPlugin\0").ok().map(|entry| *entry),
                library.get::<unsafe extern "C" fn()>(b"TF_InitKernel\0").ok().map(|entry| *entry),
                library.get(b"TF_InitGraph\0").ok().map(|entry| *entry),
                library.get(b"TF_InitProfiler\0").ok().map(|entry| *entry),
            )
        };
        ensure!(
            device.is_some() || kernels.is_some() || graph.is_some() || profiler.is_some(),
            "it has no entry point: SE_InitPlugin, TF_InitKernel, TF_InitGraph or TF_InitProfiler"
        );
        let driver = device.map(|entry| Driver::start(entry, file)).transpose();
        let driver = driver.map_err(|error| error.within("SE_InitPlugin"))?;
        if let Some(register) = kernels {
            // SAFETY: it is the plugin's entry point, and takes nothing.
            unsafe { register() };
        }
        let optimizer = graph.map(|entry| Optimizer::start(entry, file)).transpose();
        let optimizer = optimizer.map_err(|error| error.within("TF_InitGraph"))?;
        let profiler = profiler.map(|entry| Profiler::start(entry, file)).transpose();
        let profiler = profiler.map_err(|error| error.within("TF_InitProfiler"))?;

        let registered = lock(&LOADING).take().unwrap_or_default();
        if let Some(fault) = registered.fault {
            return Err(fault.within("TF_InitKernel"));
        }
        let plugin = Box::leak(Box::new(Self { file, driver, registered, optimizer, profiler }));
        lock(&READY).push(plugin);
        Ok(plugin)
    }
}

impl Registered {
    /// Adds to the library that is loading. An error of `add` refuses that library.
    pub fn add(add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut loading = lock(&LOADING);
        let registered = loading
            .as_mut()
            .ok_or_else(|| invalid!("a plugin can register only while it loads"))?;
        if let Err(fault) = add(registered) {
            registered.fault.get_or_insert(fault);
        }
        Ok(())
    }

    pub fn define(&mut self, op: OpDef) -> Result<()> {
        let is_new = tensorflow::definition(&op.name).is_none() && self.op(&op.name).is_none();
        ensure!(is_new, "op {} is defined already", op.name);
        self.ops.push(op);
        Ok(())
    }

    pub fn op(&self, name: &str) -> Option<&OpDef> {
        self.ops.iter().find(|op| op.name == name)
    }

    /// Visits those of every plugin, for a query that does not say who asks.
    pub fn visit(visit: &mut dyn FnMut(&Self)) {
        lock(&READY).iter().for_each(|plugin| visit(&plugin.registered));
        lock(&LOADING).iter().for_each(visit);
    }
}
