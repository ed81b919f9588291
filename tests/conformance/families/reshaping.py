"""Ops that change or report a shape and move no data."""

from ..case import EXACT, Case, cases
from ..dtypes import F32, I32, STRING
from ..graph import Options


@cases("RESHAPE", [F32, STRING], tolerance=EXACT)
def reshape(c: Case) -> None:
    c.op(c.name, [c.input(c.shape()), c.ints([-1])])


@cases("SHAPE", [F32])
def shape(c: Case) -> None:
    c.op(c.name, [c.input(c.shape())], Options("Shape", out_type=I32.code), c.result(I32))
