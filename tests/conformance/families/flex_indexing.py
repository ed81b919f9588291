"""TensorFlow's ops that read, write or give indices, and those on diagonals."""

import math

import numpy as np

from ..case import EXACT, Case, cases
from ..dtypes import (
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    FLOATS,
    I16,
    I32,
    I64,
    INTEGERS,
    STRING,
    U8,
    Array,
)
from ..flex import flex, flex_cases
from ..graph import Tensor
from .flex_movement import NUMBERS, PLAIN_WIDTHS, fixed, moves

REALS = [*FLOATS, *INTEGERS]
ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]


@moves(["Gather", "GatherV2"], count=3)
def gather(c: Case) -> None:
    shape, kind = c.shape((1, 5), most=24), c.cycle([I32, I64, I16 if "V2" in c.name else I32])
    axis = c.integer(0, len(shape) - 1) if c.name == "FlexGatherV2" else 0
    batch = shape[: c.integer(0, axis)]
    picks = [*batch, *c.shape((0, 2), most=4, empty=0.1)]
    indices = c.input(c.values(picks, I32, 0, shape[axis] - 1), kind)
    if c.name == "FlexGather":
        flex(c, c.name, c.operand(shape), indices)
    else:
        shared = c.either_sign(len(batch), len(picks))
        which = c.ints(c.either_sign(axis, len(shape)), c.choice([I32, I64]))
        flex(
            c, c.name, c.operand(shape), indices, which, batch_dims=shared if shared else len(batch)
        )
    if math.prod(picks) and c.chance(0.3):
        c.fails_with({indices: np.full(picks, c.choice([-1, shape[axis]]))})


def vectors(
    c: Case, shape: list[int], batch: list[int], least_depth: int
) -> tuple[Tensor, list[int], dict[str, str]]:
    """Index vectors, the shape of the rows that they name, and what is done with bad ones."""
    depth, policy = (
        c.integer(least_depth, len(shape)),
        c.choice(["", "", "DEFAULT", "ERROR", "IGNORE"]),
    )
    slack = int(policy == "IGNORE")
    values = c.rng.integers(-slack, np.array(shape[:depth], int) + slack, [*batch, depth])
    attributes = {"bad_indices_policy": policy} if policy else {}
    return c.input(values, c.choice([I32, I64])), [*batch, *shape[depth:]], attributes


def maybe_fail(c: Case, indices: Tensor, attributes: dict[str, str]) -> None:
    if math.prod(indices.shape or []) and "IGNORE" not in attributes.values() and c.chance(0.3):
        c.fails_with({indices: np.full(indices.shape or [], c.choice([-1, 99]))})


@moves("GatherNd", count=3)
def gather_nd(c: Case) -> None:
    shape = c.shape((1, 5), most=16)
    indices, _, attributes = vectors(c, shape, c.shape((0, 2), most=4, empty=0.1), 0)
    flex(c, c.name, c.operand(shape), indices, **attributes)
    maybe_fail(c, indices, attributes)


@moves("ScatterNd", [*NUMBERS, BOOL], 1)
@moves("ScatterNd", [STRING], 4)
def scatter_nd(c: Case) -> None:
    shape = c.shape((1, 4), most=12)
    indices, rows, attributes = vectors(c, shape, c.shape((1, 2), most=5, empty=0.1), 1)
    flex(c, c.name, indices, c.input(rows), c.ints(shape, indices.dtype), **attributes)
    maybe_fail(c, indices, attributes)


@moves(["TensorScatterAdd", "TensorScatterSub"], NUMBERS, 1)
@moves(["TensorScatterMax", "TensorScatterMin"], REALS, 1)
@moves("ScatterNdNonAliasingAdd", [F32, I64, C64, BOOL])
@moves("TensorScatterUpdate")
def tensor_scatter(c: Case) -> None:
    shape = c.shape((1, 4), most=12)
    x = c.operand(shape)
    for _ in range(c.integer(1, 2)):  # The second is made in place.
        indices, rows, attributes = vectors(c, shape, c.shape((1, 2), most=4, empty=0.1), 1)
        [x] = flex(c, c.name, x, indices, c.input(rows), **attributes)
    maybe_fail(c, indices, attributes)


