"""Times the dispatch of one op to the same plugin, in flexlite and in TensorFlow's eager mode.

Run it from the repository's root, with a Python that has tensorflow-cpu 2.18.1. The op is a Relu of
one value that is on the device of examples/plugins/minimal.c already. Both sides wait for each op.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

CALLS = 5000
TARGET = 0.1


def build_plugin(path: Path) -> None:
    package = importlib.util.find_spec("tensorflow")
    if package is None or package.origin is None:
        sys.exit("TensorFlow is not installed")
    source = ["-Idevice/abi/include", "examples/plugins/minimal.c"]
    library = [f"-L{Path(package.origin).parent}", "-l:libtensorflow_framework.so.2"]
    subprocess.run(["cc", "-shared", "-fPIC", "-O2", *source, *library, "-o", path], check=True)


def in_tensorflow(plugin: Path) -> dict[str, float]:
    os.environ["TF_PLUGGABLE_DEVICE_LIBRARY_PATH"] = str(plugin)
    import tensorflow as tf
    from tensorflow.python import pywrap_tfe
    from tensorflow.python.eager import context

    x = tf.nn.relu(tf.constant([1.0]))
    assert x.device.endswith("MINI:0"), x.device
    names = {"tf": tf, "execute": pywrap_tfe.TFE_Py_FastPathExecute, "eager": context.context()}
    calls = {
        "`tf.nn.relu`": "tf.nn.relu(x)",
        "the C++ function that it calls": "execute(eager, 'Relu', None, x)",
    }
    return {
        name: min(timeit.repeat(call, number=CALLS, globals=names | {"x": x})) * 1e6 / CALLS
        for name, call in calls.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", help="a build of dispatch.rs [default: build it]")
    built = parser.parse_args().command
    command = [built] if built else ["cargo", "run", "-q", "--release", "--example", "dispatch"]
    with tempfile.TemporaryDirectory() as folder:
        plugin = Path(folder) / "minimal.so"
        build_plugin(plugin)
        ours = float(subprocess.check_output([*command, plugin]))
        theirs = in_tensorflow(plugin)
    print("| Dispatch | Time | flexlite's share |\n|---|---|---|")
    print(f"| flexlite, `eager::Context::call` | {ours:.2f} us | |")
    for name, time in theirs.items():
        print(f"| TensorFlow, {name} | {time:.2f} us | {ours / time:.3f} |")
    print(
        f"\nUnder {TARGET} of the faster: {'yes' if ours < TARGET * min(theirs.values()) else 'NO'}"
    )


if __name__ == "__main__":
    main()
