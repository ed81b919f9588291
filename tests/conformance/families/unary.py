"""Element-wise ops of one input, changes of type, and chains of them."""

import numpy as np

from ..case import CLOSE, EXACT, Case, Tolerance, cases
from ..curves import steady
from ..draw import Quant
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    I2,
    I4,
    I8,
    I16,
    I32,
    I64,
    QI8,
    QI16,
    QU8,
    QUANTIZED,
    U4,
    U8,
    U16,
    U32,
    DType,
)
from ..graph import Options, Tensor

RELUS = ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"]
CASTS = [F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, BOOL, C64]
# LiteRT rounds small negative numbers to a positive zero.
ANY_ZERO = Tolerance(absolute=1e-30)
# The oracle's approximate GELU adds 1 to a tanh, so its error follows the input and not the result.
GELU = Tolerance(relative=CLOSE.relative, absolute=1e-6)


def options(c: Case) -> Options | None:
    if c.name == "LEAKY_RELU":
        return Options("LeakyRelu", alpha=c.cycle([0.2, -0.7, 0.01, 1.5]))
    return Options("Gelu", approximate=c.number % 2 == 1) if c.name == "GELU" else None


def every_byte(c: Case, quant: Quant | None = None) -> Tensor:
    """An input with each 8-bit value, or with a sample of the 16-bit ones."""
    low, high = c.dtype.limits
    values = np.arange(low, high + 1) if high < 256 else c.values([96], extreme=c.chance())
    return c.input(values, quant=quant)


@cases("ABS", [F32, I16, I32], tolerance=EXACT)
@cases("NEG", [F32, F16, BF16, I8, I16, I32, I64], count=2, tolerance=EXACT)
@cases("SIGN", [F32, F64, I32], tolerance=EXACT)
@cases(["FLOOR", "ROUND"], [F32, F16, BF16], count=3, tolerance=ANY_ZERO)
@cases(["CEIL", "SQUARE", "SQRT", "RSQRT"], [F32], tolerance=EXACT)
@cases(["SIN", "COS"], [F32, F16])
@cases(["EXP", "LOG", "ELU", "LEAKY_RELU"], [F32])
@cases(["LOGISTIC", "TANH"], [F32, F16, BF16])
@cases("LOGICAL_NOT", [BOOL])
def any_values(c: Case) -> None:
    shape = c.shape((0, 6), most=80, empty=0.08)
    c.op(c.name, [c.input(c.values(shape, extreme=c.number % 2 == 1))], options(c))


@cases([*RELUS, "HARD_SWISH"], [F32])
@cases("GELU", [F32], tolerance=GELU)
@cases("GELU", [F16], tolerance=Tolerance(absolute=4e-3))
def finite_values(c: Case) -> None:
    shape = c.shape((0, 6), most=80, empty=0.08)
    c.op(c.name, [c.input(c.values(shape, None, -8, 8))], options(c))


@cases(["REAL", "IMAG", "COMPLEX_ABS"], [C64, C128], count=2)
def parts(c: Case) -> None:
    c.op(c.name, [c.input(c.shape())], None, c.result(F32 if c.dtype == C64 else F64))


@cases("COMPLEX_ABS", [C64], count=1)
def extreme_lengths(c: Case) -> None:
    sizes = [0, 1e-40, 1e-25, 9e-18, 2e-17, 1, 4e17, 2e18, 1e30, 2e38, np.inf]
    values = np.array([complex(x, -y) for x in sizes for y in sizes], np.complex64)
    lengths = c.op(c.name, [c.input(values)], None, c.result(F32))
    # A logarithm shows the errors of lengths that are too small for the tolerance to notice.
    c.outputs = [lengths, c.op("LOG", [lengths])]


@cases(["RELU", "RELU6", "LEAKY_RELU", "GELU"], QUANTIZED)
@cases(["RELU_N1_TO_1", "RELU_0_TO_1"], [QI8, QU8], count=2)
@cases(["ABS", "LOG"], [QI8, QI16])
@cases("EXP", [QI8], count=2)
@cases("ELU", [QI8])
@cases("HARD_SWISH", [QI8, QU8], count=6)
@steady
def quantized(c: Case) -> None:
    c.op(c.name, [every_byte(c)], options(c), c.result())


