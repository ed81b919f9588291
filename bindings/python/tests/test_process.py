"""How the interpreter lives in a process: threads, signals, forks, plugins and the command."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import flexlite._native
import numpy as np
import pytest
from flexlite.interpreter import Cancelled, Interpreter, TimedOut, load_delegate

BLOCKS = "tests/models/blocks_int8.tflite"


def run(it, value):
    it.set_tensor(it.get_input_details()[0]["index"], value)
    it.invoke()
    return it.get_tensor(it.get_output_details()[0]["index"])


def ready(path, **options):
    it = Interpreter(path, **options)
    it.allocate_tensors()
    return it


def spin(it, turns=2**31 - 1):
    return run(it, np.full(it.get_input_details()[0]["shape"], turns, "i4")).item()


def digest(it):
    shape = it.get_input_details()[0]["shape"]
    values = np.random.default_rng(0).integers(-128, 128, [5, *shape], "i1")
    return b"".join(run(it, value).tobytes() for value in values)


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def test_other_threads_run_during_an_invoke_and_can_cancel_it():
    it = ready("tests/models/spin.tflite")
    with ThreadPoolExecutor() as pool:
        invoke = pool.submit(spin, it)
        while not invoke.done():
            it.cancel()
            time.sleep(0.01)
    assert isinstance(invoke.exception(), Cancelled)
    assert spin(it, 5) == 5


def test_a_timeout_raises():
    it = ready("tests/models/spin.tflite", timeout=0.2)
    with pytest.raises(TimedOut, match="timeout of 200ms"):
        spin(it)
    assert spin(it, 5) == 5


def test_ctrl_c_ends_an_invoke():
    it = ready("tests/models/spin.tflite", timeout=60)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        spin(it)
    assert spin(it, 5) == 5


def test_a_handler_that_uses_the_busy_interpreter_gets_an_error():
    it = ready("tests/models/spin.tflite", timeout=60)
    signal.signal(signal.SIGALRM, lambda *_: it.invoke())
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(RuntimeError, match="signal handler"):
        spin(it)


def test_many_threads_give_the_results_of_one():
    expected = digest(ready(BLOCKS))
    with ThreadPoolExecutor(12) as pool:
        results = pool.map(lambda at: digest(ready(BLOCKS, num_threads=1 + at % 4)), range(12))
        assert set(results) == {expected}


def test_threads_can_share_a_signature_runner():
    subtract = Interpreter("tests/data/signatures.tflite").get_signature_runner("subtract")

    def call(size):
        ones = np.ones(size, "f4")
        return subtract(left=ones * size, right=ones)["difference"].sum()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(300))) == [size * (size - 1) for size in range(300)]


def in_a_fork(work):
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if work() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1]


def test_an_interpreter_works_and_ends_after_a_fork():
    held = [ready(BLOCKS, num_threads=3), ready(BLOCKS, num_threads=3)]
    expected = digest(held[0])
    assert in_a_fork(lambda: digest(held[0]) == expected and not held.clear()) == 0
    assert digest(held[0]) == expected


def test_an_interpreter_that_was_busy_at_a_fork_raises_in_the_child():
    it = ready("tests/models/spin.tflite", timeout=1.5)
    with ThreadPoolExecutor() as pool:
        pool.submit(spin, it)
        time.sleep(0.5)
        assert in_a_fork(lambda: pytest.raises(RuntimeError, it.invoke).match("forked")) == 0


def test_weights_can_be_read_after_the_file_is_gone_but_not_after_it_changes(tmp_path):
    path = shutil.copy(BLOCKS, tmp_path / "módel 模型.tflite")
    expected = Interpreter(path)._get_ops_details()[0]
    weights = expected["inputs"][1]
    expected = Interpreter(path).get_tensor(weights)
    first, second = ready(path), ready(path)
    with open(path, "ab") as file:
        os.remove(path)
        assert np.array_equal(first.get_tensor(weights), expected)
        file.write(b"more")
    with pytest.raises(ValueError, match="has changed"):
        second.get_tensor(weights)


def test_the_other_byte_order_and_trailing_zeros_keep_their_values():
    it = Interpreter("tests/data/signatures.tflite")
    swapped = np.array([3, 5], ">f4")
    result = it.get_signature_runner("subtract")(left=swapped, right=np.ones(1, "f4"))
    assert result["difference"].tolist() == [2, 4]
    flatten = it.get_signature_runner("flatten")
    words = np.array([[b"a\0", "é"]], object)
    assert flatten(words=words)["../words"].tolist() == [b"a\0", "é".encode()]


def test_a_subclass_has_its_own_arguments():
    class Counter(Interpreter):
        def __init__(self, name):
            super().__init__(model_path=f"tests/models/{name}.tflite")
            self.allocate_tensors()

    assert spin(Counter("spin"), 4) == 4


def test_foreign_delegates_and_models_are_refused_by_name():
    with pytest.raises(ValueError, match="libedgetpu.so.1"):
        load_delegate("libedgetpu.so.1")
    with pytest.raises(ValueError, match="'vendor'"):
        Interpreter(BLOCKS, experimental_delegates=["vendor"])
    with open("tests/models/keep_above.tflite", "rb") as file:
        content = file.read().replace(b"\x09\0\0\0KeepAbove", b"\x07\0\0\0ethos-u\0\0")
    with pytest.raises(RuntimeError, match="compiled for an Ethos-U"):
        Interpreter(model_content=content).allocate_tensors()


def test_tensorflows_names_are_exported_only_for_plugins(tmp_path):
    listed = subprocess.check_output(["nm", "-D", "--defined-only", flexlite._native.__file__])
    assert listed.split()[2::3] == [b"PyInit__native"]
    plugin = tmp_path / "minimal.so"
    flags = ["-shared", "-fPIC", "-Idevice/abi/include", "examples/plugins/minimal.c"]
    subprocess.run(["cc", *flags, "-o", plugin], check=True)
    done = python(f"""
import ctypes
from flexlite.interpreter import Interpreter
for plugins in [], [{str(plugin)!r}]:
    it = Interpreter("examples/demo/model.tflite", plugins=plugins)
    it.allocate_tensors()
    it.invoke()
    print(hasattr(ctypes.CDLL(None), "TF_NewStatus"))
""")
    assert done.stdout.split() == ["False", "True"], done.stderr


def test_the_command():
    def command(*arguments):
        line = [sys.executable, "-m", "flexlite", *arguments]
        return subprocess.run(line, capture_output=True, text=True)

    assert flexlite.__version__ in command("--version").stdout
    assert (
        "Flex" in command("bench", "examples/demo/model.tflite", "--compare", "--runs", "2").stdout
    )
    assert [command(*line).returncode for line in (["classify"], ["inspect", "none"], ["x"])] == [
        0,
        1,
        2,
    ]
