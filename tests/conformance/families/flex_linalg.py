"""TensorFlow's factorisations and solvers. Matrices are well conditioned, so that values match."""

import math

import numpy as np

from ..case import ACCUMULATED, Case
from ..dtypes import C64, C128, F16, F32, F64, Array
from ..flex import flex, flex_cases

FIELDS = [F32, F64, C64, C128]
DETERMINANTS = ["MatrixDeterminant", "LogMatrixDeterminant"]


def batch(c: Case) -> list[int]:
    return c.shape((0, 2), most=2, empty=0.1)


def dominant(c: Case, outer: list[int], height: int, width: int) -> Array:
    """Matrices whose diagonal outweighs the rest of each row."""
    noise = c.values([*outer, height, width], low=-1, high=1)
    return np.asarray(noise + (2 * max(height, width) + 1) * np.eye(height, width), c.dtype.numpy)


def needing_pivots(c: Case, outer: list[int], size: int) -> Array:
    return dominant(c, outer, size, size)[..., c.permutation(size), :]


def size(c: Case) -> int:
    return c.cycle([c.integer(2, 5), c.choice([0, 1, 3])])


@flex_cases("Cholesky", FIELDS, count=2, tolerance=ACCUMULATED)
def cholesky(c: Case) -> None:
    flex(c, c.name, c.input(dominant(c, batch(c), *[size(c)] * 2)))


@flex_cases("Cholesky", [F32, F64], count=1)
def indefinite(c: Case) -> None:
    flex(c, c.name, c.input(np.array([[[1, 5], [2, 1]], [[4, 0], [2, 2]]])))
    # TensorFlow leaves the upper half of the first unwritten.
    c.invoke(expected=[np.array([[[math.nan, 0], [math.nan, math.nan]], [[2, 0], [1, 1]]])])


@flex_cases(DETERMINANTS, FIELDS, count=2, tolerance=ACCUMULATED)
def determinant(c: Case) -> None:
    flex(c, c.name, c.input(needing_pivots(c, batch(c), size(c))))


@flex_cases(DETERMINANTS, [F32, F64], count=1)
def extreme_determinant(c: Case) -> None:
    matrices = [
        [[1, 2], [2, 4]],
        [[0, 1], [0, 1]],
        [[math.nan, 1], [1, 1]],
        [[math.inf, 1], [1, 1]],
    ]
    flex(c, c.name, c.input(np.array(matrices)))


@flex_cases("LogMatrixDeterminant", [F64], count=1)
def beyond_range(c: Case) -> None:
    flex(c, c.name, c.input(np.diag([1e200, -1e200, 1e200, 1e-10])))


@flex_cases("MatrixInverse", [F16, *FIELDS], count=2, tolerance=ACCUMULATED)
def inverse(c: Case) -> None:
    flex(c, c.name, c.input(needing_pivots(c, batch(c), size(c))), adjoint=c.chance())


@flex_cases("MatrixInverse", [F32], count=1, tolerance=ACCUMULATED)
def singular(c: Case) -> None:
    matrix = c.input(needing_pivots(c, [], 2))
    flex(c, c.name, matrix)
    c.fails_with({matrix: [[1, 2], [2, 4]]})


@flex_cases("MatrixTriangularSolve", FIELDS, count=4, tolerance=ACCUMULATED)
def solve(c: Case) -> None:
    left, right = c.broadcast_pair((0, 2), most=4, empty=0.1)
    height, width = c.choice([0, 1, 2, 3, 3, 4]), c.choice([0, 1, 1, 2, 3])
    matrix, sides = c.operand(dominant(c, left, height, height)), c.input([*right, height, width])
    flex(c, c.name, matrix, sides, lower=c.number % 2 == 0, adjoint=c.number % 4 > 1)


@flex_cases("Qr", [F16, *FIELDS], count=3, tolerance=ACCUMULATED)
def qr(c: Case) -> None:
    height, width = c.cycle([(4, 2), (2, 4), c.choice([(3, 3), (3, 3), (1, 1), (2, 0), (0, 2)])])
    matrix = dominant(c, batch(c), height, width) * c.choice([1, -1])
    is_full = c.chance()
    flex(c, c.name, c.input(matrix), full_matrices=is_full)
    if c.dtype == F16:
        # TensorFlow rounds every step to half precision, and is off by several last places.
        exact = matrix.astype(np.float64)
        c.invoke(expected=np.linalg.qr(exact, "complete" if is_full else "reduced"))


@flex_cases(["Cholesky", "MatrixInverse", *DETERMINANTS], [F32], count=2)
def not_square(c: Case) -> None:
    shape, cause = c.cycle([([2, 3], "not square"), ([4], "not matrices")])
    flex(c, c.name, c.input(shape))
    c.refused(cause)


@flex_cases("MatrixTriangularSolve", [F32], count=1)
def other_height(c: Case) -> None:
    flex(c, c.name, c.input([2, 2]), c.input([3, 1]))
    c.refused("does not fit")
