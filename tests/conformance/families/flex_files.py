"""Ops that read and write files."""

from pathlib import Path

import numpy as np

from ..case import Case
from ..dtypes import STRING
from ..flex import flex, flex_cases
from ..graph import Tensor

FOLDER = "target/conformance-files"


def text(c: Case, value: str | list[str]) -> Tensor:
    """A constant string, or a vector of them."""
    encoded = value.encode() if isinstance(value, str) else [item.encode() for item in value]
    return c.constant(np.array(encoded, object), STRING)


def path(c: Case, ending: str = "") -> str:
    """A path of its own for the case. As an input, it would let damaged models write anywhere."""
    Path(FOLDER).mkdir(parents=True, exist_ok=True)
    return f"{FOLDER}/{c.name}-{c.dtype}-{c.number}{ending}"


@flex_cases(["ReadFile", "WriteFile"], [STRING], count=4)
def whole_files(c: Case) -> None:
    name = text(c, path(c, c.cycle(["", "-folder/größe.txt"])))
    for _ in range(c.integer(1, 2)):
        flex(c, "WriteFile", name, c.input([]))
    flex(c, "ReadFile", name)


@flex_cases(["ReadFile", "WriteFile"], [STRING], count=2)
def outside_the_folder(c: Case) -> None:
    name = text(c, c.cycle(["target/outside", f"{FOLDER}/../outside"]))
    flex(c, c.name, name, *([c.input([])] if c.name == "FlexWriteFile" else []))
    c.invoke(fails=True)
