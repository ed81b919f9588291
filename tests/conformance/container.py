"""The file that holds a family's cases. `replay/container.rs` reads it.

It is an xz stream of the following. Numbers are little-endian u32 unless marked; `bytes` and
lists begin with their length.

    file   = (op: bytes, cases: bytes)*
    cases  = (label: bytes, model: bytes, refused, mentioning: bytes, invokes: [invoke])*
    invoke = signature: bytes, reset, fails, inputs: [tensor], outputs: [tensor, 3 x f32 tolerance]
    tensor = type code, shape: [size], data: bytes, laid out as in a model's buffer
"""

import io
import lzma
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .case import Case
from .dtypes import Array, DType


def number(value: int) -> bytes:
    return struct.pack("<I", value)


def sized(data: bytes | str) -> bytes:
    data = data.encode() if isinstance(data, str) else data
    return number(len(data)) + data


def listed(items: Sequence[bytes]) -> bytes:
    return number(len(items)) + b"".join(items)


def tensor(dtype: DType, values: Array) -> bytes:
    shape = listed([number(size) for size in values.shape])
    return number(dtype.code) + shape + sized(dtype.encode(values))


def encode(case: Case, model: bytes) -> bytes:
    """A case whose outputs are all known."""
    invokes = []
    for invoke in case.invokes:
        graph = invoke.graph
        inputs = [tensor(t.dtype, v) for t, v in zip(graph.inputs, invoke.inputs, strict=True)]
        outputs = [
            tensor(t.dtype, values) + struct.pack("<3f", *case.tolerance.for_type(t.dtype))
            for t, values in zip(graph.outputs, invoke.outputs or [], strict=not invoke.fails)
        ]
        flags = number(invoke.reset) + number(invoke.fails)
        invokes.append(sized(graph.signature or "") + flags + listed(inputs) + listed(outputs))
    refusal = number(case.refusal is not None) + sized(case.refusal or "")
    return sized(case.label) + sized(model) + refusal + listed(invokes)


Stored = tuple[int, list[int], bytes]
"""A tensor's type code, shape and data."""
StoredCase = tuple[str, bytes, list[Stored], list[Stored]]


class StoredInvoke(NamedTuple):
    signature: str
    reset: bool
    fails: bool
    inputs: list[Stored]
    outputs: list[tuple[Stored, tuple[float, ...]]]
    """Each with the three figures of its tolerance."""


def decode_all(data: bytes) -> Iterator[tuple[str, bytes, str | None, list[StoredInvoke]]]:
    """The label, the model, what a refusal must mention, and the invokes of each case."""
    file = io.BytesIO(data)

    def word() -> int:
        return int.from_bytes(file.read(4), "little")

    def field() -> bytes:
        return file.read(word())

    def stored() -> Stored:
        return word(), [word() for _ in range(word())], field()

    def invoke() -> StoredInvoke:
        signature, reset, fails = field().decode(), bool(word()), bool(word())
        inputs = [stored() for _ in range(word())]
        outputs = [(stored(), struct.unpack("<3f", file.read(12))) for _ in range(word())]
        return StoredInvoke(signature, reset, fails, inputs, outputs)

    while file.tell() < len(data):
        label, model, refused, mentioning = field().decode(), field(), word(), field().decode()
        yield label, model, mentioning if refused else None, [invoke() for _ in range(word())]


def decode(data: bytes) -> Iterator[StoredCase]:
    """The label, the model, and the inputs and outputs of an invoke, of each case that works."""
    for label, model, refusal, invokes in decode_all(data):
        working = [invoke for invoke in invokes if not invoke.fails]
        if working and refusal is None:
            yield label, model, working[0].inputs, [output for output, _ in working[0].outputs]


def write(path: Path, ops: dict[str, bytes]) -> None:
    """Stores the encoded cases of each op."""
    data = b"".join(sized(op) + sized(cases) for op, cases in sorted(ops.items()))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lzma.compress(data, check=lzma.CHECK_CRC32))


def read(path: Path) -> dict[str, bytes]:
    """What `write` stored."""
    data, fields, start = lzma.decompress(path.read_bytes()), [], 0
    while start < len(data):
        end = start + 4 + struct.unpack_from("<I", data, start)[0]
        fields.append(data[start + 4 : end])
        start = end
    return {op.decode(): cases for op, cases in zip(fields[::2], fields[1::2], strict=True)}