@moves("ScatterNdNonAliasingAdd", [F32], 1)
def vector_of_rows(c: Case) -> None:
    flex(c, c.name, c.input(np.zeros(3)), c.ints([2, 0, 2]), c.input(np.array([1, 2, 4])))
    c.invoke(expected=[[2, 0, 5]])  # TensorFlow checks all three, and applies only the first.


@moves("TensorScatterAdd", [F32])
def bad_scatter(c: Case) -> None:
    rows, policy = c.cycle([([1, 3], ""), ([1, 2], "CLAMP")])
    flex(c, c.name, c.input([3, 2]), c.ints([[0]]), c.input(rows), bad_indices_policy=policy)
    c.refused(c.cycle(["updates", "bad_indices_policy"]))


@moves(["InplaceAdd", "InplaceSub"], NUMBERS, 1)
@moves("InplaceUpdate")
def in_place(c: Case) -> None:
    shape, count = c.shape((1, 3), most=8), c.integer(0, 4)
    flex(
        c,
        c.name,
        c.input(shape),
        c.ints(c.values([count], I32, -9, 9)),
        c.input([count, *shape[1:]]),
    )


@moves("DynamicPartition", count=3)
def partition(c: Case) -> None:
    shape, count = c.shape((0, 4), most=16, empty=0.1), c.integer(1, 4)
    outer = shape[: c.integer(0, len(shape))]
    parts = c.input(c.values(outer, I32, 0, count - 1), I32)
    flex(c, c.name, c.input(shape), parts, num_partitions=count)
    if math.prod(outer) and c.chance(0.3):
        c.fails_with({parts: np.full(outer, c.choice([-1, count]))})


@moves(["DynamicStitch", "ParallelDynamicStitch"])
def stitch(c: Case) -> None:
    shapes = [c.shape((0, 2), most=4, empty=0.2) for _ in range(c.integer(1, 3))]
    row, counts = c.shape((0, 2), most=3), [math.prod(shape) for shape in shapes]
    # TensorFlow leaves rows with no index unwritten, and only the serial op orders repeated ones.
    length = max(1, sum(counts) - c.integer(0, 2) * (c.name == "FlexDynamicStitch"))
    flat = np.split(c.rng.permutation(sum(counts)) % length, np.cumsum(counts)[:-1])
    indices = [c.ints(part.reshape(shape)) for part, shape in zip(flat, shapes, strict=True)]
    flex(c, c.name, indices, [c.operand([*shape, *row]) for shape in shapes])


@cases("FlexDynamicStitch", [F32], count=1, tolerance=EXACT)
def stitch_with_gaps(c: Case) -> None:
    indices = c.ints([3, 1], constant=False)
    flex(c, c.name, [indices], [c.input(np.array([5, 7]))])
    c.invoke({indices: [0, -1]}, fails=True)
    c.invoke(expected=[[0, 7, 0, 5]])  # TensorFlow leaves the gaps unwritten.


@moves("InvertPermutation", [I32, I64], 4)
def invert(c: Case) -> None:
    x = c.ints(c.permutation(c.cycle([0, 1, 7, 20])), c.dtype, constant=False)
    flex(c, c.name, x)
    c.fails_with({x: np.array(c.cycle([[0, 0], [1], [-1, 0], [[0]]]))})


def repeating(c: Case, shape: list[int]) -> Array:
    """Values that repeat, among them NaN and both zeros."""
    # TensorFlow tells the two zeros of 16-bit floats apart only by chance.
    pool = c.values([3], extreme=c.dtype not in FLOATS or c.dtype in (F32, F64))
    return np.asarray(pool[c.rng.integers(0, 3, shape)])


@moves("ListDiff", [*REALS, STRING], 1)
def difference(c: Case) -> None:
    values, cut = repeating(c, [c.integer(2, 12)]), c.integer(0, 2)
    flex(c, c.name, c.input(values[cut:]), c.operand(values[:cut]), out_idx=c.choice([I32, I64]))


@moves(["Unique", "UniqueWithCounts"], [*REALS, BOOL, STRING], 1)
def unique(c: Case) -> None:
    flex(c, c.name, c.input(repeating(c, [c.integer(0, 16)])), out_idx=c.choice([I32, I64]))


