"""Moves a case's scale to where one last bit of it changes the result.

A multiplier that is derived in floats where LiteRT uses doubles, or in another order, is off by
less than a last bit. Random cases hardly ever show that; pairs that straddle an edge often do.
"""

import contextlib
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from .case import Build, Case
from .draw import Quant
from .dtypes import I32, I64, Array
from .oracles import NoAnswer, isolated, run_litert
from .serialize import serialize, tensors_of

MARK = 1.2345678e-21
FARTHEST = 1 << 18
"""How many floats the search goes up: two or three percent."""


def on_edge(build: Build) -> Build:
    """Makes each two cases one model, with one of its scales just below an edge and just above."""

    def moved(c: Case) -> None:
        c.number, side = divmod(c.number, 2)
        label = f"{c.name} {build.__name__} {c.dtype}"
        c.rng = np.random.default_rng([c.seed, c.number, zlib.crc32(label.encode())])
        build(c)
        if not c.invokes:
            c.invoke()
        quants = list(free_quants(c))
        for position in c.permutation(len(quants)):
            with contextlib.suppress(NoAnswer):
                return move(c, quants[position], side)

    moved.__name__ = build.__name__
    return moved


def free_quants(c: Case) -> Iterator[Quant]:
    """A bias has the scale of its sums, and an op that wants a power of two takes nothing else."""
    for tensor in tensors_of(c):
        quant, is_bias = tensor.quant, tensor.dtype in (I32, I64) and tensor.values is not None
        if not isinstance(quant, Quant) or is_bias:
            continue
        if np.ndim(quant.scale) == 0 and np.frexp(quant.scale)[0] != 0.5:
            yield quant


def move(c: Case, quant: Quant, side: int) -> None:
    users = [tensor for tensor in tensors_of(c) if tensor.quant is quant]

    def use(scale: float) -> None:
        for tensor in users:
            tensor.quant = replace(quant, scale=scale)

    @isolated
    def search(c: Case, marked: bytes) -> list[list[Array]]:
        def answer(bits: int) -> list[bytes]:
            model = marked.replace(struct.pack("<f", MARK), struct.pack("<i", bits))
            invokes = run_litert(c, model, OpResolverType.BUILTIN_REF)
            return [values.tobytes() for outputs in invokes for values in outputs]

        low = int(np.array(quant.scale, np.float32).view(np.int32))
        first, high = answer(low), low + FARTHEST
        if answer(high) == first:
            raise NoAnswer("the scale changes nothing")
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if answer(middle) == first else (low, middle)
        return [[np.array([low, high], np.int32).view(np.float32)]]

    use(MARK)
    marked = serialize(c.graphs)
    use(float(np.asarray(quant.scale)))
    use(float(search(c, marked)[0][0][side]))
