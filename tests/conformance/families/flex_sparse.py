"""TensorFlow's ops on sparse tensors, sets and counts."""

from typing import Any

import numpy as np

from ..case import ACCUMULATED, EXACT, Case
from ..draw import Shape
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    STRING,
    U8,
    U16,
    U64,
    Array,
    DType,
)
from ..flex import flex, flex_cases
from ..graph import Tensor

MOVED = [F32, F16, I8, I64, C128, BOOL, STRING]
NUMBERS = [*FLOATS, I8, I32, I64, U16, U64, C64, C128]


def indices_in(c: Case, shape: Shape, *, shuffled: bool = False, least: int = 0) -> Array:
    """Distinct indices, in row-major order unless `shuffled`."""
    every = np.argwhere(np.ones(shape))
    chosen = c.rng.permutation(len(every))[: c.integer(least, max(least, len(every) * 2 // 3))]
    return every[chosen if shuffled else np.sort(chosen)]


def small(c: Case, shape: Shape, dtype: DType | None = None) -> Array:
    """Values whose short sums are exact in 16-bit floats, where TensorFlow rounds at each step."""
    dtype = dtype or c.dtype
    if dtype in (F16, BF16):
        return c.values(shape, I8, -3, 3).astype(dtype.numpy)
    return c.values(shape, dtype)


def sparse(c: Case, shape: Shape, dtype: DType | None = None, **options: Any) -> list[Tensor]:
    indices = indices_in(c, shape, **options)
    values = small(c, [len(indices)], dtype)
    return [c.input(indices, I64), c.input(values, dtype), c.ints(shape, I64)]


def outside(indices: Tensor, value: int = 99) -> dict[Tensor, Array]:
    return {indices: np.full(indices.shape or [], value)}


@flex_cases("SparseToDense", MOVED, count=2, tolerance=EXACT)
def to_dense(c: Case) -> None:
    shape, validates, index = c.shape((1, 3), most=12), c.cycle([True, False]), c.choice([I32, I64])
    chosen = indices_in(c, [shape[0] + 1, *shape[1:]], shuffled=not validates, least=2)
    shape[0] += 1
    indices = c.input(chosen[:, 0] if len(shape) == 1 and c.chance() else chosen, index)
    values = c.input(c.choice([[len(chosen)], []]))
    flex(
        c, c.name, indices, c.ints(shape, index), values, c.operand([]), validate_indices=validates
    )
    c.fails_with(outside(indices, 0 if validates else 99))


@flex_cases("SparseReorder", MOVED, count=2, tolerance=EXACT)
def reorder(c: Case) -> None:
    flex(c, c.name, *sparse(c, c.shape((1, 3), most=16), shuffled=True))


@flex_cases("SparseReshape", [I64], count=8)
def reshape(c: Case) -> None:
    shapes = [[12], [3, 4], [2, 3, 2], [1, 12], [6, 2]]
    indices, _, shape = sparse(c, c.choice(shapes), shuffled=True)
    sizes = list(c.choice(shapes))
    if c.chance():
        sizes[c.integer(0, len(sizes) - 1)] = -1
    new_shape = c.ints(sizes, I64, constant=False)
    flex(c, c.name, indices, shape, new_shape)
    c.fails_with({new_shape: c.cycle([[5], [-1, -1], [0, -1]])})


@flex_cases("SparseSlice", MOVED, count=2, tolerance=EXACT)
def sliced(c: Case) -> None:
    shape = c.shape((1, 3), most=24)
    start, size = ([c.integer(0, most) for _ in shape] for most in (2, 6))
    flex(c, c.name, *sparse(c, shape, shuffled=c.chance()), c.ints(start, I64), c.ints(size, I64))


@flex_cases("SparseFillEmptyRows", MOVED, tolerance=EXACT)
def fill_empty_rows(c: Case) -> None:
    shape = [c.integer(1, 5), *c.shape((0, 2), most=4)]
    parts = sparse(c, shape, shuffled=c.chance(), least=min(c.number, 1))
    flex(c, c.name, *parts, c.operand([]))
    if c.number:
        c.fails_with(outside(parts[0], c.choice([-1, 5])))


@flex_cases("SparseFillEmptyRowsGrad", NUMBERS, count=1, tolerance=ACCUMULATED)
def fill_gradient(c: Case) -> None:
    places = c.ints(c.permutation(7)[: c.integer(1, 7)], I64, constant=False)
    flex(c, c.name, places, c.input(small(c, [7])))
    c.fails_with(outside(places))


@flex_cases("SparseReduceSum", NUMBERS, count=2, tolerance=ACCUMULATED)
def reduce_sum(c: Case) -> None:
    shape = c.shape((1, 3), most=20)
    axes = [c.either_sign(a, len(shape)) for a in c.permutation(len(shape))[: c.integer(0, 3)]]
    flex(c, c.name, *sparse(c, shape, shuffled=True), c.ints(axes), keep_dims=c.chance())


@flex_cases("SparseAdd", [F32, F64, I8, I16, I32, I64, C64, C128], count=2)
def add(c: Case) -> None:
    shape, real = c.shape((1, 3), most=12), {C64: F32, C128: F64}.get(c.dtype, c.dtype)
    flex(c, c.name, *sparse(c, shape), *sparse(c, shape), c.ints(c.cycle([0, 3]), real))


def segment_case(c: Case) -> None:
    # With no ids, TensorFlow leaves a gradient uninitialised.
    count = c.integer(c.name.endswith("Grad"), 9)
    rows, item = c.integer(1, 5), c.choice([[], [3], [2, 2], [19]])
    picks = c.input(c.values([count], I32, 0, rows - 1), c.choice([I32, I64]))
    ids = c.input(np.sort(c.values([count], I32, 0, 3)), c.choice([I32, I64]))
    if c.name.endswith("Grad"):
        segments = int(np.asarray(ids.values).max()) + 1
        flex(c, c.name, c.input(small(c, [segments, *item])), picks, ids, c.ints(rows))
    else:
        more = [c.ints(c.integer(4, 6), c.choice([I32, I64]))] if "Num" in c.name else []
        flex(c, c.name, c.input(small(c, [rows, *item])), picks, ids, *more)
    if count:
        c.fails_with(outside(picks, rows) if c.chance() else outside(ids, -1))


ENDINGS = ["", "WithNumSegments", "Grad"]


@flex_cases(
    [f"SparseSegment{kind}{ending}" for kind in ("Sum", "Mean", "SqrtN") for ending in ENDINGS],
    FLOATS,
    count=2,
    tolerance=ACCUMULATED,
)
def segments(c: Case) -> None:
    segment_case(c)


@flex_cases([f"SparseSegmentSum{ending}" for ending in ENDINGS[:2]], INTEGERS, count=1)
def integer_segments(c: Case) -> None:
    segment_case(c)


@flex_cases("SparseTensorDenseMatMul", [*FLOATS, I32, C64, C128], count=4, tolerance=ACCUMULATED)
def product(c: Case) -> None:
    rows, depth, columns = c.integer(1, 4), c.integer(1, 4), c.choice([1, 3, 10])
    adjoint_a, adjoint_b = c.cycle([(False, False), (False, True), (True, False), (True, True)])
    shape = [depth, rows] if adjoint_a else [rows, depth]
    chosen = indices_in(c, shape, shuffled=True)
    indices, values = c.input(chosen, c.choice([I32, I64])), c.input(small(c, [len(chosen)]))
    dense = c.input(small(c, [columns, depth] if adjoint_b else [depth, columns]))
    flex(
        c,
        c.name,
        indices,
        values,
        c.ints(shape, I64),
        dense,
        adjoint_a=adjoint_a,
        adjoint_b=adjoint_b,
    )
    if len(chosen):
        c.fails_with(outside(indices, 4))


@flex_cases(["Bincount", "DenseBincount", "RaggedBincount", "SparseBincount"], [F32, F64, I32, I64])
def bincount(c: Case) -> None:
    index = I32 if c.name == "FlexBincount" else c.choice([I32, I64])
    shape, before, after = c.shape((1, 2), most=12), [], []
    if "Sparse" in c.name:
        chosen = indices_in(c, shape, least=1)
        before, after, shape = [c.input(chosen, I64)], [c.ints(shape, I64)], [len(chosen)]
    elif "Ragged" in c.name:
        before, shape = [c.ints([0, *sorted(c.integer(0, 8) for _ in range(2)), 8], I64)], [8]
    values = c.input(c.values(shape, index, 0, 5), index)
    weights = c.input(shape if c.number % 3 == 1 else [0])
    options = {} if c.name == "FlexBincount" else {"binary_output": c.number % 3 == 2}
    flex(c, c.name, *before, values, *after, c.ints(c.integer(1, 6), index), weights, **options)
    c.fails_with(outside(values, -1))


@flex_cases(
    [f"{kinds}SetOperation" for kinds in ("DenseToDense", "DenseToSparse", "SparseToSparse")],
    [I8, I16, I32, I64, U8, U16, STRING],
    count=2,
)
def sets(c: Case) -> None:
    outer, inputs = c.shape((1, 2), most=4), []
    for is_sparse in (c.name.startswith("FlexSparse"), "ToSparse" in c.name):
        shape = [*outer, c.integer(1, 4)]
        if is_sparse:
            chosen = indices_in(c, shape, least=1)
            values = c.input(c.values([len(chosen)], low=-2, high=2))
            inputs += [c.input(chosen, I64), values, c.ints(shape, I64)]
        else:
            inputs += [c.input(c.values(shape, low=-2, high=2))]
    flex(c, c.name, *inputs, set_operation=c.choice(["a-b", "b-a", "intersection", "union"]))
    if "ToSparse" in c.name:
        c.fails_with(outside(inputs[-3]))


@flex_cases(["SparseCross", "SparseCrossV2", "SparseCrossHashed"], [STRING], count=8)
def cross(c: Case) -> None:
    rows, flag, buckets = c.integer(1, 3), c.cycle([False, True]), c.choice([0, 100])
    columns = [sparse(c, [rows, 3], c.choice([I64, STRING])) for _ in range(c.integer(0, 2))]
    # TensorFlow crashes on a strong hash of dense numbers.
    kinds = [STRING] if c.name.endswith("Hashed") and flag else [I64, STRING]
    dense = [
        c.input([rows, c.integer(1, 2)], c.choice(kinds)) for _ in range(c.integer(not columns, 2))
    ]
    inputs = [*([column[part] for column in columns] for part in range(3)), dense]
    if c.name.endswith("V2"):
        flex(c, c.name, *inputs, c.operand([]))
    elif c.name.endswith("Hashed"):
        flex(c, c.name, *inputs, c.ints(buckets, I64), c.ints(flag, BOOL), c.operand([2], I64))
    else:
        has_numbers = any(tensor.dtype == I64 for tensor in [*inputs[1], *dense])
        options = {
            "out_type": I64 if flag else STRING,
            "internal_type": I64 if has_numbers else STRING,
        }
        flex(
            c,
            c.name,
            *inputs,
            hashed_output=flag,
            num_buckets=buckets,
            hash_key=956888297470,
            **options,
        )