@moves(["UniqueV2", "UniqueWithCountsV2"], [U8, F32, I64, STRING], 4)
def unique_slices(c: Case) -> None:
    shape = c.shape(c.cycle([1, 2, 3, 4]), most=8, empty=0.1)
    axis = c.integer(0, len(shape) - 1)
    values = repeating(c, shape)
    values = values.take(c.rng.integers(0, shape[axis] or 1, 2 * shape[axis]), axis)
    axes = [] if len(shape) == 1 and c.chance() else [c.either_sign(axis, len(shape))]
    flex(
        c, c.name, c.input(values), c.ints(axes, c.choice([I32, I64])), out_idx=c.choice([I32, I64])
    )


@moves("Where", [t for t in (*NUMBERS, BOOL) if t != F16], 1)
def where(c: Case) -> None:
    shape = c.shape((1, 6), most=16, empty=0.1)
    values = c.values(shape, extreme=True)
    values[c.values(shape, BOOL)] = 0
    flex(c, c.name, c.input(values))


@moves(["Diag", "DiagPart"], [F16, F32, I64, C128])
def diagonal_of_any_rank(c: Case) -> None:
    shape = c.shape((1, 3), most=4, empty=0.1)
    flex(c, c.name, c.input(shape if c.name == "FlexDiag" else shape * 2))


@moves(["MatrixDiag", "MatrixDiagPart", "MatrixSetDiag"], PLAIN_WIDTHS)
def main_diagonal(c: Case) -> None:
    *batch, rows, columns = shape = c.shape((2, 4), most=16, empty=0.1)
    diagonal = [*batch, min(rows, columns)]
    shapes = {"FlexMatrixDiag": [diagonal], "FlexMatrixDiagPart": [shape]}
    flex(c, c.name, *map(c.input, shapes.get(c.name, [shape, diagonal])))


@moves(
    [f"Matrix{op}V{n}" for op in ("Diag", "DiagPart", "SetDiag") for n in (2, 3)], PLAIN_WIDTHS, 4
)
def band(c: Case) -> None:
    batch, rows, columns = c.shape((0, 2), most=2, empty=0.1), c.integer(1, 4), c.integer(1, 4)
    low, high = sorted(c.integer(1 - rows, columns - 1) for _ in range(2))
    numbers = c.ints(c.choice([low, [low], [low, low]]) if low == high else [low, high])
    longest = min(rows + min(high, 0), columns - max(low, 0))
    packed = [*batch, *[high - low + 1] * (low < high), longest]
    attributes = {"align": c.cycle(ALIGNMENTS)} if c.name.endswith("3") and c.chance(0.9) else {}
    if "Part" in c.name:
        operands = [c.input([*batch, rows, columns]), numbers, c.operand([])]
    elif "Set" in c.name:
        operands = [c.operand([*batch, rows, columns]), c.input(packed), numbers]
    else:
        sizes = [c.ints(c.choice([size, size, -1])) for size in (rows, columns)]
        operands = [c.input(packed), numbers, *sizes, c.operand([])]
    flex(c, c.name, *operands, **attributes)


@flex_cases("MatrixDiagPartV3", [F32])
def bad_band(c: Case) -> None:
    flex(c, c.name, c.input([2, 3]), fixed(c, c.cycle([[3], [1, 0], [0, 0, 0]])), c.operand([]))
    c.refused("diagonal")


@flex_cases("MatrixDiagV3", [F32])
def bad_matrix(c: Case) -> None:
    numbers, rows, columns = c.cycle([([0], 2, -1), ([0], 4, 4), ([0, 2], -1, -1)])
    flex(
        c, c.name, c.input([2, 3]), *(fixed(c, n) for n in (numbers, rows, columns)), c.operand([])
    )
    c.refused("diagonals")


@moves("MatrixBandPart", PLAIN_WIDTHS, 3)
def band_part(c: Case) -> None:
    shape, kind = c.shape((2, 4), most=24, empty=0.1), c.choice([I32, I64])
    flex(c, c.name, c.input(shape), *(c.ints(c.integer(-1, size), kind) for size in shape[-2:]))
