"""Measures what sending an op through the Flex delegate costs over running its builtin twin.

    python -m benches.delegate

Needs tests/conformance/requirements-flex.txt, to write the models. Tensors have 8 floats, so that
the way to the op is nearly all of the time. The status is 1 if a cost misses the target.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.conformance.dtypes import F32
from tests.conformance.flex import flex
from tests.conformance.graph import Graph, Options
from tests.conformance.serialize import serialize

from .__main__ import ROOT, built
from .timing import answers

TARGET_US = 0.5
SHAPE = [1, 8]
CHAIN = 32

# A TensorFlow op, its builtin twin with its options, and the shape of any constant second input.
Twin = tuple[str, str, Options | None, list[int] | None]
TWINS: list[Twin] = [
    ("Abs", "ABS", None, None),
    ("Tanh", "TANH", None, None),
    ("AddV2", "ADD", Options("Add"), SHAPE),
    ("Softmax", "SOFTMAX", Options("Softmax", beta=1.0), None),
    ("BatchMatMulV2", "BATCH_MATMUL", Options("BatchMatMul"), [8, 8]),
]


def model(twin: Twin, is_flex: bool, count: int) -> bytes:
    """`count` ops, with a builtin between each two that is neither fused nor dropped."""
    op, builtin, options, second = twin
    graph = Graph(np.random.default_rng(0), F32, 0, 0)
    value = graph.input(SHAPE)
    for position in range(count):
        if position:
            value = graph.op("REVERSE_V2", [value, graph.ints([1], constant=True)])
        others = [graph.constant(graph.values(second, F32, -0.5, 0.5))] if second else []
        inputs = [value, *others]
        value = flex(graph, op, *inputs)[0] if is_flex else graph.op(builtin, inputs, options)
    return serialize([graph])


def idle_plugin(folder: Path) -> Path:
    """The example device in C, which has a kernel for none of these ops."""
    library, source = folder / "libminimal.so", ROOT / "examples/plugins/minimal.c"
    line = ["cc", "-shared", "-fPIC", f"-I{ROOT}/device/abi/include", f"-o{library}", str(source)]
    subprocess.run(line, check=True)
    return library


def check(bench: list[str], path: Path, op: str, count: int) -> None:
    """Every op must run, in the order of the file, and on the CPU."""
    (profile,) = answers(*bench, path, "--runs=1", "--profile")
    ran = dict.fromkeys((step["node"], step["op"]) for step in profile["steps"])
    assert [name for _, name in ran] == ([op, "REVERSE_V2"] * count)[:-1], ran
    assert not any(device["ops"] for device in profile["devices"])


def measure(bench: list[str], folder: Path, twin: Twin, count: int, rounds: int) -> float:
    """Prints the figures, and gives the cost. The two models take turns, so noise falls on both."""
    builtin, delegated = folder / "builtin.tflite", folder / "flex.tflite"
    for path, op in [(builtin, twin[1]), (delegated, "Flex" + twin[0])]:
        path.write_bytes(model(twin, path == delegated, count))
        check(bench, path, op, count)

    def time(path: Path) -> float:
        runs = 100_000 // count
        return float(
            answers(*bench, path, f"--runs={runs}", f"--warmup={runs // 10}")[0]["median_us"]
        )

    times = [(time(builtin), time(delegated)) for _ in range(rounds)]
    costs = [(theirs - ours) / count for ours, theirs in times]
    medians = [*map(statistics.median, [*zip(*times, strict=True), costs])]
    figures = " | ".join(f"{figure:.3f}" for figure in medians)
    print(f"| {twin[0]} | {count} | {figures} | {min(costs):.3f} to {max(costs):.3f} |", flush=True)
    return statistics.median(costs)


def main() -> int:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--command", help="flexlite's command; by default it is built")
    parser.add_argument("--rounds", type=int, default=9, help="each figure is a median of so many")
    args = parser.parse_args()
    bench, costs = [args.command or built("flexlite"), "bench", "--json", "--threads=1"], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = {
            "With the CPU alone, where Flex ops join the runtime's plan": [],
            "Beside a device, where each is a partition": [f"--plugins={idle_plugin(folder)}"],
        }
        for setting, flags in settings.items():
            print(f"{setting}:\n")
            print("| Op | Count | Builtin, µs | Flex, µs | More for each, µs | Over the rounds |")
            print("|---|---:|---:|---:|---:|---:|")
            for count, twin in itertools.product([1, CHAIN], TWINS):
                costs.append(measure(bench + flags, folder, twin, count, args.rounds))
            print()
    verdict = "met" if max(costs) < TARGET_US else "MISSED"
    print(f"The most is {max(costs):.3f} µs. The target of under {TARGET_US} µs is {verdict}.")
    return int(max(costs) >= TARGET_US)


if __name__ == "__main__":
    sys.exit(main())
