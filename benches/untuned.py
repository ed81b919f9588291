"""Makes models that flexlite's kernels were not tuned on, in folders that the benchmark takes.

    python benches/untuned.py target/untuned [NAME...]

Needs TensorFlow. The weights are seeded noise, so the models are good for timing only.
"""

import argparse
import contextlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import applications, layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

Network = Callable[[Any], Any]


@dataclass(frozen=True)
class Recipe:
    network: Network
    shape: Sequence[int | None]
    kinds: Sequence[str] = ("f32", "int8")
    lengths: Sequence[int] = ()
    """The sizes that the open axis takes, one after another."""

    def shapes(self) -> list[list[int]]:
        return [[size or length for size in self.shape] for length in self.lengths or [0]]


def application(make: Any, **options: Any) -> Network:
    return lambda x: make(input_shape=x.shape[1:], weights=None, **options)(x)


def conv(x: Any, channels: int, size: int = 3, stride: int = 1, activation: Any = "relu") -> Any:
    x = layers.Conv2D(channels, size, stride, "same", use_bias=False)(x)
    return layers.Activation(activation)(layers.BatchNormalization()(x))


def bottleneck_resnet(x: Any) -> Any:
    x = conv(x, 24)
    for width, stride in [(24, 1), (40, 2), (72, 2)]:
        for block in range(2):
            step = 1 if block else stride
            y = conv(conv(conv(x, width, 1), width, 3, step), 4 * width, 1, activation=None)
            x = layers.ReLU()(y + (x if block else conv(x, 4 * width, 1, step, None)))
    return layers.Dense(100, "softmax")(layers.GlobalAveragePooling2D()(x))


def unet(x: Any) -> Any:
    skips = []
    for width in (12, 24, 48):
        skips.append(conv(conv(x, width), width))
        x = layers.MaxPooling2D()(skips[-1])
    x = conv(conv(x, 96), 96)
    for skip in reversed(skips):
        width = skip.shape[-1]
        x = layers.Concatenate()([layers.Conv2DTranspose(width, 2, 2)(x), skip])
        x = conv(conv(x, width), width)
    return layers.Conv2D(5, 1, activation="softmax")(x)


