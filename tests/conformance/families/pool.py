"""Pooling, and reductions over windows."""

import struct

import numpy as np
from ai_edge_litert.schema_py_generated import Padding, ReduceWindowFunction

from ..case import ACCUMULATED, EXACT, Case, cases
from ..dtypes import BOOL, F32, F64, I8, I16, I32, I64, QUANTIZED, U8, Array
from ..graph import Options, Tensor

WINDOWED = [F32, F64, I8, I16, I32, I64, U8]
BODIES = {"ADD": "ADD", "MUL": "MULTIPLY", "MAXIMUM": "MAXIMUM", "MINIMUM": "MINIMUM"}


def pool_options(size: list[int], stride: list[int], padding: int, activation: int = 0) -> Options:
    return Options(
        "Pool2D",
        padding=padding,
        filter_height=size[0],
        filter_width=size[1],
        stride_h=stride[0],
        stride_w=stride[1],
        fused_activation_function=activation,
    )


@cases(["AVERAGE_POOL_2D", "MAX_POOL_2D"], [F32, *QUANTIZED], count=8, tolerance=ACCUMULATED)
@cases("L2_POOL_2D", [F32], count=8, tolerance=ACCUMULATED)
def pools(c: Case) -> None:
    image = [c.integer(1, 6), c.integer(1, 6)]
    shape = [c.integer(1, 2), *image, c.choice([1, 1, 2, 3, 9])]
    padding = c.choice([Padding.SAME, Padding.VALID])
    size = [c.integer(1, length + (2 if padding == Padding.SAME else 0)) for length in image]
    stride = [c.integer(1, 3), c.integer(1, 3)]
    c.op(c.name, [c.input(shape)], pool_options(size, stride, padding, c.cycle([0, 1, 0, 2, 0, 3])))


@cases(["AVERAGE_POOL_2D", "MAX_POOL_2D"], [F32, *QUANTIZED], count=1, tolerance=ACCUMULATED)
def global_pools(c: Case) -> None:
    x = c.input(np.resize(c.values([61], low=1), [1, 14, 11, 34]))
    c.op(c.name, [x], pool_options([14, 11], [1, 1], Padding.VALID))


@cases(["AVERAGE_POOL_2D", "MAX_POOL_2D"], [F32], count=3)
def empty_pools(c: Case) -> None:
    shape = c.cycle([[0, 3, 3, 2], [1, 3, 3, 0], [1, 1, 3, 2]])
    c.op(c.name, [c.input(shape)], pool_options([2, 2], [1, 1], Padding.VALID))


@cases("MAX_POOL_2D", [F32], count=3)
def extreme_maxima(c: Case) -> None:
    x = c.input(np.minimum(c.values([1, 4, 4, 3], extreme=True), np.finfo(np.float32).max))
    c.op(c.name, [x], pool_options([1, 2], [1, 1], Padding.SAME))


@cases("MAX_POOL_2D", [F32], count=1)
def infinity_is_kept(c: Case) -> None:
    """LiteRT's own kernels clamp it to the greatest finite float."""
    x = c.input(np.array([[[[1], [np.inf]]]]))
    c.op(c.name, [x], pool_options([1, 2], [1, 1], Padding.VALID))
    c.invoke(expected=[[[[[np.inf]]]]])


