"""TensorFlow's tensor lists, maps and optionals."""

import numpy as np

from ..case import EXACT, Case
from ..dtypes import BF16, BOOL, C128, F16, F32, I8, I32, I64, STRING, U16, VARIANT
from ..flex import flex, flex_cases, tensorflow_lite
from ..graph import Tensor
from .control import count_to
from .lists import fixed, loosely

ITEMS = [F32, I8, C128, STRING]


def unstack(c: Case, rows: Tensor, shape: int | list[int] = -1) -> Tensor:
    sizes = c.ints(shape, c.choice([I32, I64]))
    return flex(c, "TensorListFromTensor", rows, sizes)[0]


def stack(c: Case, items: Tensor, shape: int | list[int] = -1, **attributes: int) -> Tensor:
    sizes = fixed(c, shape)
    return flex(c, "TensorListStack", items, sizes, element_dtype=c.dtype, **attributes)[0]


def reserve(c: Case, shape: int | list[int], length: int) -> Tensor:
    return flex(c, "TensorListReserve", c.ints(shape), c.ints(length), element_dtype=c.dtype)[0]


@flex_cases(
    ["TensorListFromTensor", "TensorListStack"], [*ITEMS, BF16, BOOL], count=2, tolerance=EXACT
)
def round_trip(c: Case) -> None:
    length, *shape = c.shape((1, 4), most=12, empty=0.2)
    items = unstack(c, c.input([length, *shape]), loosely(c, shape))
    stack(c, items, shape, num_elements=c.choice([-1, length]))


@flex_cases("TensorListStack", [F32], count=1)
def wrong_count(c: Case) -> None:
    rows = c.input([2, 3])
    stack(c, unstack(c, rows), num_elements=2)
    c.fails_with({rows: c.values([3, 3])})


@flex_cases(["TensorListReserve", "TensorListSetItem", "TensorListGetItem"], ITEMS, tolerance=EXACT)
def set_and_get(c: Case) -> None:
    shape, grows = c.shape((0, 2), most=4, empty=0.1), c.chance()
    index, wanted = c.ints(c.integer(0, 4 if grows else 2), constant=False), c.ints(c.integer(0, 2))
    before = reserve(c, loosely(c, shape), 3)
    item = c.input(shape)
    (after,) = flex(
        c, "TensorListSetItem", before, index, item, resize_if_index_out_of_bounds=grows
    )
    flex(c, "TensorListGetItem", after, wanted, fixed(c, -1), element_dtype=c.dtype)
    stack(c, after)
    stack(c, before, shape)
    c.fails_with({index: -1 if grows else 3})


@flex_cases(
    ["EmptyTensorList", "TensorListPushBack", "TensorListPopBack"], ITEMS, count=2, tolerance=EXACT
)
def push_and_pop(c: Case) -> None:
    shape, most = c.shape((0, 2), most=4), c.ints(c.cycle([-1, 2]), constant=False)
    (items,) = flex(c, "EmptyTensorList", c.ints(loosely(c, shape)), most, element_dtype=c.dtype)
    for _ in range(2):
        (items,) = flex(c, "TensorListPushBack", items, c.operand(shape))
    shorter, _ = flex(c, "TensorListPopBack", items, fixed(c, -1), element_dtype=c.dtype)
    stack(c, shorter)
    stack(c, items)
    c.fails_with({most: 1})


@flex_cases(
    ["TensorListLength", "TensorListElementShape", "TensorListResize"], [F16], tolerance=EXACT
)
def sizes(c: Case) -> None:
    shape, length = c.shape((0, 2), most=4), c.ints(c.integer(0, 5), constant=False)
    items = unstack(c, c.input([3, *shape]), loosely(c, shape))
    (items,) = flex(c, "TensorListResize", items, length)
    flex(c, "TensorListLength", items)
    flex(c, "TensorListElementShape", items, shape_type=c.choice([I32, I64]))
    stack(c, items, shape)
    c.fails_with({length: -1})


@flex_cases(
    [f"TensorList{op}" for op in ("Gather", "Scatter", "ScatterV2", "ScatterIntoExistingList")],
    ITEMS,
    count=2,
    tolerance=EXACT,
)
def scatter_and_gather(c: Case) -> None:
    shape = c.shape((0, 2), most=4, empty=0.1)
    rows, indices = c.input([3, *shape]), c.ints([*c.values([2], I32, 0, 4), 4], constant=False)
    sizes = c.ints(loosely(c, shape))
    if c.name.endswith("ExistingList"):
        (items,) = flex(c, c.name, unstack(c, c.input([4, *shape])), rows, indices)
    elif c.name.endswith("V2"):
        (items,) = flex(c, c.name, rows, indices, sizes, c.ints(c.cycle([-1, 7])))
    else:
        (items,) = flex(c, "TensorListScatter", rows, indices, sizes)
    picks = c.input(c.values([c.integer(0, 4)], I32, 0, 4), I32)
    flex(c, "TensorListGather", items, picks, fixed(c, shape), element_dtype=c.dtype)
    stack(c, items)
    c.fails_with({picks: [7]} if c.name.endswith("Gather") else {indices: [0, -1, 4]})


