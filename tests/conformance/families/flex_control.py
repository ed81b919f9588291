"""TensorFlow's branches, assertions and printing."""

import numpy as np

from ..case import EXACT, Case
from ..dtypes import BOOL, C64, F32, I32, STRING
from ..flex import flex, resource_cases
from .control import mirror


@resource_cases("Case", [F32, I32], count=2, tolerance=EXACT)
def branches(c: Case) -> None:
    """`tf.raw_ops` cannot call subgraphs. An index out of range takes the last branch."""
    values = c.values(c.shape(most=6))
    index, given, graphs = c.ints(0, constant=False), c.input(values), []
    for name in ("NEG", "ABS", "ZEROS_LIKE"):
        graphs.append(c.subgraph())
        graphs[-1].op(name, mirror(graphs[-1], [given]))
    flex(c, c.name, index, [given], Tout=[c.dtype], branches=graphs)
    zeros = np.zeros_like(values)
    for choice, expected in ((1, abs(values)), (0, -values), (2, zeros), (-1, zeros), (3, zeros)):
        c.invoke({index: choice}, expected=[expected])


@resource_cases("Case", [F32], count=1)
def branch_of_another_type(c: Case) -> None:
    given, branch = c.input([2]), c.subgraph()
    branch.op("NEG", mirror(branch, [given]))
    flex(c, c.name, c.ints(0), [given], Tout=[I32], branches=[branch])
    c.refused("branch 0")


@resource_cases("Assert", [F32, C64, BOOL, STRING], count=1, tolerance=EXACT)
def assertion(c: Case) -> None:
    holds, data = c.input(np.array(True), BOOL), c.input(c.shape(most=8, empty=0.2))
    flex(c, c.name, holds, [data, c.ints(3)], summarize=c.choice([-1, 0, 3]))
    flex(c, "Identity", data)
    c.fails_with({holds: False})


@resource_cases("Print", [F32, STRING], count=1, tolerance=EXACT)
def passing_through(c: Case) -> None:
    flex(c, c.name, c.input(c.shape(most=6)), [c.input([2], I32)], message="x: ", first_n=0)


@resource_cases(["PrintV2", "NoOp"], [STRING], count=1, tolerance=EXACT)
def no_outputs(c: Case) -> None:
    nothing = c.constant(np.array(b"", object))
    if c.name == "FlexNoOp":
        flex(c, c.name)
    else:
        flex(c, c.name, nothing, end="", output_stream="log(info)")
    flex(c, "Identity", c.input([2]))


@resource_cases("PrintV2", [STRING], count=1)
def printing_to_a_file(c: Case) -> None:
    flex(c, c.name, c.input([]), output_stream="file://log.txt")
    c.refused("output stream")


@resource_cases("Timestamp", [BOOL], count=1)
def seconds_since_1970(c: Case) -> None:
    (now,) = flex(c, c.name)
    for test, bound in (("Greater", 1.7e9), ("Less", 1e11)):
        flex(c, test, now, c.constant(np.array(bound), now.dtype))
