"""Times whole calls from Python, beside LiteRT's: python benches/calls.py MODEL...

A call sets every input, invokes, and gets every output. On a tiny model, it should take half of
LiteRT's time.
"""

import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import interpreter as litert
from flexlite import interpreter as flexlite

ROUNDS = 15
ROUND_S = 0.03

Call = Callable[[], object]


def calls(interpreter: Any) -> dict[str, Call]:
    interpreter.allocate_tensors()
    details = interpreter.get_input_details()
    inputs = [(it["index"], np.ones(it["shape"], it["dtype"])) for it in details]
    outputs = [it["index"] for it in interpreter.get_output_details()]

    def by_index() -> None:
        for index, value in inputs:
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        for index in outputs:
            interpreter.get_tensor(index)

    return {"by index": by_index}


def signature_calls(interpreter: Any) -> dict[str, Call]:
    if len(interpreter.get_signature_list()) != 1:
        return {}
    runner = interpreter.get_signature_runner()
    details = runner.get_input_details().items()
    inputs = {name: np.ones(it["shape"], it["dtype"]) for name, it in details}
    return {"by signature": lambda: runner(**inputs)}


def microseconds(pair: tuple[Call, Call]) -> list[float]:
    """The best of alternating rounds."""
    count = max(3, int(ROUND_S * 5 / timeit.timeit(pair[0], number=5)))
    rounds = [[timeit.timeit(call, number=count) for call in pair] for _ in range(ROUNDS)]
    return [min(times) / count * 1e6 for times in zip(*rounds, strict=True)]


def main() -> None:
    print("| Model | Call | LiteRT, µs | flexlite | Ratio |\n|---|---|---:|---:|---:|")
    for path in map(Path, sys.argv[1:]):
        name = path.parent.name if path.stem == "model" else path.stem
        for make in (calls, signature_calls):
            theirs, ours = (make(module.Interpreter(str(path))) for module in (litert, flexlite))
            for kind in theirs:
                peer, own = microseconds((theirs[kind], ours[kind]))
                print(f"| {name} | {kind} | {peer:.2f} | {own:.2f} | {peer / own:.2f} |")


if __name__ == "__main__":
    main()