@cases(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"], [F32], count=3)
def invalid_pools(c: Case) -> None:
    shape, size, stride, cause = c.cycle(
        [([3, 3, 1], 2, 1, "4 axes"), ([1, 3, 3, 1], 2, 0, "stride 0"), ([1, 3, 3, 1], -1, 1, "-1")]
    )
    c.op(c.name, [c.input(shape)], pool_options([size] * 2, [stride] * 2, Padding.SAME))
    c.refused(cause)


def windowed_operands(c: Case) -> tuple[list[Tensor], list[list[int]]]:
    """A tensor and an initial value; then the sizes, strides and dilations of a window."""
    shape = c.shape((1, 5))
    dilations = [c.integer(1, 2) for _ in shape]
    sizes = [c.integer(1, (n - 1) // step + 1) for n, step in zip(shape, dilations, strict=True)]
    return [c.input(shape), c.operand([])], [sizes, [c.integer(1, 2) for _ in shape], dilations]


@cases("REDUCE_WINDOW", [*WINDOWED, BOOL], count=6, tolerance=ACCUMULATED)
def reduce_window(c: Case) -> None:
    operands, window = windowed_operands(c)
    # LiteRT adds bools as bytes, and gives 2.
    name = c.cycle(["ALL", "ANY", "MUL", "MAXIMUM", "MINIMUM", "ANY" if c.dtype == BOOL else "ADD"])
    options = Options("ReduceWindow", reduce_function=getattr(ReduceWindowFunction, name))
    c.op(c.name, [*operands, *(c.ints(part, I64, constant=True) for part in window)], options)


@cases("REDUCE_WINDOW", [F32], count=2)
def windows_keep_nan(c: Case) -> None:
    """LiteRT forgets a NaN unless it comes last."""
    function = c.cycle([ReduceWindowFunction.MAXIMUM, ReduceWindowFunction.MINIMUM])
    window = [c.ints([entry], I64, constant=True) for entry in (2, 1, 1)]
    operands = [c.input(np.array([np.nan, 1, 1])), c.constant(np.array(1))]
    c.op(c.name, [*operands, *window], Options("ReduceWindow", reduce_function=function))
    c.invoke(expected=[[np.nan, 1]])


@cases("STABLEHLO_REDUCE_WINDOW", [*WINDOWED, BOOL], count=4, tolerance=ACCUMULATED)
def stablehlo_reduce_window(c: Case) -> None:
    operands, (sizes, strides, dilations) = windowed_operands(c)
    body = c.subgraph()
    name = c.cycle(["LOGICAL_AND", "LOGICAL_OR"] if c.dtype == BOOL else list(BODIES))
    # Only the name of the body's op counts, and LiteRT has these for few types.
    kind = BOOL if c.dtype == BOOL else F32
    name = f"STABLEHLO_{BODIES[name]}" if name in BODIES and c.chance() else name
    body.op(name, [body.input([], kind), body.input([], kind)])
    edges = [c.choice([(0, 0), (0, 0), (1, 0), (1, 2), (-1, 1), (2, -1)]) for _ in sizes]
    options = Options(
        "StablehloReduceWindow",
        window_dimensions=sizes,
        window_strides=strides,
        base_dilations=[c.choice([1, 1, 2]) for _ in sizes],
        window_dilations=dilations,
        padding=[edge for pair in edges for edge in pair],
        body_subgraph_index=body.index,
    )
    c.op(c.name, operands, options)


@cases("STABLEHLO_REDUCE_WINDOW", [F32], count=1)
def unknown_body(c: Case) -> None:
    body = c.subgraph()
    body.op("SUB", [body.input([]), body.input([])])
    options = Options(
        "StablehloReduceWindow", window_dimensions=[2], body_subgraph_index=body.index
    )
    c.op(c.name, [c.input([4]), c.constant([])], options)
    c.refused("SUB")


# MediaPipe's kernels come in no Python package that runs a bare model, so numpy defines these two.


def mediapipe_options(size: list[int], stride: list[int], is_same: bool, activation: int) -> bytes:
    fields = [1 if is_same else 2, stride[1], stride[0], size[1], size[0], activation]
    return struct.pack("<10i", *fields, 0, 0, 0, 0)


def windows_of(images: Array, size: list[int], stride: list[int], is_same: bool) -> Array:
    """The taps of each window along a new last axis, with minus infinity outside the images."""
    edges = [(0, 0)] * 4
    for axis in (0, 1) if is_same else ():
        length = images.shape[axis + 1]
        overhang = max(0, (length - 1) // stride[axis] * stride[axis] + size[axis] - length)
        edges[axis + 1] = (overhang // 2, overhang - overhang // 2)
    padded = np.pad(images, edges, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, tuple(size), (1, 2))
    strided = windows[:, :: stride[0], :: stride[1]]
    return strided.reshape(*strided.shape[:4], -1)


@cases("MaxPoolingWithArgmax2D", [F32], count=10, tolerance=EXACT)
def max_with_taps(c: Case) -> None:
    images = np.round(c.values([c.integer(1, 2), c.integer(3, 6), c.integer(3, 6), 2])) + 0.5
    size, stride = ([c.integer(1, 3), c.integer(1, 3)] for _ in range(2))
    is_same, has_relu = c.chance(), c.chance(0.3)
    options = mediapipe_options(size, stride, is_same, has_relu)
    c.op(c.name, [c.input(images)], options, [c.result(), c.result()])
    taps = windows_of(images, size, stride, is_same)
    maxima = np.maximum(taps.max(-1), 0 if has_relu else -np.inf)
    c.invoke(expected=[maxima, taps.argmax(-1).astype(np.float32) + np.float32(0.1)])


@cases("MaxUnpooling2D", [F32], count=6, tolerance=EXACT)
def unpooling(c: Case) -> None:
    shape, size = c.shape(4, most=24), [c.integer(1, 3), c.integer(1, 3)]
    values, taps = c.values(shape), c.values(shape, I32, 0, size[0] * size[1] - 1)
    indices = c.input(taps + 0.1)
    c.op(c.name, [c.input(values), indices], mediapipe_options(size, size, c.chance(), 0))
    windows = np.where(taps[..., None] == np.arange(size[0] * size[1]), values[..., None], 0)
    images = windows.reshape(*shape, *size).transpose(0, 1, 4, 2, 5, 3)
    c.invoke({indices: np.full(shape, c.cycle([9, -1, np.nan]))}, fails=True)
    c.invoke(expected=[images.reshape(shape[0], shape[1] * size[0], -1, shape[3])])


@cases("MaxPoolingWithArgmax2D", [F32], count=1)
def short_options(c: Case) -> None:
    c.op(c.name, [c.input([1, 2, 2, 1])], b"\x01\x00\x00\x00", [c.result(), c.result()])
    c.refused("too short")
