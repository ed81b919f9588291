"""Models of any size. Each function adds the subgraphs for a job of `n` units."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from .writer import F32, I32, I64, Model

Build = Callable[[Model, int], None]
RANDOM = np.random.default_rng(0)
BOOL, RESOURCE = schema.TensorType.BOOL, schema.TensorType.RESOURCE
VARIANT = schema.TensorType.VARIANT


def noise(*shape: int) -> NDArray[np.float32]:
    return (RANDOM.random(shape, np.float32) - np.float32(0.5)) / np.float32(shape[-1] ** 0.5 / 3)


def chain(m: Model, n: int) -> None:
    value = skip = m.input([4, 16])
    for _ in range(n // 4):
        scaled = m.op("MUL", [m.op("TANH", [value]), skip])
        value = m.op("L2_NORMALIZATION", [m.op("ADD", [scaled, value])])
    m.end([value])


def fan(m: Model, n: int) -> None:
    value = m.input([1, 16])
    m.end([m.op("CONCATENATION", [m.op("TANH", [value]) for _ in range(n)])])


def operands(m: Model, n: int) -> None:
    weights = m.constant(noise(16, 16))
    layers = [m.op("FULLY_CONNECTED", [m.input([1, 16]), weights]) for _ in range(n // 2)]
    m.end([m.op("ADD", [layer, m.input([1, 16])]) for layer in layers], "all")


def constants(m: Model, n: int) -> None:
    widths = [int(width) for width in RANDOM.integers(16, 48, n // 2 + 1)]
    value, turn = m.input([1, widths[0]]), m.constant([1, 0], "int32")
    for before, after in zip(widths, widths[1:], strict=False):
        weights = m.op("TRANSPOSE", [m.constant(noise(before, after)), turn])
        value = m.op("FULLY_CONNECTED", [value, weights])
    m.end([value])


def shared_weights(m: Model, n: int) -> None:
    value, weights = m.input([1, 256]), m.constant(noise(256, 256))
    for _ in range(n // 2):
        value = m.op("TANH", [m.op("FULLY_CONNECTED", [value, weights])])
    m.end([value])


def flex(m: Model, n: int) -> None:
    # A NodeDef whose attribute T is float.
    options: dict[int, int] = {
        5: m.blob(bytes(flexbuffers.Dumps(["Erf", b"\x12\x03Erf*\x07\n\x01T\x12\x020\x01"])))
    }
    value = m.input([4, 16])
    for _ in range(n // 2):
        value = m.op("L2_NORMALIZATION", [m.op("FlexErf", [value], options)])
    m.end([value])


def dynamic(m: Model, n: int) -> None:
    value, options = m.input([16]), m.options("UniqueOptions", {})
    for _ in range(n // 2):
        value = m.op("NEG", [m.op("UNIQUE", [value], options, [F32, I32])])
    m.end([value])


def variables(m: Model, n: int) -> None:
    value = m.input([16])
    for number in range(n // 4):
        name = m.options("VarHandleOptions", {1: m.blob(b"%d" % number)})
        handle = m.op("VAR_HANDLE", [], name, [RESOURCE])
        m.op("ASSIGN_VARIABLE", [handle, value], gives=[])
        value = m.op("NEG", [m.op("READ_VARIABLE", [handle])])
    m.end([value])


def leaves(m: Model, n: int, signature: str = "") -> None:
    for number in range(n):
        value = m.op("ADD", [m.input([16]), m.constant(noise(16))])
        m.end([m.op("L2_NORMALIZATION", [value])], signature and f"{signature}{number}")


def branches(m: Model, n: int) -> None:
    value, choice = m.input([16]), m.input([], BOOL)
    for index in range(1, n, 2):
        value = m.op("IF", [choice, value], m.options("IfOptions", {0: index, 1: index + 1}))
    m.end([value])
    leaves(m, n)


def composites(m: Model, n: int) -> None:
    value = m.input([16])
    for index in range(n):
        options = m.options("StableHLOCompositeOptions", {1: index + 1})
        value = m.op("STABLEHLO_COMPOSITE", [value], options)
    m.end([value])
    leaves(m, n)


def signatures(m: Model, n: int) -> None:
    leaves(m, n, "key")


def weights(m: Model, megabytes: int) -> None:
    rows = m.constant(noise(megabytes * 250, 1000))
    m.end([m.op("FULLY_CONNECTED", [m.input([1, 1000]), rows])])


def batch(m: Model, n: int) -> None:
    value, channels = m.input([n, 64, 64, 3]), 3
    options = m.options("Conv2DOptions", {1: 1, 2: 1, 3: schema.ActivationFunctionType.RELU})
    for _ in range(3):
        layer = [m.constant(noise(16, 3, 3, channels) / 3), m.constant(noise(16))]
        value, channels = m.op("CONV_2D", [value, *layer], options), 16
    m.end([m.op("MEAN", [value, m.constant([1, 2], "int32")])])


def sequence(m: Model, n: int) -> None:
    cell = [m.constant(noise(64, 64)), m.constant(noise(64, 64)), m.constant(noise(64))]
    inputs = [m.input([1, n, 64]), *cell, m.tensor(F32, [1, 64], {5: True})]
    options = m.options("SequenceRNNOptions", {1: schema.ActivationFunctionType.TANH})
    m.end([m.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, options)])


def loop(m: Model, n: int) -> None:
    """Each turn adds a row to a list."""
    kinds, width, zero = [I32, F32, VARIANT], m.constant([16], "int32"), m.constant(0, "int32")
    empty = m.op("TensorListReserve", [width, zero], {5: m.blob(bytes([F32]))}, [VARIANT])
    options = m.options("WhileOptions", {0: 1, 1: 2})
    rows = m.op("WHILE", [zero, m.input([16]), empty], options, kinds) + 2
    m.end([m.op("TensorListStack", [rows, width])])
    turn, *_ = [m.input([], kind) for kind in kinds]
    m.end([m.op("LESS", [turn, m.constant(n, "int32")], gives=[BOOL])])
    turn, row, rows = [m.input([], kind) for kind in kinds]
    turn = m.op("ADD", [turn, m.constant(1, "int32")], gives=[I32])
    m.end([turn, m.op("NEG", [row]), m.op("TensorListPushBack", [rows, row], gives=[VARIANT])])


def table(m: Model, n: int) -> None:
    """Fills a table once, and looks up as many keys as it has."""
    keys = RANDOM.permutation(n) * 1024
    options = m.options("HashtableOptions", {0: 1, 1: I64, 2: F32})
    m.op("CALL_ONCE", [], m.options("CallOnceOptions", {0: 1}), [])
    handle = m.op("HASHTABLE", [], options, [RESOURCE])
    m.end([m.op("HASHTABLE_FIND", [handle, m.constant(keys[::-1], "int64"), m.constant([0])])])
    handle = m.op("HASHTABLE", [], options, [RESOURCE])
    m.op("HASHTABLE_IMPORT", [handle, m.constant(keys, "int64"), m.constant(keys)], gives=[])
    m.end([])


def save_huge(path: Path, layers: int, places: list[int]) -> None:
    """Weights after the flatbuffer, most of them holes in the file.

    Layer i moves the value at each of the places to the next, and multiplies it by i + 2.
    """
    width = places[-1] + 1
    m, start, size = Model(), 1 << 16, 4 * width * width
    value = m.input([1, width])
    for layer in range(layers):
        matrix = m.stored(F32, [width, width], {1: start + layer * size, 2: size})
        value = m.op("FULLY_CONNECTED", [value, matrix])
    m.end([value])
    m.save(path)
    with path.open("r+b") as file:
        file.truncate(start + layers * size)
        for layer, at in np.ndindex(layers, len(places)):
            file.seek(start + layer * size + 4 * (places[at] * width + places[at - 1]))
            file.write(np.float32(layer + 2).tobytes())
