"""Tests the library that FLEXLITE_DELEGATE names on stock LiteRT. `.ci/litert` runs this."""

import contextlib
import ctypes
import gc
import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate
from numpy.testing import assert_array_equal

LIBRARY = os.environ["FLEXLITE_DELEGATE"]
MODELS = Path(__file__).resolve().with_name("models")
OWN_MODELS = MODELS.parents[3] / "tests/models"


def opened(name: str | Path, delegate: Any = None, **options: Any) -> Any:
    path = name if isinstance(name, Path) else MODELS / f"{name}.tflite"
    delegates = [delegate or load_delegate(LIBRARY)]
    return Interpreter(str(path), experimental_delegates=delegates, **options)


def limited(name: str | Path, limit: str) -> Any:
    return opened(name, load_delegate(LIBRARY, {"memory_limit": limit}))


def ints(*values: int) -> Any:
    return np.array(values, np.int32)


def floats(*values: float) -> Any:
    return np.array(values, np.float32)


def run(interpreter: Any, *inputs: Any) -> list[Any]:
    """The outputs, each as a flat list."""
    indices = [detail["index"] for detail in interpreter.get_input_details()]
    for index, value in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()
    for index, value in zip(indices, inputs, strict=True):
        interpreter.set_tensor(index, value)
    interpreter.invoke()
    outputs = interpreter.get_output_details()
    return [interpreter.get_tensor(detail["index"]).ravel().tolist() for detail in outputs]


def add(interpreter: Any, turns: int, *values: float) -> float:
    runner = interpreter.get_signature_runner("add")
    return float(runner(input0=ints(turns), input1=floats(*values))["output0"][0])


def heap_bytes() -> int:
    class Figures(ctypes.Structure):
        _fields_ = [("words", ctypes.c_size_t * 10)]

    ask = ctypes.CDLL(None).mallinfo2
    ask.restype = Figures
    gc.collect()
    words = ask().words
    # Those in mapped blocks, and those in the arenas.
    return int(words[4] + words[7])


class StaticDelegate:
    """It allows no dynamic tensor, so a resize undoes all delegates and applies them again."""

    def __init__(self) -> None:
        self.applications = 0
        self.prepare = ctypes.CFUNCTYPE(ctypes.c_int)(self.count)
        self.fields = (ctypes.c_void_p * 8)(None, ctypes.cast(self.prepare, ctypes.c_void_p))

    def count(self) -> int:
        self.applications += 1
        return 0

    def _get_native_delegate_pointer(self) -> int:
        return ctypes.addressof(self.fields)


class Tensors(unittest.TestCase):
    def test_shapes_follow_the_inputs_and_the_data(self) -> None:
        interpreter = opened("positives")
        self.assertEqual(run(interpreter, floats(1, -2, 3)), [[2, -4, 6], [0, 2]])
        self.assertEqual(run(interpreter, floats(-1)), [[-2], []])
        self.assertEqual(run(interpreter, floats(*[1] * 5000)), [[2] * 5000, [*range(5000)]])

    def test_shapes_are_known_before_an_invoke(self) -> None:
        interpreter = opened("positives")
        interpreter.resize_tensor_input(0, [7])
        interpreter.allocate_tensors()
        assert_array_equal(interpreter.get_output_details()[0]["shape"], [7])

    def test_the_delegate_shows_no_tensor_of_its_own(self) -> None:
        plain = Interpreter(str(MODELS / "positives.tflite"))
        details = opened("positives").get_tensor_details()
        self.assertEqual(len(details), len(plain.get_tensor_details()))


