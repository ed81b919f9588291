"""Matrix products in every weight format, and sparse constants."""

import numpy as np
from flatbuffers import flexbuffers

from ..case import ACCUMULATED, EXACT, Case, cases
from ..draw import Quant
from ..dtypes import BF16, F16, F32, I2, I4, I8, I16, I32, I64, QI8, QI16, QU8, U4, U8, DType
from ..graph import Blockwise, Options, Sparsity, Tensor
from ..layers import CLAMPS, Layer, build, without_some_blocks
from ..oracles import litert_optimized

DENSE, BATCHED = "FULLY_CONNECTED", "BATCH_MATMUL"
TANH, SIGN_BIT = 4, 5


@cases(DENSE, [F32, QI8, QU8], count=10, tolerance=ACCUMULATED)
@cases(BATCHED, [F32, QI8], count=14, tolerance=ACCUMULATED)
def plain(c: Case) -> None:
    bias = (F32 if c.dtype == F32 else I32) if c.chance(0.75) else None
    layer = Layer(c, c.dtype, bias, per_channel=c.name == DENSE and c.dtype == QI8 and c.chance())
    layer.weight_zero_point |= c.chance(0.3)
    build(layer)


@cases([DENSE, BATCHED], [F32, QI8], count=1)
def no_rows(c: Case) -> None:
    layer = Layer(c, c.dtype, None)
    layer.batch = 0
    build(layer)


@cases([DENSE, BATCHED], [F32], count=1)
def no_depth(c: Case) -> None:
    options = Options("FullyConnected") if c.name == DENSE else Options("BatchMatMul", adj_y=True)
    c.op(c.name, [c.input([2, 0]), c.input([3, 0])], options)


@cases([DENSE, BATCHED], [QI16], count=12)
def wide_activations(c: Case) -> None:
    weights = c.cycle([I8, I8, I16])
    # The bias of a 16x16 layer is as large as its products, which need 64 bits.
    bias = c.choice([I32, I64, None]) if c.number % 3 < 2 else c.choice([I64, None])
    build(Layer(c, weights, bias, per_channel=c.name == DENSE and c.chance()))


@cases([DENSE, BATCHED], [F32], count=12, tolerance=ACCUMULATED)
def dynamic_range(c: Case) -> None:
    weights = c.cycle([I8, I8, I8, U8, I4, I2]) if c.name == DENSE else I8
    layer = Layer(c, weights, F32 if c.chance(0.75) else None, per_channel=c.chance())
    layer.activation = c.choice([layer.activation] * 4 + [TANH, SIGN_BIT])
    build(layer)


@cases(DENSE, [QI8, QI16], count=4)
def narrow_weights(c: Case) -> None:
    build(Layer(c, c.cycle([I4, I2]), I32, per_channel=c.number % 4 < 2))


@cases(DENSE, [QU8], count=3)
@cases(BATCHED, [QI8], count=4)
def wide_output(c: Case) -> None:
    build(Layer(c, c.dtype, I32, output=QI16 if c.name == DENSE else I32))


@cases(DENSE, [QU8], count=2)
def shuffled(c: Case) -> None:
    rows, depth, channels = c.cycle([1, 4]), 16 * c.integer(1, 3), 4 * c.integer(1, 3)
    source = c.input([rows, depth], quant=Quant(1 / 128, 128))
    weights = c.constant([channels, depth], quant=Quant(scale := c.scale(), 128))
    bias = c.constant([channels], I32, Quant(scale / 128))
    outputs = [c.result(I16, Quant(scale / c.real(40, 200))), c.result(shape=[rows, depth])]
    options = Options("FullyConnected", weights_format=1)
    c.outputs = [c.op(c.name, [source, weights, bias], options, outputs)]


@cases(DENSE, [F32], count=3, tolerance=ACCUMULATED, oracle=litert_optimized)
def runs_of_weights(c: Case) -> None:
    block = c.cycle([32, 16, 64])
    shape = [c.integer(4, 9), block * c.integer(2, 3)]
    weights = c.constant(shape, I4, c.blockwise(shape, block))
    bias = c.constant(shape[:1]) if c.chance() else None
    c.op(c.name, [c.input([c.integer(1, 3), shape[1]]), weights, bias], Options("FullyConnected"))


