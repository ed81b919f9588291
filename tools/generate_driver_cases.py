"""Picks the models of `flexlite conform` from the stored conformance cases, and packs them.

Run it as `python -m tools.generate_driver_cases`, with tests/conformance/requirements.txt. With
--check, it fails if the committed file is stale. src/conformance/cases.rs describes the format.
"""

import argparse
import math
import struct
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.conformance import container
from tests.conformance.container import Stored, StoredCase
from tests.conformance.dtypes import BF16, BOOL, EVERY_TYPE, F16, F32, F64, STRING, Array, DType

ROOT = Path(__file__).parent.parent
PACKED = ROOT / "src/conformance/cases.bin"
NUMBER, BYTES, INTEGERS, TABLE, TABLES, NOISE = range(6)
TYPES = {dtype.code: dtype for dtype in EVERY_TYPE if not dtype.quantized and dtype != STRING}
# An op is tried in each of these that it has, or else in its first type.
BUILTIN_TYPES, FLEX_TYPES = ["f32", "qi8", "qu8", "i32"], ["f32", "i32"]
# Most of a driver's code is for these, so they get several cases, and large ones.
LAYERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "TRANSPOSE_CONV"]
LAYERS += ["AVERAGE_POOL_2D", "MAX_POOL_2D", "SOFTMAX", "MEAN", "ADD", "MUL"]
LAYERS += ["FlexConv2D", "FlexDepthwiseConv2dNative", "FlexMatMul", "FlexBatchMatMulV2"]
# These need floats in some order or relation, which noise would lose.
ORDERED = ["Cholesky", "MatrixInverse", "Solve", "Determinant", "Range", "RANGE", "Bucketize"]
ORDERED += ["FakeQuant", "Quantize", "Dequantize", "Requantiz", "LinSpace", "Bound", "Uniform"]
LONGEST, ORDINARY = 400, 1e4


def varint(value: int) -> bytes:
    """Zigzag, then seven bits to a byte."""
    value = value * 2 if value >= 0 else ~value * 2 + 1
    result = bytearray()
    while value > 127:
        result.append(value & 127 | 128)
        value >>= 7
    return bytes([*result, value])


def varints(*values: int) -> bytes:
    return b"".join(map(varint, values))


class Packer:
    """Stands in for a FlatBuffers builder. An offset is a position in `values`."""

    def __init__(self) -> None:
        self.values: list[tuple[int, bytes]] = [(NUMBER, b"")]
        self.parts: list[bytes] = []

    def add(self, kind: int, payload: bytes) -> int:
        self.values.append((kind, payload))
        return len(self.values) - 1

    def field(self, slot: int, kind: int, payload: bytes) -> None:
        self.parts.append(varint(slot * 6 + kind) + payload)

    def number(self, is_float: bool, slot: int, value: Any, default: Any) -> None:
        if value != default:
            bits = struct.unpack("<i", struct.pack("<f", value))[0] if is_float else int(value)
            self.field(slot, NUMBER, varint(bits))

    def __getattr__(self, name: str) -> Callable[[int, Any, Any], None]:
        if not name.endswith("Slot") or "Float64" in name:
            raise AttributeError(name)
        return partial(self.number, "Float32" in name)

    def CreateString(self, text: bytes) -> int:
        return self.CreateNumpyVector(np.frombuffer(text, np.uint8))

    def CreateNumpyVector(self, array: Array) -> int:
        head = varints(array.itemsize, array.size)
        if array.dtype.kind == "i":
            return self.add(INTEGERS, head + varints(*array.tolist()))
        return self.add(BYTES, head + array.tobytes())

    def StartObject(self, *_: int) -> None:
        self.parts = []

    StartVector = StartObject

    def PrependUOffsetTRelativeSlot(self, slot: int, offset: int, _: int) -> None:
        self.field(slot, *self.values[offset])

    def PrependUOffsetTRelative(self, offset: int) -> None:
        self.parts.insert(0, self.values[offset][1])

    def EndObject(self) -> int:
        return self.add(TABLE, varint(len(self.parts)) + b"".join(self.parts))

    def EndVector(self) -> int:
        return self.add(TABLES, varint(len(self.parts)) + b"".join(self.parts))


@dataclass
class Noise:
    """A buffer that is filled with random values when it is unpacked."""

    dtype: DType
    count: int
    low: int
    high: int

    def Pack(self, packer: Packer) -> int:
        packer.StartObject()
        packer.field(0, NOISE, varints(self.dtype.code, self.count, self.low, self.high))
        return packer.EndObject()


@dataclass
class Candidate:
    packed: bytes
    elements: int
    is_ordinary: bool


