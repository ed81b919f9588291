"""Writes an int8 CNN with random weights: python -m tests.models.make_small_int8_cnn"""

from pathlib import Path

import numpy as np

from ..conformance.draw import Quant
from ..conformance.dtypes import I32, QI8
from ..conformance.graph import Graph, Options
from ..conformance.serialize import serialize

SCALE = 0.05
RELU = 1

g = Graph(np.random.default_rng(0), QI8, number=0, index=0)


def layer(name, x, shape, channels, depth, options):
    """Weights are scaled by the depth of their sums, so that outputs stay in range."""
    scale = 0.025 / depth**0.5
    weights = g.constant(g.rng.integers(-127, 128, shape), QI8, Quant([scale], [0]))
    bias = g.constant(g.rng.integers(-500, 500, channels), I32, Quant([SCALE * scale], [0]))
    return g.op(name, [x, weights, bias], options, g.like(x))


def window(table, stride, **fields):
    return Options(table, stride_w=stride, stride_h=stride, **fields)


picture = g.input([1, 24, 24, 3], QI8, Quant([SCALE], [-9]))
x = layer("CONV_2D", picture, [16, 3, 3, 3], 16, 27, window("Conv2D", 2))
depthwise = window("DepthwiseConv2D", 1, depth_multiplier=1, fused_activation_function=RELU)
y = layer("DEPTHWISE_CONV_2D", x, [1, 3, 3, 16], 16, 9, depthwise)
x = g.op("ADD", [x, layer("CONV_2D", y, [16, 1, 1, 16], 16, 16, window("Conv2D", 1))])
x = g.op("AVERAGE_POOL_2D", [x], window("Pool2D", 4, filter_width=4, filter_height=4))
layer("FULLY_CONNECTED", x, [10, 144], 10, 144, Options("FullyConnected"))
Path(__file__).with_name("small_int8_cnn.tflite").write_bytes(serialize([g]))
