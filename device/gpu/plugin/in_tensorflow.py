"""Checks the GPU plugin in TensorFlow itself, which must find it when it is imported."""

import numpy as np
import tensorflow as tf

from examples.plugins.in_tensorflow import compare, network, with_variable

# Otherwise an op with no kernel on the device would quietly run on the CPU.
tf.config.set_soft_device_placement(False)
for function in (network, tf.function(network), with_variable, tf.math.erf):
    compare("VULKAN:0", function)
compare("VULKAN:0", tf.nn.relu, np.zeros([0, 3], np.float32))
print(f"VULKAN computes in TensorFlow {tf.__version__}")
