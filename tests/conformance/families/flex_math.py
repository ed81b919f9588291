"""TensorFlow's element-wise ops."""

import numpy as np
import tensorflow as tf

from ..case import ACCUMULATED, EXACT, Case
from ..draw import Shape
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    STRING,
    U8,
    U16,
    Array,
)
from ..flex import WORKER, FlexNode, call_raw_op, flex, flex_cases
from ..graph import Tensor

COMPLEX = [C64, C128]
SIGNED = [*FLOATS, I8, I16, I32, I64]
REALS = [*FLOATS, *INTEGERS]
FRACTIONS = [*FLOATS, *COMPLEX]
NUMBERS = [*REALS, *COMPLEX]
WIDER = {F16: F32, BF16: F32, C64: C128, I8: I32, I16: I32, U8: I32, U16: I32}


def run_widened(case: Case, _model: bytes) -> list[list[Array]]:
    [node], answers = case.nodes, []
    assert isinstance(node, FlexNode)
    wide = WIDER[case.dtype].numpy
    for invoke in case.invokes:
        given = {t: t.values for t in node.inputs if t} | dict(
            zip(case.inputs, invoke.inputs, strict=True)
        )
        values = {
            t: tf.constant(np.asarray(a, wide) if t.dtype == case.dtype else a)
            for t, a in given.items()
        }
        results = zip(call_raw_op(node, values), node.outputs, strict=True)
        answers.append([np.array(result.numpy()).astype(t.dtype.numpy) for result, t in results])
    return answers


def widened(case: Case, model: bytes) -> list[list[Array]]:
    """TensorFlow's result in a wider type, rounded once. In a narrow one it rounds at each step."""
    return WORKER.ask(run_widened, case, model)


def rounds_once(c: Case) -> None:
    """For formulas of several steps. The error of a complex number is relative to its size."""
    if c.dtype in (F16, BF16, C64):
        c.oracle = widened
    if c.dtype.is_complex:
        c.tolerance = ACCUMULATED


def shapes(c: Case) -> tuple[list[int], list[int]]:
    return c.broadcast_pair(most=16, empty=0.05)


def with_zeros(c: Case, shape: Shape, low: float | None = None) -> Tensor:
    values = c.values(shape, low=low)
    return c.input(np.where(c.rng.random(shape) < 0.3, 0, values).astype(values.dtype))


def nonzero(c: Case, shape: Shape) -> Tensor:
    values = c.values(shape, low=-9, high=9)
    return c.input(np.where(values == 0, 1, values).astype(values.dtype))


def extreme(c: Case, shape: Shape) -> Tensor:
    return c.input(c.values(shape, extreme=not c.dtype.is_complex))


@flex_cases("Add", [*SIGNED, U8, *COMPLEX, STRING], count=1)
@flex_cases(["AddV2", "Sub", "Mul"], NUMBERS, count=2)
def arithmetic(c: Case) -> None:
    if c.dtype.is_complex:
        c.tolerance = ACCUMULATED
    flex(c, c.name, *(extreme(c, shape) for shape in shapes(c)))


@flex_cases(["AddV2", "Maximum"], [F32, F16], count=2)
def tiles(c: Case) -> None:
    """Broadcasting that fills several buffers."""
    rows, columns = c.cycle([(50, 3), (3, 700)])
    flex(c, c.name, c.input([rows, 1]), c.input(np.arange(columns) % 5))


@flex_cases("AddN", NUMBERS, count=1, tolerance=ACCUMULATED)
@flex_cases("AddN", [F32, I32], count=5, tolerance=ACCUMULATED)
def sums(c: Case) -> None:
    shape, count = c.shape(most=12, empty=0.1), c.cycle([2, 1, 3, 5, 12])
    count = min(count, 2) if c.dtype in (F16, BF16) else count
    flex(c, c.name, [c.input(shape) for _ in range(count)])


