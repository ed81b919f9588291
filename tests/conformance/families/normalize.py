"""Softmax and other normalisations."""

import numpy as np

from ..case import Case, Tolerance, cases
from ..draw import Quant
from ..dtypes import F16, F32, QI8, QI16, QU8, QUANTIZED
from ..graph import Options
from ..oracles import litert_optimized

# An exponent near -16 is itself rounded by 1e-6, and a logarithm near 0 comes from a sum near 1.
EXPONENTIAL = Tolerance(relative=4e-6, absolute=3e-7)
SHARES = {QI8: Quant(1 / 256, -128), QU8: Quant(1 / 256, 0), QI16: Quant(1 / 32768, 0)}


def rows(c: Case) -> list[int]:
    return [2, c.integer(30, 140)] if c.number == 0 else c.shape((1, 6), empty=0.1)


@cases("SOFTMAX", [F32, F16], count=8, tolerance=EXPONENTIAL)
def float_softmax(c: Case) -> None:
    c.op(c.name, [c.input(rows(c))], Options("Softmax", beta=c.choice([1, 1, 0.3, 2, 0, -1])))


@cases("LOG_SOFTMAX", [F32], count=8, tolerance=EXPONENTIAL)
def float_log_softmax(c: Case) -> None:
    c.op(c.name, [c.input(rows(c))])


@cases(["SOFTMAX", "LOG_SOFTMAX"], [F32], count=3, tolerance=EXPONENTIAL)
def extreme_logits(c: Case) -> None:
    options = Options("Softmax", beta=1) if c.name == "SOFTMAX" else None
    c.op(c.name, [c.input(c.values([12, 3], extreme=True))], options)


@cases("SOFTMAX", QUANTIZED, count=12)
def quantized_softmax(c: Case) -> None:
    widens = c.dtype != QI16 and c.number % 3 == 1
    result = c.result(QI16, Quant(1 / 65536, -32768)) if widens else c.result(quant=SHARES[c.dtype])
    beta = c.choice([1, 1, 1, 0.1, 3, 200])
    c.op(c.name, [c.input(rows(c))], Options("Softmax", beta=beta), result)


@cases("SOFTMAX", [QI8], count=2)
def long_flat_softmax(c: Case) -> None:
    """LiteRT's reference kernel aborts once the powers add up to 512. Each share rounds to 0."""
    shape = [1, c.cycle([600, 5000])]
    c.op(
        c.name, [c.input(np.zeros(shape))], Options("Softmax", beta=1), c.result(quant=SHARES[QI8])
    )
    c.invoke(expected=[np.full(shape, -128)])


@cases("LOG_SOFTMAX", [QI8, QU8], count=10)
def quantized_log_softmax(c: Case) -> None:
    c.op(c.name, [c.input(rows(c))], None, c.result(quant=Quant(1 / 16, c.dtype.limits[1])))


@cases("L2_NORMALIZATION", [F32, QI8, QU8], count=8)
def unit_rows(c: Case) -> None:
    x = c.input(rows(c))
    if c.number == 1 and x.values is not None:
        x.values[...] = x.quant.zero_point if isinstance(x.quant, Quant) else 0
    quant = Quant(1 / 128, c.dtype.limits[0] + 128) if c.dtype.quantized else None
    c.op(c.name, [x], Options("L2Norm"), c.result(quant=quant))


@cases("LOCAL_RESPONSE_NORMALIZATION", [F32], count=10, oracle=litert_optimized)
def local_response(c: Case) -> None:
    """LiteRT's reference kernel leaves out the last neighbour, unlike its usual one."""
    options = Options(
        "LocalResponseNormalization",
        radius=c.cycle([0, 1, 2, 5, 30]),
        bias=c.real(0.5, 2),
        alpha=c.real(0, 1),
        beta=c.choice([0.5, 0.75, 1, c.real(0, 1)]),
    )
    c.op(c.name, [c.input([*c.shape(3, most=4), c.integer(1, 20)])], options)


@cases(["SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"], [QI8], count=1)
def wrong_output_scale(c: Case) -> None:
    c.op(c.name, [c.input([2, 3])], None, c.result(quant=Quant(0.5, 3)))
    c.refused("must have scale")


@cases(["SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"], [F32], count=1)
def scalars_have_no_rows(c: Case) -> None:
    c.op(c.name, [c.input([])])
    c.refused("no axis")
