"""Writes the models of test_delegate.py: python -m bindings.litert.tests.make_models"""

from pathlib import Path

import numpy as np

from tests.conformance.case import EXACT, Build, Case, Recipe
from tests.conformance.dtypes import BOOL, F32, I32, STRING, VARIANT
from tests.conformance.families import control
from tests.conformance.families.lists import fixed
from tests.conformance.flex import flex
from tests.conformance.graph import Graph, Options, Tensor
from tests.conformance.serialize import serialize


def written(build: Build) -> None:
    case = Case(Recipe("IF", build, [F32], 1, EXACT, None), F32, number=0, seed=0)
    path = Path(__file__).with_name("models") / f"{build.__name__}.tflite"
    path.write_bytes(serialize(case.graphs))


def count(graph: Graph) -> Tensor:
    return graph.ints([0], constant=False)


def scalar(graph: Graph, value: Tensor) -> Tensor:
    return graph.op("RESHAPE", [value, fixed(graph, [])])


def new_list(graph: Graph, length: int = 0) -> Tensor:
    shape = fixed(graph, [1])
    return flex(graph, "TensorListReserve", shape, fixed(graph, length), element_dtype=I32)[0]


def push(graph: Graph, items: Tensor, item: Tensor) -> Tensor:
    return flex(graph, "TensorListPushBack", items, item)[0]


def stack(graph: Graph, items: Tensor) -> Tensor:
    return flex(graph, "TensorListStack", items, fixed(graph, [1]), element_dtype=I32)[0]


def item(graph: Graph, items: Tensor, index: Tensor) -> Tensor:
    return flex(graph, "TensorListGetItem", items, index, fixed(graph, [1]), element_dtype=I32)[0]


def text(graph: Graph, value: bytes) -> Tensor:
    return graph.constant(np.array(value, object), STRING)


def branch(graph: Graph, holds: Tensor, given: list[Tensor], ways: list[Graph]) -> Tensor:
    options = Options("If", then_subgraph_index=ways[0].index, else_subgraph_index=ways[1].index)
    return graph.op("IF", [holds, *given], options, graph.like(ways[0].outputs[0]))


def fill_large_list(c: Case) -> tuple[Tensor, Tensor]:
    """In 8 MiB of slots, sets item i + 1 to item i plus i, in a branch. Gives item n, and the list
    from before the loop."""
    turns, start = count(c), new_list(c, 1 << 20)
    body, (turn, items), (result,) = control.count_to(c, c, turns, [start])
    total = body.op("ADD", [item(body, items, scalar(body, turn)), turn])
    given = [items, scalar(body, body.op("ADD", [turn, fixed(body, [1])])), total]
    sets, skips = c.subgraph(), c.subgraph()
    flex(sets, "TensorListSetItem", *control.mirror(sets, given))
    skips.outputs = control.mirror(skips, given)[:1]
    holds = body.op("GREATER", [turn, fixed(body, [0])], None, body.result(BOOL))
    body.outputs += [branch(body, holds, given, [sets, skips])]
    return item(c, result, scalar(c, turns)), start


@written
def large_list(c: Case) -> None:
    c.outputs = [fill_large_list(c)[0]]


@written
def large_list_kept(c: Case) -> None:
    """Also reads the list from before the loop, which must therefore be copied."""
    last, start = fill_large_list(c)
    c.outputs = [last, item(c, start, scalar(c, c.op("MINIMUM", [last, fixed(c, [2])])))]


@written
def list_passed_through(c: Case) -> None:
    """Each turn pushes to a list, and also hands it on unchanged."""
    body, (turn, items, _), results = control.count_to(c, c, count(c), [new_list(c), new_list(c)])
    body.outputs += [items, push(body, items, turn)]
    c.outputs = [stack(c, result) for result in results]


@written
def lists_swapped(c: Case) -> None:
    """Two lists start as the same. Each turn pushes to the first, and swaps them."""
    start = new_list(c)
    body, (turn, first, second), results = control.count_to(c, c, count(c), [start, start])
    body.outputs += [second, push(body, first, turn)]
    c.outputs = [stack(c, result) for result in results]


@written
def lists_in_nested_loops(c: Case) -> None:
    """Turn i pushes 0 to i - 1 in an inner loop, and then the length from before that."""
    outer, (turn, items), (result,) = control.count_to(c, c, count(c), [new_list(c)])
    inner, (step, same), (longer,) = control.count_to(c, outer, turn, [items])
    inner.outputs += [push(inner, same, step)]
    (length,) = flex(outer, "TensorListLength", items)
    outer.outputs += [push(outer, longer, outer.op("RESHAPE", [length, fixed(outer, [1])]))]
    c.outputs = [stack(c, result)]


@written
def list_in_a_condition(c: Case) -> None:
    """Pushes n for as long as a list with one more item would be no longer than n."""
    given = [count(c), new_list(c)]
    condition, body = c.subgraph(), c.subgraph()
    limit, items = control.mirror(condition, given)
    (length,) = flex(condition, "TensorListLength", push(condition, items, limit))
    condition.op("LESS_EQUAL", [length, limit], None, condition.result(BOOL))
    limit, items = control.mirror(body, given)
    body.outputs = [limit, push(body, items, limit)]
    options = Options("While", cond_subgraph_index=condition.index, body_subgraph_index=body.index)
    results = [c.like(tensor) for tensor in given]
    c.op("WHILE", given, options, results)
    c.outputs = [stack(c, results[1])]


