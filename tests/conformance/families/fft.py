"""Ops that need the `fft` feature."""

import numpy as np

from ..case import ACCUMULATED, Case, cases
from ..dtypes import C64, F32


@cases("RFFT2D", [F32], count=12, tolerance=ACCUMULATED)
def powers_of_two(c: Case) -> None:
    lengths = c.cycle([[1, 64], [2, 2], [4, 8], [8, 4], [1, 16], [2, 32]])
    sizes = [c.choice([length, c.integer(1, length + 3)]) for length in lengths]
    batch = c.shape((0, 3), most=3)
    c.op(c.name, [c.input([*batch, *sizes]), c.ints(lengths)], None, c.result(C64))


@cases("RFFT2D", [F32], count=6, tolerance=ACCUMULATED)
def any_length(c: Case) -> None:
    lengths = c.cycle([[3, 5], [1, 1], [6, 1], [1, 37], [5, 12], [2, 6]])
    values = c.values([c.cycle([2, 1, 1, 1, 1, 0]), c.integer(1, 6), c.integer(0, 12)])
    c.op(c.name, [c.input(values), c.ints(lengths)], None, c.result(C64))
    # LiteRT takes only powers of two, and gives a single point an imaginary part.
    padded = np.pad(values, [(0, 0), (0, 0), (0, 1)])
    c.invoke(expected=[np.fft.rfft2(padded.astype(np.float64), lengths)])


@cases("RFFT2D", [F32], count=1, tolerance=ACCUMULATED)
def changing_lengths(c: Case) -> None:
    lengths = c.ints([2, 8], constant=False)
    c.op(c.name, [c.input([2, 8]), lengths], None, c.result(C64))
    c.invoke({lengths: [4, 4]})
    c.fails_with({lengths: [2, -8]})


@cases("RFFT2D", [F32], count=1)
def too_few_axes(c: Case) -> None:
    c.op(c.name, [c.input([8]), c.ints([1, 8], constant=True)], None, c.result(C64))
    c.refused("2 axes")


@cases("AudioSpectrogram", [F32], count=10)
def spectrogram(c: Case) -> None:
    window, stride = c.cycle([2, 7, 16, 20, 33]), c.choice([3, 10, 40])
    samples = c.input(
        [c.choice([window - 1, window, *[window + 2 * stride + 1] * 4]), c.integer(1, 2)]
    )
    options = {"window_size": window, "stride": stride, "magnitude_squared": c.chance()}
    c.op(c.name, [samples], options)
    c.invoke()
    c.invoke({samples: c.values([window + stride, 1])})


@cases("AudioSpectrogram", [F32], count=2)
def invalid_frames(c: Case) -> None:
    window, stride = c.cycle([(1, 1), (4, 0)])
    c.op(c.name, [c.input([8, 1])], {"window_size": window, "stride": stride})
    c.refused("no spectrogram")
