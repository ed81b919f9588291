"""TensorFlow's lookup tables."""

from typing import Any

import numpy as np

from ..case import EXACT, Case
from ..dtypes import BOOL, F32, F64, I32, I64, STRING, Array, DType
from ..flex import flex, resource_cases
from ..graph import Tensor
from .flex_files import path, text

KEYS = [I32, I64, STRING]


def keys(c: Case, numbers: Any) -> Array:
    """Keys of the case's type that differ where the numbers do."""
    values = np.array(numbers)
    return np.asarray(values.astype("S") if c.dtype == STRING else values, c.dtype.numpy)


def table(c: Case, op: str, value: DType, *inputs: Tensor, name: str = "t", **more: Any) -> Tensor:
    return flex(c, op, *inputs, key_dtype=c.dtype, value_dtype=value, shared_name=name, **more)[0]


def report(c: Case, handle: Tensor, wanted: Array, default: Tensor) -> None:
    flex(c, "LookupTableFindV2", handle, c.input(wanted), default)
    flex(c, "LookupTableSizeV2", handle)


def copy(c: Case, source: Tensor, target: Tensor, value: DType) -> Tensor:
    """The order of an export is not defined, so it is checked by importing it."""
    entries = flex(c, "LookupTableExportV2", source, Tkeys=c.dtype, Tvalues=value)
    flex(c, "LookupTableImportV2", target, *entries)
    return target


@resource_cases(
    ["HashTableV2", "InitializeTableV2", "LookupTableImportV2", "LookupTableFindV2"],
    KEYS,
    count=2,
    tolerance=EXACT,
)
def fixed_table(c: Case) -> None:
    value = c.choice([I32, F32, F64, STRING])
    fill = c.cycle(["InitializeTableV2", "LookupTableImportV2"])
    given = c.input(keys(c, c.permutation(8)[:5]))
    flex(c, fill, table(c, "HashTableV2", value), given, c.input(c.values([5], value), value))
    wanted = keys(c, c.values(c.shape(most=8, empty=0.1), I32, 0, 9))
    report(c, table(c, "HashTableV2", value), wanted, c.input([], value))
    c.invoke()
    c.invoke()
    c.fails_with({given: keys(c, [1, 2])})


@resource_cases("InitializeTableV2", [I64], count=1)
def one_key_with_two_values(c: Case) -> None:
    handle, values = table(c, "HashTableV2", I32), c.ints([7, 8, 7], constant=False)
    flex(c, c.name, handle, c.input(keys(c, [1, 2, 1])), values)
    report(c, handle, keys(c, [1, 2, 3]), c.ints(-1))
    c.fails_with({values: [7, 8, 9]})


@resource_cases(
    [
        "MutableHashTableV2",
        "MutableHashTableOfTensorsV2",
        *(f"LookupTable{op}V2" for op in ("Insert", "Remove", "Size", "Export")),
    ],
    KEYS,
    count=1,
    tolerance=EXACT,
)
def mutable_table(c: Case) -> None:
    value = c.choice({I64: [STRING], STRING: [BOOL, I64]}.get(c.dtype, [F32, I32]))
    has_rows = "OfTensors" in c.name or ("Mutable" not in c.name and c.chance())
    shape = [2] if has_rows else []
    op = "MutableHashTableOfTensorsV2" if has_rows else "MutableHashTableV2"
    more: dict[str, Any] = {"value_shape": shape} if has_rows else {}
    handle, added = table(c, op, value, **more), c.input(keys(c, [1, 5, 1, 3]))
    flex(c, "LookupTableInsertV2", handle, added, c.input([4, *shape], value))
    flex(c, "LookupTableRemoveV2", handle, c.input(keys(c, [5, 6])))
    report(c, handle, keys(c, [[1, 5], [3, 9]]), c.input([2, 2, *shape], value))
    twin = copy(c, handle, table(c, op, value, name="twin", **more), value)
    report(c, twin, keys(c, [9, 3, 1, 0]), c.input(shape, value))
    c.invoke()
    c.invoke({added: keys(c, [9, 0, 3, 6])})


@resource_cases("MutableDenseHashTableV2", KEYS, count=3, tolerance=EXACT)
def dense_table(c: Case) -> None:
    value, shape, is_pair = c.choice([I32, F32]), c.cycle([[], [3]]), c.number % 3 == 2

    def some(numbers: Any) -> Array:
        return keys(c, np.stack([numbers, np.ones_like(numbers)], -1) if is_pair else numbers)

    def new(name: str) -> Tensor:
        marks = [c.constant(some(mark)) for mark in (-1, -2)]
        return table(c, c.name, value, *marks, name=name, value_shape=shape, initial_num_buckets=4)

    handle, added = new("first"), c.input(some([1, 2, 3, 4, 5]))
    flex(c, "LookupTableInsertV2", handle, added, c.input([5, *shape], value))
    flex(c, "LookupTableRemoveV2", handle, c.input(some([2, 7])))
    for source in (handle, copy(c, handle, new("twin"), value)):
        report(c, source, some([5, 2, 1, 8]), c.input(shape, value))
    c.fails_with({added: some([1, 2, -2, 4, 5])})


@resource_cases("LookupTableImportV2", [I64], count=1, tolerance=EXACT)
def buckets_of_a_checkpoint(c: Case) -> None:
    """TensorFlow finds a small integer in the bucket of that number."""
    marks = [c.constant(np.array(mark)) for mark in (-1, -2)]
    handle = table(c, "MutableDenseHashTableV2", F32, *marks, initial_num_buckets=4)
    flex(c, c.name, handle, c.input(keys(c, [[-1], [1], [-2], [3]])), c.input([4, 1], F32))
    report(c, handle, keys(c, [0, 1, 2, 3]), c.input([], F32))


@resource_cases("InitializeTableFromTextFileV2", [STRING], count=5, tolerance=EXACT)
def from_a_file(c: Case) -> None:
    files: list[tuple[str, DType, dict[str, Any]]] = [
        ("a\ngröße\nb c\n", I64, {"key_index": -2, "value_index": -1, "offset": 5}),
        ("a\r\nb c\r\n7", I64, {"key_index": -2, "value_index": -1, "vocab_size": 2}),
        ("1e-3,x,a\n -2.5 ,y,7\n", F32, {"key_index": 2, "value_index": 0, "delimiter": ","}),
        ("a\t12\nb c\t-4", I32, {"key_index": 0, "value_index": 1, "offset": 1}),
        ("a\nb c\n", STRING, {"key_index": -2, "value_index": 0, "delimiter": " "}),
    ]
    contents, value, layout = c.cycle(files)
    name, handle = text(c, path(c)), table(c, "HashTableV2", value)
    flex(c, "WriteFile", name, text(c, contents))
    flex(c, c.name, handle, name, **layout)
    wanted = np.array([word.encode() for word in ("a", "b c", "größe", "7", "")], object)
    report(c, handle, wanted, c.input([], value))
    c.invoke()
    c.invoke()


@resource_cases("InitializeTableFromTextFileV2", [STRING], count=1)
def file_outside_the_folder(c: Case) -> None:
    handle = table(c, "HashTableV2", I64)
    flex(c, c.name, handle, text(c, "rustfmt.toml"), key_index=-2, value_index=-1)
    c.invoke(fails=True)
