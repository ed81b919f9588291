"""TensorFlow's ops that parse Example and SequenceExample records."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..case import EXACT, Case
from ..dtypes import BOOL, F32, I32, I64, STRING, DType
from ..flex import flex, flex_cases
from ..graph import Tensor


@dataclass
class Feature:
    key: str
    dtype: DType
    shape: list[Any] | None
    """`None` takes any number of values, and a first size of `None` any number of items."""
    optional: bool

    def fill(self, c: Case, message: Any) -> None:
        sizes = [None] if self.shape is None else self.shape
        count = math.prod(c.integer(0, 3) if size is None else size for size in sizes)
        values = c.values([count], self.dtype, extreme=self.dtype == I64).tolist()
        kind = {F32: message.float_list, I64: message.int64_list, STRING: message.bytes_list}
        kind[self.dtype].value.extend(values)


def draw(c: Case, prefix: str, shapes: list[Any], least: int = 0) -> list[Feature]:
    return [
        Feature(f"{prefix}{n}", c.choice([F32, I64, STRING]), c.choice(shapes), c.chance())
        for n in range(c.integer(least, 2))
    ]


def records(
    c: Case, shape: list[int], features: list[Feature], lists: list[Feature] | None = None
) -> Any:
    # Imported late, so that `flex` sets up TensorFlow first.
    from tensorflow.core.example import example_pb2

    def record() -> bytes:
        message = example_pb2.SequenceExample()
        for feature in [*features, Feature("unwanted", I64, None, True)]:
            if not feature.optional or c.chance(0.7):
                feature.fill(c, message.context.feature[feature.key])
        for feature in lists or []:
            if not feature.optional or c.chance(0.7):
                steps = message.feature_lists.feature_list[feature.key].feature
                for _ in range(c.integer(0, 3)):
                    feature.fill(c, steps.add())
        # A SequenceExample with no lists has the bytes of an Example.
        return bytes(message.SerializeToString(deterministic=True))

    return np.array([record() for _ in range(math.prod(shape))], object).reshape(shape)


def names(features: list[Feature]) -> list[str]:
    return [feature.key for feature in features]


def types(features: list[Feature]) -> list[DType]:
    return [feature.dtype for feature in features]


def vector(c: Case, features: list[Feature]) -> Tensor:
    return c.operand(np.array([key.encode() for key in names(features)], object), STRING)


def scalars(c: Case, features: list[Feature]) -> list[Tensor]:
    return [c.constant(np.array(key.encode(), object), STRING) for key in names(features)]


def defaults(c: Case, features: list[Feature]) -> list[Tensor]:
    def shape(feature: Feature) -> list[int]:
        sizes = feature.shape or []
        return [] if None in sizes else sizes if feature.optional else [0]

    return [c.operand(shape(feature), feature.dtype) for feature in features]


def ragged_types(c: Case, prefix: str, features: list[Feature]) -> dict[str, Any]:
    splits = [c.choice([I32, I64]) for _ in features]
    return {f"{prefix}ragged_value_types": types(features), f"{prefix}ragged_split_types": splits}


FIXED = [[], [2], [2, 1]]


@flex_cases(
    ["ParseExample", "ParseExampleV2", "ParseSingleExample"], [STRING], count=8, tolerance=EXACT
)
def example(c: Case) -> None:
    is_single = "Single" in c.name or (c.name.endswith("V2") and c.number % 3 == 0)
    shape = [] if is_single else [c.integer(0, 4)]
    sparse, dense = draw(c, "s", [None]), draw(c, "d", [*FIXED, [None], [None, 2]], least=1)
    ragged = draw(c, "r", [None]) if c.name.endswith("V2") else []
    serialized = c.input(records(c, shape, sparse + dense + ragged))
    options: dict[str, Any] = {
        "sparse_types": types(sparse),
        "dense_shapes": [f.shape for f in dense],
    }
    if c.name.endswith("V2"):
        keys: list[Any] = [vector(c, features) for features in ([], sparse, dense, ragged)]
        options |= {"num_sparse": len(sparse), **ragged_types(c, "", ragged)}
    elif is_single:
        keys = []
        options |= {
            "num_sparse": len(sparse),
            "sparse_keys": names(sparse),
            "dense_keys": names(dense),
        }
    else:
        keys = [vector(c, []), scalars(c, sparse), scalars(c, dense)]
    flex(c, c.name, serialized, *keys, defaults(c, dense), **options)
    if is_single and ragged:
        c.outputs = c.outputs[: -len(ragged)]  # TensorFlow does not set the splits of one record.
    c.invoke()
    c.invoke({serialized: records(c, [2] * len(shape), sparse + dense + ragged)})


@flex_cases("ParseSingleExample", [STRING], count=1, tolerance=EXACT)
def unusual_records(c: Case) -> None:
    def encode(dtype: DType, shape: list[int]) -> bytes:
        return bytes(records(c, [], [Feature("k", dtype, shape, False)]).item())

    serialized = c.input(np.array(encode(I64, [2]), object))
    options: dict[str, Any] = {"sparse_keys": [], "sparse_types": [], "num_sparse": 0}
    flex(
        c,
        c.name,
        serialized,
        [c.constant([0], I64)],
        dense_keys=["k"],
        dense_shapes=[[2]],
        **options,
    )
    for wrong in (encode(F32, [2]), encode(I64, [3]), b"", encode(I64, [2])[:-1]):
        c.fails_with({serialized: np.array(wrong, object)})
    unpacked = b"\x0a\x0d\x0a\x0b\x0a\x01k\x12\x06\x1a\x04\x08\x05\x08\x06"
    for right in (unpacked, unpacked + encode(I64, [2])):
        c.invoke({serialized: np.array(right, object)})


@flex_cases(
    ["ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample"],
    [STRING],
    count=6,
    tolerance=EXACT,
)
def sequence_example(c: Case) -> None:
    is_v2 = c.name.endswith("V2")
    shape = [] if "Single" in c.name or (is_v2 and c.number % 3 == 0) else [c.integer(1, 3)]
    sparse, dense = draw(c, "s", [None]), draw(c, "d", FIXED)
    list_sparse, list_dense = draw(c, "s", [None]), draw(c, "d", FIXED, least=1)
    ragged, list_ragged = (draw(c, "r", [None]) if is_v2 else [] for _ in range(2))
    lists = list_sparse + list_dense + list_ragged
    serialized = c.input(records(c, shape, sparse + dense + ragged, lists))
    debug_name = c.constant(np.full(shape, b"record", object))
    optional = [feature for feature in list_dense if feature.optional]
    groups = {
        "context_sparse": sparse,
        "context_dense": dense,
        "feature_list_sparse": list_sparse,
        "feature_list_dense": list_dense,
    }
    options: dict[str, Any] = {}
    for name, features in groups.items():
        options |= {} if name == "context_dense" else {f"{name}_types": types(features)}
        options |= {f"{name}_shapes": [f.shape for f in features]} if "dense" in name else {}
    counts = {f"N{name}": len(features) for name, features in groups.items()}
    if is_v2:
        del counts["Ncontext_dense"]
        keys = [vector(c, f) for f in (sparse, dense, ragged, list_sparse, list_dense, list_ragged)]
        flags = c.operand(np.array([feature.optional for feature in list_dense]), BOOL)
        options |= ragged_types(c, "context_", ragged) | ragged_types(
            c, "feature_list_", list_ragged
        )
        flex(
            c, c.name, serialized, debug_name, *keys, flags, defaults(c, dense), **options, **counts
        )
        if not shape:
            # For one record, TensorFlow leaves the splits between records uninitialised.
            start = 3 * len(sparse) + len(dense) + len(ragged)
            end = len(c.outputs) - len(list_ragged)
            unset = c.outputs[start : start + len(ragged)] + c.outputs[end - len(list_ragged) : end]
            c.outputs = [tensor for tensor in c.outputs if tensor not in unset]
    elif shape:
        options |= {f"{name}_keys": names(features) for name, features in groups.items()}
        options |= {"feature_list_dense_missing_assumed_empty": names(optional)}
        flex(c, c.name, serialized, debug_name, defaults(c, dense), **options, **counts)
    else:
        lists_of_keys = [scalars(c, features) for features in groups.values()]
        flex(
            c,
            c.name,
            serialized,
            vector(c, optional),
            *lists_of_keys,
            defaults(c, dense),
            debug_name,
            **options,
        )
    if len(optional) < len(list_dense):
        c.fails_with({serialized: records(c, shape, sparse + dense + ragged, optional)})
