"""A TFLite runtime that runs Select TF (Flex) ops without TensorFlow."""

from ._native import VERSION as __version__

__all__ = ["__version__"]
