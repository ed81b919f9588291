"""Ops that change or report a shape and move no data."""

import math

from ..case import EXACT, Case, cases
from ..dtypes import BOOL, C64, F16, F32, F64, I4, I8, I16, I32, I64, QI8, STRING, U8, U32, U64
from ..graph import Options

TYPES = [F32, F16, I4, QI8, I64, C64, BOOL, STRING]


@cases("RESHAPE", TYPES, count=3, tolerance=EXACT)
def reshape(c: Case) -> None:
    old = c.shape((0, 7), most=24, empty=0.25)
    new = [old[axis] for axis in c.permutation(len(old))]
    cut = c.integer(0, len(new))
    new = [math.prod(new[:cut]), *new[cut:]]
    if c.chance():
        new[c.integer(0, len(new) - 1)] = -1
    if c.cycle([True, False, False]):
        c.op(c.name, [c.input(old)], Options("Reshape", new_shape=new))
    else:
        c.op(c.name, [c.input(old), c.ints(new)])


@cases("RESHAPE", [F32], count=1, tolerance=EXACT)
def old_scalar_shape(c: Case) -> None:
    c.op(c.name, [c.input([1, 1])], Options("Reshape", new_shape=[0]))


@cases("RESHAPE", [F32], count=1)
def open_size_beside_zero(c: Case) -> None:
    c.op(c.name, [c.input([0, 6]), c.ints([2, 0, -1])])


@cases("RESHAPE", [F32], count=3)
def bad_shape(c: Case) -> None:
    c.op(c.name, [c.input([2, 3]), c.ints(c.cycle([[4], [-1, -1], [-2, -3]]), constant=True)])
    c.refused()


@cases("SQUEEZE", TYPES, count=3, tolerance=EXACT)
def squeeze(c: Case) -> None:
    shape = [c.choice([1, 1, size]) for size in c.shape((0, 7), empty=0.1)]
    axes = [c.either_sign(i, len(shape)) for i, n in enumerate(shape) if n == 1 and c.chance()]
    c.op(c.name, [c.input(shape)], Options("Squeeze", squeeze_dims=axes))


@cases("SQUEEZE", [F32], count=2)
def bad_squeeze(c: Case) -> None:
    c.op(c.name, [c.input([2, 1])], Options("Squeeze", squeeze_dims=[c.cycle([0, 2])]))
    c.refused("axis")


@cases("EXPAND_DIMS", TYPES, count=3, tolerance=EXACT)
def expand_dims(c: Case) -> None:
    shape = c.shape((0, 6), most=12, empty=0.1)
    axis = c.either_sign(c.integer(0, len(shape)), len(shape) + 1)
    c.op(c.name, [c.input(shape), c.ints(c.choice([axis, [axis]]), c.choice([I32, I64]))])


@cases(["SHAPE", "RANK"], [F32, QI8, BOOL, STRING], count=3)
def shape_and_rank(c: Case) -> None:
    out = c.cycle([I32, I64]) if c.name == "SHAPE" else I32
    options = Options("Shape", out_type=out.code) if c.name == "SHAPE" else None
    x = c.input(c.shape((0, 7), most=8, empty=0.2))
    c.op(c.name, [x], options, c.result(out))
    c.invoke()
    c.invoke({x: c.values(c.shape((1, 3), most=8))})


@cases("BROADCAST_ARGS", [I32, I64], count=8)
def broadcast_args(c: Case) -> None:
    c.op(c.name, [c.ints(shape, c.dtype) for shape in c.broadcast_pair((1, 8), most=10_000)])


@cases("BROADCAST_ARGS", [I32], count=1)
def shapes_that_clash(c: Case) -> None:
    left = c.ints([3, 1], constant=False)
    c.op(c.name, [left, c.ints([3, 2])])
    c.fails_with({left: [2, 1]})


@cases("BITCAST", [F16, F32, F64, I8, I16, I32, I64, U8, U32, U64, C64], count=3, tolerance=EXACT)
def bitcast(c: Case) -> None:
    out = c.choice([U8, I16, F32, U32, I64])
    parts = out.numpy().itemsize // c.dtype.numpy().itemsize
    shape = c.shape((0, 3), most=6, empty=0.1) + [parts] * (parts > 1)
    c.op(c.name, [c.operand(shape)], None, c.result(out))


@cases("BITCAST", [U8], count=1)
def bad_bitcast(c: Case) -> None:
    c.op(c.name, [c.input([2, 3])], None, c.result(F32))
    c.refused("last axis")
