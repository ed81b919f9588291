"""Resizing images."""

import numpy as np

from ..case import EXACT, Case, cases
from ..dtypes import BF16, BOOL, F8E4M3, F8E5M2, F16, F32, I32, QI8, QU8, QUANTIZED, U16, U32, Array
from ..graph import Options

TABLES = {"RESIZE_BILINEAR": "ResizeBilinear", "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor"}


def options(c: Case, align_corners: int, half_pixel_centers: int) -> Options:
    return Options(
        TABLES[c.name], align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


def of_one_sign(c: Case, values: Array) -> Array:
    """Where floats of both signs cancel, the order of the products shows in the leading digits."""
    return np.abs(values) * c.cycle([1, -1]) if c.dtype == F32 else values


@cases("RESIZE_NEAREST_NEIGHBOR", [F16, BF16, F8E4M3, F8E5M2, I32, U16, U32, BOOL], count=1)
@cases(list(TABLES), [F32, *QUANTIZED], count=9)
def resizing(c: Case) -> None:
    image = [c.integer(1, 6), c.integer(1, 6)]
    size = image if c.number == 8 else [c.integer(1, 9), c.integer(1, 9)]
    x = c.input([c.choice([1, 1, 2]), *image, c.choice([1, 1, 2, 3, 9])])
    x.values = of_one_sign(c, x.values)
    modes = [(0, 0), (0, 1), (1, 0), (c.name != "RESIZE_BILINEAR", 1)]
    c.tolerance = EXACT if c.name != "RESIZE_BILINEAR" else c.tolerance
    c.op(c.name, [x, c.ints(size)], options(c, *c.cycle(modes)))


@cases("RESIZE_BILINEAR", [QU8], count=6)
def by_powers_of_two(c: Case) -> None:
    """Float weights are exact here, so uint8 takes the integer kernel."""
    image, factor = [c.integer(2, 3), c.integer(2, 3)], c.choice([2, 4, 8])
    align_corners, half_pixel_centers = c.cycle([(0, 0), (0, 1), (1, 0)])
    size = [(length - align_corners) * factor + align_corners for length in image]
    c.op(
        c.name,
        [c.input([1, *image, 1]), c.ints(size)],
        options(c, align_corners, half_pixel_centers),
    )


@cases("RESIZE_BILINEAR", [QI8], count=1)
def drift_past_the_edge(c: Case) -> None:
    """LiteRT's fixed-point step is rounded up here, until it reads past the input."""
    c.op(c.name, [c.input(np.full([1, 1, 1, 1], 77)), c.ints([1, 600])], options(c, 0, 0))
    c.invoke(expected=[np.full([1, 1, 600, 1], 77)])


@cases(list(TABLES), [F32], count=2)
def no_images(c: Case) -> None:
    c.op(c.name, [c.input(c.cycle([[0, 2, 2, 1], [1, 2, 2, 0]])), c.ints([3, 3])], options(c, 0, 0))


@cases(list(TABLES), [F32], count=1)
def size_changes_between_invokes(c: Case) -> None:
    size = c.ints([3, 2], constant=False)
    c.op(c.name, [c.input(of_one_sign(c, c.values([1, 2, 2, 1]))), size], options(c, 0, 1))
    c.invoke({size: [1, 5]})
    c.fails_with({size: [-1, 5]})


@cases(list(TABLES), [F32], count=3)
def invalid_resizing(c: Case) -> None:
    shape, size, cause = c.cycle(
        [
            ([2, 2, 1], [3, 3], "4 axes"),
            ([1, 2, 2, 1], [3], "height"),
            ([1, 0, 2, 1], [3, 3], "pixels"),
        ]
    )
    c.op(c.name, [c.input(shape), c.ints(size, constant=True)], options(c, 0, 0))
    c.refused(cause)


@cases("RESIZE_BILINEAR", [F32], count=1)
def contrary_options(c: Case) -> None:
    c.op(c.name, [c.input([1, 2, 2, 1]), c.ints([3, 3], constant=True)], options(c, 1, 1))
    c.refused("exclude each other")
