"""Measures what sending an op through the Flex delegate costs over running its builtin twin.

    python -m benches.delegate

Needs tests/conformance/requirements-flex.txt, to write the models. Tensors have 8 floats, so that
the way to the op is nearly all of the time. The status is 1 if a cost misses the target.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.conformance.dtypes import F32
from tests.conformance.flex import flex
from tests.conformance.graph import Graph, Options
from tests.conformance.serialize import serialize

from .__main__ import built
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


def check(command: str, path: Path, op: str, count: int) -> None:
    """Every op must run, and in the order of the file, so that each Flex op is a partition."""
    (profile,) = answers(command, "bench", path, "--json", "--runs=1", "--profile")
    ran = dict.fromkeys((step["node"], step["op"]) for step in profile["steps"])
    assert [name for _, name in ran] == ([op, "REVERSE_V2"] * count)[:-1], ran


def measure(command: str, paths: list[Path], runs: int, rounds: int) -> list[tuple[float, float]]:
    """Each round's median invoke of the two models. They take turns, so noise falls on both."""

    def time(path: Path) -> float:
        flags = ["--json", "--threads=1", f"--runs={runs}", f"--warmup={runs // 10}"]
        return float(answers(command, "bench", path, *flags)[0]["median_us"])

    return [(time(paths[0]), time(paths[1])) for _ in range(rounds)]


def main() -> int:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--command", help="flexlite's command; by default it is built")
    parser.add_argument(
        "--rounds", type=int, default=9, help="each figure is the median of so many"
    )
    args = parser.parse_args()
    command, worst = args.command or built("flexlite"), 0.0
    print("| Op | Model | Builtin, µs | Flex, µs | More for each op, µs | Over the rounds |")
    print("|---|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "builtin.tflite"), Path(folder, "flex.tflite")]
        for count, label in [(1, "Alone"), (CHAIN, f"{CHAIN}, between builtins")]:
            for twin in TWINS:
                for path, is_flex in zip(paths, (False, True), strict=True):
                    path.write_bytes(model(twin, is_flex, count))
                    check(command, path, "Flex" + twin[0] if is_flex else twin[1], count)
                times = measure(command, paths, 100_000 // count, args.rounds)
                own, delegated = map(statistics.median, zip(*times, strict=True))
                costs = [(theirs - ours) / count for ours, theirs in times]
                cost = statistics.median(costs)
                worst = max(worst, cost)
                figures = f"{own:.3f} | {delegated:.3f} | {cost:.3f}"
                print(f"| {twin[0]} | {label} | {figures} | {min(costs):.3f} to {max(costs):.3f} |")
    verdict = "met" if worst < TARGET_US else "MISSED"
    print(f"\nThe most is {worst:.3f} µs. The target of under {TARGET_US} µs is {verdict}.")
    return int(worst >= TARGET_US)


if __name__ == "__main__":
    sys.exit(main())
