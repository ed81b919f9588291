"""TensorFlow's resource variables."""

import numpy as np

from ..case import EXACT, Case
from ..dtypes import BF16, BOOL, C64, F16, F32, F64, I8, I32, I64, STRING, U16, U64, DType
from ..flex import flex, resource_cases
from ..graph import Graph, Tensor
from . import control
from .lists import fixed

ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
REALS = [F32, F16, I8, U64]
NUMBERS = [*REALS, C64]
MOVED = [F32, U16, BOOL, STRING]


def handle(graph: Graph, name: str = "v") -> Tensor:
    return flex(graph, "VarHandleOp", dtype=graph.dtype, shape=None, shared_name=name)[0]


def variable(c: Case, value: Tensor) -> Tensor:
    resource = handle(c)
    flex(c, "AssignVariableOp", resource, value)
    return resource


def read(graph: Graph, resource: Tensor) -> Tensor:
    return flex(graph, "ReadVariableOp", resource, dtype=graph.dtype)[0]


def index_type(c: Case) -> DType:
    return c.choice([I32, I64])


@resource_cases(
    ["VarHandleOp", "AssignVariableOp", "ReadVariableOp", "VariableShape", "VarIsInitializedOp"],
    [F32, STRING],
    count=2,
    tolerance=EXACT,
)
def assign_and_read(c: Case) -> None:
    resource = handle(c, c.cycle(["weights", ANONYMOUS]))
    for _ in range(2):
        flex(c, "VarIsInitializedOp", resource)
        flex(c, "AssignVariableOp", resource, c.operand(c.shape(most=6, empty=0.2)))
        flex(c, "VariableShape", resource, out_type=index_type(c))
        read(c, resource)
    c.invoke()
    c.invoke()


@resource_cases("AssignVariableOp", [BF16], count=1, tolerance=EXACT)
def validated_shape(c: Case) -> None:
    resource, value = variable(c, c.input([2])), c.input([2])
    flex(c, c.name, resource, value, validate_shape=True)
    read(c, resource)
    c.fails_with({value: c.values([3])})


@resource_cases("DestroyResourceOp", [F32], count=2, tolerance=EXACT)
def destroying(c: Case) -> None:
    resource, is_lenient = variable(c, c.input([2])), c.cycle([True, False])
    for _ in range(2):
        flex(c, c.name, resource, ignore_lookup_error=is_lenient)
    flex(c, "VarIsInitializedOp", resource)
    flex(c, "AssignVariableOp", resource, c.input([3]))
    read(c, resource)
    c.invoke(fails=not is_lenient)


@resource_cases(["AssignAddVariableOp", "AssignSubVariableOp"], [*NUMBERS, BF16, F64], count=1)
def accumulating(c: Case) -> None:
    """A value that was read before stays as it was."""
    shape = c.shape(most=20, empty=0.1)
    resource, value = variable(c, c.operand(shape)), c.input(shape)
    for _ in range(2):
        read(c, resource)
        flex(c, c.name, resource, value)
    read(c, resource)
    c.invoke()
    c.fails_with({value: c.values([*shape, 1])})


@resource_cases("AssignAddVariableOp", [I32], count=1, tolerance=EXACT)
def shared_with_builtins(c: Case) -> None:
    """Builtins start the variable and read it, and two signatures update it by either handle."""
    c.signature, first, step = "add", c.values([2]), c.values([2])
    start, other = c.subgraph(), c.subgraph("subtract")
    control.assign(start, control.handle(start, "v"), start.constant(first))
    control.call_once(c, start)
    resource = control.handle(c, "v")
    flex(c, c.name, resource, c.input(step))
    control.read(c, resource, I32)
    resource = handle(other)
    flex(other, "AssignSubVariableOp", resource, other.input(3 * step))
    read(other, resource)
    for graph, steps in ((c, 1), (c, 2), (other, -1), (c, 0)):
        c.invoke(graph=graph, expected=[first + steps * step])