def list_around(c: Case, op: str, callees: int, options: Options) -> None:
    """A list waits while a subgraph adds its own index to the input, with a Flex op."""
    number = count(c)
    items, (same,) = push(c, new_list(c), number), flex(c, "Identity", number)
    for callee in [c.subgraph() for _ in range(callees)]:
        flex(callee, "AddV2", *control.mirror(callee, [number]), fixed(callee, [callee.index]))
    c.outputs = [stack(c, push(c, items, c.op(op, [same] * callees, options)))]


@written
def list_around_a_case(c: Case) -> None:
    list_around(c, "STABLEHLO_CASE", 2, Options("StablehloCase", branch_subgraph_indices=[1, 2]))


@written
def list_around_a_composite(c: Case) -> None:
    fields = {"name": "add", "decomposition_subgraph_index": 1, "composite_attributes": [0]}
    list_around(c, "STABLEHLO_COMPOSITE", 1, Options("StableHLOComposite", **fields))


@written
def scratch_in_a_loop(c: Case) -> None:
    """Adds up 1 to n - 1. Each turn leaves a new list and a new array, each of over 30 KiB."""
    carried = [fixed(c, [0]), new_list(c)]
    body, (turn, total, _), results = control.count_to(c, c, count(c), carried)
    handle, flow = flex(body, "TensorArrayV3", fixed(body, 512), dtype=I32)
    (flow,) = flex(body, "TensorArrayWriteV3", handle, fixed(body, 0), turn, flow)
    flow = body.op("NEG", [flow])
    (same,) = flex(body, "TensorArrayReadV3", handle, fixed(body, 0), flow, dtype=I32)
    body.outputs += [body.op("ADD", [total, same]), push(body, new_list(body, 4096), turn)]
    c.outputs = results[:1]


@written
def builtin_variable(c: Case) -> None:
    """LiteRT's ops set a variable to 100 and read it. `add` has a Flex op add to it in a loop."""
    c.signature = "read"
    start, add = c.subgraph(), c.subgraph("add")
    control.assign(start, control.handle(start, "total"), start.constant(np.full([1], 100)))
    control.call_once(c, start)
    control.read(c, control.handle(c, "total"), F32, [1])
    control.call_once(add, start)
    turns, values = count(add), add.input([1])
    values.resized = {0}
    total = add.op("SUM", [values, fixed(add, [0])], Options("Reducer", keep_dims=True))
    variable = control.handle(add, "total")
    body, (_, same, term), _ = control.count_to(c, add, turns, [variable, total])
    flex(body, "AssignAddVariableOp", same, term)
    body.outputs += [same, term]
    add.outputs = [control.read(add, variable, F32, [1])]


@written
def running_total(c: Case) -> None:
    """Adds up all that it has been given. No tensor is dynamic."""
    start, values = c.subgraph(), c.input([1])
    control.assign(start, control.handle(start, "total"), start.constant(np.zeros([1])))
    control.call_once(c, start)
    variable, values.resized = control.handle(c, "total"), {0}
    (total,) = flex(c, "Sum", values, fixed(c, [0]), keep_dims=True)
    flex(c, "AssignAddVariableOp", variable, total)
    control.read(c, variable, F32, [1])


@written
def list_in_a_variable(c: Case) -> None:
    """Each invoke pushes its input to a list that one of LiteRT's variables holds."""
    start = c.subgraph()
    control.assign(start, control.handle(start, "log"), new_list(start))
    control.call_once(c, start)
    variable = control.handle(c, "log")
    items = push(c, control.read(c, variable, VARIANT), count(c))
    control.assign(c, variable, items)
    c.outputs = [stack(c, items)]


@written
def files_in_a_loop(c: Case) -> None:
    """`given` reads the file that its input names, and `chosen` one of its own choice."""
    c.signature = "given"
    chosen = c.subgraph("chosen")
    for graph, path in [(c, c.input([], STRING)), (chosen, text(chosen, b"folder/secret"))]:
        carried = [path, text(graph, b"")]
        body, (_, same, _), results = control.count_to(c, graph, count(graph), carried)
        body.outputs += [same, *flex(body, "ReadFile", same)]
        graph.outputs = results[1:]


@written
def positives(c: Case) -> None:
    """Gives the doubles of its inputs, and where they are positive. The first must be under 100."""
    values = c.input([3])
    values.resized = {0}
    first = c.op("GATHER", [values, fixed(c, 0)], Options("Gather"))
    flex(
        c, "Assert", c.op("LESS", [first, c.constant(np.array(100))], None, c.result(BOOL)), [first]
    )
    (doubles,) = flex(c, "AddV2", values, values)
    signs = c.op("GREATER", [doubles, c.constant(np.array(0))], None, c.result(BOOL))
    c.outputs = [doubles, *flex(c, "Where", signs)]


@written
def missing_ops(c: Case) -> None:
    c.op("FlexSecond", [c.op("FlexFirst", [c.input([1])], b"")], b"")


@written
def damaged_options(c: Case) -> None:
    c.op("FlexErf", [c.input([1])], b"\x01")
