"""Writes the models of tests/weights.rs: python -m tests.models.make_weights"""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ..conformance.case import Case
from ..conformance.graph import Graph, Options
from ..conformance.serialize import table
from .make_dynamic import written

HERE = Path(__file__).parent
DEPTH, CHANNELS = 8, 64


def layer(graph: Graph, first_weight: float) -> None:
    """Its result for channel n is `first_weight + n` times the sum of its input."""
    weights = np.repeat(first_weight + np.arange(CHANNELS)[:, None], DEPTH, axis=1)
    operands = [graph.input([1, DEPTH]), graph.constant(weights), None]
    graph.op("FULLY_CONNECTED", operands, Options("FullyConnected"))


@written
def shared_weights(c: Case) -> None:
    c.signature = "first"
    layer(c, 1)
    layer(c.subgraph("same"), 1)
    layer(c.subgraph("other"), 2)


def external_weights() -> None:
    """The same model, with its weights in `weights.bin`: 64 spare bytes, then those of each."""
    model = schema.ModelT.InitFromPackedBuf((HERE / "shared_weights.tflite").read_bytes())
    size = 4 * DEPTH * CHANNELS
    model.externalBufferGroups = [table("ExternalBufferGroup", name="weights.bin")]
    model.externalBuffers = [
        table("ExternalBuffer", id=7 + n, offset=64 + n * size, length=size) for n in range(2)
    ]
    for graph, external in zip(model.subgraphs, [7, 7, 8], strict=True):
        graph.tensors[1].buffer, graph.tensors[1].externalBuffer = 0, external
    model.buffers = model.buffers[:1]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (HERE / "external_weights.tflite").write_bytes(builder.Output())


external_weights()
