"""Prints the table of docs/boards.md: flexlite beside TFLite Micro with CMSIS-NN, under QEMU.

    python benches/boards.py ../shared/corpus/public

The exit status is 1 if a target is missed. Counts repeat exactly, so the machine may be busy.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

RUN = Path(__file__).resolve().parent.parent / "boards" / "run"


class Baseline(NamedTuple):
    """The fewest instructions of three builds, and the default build's arena and flash."""

    instructions: int
    arena: int
    flash: int


# tflite-micro 90b983c2 with CMSIS-NN 4ab83cc3. Its flash leaves out the model file.
BASELINES = {
    "mps2-an386": {
        "mlperf_kws": Baseline(7422902, 22820, 54164),
        "mlperf_ic": Baseline(28619390, 54996, 51936),
        "mlperf_vww": Baseline(23429841, 100708, 54164),
        "mlperf_ad": Baseline(573205, 2580, 27820),
        "micro_person_detect": Baseline(22207916, 82308, 44388),
        "micro_speech": Baseline(1453022, 6836, 44936),
    },
    "mps3-an547": {
        "mlperf_kws": Baseline(1696913, 27348, 45448),
        "mlperf_ic": Baseline(4422349, 55028, 42184),
        "mlperf_vww": Baseline(6034846, 100772, 45448),
        "mlperf_ad": Baseline(63301, 9268, 19776),
        "micro_person_detect": Baseline(5986182, 82356, 39408),
        "micro_speech": Baseline(837244, 7812, 40192),
    },
}
BASELINE_STACK = 1800
HALF_THE_RAM = {"mlperf_kws", "mlperf_ic", "mlperf_vww", "micro_person_detect"}


def bench(board: str, folder: Path) -> Any:
    command: list[str | Path] = [RUN, board, "bench", folder / "model.tflite", "--json"]
    command += ["--input", folder / "case0" / "input_0.npy"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def table(board: str, models: Path) -> list[str]:
    """Prints one board's table, and gives the targets that it misses."""
    print(f"| {board} | Instructions | Times fewer | RAM | Of baseline | Flash | Of baseline |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    gains, missed = [], []
    for name, baseline in BASELINES[board].items():
        folder = models / f"{name}_int8"
        own = bench(board, folder)
        gain = baseline.instructions / own["instructions"]
        ram = own["ram_bytes"] / (baseline.arena + BASELINE_STACK)
        flash = own["flash_bytes"] / (baseline.flash + (folder / "model.tflite").stat().st_size)
        print(
            f"| {name} | {own['instructions']:,} | {gain:.2f} | {own['ram_bytes']:,} | {ram:.0%} "
            f"| {own['flash_bytes']:,} | {flash:.0%} |"
        )
        gains.append(gain)
        targets = {
            "1.3 times fewer instructions": gain >= 1.3,
            "half the RAM": ram <= 0.5 or name not in HALF_THE_RAM,
            "no more flash": flash <= 1,
        }
        missed += [f"{name}: {target}" for target, is_met in targets.items() if not is_met]
    print(f"| Geometric mean | | {geometric_mean(gains):.2f} | | | | |\n")
    if geometric_mean(gains) < 2:
        missed.append("half the instructions by geometric mean")
    return [f"{board}: {target}" for target in missed]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path, help="the folder that holds the models' folders")
    models = parser.parse_args().models
    missed = [target for board in BASELINES for target in table(board, models)]
    for target in missed:
        print("Missed on", target)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
