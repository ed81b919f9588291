"""LSTM, RNN and SVDF ops. Every case invokes several times, so that its state counts."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..case import ACCUMULATED, Case, Tolerance, cases
from ..draw import Quant
from ..dtypes import F32, I8, I16, I32, I64, QI8, QI16, QU8, U8, Array, DType
from ..graph import Options, Tensor
from ..oracles import litert, tflite_micro
from ..serialize import serialize

NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
LSTM, SEQUENCE_LSTM = "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"
TWO_WAY_LSTM, TWO_WAY_RNN = "BIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_RNN"
RNN, SEQUENCE_RNN = "RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"
TABLES = {
    LSTM: "LSTM",
    SEQUENCE_LSTM: "UnidirectionalSequenceLSTM",
    TWO_WAY_LSTM: "BidirectionalSequenceLSTM",
    RNN: "RNN",
    SEQUENCE_RNN: "SequenceRNN",
    TWO_WAY_RNN: "BidirectionalSequenceRNN",
}

# A hybrid layer quantises its own results, so the last bit of a tanh can move one by a whole step.
# The cases that quantise only their inputs keep the usual tolerance.
REQUANTIZED = Tolerance(of_largest=2 / 127)

Operands = list[Tensor | None]


@dataclass
class Sizes:
    """The axes of a layer's input. `steps` is None for an op that takes one step."""

    batch: int
    steps: int | None
    time_major: bool

    @staticmethod
    def draw(c: Case) -> "Sizes":
        steps = None if c.name in (LSTM, RNN) else c.choice([1, 2, 3, 6])
        return Sizes(c.choice([1, 1, 2, 3, 5]), steps, c.chance())

    def shape(self, width: int) -> list[int]:
        if self.steps is None:
            return [self.batch, width]
        return [*((self.steps, self.batch) if self.time_major else (self.batch, self.steps)), width]

    def options(self, c: Case, **fields: object) -> Options:
        if self.steps is not None:
            fields["time_major"] = self.time_major
        return Options(TABLES[c.name], **fields)


@dataclass
class Cell:
    """The sizes and the optional parts of an LSTM cell."""

    cells: int
    outputs: int
    coupled: bool = False
    peephole: bool = False
    projection: bool = False
    norm: bool = False

    @staticmethod
    def draw(c: Case, *, norm: bool = True, projection: bool = True) -> "Cell":
        cells, projection = c.choice([4, 5, 7]), projection and c.chance()
        outputs = c.integer(1, 6) if projection else cells
        return Cell(cells, outputs, c.chance(), c.chance(), projection, norm and c.chance())

    def gates(self, tensors: Sequence[Tensor]) -> Operands:
        """Leaves out the first, which is the input gate's, if that gate is coupled."""
        return [None if self.coupled else tensors[0], *tensors[1:]]


def reals(c: Case, shape: Sequence[int]) -> Array:
    """Coarse values would tie when quantised, and LiteRT's kernels break such ties differently."""
    return c.values(shape, F32, precise=c.dtype != F32)


def matrix(c: Case, shape: Sequence[int], dtype: DType, reach: float = 0.7) -> Tensor:
    """Weights within about `reach`. Integers avoid -128, as converters do."""
    if dtype == F32:
        return c.constant(c.values(shape, F32, -reach, reach), F32)
    top = 32767 if dtype == I16 else 127
    values = c.values(shape, I16 if dtype == I16 else I8, -top, top).view(dtype.numpy)
    return c.constant(values, dtype, Quant(c.real(0.5, 1) * reach / top))


def lstm_weights(c: Case, cell: Cell, depth: int, dtype: DType, bias: DType = F32) -> Operands:
    """The 17 inputs from the input weights to the projection's bias."""

    def biases(count: int) -> Tensor:
        return matrix(c, [count], F32) if bias == F32 else integer_bias(c, count, bias)

    peepholes = [matrix(c, [cell.cells], dtype if bias == F32 else I16) for _ in range(3)]
    return [
        *cell.gates([matrix(c, [cell.cells, depth], dtype) for _ in range(4)]),
        *cell.gates([matrix(c, [cell.cells, cell.outputs], dtype) for _ in range(4)]),
        *(cell.gates(peepholes) if cell.peephole else [None] * 3),
        *cell.gates([biases(cell.cells) for _ in range(4)]),
        matrix(c, [cell.outputs, cell.cells], dtype) if cell.projection else None,
        biases(cell.outputs) if cell.projection and (cell.norm or c.chance()) else None,
    ]


