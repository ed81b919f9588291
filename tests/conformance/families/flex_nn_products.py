"""Convolutions, their gradients, and products of matrices."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..case import ACCUMULATED, Case
from ..dtypes import C64, C128, F32, F64, FLOATS, I16, I32, I64
from ..flex import flex, flex_cases
from ..halves import rounded_once
from ..windows import positions

sums = partial(flex_cases, tolerance=ACCUMULATED, oracle=rounded_once)
FACTORS = [*FLOATS, I32, I64, C64, C128]
PLAIN = {"strides": [1, 1, 1, 1], "padding": "VALID"}


@dataclass
class Layer:
    input: list[int]
    filter: list[int]
    output: list[int]
    attributes: dict[str, Any]


def layer(c: Case, *, dilates: bool = False, groups: int = 1) -> Layer:
    """Random shapes and attributes for the kind of convolution that the op's name tells."""
    rank, is_depthwise = 3 if "3D" in c.name else 2, "Depthwise" in c.name
    padding = c.choice(["SAME", "VALID", "EXPLICIT"][: 5 - rank])
    taps = [c.integer(1, 3) for _ in range(rank)]
    strides = [c.choice([1, 1, 2, 3]) for _ in range(rank)]
    strides = [strides[0]] * rank if is_depthwise else strides
    if rank == 3 and padding == "SAME":
        # With a longer stride TensorFlow pads by a negative amount.
        strides = [min(stride, size + 1) for stride, size in zip(strides, taps, strict=True)]
    dilations = [c.integer(1, 2) if dilates else 1 for _ in range(rank)]
    spans = [(size - 1) * gap + 1 for size, gap in zip(taps, dilations, strict=True)]
    sizes = [c.integer(1 if padding == "SAME" else span, span + 5 - rank) for span in spans]
    margins = [[c.integer(0, 2) * (padding == "EXPLICIT") for _ in "ab"] for _ in range(rank)]
    counts = positions(padding, sizes, margins, spans, strides)
    attributes = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1], "padding": padding}
    if padding == "EXPLICIT":
        attributes["explicit_paddings"] = [0, 0, *margins[0], *margins[1], 0, 0]
    batch, inputs, outputs = c.integer(1, 2), c.integer(1, 3), c.integer(1, 3) * groups
    channels = inputs * outputs if is_depthwise else outputs
    return Layer(
        [batch, *sizes, inputs * groups],
        [*taps, inputs, outputs],
        [batch, *counts, channels],
        attributes,
    )


@sums(["Conv2D", "Conv3D", "DepthwiseConv2dNative"], [*FLOATS], count=2)
@sums(["Conv2D", "Conv3D", "DepthwiseConv2dNative"], [F32], count=4)
@sums("Conv2D", [I32])
def convolution(c: Case) -> None:
    is_general = c.name == "FlexConv2D"
    it = layer(c, dilates=is_general and c.chance(), groups=c.cycle([1, 2]) if is_general else 1)
    x = c.input(it.input)
    flex(c, c.name, x, c.operand(it.filter), **it.attributes)
    c.invoke()
    if c.chance(0.3):
        c.invoke({x: c.values([0, *it.input[1:]])})


OF_INPUT = ["Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"]
OF_FILTER = [name.replace("Input", "Filter") for name in OF_INPUT]


@sums(OF_INPUT, FLOATS, count=2)
@sums(OF_INPUT[0], [I32])
def input_gradient(c: Case) -> None:
    it = layer(c)
    is_short = c.name == "FlexConv2DBackpropInput" and c.chance(0.3)
    sizes = c.ints(it.input[1:3] if is_short else it.input)
    flex(c, c.name, sizes, c.operand(it.filter), c.input(it.output), **it.attributes)


@sums(OF_FILTER, FLOATS, count=2)
def filter_gradient(c: Case) -> None:
    it = layer(c)
    flex(c, c.name, c.input(it.input), c.ints(it.filter), c.input(it.output), **it.attributes)


@sums("DepthwiseConv2dNativeBackpropFilter", [F32], count=1)
def filter_gradient_of_many_channels(c: Case) -> None:
    operands = c.input([1, 2, 3, 19]), c.ints([2, 2, 19, 1]), c.input([1, 1, 2, 19])
    flex(c, c.name, *operands, **PLAIN)


@sums(["Conv2DBackpropInput", "Conv2DBackpropFilter"], [F32, F64], count=1)
@sums(["DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter"], [F32], count=1)
def dilated_gradient(c: Case) -> None:
    """TensorFlow's CPU kernels lack dilation, so the answer comes from the definition."""
    x, weights, gradient = c.values([1, 5, 6, 1]), c.values([2, 2, 1, 2]), c.values([1, 3, 3, 2])
    of_input, of_filter = np.zeros(x.shape), np.zeros(weights.shape)
    for down, across in np.ndindex(2, 2):
        under = np.s_[:, 2 * down : 2 * down + 3, 3 * across : 3 * across + 3]
        of_input[under] += gradient @ weights[down, across].T
        of_filter[down, across] = np.einsum("nhwi,nhwo->io", x[under], gradient)
    if c.name.endswith("Input"):
        operands, expected = [c.ints(x.shape), c.operand(weights)], of_input
    else:
        operands, expected = [c.input(x), c.ints(weights.shape)], of_filter
    flex(c, c.name, *operands, c.input(gradient), dilations=[1, 2, 3, 1], **PLAIN)
    c.invoke(expected=[expected])


