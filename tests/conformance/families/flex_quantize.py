"""TensorFlow's quantisation by ranges of floats, real and fake."""

from typing import Any

import numpy as np
import tensorflow as tf

from ..case import ACCUMULATED, EXACT, Case
from ..draw import Shape
from ..dtypes import BF16, F32, I8, I16, I32, U8, U16
from ..flex import flex, flex_cases
from ..graph import Tensor

FAKE = [f"FakeQuantWithMinMax{kind}" for kind in ("Args", "Vars", "VarsPerChannel")]
QUANTIZED = {I8: tf.qint8, U8: tf.quint8, I16: tf.qint16, U16: tf.quint16, I32: tf.qint32}


def ranges(c: Case, shape: Shape, zeros: float = 0.0) -> list[Tensor]:
    """The two ends. Some ranges leave out zero, and by the chance `zeros` both ends are zero."""
    starts = c.values(shape, F32, -3, 0.5)
    # Quantising to a range that ends at zero overflows int32, or gives subnormal unsigned steps.
    passes_zero = c.name == "FlexQuantizeV2" and c.dtype in (I32, U8, U16)
    ends = starts + c.values(shape, F32, 3.25 if passes_zero else 0.25, 5)
    is_zero = c.rng.random(shape) < zeros
    return [c.operand(np.where(is_zero, 0, end), F32) for end in (starts, ends)]


@flex_cases(FAKE, [F32], count=8, tolerance=EXACT)
@flex_cases([f"{op}Gradient" for op in FAKE], [F32], count=6, tolerance=ACCUMULATED)
def fake(c: Case) -> None:
    shape = c.shape((1, 4), most=24, empty=0.1)
    inputs = [c.input(shape) for _ in range(2 if "Gradient" in c.name else 1)]
    attributes: dict[str, Any] = {
        "num_bits": c.choice([2, 4, 8, 8, 16]),
        "narrow_range": c.chance(),
    }
    if "Vars" in c.name:
        inputs += ranges(c, shape[-1:] if "PerChannel" in c.name else [], zeros=0.15)
    elif c.chance(0.8):
        attributes |= {"min": c.real(-3, 0), "max": c.real(0.1, 3)}
    flex(c, c.name, *inputs, **attributes)


@flex_cases(FAKE, [F32], count=1, tolerance=EXACT)
def fake_ties(c: Case) -> None:
    step = c.real(0.01, 0.1)
    x, ends = c.input((np.arange(-8, 8)[:, None] + 0.5) * step), np.array([-7, 8]) * step
    if "Vars" in c.name:
        shape = [1] if "PerChannel" in c.name else []
        flex(c, c.name, x, *(c.operand(np.full(shape, end)) for end in ends), num_bits=4)
    else:
        flex(c, c.name, x, min=float(ends[0]), max=float(ends[1]), num_bits=4)


@flex_cases([FAKE[2], f"{FAKE[2]}Gradient"], [F32], count=1)
def each_channel_needs_a_range(c: Case) -> None:
    inputs = [c.input([2, 3]) for _ in range(2 if "Gradient" in c.name else 1)]
    flex(c, c.name, *inputs, *ranges(c, [2]))
    c.refused("2 ranges do not fit")


@flex_cases(["QuantizeV2", "Dequantize"], list(QUANTIZED), count=6, tolerance=EXACT)
def real(c: Case) -> None:
    shape, mode = c.shape((1, 4), most=20), c.cycle(["MIN_COMBINED", "MIN_FIRST", "SCALED"])
    axis = c.integer(0, len(shape) - 1) if mode != "MIN_FIRST" and c.chance() else -1
    ends = ranges(c, [shape[axis]] if axis >= 0 else [])
    attributes = {"T": QUANTIZED[c.dtype], "mode": mode, "axis": axis, "narrow_range": c.chance()}
    if c.name == "FlexDequantize":
        is_half = mode == "MIN_COMBINED" and c.chance(0.3)
        # TensorFlow turns an int32 that rounds to 2^31 into its opposite.
        x = c.input(np.minimum(c.values(shape, extreme=True).astype(np.int64), 2**31 - 128))
        flex(c, c.name, x, *ends, dtype=BF16 if is_half else F32, **attributes)
        return
    values = c.values(shape, F32)
    if c.dtype == I32:
        # At the upper end of the range, TensorFlow's int32 overflows.
        values = -np.abs(values) - 0.25
    if mode == "SCALED" and c.chance():
        attributes["round_mode"] = "HALF_TO_EVEN"
    least_width = c.choice([0.01, 0.0, 2.0])
    flex(c, c.name, c.input(values, F32), *ends, ensure_minimum_range=least_width, **attributes)


@flex_cases("QuantizeV2", [I8], count=1, tolerance=EXACT)
def one_channel(c: Case) -> None:
    flex(c, c.name, c.input([3, 1], F32), *ranges(c, [1]), T=tf.qint8, axis=1)


@flex_cases("QuantizeV2", [I8], count=2, tolerance=EXACT)
def ties(c: Case) -> None:
    x, end = c.input(np.arange(-4, 4) + 0.5, F32), c.input(np.array(127), F32)
    rounding = c.cycle(["HALF_TO_EVEN", "HALF_AWAY_FROM_ZERO"])
    start = c.constant(np.array(-128), F32)
    flex(c, c.name, x, start, end, T=tf.qint8, mode="SCALED", round_mode=rounding)
    c.fails_with({end: -200})
