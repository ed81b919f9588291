"""TensorFlow 1's tensor arrays and stacks."""

from typing import Any

from ..case import EXACT, Case
from ..dtypes import C64, F16, F32, I32, I64, STRING
from ..flex import flex, resource_cases
from ..graph import Tensor
from .lists import fixed

ITEMS = [F32, I64, STRING]


def ops(*names: str) -> list[str]:
    return [f"TensorArray{name}V3" for name in names]


def array(c: Case, size: int, **attributes: Any) -> list[Tensor]:
    return flex(c, "TensorArrayV3", c.ints(size), dtype=c.dtype, **attributes)


@resource_cases(ops("", "Write", "Read", "Size", "Close"), [F32, I64], count=2, tolerance=EXACT)
def write_and_read(c: Case) -> None:
    shape, grows, clears = c.shape((0, 2), most=4, empty=0.1), c.cycle([False, True]), c.chance()
    ways: list[dict[str, Any]] = [{"element_shape": shape}, {"identical_element_shapes": True}]
    known = c.choice(ways)
    handle, flow = array(c, 3, dynamic_size=grows, clear_after_read=clears, **known)
    first, second = fixed(c, 4 if grows else 2), c.ints(0, constant=False)
    for index in (first, second):
        (flow,) = flex(c, "TensorArrayWriteV3", handle, index, c.input(shape), flow)
    again = c.ints(1 if clears else 0, constant=False)
    for index in (first, fixed(c, 0), again):
        flex(c, "TensorArrayReadV3", handle, index, flow, dtype=c.dtype)
    flex(c, "TensorArraySizeV3", handle, flow)
    flex(c, "TensorArrayCloseV3", handle)
    c.fails_with({second: 4 if grows else 2})
    c.fails_with({again: 0 if clears else 5})


@resource_cases(ops("Scatter", "Gather"), [F32, I64, F16], count=2, tolerance=EXACT)
def scatter_and_gather(c: Case) -> None:
    shape, grows = c.shape((0, 2), most=4, empty=0.1), c.cycle([False, True])
    handle, flow = array(c, 0 if grows else 4, dynamic_size=grows)
    indices = c.ints([3, *c.permutation(3)[:2]], constant=False)
    (flow,) = flex(c, "TensorArrayScatterV3", handle, indices, c.input([3, *shape]), flow)
    picks = c.ints(c.permutation(4)[: c.integer(0, 4)])
    flex(c, "TensorArrayGatherV3", handle, picks, flow, dtype=c.dtype, element_shape=shape)
    c.fails_with({indices: [3, 1, 1]})


@resource_cases(ops("Split", "Concat"), ITEMS, count=2, tolerance=EXACT)
def split_and_concatenate(c: Case) -> None:
    row, parts = c.shape((0, 2), most=3), c.values([3], I64, 0, 3)
    handle, flow = array(c, c.cycle([3, 1]), dynamic_size=c.cycle([False, True]))
    lengths, whole = c.input(parts, I64), c.input([int(parts.sum()), *row])
    (flow,) = flex(c, "TensorArraySplitV3", handle, whole, lengths, flow)
    flex(c, "TensorArrayConcatV3", handle, flow, dtype=c.dtype, element_shape_except0=row)
    c.fails_with({lengths: parts + 1})


@resource_cases(["TensorArrayGradV3", "TensorArrayGradWithShape"], [F32, I32, C64], count=2)
def gradients(c: Case) -> None:
    """Writes add up through any handle of one source, and other items are zeros."""
    shape = c.shape((1, 2), most=3)
    handle, flow = array(c, 2)
    (flow,) = flex(c, "TensorArrayScatterV3", handle, fixed(c, [0, 1]), c.input([2, *shape]), flow)
    prefix = [2] if c.name.endswith("Shape") else []
    extra = [fixed(c, prefix)] if prefix else []
    for source in ("first", "second", "first"):
        gradient, flow = flex(c, c.name, handle, flow, *extra, source=source)
        term = c.input([*prefix, *shape])
        (flow,) = flex(c, "TensorArrayWriteV3", gradient, fixed(c, 1), term, flow)
    for index in range(2):
        flex(c, "TensorArrayReadV3", gradient, fixed(c, index), flow, dtype=c.dtype)


@resource_cases(
    [f"Stack{op}V2" for op in ("", "Push", "Pop", "Close")], [F32, STRING], count=1, tolerance=EXACT
)
def stacks(c: Case) -> None:
    most = c.ints(c.choice([-1, 3]), constant=False)
    (handle,) = flex(c, "StackV2", most, elem_type=c.dtype)
    for _ in range(3):
        flex(c, "StackPushV2", handle, c.input(c.shape(most=4, empty=0.1)))
    for _ in range(2):
        flex(c, "StackPopV2", handle, elem_type=c.dtype)
    flex(c, "StackCloseV2", handle)
    c.fails_with({most: 2})


@resource_cases(["StackPopV2", "StackCloseV2"], [F32], count=1)
def nothing_to_pop(c: Case) -> None:
    (handle,) = flex(c, "StackV2", fixed(c, -1), elem_type=c.dtype)
    if c.name == "FlexStackCloseV2":
        flex(c, "StackPushV2", handle, c.input([1]))
        flex(c, c.name, handle)
    flex(c, "StackPopV2", handle, elem_type=c.dtype)
    c.invoke(fails=True)
