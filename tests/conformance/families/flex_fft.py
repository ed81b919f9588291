"""TensorFlow's ops that need the `fft` feature."""

import numpy as np

from ..case import ACCUMULATED, Case
from ..dtypes import C64, C128, F32, F64
from ..flex import flex, flex_cases


def with_ranks(*names: str) -> list[str]:
    return [name + rank for name in names for rank in ("", "2D", "3D")]


def lengths(c: Case) -> list[int]:
    """Even and odd lengths, with large prime factors and without."""
    if c.name.endswith("D"):
        return c.shape(int(c.name[-2]), most=30)
    return [c.choice(c.cycle([[1, 2, 7, 15, 37], [4, 16, 64], [6, 20, 22, 30]]))]


@flex_cases(with_ranks("FFT", "IFFT"), [C64, C128], tolerance=ACCUMULATED)
def complex_points(c: Case) -> None:
    flex(c, c.name, c.input([*c.shape((0, 2), most=2, empty=0.1), *lengths(c)]))


@flex_cases(with_ranks("RFFT"), [F32, F64], tolerance=ACCUMULATED)
def from_reals(c: Case) -> None:
    sizes = lengths(c)
    samples = c.input([*c.shape((0, 2), most=2), *(size + c.integer(0, 1) for size in sizes)])
    flex(c, c.name, samples, c.ints(sizes), Tcomplex=C64 if c.dtype == F32 else C128)


@flex_cases(with_ranks("IRFFT"), [C64, C128], tolerance=ACCUMULATED)
def to_reals(c: Case) -> None:
    sizes = lengths(c)
    bins = [size + c.integer(0, 1) for size in [*sizes[:-1], sizes[-1] // 2 + 1]]
    spectrum = c.input([*c.shape((0, 2), most=2), *bins])
    flex(c, c.name, spectrum, c.ints(sizes), Treal=F32 if c.dtype == C64 else F64)


@flex_cases("RFFT", [F32], count=1, tolerance=ACCUMULATED)
def changing_input(c: Case) -> None:
    samples, length = c.input([2, 8]), c.ints([8], constant=False)
    flex(c, c.name, samples, length)
    c.invoke({samples: c.values([0, 8])})
    c.invoke({length: [6]})
    c.fails_with({length: [-8]})


@flex_cases("RFFT", [F32], count=1, tolerance=ACCUMULATED)
def short_input(c: Case) -> None:
    values = c.values([5])
    flex(c, c.name, c.input(values), c.ints([8]))
    # The raw op refuses this, and `tf.signal.rfft` pads it first.
    c.invoke(expected=[np.fft.rfft(values.astype(np.float64), 8)])


@flex_cases("FFT3D", [C64], count=1)
def too_few_axes(c: Case) -> None:
    flex(c, c.name, c.input([2, 2]))
    c.refused("3 axes")


@flex_cases(["FFT", "IFFT", "RFFT", "IRFFT"], [F32, F64], count=2, tolerance=ACCUMULATED)
def many_rows(c: Case) -> None:
    """Enough rows for each to get a lane, with some lanes left over."""
    rows, length = c.cycle([(5, 40), (18, 12)])
    complex_type = C64 if c.dtype == F32 else C128
    if c.name == "FlexRFFT":
        flex(c, c.name, c.input([rows, length + 1]), c.ints([length]), Tcomplex=complex_type)
    elif c.name == "FlexIRFFT":
        spectrum = c.input([rows, length // 2 + 1], complex_type)
        flex(c, c.name, spectrum, c.ints([length]), Treal=c.dtype)
    else:
        flex(c, c.name, c.input([rows, length // 2], complex_type))


@flex_cases("AudioSpectrogram", [F32], count=2)
def many_frames(c: Case) -> None:
    window, stride, frames = c.cycle([(20, 3, 19), (32, 5, 6)])
    samples = c.input([window + (frames - 1) * stride, 1])
    flex(c, c.name, samples, window_size=window, stride=stride, magnitude_squared=c.chance())


@flex_cases("AudioSpectrogram", [F32], count=6, tolerance=ACCUMULATED)
def spectrogram(c: Case) -> None:
    window, stride = c.cycle([2, 7, 16, 20, 33]), c.choice([3, 10, 40])
    count = c.choice([window - 1, window, *[window + 2 * stride + 1] * 4])
    samples = c.input([count, c.integer(1, 2)])
    flex(c, c.name, samples, window_size=window, stride=stride, magnitude_squared=c.chance())
