"""Flex ops in cases, and TensorFlow as their oracle. Needs requirements-flex.txt."""

import itertools
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers
from tensorflow.core.framework import node_def_pb2
from tensorflow.python.eager import context
from tensorflow.python.framework import op_def_library, op_def_registry

from .case import CLOSE, Build, Case, Oracle, Tolerance, cases
from .dtypes import EVERY_TYPE, RESOURCE, STRING, VARIANT, Array, DType
from .graph import Graph, Node, Tensor
from .oracles import TIME_LIMIT_SECONDS, NoAnswer, repeatable, run_interpreter

Argument = Tensor | Sequence[Tensor]
SPECIAL = {STRING: tf.string, RESOURCE: tf.resource, VARIANT: tf.variant}
# What `tf.raw_ops` calls the arguments and attributes that it does not name as their ops do.
RENAMED = {
    ("ExpandDims", "dim"): "axis",
    ("Select", "t"): "x",
    ("Select", "e"): "y",
    ("Split", "split_dim"): "axis",
    ("SplitV", "split_dim"): "axis",
    ("Squeeze", "squeeze_dims"): "axis",
    ("Where", "input"): "condition",
    **{
        (op, "reduction_indices"): "axis"
        for op in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")
    },
}
CONTAINERS = itertools.count()


def to_tensorflow(value: Any) -> Any:
    """An attribute's value, with our types and subgraphs as TensorFlow names them."""
    if isinstance(value, list | tuple):
        return [to_tensorflow(item) for item in value]
    if isinstance(value, DType):
        return SPECIAL.get(value) or tf.as_dtype(value.numpy)
    return value.function_name if isinstance(value, Graph) else value


def from_tensorflow(number: int) -> DType:
    dtype = tf.as_dtype(number)
    plain = [t for t in (*SPECIAL, *EVERY_TYPE) if not (t.packed_bits or t.quantized)]
    stored = tf.as_dtype(dtype.name.removeprefix("q")) if dtype.is_quantized else dtype
    return next(t for t in plain if to_tensorflow(t) == stored)


class FlexNode(Node):
    """A node that remembers how to call its op in `tf.raw_ops`."""

    arguments: dict[str, Argument]
    attributes: dict[str, Any]


def flex(graph: Graph, name: str, *arguments: Argument, **attributes: Any) -> list[Tensor]:
    """Adds a TensorFlow op and returns its outputs.

    A list argument is a list of tensors. Attributes that follow from the arguments are filled in,
    and those with defaults are left out of the model unless given.
    """
    op = op_def_registry.get(name.removeprefix("Flex"))
    given = {key: to_tensorflow(value) for key, value in attributes.items()}
    stated = dict(given)
    inputs: list[Tensor] = []
    for declared, argument in zip(op.input_arg, arguments, strict=True):
        tensors = [argument] if isinstance(argument, Tensor) else list(argument)
        inputs += tensors
        types = to_tensorflow([tensor.dtype for tensor in tensors])
        stated = {declared.number_attr: len(types), declared.type_list_attr: types, **stated}
        stated = {declared.type_attr: types[0], **stated} if types else stated
    definitions = {attribute.name: attribute for attribute in op.attr}
    node_def = node_def_pb2.NodeDef(op=op.name)
    for key in filter(None, stated):
        value = op_def_library.value_to_attr_value(stated[key], definitions[key].type, key)
        node_def.attr[key].CopyFrom(value)

    def value_of(key: str) -> Any:
        return node_def.attr[key] if key in node_def.attr else definitions[key].default_value

    outputs = []
    for declared in op.output_arg:
        if declared.type_list_attr:
            numbers = list(value_of(declared.type_list_attr).list.type)
        else:
            count = value_of(declared.number_attr).i if declared.number_attr else 1
            numbers = [declared.type or value_of(declared.type_attr).type] * count
        outputs += [graph.result(from_tensorflow(number)) for number in numbers]

    options = flexbuffers.Builder()
    with options.Vector():
        options.String(op.name)
        # The NodeDef is typed as a string although it is not text.
        encoded = node_def.SerializeToString(deterministic=True)
        options._WriteBlob(encoded, append_zero=True, type_=flexbuffers.Type.STRING)
    node = FlexNode(f"Flex{op.name}", inputs, outputs, bytes(options.Finish()), (), None)
    node.arguments = {arg.name: value for arg, value in zip(op.input_arg, arguments, strict=True)}
    node.attributes = given
    graph.nodes.append(node)
    return outputs


