"""Ops that draw random values. With seeds, each invoke must continue LiteRT's stream."""

import math

from ai_edge_litert.schema_py_generated import RngAlgorithm

from ..case import Case, cases
from ..dtypes import F32, I32, I64, U32, U64, Array
from ..graph import Options
from ..oracles import litert

BITS = "STABLEHLO_RNG_BIT_GENERATOR"


def seeds(c: Case) -> Options:
    seed, seed2 = c.integer(-(2**63), 2**63 - 1), c.integer(1, 2**63 - 1)
    return Options("Random", seed=c.choice([0, seed, seed]), seed2=c.choice([seed2, -1]))


@cases(["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"], [F32], count=8)
def floats(c: Case) -> None:
    c.op(c.name, [c.ints(c.shape(most=30, empty=0.1))], seeds(c), c.result())
    for _ in range(3):
        c.invoke()


@cases("RANDOM_UNIFORM", [F32], count=1)
def changing_shape(c: Case) -> None:
    shape = c.ints([2, 3], constant=False)
    c.op(c.name, [shape], seeds(c), c.result())
    for sizes in [2, 3], [5, 1], [0, 2], [2, 3]:
        c.invoke({shape: sizes})
    c.fails_with({shape: [-1, 2]})


def first_draw(case: Case, model: bytes) -> list[list[Array]]:
    """LiteRT's first result, for each invoke."""
    return litert(case, model)[:1] * len(case.invokes)


@cases("RANDOM_UNIFORM", [F32], count=1, oracle=first_draw)
def reset_restarts_the_stream(c: Case) -> None:
    c.op(c.name, [c.ints([3])], seeds(c), c.result())
    c.invoke()
    c.invoke(reset=True)


@cases("MULTINOMIAL", [I32, I64], count=6)
def classes(c: Case) -> None:
    logits = c.values([c.integer(1, 3), c.integer(1, 9)], F32)
    logits[:, 1:][c.rng.random(logits[:, 1:].shape) < 0.2] = c.choice([-math.inf, math.nan])
    c.op(c.name, [c.operand(logits, F32), c.ints(c.cycle([7, 1, 0, 12]))], seeds(c), c.result())
    for _ in range(3):
        c.invoke()


@cases("MULTINOMIAL", [I32], count=1)
def no_classes(c: Case) -> None:
    c.op(c.name, [c.input([2, 0], F32), c.ints(1, constant=True)], seeds(c), c.result())
    c.refused("no classes")


def generate(c: Case, algorithm: int, words: int) -> None:
    state = c.values([words], U64, 0, 2**64 - 1)
    state[1] = c.choice([state[1], 2**32 - 2, 2**64 - 2])
    outputs = [c.result(U64, shape=[words]), c.result(shape=c.shape(most=15, empty=0.1))]
    options = Options("StablehloRngBitGenerator", algorithm=algorithm)
    c.op(c.name, [c.input(state, U64)], options, outputs)


@cases(BITS, [I32, I64, U32, U64], count=3)
def bits(c: Case) -> None:
    choices = [(RngAlgorithm.THREEFRY, 2), (RngAlgorithm.PHILOX, 3), (RngAlgorithm.DEFAULT, 2)]
    generate(c, *c.cycle(choices))


@cases(BITS, [U32], count=1)
def long_state(c: Case) -> None:
    generate(c, RngAlgorithm.THREEFRY, 3)
    c.refused("not a state")
