//! The constants of a partition on the GPU. Each is uploaded once, for all shapes and interpreters.

use std::collections::BTreeMap;
use std::sync::Arc;

use flexlite_runtime::{Budget, Graph, Result, TensorId, invalid};

use crate::buffer::Buffer;
use crate::dispatch::{Dispatch, Value};
use crate::gpu::Gpu;
use crate::program::Call;
use crate::source::Source;

/// A packing shader's text, uniforms and inputs.
type Recipe = (String, Vec<u32>, Vec<Value>);

pub struct Weights {
    gpu: Arc<Gpu>,
    /// The model's.
    budget: Budget,
    plain: BTreeMap<TensorId, Arc<Buffer>>,
    packed: BTreeMap<Recipe, Arc<Buffer>>,
}

impl Weights {
    pub fn new(gpu: Arc<Gpu>, budget: Budget) -> Self {
        Self { gpu, budget, plain: BTreeMap::new(), packed: BTreeMap::new() }
    }

    /// A constant as the graph has it.
    pub fn plain(&mut self, graph: &Graph, id: TensorId) -> Result<Arc<Buffer>> {
        if let Some(buffer) = self.plain.get(&id) {
            return Ok(buffer.clone());
        }
        let buffer = self.gpu.guarded(|| self.upload(graph, &Value::Constant(id)))?;
        Ok(self.plain.entry(id).or_insert(buffer).clone())
    }

    /// The `size` bytes that a dispatch writes, if it packs constants. Only that form of them stays.
    pub fn packed(
        &mut self,
        graph: &Graph,
        dispatch: &Dispatch,
        size: u64,
    ) -> Result<Option<Arc<Buffer>>> {
        let is_fixed = |value: &Value| matches!(value, Value::Constant(_) | Value::Data(_));
        let packs_constant = matches!(dispatch.reads().next(), Some(Value::Constant(_)));
        if !(dispatch.packs && packs_constant && dispatch.reads().all(is_fixed)) {
            return Ok(None);
        }
        let (gpu, source) = (&self.gpu, Source::new(dispatch));
        let recipe = (source.text.clone(), source.uniforms.clone(), source.reads.clone());
        if let Some(buffer) = self.packed.get(&recipe) {
            return Ok(Some(buffer.clone()));
        }
        let packed = gpu.guarded(|| {
            let call = Call::new(gpu, dispatch, &source, &self.budget)?;
            let inputs = source.reads.iter().map(|value| self.upload(graph, value));
            let packed = Buffer::new(gpu, size, &self.budget)?;
            let buffers = inputs.chain([Ok(packed.clone())]).collect::<Result<Vec<_>>>()?;
            let group = call.bind(gpu, &buffers);
            gpu.submit("pack weights", |encoder| {
                call.record(&mut encoder.begin_compute_pass(&Default::default()), &group);
            });
            Ok(packed)
        })?;
        Ok(Some(self.packed.entry(recipe).or_insert(packed).clone()))
    }

    fn upload(&self, graph: &Graph, value: &Value) -> Result<Arc<Buffer>> {
        let bytes = match value {
            Value::Constant(id) => graph[*id].constant.as_ref().map(|constant| constant.bytes()),
            Value::Data(bytes) => Some(&bytes[..]),
            Value::Given(_) | Value::Computed(_) => None,
        };
        let bytes = bytes.ok_or_else(|| invalid!("a weight has no value"))?;
        Buffer::upload(&self.gpu, bytes, &self.budget)
    }
}
