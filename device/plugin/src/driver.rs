//! A plugin's platform, as `SE_InitPlugin` describes it.

use std::sync::Mutex;

use flexlite_device::allocator::Strategy;
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Result, ensure};

use crate::status::{Shared, Status, Text, call, required, shared};
use crate::{lock, memory::Hardware};

type Entry = unsafe extern "C" fn(*mut abi::SE_PlatformRegistrationParams, *mut abi::TF_Status);

/// More than any machine has.
const MOST_DEVICES: i32 = 1024;

pub struct Driver {
    pub file: &'static str,
    pub name: String,
    pub device_type: String,
    pub strategy: Strategy,
    pub grows: bool,
    pub executor: abi::SP_StreamExecutor,
    pub timers: abi::SP_TimerFns,
    fns: abi::SP_PlatformFns,
    params: abi::SE_PlatformRegistrationParams,
    /// What the plugin has created, to hand back if it is refused.
    made_device_fns: Option<Shared<abi::SP_DeviceFns>>,
    made_executor: Option<Shared<abi::SP_StreamExecutor>>,
    made_timers: Option<Shared<abi::SP_TimerFns>>,
    /// A device is created once, as in TensorFlow, so that all its users share its memory.
    open: Mutex<Vec<&'static Hardware>>,
}

// SAFETY: the ABI lets any thread call a plugin, and the pointers are only handed back to it.
unsafe impl Send for Driver {}
// SAFETY: as above.
unsafe impl Sync for Driver {}

impl Driver {
    pub fn start(entry: Entry, file: &'static str) -> Result<Self> {
        let platform = shared!(SP_Platform to force_memory_growth);
        let fns = shared!(SP_PlatformFns to destroy_timer_fns);
        let [major, minor, patch] = abi::VERSION;
        let params = shared!(
            SE_PlatformRegistrationParams to destroy_platform_fns,
            major_version: major, minor_version: minor, patch_version: patch,
            platform: platform.raw(), platform_fns: fns.raw()
        );
        // SAFETY: the structs are as the ABI describes them.
        Status::of(|status| unsafe { entry(params.raw(), status) })?;
        let (stated, params) = (platform.read("SP_Platform")?, params.read("the parameters")?);
        // SAFETY: the platform's strings last as long as it does.
        let [name, device_type] = unsafe { [Text::new(stated.name), Text::new(stated.type_)] };
        let mut driver = Self {
            file,
            name: name.get().into(),
            device_type: device_type.get().into(),
            strategy: if stated.use_bfc_allocator != 0 {
                Strategy::BestFit
            } else {
                Strategy::Simple
            },
            grows: stated.force_memory_growth != 0,
            executor: Default::default(),
            timers: Default::default(),
            fns: fns.read("SP_PlatformFns")?,
            params: abi::SE_PlatformRegistrationParams {
                platform: platform.raw(),
                platform_fns: fns.raw(),
                ..params
            },
            made_device_fns: None,
            made_executor: None,
            made_timers: None,
            open: Mutex::default(),
        };
        ensure!(!driver.name.is_empty(), "the platform has no name");
        required(driver.fns.get_device_count, "get_device_count")?;
        required(driver.fns.create_device, "create_device")?;
        driver.create_tables()?;
        Ok(driver)
    }

    fn create_tables(&mut self) -> Result<()> {
        let platform = self.params.platform;
        if self.fns.create_device_fns.is_some() {
            let table = shared!(SP_DeviceFns to get_gflops);
            let params = shared!(SE_CreateDeviceFnsParams to device_fns, device_fns: table.raw());
            // SAFETY: the structs are as the ABI describes them.
            unsafe { call!(self.fns, create_device_fns(platform, params.raw())) }?;
            self.made_device_fns = Some(table);
        }
        let table = shared!(SP_StreamExecutor to host_callback);
        let params =
            shared!(SE_CreateStreamExecutorParams to stream_executor, stream_executor: table.raw());
        // SAFETY: as above.
        unsafe { call!(self.fns, create_stream_executor(platform, params.raw())) }?;
        self.executor = self.made_executor.insert(table).read("SP_StreamExecutor")?;
        macro_rules! require {
            ($($name:ident)*) => { $(required(self.executor.$name, stringify!($name))?;)* };
        }
        require!(allocate deallocate create_stream destroy_stream memcpy_htod memcpy_dtoh);
        require!(create_event destroy_event record_event block_host_for_event);

        let table = shared!(SP_TimerFns to nanoseconds);
        // SAFETY: as above. A platform need have no clock, so a failure only leaves it without.
        if unsafe { call!(self.fns, create_timer_fns(platform, table.raw())) }.is_ok() {
            self.timers = self.made_timers.insert(table).read("SP_TimerFns")?;
        }
        Ok(())
    }

    pub fn device_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: the platform is the plugin's own.
        unsafe { call!(self.fns, get_device_count(self.params.platform, &raw mut count)) }
            .map_err(|error| error.within(self.file))?;
        ensure!((0..=MOST_DEVICES).contains(&count), "{}: it has {count} devices", self.file);
        Ok(count as usize)
    }

    pub fn open(&'static self, ordinal: usize) -> Result<&'static Hardware> {
        let mut open = lock(&self.open);
        if let Some(hardware) = open.iter().find(|hardware| hardware.ordinal == ordinal) {
            return Ok(hardware);
        }
        let device = shared!(SP_Device to pci_bus_id, ordinal: ordinal as i32);
        let params =
            shared!(SE_CreateDeviceParams to device, ordinal: ordinal as i32, device: device.raw());
        // SAFETY: the structs are as the ABI describes them.
        let created = unsafe { call!(self.fns, create_device(self.params.platform, params.raw())) };
        let hardware = created.and_then(|()| Hardware::new(self, device, ordinal));
        let hardware = Box::leak(Box::new(hardware.map_err(|error| error.within(self.file))?));
        open.push(hardware);
        Ok(hardware)
    }
}

/// Only the driver of a plugin that is refused is ever dropped.
impl Drop for Driver {
    fn drop(&mut self) {
        let (fns, platform) = (self.fns, self.params.platform);
        // SAFETY: each is handed what the plugin made, once, in the reverse order of making.
        unsafe {
            if let (Some(destroy), Some(made)) = (fns.destroy_timer_fns, &self.made_timers) {
                destroy(platform, made.raw());
            }
            if let (Some(destroy), Some(made)) = (fns.destroy_stream_executor, &self.made_executor)
            {
                destroy(platform, made.raw());
            }
            if let (Some(destroy), Some(made)) = (fns.destroy_device_fns, &self.made_device_fns) {
                destroy(platform, made.raw());
            }
            if let Some(destroy) = self.params.destroy_platform_fns {
                destroy(self.params.platform_fns);
            }
            if let Some(destroy) = self.params.destroy_platform {
                destroy(platform);
            }
        }
    }
}
