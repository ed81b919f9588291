//! Two drivers for a simulated accelerator, which has memory of its own and works through its streams
//! in the background. Its arithmetic is flexlite's.
//!
//! [`Simulator`] takes TensorFlow's ops, and is exported as a plugin. [`Npu`] takes whole int8 partitions.

mod chip;
mod npu;
mod program;
mod queue;
mod simulator;

use flexlite_sdk::device::allocator::Strategy;
use flexlite_sdk::runtime::Result;
use flexlite_sdk::{Plugin, Rewrite, export_plugin};

pub use crate::{npu::Npu, simulator::Simulator};

export_plugin!(Plugin::new(Simulator).allocator(allocator()), optimizer = optimize);

/// Best fit, unless `FLEXLITE_SIMULATOR_ALLOCATOR` is `simple`.
fn allocator() -> Strategy {
    match std::env::var("FLEXLITE_SIMULATOR_ALLOCATOR").as_deref() {
        Ok("simple") => Strategy::Simple,
        _ => Strategy::BestFit,
    }
}

/// Makes one launch of a layer, its bias and its activation.
fn optimize(graph: &mut Rewrite) -> Result<()> {
    for layer in ["Conv2D", "DepthwiseConv2dNative", "MatMul"] {
        graph.fuse(&[layer, "BiasAdd", "Relu"]);
        graph.fuse(&[layer, "BiasAdd", "Relu6"]);
        graph.fuse(&[layer, "BiasAdd"]);
    }
    Ok(())
}
