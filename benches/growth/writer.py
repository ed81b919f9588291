"""Writes models of 100,000 nodes in a second, where the schema's own classes take a minute."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

F32, I32, I64 = schema.TensorType.FLOAT32, schema.TensorType.INT32, schema.TensorType.INT64
TYPES = {"float32": F32, "int32": I32, "int64": I64}


class Offset(int):
    """Where something starts, counted from the end of the flatbuffer."""


class FlatBuffer:
    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self.size = 0
        self.layouts: dict[tuple[int, ...], Offset] = {}

    def put(self, data: bytes) -> Offset:
        self.parts.append(data + bytes(-len(data) % 4))
        self.size += len(self.parts[-1])
        return Offset(self.size)

    def blob(self, data: bytes) -> Offset:
        return self.put(struct.pack("<I", len(data)) + data + b"\0")

    def ints(self, values: Sequence[int]) -> Offset:
        return self.put(struct.pack(f"<I{len(values)}i", len(values), *values))

    def tables(self, items: Sequence[Offset]) -> Offset:
        first = self.size + 4 * len(items)
        return self.ints([first - 4 * n - item for n, item in enumerate(items)])

    def table(self, fields: dict[int, int]) -> Offset:
        """Each field gets 8 bytes, of which a narrower one reads the first."""
        slots, length = tuple(fields), 4 + 8 * len(fields)
        if slots not in self.layouts:
            count = max(slots, default=-1) + 1
            places = [4 + 8 * slots.index(n) if n in fields else 0 for n in range(count)]
            self.layouts[slots] = self.put(
                struct.pack(f"<{count + 2}H", 4 + 2 * count, length, *places)
            )
        start = self.size + length
        values = [
            start - 4 - 8 * n - value if isinstance(value, Offset) else value
            for n, value in enumerate(fields.values())
        ]
        return self.put(struct.pack(f"<i{len(values)}q", self.layouts[slots] - start, *values))

    def finish(self, root: Offset) -> bytes:
        return struct.pack("<I", self.size + 8 - root) + b"TFL3" + b"".join(reversed(self.parts))


class Model(FlatBuffer):
    """Tensors and operators go to the current subgraph, until `end`."""

    def __init__(self) -> None:
        super().__init__()
        self.buffers = [self.table({})]
        self.codes: dict[str, int] = {}
        self.subgraphs: list[Offset] = []
        self.signatures: list[Offset] = []
        self.tensors: list[Offset] = []
        self.operators: list[Offset] = []
        self.inputs: list[int] = []

    def tensor(
        self, kind: int, shape: Sequence[int] = (), more: dict[int, int] | None = None
    ) -> int:
        self.tensors.append(self.table({0: self.ints(shape), 1: kind, **(more or {})}))
        return len(self.tensors) - 1

    def input(self, shape: Sequence[int], kind: int = F32) -> int:
        self.inputs.append(self.tensor(kind, shape))
        return self.inputs[-1]

    def stored(self, kind: int, shape: Sequence[int], buffer: dict[int, int]) -> int:
        self.buffers.append(self.table(buffer))
        return self.tensor(kind, shape, {2: len(self.buffers) - 1})

    def constant(self, values: Any, dtype: str = "float32") -> int:
        array = np.asarray(values, dtype)
        return self.stored(TYPES[dtype], array.shape, {0: self.blob(array.tobytes())})

    def options(self, name: str, fields: dict[int, int]) -> dict[int, int]:
        """The fields of an operator for its options, whose own are given by slot."""
        if hasattr(schema.BuiltinOptions, name):
            return {3: getattr(schema.BuiltinOptions, name), 4: self.table(fields)}
        return {11: getattr(schema.BuiltinOptions2, name), 12: self.table(fields)}

    def op(
        self,
        name: str,
        inputs: Sequence[int],
        more: dict[int, int] | None = None,
        gives: Sequence[int] = (F32,),
    ) -> int:
        """Adds an operator with outputs of these types, and returns the first."""
        first, code = len(self.tensors), self.codes.setdefault(name, len(self.codes))
        outputs = self.ints([self.tensor(kind) for kind in gives])
        self.operators.append(
            self.table({0: code, 1: self.ints(inputs), 2: outputs, **(more or {})})
        )
        return first

    def end(self, outputs: Sequence[int], signature: str = "") -> None:
        if signature:
            maps = [
                self.tables([self.table({0: self.blob(b"%d" % id), 1: id}) for id in side])
                for side in (self.inputs, outputs)
            ]
            fields = {
                0: maps[0],
                1: maps[1],
                2: self.blob(signature.encode()),
                4: len(self.subgraphs),
            }
            self.signatures.append(self.table(fields))
        lists = [self.tables(self.tensors), self.ints(self.inputs), self.ints(outputs)]
        self.subgraphs.append(self.table(dict(enumerate([*lists, self.tables(self.operators)]))))
        self.tensors, self.operators, self.inputs = [], [], []

    def save(self, path: Path) -> None:
        custom = schema.BuiltinOperator.CUSTOM
        codes = [
            self.table(
                {1: self.blob(name.encode()), 3: getattr(schema.BuiltinOperator, name, custom)}
            )
            for name in self.codes
        ]
        lists = {1: codes, 2: self.subgraphs, 4: self.buffers, 7: self.signatures}
        root = self.table({0: 3, **{slot: self.tables(items) for slot, items in lists.items()}})
        path.write_bytes(self.finish(root))
