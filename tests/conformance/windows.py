"""Where TensorFlow's windows lie."""

from .draw import Shape


def positions(
    padding: str, sizes: Shape, margins: list[list[int]], spans: Shape, strides: Shape
) -> list[int]:
    """How many windows fit along each axis."""
    return [
        (size + sum(margin) - (1 if padding == "SAME" else span)) // stride + 1
        for size, margin, span, stride in zip(sizes, margins, spans, strides, strict=True)
    ]
