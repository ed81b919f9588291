//! Where tensors change device.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::sync::atomic::Ordering::Relaxed;

use flexlite_device::{DeviceTensor, Reach, Stream};
use flexlite_runtime::{AtomicUsize, ElementType, Pool, Result, Tensor};
use smallvec::SmallVec;

use super::{DeviceId, DeviceManager, Mirroring};

/// A tensor with at most one copy on the host and one on each device. Clones share the copies.
#[derive(Clone)]
pub struct Handle {
    /// The device that computed it; none if the runtime or the caller gave it.
    pub(super) maker: Option<DeviceId>,
    host: Option<Tensor>,
    mirrors: SmallVec<[(DeviceId, DeviceTensor); 1]>,
}

impl From<Tensor> for Handle {
    fn from(tensor: Tensor) -> Self {
        Self { maker: None, host: Some(tensor), mirrors: SmallVec::new() }
    }
}

impl Handle {
    /// A result, which stays where it was made.
    pub(super) fn made_by(device: DeviceId, tensor: DeviceTensor) -> Self {
        match tensor {
            DeviceTensor::Host(tensor) => Self { maker: Some(device), ..tensor.into() },
            own => Self { maker: Some(device), host: None, mirrors: [(device, own)].into() },
        }
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        match (&self.host, self.mirrors.first()) {
            (Some(tensor), _) | (_, Some((_, DeviceTensor::Host(tensor)))) => tensor.element(),
            (_, Some((_, DeviceTensor::Own { element, .. }))) => *element,
            (None, None) => unreachable!("a handle always has a copy somewhere"),
        }
    }

    /// The sizes of its axes.
    pub fn shape(&self) -> &[usize] {
        match (&self.host, self.mirrors.first()) {
            (Some(tensor), _) | (_, Some((_, DeviceTensor::Host(tensor)))) => tensor.shape(),
            (_, Some((_, DeviceTensor::Own { shape, .. }))) => shape,
            (None, None) => unreachable!("a handle always has a copy somewhere"),
        }
    }

    /// The device that computed it; none if the runtime or the caller gave it.
    pub fn maker(&self) -> Option<DeviceId> {
        self.maker
    }

    /// Its copy in a device's own memory.
    pub(super) fn mirror(&self, device: DeviceId) -> Option<&DeviceTensor> {
        self.mirrors.iter().find(|(owner, _)| *owner == device).map(|(_, mirror)| mirror)
    }

    /// Whether it is of a type that never leaves the host.
    pub(super) fn stays_on_host(&self) -> bool {
        matches!(self.element(), ElementType::String | ElementType::Variant | ElementType::Resource)
    }

    /// Takes the host copy of a result, from a handle that is about to be dropped.
    pub fn take_spent(&mut self) -> Option<Tensor> {
        self.host.take().filter(|_| self.maker.is_some())
    }

    /// Drops the handle, and gives its host copy back for reuse.
    pub fn recycle(self, pool: &mut Pool) {
        self.host.into_iter().for_each(|tensor| pool.recycle(tensor));
    }
}

/// What has crossed between devices since the context was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Bytes copied from the host to devices.
    pub to_device: usize,
    /// Bytes copied from devices to the host.
    pub to_host: usize,
    /// Tensors copied directly between devices.
    pub peer_copies: usize,
    /// Inputs that [`PlacementPolicy::Warn`](super::PlacementPolicy::Warn) found on another device.
    pub warnings: usize,
}

/// One interpreter's streams, by device, each made on first use.
#[derive(Default)]
pub(super) struct Streams(Vec<Option<Box<dyn Stream>>>);

impl Streams {
    pub fn of(&mut self, id: DeviceId, devices: &DeviceManager) -> Result<&mut dyn Stream> {
        if self.0.len() <= id.0 {
            self.0.resize_with(id.0 + 1, || None);
        }
        Ok(match &mut self.0[id.0] {
            Some(stream) => &mut **stream,
            none => &mut **none.insert(devices[id].driver.create_stream()?),
        })
    }
}

pub(super) struct Rendezvous {
    devices: Arc<DeviceManager>,
    mirroring: Mirroring,
    to_device: AtomicUsize,
    to_host: AtomicUsize,
    peer_copies: AtomicUsize,
    pub warnings: AtomicUsize,
}

impl Rendezvous {
    pub fn new(devices: Arc<DeviceManager>, mirroring: Mirroring) -> Self {
        let [to_device, to_host, peer_copies, warnings] = Default::default();
        Self { devices, mirroring, to_device, to_host, peer_copies, warnings }
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            to_device: self.to_device.load(Relaxed),
            to_host: self.to_host.load(Relaxed),
            peer_copies: self.peer_copies.load(Relaxed),
            warnings: self.warnings.load(Relaxed),
        }
    }

    /// The handle's tensor on the host, fetched on first use.
    pub fn on_host(
        &self,
        handle: &mut Handle,
        streams: &mut Streams,
        pool: &mut Pool,
    ) -> Result<Tensor> {
        if let Some(tensor) = &handle.host {
            return Ok(tensor.clone());
        }
        let (owner, own) = &handle.mirrors[0];
        let tensor = streams.of(*owner, &self.devices)?.copy_to_host(own, pool)?;
        self.to_host.fetch_add(tensor.bytes().len(), Relaxed);
        Ok(handle.host.insert(tensor).clone())
    }

    /// The handle's tensor where this device, on which it has no mirror, can compute on it.
    pub fn on_device(
        &self,
        id: DeviceId,
        handle: &mut Handle,
        streams: &mut Streams,
        pool: &mut Pool,
    ) -> Result<DeviceTensor> {
        let reach = self.devices[id].reach;
        if reach == Reach::Host || handle.stays_on_host() {
            return self.on_host(handle, streams, pool).map(DeviceTensor::Host);
        }
        let copy = match self.copy_from_peer(id, handle, streams)? {
            Some(copy) => copy,
            None => {
                let tensor = self.on_host(handle, streams, pool)?;
                self.to_device.fetch_add(tensor.bytes().len(), Relaxed);
                streams.of(id, &self.devices)?.copy_to_device(&tensor)?
            }
        };
        if reach == Reach::Local || self.mirroring == Mirroring::All {
            handle.mirrors.push((id, copy.clone()));
        }
        Ok(copy)
    }

    fn copy_from_peer(
        &self,
        id: DeviceId,
        handle: &Handle,
        streams: &mut Streams,
    ) -> Result<Option<DeviceTensor>> {
        let platform = |id| &self.devices[id].factory.platform;
        let Some((peer, tensor)) =
            handle.mirrors.iter().find(|(owner, _)| Arc::ptr_eq(platform(*owner), platform(id)))
        else {
            return Ok(None);
        };
        let ready = streams.of(*peer, &self.devices)?.record_event()?;
        let copy = streams.of(id, &self.devices)?.copy_from_peer(tensor, &*ready)?;
        self.peer_copies.fetch_add(copy.is_some().into(), Relaxed);
        Ok(copy)
    }
}
