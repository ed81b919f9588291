//! Reads what a plugin would hand back, with no plugin loaded. This is for fuzzers.

use std::{sync::Arc, time::Duration};

use flexlite_device::tensorflow::proto::{GraphDef, Message, OpDef};
use flexlite_device::{Platform, ProfileEvent, tensorflow::xspace::XSpace};
use flexlite_runtime::{Budget, Graph, Result, invalid};

use crate::{device::PluginPlatform, graph_def::Item, offer::Offer, spec::Specs};

/// What an optimizer is given for a graph of TensorFlow ops.
pub fn graph_def(graph: Graph, budget: &Budget) -> Result<Vec<u8>> {
    Ok(Item::new(graph, "", budget)?.definition.encode_to_vec())
}

/// What becomes of a graph if an optimizer answers with these bytes.
pub fn optimized(
    graph: Graph,
    reply: &[u8],
    cpu: Arc<dyn Platform>,
    budget: &Budget,
) -> Result<Graph> {
    let offer = Arc::new(Offer::new(&[], cpu.device_type()));
    let device = PluginPlatform { driver: None, offer, cpu }.device(0)?;
    let reply = GraphDef::decode(reply).map_err(|error| invalid!("{error}"))?;
    Item::new(graph, "", budget)?.read_back(&reply, &device, budget)
}

/// The events of a profiler that answers with these bytes.
pub fn profile(reply: &[u8]) -> Result<Vec<ProfileEvent>> {
    let space = XSpace::decode(reply).map_err(|error| invalid!("{error}"))?;
    crate::profiler::events(&space, Duration::from_secs(1), Duration::from_secs(2))
}

/// The op that has these specs.
pub fn op([attributes, inputs, outputs]: [Vec<String>; 3]) -> Result<OpDef> {
    Specs { name: "Op".into(), attributes, inputs, outputs, ..Specs::default() }.parse()
}
