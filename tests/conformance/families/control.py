"""Control flow, composites and resource variables."""

from collections.abc import Sequence

import numpy as np

from ..case import EXACT, Case, cases
from ..dtypes import BOOL, C64, F16, F32, I8, I32, I64, QI8, RESOURCE, STRING, DType
from ..graph import Graph, Options, Tensor

CARRIED = [F32, F16, I8, I64, C64, BOOL, STRING]


def mirror(graph: Graph, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Gives a subgraph inputs like these tensors."""
    graph.inputs = [Tensor(t.dtype, t.shape, t.quant) for t in tensors]
    return graph.inputs


def count_to(
    c: Case, graph: Graph, limit: Tensor, carried: Sequence[Tensor]
) -> tuple[Graph, list[Tensor], list[Tensor]]:
    """Adds a loop of `limit` turns. Gives its body, which is to append the next carried values to
    its outputs, the body's counter and carried values, and the loop's results."""
    given = [graph.ints([0], constant=True), limit, *carried]
    condition, body = c.subgraph(), c.subgraph()
    condition.op("LESS", mirror(condition, given)[:2], None, condition.result(BOOL))
    counter, same_limit, *values = mirror(body, given)
    body.outputs = [body.op("ADD", [counter, body.ints([1], constant=True)]), same_limit]
    options = Options("While", cond_subgraph_index=condition.index, body_subgraph_index=body.index)
    results = [graph.like(tensor) for tensor in given]
    graph.op("WHILE", given, options, results)
    return body, [counter, *values], results[2:]


def turns(c: Case, limit: Tensor, *counts: int) -> None:
    for count in counts:
        c.invoke({limit: [count]})


@cases("WHILE", CARRIED[:-1], count=1, tolerance=EXACT)
def replacing_loop(c: Case) -> None:
    limit, shape = c.ints([0], constant=False), c.shape((1, 3), most=8)
    body, (_, kept, _), c.outputs = count_to(c, c, limit, [c.input(shape), c.input(shape)])
    body.outputs += [kept, body.constant(shape)]
    turns(c, limit, 3, 0, 2)


@cases("WHILE", CARRIED, count=1, tolerance=EXACT)
def swapping_loop(c: Case) -> None:
    """LiteRT copies the values one by one, so that both become the same."""
    limit, first, second = c.ints([0], constant=False), c.values([3]), c.values([3])
    body, (_, left, right), c.outputs = count_to(c, c, limit, [c.input(first), c.input(second)])
    body.outputs += [right, left]
    for count in (3, 0, 2):
        c.invoke({limit: [count]}, expected=[second, first] if count % 2 else [first, second])


@cases("WHILE", [F32, I32], count=2)
def growing_loop(c: Case) -> None:
    limit, first = c.ints([0], constant=False), c.input([c.integer(1, 3), 2])
    body, (_, rows), (result,) = count_to(c, c, limit, [first])
    doubled = body.op("ADD", [rows, rows])
    body.outputs += [
        body.op("CONCATENATION", [doubled, body.constant([1, 2])], Options("Concatenation"))
    ]
    c.outputs = [c.op("NEG", [result])]
    turns(c, limit, 2, 5, 0, 2)
    c.invoke({limit: [1], first: c.values([4, 2])})


@cases("WHILE", [F32], count=2)
def nested_loops(c: Case) -> None:
    limit = c.ints([0], constant=False)
    outer, (turn, total), c.outputs = count_to(c, c, limit, [c.input(c.shape((1, 2), most=6))])
    inner, (_, value), results = count_to(c, outer, turn, [total])
    inner.outputs += [inner.op("ADD", [value, inner.constant([1])])]
    outer.outputs += results
    turns(c, limit, 4, 1, 3)


@cases("WHILE", [F32], count=1)
def fault_in_a_loop(c: Case) -> None:
    limit = c.ints([3], constant=False)
    body, (turn, total), c.outputs = count_to(c, c, limit, [c.input([1, 2])])
    row = body.op("GATHER", [body.constant([3, 2]), turn], Options("Gather"))
    body.outputs += [body.op("ADD", [total, row])]
    c.fails_with({limit: [4]})


def running_total(graph: Graph, values: Tensor) -> Tensor:
    """An RNN that adds up the pairs that it is given."""
    weights = [graph.constant(np.eye(2)), graph.constant(np.eye(2)), graph.constant(np.zeros(2))]
    return graph.op("RNN", [values, *weights, graph.variable([1, 2])], Options("RNN"))


@cases("WHILE", [F32], count=1)
def state_in_a_loop(c: Case) -> None:
    limit = c.ints([0], constant=False)
    body, (_, values), c.outputs = count_to(c, c, limit, [c.input([1, 2])])
    body.outputs += [running_total(body, values)]
    turns(c, limit, 3, 3, 2)


@cases("WHILE", [F32], count=4)
def invalid_loop(c: Case) -> None:
    body, (turn, value), c.outputs = count_to(c, c, c.ints([2], constant=True), [c.input([2])])
    if c.number % 4 == 0:
        c.refused("must have 3 outputs")
    elif c.number % 4 == 1:
        body.outputs += [turn]
        c.refused("must be float32")
    elif c.number % 4 == 2:
        body.outputs += [body.op("ADD", [value, body.constant([3])])]
        c.refused("(ADD) of subgraph 2")
    else:
        body.outputs += [value]
        c.outputs = [c.op("ADD", [c.outputs[0], c.constant([3])])]
        c.refused("node 1 (ADD)")


def choose(c: Case, chooser: Tensor, given: Sequence[Tensor], branches: Sequence[Graph]) -> None:
    indices = [branch.index for branch in branches]
    options = Options("StablehloCase", branch_subgraph_indices=indices)
    if c.name == "IF":
        options = Options("If", then_subgraph_index=indices[0], else_subgraph_index=indices[1])
    c.op(c.name, [chooser, *given], options, [c.like(t) for t in branches[0].outputs])


def choices(c: Case) -> tuple[Tensor, int, list[int]]:
    """A chooser, the number of branches, and values to try."""
    if c.name == "IF":
        return c.input([1], BOOL), 2, [1, 0, 1]
    return c.ints([0], constant=False), 3, [1, 0, 2, -1, 3]


@cases(["IF", "STABLEHLO_CASE"], CARRIED, count=1, tolerance=EXACT)
def picking_branches(c: Case) -> None:
    chooser, count, values = choices(c)
    given = [c.input([size + 1, 2]) for size in range(count)]
    branches = [c.subgraph() for _ in range(count)]
    for position, branch in enumerate(branches):
        branch.outputs = [mirror(branch, given)[position]]
    choose(c, chooser, given, branches)
    for value in values:
        c.invoke({chooser: [value]})


@cases(["IF", "STABLEHLO_CASE"], [F32, I32], count=2)
def computing_branches(c: Case) -> None:
    chooser, count, values = choices(c)
    given = [c.input([2, 3]), c.input([3])]
    branches = [c.subgraph() for _ in range(count)]
    for name, branch in zip(["ADD", "MUL", "SUB"], branches, strict=False):
        branch.op(name, mirror(branch, given))
    choose(c, chooser, given, branches)
    for value in values:
        c.invoke({chooser: [value], given[0]: c.values([c.integer(1, 3), 3])})


@cases("IF", [F32], count=2)
def branch_that_does_not_fit(c: Case) -> None:
    """The model runs while one branch fits. LiteRT prepares both, and refuses it."""
    chooser, values = c.input(np.array([True]), BOOL), c.input([2])
    branches = [c.subgraph(), c.subgraph()]
    fits = c.cycle([True, False])
    for size, branch in zip([2 if fits else 4, 3], branches, strict=True):
        branch.op("MUL", [*mirror(branch, [values]), branch.constant(np.ones(size))])
    choose(c, chooser, [values], branches)
    if fits:
        c.invoke({chooser: [False]}, fails=True)
        c.invoke(expected=[np.asarray(values.values)])
    else:
        c.refused("(MUL) of subgraph 1")


def composite(graph: Graph, decomposition: Graph, given: Sequence[Tensor]) -> Tensor:
    options = Options(
        "StableHLOComposite",
        name="test.op",
        decomposition_subgraph_index=decomposition.index,
        composite_attributes=[],
    )
    return graph.op(
        "STABLEHLO_COMPOSITE", given, options, [graph.like(t) for t in decomposition.outputs]
    )


@cases("STABLEHLO_COMPOSITE", [F32, I32, QI8], count=2)
def nested_composites(c: Case) -> None:
    values = c.input([2, 3])
    inner, outer = c.subgraph(), c.subgraph()
    inner.op("ADD", [*mirror(inner, [values]), inner.constant([3])])
    (given,) = mirror(outer, [values])
    outer.outputs = [composite(outer, inner, [composite(outer, inner, [given])]), given]
    composite(c, outer, [values])
    c.invoke()
    c.invoke({values: c.values([4, 3])})


@cases("STABLEHLO_COMPOSITE", [F32], count=1)
def composite_with_state(c: Case) -> None:
    values, layer = c.input([1, 2]), c.subgraph()
    running_total(layer, *mirror(layer, [values]))
    composite(c, layer, [values])
    c.invoke()
    c.invoke()


def handle(graph: Graph, name: str, container: str = "") -> Tensor:
    options = Options("VarHandle", container=container, shared_name=name)
    return graph.op("VAR_HANDLE", [], options, graph.result(RESOURCE, shape=[]))


def assign(graph: Graph, variable: Tensor, value: Tensor) -> None:
    graph.op("ASSIGN_VARIABLE", [variable, value], None, [])


def read(
    graph: Graph, variable: Tensor, dtype: DType, shape: Sequence[int] | None = None
) -> Tensor:
    return graph.op("READ_VARIABLE", [variable], None, graph.result(dtype, shape=shape))


def call_once(graph: Graph, start: Graph) -> None:
    graph.op("CALL_ONCE", [], Options("CallOnce", init_subgraph_index=start.index), [])


@cases(["READ_VARIABLE", "ASSIGN_VARIABLE"], CARRIED[:-1], count=1, tolerance=EXACT)
def delay(c: Case) -> None:
    start, values = c.subgraph(), c.input([2])
    assign(start, handle(start, "last"), start.constant([3]))
    call_once(c, start)
    variable = handle(c, "last")
    read(c, variable, c.dtype)
    assign(c, variable, values)
    for shape in ([2], [2, 2], [1]):
        c.invoke({values: c.values(shape)})


@cases("VAR_HANDLE", [F32], count=1, tolerance=EXACT)
def names_and_containers(c: Case) -> None:
    names = [("a", ""), ("b", ""), ("a", "box"), ("", "a")]
    for name in names:
        assign(c, handle(c, *name), c.input([2]))
    for name in names:
        read(c, handle(c, *name), F32, [2])


@cases("CALL_ONCE", [F32, I32], count=1)
def signatures_that_share_a_total(c: Case) -> None:
    c.signature = "add"
    start, peek = c.subgraph(), c.subgraph("peek")
    assign(start, handle(start, "total"), start.constant([3]))
    for graph in (c, peek):
        call_once(graph, start)
        total = handle(graph, "total")
        graph.outputs = [graph.op("ADD", [read(graph, total, c.dtype, [3]), graph.input([3])])]
        if graph is c:
            assign(c, total, c.outputs[0])
    for called in (peek, c, c, peek, c):
        c.invoke(graph=called)


@cases("ASSIGN_VARIABLE", [F32], count=1)
def variable_in_a_loop(c: Case) -> None:
    limit, variable = c.ints([0], constant=False), handle(c, "total")
    assign(c, variable, c.input([2]))
    body, (_, inside), (after,) = count_to(c, c, limit, [variable])
    assign(body, inside, body.op("ADD", [read(body, inside, F32, [2]), body.constant([2])]))
    body.outputs += [inside]
    c.outputs = [read(c, after, F32, [2])]
    turns(c, limit, 3, 0, 1)


@cases("READ_VARIABLE", [F32], count=1, tolerance=EXACT)
def read_before_assignment(c: Case) -> None:
    c.signature = "read"
    store = c.subgraph("store")
    read(c, handle(c, "value"), F32, [2])
    store.outputs = [store.input([2])]
    assign(store, handle(store, "value"), store.outputs[0])
    c.invoke(fails=True)
    c.invoke(graph=store)
    c.invoke()


@cases("READ_VARIABLE", [F32], count=1, tolerance=EXACT)
def numbered_variables(c: Case) -> None:
    numbers = [c.ints([number], constant=True) for number in (1024, 7)]
    for number in numbers:
        assign(c, number, c.input([2]))
    for number in numbers:
        read(c, number, F32, [2])
