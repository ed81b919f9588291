"""Writes the Rust types and the list of exports from our C header. Needs Debian 12's bindgen.

With --check, fails if a committed file is stale, or if a layout, a constant or a prototype differs
from the headers of the installed TensorFlow.
"""

from __future__ import annotations

import argparse
import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
HEADER = ROOT / "device/abi/include/flexlite_plugin.h"
TYPES = ROOT / "device/abi/src/generated.rs"
FORWARDS = ROOT / "device/plugin/c/functions.inc"
NOTICE = "Written by tools/generate_plugin_abi.py. Do not edit."
THEIR_HEADERS = [
    "c_api_experimental.h",
    "kernels_experimental.h",
    "logging.h",
    "ops.h",
    "experimental/grappler/grappler.h",
    "experimental/pluggable_profiler/pluggable_profiler.h",
]


def output(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def rust_types() -> str:
    names = "(TF|SE|SP|TP)_.*"
    code = output(
        *["bindgen", str(HEADER), "--allowlist-type", names, "--allowlist-function", names],
        *["--use-core", "--ctypes-prefix", "ffi", "--size_t-is-usize", "--with-derive-default"],
        *["--no-layout-tests", "--no-prepend-enum-name", "--no-doc-comments", "--no-debug", ".*"],
        *["--no-rustfmt-bindings", "--disable-header-comment"],
    )
    # One block for all functions, marked as the 2024 edition asks.
    block = re.compile(r'extern "C" \{(.*?)\}', re.DOTALL)
    functions = "".join(block.findall(code))
    code = f'{block.sub("", code)} unsafe extern "C" {{ {functions} }}'
    code = re.sub(r"pub type __\w+ = [^;]*;|:: core :: option :: ", "", code)
    code = f"// {NOTICE}\n\nuse core::ffi;\n\n{code}"
    return output("rustfmt", "--edition", "2024", "--config-path", ROOT, text=code)


def prototypes() -> list[str]:
    found = re.findall(r"^(?!typedef)\w[^;{}()]*\([^;{}]*\);", HEADER.read_text(), re.MULTILINE)
    return [" ".join(prototype.split()) for prototype in found]


def forwards() -> str:
    """A line for each function that the host implements and that is not variadic."""
    lines = [f"/* {NOTICE} */"]
    for prototype in prototypes():
        result, name, parameters = re.findall(r"(.*?) ?(\w+)\( ?(.*)\);", prototype)[0]
        if "_Init" in name or "..." in parameters:
            continue
        plain = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", parameters)
        names = [] if plain == "void" else re.findall(r"(\w+)(?:,|$)", plain)
        start = "CALL(" if result == "void" else f"RETURN({result}, "
        lines.append(f"{start}{name}, ({parameters}), ({', '.join(names)}))")
    return "\n".join(lines) + "\n"


def facts(types: str) -> list[str]:
    """C expressions for every size, offset and constant."""
    found = re.findall(r"pub const (\w+):", types)
    for name, body in re.findall(r"pub struct (\w+) \{(.*?)\n\}", types, re.DOTALL):
        fields = [field.rstrip("_") for field in re.findall(r"pub (\w+):", body)]
        found += [f"sizeof({name})"] if fields else []
        found += [f"{of}({name}, {f})" for f in fields for of in ("offsetof", "TF_OFFSET_OF_END")]
    return found


def evaluate(prelude: str, expressions: list[str], *flags: str) -> list[str]:
    prints = "".join(f'printf("%ld\\n", (long)({each}));' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        source = f"{prelude}\n#include <stdio.h>\nint main() {{ {prints} }}"
        output("c++", "-std=c++17", *flags, "-xc++", "-", "-o", f"{folder}/facts", text=source)
        return output(f"{folder}/facts").split()


def compare_with_tensorflow(types: str) -> None:
    package = importlib.util.find_spec("tensorflow")
    if package is None or package.origin is None:
        sys.exit("TensorFlow is not installed")
    include = Path(package.origin).parent / "include"
    ours = f'#include "{HEADER}"'
    theirs = "".join(f'#include "tensorflow/c/{name}"\n' for name in THEIR_HEADERS)
    # The compiler refuses a C function that is declared again with other types.
    if len(prototypes()) != types.count("pub fn "):
        sys.exit("some prototypes of the header were not found")
    theirs += f'extern "C" {{ {"".join(prototypes())} }}'
    expressions = facts(types)
    values = evaluate(theirs, expressions, "-DIS_SLIM_BUILD", f"-I{include}")
    for expression, our, their in zip(
        expressions, evaluate(ours, expressions), values, strict=True
    ):
        if our != their:
            sys.exit(f"{expression} is {our}, and {their} in TensorFlow")
    print(f"{len(expressions)} values and {len(prototypes())} prototypes are TensorFlow's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    types = rust_types()
    for path, text in {TYPES: types, FORWARDS: forwards()}.items():
        if not check:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"{path} is stale: run {sys.argv[0]}")
    if check:
        compare_with_tensorflow(types)


if __name__ == "__main__":
    main()
