"""How multipliers are derived from scales: cases of other families, moved onto rounding edges."""

from collections.abc import Sequence

from ..case import EXACT, Build, Case, cases
from ..dtypes import QI8, QI16, QU8, QUANTIZED, DType
from ..edges import on_edge
from . import binary, convolution, matrices, normalize, recurrent, reduce, unary


def pin(ops: str | Sequence[str], types: Sequence[DType], build: Build, pairs: int = 6) -> None:
    moved = on_edge(build)
    moved.__module__ = __name__
    cases(ops, types, count=2 * pairs, tolerance=EXACT)(moved)


def wide_weights(c: Case) -> None:
    c.number = 2
    matrices.wide_activations(c)


pin(convolution.PLANAR, [QI8, QU8], convolution.plain)
pin(convolution.PLANAR, [QI16], convolution.wide_activations)
pin(matrices.DENSE, [QI8, QU8], matrices.plain)
pin(matrices.BATCHED, [QI8], matrices.plain)
pin([matrices.DENSE, matrices.BATCHED], [QI16], matrices.wide_activations)
pin(matrices.DENSE, [QI16], wide_weights, 10)
pin(["ADD", "SUB", "MUL"], QUANTIZED, binary.arithmetic, 4)
pin("DIV", [QI8, QU8], binary.division)
pin("SQUARED_DIFFERENCE", [QI8], binary.squared_difference)
pin("PRELU", [QI8, QI16], binary.prelu)
pin(["RELU", "LEAKY_RELU", "ABS"], [QI16], unary.quantized)
pin("HARD_SWISH", [QI8], unary.quantized)
pin("RSQRT", [QI8], unary.quantized_root)
pin("QUANTIZE", [QI16], unary.requantize)
pin(["MEAN", "SUM"], [QI8, QI16], reduce.quantized_sums)
pin("REDUCE_PROD", [QI16], reduce.quantized_products)
pin("SOFTMAX", [QI8], normalize.quantized_softmax)
pin("SOFTMAX", [QI16], normalize.quantized_softmax, 12)
pin("SVDF", [QI8], recurrent.integer_svdf)
pin(recurrent.LSTM, [QI8], recurrent.lstm_8x8_16, 8)
pin(recurrent.LSTM, [QI8], recurrent.lstm_8x8_8, 4)
