"""Graphs that the compiler or a loop rewrites, and some that only look like them."""

import numpy as np

from ..case import EXACT, Case, cases
from ..dtypes import BOOL, F32, I8, I32, Array
from ..graph import Graph, Options, Tensor
from .control import count_to, mirror, turns


def fixed(graph: Graph, values: object) -> Tensor:
    return graph.ints(values, constant=True)


@cases("WHILE", [I32], count=6, tolerance=EXACT)
def two_counters(c: Case) -> None:
    """Some of these conditions can be counted beforehand, and the rest must be asked."""
    first, second, limit = (c.ints(value, constant=False) for value in (0, 0, 4))
    given = [first, second, limit, c.ints(0, constant=False), c.ints(1, constant=False)]
    condition, body = c.subgraph(), c.subgraph()
    a, b, bound, _, _ = mirror(condition, given)
    compare, join, step, shrinks = c.cycle(
        [
            ("LESS", "LOGICAL_AND", 1, False),
            ("LESS", "LOGICAL_AND", 2, False),
            ("LESS", "LOGICAL_OR", 1, False),
            ("LESS_EQUAL", "LOGICAL_AND", 1, False),
            ("LESS", "LOGICAL_AND", 1, True),
            ("LESS", None, -3, False),
        ]
    )
    holds = condition.op(compare, [a, bound], None, condition.result(BOOL))
    if join:
        other = condition.op("LESS", [b, fixed(condition, 6)], None, condition.result(BOOL))
        condition.op(join, [holds, other])
    a, b, bound, _, total = mirror(body, given)
    following = body.op("ADD", [fixed(body, step), b])
    bound = body.op("SUB", [bound, fixed(body, 1)]) if shrinks else bound
    total = body.op("ADD", [total, body.op("MUL", [a, following])])
    body.outputs = [body.op("ADD", [a, fixed(body, 1)]), following, bound, a, total]
    options = Options("While", cond_subgraph_index=condition.index, body_subgraph_index=body.index)
    c.op("WHILE", given, options, [c.like(tensor) for tensor in given])
    for start, other_start, end in [(0, 0, 4), (2, -3, 20), (5, 0, 1), (-2, 5, 3)]:
        # LiteRT copies carried values one by one, so the old counter would come out as the new.
        state = [start, other_start, end, 0, 1]
        while goes_on(state, compare, join):
            i, j, n, _, t = state
            state = [i + 1, j + step, n - shrinks, i, t + i * (j + step)]
        values = {first: start, second: other_start, limit: end}
        c.invoke(values, expected=[np.array(value, np.int32) for value in state])


def goes_on(state: list[int], compare: str, join: str | None) -> bool:
    holds = state[0] < state[2] + (compare == "LESS_EQUAL")
    return holds or state[1] < 6 if join == "LOGICAL_OR" else holds and (not join or state[1] < 6)


@cases("WHILE", [F32], count=1)
def invariant_work(c: Case) -> None:
    def positive(*shape: int) -> Array:
        """Terms that cannot cancel, so that a sum is a measure of its own rounding."""
        return c.values(list(shape), low=0.25, high=4)

    limit, weights = c.ints([0], constant=False), c.input(positive(3, 3))
    body, (_, same, row, _), c.outputs = count_to(
        c, c, limit, [weights, c.input(positive(1, 3)), c.input([3, 3])]
    )
    squashed = body.op("TANH", [same])
    body.outputs += [
        same,
        body.op("BATCH_MATMUL", [row, squashed], Options("BatchMatMul")),
        squashed,
    ]
    turns(c, limit, 3, 0, 1)
    c.invoke({limit: [2], weights: positive(3, 3)})


def set_row(graph: Graph, whole: Tensor, rows: Tensor, index: Tensor, gap: int = 1) -> Tensor:
    """What the converter makes of TensorListSetItem."""

    def joined(parts: list[Tensor]) -> Tensor:
        return graph.op("CONCATENATION", parts, Options("Concatenation"))

    def vector(first: Tensor, rest: int) -> Tensor:
        return joined([graph.op("RESHAPE", [first, fixed(graph, [1])]), fixed(graph, [rest])])

    following = graph.op("ADD", [index, fixed(graph, gap)])
    head = graph.op("SLICE", [whole, fixed(graph, [0, 0]), vector(index, -1)])
    tail = graph.op("SLICE", [whole, vector(following, 0), fixed(graph, [-1, -1])])
    return joined([head, rows, tail])


@cases("CONCATENATION", [F32, I8], count=3, tolerance=EXACT)
def replaced_row(c: Case) -> None:
    index, (added, gap) = c.ints(0, constant=False), c.cycle([(1, 1), (2, 1), (1, 0)])
    set_row(c, c.input([4, 3]), c.input([added, 3]), index, gap)
    for position in (1, 0, 3):
        c.invoke({index: position})
    c.fails_with({index: 5})


@cases("WHILE", [F32], count=1, tolerance=EXACT)
def rows_set_in_a_loop(c: Case) -> None:
    limit = c.ints([0], constant=False)
    body, (turn, whole, row), c.outputs = count_to(c, c, limit, [c.input([4, 3]), c.input([1, 3])])
    body.outputs += [set_row(body, whole, row, turn), body.op("ADD", [row, row])]
    turns(c, limit, 4, 2, 0)


@cases("TRANSPOSE", [F32], count=12, tolerance=EXACT)
def two_transposes(c: Case) -> None:
    shape, order = [2, 1, 3, 4], c.permutation(4)
    x, rank = c.op("TRANSPOSE", [c.input(shape), fixed(c, order)]), c.cycle([3, 4, 5])
    if rank == 3:
        axis = c.either_sign(order.index(1), 4)
        x = c.op("SQUEEZE", [x], Options("Squeeze", squeeze_dims=[axis]))
    elif rank == 5:
        x = c.op("EXPAND_DIMS", [x, fixed(c, c.either_sign(c.integer(0, 4), 5))])
    c.op("TRANSPOSE", [x, fixed(c, c.permutation(rank))])
