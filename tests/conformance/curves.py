"""Keeps cases clear of last-bit errors in the C library, from which LiteRT fills its tables.

flexlite rounds those functions correctly, and glibc's `tanhf` and its kin may be a last bit off.
Now and then that changes an entry, so the result depends on the machine and not on LiteRT.
"""

import ctypes
import ctypes.util
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .case import Build, Case
from .draw import Quant
from .dtypes import QI16, Array
from .graph import Node, Options

LIBRARY = ctypes.CDLL(ctypes.util.find_library("m"))
CURVES = ["ELU", "EXP", "GELU", "LOG", "LOGISTIC", "TANH"]
Apply = Callable[[str, Array], Array]


def by_library(name: str, arguments: Array) -> Array:
    function = getattr(LIBRARY, name + "f")
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return np.array([function(x) for x in arguments], np.float32)


def correctly(name: str, arguments: Array) -> Array:
    return np.array([getattr(math, name)(min(x, 700)) for x in arguments]).astype(np.float32)


def curve(node: Node, x: Array, apply: Apply) -> Any:
    match node.name:
        case "GELU" if isinstance(node.options, Options) and node.options.fields["approximate"]:
            return 0.5 * x * (1 + apply("tanh", 0.7978846 * (x + 0.044715 * x * x * x)))
        case "GELU":
            return 0.5 * x * apply("erfc", x * -math.sqrt(0.5))
        case "LOGISTIC":
            return 1 / (1 + apply("exp", -x))
        case "LOG":
            return apply("log", x[x > 0])
    return apply("expm1" if node.name == "ELU" else node.name.lower(), x)


def is_steady(node: Node) -> bool:
    """Whether each entry of the node's table falls in the same half of a step, either way."""
    source, result = node.inputs[0], node.outputs[0]
    if not (source and isinstance(source.quant, Quant) and isinstance(result.quant, Quant)):
        return True
    low, high = source.dtype.limits
    scale, unit = np.array([source.quant.scale, result.quant.scale], np.float32)
    if source.dtype == QI16 and node.name in ("LOGISTIC", "TANH"):
        return True  # These have a fixed table.
    if source.dtype == QI16:
        first, last = scale * low, scale * high
        step = (last - first) / 512
        starts = first + np.arange(513, dtype=np.float32) * step
        x = np.concatenate([starts, starts + step / 2])
        per_unit = 65536 / (unit * high - unit * low)
    else:
        x = scale * (np.arange(low, high + 1) - source.quant.zero_point).astype(np.float32)
        per_unit = 1 / unit
    with np.errstate(over="ignore"):
        theirs, ours = (
            np.trunc(2 * (curve(node, x, apply) * per_unit)).clip(-1 << 18, 1 << 18)
            for apply in (by_library, correctly)
        )
    return bool((theirs == ours).all())


def steady(build: Build) -> Build:
    """Draws a case again until its tables do not depend on the C library."""

    def redrawn(c: Case) -> None:
        build(c)
        while not all(is_steady(node) for node in c.nodes if node.name in CURVES):
            c.nodes, c.inputs = [], []
            build(c)

    redrawn.__name__, redrawn.__module__ = build.__name__, build.__module__
    return redrawn