def integer_bias(c: Case, count: int, dtype: DType = I32, scale: float = 1e-4) -> Tensor:
    return c.constant(c.values([count], dtype, -9000, 9000), dtype, Quant(scale))


def stream(c: Case, *sequences: Tensor, steps_axis: int | None = None) -> None:
    """Two invokes in a row, and perhaps one after a reset. A longer sequence resets too."""
    c.invoke()
    fresh = {}
    for sequence in sequences:
        shape = list(sequence.shape or [])
        if steps_axis is not None:
            shape[steps_axis] += 1
        fresh[sequence] = reals(c, shape) if sequence.dtype == F32 else c.values(shape)
    c.invoke(fresh)
    if c.chance(0.3):
        c.invoke(reset=True)


def resized_axis(c: Case, sizes: Sizes) -> int | None:
    return None if sizes.steps is None or c.chance(0.7) else int(not sizes.time_major)


def float_lstm(c: Case, cell: Cell, sizes: Sizes, weights: DType) -> Tensor:
    """Adds a one-way LSTM with float values, and gives its input."""
    depth = c.choice([1, 3, 8])
    values = c.input(reals(c, sizes.shape(depth)), F32)
    inputs = [values, *lstm_weights(c, cell, depth, weights)]
    if c.name == SEQUENCE_LSTM and not cell.projection and c.chance(0.3):
        inputs[5:9] = cell.gates([matrix(c, [cell.cells], F32) for _ in range(4)])
    inputs += [c.variable([sizes.batch, width], F32) for width in (cell.outputs, cell.cells)]
    if cell.norm:
        inputs += cell.gates([matrix(c, [cell.cells], F32) for _ in range(4)])
    elif c.chance():
        inputs += [None] * 4
    options = sizes.options(
        c,
        fused_activation_function=c.cycle([TANH, RELU6, TANH, RELU_N1_TO_1, RELU]),
        cell_clip=c.choice([0, 0.6]),
        proj_clip=c.choice([0, 0.4]),
        asymmetric_quantize_inputs=c.chance(),
    )
    c.op(c.name, inputs, options)
    return values


@cases([LSTM, SEQUENCE_LSTM], [F32], count=12, tolerance=ACCUMULATED)
def lstm(c: Case) -> None:
    sizes = Sizes.draw(c)
    stream(c, float_lstm(c, Cell.draw(c), sizes, F32), steps_axis=resized_axis(c, sizes))


@cases([LSTM, SEQUENCE_LSTM], [I8, U8], count=5, tolerance=REQUANTIZED)
def hybrid_lstm(c: Case) -> None:
    sizes = Sizes.draw(c)
    stream(c, float_lstm(c, Cell.draw(c, norm=False), sizes, c.dtype))


@cases(LSTM, [I8], count=6, tolerance=ACCUMULATED)
def hybrid_lstm_first_step(c: Case) -> None:
    float_lstm(c, Cell.draw(c, projection=False), Sizes.draw(c), I8)


def integer_lstm(
    c: Case, cell: Cell, sizes: Sizes, hidden: Quant, cell_power: int, inner: Sequence[Quant]
) -> Tensor:
    """Adds a one-way LSTM with integer values, and gives its input."""
    depth, is_wide = c.choice([1, 4, 9]), c.dtype == QI16
    quant = (
        Quant(c.real(2, 4) / 32768) if is_wide else Quant(c.real(0.01, 0.03), c.integer(-128, 9))
    )
    values = c.input(sizes.shape(depth), quant=quant)
    shown = Quant(c.real(0.006, 0.02), c.integer(-20, 20)) if cell.projection else hidden
    inputs = [
        values,
        *lstm_weights(c, cell, depth, I8, I64 if is_wide else I32),
        c.variable([sizes.batch, cell.outputs], quant=shown),
        c.variable([sizes.batch, cell.cells], I16, Quant(2.0**cell_power)),
    ]
    norms = [matrix(c, [cell.cells], I16, reach=2) for _ in range(4)]
    inputs += cell.gates(norms) if cell.norm else [None] * 4
    clips = {"cell_clip": c.choice([0, 0.6, 10]), "proj_clip": c.choice([0, 0.4])}
    c.op(
        c.name,
        inputs,
        sizes.options(c, fused_activation_function=TANH, **clips),
        c.result(quant=shown, shape=sizes.shape(cell.outputs)),
        intermediates=[c.result(I16, quant, [0]) for quant in inner],
    )
    return values