@cases("EXP", [QI8, QI16])
@steady
def quantized_exp(c: Case) -> None:
    # With larger inputs nearly every result would saturate.
    steps = 1 << 16 if c.dtype == QI16 else 1 << 8
    quant = Quant(c.real(2, 12) / steps, c.quant().zero_point)
    c.op("EXP", [every_byte(c, quant)], None, c.result())


@cases(["LOGISTIC", "TANH"], QUANTIZED, count=5)
@steady
def quantized_sigmoid(c: Case) -> None:
    low = c.dtype.limits[0]
    output = Quant(1 / 256, low) if c.name == "LOGISTIC" else Quant(1 / 128, low + 128)
    quant = None
    if c.dtype == QI16:
        output, quant = Quant(2.0**-15), c.cycle([None, Quant(2.0**-12), None, Quant(2.0**-11)])
    c.op(c.name, [every_byte(c, quant)], None, c.result(quant=output))


@cases(["SQRT", "RSQRT"], [QI8, QI16])
def quantized_root(c: Case) -> None:
    zero = 0 if c.dtype == QI16 else c.choice([-128, -128, -30])
    quant = Quant(c.quant().scale, zero)
    values = c.values([96], None, zero)
    values[0] = zero
    source = c.input(values, quant=quant)
    c.op(c.name, [source], None, c.result(quant=Quant(c.quant().scale, zero)))
    if zero > c.dtype.limits[0]:
        c.fails_with({source: np.full(96, zero - 1)})


@cases("CAST", CASTS, count=len(CASTS), tolerance=EXACT)
def cast(c: Case) -> None:
    values = np.concatenate([c.values([8], extreme=True), c.values([4], None, -300, 300)])
    c.op("CAST", [c.input(values)], None, c.result(c.cycle(CASTS)))


@cases("CAST", [I2, I4, U4], count=4, tolerance=EXACT)
def cast_packed(c: Case) -> None:
    source, target = c.cycle([(c.dtype, F32), (F32, c.dtype)])
    c.op(
        "CAST",
        [c.input(c.values([c.integer(1, 21)], source, -20, 20), source)],
        None,
        c.result(target),
    )


def channels(c: Case, dtype: DType, shape: list[int]) -> Quant:
    axis = c.integer(0, len(shape) - 1)
    each = [c.quant(dtype) for _ in range(shape[axis])]
    return Quant(np.array([q.scale for q in each]), np.array([q.zero_point for q in each]), axis)


@cases("QUANTIZE", [*QUANTIZED, I4, U4], count=6)
def quantize(c: Case) -> None:
    shape, quant = c.shape((1, 5), most=80), c.quant()
    values = c.values(shape, F32, -12, 12, precise=True)
    if c.number % 3 == 1:
        # Ties, or a last bit away from them.
        values = (c.values(shape, I8) + np.float32(0.5)) * np.float32(quant.scale)
    elif c.number % 3 == 2 and c.dtype.quantized:
        quant = channels(c, c.dtype, shape)
    c.op("QUANTIZE", [c.input(values, F32)], None, c.result(quant=quant))


@cases("QUANTIZE", [QI8], count=1)
def quantize_saturates(c: Case) -> None:
    # LiteRT converts to int32 before it clamps, which is undefined, and gives -128 throughout.
    values = np.array([1e30, np.inf, -np.inf, np.nan], np.float32)
    c.op("QUANTIZE", [c.input(values, F32)], None, c.result(quant=Quant(1.0)))
    c.invoke(expected=[[127, 127, -128, -128]])


@cases("QUANTIZE", QUANTIZED, count=6)
def requantize(c: Case) -> None:
    target = c.cycle([QI8, QI16, I32] if c.dtype == QI16 else QUANTIZED)
    source, quant = every_byte(c), c.quant(target, symmetric=target == I32)
    if c.number % 6 > 2 and target in (QI8, QU8) and c.dtype != QI16:
        assert isinstance(source.quant, Quant)
        moved = target.limits[0] - c.dtype.limits[0]
        quant = Quant(source.quant.scale, np.asarray(source.quant.zero_point) + moved)
    c.op("QUANTIZE", [source], None, c.result(target, quant))