def detector(x: Any) -> Any:
    """In the manner of YOLO: split blocks, a pyramid of pools, and heads at three scales."""

    def silu(x: Any, channels: int, size: int = 1, stride: int = 1) -> Any:
        return conv(x, channels, size, stride, "silu")

    def split_block(x: Any, channels: int) -> Any:
        kept, y = keras.ops.split(silu(x, channels), 2, axis=-1)
        z = y + silu(silu(y, channels // 2, 3), channels // 2, 3)
        return silu(layers.Concatenate()([kept, y, z]), channels)

    x, levels = silu(x, 16, 3, 2), []
    for channels in (32, 64, 96, 160):
        x = split_block(silu(x, channels, 3, 2), channels)
        levels.append(x)
    pools = [silu(x, 80)]
    for _ in range(3):
        pools.append(layers.MaxPooling2D(5, 1, "same")(pools[-1]))
    features = [silu(layers.Concatenate()(pools), 160)]
    for level in (levels[2], levels[1]):
        joined = layers.Concatenate()([layers.UpSampling2D()(features[-1]), level])
        features.append(silu(joined, level.shape[-1]))
    heads = [layers.Conv2D(3 * 25, 1, activation="sigmoid")(feature) for feature in features]
    return layers.Concatenate(1)([layers.Reshape([-1, 25])(head) for head in heads])


def lstm(x: Any, unroll: bool = False) -> Any:
    x = layers.LSTM(160, return_sequences=True, unroll=unroll)(x)
    return layers.Dense(12, "softmax")(layers.LSTM(96, unroll=unroll)(x))


def audio(x: Any) -> Any:
    """Strided convolutions on a waveform, then dilated and separable residual blocks."""
    x = layers.Conv1D(32, 80, 16, activation="relu")(x)
    x = layers.MaxPooling1D(2)(layers.Conv1D(56, 5, activation="relu")(x))
    for rate in (1, 2, 4, 8):
        y = layers.Conv1D(56, 3, padding="causal", dilation_rate=rate, activation="relu")(x)
        x = x + layers.Conv1D(56, 1)(y)
    for taps in (11, 17):
        x = layers.SeparableConv1D(112, taps, 2, "same", activation="relu")(x)
    return layers.Dense(35, "softmax")(layers.GlobalAveragePooling1D()(x))


def transformer(x: Any) -> Any:
    """An encoder of one sequence, whose length is the first axis."""
    heads, depth = 6, 32
    x = layers.Dense(heads * depth)(x)
    for _ in range(3):
        y = layers.LayerNormalization()(x)
        query, key, value = (
            keras.ops.transpose(
                keras.ops.reshape(layers.Dense(heads * depth)(y), [-1, heads, depth]), [1, 0, 2]
            )
            for _ in range(3)
        )
        scores = keras.ops.matmul(query, keras.ops.swapaxes(key, 1, 2)) * depth**-0.5
        y = keras.ops.transpose(keras.ops.matmul(keras.ops.softmax(scores), value), [1, 0, 2])
        x = x + layers.Dense(heads * depth)(keras.ops.reshape(y, [-1, heads * depth]))
        y = layers.Dense(4 * heads * depth, "gelu")(layers.LayerNormalization()(x))
        x = x + layers.Dense(heads * depth)(y)
    return x


RECIPES = {
    "mobilenet_v1_075_160": Recipe(
        application(applications.MobileNet, alpha=0.75), [1, 160, 160, 3]
    ),
    "mobilenet_v2_035_batch4": Recipe(
        application(applications.MobileNetV2, alpha=0.35), [4, 96, 96, 3]
    ),
    "mobilenet_v3_large_wide": Recipe(
        application(applications.MobileNetV3Large, include_preprocessing=False), [1, 150, 266, 3]
    ),
    "resnet_batch8": Recipe(bottleneck_resnet, [8, 32, 32, 3]),
    "unet": Recipe(unet, [1, 120, 168, 3]),
    "detector": Recipe(detector, [1, 256, 320, 3]),
    "lstm_loop": Recipe(lstm, [1, 60, 40], ["f32", "dynamic"]),
    # The converter cannot calibrate a loop.
    "lstm_unrolled": Recipe(lambda x: lstm(x, unroll=True), [4, 12, 40], ["int8"]),
    "audio_conv1d": Recipe(audio, [1, 16000, 1]),
    "transformer_resized": Recipe(
        transformer,
        [None, 80],
        ["f32", "int8", "dynamic"],
        lengths=[5 + 37 * turn % 139 for turn in range(24)],
    ),
}


def frozen(recipe: Recipe, sample: Any) -> Any:
    source = keras.Input(batch_shape=recipe.shape)
    model = keras.Model(source, recipe.network(source))
    # Batch norms take the sample's statistics, or else values would fade away with depth.
    for layer in model._flatten_layers():
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(sample, training=True)
    function = tf.function(lambda x: model(x), autograph=False)
    function = function.get_concrete_function(tf.TensorSpec(recipe.shape))
    return convert_variables_to_constants_v2(function, lower_control_flow=False)


def convert(function: Any, kind: str, sample: Any) -> bytes:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    if kind != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "int8":
        converter.representative_dataset = lambda: [[sample]]
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    with contextlib.redirect_stdout(io.StringIO()):
        return bytes(converter.convert())


def write(root: Path, name: str, recipe: Recipe) -> None:
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    samples = [rng.uniform(-1, 1, shape).astype(np.float32) for shape in recipe.shapes()]
    function = frozen(recipe, samples[0])
    for kind in recipe.kinds:
        folder = root / f"{name}_{kind}"
        for number, sample in enumerate(samples):
            inputs = folder / f"{'turn' if recipe.lengths else 'case'}{number}"
            inputs.mkdir(parents=True, exist_ok=True)
            values = (sample * 127).astype(np.int8) if kind == "int8" else sample
            np.save(inputs / "input_0.npy", values)
        (folder / "model.tflite").write_bytes(convert(function, kind, samples[0]))
        print(folder, flush=True)


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(RECIPES)}")
    args = parser.parse_args()
    if unknown := set(args.names) - set(RECIPES):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    for name in args.names or RECIPES:
        write(args.folder, name, RECIPES[name])


if __name__ == "__main__":
    main()
