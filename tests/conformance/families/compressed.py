"""TFLite Micro's compressed weights."""

from collections.abc import Iterable

import numpy as np

from ..case import EXACT, Case, cases
from ..draw import Quant
from ..dtypes import BOOL, F32, I8, I16, I32, I64, QI8, U8, Array
from ..graph import Tensor
from ..oracles import tflite_micro

TYPES = [F32, QI8, I16, I32, I64, BOOL]
LOOK_UP, HUFFMAN, PRUNED = range(3)


def weights(c: Case) -> tuple[Tensor, int]:
    """A result and the number of its channels, which lie along its first or its last axis."""
    shape = [c.integer(2, 4), c.integer(1, 20)]
    if not c.dtype.quantized:
        return c.result(shape=shape), 1
    axis = c.cycle([0, 1])
    count = shape[axis] if c.number % 3 else 1
    quant = Quant([0.5] * count, c.values([count], I8), axis if count > 1 else 0)
    return c.result(quant=quant, shape=shape), count


def decode(c: Case, codes: Iterable[str], header: list[int], table: Array, output: Tensor) -> None:
    """`header` is the method and its settings."""
    bits = np.array([int(bit) for code in codes for bit in code], np.uint8)
    # TFLite Micro reads whole words, and a little ahead.
    packed = np.append(np.packbits(bits), [0] * 8)
    method, *settings = header
    ancillary = bytes([method, 1, 0, 0, 1, *settings]).ljust(16, b"\0") + table.tobytes()
    inputs = [c.constant(packed, U8), c.constant(np.frombuffer(ancillary, np.uint8), U8)]
    c.op(c.name, inputs, None, output)


def size(tensor: Tensor) -> int:
    return int(np.prod(tensor.shape or []))


@cases("TFLM_DECODE", TYPES, count=3, tolerance=EXACT, oracle=tflite_micro)
def look_up(c: Case) -> None:
    (output, channels), width = weights(c), c.integer(1, 7)
    entries = c.integer(1, min(1 << width, 20))
    codes = (f"{c.integer(0, entries - 1):0{width}b}" for _ in range(size(output)))
    decode(c, codes, [LOOK_UP, width, entries], c.values([channels, entries]), output)


@cases("TFLM_DECODE", TYPES, count=3, tolerance=EXACT, oracle=tflite_micro)
def pruned(c: Case) -> None:
    output, _ = weights(c)
    codes = [c.choice("01") for _ in range(size(output))]
    decode(c, codes, [PRUNED], c.values([codes.count("1")]), output)


@cases("TFLM_DECODE", [I8, I16], oracle=tflite_micro)
def huffman(c: Case) -> None:
    wide = c.dtype == I16 or c.cycle([False, True])
    a, b, d, e, f = (int(value) for value in c.values([5]).view(f"u{c.values([]).itemsize}"))
    # Whether an entry is a symbol, its count of bits, and the symbol or the way to the next table.
    first = [(1, 1, a), (1, 1, a), (1, 2, b), (0, 1, 1)]
    second = [(1, 2, d), (1, 2, e), (1, 1, f), (1, 1, f)]
    shift, kind = (27, np.uint32) if wide else (11, np.uint16)
    entries = [(symbol << 4 | count) << shift | value for symbol, count, value in first + second]
    output, _ = weights(c)
    codes = (c.choice(["0", "10", "1100", "1101", "111"]) for _ in range(size(output)))
    decode(c, codes, [HUFFMAN, 0x10 | wide], np.array(entries, kind), output)


@cases("TFLM_DECODE", [I8], count=3)
def damaged(c: Case) -> None:
    header, count, mention = c.cycle(
        [
            ([LOOK_UP, 2, 4], 4, "no entry 3"),
            ([LOOK_UP, 1, 2], 999, "too short"),
            ([9], 4, "method 9"),
        ]
    )
    decode(c, ["11"] * 4, header, c.values([2]), c.result(shape=[count]))
    c.refused(mention)
