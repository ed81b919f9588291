"""TensorFlow's reductions, running totals, segments and sequences."""

import numpy as np

from ..case import ACCUMULATED, EXACT, Case
from ..dtypes import BF16, BOOL, F16, F32, F64, FLOATS, I16, I32, I64, U16
from ..flex import flex, flex_cases
from ..graph import Tensor
from .flex_math import NUMBERS, REALS, WIDER, extreme, widened


def indices(c: Case, values: object) -> Tensor:
    return c.ints(values, c.choice([I32, I64]))


def reduce(c: Case, x: Tensor) -> None:
    rank = len(x.shape or [])
    axes = [c.either_sign(axis, rank) for axis in c.permutation(rank) if c.chance(0.6)]
    given = axes[0] if len(axes) == 1 and c.chance() else axes
    flex(c, c.name, x, indices(c, given), keep_dims=c.chance())


@flex_cases(["Sum", "Prod", "Mean"], NUMBERS, count=2, tolerance=ACCUMULATED)
def totals(c: Case) -> None:
    if c.dtype in (F16, BF16):
        c.oracle = widened
    # The mean of no complex numbers is NaN in one part or in both, by chance.
    empty = 0 if c.dtype.is_complex else 0.1
    reduce(c, c.input(c.shape(most=12 if c.name == "FlexProd" else 24, empty=empty)))


@flex_cases(["Sum", "Mean"], [F16, F32], count=1, tolerance=ACCUMULATED)
@flex_cases("Mean", [I16], count=1)
def long_totals(c: Case) -> None:
    """TensorFlow's float16 sums stop growing at 2048 ones."""
    values = np.full(70_000, 32_000 if c.dtype == I16 else 0.1).astype(c.dtype.numpy)
    flex(c, c.name, c.input(values), c.ints(0))
    total = values.astype(float).sum()
    c.invoke(expected=[total if c.name == "FlexSum" else total / values.size])


@flex_cases(["Max", "Min"], REALS, count=2)
@flex_cases(["All", "Any"], [BOOL], count=8)
def extrema(c: Case) -> None:
    reduce(c, extreme(c, c.shape(most=24, empty=0.15)))


@flex_cases(["ArgMax", "ArgMin"], [*REALS, BOOL], count=2)
def positions(c: Case) -> None:
    shape = c.shape((1, 5), most=24)
    axis = c.either_sign(c.integer(0, len(shape) - 1), len(shape))
    output = c.choice([I32, I64, I16, U16] if c.name == "FlexArgMax" else [I32, I64])
    flex(c, c.name, c.input(shape), indices(c, axis), output_type=output)


@flex_cases(["Cumsum", "Cumprod"], NUMBERS, count=2, tolerance=ACCUMULATED)
@flex_cases("CumulativeLogsumexp", FLOATS, count=4, tolerance=ACCUMULATED)
def running(c: Case) -> None:
    shape = c.shape((1, 4), most=12, empty=0.1)
    values = c.values(shape)
    if c.name == "FlexCumulativeLogsumexp":
        values[c.rng.random(shape) < 0.2] = -np.inf
        c.oracle = widened if c.dtype in WIDER else c.oracle
    axis = indices(c, c.either_sign(c.integer(0, len(shape) - 1), len(shape)))
    flex(c, c.name, c.input(values), axis, exclusive=c.chance(), reverse=c.chance())


@flex_cases(["SegmentSum", "SegmentProd", "SegmentMean"], NUMBERS, count=1, tolerance=ACCUMULATED)
@flex_cases(["SegmentMax", "SegmentMin"], REALS, count=1, tolerance=EXACT)
@flex_cases(["SegmentMean", "SegmentMax"], [F32], count=5, tolerance=ACCUMULATED)
def sorted_segments(c: Case) -> None:
    rows = c.integer(0, 7)
    # TensorFlow adds up half floats in an order of its own, and lets the sum behind a mean wrap.
    if c.dtype in (F16, BF16) or (c.name == "FlexSegmentMean" and c.dtype in WIDER):
        c.oracle = widened
        rows = min(rows, 2) if c.name != "FlexSegmentMean" else rows
    ids = c.input(np.sort(c.values([rows], I32, 0, 4)), c.choice([I32, I64]))
    flex(c, c.name, c.input([rows, *c.shape((0, 2), most=4, empty=0.1)]), ids)


@flex_cases(["SegmentMax", "SegmentMin"], [F32], count=1, tolerance=EXACT)
def infinite_segments(c: Case) -> None:
    flex(c, c.name, c.input(np.array([-np.inf, np.inf, 1, np.nan])), c.ints([0, 2, 3, 3]))


@flex_cases(["SegmentSum", "SegmentMean", "SegmentMax"], [F32], count=2)
def ids_must_be_sorted(c: Case) -> None:
    ids = c.ints([0, 0, 2], constant=False)
    flex(c, c.name, c.input([3, 2]), ids)
    c.fails_with({ids: c.cycle([[1, 0, 2], [-1, 0, 2]])})


@flex_cases(["UnsortedSegmentSum", "UnsortedSegmentProd"], NUMBERS, count=1, tolerance=ACCUMULATED)
@flex_cases(["UnsortedSegmentMax", "UnsortedSegmentMin"], REALS, count=1, tolerance=EXACT)
def unsorted_segments(c: Case) -> None:
    leading, count = c.shape((1, 2), most=6, empty=0.1), c.integer(1, 4)
    id_types = [I16, I32, I64] if c.name == "FlexUnsortedSegmentSum" else [I32, I64]
    ids = c.input(c.values(leading, I32, -1, count - 1), c.choice(id_types))
    flex(c, c.name, c.input([*leading, *c.shape((0, 2), most=3)]), ids, indices(c, count))
    if 0 not in leading:
        c.fails_with({ids: np.full(leading, count)})


@flex_cases("Range", [*FLOATS, I32, I64], count=3, tolerance=EXACT)
def ranges(c: Case) -> None:
    start, delta = c.real(-9, 9), c.real(1, 4) * c.choice([1, -1])
    delta /= 1 if c.dtype.is_integer else 8
    limit = start + delta * c.cycle([c.real(1, 30), 10, 0])
    flex(c, c.name, *(c.operand(np.array(value)) for value in (start, limit, delta)))


@flex_cases("Range", [F32, I32], count=2)
def ranges_that_never_end(c: Case) -> None:
    delta = c.input(np.array(1))
    flex(c, c.name, c.input(np.array(0)), c.input(np.array(3)), delta)
    c.fails_with({delta: c.cycle([0, -1])})


@flex_cases("LinSpace", [F32, F64], count=3, tolerance=EXACT)
def evenly_spaced(c: Case) -> None:
    flex(c, c.name, c.operand([]), c.operand([]), indices(c, c.cycle([c.integer(3, 20), 1, 2])))


@flex_cases("UpperBound", REALS, count=2)
def searches(c: Case) -> None:
    rows = c.integer(1, 3)
    known = np.sort(c.values([rows, c.integer(0, 6)], low=0, high=6).astype(float))
    values = np.concatenate([known[:, :2], c.values([rows, 3], low=0, high=7).astype(float)], 1)
    flex(c, c.name, c.operand(known), c.input(values), out_type=c.choice([I32, I64]))
