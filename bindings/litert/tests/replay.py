"""Replays the conformance suite's Flex cases on LiteRT with the delegate.

python -m bindings.litert.tests.replay LIBRARY [FAMILY...]
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

from tests.conformance import container, oracles
from tests.conformance.container import Stored, StoredInvoke
from tests.conformance.dtypes import EVERY_TYPE, STRING, Array, DType

CASES = Path(container.__file__).with_name("cases")
# Where the cases keep their files.
FOLDER = "target/conformance-files"
TYPES = {dtype.code: dtype for dtype in EVERY_TYPE if not dtype.quantized}


def array(stored: Stored) -> Array:
    code, shape, data = stored
    if TYPES[code] != STRING:
        return np.frombuffer(data, TYPES[code].numpy).reshape(shape)
    ends = np.frombuffer(data, "<i4", int(np.prod(shape)) + 1, 4)
    strings = [data[start:end] for start, end in zip(ends, ends[1:], strict=False)]
    return np.array(strings, object).reshape(shape)


def matches(actual: Array, expected: Array, dtype: DType, tolerance: tuple[float, ...]) -> bool:
    if actual.shape != expected.shape or not (dtype.is_float or dtype.is_complex):
        return np.array_equal(actual, expected)
    wide = np.complex128 if dtype.is_complex else np.float64
    actual, expected = (it.astype(wide).ravel().view(np.float64) for it in (actual, expected))
    relative, absolute, of_largest = tolerance
    absolute += of_largest * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(actual, expected, relative, absolute, equal_nan=True)


def run(raw: Any, model: Any, invoke: StoredInvoke) -> None:
    """Raises an `AssertionError` for a wrong result, and any other error for a refusal."""
    signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
    keys = {it.SignatureKey().decode(): it.SubgraphIndex() for it in signatures}
    index = keys.get(invoke.signature, 0)
    graph = model.Subgraphs(index)
    inputs = [(graph.Inputs(at), stored) for at, stored in enumerate(invoke.inputs)]
    for tensor, (_, shape, _) in inputs:
        raw.ResizeInputTensor(tensor, np.array(shape, np.int32), False, index)
    raw.AllocateTensors(index)
    for tensor, stored in inputs:
        oracles.write(raw, tensor, index, TYPES[stored[0]], array(stored))
    raw.Invoke(index)
    for position, (stored, tolerance) in enumerate(invoke.outputs):
        dtype, expected = TYPES[stored[0]], array(stored)
        actual = oracles.read(raw, graph.Outputs(position), index, dtype)
        assert matches(actual, expected, dtype, tolerance), f"{actual} is not {expected}"


def replay(delegate: Any, content: bytes, invokes: list[StoredInvoke]) -> None:
    interpreter = Interpreter(
        model_content=content,
        experimental_delegates=[delegate],
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    for invoke in invokes:
        try:
            run(interpreter._interpreter, schema.Model.GetRootAs(content), invoke)
        except (RuntimeError, ValueError):
            if not invoke.fails:
                raise
        else:
            assert not invoke.fails, "an invoke that should fail has worked"


def main(library: str, *families: str) -> None:
    library = os.path.abspath(library)
    files = [CASES / f"{family}.xz" for family in families] or sorted(CASES.glob("flex_*.xz"))
    passed = failed = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.makedirs(FOLDER)
        delegate = load_delegate(library, {"allow_dir": FOLDER})
        for op, data in (item for file in files for item in container.read(file).items()):
            for label, model, refusal, invokes in container.decode_all(data):
                # A delegate cannot call subgraphs, as `Case` would.
                if refusal is not None or op == "FlexCase":
                    continue
                try:
                    replay(delegate, model, invokes)
                    passed += 1
                except Exception as error:
                    print(f"FAIL {op} {label}:", " ".join(str(error).split())[:300], flush=True)
                    failed += 1
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed or not passed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
