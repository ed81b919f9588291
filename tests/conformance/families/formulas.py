"""Element-wise ops that are fused: trees of functions, parametric ReLUs and normalisations."""

import numpy as np

from ..case import ACCUMULATED, EXACT, Case, cases
from ..dtypes import F32
from ..graph import Options, Tensor


def scalar(c: Case, value: float) -> Tensor:
    return c.constant(np.array(value, np.float32))


def either(c: Case, name: str, a: Tensor, b: Tensor) -> Tensor:
    return c.op(name, [a, b] if c.chance() else [b, a])


def rows(c: Case) -> list[int]:
    return [c.integer(1, 2), c.choice([1, 5, 18]), c.choice([3, 8, 13, 16, 24, 40])]


@cases("ADD", [F32], count=24, tolerance=ACCUMULATED)
def tree(c: Case) -> None:
    shape = c.cycle([rows(c), rows(c), [3, 2, 3, 2, 3], [2, 90, 13], [2, 0, 3]])

    def grow(depth: int) -> Tensor:
        if depth == 0:
            return c.operand(c.broadcastable(shape))
        if c.chance(0.3):
            return c.op(c.choice(["ABS", "NEG", "RELU6", "TANH", "LOGISTIC"]), [grow(depth - 1)])
        name = c.choice(["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"])
        clamp = Options(name.title(), fused_activation_function=c.choice([0, 0, 1, 3]))
        operands = [grow(depth - 1), grow(c.integer(0, depth - 1))]
        return c.op(name, operands, clamp) if len(name) == 3 else c.op(name, operands)

    whole = c.op("RELU", [c.input(shape)])
    c.outputs = [either(c, "ADD", either(c, "MUL", whole, whole), grow(c.integer(1, 5)))]


@cases("SUB", [F32], count=16, tolerance=EXACT)
def scalings(c: Case) -> None:
    """Operations with one number keep their roundings and the signs of zeros."""
    values = c.values(c.cycle([[7], [3, 50]]))
    values.flat[:3] = [0.0, -0.0, 0.7]
    x = c.input(values)
    for _ in range(c.integer(1, 4)):
        number = c.constant(np.full(c.choice([[], [1, 1, 1]]), c.choice([0, -0.0, 1, 0.7, -3.3])))
        x = either(c, c.choice(["ADD", "SUB", "MUL", "MUL"]), x, number)


@cases("RELU", [F32], count=10)
def parametric_relu(c: Case) -> None:
    shape = rows(c)
    x = c.input(shape)
    part = c.cycle(
        [
            lambda: c.op("SUB", [x, c.op("ABS", [x])]),
            lambda: c.op("RELU", [c.op("NEG", [x])]),
            lambda: c.op("MINIMUM", [x, scalar(c, 0)]),
            lambda: c.op("MINIMUM", [x, scalar(c, 1)]),
            lambda: c.op("SUB", [c.op("ABS", [x]), x]),
        ]
    )()
    below = either(c, "MUL", part, c.constant(c.choice([shape[-1:], shape[1:]])))
    if c.chance():
        below = either(c, "MUL", below, scalar(c, 0.5))
    either(c, "ADD", c.op("RELU", [x]), below)


@cases("MEAN", [F32], count=35, tolerance=ACCUMULATED)
def normalisation(c: Case) -> None:
    shape = rows(c)
    x, axis = c.input(shape), c.ints([c.choice([-1, -1, 2, 2, 1])], constant=True)

    def mean(tensor: Tensor) -> Tensor:
        return c.op("MEAN", [tensor, axis], Options("Reducer", keep_dims=True))

    def square(tensor: Tensor) -> Tensor:
        return c.op("SQUARE", [tensor]) if c.chance(0.7) else c.op("MUL", [tensor, tensor])

    middle = mean(x)
    centred = c.op("SUB", [x, middle])
    clamp = Options("Sub", fused_activation_function=c.integer(0, 1))
    spread = c.cycle(
        [
            lambda: mean(c.op("SQUARED_DIFFERENCE", [x, middle])),
            lambda: mean(square(centred)),
            lambda: c.op("SUB", [mean(square(centred)), square(mean(centred))], clamp),
            lambda: c.op("SUB", [mean(square(x)), square(middle)], clamp),
            lambda: mean(square(x)),
        ]
    )()
    padded = either(c, "ADD", spread, scalar(c, 0.5))
    scale, offset = c.op("RSQRT", [padded]), c.constant(shape[-1:])
    if c.chance():
        scale = either(c, "MUL", scale, c.constant(shape[-1:]))
    product, shift = either(c, "MUL", x, scale), either(c, "MUL", middle, scale)
    negated = either(c, "MUL", c.op("NEG", [middle]), scale)
    spellings = [
        lambda: either(c, "MUL", centred, scale),
        lambda: c.op("DIV", [centred, c.op("SQRT", [padded])]),
        lambda: product,
        lambda: c.op("SUB", [product, shift]),
        lambda: either(c, "ADD", product, c.op("SUB", [offset, shift])),
        lambda: either(c, "ADD", product, negated),
        lambda: either(c, "ADD", product, either(c, "ADD", negated, offset)),
    ]
    c.outputs = [c.cycle(spellings)()]


@cases("SOFTMAX", [F32], count=6, tolerance=ACCUMULATED)
def scaled_softmax(c: Case) -> None:
    factor = scalar(c, c.cycle([0.25, 3, -0.5]))
    scaled = c.op(c.cycle(["MUL", "DIV"]), [c.input(rows(c)), factor])
    c.op("SOFTMAX", [scaled], Options("Softmax", beta=c.choice([1.0, 0.5])))
