"""Biases, normalisation, softmax, losses, rankings and data formats."""

from functools import partial

import numpy as np

from ..case import ACCUMULATED, EXACT, Case
from ..dtypes import BF16, C64, C128, F16, F32, FLOATS, I16, I32, I64, INTEGERS
from ..flex import flex, flex_cases
from ..graph import Tensor
from ..halves import rounded_once

sums = partial(flex_cases, tolerance=ACCUMULATED, oracle=rounded_once)
NUMBERS = [*FLOATS, *INTEGERS, C64, C128]


@flex_cases(["BiasAdd", "BiasAddV1"], NUMBERS, count=1)
def bias(c: Case) -> None:
    shape = c.shape((2, 5), most=24, empty=0.1)
    is_second = c.name == "FlexBiasAdd" and c.chance()
    attributes = {"data_format": "NCHW"} if is_second else {}
    flex(c, c.name, c.input(shape), c.operand([shape[1 if is_second else -1]]), **attributes)


@flex_cases("BiasAdd", [F32], count=2)
def misshapen_bias(c: Case) -> None:
    flex(c, c.name, c.input([2, 3]), c.constant([1, 3]) if c.number % 2 else c.input([1]))
    c.refused("expected")


@flex_cases("BiasAdd", [F32], count=2)
def single_bias(c: Case) -> None:
    channels = c.cycle([1, 3])
    flex(c, c.name, c.input([2, channels]), c.constant([1]))
    if channels > 1:
        c.refused("expected")


@sums("BiasAddGrad", NUMBERS, count=1)
def bias_gradient(c: Case) -> None:
    gradient = c.input(c.shape((2, 5), most=24, empty=0.1))
    flex(c, c.name, gradient, data_format=c.choice(["NHWC", "NCHW"]))


def batch(c: Case) -> tuple[list[int], int, str]:
    """A shape, its channels and its format."""
    layout = c.choice(["NHWC", "NCHW", "NDHWC", "NCDHW"][: 4 if c.name.endswith("V3") else 2])
    shape = c.shape(len(layout), most=12)
    shape[0] += 3
    return shape, shape[layout.index("C")], layout


def per_channel(c: Case, channels: int, *, constant: bool = False) -> Tensor:
    return c.operand(c.values([channels], F32, 0.25, 2), F32, constant=constant)


@sums("FusedBatchNorm", [F32], count=4)
@sums(["FusedBatchNormV2", "FusedBatchNormV3"], [F16, BF16, F32])
def batch_norm(c: Case) -> None:
    (shape, channels, layout), constant = batch(c), c.chance()
    is_training, share = c.cycle([(False, 1.0), (True, 1.0), (True, 0.25)])
    vectors = [per_channel(c, channels, constant=constant) for _ in range(4)]
    if is_training and share == 1 and c.chance():
        vectors[2:] = [c.constant([0], F32)] * 2
    attributes = {"epsilon": c.choice([1e-3, 0.1]), "exponential_avg_factor": share}
    outputs = flex(
        c,
        c.name,
        c.input(shape),
        *vectors,
        data_format=layout,
        is_training=is_training,
        **attributes,
    )
    # TensorFlow leaves the others unwritten.
    c.outputs = outputs[: 5 if is_training else 3]


@sums("FusedBatchNormGrad", [F32], count=4)
@sums(["FusedBatchNormGradV2", "FusedBatchNormGradV3"], [F16, BF16, F32], count=2)
def batch_norm_gradient(c: Case) -> None:
    (shape, channels, layout), is_training = batch(c), c.cycle([True, False])
    vectors = [per_channel(c, channels) for _ in range(3 + c.name.endswith("V3"))]
    # Without training, TensorFlow's kernel needs the channels last.
    if not is_training and layout[-1] != "C":
        layout, shape = "N" + layout[2:] + "C", [shape[0], *shape[2:], channels]
    operands = c.input(shape), c.input(shape), *vectors
    flex(c, c.name, *operands, data_format=layout, is_training=is_training, epsilon=0.01)