@cases(DENSE, [F32, F16, QI8], count=6, tolerance=ACCUMULATED)
def blocks_of_weights(c: Case) -> None:
    dtype, shape = c.cycle([I2, I4, U4, I8, U8, I16]), [c.integer(1, 7), c.integer(1, 75)]
    block, (low, high) = [c.integer(1, 3), c.choice([3, 8, 32, 100])], dtype.limits

    def table(types: list[DType], least: float, most: float) -> Tensor:
        grid = [
            -(-size // step) if c.chance(0.8) else 1
            for size, step in zip(shape, block, strict=True)
        ]
        return c.constant(c.values(grid, kind := c.choice(types), least, most), kind)

    scales = table([F32, F16, BF16], 1 / (high - low), 2 / (high - low))
    zero_points = table([F32, I8, I32], low / 2, high / 2) if c.chance(0.7) else None
    weights = c.constant(shape, dtype, Blockwise(scales, 0, zero_points, block_shape=block))
    source = c.input(
        [*c.shape((1, 2), most=5), shape[1]], quant=Quant(0.03, -9) if c.dtype == QI8 else None
    )
    if c.dtype == QI8:
        bias = c.constant(shape[:1], I32, c.choice([Quant(0.01), c.per_channel(shape[0])]))
        output = c.result(quant=Quant(c.scale(0.05, 0.2), 5))
    else:
        bias, output = c.constant(shape[:1], c.choice([F32, c.dtype])), c.result()
    options = Options(
        "FullyConnected",
        fused_activation_function=c.choice(CLAMPS),
        keep_num_dims=c.chance(),
        asymmetric_quantize_inputs=c.chance(),
    )
    c.op(c.name, [source, weights, bias if c.chance(0.7) else None], options, output)


@cases(DENSE, [F32], count=4, tolerance=ACCUMULATED)
def four_bit_inputs(c: Case) -> None:
    channels, depth = c.integer(2, 6), 32 * c.integer(1, 3)
    name = "cint2_fp32_int4_e8m0_drq" if c.number % 4 < 3 else "unheard_of"
    spec = flexbuffers.Dumps({"spec": name, "act_dilation": c.cycle([0.0, 1.5, 0.5, 0.0])})
    weights = c.constant([channels, depth], I2, c.per_channel(channels))
    options = Options(
        "FullyConnected", quant_spec=list(spec), fused_activation_function=c.choice(CLAMPS)
    )
    values = c.values([2, depth], None, -1, 1) * np.repeat(c.values([depth // 32]), 32)
    c.op(c.name, [c.input(values), weights, c.constant([channels])], options)
    if name == "unheard_of":
        c.refused(name)


@cases(DENSE, [F32], count=3, tolerance=ACCUMULATED)
def sparse_weights(c: Case) -> None:
    weights, block = c.cycle([(F32, None), (F32, [1, 4]), (I8, [1, 16])])
    build(Layer(c, weights, F32, sparsity=Sparsity(block)))


@cases("DENSIFY", [F32, F16, I8], count=8, tolerance=EXACT)
def densify(c: Case) -> None:
    counts = c.shape((1, 4), most=24)
    block = [c.choice([1, 1, 2, 3]) for _ in counts]
    values = c.values([count * size for count, size in zip(counts, block, strict=True)])
    values = without_some_blocks(c, values, block)
    values.flat[0] = 1  # LiteRT does not take an empty buffer for a constant.
    compressed = [axis for axis in range(len(counts)) if c.chance()]
    sparsity = Sparsity(block, compressed, c.permutation(len(counts)))
    c.op(c.name, [c.constant(values, sparsity=sparsity)])


@cases([DENSE, BATCHED], [F32], count=5)
def invalid(c: Case) -> None:
    source, weights, dtype = c.cycle(
        [
            ([2, 5], [4, 3], F32),
            ([2, 4], [4], F32),
            ([2, 2, 4], [3, 4, 4], F32),
            ([2, 4], [4, 4], I32),
            ([2, 4], [4, 4], I8),
        ]
    )
    options = Options("FullyConnected" if c.name == DENSE else "BatchMatMul")
    c.op(c.name, [c.input(source), c.constant(np.ones(weights), dtype)], options)
    c.refused(c.name)
