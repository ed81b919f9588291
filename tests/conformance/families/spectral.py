"""Cepstral coefficients and the Hadamard rotation."""

from typing import Any

import numpy as np

from ..case import ACCUMULATED, EXACT, Case, cases
from ..dtypes import F32


def cepstrum(c: Case, **changes: Any) -> None:
    bands, rate = c.choice([1, 10, 40]), c.choice([8000, 16000, 22050])
    options = {
        "lower_frequency_limit": c.choice([0, 20, 125.7]),
        "upper_frequency_limit": c.choice([3800.9, rate / 2]),
        "filterbank_channel_count": bands,
        "dct_coefficient_count": c.integer(1, min(bands, 13)),
    }
    shape = [c.integer(1, 2), c.choice([0, 1, 2, 2]), c.choice([2, 33, 65, 129])]
    inputs = [c.input(c.values(shape, F32, 0, 50)), c.ints(c.choice([rate, [rate]]))]
    c.op(c.name, inputs, options | changes)


@cases("Mfcc", [F32], count=12, tolerance=ACCUMULATED)
def coefficients(c: Case) -> None:
    cepstrum(c)


@cases("Mfcc", [F32], count=2)
def invalid_bands(c: Case) -> None:
    changes, mention = c.cycle(
        [({"dct_coefficient_count": 41}, "41 coeff"), ({"lower_frequency_limit": 20000}, "no band")]
    )
    cepstrum(c, **changes)
    c.refused(mention)


@cases("Mfcc", [F32], count=1)
def bands_above_the_last_bin(c: Case) -> None:
    options = {"upper_frequency_limit": 8000, "filterbank_channel_count": 4}
    inputs = [c.input(c.values([1, 1, 9], F32, 0, 50)), c.ints(8000, constant=True)]
    c.op(c.name, inputs, options | {"dct_coefficient_count": 2})
    # LiteRT gives zeros for any input.
    c.refused("above half the sample rate")


@cases("aeq.hadamard_rotation", [F32], count=6, tolerance=EXACT)
def rotation(c: Case) -> None:
    size = c.cycle([1, 2, 4, 16, 64, 256])
    shape = [*c.shape((1, 2), most=2), size * c.integer(1, 2 if size < 64 else 1)]
    options = {"hadamard_size": size, "random_binary_vector": [1, -1]}
    c.op(c.name, [c.input(shape)], options, c.result(shape=shape))


@cases("aeq.hadamard_rotation", [F32], count=1)
def four_axes(c: Case) -> None:
    values = np.reshape([1, 2, 3, 4], [1, 1, 1, 4])
    c.op(c.name, [c.input(values)], {"hadamard_size": 4})
    # LiteRT takes the second axis for the last, and rotates nothing.
    c.invoke(expected=[np.reshape([5, -1, -2, 0], values.shape)])


@cases("aeq.hadamard_rotation", [F32], count=2)
def invalid_rotation(c: Case) -> None:
    size, mention = c.cycle([(6, "power of two"), (8, "runs of 8")])
    c.op(c.name, [c.input([1, 12])], {"hadamard_size": size})
    c.refused(mention)