@sums([*OF_INPUT, *OF_FILTER], [F32], count=1)
def misshapen_gradient(c: Case) -> None:
    it = layer(c)
    gradient = c.input([it.output[0] + 1, *it.output[1:]])
    if "Input" in c.name:
        operands = [c.ints(it.input, constant=True), c.input(it.filter)]
    else:
        operands = [c.input(it.input), c.ints(it.filter, constant=True)]
    flex(c, c.name, *operands, gradient, **it.attributes)
    c.refused("expected shape")


@sums("Conv2D", [F32], count=4)
def refused_convolution(c: Case) -> None:
    faults: list[tuple[dict[str, Any], int, str]] = [
        ({"data_format": "NCHW"}, 3, "NCHW"),
        ({"strides": [2, 1, 1, 1]}, 3, "along the batch"),
        ({"strides": [1, 0, 1, 1]}, 3, "stride 0"),
        ({}, 2, "does not fit"),
    ]
    attributes, depth, message = c.cycle(faults)
    flex(c, c.name, c.input([1, 3, 3, 3]), c.constant([1, 1, depth, 1]), **PLAIN | attributes)
    c.refused(message)


@sums("FusedPadConv2D", FLOATS, count=2)
def padded_convolution(c: Case) -> None:
    margins = [[0, 0], *([c.integer(0, 2), c.integer(0, 2)] for _ in "hw"), [0, 0]]
    # TensorFlow repeats the result of the first image for the others.
    operands = c.input([1, 3, 4, 2]), c.ints(margins), c.operand([2, 3, 2, 2])
    mode, padding = c.cycle(["REFLECT", "SYMMETRIC"]), c.choice(["SAME", "VALID"])
    flex(c, c.name, *operands, mode=mode, strides=[1, c.integer(1, 2), 2, 1], padding=padding)


@sums(["MatMul", "BatchMatMul", "BatchMatMulV2"], FACTORS, count=2)
@sums("BatchMatMulV2", [I16], count=2)
def product(c: Case) -> None:
    stacks: tuple[list[int], list[int]] = ([], [])
    if c.name != "FlexMatMul":
        stacks = c.broadcast_pair((0, 3), most=4, empty=0.1)
    stacks = (stacks[0], stacks[0]) if c.name == "FlexBatchMatMul" else stacks
    rows, depth, columns = c.shape(3, most=30, empty=0.1)
    flips = [c.chance(), c.chance()]
    left = [*stacks[0], *([depth, rows] if flips[0] else [rows, depth])]
    right = [*stacks[1], *([columns, depth] if flips[1] else [depth, columns])]
    names = ["transpose_a", "transpose_b"] if c.name == "FlexMatMul" else ["adj_x", "adj_y"]
    flex(c, c.name, c.input(left), c.operand(right), **dict(zip(names, flips, strict=True)))


@sums("MatMul", [I32], count=2)
def product_of_several_tiles(c: Case) -> None:
    rows, depth = c.cycle([(5, 131), (131, 2)])
    left, right = c.values([rows, depth], low=0, high=1), c.values([depth, 9], low=-1, high=1)
    flex(c, c.name, c.input(left), c.input(right))


@sums(["MatMul", "BatchMatMul"], [F32], count=1)
def refused_product(c: Case) -> None:
    flex(c, c.name, c.input([1, 2, 2]), c.input([3, 2, 2]))
    c.refused("axes")


EQUATIONS = """
    ij->ji ii->i iij->j i->ii ijk-> ...ii->...i i...j->j... i->...i -> ij,jk->ik ij,kj->ki
    bij,bjk->bik btnh,bsnh->bnts abc,cde->abde ...ij,...jk->...ik ij,...j->...i i...,i...->...
    i,j->ji bi,bi->b ij,ij->ij iij,jk->ki ijx,jky->ik i,i->ii ,i->i b...i,bij->bj...
""".split()  # noqa: SIM905


@sums("Einsum", [F32], count=len(EQUATIONS))
@sums("Einsum", [t for t in FACTORS if t != F32], count=2)
def einsum(c: Case) -> None:
    equation = c.cycle(EQUATIONS) if c.dtype == F32 else c.choice(EQUATIONS)
    sizes = {label: [c.integer(1, 3) * c.chance(0.97)] for label in sorted(set(equation))}
    terms = equation.replace("...", ".").partition("->")[0].split(",")
    shapes = [
        [size for label in term for size in (sizes | {".": unnamed})[label]]
        for term, unnamed in zip(terms, c.broadcast_pair((0, 2), most=4), strict=False)
    ]
    constant = c.integer(0, 3) if len(shapes) == 2 else None
    operands = [c.operand(shape, constant=i == constant) for i, shape in enumerate(shapes)]
    flex(c, c.name, operands, equation=equation)


@sums("Einsum", [F32], count=6)
def refused_einsum(c: Case) -> None:
    equation, message = c.cycle(
        [
            ("ij,ij", "no arrow"),
            ("ij->ij", "inputs"),
            ("ij,ij->k", "in no input"),
            ("ij,ij->ij", "has sizes"),
            ("ijk,ij->i", "does not fit"),
            ("...j,ij->i", "ellipsis"),
        ]
    )
    flex(c, c.name, [c.input([1, 2]), c.input([3, 2])], equation=equation)
    c.refused(message)
