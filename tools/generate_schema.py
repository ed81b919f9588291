"""Writes runtime/src/model/schema.rs from the schema in LiteRT's wheel.

Needs `pip install ai-edge-litert==2.4.1`. The wheel holds the schema only as the Python that flatc
made of it, so slots, types and defaults are read back from that code.
"""

import argparse
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

TARGET = Path(__file__).resolve().parent.parent / "runtime/src/model/schema.rs"
WIDTH = 100
HEADER = """\
//! The tables and enums of the TFLite schema, under the schema's names.
//!
//! Written by `tools/generate_schema.py`; edit that, not this.

use super::flatbuffer::Vector;
use super::macros::{enumeration, table, union};
"""

SCALARS = {"Bool": "bool", "Float32": "f32", "Float64": "f64"} | {
    f"{name}{bits}": f"{letter}{bits}"
    for name, letter in [("Int", "i"), ("Uint", "u")]
    for bits in [8, 16, 32, 64]
}

# flatc's Python forgets which enum a field holds. Keys are `field` or `Table.field`.
FIELD_ENUMS: dict[str, str | None] = {
    "algorithm": "RngAlgorithm",
    "builtin_code": "BuiltinOperator",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "composite_attributes_format": "CustomOptionsFormat",
    "custom_options_format": "CustomOptionsFormat",
    "format": "DimensionType",
    "fused_activation_function": "ActivationFunctionType",
    "idx_out_type": "TensorType",
    "in_data_type": "TensorType",
    "kernel_type": "LSTMKernelType",
    "key_dtype": "TensorType",
    "LSHProjectionOptions.type": "LSHProjectionType",
    "mode": "MirrorPadMode",
    "out_data_type": "TensorType",
    "out_type": "TensorType",
    "output_type": "TensorType",
    "padding": "Padding",
    "precision_config": "StablehloPrecisionConfig",
    "quantized_bias_type": "TensorType",
    "reduce_function": "ReduceWindowFunction",
    "StablehloConvolutionOptions.padding": None,
    "StablehloReduceWindowOptions.padding": None,
    "type": "TensorType",
    "value_dtype": "TensorType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}


@dataclass
class Field:
    """One slot of a table, with its Rust type."""

    slot: int
    name: str
    type: str
    default: str = ""
    is_union: bool = False

    def __str__(self) -> str:
        name = "r#type" if self.name == "type" else self.name
        return f"{self.slot} {name}: {self.type}" + (f" = {self.default}" if self.default else "")


def find(pattern: str, text: str) -> tuple[str, ...]:
    match = re.search(pattern, text)
    if match is None:
        raise SystemExit(f"flatc's output has changed: no {pattern!r} in\n{text}")
    return match.groups()


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower().replace("options2", "options_2")


def constants(cls: type) -> dict[str, int]:
    return {name: value for name, value in vars(cls).items() if type(value) is int}


def scalar_type(table: str, field: str, stored: str, enum_types: dict[str, str]) -> str:
    """The Rust type of a scalar. Notes in `enum_types` how each enum is stored."""
    enum = FIELD_ENUMS.get(f"{table}.{field}", FIELD_ENUMS.get(field))
    if enum is None:
        return SCALARS[stored]
    if enum_types.setdefault(enum, SCALARS[stored]) != SCALARS[stored]:
        raise SystemExit(f"{table}.{field} is not stored as other {enum} fields are")
    return enum


def fields(table: str, enum_types: dict[str, str]) -> list[Field]:
    found: list[Field] = []
    for accessor_name, accessor in vars(getattr(schema, table)).items():
        adder = getattr(schema, f"{table}Add{accessor_name}", None)
        if adder is None:
            continue
        stored, slot, default = find(
            r"Prepend(\w+)Slot\((\d+), .*, (.+)\)", inspect.getsource(adder)
        )
        code = inspect.getsource(accessor)
        field = Field(int(slot), snake_case(accessor_name), "")
        is_vector = "(self, j)" in code
        if stored in SCALARS:
            field.type = scalar_type(table, field.name, stored, enum_types)
            if float(default) != 0:
                field.default = "true" if stored == "Bool" else default
                if field.type in enum_types:
                    field.default = f"{field.type}({default})"
        elif "_tab.Union(" in code:
            unpack = inspect.getsource(getattr(schema, f"{table}T")._UnPack)
            (field.type,) = find(rf"(?i)self\.{accessor_name} = (\w+)Creator", unpack)
            field.is_union = True
            found[-1].type = field.type
        elif "_tab.String(" in code:
            field.type = "Vector<'a, &'a str>" if is_vector else "&'a str"
        elif "obj.Init" in code:
            (inner,) = find(r"obj = (\w+)\(\)", code)
            field.type = f"Vector<'a, {inner}<'a>>" if is_vector else f"Option<{inner}<'a>>"
        else:
            (stored,) = find(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", code)
            inner = scalar_type(table, field.name, stored, enum_types)
            field.type = "&'a [u8]" if inner == "u8" else f"Vector<'a, {inner}>"
        found.append(field)
    return found


def invocation(macro: str, head: str, items: list[str], tail: str = "") -> str:
    """A macro call on one line if it fits, else with its items filled into lines."""
    one_line = " ".join(f"{macro}! {{ {head} {{ {', '.join(items)} }} {tail} }}".split())
    if len(one_line) <= WIDTH:
        return one_line
    lines = ["   "]
    for item in items:
        if len(lines[-1]) + len(item) + 2 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {item},"
    return "\n".join([f"{macro}! {{ {head} {{", *lines, " ".join(f"}} {tail} }}".split())])


def definitions() -> Iterator[str]:
    classes = {name: cls for name, cls in vars(schema).items() if inspect.isclass(cls)}
    enum_types: dict[str, str] = {}
    tables = {name: fields(name, enum_types) for name in classes if f"{name}T" in classes}
    for name, cls in classes.items():
        values = constants(cls)
        if hasattr(schema, f"{name}Creator"):
            members = [f"{member} = {tag}" for member, tag in values.items() if tag != 0]
            yield invocation("union", name, members)
        elif values:
            items = [f"{constant.upper()} = {value}" for constant, value in values.items()]
            yield invocation("enumeration", f"{name}: {enum_types[name]}", items)
    for name, table in tables.items():
        unions = ", ".join(str(field) for field in table if field.is_union)
        plain = [str(field) for field in table if not field.is_union]
        yield invocation("table", name, plain, f"unions {{ {unions} }}" if unions else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the file is out of date")
    check = parser.parse_args().check
    text = "\n".join([HEADER, *definitions(), ""])
    if not check:
        TARGET.write_text(text)
    elif TARGET.read_text() != text:
        sys.exit(f"{TARGET} is out of date: run tools/generate_schema.py")


if __name__ == "__main__":
    main()
