"""Stands in for `ai_edge_litert.interpreter` and `tflite_runtime.interpreter`."""

from __future__ import annotations

import enum
import functools
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ._native import Cancelled, Core, TimedOut, note_fork

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Details = dict[str, Any]
    Path = str | os.PathLike[str]

__all__ = [
    "Cancelled",
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "TimedOut",
    "load_delegate",
]

os.register_at_fork(after_in_child=note_fork)


class OpResolverType(enum.Enum):
    """`BUILTIN_REF` chooses the reference kernels, and all others the fastest."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def _refuse_delegate(name: object) -> NoReturn:
    raise ValueError(
        f"flexlite cannot use the delegate {name!r}: leave it out. "
        "Flex ops need none, and Interpreter(device='GPU') uses a GPU"
    )


class Delegate:
    """Making one raises ValueError, as LiteRT does for a delegate that finds no hardware."""

    def __init__(self, library: Path, options: dict[str, Any] | None = None) -> None:
        _refuse_delegate(os.fspath(library))


def load_delegate(library: Path, options: dict[str, Any] | None = None) -> Delegate:
    """Raises ValueError, since TFLite's delegates work only inside TFLite."""
    return Delegate(library, options)


class Interpreter(Core):
    """Runs a model from a file or from bytes.

    The positional arguments are LiteRT's. Those that only steer its own delegates have no effect.
    The rest are flexlite's:

    timeout: the seconds that each invoke may take before it raises `TimedOut`.
    memory_limit: the most bytes for the weights, and for the tensors.
    allow_dirs: folders whose files the model may read and write, besides paths that are inputs.
    device: where to run what it can, such as "GPU".
    plugins: TensorFlow device plugins to load, as files or folders.
    """

    def __init__(
        self,
        model_path: Path | None = None,
        model_content: bytes | bytearray | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        timeout: float | None = None,
        memory_limit: int | None = None,
        allow_dirs: Sequence[Path] = (),
        device: str | None = None,
        plugins: Sequence[Path] = (),
    ) -> None:
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"{experimental_op_resolver_type!r} is not an OpResolverType")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ValueError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        if timeout is not None and not 0 < timeout < 1e12:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        if bool(model_path) == bool(model_content):
            raise ValueError("give one of model_path and model_content")
        if model_content and not isinstance(model_content, (bytes, bytearray)):
            raise TypeError(f"model_content must be bytes, not {type(model_content).__name__}")
        for delegate in experimental_delegates or ():
            _refuse_delegate(getattr(getattr(delegate, "_library", None), "_name", delegate))
        self.experimental_compress_quantization_zero_points = (
            experimental_compress_quantization_zero_points
        )
        self._open(
            os.fsdecode(model_path) if model_path else bytes(model_content or b""),
            num_threads,
            experimental_op_resolver_type is OpResolverType.BUILTIN_REF,
            bool(experimental_preserve_all_tensors),
            memory_limit,
            allow_dirs,
            device,
            plugins,
            None if timeout is None else timedelta(seconds=timeout),
        )

    def get_input_details(self) -> list[Details]:
        """The name, index, shape, type and quantisation of each input."""
        return [self._get_tensor_details(index, 0) for index in self._subgraph(0)[1]]

    def get_output_details(self) -> list[Details]:
        """The name, index, shape, type and quantisation of each output."""
        return [self._get_tensor_details(index, 0) for index in self._subgraph(0)[2]]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """The details of every tensor that the file has in a subgraph."""
        count = self._subgraph(subgraph_index)[0]
        return [self._get_tensor_details(index, subgraph_index) for index in range(count)]

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Gives an input another shape, from the next `allocate_tensors`.

        With `strict`, only sizes that are -1 in its `shape_signature` may change.
        """
        shape = np.array(tensor_size, dtype=np.int32)
        if shape.ndim != 1:
            raise ValueError(f"a shape is one row of sizes, not {tensor_size!r}")
        self._resize(input_index, shape.tolist(), bool(strict))

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives an array over the tensor's own memory.

        Keep the function, and not its arrays: while one is alive, invoking raises RuntimeError.
        """
        return functools.partial(self._view, tensor_index)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """For each signature's key, the names of its inputs and outputs."""
        return {
            key: {side: list(names) for side, names in sides.items()}
            for key, sides in self._get_full_signature_list().items()
        }

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {"inputs": dict(inputs), "outputs": dict(outputs)}
            for key, _, inputs, outputs in self._signatures()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A function that runs a signature. The key may be left out if there is only one."""
        if signature_key is None:
            keys = list(self.get_signature_list())
            if len(keys) != 1:
                raise ValueError(f"a signature_key is needed, since the model has {keys}")
            signature_key = keys[0]
        return SignatureRunner(self, signature_key)


class InterpreterWithCustomOps(Interpreter):
    """Works while there is nothing to register, since a registerer adds to TFLite's own table."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any):
        for registerer in custom_op_registerers or ():
            raise ValueError(f"flexlite cannot use the custom op registerer {registerer!r}")
        super().__init__(**kwargs)


class SignatureRunner:
    """Called with an array for each input's name, it gives an array for each output's."""

    def __init__(self, interpreter: Interpreter | None = None, signature_key: str | None = None):
        if not interpreter:
            raise ValueError("a signature runner needs an interpreter")
        signatures = {row[0]: row for row in interpreter._signatures()}
        if signature_key not in signatures:
            keys = list(signatures)
            raise ValueError(f"there is no signature {signature_key!r}; the model has {keys}")
        _, self._subgraph, inputs, outputs = signatures[signature_key]
        self._interpreter, self._inputs, self._outputs = interpreter, dict(inputs), dict(outputs)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, not {list(inputs)}")
        given = [(index, inputs[name]) for name, index in self._inputs.items()]
        results = self._interpreter._call(self._subgraph, given, list(self._outputs.values()))
        return dict(zip(self._outputs, results, strict=True))

    def get_input_details(self) -> dict[str, Details]:
        """The details of each input, by its name in the signature."""
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        """The details of each output, by its name in the signature."""
        return self._details(self._outputs)

    def _details(self, indices: dict[str, int]) -> dict[str, Details]:
        details = self._interpreter._get_tensor_details
        return {name: details(index, self._subgraph) for name, index in indices.items()}
