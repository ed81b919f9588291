"""Writes chains of layers that take any size: python -m tests.models.make_blocks"""

from pathlib import Path

import numpy as np

from ..conformance.draw import Quant
from ..conformance.dtypes import F32, I32, QI8
from ..conformance.graph import Graph, Options, Tensor
from ..conformance.serialize import serialize

SCALE = 0.05
VALID = 1


def layer(g, x, name, shape, **fields):
    """Weights are scaled by the depth of their sums, so that outputs stay in range."""
    channels = shape[0] if name == "CONV_2D" else shape[3]
    scale = 0.014 / (np.prod(shape) / channels) ** 0.5
    values, offsets = g.rng.integers(-127, 128, shape), g.rng.integers(-500, 500, channels)
    if x.dtype == F32:
        weights, bias = g.constant(values * scale), g.constant(offsets * SCALE * scale)
    else:
        weights = g.constant(values, QI8, Quant([scale], [0]))
        bias = g.constant(offsets, I32, Quant([SCALE * scale], [0]))
    stride = fields.pop("stride", 1)
    table = "Conv2D" if name == "CONV_2D" else "DepthwiseConv2D"
    # The stated sizes are only hints, but a layer's channels let the next one pack at load.
    result = Tensor(x.dtype, [1, 16, 16, channels], x.quant)
    options = Options(table, stride_w=stride, stride_h=stride, **fields)
    return g.op(name, [x, weights, bias], options, result)


def block(g, x, inputs, wide, outputs, size, **fields):
    x = layer(g, x, "CONV_2D", [wide, 1, 1, inputs])
    x = layer(g, x, "DEPTHWISE_CONV_2D", [1, size, size, wide], depth_multiplier=1, **fields)
    return layer(g, x, "CONV_2D", [outputs, 1, 1, wide])


for dtype, name in [(F32, "f32"), (QI8, "int8")]:
    g = Graph(np.random.default_rng(0), dtype, number=0, index=0)
    x = g.input([1, 16, 16, 3], dtype, Quant([SCALE], [-9]) if dtype == QI8 else None)
    x = layer(g, x, "CONV_2D", [20, 3, 3, 3])
    x = layer(g, x, "DEPTHWISE_CONV_2D", [1, 3, 3, 20], depth_multiplier=1)
    x = layer(g, x, "CONV_2D", [4, 1, 1, 20])
    x = g.op(
        "ADD",
        [x, block(g, x, 4, 72, 4, 3, dilation_h_factor=2)],
        None,
        Tensor(dtype, x.shape, x.quant),
    )
    x = block(g, x, 4, 72, 6, 5, stride=2)
    block(g, x, 6, 40, 5, 3, padding=VALID)
    Path(__file__).with_name(f"blocks_{name}.tflite").write_bytes(serialize([g]))
