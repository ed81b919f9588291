//! A stage that is ready to submit: its pipelines, and a buffer for each of its values.

use std::collections::BTreeMap;
use std::sync::Arc;

use flexlite_runtime::{Budget, Fault, Graph, Result, TensorId};

use crate::buffer::Buffer;
use crate::dispatch::{Dispatch, Value};
use crate::flow::Flow;
use crate::gpu::{Gpu, Pipeline};
use crate::source::{Source, WORKGROUP};
use crate::weights::Weights;

/// Every Vulkan device takes this many workgroups along an axis.
const MOST_WORKGROUPS: u32 = 65535;

/// A pipeline with its uniforms.
pub struct Call {
    pipeline: Pipeline,
    uniforms: Arc<Buffer>,
    workgroups: u32,
    pub name: &'static str,
    pub step: usize,
    fault: Option<&'static str>,
}

impl Call {
    pub fn new(gpu: &Arc<Gpu>, from: &Dispatch, source: &Source, budget: &Budget) -> Result<Self> {
        Ok(Self {
            pipeline: gpu.pipeline(source)?,
            uniforms: Buffer::upload(gpu, bytemuck::cast_slice(&source.uniforms), budget)?,
            workgroups: from.threads.div_ceil(WORKGROUP),
            name: from.name,
            step: from.step,
            fault: from.fault,
        })
    }

    pub fn bind(&self, gpu: &Gpu, buffers: &[Arc<Buffer>]) -> wgpu::BindGroup {
        let buffers = [&self.uniforms].into_iter().chain(buffers);
        let entries = Vec::from_iter(buffers.zip(0..).map(|(buffer, binding)| {
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        }));
        let (layout, entries) = (&self.pipeline.layout, &entries);
        gpu.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    }

    pub fn record(&self, pass: &mut wgpu::ComputePass, group: &wgpu::BindGroup) {
        let rows = self.workgroups.div_ceil(MOST_WORKGROUPS).max(1);
        pass.set_pipeline(&self.pipeline.code);
        pass.set_bind_group(0, group, &[]);
        pass.dispatch_workgroups(self.workgroups.div_ceil(rows), rows, 1);
    }
}

#[derive(Clone)]
enum Binding {
    Fixed(Arc<Buffer>),
    Given(TensorId),
    /// By its position among what the stage writes.
    Output(usize),
}

impl Binding {
    fn fixed(&self) -> Option<Arc<Buffer>> {
        if let Self::Fixed(buffer) = self { Some(buffer.clone()) } else { None }
    }
}

pub struct Program {
    /// Each with what it binds, and with its bind group if that never changes.
    calls: Vec<(Call, Vec<Binding>, Option<wgpu::BindGroup>)>,
    /// Holds values between its calls. Other programs of the same task may use these too.
    pub scratch: Vec<Arc<Buffer>>,
    /// Where a call that fails leaves a flag, its step and the value to blame.
    pub status: Option<Arc<Buffer>>,
}

impl Program {
    /// `spare` is scratch that exists already.
    pub fn new(
        gpu: &Arc<Gpu>,
        (graph, weights): (&Graph, &mut Weights),
        flow: &Flow,
        mut spare: Vec<Arc<Buffer>>,
        budget: &Budget,
    ) -> Result<Self> {
        let can_fail = flow.dispatches.iter().any(|dispatch| dispatch.fault.is_some());
        let status = can_fail.then(|| Buffer::new(gpu, 12, budget)).transpose()?;
        let mut program = Self { calls: Vec::new(), scratch: Vec::new(), status };
        let mut last_users = BTreeMap::new();
        for (position, dispatch) in flow.dispatches.iter().enumerate() {
            let used = dispatch.reads().cloned().chain([Value::Computed(dispatch.output)]);
            last_users.extend(used.map(|value| (value, position)));
        }
        let outputs = flow.outputs.iter().enumerate();
        let mut bound = BTreeMap::from_iter(
            outputs.map(|(position, &value)| (Value::Computed(value), Binding::Output(position))),
        );
        let mut taken = BTreeMap::new();

        for (position, dispatch) in flow.dispatches.iter().enumerate() {
            let output = Value::Computed(dispatch.output);
            if let Some(packed) = weights.packed(graph, dispatch, flow.sizes[dispatch.output])? {
                bound.insert(output, Binding::Fixed(packed));
                continue;
            }
            let source = Source::new(dispatch);
            let values = || source.reads.iter().chain([&output]);
            for value in values() {
                let binding = match value {
                    _ if bound.contains_key(value) => continue,
                    Value::Constant(id) => Binding::Fixed(weights.plain(graph, *id)?),
                    Value::Data(bytes) => Binding::Fixed(Buffer::upload(gpu, bytes, budget)?),
                    Value::Given(id) => Binding::Given(*id),
                    Value::Computed(number) => {
                        let buffer = program.take(gpu, &mut spare, flow.sizes[*number], budget)?;
                        taken.insert(value.clone(), buffer.clone());
                        Binding::Fixed(buffer)
                    }
                };
                bound.insert(value.clone(), binding);
            }
            let status = dispatch.fault.and(program.status.clone()).map(Binding::Fixed);
            let bindings = Vec::from_iter(values().map(|value| bound[value].clone()).chain(status));
            let call = Call::new(gpu, dispatch, &source, budget)?;
            let fixed: Option<Vec<_>> = bindings.iter().map(Binding::fixed).collect();
            let group = fixed.map(|buffers| call.bind(gpu, &buffers));
            program.calls.push((call, bindings, group));
            let spent = values().filter(|value| last_users[value] == position);
            spare.extend(spent.filter_map(|value| taken.remove(value)));
        }
        Ok(program)
    }

    /// The smallest spare buffer that holds `size` bytes, or else a new one.
    fn take(
        &mut self,
        gpu: &Arc<Gpu>,
        spare: &mut Vec<Arc<Buffer>>,
        size: u64,
        budget: &Budget,
    ) -> Result<Arc<Buffer>> {
        let fitting = (0..spare.len()).filter(|&position| spare[position].size() >= size);
        let buffer = match fitting.min_by_key(|&position| spare[position].size()) {
            Some(position) => spare.swap_remove(position),
            None => Buffer::new(gpu, size, budget)?,
        };
        self.scratch.push(buffer.clone());
        Ok(buffer)
    }

    /// Each call, with its bind group for these inputs and outputs.
    pub fn bind(
        &self,
        gpu: &Gpu,
        given: &mut dyn FnMut(TensorId) -> Result<Arc<Buffer>>,
        outputs: &[Arc<Buffer>],
    ) -> Result<Vec<(&Call, wgpu::BindGroup)>> {
        let mut buffer = |binding: &Binding| match binding {
            Binding::Fixed(buffer) => Ok(buffer.clone()),
            Binding::Given(id) => given(*id),
            Binding::Output(position) => Ok(outputs[*position].clone()),
        };
        let calls = self.calls.iter().map(|(call, bindings, group)| match group {
            Some(group) => Ok((call, group.clone())),
            None => {
                let buffers = bindings.iter().map(&mut buffer).collect::<Result<Vec<_>>>()?;
                Ok((call, call.bind(gpu, &buffers)))
            }
        });
        calls.collect()
    }

    /// The step that failed and its fault, if the words of the status tell of one.
    pub fn fault(&self, [has_failed, step, value]: [i32; 3]) -> Option<(usize, Fault)> {
        let step = (has_failed != 0).then_some(step as usize)?;
        let mut calls = self.calls.iter().filter(|(call, ..)| call.step == step);
        Some((step, Fault::at(calls.find_map(|(call, ..)| call.fault)?, value.into())))
    }
}
