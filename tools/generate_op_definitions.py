"""Writes the definitions of the ops in flex_ops.txt from TensorFlow's registry.

Needs tensorflow-cpu 2.18.1. With --check, fails if the committed file is stale.
"""

from __future__ import annotations

import argparse
import io
import sys
from pathlib import Path

from google.protobuf import proto
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import op_def_registry

TOOLS = Path(__file__).parent
TABLE = TOOLS.parent / "device/src/tensorflow/definitions.bin"
# No Flex model holds these, but the graphs that a plugin's optimizer is given and gives back do.
FOR_PLUGINS = ["Placeholder", "_FusedConv2D", "_FusedDepthwiseConv2dNative", "_FusedMatMul"]


def definition(name: str) -> op_def_pb2.OpDef:
    """The op's arguments and attributes, without documentation or type inference rules."""
    whole = op_def_registry.get(name)
    if whole is None:
        sys.exit(f"TensorFlow has no op {name}")
    op = op_def_pb2.OpDef(
        name=name,
        input_arg=whole.input_arg,
        output_arg=whole.output_arg,
        attr=whole.attr,
        is_stateful=whole.is_stateful,
    )
    for argument in [*op.input_arg, *op.output_arg]:
        argument.ClearField("experimental_full_type")
    return op


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    table = io.BytesIO()
    for name in sorted((TOOLS / "flex_ops.txt").read_text().split() + FOR_PLUGINS):
        proto.serialize_length_prefixed(definition(name), table)
    if not check:
        TABLE.write_bytes(table.getvalue())
    elif TABLE.read_bytes() != table.getvalue():
        sys.exit(f"{TABLE} is stale: run {sys.argv[0]}")


if __name__ == "__main__":
    main()