@sums("LRN", [F16, F32], count=4)
def local_response(c: Case) -> None:
    attributes = {"bias": c.real(0.5, 2), "alpha": c.real(0, 1), "depth_radius": c.integer(0, 5)}
    x = c.input([*c.shape(3, most=4), c.integer(1, 9)])
    flex(c, c.name, x, beta=c.cycle([0.5, 0.75, 1.0]), **attributes)


@sums("LRN", [F32], count=1)
def local_response_of_several_tiles(c: Case) -> None:
    flex(c, c.name, c.input(c.values([1, 2, 7, 39], low=0, high=1).round()), depth_radius=3)


@sums(["Softmax", "LogSoftmax"], FLOATS)
def softmax(c: Case) -> None:
    scores = c.values(c.shape((1, 4), most=30, empty=0.1), low=-9, high=9)
    scores[..., 1:2] = c.cycle([0, -np.inf, 3])
    flex(c, c.name, c.input(scores))


@sums("SoftmaxCrossEntropyWithLogits", FLOATS)
def cross_entropy(c: Case) -> None:
    rows, classes = c.integer(0, 4), c.integer(4, 7)
    full = [rows, classes]
    scores, labels = c.cycle([(full, full), (full, [classes]), ([1, classes], [rows, 1])])
    flex(c, c.name, c.input(c.values(scores, low=-1, high=1)), c.input(c.values(labels, low=0)))


@sums("SparseSoftmaxCrossEntropyWithLogits", FLOATS, count=2)
def sparse_cross_entropy(c: Case) -> None:
    rows, classes, index = c.integer(1, 4), c.integer(1, 7), c.cycle([I32, I64])
    labels = c.input(c.values([rows], index, 0, classes - 1), index)
    flex(c, c.name, c.input(c.values([rows, classes], low=-1, high=1)), labels)
    c.fails_with({labels: [c.choice([-1, classes])] * rows})


@flex_cases("TopKV2", [*FLOATS, *INTEGERS], count=1, tolerance=EXACT)
def top_k(c: Case) -> None:
    shape = [*c.shape((0, 2), most=4, empty=0.1), c.integer(1, 9)]
    k = c.ints(c.integer(0, shape[-1]), c.choice([I16, I32, I64]))
    flex(c, c.name, c.input(shape), k, index_type=c.choice([I16, I32, I64]))


@flex_cases(["InTopK", "InTopKV2"], [F32], count=6)
def in_top_k(c: Case) -> None:
    classes, index, k = c.integer(1, 5), c.cycle([I32, I64]), c.integer(0, 3)
    scores = c.values([8, classes]).round()
    scores[0, -1] = c.choice([np.nan, np.inf, -np.inf])
    operands = c.input(scores), c.input(c.values([8], index, -1, classes), index)
    if c.name.endswith("V2"):
        flex(c, c.name, *operands, c.ints(k, index))
    else:
        flex(c, c.name, *operands, k=k)


@flex_cases(["DataFormatDimMap", "DataFormatVecPermute"], [I32, I64], count=4)
def data_format(c: Case) -> None:
    letters = c.cycle(["NHWC", "NDHWC"])
    rank = len(letters)
    source, target = ("".join(letters[i] for i in c.permutation(rank)) for _ in "st")
    if c.name.endswith("Map"):
        values = c.values(c.shape((0, 2), most=8), low=-rank, high=rank - 1)
    else:
        values = c.values([c.choice([rank, rank - 2]), *c.choice([[], [2]])])
    flex(c, c.name, c.input(values), src_format=source, dst_format=target)


@flex_cases(["DataFormatDimMap", "DataFormatVecPermute"], [I32], count=1)
def unrelated_formats(c: Case) -> None:
    flex(c, c.name, c.input([4]), src_format="NHWC", dst_format="NHWW")
    c.refused("permutations")
