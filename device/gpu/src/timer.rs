//! Times work by the GPU's own clock.

use std::sync::Arc;
use std::time::Duration;

use flexlite_device::{Stream, Timer};
use flexlite_runtime::Result;
use wgpu::BufferUsages as Usage;

use crate::buffer::{self, Readback};
use crate::gpu::Gpu;

pub struct Stopwatch {
    gpu: Arc<Gpu>,
    /// The start and the end.
    stamps: wgpu::QuerySet,
}

impl Stopwatch {
    /// `None` if the GPU has no clock.
    pub fn start(gpu: &Arc<Gpu>) -> Result<Option<Self>> {
        if !gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Ok(None);
        }
        gpu.guarded(|| {
            let set =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
            let timer = Self { gpu: gpu.clone(), stamps: gpu.device.create_query_set(&set) };
            gpu.submit("timer", |encoder| timer.stamp(encoder, 0));
            Ok(Some(timer))
        })
    }

    fn stamp(&self, encoder: &mut wgpu::CommandEncoder, index: u32) {
        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
            query_set: &self.stamps,
            beginning_of_pass_write_index: None,
            end_of_pass_write_index: Some(index),
        });
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
    }
}

impl Timer for Stopwatch {
    fn stop(self: Box<Self>, _: &mut dyn Stream) -> Result<Duration> {
        let (gpu, mut ticks) = (&self.gpu, [0u64; 2]);
        gpu.guarded(|| {
            let resolved = buffer::create(&gpu.device, 16, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
            let readback = gpu.submit("timer", |encoder| {
                self.stamp(encoder, 1);
                encoder.resolve_query_set(&self.stamps, 0..2, &resolved, 0);
                Readback::record(gpu, encoder, &resolved)
            });
            readback.read(gpu, bytemuck::bytes_of_mut(&mut ticks))
        })?;
        let period = f64::from(gpu.queue.get_timestamp_period());
        Ok(Duration::from_nanos((ticks[1].saturating_sub(ticks[0]) as f64 * period) as u64))
    }
}
