"""Ops that read, write or give indices."""

import copy
from typing import Any

import numpy as np

from ..case import EXACT, Case, cases
from ..draw import Quant
from ..dtypes import (
    BF16,
    BOOL,
    F8E4M3,
    F8E5M2,
    F16,
    F32,
    F64,
    FLOATS,
    I2,
    I4,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    QI8,
    QI16,
    QU8,
    STRING,
    U8,
    U32,
    Array,
)
from ..graph import Blockwise, Options
from ..oracles import litert
from ..serialize import serialize

GATHERED = [F32, F16, BF16, F8E4M3, F8E5M2, QI8, QU8, QI16, I32, I64, BOOL, STRING]


def index_vectors(c: Case, batch: list[int], sizes: list[int], beyond: int = 0) -> Array:
    """For each position of `batch`, an index into each of `sizes`, or up to `beyond` outside."""
    return np.stack([c.values(batch, I32, -beyond, size - 1 + beyond) for size in sizes], -1)


@cases("GATHER", GATHERED, count=3, tolerance=EXACT)
def gather(c: Case) -> None:
    shape = c.shape(1 if c.dtype == STRING else (1, 5), most=32)
    axis = c.integer(0, len(shape) - 1)
    shared = c.integer(0, axis)
    picks = [*shape[:shared], *c.shape((0, 2), most=4, empty=0.1)]
    indices = c.ints(c.values(picks, I32, 0, shape[axis] - 1), c.cycle([I32, I64, I16]))
    shared = c.either_sign(shared, len(picks)) if shared < len(picks) else shared
    options = Options("Gather", axis=c.either_sign(axis, len(shape)), batch_dims=shared)
    c.op(c.name, [c.operand(shape), indices], options)


@cases("GATHER", [I4, I2, STRING], count=2)
def gather_rows(c: Case) -> None:
    values, picks = c.values([3, 4]), [2, 0, 2]
    c.op(c.name, [c.operand(values), c.ints(picks)], Options("Gather"))
    # LiteRT refuses int2 and string matrices.
    c.invoke(expected=None if c.dtype == I4 else [values[picks]])


@cases("GATHER", [F32, STRING], count=3, tolerance=EXACT)
def gather_out_of_range(c: Case) -> None:
    indices = c.ints([0, 2], I64, constant=False)
    c.op(c.name, [c.operand([3]), indices], Options("Gather"))
    c.fails_with({indices: [0, c.cycle([3, -1, 1 << 32])]})


@cases("GATHER", [F32], count=3)
def bad_gather(c: Case) -> None:
    axis, shared, index = c.cycle([(2, 0, I32), (1, 1, I32), (0, 0, F32)])
    options = Options("Gather", axis=axis, batch_dims=shared)
    c.op(c.name, [c.input([2, 3]), c.input([3], index)], options)
    c.refused(c.cycle(["axis", "batch", "indices"]))


@cases("GATHER_ND", GATHERED, count=3, tolerance=EXACT)
def gather_nd(c: Case) -> None:
    shape = c.shape((1, 5), most=32)
    vectors = index_vectors(c, c.shape((0, 3), most=4), shape[: c.integer(1, len(shape))])
    indices = c.ints(vectors, c.cycle([I32, I64, I16]), constant=False)
    c.op(c.name, [c.operand(shape), indices])
    if c.number == 0:
        c.fails_with({indices: vectors + c.choice([shape[0], -shape[0]])})


@cases("SCATTER_ND", [F32, I8, U8, I32, I64, BOOL], tolerance=EXACT)
def scatter_nd(c: Case) -> None:
    shape, batch = c.shape((1, 4), most=24), c.shape((1, 2), most=6)
    depth = c.integer(1, len(shape))
    vectors = index_vectors(c, batch, shape[:depth])
    indices = c.ints(vectors, constant=False)
    c.op(c.name, [indices, c.operand([*batch, *shape[depth:]]), c.ints(shape)], None, c.result())
    if c.number == 0:
        c.fails_with({indices: vectors + shape[0]})


@cases("SCATTER_ND", [F32], count=2)
def bad_updates(c: Case) -> None:
    indices, updates = c.cycle([([2, 1], [2, 4]), ([2, 3], [2])])
    inputs = [c.input(indices, I32), c.input(updates), c.ints([4, 3], constant=True)]
    c.op(c.name, inputs, None, c.result())
    c.refused()


@cases("SPARSE_TO_DENSE", [F32, I8, U8, I32, I64], tolerance=EXACT)
def sparse_to_dense(c: Case) -> None:
    shape, count = c.shape(c.cycle([(2, 4), (1, 1)]), most=24), c.integer(1, 5)
    vectors = index_vectors(c, [count], shape)
    vectors = vectors.ravel() if len(shape) == 1 and c.chance() else vectors
    indices = c.ints(vectors, c.choice([I32, I64]), constant=False)
    inputs = [
        indices,
        c.ints(shape, indices.dtype),
        c.operand(c.choice([[], [count]])),
        c.operand([]),
    ]
    c.op(c.name, inputs, Options("SparseToDense"), c.result())
    if c.number == 0:
        c.fails_with({indices: vectors + shape[0]})


