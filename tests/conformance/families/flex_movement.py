"""TensorFlow's ops that reshape or move data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..case import CLOSE, EXACT, Build, Case
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F8E5M2,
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
    DType,
)
from ..flex import flex, flex_cases, to_tensorflow
from ..graph import Tensor
from ..slices import slice_operands

# Data moves by the size of its elements, so one type of each size stands for the others.
PLAIN_WIDTHS = [BOOL, BF16, F32, U64, C128]
WIDTHS = [*PLAIN_WIDTHS, STRING]
REAL_WIDTHS = [I8, F16, F32, U64]
NUMBERS = [*FLOATS, *INTEGERS, C64, C128]


def moves(
    ops: str | list[str], types: list[DType] = WIDTHS, count: int = 2
) -> Callable[[Build], Build]:
    return flex_cases(ops, types, count=count, tolerance=EXACT)


def index(c: Case, values: Any) -> Tensor:
    return c.ints(values, c.choice([I32, I64]))


def fixed(c: Case, values: Any) -> Tensor:
    return c.ints(values, constant=True)


def with_size(shape: list[int], axis: int, size: int) -> list[int]:
    return [*shape[:axis], size, *shape[axis + 1 :]]


@moves(
    ["Identity", "DebugGradientIdentity", "DeepCopy", "PreventGradient", "StopGradient"], count=1
)
def identity(c: Case) -> None:
    flex(c, c.name, c.input(c.shape(most=8, empty=0.2)))


@moves("IdentityN", [F32, STRING], 3)
def several_identities(c: Case) -> None:
    flex(c, c.name, [c.input(c.shape()), c.operand(c.shape(), I32)])


@moves(["EnsureShape", "PlaceholderWithDefault"], [F32, STRING], 3)
def stated_shape(c: Case) -> None:
    shape = c.shape(most=8, empty=0.2)
    stated = c.cycle([shape, [c.choice([size, None]) for size in shape], None])
    flex(c, c.name, c.input(shape), shape=stated)


@moves("EnsureShape", [F32])
def other_shape(c: Case) -> None:
    flex(c, c.name, c.input([2, 3]), shape=c.cycle([[2, 4], [2]]))
    c.refused("expected shape")


@moves("Const", [*NUMBERS, BOOL, STRING], 1)
def constant(c: Case) -> None:
    from tensorflow import make_tensor_proto  # Only after `flex` has configured it.

    value = c.values(c.shape((0, 3), most=c.choice([1, 6]), empty=0.1))
    flex(c, c.name, value=make_tensor_proto(value, to_tensorflow(c.dtype)), dtype=c.dtype)
    c.invoke(expected=[value])  # Eager TensorFlow has no Const.


@moves("Reshape", count=3)
def reshape(c: Case) -> None:
    old = c.shape((0, 7), most=16, empty=0.3)
    new = [old[axis] for axis in c.permutation(len(old))]
    cut = c.integer(0, len(new))
    new = [math.prod(new[:cut]), *new[cut:]]
    if c.chance(0.7):
        new[c.integer(0, len(new) - 1)] = -1
    flex(c, c.name, c.input(old), index(c, new))


@moves("Squeeze")
def squeeze(c: Case) -> None:
    shape = [c.choice([1, 1, size]) for size in c.shape((0, 7), empty=0.1)]
    axes = [c.either_sign(i, len(shape)) for i, n in enumerate(shape) if n == 1 and c.chance()]
    flex(c, c.name, c.input(shape), **({"squeeze_dims": axes} if axes else {}))


@moves("ExpandDims")
def expand_dims(c: Case) -> None:
    shape = c.shape((0, 6), most=8, empty=0.1)
    axis = c.either_sign(c.integer(0, len(shape)), len(shape) + 1)
    flex(c, c.name, c.input(shape), index(c, c.choice([axis, [axis]])))


@moves("Bitcast", [U8, I16, F32, F64, C128], 3)
def bitcast(c: Case) -> None:
    out = c.choice([U8, U16, I32, I64])
    parts = out.numpy().itemsize // c.dtype.numpy().itemsize
    flex(c, c.name, c.input(c.shape((0, 3), most=4, empty=0.1) + [parts] * (parts > 1)), type=out)


@moves(["Shape", "ShapeN", "Size", "Rank"], [F32, STRING], 3)
def measure(c: Case) -> None:
    x, out = c.input(c.shape((0, 7), most=6, empty=0.2)), c.cycle([I32, I64])
    operand = [x, c.operand(c.shape(most=4)), x] if c.name == "FlexShapeN" else x
    flex(c, c.name, operand, **({} if c.name == "FlexRank" else {"out_type": out}))
    c.invoke()
    c.invoke({x: c.values(c.shape((1, 3), most=6))})


@moves(["BroadcastArgs", "BroadcastGradientArgs"], [I32, I64], 10)
def broadcast_shapes(c: Case) -> None:
    flex(c, c.name, *(c.ints(s, c.dtype) for s in c.broadcast_pair((0, 6), most=300, empty=0.1)))


@moves(["BroadcastArgs", "BroadcastGradientArgs"], [I32], 1)
def shapes_that_clash(c: Case) -> None:
    left = c.ints([3, 1], constant=False)
    flex(c, c.name, left, c.ints([3, 2]))
    c.fails_with({left: [2, 1]})


@moves("ConcatOffset", [I32, I64], 3)
def concat_offset(c: Case) -> None:
    shape = c.shape((1, 5))
    axis = c.integer(0, len(shape) - 1)
    shapes = [with_size(shape, axis, c.integer(0, 9)) for _ in range(c.integer(2, 4))]
    flex(c, c.name, c.ints(c.either_sign(axis, len(shape))), [c.ints(s, c.dtype) for s in shapes])


@moves("Empty")
def empty(c: Case) -> None:
    flex(c, c.name, c.ints(c.shape(most=12, empty=0.1)), dtype=c.dtype, init=True)


@moves("Fill")
def fill(c: Case) -> None:
    flex(c, c.name, index(c, c.shape((0, 7), empty=0.1)), c.operand([]))


@moves("ZerosLike", count=1)
@moves("OnesLike", [*NUMBERS, BOOL], 1)
def all_alike(c: Case) -> None:
    flex(c, c.name, c.input(c.shape(most=6, empty=0.1)))


@moves("OneHot", count=4)
def one_hot(c: Case) -> None:
    shape, depth, kind = (
        c.shape((0, 4), most=6, empty=0.1),
        c.integer(0, 5),
        c.cycle([I32, I64, U8, I8]),
    )
    indices = c.input(c.values(shape, kind, -1, depth), kind)
    flex(
        c,
        c.name,
        indices,
        c.ints(depth),
        c.operand([]),
        c.operand([]),
        axis=c.integer(-1, len(shape)),
    )


@moves("Transpose", [*WIDTHS, F8E5M2])
@moves("ConjugateTranspose", [F32, C64, C128, STRING])
def transpose(c: Case) -> None:
    shape = c.shape((0, 9), most=32, empty=0.1)
    flex(c, c.name, c.input(shape), index(c, c.permutation(len(shape))))


@moves(["Reverse", "ReverseV2"])
def reverse(c: Case) -> None:
    shape = c.shape((0, 7), most=16, empty=0.1)
    flags = c.values([len(shape)], BOOL)
    axes = [c.either_sign(axis, len(shape)) for axis in c.permutation(len(shape)) if flags[axis]]
    which = c.operand(flags, BOOL) if c.name == "FlexReverse" else index(c, axes)
    flex(c, c.name, c.input(shape), which)


@moves("ReverseSequence")
def reverse_sequence(c: Case) -> None:
    shape = c.shape((2, 5), most=24)
    step, batch = c.permutation(len(shape))[:2]
    lengths = c.input(c.values([shape[batch]], I32, 0, shape[step]), c.choice([I32, I64]))
    flex(c, c.name, c.input(shape), lengths, seq_dim=step, batch_dim=batch)
    c.fails_with({lengths: [c.cycle([shape[step] + 1, -1])] * shape[batch]})


@moves("Roll", count=3)
def roll(c: Case) -> None:
    shape, count = c.shape((1, 5), most=32, empty=0.1), c.cycle([[], [2], [6]])
    axes = c.values(count, I32, -len(shape), len(shape) - 1)
    flex(c, c.name, c.input(shape), index(c, c.values(count, I32, -9, 9)), index(c, axes))


@moves("Roll", [U8], 1)
def roll_in_passes(c: Case) -> None:
    flex(c, c.name, c.input([2, 3, 2, 2, 3]), c.ints([1, 2, 1, 1, 1]), c.ints(c.permutation(5)))


@moves("Tile")
def tile(c: Case) -> None:
    shape = c.shape((0, 7), most=8, empty=0.1)
    flex(c, c.name, c.input(shape), index(c, c.shape(len(shape), most=8, empty=0.1)))


@moves("BroadcastTo")
def broadcast_to(c: Case) -> None:
    shape = c.shape(most=24, empty=0.1)
    flex(c, c.name, c.input(c.broadcastable(shape)), index(c, shape))


@moves(["SpaceToDepth", "DepthToSpace"])
def depth_blocks(c: Case) -> None:
    block, (batch, height, width, depth) = c.cycle([2, 3]), c.shape(4, most=4, empty=0.1)
    space = [batch, height * block, width * block, depth]
    shape = space if c.name == "FlexSpaceToDepth" else [batch, height, width, depth * block**2]
    flex(c, c.name, c.input(shape), block_size=block)


@moves(["SpaceToDepth", "DepthToSpace"], [F32], 1)
def channels_first(c: Case) -> None:
    flex(c, c.name, c.input([1, 4, 2, 2]), block_size=2, data_format="NCHW")
    c.refused("NCHW")


@moves(["SpaceToBatch", "BatchToSpace", "SpaceToBatchND", "BatchToSpaceND"], REAL_WIDTHS)
def batch_blocks(c: Case) -> None:
    is_square = not c.name.endswith("ND")
    batch, *counts = c.shape(3 if is_square else (2, 4), most=4)
    rest = c.shape(1 if is_square else (0, 2), most=2)
    blocks = [c.integer(2, 3)] * 2 if is_square else [c.integer(1, 3) for _ in counts]
    spans = [count * block for count, block in zip(counts, blocks, strict=True)]
    widths = [[c.integer(0, span // 2) for _ in range(2)] for span in spans]
    if c.name.startswith("FlexSpace"):
        x = c.input([batch, *(n - sum(w) for n, w in zip(spans, widths, strict=True)), *rest])
    else:
        x = c.input([batch * math.prod(blocks), *counts, *rest])
    if is_square:
        flex(c, c.name, x, index(c, widths), block_size=blocks[0])
    else:
        flex(c, c.name, x, index(c, blocks), index(c, widths))


@moves(["Concat", "ConcatV2"])
def concat(c: Case) -> None:
    shape = c.shape((1, 7), most=8, empty=0.1)
    axis = c.integer(0, len(shape) - 1)
    parts = [c.operand(with_size(shape, axis, c.integer(0, 3))) for _ in range(c.integer(2, 4))]
    axis = c.either_sign(axis, len(shape))
    flex(c, c.name, *((c.ints(axis), parts) if c.name == "FlexConcat" else (parts, index(c, axis))))


@moves("Pack")
def pack(c: Case) -> None:
    shape = c.shape((0, 6), most=8, empty=0.1)
    axis = c.either_sign(c.integer(0, len(shape)), len(shape) + 1)
    flex(c, c.name, [c.operand(shape) for _ in range(c.integer(1, 4))], axis=axis)


@moves("Unpack")
def unpack(c: Case) -> None:
    shape = c.shape((0, 5), most=6, empty=0.1)
    axis, count = c.integer(0, len(shape)), c.integer(1, 3)
    shape.insert(axis, count)
    flex(c, c.name, c.input(shape), num=count, axis=c.either_sign(axis, len(shape)))


@moves(["Split", "SplitV"])
def split(c: Case) -> None:
    shape, count = c.shape((1, 6), most=8, empty=0.1), c.integer(1, 4)
    axis, is_even = c.integer(0, len(shape) - 1), c.name == "FlexSplit"
    sizes = [c.integer(1, 2)] * count if is_even else [c.integer(0, 3) for _ in range(count)]
    x, which = c.input(with_size(shape, axis, sum(sizes))), c.ints(c.either_sign(axis, len(shape)))
    if count > 1 and c.chance():
        sizes[c.integer(0, count - 1)] = -1
    operands = [which, x] if is_even else [x, c.ints(sizes, c.choice([I8, I32, I64])), which]
    flex(c, c.name, *operands, num_split=count)


@moves(["Pad", "PadV2"])
def pad(c: Case) -> None:
    shape = c.shape((0, 6), most=8, empty=0.1)
    padded = c.permutation(len(shape))[:3]
    widths = c.values([len(shape), 2], I32, 0, 2) * np.isin(range(len(shape)), padded)[:, None]
    value = [c.operand([])] if c.name == "FlexPadV2" else []
    flex(c, c.name, c.input(shape), index(c, widths), *value)


@moves("MirrorPad")
@flex_cases("MirrorPadGrad", NUMBERS, count=2, tolerance=CLOSE)
def mirror_pad(c: Case) -> None:
    shape, gap = c.shape((0, 3), most=8), c.cycle([0, 1])
    widths = [[c.integer(0, min(2, size - gap)) for _ in range(2)] for size in shape]
    if c.name == "FlexMirrorPadGrad":
        shape = [size + sum(width) for size, width in zip(shape, widths, strict=True)]
    margins = index(c, np.reshape(widths, [len(shape), 2]))
    flex(c, c.name, c.input(shape), margins, mode=["SYMMETRIC", "REFLECT"][gap])


@moves(["MirrorPad", "MirrorPadGrad"], [F32])
def bad_margins(c: Case) -> None:
    flex(c, c.name, c.input([3]), fixed(c, c.cycle([[[0, -1]], [[3, 0]]])), mode="REFLECT")
    c.refused()


@moves("Slice")
def plain_slice(c: Case) -> None:
    shape, kind = c.shape((0, 7), most=32, empty=0.1), c.choice([I32, I64])
    starts = [c.integer(0, size // 2) for size in shape]
    lefts = [size - start for size, start in zip(shape, starts, strict=True)]
    sizes = [c.choice([-1, *[c.integer(min(1, left), left)] * 4]) for left in lefts]
    flex(c, c.name, c.input(shape), c.ints(starts, kind), c.ints(sizes, kind))


def brackets(c: Case, shape: list[int]) -> tuple[list[Tensor], dict[str, int], list[int]]:
    """The operands and masks of random numpy indexing, and the shape of its result."""
    sizes: list[int | None] = [*shape]
    first, has_ellipsis = c.integer(0, len(sizes)), c.chance()
    sizes[first : c.integer(first, len(sizes)) if has_ellipsis else None] = [None] * has_ellipsis
    entries: list[Any] = []
    for size in sizes:
        entries += [None] * c.chance(0.2)
        if size is None:
            entries.append(...)
        else:
            ends = [c.choice([None, None, c.integer(-size - 1, size + 1)]) for _ in range(2)]
            part = slice(ends[0], ends[1], c.choice([1, 2, -1, -2]))
            entries.append(c.integer(-size, size - 1) if size and c.chance(0.3) else part)
    entries += [None] * (not entries)
    ranges = [e if isinstance(e, slice) else slice(c.choice([0, None]), 0, 1) for e in entries]
    lists, masks = slice_operands(entries, ranges)
    kind = c.choice([I32, I64])
    return [c.ints(v, kind) for v in lists], masks, list(np.empty(shape)[tuple(entries)].shape)


@moves(["StridedSlice", "StridedSliceGrad", "TensorStridedSliceUpdate"], count=4)
def strided(c: Case) -> None:
    shape = c.shape((1, 5), most=24, empty=0.05)
    lists, masks, part = brackets(c, shape)
    if c.name == "FlexStridedSlice":
        flex(c, c.name, c.input(shape), *lists, **masks)
    elif c.name == "FlexStridedSliceGrad":
        flex(c, c.name, c.ints(shape, lists[0].dtype), *lists, c.input(part), **masks)
    else:
        value = c.input(c.cycle([part, c.broadcastable(part), part, [1, *part]]))
        flex(c, c.name, c.operand(shape), *lists, value, **masks)


@moves("TensorStridedSliceUpdate", [F32], 1)
def update_that_moves(c: Case) -> None:
    x, begin = c.input([3, 4]), c.ints([1, 0], constant=False)
    lists = [begin, fixed(c, [0, 0]), fixed(c, [1, -2])]
    for _ in range(2):  # The second is made in place.
        [x] = flex(c, c.name, x, *lists, c.input([2]), begin_mask=2, end_mask=2, shrink_axis_mask=1)
    c.fails_with({begin: [3, 0]})
    c.invoke({begin: [-1, 0]})


@moves("StridedSlice", [F32], 1)
def too_many_indices(c: Case) -> None:
    flex(c, c.name, c.input([2]), *(fixed(c, [n, n]) for n in (0, 1, 1)))
    c.refused("too many")