@flex_cases(
    ["TensorListSplit", "TensorListConcat", "TensorListConcatV2"], ITEMS, count=2, tolerance=EXACT
)
def split_and_concatenate(c: Case) -> None:
    row, parts = c.shape((0, 2), most=3), c.values([3], I64, 0, 3)
    lengths = c.input(parts, I64)
    sizes = c.ints(c.cycle([[-1, *row], -1]))
    (items,) = flex(c, "TensorListSplit", c.input([int(parts.sum()), *row]), sizes, lengths)
    if c.name.endswith("V2"):
        (items,) = flex(c, "TensorListResize", items, fixed(c, 4))
        leading = c.ints([9, 9, 9, 2], I64)
        flex(c, c.name, items, c.ints([-1, *row]), leading, element_dtype=c.dtype)
    else:
        stated = {"element_shape": [None, *row]} if c.chance() else {}
        flex(c, "TensorListConcat", items, element_dtype=c.dtype, **stated)
    c.fails_with({lengths: parts + 1})


@flex_cases(
    ["TensorListConcatLists", "TensorListPushBackBatch"], [F32, STRING], count=2, tolerance=EXACT
)
def batches_of_lists(c: Case) -> None:
    """A batch is a list of lists, stacked."""
    shape, scalar = c.shape((0, 2), most=3), fixed(c, [])
    (outer,) = flex(c, "EmptyTensorList", scalar, fixed(c, -1), element_dtype=VARIANT)
    for length in (1, 2):
        inner = unstack(c, c.input([length, *shape]), shape)
        (outer,) = flex(c, "TensorListPushBack", outer, inner)
    (batch,) = flex(c, "TensorListStack", outer, scalar, element_dtype=VARIANT)
    (longer,) = flex(c, "TensorListPushBackBatch", batch, c.input([2, *shape]))
    (joined,) = flex(c, "TensorListConcatLists", longer, batch, element_dtype=c.dtype)
    (outer,) = flex(c, "TensorListFromTensor", joined, scalar)
    for index in range(2):
        position = fixed(c, index)
        (inner,) = flex(c, "TensorListGetItem", outer, position, scalar, element_dtype=VARIANT)
        stack(c, flex(c, "TensorListConcatLists", inner, inner, element_dtype=c.dtype)[0])


@flex_cases(["ZerosLike", "AddN"], [F32, I64], count=2)
def arithmetic_on_lists(c: Case) -> None:
    shape = c.shape((0, 2), most=4)
    full = unstack(c, c.input([3, *shape]))
    (sparse,) = flex(c, "TensorListSetItem", reserve(c, -1, 3), c.ints(1), c.input(shape))
    (zeros,) = flex(c, "ZerosLike", sparse)
    stack(c, zeros)
    stack(c, flex(c, "AddN", [sparse, zeros, full, full])[0])


@flex_cases("TensorListPushBack", [F32, I32], count=1, oracle=tensorflow_lite)
def list_through_a_loop(c: Case) -> None:
    limit = c.ints([2], constant=False)
    (empty,) = flex(c, "EmptyTensorList", fixed(c, [2]), fixed(c, -1), element_dtype=c.dtype)
    body, (_, items, value), (result, _) = count_to(c, c, limit, [empty, c.input([2])])
    (longer,) = flex(body, "TensorListPushBack", items, value)
    body.outputs += [longer, body.op("ADD", [value, value])]
    c.outputs = [stack(c, result)]
    for count in (2, 5, 1):
        c.invoke({limit: [count]})


MAP_OPS = [f"TensorMap{op}" for op in ("Insert", "Erase", "HasKey", "Lookup", "Size", "StackKeys")]


@flex_cases(["EmptyTensorMap", *MAP_OPS], [I32, STRING], count=1, tolerance=EXACT)
def maps(c: Case) -> None:
    """The order of keys is not defined, so one is left when they are stacked."""
    kept, erased, absent = (np.array(b"%d" % n if c.dtype == STRING else n) for n in (3, 10, 7))
    keys = [c.input(key.astype(c.dtype.numpy)) for key in (kept, erased, kept)]
    value_type, (full,) = c.choice([F32, U16, STRING]), flex(c, "EmptyTensorMap")
    for key in keys:
        (full,) = flex(c, "TensorMapInsert", full, key, c.input(c.shape(most=4), value_type))
    (smaller,) = flex(c, "TensorMapErase", full, keys[1], value_dtype=value_type)
    for entries in (full, smaller):
        flex(c, "TensorMapSize", entries)
        flex(c, "TensorMapHasKey", entries, keys[1])
    wanted = c.input(kept.astype(c.dtype.numpy))
    flex(c, "TensorMapLookup", smaller, wanted, value_dtype=value_type)
    flex(c, "TensorMapStackKeys", smaller, key_dtype=c.dtype)
    c.fails_with({wanted: absent})


@flex_cases(
    [f"Optional{op}" for op in ("None", "FromValue", "HasValue", "GetValue")],
    [F32, STRING],
    count=1,
    tolerance=EXACT,
)
def optionals(c: Case) -> None:
    parts = [c.input([2]), c.operand(c.shape(most=4), I64)]
    (some,) = flex(c, "OptionalFromValue", parts)
    for optional in (some, *flex(c, "OptionalNone")):
        flex(c, "OptionalHasValue", optional)
    flex(c, "OptionalGetValue", some, output_types=[c.dtype, I64], output_shapes=[[2], None])
    c.fails_with({parts[0]: c.values([3])})


@flex_cases("OptionalGetValue", [F32], count=1)
def arithmetic_on_optionals(c: Case) -> None:
    first, second = (flex(c, "OptionalFromValue", [c.input([3])])[0] for _ in range(2))
    (total,) = flex(c, "AddN", [first, second, *flex(c, "ZerosLike", first)])
    flex(c, "OptionalGetValue", total, output_types=[c.dtype], output_shapes=[[3]])
