"""Writes subgraphs as a .tflite file."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from .draw import Quant
from .dtypes import Array
from .graph import Blockwise, Graph, Node, Options, Sparsity, Tensor

# Version 1 selects the same kernel as any later one, but these ops have no version 1.
FIRST_VERSIONS = {"BROADCAST_TO": 2}


def table(kind: str, /, **fields: Any) -> Any:
    """The schema's table `kind`, with fields named as in the schema."""
    value = getattr(schema, kind + "T")()
    attributes = {attribute.lower(): attribute for attribute in vars(value)}
    for name, field in fields.items():
        setattr(value, attributes[name.replace("_", "").lower()], field)
    return value


def tensors_of(graph: Graph) -> list[Tensor]:
    """Every tensor of a subgraph, in the order of the file."""
    used = [t for node in graph.nodes for t in (*node.inputs, *node.outputs, *node.intermediates)]
    tensors = [t for t in (*graph.inputs, *used, *graph.outputs) if t]
    for quant in [t.quant for t in tensors if isinstance(t.quant, Blockwise)]:
        tensors += [t for t in (quant.scales, quant.zero_points) if t]
    return list(dict.fromkeys(tensors))


def serialize(graphs: Sequence[Graph]) -> bytes:
    """The model whose subgraphs are `graphs`."""
    buffers = [table("Buffer")]
    codes: list[tuple[str, int]] = []
    subgraphs, signatures = [], []
    for graph in graphs:
        index: dict[Tensor | None, int] = {t: i for i, t in enumerate(tensors_of(graph))}
        tensors = [tensor_table(t, index, buffers) for t in tensors_of(graph)]
        index[None] = -1
        inputs, outputs = [index[t] for t in graph.inputs], [index[t] for t in graph.outputs]
        nodes = [operator_table(node, index, codes) for node in graph.nodes]
        subgraphs.append(
            table("SubGraph", tensors=tensors, inputs=inputs, outputs=outputs, operators=nodes)
        )
        if any(node.name.startswith("Flex") for other in graphs for node in other.nodes):
            subgraphs[-1].name = graph.function_name
        if graph.signature:
            signature = table("SignatureDef", signature_key=graph.signature)
            signature.subgraphIndex = graph.index
            signature.inputs = tensor_maps("input", inputs)
            signature.outputs = tensor_maps("output", outputs)
            signatures.append(signature)
    model = table("Model", version=3, subgraphs=subgraphs, buffers=buffers)
    model.operatorCodes = [code_table(*code) for code in codes]
    model.signatureDefs = signatures or None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def tensor_maps(prefix: str, indices: list[int]) -> list[Any]:
    return [table("TensorMap", name=f"{prefix}{n}", tensor_index=i) for n, i in enumerate(indices)]


def code_table(name: str, version: int) -> Any:
    custom = not hasattr(schema.BuiltinOperator, name)
    code = getattr(schema.BuiltinOperator, "CUSTOM" if custom else name)
    return table(
        "OperatorCode",
        builtin_code=code,
        deprecated_builtin_code=min(code, 127),
        custom_code=name if custom else None,
        version=version,
    )


def operator_table(
    node: Node, index: dict[Tensor | None, int], codes: list[tuple[str, int]]
) -> Any:
    code = (node.name, node.version or FIRST_VERSIONS.get(node.name, 1))
    if code not in codes:
        codes.append(code)
    operator = table(
        "Operator",
        opcode_index=codes.index(code),
        inputs=[index[t] for t in node.inputs],
        outputs=[index[t] for t in node.outputs],
        intermediates=[index[t] for t in node.intermediates] or None,
    )
    if isinstance(node.options, Options):
        kind = node.options.table.removesuffix("Options") + "Options"
        union = "BuiltinOptions" if hasattr(schema.BuiltinOptions, kind) else "BuiltinOptions2"
        field = "b" + union[1:]
        setattr(operator, field + "Type", getattr(getattr(schema, union), kind))
        setattr(operator, field, table(kind, **node.options.fields))
    elif node.options is not None:
        data = node.options if isinstance(node.options, bytes) else flexbuffers.Dumps(node.options)
        operator.customOptions = np.frombuffer(data, np.uint8)
    return operator


