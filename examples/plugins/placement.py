"""Checks that a model's ops run on the simulator, and that their weights cross only once."""

import argparse
import json
import math
import subprocess
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flexlite")
    parser.add_argument("plugin")
    parser.add_argument("model", type=Path)
    parser.add_argument("ops", nargs="?", default="", help="only the ops whose names end in this")
    args = parser.parse_args()
    command = [args.flexlite, "bench", args.model, "--compare", "--json", "--runs", "2"]
    command += ["--warmup", "1", "--plugins", args.plugin, "--device", "SIM:0"]
    report = json.loads(subprocess.check_output(command))["configurations"][-1]
    places = [op["place"] for op in report["ops"] if op["op"].endswith(args.ops)]
    assert "device" in places and set(places) <= {"device", "folded"}, report["ops"]

    inputs = Interpreter(str(args.model)).get_input_details()
    input_bytes = sum(4 * math.prod(port["shape"]) for port in inputs)
    once, each = report["to_device_once_bytes"], report["to_device_bytes"]
    print(f"{places.count('device')} ops on the device; {once} bytes sent once, {each} each invoke")
    assert each == input_bytes and 0 < once <= args.model.stat().st_size


if __name__ == "__main__":
    main()