@flex_cases("RealDiv", FRACTIONS, count=2)
@flex_cases("Div", NUMBERS, count=1)
@flex_cases(["FloorDiv", "TruncateDiv", "FloorMod"], REALS, count=1)
def quotients(c: Case) -> None:
    left, right = shapes(c)
    if c.dtype.is_complex:
        c.tolerance = ACCUMULATED
    divisors = nonzero(c, right)
    flex(c, c.name, c.input(left), divisors)
    if c.dtype.is_integer and 0 not in [*left, *right]:
        c.fails_with({divisors: np.zeros(right)})


@flex_cases(["Div", "FloorDiv", "TruncateDiv", "FloorMod"], [I8, I32, I64], count=1)
def the_least_integer_over_minus_one(c: Case) -> None:
    flex(c, c.name, c.input(np.array(c.dtype.limits)), c.input(np.array(-1)))


@flex_cases(["FloorDiv", "TruncateDiv"], FLOATS, count=1, tolerance=EXACT)
def quotients_are_rounded_first(c: Case) -> None:
    flex(c, c.name, c.input(np.array([1, -1, 3, 0.7, 5])), c.input(np.array([0.1] * 4 + [0])))


@flex_cases(["DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py"], FRACTIONS, count=2)
def guarded_against_zeros(c: Case) -> None:
    rounds_once(c)
    left, right = shapes(c)
    if c.dtype.is_complex and c.name.startswith("FlexX"):
        flex(c, c.name, with_zeros(c, left), nonzero(c, right))
    else:
        flex(c, c.name, with_zeros(c, left), with_zeros(c, right, -1))


@flex_cases("Pow", [*SIGNED, *COMPLEX], count=3)
def powers(c: Case) -> None:
    rounds_once(c)
    left, right = shapes(c)
    if c.dtype.is_integer:
        exponents = c.input(c.values(right, low=0, high=7))
        flex(c, c.name, c.input(c.values(left, low=-9, high=9)), exponents)
        if 0 not in [*left, *right]:
            c.fails_with({exponents: np.full(right, -1)})
    elif c.dtype.is_complex:
        flex(c, c.name, nonzero(c, left), c.input(right))
    else:
        whole = np.round(c.values(right).astype(float))
        values = c.cycle([c.values(right), whole, np.array(c.integer(2, 5))])
        flex(c, c.name, with_zeros(c, left, -1), c.operand(values, constant=c.number % 3 == 2))


@flex_cases("SquaredDifference", [*FRACTIONS, I32, I64], count=1)
@flex_cases("Atan2", FLOATS, count=2)
def other_binary(c: Case) -> None:
    rounds_once(c)
    flex(c, c.name, *map(c.input, shapes(c)))


@flex_cases(["Less", "LessEqual", "Greater", "GreaterEqual"], REALS, count=1)
@flex_cases(["Maximum", "Minimum"], REALS, count=1)
@flex_cases(["BitwiseAnd", "BitwiseOr", "BitwiseXor"], INTEGERS, count=1)
@flex_cases(["LogicalAnd", "LogicalOr"], [BOOL])
def orders_and_bits(c: Case) -> None:
    flex(c, c.name, *(extreme(c, shape) for shape in shapes(c)))


@flex_cases(["Maximum", "Minimum"], FLOATS, count=1)
def nan_wins(c: Case) -> None:
    flex(c, c.name, c.input(np.array([np.nan, 1, 2] * 7)), c.input(np.array([1, np.nan, 3] * 7)))


@flex_cases(["LeftShift", "RightShift"], INTEGERS, count=1)
def shifts(c: Case) -> None:
    flex(
        c,
        c.name,
        extreme(c, [12]),
        c.input(c.values([12], low=-2, high=8 * np.dtype(c.dtype.numpy).itemsize + 2)),
    )


@flex_cases(["Equal", "NotEqual"], [*NUMBERS, BOOL, STRING], count=1)
def equality(c: Case) -> None:
    pool = c.values([3], extreme=True)
    flex(
        c,
        c.name,
        *(c.input(np.array(c.rng.choice(pool, shape or None), pool.dtype)) for shape in shapes(c)),
    )


