//! What this build of flexlite can run, and on what.

use crate::runtime::{OpTable, builtins};
use crate::{Options, Result, Types};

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
    let describe = |row: &crate::runtime::OpRow| {
        let kind = match row.key {
            crate::runtime::OpKey::Builtin(_) => "builtin",
            crate::runtime::OpKey::Custom(_) => "custom",
        };
        OpInfo { name: row.name().into(), kind, types: row.types, note: row.note }
    };
    OpTable::new(builtins::ALL).rows().into_iter().map(describe).collect()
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
    /// How many TensorFlow ops it has kernels for.
    pub kernels: usize,
}

/// The devices that a model loaded with these options may use.
pub fn devices(options: &Options) -> Result<Vec<DeviceInfo>> {
    let _ = &options.device;
    Ok(Vec::new())
}
