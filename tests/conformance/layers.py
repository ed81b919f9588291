"""Draws layers with weights: their geometry, and operands whose results seldom saturate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .case import Case
from .draw import Quant, Shape
from .dtypes import F32, I8, I16, I32, I64, U8, Array, DType
from .graph import Options, Sparsity, Tensor
from .oracles import litert
from .serialize import serialize

SAME, VALID = 0, 1
CLAMPS = [0, 0, 0, 1, 2, 3]


@dataclass
class Layer:
    """The types of a layer whose input has the type of the case, and how to store its weights."""

    c: Case
    weights: DType
    bias: DType | None
    per_channel: bool = False
    output: DType | None = None
    sparsity: Sparsity | None = None

    def __post_init__(self) -> None:
        self.activation = self.c.choice(CLAMPS)
        self.asymmetric = self.c.chance()
        self.constant = self.sparsity is not None or self.c.chance(0.75)
        self.batch = self.c.choice([1, 1, 2])
        self.groups = self.c.choice([1, 1, 1, 2, 3])
        self.weight_zero_point = self.weights.code == U8.code and self.c.dtype != F32

    def size(self, most: int) -> int:
        """Usually small, and now and then up to `most`, to cross vector and tile widths."""
        return self.c.integer(1, most if self.c.chance(0.3) else min(most, 5))

    def operands(
        self, input_shape: Shape, weight_shape: Shape, axis: int, depth: int
    ) -> tuple[Tensor, Tensor, Tensor | None, Tensor]:
        """Input, weights, bias and output, for channels along `axis` that sum `depth` products."""
        c, channels = self.c, weight_shape[axis]
        source = c.input(c.values(input_shape, extreme=c.dtype != F32 and c.chance(0.3)))
        weights = c.operand(
            self.weight_values(weight_shape),
            self.weights,
            self.weight_quant(channels, axis),
            constant=self.constant,
        )
        weights.sparsity = self.sparsity
        constant_bias = self.constant and c.chance(0.85)
        if not isinstance(source.quant, Quant) or not isinstance(weights.quant, Quant):
            bias = c.operand([channels], self.bias, constant=constant_bias) if self.bias else None
            return source, weights, bias, c.result(self.output)

        unit = np.asarray(source.quant.scale, np.float32)
        unit = unit * np.asarray(weights.quant.scale, np.float32)
        typical = math.sqrt(max(depth, 1)) * width(c.dtype) * width(self.weights) / 12
        bias = None
        if self.bias:
            values = c.values([channels], self.bias, -typical, typical)
            quant = Quant(unit if unit.ndim else float(unit))
            bias = c.operand(values, self.bias, quant, constant=constant_bias)
        output = self.output or c.dtype
        scale = float(np.float32(unit.mean() * typical * c.real(4, 10) / width(output)))
        if c.chance(0.2):  # Round scales make ties, on which the rounding rules differ.
            scale = float(unit.flat[0]) * 2.0 ** round(math.log2(scale / unit.flat[0]) - 1)
        return source, weights, bias, c.result(output, Quant(scale, c.quant(output).zero_point))

    def weight_values(self, shape: Shape) -> Array:
        c = self.c
        if c.dtype == F32 and self.weights.is_integer:
            # Converters avoid -128, whose sign LiteRT's x86 dynamic-range kernels get wrong.
            signed = I8 if self.weights == U8 else self.weights
            values = c.values(shape, signed, -127).view(self.weights.numpy)
        else:
            values = c.values(shape, self.weights, extreme=c.dtype != F32 and c.chance(0.3))
        return without_some_blocks(c, values, self.sparsity.block) if self.sparsity else values

    def weight_quant(self, channels: int, axis: int) -> Quant | None:
        if not self.weights.is_integer:
            return None
        if self.per_channel:
            return self.c.per_channel(channels, axis)
        zero_point = self.c.quant(self.weights).zero_point if self.weight_zero_point else 0
        return Quant(self.c.scale(0.004, 0.03), zero_point)

    def options(self, table: str, **fields: Any) -> Options:
        if self.c.dtype.code == I16.code and table != "DepthwiseConv2D":
            # LiteRT takes a bias for 64 bits wide, and one of a 16x16 layer for 32, unless told.
            told = self.bias == I32 or self.weights.code == I16.code or self.c.chance()
            fields["quantized_bias_type"] = (self.bias or self.c.choice([I32, I64])).code * told
        return Options(table, fused_activation_function=self.activation, **fields)


def width(dtype: DType) -> int:
    low, high = dtype.limits
    return high - low + 1


def without_some_blocks(c: Case, values: Array, block: Shape | None) -> Array:
    """`values`, with about half of its blocks set to zero."""
    block = block or [1] * values.ndim
    kept = c.rng.random([size // step for size, step in zip(values.shape, block, strict=True)])
    return np.where(np.kron(kept < 0.5, np.ones(block)), values, np.zeros_like(values))


@dataclass
class Window:
    """A window over some spatial axes, which `names` names as the options do."""

    inputs: list[int]
    taps: list[int]
    outputs: list[int]
    fields: dict[str, int]


def window(c: Case, names: str, *, dilated: bool = True, most_taps: int = 3) -> Window:
    padding = c.choice([SAME, VALID])
    drawn = Window([], [], [], {"padding": padding})
    usual = c.chance(0.3) and len(names) == 2
    for name in names:
        taps = 3 if usual else c.integer(1, most_taps)
        stride = 1 + c.number % 2 if usual else c.choice([1, 1, 2, 2, 3])
        dilation = c.choice([1, 1, 2, 3]) if dilated and not usual else 1
        span = (taps - 1) * dilation + 1 if padding == VALID else 1
        size = span + c.integer(0, 10 // len(names))
        drawn.inputs.append(size)
        drawn.taps.append(taps)
        drawn.outputs.append((size - span) // stride + 1)
        drawn.fields[f"stride_{name}"] = stride
        if dilated:
            drawn.fields[f"dilation_{name}_factor"] = dilation
    return drawn


def conv_2d(layer: Layer) -> None:
    c, groups = layer.c, layer.groups
    drawn = window(c, "hw", most_taps=c.choice([1, 3, 4]))
    depth, channels = layer.size(18 // groups), groups * layer.size(20 // groups)
    *inputs, output = layer.operands(
        [layer.batch, *drawn.inputs, depth * groups],
        [channels, *drawn.taps, depth],
        0,
        math.prod(drawn.taps) * depth,
    )
    c.op("CONV_2D", inputs, layer.options("Conv2D", **drawn.fields), output)


def depthwise_conv_2d(layer: Layer) -> None:
    c, multiplier = layer.c, layer.groups
    drawn, depth = window(c, "hw", most_taps=c.choice([3, 5])), layer.size(36 // multiplier)
    source, weights, bias, output = layer.operands(
        [layer.batch, *drawn.inputs, depth],
        [1, *drawn.taps, depth * multiplier],
        3,
        math.prod(drawn.taps),
    )
    options = layer.options("DepthwiseConv2D", depth_multiplier=multiplier, **drawn.fields)
    c.op("DEPTHWISE_CONV_2D", [source, weights, *([bias] if bias else [])], options, output)


def transpose_conv(layer: Layer) -> None:
    c = layer.c
    drawn, depth, channels = (
        window(c, "hw", dilated=False, most_taps=4),
        layer.size(12),
        layer.size(9),
    )
    source, weights, bias, output = layer.operands(
        [layer.batch, *drawn.outputs, depth], [channels, *drawn.taps, depth], 0, 3 * depth
    )
    shape = c.ints([layer.batch, *drawn.inputs, channels], constant=c.chance(0.7))
    options = layer.options("TransposeConv", **drawn.fields)
    c.op("TRANSPOSE_CONV", [shape, weights, source, *([bias] if bias else [])], options, output)


def fully_connected(layer: Layer) -> None:
    c, keep_num_dims = layer.c, layer.c.chance()
    depth, channels = 48 if layer.sparsity else layer.size(70), layer.size(35)
    rows = c.shape((0, 4), most=14) if layer.batch else [0]
    is_regrouped = not keep_num_dims and not layer.sparsity and c.chance(0.3)
    shape = [depth, *rows] if is_regrouped else [*rows, depth]
    *inputs, output = layer.operands(shape, [channels, depth], 0, depth)
    options = layer.options(
        "FullyConnected", keep_num_dims=keep_num_dims, asymmetric_quantize_inputs=layer.asymmetric
    )
    c.op("FULLY_CONNECTED", inputs if layer.bias or c.chance() else inputs[:2], options, output)


def batch_matmul(layer: Layer) -> None:
    c, adj_x, adj_y = layer.c, layer.c.chance(0.3), layer.c.chance()
    # With more batch axes, LiteRT's dynamic-range kernel takes scales from the wrong rows.
    is_dynamic_range = c.dtype == F32 and layer.weights != F32
    left, right = c.broadcast_pair((0, 1 if is_dynamic_range else 3), most=6)
    rows, depth, columns = layer.size(9) * min(layer.batch, 1), layer.size(35), layer.size(20)
    layer.bias, layer.constant = None, c.chance()
    layer.weight_zero_point = c.dtype.code == I8.code
    source, weights, _, output = layer.operands(
        [*left, *([depth, rows] if adj_x else [rows, depth])],
        [*right, *([columns, depth] if adj_y else [depth, columns])],
        len(right) + (not adj_y),
        depth,
    )
    fields = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": layer.asymmetric}
    c.op("BATCH_MATMUL", [source, weights], Options("BatchMatMul", **fields), output)


BUILDERS: dict[str, Callable[[Layer], None]] = {
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "TRANSPOSE_CONV": transpose_conv,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
}


def build(layer: Layer) -> None:
    """Adds the op of the case."""
    BUILDERS[layer.c.name](layer)


def litert_with_zero_bias(case: Case, _model: bytes) -> list[list[Array]]:
    """LiteRT on a CONV_2D that lacks the bias which it insists on, with zeros in its place."""
    node = case.nodes[0]
    source, weights, _ = node.inputs
    assert source and source.values is not None and weights and weights.shape
    dtype, quant = {"f32": F32, "qi16": I64}.get(source.dtype.name, I32), None
    if isinstance(source.quant, Quant) and isinstance(weights.quant, Quant):
        quant = Quant(np.atleast_1d(np.multiply(source.quant.scale, weights.quant.scale)))
    node.inputs = [source, weights, case.constant(np.zeros(weights.shape[0]), dtype, quant)]
    model = serialize(case.graphs)
    try:
        return litert(case, model)
    finally:
        node.inputs = [source, weights, None]
