"""Runs a Flex model with flexlite and with TensorFlow in one process, in either order of import."""

import importlib
import sys

import numpy as np

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
ours, theirs = modules["flexlite.interpreter"].Interpreter, modules["tensorflow"].lite.Interpreter
MODEL = "tests/models/all_flex_cnn.tflite"


def run(it):
    it.allocate_tensors()
    given = it.get_input_details()[0]
    it.set_tensor(given["index"], np.random.default_rng(0).random(given["shape"], "f4"))
    it.invoke()
    return it.get_tensor(it.get_output_details()[0]["index"])


np.testing.assert_allclose(run(ours(MODEL)), run(theirs(MODEL)), rtol=0, atol=1e-5)
try:
    ours(MODEL, plugins=[modules["flexlite.interpreter"].__file__]).allocate_tensors()
    sys.exit("plugins were not refused")
except RuntimeError as error:
    assert "has TensorFlow" in str(error), error
assert modules["tensorflow"].add(1, 2) == 3
print("flexlite works beside TensorFlow")
