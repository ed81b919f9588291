"""Reductions, running sums, searches and segments."""

import math

import numpy as np

from ..case import ACCUMULATED, EXACT, Case, cases
from ..draw import Quant
from ..dtypes import BOOL, F32, I8, I16, I32, I64, QI8, QI16, QU8, QUANTIZED, U8
from ..graph import Options, Tensor

UNSORTED = [f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")]


def some_axes(c: Case, rank: int) -> list[int]:
    """Any of the axes, in any order, now and then with a repeat."""
    axes = [axis for axis in c.permutation(rank) if c.chance(0.55)]
    return [c.either_sign(axis, rank) for axis in axes + (axes[:1] if c.chance(0.2) else [])]


def reduce(c: Case, x: Tensor, axes: list[int], result: Tensor | None = None) -> None:
    c.op(c.name, [x, c.ints(axes)], Options("Reducer", keep_dims=c.chance()), result)


def near_quant(c: Case, x: Tensor, factor: float) -> Quant:
    """Parameters under which results of about `factor` times the input seldom saturate."""
    assert isinstance(x.quant, Quant)
    scale = float(np.float32(np.asarray(x.quant.scale) * factor * c.real(0.5, 2)))
    return Quant(scale, c.quant().zero_point)


@cases("SUM", [BOOL], count=2)
@cases(["MEAN", "SUM"], [F32, I32, I64], count=8, tolerance=ACCUMULATED)
def plain_sums(c: Case) -> None:
    shape = c.shape((0, 7), empty=0.15)
    x = c.input(c.values(shape, extreme=c.dtype != F32 and c.number == 0))
    reduce(c, x, some_axes(c, len(shape)))


@cases(["MEAN", "SUM"], QUANTIZED, count=10)
def quantized_sums(c: Case) -> None:
    shape = c.shape((0, 5), most=100)
    x = c.input(shape)
    quant = x.quant if c.chance(0.3) else near_quant(c, x, 4 if c.name == "SUM" else 1)
    reduce(c, x, some_axes(c, len(shape)), c.result(quant=quant))


@cases(["MEAN", "SUM"], [I8, U8, I16], count=1)
def small_integers_without_a_scale(c: Case) -> None:
    """LiteRT rescales them by 0 / 0."""
    values = c.values([3, 5])
    c.op(c.name, [c.input(values), c.ints([1])], Options("Reducer"))
    exact = np.trunc(values.mean(1)) if c.name == "MEAN" else values.sum(1)
    c.invoke(expected=[exact.astype(values.dtype)])


@cases("REDUCE_PROD", [QI8], count=1)
def quantized_product_of_nothing(c: Case) -> None:
    """LiteRT leaves the output unwritten."""
    result = c.result(quant=Quant(1 / 64, 3))
    c.op(c.name, [c.input([2, 0]), c.ints([1])], Options("Reducer"), result)
    c.invoke(expected=[[67, 67]])


@cases(["MEAN", "SUM"], [QI8], count=1)
def quantized_sum_of_nothing(c: Case) -> None:
    """LiteRT gives the integer 0, whatever the zero point."""
    c.op(c.name, [c.input([2, 0]), c.ints([1])], Options("Reducer"), c.result(quant=Quant(1, 3)))
    c.invoke(expected=[[3, 3]])


@cases(["MEAN", "SUM", "REDUCE_MAX"], [F32, QI8, QU8], count=5, tolerance=ACCUMULATED)
def long_axes(c: Case) -> None:
    """Axes that take several passes. The values repeat, which keeps the case small."""
    wide = [([1, 17, 19, 9], [1, 2]), ([2, 4500], [1]), ([150, 2, 35], [0, 2])]
    shape, axes = c.cycle([*wide, ([2, 11, 13, 3], [1, 2]), ([1400, 2], [0])])
    x = c.input(np.resize(c.values([101], low=1 if c.dtype == F32 else None), shape))
    is_rescaled = c.name == "SUM" and c.dtype.quantized
    reduce(c, x, axes, c.result(quant=near_quant(c, x, 3000)) if is_rescaled else None)


@cases("SUM", [F32], count=2)
def long_sums_stay_accurate(c: Case) -> None:
    """LiteRT's reference kernel adds in order, and is off in the fourth digit."""
    values = np.full([30_000, c.cycle([1, 2])], 0.1, np.float32)
    c.op(c.name, [c.input(values), c.ints([0])], Options("Reducer"))
    c.invoke(expected=[values.sum(0, np.float64)])


@cases("REDUCE_PROD", [F32, I8, U8, I16, I32, I64, BOOL], count=5)
def plain_products(c: Case) -> None:
    shape = c.shape((0, 5), most=24, empty=0.15)
    reduce(c, c.input(shape), some_axes(c, len(shape)))


@cases("REDUCE_PROD", [QI8, QI16], count=10)
def quantized_products(c: Case) -> None:
    shape = c.shape((1, 4), most=16)
    x = c.input(shape, quant=Quant(c.real(2, 4) / 2 / c.dtype.limits[1], c.quant().zero_point))
    reduce(c, x, some_axes(c, len(shape)), c.result(quant=near_quant(c, x, 2)))


@cases(["REDUCE_MAX", "REDUCE_MIN"], [F32, I32, I64, BOOL, *QUANTIZED], count=5, tolerance=EXACT)
def extrema(c: Case) -> None:
    shape = c.shape((0, 7), empty=0.15)
    reduce(c, c.input(c.values(shape, extreme=c.dtype != F32)), some_axes(c, len(shape)))


@cases(["REDUCE_MAX", "REDUCE_MIN"], [F32], count=1, tolerance=EXACT)
def extrema_skip_nan(c: Case) -> None:
    reduce(c, c.input(np.array([[np.nan, 1, 2], [-np.inf, np.nan, np.inf]])), [1])


@cases("REDUCE_MAX", [F32], count=2, tolerance=EXACT)
def extremum_of_infinities(c: Case) -> None:
    """LiteRT's reference kernel gives the least finite float, and then NaN."""
    values, axes, expected = c.cycle([([[-np.inf] * 2], [1], [-np.inf]), ([np.nan, 1], [0], 1)])
    c.op(c.name, [c.input(np.array(values)), c.ints(axes)], Options("Reducer"))
    c.invoke(expected=[np.array(expected)])


@cases(["REDUCE_ANY", "REDUCE_ALL"], [BOOL], count=10)
def truths(c: Case) -> None:
    shape = c.shape((0, 6), empty=0.15)
    values = (c.rng.random(shape) < 0.15) == (c.name == "REDUCE_ANY")
    reduce(c, c.input(np.asarray(values)), some_axes(c, len(shape)))


@cases(["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX"], [F32], count=2)
def axis_out_of_range(c: Case) -> None:
    c.op(c.name, [c.input([2, 3]), c.ints([c.cycle([2, -3])], constant=True)], Options("Reducer"))
    c.refused("out of range")


@cases("REDUCE_MAX", [QI8], count=1)
def extremum_cannot_rescale(c: Case) -> None:
    c.op(c.name, [c.input([3]), c.ints([0], constant=True)], Options("Reducer"), c.result())
    c.refused("scale and zero point")


@cases("CUMSUM", [F32, I32, I64], count=8, tolerance=ACCUMULATED)
def running_sums(c: Case) -> None:
    shape = c.shape((1, 6), empty=0.1)
    x = c.input(c.values(shape, extreme=c.dtype != F32 and c.chance(0.2)))
    axis = c.either_sign(c.integer(0, len(shape) - 1), len(shape))
    exclusive, reverse = divmod(c.number % 4, 2)
    c.op(c.name, [x, c.ints(axis)], Options("Cumsum", exclusive=exclusive, reverse=reverse))


def search(c: Case, x: Tensor, axis: Tensor) -> None:
    index = c.choice([I32, I64])
    options = Options("ArgMax" if c.name == "ARG_MAX" else "ArgMin", output_type=index.code)
    c.op(c.name, [x, axis], options, c.result(index))


@cases(["ARG_MAX", "ARG_MIN"], [F32, I32, QI8, QU8, BOOL], count=7)
def positions(c: Case) -> None:
    shape = c.cycle([[5, 21], [2, 70], [7, 17], *[c.shape((1, 6))] * 4])
    axis = [1, 1, 0][c.number] if c.number < 3 else c.integer(0, len(shape) - 1)
    x = c.input(c.values(shape, extreme=c.chance(0.4)))
    search(c, x, c.ints(c.either_sign(axis, len(shape)), c.choice([I32, I64])))


@cases(["ARG_MAX", "ARG_MIN"], [F32], count=1)
def position_among_nothing(c: Case) -> None:
    search(c, c.input([2, 0]), c.ints(1, constant=True))
    c.refused("empty")


@cases("TOPK_V2", [F32, QI8, QU8, I16, I32, I64], count=5, tolerance=EXACT)
def largest(c: Case) -> None:
    shape = [2, 90] if c.number == 0 else c.shape((1, 5), empty=0.1)
    x = c.input(c.values(shape, extreme=c.chance()))
    count = c.ints(c.integer(0, min(shape[-1], 12)), c.choice([I16, I32]))
    c.op(c.name, [x, count], None, [c.like(x), c.result(c.choice([I16, I32]))])


@cases("TOPK_V2", [F32], count=2)
def too_many_largest(c: Case) -> None:
    count = c.ints(c.cycle([4, -1]), constant=True)
    c.op(c.name, [c.input([2, 3]), count], None, [c.result(), c.result(I32)])
    c.refused()


@cases("SEGMENT_SUM", [F32, I32], count=6, tolerance=ACCUMULATED)
def sorted_segments(c: Case) -> None:
    shape = c.shape((1, 4), empty=0.15)
    steps = c.values([shape[0]], I32, 0, 1)
    steps[:1] = 0
    c.op(c.name, [c.input(shape), c.ints(np.cumsum(steps))])


@cases("SEGMENT_SUM", [F32], count=1)
def segments_change_between_invokes(c: Case) -> None:
    ids = c.ints([0, 0, 1], constant=False)
    c.op(c.name, [c.input([3, 2]), ids])
    c.invoke({ids: [0, 1, 2]})
    c.fails_with({ids: [0, 1, 0]})
    c.fails_with({ids: [-1, 0, 0]})


@cases(UNSORTED, [F32, I32], count=5, tolerance=ACCUMULATED)
def unsorted_segments(c: Case) -> None:
    shape, count = c.shape((1, 4), most=24, empty=0.1), c.integer(1, 4)
    leading = shape[: c.integer(1, len(shape))]
    ids = c.values(leading, I32, -1, count - 1)
    if c.name.endswith(("MAX", "MIN")) or math.prod(shape) == 0:
        c.tolerance = EXACT
    c.op(c.name, [c.input(shape), c.ints(ids), c.ints(c.choice([count, [count]]))])


@cases(UNSORTED, [F32], count=1)
def segment_out_of_range(c: Case) -> None:
    ids = c.ints([1, 0, 1], constant=False)
    c.op(c.name, [c.input([3, 2]), ids, c.ints(2, constant=True)])
    c.fails_with({ids: [0, 2, 1]})


@cases("UNSORTED_SEGMENT_SUM", [F32], count=1)
def ids_must_match_the_data(c: Case) -> None:
    c.op(c.name, [c.input([3, 2]), c.ints([0, 1]), c.ints(2, constant=True)])
    c.refused("leading axes")
