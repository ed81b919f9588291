"""Converts two pretrained models to TFLite, and compares flexlite with LiteRT on them.

    python tools/check_pretrained.py convert FOLDER
    python tools/check_pretrained.py compare FOLDER --command FLEXLITE --photo OWL.jpg

Both need requirements-pretrained.txt beside tests/conformance/requirements-flex.txt. `convert`
downloads timm/resnet18.a1_in1k and sentence-transformers/all-MiniLM-L6-v2 from Hugging Face.
Floats must be within 1e-4 of the largest output. Dynamic-range weights turn a last bit into a
whole step, so there the bound is twice the spread between LiteRT's own kernel sets. That is the
widest over a model's inputs: on any one, the sets may all round alike by chance.
"""

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]

RESNET = "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FLOAT_BOUND = 1e-4
GREAT_GREY_OWL = 24
SENTENCES = ["A man is eating food.", "Someone is having a meal.", "The stock market fell today."]
PASSAGE = (
    "Small devices run neural networks near the sensor, which saves power and keeps data private. "
)
LENGTHS = [3, 16, 37, 128, 256]


def resnet18(weights: Weights, picture: Any) -> Any:
    """ImageNet logits for a normalised picture, with each batch norm folded into its layer."""
    import tensorflow as tf

    def layer(x: Any, conv: str, norm: str, stride: int = 1) -> Any:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * gain
        return tf.nn.conv2d(pad(x, len(kernel) // 2), kernel, stride, "VALID") + bias

    def pad(x: Any, size: int) -> Any:
        return tf.pad(x, [[0, 0], [size, size], [size, size], [0, 0]]) if size else x

    x = tf.nn.max_pool2d(pad(tf.nn.relu(layer(picture, "conv1", "bn1", 2)), 1), 3, 2, "VALID")
    for stage, block in itertools.product(range(1, 5), range(2)):
        name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
        y = tf.nn.relu(layer(x, f"{name}.conv1", f"{name}.bn1", stride))
        if stride == 2:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = tf.nn.relu(x + layer(y, f"{name}.conv2", f"{name}.bn2"))
    return tf.reduce_mean(x, [1, 2]) @ weights["fc.weight"].T + weights["fc.bias"]


def minilm(weights: Weights, tokens: Any) -> Any:
    """The unit-length embedding of one sentence of any length."""
    import tensorflow as tf

    def dense(x: Any, name: str) -> Any:
        return tf.matmul(x, weights[f"{name}.weight"], transpose_b=True) + weights[f"{name}.bias"]

    def normalize(x: Any, name: str) -> Any:
        mean, variance = tf.nn.moments(x, [1], keepdims=True)
        x = (x - mean) * tf.math.rsqrt(variance + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    x = tf.gather(weights["embeddings.word_embeddings.weight"], tokens)
    x += tf.constant(weights["embeddings.position_embeddings.weight"])[: tf.shape(tokens)[0]]
    x = normalize(x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
    for name in (f"encoder.layer.{index}" for index in range(6)):
        query, key, value = (
            tf.transpose(
                tf.reshape(dense(x, f"{name}.attention.self.{part}"), [-1, 12, 32]), [1, 0, 2]
            )
            for part in ("query", "key", "value")
        )
        attention = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / 32**0.5)
        mixed = tf.reshape(tf.transpose(attention @ value, [1, 0, 2]), [-1, 384])
        x = normalize(
            x + dense(mixed, f"{name}.attention.output.dense"), f"{name}.attention.output"
        )
        hidden = tf.nn.gelu(dense(x, f"{name}.intermediate.dense"))
        x = normalize(x + dense(hidden, f"{name}.output.dense"), f"{name}.output")
    return tf.math.l2_normalize(tf.reduce_mean(x, 0))


def convert(folder: Path) -> None:
    import tensorflow as tf
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    def write(name: str, source: str, network: Callable[[Weights, Any], Any], spec: Any) -> None:
        weights = load_file(hf_hub_download(source, "model.safetensors"))
        function = tf.function(lambda x: network(weights, x), autograph=False)
        concrete = function.get_concrete_function(spec)
        for kind, optimizations in [("f32", []), ("dynamic", [tf.lite.Optimize.DEFAULT])]:
            converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
            converter.optimizations = optimizations
            (folder / f"{name}_{kind}.tflite").write_bytes(converter.convert())

    folder.mkdir(parents=True, exist_ok=True)
    write("resnet18", RESNET, resnet18, tf.TensorSpec([1, 224, 224, 3]))
    write("minilm", MINILM, minilm, tf.TensorSpec([None], tf.int32))
    shutil.copyfile(hf_hub_download(MINILM, "tokenizer.json"), folder / "tokenizer.json")


def litert_answers(model: Path, values: Array) -> Iterator[Array]:
    """What LiteRT's reference, optimised and XNNPACK kernels give."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    for resolver in ("BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO"):
        interpreter = Interpreter(
            str(model), experimental_op_resolver_type=OpResolverType[resolver]
        )
        index = interpreter.get_input_details()[0]["index"]
        interpreter.resize_tensor_input(index, values.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(index, values)
        interpreter.invoke()
        yield interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def flexlite_answer(command: str, model: Path, values: Array) -> Array:
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/input.npy", values)
        arguments = ["run", str(model), "--input", f"{folder}/input.npy", "--output-dir", folder]
        subprocess.run([command, *arguments], check=True, stdout=subprocess.DEVNULL)
        return np.asarray(np.load(f"{folder}/output_0.npy"))


def agrees(command: str, model: Path, inputs: list[Array]) -> Iterator[bool]:
    answers = [list(litert_answers(model, values)) for values in inputs]
    spreads = [np.ptp(sets, axis=0).max() for sets in answers]
    for values, (expected, *_), spread in zip(inputs, answers, spreads, strict=True):
        is_dynamic = "dynamic" in model.name
        bound = 2 * max(spreads) if is_dynamic else FLOAT_BOUND * np.abs(expected).max()
        answer = flexlite_answer(command, model, values)
        error = np.abs(answer - expected).max() if answer.shape == expected.shape else np.inf
        figures = f"error {error:.1e}, bound {bound:.1e}, LiteRT's spread {spread:.1e}"
        yield report(error <= bound, f"{model.stem} {list(values.shape)}: {figures}")


def report(passed: Any, text: str) -> bool:
    print("ok  " if passed else "FAIL", text, flush=True)
    return bool(passed)


def compare(folder: Path, command: str, photo: Path, label: int) -> Iterator[bool]:
    from PIL import Image, ImageOps
    from tokenizers import Tokenizer

    pixels = np.asarray(ImageOps.fit(Image.open(photo).convert("RGB"), (224, 224))) / 255
    picture = ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)[None]
    settings = Tokenizer.from_file(str(folder / "tokenizer.json"))
    settings.padding = settings.truncation = None
    tokenizer = settings.compile()

    def tokens(text: str, most: int = 256) -> Array:
        *words, end = tokenizer.encode(text).ids
        return np.array([*words[: most - 1], end], np.int32)

    for kind in ("f32", "dynamic"):
        model = folder / f"resnet18_{kind}.tflite"
        found = flexlite_answer(command, model, picture).argmax()
        yield report(found == label, f"{model.stem} sees ImageNet class {found}")
        yield from agrees(command, model, [picture])

        model = folder / f"minilm_{kind}.tflite"
        first, *others = (flexlite_answer(command, model, tokens(text)) for text in SENTENCES)
        alike, unlike = (first @ other for other in others)
        yield report(alike > unlike + 0.3, f"{model.stem} similarity {alike:.2f} and {unlike:.2f}")
        yield from agrees(command, model, [tokens(PASSAGE * 20, length) for length in LENGTHS])


def main() -> int:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("convert").add_argument("folder", type=Path)
    comparing = actions.add_parser("compare")
    comparing.add_argument("folder", type=Path)
    comparing.add_argument("--command", default="flexlite")
    comparing.add_argument("--photo", type=Path, required=True)
    comparing.add_argument("--label", type=int, default=GREAT_GREY_OWL, help="the photo's class")
    args = parser.parse_args()
    if args.action == "convert":
        convert(args.folder)
        return 0
    return 0 if all(list(compare(args.folder, args.command, args.photo, args.label))) else 1


if __name__ == "__main__":
    sys.exit(main())
