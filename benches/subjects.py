"""The models to time, and their inputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Subject:
    name: str
    model: Path
    turns: list[list[Path]]
    """The input files of each invoke of a run. With none, inputs hold noise."""


def numbered(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (len(path.name), path.name))


def find(path: Path) -> Iterator[Subject]:
    """A .tflite file, or every one under a folder."""
    for model in [path] if path.is_file() else sorted(path.rglob("*.tflite")):
        if model.name != "model.tflite":
            yield Subject(model.stem, model, [[]])
            continue
        folder = model.resolve().parent
        cases = numbered(folder.glob("turn*")) or [folder / "case0"]
        turns = [numbered(case.glob("input_*.npy")) for case in cases]
        yield Subject(f"{folder.parent.name}/{folder.name}", model, turns)
