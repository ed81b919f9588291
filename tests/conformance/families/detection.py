"""Non-maximum suppression and the post-processing of single-shot detectors."""

import copy
import math
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from ..case import Case, cases
from ..draw import Quant
from ..dtypes import F32, I32, QI8, QU8, Array
from ..graph import Tensor
from ..oracles import isolated, run_litert
from ..serialize import serialize, tensors_of

SUPPRESSIONS = ["NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"]
DETECTION = "TFLite_Detection_PostProcess"


def suppress(c: Case, boxes: Array, scores: Array, most: int, *settings: float) -> list[Tensor]:
    """`settings` are the overlap threshold, the score threshold and sigma."""
    soft = c.name.endswith("5")
    inputs = [c.input(boxes), c.input(scores), c.ints(most)]
    inputs += [c.operand(np.array(value)) for value in settings[: 2 + soft]]
    c.op(c.name, inputs, None, [c.result(I32), *[c.result()] * soft, c.result(I32)])
    return inputs


def apart(count: int) -> Array:
    """Boxes that do not overlap."""
    return np.array([[0, i, 1, i + 1] for i in range(count)], np.float32)


def expect(c: Case, indices: list[int], scores: list[float], count: int) -> None:
    c.invoke(expected=[indices, scores, count] if c.name.endswith("5") else [indices, count])


@cases(SUPPRESSIONS, [F32], count=16)
def suppression(c: Case) -> None:
    count = c.choice([0, 1, 5, 20, 20, 40, 40])
    # On a grid, some overlaps equal the threshold. Corners come in any order.
    starts = c.rng.integers(0, 4, (count, 2))
    boxes = np.hstack([starts, starts + c.rng.choice([-2, 1, 2, 3, 4], (count, 2))])
    scores = c.rng.permutation(count) / 41 - 0.1
    overlap, floor = c.choice([0.0, 0.25, 0.5, 0.5, 1.0]), c.choice([-math.inf, 0.0, 0.3])
    suppress(c, boxes, scores, c.choice([0, 3, 10, 50]), overlap, floor, c.cycle([0, 0.3, 1]))


@cases(SUPPRESSIONS, [F32], count=1)
def ties(c: Case) -> None:
    suppress(c, apart(6), np.ones(6), 6, 0.5, 0, 0)
    # LiteRT's order is whatever its C++ library's heap gives. This is TensorFlow's.
    expect(c, list(range(6)), [1.0] * 6, 6)


@cases(SUPPRESSIONS, [F32], count=1)
def empty_box(c: Case) -> None:
    suppress(c, np.array([[0, 0, 0, 1], [0, 0, 1, 1]]), np.array([2, 1]), 2, 0.5, 0, 0)
    # LiteRT gives box 0 twice.
    expect(c, [0, 1], [2, 1], 2)


@cases("NON_MAX_SUPPRESSION_V5", [F32], count=1)
def negative_sigma(c: Case) -> None:
    sigma = c.input(np.array(0.5))
    settings = [c.ints(2), c.constant(np.array(0.5)), c.constant(np.array(0)), sigma]
    inputs = [c.input(apart(2)), c.input(np.array([1, 2])), *settings]
    c.op(c.name, inputs, None, [c.result(I32), c.result(), c.result(I32)])
    c.fails_with({sigma: -1})


@cases(SUPPRESSIONS, [F32], count=1)
def too_few_scores(c: Case) -> None:
    suppress(c, apart(3), np.ones(2), 2, 0.5, 0, 0)
    c.refused("expected shape")


def detector(c: Case, **changes: Any) -> None:
    count, classes = c.choice([1, 7, 30, 30]), c.choice([1, 3, 5, 19])
    options = {
        "max_detections": c.choice([1, 4, 12]),
        "max_classes_per_detection": 1,
        "nms_iou_threshold": c.choice([0.2, 0.5, 1.0]),
        "nms_score_threshold": c.choice([0.0, 0.5, 0.875]),
        "num_classes": classes,
        "y_scale": 10.0,
        "x_scale": 8.0,
        "h_scale": 5.0,
        "w_scale": 4,
    }
    columns = classes + c.integer(0, 1)
    # Few levels make ties, which LiteRT breaks in a fixed way only for the best class of a box.
    scores = c.rng.integers(0, 9, (1, count, columns)) / 8
    if c.cycle([False, True, False]):
        options |= {"use_regular_nms": True}
        options |= {"detections_per_class": c.integer(1, 5)} if c.chance(0.7) else {}
    elif c.cycle([False, False, True]):
        options["max_classes_per_detection"] = c.integer(2, 4)
        scores = np.array([[c.rng.permutation(32)[:columns] for _ in range(count)]]) / 32

    def operand(values: Array, scale: float, zero_point: int, *, constant: bool) -> Tensor:
        if not c.dtype.quantized:
            return c.operand(values, constant=constant)
        quant = Quant(scale, zero_point + c.dtype.limits[0])
        steps = np.round(values / scale) + quant.zero_point
        return c.operand(steps, quant=quant, constant=constant)

    inputs = [
        operand(c.values([1, count, c.choice([4, 4, 6])], F32), 0.05, 120, constant=False),
        operand(scores, 1 / 128, 3, constant=False),
        operand(c.values([count, 4], F32, 0.2, 0.8), 0.004, 10, constant=True),
    ]
    c.op(c.name, inputs, options | changes, [c.result(F32) for _ in range(4)])


def as_uint8(case: Case) -> Case:
    """A case with the same real numbers, since LiteRT has no int8 kernel."""
    twin = copy.deepcopy(case)
    for tensor in tensors_of(twin):
        if tensor.dtype == QI8 and isinstance(tensor.quant, Quant) and tensor.values is not None:
            tensor.dtype, tensor.values = QU8, tensor.values.view(np.uint8) ^ 0x80
            tensor.quant = Quant(tensor.quant.scale, np.add(tensor.quant.zero_point, 128).item())
    twin.invokes = []
    twin.invoke()
    return twin


@isolated
def padded_with_zeros(case: Case, model: bytes) -> list[list[Array]]:
    """LiteRT's results, with zeros in the places that its fast method leaves unwritten."""
    twin = as_uint8(case)
    [[*lists, count]] = run_litert(twin, serialize([twin]), OpResolverType.BUILTIN_REF)
    options = case.nodes[0].options
    assert isinstance(options, dict)
    if not options.get("use_regular_nms"):
        rank, place = np.divmod(range(lists[0].shape[1]), options["max_classes_per_detection"])
        for values in lists:
            values[0, (rank >= count) | (place >= options["num_classes"])] = 0
    return [[*lists, count]]


@cases(DETECTION, [F32, QU8, QI8], count=9, oracle=padded_with_zeros)
def detection(c: Case) -> None:
    detector(c)


@cases(DETECTION, [F32], count=3)
def invalid_detector(c: Case) -> None:
    name, value, mention = c.cycle(
        [
            ("num_classes", 40, "40 classes"),
            ("nms_iou_threshold", 0, "nms_iou_threshold"),
            ("max_detections", -1, "max_detections"),
        ]
    )
    detector(c, **{name: value})
    c.refused(mention)
