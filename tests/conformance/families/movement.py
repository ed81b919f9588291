"""Ops that copy elements to other places."""

import math
from typing import Any

import numpy as np

from ..case import EXACT, Case, cases
from ..draw import Quant
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F8E4M3,
    F8E5M2,
    F16,
    F32,
    F64,
    I2,
    I4,
    I8,
    I16,
    I32,
    I64,
    QI8,
    QI16,
    QU8,
    STRING,
    U4,
    U8,
    U16,
    U32,
    U64,
)
from ..graph import Options, Tensor
from ..slices import slice_operands

COMMON = [F32, I32, I64, QI8, QU8, QI16]
HALVES = [F16, BF16]
EIGHTHS = [F8E4M3, F8E5M2]
# One type of each width, for cases that LiteRT has no answer to.
WIDTHS = [I2, U4, U8, U16, F32, F64, C128, STRING]


def index_vector(c: Case, values: Any) -> Tensor:
    return c.ints(values, c.choice([I32, I64]))


def first_values(tensor: Tensor) -> Any:
    return tensor.values


@cases("TRANSPOSE", [*COMMON, *HALVES, I4, BOOL], count=3, tolerance=EXACT)
def transpose(c: Case) -> None:
    shape = c.shape((1, 6), empty=0.05)
    order = [c.either_sign(axis, len(shape)) for axis in c.permutation(len(shape))]
    c.op(c.name, [c.input(shape), c.ints(order)])


@cases("TRANSPOSE", [U8, I16, F32, I64], count=2, tolerance=EXACT)
def transpose_in_tiles(c: Case) -> None:
    side = 16 // c.dtype.numpy().itemsize
    shape = [side + c.integer(0, 3), 2, side + c.integer(0, 3)]
    values = np.arange(math.prod(shape)).reshape(shape) % 251
    c.op(c.name, [c.input(values), c.ints(c.cycle([[2, 1, 0], [1, 2, 0]]))])


@cases("TRANSPOSE", WIDTHS, count=1, tolerance=EXACT)
def transpose_of_high_rank(c: Case) -> None:
    x, order = c.input(c.shape(10, most=64)), c.permutation(10)
    c.op(c.name, [x, index_vector(c, order)])
    c.invoke(expected=[first_values(x).transpose(order)])


@cases("TRANSPOSE", [F32], count=3)
def bad_order(c: Case) -> None:
    c.op(c.name, [c.input([2, 2]), c.ints(c.cycle([[0, 0], [0, 2], [0]]), constant=True)])
    c.refused()


@cases("REVERSE_V2", [*COMMON, *HALVES, *EIGHTHS, BOOL], count=2, tolerance=EXACT)
def reverse(c: Case) -> None:
    shape = c.shape((1, 6), most=32)
    first = c.integer(0, len(shape) - 1)
    axes = range(first, c.integer(first + 1, len(shape)))
    c.op(c.name, [c.input(shape), c.ints([c.either_sign(axis, len(shape)) for axis in axes])])


@cases("REVERSE_V2", WIDTHS, count=1, tolerance=EXACT)
def reverse_axes_apart(c: Case) -> None:
    x = c.input([3, 2, 3])
    c.op(c.name, [x, index_vector(c, [2, 0])])
    c.invoke(expected=[first_values(x)[::-1, :, ::-1]])


@cases("REVERSE_SEQUENCE", [F32, I16, I32, I64, U8], tolerance=EXACT)
def reverse_sequence(c: Case) -> None:
    shape = c.shape((2, 4))
    step, batch = c.permutation(len(shape))[:2]
    lengths = c.input(c.values([shape[batch]], I32, 0, shape[step]), c.choice([I32, I64]))
    options = Options("ReverseSequence", seq_dim=step, batch_dim=batch)
    c.op(c.name, [c.input(shape), lengths], options)
    c.fails_with({lengths: [c.cycle([shape[step] + 1, -1])] * shape[batch]})


@cases("TILE", [*COMMON, *HALVES, BOOL, STRING], count=3, tolerance=EXACT)
def tile(c: Case) -> None:
    shape = c.shape((1, 5), most=12)
    c.op(c.name, [c.input(shape), index_vector(c, c.shape(len(shape), most=8, empty=0.1))])


@cases("BROADCAST_TO", [*COMMON, *HALVES, F64, U32, C64, BOOL], count=3, tolerance=EXACT)
def broadcast_to(c: Case) -> None:
    shape = c.shape((1, 8), empty=0.1)
    c.op(c.name, [c.input(c.broadcastable(shape)), index_vector(c, shape)])


