"""Writes one picture in many forms, and what Pillow sees in each. Needs numpy and Pillow.

seen.png has those views one below another, upright and over white, in the order of seen.txt.
"""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

FOLDER = Path(__file__).parent
WIDTH, HEIGHT = 24, 16
ORIENTATION = 0x0112

y, x = np.mgrid[:HEIGHT, :WIDTH]
rgba = np.dstack([20 + 9 * x, 240 - 13 * y, 40 + 4 * x + 6 * y, 255 - 11 * x]).astype(np.uint8)
clear = Image.fromarray(rgba)
colour = clear.convert("RGB")
names: list[str] = []


def save(name: str, picture: Image.Image, **options: Any) -> None:
    picture.save(FOLDER / name, **options)
    names.append(name)


def save_png(name: str, depth: int, kind: int, passes: list[Any]) -> None:
    """Pillow writes neither 16-bit colour nor interlaced files."""
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, depth, kind, 0, 0, len(passes) > 1)
    rows = b"".join(b"\0" + row.tobytes() for rows in passes for row in rows)
    file = b"\x89PNG\r\n\x1a\n"
    for chunk in [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]:
        file += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (FOLDER / name).write_bytes(file)
    names.append(name)


def seen(name: str) -> Image.Image:
    picture = ImageOps.exif_transpose(Image.open(FOLDER / name))
    if picture.mode == "I;16":
        # Pillow's own conversion clips, where a viewer scales.
        picture = Image.fromarray(np.round(np.asarray(picture) / 257).astype(np.uint8))
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


for suffix in ["png", "bmp", "jpg"]:
    save(f"colour.{suffix}", colour)
    save(f"grey.{suffix}", colour.convert("L"))
for suffix in ["png", "bmp"]:
    save(f"palette.{suffix}", colour.quantize(13))
    save(f"one_bit.{suffix}", colour.convert("1"))
save("clear.png", clear)
save("clear_grey.png", clear.convert("LA"))
save("clear_palette.png", clear.quantize(13))
save("clear_colour_key.png", colour, transparency=colour.getpixel((0, 0)))
save("grey_16.png", Image.fromarray((2000 * x + 1001 * y).astype(np.uint16)))
save_png("clear_16.png", 16, 6, [(rgba.astype(np.uint16) * 257).astype(">u2")])
ADAM7 = [
    (0, 8, 0, 8),
    (0, 8, 4, 8),
    (4, 8, 0, 4),
    (0, 4, 2, 4),
    (2, 4, 0, 2),
    (0, 2, 1, 2),
    (1, 2, 0, 1),
]
save_png("interlaced.png", 8, 2, [rgba[a::b, c::d, :3] for a, b, c, d in ADAM7])
save("progressive.jpg", colour, progressive=True)
save("progressive_grey.jpg", colour.convert("L"), progressive=True)
save("half_chroma.jpg", colour, subsampling="4:2:2", optimize=True)
save("rgb.jpg", colour, keep_rgb=True)
inks = Image.frombytes("CMYK", clear.size, (255 - rgba).tobytes())
save("cmyk.jpg", inks)
save("progressive_cmyk.jpg", inks, progressive=True)
# The last byte of Adobe's marker says that the first three channels are luma and chroma.
marked = bytearray((FOLDER / "cmyk.jpg").read_bytes())
marked[marked.index(b"Adobe") + 11] = 2
(FOLDER / "ycck.jpg").write_bytes(marked)
names.append("ycck.jpg")
for turn in range(2, 9):
    exif = Image.Exif()
    exif[ORIENTATION] = turn
    stored = colour.transpose(Image.Transpose.TRANSPOSE) if turn > 4 else colour
    save(f"turned_{turn}.jpg", stored, exif=exif, optimize=True)
save("turned_8.png", stored, exif=exif)

Image.fromarray(np.vstack([np.asarray(seen(name)) for name in names])).save(FOLDER / "seen.png")
(FOLDER / "seen.txt").write_text("\n".join(names) + "\n")
