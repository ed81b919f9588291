"""Ops that read and write files, and checkpoints.

Strings are constants here: a damaged model could use any that is an input as a path.
"""

from pathlib import Path

import numpy as np

from ..case import EXACT, Case
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    STRING,
    U8,
    U16,
    U32,
    U64,
    Array,
)
from ..flex import flex, flex_cases
from ..graph import Graph, Tensor

FOLDER = "target/conformance-files"
IN_TABLES = [F16, F32, F64, I8, I16, I32, I64, U8, U16, BOOL, C64, C128, STRING]
IN_BUNDLES = [*IN_TABLES, BF16, U32, U64]


def text(c: Graph, value: str | list[str]) -> Tensor:
    """A constant string, or a vector of them."""
    encoded = value.encode() if isinstance(value, str) else [item.encode() for item in value]
    return c.constant(np.array(encoded, object), STRING)


def path(c: Case, ending: str = "") -> str:
    """A path that no other case uses."""
    Path(FOLDER).mkdir(parents=True, exist_ok=True)
    return f"{FOLDER}/{c.name}-{c.dtype}-{c.number}{ending}"


@flex_cases(["ReadFile", "WriteFile"], [STRING], count=4)
def whole_files(c: Case) -> None:
    name = text(c, path(c, c.cycle(["", "-folder/größe.txt"])))
    for _ in range(c.integer(1, 2)):
        flex(c, "WriteFile", name, c.constant([]))
    flex(c, "ReadFile", name)


@flex_cases(["ReadFile", "WriteFile"], [STRING], count=2)
def outside_the_folder(c: Case) -> None:
    name = text(c, c.cycle(["target/outside", f"{FOLDER}/../outside"]))
    flex(c, c.name, name, *([c.constant([])] if c.name == "FlexWriteFile" else []))
    c.invoke(fails=True)


@flex_cases(["ShardedFilename", "ShardedFilespec"], [STRING])
def shard_names(c: Case) -> None:
    numbers = [c.ints(c.choice([0, 7, 99999, 123456, -3])) for _ in range(2)]
    flex(c, c.name, c.input([]), *numbers[c.name == "FlexShardedFilespec" :])


def stored(c: Case, values: Array) -> Tensor:
    return c.operand(values, constant=c.dtype == STRING or c.chance())


def restore(c: Case, op: str, name: str, tensor: str, spec: str = "") -> None:
    if op == "RestoreV2":
        flex(c, op, text(c, name), text(c, [tensor]), text(c, [spec]), dtypes=[c.dtype])
    else:
        specs = [text(c, spec)] if op == "RestoreSlice" else []
        flex(c, op, text(c, name), text(c, tensor), *specs, dt=c.dtype)


def spec_of(shape: list[int], box: list[slice]) -> str:
    extents = ["-" if s.stop is None else f"{s.start},{s.stop - s.start}" for s in box]
    return " ".join([*map(str, shape), ":".join(extents)])


def any_box(c: Case, shape: list[int]) -> list[slice]:
    starts = [c.integer(0, size - 1) for size in shape]
    boxes = [slice(s, c.integer(s + 1, size)) for s, size in zip(starts, shape, strict=True)]
    return [slice(None) if c.chance(0.3) else box for box in boxes]


def halves(c: Case) -> tuple[list[int], list[str], list[Tensor]]:
    """A shape, and the specs and values of two slices that fill it."""
    shape = c.shape((1, 3), most=12)
    axis = c.integer(0, len(shape) - 1)
    shape[axis] += 1
    cut, values = c.integer(1, shape[axis] - 1), c.values(shape, extreme=True)
    parts = [slice(0, cut), slice(cut, shape[axis])]
    boxes = [[part if a == axis else slice(None) for a in range(len(shape))] for part in parts]
    return shape, [spec_of(shape, b) for b in boxes], [stored(c, values[*b]) for b in boxes]


@flex_cases(["Save", "Restore"], IN_TABLES, count=1, tolerance=EXACT)
def whole_tables(c: Case) -> None:
    values = [stored(c, c.values(c.shape(most=12, empty=0.15), extreme=True)) for _ in range(2)]
    flex(c, "Save", text(c, path(c)), text(c, ["layer/b", "a"]), values)
    restore(c, "Restore", path(c), "a")
    restore(c, c.choice(["Restore", "RestoreSlice", "RestoreV2"]), path(c), "layer/b")


@flex_cases(["SaveSlices", "RestoreSlice"], [F32, I8, I64, F16, STRING], count=2, tolerance=EXACT)
def sliced_tables(c: Case) -> None:
    shape, specs, values = halves(c)
    name = path(c, c.cycle(["-one", "-?????-of-00002"]))
    for n, part in enumerate(c.cycle([[slice(2)], [slice(1), slice(1, 2)]])):
        file, names = name.replace("?????", f"{n:05}"), ["w"] * len(specs[part])
        flex(c, "SaveSlices", text(c, file), text(c, names), text(c, specs[part]), values[part])
    restore(c, "Restore", name, "w")
    restore(c, "RestoreSlice", name, "w", spec_of(shape, any_box(c, shape)))


@flex_cases("SaveV2", IN_BUNDLES, count=1, tolerance=EXACT)
def whole_bundles(c: Case) -> None:
    names, specs = text(c, ["layer/b", "a"]), text(c, ["", ""])
    values = [stored(c, c.values(c.shape(most=12, empty=0.15), extreme=True)), c.ints(5, I64)]
    flex(c, "SaveV2", text(c, path(c)), names, specs, values)
    flex(c, "RestoreV2", text(c, path(c)), names, specs, dtypes=[c.dtype, I64])


# TensorFlow cannot cut strings out of a bundle.
@flex_cases(["RestoreV2", "MergeV2Checkpoints"], [F32, I8, C128], count=2, tolerance=EXACT)
def sliced_bundles(c: Case) -> None:
    shape, specs, values = halves(c)
    if c.name == "FlexRestoreV2":
        flex(c, "SaveV2", text(c, path(c)), text(c, ["w", "w"]), text(c, specs), values)
    else:
        parts = [path(c, f"_temp/part-{n:05}-of-00002") for n in range(2)]
        for part, spec, value in zip(parts, specs, values, strict=True):
            flex(c, "SaveV2", text(c, part), text(c, ["w"]), text(c, [spec]), [value])
        lenient = c.cycle([False, True])
        parts += [path(c, "-absent")] * lenient
        options = {"allow_missing_files": lenient, "delete_old_dirs": c.chance()}
        flex(c, c.name, text(c, parts), text(c, path(c)), **options)
    restore(c, "RestoreV2", path(c), "w")
    restore(c, "RestoreV2", path(c), "w", spec_of(shape, any_box(c, shape)))


@flex_cases(["RestoreSlice", "RestoreV2"], [F32], count=6)
def wrong_requests(c: Case) -> None:
    requests = [("v", ""), ("i", ""), ("w", "4 -"), ("w", "3 2,2"), ("w", "3"), ("w", "3 -:-")]
    name, values = path(c, "-wrong"), [c.input([3]), c.ints([1])]
    op = "SaveV2" if c.name == "FlexRestoreV2" else "SaveSlices"
    flex(c, op, text(c, name), text(c, ["w", "i"]), text(c, ["", ""]), values)
    restore(c, c.name.removeprefix("Flex"), name, *c.cycle(requests))
    c.invoke(fails=True)


@flex_cases("Save", [BF16, U32], count=1)
def types_that_tables_lack(c: Case) -> None:
    flex(c, c.name, text(c, path(c)), text(c, ["w"]), [c.input([2])])
    c.refused("not supported")
