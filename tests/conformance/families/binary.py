"""Element-wise ops of two or more inputs."""

import numpy as np

from ..case import EXACT, Case, cases
from ..draw import Quant
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    F8E4M3,
    F8E5M2,
    F16,
    F32,
    F64,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    QI8,
    QI16,
    QU8,
    QUANTIZED,
    STRING,
    U8,
    U16,
    U32,
    Array,
)
from ..graph import Options, Tensor

ORDERS = ["LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
SMALL_INTEGERS = [I8, I16, I32, U8, U16, U32]
RANKS = (0, 6)


def pair(c: Case, *, extreme: bool = False) -> list[Tensor]:
    left, right = c.broadcast_pair(RANKS, most=80, empty=0.08)
    return [c.input(c.values(left, extreme=extreme)), c.operand(c.values(right, extreme=extreme))]


def activation(c: Case) -> Options:
    stated = 0 if c.dtype == C64 else c.cycle([0, 1, 0, 2, 3])
    # LiteRT wraps the lower bound of RELU_N1_TO_1 for uint32, and gives 1 for every result.
    stated = 1 if c.dtype == U32 and stated == 2 else stated
    return Options(c.name.title(), fused_activation_function=stated)


def affine(tensor: Tensor) -> tuple[float, int]:
    if not isinstance(tensor.quant, Quant):
        return 1.0, 0
    return float(np.asarray(tensor.quant.scale)), int(np.asarray(tensor.quant.zero_point))


def without_zeros(tensor: Tensor) -> None:
    zero = affine(tensor)[1]
    assert tensor.values is not None
    tensor.values[tensor.values == zero] = zero - 1 if zero > 0 else zero + 1


@cases("ADD", [F32, F16, I16, I32, I64, *QUANTIZED], count=6, tolerance=EXACT)
@cases("SUB", [F32, I32, I64, *QUANTIZED], count=6, tolerance=EXACT)
@cases("MUL", [F32, F16, I16, I32, I64, U32, *QUANTIZED], count=6, tolerance=EXACT)
@cases("MUL", [C64])
def arithmetic(c: Case) -> None:
    c.op(c.name, pair(c), activation(c), c.result())


@cases(["ADD", "SUB", "MUL"], [I32, I64], count=2)
def integers_wrap(c: Case) -> None:
    c.op(c.name, pair(c, extreme=True), Options(c.name.title()))


@cases(["ADD", "SUB", "MUL", "DIV"], [F32], count=1, tolerance=EXACT)
def infinity_is_kept(c: Case) -> None:
    # The reference kernels clamp even without an activation, and so give the greatest finite float.
    values = np.array([np.inf, -np.inf, np.nan], np.float32)
    c.op(c.name, [c.input(values), c.operand(np.float32([1]))], Options(c.name.title()))
    c.invoke(expected=[values])


@cases(["ADD", "MUL"], [F32, QI8, QU8], count=2, tolerance=EXACT)
def long_runs_in_place(c: Case) -> None:
    shape = c.cycle([[1, 9, 9, 16], [3, 131, 3]])
    values = np.resize(c.values([67]), shape)
    other = c.input(c.cycle([shape[-1:], [*shape[:-1], 1]]))
    first = c.op(c.name, [c.input(values), other], Options(c.name.title()), c.result())
    c.op(c.name, [other, first], Options(c.name.title()), c.result())


@cases(["ADD", "SUB"], [QI16], count=4)
def powers_of_two(c: Case) -> None:
    shape, shift = c.shape(), c.integer(0, 4)
    scales = c.cycle([(-12, -12 - shift), (-12 - shift, -12)])
    operands = [c.input(shape, quant=Quant(2.0**scale)) for scale in scales]
    options = Options(c.name.title(), pot_scale_int16=c.number % 4 != 3)
    c.op(c.name, operands, options, c.result(quant=Quant(2.0**-12)))


@cases("MUL", [QI8, QU8], count=2)
def fractions_to_bytes(c: Case) -> None:
    shape = c.shape()
    operands = [c.input(c.values(shape, QI16, extreme=True), QI16, Quant(2.0**-15)) for _ in "ab"]
    c.op("MUL", operands, Options("Mul"), c.result(quant=Quant(2.0**-7, 128 * (c.dtype == QU8))))


@cases("DIV", [F32, I32, *QUANTIZED], count=6, tolerance=EXACT)
@cases("FLOOR_DIV", [F32, I8, I16, I32], tolerance=EXACT)
@cases("FLOOR_MOD", [F32, I8, I16, I32, I64], tolerance=EXACT)
def division(c: Case) -> None:
    dividend, divisor = pair(c)
    without_zeros(divisor)
    result = c.result()
    if c.dtype.quantized:
        # LiteRT is wrong for results near zero: see `small_quotients`.
        result.quant = Quant(affine(dividend)[0] / affine(divisor)[0] * c.real(0.02, 0.1))
        assert dividend.values is not None and divisor.values is not None
        if c.dtype == QI16:
            divisor.values = np.asarray(divisor.values // 256 | 1)
            dividend.values = np.asarray(dividend.values // 64 | 64)
        zero = affine(dividend)[1]
        is_small = abs(dividend.values.astype(int) - zero) < 16
        dividend.values[is_small] = zero - 16 if zero > 100 else zero + 16
    c.op(c.name, [dividend, divisor], activation(c) if c.name == "DIV" else None, result)


@cases("DIV", [QI8], count=1)
def small_quotients(c: Case) -> None:
    # LiteRT shifts by more than 31 bits, and gives 1, 127 and -128 for the first three.
    operands = [c.input(np.array(v), quant=Quant(1.0)) for v in ([0, 1, -1, 9], [20, 20, 20, 5])]
    c.op("DIV", operands, Options("Div"), c.result(quant=Quant(0.6)))
    c.invoke(expected=[[0, 0, 0, 3]])


@cases(["DIV", "FLOOR_DIV", "FLOOR_MOD"], [I32], count=1)
def by_zero(c: Case) -> None:
    divisor = c.input(np.array([3, -2]))
    c.op(c.name, [c.input([2]), divisor], Options("Div") if c.name == "DIV" else None)
    c.fails_with({divisor: [1, 0]})


@cases(["DIV", "FLOOR_DIV", "FLOOR_MOD"], [I32], count=1)
def least_by_minus_one(c: Case) -> None:
    least = c.dtype.limits[0]
    c.op(
        c.name,
        [c.input(np.array([least])), c.input(np.array([-1]))],
        Options("Div") if c.name == "DIV" else None,
    )
    if c.name == "FLOOR_MOD":
        # The processor traps on this in LiteRT.
        c.invoke(expected=[[0]])


@cases("POW", [F32, I32], count=6)
def power(c: Case) -> None:
    left, right = c.broadcast_pair(RANKS, empty=0.08)
    base = c.values(left, None, -6 if c.dtype == I32 else 0.01, 6)
    c.op("POW", [c.input(base), c.operand(c.values(right, None, 0 if c.dtype == I32 else -3, 7))])


@cases("POW", [F32], tolerance=EXACT)
def whole_exponent(c: Case) -> None:
    exponent = c.constant(np.array(c.cycle([2, 3, 7, 12])))
    c.op("POW", [c.input(c.values([20], precise=True)), exponent])


@cases("POW", [I32], count=1)
def negative_exponent(c: Case) -> None:
    exponent = c.input(np.array([3, 0]))
    c.op("POW", [c.input([2]), exponent])
    c.fails_with({exponent: [1, -1]})


@cases(["MAXIMUM", "MINIMUM"], [F32, F16, BF16, I32, I64, *QUANTIZED], count=3, tolerance=EXACT)
@cases(["BITWISE_XOR", "RIGHT_SHIFT"], SMALL_INTEGERS, count=3)
@cases(["LOGICAL_AND", "LOGICAL_OR"], [BOOL])
def any_values(c: Case) -> None:
    left, right = pair(c, extreme=c.number % 2 == 1)
    if c.name == "RIGHT_SHIFT":
        right.values = c.values(right.shape or [], None, -3, 35)
    right.quant = left.quant
    c.op(c.name, [left, right])


@cases("ATAN2", FLOATS, count=2)
def angle(c: Case) -> None:
    # LiteRT does not broadcast here, and reads past the end of the smaller input.
    shape = c.shape(empty=0.08)
    c.op("ATAN2", [c.input(c.values(shape, extreme=c.number == 1)) for _ in "yx"])


@cases("SQUARED_DIFFERENCE", [F32, I32, QI8], count=5, tolerance=EXACT)
def squared_difference(c: Case) -> None:
    left, right = pair(c)
    scale = max(affine(left)[0], affine(right)[0]) ** 2 * c.real(50, 300)
    c.op(c.name, [left, right], None, c.result(quant=Quant(scale, -128) if left.quant else None))


@cases("PRELU", [F32, *QUANTIZED], count=5, tolerance=EXACT)
def prelu(c: Case) -> None:
    shape, dtype = c.shape((1, 5), most=80), QI8 if c.dtype == QI16 else c.dtype
    quant = Quant(c.scale(0.002, 0.01), c.quant(dtype).zero_point) if dtype.quantized else None
    c.op(
        "PRELU", [c.input(shape), c.operand(c.broadcastable(shape), dtype, quant)], None, c.result()
    )


@cases("ADD_N", [F32, I32])
def sum_of_many(c: Case) -> None:
    shape = c.shape(empty=0.1)
    c.op("ADD_N", [c.input(shape), *(c.operand(shape) for _ in range(c.cycle([1, 2, 4, 14])))])


@cases("EQUAL", [F32, F16, I16, I32, I64, BOOL, STRING, *QUANTIZED], count=3)
@cases("NOT_EQUAL", [F32, F16, I32, I64, BOOL, STRING, *QUANTIZED], count=3)
@cases(ORDERS, [F32, F16, I16, I32, I64, *QUANTIZED], count=3)
@cases(["LESS", "GREATER"], [BF16], count=2)
def comparison(c: Case) -> None:
    left, right = pair(c, extreme=True)
    # LiteRT ignores the scales when it orders 16-bit values.
    if c.chance() or (c.dtype == QI16 and c.name in ORDERS):
        right.quant = left.quant
    c.op(c.name, [left, right], None, c.result(BOOL))


@cases(["EQUAL", "LESS"], [I8, U8, QI8], count=1)
def comparison_of_whole_numbers(c: Case) -> None:
    # LiteRT aborts without a scale, and with one of 1 or more it is wrong.
    quant = Quant(3.0) if c.dtype.quantized else None
    c.op(c.name, [c.input(np.array(v), quant=quant) for v in ([1, 2, 3], 2)], None, c.result(BOOL))
    c.invoke(expected=[[False, True, False] if c.name == "EQUAL" else [True, False, False]])


@cases(
    ["SELECT", "SELECT_V2"],
    [*FLOATS, F8E4M3, F8E5M2, *INTEGERS, C64, BOOL, QI8],
    count=3,
    tolerance=EXACT,
)
def select(c: Case) -> None:
    shape = c.shape((1, 6), empty=0.08)
    shapes = [c.cycle([shape, shape[:1], []]), shape, shape]
    if c.name == "SELECT_V2":
        shapes = [c.broadcastable(shape) for _ in range(3)]
    conditions, first = c.input(shapes[0], BOOL), c.operand(shapes[1])
    second = c.operand(shapes[2], None, first.quant)
    # Where all three have one element, LiteRT keeps the shape that the model states.
    stated = shape if c.name == "SELECT" else np.broadcast_shapes(*shapes)
    c.op(c.name, [conditions, first, second], None, c.result(None, first.quant, stated))


@cases(
    [f"STABLEHLO_{name}" for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")],
    [F16, F32, F64, *INTEGERS, BOOL],
    count=2,
    tolerance=EXACT,
)
@cases("STABLEHLO_AND", [*INTEGERS, BOOL], count=1)
@cases("STABLEHLO_SHIFT_LEFT", [I8, I16, I32], count=2)
def stablehlo(c: Case) -> None:
    shape = c.shape(most=24)
    values: list[Array] = [c.values(shape, extreme=c.number == 1) for _ in "ab"]
    if c.name == "STABLEHLO_SHIFT_LEFT":
        values[1] = c.values(shape, None, 0, 8 * values[1].itemsize - 1)
    c.op(c.name, [c.input(values[0]), c.operand(values[1])])


@cases(["ADD", "MUL", "LESS", "ADD_N", "STABLEHLO_ADD"], [F32], count=3)
def invalid(c: Case) -> None:
    must_match = c.name in ("ADD_N", "STABLEHLO_ADD")
    shape, dtype, count, cause = c.cycle(
        [
            ([1] if must_match else [2], F32, 1, "shape"),
            ([3], I32, 1, "int32"),
            ([3], F32, 0, "inputs"),
        ]
    )
    operands = [c.input([3]), *(c.input(shape, dtype) for _ in range(count))]
    c.op(c.name, operands, None, c.result(BOOL if c.name == "LESS" else F32))
    c.refused(cause)


@cases("SELECT", [F32], count=2)
def invalid_conditions(c: Case) -> None:
    conditions = c.input(*c.cycle([([3], BOOL), ([2, 3], I32)]))
    c.op("SELECT", [conditions, c.input([2, 3]), c.input([2, 3])], None, c.result())
    c.refused(c.cycle(["does not fit", "bool"]))
