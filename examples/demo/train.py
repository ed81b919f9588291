"""Trains the demo model, and writes model.tflite, picture.png and held_out.png beside this file.

Needs `pip install tensorflow-cpu==2.18.1 pillow`, and about two minutes of one core.
"""

import io
import random
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from pictures import SHAPES, draw
from PIL import Image
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

FOLDER = Path(__file__).resolve().parent
SIDE = 48
MEAN = STD = 127.5
EPOCHS = 5
BATCH = 64


def dataset(count: int, seed: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Pictures of each shape in turn, and their classes."""
    rng = random.Random(seed)
    classes = np.arange(count) % len(SHAPES)
    return np.stack([np.asarray(draw(SHAPES[c], SIDE, rng)) for c in classes]), classes


def normalise(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    return ((pixels.astype(np.float32) - MEAN) / STD).astype(np.float32)


def train(pixels: NDArray[np.uint8], classes: NDArray[np.int64]) -> Any:
    layers = [keras.Input((SIDE, SIDE, 3))]
    for channels, stride in [(16, 2), (24, 2), (32, 1), (48, 2), (48, 1)]:
        layers += [
            keras.layers.Conv2D(channels, 3, stride, "same", use_bias=False),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
        ]
    layers += [
        keras.layers.GlobalAveragePooling2D(),
        # TFLite has no builtin for the error function, so this activation becomes FlexErf.
        keras.layers.Dense(32, keras.ops.erf),
        keras.layers.Dense(len(SHAPES), "softmax"),
    ]
    network = keras.Sequential(layers)
    rate = keras.optimizers.schedules.CosineDecay(5e-3, EPOCHS * len(pixels) // BATCH)
    network.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    network.fit(normalise(pixels), classes, BATCH, EPOCHS, verbose=2)
    return network


def convert(network: Any, calibration: NDArray[np.uint8]) -> bytes:
    archive = keras.export.ExportArchive()
    archive.track(network)
    archive.add_endpoint(
        "serving_default",
        lambda picture: {"scores": network(picture)},
        [tf.TensorSpec([1, SIDE, SIDE, 3], name="picture")],
    )
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([normalise(p[None])] for p in calibration)
        sets = tf.lite.OpsSet
        converter.target_spec.supported_ops = [sets.TFLITE_BUILTINS, sets.SELECT_TF_OPS]
        return bytes(converter.convert())


def metadata() -> bytes:
    """A ModelMetadata flatbuffer. runtime/src/model/metadata.rs names the slots."""
    builder = flatbuffers.Builder()
    text = builder.CreateString

    def table(offsets: dict[int, int], small_numbers: dict[int, int] | None = None) -> int:
        builder.StartObject(8)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in (small_numbers or {}).items():
            builder.PrependUint8Slot(slot, number, 0)
        return int(builder.EndObject())

    def list_of(offset: int) -> int:
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())

    mean, std = (builder.CreateNumpyVector(np.array([x], np.float32)) for x in (MEAN, STD))
    normalisation = table({1: table({0: mean, 1: std})}, {0: 1})
    rgb_image = table({1: table({}, {0: 1})}, {0: 2})
    picture = table({0: text("picture"), 3: rgb_image, 4: list_of(normalisation)})
    axis_labels = table({0: text("labels.txt")}, {2: 2})
    scores = table({0: text("scores"), 6: list_of(axis_labels)})
    subgraphs = list_of(table({2: list_of(picture), 3: list_of(scores)}))
    about = {0: text("Shapes"), 1: text("Names the coloured shape in a picture.")}
    builder.Finish(table(about | {3: subgraphs, 5: text("MIT OR Apache-2.0")}), b"M001")
    return bytes(builder.Output())


def with_metadata(converted: bytes) -> bytes:
    """The model with its metadata inside it, and its labels in a zip archive after it."""
    model = flatbuffer_utils.convert_bytearray_to_object(converted)
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(metadata(), np.uint8)
    entry.name, entry.buffer = "TFLITE_METADATA", len(model.buffers)
    model.buffers.append(buffer)
    model.metadata.append(entry)
    file = io.BytesIO(flatbuffer_utils.convert_object_to_bytearray(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "".join(f"{name}\n" for name in SHAPES))
    return file.getvalue()


def accuracy(model: bytes, pixels: NDArray[np.uint8], classes: NDArray[np.int64]) -> float:
    run = tf.lite.Interpreter(model_content=model).get_signature_runner()
    answers = [run(picture=normalise(picture[None]))["scores"].argmax() for picture in pixels]
    return float(np.mean(answers == classes))


def main() -> None:
    keras.utils.set_random_seed(0)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.experimental.enable_op_determinism()
    pixels, classes = dataset(18_000, seed=1)
    model = with_metadata(convert(train(pixels, classes), pixels[:300]))
    test_pixels, test_classes = dataset(1_200, seed=2)
    score = accuracy(model, test_pixels, test_classes)
    print(f"{len(model)} bytes, {score:.1%} of {len(test_pixels)} test pictures")
    if score < 0.95:
        raise SystemExit("the model is not good enough to keep")
    (FOLDER / "model.tflite").write_bytes(model)
    draw("star", 4 * SIDE, random.Random(3)).save(FOLDER / "picture.png", optimize=True)
    # A sheet of the first test pictures, with a column for each shape.
    rows = [np.hstack(list(row)) for row in np.split(test_pixels[: 10 * len(SHAPES)], 10)]
    Image.fromarray(np.vstack(rows)).save(FOLDER / "held_out.png", optimize=True)


if __name__ == "__main__":
    main()
