"""An oracle for ops whose 16-bit float kernels in TensorFlow round after every operation."""

import numpy as np

from .case import Case
from .dtypes import BF16, F16, F32, Array
from .flex import WORKER, run_raw_ops


def run_in_f32(case: Case, model: bytes) -> list[list[Array]]:
    results = [tensor.dtype for tensor in case.outputs]
    tensors = {t for node in case.nodes for t in (*node.inputs, *node.outputs) if t}
    halves = [(tensor, tensor.dtype) for tensor in tensors if tensor.dtype in (F16, BF16)]
    for tensor, _ in halves:
        tensor.dtype = F32
        if tensor.values is not None:
            tensor.values = tensor.values.astype(np.float32)
    for invoke in case.invokes:
        pairs = zip(invoke.inputs, invoke.graph.inputs, strict=True)
        invoke.inputs = [values.astype(tensor.dtype.numpy) for values, tensor in pairs]
    answers = run_raw_ops(case, model)
    for tensor, dtype in halves:
        tensor.dtype = dtype
    return [[a.astype(t.numpy) for a, t in zip(each, results, strict=True)] for each in answers]


def rounded_once(case: Case, model: bytes) -> list[list[Array]]:
    """`raw_ops`, with f16 and bf16 worked out by the f32 kernel and rounded at the end."""
    return WORKER.ask(run_in_f32, case, model)
