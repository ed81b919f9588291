"""The runtimes whose results are recorded."""

import contextlib
import ctypes
import math
import os
import pickle
import signal
from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .case import Case, Oracle
from .dtypes import STRING, Array, DType
from .serialize import tensors_of

M_PERTURB = -6
TIME_LIMIT_SECONDS = 30


class NoAnswer(Exception):
    """The oracle refused the case, crashed on it, or gave results that do not repeat."""


def isolated(oracle: Oracle) -> Oracle:
    """Runs `oracle` in a child process, so that its aborts and stray writes do no harm."""

    def run(case: Case, model: bytes) -> list[list[Array]]:
        reader, writer = os.pipe()
        child = os.fork()
        if child == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                signal.alarm(TIME_LIMIT_SECONDS)
                with os.fdopen(writer, "wb") as pipe:
                    pickle.dump(repeatable(lambda: oracle(case, model)), pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe:
            data = pipe.read()
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            raise NoAnswer(f"crashed with {signal.Signals(os.WTERMSIG(status)).name}")
        answer: list[list[Array]] | str = pickle.loads(data)
        if isinstance(answer, str):
            raise NoAnswer(answer)
        return answer

    return run


def repeatable(run: Callable[[], list[list[Array]]]) -> list[list[Array]] | str:
    """Runs twice with fresh memory filled differently, which exposes outputs left unwritten."""
    answers = []
    for fill in (0x55, 0xAB):
        with contextlib.suppress(AttributeError):  # Only glibc has mallopt.
            ctypes.CDLL(None).mallopt(M_PERTURB, fill)
        try:
            answers.append(run())
        except Exception as error:
            return " ".join(str(error).split()) or repr(error)
    first, second = (
        [a.tolist() if a.dtype == object else a.tobytes() for outputs in answer for a in outputs]
        for answer in answers
    )
    return answers[0] if first == second else "results differ from run to run"


def run_litert(case: Case, model: bytes, resolver: Any) -> list[list[Array]]:
    return run_interpreter(
        case, Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    )


def run_interpreter(case: Case, owner: Any) -> list[list[Array]]:
    # The public class reaches other subgraphs only in part, and mishandles packed types.
    raw = owner._interpreter
    raw.AllocateTensors(0)
    answers = []
    for invoke in case.invokes:
        if invoke.reset:
            raw.ResetVariableTensors()
        if invoke.fails:
            continue
        graph = invoke.graph
        indices = {tensor: index for index, tensor in enumerate(tensors_of(graph))}
        for tensor, values in zip(graph.inputs, invoke.inputs, strict=True):
            if list(raw.TensorSize(indices[tensor], graph.index)) != list(values.shape):
                shape = np.array(values.shape, np.int32)
                raw.ResizeInputTensor(indices[tensor], shape, False, graph.index)
        raw.AllocateTensors(graph.index)
        for tensor, values in zip(graph.inputs, invoke.inputs, strict=True):
            write(raw, indices[tensor], graph.index, tensor.dtype, values)
        raw.Invoke(graph.index)
        answers.append([read(raw, indices[t], graph.index, t.dtype) for t in graph.outputs])
    return answers


def write(raw: Any, index: int, graph: int, dtype: DType, values: Array) -> None:
    if dtype == STRING:
        # The wrapper takes a scalar's memory for its text, and that of an object is an address.
        if values.ndim == 0:
            values = np.ndarray((), f"S{len(values.item())}", values.item())
        raw.SetTensor(index, values, graph)
    elif values.ndim == 0:  # The wrapper has no view of a scalar.
        raw.SetTensor(index, values.view(raw.TensorType(index, graph)), graph)
    elif values.size:
        data = dtype.encode(values)
        ctypes.memmove(raw.tensor(raw, index, graph).ctypes.data, data, len(data))


def read(raw: Any, index: int, graph: int, dtype: DType) -> Array:
    shape = [int(size) for size in raw.TensorSize(index, graph)]
    count = math.prod(shape)
    if count == 0:
        return np.empty(shape, dtype.numpy)
    if dtype == STRING:
        return np.array(raw.GetTensor(index, graph), object).reshape(shape)
    view = raw.tensor(raw, index, graph)
    if dtype.packed_bits:
        size = -(-count * dtype.packed_bits // 8)
        data = ctypes.string_at(view.ctypes.data, size) if shape else view.tobytes()
        return dtype.unpack(data, count).reshape(shape)
    # The wrapper shows 8-bit floats as bytes.
    if view.dtype != dtype.numpy and not (dtype.is_float and view.itemsize == 1):
        raise NoAnswer(f"an output declared as {dtype} became {view.dtype}")
    return np.array(np.asarray(view).view(dtype.numpy))


@isolated
def litert(case: Case, model: bytes) -> list[list[Array]]:
    """LiteRT's reference kernels, or its usual ones for an op that has none."""
    try:
        return run_litert(case, model, OpResolverType.BUILTIN_REF)
    except (ValueError, RuntimeError) as error:
        if "Didn't find op" not in str(error) and "unresolved custom op" not in str(error):
            raise
    return run_litert(case, model, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


@isolated
def litert_optimized(case: Case, model: bytes) -> list[list[Array]]:
    """LiteRT's usual kernels without XNNPACK, for types that the reference kernel lacks."""
    return run_litert(case, model, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def tflite_micro(
    case: Case, model: bytes, amend: Callable[[Case, list[list[Array]]], None] | None = None
) -> list[list[Array]]:
    """TFLite Micro. It infers no shapes, so every result must declare its own.

    `amend` fills in the parts of its results that it leaves unwritten.
    """
    from tflite_micro import runtime  # Slow to import, and few families need it.

    def run(case: Case, model: bytes) -> list[list[Array]]:
        interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 22)
        answers = []
        for invoke in case.invokes:
            if invoke.reset:
                interpreter.reset()
            if invoke.fails:
                continue
            for position, values in enumerate(invoke.inputs):
                interpreter.set_input(values, position)
            if interpreter.invoke():
                raise NoAnswer("the invoke failed")
            answers.append([np.array(interpreter.get_output(i)) for i in range(len(case.outputs))])
        if amend:
            amend(case, answers)
        return answers

    return isolated(run)(case, model)