class Lists(unittest.TestCase):
    def test_a_list_keeps_its_value_for_each_reader(self) -> None:
        rows = [
            ("list_passed_through", 3, [[], [2]]),
            ("lists_swapped", 5, [[1, 3], [0, 2, 4]]),
            ("lists_swapped", 0, [[], []]),
            ("lists_in_nested_loops", 3, [[0, 0, 1, 0, 1, 3]]),
            ("list_in_a_condition", 3, [[3, 3, 3]]),
            ("list_around_a_case", 1, [[1, 3]]),
            ("list_around_a_composite", 1, [[1, 2]]),
            ("large_list_kept", 5, [[10], [0]]),
        ]
        flags = ["preserve_all_tensors", "disable_delegate_clustering"]
        for name, turns, expected in rows:
            for options in [{}, *({f"experimental_{flag}": True} for flag in flags)]:
                with self.subTest(name, turns=turns, **options):
                    interpreter = opened(name, **options)
                    for _ in range(2):
                        self.assertEqual(run(interpreter, ints(turns)), expected)

    def test_a_list_with_one_reader_is_never_copied(self) -> None:
        """The limit has room for the list, but not for a copy."""
        interpreter = limited("large_list", "12M")
        for _ in range(3):
            self.assertEqual(run(interpreter, ints(1000)), [[499500]])
        with self.assertRaisesRegex(RuntimeError, "FlexTensorListSetItem.*memory limit"):
            run(limited("large_list_kept", "12M"), ints(2))

    def test_a_variable_holds_a_list(self) -> None:
        interpreter = opened("list_in_a_variable")
        run(interpreter, ints(4))
        self.assertEqual(run(interpreter, ints(7)), [[4, 7]])


