"""LiteRT's `Interpreter`, which gets the delegate from `load_delegate`."""

import os
from typing import Any

from ai_edge_litert import interpreter


def Interpreter(*arguments: Any, **options: Any) -> Any:
    delegate = interpreter.load_delegate(os.environ["FLEXLITE_DELEGATE"])
    return interpreter.Interpreter(*arguments, experimental_delegates=[delegate], **options)
