//! A plugin's graph optimizer.

use std::{ffi::c_void, sync::Mutex};

use flexlite_device::tensorflow::proto::{GraphDef, Message};
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Budget, Graph, Result, ensure, invalid};

use crate::status::{Status, Text, required, shared};
use crate::{api::Buffer, device::PluginDevice, graph_def::Item, lock};

type Entry = unsafe extern "C" fn(*mut abi::TP_OptimizerRegistrationParams, *mut abi::TF_Status);

pub struct Optimizer {
    pub device_type: String,
    file: &'static str,
    /// Behind a lock, since real ones keep their working state in globals.
    fns: Mutex<abi::TP_Optimizer>,
}

// SAFETY: the ABI lets any thread call an optimizer, and the host never follows its `ext`.
unsafe impl Send for Optimizer {}
// SAFETY: as above.
unsafe impl Sync for Optimizer {}

impl Optimizer {
    pub fn start(entry: Entry, file: &'static str) -> Result<Self> {
        let fns = shared!(TP_Optimizer to destroy_func);
        let configs = shared!(TP_OptimizerConfigs to scoped_allocator_optimization);
        let [major, minor, patch] = abi::VERSION;
        let params = shared!(
            TP_OptimizerRegistrationParams to optimizer,
            major_version: major, minor_version: minor, patch_version: patch,
            optimizer_configs: configs.raw(), optimizer: fns.raw()
        );
        // SAFETY: the structs are as the ABI describes them.
        Status::of(|status| unsafe { entry(params.raw(), status) })?;
        // SAFETY: the plugin's string outlasts its entry point.
        let device_type = unsafe { Text::new(params.read("the parameters")?.device_type) };
        ensure!(!device_type.get().is_empty(), "the optimizer has no device type");
        let fns = fns.read("TP_Optimizer")?;
        required(fns.optimize_func, "optimize_func")?;
        Ok(Self { device_type: device_type.get().into(), file, fns: Mutex::new(fns) })
    }

    /// Has it rewrite a graph of TensorFlow ops, and checks the result.
    pub fn optimize(&self, graph: Graph, device: &PluginDevice, budget: &Budget) -> Result<Graph> {
        let item = Item::new(graph, &device.name, budget)?;
        let blame =
            |error: flexlite_runtime::Error| error.within("its optimizer").within(self.file);
        let optimized = self.call(&item).map_err(blame)?;
        let graph = item.read_back(&optimized, device, budget);
        graph.map_err(|error| blame(error.within("it gave a malformed graph")))
    }

    fn call(&self, item: &Item) -> Result<GraphDef> {
        let (given, mut result) = (Buffer::of(&item.definition), Buffer::default());
        let fns = lock(&self.fns);
        let optimize = required(fns.optimize_func, "optimize_func")?;
        // SAFETY: the state is the optimizer's own, and the buffers and the item outlive the call.
        unsafe {
            let state: *mut c_void = fns.create_func.map(|create| create()).unwrap_or_default();
            let item = std::ptr::from_ref(item).cast();
            let outcome =
                Status::of(|status| optimize(state, &given.0, item, &mut result.0, status));
            let outcome = outcome.and_then(|()| {
                ensure!(!result.bytes().is_empty(), "it gave no graph");
                GraphDef::decode(result.bytes())
                    .map_err(|it| invalid!("it gave a malformed graph: {it}"))
            });
            // One that has nothing to change may hand back the bytes that it was given.
            if result.0.data == given.0.data {
                result.0.data_deallocator = None;
            }
            drop(result);
            fns.destroy_func.into_iter().for_each(|destroy| destroy(state));
            outcome
        }
    }
}
