"""A case is a model, the invokes to make, and how closely their results must match."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .dtypes import BF16, C128, F16, F64, Array, DType
from .graph import Graph, Tensor


@dataclass(frozen=True)
class Tolerance:
    """A float may be off by `absolute + relative * |expected| + of_largest * max |expected|`.

    The figures are for f32. Integers, bools and strings always match exactly.
    """

    relative: float = 0.0
    absolute: float = 0.0
    of_largest: float = 0.0

    def for_type(self, dtype: DType) -> tuple[float, float, float]:
        """The three figures for results of `dtype`."""
        if self == EXACT or not (dtype.is_float or dtype.is_complex):
            return 0.0, 0.0, 0.0
        if dtype in (F16, BF16):
            last_place = 2.0 ** (-10 if dtype == F16 else -7)
            of_largest = max(self.of_largest, last_place) if self.of_largest else 0.0
            return max(self.relative, last_place), self.absolute, of_largest
        factor = 1e-7 if dtype in (F64, C128) else 1.0
        return self.relative * factor, self.absolute * factor, self.of_largest * factor


EXACT = Tolerance()
CLOSE = Tolerance(relative=2e-6, absolute=1e-7)
ACCUMULATED = Tolerance(relative=2e-6, absolute=1e-7, of_largest=1e-5)


@dataclass
class Invoke:
    graph: Graph
    inputs: list[Array]
    outputs: list[Array] | None
    reset: bool
    fails: bool


class Case(Graph):
    """One case of the op `name`. It is also the main subgraph of its model."""

    def __init__(self, recipe: "Recipe", dtype: DType, number: int, seed: int) -> None:
        self.name = recipe.op
        self.seed = seed
        self.label = f"{recipe.build.__name__} {dtype} #{number}"
        # Seeding by name keeps a case the same when others come and go.
        rng = np.random.default_rng([seed, zlib.crc32(f"{self.name} {self.label}".encode())])
        super().__init__(rng, dtype, number, index=0)
        self.tolerance = recipe.tolerance
        self.oracle = recipe.oracle
        self.graphs: list[Graph] = [self]
        self.invokes: list[Invoke] = []
        self.refusal: str | None = None
        recipe.build(self)
        if not self.invokes and self.refusal is None:
            self.invoke()

    def subgraph(self, signature: str | None = None) -> Graph:
        """Adds a subgraph. Options name it by its `index`."""
        graph = Graph(self.rng, self.dtype, self.number, len(self.graphs))
        graph.signature = signature
        self.graphs.append(graph)
        return graph

    def invoke(
        self,
        inputs: Mapping[Tensor, ArrayLike] | None = None,
        *,
        graph: Graph | None = None,
        expected: Sequence[ArrayLike] | None = None,
        reset: bool = False,
        fails: bool = False,
    ) -> None:
        """Adds an invoke. A case that never calls this gets one.

        `inputs` replaces the first values of some inputs, in any shape. `graph` picks a subgraph
        that has a signature. `reset` clears variables first. `expected` stands in for the oracle.
        An invoke that `fails` must give an error, and the oracle is spared it.
        """
        graph = graph or self
        values = [np.asarray((inputs or {}).get(t, t.values), t.dtype.numpy) for t in graph.inputs]
        for tensor, value in zip(graph.inputs, values, strict=True):
            sizes = zip(tensor.shape or [], value.shape, strict=False)
            tensor.resized |= {axis for axis, (old, new) in enumerate(sizes) if old != new}
        outputs = None
        if expected is not None:
            pairs = zip(expected, graph.outputs, strict=True)
            outputs = [np.asarray(value, tensor.dtype.numpy) for value, tensor in pairs]
        self.invokes.append(Invoke(graph, values, [] if fails else outputs, reset, fails))

    def fails_with(self, inputs: Mapping[Tensor, ArrayLike]) -> None:
        """An invoke with these inputs must fail, and one with the first values must then work."""
        self.invoke(inputs, fails=True)
        self.invoke()

    def refused(self, mentioning: str = "") -> None:
        """Loading the model must fail, with an error that contains `mentioning`."""
        self.refusal = mentioning


Oracle = Callable[[Case, bytes], list[list[Array]]]
"""Given a case and its model, the outputs of each invoke that is not meant to fail."""

Build = Callable[[Case], None]


@dataclass(frozen=True)
class Recipe:
    op: str
    build: Build
    types: Sequence[DType]
    count: int
    tolerance: Tolerance
    oracle: Oracle | None


RECIPES: dict[str, list[Recipe]] = {}
"""The recipes of each family that has been imported."""


def cases(
    ops: str | Sequence[str],
    types: Sequence[DType],
    *,
    count: int = 4,
    tolerance: Tolerance = CLOSE,
    oracle: Oracle | None = None,
) -> Callable[[Build], Build]:
    """Runs the decorated function `count` times for each op and type."""

    def register(build: Build) -> Build:
        family = RECIPES.setdefault(build.__module__.rpartition(".")[2], [])
        for op in [ops] if isinstance(ops, str) else ops:
            family.append(Recipe(op, build, types, count, tolerance, oracle))
        return build

    return register
