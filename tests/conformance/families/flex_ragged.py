"""TensorFlow's ops on ragged tensors."""

import numpy as np

from ..case import EXACT, Case
from ..dtypes import BOOL, C128, F16, F32, F64, I8, I32, I64, STRING, DType
from ..flex import flex, flex_cases
from ..graph import Tensor

MOVED = [F32, F16, I8, I64, C128, BOOL, STRING]


def draw_splits(c: Case, rank: int, rows: int) -> list[list[int]]:
    nested = []
    for _ in range(rank):
        nested.append([0, *np.cumsum([c.integer(0, 3) for _ in range(rows)], dtype=int).tolist()])
        rows = nested[-1][-1]
    return nested


def ragged(c: Case, rank: int, rows: int, index: DType) -> tuple[list[Tensor], Tensor]:
    nested = draw_splits(c, rank, rows)
    values = c.input([nested[-1][-1] if nested else rows, *c.shape((0, 2), most=4)])
    return [c.ints(splits, index, constant=False) for splits in nested], values


@flex_cases("RaggedTensorToSparse", MOVED, count=2, tolerance=EXACT)
def to_sparse(c: Case) -> None:
    splits, values = ragged(c, c.integer(1, 3), c.integer(0, 3), c.cycle([I32, I64]))
    flex(c, c.name, splits, values)
    c.fails_with({splits[-1]: c.choice([[0, 999], [1, 1], []])})


@flex_cases("RaggedTensorToTensor", MOVED, count=4, tolerance=EXACT)
def to_tensor(c: Case) -> None:
    rows, index, item = c.integer(1, 4), c.choice([I32, I64]), c.choice([[], [], [2], [2, 3]])
    nested = draw_splits(c, c.integer(1, 2), rows)
    kinds = [c.cycle(["ROW_SPLITS", "VALUE_ROWIDS"])] * len(nested)
    if kinds[0] == "VALUE_ROWIDS":
        ids = [np.repeat(np.arange(len(splits) - 1), np.diff(splits)) for splits in nested]
        partitions = [c.ints(rows, index), *(c.input(own, index) for own in ids)]
        kinds = ["FIRST_DIM_SIZE", *kinds]
    else:
        partitions = [c.ints(splits, index, constant=False) for splits in nested]
    sizes = [c.choice([-1, -1, 1, 2, 4]) for _ in range(len(nested) + 1)] + item
    shape = c.ints(sizes if c.chance(0.7) else -1, c.choice([I32, I64]))
    values = c.input([nested[-1][-1], *item])
    default = c.operand(c.choice([[], [c.choice([1, size]) for size in item]]))
    flex(c, c.name, shape, values, default, partitions, row_partition_types=kinds)
    c.fails_with({partitions[-1]: [0, 999, 0]})


@flex_cases("RaggedGather", MOVED, tolerance=EXACT)
def gather(c: Case) -> None:
    rank, rows, index = c.integer(1, 2), c.integer(1, 3), c.choice([I32, I64])
    splits, values = ragged(c, rank, rows, c.choice([I32, I64]))
    shape = c.shape(c.cycle([1, 2, 3]), most=5, empty=0.1)
    picks = c.input(c.values(shape, index, 0, rows - 1), index)
    flex(c, c.name, splits, values, picks, OUTPUT_RAGGED_RANK=rank + len(shape) - 1)
    c.fails_with({picks: np.full([1] * len(shape), rows)})


@flex_cases("RaggedRange", [F32, F64, I32, I64], count=4)
def ranges(c: Case) -> None:
    shape = [c.integer(0, 4)]
    starts, limits = (c.input(c.values(c.choice([shape, []]), low=-5, high=5)) for _ in range(2))
    sizes = c.values(c.choice([shape, []]), low=1 if c.dtype.is_integer else 0.6, high=3)
    steps = c.input(np.array(sizes * c.choice([1, -1])))
    flex(c, c.name, starts, limits, steps, Tsplits=c.choice([I32, I64]))
    c.fails_with({tensor: np.zeros([1] * len(tensor.shape or [])) for tensor in c.inputs})


@flex_cases(["RaggedTensorToVariant", "RaggedTensorFromVariant"], MOVED, count=2, tolerance=EXACT)
def through_variant(c: Case) -> None:
    rank, index, is_batch = c.integer(1, 3), c.choice([I32, I64]), c.cycle([True, False])
    splits, values = ragged(c, rank, c.integer(1, 3), index)
    [variant] = flex(c, "RaggedTensorToVariant", splits, values, batched_input=is_batch)
    inner = c.choice([-1, rank - is_batch])
    types = {"Tvalues": c.dtype, "Tsplits": index}
    flex(
        c,
        "RaggedTensorFromVariant",
        variant,
        input_ragged_rank=inner,
        output_ragged_rank=rank,
        **types,
    )


@flex_cases("RaggedTensorToVariantGradient", [F32, F16, I64, C128], count=2, tolerance=EXACT)
def variant_gradient(c: Case) -> None:
    splits, values = ragged(c, 1, c.integer(1, 3), c.choice([I32, I64]))
    [variant] = flex(
        c, "RaggedTensorToVariant", splits, values, batched_input=c.cycle([True, False])
    )
    shape = c.ints(values.shape, constant=False)
    flex(c, c.name, variant, splits[0], shape, Tvalues=c.dtype)
    c.fails_with({shape: [999]})
