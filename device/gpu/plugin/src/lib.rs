//! The GPU driver as a TensorFlow device plugin. Its devices have the type `VULKAN`, since
//! TensorFlow keeps kernels and graph rewrites of its own for the type `GPU`.

use flexlite_delegate::ops;
use flexlite_gpu::GpuPlatform;
use flexlite_sdk::runtime::Result;
use flexlite_sdk::{Plugin, Rewrite, export_plugin};

export_plugin!(
    Plugin::new(GpuPlatform::new(ops::ALL).named("FLEXLITE_VULKAN", "VULKAN")),
    optimizer = optimize
);

/// Makes one dispatch of a layer, its bias and its activation.
fn optimize(graph: &mut Rewrite) -> Result<()> {
    for layer in ["Conv2D", "DepthwiseConv2dNative", "MatMul"] {
        graph.fuse(&[layer, "BiasAdd", "Relu"]);
        graph.fuse(&[layer, "BiasAdd", "Relu6"]);
        graph.fuse(&[layer, "BiasAdd"]);
    }
    Ok(())
}
