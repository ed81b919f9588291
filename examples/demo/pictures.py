"""Draws the demo's pictures: one coloured shape on a cluttered background."""

import colorsys
import math
import random

from PIL import Image, ImageDraw

SHAPES = ["circle", "cross", "heart", "square", "star", "triangle"]

Point = tuple[float, float]


def ring(radii: list[float]) -> list[Point]:
    """Points at even angles around the origin."""
    step = math.tau / len(radii)
    return [(r * math.sin(i * step), -r * math.cos(i * step)) for i, r in enumerate(radii)]


def heart() -> list[Point]:
    angles = [math.tau * i / 32 for i in range(32)]
    heights = [13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) for t in angles]
    return [(math.sin(t) ** 3, -(y + 2) / 16) for t, y in zip(angles, heights, strict=True)]


def cross() -> list[Point]:
    corner = [(0.3, -1.0), (0.3, -0.3), (1.0, -0.3)]
    half = corner + [(-y, x) for x, y in corner]
    return half + [(-x, -y) for x, y in half]


OUTLINES = {
    "circle": ring([0.9] * 32),
    "cross": cross(),
    "heart": heart(),
    "square": ring([1.05] * 4),
    "star": ring([1.1, 0.45] * 5),
    "triangle": ring([1.1] * 3),
}


def colour(rng: random.Random, saturation: Point, value: Point) -> tuple[int, ...]:
    channels = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
    return tuple(round(255 * channel) for channel in channels)


def draw(shape: str, side: int, rng: random.Random) -> Image.Image:
    """A square picture of the shape, at any angle and in any strong colour."""
    size = 2 * side
    picture = Image.new("RGB", (size, size), colour(rng, (0, 0.25), (0.1, 1)))
    pen = ImageDraw.Draw(picture)
    for _ in range(rng.randrange(10)):
        ends = [rng.uniform(0, size) for _ in range(4)]
        pen.line(ends, colour(rng, (0, 0.35), (0.1, 1)), round(size * rng.uniform(0.01, 0.06)))
    radius = size * rng.uniform(0.24, 0.42)
    left, top = (rng.uniform(radius, size - radius) for _ in range(2))
    angle = rng.uniform(0, math.tau)
    cos, sin = radius * math.cos(angle), radius * math.sin(angle)
    points = [(left + x * cos - y * sin, top + x * sin + y * cos) for x, y in OUTLINES[shape]]
    pen.polygon(points, colour(rng, (0.65, 1), (0.6, 1)))
    for _ in range(rng.randrange(6)):
        speck = (rng.uniform(0, size), rng.uniform(0, size))
        pen.circle(speck, size * rng.uniform(0.01, 0.03), colour(rng, (0, 1), (0.1, 1)))
    return picture.reduce(2)
