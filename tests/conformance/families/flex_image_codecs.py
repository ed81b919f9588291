"""TensorFlow's ops that decode and encode pictures.

Decoders of JPEG round in their own ways, and no two encoders write the same bytes. Those cases
check in their own graph that pixels are near what they should be.
"""

import struct
import zlib
from typing import Any

import numpy as np
import tensorflow as tf

from ..case import EXACT, Case
from ..dtypes import BOOL, F32, I32, STRING, U8, U16, Array
from ..flex import WORKER, flex, flex_cases, tensorflow_lite
from ..graph import Options, Tensor

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
PNG_KINDS = [
    *((colour, depth) for colour in (GREY, RGB, GREY_ALPHA, RGBA) for depth in (8, 16)),
    *((colour, depth) for colour in (GREY, PALETTE) for depth in (1, 4)),
    (PALETTE, 8),
]
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def png(c: Case, colour: int, depth: int) -> bytes:
    samples = {RGB: 3, GREY_ALPHA: 2, RGBA: 4}.get(colour, 1)
    levels = min(1 << depth, 5) if colour == PALETTE else 1 << depth
    pixels = c.rng.integers(0, levels, [c.integer(1, 4), c.integer(1, 5), samples]).astype(">u2")
    is_interlaced = c.chance(0.3)
    parts = [pixels[y::dy, x::dx] for y, x, dy, dx in ADAM7] if is_interlaced else [pixels]
    rows = [row.copy().view(np.uint8) for part in parts for row in part if row.size]
    bits = [np.unpackbits(row).reshape(-1, 16)[:, -depth:] for row in rows]
    header = struct.pack(">IIBBxxB", *pixels.shape[1::-1], depth, colour, is_interlaced)
    chunks = {b"IHDR": header}
    if colour == PALETTE:
        chunks[b"PLTE"] = c.rng.bytes(3 * levels)
    # Below 8 bits, TensorFlow makes up an alpha that is not opaque unless the file has its own.
    if colour in (GREY, RGB, PALETTE) and (depth < 8 or c.chance(0.3)):
        chunks[b"tRNS"] = c.rng.bytes(2) if colour == PALETTE else pixels[0, 0].tobytes()
    chunks[b"IDAT"] = zlib.compress(b"".join(b"\0" + np.packbits(row).tobytes() for row in bits))
    chunks[b"IEND"] = b""
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )


