"""TensorFlow's ops that choose boxes in images."""

from typing import Any

import numpy as np

from ..case import EXACT, Case
from ..dtypes import F16, F32, I8, I16, I32, I64, U8, Array, DType
from ..flex import flex, flex_cases
from ..graph import Tensor

NMS = "NonMaxSuppression"


def corners(c: Case, shape: list[int]) -> Array:
    """Boxes on a coarse grid, so that some are empty, flipped, or overlap by just the threshold."""
    return c.rng.integers(-1, 6, [*shape, 4]) / 4


def scalar(c: Case, value: float, dtype: DType | None = None) -> Tensor:
    return c.operand(np.array(value), dtype)


@flex_cases(NMS, [F32], count=4)
@flex_cases([f"{NMS}V{n}" for n in (2, 3, 4, 5)], [F32, F16], count=4)
def suppressing(c: Case) -> None:
    version = int(c.name[-1]) if c.name[-1].isdigit() else 1
    count, threshold = 0 if c.number == 3 else c.integer(4, 12), c.choice([0, 0.25, 0.5, 1])
    is_padded = version >= 4 and c.number % 2 == 1
    most = c.choice([3, 14] if is_padded else [0, 3, 14, 2**31 - 1])
    # TensorFlow rounds each decayed score to float16, which can change their order.
    sigma = c.cycle([0.5, 0.25, 0]) if c.dtype == F32 else 0
    settings = [threshold, c.choice([-9, 0, 0.25]), sigma][: [0, 1, 2, 2, 3][version - 1]]
    scores = c.input(c.rng.integers(0, 9, count) / 8)
    attributes = {1: {"iou_threshold": float(threshold)}, 2: {}, 3: {}}.get(
        version, {"pad_to_max_output_size": is_padded}
    )
    boxes, scalars = c.input(corners(c, [count])), [scalar(c, value) for value in settings]
    flex(c, c.name, boxes, scores, c.ints(most), *scalars, **attributes)
    c.invoke()
    c.invoke({scores: c.values([count], None, 0, 1)})


@flex_cases(f"{NMS}V5", [F32], count=1)
def invalid_settings(c: Case) -> None:
    threshold, floor, sigma = (c.input(np.array(value)) for value in (0.5, 0, 0))
    most = c.ints(2, constant=False)
    flex(c, c.name, c.input(corners(c, [3])), c.input([3]), most, threshold, floor, sigma)
    c.invoke({threshold: 1.5}, fails=True)
    c.invoke({most: -1}, fails=True)
    c.fails_with({sigma: -1})


@flex_cases(f"{NMS}WithOverlaps", [F32], count=5)
def given_overlaps(c: Case) -> None:
    count = c.cycle([5, 7, 1, 0, 6])
    settings = c.ints(c.integer(1, 8)), scalar(c, c.real(0, 4)), scalar(c, c.real(-4, 0))
    flex(c, c.name, c.input([count, count]), c.input([count]), *settings)


@flex_cases(f"Combined{NMS}", [F32], count=8, tolerance=EXACT)
def combined(c: Case) -> None:
    """The scores all differ, since TensorFlow leaves the order of equal ones open."""
    batch, count, classes = c.integer(1, 2), c.integer(1, 7), c.integer(1, 3)
    scores = c.rng.permutation(batch * count * classes).reshape(batch, count, classes) / 64
    flex(
        c,
        c.name,
        c.input(corners(c, [batch, count, c.cycle([1, classes])])),
        c.input(scores),
        c.ints(c.integer(1, 4)),
        c.ints(c.integer(1, 8)),
        scalar(c, c.choice([0, 0.25, 0.5])),
        scalar(c, c.choice([-1, 0.0625])),
        pad_per_class=c.chance(),
        clip_boxes=c.chance(),
    )


@flex_cases(f"Combined{NMS}", [F32], count=2)
def invalid_combining(c: Case) -> None:
    variants, most, cause = c.cycle([(2, 1, "shape"), (1, 0, "positive")])
    limits = [c.ints(most, constant=True)] * 2
    boxes, scores = c.input([1, 2, variants, 4]), c.input([1, 2, 3])
    flex(c, c.name, boxes, scores, *limits, scalar(c, 0.5), scalar(c, 0))
    c.refused(cause)


DISTORT = "SampleDistortedBoundingBox"


@flex_cases([DISTORT, f"{DISTORT}V2", f"Stateless{DISTORT}"], [I32], count=4, tolerance=EXACT)
@flex_cases(f"{DISTORT}V2", [I8, I16, I64, U8], count=1, tolerance=EXACT)
def distorting(c: Case) -> None:
    longest = min(c.dtype.limits[1], c.choice([9, 700]))
    size = c.ints([c.integer(1, longest), c.integer(1, longest), 3], c.dtype)
    edges = np.sort(c.values([1, c.cycle([1, 3, 0]), 2, 2], F32, 0, 1), axis=2)
    operands, coverage = [size, c.input(edges.reshape(1, -1, 4), F32)], c.choice([0.0, 0.1, 0.9])
    attributes: dict[str, Any] = {
        "aspect_ratio_range": [c.real(0.3, 1), c.real(1, 3)],
        "area_range": [c.real(0.01, 0.5), c.choice([c.real(0.5, 1), 1.0])],
        "max_attempts": c.choice([1, 5, 100]),
        "use_image_if_no_bounding_boxes": edges.size == 0,
    }
    if c.name == f"Flex{DISTORT}":
        attributes["min_object_covered"] = coverage
    else:
        operands.append(scalar(c, coverage, F32))
    if "Stateless" in c.name:
        operands.append(c.input([2], c.choice([I32, I64])))
    else:
        attributes |= {"seed": c.integer(1, 99), "seed2": c.integer(0, 99)}
    flex(c, c.name, *operands, **attributes)
    c.invoke()
    c.invoke()


@flex_cases(f"Stateless{DISTORT}", [I32], count=1)
def invalid_objects(c: Case) -> None:
    boxes = c.input(np.array([[[0, 0, 0.5, 0.5]]]), F32)
    flex(c, c.name, c.ints([9, 9, 3]), boxes, scalar(c, 0.5, F32), c.ints([1, 2]))
    c.invoke({boxes: np.zeros([1, 0, 4])}, fails=True)
    c.fails_with({boxes: [[[0, 0, 1.5, 1]]]})