@flex_cases(["Equal", "NotEqual"], [I32, STRING], count=1)
def shapes_that_may_not_fit(c: Case) -> None:
    right = c.input([3])
    flex(c, c.name, c.input([2, 3]), right, incompatible_shape_error=False)
    c.invoke()
    c.invoke({right: c.values([2])})


@flex_cases("ApproximateEqual", [F32, F64])
def nearness(c: Case) -> None:
    values, tolerance = c.values([12]), c.cycle([0.5, 0.0, 1e-5])
    gaps = c.rng.choice([0, 1e-6, -1e-4, 0.5, -0.75], 12)
    flex(c, c.name, c.input(values), c.input(values + gaps), tolerance=tolerance)


@flex_cases("ClipByValue", [*SIGNED, U8, U16, *COMPLEX], count=2)
def clipping(c: Case) -> None:
    shape = c.shape(most=12, empty=0.1)
    flex(c, c.name, extreme(c, shape), *(c.operand(c.choice([shape, []])) for _ in range(2)))


@flex_cases(["Select", "SelectV2"], [*NUMBERS, BOOL, STRING], count=1, tolerance=EXACT)
def choices(c: Case) -> None:
    shape = c.shape((1, 4), most=12, empty=0.1)
    sizes = [c.choice([shape, shape[:1], []]), shape, shape]
    if c.name == "FlexSelectV2":
        sizes = [c.broadcastable(shape) for _ in sizes]
    flex(c, c.name, c.input(sizes[0], BOOL), c.input(sizes[1]), c.operand(sizes[2]))


@flex_cases(["Abs"], SIGNED, count=1, tolerance=EXACT)
@flex_cases(["Neg", "Sign"], [*SIGNED, *COMPLEX], count=1)
@flex_cases(["Relu", "Relu6"], REALS, count=1)
@flex_cases(["Floor", "Ceil", "IsFinite", "IsNan"], FLOATS, count=1, tolerance=EXACT)
@flex_cases("Round", FLOATS, count=1)
@flex_cases(["Invert", "PopulationCount"], INTEGERS, count=1)
@flex_cases("LogicalNot", [BOOL])
@flex_cases(["Real", "Imag", "Conj"], COMPLEX, count=2, tolerance=EXACT)
@flex_cases(["ComplexAbs", "Angle"], COMPLEX, count=2)
def simple(c: Case) -> None:
    has_parts = c.dtype.is_complex and c.name not in ("FlexNeg", "FlexSign", "FlexConj")
    attributes = {"Tout": F32 if c.dtype == C64 else F64} if has_parts else {}
    flex(c, c.name, extreme(c, c.shape(most=24, empty=0.05)), **attributes)


@flex_cases("Round", [I32, I64], count=1)
def integers_are_round(c: Case) -> None:
    """TensorFlow gives zeros."""
    values = c.values([9], extreme=True)
    flex(c, c.name, c.input(values))
    c.invoke(expected=[values])


CURVES = ["Atan", "Cos", "Cosh", "Exp", "Inv", "Log", "Reciprocal", "Rsqrt", "Sigmoid", "Sin"]
CURVES += ["Sinh", "Sqrt", "Tan", "Tanh"]
REAL_CURVES = ["Elu", "Erf", "LeakyRelu", "Selu", "Softplus", "Softsign"]


@flex_cases("Square", NUMBERS, count=1)
@flex_cases(CURVES, FRACTIONS, count=1)
@flex_cases(REAL_CURVES, FLOATS, count=1)
def curves(c: Case) -> None:
    rounds_once(c)
    attributes = {"alpha": c.real(-1, 2)} if c.name == "FlexLeakyRelu" and c.chance() else {}
    flex(c, c.name, c.input(c.shape(most=20, empty=0.05)), **attributes)