@cases(["TILE", "BROADCAST_TO"], [F32], count=3)
def bad_repeats(c: Case) -> None:
    sizes = c.cycle([[2], [2, -3], [1 << 30, 3]])
    c.op(c.name, [c.input([2, 3]), c.ints(sizes, constant=True)])
    c.refused()


def with_size(shape: list[int], axis: int, size: int) -> list[int]:
    return [*shape[:axis], size, *shape[axis + 1 :]]


@cases("CONCATENATION", [*COMMON, *HALVES, *EIGHTHS, I4, U32, BOOL], count=3, tolerance=EXACT)
def concatenation(c: Case) -> None:
    shape, out = c.shape((1, 6), most=12), c.result()
    axis = c.integer(0, len(shape) - 1)
    shapes = [with_size(shape, axis, c.integer(min(n, 1) ^ 1, 3)) for n in range(c.integer(1, 4))]
    parts = [c.operand(s, quant=out.quant, constant=0 not in s and c.chance(0.2)) for s in shapes]
    c.op(c.name, parts, Options("Concatenation", axis=c.either_sign(axis, len(shape))), out)


@cases("CONCATENATION", [QU8], count=6)
def concatenation_of_other_scales(c: Case) -> None:
    out = c.result(quant=Quant(c.scale(0.02, 0.1), c.integer(0, 255)))
    parts = [c.input([2, 24]), c.input([2, 3], quant=Quant(c.scale(0.02, 0.1), 128))]
    c.op(c.name, parts, Options("Concatenation", axis=1), out)


@cases("CONCATENATION", [I32], count=1)
def concatenation_of_scalars(c: Case) -> None:
    c.op(c.name, [c.constant([]) for _ in range(3)], Options("Concatenation"))


@cases(["CONCATENATION", "PACK"], [F32], count=3)
def parts_that_differ(c: Case) -> None:
    other = c.input(*c.cycle([([2, 1], F32), ([2], F32), ([2, 3], I32)]))
    options = Options("Pack", values_count=2) if c.name == "PACK" else Options("Concatenation")
    c.op(c.name, [c.input([2, 3]), other], options)
    c.refused()


@cases(["CONCATENATION", "PACK"], [QI8], count=1)
def scales_that_differ(c: Case) -> None:
    options = Options("Pack", values_count=2) if c.name == "PACK" else Options("Concatenation")
    c.op(c.name, [c.input([2]), c.input([2])], options)
    c.refused("scale")


@cases("PACK", [*COMMON, *HALVES, *EIGHTHS, U32], count=2, tolerance=EXACT)
def pack(c: Case) -> None:
    shape, count, out = c.shape((0, 5), most=12, empty=0.1), c.integer(1, 4), c.result()
    axis = c.either_sign(c.integer(0, len(shape)), len(shape) + 1)
    parts = [c.operand(shape, quant=out.quant, constant=c.chance(0.2)) for _ in range(count)]
    c.op(c.name, parts, Options("Pack", values_count=count, axis=axis), out)


@cases("UNPACK", [F32, I32, QI8, QU8, QI16, *HALVES, *EIGHTHS, BOOL], count=2, tolerance=EXACT)
def unpack(c: Case) -> None:
    shape = c.shape((1, 5), most=24)
    axis, x = c.integer(0, len(shape) - 1), c.input(shape)
    options = Options("Unpack", num=shape[axis], axis=c.either_sign(axis, len(shape)))
    c.op(c.name, [x], options, [c.like(x) for _ in range(shape[axis])])


@cases("SPLIT", [*COMMON, F16, *EIGHTHS], count=2, tolerance=EXACT)
def split(c: Case) -> None:
    shape, count = c.shape((1, 5), most=12), c.integer(1, 4)
    axis = c.integer(0, len(shape) - 1)
    x = c.input(with_size(shape, axis, shape[axis] * count))
    inputs = [c.ints(c.either_sign(axis, len(shape))), x]
    c.op(c.name, inputs, Options("Split", num_splits=count), [c.like(x) for _ in range(count)])