def windows(c: Case) -> dict[str, Any]:
    """A random layout of StableHLO's gather or scatter, with starts that may lie outside."""
    shape, batch = c.shape((1, 4), most=32), c.shape((0, 2), most=4)
    rank = len(shape)
    collapsed = [axis for axis in range(rank) if c.chance(0.35)]
    sizes = [1 if a in collapsed else c.choice([n, c.integer(1, n)]) for a, n in enumerate(shape)]
    indexed = c.permutation(rank)[: c.integer(1, rank)]
    vector = c.integer(0, len(batch))
    starts = index_vectors(c, batch, [shape[a] - sizes[a] + 1 for a in indexed], c.chance(0.4))
    starts = np.moveaxis(starts, -1, vector)
    if len(indexed) == 1 and vector == len(batch) and c.chance():
        starts = starts[..., 0]
    kept = [size for axis, size in enumerate(sizes) if axis not in collapsed]
    positions = list(range(len(batch) + len(kept)))
    positions = positions[::-1] if c.chance() else c.permutation(len(positions))
    within, result = sorted(positions[: len(kept)]), list(batch)
    for position, size in zip(within, kept, strict=True):
        result.insert(position, size)
    inputs = [c.operand(shape), c.ints(starts, c.choice([I32, I64]), constant=False)]
    return dict(
        inputs=inputs, result=result, sizes=sizes, axes=(within, collapsed, indexed, vector)
    )


def with_vector_axis(c: Case, model: bytes) -> list[list[Array]]:
    """LiteRT reads past the shape of starts whose last axis is implied, so it gets that axis."""
    c = copy.deepcopy(c)
    starts, options = c.nodes[0].inputs[1], c.nodes[0].options
    assert starts and starts.shape is not None and isinstance(options, Options)
    if options.fields["index_vector_dim"] == len(starts.shape):
        starts.shape.append(1)
        inputs, position = c.invokes[0].inputs, c.inputs.index(starts)
        starts.values = inputs[position] = inputs[position][..., None]
        model = serialize(c.graphs)
    return litert(c, model)


@cases(
    "STABLEHLO_GATHER",
    [*FLOATS, *INTEGERS, BOOL],
    count=3,
    tolerance=EXACT,
    oracle=with_vector_axis,
)
def stablehlo_gather(c: Case) -> None:
    layout = windows(c)
    names = ["offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim"]
    fields = dict(zip(names, layout["axes"], strict=True))
    options = Options("StablehloGather", slice_sizes=layout["sizes"], **fields)
    c.op(c.name, layout["inputs"], options, c.result(shape=layout["result"]))


@cases(
    "STABLEHLO_SCATTER",
    [F16, F32, F64, *INTEGERS, BOOL],
    count=5,
    tolerance=EXACT,
    oracle=with_vector_axis,
)
def stablehlo_scatter(c: Case) -> None:
    body = c.subgraph()
    old, new = body.input([]), body.input([])
    if update := c.cycle(["", "ADD", "MULTIPLY", "MINIMUM", "MAXIMUM"]):
        body.op("STABLEHLO_" + update, [old, new])
    else:
        body.outputs = [new]
    layout = windows(c)
    names = ["update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"]
    fields = dict(zip([*names, "index_vector_dim"], layout["axes"], strict=True))
    options = Options("StablehloScatter", update_computation_subgraph_index=body.index, **fields)
    c.op(c.name, [*layout["inputs"], c.input(layout["result"])], options)


@cases("WHERE", [BOOL, F32, I8, U8, I32, U32, I64], count=3)
def where(c: Case) -> None:
    shape = c.shape((1, 5), most=24, empty=0.1)
    x = c.input(c.values(shape, None, -1, 1, extreme=True))
    c.op(c.name, [x], None, c.result(I64))
    c.invoke()
    c.invoke({x: np.zeros(shape)})


@cases("UNIQUE", [F32, I8, U8, I16, I32, I64], count=3, tolerance=EXACT)
def unique(c: Case) -> None:
    index, values = c.cycle([I32, I64]), c.values([6], extreme=c.dtype != F32)
    x = c.input(c.rng.choice(values, c.cycle([12, 20, 1])))
    c.op(c.name, [x], Options("Unique", idx_out_type=index.code), [c.result(), c.result(index)])


