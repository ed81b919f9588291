"""Runs each contestant in a fresh process, and gathers what it reports."""

import json
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .subjects import Subject

Answer = dict[str, Any]
ROUND_SECONDS = 0.25
TIME_LIMIT_SECONDS = 300


class CannotRun(Exception):
    """A contestant refused the model, or crashed on it."""


def answers(*line: object) -> list[Answer]:
    """The lines of JSON that a program prints."""
    words = [str(word) for word in line]
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        raise CannotRun("it did not end") from None
    if done.returncode < 0:
        raise CannotRun(f"signal {-done.returncode}")
    if done.returncode:
        raise CannotRun(done.stderr.strip().rpartition("\n")[2][:120])
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


@dataclass
class Rounds:
    """One contestant's figures on one model. Each is the best of the rounds."""

    figures: defaultdict[Any, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, **figures: float | None) -> None:
        for key, value in figures.items():
            self.figures[key] += [] if value is None else [value]

    def add_time(self, threads: int, answer: Answer) -> None:
        self.figures[threads].append(answer["median_us"])

    def __getitem__(self, key: str | int) -> float:
        """A named figure, or the microseconds of a run on so many threads."""
        return min(self.figures[key], default=np.nan)


@dataclass(frozen=True)
class Peer:
    name: str
    python: str
    module: str

    def time(self, subject: Subject, threads: Sequence[int], rounds: Rounds) -> None:
        request = {"module": self.module, "model": subject.model, "turns": subject.turns}
        request |= {"threads": threads, "seconds": ROUND_SECONDS}
        script, start = Path(__file__).with_name("peer.py"), time.time()
        found = answers(self.python, script, json.dumps(request, default=str))
        cold = found[0]
        first = cold["first_result_at"] - start
        rounds.add(load_us=cold["init_us"], first_s=first, peak_bytes=cold["peak_rss_bytes"])
        for count, answer in zip(threads, found, strict=True):
            rounds.add_time(count, answer)


@dataclass(frozen=True)
class Flexlite:
    command: str
    flags: Sequence[str]

    def bench(self, subject: Subject, threads: int, *flags: object) -> Answer:
        if files := [file for files in subject.turns for file in files]:
            flags += ("--input", *files)
        if len(subject.turns) > 1:
            flags += ("--turns", len(subject.turns))
        line = [self.command, "bench", subject.model, "--json", "--threads", threads]
        return answers(*line, *self.flags, *flags)[0]

    def time(self, subject: Subject, threads: Sequence[int], rounds: Rounds) -> None:
        start = time.time()
        cold = self.bench(subject, threads[0], "--warmup", 0, "--runs", 1)
        rounds.add(first_s=time.time() - start, peak_bytes=cold["peak_rss_bytes"])
        rounds.add(load_us=cold["init_us"], arena_bytes=cold["interpreter_bytes"])
        for count in threads:
            known = min(rounds.figures[count], default=cold["median_us"])
            runs = max(5, min(20_000, int(ROUND_SECONDS * 1e6 / known)))
            rounds.add_time(count, self.bench(subject, count, "--runs", runs))


def time_crate(program: Path, ours: Flexlite, subject: Subject, threads: Sequence[int]) -> Rounds:
    """The `tflite` crate's times. It gives nonsense for some models, so its result is checked."""
    (files, *others), rounds = subject.turns, Rounds()
    if others or not files:
        raise CannotRun("it needs one set of input files")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        answers(ours.command, "run", subject.model, "--output-dir", folder, "--input", *files)
        for position, file in enumerate(files):
            np.load(file).tofile(folder / f"input_{position}")
        for count in threads:
            rounds.add_time(count, answers(program, subject.model, count, folder)[0])
        expected = np.load(folder / "output_0.npy").ravel()
        found = np.fromfile(folder / "output_0", expected.dtype).astype(float)
    span = np.ptp(expected.astype(float))
    if found.shape != expected.shape or not np.abs(found - expected).max() <= 0.1 * span:
        raise CannotRun("wrong result")
    return rounds
