//! The settings of an eager context. The defaults are TensorFlow's.

use alloc::{string::String, vec::Vec};

/// What to do when an op's input was made on another device. Tensors from the runtime are always
/// copied, since the model leaves no choice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlacementPolicy {
    /// Fail.
    Explicit,
    /// Copy it, and count it in [`Traffic::warnings`](super::Traffic::warnings).
    Warn,
    /// Copy it.
    #[default]
    Silent,
    /// Copy it if it is int32, and else fail.
    SilentForInt32,
}

/// Whether a handle keeps the copy that was sent to a remote device. It always keeps local ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mirroring {
    /// Send it again for each use.
    #[default]
    None,
    /// Keep it for as long as the handle lives.
    All,
}

/// What a [`Context`](super::Context) is made with.
#[derive(Clone, Debug, Default)]
pub struct ContextOptions {
    /// The devices to open, each by type (`GPU`), by type and number (`GPU:0`) or by full name, in
    /// either case. `None` opens all but those that open on demand. The CPU is always opened.
    pub visible_devices: Option<Vec<String>>,
    /// Whether `None` above opens those too, as a list of all devices needs.
    pub opens_on_demand_platforms: bool,
    /// Whether devices other than the CPU are offered builtin ops too.
    pub offers_builtins: bool,
    /// Whether the CPU takes the offered ops too, which only serves to show what the delegate costs.
    pub cpu_takes_builtins: bool,
    /// What to do with an input that is on another device.
    pub placement: PlacementPolicy,
    /// Whether copies on remote devices are kept.
    pub mirroring: Mirroring,
    /// Whether a launch may return before the device has finished.
    pub is_asynchronous: bool,
}