@flex_cases([*CURVES, *REAL_CURVES], [F32], count=1)
def curves_far_out(c: Case) -> None:
    sizes = np.array([0, 1e-20, 1e-4, 17, 50, 88, 200, 1e4, 3e9, 1e30, np.inf])
    flex(c, c.name, c.input(np.array([np.nan, *sizes, *-sizes])))


@flex_cases(["ReluGrad", "Relu6Grad"], REALS, count=1)
@flex_cases(
    [f"{op}Grad" for op in ("Elu", "LeakyRelu", "Selu", "Softplus", "Softsign")], FLOATS, count=1
)
@flex_cases(
    [f"{op}Grad" for op in ("Inv", "Reciprocal", "Rsqrt", "Sigmoid", "Sqrt", "Tanh")],
    FRACTIONS,
    count=1,
)
def gradients(c: Case) -> None:
    rounds_once(c)
    shape = c.shape(most=16, empty=0.05)
    attributes = {"alpha": c.real(-1, 2)} if c.name == "FlexLeakyReluGrad" else {}
    flex(
        c,
        c.name,
        nonzero(c, shape),
        c.input(np.round(c.values(shape, low=-2, high=8) * 2) / 2),
        **attributes,
    )


@flex_cases(["SqrtGrad", "RsqrtGrad", "ReciprocalGrad"], [F32], count=1)
def zero_gradients_stay_zero(c: Case) -> None:
    flex(c, c.name, c.input(np.array([0, np.inf, 2] * 6)), c.input(np.zeros(18)))


@flex_cases(["ReluGrad", "TanhGrad", "ApproximateEqual", "AddN", "ClipByValue"], [F32], count=1)
def shapes_must_be_equal(c: Case) -> None:
    inputs = [c.input([2, 3]), c.input([3]), c.input([3])]
    if c.name == "FlexAddN":
        flex(c, c.name, inputs)
    else:
        flex(c, c.name, *inputs[: 3 if c.name == "FlexClipByValue" else 2])
    c.refused("shape")


@flex_cases("Complex", [F32, F64], tolerance=EXACT)
def from_parts(c: Case) -> None:
    parts = [extreme(c, shape) for shape in shapes(c)]
    flex(c, c.name, *parts, Tout=C64 if c.dtype == F32 else C128)


@flex_cases("Cast", [*NUMBERS, BOOL], count=1, tolerance=EXACT)
def casts(c: Case) -> None:
    """Floats stay within the range of the integers, outside which C++ defines no result."""
    shape = c.shape(most=6, empty=0.05)
    small = c.input(c.values(shape, low=0, high=127, precise=True))
    wild = c.input(c.values(shape, extreme=True, precise=True))
    for to in [*NUMBERS, BOOL]:
        is_tame = not c.dtype.is_integer and to not in (F16, c.dtype)
        flex(c, c.name, small if is_tame else wild, DstT=to)


@flex_cases("Cast", [F16, F32, F64, C64, C128], count=1, tolerance=EXACT)
def truncating_casts(c: Case) -> None:
    x = c.input(c.values([8], precise=True))
    # From float64 to complex64, TensorFlow clears too many bits: 1.1 becomes 0.5.
    for to in [*FLOATS, I32, *([] if c.dtype == F64 else [C64])]:
        flex(c, c.name, x, DstT=to, Truncate=True)


@flex_cases("Bucketize", [F32, F64, I32, I64], count=2)
def buckets(c: Case) -> None:
    boundaries = sorted(c.integer(-8, 8) / 2 for _ in range(c.integer(0, 6)))
    flex(c, c.name, c.input(c.values(c.shape(most=16), low=-4, high=4)), boundaries=boundaries)


@flex_cases(["CheckNumerics", "CheckNumericsV2"], FLOATS, count=2, tolerance=EXACT)
def checks(c: Case) -> None:
    x = c.input([3])
    flex(c, c.name, x, message="loss")
    c.fails_with({x: [1, c.cycle([np.nan, -np.inf]), 2]})