def gif(c: Case, frames: int) -> bytes:
    """Clearing the dictionary before each pixel keeps every code 3 bits long."""
    height, width = c.integer(2, 6), c.integer(2, 4)
    file = b"GIF89a" + struct.pack("<HHBxx", width, height, 0x81) + c.rng.bytes(12)
    for frame in range(frames):
        top, left = (c.integer(0, 1), c.integer(0, 1)) if frame else (0, 0)
        size = (width - left, height - top)
        has_palette, is_interlaced = c.chance(), c.chance()
        file += struct.pack("<3sBxxBx", b"\x21\xf9\x04", c.chance(), c.integer(0, 3))
        file += struct.pack(
            "<c4HB", b",", left, top, *size, has_palette * 0x81 | is_interlaced << 6
        )
        codes = [code for _ in range(size[0] * size[1]) for code in (4, c.integer(0, 3))] + [5]
        number = sum(code << 3 * position for position, code in enumerate(codes))
        data = number.to_bytes(-(-3 * len(codes) // 8), "little")
        file += c.rng.bytes(12 * has_palette) + bytes([2, len(data)]) + data + b"\0"
    return file + b";"


def bmp(c: Case, channels: int, direction: int = 1) -> bytes:
    height, width = c.integer(1, 3), c.integer(1, 5)
    data = c.rng.bytes(height * -(-width * channels // 4) * 4)
    sizes = (54 + len(data), 54, 40, width, direction * height, 1, 8 * channels)
    return struct.pack("<2sI4xIIiiHH24x", b"BM", *sizes) + data


def smooth(c: Case, channels: int) -> Array:
    """Gentle slopes in each channel, which JPEG keeps well."""
    y, x = np.ogrid[: c.integer(9, 17), : c.integer(9, 19)]
    planes = [c.real(70, 180) + c.real(-1.5, 1.5) * y + c.real(-1.5, 1.5) * x for _ in range(3)]
    return np.stack(planes[:channels], -1).astype(np.uint8)


def call(op: str, arguments: dict[str, Any]) -> Any:
    return getattr(tf.raw_ops, op)(**arguments).numpy()


def ask(op: str, **arguments: Any) -> Any:
    """Runs an op in the worker, since a process that has run one cannot fork safely."""
    return WORKER.pool.submit(call, op, arguments).result()


def contents(c: Case, file: bytes) -> Tensor:
    return c.input(np.array(file, object), STRING)


def expect_near(c: Case, pixels: Tensor, wanted: Array, most: int) -> None:
    """Outputs the shape of `pixels`, and whether each is within `most` of what is wanted."""
    found = c.op("CAST", [pixels], None, c.result(F32))
    wanted_floats = c.op("CAST", [c.constant(wanted, U8)], None, c.result(F32))
    distance = c.op("ABS", [c.op("SUB", [found, wanted_floats], Options("Sub"))])
    c.op("LESS_EQUAL", [distance, c.constant(np.array(most), F32)], None, c.result(BOOL))
    c.op("SHAPE", [found], Options("Shape", out_type=I32.code), c.result(I32))


@flex_cases("DecodePng", [U8, U16], count=len(PNG_KINDS))
def pngs(c: Case) -> None:
    file = contents(c, png(c, *c.cycle(PNG_KINDS)))
    for channels in (0, 1, 3, 4):
        flex(c, c.name, file, channels=channels, dtype=c.dtype)


@flex_cases("DecodeGif", [U8], count=5)
def gifs(c: Case) -> None:
    flex(c, c.name, contents(c, png(c, RGBA, 8) if c.number == 4 else gif(c, c.cycle([1, 3]))))


@flex_cases("DecodeBmp", [U8], count=3)
def bmps(c: Case) -> None:
    file = contents(c, bmp(c, c.cycle([1, 3, 4]), c.cycle([1, -1])))
    for channels in (0, 3, 4):
        flex(c, c.name, file, channels=channels)


@flex_cases("DecodeImage", [U8, U16, F32], count=6, tolerance=EXACT)
def any_format(c: Case) -> None:
    flat = ask("EncodeJpeg", image=np.full([3, 9, 1], c.integer(0, 255), np.uint8), quality=100)
    files = [png(c, RGB, 8), png(c, GREY_ALPHA, 16), gif(c, 2), gif(c, 2), bmp(c, 3), flat]
    file, channels = contents(c, c.cycle(files)), c.choice([0, 3])
    flex(c, c.name, file, channels=channels, dtype=c.dtype, expand_animations=c.number != 3)


@flex_cases(["DecodeImage", "DecodeJpeg", "DecodePng", "DecodeBmp", "DecodeGif"], [U8], count=1)
def damaged_files(c: Case) -> None:
    grey = ask("EncodeJpeg", image=c.values([16, 8, 1]), quality=30, optimize_size=True)
    files = [bmp(c, 3)] if "Bmp" in c.name else [gif(c, 1), png(c, RGB, 8), grey]
    file = contents(c, files[0])
    flex(c, c.name, file)
    misfits = {"FlexDecodeBmp": [grey], "FlexDecodePng": [gif(c, 2), bmp(c, 3)]}.get(c.name, [])
    cut = [whole[:-20] if whole[0] == 0x89 else whole[:-6] for whole in files]
    for damaged in (b"", b"no picture", *cut, *misfits):
        c.invoke({file: np.array(damaged, object)}, fails=True)
    c.invoke()


@flex_cases(["DecodeJpeg", "DecodeAndCropJpeg"], [U8], count=8, oracle=tensorflow_lite)
def jpegs(c: Case) -> None:
    file = ask(
        "EncodeJpeg",
        image=smooth(c, c.choice([1, 3, 3])),
        quality=c.integer(70, 90),
        progressive=c.chance(0.3),
        chroma_downsampling=c.chance(),
        optimize_size=True,
    )
    attributes = {
        "ratio": c.cycle([1, 1, 2, 4, 1, 8]),
        "channels": c.choice([0, 1, 3]),
        "dct_method": c.choice(["", "INTEGER_ACCURATE"]),
    }
    wanted, operands = ask("DecodeJpeg", contents=file, **attributes), [contents(c, file)]
    if "Crop" in c.name:
        top, left = (c.integer(0, size - 1) for size in wanted.shape[:2])
        wanted = wanted[top : top + c.integer(1, 9), left : left + c.integer(1, 9)]
        operands.append(c.ints([top, left, *wanted.shape[:2]]))
    most = 0 if attributes["dct_method"] else 6
    expect_near(c, flex(c, c.name, *operands, **attributes)[0], wanted, most)
    if "Crop" in c.name:
        # At the edges of a window, TensorFlow's colours differ from those of its whole picture.
        c.invoke(expected=[np.full(wanted.shape, True), wanted.shape])


@flex_cases("DecodeAndCropJpeg", [U8], count=4, oracle=tensorflow_lite)
def bands_of_tall_jpegs(c: Case) -> None:
    image = np.tile(smooth(c, 3)[:7, :8], [12, 1, 1])
    file = ask("EncodeJpeg", image=image, quality=70, progressive=c.number % 4 == 3)
    top, rows = c.cycle([(0, 16), (17, 40), (47, 37), (31, 2)])
    exact = {"channels": 3, "dct_method": "INTEGER_ACCURATE"}
    wanted = ask("DecodeJpeg", contents=file, **exact)[top : top + rows, 1:4]
    pixels = flex(c, c.name, contents(c, file), c.ints([top, 1, rows, 3]), **exact)[0]
    expect_near(c, pixels, wanted, 0)
    c.invoke(expected=[np.full(wanted.shape, True), wanted.shape])


@flex_cases("DecodeAndCropJpeg", [U8], count=1)
def windows_outside(c: Case) -> None:
    file = contents(c, ask("EncodeJpeg", image=np.full([4, 6, 1], 128, np.uint8)))
    window = c.ints([1, 2, 3, 4], constant=False)
    flex(c, c.name, file, window)
    for outside in ([2, 2, 3, 4], [1, -1, 3, 4], [1, 2, 0, 4], [0, 2**31 - 1, 1, 2**31 - 1]):
        c.invoke({window: outside}, fails=True)
    c.invoke()


@flex_cases("DecodeJpeg", [U8], count=2, oracle=tensorflow_lite)
def truncated_on_request(c: Case) -> None:
    """The file ends near the bottom, and the rows at the top must be whole."""
    image = np.tile(smooth(c, 1)[:8, :8], [8, 1, 1])
    file = ask("EncodeJpeg", image=image, quality=90)
    option = {"acceptable_fraction": 0.25} if c.number % 2 else {"try_recover_truncated": True}
    pixels = flex(c, c.name, contents(c, file[:-4]), **option)[0]
    part = c.ints([0, 0, 0], constant=True), c.ints([16, 8, 1], constant=True)
    expect_near(c, c.op("SLICE", [pixels, *part]), image[:16], 6)


@flex_cases(["EncodeJpeg", "EncodeJpegVariableQuality"], [U8], count=4, oracle=tensorflow_lite)
def jpeg_round_trip(c: Case) -> None:
    image, quality = smooth(c, c.cycle([1, 3])), c.integer(92, 100)
    if "Variable" in c.name:
        [file] = flex(c, c.name, c.input(image), c.ints(quality))
    else:
        [file] = flex(
            c,
            c.name,
            c.input(image),
            format=c.choice(["", c.cycle(["grayscale", "rgb"])]),
            quality=quality,
            progressive=c.chance(),
            optimize_size=c.chance(),
            chroma_downsampling=c.chance(),
            density_unit=c.choice(["in", "cm"]),
            xmp_metadata=c.choice(["", "<x/>"]),
        )
    expect_near(c, flex(c, "DecodeJpeg", file)[0], image, 10)


@flex_cases("EncodeJpegVariableQuality", [U8], count=1)
def invalid_encoding(c: Case) -> None:
    image, quality = c.input(np.full([2, 2, 1], 128)), c.ints(0, constant=False)
    flex(c, "DecodeJpeg", *flex(c, c.name, image, quality))
    c.invoke({image: c.values([2, 2, 4])}, fails=True)
    c.invoke({image: c.values([0, 2, 3])}, fails=True)
    c.fails_with({quality: 101})


@flex_cases("EncodePng", [U8, U16], count=4)
def png_round_trip(c: Case) -> None:
    image = c.input([c.integer(1, 4), c.integer(1, 4), c.cycle([1, 2, 3, 4])])
    [file] = flex(c, c.name, image, compression=c.choice([-1, 0, 1, 9]))
    flex(c, "DecodePng", file, dtype=c.dtype)


@flex_cases("EncodePng", [U8], count=1, oracle=tensorflow_lite)
def png_batches(c: Case) -> None:
    [files] = flex(c, c.name, c.input([3, 2, 2, 3]))
    flex(c, "DecodePng", c.op("GATHER", [files, c.ints(2, constant=True)], Options("Gather")))
