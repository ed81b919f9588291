"""LiteRT's own `Interpreter`, in a process where it finds the delegate by itself."""

import ctypes
import os

from ai_edge_litert.interpreter import Interpreter

__all__ = ["Interpreter"]

ctypes.CDLL(os.environ["FLEXLITE_DELEGATE"], ctypes.RTLD_GLOBAL)