def call_raw_op(node: FlexNode, values: dict[Tensor, Any]) -> list[Any]:
    op = op_def_registry.get(node.name.removeprefix("Flex"))
    keywords = dict(node.attributes)
    for declared in op.input_arg:
        argument = node.arguments[declared.name]
        tensors = [values[t] for t in ([argument] if isinstance(argument, Tensor) else argument)]
        # Quantised types travel as plain integers, and the Python wrapper infers the attribute.
        wanted = (
            tf.as_dtype(declared.type) if declared.type else node.attributes.get(declared.type_attr)
        )
        keywords.pop(declared.type_attr, None)
        if wanted is not None and wanted.is_quantized:
            tensors = [tf.bitcast(tensor, wanted) for tensor in tensors]
        keywords[declared.name] = tensors[0] if isinstance(argument, Tensor) else tensors
    keywords = {RENAMED.get((op.name, key), key): value for key, value in keywords.items()}
    result = getattr(tf.raw_ops, op.name)(**keywords)
    results = tf.nest.flatten(result) if op.output_arg else []
    return [
        tf.bitcast(result, to_tensorflow(tensor.dtype)) if result.dtype.is_quantized else result
        for result, tensor in zip(results, node.outputs, strict=True)
    ]


def run_raw_ops(case: Case, _model: bytes) -> list[list[Array]]:
    # Seeded samplers and named resources live in the context, and a case must start afresh.
    if any(op_def_registry.get(node.name.removeprefix("Flex")).is_stateful for node in case.nodes):
        context._reset_context()
    return evaluate(case)


def run_in_new_container(case: Case, _model: bytes) -> list[list[Array]]:
    container = f"case{next(CONTAINERS)}"
    for node in case.nodes:
        if isinstance(node, FlexNode) and "shared_name" in node.attributes:
            node.attributes["container"] = container
    return evaluate(case)


def evaluate(case: Case) -> list[list[Array]]:
    answers = []
    for invoke in (invoke for invoke in case.invokes if not invoke.fails):
        graph = invoke.graph
        known = {t: t.values for node in graph.nodes for t in node.inputs if t and t.constant}
        known |= zip(graph.inputs, invoke.inputs, strict=True)
        values = {t: tf.constant(array, to_tensorflow(t.dtype)) for t, array in known.items()}
        for node in graph.nodes:
            assert isinstance(node, FlexNode), f"{node.name} needs the tensorflow_lite oracle"
            values |= zip(node.outputs, call_raw_op(node, values), strict=True)
        answers.append([np.array(values[t].numpy(), t.dtype.numpy) for t in graph.outputs])
    return answers


def run_tensorflow_lite(case: Case, model: bytes) -> list[list[Array]]:
    resolver = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return run_interpreter(
        case, tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    )


def answer(run: Oracle, case: Case, model: bytes) -> list[list[Array]] | str:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    signal.alarm(TIME_LIMIT_SECONDS)
    try:
        return repeatable(partial(run, case, model))
    finally:
        signal.alarm(0)


class Worker:
    """A child process that lasts until TensorFlow crashes it, since starting one is slow."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1, get_context("fork"))

    def ask(self, run: Oracle, case: Case, model: bytes) -> list[list[Array]]:
        try:
            result = self.pool.submit(answer, run, case, model).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1, get_context("fork"))
            result = "crashed"
        if isinstance(result, str):
            raise NoAnswer(result)
        return result


WORKER = Worker()


def raw_ops(case: Case, model: bytes) -> list[list[Array]]:
    """Calls each node's op in `tf.raw_ops`."""
    return WORKER.ask(run_raw_ops, case, model)


def resource_ops(case: Case, model: bytes) -> list[list[Array]]:
    """A much faster `raw_ops` for cases whose only state is resources."""
    return WORKER.ask(run_in_new_container, case, model)


def tensorflow_lite(case: Case, model: bytes) -> list[list[Array]]:
    """TensorFlow's own interpreter and Flex delegate, for models with builtins or subgraphs."""
    return WORKER.ask(run_tensorflow_lite, case, model)


def flex_cases(
    ops: str | Sequence[str],
    types: Sequence[DType],
    *,
    count: int = 3,
    tolerance: Tolerance = CLOSE,
    oracle: Oracle = raw_ops,
) -> Callable[[Build], Build]:
    """`cases` for TensorFlow's ops, named without `Flex` in front."""
    names = [f"Flex{op}" for op in ([ops] if isinstance(ops, str) else ops)]
    return cases(names, types, count=count, tolerance=tolerance, oracle=oracle)


resource_cases = partial(flex_cases, oracle=resource_ops)
