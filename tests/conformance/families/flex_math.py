"""TensorFlow's element-wise ops."""

from ..case import Case
from ..dtypes import C64, F32, FLOATS, I8, I64
from ..flex import flex, flex_cases


@flex_cases(["AddV2", "Mul"], [F32, I8, I64, C64])
def binary(c: Case) -> None:
    flex(c, c.name, *map(c.input, c.broadcast_pair(empty=0.1)))


@flex_cases(["Erf", "Relu", "Relu6", "Sigmoid", "Softsign"], FLOATS, count=2)
def unary(c: Case) -> None:
    flex(c, c.name, c.input(c.shape(empty=0.1)))
