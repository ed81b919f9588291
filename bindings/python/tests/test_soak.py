"""Memory stays flat. $SOAK_INVOKES says for how long."""

import os
from pathlib import Path

import numpy as np
import pytest
from flexlite.interpreter import Interpreter

INVOKES = int(os.environ.get("SOAK_INVOKES", 20_000))


def resident_kib():
    """Not counting code and other files."""
    _, pages, of_files, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (pages - of_files) * os.sysconf("SC_PAGESIZE") // 1024


def invokes():
    it = Interpreter("tests/models/sum_of_first.tflite")
    it.allocate_tensors()
    count, values = (details["index"] for details in it.get_input_details())
    total, view = it.get_output_details()[0]["index"], it.tensor(count)

    def turn(at):
        view()[...] = at % 4
        it.set_tensor(values, np.ones(3, "f4"))
        it.invoke()
        assert it.get_tensor(total) == at % 4

    return turn


def resizes():
    it = Interpreter("tests/data/signatures.tflite")
    flatten, subtract = map(it.get_signature_runner, ("flatten", "subtract"))

    def turn(at):
        size = 2 + at * 7 % 199
        assert len(flatten(words=np.full([size, 2], "word"))["../words"]) == 2 * size
        with pytest.raises(RuntimeError):
            subtract(left=np.ones(size, "f4"), right=np.ones(size + 1, "f4"))

    return turn


def loads():
    def turn(at):
        it = Interpreter("tests/models/all_flex_cnn.tflite", num_threads=1 + at % 2)
        it.allocate_tensors()
        it.invoke()
        it.get_output_details()

    return turn


@pytest.mark.parametrize(("start", "share"), [(invokes, 1), (resizes, 50), (loads, 200)])
def test_memory_stays_flat(start, share):
    turn, count = start(), INVOKES // share
    for at in range(max(count // 10, 200)):
        turn(at)
    before = resident_kib()
    for at in range(count):
        turn(at)
    growth = resident_kib() - before
    print(f"\n{count} {start.__name__}: {growth:+} KiB")
    assert growth < 512