@resource_cases("ResourceGather", MOVED, count=3, tolerance=EXACT)
def gathering(c: Case) -> None:
    batch, row = c.cycle([[], [], [2]]), c.shape((0, 2), most=4)
    picks = c.values([*batch, *c.shape((1, 2), most=4)], I32, 0, 2)
    resource, indices = variable(c, c.input([*batch, 3, *row])), c.input(picks, index_type(c))
    flex(c, c.name, resource, indices, dtype=c.dtype, batch_dims=len(batch))
    c.fails_with({indices: picks + 3})


@resource_cases("ResourceGatherNd", MOVED, count=2, tolerance=EXACT)
def gathering_slices(c: Case) -> None:
    picks = c.values([*c.shape((0, 2), most=4), c.integer(1, 3)], I32, 0, 1)
    resource, indices = variable(c, c.input([2, 3, 2])), c.input(picks, index_type(c))
    flex(c, c.name, resource, indices, dtype=c.dtype)
    c.fails_with({indices: picks + 2})


@resource_cases([f"ResourceScatter{op}" for op in ("Add", "Sub", "Mul", "Div")], NUMBERS, count=2)
@resource_cases(["ResourceScatterMin", "ResourceScatterMax"], REALS, count=2, tolerance=EXACT)
@resource_cases("ResourceScatterUpdate", MOVED, count=2, tolerance=EXACT)
def scattering(c: Case) -> None:
    row, picks = c.shape((0, 2), most=4), c.values(c.shape((0, 2), most=4), I32, 0, 2)
    resource, indices = variable(c, c.input([3, *row])), c.input(picks, index_type(c))
    divides = c.name.endswith("Div")
    values = c.values(c.cycle([[*picks.shape, *row], []]), None, *([1, 5] if divides else []))
    updates = c.input(values)
    read(c, resource)
    flex(c, c.name, resource, indices, updates)
    read(c, resource)
    by_zero = divides and c.dtype.is_integer
    c.fails_with({updates: np.zeros_like(values)} if by_zero else {indices: picks - 3})


@resource_cases("ResourceScatterNdAdd", [*NUMBERS, BOOL], count=2)
@resource_cases("ResourceScatterNdSub", NUMBERS, count=2)
@resource_cases(["ResourceScatterNdMin", "ResourceScatterNdMax"], REALS, count=2, tolerance=EXACT)
@resource_cases("ResourceScatterNdUpdate", MOVED, count=2, tolerance=EXACT)
def scattering_slices(c: Case) -> None:
    shape, depth, batch = [2, 3, 2], c.integer(1, 3), c.shape((1, 2), most=4)
    picks = c.values([*batch, depth], I32, 0, 1)
    # TensorFlow applies only the first of a vector of indices.
    if picks.shape == (1, 1):
        picks = picks[:, 0]
    resource, indices = variable(c, c.input(shape)), c.input(picks, index_type(c))
    updates, policy = c.input([*batch, *shape[depth:]]), c.cycle(["", "IGNORE"])
    flex(c, c.name, resource, indices, updates, bad_indices_policy=policy)
    read(c, resource)
    c.invoke({indices: picks + 2}, fails=not policy)
    c.invoke()


@resource_cases("ResourceStridedSliceAssign", MOVED, count=3, tolerance=EXACT)
def assigning_a_slice(c: Case) -> None:
    begin, end, strides, masks, shape = c.cycle(
        [
            ([1, 0], [3, 4], [1, 2], {}, [2, 2]),
            ([-1, 0], [0, 0], [1, -1], {"shrink_axis_mask": 1, "begin_mask": 2}, [3]),
            ([0, 1], [0, 3], [1, 1], {"ellipsis_mask": 1}, []),
        ]
    )
    resource, value = variable(c, c.input([3, 4])), c.input(shape)
    flex(c, c.name, resource, c.ints(begin), c.ints(end), fixed(c, strides), value, **masks)
    read(c, resource)
    c.fails_with({value: c.values([5])})
