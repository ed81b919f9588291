"""TensorFlow's ops on sound and speech: WAV files, cepstra and CTC decoders."""

import math
import struct

import numpy as np

from ..case import ACCUMULATED, EXACT, Case
from ..dtypes import F32, F64, I16, STRING, Array
from ..flex import flex, flex_cases


def chunk(name: bytes, body: bytes) -> bytes:
    return name + struct.pack("<I", len(body)) + body


def wav(samples: Array, *, bits: int = 16, extra: bytes = b"", tail: bytes = b"") -> Array:
    frame = samples.shape[1] * bits // 8
    header = struct.pack("<HHIIHH", 1, samples.shape[1], 8000, 8000 * frame, frame, bits) + tail
    body = b"WAVE" + extra + chunk(b"fmt ", header) + extra + chunk(b"data", samples.tobytes())
    return np.array(chunk(b"RIFF", body), object)


@flex_cases("DecodeWav", [STRING], count=12, tolerance=EXACT)
def decode(c: Case) -> None:
    samples = c.values([c.integer(0, 6), c.integer(1, 3)], I16)
    file = wav(
        samples, extra=c.choice([b"", chunk(b"JUNK", b"abc")]), tail=c.choice([b"", b"\0\0"])
    )
    channels, frames = c.cycle([-1, 1, 2, 4]), c.cycle([-1, 3, 8])
    flex(c, c.name, c.operand(file), desired_channels=channels, desired_samples=frames)


@flex_cases("DecodeWav", [STRING], count=1, tolerance=EXACT)
def damaged_file(c: Case) -> None:
    samples = c.values([4, 1], I16)
    file = c.input(wav(samples))
    flex(c, c.name, file)
    for damaged in b"", b"OggS" * 12, wav(samples).item()[:-1], wav(samples, bits=8):
        c.fails_with({file: damaged})


@flex_cases("EncodeWav", [F32], count=6, tolerance=EXACT)
def encode(c: Case) -> None:
    shape = [c.cycle([8, 0, 3]), c.integer(1, 3)]
    levels = c.values(shape, F32, -1.2, 1.2, extreme=c.chance(), precise=True)
    levels.flat[:2] = [0.5 / 32768, -2.5 / 32768]
    rate = c.ints(c.choice([8000, 44100]), constant=False)
    flex(c, c.name, c.input(levels), rate)
    c.fails_with({rate: 0})


@flex_cases("Mfcc", [F32], count=6, tolerance=ACCUMULATED)
def cepstrum(c: Case) -> None:
    power = c.input(c.values([c.integer(1, 2), c.cycle([2, 1, 0]), c.choice([17, 33])], F32, 0, 9))
    options = {
        "lower_frequency_limit": c.real(0, 300),
        "upper_frequency_limit": c.real(2000, 4000),
        "filterbank_channel_count": c.integer(5, 12),
        "dct_coefficient_count": c.integer(1, 5),
    }
    flex(c, c.name, power, c.ints(c.choice([8000, 11025])), **(options if c.number else {}))


@flex_cases("CTCGreedyDecoder", [F32, F64], count=6, tolerance=ACCUMULATED)
def greedy(c: Case) -> None:
    time, batch, classes = c.integer(1, 9), c.integer(1, 3), c.integer(1, 4)
    # Whole numbers make ties.
    logits = c.input(c.values([time, batch, classes]).round())
    lengths = c.ints([c.choice([time, c.integer(-1, time)]) for _ in range(batch)], constant=False)
    blank = c.integer(-classes, classes - 1)
    flex(c, c.name, logits, lengths, merge_repeated=c.cycle([True, False]), blank_index=blank)
    c.fails_with({lengths: [time + 1] * batch})


@flex_cases("CTCGreedyDecoder", [F32], count=1)
def missing_blank(c: Case) -> None:
    logits = c.input([2, 1, 4])
    flex(c, c.name, logits, c.ints([2]), blank_index=3)
    c.fails_with({logits: c.values([2, 1, 3])})


@flex_cases("CTCBeamSearchDecoder", [F32, F64], count=6, tolerance=ACCUMULATED)
def beam_search(c: Case) -> None:
    time, batch, classes = c.integer(3, 10), c.integer(1, 2), c.integer(3, 5)
    values = c.values([time, batch, classes], F32, -2, 2, precise=True)
    if c.chance(0.3):
        values[1, :, c.integer(0, classes - 1)] = -math.inf
    lengths = c.ints([time, c.integer(3, time)][:batch])
    width = c.cycle([1, 2, 3, 5, 8, 100])
    options = {"beam_width": width, "top_paths": min(width, c.integer(1, 3))}
    *paths, score = flex(c, c.name, c.input(values), lengths, merge_repeated=c.chance(), **options)
    # TensorFlow adds probabilities in single precision, whatever their type.
    c.outputs = [*paths, *(flex(c, "Cast", score, DstT=F32) if c.dtype == F64 else [score])]


@flex_cases("CTCBeamSearchDecoder", [F32], count=1, tolerance=ACCUMULATED)
def too_few_paths(c: Case) -> None:
    lengths = c.ints([2], constant=False)
    flex(c, c.name, c.input(c.values([2, 1, 3], precise=True)), lengths, beam_width=4, top_paths=2)
    c.fails_with({lengths: [0]})


@flex_cases("CTCBeamSearchDecoder", [F32], count=1)
def narrow_beam(c: Case) -> None:
    flex(c, c.name, c.input([2, 1, 3]), c.ints([2]), beam_width=1, top_paths=2)
    c.refused("cannot give 2 paths")
