"""TensorFlow's ops that resize, crop, warp and recolour images."""

import math

import numpy as np

from ..case import ACCUMULATED, EXACT, Case
from ..dtypes import BF16, C64, C128, F16, F32, F64, FLOATS, I8, I32, I64, U8, U16
from ..flex import flex, flex_cases
from ..graph import Tensor

RESIZES = ["ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor"]
WARPS = ["ImageProjectiveTransformV2", "ImageProjectiveTransformV3"]


def images(c: Case, longest: int = 4) -> list[int]:
    channels = c.choice([1, 1, 2, 3, 3, 5, 9, 17] if c.dtype == F32 else [1, 3])
    longest = longest if channels < 5 else 2
    return [c.choice([1, 1, 2]), c.integer(1, longest), c.integer(1, longest), channels]


def sampling(c: Case) -> dict[str, bool]:
    modes: list[dict[str, bool]] = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    return c.cycle(modes) if c.dtype == F32 else c.choice(modes)


def scalar(c: Case, value: float) -> Tensor:
    return c.operand(np.array(value), F32)


def positive(c: Case, shape: list[int]) -> Tensor:
    """Terms that cannot cancel, so that a lone sum is still a measure of its own rounding."""
    return c.input(c.values(shape, F32, 0.25, 4), F32)


@flex_cases(RESIZES, [F32], count=6)
@flex_cases(RESIZES, [F16, BF16, F64, I8, I64, U8, U16], count=1)
def resizing(c: Case) -> None:
    size = c.ints([c.integer(1, 5), c.integer(1, 5)])
    flex(c, c.name, c.input(images(c)), size, **sampling(c))


@flex_cases("ResizeBilinear", [U8], count=2, tolerance=EXACT)
def flat_areas_stay_flat(c: Case) -> None:
    flex(c, c.name, c.input(np.full([1, 3, 2, 3], 255)), c.ints([7, 13]), **sampling(c))


@flex_cases("ResizeNearestNeighbor", [U8], count=1)
def long_rows(c: Case) -> None:
    flex(c, c.name, c.input([1, 2, 7, 1]), c.ints([3, 600]), **sampling(c))


@flex_cases(RESIZES, [F32], count=3)
def invalid_resizing(c: Case) -> None:
    shape, size, both, cause = c.cycle(
        [
            ([1, 2, 2, 1], [3, 0], False, "positive"),
            ([1, 0, 2, 1], [3, 3], False, "pixels"),
            ([1, 2, 2, 1], [3, 3], True, "exclude each other"),
        ]
    )
    sizes = c.ints(size, constant=True)
    flex(c, c.name, c.input(shape), sizes, align_corners=both, half_pixel_centers=both)
    c.refused(cause)


@flex_cases("ResizeBicubic", [F32], count=2, tolerance=ACCUMULATED)
def more_rows_than_lanes(c: Case) -> None:
    flex(c, c.name, c.input([2, 3, 7, c.cycle([3, 1])]), c.ints([11, c.cycle([6, 19])]))


@flex_cases(["ResizeBicubicGrad", "ResizeBilinearGrad"], [F32, F64], tolerance=ACCUMULATED)
@flex_cases("ResizeBilinearGrad", [F16, BF16], count=1)
def blending_gradients(c: Case) -> None:
    batch, _, _, channels = original = images(c)
    gradients = positive(c, [batch, c.integer(1, 5), c.integer(1, 5), channels])
    flex(c, c.name, gradients, c.input(np.zeros(original)), **sampling(c))


@flex_cases("ResizeBilinearGrad", [F64], count=1)
def gradient_of_one_row(c: Case) -> None:
    """TensorFlow aligns no corners here, which shows in how its products round."""
    flex(c, c.name, positive(c, [1, 5, 3, 3]), c.input(np.zeros([1, 1, 4, 3])), align_corners=True)


@flex_cases("ResizeNearestNeighborGrad", [F32], count=3)
@flex_cases("ResizeNearestNeighborGrad", [F16, BF16, F64, I8, I32, U8], count=1)
def nearest_gradients(c: Case) -> None:
    """Whole numbers, since TensorFlow rounds each partial sum to a narrow float."""
    values = c.values(images(c))
    values = values.astype(float).round() if c.dtype in (F16, BF16) else values
    flex(c, c.name, c.input(values), c.ints([c.integer(1, 4), c.integer(1, 4)]), **sampling(c))


