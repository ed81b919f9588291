"""Writes the models of tests/containers.rs: python -m tests.models.make_containers"""

import numpy as np

from ..conformance.case import Case
from ..conformance.dtypes import BOOL, F32, I32, STRING
from ..conformance.families import control, flex_variables
from ..conformance.families.lists import fixed
from ..conformance.flex import flex
from .make_dynamic import written


@written
def watched_list(c: Case) -> None:
    """Each of n turns shows a list to the custom op `Watch`, reads it, pushes and overwrites."""
    count = c.ints([0], constant=False)
    (start,) = flex(c, "TensorListReserve", fixed(c, [1]), fixed(c, 1), element_dtype=I32)
    body, (turn, items), (result,) = control.count_to(c, c, count, [start])
    items = body.op("Watch", [items], b"")
    last = body.op("RESHAPE", [turn, fixed(body, [])])
    (total,) = flex(body, "TensorListGetItem", items, last, fixed(body, -1), element_dtype=I32)
    (items,) = flex(body, "TensorListSetItem", items, fixed(body, 0), turn)
    body.outputs += flex(body, "TensorListPushBack", items, body.op("ADD", [total, turn]))
    c.outputs = flex(c, "TensorListStack", result, fixed(c, -1), element_dtype=I32)


@written
def large_variable(c: Case) -> None:
    """Updates one row of a 4 MiB variable in three ways, and reads it before and after."""
    start, row = c.subgraph(), c.ints([0], constant=False)
    operands = [fixed(start, [1 << 19, 2]), start.constant(np.zeros([]))]
    zeros = start.op("FILL", operands, None, start.result())
    control.assign(start, control.handle(start, "v"), zeros)
    control.call_once(c, start)
    variable, one = flex_variables.handle(c), c.constant(np.ones([]))
    flex(c, "ResourceGather", variable, row, dtype=F32)
    flex(c, "ResourceScatterAdd", variable, row, one)
    flex(c, "ResourceScatterNdSub", variable, row, c.constant(np.full([1, 2], 3)))
    corner = c.op("CONCATENATION", [row, fixed(c, [1])])
    ends = [fixed(c, [0, 0]), fixed(c, [1, 1])]
    flex(c, "ResourceStridedSliceAssign", variable, corner, *ends, one, shrink_axis_mask=3)
    flex(c, "ResourceGather", variable, row, dtype=F32)


@written
def chatty(c: Case) -> None:
    """Prints its string and, twice at most, its numbers. Then it asserts its boolean."""
    text, numbers, holds = c.input([], STRING), c.input([4]), c.input([], BOOL)
    flex(c, "PrintV2", text, output_stream="stdout", end="!\n")
    flex(c, "Print", numbers, [numbers], message="\x1b[2Jx = ", first_n=2)
    flex(c, "Assert", holds, [text, numbers], summarize=2)
