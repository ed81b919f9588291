//! The platforms that an eager context makes its devices from.

use alloc::{sync::Arc, vec::Vec};
use core::cmp::Reverse;

use flexlite_runtime::{Error, ErrorKind, Result};

use crate::Platform;

/// A platform, and how much its devices are preferred.
#[derive(Clone)]
pub struct Factory {
    /// The platform.
    pub platform: Arc<dyn Platform>,
    /// An op goes to the device of the highest priority that has a kernel for it.
    pub priority: i32,
}

impl Factory {
    /// The CPU's priority, as in TensorFlow.
    pub const CPU_PRIORITY: i32 = 60;
    /// A plugin's priority, as in TensorFlow.
    pub const PLUGIN_PRIORITY: i32 = 220;
}

/// Factories with distinct platform names and device types.
#[derive(Clone, Default)]
pub struct FactoryRegistry(Vec<Factory>);

impl FactoryRegistry {
    /// Adds a factory, or leaves the registry as it was. It takes over the device type of an
    /// on-demand platform of lower priority, as a plugin of type `GPU` does in TensorFlow.
    pub fn register(&mut self, factory: Factory) -> Result<()> {
        let (name, device_type) = (factory.platform.name(), factory.platform.device_type());
        let refuse = |cause| {
            Err(Error::new(ErrorKind::Usage, cause).within(format_args!("platform {name}")))
        };
        let is_capital = |letter: char| letter.is_ascii_uppercase();
        if !(device_type.starts_with(is_capital)
            && device_type.chars().all(|letter| is_capital(letter) || letter == '_'))
        {
            return refuse(format_args!(
                "device type {device_type:?} is not capital letters and underscores"
            ));
        }
        let gives_way = |other: &Factory| {
            other.platform.is_on_demand()
                && other.platform.device_type() == device_type
                && other.priority < factory.priority
        };
        for other in self.0.iter().filter(|other| !gives_way(other)).map(|other| &other.platform) {
            if other.name() == name {
                return refuse(format_args!("it is registered already"));
            }
            if other.device_type() == device_type {
                return refuse(format_args!(
                    "device type {device_type} belongs to platform {}",
                    other.name()
                ));
            }
        }
        self.0.retain(|other| !gives_way(other));
        self.0.push(factory);
        flexlite_runtime::sort::by_key(&mut self.0, |factory| Reverse(factory.priority));
        Ok(())
    }

    /// The factories, from the highest priority down.
    pub fn factories(&self) -> &[Factory] {
        &self.0
    }
}