@cases([LSTM, SEQUENCE_LSTM], [QI8], count=14)
def lstm_8x8_16(c: Case) -> None:
    cell, sizes = Cell.draw(c), Sizes.draw(c)
    if cell.peephole:  # LiteRT walks the peepholes by the number of outputs.
        cell.outputs = cell.cells
    hidden = Quant(c.real(0.004, 0.008), c.integer(-9, 9))
    inner = [*(Quant(c.real(1, 4) / 8192) for _ in range(4)), hidden]
    values = integer_lstm(c, cell, sizes, hidden, c.cycle(range(-15, -8)), inner)
    stream(c, values, steps_axis=resized_axis(c, sizes))


@cases(LSTM, [QI8], count=6)
def lstm_8x8_8(c: Case) -> None:
    cell = Cell(c.choice([4, 7]), c.integer(1, 6), coupled=True, projection=True, norm=True)
    sums, zero_point = Quant(c.real(1, 4) / 8192), c.integer(-9, 9)
    inner = [q for _ in range(4) for q in (sums, *[Quant(c.real(0.02, 0.05), zero_point)] * 2)]
    stream(c, integer_lstm(c, cell, Sizes.draw(c), sums, -15, inner))
    # LiteRT scales the output gate's recurrent sums by a number from outside an array.
    ignored = c.nodes[0].inputs[8]
    assert ignored and ignored.values is not None
    ignored.values[:] = 0


@cases(SEQUENCE_LSTM, [QI16], count=7, oracle=tflite_micro)
def lstm_16x8(c: Case) -> None:
    cells, hidden = c.choice([3, 6]), Quant(c.real(0.7, 1.2) / 32768)
    power = c.cycle(range(-15, -8))
    values = integer_lstm(c, Cell(cells, cells), Sizes.draw(c), hidden, power, [hidden] * 5)
    inputs = c.nodes[0].inputs
    if c.number % 2:
        for weights, factor in zip(inputs[1:9], [values] * 4 + [inputs[18]] * 4, strict=True):
            assert weights and factor
            weights.quant = Quant(telling_scale(scale_of(weights), scale_of(factor)))
    for weights, bias in zip(inputs[1:5], inputs[12:16], strict=True):
        assert weights and bias
        bias.quant = Quant(scale_of(values) * scale_of(weights))
    stream(c, values)


def telling_scale(near: float, factor: float) -> float:
    """A scale that, times `factor`, gives different 15-bit multipliers in floats and doubles."""
    scales = (np.float32(near).view(np.int32) + np.arange(1 << 16, dtype=np.int32)).view(np.float32)
    in_floats, in_doubles = (
        np.floor(np.frexp(scales * np.array([factor], np.float32).astype(kind))[0] * 2**15 + 0.5)
        for kind in (np.float32, np.float64)
    )
    return float(scales[np.argmax(in_floats != in_doubles)])


def scale_of(tensor: Tensor) -> float:
    assert isinstance(tensor.quant, Quant) and isinstance(tensor.quant.scale, float)
    return tensor.quant.scale


@cases(LSTM, [F32, QU8], count=5, tolerance=ACCUMULATED)
def basic_lstm(c: Case) -> None:
    batch, depth, width = c.integer(1, 5), c.integer(1, 6), c.choice([1, 3, 9])
    shape = [4 * width, depth + width]
    if c.dtype == F32:
        value = level = cells = None
        weights, bias, level_type = matrix(c, shape, F32), matrix(c, shape[:1], F32), F32
    else:
        value, level, cells = Quant(1 / 128, 128), Quant(2.0**-12), Quant(2.0**-11)
        weights = c.constant(shape, quant=Quant(c.real(0.004, 0.03), c.integer(100, 150)))
        bias, level_type = integer_bias(c, 4 * width, scale=scale_of(weights) / 128), I16
    values = c.input([batch, depth], quant=value)
    last = c.variable if c.chance() else c.input
    inputs = [values, last([batch, width], None, value), weights, bias]
    inputs.append(last([batch, width], level_type, cells))
    outputs = [c.like(values), c.result(level_type, cells)]
    outputs += [c.like(values), c.result(level_type, level)]
    c.op(LSTM, inputs, Options("LSTM", fused_activation_function=TANH, kernel_type=1), outputs)
    stream(c, values)


def second_sequence(c: Case, sizes: Sizes, depth: int) -> tuple[Tensor | None, int]:
    """No second sequence, one for the backward layer, or one with weights of the depth given."""
    # LiteRT's RNN steps through it by the depth of the first, except in one kernel.
    is_misread = c.name == TWO_WAY_RNN and (sizes.time_major or c.dtype != F32)
    own = depth if is_misread else c.integer(1, 4)
    weighted_depth = c.cycle([0, own, 0])
    # With the batch outermost, LiteRT's backward RNN reads the first sequence in any case.
    is_ignored = c.name == TWO_WAY_RNN and not sizes.time_major and not weighted_depth
    if c.number % 3 == 0 or is_ignored:
        return None, 0
    return c.input(reals(c, sizes.shape(weighted_depth or depth)), F32), weighted_depth