@cases("QUANTIZE", [I32], count=2)
def requantize_sums(c: Case) -> None:
    source = c.input(c.values([40], None, -50_000, 50_000), quant=Quant(c.scale(1e-5, 1e-3)))
    c.op("QUANTIZE", [source], None, c.result(c.cycle([QI8, QI16])))


@cases("DEQUANTIZE", [*QUANTIZED, I2, I4, U4, F16], tolerance=EXACT)
def dequantize(c: Case) -> None:
    shape = c.shape((1, 5), most=80)
    by_channel = c.number % 2 == 1 and c.dtype != QI16
    quant = None if c.dtype == F16 else channels(c, c.dtype, shape) if by_channel else c.quant()
    source = c.operand(c.values(shape, extreme=True), quant=quant)
    c.op("DEQUANTIZE", [source], None, c.result(F32))


@cases("DEQUANTIZE", [I4, I8], count=2, tolerance=EXACT)
def dequantize_blocks(c: Case) -> None:
    # LiteRT refuses this.
    values, quant = c.values([3, 8]), c.blockwise([3, 8], 4)
    c.op("DEQUANTIZE", [c.operand(values, quant=quant)], None, c.result(F32))
    c.invoke(expected=[values * np.asarray(quant.scales.values, np.float32).repeat(4, axis=1)])


@cases("FAKE_QUANT", [F32], count=6, tolerance=EXACT)
def fake_quantize(c: Case) -> None:
    low, bits = c.real(-4, 1), c.cycle([8, 2, 16, 5])
    stated = Options("FakeQuant", min=low, max=low + c.real(0.5, 6), num_bits=bits)
    c.op("FAKE_QUANT", [c.input(c.values(c.shape(), precise=True))], stated)


@cases("BUCKETIZE", [F32, F64, I32, I64], count=3)
def bucketize(c: Case) -> None:
    boundaries = sorted([-1.0, 1.0, *(c.real(-5, 5) for _ in range(c.integer(0, 6)))])
    source = c.input(c.values(c.shape(), None, -6, 6, extreme=True))
    c.op("BUCKETIZE", [source], Options("Bucketize", boundaries=boundaries), c.result(I32))


@cases("LOGISTIC", [F32, QI8, QU8], count=3)
def swish(c: Case) -> None:
    source = every_byte(c) if c.dtype.quantized else c.input([70])
    quant = Quant(1 / 256, c.dtype.limits[0]) if c.dtype.quantized else None
    gate = c.op("LOGISTIC", [source], None, c.result(quant=quant))
    product = c.op("MUL", c.cycle([[source, gate], [gate, source]]), Options("Mul"), c.result())
    c.outputs = [product, gate] if c.number == 2 else [product]


@cases("DEQUANTIZE", [QI8, QU8], count=3)
def chain_through_floats(c: Case) -> None:
    source = c.op("RELU_N1_TO_1", [every_byte(c)], None, c.result())
    real = c.op("DEQUANTIZE", [source], None, c.result(F32))
    is_high = c.op("GREATER", [real, c.constant(np.array(0.1), F32)], None, c.result(BOOL))
    mixed = c.op("SELECT", [is_high, real, c.op("EXP", [real])], None, c.result(F32))
    result = c.op("QUANTIZE", [mixed], None, c.result())
    c.op("SUB", [c.constant([1] * c.number), result], Options("Sub"), c.result())


@cases(["RELU", "QUANTIZE", "TANH"], [QI16], count=2)
def invalid_output(c: Case) -> None:
    output = c.cycle([c.result(I16), c.result(quant=Quant(-1.0))])
    c.op(c.name, [c.input([3])], None, output)
    c.refused("scale")


@cases("DEQUANTIZE", [I8], count=1)
def invalid_channels(c: Case) -> None:
    c.op("DEQUANTIZE", [c.input([2, 3], quant=c.per_channel(3))], None, c.result(F32))
    c.refused("scales")


@cases("BUCKETIZE", [F32], count=1)
def unsorted(c: Case) -> None:
    c.op("BUCKETIZE", [c.input([3])], Options("Bucketize", boundaries=[2.0, 1.0]), c.result(I32))
    c.refused("sorted")