@cases("SPLIT_V", [*COMMON, *EIGHTHS], count=3, tolerance=EXACT)
def split_v(c: Case) -> None:
    shape, sizes = c.shape((1, 5), most=12), [c.integer(0, 3) for _ in range(c.integer(1, 4))]
    axis = c.integer(0, len(shape) - 1)
    x = c.input(with_size(shape, axis, sum(sizes)))
    if c.chance():
        sizes[c.integer(0, len(sizes) - 1)] = -1
    inputs = [x, index_vector(c, sizes), c.ints(c.either_sign(axis, len(shape)))]
    c.op(c.name, inputs, Options("SplitV", num_splits=len(sizes)), [c.like(x) for _ in sizes])


@cases("SPLIT_V", [F32], count=4)
def bad_sizes(c: Case) -> None:
    sizes = c.ints(c.cycle([[1, 1], [-1, -1], [6, -1], [1, 2, 2]]), constant=True)
    inputs = [c.input([5]), sizes, c.ints([0], constant=True)]
    c.op(c.name, inputs, Options("SplitV", num_splits=2), [c.result(), c.result()])
    c.refused()


@cases("SLICE", [*COMMON, *HALVES, I4, U32, BOOL, STRING], count=3, tolerance=EXACT)
def plain_slice(c: Case) -> None:
    shape, index = c.shape((1, 6)), c.choice([I32, I64])
    starts = [c.integer(0, size // 2) for size in shape]
    sizes = [c.integer(1, size - start) for size, start in zip(shape, starts, strict=True)]
    sizes[-1] = c.choice([sizes[-1]] * 6 + [-1, -1, 0])
    c.op(c.name, [c.input(shape), c.ints(starts, index), c.ints(sizes, index)])


@cases("SLICE", [F32, I4], count=3, tolerance=EXACT)
def slice_that_moves(c: Case) -> None:
    starts = c.ints([1, 2], constant=False)
    c.op(c.name, [c.input([3, 5]), starts, c.ints([2, c.cycle([2, 2, -1])], constant=True)])
    c.fails_with({starts: c.cycle([[2, 0], [0, -1], [0, 6]])})
    c.invoke({starts: [0, 3]})


def mask(c: Case, count: int, chance: float) -> int:
    return sum(c.chance(chance) << bit for bit in range(count))


@cases("STRIDED_SLICE", [*COMMON, *HALVES, U32, BOOL, STRING], count=3, tolerance=EXACT)
def strided_slice(c: Case) -> None:
    shape = c.shape((1, 5), most=64)
    begin, end, strides = [], [], []
    for size in shape:
        low, high = c.integer(-1, size // 2), c.integer(size // 2, size + 1)
        strides.append(c.choice([1, 1, 1, 2, 3, -1, -2]))
        low = c.choice([low, low - size]) if low >= 0 else -size - 2
        begin.append(low if strides[-1] > 0 else high)
        end.append(high if strides[-1] > 0 else low)
    masks = {name: mask(c, len(shape), 0.4) for name in ("begin_mask", "end_mask")}
    inputs = [c.input(shape), c.ints(begin), c.ints(end), c.ints(strides)]
    c.op(c.name, inputs, Options("StridedSlice", **masks))


@cases("STRIDED_SLICE", [I8], count=40)
def brackets(c: Case) -> None:
    """Indices, ranges, new axes and an ellipsis, checked against numpy as LiteRT errs on some."""
    x = c.input(c.shape((1, 7), most=64))
    sizes: list[int | None] = [*first_values(x).shape]
    first = c.integer(0, len(sizes))
    has_ellipsis = c.chance()
    sizes[first : c.integer(first, len(sizes)) if has_ellipsis else None] = [None] * has_ellipsis
    entries: list[Any] = []
    for size in sizes:
        entries += [None] * c.chance(0.2)
        if size is None:
            entries.append(...)
        else:
            ends = [c.choice([None, c.integer(-size - 1, size + 1)]) for _ in range(2)]
            part = slice(ends[0], ends[1], c.choice([1, 2, -1]))
            entries.append(c.choice([c.integer(-size, size - 1), slice(None, None, 1), part]))
    entries += [None] * (not entries)
    ranges = [e if isinstance(e, slice) else slice(0, 0, 1) for e in entries]
    lists, masks = slice_operands(entries, ranges)
    c.op(c.name, [x, *map(c.ints, lists)], Options("StridedSlice", **masks))
    c.invoke(expected=[first_values(x)[tuple(entries)]])


@cases("STRIDED_SLICE", [F32], count=2, tolerance=EXACT)
def index_that_moves(c: Case) -> None:
    begin = c.ints([0, 1], constant=False)
    inputs = [c.input([2, 3, 2]), begin, c.ints([0, 0]), c.ints([1, 1], constant=True)]
    c.op(c.name, inputs, Options("StridedSlice", begin_mask=1, end_mask=1, shrink_axis_mask=2))
    c.fails_with({begin: [0, c.cycle([3, -4])]})
    c.invoke({begin: [9, -1]})


@cases("STRIDED_SLICE", [F32], count=3, tolerance=EXACT)
def ends_as_offsets(c: Case) -> None:
    lists = [
        [c.integer(0, 2), c.cycle([1, -4, 4])],
        [2, c.cycle([3, 3, -3])],
        [1, c.cycle([1, 2, -1])],
    ]
    c.op(c.name, [c.input([4, 5]), *map(c.ints, lists)], Options("StridedSlice", offset=True))


@cases("STRIDED_SLICE", [F32], count=3)
def bad_brackets(c: Case) -> None:
    lists = [c.ints(v, constant=True) for v in ([0, 3], [1, 1], [1, c.cycle([0, 1, 1])])]
    masks: dict[str, int] = c.cycle([{}, {"ellipsis_mask": 3}, {"shrink_axis_mask": 2}])
    c.op(c.name, [c.input([2, 3]), *lists], Options("StridedSlice", **masks))
    c.refused(c.cycle(["stride", "ellipsis", "out of range"]))


@cases("DYNAMIC_UPDATE_SLICE", [F32, F16, I4, I8, I16, I32, I64, BOOL], count=3, tolerance=EXACT)
def dynamic_update_slice(c: Case) -> None:
    shape = c.shape((1, 5), most=32)
    x, update = c.operand(shape), c.input([c.integer(1, size) for size in shape])
    once = c.op(c.name, [x, update, index_vector(c, [c.integer(-1, size) for size in shape])])
    # The second update can be made in place.
    c.op(c.name, [once, update, index_vector(c, [c.integer(-1, size) for size in shape])])


def margins(c: Case, rank: int) -> list[list[int]]:
    padded = c.permutation(rank)[:3]
    return [[c.integer(0, 2) * (axis in padded) for _ in range(2)] for axis in range(rank)]


@cases(["PAD", "PADV2"], [*COMMON, *HALVES, *EIGHTHS, BOOL], count=2, tolerance=EXACT)
def pad(c: Case) -> None:
    shape = c.shape((1, 5), most=16, empty=0.1)
    x = c.input(shape)
    value = [c.operand(c.choice([[], [1]]), quant=x.quant)] if c.name == "PADV2" else []
    c.op(c.name, [x, c.ints(margins(c, len(shape)), c.choice([I32, I64, I16, I8])), *value])


@cases("PADV2", WIDTHS, count=1, tolerance=EXACT)
def pad_of_high_rank(c: Case) -> None:
    x, value, widths = c.input(c.shape(8, most=8)), c.operand([]), margins(c, 8)
    c.op(c.name, [x, c.ints(widths), value])
    is_inside = np.pad(np.ones(first_values(x).shape, bool), widths)
    c.invoke(expected=[np.where(is_inside, np.pad(first_values(x), widths), first_values(value))])


@cases(["PAD", "MIRROR_PAD"], [F32], count=3)
def bad_margins(c: Case) -> None:
    widths = c.cycle([[[0, -1]], [[0, 0], [0, 0]], [[(1 << 31) - 1, 1]]])
    c.op(c.name, [c.input([2]), c.ints(widths, constant=True)])
    c.refused()


@cases("MIRROR_PAD", COMMON, tolerance=EXACT)
def mirror_pad(c: Case) -> None:
    shape, symmetric = c.shape((1, 5), most=16), c.cycle([0, 1])
    widths = [[c.integer(0, min(2, size - 1 + symmetric)) for _ in range(2)] for size in shape]
    c.op(c.name, [c.input(shape), index_vector(c, widths)], Options("MirrorPad", mode=symmetric))


@cases("STABLEHLO_PAD", [*COMMON, *HALVES, F64, U64, C64, BOOL], count=2, tolerance=EXACT)
def stablehlo_pad(c: Case) -> None:
    shape = c.shape((1, 3), most=12)
    between = [c.integer(0, 2) for _ in shape]
    before, after = ([c.integer(-(n // 2), 2) for n in shape] for _ in range(2))
    # LiteRT empties every axis if one is empty.
    after = [max(a, 1 - n - b) for a, n, b in zip(after, shape, before, strict=True)]
    options = Options(
        "StablehloPad", edge_padding_low=before, edge_padding_high=after, interior_padding=between
    )
    c.op(c.name, [c.input(shape), c.operand([])], options)


@cases("DILATE", [*COMMON, F16, F64, U64, C64, BOOL], count=2, tolerance=EXACT)
def dilate(c: Case) -> None:
    shape = c.shape((1, 4), most=12)
    c.op(c.name, [c.input(shape), c.ints([c.integer(1, 3) for _ in shape]), c.operand([])])


@cases(["SPACE_TO_DEPTH", "DEPTH_TO_SPACE"], [F32, I32, I64, QI8, QU8], count=3, tolerance=EXACT)
def depth_blocks(c: Case) -> None:
    block, (batch, height, width, depth) = c.cycle([2, 3, 1]), c.shape(4, most=12)
    if c.name == "SPACE_TO_DEPTH":
        table, shape = "SpaceToDepth", [batch, height * block, width * block, depth]
    else:
        table, shape = "DepthToSpace", [batch, height, width, depth * block * block]
    c.op(c.name, [c.input(shape)], Options(table, block_size=block))


@cases(["SPACE_TO_DEPTH", "DEPTH_TO_SPACE"], [F32], count=2)
def bad_block(c: Case) -> None:
    options = Options(c.name.title().replace("_", ""), block_size=c.cycle([0, 2]))
    c.op(c.name, [c.input([1, 3, 2, 3])], options)
    c.refused("blocks of")


@cases(["SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"], COMMON, count=3, tolerance=EXACT)
def batch_blocks(c: Case) -> None:
    batch, *counts, depth = c.shape(c.cycle([4, 4, 3]), most=10)
    blocks = [c.integer(1, 3) for _ in counts]
    spans = [count * block for count, block in zip(counts, blocks, strict=True)]
    widths = [[c.integer(0, (span - 1) // 2) for _ in range(2)] for span in spans]
    if c.name == "SPACE_TO_BATCH_ND":
        shape = [batch, *(span - sum(w) for span, w in zip(spans, widths, strict=True)), depth]
    else:
        shape = [batch * math.prod(blocks), *counts, depth]
    c.op(c.name, [c.input(shape), c.ints(blocks), c.ints(widths)])


@cases("FILL", [*COMMON, F16, BOOL, STRING], count=2, tolerance=EXACT)
def fill(c: Case) -> None:
    value = c.operand([])
    c.op(c.name, [index_vector(c, c.shape((1, 6), empty=0.1)), value], None, c.like(value))


@cases("ZEROS_LIKE", [F32, I32, I64], count=3, tolerance=EXACT)
def zeros_like(c: Case) -> None:
    c.op(c.name, [c.input(c.shape(most=8, empty=0.1))])


@cases("RANGE", [F32, I32, I64], count=6, tolerance=EXACT)
def count_up(c: Case) -> None:
    delta = c.choice([1, -1]) * (c.real(0.1, 2) if c.dtype == F32 else c.integer(1, 5))
    start = c.values([], precise=True)
    limit = start + delta * c.cycle([7, 0, c.real(0, 20)])
    c.op(c.name, [c.operand(np.array(value)) for value in (start, limit, delta)])


@cases("RANGE", [F32, I32], count=2)
def bad_delta(c: Case) -> None:
    delta = c.input(np.array(2))
    c.op(c.name, [c.operand(np.array(0)), c.operand(np.array(5)), delta])
    c.fails_with({delta: c.cycle([0, -1])})


@cases("ONE_HOT", [F32, I8, I32, I64, U8, BOOL], count=3, tolerance=EXACT)
def one_hot(c: Case) -> None:
    shape, depth = c.shape((0, 4), most=12, empty=0.1), c.integer(0, 5)
    indices = index_vector(c, c.values(shape, I32, -1, depth))
    options = Options("OneHot", axis=c.integer(-1, len(shape)))
    c.op(c.name, [indices, c.ints(depth), c.operand([]), c.operand([])], options, c.result())


@cases("MATRIX_DIAG", COMMON, count=2, tolerance=EXACT)
def matrix_diag(c: Case) -> None:
    c.op(c.name, [c.input(c.shape((1, 4), most=8))])


@cases("MATRIX_SET_DIAG", COMMON, count=2, tolerance=EXACT)
def matrix_set_diag(c: Case) -> None:
    *batch, rows, columns = c.shape((2, 4), most=32)
    c.op(c.name, [c.operand([*batch, rows, columns]), c.input([*batch, min(rows, columns)])])
