"""Measures jobs of a usual size and of ten times that, and fails if one grows much faster."""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import models
from .writer import Model

ROOT = Path(__file__).parents[2]
# Linear growth is 10, or some more once caches overflow. Quadratic growth is 100.
SUPERLINEAR = 30


class Figures(NamedTuple):
    load_ms: float | None
    invoke_ms: float | None
    process_ms: float
    peak_mb: float


Job = Callable[[str, Path, int], Callable[[], Figures]]


def finish(process: "subprocess.Popen[bytes]") -> float:
    """Waits for a process, and gives the processor time that it took."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"{process.args!s:.200} failed")
    return (usage.ru_utime + usage.ru_stime) * 1e3


def bench(command: str, path: Path) -> Figures:
    flags = ["--json", "--threads", "1", "--warmup", "1", "--runs", "3"]
    with subprocess.Popen([command, "bench", path, *flags], stdout=subprocess.PIPE) as process:
        output, spent = process.stdout.read() if process.stdout else b"", finish(process)
    found = json.loads(output)
    return Figures(
        found["init_us"] / 1e3, found["min_us"] / 1e3, spent, found["peak_rss_bytes"] / 1e6
    )


def built(build: models.Build, command: str, folder: Path, n: int) -> Callable[[], Figures]:
    model = Model()
    build(model, n)
    model.save(folder / f"{n}.tflite")
    return partial(bench, command, folder / f"{n}.tflite")


def huge(command: str, folder: Path, megabytes: int) -> Callable[[], Figures]:
    """Also checks the result, since the last weights lie past 2 GB."""
    path, layers, row = folder / f"{megabytes}.tflite", 10, folder / "row.npy"
    width = math.isqrt(megabytes * 10**6 // (4 * layers))
    places = [(width - 1) * at // 15 for at in range(16)]
    models.save_huge(path, layers, places)
    np.save(row, np.arange(width, dtype=np.float32)[None])
    line = [command, "run", str(path), "--input", str(row), "--output-dir", str(folder)]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    expected = np.zeros([1, width])
    expected[0, places] = np.roll(places, layers) * math.factorial(layers + 1)
    np.testing.assert_allclose(np.load(folder / "output_0.npy"), expected, rtol=1e-5)
    return partial(bench, command, path)


def classify(command: str, n: int) -> Figures:
    line = [command, "classify", "--threads", "1", *[str(ROOT / "examples/demo/held_out.png")] * n]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        # The peak that `wait4` gives would include this process's, from before the fork.
        status, peak = Path(f"/proc/{process.pid}/status"), 0.0
        with suppress(ProcessLookupError):
            while found := re.search(r"VmHWM:\s*(\d+)", status.read_text()):
                peak = int(found[1]) * 1024 / 1e6
                time.sleep(0.005)
        return Figures(None, None, finish(process), peak)


JOBS: dict[str, tuple[int, Job]] = {
    "nodes in a chain": (10_000, partial(built, models.chain)),
    "nodes in one fan": (10_000, partial(built, models.fan)),
    "nodes with an input each": (10_000, partial(built, models.operands)),
    "nodes with constants of their own": (5_000, partial(built, models.constants)),
    "nodes that share weights": (400, partial(built, models.shared_weights)),
    "nodes, half of them Flex": (10_000, partial(built, models.flex)),
    "nodes, half of them dynamic": (10_000, partial(built, models.dynamic)),
    "nodes on variables": (10_000, partial(built, models.variables)),
    "subgraphs as branches": (2_000, partial(built, models.branches)),
    "subgraphs as composites": (2_000, partial(built, models.composites)),
    "signatures": (500, partial(built, models.signatures)),
    "MB of weights": (40, partial(built, models.weights)),
    "pictures in a batch": (16, partial(built, models.batch)),
    "steps of a sequence": (5_000, partial(built, models.sequence)),
    "turns of a loop": (50_000, partial(built, models.loop)),
    "keys in a table": (500_000, partial(built, models.table)),
    "files to classify": (100, lambda command, _, n: partial(classify, command, n)),
    "MB of weights after the flatbuffer": (222, huge),
}


def cell(usual: float | None, large: float | None) -> str:
    if usual is None or large is None:
        return ""
    shown = [f"{value:,.0f}" if value >= 10 else f"{value:.2g}" for value in (usual, large)]
    return f"{shown[0]} → {shown[1]}"


def grows_too_fast(usual: Figures, large: Figures) -> bool:
    """By processor time and memory, which other work on the machine hardly changes."""
    ratios = large.process_ms / max(usual.process_ms, 10), large.peak_mb / max(usual.peak_mb, 1)
    return max(ratios) > SUPERLINEAR


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.growth", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the jobs whose names have one of these")
    parser.add_argument("--command", default=str(ROOT / "target/release/flexlite"))
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divides every size")
    args = parser.parse_args()
    print("| Job | Load, ms | Invoke, ms | Whole process, ms of CPU | Peak memory, MB |")
    print("|---|---:|---:|---:|---:|")
    superlinear = []
    for name, (size, job) in JOBS.items():
        if args.words and not any(word in name for word in args.words):
            continue
        sizes = [max(size // args.shrink, 1) * times for times in (1, 10)]
        with tempfile.TemporaryDirectory() as folder:
            measures = [job(args.command, Path(folder), n) for n in sizes]
            usual, large = (measure() for measure in measures)
            # A busy machine may have held up one run.
            if grows_too_fast(usual, large) and grows_too_fast(usual, large := measures[1]()):
                superlinear.append(name)
        cells = " | ".join(map(cell, usual, large))
        print(f"| {sizes[0]:,} → {sizes[1]:,} {name} | {cells} |", flush=True)
    if superlinear:
        sys.exit(f"over {SUPERLINEAR} times the cost for 10 times the {'; '.join(superlinear)}")


main()