@cases("UNIQUE", [F32, F16, STRING], count=1, tolerance=EXACT)
def unique_without_an_order(c: Case) -> None:
    """LiteRT refuses strings, and keeps floats in an ordered map, which a NaN corrupts."""
    values: Array = np.array([np.nan, -0.0, 1, 0.0, np.nan, 1])
    positions = [0, 1, 2, 1, 3, 2]
    if c.dtype == STRING:
        values = np.array([b"b", b"", b"ab", b"", b"a", b"ab"], object)
    c.op(c.name, [c.input(values)], Options("Unique"), [c.result(), c.result(I32)])
    c.invoke(expected=[values[[0, 1, 2, 4]], positions])


@cases("EMBEDDING_LOOKUP", [F32, F16, I32, I64, QI8, QU8, QI16], count=2, tolerance=EXACT)
def embedding_lookup(c: Case) -> None:
    shape = c.shape((2, 4), most=32)
    table, ids = c.operand(shape), c.input(c.values([3], I32, 0, shape[0] - 1), I32)
    c.op(c.name, [ids, table], None, c.like(table))
    c.fails_with({ids: [0, c.cycle([shape[0], -1]), 0]})


@cases("EMBEDDING_LOOKUP", [I8, U8, I4, I2], count=6, tolerance=EXACT)
def quantized_lookup(c: Case) -> None:
    shape = [c.integer(2, 4), c.choice([8, 16])]
    quants: list[Any] = [Quant(c.scale()), c.per_channel(shape[0])]
    quants += [c.blockwise(shape, c.choice([4, 8]))] * bool(c.dtype.packed_bits)
    table = c.constant(shape, quant=c.cycle(quants))
    ids = c.input(c.values([3], I32, 0, shape[0] - 1), I32)
    c.op(c.name, [ids, table], None, c.result(F32 if c.number % 6 < 3 else F16))
    c.fails_with({ids: [0, shape[0], 0]})


@cases("EMBEDDING_LOOKUP", [I4, I2], count=1, tolerance=EXACT)
def rows_that_split_a_byte(c: Case) -> None:
    """LiteRT starts each row at the byte that holds its first element, so reads a neighbour."""
    values, ids = c.values([3, 5]), [1, 2, 0]
    table = c.constant(values, quant=Quant(0.5))
    c.op(c.name, [c.ints(ids, constant=False), table], None, c.result(F32))
    c.invoke(expected=[values[ids] * 0.5])


@cases(["DEQUANTIZE", "EMBEDDING_LOOKUP"], [I4], count=4, tolerance=EXACT)
def blocks_with_a_shape(c: Case) -> None:
    """The shape holds, whatever the size says. LiteRT refuses `DEQUANTIZE` of any blocks."""
    block, grid = c.cycle([([1, 4], [4, 2]), ([2, 2], [2, 4]), ([1, 4], [1, 2]), ([4], [8])])
    values, scales = c.values([4, 8]), c.values(grid, F16, 0.01, 0.2)
    quant = Blockwise(c.constant(scales, F16), 2 if grid == [4, 2] else 4, block_shape=block)
    table = c.constant(values, quant=quant)
    ids = [] if c.name == "DEQUANTIZE" else [c.ints([0, 1, 2, 3], constant=False)]
    c.op(c.name, [*ids, table], None, c.result(F32))
    if grid == [4, 2]:
        c.invoke(expected=[values * scales.astype(np.float32).repeat(4, axis=1)])
    else:
        c.refused("not whole runs")


@cases("EMBEDDING_LOOKUP_SPARSE", [F32], count=9, tolerance=EXACT)
def embedding_lookup_sparse(c: Case) -> None:
    table, dense, count = c.shape((2, 3), most=16), c.shape((1, 3), most=12), c.integer(1, 8)
    vectors = np.array(sorted(index_vectors(c, [count], dense).tolist()))
    ids = c.input(c.values([count], I32, 0, table[0] - 1), I32)
    weights = c.operand(c.values([count], None, 0.1, 2))
    inputs = [ids, c.ints(vectors), c.ints(dense), weights, c.operand(table)]
    c.op(c.name, inputs, Options("EmbeddingLookupSparse", combiner=c.cycle([0, 1, 2])), c.result())
    c.fails_with({ids: [table[0]] * count})


@cases("HASHTABLE_LOOKUP", [F32, F16, I32, I64, QU8, BOOL, STRING], count=2, tolerance=EXACT)
def hashtable_lookup(c: Case) -> None:
    shape = c.shape(1 if c.dtype == STRING else (1, 3), most=12)
    keys = sorted(key - 9 for key in c.permutation(20)[: shape[0]])
    wanted = [c.choice([c.choice(keys), c.integer(-10, 10)]) for _ in range(c.integer(1, 6))]
    values = c.operand(shape)
    c.op(c.name, [c.ints(wanted), c.ints(keys), values], None, [c.like(values), c.result(U8)])
