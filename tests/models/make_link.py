"""Writes the models of the link driver: python -m tests.models.make_link

`common_layers` has a layer of each usual kind and shape, in int8 and float32. Its kernels are what
a board that serves offers by default.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ..conformance.draw import Quant
from ..conformance.dtypes import F32, I32, QI8, QU8, DType
from ..conformance.flex import flex
from ..conformance.graph import Graph, Options, Tensor
from ..conformance.serialize import serialize

SCALE = 0.05
SAME, VALID = 0, 1
RELU = 1


def tensor(dtype: DType, shape: list[int] | None, scale: float = SCALE, zero: int = -9) -> Tensor:
    return Tensor(dtype, shape, Quant([scale], [zero]) if dtype.quantized else None)


def fresh(g: Graph, dtype: DType, shape: list[int]) -> Tensor:
    return g.input(shape, dtype, Quant([SCALE], [-9]) if dtype.quantized else None)


def layer(
    g: Graph, name: str, x: Tensor, shape: list[int], options: Options, *, per_channel: bool = True
) -> Tensor:
    axis = 3 if name == "DEPTHWISE_CONV_2D" else 0
    channels = shape[axis]
    scale = 0.014 / (np.prod(shape) / channels) ** 0.5
    values, offsets = g.rng.integers(-127, 128, shape), g.rng.integers(-500, 500, channels)
    if x.dtype == F32:
        weights, bias = g.constant(values * scale, F32), g.constant(offsets * SCALE * scale, F32)
    else:
        scales = scale * g.rng.uniform(0.5, 1, channels if per_channel else 1)
        weights = g.constant(values, QI8, Quant(list(scales), [0], axis))
        bias = g.constant(offsets, I32, Quant(list(SCALE * scales), [0]))
    assert x.shape
    sizes = [-(-size // options.fields.get("stride_w", 1)) for size in x.shape[1:-1]]
    return g.op(name, [x, weights, bias], options, tensor(x.dtype, [x.shape[0], *sizes, channels]))


def conv(g: Graph, x: Tensor, outputs: int, window: list[int], stride: int = 1) -> Tensor:
    assert x.shape
    options = Options("Conv2D", stride_w=stride, stride_h=stride, fused_activation_function=RELU)
    return layer(g, "CONV_2D", x, [outputs, *window, x.shape[3]], options)


def depthwise(g: Graph, x: Tensor, window: list[int], stride: int = 1, times: int = 1) -> Tensor:
    assert x.shape
    options = Options("DepthwiseConv2D", stride_w=stride, stride_h=stride, depth_multiplier=times)
    return layer(g, "DEPTHWISE_CONV_2D", x, [1, *window, x.shape[3] * times], options)


def weighted_layers(g: Graph, dtype: DType) -> None:
    def picture(channels: int, size: int = 12) -> Tensor:
        return fresh(g, dtype, [1, size, size, channels])

    for channels, window in [(1, [10, 4]), (3, [3, 3]), (8, [3, 3]), (8, [1, 1]), (6, [1, 1])]:
        for stride in (1, 2):
            conv(g, picture(channels), 8, window, stride)
    for channels, window in [(8, [3, 3]), (8, [5, 5]), (8, [5, 1]), (3, [3, 3])]:
        for stride in (1, 2):
            depthwise(g, picture(channels), window, stride)
    depthwise(g, picture(1), [3, 3], times=8)
    for rows, per_channel in [(1, False), (1, True), (4, False)]:
        x, options = fresh(g, dtype, [rows, 32]), Options("FullyConnected")
        layer(g, "FULLY_CONNECTED", x, [32, 32], options, per_channel=per_channel)
    # Sums that are scaled up are beyond the tuned kernels of microcontrollers.
    conv(g, picture(3), 5, [3, 3]).quant = tensor(dtype, None, SCALE / 1e4).quant
    # Chains, for the kernels that run several layers at once.
    depthwise(g, conv(g, picture(1, 64 if dtype == F32 else 128), 32, [1, 1]), [3, 3], 4)
    x = conv(g, depthwise(g, conv(g, picture(3, 32), 16, [3, 3], 2), [3, 3]), 8, [1, 1])
    y = conv(g, depthwise(g, conv(g, x, 48, [1, 1]), [3, 3]), 8, [1, 1])
    x = g.op("ADD", [x, y], None, tensor(dtype, x.shape))
    x = g.op("ADD", [x, conv(g, conv(g, x, 8, [3, 3]), 8, [3, 3])], None, tensor(dtype, x.shape))
    whole = Options("Pool2D", stride_w=16, stride_h=16, filter_width=16, filter_height=16)
    g.op("AVERAGE_POOL_2D", [x], whole)


def other_layers(g: Graph, dtype: DType) -> None:
    def add(
        name: str, *others: Any, options: Options | None = None, result: Tensor | None = None
    ) -> None:
        operands = [it if isinstance(it, Tensor) else g.ints(it, constant=True) for it in others]
        g.op(name, [fresh(g, dtype, [1, 6, 6, 8]), *operands], options, result)

    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        for size, padding in [(2, VALID), (3, SAME), (6, VALID)]:
            window = {"filter_width": size, "filter_height": size, "padding": padding}
            add(name, options=Options("Pool2D", stride_w=2, stride_h=2, **window))
    for name in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"):
        for shape in ([1, 6, 6, 8], [8], [1]):
            add(name, fresh(g, dtype, shape))
    for name in ("RELU", "RELU6", "HARD_SWISH"):
        add(name)
    add("LEAKY_RELU", options=Options("LeakyRelu", alpha=0.2))
    add("LOGISTIC", result=tensor(dtype, None, 1 / 256, -128))
    add("TANH", result=tensor(dtype, None, 1 / 128, 0))
    add("SOFTMAX", options=Options("Softmax", beta=1.0), result=tensor(dtype, None, 1 / 256, -128))
    add("BATCH_MATMUL", fresh(g, dtype, [1, 6, 8, 4]), options=Options("BatchMatMul"))
    add("MEAN", [1, 2])
    add("ARG_MAX", 3, options=Options("ArgMax", output_type=I32.code), result=tensor(I32, None))
    add("CONCATENATION", fresh(g, dtype, [1, 6, 6, 4]), options=Options("Concatenation", axis=3))
    add("PAD", [[0, 0], [1, 1], [1, 1], [0, 0]])
    add("SLICE", [0, 1, 1, 2], [1, 4, 4, 4])
    add("TRANSPOSE", [0, 3, 1, 2])
    add("RESIZE_NEAREST_NEIGHBOR", [12, 12], options=Options("ResizeNearestNeighbor"))
    add("RESIZE_BILINEAR", [12, 12], options=Options("ResizeBilinear"))
    add("QUANTIZE", result=tensor(QI8, None, 0.1))
    if dtype == F32:
        g.op("LOGISTIC", [g.op("MUL", [fresh(g, F32, [64]), fresh(g, F32, [64])])])
    else:
        add("DEQUANTIZE", result=tensor(F32, None))
        add("QUANTIZE", result=tensor(QU8, None, SCALE, 119))


def common_layers(g: Graph) -> None:
    for dtype in (QI8, F32):
        weighted_layers(g, dtype)
        other_layers(g, dtype)


def gate(g: Graph) -> None:
    """x * erf(x / sqrt 2): a device that lacks Erf reads x in two partitions."""
    x = g.input([1, 1024])
    (level,) = flex(g, "Erf", g.op("MUL", [x, g.constant(np.array([0.5**0.5]))]))
    g.op("MUL", [x, level])


HERE = Path(__file__).parent
for build, folder in [(common_layers, HERE / "../../boards/serve"), (gate, HERE)]:
    graph = Graph(np.random.default_rng(0), F32, number=0, index=0)
    build(graph)
    (folder / f"{build.__name__}.tflite").write_bytes(serialize([graph]))
