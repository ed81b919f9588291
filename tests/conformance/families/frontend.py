"""TFLite Micro's ops that turn sound into features."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..case import ACCUMULATED, Case, cases
from ..dtypes import F32, I16, I32, U32, U64, Array, DType
from ..oracles import tflite_micro


def any_size(c: Case, count: int, dtype: DType) -> Array:
    """Unsigned values that are as likely to be in one octave as in another."""
    top = dtype.limits[1]
    shifts = c.rng.integers(0, top.bit_length(), count).astype(dtype.numpy)
    return np.asarray(c.values([count], dtype, 0, top, extreme=c.chance()) >> shifts)


@cases("SignalWindow", [I16], oracle=tflite_micro)
def window(c: Case) -> None:
    shape = c.shape((1, 3))
    inputs = [c.input(c.values(shape, extreme=True)), c.constant(shape[-1:])]
    c.op(c.name, inputs, {"shift": c.cycle([12, 0, 15, 31])}, c.result(shape=shape))


@cases("SignalFftAutoScale", [I16], count=6, oracle=tflite_micro)
def auto_scale(c: Case) -> None:
    size = c.cycle([0, 1, 256, 1000, 16384, 32767])
    values = np.append(c.values([12], I16, -size, size), c.choice([size, -size]))
    c.op(c.name, [c.input(values)], None, [c.result(shape=[13]), c.result(I32, shape=[])])


@cases("SignalFftAutoScale", [I16], count=1)
def least_sample(c: Case) -> None:
    values = np.array([-32768, 3])
    c.op(c.name, [c.input(values)], None, [c.result(shape=[2]), c.result(I32, shape=[])])
    # TFLite Micro forgets the first sample's size, and shifts it out.
    c.invoke(expected=[values, 0])


def transform(c: Case, length: int, batch: Sequence[int]) -> None:
    inverse = c.name == "SignalIrfft"
    shape = [*batch, length + 2 if inverse else c.choice([length, c.integer(1, length)])]
    # Louder 32-bit samples overflow, which C++ leaves undefined.
    size = {I16: 32767, I32: 2**29, F32: 4}[c.dtype]
    values = c.values(shape, None, -size, size, extreme=c.dtype == I16 and c.chance())
    output = c.result(shape=[*batch, length if inverse else length + 2])
    c.op(c.name, [c.input(values)], {"T": c.dtype.code, "fft_length": length}, output)


@cases(
    ["SignalRfft", "SignalIrfft"],
    [I16, I32, F32],
    count=7,
    tolerance=ACCUMULATED,
    oracle=tflite_micro,
)
def fourier(c: Case) -> None:
    length = c.cycle([4, 16, 64, 12, 50, 120, 512, 400, 6, 1024, 360])
    transform(c, length, c.shape((0, 2), most=3) if length < 20 else [])


@cases(["SignalRfft", "SignalIrfft"], [I16], count=2)
def unsupported_length(c: Case) -> None:
    # TFLite Micro crashes on these.
    transform(c, c.cycle([14, 9]), [])
    c.refused("not an even product")


def zeros_outside_the_bins(case: Case, answers: list[list[Array]]) -> None:
    """TFLite Micro leaves the other energies unwritten."""
    [[energies]], options = answers, case.nodes[0].options
    assert isinstance(options, dict)
    energies[: options["start_index"]] = energies[options["end_index"] :] = 0


@cases("SignalEnergy", [I16], oracle=partial(tflite_micro, amend=zeros_outside_the_bins))
def energy(c: Case) -> None:
    start, end = c.cycle([(0, 17), (3, 12), (5, 5), (16, 17)])
    options = {"start_index": start, "end_index": end}
    c.op(c.name, [c.input(c.values([34], extreme=True))], options, c.result(U32, shape=[17]))


@cases("SignalEnergy", [I16], count=1)
def too_many_bins(c: Case) -> None:
    c.op(c.name, [c.input([8])], {"start_index": 0, "end_index": 5}, c.result(U32, shape=[4]))
    c.refused("bins 0 to 5")


@cases("SignalFilterBank", [U32], oracle=tflite_micro)
def filter_bank(c: Case) -> None:
    channels = c.integer(1, 8)
    starts = [c.input(c.values([channels + 1], I16, 0, 14), I16) for _ in range(2)]
    widths = c.constant(c.values([channels + 1], I16, 0, 6), I16)
    inputs = [c.input(any_size(c, 20, U32)), c.constant([20], I16), c.constant([20], I16)]
    output = c.result(U64, shape=[channels])
    c.op(c.name, [*inputs, *starts, widths], {"num_channels": channels}, output)
    c.fails_with({c.cycle(starts): [c.choice([-1, 21])] * (channels + 1)})


@cases("SignalFilterBankSquareRoot", [U64], oracle=tflite_micro)
def square_root(c: Case) -> None:
    edges = np.array([2, 3, 6, 7, 2**32 - 1, 2**32, 2**64 - 1], np.uint64)
    values, shift = np.append(any_size(c, 20, U64), edges), c.ints(0, constant=False)
    c.op(c.name, [c.input(values), shift], None, c.result(U32, shape=values.shape))
    c.invoke({shift: c.integer(1, 15)})
    c.fails_with({shift: c.cycle([-1, 32])})


@cases("SignalFilterBankSpectralSubtraction", [U32], oracle=tflite_micro)
def subtraction(c: Case) -> None:
    channels, bits = c.integer(1, 9), c.choice([14, 14, 20])
    even, odd, floor = (c.integer(0, 1 << bits) for _ in range(3))
    options = {
        "num_channels": channels,
        "smoothing": even,
        "one_minus_smoothing": (1 << bits) - even,
        "alternate_smoothing": odd,
        "alternate_one_minus_smoothing": (1 << bits) - odd,
        "min_signal_remaining": floor // 8,
        "smoothing_bits": c.choice([0, 10]),
        "spectral_subtraction_bits": bits,
        "clamping": c.cycle([False, True]),
    }
    signal = c.input([channels])
    c.op(c.name, [signal], options, [c.result(shape=[channels]) for _ in range(2)])
    for number in range(6):
        c.invoke({signal: any_size(c, channels, U32)}, reset=number == 4)


@cases("SignalPCAN", [U32], oracle=tflite_micro)
def gain(c: Case) -> None:
    signal, noise = (c.input(any_size(c, 40, U32)) for _ in range(2))
    gains = c.constant(c.values([125], I16, c.cycle([0, -8000]), 8000), I16)
    options = {"snr_shift": c.cycle([6, 0, 20, 40])}
    c.op(c.name, [signal, noise, gains], options, c.result(shape=[40]))


@cases("SignalPCAN", [U32], count=1)
def too_few_gains(c: Case) -> None:
    c.op(c.name, [c.input([2]), c.input([2]), c.constant([9], I16)], {"snr_shift": 6})
    c.refused("125 gains")


@cases("SignalFilterBankLog", [U32], oracle=tflite_micro)
def logarithm(c: Case) -> None:
    # A value from each segment of the table of corrections.
    segments = (np.arange(128, 256) << 1) + c.integer(0, 1)
    values, shift, scale = c.cycle(
        [(segments, 0, 5000), *((any_size(c, 40, U32), 3, scale) for scale in (64, 1600, 30000))]
    )
    options = {"input_correction_bits": shift, "output_scale": scale}
    c.op(c.name, [c.input(values)], options, c.result(I16, shape=values.shape))
