"""The gates of recurrent cells, which are fused into one step for each result."""

from ..case import ACCUMULATED, Case, cases
from ..dtypes import F32
from ..graph import Options, Tensor


def split(c: Case, shape: list[int], axis: int, count: int) -> list[Tensor]:
    """Equal parts of this shape."""
    whole = c.input([size * count if at == axis else size for at, size in enumerate(shape)])
    parts, cut = [c.result() for _ in range(count)], c.either_sign(axis, len(shape))
    c.op("SPLIT", [c.ints(cut, constant=True), whole], Options("Split", num_splits=count), parts)
    return parts


def cell_shape(c: Case) -> list[int]:
    return [c.cycle([1, 2, 3, 0, 2]), c.choice([1, 3, 8, 12, 16, 21, 32])]


@cases("LOGISTIC", [F32], count=10, tolerance=ACCUMULATED)
def lstm_cell(c: Case) -> None:
    shape = cell_shape(c)
    *gates, candidate = split(c, shape, c.choice([0, 1, 1]), 4)
    keep, admit, show = (c.op("LOGISTIC", [gate]) for gate in gates)
    before = c.input(c.choice([shape, shape, shape[1:], [2, *shape]]))
    parts = [c.op("MUL", [keep, before]), c.op("MUL", [admit, c.op("TANH", [candidate])])]
    after = c.op("ADD", parts)
    c.outputs = [after, c.op("MUL", [show, c.op("TANH", [after])])]


@cases("TANH", [F32], count=8, tolerance=ACCUMULATED)
def gru_cell(c: Case) -> None:
    shape = cell_shape(c)
    fresh, old = split(c, shape, 1, 3), split(c, shape, c.choice([0, 1, 1]), 3)
    keep, reset = (c.op("LOGISTIC", [c.op("ADD", [fresh[n], old[n]])]) for n in range(2))
    candidate = c.op("TANH", [c.op("ADD", [fresh[2], c.op("MUL", [reset, old[2]])])])
    admit = c.op("SUB", [c.constant([]), keep])
    c.op("ADD", [c.op("MUL", [keep, c.input(shape)]), c.op("MUL", [admit, candidate])])
