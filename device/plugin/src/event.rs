//! A plugin's events and timers. A stream shares each until it has passed it.

use std::{any::Any, ptr, sync::Arc, time::Duration};

use flexlite_device::{Event, Stream, Timer};
use flexlite_plugin_abi as abi;
use flexlite_runtime::{Error, ErrorKind, Result, invalid};

use crate::memory::{Hardware, on};
use crate::stream::PluginStream;

pub struct PluginEvent(pub Arc<OwnedEvent>);

pub struct OwnedEvent {
    pub hardware: &'static Hardware,
    pub raw: abi::SP_Event,
}

// SAFETY: the ABI lets any thread use an event.
unsafe impl Send for OwnedEvent {}
// SAFETY: as above.
unsafe impl Sync for OwnedEvent {}

impl OwnedEvent {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the device and the event are the plugin's own.
        unsafe { on!(self.hardware, block_host_for_event(self.raw)) }
    }
}

impl Event for PluginEvent {
    fn wait(&self) -> Result<()> {
        self.0.wait()
    }

    fn has_passed(&self) -> Result<bool> {
        let OwnedEvent { hardware, raw } = *self.0;
        // SAFETY: the device and the event are the plugin's own.
        match hardware.driver.executor.get_event_status.map(|it| unsafe { it(hardware.raw(), raw) })
        {
            Some(abi::SE_EVENT_PENDING) => Ok(false),
            Some(abi::SE_EVENT_COMPLETE) => Ok(true),
            Some(abi::SE_EVENT_ERROR) => self.wait().and_then(|()| {
                Err(Error::new(ErrorKind::Io, "an event has failed").within(hardware.driver.file))
            }),
            _ => self.wait().map(|()| true),
        }
    }
}

impl Drop for OwnedEvent {
    fn drop(&mut self) {
        if let Some(destroy) = self.hardware.driver.executor.destroy_event {
            // SAFETY: the event is the plugin's own, and no stream refers to it any more.
            unsafe { destroy(self.hardware.raw(), self.raw) };
        }
    }
}

pub struct PluginTimer(pub Arc<OwnedTimer>);

pub struct OwnedTimer {
    pub hardware: &'static Hardware,
    pub raw: abi::SP_Timer,
    pub read: unsafe extern "C" fn(abi::SP_Timer) -> u64,
}

// SAFETY: the ABI lets any thread use a timer.
unsafe impl Send for OwnedTimer {}
// SAFETY: as above.
unsafe impl Sync for OwnedTimer {}

impl Timer for PluginTimer {
    fn stop(self: Box<Self>, stream: &mut dyn Stream) -> Result<Duration> {
        let OwnedTimer { hardware, raw, read } = *self.0;
        let stream = (stream as &mut dyn Any).downcast_mut::<PluginStream>();
        let stream = stream.filter(|stream| ptr::eq(stream.hardware, hardware));
        let stream = stream.ok_or_else(|| invalid!("a timer was stopped on another device"))?;
        stream.hold_other(&self.0);
        // SAFETY: the stream and the timer are this device's.
        unsafe {
            on!(hardware, stop_timer(stream.raw, raw))?;
            stream.synchronize().map(|()| Duration::from_nanos(read(raw)))
        }
    }
}

impl Drop for OwnedTimer {
    fn drop(&mut self) {
        if let Some(destroy) = self.hardware.driver.executor.destroy_timer {
            // SAFETY: the timer is the plugin's own, and no stream refers to it any more.
            unsafe { destroy(self.hardware.raw(), self.raw) };
        }
    }
}
