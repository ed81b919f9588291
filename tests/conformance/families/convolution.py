"""Convolutions in two and three dimensions, and their transposes."""

import struct

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from ..case import ACCUMULATED, Case, cases
from ..draw import Quant
from ..dtypes import F16, F32, I4, I8, I32, I64, QI8, QI16, QU8, U8, Array
from ..graph import Options
from ..layers import CLAMPS, SAME, VALID, Layer, build, litert_with_zero_bias, window
from ..oracles import isolated, run_litert

PLANAR = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"]
UNIT_STRIDES = {"stride_h": 1, "stride_w": 1}


def has_bias(c: Case) -> bool:
    return c.name == "CONV_2D" or c.chance(0.75)


@cases(PLANAR, [F32, QI8, QU8], count=12, tolerance=ACCUMULATED)
def plain(c: Case) -> None:
    bias = (F32 if c.dtype == F32 else I32) if has_bias(c) else None
    build(Layer(c, c.dtype, bias, per_channel=c.dtype == QI8 and c.chance(0.7)))


@cases(
    "CONV_2D", [F32, QI8, QU8, QI16], count=1, tolerance=ACCUMULATED, oracle=litert_with_zero_bias
)
def no_bias(c: Case) -> None:
    build(Layer(c, I8 if c.dtype == QI16 else c.dtype, None))
    assert isinstance(options := c.nodes[0].options, Options)
    options.fields["quantized_bias_type"] = 0


@cases(PLANAR, [QI16], count=8)
def wide_activations(c: Case) -> None:
    bias = I64 if c.name == "DEPTHWISE_CONV_2D" else c.cycle([I64, I32])
    build(Layer(c, I8, bias if has_bias(c) else None, per_channel=c.chance(0.7)))


@cases(PLANAR, [F32], count=8, tolerance=ACCUMULATED)
def dynamic_range(c: Case) -> None:
    is_dense = c.name == "CONV_2D"
    # LiteRT's depthwise kernel reads a scale for each channel even if there is only one.
    per_channel = c.name == "DEPTHWISE_CONV_2D" or c.number % 4 < 2
    weights = c.cycle([I8, I4, I8, U8]) if is_dense else I8
    layer = Layer(c, weights, F32 if has_bias(c) else None, per_channel)
    if is_dense and not per_channel:
        layer.groups = 1
    build(layer)


@cases("CONV_2D", [QI8, QI16], count=2)
@cases("DEPTHWISE_CONV_2D", [QI8], count=2)
def narrow_weights(c: Case) -> None:
    build(Layer(c, I4, I32, per_channel=c.cycle([True, False])))


@cases(PLANAR, [F32, QI8], count=1)
def empty_batch(c: Case) -> None:
    layer = Layer(c, c.dtype, F32 if c.dtype == F32 else I32)
    layer.batch = 0
    build(layer)


@cases("CONV_2D", [F32], count=2, tolerance=ACCUMULATED)
def half_weights(c: Case) -> None:
    weights, bias = (
        c.op("DEQUANTIZE", [c.constant(shape, F16)], None, c.result())
        for shape in ([5, 2, 3, 4], [5])
    )
    source = c.input([1, 3, 4, 4])
    c.op(c.name, [source, weights, bias], Options("Conv2D", **UNIT_STRIDES))
    c.invoke()
    c.invoke({source: c.values([2, 5, 2, 4])})


@cases(["CONV_2D", "DEPTHWISE_CONV_2D"], [QI8], count=7)
def invalid(c: Case) -> None:
    source, weights, bias, stride, scales = c.cycle(
        [
            ([4, 4, 2], [1, 1, 1, 2], None, 1, 1),
            ([1, 4, 4, 2], [1, 2], None, 1, 1),
            ([1, 4, 4, 3], [1, 1, 1, 2], None, 1, 1),
            ([1, 4, 4, 2], [1, 1, 1, 2], 3, 1, 1),
            ([1, 4, 4, 2], [1, 1, 1, 2], None, 0, 1),
            ([1, 4, 4, 2], [1, 1, 1, 2], None, -1, 1),
            ([1, 4, 4, 2], [1, 1, 1, 2], None, 1, 3),
        ]
    )
    operands = [c.input(source), c.constant(weights, I8, Quant([0.1] * scales))]
    table = "Conv2D" if c.name == "CONV_2D" else "DepthwiseConv2D"
    options = Options(table, stride_h=1, stride_w=stride)
    c.op(c.name, [*operands, c.constant([bias], I32) if bias else None], options)
    c.refused(c.name)


@cases("TRANSPOSE_CONV", [F32], count=5)
def invalid_output_shape(c: Case) -> None:
    shape = c.cycle([[1, 9, 4, 3], [2, 4, 4, 3], [1, 4, 4, 2], [1, 4, 4], [1, -4, 4, 3]])
    operands = [c.ints(shape, constant=True), c.constant([3, 2, 2, 5]), c.input([1, 2, 2, 5])]
    c.op(c.name, operands, Options("TransposeConv", stride_h=2, stride_w=2), c.result())
    c.refused(c.name)


@cases(["CONV_3D", "CONV_3D_TRANSPOSE"], [F32], count=14, tolerance=ACCUMULATED)
def volumes(c: Case) -> None:
    drawn, batch = window(c, "dhw"), c.choice([1, 1, 2])
    near, far = c.integer(1, 3), c.integer(1, 5)
    weights = c.operand([*drawn.taps, near, far], constant=c.chance(0.7))
    if c.name == "CONV_3D":
        operands, channels = [c.input([batch, *drawn.inputs, near]), weights], far
    else:
        shape = c.ints([batch, *drawn.inputs, near])
        operands, channels = [shape, weights, c.input([batch, *drawn.outputs, far])], near
    bias = [c.operand([channels])] if c.chance(0.7) else []
    options = Options("Conv3D", fused_activation_function=c.choice(CLAMPS), **drawn.fields)
    c.op(c.name, operands + bias, options, c.result())


@isolated
def xnnpack(case: Case, model: bytes) -> list[list[Array]]:
    """LiteRT has MediaPipe's ops only in its XNNPACK delegate."""
    return run_litert(case, model, OpResolverType.AUTO)


@cases("Convolution2DTransposeBias", [F32], count=8, tolerance=ACCUMULATED, oracle=xnnpack)
def mediapipe(c: Case) -> None:
    padding, strides = c.cycle([SAME, VALID]), [c.integer(1, 3), c.integer(1, 3)]
    taps = [stride + c.integer(0, 2) for stride in strides]
    sizes, depth, channels = c.shape(2, most=12), c.integer(1, 9), c.integer(1, 5)
    # The op has no operand for the shape of its output, and XNNPACK takes the declared one.
    trimmed = [
        max(0, tap - (size - 1) % stride - 1) * (padding == SAME)
        for size, tap, stride in zip(sizes, taps, strides, strict=True)
    ]
    shape = np.multiply(strides, np.subtract(sizes, 1)) + taps - trimmed
    operands = [c.input([1, *sizes, depth]), c.constant([channels, *taps, depth])]
    options = struct.pack("<3i", padding + 1, strides[1], strides[0])
    output = c.result(shape=[1, *map(int, shape), channels])
    c.op(c.name, [*operands, c.constant([channels])], options, output)
