"""What a model has to do: its multiplications, and the memory that LiteRT gives its tensors."""

import contextlib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .peer import Runner, noise
from .subjects import Subject

Place = tuple[int, int]
"""A subgraph, and a node in it."""

Limits = Mapping[str, float]
"""Multiply-adds a second on one core, for `f32`, `16-bit` and `8-bit`."""

INTEGER, MIXED, FLOAT, FLOAT_3X3 = GROUPS = (
    "Integer",
    "Dynamic-range and mixed",
    "f32 and f16",
    "f32 of 3x3 convolutions",
)
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
Type = schema.TensorType


@dataclass
class Layer:
    arithmetic: str
    group: str
    macs: float = 0
    """Multiply-adds in one run, as the op is defined."""


@dataclass
class Work:
    layers: dict[Place, Layer] = field(default_factory=dict)
    arena_bytes: int | None = None

    @property
    def macs(self) -> float:
        return sum(layer.macs for layer in self.layers.values())

    def least_seconds(self, limits: Limits) -> float:
        return sum(layer.macs / limits[layer.arithmetic] for layer in self.layers.values())

    @property
    def group(self) -> str:
        macs: Counter[str] = Counter()
        for layer in self.layers.values():
            macs[layer.group] += math.ceil(layer.macs)
        if set(macs) <= {FLOAT, FLOAT_3X3}:
            return FLOAT_3X3 if macs[FLOAT_3X3] > 0.8 * macs.total() else FLOAT
        return INTEGER if set(macs) == {INTEGER} else MIXED


def products(op: str, inputs: list[list[int]], output: list[int]) -> int:
    """The multiply-adds of a node whose operands have these shapes."""
    results = math.prod(output)
    match op:
        case "CONV_2D" | "FULLY_CONNECTED":
            return results * math.prod(inputs[1][1:])
        case "DEPTHWISE_CONV_2D" | "CONV_3D":
            return results * math.prod(inputs[1][:-1])
        case "TRANSPOSE_CONV":
            return math.prod(inputs[2][:-1]) * math.prod(inputs[1])
        case "BATCH_MATMUL":
            return results * (math.prod(inputs[0][-2:]) // max(output[-2], 1))
        case "SVDF" | "RNN" | "UNIDIRECTIONAL_SEQUENCE_RNN":
            return math.prod(inputs[0][:-1]) * sum(map(math.prod, inputs[1:3]))
        case "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM":
            return math.prod(inputs[0][:-1]) * sum(map(math.prod, inputs[1:9] + inputs[16:17]))
    return 0


def layer_of(op: str, graph: Any, node: Any, weight_shape: list[int]) -> Layer:
    weights = graph.tensors[node.inputs[2 if "LSTM" in op else 1]].type
    values = graph.tensors[node.inputs[2 if op == "TRANSPOSE_CONV" else 0]].type
    if values not in (Type.FLOAT32, Type.FLOAT16):
        return Layer("16-bit" if values == Type.INT16 else "8-bit", INTEGER)
    if weights not in (Type.FLOAT32, Type.FLOAT16):
        return Layer("8-bit", MIXED)
    is_3x3 = op == "CONV_2D" and weight_shape[1:3] == [3, 3]
    return Layer("f32", FLOAT_3X3 if is_3x3 else FLOAT)


def arena_bytes(interpreter: Any, graph: Any, ops: list[str]) -> int:
    """The bytes that the main subgraph's changing tensors cover. Scratch is not counted."""
    changing = set(graph.inputs)
    for node in graph.operators:
        if ops[node.opcodeIndex] != "SHAPE" and changing.intersection(node.inputs):
            changing.update(node.outputs)
    spans = []
    for index in changing:
        with contextlib.suppress(ValueError):  # A tensor whose size depends on data has no place.
            view = np.asarray(interpreter.tensor(index)())
            spans.append((view.ctypes.data, view.ctypes.data + view.nbytes))
    covered = reached = 0
    for start, end in sorted(spans):
        covered, reached = covered + max(0, end - max(start, reached)), max(reached, end)
    return covered


def count(subject: Subject, calls: Mapping[int, float]) -> Work:
    """The work of one run, in which each subgraph but the first is called so often."""
    model = schema.ModelT.InitFromPackedBuf(subject.model.read_bytes())
    ops = [OP_NAMES[max(it.builtinCode, it.deprecatedBuiltinCode)] for it in model.operatorCodes]
    # With XNNPACK, the tensors inside its partitions have neither shapes nor places.
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(subject.model), experimental_op_resolver_type=resolver)
    runner, work = Runner(interpreter), Work()
    for files in subject.turns:
        # Only XNNPACK has MediaPipe's ops. Then shapes stay as stated, and the arena is not known.
        with contextlib.suppress(RuntimeError):
            runner.set([np.load(file) for file in files] or noise(interpreter))
            covered = arena_bytes(interpreter, model.subgraphs[0], ops)
            work.arena_bytes = max(work.arena_bytes or 0, covered)
            interpreter.invoke()
        for number, graph in enumerate(model.subgraphs):
            share = calls.get(number, 0) / len(subject.turns) if number else 1
            for position, node in enumerate(graph.operators or []):
                *inputs, output = (
                    interpreter._interpreter.TensorSize(index, number).tolist()
                    if index >= 0
                    else [0]
                    for index in [*node.inputs, [*node.outputs, -1][0]]
                )
                op = ops[node.opcodeIndex]
                if macs := share * products(op, inputs, output):
                    layer = layer_of(op, graph, node, inputs[1])
                    work.layers.setdefault((number, position), layer).macs += macs
    return work
