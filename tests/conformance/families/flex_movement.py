"""TensorFlow's ops that reshape or move data."""

from ..case import EXACT, Case
from ..dtypes import BF16, BOOL, C64, F32, I32, STRING, U64
from ..flex import flex, flex_cases


@flex_cases("Identity", [F32, BF16, U64, C64, BOOL, STRING], count=2, tolerance=EXACT)
def identity(c: Case) -> None:
    flex(c, c.name, c.input(c.shape(empty=0.2)))


@flex_cases("IdentityN", [F32, STRING], tolerance=EXACT)
def several_identities(c: Case) -> None:
    flex(c, c.name, [c.input(c.shape()), c.operand(c.shape(), I32)])
