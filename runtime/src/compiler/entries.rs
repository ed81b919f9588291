//! Describes the ways into a model: its first subgraph, and its signatures.

use alloc::{sync::Arc, vec::Vec};

use super::import::Importer;
use super::{Entry, Port};
use crate::graph::{TensorId, TensorInfo};
use crate::model::{Vector, schema};
use crate::{ElementType, Result, Routine, invalid, sort};

impl<'m> Importer<'m> {
    pub(super) fn entry(&self, index: usize) -> Result<Entry> {
        let subgraph = self.subgraph(index);
        let mut results: Vec<usize> = subgraph.outputs().iter().map(|id| id as usize).collect();
        let routine = match self.keeps_intermediates {
            true => self.routine_with_intermediates(index, &mut results)?,
            false => self.routine(index)?,
        };
        let port = |(position, id): (usize, i32)| {
            let tensor = subgraph.tensors().get(id as usize).unwrap_or_default();
            let TensorInfo { element, stated_shape: shape, quantization, .. } =
                routine.graph.tensors[id as usize].clone();
            let signature = Some(tensor.shape_signature()).filter(|sizes| !sizes.is_empty());
            self.held(Port {
                name: tensor.name().into(),
                position,
                tensor: id as usize,
                element,
                shape,
                shape_signature: signature.unwrap_or(tensor.shape()).iter().collect(),
                quantization,
            })
        };
        let ports = |ids: Vector<'m, i32>| ids.iter().enumerate().map(port).collect::<Result<_>>();
        let (inputs, outputs) = (ports(subgraph.inputs())?, ports(subgraph.outputs())?);
        Ok(Entry { key: "".into(), subgraph: index, routine, inputs, outputs, results })
    }

    pub(super) fn signature(&self, signature: schema::SignatureDef<'m>) -> Result<Entry> {
        let (key, entry) =
            (signature.signature_key(), self.entry(signature.subgraph_index() as usize)?);
        let renamed = |names: Vector<'m, schema::TensorMap<'m>>, mut ports: Vec<Port>| {
            sort::by_key(&mut ports, |port| port.tensor);
            let port = |named: schema::TensorMap| {
                let (name, tensor) = (named.name(), named.tensor_index() as usize);
                let port = ports.get(ports.partition_point(|port| port.tensor < tensor));
                let port = port.filter(|port| port.tensor == tensor).ok_or_else(|| {
                    invalid!("{name} of signature {key} is not an operand of its subgraph")
                })?;
                self.held(Port { name: name.into(), ..port.clone() })
            };
            names.iter().map(port).collect::<Result<Vec<Port>>>()
        };
        let inputs = renamed(signature.inputs(), entry.inputs)?;
        let outputs = renamed(signature.outputs(), entry.outputs)?;
        Ok(Entry { key: key.into(), inputs, outputs, ..entry })
    }

    fn held(&self, port: Port) -> Result<Port> {
        let shapes = size_of_val(&port.shape[..]) + size_of_val(&port.shape_signature[..]);
        self.hold(2 * size_of::<Port>() + port.name.len() + shapes, 1).map(|()| port)
    }

    /// A routine of its own, since callers of the subgraph expect only its outputs.
    fn routine_with_intermediates(
        &self,
        index: usize,
        results: &mut Vec<usize>,
    ) -> Result<Arc<Routine>> {
        let (mut graph, _) = self.lower_nested(index)?;
        for id in self.subgraph(index).operators().iter().flat_map(|op| op.outputs().iter()) {
            let id = TensorId(id as usize);
            // A second owner would make each update of a list copy it.
            if graph[id].element != ElementType::Variant {
                graph.outputs.push(id);
                results.push(id.0);
            }
        }
        self.finish(graph)
    }
}
