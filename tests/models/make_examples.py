"""Writes the models of the Rust examples and API tests: python -m tests.models.make_examples

None is trained: each has weights that are worked out here.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..conformance.draw import Quant
from ..conformance.dtypes import F32, QI16, QU8
from ..conformance.graph import Graph, Options
from ..conformance.serialize import serialize

VALID = 1


def written(build: Callable[[Graph], None]) -> None:
    graph = Graph(np.random.default_rng(0), F32, number=0, index=0)
    build(graph)
    Path(__file__).with_name(f"{build.__name__}.tflite").write_bytes(serialize([graph]))


@written
def square_detector(g: Graph) -> None:
    """Finds red, green and blue squares of 16 pixels in a picture of 64, with an SSD's outputs."""
    picture = g.op("DEQUANTIZE", [g.input([1, 64, 64, 3], QU8, Quant(1 / 255))], None, g.result())
    window = Options(
        "Pool2D", stride_w=4, stride_h=4, filter_width=16, filter_height=16, padding=VALID
    )
    means = g.op("AVERAGE_POOL_2D", [picture], window)
    # A colour's score is its channel less the other two.
    weights = g.constant(2 * np.eye(3) - 1)
    scores = g.op("FULLY_CONNECTED", [means, weights, None], Options("FullyConnected"))
    scores = g.op("RESHAPE", [scores, g.ints([1, -1, 3], constant=True)])
    centres = np.arange(8, 57, 4)
    anchors = np.array([[y, x, 16, 16] for y in centres for x in centres]) / 64
    options = {f"{axis}_scale": 1.0 for axis in "yxhw"} | {
        "max_detections": 10,
        "max_classes_per_detection": 1,
        "nms_iou_threshold": 0.3,
        "nms_score_threshold": 0.6,
        "num_classes": 3,
    }
    inputs = [g.constant(np.zeros([1, *anchors.shape])), scores, g.constant(anchors)]
    g.op("TFLite_Detection_PostProcess", inputs, options, [g.result() for _ in range(4)])


@written
def tone_meter(g: Graph) -> None:
    """Keeps a running mean of the power of three tones, over 10 ms frames of 16 kHz audio."""
    samples = g.op("DEQUANTIZE", [g.input([1, 160], QI16, Quant(2.0**-15))], None, g.result())
    phases = np.outer([400, 800, 1600], np.arange(160)) * 2 * np.pi / 16000
    waves = g.constant(np.concatenate([np.sin(phases), np.cos(phases)]) / 80)
    parts = g.op("FULLY_CONNECTED", [samples, waves, None], Options("FullyConnected"))
    new, old = g.constant(0.25 * np.tile(np.eye(3), 2)), g.constant(0.75 * np.eye(3))
    inputs = [g.op("SQUARE", [parts]), new, old, g.constant(np.zeros(3)), g.variable([1, 3])]
    g.op("RNN", inputs, Options("RNN"))


@written
def for_edge_tpu(g: Graph) -> None:
    g.op("edgetpu-custom-op", [g.input([1])])


@written
def for_ethos_u(g: Graph) -> None:
    g.op("Unheard", [g.op("ethos-u", [g.input([1])])])
