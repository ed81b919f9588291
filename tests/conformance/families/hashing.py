"""Lookup tables, SKIP_GRAM and LSH_PROJECTION."""

import numpy as np

from ..case import EXACT, Case, cases
from ..dtypes import F32, I8, I32, I64, RESOURCE, STRING, Array, DType
from ..graph import Graph, Options, Tensor
from .control import call_once

TABLE_OPS = ["HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE"]


def table(graph: Graph, number: int, key: DType, value: DType) -> Tensor:
    options = Options("Hashtable", table_id=number, key_dtype=key.code, value_dtype=value.code)
    return graph.op("HASHTABLE", [], options, graph.result(RESOURCE, shape=[1]))


def few(c: Case, shape: list[int], dtype: DType) -> Array:
    """Values from a small set, so that keys repeat and some are missed."""
    return c.values(shape, dtype, -4, 4)


@cases(TABLE_OPS, [I64, STRING], count=2, tolerance=EXACT)
def lookup(c: Case) -> None:
    key, value = c.dtype, STRING if c.dtype == I64 else I64
    is_filled_once = c.cycle([True, False])
    filler = c.subgraph() if is_filled_once else c
    for number in (3, 0):
        entries = [filler.operand(few(c, [6], t), t, constant=is_filled_once) for t in (key, value)]
        filler.op("HASHTABLE_IMPORT", [table(filler, number, key, value), *entries], None, [])
    if is_filled_once:
        call_once(c, filler)
    keys = c.input(few(c, c.shape((1, 3), most=8), key))
    for number in (0, 3):
        handle = table(c, number, key, value)
        c.op("HASHTABLE_FIND", [handle, keys, c.constant([1], value)], None, c.result(value))
        c.op("HASHTABLE_SIZE", [handle], None, c.result(I64))
    c.invoke()
    # A second import changes nothing.
    c.invoke({tensor: few(c, [6], tensor.dtype) for tensor in c.inputs})


@cases("HASHTABLE_FIND", [I32, I64, STRING], count=1, tolerance=EXACT)
def lookup_of_floats(c: Case) -> None:
    """LiteRT has only tables between int64 and strings."""
    keys, values, asked = few(c, [5], c.dtype), c.values([5], F32), few(c, [8], c.dtype)
    handle = table(c, 1, c.dtype, F32)
    c.op("HASHTABLE_IMPORT", [handle, c.constant(keys), c.constant(values, F32)], None, [])
    c.op(
        "HASHTABLE_FIND",
        [handle, c.input(asked), c.constant(np.array(9), F32)],
        None,
        c.result(F32),
    )
    first_values = dict(zip(keys[::-1], values[::-1], strict=True))
    c.invoke(expected=[[first_values.get(key, 9) for key in asked]])


@cases("HASHTABLE_IMPORT", [I64], count=1)
def import_of_unequal_shapes(c: Case) -> None:
    c.op(c.name, [table(c, 0, I64, STRING), c.input([3]), c.input([2], STRING)], None, [])
    c.refused("a value for each")


@cases("SKIP_GRAM", [STRING], count=16)
def skip_gram(c: Case) -> None:
    def sentence() -> Array:
        words = [
            c.choice(["a", "be", "sea", "d"]) + c.choice([" ", " ", "\t", " \n"]) for _ in range(7)
        ]
        text = (
            c.choice(["", "", "", " "]) + "".join(words[: c.integer(0, 7)]) + c.choice(["", "end"])
        )
        return np.array([text.encode()], object)

    options = Options(
        "SkipGram",
        ngram_size=c.cycle([1, 2, 3, 4, 2, 3, 0]),
        max_skip_size=c.integer(-1, 2),
        include_all_ngrams=c.chance(),
    )
    text = c.input(sentence())
    c.op(c.name, [text], options)
    c.invoke()
    c.invoke({text: sentence()})


@cases("LSH_PROJECTION", [I32, F32, I8, I64], count=4)
def lsh_projection(c: Case) -> None:
    count = c.integer(1, 5)
    seeds = c.operand([c.integer(1, 3), c.choice([1, 2, 5, 20])], F32)
    inputs = [seeds, c.input([count, *c.choice([[], [2], [3, 5], [31]])])]
    if c.chance():
        inputs.append(c.operand([count], F32))
    c.op(c.name, inputs, Options("LSHProjection", type=c.cycle([1, 2])), c.result(I32))


@cases("LSH_PROJECTION", [I32], count=2)
def invalid_lsh_projection(c: Case) -> None:
    bits, kind, message = c.cycle([(33, 1, "32 bits"), (4, 0, "neither sparse nor dense")])
    c.op(c.name, [c.constant([1, bits], F32), c.input([2])], Options("LSHProjection", type=kind))
    c.refused(message)
