"""Pooling, greyscale dilation, and their gradients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..case import ACCUMULATED, EXACT, Case
from ..dtypes import BF16, F32, FLOATS, I32, I64, INTEGERS, U32, U64, Array
from ..flex import flex, flex_cases
from ..graph import Tensor
from ..halves import rounded_once
from ..windows import positions

REALS = [*FLOATS, *INTEGERS]
POOLED = [t for t in REALS if t not in (U32, U64)]
VOXELS = [BF16, F32]


@dataclass
class Pool:
    input: list[int]
    output: list[int]
    attributes: dict[str, Any]
    lists: list[Tensor]
    """The sizes and strides, for the ops that take them as inputs."""


def pool(c: Case, rates: tuple[int, ...] = (1, 1, 1)) -> Pool:
    rank = 3 if "3D" in c.name else 2
    is_general = c.name in ("FlexMaxPool", "FlexMaxPoolGrad")
    padding = c.choice(["SAME", "VALID", "EXPLICIT"][: 2 + is_general])
    taps, strides = ([c.integer(1, 3) for _ in range(rank)] for _ in "ts")
    if rank == 3 and padding == "SAME":
        # With a longer stride TensorFlow pads by a negative amount.
        strides = [min(stride, size + 1) for stride, size in zip(strides, taps, strict=True)]
    spans = [(size - 1) * rate + 1 for size, rate in zip(taps, rates, strict=False)]
    sizes = [c.integer(1 if padding == "SAME" else span, span + 5 - rank) for span in spans]
    margins = [[c.integer(0, size - 1) * (padding == "EXPLICIT") for _ in "ab"] for size in taps]
    counts = positions(padding, sizes, margins, spans, strides)
    attributes = {"ksize": [1, *taps, 1], "strides": [1, *strides, 1], "padding": padding}
    if padding == "EXPLICIT":
        attributes["explicit_paddings"] = [0, 0, *margins[0], *margins[1], 0, 0]
    names = ["ksize", "strides"] if c.name.endswith("V2") else []
    lists = [c.ints(attributes.pop(name)) for name in names]
    batch, channels = c.integer(1, 2), c.choice([1, 2, 3, 9] if rank == 2 else [1, 2, 3])
    return Pool([batch, *sizes, channels], [batch, *counts, channels], attributes, lists)


def whole(c: Case, shape: list[int]) -> Array:
    """Few distinct values, so that there are ties, and sums are exact in any order."""
    return c.values(shape, I32, -4, 4).astype(c.dtype.numpy)


@flex_cases("AvgPool", FLOATS, tolerance=ACCUMULATED, oracle=rounded_once)
@flex_cases("AvgPool3D", VOXELS, tolerance=ACCUMULATED, oracle=rounded_once)
@flex_cases(["MaxPool", "MaxPoolV2"], POOLED, count=1, tolerance=EXACT)
@flex_cases("MaxPool3D", VOXELS, tolerance=EXACT)
def pooling(c: Case) -> None:
    it = pool(c)
    x = c.input(it.input)
    flex(c, c.name, x, *it.lists, **it.attributes)
    c.invoke()
    if c.chance(0.2):
        c.invoke({x: c.values([0, *it.input[1:]])})


@flex_cases("MaxPool", [F32], count=1, tolerance=EXACT)
def across_channels(c: Case) -> None:
    flex(c, c.name, c.input([2, 1, 2, 6]), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="SAME")


@flex_cases(["AvgPool", "MaxPool"], [F32], count=3)
def refused_pool(c: Case) -> None:
    faults: list[tuple[dict[str, Any], str]] = [
        ({"data_format": "NCHW"}, "NCHW"),
        ({"ksize": [2, 1, 1, 1]}, "along the batch"),
        ({"ksize": [1, 0, 1, 1]}, "size 0"),
    ]
    attributes, message = c.cycle(faults)
    plain = {"ksize": [1] * 4, "strides": [1] * 4, "padding": "SAME"}
    flex(c, c.name, c.input([2, 2, 2, 2]), **plain | attributes)
    c.refused(message)


@flex_cases("AvgPoolGrad", FLOATS, tolerance=ACCUMULATED, oracle=rounded_once)
@flex_cases("AvgPool3DGrad", VOXELS, tolerance=ACCUMULATED, oracle=rounded_once)
def average_gradient(c: Case) -> None:
    it = pool(c)
    flex(c, c.name, c.ints(it.input), c.input(it.output), **it.attributes)


@flex_cases(["MaxPoolGrad", "MaxPoolGradV2"], REALS, count=1)
@flex_cases(["MaxPoolGradGrad", "MaxPoolGradGradV2"], REALS, count=1)
@flex_cases(["MaxPool3DGrad", "MaxPool3DGradGrad"], VOXELS)
def max_gradient(c: Case) -> None:
    it = pool(c)
    x = c.input(whole(c, it.input))
    if c.dtype in POOLED:
        [maxima] = flex(c, c.name.replace("Grad", ""), x, *it.lists, **it.attributes)
    else:
        maxima = c.input(whole(c, it.output))
    gradient = c.input(whole(c, it.input if "GradGrad" in c.name else it.output))
    flex(c, c.name, x, maxima, gradient, *it.lists, **it.attributes)


@flex_cases("MaxPoolWithArgmax", REALS, count=1, tolerance=EXACT)
def with_argmax(c: Case) -> None:
    it = pool(c)
    x = c.input(c.values(it.input, extreme=True))
    index = c.choice([I32, I64])
    flex(c, c.name, x, Targmax=index, include_batch_in_index=c.chance(), **it.attributes)


@flex_cases("MaxPoolGradWithArgmax", REALS, count=1)
def gradient_with_argmax(c: Case) -> None:
    it, counts_batch = pool(c), c.chance()
    size = int(np.prod(it.input[1:]))
    starts = np.arange(it.input[0]).reshape(-1, 1, 1, 1) * size * counts_batch
    indices = c.input(c.values(it.output, I64, 0, size - 1) + starts, I64)
    operands = c.input(whole(c, it.input)), c.input(whole(c, it.output)), indices
    flex(c, c.name, *operands, include_batch_in_index=counts_batch, **it.attributes)
    c.fails_with({indices: np.full(it.output, c.choice([-1, size * it.input[0]]))})


@flex_cases(["Dilation2D", "Dilation2DBackpropInput", "Dilation2DBackpropFilter"], REALS, count=1)
def dilation(c: Case) -> None:
    rates = (c.integer(1, 2), c.integer(1, 3))
    it = pool(c, rates)
    taps = it.attributes.pop("ksize")[1:3]
    # Sums of wide integers must not overflow, which C++ leaves undefined.
    is_extreme = c.dtype not in (I32, I64) and c.chance(0.3)
    operands = [c.input(c.values(it.input, extreme=is_extreme)), c.operand([*taps, it.input[3]])]
    operands += [c.input(whole(c, it.output))] if "Backprop" in c.name else []
    flex(c, c.name, *operands, rates=[1, *rates, 1], **it.attributes)


@flex_cases("Dilation2D", [F32], count=1)
def dilation_of_long_rows(c: Case) -> None:
    operands = c.input(whole(c, [1, 2, 47, 3])), c.constant([2, 3, 3])
    flex(c, c.name, *operands, strides=[1] * 4, rates=[1] * 4, padding="SAME")
