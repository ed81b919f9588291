"""LiteRT's list ops. Its Python package does not register them, so numpy gives the answers."""

import numpy as np

from ..case import EXACT, Case, cases
from ..dtypes import BOOL, F32, I32, I64, STRING, VARIANT, Array, DType
from ..graph import Graph, Tensor
from .control import count_to

ITEMS = [F32, I32, I64, BOOL, STRING]


def call(graph: Graph, name: str, *inputs: Tensor, gives: DType = VARIANT) -> Tensor:
    return graph.op(name, inputs, None, graph.result(gives))


def fixed(graph: Graph, values: int | list[int]) -> Tensor:
    return graph.ints(values, constant=True)


def reserve(c: Case, shape: int | list[int], length: int, dtype: DType | None = None) -> Tensor:
    options = bytes([(dtype or c.dtype).code])
    return c.op("TensorListReserve", [fixed(c, shape), c.ints(length)], options, c.result(VARIANT))


def unstack(c: Case, rows: Array) -> Tensor:
    return call(c, "TensorListFromTensor", c.input(rows), fixed(c, -1))


def stack(c: Case, items: Tensor, shape: int | list[int] = -1) -> Tensor:
    return call(c, "TensorListStack", items, fixed(c, shape), gives=c.dtype)


def blank(c: Case, shape: list[int]) -> Array:
    return np.full(shape, b"" if c.dtype == STRING else 0, c.dtype.numpy)


def loosely(c: Case, shape: list[int]) -> int | list[int]:
    """An element shape that leaves nothing, some sizes or the rank open."""
    ways: list[int | list[int]] = [shape, [-1 if c.chance() else size for size in shape], -1]
    return c.cycle(ways)


@cases(["TensorListFromTensor", "TensorListStack"], ITEMS, count=2, tolerance=EXACT)
def round_trip(c: Case) -> None:
    rows = c.values(c.shape((1, 4), most=12, empty=0.2))
    stack(c, unstack(c, rows), list(rows.shape[1:]))
    c.invoke(expected=[rows])


@cases(["TensorListReserve", "TensorListSetItem"], ITEMS, count=3, tolerance=EXACT)
def set_an_item(c: Case) -> None:
    item, index = c.values(c.shape((0, 2), most=6)), c.ints(1, constant=False)
    before = reserve(c, loosely(c, list(item.shape)), 3)
    stack(c, call(c, "TensorListSetItem", before, index, c.input(item)))
    stack(c, before, list(item.shape))
    c.invoke({index: -1}, fails=True)
    for position in (1, 4):
        rows = blank(c, [max(3, position + 1), *item.shape])
        rows[position, ...] = item
        c.invoke({index: position}, expected=[rows, blank(c, [3, *item.shape])])


@cases("TensorListGetItem", ITEMS, count=3, tolerance=EXACT)
def get_an_item(c: Case) -> None:
    item, index = c.values(c.shape((0, 2), most=6)), c.ints(0, constant=False)
    items = reserve(c, loosely(c, list(item.shape)), 2)
    items = call(c, "TensorListSetItem", items, fixed(c, 1), c.input(item))
    call(c, c.name, items, index, fixed(c, -1), gives=c.dtype)
    c.invoke({index: 2}, fails=True)
    c.invoke({index: 1}, expected=[item])
    c.invoke(expected=[blank(c, list(item.shape))])


@cases(["TensorListPushBack", "TensorListPopBack"], [F32, STRING], count=1, tolerance=EXACT)
def push_and_pop(c: Case) -> None:
    rows, item = c.values([2, 3]), c.values([3])
    longer = call(c, "TensorListPushBack", unstack(c, rows), c.input(item))
    shorter, popped = c.result(VARIANT), c.result()
    c.op("TensorListPopBack", [longer, fixed(c, -1)], None, [shorter, popped])
    c.outputs = [stack(c, longer), stack(c, shorter), popped]
    c.invoke(expected=[np.vstack([rows, item]), rows, item])


@cases(["TensorListLength", "TensorListElementShape"], [F32], count=4)
def describe(c: Case) -> None:
    shapes: list[int | list[int]] = [-1, [], [2, -1], [0, 3]]
    shape, length = c.cycle(shapes), c.integer(0, 9)
    items = reserve(c, shape, length)
    call(c, "TensorListLength", items, gives=I32)
    call(c, "TensorListElementShape", items, gives=I32)
    c.invoke(expected=[length, shape])


@cases(["VariantAddN", "VariantZerosLike"], [F32, I32], count=2, tolerance=EXACT)
def arithmetic(c: Case) -> None:
    rows, item = c.values([3, 2]), c.values([2])
    full = unstack(c, rows)
    sparse = call(c, "TensorListSetItem", reserve(c, -1, 3), fixed(c, 2), c.input(item))
    stack(c, call(c, "VariantAddN", sparse, full, full))
    stack(c, call(c, "VariantZerosLike", sparse))
    c.invoke(
        expected=[np.vstack([rows[:2] + rows[:2], item + rows[2] + rows[2]]), blank(c, [3, 2])]
    )


@cases("TensorListSetItem", [F32], count=1, tolerance=EXACT)
def lists_in_a_list(c: Case) -> None:
    rows = c.values([2, 2])
    outer = call(c, c.name, reserve(c, -1, 1, VARIANT), fixed(c, 0), unstack(c, rows))
    doubled = call(c, "VariantAddN", outer, outer)
    stack(c, call(c, "TensorListGetItem", doubled, fixed(c, 0), fixed(c, -1)))
    c.invoke(expected=[rows + rows])


@cases("TensorListPushBack", [I32], count=1)
def pushing_in_a_loop(c: Case) -> None:
    limit = c.ints([0], constant=False)
    body, (turn, items), (result,) = count_to(c, c, limit, [reserve(c, [1], 0)])
    body.outputs += [call(body, c.name, items, turn)]
    c.outputs = [stack(c, result)]
    for count in (5, 0, 40):
        c.invoke({limit: [count]}, expected=[np.arange(count).reshape(count, 1)])


@cases("TensorListStack", [F32], count=1, tolerance=EXACT)
def items_that_disagree(c: Case) -> None:
    rows, item = c.values([1, 2]), c.input([2])
    stack(c, call(c, "TensorListPushBack", unstack(c, rows), item))
    c.invoke({item: c.values([3])}, fails=True)
    c.invoke(expected=[np.vstack([rows, np.asarray(item.values)])])