def tensor_table(tensor: Tensor, index: dict[Tensor | None, int], buffers: list[Any]) -> Any:
    result = table("Tensor", type=tensor.dtype.code, is_variable=tensor.variable)
    result.shape = tensor.shape or []
    result.hasRank = tensor.shape is not None
    result.quantization = tensor.quant and quantization_table(tensor.quant, index)
    if tensor.resized:
        sizes = enumerate(result.shape)
        result.shapeSignature = [-1 if axis in tensor.resized else size for axis, size in sizes]
    if tensor.constant and tensor.values is not None:
        values = tensor.values
        if tensor.sparsity:
            values, result.sparsity = compress(values, tensor.sparsity)
        result.buffer = len(buffers)
        buffers.append(table("Buffer", data=np.frombuffer(tensor.dtype.encode(values), np.uint8)))
    return result


def quantization_table(quant: Quant | Blockwise, index: dict[Tensor | None, int]) -> Any:
    result = table("QuantizationParameters", quantized_dimension=quant.axis)
    if isinstance(quant, Quant):
        result.scale = np.array(quant.scale, np.float32).ravel()
        result.zeroPoint = np.broadcast_to(quant.zero_point, result.scale.shape).astype(np.int64)
    else:
        result.detailsType = schema.QuantizationDetails.BlockwiseQuantization
        result.details = table(
            "BlockwiseQuantization",
            scales=index[quant.scales],
            zero_points=index.get(quant.zero_points, -1),
            block_size=quant.block_size,
            block_shape=quant.block_shape,
        )
    return result


def compress(dense: Array, sparsity: Sparsity) -> tuple[Array, Any]:
    """The values that a sparse tensor stores, and the table that says where they belong."""
    rank = dense.ndim
    block = sparsity.block or [1] * rank
    blocked = [axis for axis in range(rank) if block[axis] > 1]
    order = list(sparsity.order or range(rank))
    split = dense.reshape([n for s, b in zip(dense.shape, block, strict=True) for n in (s // b, b)])
    walked = split.transpose([2 * axis for axis in order] + list(range(1, 2 * rank, 2)))
    walked = walked.reshape([*walked.shape[:rank], *(block[axis] for axis in blocked)])

    compressed = {order.index(axis % rank) for axis in sparsity.compressed}
    parts, levels = [walked], []
    for level, size in enumerate(walked.shape):
        if level not in compressed:
            parts = [child for part in parts for child in part]
            levels.append(table("DimensionMetadata", dense_size=size))
            continue
        kept = [[i for i in range(size) if np.any(part[i] != 0)] for part in parts]
        parts = [part[i] for part, indices in zip(parts, kept, strict=True) for i in indices]
        metadata = table("DimensionMetadata", format=schema.DimensionType.SPARSE_CSR)
        segments = [int(end) for end in np.cumsum([0, *map(len, kept)])]
        metadata.arraySegmentsType, metadata.arraySegments = index_vector(segments)
        metadata.arrayIndicesType, metadata.arrayIndices = index_vector(sum(kept, []))
        levels.append(metadata)
    return np.array(parts, dense.dtype), table(
        "SparsityParameters",
        traversal_order=order + list(range(rank, walked.ndim)),
        block_map=blocked or None,
        dim_metadata=levels,
    )


def index_vector(values: list[int]) -> tuple[int, Any]:
    """A sparse index vector. Its length picks among the widths that fit, so that all occur."""
    widths = {"Int32Vector": 1 << 31, "Uint16Vector": 1 << 16, "Uint8Vector": 1 << 8}
    fitting = [kind for kind, limit in widths.items() if max(values, default=0) < limit]
    kind = fitting[len(values) % len(fitting)]
    return getattr(schema.SparseIndexVector, kind), table(kind, values=values)
