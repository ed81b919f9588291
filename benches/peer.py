"""Times a Python `Interpreter` class, in a process of its own so that it starts cold.

Its argument is a request in JSON. It prints one answer for each number of threads.
"""

import importlib
import json
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

WARM_UP_RUNS = 3
FEWEST_RUNS = 5


def noise(interpreter: Any) -> list[Any]:
    """As `flexlite bench` fills inputs: wider integers are often indices or sizes, so stay zero."""
    rng, values = np.random.default_rng(0), []
    for detail in interpreter.get_input_details():
        dtype, shape = np.dtype(detail["dtype"]), detail["shape"]
        if dtype in (np.int8, np.uint8):
            values.append(rng.integers(0, 256, shape, np.uint8).view(dtype))
        else:
            values.append(
                rng.random(shape, dtype) if dtype == np.float32 else np.zeros(shape, dtype)
            )
    return values


class Runner:
    """An interpreter, resized as its inputs need."""

    def __init__(self, interpreter: Any) -> None:
        self.interpreter = interpreter
        details = interpreter.get_input_details()
        self.shapes = {detail["index"]: tuple(detail["shape"]) for detail in details}
        self.is_allocated = False

    def fit(self, values: list[Any]) -> None:
        for index, value in zip(self.shapes, values, strict=False):
            if self.shapes[index] != value.shape:
                self.interpreter.resize_tensor_input(index, value.shape)
                self.shapes[index], self.is_allocated = value.shape, False
        if not self.is_allocated:
            self.interpreter.allocate_tensors()
            self.is_allocated = True

    def set(self, values: list[Any]) -> None:
        self.fit(values)
        for index, value in zip(self.shapes, values, strict=True):
            self.interpreter.set_tensor(index, value)

    def time_run(self, turns: list[list[Any]]) -> float:
        """Setting inputs counts only where they change within a run."""
        start = time.perf_counter()
        for values in turns:
            self.set(values)
            if len(turns) == 1:
                start = time.perf_counter()
            self.interpreter.invoke()
        return time.perf_counter() - start


def peak_resident_bytes() -> int | None:
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None


def measure(make: Any, model: str, turns: list[list[Any]], threads: int, seconds: float) -> Any:
    start = time.perf_counter()
    runner = Runner(make(model, num_threads=threads))
    runner.fit(turns[0])
    answer: dict[str, Any] = {"init_us": (time.perf_counter() - start) * 1e6}
    turns = [values or noise(runner.interpreter) for values in turns]
    runner.time_run(turns)
    answer |= {"first_result_at": time.time(), "peak_rss_bytes": peak_resident_bytes()}
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < WARM_UP_RUNS + FEWEST_RUNS or time.perf_counter() < end:
        times.append(runner.time_run(turns))
    return answer | {"median_us": statistics.median(times[WARM_UP_RUNS:]) * 1e6}


def main() -> None:
    request = json.loads(sys.argv[1])
    make = importlib.import_module(request["module"]).Interpreter
    turns = [[np.load(file) for file in files] for files in request["turns"]]
    for threads in request["threads"]:
        answer = measure(make, request["model"], turns, threads, request["seconds"])
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
