"""Measures this machine's limits, then times flexlite beside LiteRT with XNNPACK."""

import argparse
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from . import report, work
from .report import Report, Result
from .subjects import Subject, find
from .timing import Answer, CannotRun, Flexlite, Peer, Rounds, answers, time_crate

ROOT = Path(__file__).parent.parent


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    add = parser.add_argument
    add("paths", type=Path, nargs="*", help=".tflite files, or folders that hold them")
    add("--command", help="flexlite's command; by default it is built")
    add("--kernels", help="an instruction set for flexlite and the limits, in place of the best")
    add("--threads", type=lambda text: [*map(int, text.split(","))], default=[1, 2], metavar="1,2")
    add("--rounds", type=int, default=3, help="each figure is the best of so many")
    add("--skip-under-us", type=float, help="leave out what the peer runs sooner (20; 0 for Flex)")
    add("--flex", metavar="PYTHON", help="race the TensorFlow that this Python has")
    add("--crate", type=Path, metavar="PROGRAM", help="also time this build of tflite-crate")
    add("--steps", type=Path, metavar="MODEL", help="list the heavy steps of a model instead")
    add("--over", type=float, default=1, metavar="PERCENT", help="of the time makes a step heavy")
    args = parser.parse_args()
    if missing := [path for path in [*args.paths, args.steps] if path and not any(find(path))]:
        parser.error(f"there is no model at {missing[0]}")
    if args.skip_under_us is None:
        args.skip_under_us = 0 if args.flex else 20
    return args


def built(package: str) -> str:
    line = ["cargo", "build", "-q", "--release", "--message-format=json-render-diagnostics"]
    messages = subprocess.check_output([*line, "-p", package], cwd=ROOT, text=True)
    return str(re.findall(r'"executable":"(.*?)"', messages)[-1])


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def count_work(subject: Subject, profile: Answer) -> work.Work:
    calls: dict[int, float] = {}
    for step in profile["steps"]:
        calls[step["subgraph"]] = max(step["calls"], calls.get(step["subgraph"], 0))
    return work.count(subject, calls)


def race(subject: Subject, peer: Peer, ours: Flexlite, args: argparse.Namespace) -> Result | str:
    """The figures of a model, or why it is left out. Rounds alternate, so noise falls on both."""
    result = Result(subject.name, Rounds(), Rounds())
    for _ in range(args.rounds):
        try:
            peer.time(subject, args.threads, result.theirs)
        except CannotRun as error:
            return f"{peer.name} cannot run it: {error}"
        if result.theirs[args.threads[0]] < args.skip_under_us:
            return f"{peer.name} takes under {args.skip_under_us:g} µs"
        ours.time(subject, args.threads, result.ours)
    if not args.flex:
        result.work = count_work(subject, ours.bench(subject, 1, "--profile", "--runs", 1))
        result.theirs.add(arena_bytes=result.work.arena_bytes)
    if args.crate:
        try:
            result.crate = time_crate(args.crate, ours, subject, args.threads)
        except CannotRun as error:
            result.crate = str(error)
    return result


def race_all(ours: Flexlite, limits: Any, args: argparse.Namespace) -> int:
    peer = Peer("LiteRT", sys.executable, "ai_edge_litert.interpreter")
    if args.flex:
        peer = Peer("TensorFlow", args.flex, "tensorflow.lite.python.interpreter")
    table = Report(peer.name, args.threads, limits, bool(args.flex), bool(args.crate))
    results, notes, status = [], [], 0
    print(table.header())
    for subject in (subject for path in args.paths for subject in find(path)):
        try:
            result = race(subject, peer, ours, args)
        except CannotRun as error:
            result, status = f"flexlite FAILED: {error}", 1
        if isinstance(result, str):
            notes.append(f"- {subject.name}: {result}")
        else:
            results.append(result)
            print(table.row(result), flush=True)
    print(*table.summary(results), *(["\nLeft out:\n", *notes] if notes else []), sep="\n")
    return status


def main() -> int:
    args = arguments()
    kernels = [args.kernels] if args.kernels else []
    ours = Flexlite(args.command or built("flexlite"), [f"--kernels={it}" for it in kernels])
    (limits,) = answers(built("flexlite-limits"), *kernels)
    name = limits.pop("kernels")
    rates = ", ".join(f"{rate / 1e9:.0f} in {kind}" for kind, rate in limits.items())
    print(f"{processor()}, with {name} kernels. One core's limit, in GMAC/s: {rates}.")
    for subject in find(args.steps) if args.steps else []:
        for threads in args.threads:
            profiles = [ours.bench(subject, threads, "--profile") for _ in range(args.rounds)]
            profile = min(profiles, key=lambda it: sum(step["time_us"] for step in it["steps"]))
            lines = report.steps(profile, count_work(subject, profile), limits, args.over / 100)
            print(f"\n{subject.name}, on {report.on(threads)}:", *lines, sep="\n")
    return race_all(ours, limits, args) if args.paths else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CannotRun as error:
        sys.exit(f"error: {error}")
