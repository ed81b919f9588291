"""Moves checkpoints from TensorFlow to flexlite and back, in both formats.

Needs tests/conformance/requirements-flex.txt. `--store` writes tests/data/checkpoints instead.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import tensorflow as tf

from tests.conformance.dtypes import F32, I64, STRING, Array, DType
from tests.conformance.families.flex_files import IN_BUNDLES, IN_TABLES, text
from tests.conformance.flex import flex, to_tensorflow
from tests.conformance.graph import Graph, Tensor
from tests.conformance.serialize import serialize

Tensors = dict[str, tuple[DType, Array]]
Piece = tuple[str, str, DType, Array]


def new_graph() -> Graph:
    return Graph(np.random.default_rng(0), F32, 0, 0)


def samples(types: list[DType]) -> Tensors:
    """Every type, and enough tensors and bytes to fill many blocks of a table."""
    draw = new_graph()
    shapes = [[], [0, 3], [5], [2, 3, 4]]
    tensors = {
        f"{t}/größe {n}": (t, draw.values(shape, t, extreme=True, precise=True))
        for t in types
        for n, shape in enumerate(shapes)
    }
    tensors |= {f"layer{n}/{'w' * 200}": (F32, draw.values([99])) for n in range(1500)}
    return tensors | {"split": (F32, draw.values([9000, 70], precise=True))}


def pieces(tensors: Tensors) -> list[Piece]:
    """The tensors to save, with the last in slices whose bounds need one to three bytes."""
    *whole, (name, (dtype, values)) = tensors.items()
    bounds = [(0, 63), (63, 1), (64, 8200), (8264, 736)]
    slices = [(name, f"9000 70 {a},{n}:-", dtype, values[a : a + n]) for a, n in bounds]
    return [(name, "", dtype, values) for name, (dtype, values) in whole] + slices


def compare(what: str, tensors: Tensors, found: list[Array]) -> None:
    for (name, (dtype, values)), value in zip(tensors.items(), found, strict=True):
        if dtype == STRING:
            is_same = values.ravel().tolist() == value.ravel().tolist()
        else:
            is_same = values.tobytes() == value.tobytes()
        if not (is_same and values.shape == value.shape):
            sys.exit(f"{what}: {name} differs")
    print(f"{what}: {len(tensors)} tensors match")


def run(command: str, path: Path, build: Callable[[Graph, Tensor], object]) -> list[Array]:
    """Runs a model whose one input is the path. It is allowed no folder."""
    graph = new_graph()
    build(graph, graph.input([], STRING))
    with tempfile.TemporaryDirectory() as name:
        model, given = Path(name, "model.tflite"), Path(name, "path.npy")
        model.write_bytes(serialize([graph]))
        np.save(given, np.array(bytes(path)))
        line = [command, "run", str(model), "--input", str(given), "--output-dir", name]
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
        return [np.load(Path(name, f"output_{n}.npy")) for n in range(len(graph.outputs))]


def flexlite_saves(graph: Graph, op: str, path: Tensor, saved: list[Piece]) -> None:
    names, specs = text(graph, [p[0] for p in saved]), text(graph, [p[1] for p in saved])
    flex(graph, op, path, names, specs, [graph.constant(v, dtype) for _, _, dtype, v in saved])


def tensorflow_saves(op: str, path: Path, saved: list[Piece]) -> None:
    names, specs = [piece[0] for piece in saved], [piece[1] for piece in saved]
    values = [tf.constant(values, to_tensorflow(dtype)) for _, _, dtype, values in saved]
    if op == "SaveV2":
        tf.raw_ops.SaveV2(
            prefix=str(path), tensor_names=names, shape_and_slices=specs, tensors=values
        )
    else:
        tf.raw_ops.SaveSlices(
            filename=str(path), tensor_names=names, shapes_and_slices=specs, data=values
        )


def tensorflow_restores(what: str, path: Path, tensors: Tensors) -> None:
    types = [to_tensorflow(dtype) for dtype, _ in tensors.values()]
    found = tf.raw_ops.RestoreV2(
        prefix=str(path),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(types),
        dtypes=types,
    )
    arrays = [
        np.array(v.numpy(), t.numpy) for v, (t, _) in zip(found, tensors.values(), strict=True)
    ]
    compare(what, tensors, arrays)


def flexlite_restores(what: str, command: str, path: Path, tensors: Tensors) -> None:
    def build(graph: Graph, path: Tensor) -> None:
        names, specs = text(graph, list(tensors)), text(graph, [""] * len(tensors))
        flex(graph, "RestoreV2", path, names, specs, dtypes=[t for t, _ in tensors.values()])

    compare(what, tensors, run(command, path, build))


def check_format(command: str, folder: Path, op: str, tensors: Tensors) -> None:
    theirs, ours = folder / f"{op}-tensorflow", folder / f"{op}-flexlite"
    tensorflow_saves(op, theirs, pieces(tensors))
    flexlite_restores(f"{op}, TensorFlow to flexlite", command, theirs, tensors)
    for what in ["flexlite to TensorFlow", "over an old checkpoint"]:
        run(command, ours, lambda graph, path: flexlite_saves(graph, op, path, pieces(tensors)))
        tensorflow_restores(f"{op}, {what}", ours, tensors)


def check_merging(command: str, folder: Path, tensors: Tensors) -> None:
    """Saves in shards as tf.train.Checkpoint does, with the slices spread over them."""
    shards = [pieces(tensors)[n::2] for n in range(2)]

    def parts(path: Path) -> list[str]:
        return [f"{path}_temp/part-{n:05}-of-00002" for n in range(2)]

    theirs, ours = folder / "merged-tensorflow", folder / "merged-flexlite"
    for part, shard in zip(parts(theirs), shards, strict=True):
        tensorflow_saves("SaveV2", Path(part), shard)
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts(theirs), destination_prefix=str(theirs))
    flexlite_restores("merged, TensorFlow to flexlite", command, theirs, tensors)

    def build(graph: Graph, path: Tensor) -> None:
        for part, shard in zip(parts(ours), shards, strict=True):
            flexlite_saves(graph, "SaveV2", text(graph, part), shard)
        flex(graph, "MergeV2Checkpoints", text(graph, parts(ours)), path)

    for what in ["flexlite to TensorFlow", "over an old checkpoint"]:
        run(command, ours, build)
        tensorflow_restores(f"merged, {what}", ours, tensors)
    if Path(f"{ours}_temp").exists():
        sys.exit("merged: the temporary folder is left")


def masked_crc32c(data: bytearray) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def check_interrupted(command: str, folder: Path) -> None:
    """A save over an old bundle passes through one that claims a shard more than it has."""
    tensors: Tensors = {"w": (F32, new_graph().values([7]))}
    path = folder / "interrupted"

    def build(graph: Graph, path: Tensor) -> None:
        flexlite_saves(graph, "SaveV2", path, [("w", "", *tensors["w"])])

    run(command, path, build)
    # The first block is the header entry, which starts with the count of shards, and one more.
    index = bytearray(Path(f"{path}.index").read_bytes())
    end = index.index(b"\0\0\0\0\x09\0\0\0\x02\0\0\0\0") + 13
    index[index.index(b"\x08\x01") + 1] = 2
    index[end : end + 4] = masked_crc32c(index[:end]).to_bytes(4, "little")
    Path(f"{path}.index").write_bytes(index)
    Path(f"{path}.data-00000-of-00001").rename(f"{path}.data-00000-of-00002")
    tensorflow_restores("interrupted, flexlite to TensorFlow", path, tensors)


def store(folder: Path) -> None:
    """What tests/checkpoints.rs expects, and a model for tests/command."""
    grid = np.arange(200, dtype=np.float32).reshape(100, 2)
    saved: list[Piece] = [
        ("grid", "100 2 0,70:-", F32, grid[:70]),
        ("grid", "100 2 70,30:-", F32, grid[70:]),
        ("steps", "", I64, np.array(-3)),
        ("words", "", STRING, np.array([b"edge", b"", b"\xff\0"], object)),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    tensorflow_saves("SaveSlices", folder / "table", saved)
    tensorflow_saves("SaveV2", folder / "bundle", saved)
    graph = new_graph()
    flex(graph, "Restore", text(graph, "saved/table"), text(graph, "steps"), dt=I64)
    (folder / "restore_steps.tflite").write_bytes(serialize([graph]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="target/release/flexlite")
    parser.add_argument("--store", action="store_true")
    args = parser.parse_args()
    if args.store:
        store(Path(__file__).parents[1] / "tests/data/checkpoints")
        return
    with tempfile.TemporaryDirectory() as name:
        check_format(args.command, Path(name), "SaveSlices", samples(IN_TABLES))
        check_format(args.command, Path(name), "SaveV2", samples(IN_BUNDLES))
        check_merging(args.command, Path(name), samples(IN_BUNDLES))
        check_interrupted(args.command, Path(name))


if __name__ == "__main__":
    main()