@flex_cases("FusedResizeAndPadConv2D", [F32, F64], tolerance=ACCUMULATED)
@flex_cases("FusedResizeAndPadConv2D", [F16], count=1, tolerance=ACCUMULATED)
def resized_convolution(c: Case) -> None:
    """TensorFlow rounds each step to float16, so that type gets values that need no rounding."""
    is_half = c.dtype == F16
    margins = [[0, 0], *([c.integer(0, 2), c.integer(0, 2)] for _ in "hw"), [0, 0]]
    image = c.values([1, 2, 3, 2], I32 if is_half else None, -4, 4)
    size = [4, 6] if is_half else [c.integer(3, 5), c.integer(3, 5)]
    weights = c.values([2, 3, 2, 2], I32 if is_half else None, -2, 2)
    flex(
        c,
        c.name,
        c.input(image),
        c.ints(size),
        c.ints(margins),
        c.operand(weights),
        resize_align_corners=c.cycle([False, True]),
        mode=c.choice(["REFLECT", "SYMMETRIC"]),
        strides=[1, c.integer(1, 2), 2, 1],
        padding=c.choice(["SAME", "VALID"]),
    )


def boxes(c: Case, batch: int, count: int) -> tuple[Tensor, Tensor]:
    corners = c.values([count, 4], F32, -0.15, 1.15)
    corners[:1] = c.choice([[0, 0, 1, 1], [1, 1, 0, 0], [0.25, 0, 0.75, 0.5]])
    return c.input(corners, F32), c.input(c.values([count], I32, 0, batch - 1), I32)


@flex_cases("CropAndResize", [F32], count=6)
@flex_cases("CropAndResize", [F16, F64, I8, I64, U8], count=1)
def cropping(c: Case) -> None:
    shape = images(c)
    corners, owners = boxes(c, shape[0], 0 if c.number == 5 else c.integer(1, 3))
    size = c.ints([c.integer(1, 4), c.integer(1, 3)])
    method, fill = c.cycle(["bilinear", "nearest"]), c.choice([0.0, -7.5])
    flex(c, c.name, c.input(shape), corners, owners, size, method=method, extrapolation_value=fill)


@flex_cases("CropAndResize", [F32], count=1)
def invalid_boxes(c: Case) -> None:
    corners, owners = boxes(c, 2, 1)
    flex(c, c.name, c.input([2, 2, 2, 1]), corners, owners, c.ints([2, 2]))
    c.invoke({owners: [2]}, fails=True)
    c.invoke({owners: [-1]}, fails=True)
    c.fails_with({corners: [[0, 0, math.inf, 1]]})


@flex_cases("CropAndResizeGradImage", [F32, F64], count=3, tolerance=ACCUMULATED)
@flex_cases("CropAndResizeGradImage", [F16], count=1, tolerance=ACCUMULATED)
def image_gradients(c: Case) -> None:
    # TensorFlow rounds each partial sum to float16, so that type gets a crop of one pixel.
    shape, most = images(c), 1 if c.dtype == F16 else 3
    crops = [c.integer(1, most) for _ in range(3)]
    operands = positive(c, [*crops, shape[3]]), *boxes(c, shape[0], crops[0]), c.ints(shape)
    flex(c, c.name, *operands, T=c.dtype, method=c.cycle(["bilinear", "nearest"]))


@flex_cases("CropAndResizeGradBoxes", [F32], count=4, tolerance=ACCUMULATED)
@flex_cases("CropAndResizeGradBoxes", [F16, F64, I32, U8], count=1, tolerance=ACCUMULATED)
def box_gradients(c: Case) -> None:
    shape, count = images(c), c.integer(2, 3)
    gradients = c.input([count, c.integer(1, 3), c.integer(1, 3), shape[3]], F32)
    flex(c, c.name, gradients, c.input(shape), *boxes(c, shape[0], count))


@flex_cases("ExtractImagePatches", [F32], count=6, tolerance=EXACT)
@flex_cases("ExtractImagePatches", [BF16, F64, I8, U16, C64, C128], count=1, tolerance=EXACT)
def patches(c: Case) -> None:
    sizes, strides, rates = ([1, c.integer(1, n), c.integer(1, n), 1] for n in (3, 3, 2))
    padding = c.cycle(["SAME", "VALID"])
    least = [(sizes[i] - 1) * rates[i] + 1 if padding == "VALID" else 1 for i in (1, 2)]
    x = c.input([c.integer(1, 2), *(n + c.integer(0, 3) for n in least), c.integer(1, 2)])
    flex(c, c.name, x, ksizes=sizes, strides=strides, rates=rates, padding=padding)


