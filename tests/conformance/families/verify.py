"""The op that LiteRT's quantisation debugger adds to a model."""

import numpy as np

from ..case import EXACT, Case, cases
from ..draw import Quant
from ..dtypes import F16, F32, QUANTIZED


@cases("NumericVerify", [F16, *QUANTIZED], count=3, tolerance=EXACT)
def differences(c: Case) -> None:
    shape = c.shape(most=20, empty=0.1)
    tolerance, strict = c.cycle([(5.0, False), (0.05, True), (0.0, False)])
    options = {"tolerance": tolerance, "log_if_failed": strict}
    c.op(c.name, [c.input(shape), c.input(shape, F32)], options, c.result(F32))


@cases("NumericVerify", QUANTIZED, count=1, tolerance=EXACT)
def too_far(c: Case) -> None:
    quantized = c.input(np.array([2, 8]), quant=Quant(0.5, 0))
    reference = c.input(np.array([1.25, 3]), F32)
    c.op(c.name, [quantized, reference], {"tolerance": 2.0, "log_if_failed": True}, c.result(F32))
    c.fails_with({reference: [1, 5.01]})


@cases("NumericVerify", [F16], count=1)
def short_reference(c: Case) -> None:
    c.op(c.name, [c.input([4]), c.input([3], F32)], {"tolerance": 0.0}, c.result(F32))
    c.refused("cannot be compared")
