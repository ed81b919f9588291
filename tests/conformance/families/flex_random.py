"""TensorFlow's samplers. With seeds, each invoke must give TensorFlow's own values."""

import math
from typing import Any

import numpy as np
from tensorflow.python.framework import op_def_registry

from ..case import EXACT, Case
from ..dtypes import BOOL, C128, F16, F32, F64, FLOATS, I8, I32, I64, STRING, U32, U64, DType
from ..flex import flex, flex_cases
from ..graph import Tensor

COUNTS = [F16, F32, F64, I32, I64]


def any_bits(c: Case, count: int, dtype: DType) -> Tensor:
    return c.operand(c.values([count], dtype, *dtype.limits), dtype)


def sample(c: Case, given: dict[str, Tensor], **attributes: Any) -> None:
    """Adds the op, with whichever source of randomness it takes."""
    op = op_def_registry.get(c.name.removeprefix("Flex"))
    sources = {
        "seed": lambda: any_bits(c, 2, c.choice([I32, I64])),
        "key": lambda: any_bits(c, 1, U64),
        "counter": lambda: c.ints([c.choice([2**64 - 2, 5]), c.integer(0, 2**62)], U64),
        "alg": lambda: c.ints(c.choice([1, 3])),
    }
    arguments = [given.get(arg.name) or sources[arg.name]() for arg in op.input_arg]
    if op.is_stateful:
        attributes |= {"seed": c.choice([0, c.integer(*I64.limits)]), "seed2": c.integer(1, 2**62)}
    flex(c, c.name, *arguments, **attributes)
    for _ in range(3 if op.is_stateful else 1):
        c.invoke()


def shape(c: Case, most: int = 14) -> Tensor:
    return c.ints(c.shape((0, 3), most=most, empty=0.1), c.choice([I32, I64]))


def stateless(name: str) -> list[str]:
    return [f"Stateless{name}", f"Stateless{name}V2"]


@flex_cases(["RandomUniform", *stateless("RandomUniform")], FLOATS, count=2, tolerance=EXACT)
def uniform(c: Case) -> None:
    sample(c, {"shape": shape(c)}, dtype=c.dtype)


NORMAL = ["RandomStandardNormal", *stateless("RandomNormal")]


@flex_cases([*NORMAL, "TruncatedNormal", *stateless("TruncatedNormal")], FLOATS, count=2)
def normal(c: Case) -> None:
    sample(c, {"shape": shape(c)}, dtype=c.dtype)


@flex_cases(["StatelessRandomNormalV2", "StatelessTruncatedNormalV2"], [F32], count=1)
def many_blocks(c: Case) -> None:
    sample(c, {"shape": c.ints([275])}, dtype=c.dtype)


@flex_cases(stateless("RandomUniformFullInt"), [I32, I64, U32, U64], count=2)
def bits(c: Case) -> None:
    sample(c, {"shape": shape(c, 7)}, dtype=c.dtype)


@flex_cases(["RandomUniformInt", *stateless("RandomUniformInt")], [I32, I64])
def integers(c: Case) -> None:
    low, high = c.cycle([(-3, 10), c.dtype.limits, (7, 8)])
    bounds = {"minval": c.ints(low, c.dtype), "maxval": c.ints(high, c.dtype)}
    sample(c, {"shape": shape(c, 7), **bounds})


@flex_cases("StatelessRandomUniformIntV2", [I32], count=1)
def invalid_values(c: Case) -> None:
    sizes, algorithm, high = (c.ints(value, constant=False) for value in ([3], 1, 9))
    sample(c, {"shape": sizes, "alg": algorithm, "minval": c.ints(4), "maxval": high})
    c.fails_with({high: 4})
    c.fails_with({algorithm: 2})
    c.fails_with({sizes: [-1]})
    c.invoke({sizes: [0], high: 4})


@flex_cases("RandomUniform", [F32], count=1, tolerance=EXACT)
def changing_shape(c: Case) -> None:
    sizes = c.ints([2, 3], constant=False)
    sample(c, {"shape": sizes}, dtype=F32)
    c.invoke({sizes: [5, 1]})
    c.fails_with({sizes: [-1, 2]})


def with_parameters(c: Case, name: str, parameters: Tensor, **attributes: Any) -> None:
    sizes = [c.integer(1, 3), *((parameters.shape or []) if "Stateless" in c.name else [])]
    sample(c, {"shape": c.ints(sizes, c.choice([I32, I64])), name: parameters}, **attributes)


@flex_cases(
    ["RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3"], [F16, F32, F64], count=2
)
def gamma(c: Case) -> None:
    usual = [c.real(0.2, 1), 1, c.real(1, 3), c.real(3, 99)]
    alphas = np.array(c.cycle([usual, [[0, -1], [math.nan, math.inf], usual[1:3]]]))
    with_parameters(c, "alpha", c.operand(alphas))


@flex_cases(["RandomPoissonV2", "StatelessRandomPoisson"], COUNTS)
def poisson(c: Case) -> None:
    dtype = c.choice(COUNTS)
    rates = [c.choice([0, -1]), c.real(0, 10), 10, c.real(10, 30), c.real(30, 2000)]
    rates += [math.inf] if dtype.is_float and c.dtype.is_float else []
    name = "lam" if "Stateless" in c.name else "rate"
    with_parameters(c, name, c.operand(np.array(rates), dtype), dtype=c.dtype)


@flex_cases("StatelessRandomPoisson", [I32], count=1)
def rate_out_of_range(c: Case) -> None:
    rates = c.input(np.array([1e12, math.inf, math.nan]), F64)
    flex(c, c.name, c.ints([3]), c.ints([1, 2]), rates, dtype=I32)
    # TensorFlow never returns from the first and the last.
    c.invoke(expected=[[2**31 - 1] * 3])


@flex_cases("StatelessRandomGammaV2", [F32], count=1)
def other_axes(c: Case) -> None:
    flex(c, c.name, c.ints([3, 2], constant=True), c.ints([1, 2]), c.input([3]))
    c.refused("does not end with")


@flex_cases(["Multinomial", "StatelessMultinomial"], FLOATS, count=2)
def classes(c: Case) -> None:
    logits = c.values([c.integer(1, 3), c.integer(1, 7)])
    logits[:, 1:][c.rng.random(logits[:, 1:].shape) < 0.2] = c.choice([-math.inf, math.nan])
    given = {"logits": c.operand(logits), "num_samples": c.ints(c.choice([7, 1, 0, 5]))}
    sample(c, given, output_dtype=c.cycle([I32, I64]))


@flex_cases("RandomShuffle", [F32, I8, BOOL, C128, STRING], tolerance=EXACT)
def shuffle(c: Case) -> None:
    sizes = c.cycle([[c.integer(2, 11)], [c.integer(2, 6), 2], c.choice([[], [1, 3], [6, 0], [0]])])
    sample(c, {"value": c.operand(sizes)})


@flex_cases(["StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg"], [I32, I64])
def key_and_counter(c: Case) -> None:
    flex(c, c.name, any_bits(c, 2, c.dtype))


@flex_cases("StatelessRandomGetKeyCounter", [I32], count=1)
def long_seed(c: Case) -> None:
    flex(c, c.name, c.input([3]))
    c.refused("a seed has two values")


@flex_cases("StatelessRandomGetAlg", [I32], count=1)
def algorithm(c: Case) -> None:
    flex(c, c.name)
