"""Optimisers. A case assigns variables, updates them and reads them back."""

import numpy as np
from tensorflow.python.framework import op_def_registry

from ..case import ACCUMULATED, Case
from ..dtypes import BF16, C64, C128, F16, F32, F64, I32, I64, Array
from ..flex import flex, flex_cases
from ..graph import Tensor


def both(*names: str) -> list[str]:
    return [f"Resource{kind}Apply{name}" for name in names for kind in ("", "Sparse")]


def dense(*names: str) -> list[str]:
    return [f"ResourceApply{name}" for name in names]


WIDE = both("AdagradDA", "ProximalAdagrad", "ProximalGradientDescent")
REAL = both("Ftrl", "FtrlV2") + dense("AdaMax", "AdamWithAmsgrad", "AddSign", "PowerSign")
ANY = both("Adadelta", "Adagrad", "AdagradV2", "Momentum", "KerasMomentum")
ANY += both("RMSProp", "CenteredRMSProp") + dense("Adam", "GradientDescent")
WITHOUT_BF16 = ["ResourceApplyAdaMax", *both("RMSProp", "CenteredRMSProp")[1::2]]
OPTIONS = ["use_nesterov", "update_slots", "multiply_linear_by_lr"]


def draw(c: Case, shape: list[int], low: float, high: float) -> Array:
    return c.values(shape, low=low, high=high)


def scalar(c: Case, name: str) -> Tensor:
    if name == "global_step":
        return c.ints(c.integer(1, 9), I64)
    if name == "lr_power":
        return c.operand(np.array(c.choice([-0.5, -0.5, -0.75, 0])))
    if name in ("l1", "l2") and c.chance(0.3):
        return c.operand(np.array(0))
    value = draw(c, [], *((0.01, 0.1) if name in ("epsilon", "l1") else (0.25, 0.9)))
    return c.operand(value.real + 0.125j * value.imag if c.dtype.is_complex else value)


def optimizer(c: Case, shape: list[int], *, constant: bool | None = None) -> dict[str, Tensor]:
    """Adds the op with its variables, and gives its arguments by name."""
    op = op_def_registry.get(c.name.removeprefix("Flex"))
    rows = (
        [c.integer(0, shape[0] - 1) for _ in range(c.integer(1, 4))] if "Sparse" in c.name else []
    )
    given = {}
    for argument in op.input_arg:
        name = argument.name
        if argument.type_attr == "Tindices":
            given[name] = c.ints(rows, c.choice([I32, I64]), constant=False)
        elif name in ("grad", "delta"):
            given[name] = c.input(draw(c, [len(rows), *shape[1:]] if rows else shape, -1, 1))
        elif argument.type_attr or name == "global_step":
            given[name] = scalar(c, name)
        else:
            # Slots that have a root taken stay well above the squares that are taken from them.
            is_signed = name in ("var", "m", "mg", "mom", "linear", "gradient_accumulator")
            first = c.operand(
                draw(c, shape, *((-1, 1) if is_signed else (3, 4))), constant=constant
            )
            if c.dtype.is_complex and first.values is not None and not is_signed:
                first.values = first.values - c.dtype.numpy(3j)
            [given[name]] = flex(c, "VarHandleOp", dtype=c.dtype, shape=shape, shared_name=name)
            flex(c, "AssignVariableOp", given[name], first)
    options = {a.name: c.cycle([False, True]) for a in op.attr if a.name in OPTIONS}
    flex(c, c.name, *given.values(), **options)
    for argument in op.input_arg:
        if not argument.type_attr and argument.name != "global_step":
            flex(c, "ReadVariableOp", given[argument.name], dtype=c.dtype)
    return given


# A new value is a sum of terms of either sign, which may cancel.
@flex_cases(WIDE + REAL + ANY, [F32], count=2, tolerance=ACCUMULATED)
@flex_cases(WIDE + REAL + ANY, [F64], count=1, tolerance=ACCUMULATED)
@flex_cases(REAL + ANY, [F16], count=1, tolerance=ACCUMULATED)
@flex_cases(
    [op for op in REAL + ANY if op not in WITHOUT_BF16], [BF16], count=1, tolerance=ACCUMULATED
)
@flex_cases(ANY, [C64, C128], count=1, tolerance=ACCUMULATED)
def update(c: Case) -> None:
    if "Sparse" in c.name:
        shape = c.shape((1, 3), most=16)
        # For rows of one value, TensorFlow's FTRL adds in another order, which 16 bits show.
        if "Ftrl" in c.name and c.dtype in (F16, BF16) and np.prod(shape[1:]) == 1:
            shape = [shape[0], 2]
        optimizer(c, shape)
    else:
        optimizer(c, [c.integer(33, 70)] if c.number % 4 == 1 else c.shape(most=12, empty=0.1))


@flex_cases(WIDE + REAL + ANY, [F32], count=1, tolerance=ACCUMULATED)
def misuse(c: Case) -> None:
    given = optimizer(c, [3, 2], constant=True)
    if (indices := given.get("indices")) and indices.values is not None:
        c.fails_with({indices: np.full_like(indices.values, c.choice([-1, 3]))})
    else:
        c.fails_with({given.get("grad") or given["delta"]: np.zeros([2, 3])})
