//! What this build of flexlite can run, and on what.

use crate::delegate::{self, eager::Context, eager::ManagedDevice};
use crate::device::Description;
#[cfg(all(feature = "plugins", target_os = "linux"))]
pub use crate::plugins::{PluginInfo, plugins};
use crate::runtime::{OpKey, OpTable, Types, builtins};
use crate::{Options, Result};

/// An op that flexlite runs.
#[derive(Clone, Debug)]
pub struct OpInfo {
    /// Its name in models, such as `CONV_2D` or `FlexErf`.
    pub name: String,
    /// `builtin`, `custom` or `flex`.
    pub kind: &'static str,
    /// The types that its main operand may have.
    pub types: Types,
    /// What else a user should know.
    pub note: &'static str,
}

/// Every op that flexlite runs.
pub fn ops() -> Vec<OpInfo> {
    let own = OpTable::new(builtins::ALL).rows().map(|row| {
        let kind = if matches!(row.key, OpKey::Builtin(_)) { "builtin" } else { "custom" };
        OpInfo { name: row.name().into(), kind, types: row.types, note: row.note }
    });
    let flex = delegate::ops::ALL.rows().filter(|_| cfg!(feature = "flex")).map(|row| {
        let name = format!("{}{}", delegate::PREFIX, row.name);
        OpInfo { name, kind: "flex", types: row.types, note: row.note }
    });
    let mut ops: Vec<_> = own.chain(flex).collect();
    flexlite_runtime::sort::by(&mut ops, |a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
    ops
}

/// A device of the eager context.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// Its full name, such as `/job:localhost/replica:0/task:0/device:CPU:0`.
    pub name: String,
    /// Its type, such as `CPU`.
    pub device_type: String,
    /// The platform that drives it.
    pub platform: String,
    /// Ops go to the device of the highest priority that has a kernel for them.
    pub priority: i32,
    /// How many kernels it has for TensorFlow's ops.
    pub kernels: usize,
    /// The library that its driver was loaded from.
    pub file: Option<String>,
    /// What its driver tells of it.
    pub description: Description,
}

/// The devices that a model loaded with these options may use, or may be asked to use.
pub fn devices(options: &Options) -> Result<Vec<DeviceInfo>> {
    let mut options = options.clone();
    options.context.opens_on_demand_platforms = true;
    Ok(describe_devices(options.delegate()?.prepare()?))
}

pub(crate) fn describe_devices(context: &Context) -> Vec<DeviceInfo> {
    let describe = |ManagedDevice { name, factory, driver, .. }: &ManagedDevice| {
        let description = driver.describe();
        DeviceInfo {
            name: name.clone(),
            device_type: factory.platform.device_type().into(),
            platform: factory.platform.name().into(),
            priority: factory.priority,
            kernels: description.kernels.unwrap_or_else(|| driver.ops().len()),
            file: factory.platform.file().map(Into::into),
            description,
        }
    };
    context.devices().iter().map(|(_, device)| describe(device)).collect()
}