@flex_cases("ExtractImagePatches", [F32], count=1)
def patches_across_channels(c: Case) -> None:
    ones, x = [1] * 4, c.input([1, 2, 2, 2])
    flex(c, c.name, x, ksizes=[1, 1, 1, 2], strides=ones, rates=ones, padding="SAME")
    c.refused("ksizes")


@flex_cases(WARPS[1], [F32], count=8)
@flex_cases(WARPS[1], [F16, BF16, F64, I32, I64, U8], count=2)
@flex_cases(WARPS[0], [F32, U8], count=2)
def warping(c: Case) -> None:
    shape = images(c)
    transforms = c.values([c.choice([1, shape[0]]), 8], F32, -1.5, 1.5)
    transforms[:, [2, 5]] *= c.choice([1, 8])
    # The last of these puts the second column at infinity.
    transforms[:, 6:] = c.choice([[0, 0], transforms[0, 6:] / 16, [-1, 0]])
    modes = ["CONSTANT", "NEAREST", "REFLECT", "WRAP"]
    flex(
        c,
        c.name,
        c.input(shape),
        c.input(transforms, F32),
        c.ints([c.integer(1, 4), c.integer(1, 5)]),
        *([scalar(c, c.real(0, 9))] if c.name.endswith("3") else []),
        interpolation=c.cycle(["BILINEAR", "NEAREST"]),
        fill_mode=modes[c.number // 2 % 4] if c.dtype == F32 else c.choice(modes),
    )


@flex_cases(WARPS[0], [U8], count=2)
def warping_long_rows(c: Case) -> None:
    shrink = c.input(np.array([[0.05, 0, 0, 0, 1, 0, 0, 0]]), F32)
    method = c.cycle(["BILINEAR", "NEAREST"])
    flex(c, c.name, c.input([1, 1, 6, 1]), shrink, c.ints([1, 140]), interpolation=method)


@flex_cases(WARPS[0], [F32], count=2)
def invalid_warping(c: Case) -> None:
    shape, method, cause = c.cycle([([2, 8], "NEAREST", "fit"), ([1, 8], "CUBIC", "CUBIC")])
    size = c.ints([2, 2], constant=True)
    flex(c, c.name, c.input([3, 2, 2, 1]), c.input(shape), size, interpolation=method)
    c.refused(cause)


def colours(c: Case, shape: list[int]) -> Tensor:
    """Some channels are equal, and some pixels are grey or black."""
    values = c.values([*shape, 3], None, *c.choice([(0, 1), (0, 1), (-0.25, 1.25)]))
    values[c.rng.random(values.shape) < 0.3] = c.choice([0, 0.5, 1])
    return c.input(values)


@flex_cases(["HSVToRGB", "RGBToHSV"], FLOATS, count=2)
def colour_spaces(c: Case) -> None:
    flex(c, c.name, colours(c, c.cycle([[19], c.shape((0, 3), most=6, empty=0.2)])))


@flex_cases(["AdjustHue", "AdjustSaturation"], [F32], count=5)
def adjusting(c: Case) -> None:
    amount = c.cycle([c.real(0, 1), c.real(-1, 0), c.real(1, 5), c.real(-5, -1), 0])
    flex(c, c.name, colours(c, [c.integer(1, 3), 7]), scalar(c, amount))


@flex_cases(["AdjustHue", "RGBToHSV"], [F32], count=1)
def four_channels(c: Case) -> None:
    flex(c, c.name, c.input([1, 1, 4]), *([scalar(c, 0)] if "Hue" in c.name else []))
    c.refused("3 channels")


@flex_cases("AdjustContrastv2", [F32], count=5, tolerance=ACCUMULATED)
def contrast(c: Case) -> None:
    shape = c.cycle([[5, 7, 3], c.shape((3, 5)), c.shape(4), [2, 9, 5, 1], [0, 2, 2, 3]])
    flex(c, c.name, positive(c, shape), scalar(c, c.real(-1, 3)))
