"""Builds the tensors and nodes of one subgraph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .draw import Draw, Quant, Shape
from .dtypes import F16, I32, Array, DType


@dataclass(eq=False)
class Tensor:
    """A tensor. `values` holds a constant's data, or what an input is first given."""

    dtype: DType
    shape: list[int] | None
    quant: "Quant | Blockwise | None" = None
    values: Array | None = None
    constant: bool = False
    variable: bool = False
    sparsity: "Sparsity | None" = None
    resized: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Blockwise:
    """Quantisation with a scale for each `block_size` elements of a row, or each `block_shape`."""

    scales: Tensor
    block_size: int
    zero_points: Tensor | None = None
    axis: int = 0
    block_shape: Shape | None = None


@dataclass(frozen=True)
class Sparsity:
    """How to store a constant without its zeros.

    `block` has a size for each axis. `compressed` lists the axes that skip empty blocks, and
    `order` is the order in which the axes are walked.
    """

    block: Shape | None = None
    compressed: Sequence[int] = (-1,)
    order: Sequence[int] | None = None


class Options:
    """A builtin's options table, such as `Options("Pool2D", stride_w=2, padding=VALID)`."""

    def __init__(self, table: str, /, **fields: Any) -> None:
        self.table = table
        self.fields = fields


@dataclass
class Node:
    name: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Options | dict[str, Any] | bytes | None
    intermediates: Sequence[Tensor]
    version: int | None


class Graph(Draw):
    """A subgraph under construction.

    Where a method takes `data`, a list or tuple is a shape to fill with random values, and a
    numpy array is the values. `dtype` defaults to the type of the case, and `quant` to random
    parameters if that type is quantised.
    """

    def __init__(self, rng: np.random.Generator, dtype: DType, number: int, index: int) -> None:
        super().__init__(rng, dtype, number)
        self.index = index
        self.function_name = f"graph{index}"
        self.signature: str | None = None
        self.nodes: list[Node] = []
        self.inputs: list[Tensor] = []
        self._outputs: list[Tensor] | None = None

    @property
    def outputs(self) -> list[Tensor]:
        """Unless set, the results that no node reads."""
        if self._outputs is not None:
            return self._outputs
        read = [tensor for node in self.nodes for tensor in node.inputs]
        return [tensor for node in self.nodes for tensor in node.outputs if tensor not in read]

    @outputs.setter
    def outputs(self, tensors: Sequence[Tensor]) -> None:
        self._outputs = list(tensors)

    def result(
        self,
        dtype: DType | None = None,
        quant: Quant | Blockwise | None = None,
        shape: Shape | None = None,
    ) -> Tensor:
        """A node's output or intermediate. Without `shape`, the runtime has to infer it."""
        dtype = dtype or self.dtype
        if quant is None and dtype.quantized:
            quant = self.quant(dtype)
        return Tensor(dtype, None if shape is None else list(shape), quant)

    def like(self, tensor: Tensor) -> Tensor:
        """A result with the type and quantisation of `tensor`."""
        return Tensor(tensor.dtype, None, tensor.quant)

    def operand(
        self,
        data: Shape | Array,
        dtype: DType | None = None,
        quant: Quant | Blockwise | None = None,
        *,
        constant: bool | None = None,
    ) -> Tensor:
        """A constant or an input, by chance unless `constant` says which."""
        dtype = dtype or self.dtype
        given = isinstance(data, np.ndarray | np.generic)
        values = np.asarray(data, dtype.numpy) if given else self.values(list(data), dtype)
        tensor = self.result(dtype, quant, values.shape)
        tensor.values = values
        tensor.constant = self.chance() if constant is None else constant
        if not tensor.constant:
            self.inputs.append(tensor)
        return tensor

    def input(
        self, data: Shape | Array, dtype: DType | None = None, quant: Quant | None = None
    ) -> Tensor:
        """An input of the subgraph."""
        return self.operand(data, dtype, quant, constant=False)

    def constant(
        self,
        data: Shape | Array,
        dtype: DType | None = None,
        quant: Quant | Blockwise | None = None,
        sparsity: Sparsity | None = None,
    ) -> Tensor:
        """A constant. With `sparsity`, give it values that have zeros to skip."""
        tensor = self.operand(data, dtype, quant, constant=True)
        tensor.sparsity = sparsity
        return tensor

    def ints(self, values: Any, dtype: DType = I32, *, constant: bool | None = None) -> Tensor:
        """An `operand` that holds a number or nested lists of them: axes, sizes or indices."""
        return self.operand(np.array(values, dtype.numpy), dtype, constant=constant)

    def variable(
        self, shape: Shape, dtype: DType | None = None, quant: Quant | None = None
    ) -> Tensor:
        """A tensor that keeps its value from one invoke to the next."""
        tensor = self.result(dtype, quant, shape)
        tensor.variable = True
        return tensor

    def blockwise(self, shape: Shape, block_size: int, dtype: DType = F16) -> Blockwise:
        """Random blockwise quantisation for weights of `shape`."""
        scales = self.values([*shape[:-1], shape[-1] // block_size], dtype, 0.01, 0.2)
        return Blockwise(self.constant(scales, dtype), block_size)

    def op(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        options: Options | dict[str, Any] | bytes | None = None,
        outputs: Tensor | Sequence[Tensor] | None = None,
        *,
        intermediates: Sequence[Tensor] = (),
        version: int | None = None,
    ) -> Tensor:
        """Adds a node and returns its first output, which by default is `like` its first input.

        `None` omits an operand. A name that is no builtin's makes a custom op, whose options are
        bytes, or a dictionary to be written as a FlexBuffer.
        """
        if outputs is None:
            outputs = self.like(inputs[0]) if inputs and inputs[0] else self.result()
        outputs = [outputs] if isinstance(outputs, Tensor) else outputs
        self.nodes.append(Node(name, inputs, outputs, options, intermediates, version))
        return outputs[0] if outputs else Tensor(self.dtype, None)