def two_way_outputs(c: Case, merged: bool) -> list[Tensor]:
    return [c.result(F32) for _ in range(1 if merged else 2)]


def merging_afterwards(c: Case, _: bytes) -> list[list[Array]]:
    """With the batch outermost, LiteRT would step through the states by both widths."""
    apart = copy.deepcopy(c)
    (node,) = apart.nodes
    assert isinstance(node.options, Options)
    node.outputs, node.options.fields["merge_outputs"] = two_way_outputs(c, merged=False), False
    return [[np.concatenate(both, -1)] for both in litert(apart, serialize(apart.graphs))]


@cases(TWO_WAY_LSTM, [F32], count=9, tolerance=ACCUMULATED)
def two_way_lstm(c: Case) -> None:
    sizes, depth, merged = Sizes.draw(c), c.integer(1, 4), c.chance()
    if merged and not sizes.time_major:
        c.oracle = merging_afterwards
    forward = Cell.draw(c, norm=False)
    layers = [forward, replace(forward, coupled=c.chance(), peephole=c.chance())]
    values, (second, second_depth) = (
        c.input(reals(c, sizes.shape(depth)), F32),
        second_sequence(c, sizes, depth),
    )
    inputs: Operands = [values]
    for cell in layers:
        inputs += lstm_weights(c, cell, depth, c.dtype)
    for cell in layers:
        inputs += [c.variable([sizes.batch, width], F32) for width in (cell.outputs, cell.cells)]
    inputs.append(second)
    for cell in layers:
        weights = [matrix(c, [cell.cells, second_depth], c.dtype) for _ in range(4)]
        inputs += cell.gates(weights) if second_depth else [None] * 4
    options = sizes.options(
        c,
        fused_activation_function=TANH,
        cell_clip=c.choice([0, 0.6]),
        proj_clip=c.choice([0, 0.4]),
        merge_outputs=merged,
        asymmetric_quantize_inputs=c.chance(),
    )
    c.op(c.name, inputs, options, two_way_outputs(c, merged))
    stream(c, *c.inputs, steps_axis=resized_axis(c, sizes))


@cases(TWO_WAY_LSTM, [I8], count=6, tolerance=REQUANTIZED)
def hybrid_two_way_lstm(c: Case) -> None:
    two_way_lstm(c)


def rnn_layer(c: Case, sizes: Sizes, depth: int, units: int) -> Operands:
    weights = [matrix(c, [units, width], c.dtype, reach=0.4) for width in (depth, units)]
    return [*weights, matrix(c, [units], F32), c.variable([sizes.batch, units], F32)]


def activation(c: Case) -> int:
    """Hybrid cases have no tanh, so their arithmetic is LiteRT's to the last bit."""
    clamps = [RELU, RELU6, RELU_N1_TO_1, NONE]
    return c.cycle([TANH, *clamps, SIGN_BIT] if c.dtype == F32 else clamps)


@cases([RNN, SEQUENCE_RNN], [F32, I8, U8], count=6, tolerance=ACCUMULATED)
def rnn(c: Case) -> None:
    sizes, depth = Sizes.draw(c), c.choice([1, 4, 7])
    values = c.input(reals(c, sizes.shape(depth)), F32)
    options = sizes.options(
        c, fused_activation_function=activation(c), asymmetric_quantize_inputs=c.chance()
    )
    c.op(c.name, [values, *rnn_layer(c, sizes, depth, c.choice([1, 3, 6, 17]))], options)
    stream(c, values, steps_axis=resized_axis(c, sizes))


@cases(TWO_WAY_RNN, [F32, I8], count=9, tolerance=ACCUMULATED)
def two_way_rnn(c: Case) -> None:
    sizes, depth, merged = Sizes.draw(c), c.integer(1, 5), c.chance()
    if c.dtype != F32:  # With time outermost, LiteRT would run the sequence once for each step.
        sizes.time_major = False
    units = [c.integer(1, 6), c.integer(1, 6)]
    values, (second, second_depth) = (
        c.input(reals(c, sizes.shape(depth)), F32),
        second_sequence(c, sizes, depth),
    )
    inputs = [values, *(t for count in units for t in rnn_layer(c, sizes, depth, count)), second]
    inputs += [matrix(c, [n, second_depth], c.dtype) if second_depth else None for n in units]
    options = sizes.options(
        c,
        fused_activation_function=activation(c),
        merge_outputs=merged,
        asymmetric_quantize_inputs=c.chance(),
    )
    c.op(c.name, inputs, options, two_way_outputs(c, merged))
    stream(c, *c.inputs, steps_axis=resized_axis(c, sizes))


