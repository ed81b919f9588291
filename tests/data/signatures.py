"""Writes signatures.tflite, for the tests of the command. Needs tensorflow-cpu 2.18.1."""

import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

module = tf.Module()
module.total = tf.Variable([0.0, 0.0])


def accumulate(step: Any) -> dict[str, Any]:
    return {"total": module.total.assign_add(step)}


def flatten(words: Any) -> dict[str, Any]:
    return {"../words": tf.reshape(words, [-1])}


def subtract(left: Any, right: Any) -> dict[str, Any]:
    return {"difference": left - right}


SPECS: dict[Any, list[Any]] = {
    accumulate: [tf.TensorSpec([2])],
    flatten: [tf.TensorSpec([None, 2], tf.string)],
    subtract: [tf.TensorSpec([None])] * 2,
}
signatures = {f.__name__: tf.function(f).get_concrete_function(*s) for f, s in SPECS.items()}
with tempfile.TemporaryDirectory() as folder:
    tf.saved_model.save(module, folder, signatures)
    model = tf.lite.TFLiteConverter.from_saved_model(folder).convert()
Path(__file__).with_suffix(".tflite").write_bytes(model)
