//! Opens and names the devices of the registered factories.

use alloc::{format, string::String, sync::Arc, vec::Vec};

use flexlite_device::{Device, Factory, FactoryRegistry, Reach};
use flexlite_runtime::{Error, ErrorKind, Result};

use super::ContextOptions;

const NAME_PREFIX: &str = "/job:localhost/replica:0/task:0/device:";

/// A device's position in its [`DeviceManager`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceId(pub usize);

/// An open device.
pub struct ManagedDevice {
    /// Its full name, such as `/job:localhost/replica:0/task:0/device:CPU:0`.
    pub name: String,
    /// The factory that it came from.
    pub factory: Factory,
    /// Its driver.
    pub driver: Arc<dyn Device>,
    /// How far its memory is from the host's.
    pub reach: Reach,
}

impl ManagedDevice {
    /// Whether it is the host's own processor.
    pub fn is_cpu(&self) -> bool {
        self.factory.platform.device_type() == "CPU"
    }
}

/// The open devices, from the highest priority down.
pub struct DeviceManager(Vec<ManagedDevice>);

impl DeviceManager {
    /// Opens the visible devices. A platform none of whose devices could be visible is left alone.
    pub fn new(registry: &FactoryRegistry, options: &ContextOptions) -> Result<Self> {
        let (mut devices, visible) = (Vec::new(), options.visible_devices.as_deref());
        for factory in registry.factories() {
            let (platform, device_type) = (&factory.platform, factory.platform.device_type());
            let is_default = options.opens_on_demand_platforms || !platform.is_on_demand();
            let is_visible = |ordinal| {
                device_type == "CPU"
                    || visible.map_or(is_default, |all| {
                        all.iter().any(|given| names(given, device_type, ordinal))
                    })
            };
            let blame = |error: Error| error.within(format_args!("platform {}", platform.name()));
            let count = if is_visible(None) { platform.device_count().map_err(blame)? } else { 0 };
            for ordinal in (0..count).filter(|&ordinal| is_visible(Some(ordinal))) {
                let (name, driver) = (
                    format!("{NAME_PREFIX}{device_type}:{ordinal}"),
                    platform.open(ordinal).map_err(blame)?,
                );
                devices.push(ManagedDevice {
                    name,
                    factory: factory.clone(),
                    reach: driver.reach(),
                    driver,
                });
            }
        }
        let is_open = |given: &str| {
            let mut parts = devices
                .iter()
                .filter_map(|device| device.name[NAME_PREFIX.len()..].split_once(':'));
            parts.any(|(device_type, ordinal)| names(given, device_type, ordinal.parse().ok()))
        };
        if let Some(missing) = visible.into_iter().flatten().find(|given| !is_open(given)) {
            let types: Vec<_> =
                registry.factories().iter().map(|factory| factory.platform.device_type()).collect();
            let cause =
                format_args!("there is no device {missing}; the types are {}", types.join(", "));
            return Err(Error::new(ErrorKind::Usage, cause));
        }
        Ok(Self(devices))
    }

    /// The devices, from the highest priority down.
    pub fn iter(&self) -> impl Iterator<Item = (DeviceId, &ManagedDevice)> {
        self.0.iter().enumerate().map(|(position, device)| (DeviceId(position), device))
    }
}

impl core::ops::Index<DeviceId> for DeviceManager {
    type Output = ManagedDevice;

    fn index(&self, id: DeviceId) -> &ManagedDevice {
        &self.0[id.0]
    }
}

impl ContextOptions {
    /// Whether one of the [`visible_devices`](Self::visible_devices) is of this type.
    pub fn names_type(&self, device_type: &str) -> bool {
        self.visible_devices.iter().flatten().any(|given| names(given, device_type, None))
    }
}

/// Whether what a user gave names this device, or with no ordinal, any of this type.
fn names(given: &str, device_type: &str, ordinal: Option<usize>) -> bool {
    let given = given.strip_prefix(NAME_PREFIX).unwrap_or(given);
    let (given_type, number) =
        given.split_once(':').map_or((given, None), |(kind, number)| (kind, Some(number)));
    given_type.eq_ignore_ascii_case(device_type)
        && number.zip(ordinal).is_none_or(|(number, ordinal)| number.parse() == Ok(ordinal))
}