class Memory(unittest.TestCase):
    SLACK = 64 << 10

    def test_it_is_flat_over_a_long_loop(self) -> None:
        interpreter = limited("scratch_in_a_loop", "256K")
        run(interpreter, ints(20))
        before = heap_bytes()
        self.assertEqual(run(interpreter, ints(5000)), [[5000 * 4999 // 2]])
        self.assertLess(heap_bytes() - before, self.SLACK)

    def test_it_is_flat_over_many_invokes(self) -> None:
        for name in ["micro_lstm_gesture", "tf1_tensor_array_rnn"]:
            interpreter = limited(OWN_MODELS / f"{name}.tflite", "256K")
            run(
                interpreter,
                *(np.ones(it["shape"], it["dtype"]) for it in interpreter.get_input_details()),
            )
            sizes = []
            for invokes in (30, 500):
                for _ in range(invokes):
                    interpreter.invoke()
                sizes.append(heap_bytes())
            self.assertLess(sizes[1] - sizes[0], self.SLACK // 8, name)

    def test_an_interpreter_takes_its_state_with_it(self) -> None:
        delegate = load_delegate(LIBRARY)
        run(opened("large_list", delegate), ints(3))
        before = heap_bytes()
        for _ in range(20):
            run(opened("large_list", delegate), ints(3))
        self.assertLess(heap_bytes() - before, self.SLACK)


class State(unittest.TestCase):
    def test_signatures_and_both_kinds_of_op_share_a_variable(self) -> None:
        interpreter = opened("builtin_variable")
        self.assertEqual(add(interpreter, 3, 2), 106)
        self.assertEqual(add(interpreter, 2, 1, 2, 3), 118)
        self.assertEqual(interpreter.get_signature_runner("read")()["output0"], [118])

    def test_a_variable_outlasts_the_nodes_of_the_delegate(self) -> None:
        static = StaticDelegate()
        delegates = [load_delegate(LIBRARY), static]
        interpreter = Interpreter(str(MODELS / "running_total.tflite"), None, delegates)
        self.assertEqual(run(interpreter, floats(5)), [[5]])
        before = static.applications
        self.assertEqual(run(interpreter, floats(1, 2)), [[8]])
        self.assertGreater(static.applications, before)

    def test_interpreters_on_many_threads_share_a_delegate_and_no_state(self) -> None:
        delegate = load_delegate(LIBRARY, {"threads": 2})

        def total(term: int) -> float:
            interpreter = opened("builtin_variable", delegate)
            return [add(interpreter, 50, term) for _ in range(4)][-1]

        with ThreadPoolExecutor(4) as threads:
            totals = list(threads.map(total, range(12)))
        self.assertEqual(totals, [100 + 200 * term for term in range(12)])


class Files(unittest.TestCase):
    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        os.mkdir("folder")
        Path("folder/secret").write_text("contents")

    def test_an_input_allows_its_path_in_a_loop(self) -> None:
        given = opened("files_in_a_loop").get_signature_runner("given")
        self.assertEqual(
            given(input0=np.array(b"folder/secret"), input1=ints(1))["output0"], b"contents"
        )

    def test_any_other_path_needs_an_allowed_folder(self) -> None:
        with self.assertRaisesRegex(
            RuntimeError, 'may not use the path "folder/secret".*allow_dir'
        ):
            opened("files_in_a_loop").get_signature_runner("chosen")(input0=ints(1))
        delegate = load_delegate(LIBRARY, {"allow_dir": f"{MODELS}{os.pathsep}folder"})
        chosen = opened("files_in_a_loop", delegate).get_signature_runner("chosen")
        self.assertEqual(chosen(input0=ints(1))["output0"], b"contents")


class Errors(unittest.TestCase):
    def test_options_are_checked(self) -> None:
        rows = [
            ("thread", 2, 'option "thread": there is no such option; the options are allow_dir'),
            ("threads", "two", '"two" is not a count'),
            ("threads", 0, "threads must be from 1"),
            ("memory_limit", "1T", '"1T" is not a size'),
            ("kernels", "fast", '"fast" is not one of reference'),
            ("allow_dir", MODELS / "absent", "allowed folder.*absent"),
        ]
        for key, value, pattern in rows:
            with self.subTest(key), self.assertRaisesRegex(ValueError, pattern):
                load_delegate(LIBRARY, {key: value})

    def test_every_missing_op_is_named(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "not available: FlexFirst, FlexSecond"):
            opened("missing_ops")

    def test_a_damaged_op_is_named(self) -> None:
        with self.assertRaisesRegex(RuntimeError, r"node 0 \(FlexErf\): its options are damaged"):
            opened("damaged_options").allocate_tensors()

    def test_an_interpreter_works_after_a_failed_invoke(self) -> None:
        interpreter = opened("positives")
        with self.assertRaisesRegex(RuntimeError, r"^flexlite: node 2 \(FlexAssert\).*\[200\]"):
            run(interpreter, floats(200))
        self.assertEqual(run(interpreter, floats(2)), [[4], [0]])
        interpreter = opened("large_list")
        with self.assertRaisesRegex(RuntimeError, "index -1 is out of range"):
            run(interpreter, ints(-1))
        self.assertEqual(run(interpreter, ints(4)), [[6]])


class Preloaded(unittest.TestCase):
    """Programs that know nothing of the delegate."""

    INTERPRETER = f"""
from ai_edge_litert.interpreter import Interpreter, load_delegate
path = "{MODELS / "large_list_kept.tflite"}"
interpreter = Interpreter(path)
interpreter.allocate_tensors()
interpreter.tensor(0)()[:] = 5
interpreter.invoke()
print("total", *interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
"""

    def output(self, program: str, options: str = "") -> str:
        environment = {**os.environ, "LD_PRELOAD": LIBRARY, "FLEXLITE_DELEGATE_OPTIONS": options}
        line = [sys.executable, "-c", program]
        done = subprocess.run(line, env=environment, capture_output=True, text=True, timeout=120)
        self.assertGreaterEqual(done.returncode, 0, done.stderr)
        return done.stdout + done.stderr

    def test_options_come_from_the_environment(self) -> None:
        self.assertIn("total 10", self.output(self.INTERPRETER))
        self.assertIn("limit of 1024", self.output(self.INTERPRETER, "threads=2; memory_limit=1K"))
        self.assertIn('OPTIONS: option "speed"', self.output(self.INTERPRETER, "speed=9"))

    def test_the_options_of_a_second_delegate_are_not_ignored(self) -> None:
        again = f"Interpreter(path, experimental_delegates=[load_delegate('{LIBRARY}')])"
        self.assertIn("has this delegate already", self.output(self.INTERPRETER + again))

    def test_a_compiled_model_gives_the_same_as_an_interpreter(self) -> None:
        path = OWN_MODELS / "all_flex_cnn.tflite"
        program = f"""
import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
model = CompiledModel.from_file("{path}")
inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
inputs[0].write(np.ones(inputs[0].get_tensor_details()["shape"], np.float32))
model.run_by_index(0, inputs, outputs)
print(outputs[0].read(np.prod(outputs[0].get_tensor_details()["shape"]), np.float32).tolist())
"""
        interpreter = opened(path)
        shape = interpreter.get_input_details()[0]["shape"]
        (expected,) = run(interpreter, np.ones(shape, np.float32))
        self.assertIn(str(expected), self.output(program))


if __name__ == "__main__":
    unittest.main(warnings="ignore")
