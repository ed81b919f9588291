"""Writes the models that have state or subgraphs: python -m tests.models.make_dynamic"""

import itertools
from pathlib import Path

import numpy as np

from ..conformance.case import EXACT, Build, Case, Recipe
from ..conformance.dtypes import BOOL, F32, I32, VARIANT
from ..conformance.families import control, lists
from ..conformance.graph import Options
from ..conformance.serialize import serialize


def written(build: Build) -> None:
    case = Case(Recipe("IF", build, [F32], 1, EXACT, None), F32, number=0, seed=0)
    Path(__file__).with_name(f"{build.__name__}.tflite").write_bytes(serialize(case.graphs))


@written
def keep_above(c: Case) -> None:
    c.op("KeepAbove", [c.input([4])], {"threshold": 0.5})


@written
def add_one(c: Case) -> None:
    """The least work that a call can do, for `benches/calls.py`."""
    c.op("ADD", [c.input([1, 4]), c.constant(np.ones([1, 4]))])


@written
def two_totals(c: Case) -> None:
    """Adds up its inputs twice: in an RNN's state, and in a variable that starts at 100."""
    start, values = c.subgraph(), c.input([1, 2])
    control.assign(start, control.handle(start, "total"), start.constant(np.full([1, 2], 100)))
    control.call_once(c, start)
    variable = control.handle(c, "total")
    total = c.op("ADD", [control.read(c, variable, F32, [1, 2]), values])
    control.assign(c, variable, total)
    c.outputs = [control.running_total(c, values), total]


@written
def sum_of_first(c: Case) -> None:
    """Sums the first n values in a loop, and fails if there are fewer."""
    count, values = c.ints([3], constant=False), c.input([3])
    values.resized = {0}
    body, (turn, given, total), results = control.count_to(
        c, c, count, [values, c.constant(np.zeros(1))]
    )
    item = body.op("GATHER", [given, turn], Options("Gather"))
    body.outputs += [given, body.op("ADD", [total, item])]
    c.outputs = results[1:]


@written
def spin(c: Case) -> None:
    """Adds 1 to a total n times, in constant memory."""
    count = c.ints([0], constant=False)
    body, (_, total), results = control.count_to(c, c, count, [c.constant(np.zeros(1))])
    body.outputs += [body.op("ADD", [total, body.constant(np.ones(1))])]
    c.outputs = results


@written
def counting_list(c: Case) -> None:
    """Pushes the numbers below n on a list, and stacks it."""
    count = c.ints([0], constant=False)
    sizes = [lists.fixed(c, [1]), lists.fixed(c, 0)]
    empty = c.op("TensorListReserve", sizes, bytes([I32.code]), c.result(VARIANT))
    body, (turn, items), (result,) = control.count_to(c, c, count, [empty])
    body.outputs += [lists.call(body, "TensorListPushBack", items, turn)]
    c.outputs = [lists.call(c, "TensorListStack", result, lists.fixed(c, -1), gives=I32)]


@written
def failing_start(c: Case) -> None:
    """Its CALL_ONCE copies a variable, which only the signature `store` assigns."""
    c.signature = "read"
    start, store = c.subgraph(), c.subgraph("store")
    given = control.read(start, control.handle(start, "given"), F32, [1])
    control.assign(start, control.handle(start, "copy"), given)
    control.call_once(c, start)
    control.read(c, control.handle(c, "copy"), F32, [1])
    control.assign(store, control.handle(store, "given"), store.input([1]))


@written
def recursive_if(c: Case) -> None:
    given = [c.input([1], BOOL)]
    first, second = c.subgraph(), c.subgraph()
    for graph, callee in ((c, first), (first, second), (second, first)):
        inputs = given if graph is c else control.mirror(graph, given)
        options = Options("If", then_subgraph_index=callee.index, else_subgraph_index=callee.index)
        graph.op("IF", inputs * 2, options)


@written
def recursive_composite(c: Case) -> None:
    values = c.input([1])
    c.outputs = [values]
    c.outputs = [control.composite(c, c, [values])]


@written
def doubling_composites(c: Case) -> None:
    """Each of 30 subgraphs calls the next twice, so copies of them all would not fit in memory."""
    graphs = [c, *(c.subgraph() for _ in range(30))]
    graphs[-1].op("NEG", [graphs[-1].input([1])])
    for graph, callee in reversed(list(itertools.pairwise(graphs))):
        control.composite(graph, callee, [control.composite(graph, callee, [graph.input([1])])])


@written
def nested_loops(c: Case) -> None:
    """Negates a positive number inside as many loops as may nest."""
    condition = c.subgraph()
    zero = condition.constant(np.zeros(1))
    condition.op("GREATER", [condition.input([1]), zero], None, condition.result(BOOL))
    graphs = [c, *(c.subgraph() for _ in range(31))]
    for graph, body in itertools.pairwise(graphs):
        indices = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
        graph.op("WHILE", [graph.input([1])], Options("While", **indices))
    graphs[-1].op("NEG", [graphs[-1].input([1])])
