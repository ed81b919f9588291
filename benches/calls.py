"""Times whole calls from Python, beside LiteRT's: python benches/calls.py MODEL...

A call sets every input, invokes, and gets every output. On a tiny model, it should take half of
LiteRT's time.
"""

import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import interpreter as litert
from flexlite import interpreter as flexlite

ROUNDS = 15
ROUND_S = 0.03


def by_index(interpreter: Any) -> timeit.Timer | None:
    """The lines that a program has, with no loop or function around them."""
    interpreter.allocate_tensors()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    values = {f"x{it['index']}": np.ones(it["shape"], it["dtype"]) for it in inputs}
    lines = [f"it.set_tensor({name[1:]}, {name})" for name in values]
    lines += ["it.invoke()", *(f"it.get_tensor({it['index']})" for it in outputs)]
    return timeit.Timer("\n".join(lines), globals={"it": interpreter, **values})


def by_signature(interpreter: Any) -> timeit.Timer | None:
    if len(interpreter.get_signature_list()) != 1:
        return None
    runner = interpreter.get_signature_runner()
    details = runner.get_input_details().items()
    inputs = {name: np.ones(it["shape"], it["dtype"]) for name, it in details}
    return timeit.Timer("runner(**inputs)", globals={"runner": runner, "inputs": inputs})


def microseconds(*timers: timeit.Timer) -> list[float]:
    """The best of alternating rounds."""
    count = max(3, int(ROUND_S * 5 / min(timers[0].repeat(2, 5))))
    rounds = [[timer.timeit(count) for timer in timers] for _ in range(ROUNDS)]
    return [min(times) / count * 1e6 for times in zip(*rounds, strict=True)]


def main() -> None:
    print("| Model | Call | LiteRT, µs | flexlite | Ratio |\n|---|---|---:|---:|---:|")
    for path in map(Path, sys.argv[1:]):
        name = path.parent.name if path.stem == "model" else path.stem
        for call in (by_index, by_signature):
            theirs, ours = (call(module.Interpreter(str(path))) for module in (litert, flexlite))
            if theirs and ours:
                peer, own = microseconds(theirs, ours)
                kind = call.__name__.replace("_", " ")
                print(f"| {name} | {kind} | {peer:.2f} | {own:.2f} | {peer / own:.2f} |")


if __name__ == "__main__":
    main()
