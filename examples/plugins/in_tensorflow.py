"""Checks the example plugin whose device type is the argument, in TensorFlow itself.

TensorFlow must find it, and no other, when it is imported.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2

RANDOM = np.random.default_rng(0)
IMAGES, FILTERS, BIAS, DENSE = (
    RANDOM.normal(size=shape).astype(np.float32)
    for shape in [(2, 9, 9, 3), (3, 3, 3, 8), (8,), (16, 5)]
)


def network(images: Any) -> Any:
    x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, FILTERS, 2, "SAME"), BIAS))
    x = tf.concat([tf.nn.max_pool2d(x, 2, 2, "SAME"), tf.nn.avg_pool2d(x, 2, 2, "SAME")], 3)
    return tf.nn.softmax(tf.matmul(tf.reduce_mean(x[:, 1:], [1, 2]), DENSE) / 8)


def compare(device: str, function: Callable[[Any], Any], values: Any = IMAGES) -> None:
    with tf.device("CPU:0"):
        expected = function(tf.constant(values))
    with tf.device(device):
        actual = function(tf.constant(values))
    assert actual.backing_device.endswith(device), actual.backing_device
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def across_devices(x: Any) -> Any:
    with tf.device("SIM:0"):
        x = x * x
    return x + 1


def with_variable(x: Any) -> Any:
    variable = tf.Variable(x)
    variable.assign(variable * 2)
    return variable + x


def profiled_names(work: Callable[[], None]) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            work()
        [file] = Path(folder).rglob("*.xplane.pb")
        space = xplane_pb2.XSpace.FromString(file.read_bytes())
    [plane] = [plane for plane in space.planes if plane.name == "/device:SIM:0"]
    return {plane.event_metadata[e.metadata_id].name for line in plane.lines for e in line.events}


def check_simulator() -> None:
    compare("SIM:0", network)
    compare("SIM:0", with_variable)
    compare("SIM:1", across_devices)
    names = profiled_names(lambda: compare("SIM:0", lambda x: tf.function(network)(x)))
    assert {"Conv2D + BiasAdd + Relu", "Softmax", "copy to device"} <= names, names
    try:
        with tf.device("SIM:0"):
            tf.matmul(DENSE, DENSE)
    except tf.errors.InvalidArgumentError as error:
        assert "node 0 (MatMul)" in error.message, error.message
    else:
        raise AssertionError("matrices of the wrong shapes were multiplied")


def main() -> None:
    [_, device_type] = sys.argv
    # Otherwise an op with no kernel on the device would quietly run on the CPU.
    tf.config.set_soft_device_placement(False)
    compare(f"{device_type}:0", tf.nn.relu)
    compare(f"{device_type}:0", tf.nn.relu, np.zeros([0, 3], np.float32))
    if device_type == "SIM":
        check_simulator()
    print(f"{device_type} computes in TensorFlow {tf.__version__}")


if __name__ == "__main__":
    main()
