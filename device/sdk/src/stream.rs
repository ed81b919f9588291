//! A driver's stream, with copies to and from addresses.

use std::sync::{Arc, Mutex};

use flexlite_device::{Device, DeviceTensor, Stream};
use flexlite_runtime::{Budget, ElementType, Result, Session, Tensor, ensure};

use crate::lock;
use crate::memory::{AddressSpace, Window};

pub struct Queue {
    /// Its device's.
    pub ordinal: usize,
    pub driver: Arc<dyn Device>,
    pub stream: Box<dyn Stream>,
    pub session: Session,
    /// Tells it from every other queue, also from one that has its place later.
    pub identity: Arc<()>,
    space: Arc<Mutex<AddressSpace>>,
}

impl Queue {
    pub fn new(
        ordinal: usize,
        driver: &Arc<dyn Device>,
        space: &Arc<Mutex<AddressSpace>>,
    ) -> Result<Self> {
        Ok(Self {
            ordinal,
            driver: driver.clone(),
            stream: driver.create_stream()?,
            session: Session::new(Budget::default()),
            identity: Arc::default(),
            space: space.clone(),
        })
    }

    pub fn upload(&mut self, address: usize, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            let budget = self.session.pool.budget();
            let tensor = Tensor::from_bytes(ElementType::U8, &[bytes.len()], bytes, budget)?;
            let copy = self.stream.copy_to_device(&tensor)?;
            self.space_with(address, bytes.len())?.write(address, copy.into());
        }
        Ok(())
    }

    pub fn fill(&mut self, address: usize, len: usize, pattern: [u8; 4]) -> Result<()> {
        let mut bytes = self.session.pool.take(ElementType::U8, &[len])?;
        bytes
            .bytes_mut()?
            .chunks_mut(4)
            .for_each(|word| word.copy_from_slice(&pattern[..word.len()]));
        self.upload(address, bytes.bytes())
    }

    /// A tensor of any type that has these bytes. Those that were never written are zeros.
    pub fn download(&mut self, address: usize, len: usize) -> Result<Tensor> {
        let windows = self.windows(address, len)?;
        if let Some(tensor) = only(&windows, len) {
            return self.fetch(tensor);
        }
        let mut bytes = self.session.pool.zeros(ElementType::U8, &[len])?;
        for (at, Window { tensor, skipped, len }) in windows {
            let part = self.fetch(&tensor)?;
            bytes.bytes_mut()?[at - address..][..len]
                .copy_from_slice(&part.bytes()[skipped..][..len]);
        }
        Ok(bytes)
    }

    /// Tensors never change, so both places can have the same one.
    pub fn copy_within(&mut self, to: usize, from: usize, len: usize) -> Result<()> {
        let windows = self.windows(from, len)?;
        let mut space = self.space_with(to, len)?;
        windows.into_iter().for_each(|(at, window)| space.write(to + (at - from), window));
        Ok(())
    }

    /// The tensor at an address, as a kernel's input.
    pub fn input(
        &mut self,
        address: usize,
        element: ElementType,
        shape: &[usize],
    ) -> Result<DeviceTensor> {
        let len = element.bytes_for(shape.iter().product()) as usize;
        let windows = self.windows(address, len)?;
        // Nothing that is made here is kept, since other streams would not know to wait for it.
        match only(&windows, len) {
            Some(it) if it.element() == element && it.shape() == shape => Ok(it.clone()),
            Some(it) => self.stream.reinterpret(it, element, shape, &mut self.session.pool),
            None => {
                let bytes = self.download(address, len)?;
                let budget = self.session.pool.budget();
                self.stream.copy_to_device(&Tensor::from_bytes(
                    element,
                    shape,
                    bytes.bytes(),
                    budget,
                )?)
            }
        }
    }

    /// Puts a kernel's output at the address that the host has just allocated for it.
    pub fn output(&mut self, address: usize, tensor: DeviceTensor) -> Result<()> {
        let window = Window::from(match tensor {
            DeviceTensor::Host(tensor) => self.stream.copy_to_device(&tensor)?,
            own => own,
        });
        if window.len > 0 {
            let mut space = self.space_with(address, window.len)?;
            // Whatever was there belongs to tensors that the host has freed.
            space.forget(address, window.len);
            space.write(address, window);
        }
        Ok(())
    }

    pub fn fetch(&mut self, tensor: &DeviceTensor) -> Result<Tensor> {
        let copy = self.stream.copy_to_host(tensor, &mut self.session.pool)?;
        let is_alike = copy.element() == tensor.element() && copy.shape() == tensor.shape();
        ensure!(is_alike, "the driver copied {}{:?} as {copy}", tensor.element(), tensor.shape());
        Ok(copy)
    }

    fn windows(&self, address: usize, len: usize) -> Result<Vec<(usize, Window)>> {
        Ok(if len == 0 { Vec::new() } else { self.space_with(address, len)?.read(address, len) })
    }

    /// The address space, if these bytes are this device's.
    fn space_with(
        &self,
        address: usize,
        len: usize,
    ) -> Result<std::sync::MutexGuard<'_, AddressSpace>> {
        let space = lock(&self.space);
        let owner = space.owner(address, len)?;
        ensure!(owner == self.ordinal, "{address:#x} is on device {owner}, not {}", self.ordinal);
        Ok(space)
    }
}

/// The tensor that is exactly what was read, as is usual.
fn only(windows: &[(usize, Window)], len: usize) -> Option<&DeviceTensor> {
    match windows {
        [(_, window)] if window.len == len && window.is_whole() => Some(&window.tensor),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use flexlite_device::{CpuPlatform, KernelRegistry};

    use crate::{Plugin, lock};

    /// Whatever the host does with addresses, on two devices, they act like an array of bytes.
    #[test]
    fn addresses_act_like_memory() {
        const LEN: usize = 64;
        let plugin = Plugin::new(CpuPlatform(KernelRegistry(&[])));
        let units = [0, 1].map(|ordinal| plugin.unit(ordinal).unwrap());
        let starts = [0, 1].map(|ordinal| lock(&plugin.space).allocate(ordinal, 64, 100).unwrap());
        let mut expected = [[0u8; LEN]; 2];
        for unit in 0..2 {
            lock(&units[unit].own_queue).upload(starts[unit], &expected[unit]).unwrap();
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let len = random.usize(..=LEN / 2);
            let [(a, to), (b, from)] =
                [(); 2].map(|()| (random.usize(..2), random.usize(..=LEN - len)));
            let queue = &units[b].own_queue;
            let bytes = match random.bool() {
                true => expected[b][from..][..len].to_vec(),
                false => Vec::from_iter((0..len).map(|_| random.u8(..))),
            };
            if bytes == expected[b][from..][..len] {
                plugin.copy(queue, starts[a] + to, starts[b] + from, len).unwrap();
            } else {
                lock(&units[a].own_queue).upload(starts[a] + to, &bytes).unwrap();
            }
            expected[a][to..][..len].copy_from_slice(&bytes);
            let read = lock(queue).download(starts[b] + from, len).unwrap();
            assert_eq!(read.bytes(), &expected[b][from..][..len]);
        }

        let mut queue = lock(&units[0].own_queue);
        assert!(
            queue.download(starts[0] + 1, LEN).is_err() && queue.download(starts[1], 1).is_err()
        );
        assert_eq!(lock(&plugin.space).allocate(0, 37, 100), None);
        lock(&plugin.space).free(starts[0]);
        assert!(queue.download(starts[0], 1).is_err());
        assert!(lock(&plugin.space).read(starts[0], LEN).is_empty());
    }
}
