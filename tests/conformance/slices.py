"""Spells a Python index as the operands of a strided slice."""

from typing import Any


def slice_operands(entries: list[Any], ranges: list[slice]) -> tuple[list[Any], dict[str, int]]:
    """The begin, end and strides, and the masks. `ranges` has a slice to stand for each entry."""
    begin = [
        e if isinstance(e, int) else r.start or 0 for e, r in zip(entries, ranges, strict=True)
    ]
    flags = {
        "begin_mask": [r.start is None for r in ranges],
        "end_mask": [r.stop is None for r in ranges],
        "ellipsis_mask": [e is ... for e in entries],
        "new_axis_mask": [e is None for e in entries],
        "shrink_axis_mask": [isinstance(e, int) for e in entries],
    }
    masks = {name: sum(on << bit for bit, on in enumerate(bits)) for name, bits in flags.items()}
    return [begin, [r.stop or 0 for r in ranges], [r.step for r in ranges]], masks