def add_svdf(c: Case, values: DType, features: DType, time: DType) -> None:
    batch, depth, units = c.integer(1, 5), c.integer(1, 9), c.integer(1, 5)
    rank, memory, is_float = c.integer(1, 3), c.choice([1, 3, 10]), values == F32
    # An int8 state must not saturate: TFLite Micro's package then wraps its zero point around.
    state = Quant(c.real(4, 16) / 32768) if time == I16 else Quant(0.3, c.integer(-20, 20))
    data = reals(c, [batch, depth]) if is_float else c.values([batch, depth])
    given = c.input(data, values, None if is_float else Quant(0.02, c.integer(-128, 9)))
    weights = [matrix(c, [units * rank, depth], features), matrix(c, [units * rank, memory], time)]
    bias = matrix(c, [units], F32)
    if not is_float:
        bias = integer_bias(c, units, scale=float(np.float32(state.scale)) * scale_of(weights[1]))
    shape = [batch, units * rank * memory]
    variable = c.variable(shape, F32) if is_float else c.variable(shape, time, state)
    options = Options(
        "SVDF",
        rank=rank,
        fused_activation_function=activation(c) if is_float else RELU,
        asymmetric_quantize_inputs=c.chance(),
    )
    quant = None if is_float else Quant(c.real(0.02, 0.06), c.choice([-128, 5]))
    needs_bias = c.oracle is tflite_micro
    inputs = [given, *weights, bias if needs_bias or c.chance(0.7) else None, variable]
    c.op("SVDF", inputs, options, c.result(values, quant, [batch, units]))
    stream(c, given)
    c.invoke()


@cases("SVDF", [F32, I8, U8], count=6, tolerance=ACCUMULATED)
def svdf(c: Case) -> None:
    add_svdf(c, F32, c.dtype, c.dtype)


@cases("SVDF", [QI8], count=6)
def integer_svdf(c: Case) -> None:
    add_svdf(c, QI8, I8, I16)


@cases("SVDF", [QI8], count=4, oracle=tflite_micro)
def svdf_with_int8_state(c: Case) -> None:
    add_svdf(c, QI8, I8, I8)


@cases(SEQUENCE_LSTM, [F32], count=3, tolerance=ACCUMULATED)
def weights_given_at_run_time(c: Case) -> None:
    values = float_lstm(c, Cell(3, 2, peephole=True, projection=True), Sizes.draw(c), F32)
    for tensor in c.nodes[0].inputs:
        if tensor and tensor.constant and c.chance():
            tensor.constant = False
            c.inputs.append(tensor)
    stream(c, values)


@cases(LSTM, [F32], count=8)
def invalid_lstm(c: Case) -> None:
    inputs = [c.input([2, 3]), *lstm_weights(c, Cell(4, 4), 3, F32)]
    inputs += [c.variable([2, 4]), c.variable([2, 4])]
    position, replacement, message = c.cycle(
        [
            (0, lambda: c.input([2, 5]), "expected shape [2, 3]"),
            (2, lambda: None, "input 2 is missing"),
            (5, lambda: None, "needs 4 recurrent weights"),
            (7, lambda: c.constant([4, 3]), "expected weights of float32[4, 4]"),
            (10, lambda: c.constant([4]), "input 11 is missing"),
            (17, lambda: c.constant([4]), "no projection"),
            (18, lambda: c.variable([1, 4]), "the state must be float32[2, 4]"),
            (19, lambda: c.constant([2, 4]), "variable tensor"),
        ]
    )
    inputs[position] = replacement()
    c.op(LSTM, inputs, Options("LSTM", fused_activation_function=TANH))
    c.refused(message)


@cases("SVDF", [F32], count=3)
def invalid_svdf(c: Case) -> None:
    rank, width, message = c.cycle([(0, 8, "rank 0"), (3, 8, "rank 3"), (2, 7, "the state")])
    inputs = [c.input([1, 3]), c.constant([4, 3]), c.constant([4, 2]), None, c.variable([1, width])]
    c.op("SVDF", inputs, Options("SVDF", rank=rank))
    c.refused(message)