def floats(code: int, data: bytes) -> Array | None:
    dtype = TYPES[code]
    if dtype.is_complex:
        return np.frombuffer(data, np.empty(0, dtype.numpy).real.dtype).astype(float)
    is_float = dtype in (F16, BF16, F32, F64)
    return np.frombuffer(data, dtype.numpy).astype(float) if is_float else None


def buffer(op: str, tensor: Any, data: bytes) -> Any:
    """Noise in the range of the data if any such values will do, and else the data."""
    dtype, values = TYPES[tensor.type], floats(tensor.type, data)
    is_scaled = tensor.quantization is not None and not dtype.packed_bits
    if values is None and (dtype == BOOL or is_scaled and dtype.is_integer):
        values = np.frombuffer(data, dtype.numpy).astype(float)
    if values is None or values.size < 2 or any(part in op for part in ORDERED):
        kept = schema.BufferT()
        kept.data = np.frombuffer(data, np.uint8)
        return kept
    usual = values[np.abs(values) < ORDINARY]
    low, high = (math.floor(usual.min()), math.ceil(usual.max())) if usual.size else (0, 1)
    if is_scaled and len(data) == values.size and op in LAYERS:
        low, high = dtype.limits
    return Noise(dtype, values.size, low, high)


def candidate(
    op: str, file: bytes, inputs: list[Stored], outputs: list[Stored]
) -> Candidate | None:
    """Packs a case, if it is one graph of plain tensors."""
    model = schema.ModelT.InitFromPackedBuf(file)
    graph = model.subgraphs[0]
    if len(model.subgraphs) > 1 or not (inputs and outputs):
        return None
    if any(tensor.type not in TYPES or tensor.sparsity for tensor in graph.tensors):
        return None
    constants = [(t, model.buffers[t.buffer].data.tobytes()) for t in graph.tensors if t.buffer]
    given = [(graph.tensors[i], data) for i, (_, _, data) in zip(graph.inputs, inputs, strict=True)]
    if [list(t.shape) for t, _ in given] != [shape for _, shape, _ in inputs]:
        return None
    everything = [(t.type, data) for t, data in constants + given] + [o[::2] for o in outputs]
    real = [values for code, data in everything if (values := floats(code, data)) is not None]
    is_ordinary = all((np.abs(values) < ORDINARY).all() for values in real)
    for tensor, data in constants:
        model.buffers[tensor.buffer] = buffer(op, tensor, data)
    model.buffers += [buffer(op, tensor, data) for tensor, data in given]
    for index, tensor in enumerate(graph.tensors):
        if index not in graph.inputs and not (tensor.buffer or tensor.isVariable):
            tensor.shape, tensor.hasRank = None, False
        tensor.shapeSignature = None
    for code in model.operatorCodes:
        code.deprecatedBuiltinCode = 0
    graph.name = model.signatureDefs = None
    packer = Packer()
    counts = [math.prod(shape) for _, shape, _ in inputs + outputs]
    elements = max(counts) if min(counts) > 0 else 0
    return Candidate(packer.values[model.Pack(packer)][1], elements, is_ordinary)


def choose(op: str, candidates: list[Candidate]) -> list[bytes]:
    candidates = [it for it in candidates if it.is_ordinary] or candidates
    short = [it for it in candidates if len(it.packed) <= LONGEST]
    if op in LAYERS and short:
        small = sorted((it for it in short if it.elements <= 4096), key=lambda it: -it.elements)
        return [it.packed for it in small[:4]]
    # The shortest of those with enough elements to get wrong.
    return [min(candidates, key=lambda it: (-min(it.elements, 6), len(it.packed))).packed]


def by_type(op: str, cases: list[StoredCase]) -> dict[str, list[Candidate]]:
    found = defaultdict(list)
    for label, model, inputs, outputs in cases:
        packed = candidate(op, model, inputs, outputs)
        if packed and len(packed.packed) <= 4 * LONGEST:
            found[label.split()[1]].append(packed)
    wanted = FLEX_TYPES if op.startswith("Flex") else BUILTIN_TYPES
    return {name: found[name] for name in [t for t in wanted if t in found] or [*found][:1]}


def generate() -> bytes:
    cases: dict[str, list[StoredCase]] = defaultdict(list)
    for path in sorted((ROOT / "tests/conformance/cases").glob("*.xz")):
        for op, data in container.read(path).items():
            cases[op] += container.decode(data)
    groups = [(op, group) for op in sorted(cases) for group in by_type(op, cases[op]).values()]
    return b"".join(case for op, group in groups for case in choose(op, group))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, cases = parser.parse_args().check, generate()
    if not check:
        PACKED.write_bytes(zlib.compress(cases, 9, wbits=-15))
    elif zlib.decompress(PACKED.read_bytes(), wbits=-15) != cases:
        sys.exit(f"{PACKED} is stale: run python -m tools.generate_driver_cases")


if __name__ == "__main__":
    main()
