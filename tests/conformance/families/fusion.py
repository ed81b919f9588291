"""Layers with the neighbours that the compiler fuses into them, and with some that it must not."""

from collections.abc import Callable

from ..case import ACCUMULATED, Case, cases
from ..curves import steady
from ..draw import Quant, Shape
from ..dtypes import F32, I8, I32, QI8, QU8, DType
from ..graph import Options, Tensor
from ..layers import SAME, VALID, Layer

CONV, DEPTHWISE, DENSE = LAYERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]
RELU, RELU6 = 1, 3
Follower = Callable[[Case, Tensor], Tensor]


def sizes(tensor: Tensor) -> list[int]:
    assert tensor.shape is not None
    return tensor.shape


def add(c: Case, name: str, *inputs: Tensor, options: Options | None = None) -> Tensor:
    """A node whose result has the shape of its first input, stated as converters do."""
    return c.op(name, inputs, options, c.result(shape=sizes(inputs[0])))


def binary(c: Case, name: str, own: Tensor, other: Tensor, activation: int = 0) -> Tensor:
    options = Options(name.title(), fused_activation_function=activation)
    operands = [own, other] if c.chance() else [other, own]
    return c.op(name, operands, options, c.result(shape=sizes(own)))


def pad(c: Case, source: Tensor, margins: list[list[int]], value: Tensor | None = None) -> Tensor:
    shape = [size + sum(margin) for size, margin in zip(sizes(source), margins, strict=True)]
    operands = [source, c.ints(margins, constant=True), *([value] if value else [])]
    return c.op("PADV2" if value else "PAD", operands, None, c.result(None, source.quant, shape))


def layer(
    c: Case,
    weights: DType | None = None,
    *,
    is_wide: bool = False,
    before: Follower | None = None,
    padding: int = SAME,
    activation: int = 0,
) -> Tensor:
    """The op of the case, with constant weights. A wide convolution suits Winograd's method."""
    is_float = c.dtype == F32
    drawn = Layer(c, weights or c.dtype, F32 if is_float else I32, weights == I8)
    drawn.constant, drawn.activation = True, activation
    depth, channels = (8, c.choice([8, 9])) if is_wide else (c.integer(2, 3), c.choice([3, 5, 17]))
    taps, stride = (3, 1) if is_wide else (c.choice([1, 2, 3]), c.choice([1, 1, 2]))
    image = c.choice([[1, 8, 8], [1, 4, 8]]) if is_wide else [1, c.integer(3, 4), 3]
    shapes = {
        CONV: ([*image, depth], [channels, taps, taps, depth], 0),
        DEPTHWISE: ([*image, channels], [1, taps, taps, channels], 3),
        DENSE: ([c.integer(2, 4), depth], [channels, depth], 0),
    }
    source, filters, bias, result = drawn.operands(*shapes[c.name], depth * taps)
    if bias and bias in c.inputs and c.number % 5:
        bias.constant = True
        c.inputs.remove(bias)
    if is_float and not weights:
        # Sums stay where clamps and gates bend.
        filters.values = filters.values / (32 if is_wide else 8)
    source = before(c, source) if before else source
    if c.name == DENSE:
        result.shape, options = [sizes(source)[0], channels], drawn.options("FullyConnected")
    else:
        span = taps if padding == VALID else 1
        result.shape = [1, *((size - span) // stride + 1 for size in sizes(source)[1:3]), channels]
        fields = {"stride_h": stride, "stride_w": stride, "padding": padding}
        if c.name == DEPTHWISE:
            fields["depth_multiplier"] = 1
        options = drawn.options("Conv2D" if c.name == CONV else "DepthwiseConv2D", **fields)
    return c.op(c.name, [source, filters, *([bias] if bias else [])], options, result)


def by_channel(c: Case, tensor: Tensor) -> Tensor:
    *others, channels = sizes(tensor)
    return c.constant(c.choice([[channels], [1] * len(others) + [channels], [channels], []]))


def clamp(c: Case, x: Tensor) -> Tensor:
    return add(c, c.choice(["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"]), x)


def shift(c: Case, x: Tensor) -> Tensor:
    return binary(c, "ADD", x, by_channel(c, x), c.choice([0, 0, RELU]))


def scale(c: Case, x: Tensor) -> Tensor:
    return binary(c, "MUL", x, by_channel(c, x), c.choice([0, 0, RELU6]))


def by_row(c: Case, x: Tensor) -> Tensor:
    """A constant that broadcasts along another axis than the channels."""
    return binary(c, c.choice(["ADD", "MUL"]), x, c.constant([sizes(x)[-2], 1]))


def residual(c: Case, x: Tensor) -> Tensor:
    return binary(c, "ADD", x, c.input(sizes(x)), c.choice([0, 0, RELU]))


def late_residual(c: Case, x: Tensor) -> Tensor:
    """Its other term is computed after the layer."""
    return binary(c, "ADD", x, add(c, "NEG", c.input(sizes(x))))


def narrow_residual(c: Case, x: Tensor, before: int = 0) -> Tensor:
    *others, channels = sizes(x)
    missing = c.integer(1, channels - 1 - before)
    margins = [[0, 0]] * len(others) + [[before, missing]]
    return binary(c, "ADD", x, pad(c, c.input([*others, channels - before - missing]), margins))


def prelu(c: Case, x: Tensor) -> Tensor:
    return add(c, "PRELU", x, c.constant(sizes(x)[-1:]))


def leaky(c: Case, x: Tensor) -> Tensor:
    return add(c, "LEAKY_RELU", x, options=Options("LeakyRelu", alpha=c.choice([0.2, -0.5, 1.5])))


def hard_swish(c: Case, x: Tensor) -> Tensor:
    return add(c, "HARD_SWISH", x)


def swish(c: Case, x: Tensor) -> Tensor:
    gate = c.op("LOGISTIC", [x], None, c.result(None, Quant(1 / 256, c.dtype.limits[0]), sizes(x)))
    return binary(c, "MUL", x, gate)


def requantize(c: Case, x: Tensor) -> Tensor:
    return c.op("QUANTIZE", [x], None, c.result(QU8 if c.dtype == QI8 else QI8))


CHAINS: list[list[Follower]] = [
    [scale, shift, clamp],
    [residual, clamp, prelu, hard_swish],
    [narrow_residual, leaky],
    [shift, hard_swish],
    [clamp, scale, residual],
    [prelu, residual],
    [clamp, clamp, shift],
    [leaky, hard_swish, clamp],
    [by_row, leaky],
    [late_residual, clamp],
    [lambda c, x: narrow_residual(c, x, before=1)],
    [lambda c, x: binary(c, "ADD", x, x), prelu],
]


def follow(c: Case, x: Tensor, chain: list[Follower]) -> list[Tensor]:
    """The layer's result, and that of each follower."""
    results = [x]
    for follower in chain:
        results.append(follower(c, results[-1]))
    return results


@cases(LAYERS, [F32], count=len(CHAINS), tolerance=ACCUMULATED)
def followers(c: Case) -> None:
    follow(c, layer(c, activation=c.choice([0, 0, 0, RELU6])), c.cycle(CHAINS))


@cases(DENSE, [F32], count=8, tolerance=ACCUMULATED)
def bias_after_a_residual(c: Case) -> None:
    """As in a recurrent cell. In some, the first sum is needed too, or the constant is no bias."""
    first = c.cycle([residual, late_residual, residual, shift])
    last = by_row if c.number % 8 == 2 else shift
    _, between, result = follow(c, layer(c), [first, last])
    c.outputs = [result, between] if c.number % 8 == 4 else [result]


@cases([CONV, DEPTHWISE], [F32], count=4, tolerance=ACCUMULATED)
def unstated_channels(c: Case) -> None:
    """The file does not state the shape of the images, whose channels may form other groups."""
    channels, fields = c.cycle([2, 4]), {"stride_h": 1, "stride_w": 1, "padding": SAME}
    images = c.op("NEG", [c.input([1, 3, 4, channels])], None, c.result())
    if c.name == CONV:
        filters, options = c.constant([4, 2, 3, 2]), Options("Conv2D", **fields)
    else:
        filters = c.constant([1, 2, 3, 4])
        options = Options("DepthwiseConv2D", depth_multiplier=4 // channels, **fields)
    c.op(c.name, [images, filters, c.constant([4])], options, c.result())


@cases(CONV, [F32], count=4, tolerance=ACCUMULATED)
def winograd(c: Case) -> None:
    follow(c, layer(c, is_wide=True), c.cycle(CHAINS))


@cases(LAYERS, [F32], count=6, tolerance=ACCUMULATED)
def dynamic_range(c: Case) -> None:
    follow(c, layer(c, I8), c.cycle(CHAINS))


@cases(LAYERS, [F32], count=4, tolerance=ACCUMULATED)
def intermediate_is_output(c: Case) -> None:
    *intermediates, last = follow(c, layer(c, c.choice([None, None, I8])), c.cycle(CHAINS))
    c.outputs = [last, c.choice(intermediates)]


@cases(LAYERS, [F32], count=4, tolerance=ACCUMULATED)
def residual_after_resizes(c: Case) -> None:
    """The residual broadcasts over the layer's results, and then they over it."""
    chain = c.cycle([[residual, clamp, prelu, hard_swish], [narrow_residual, leaky]])
    follow(c, layer(c, I8 if c.number % 4 > 1 else None), chain)
    source, term = c.inputs[0], c.inputs[-1]

    def resized(tensor: Tensor, first: int) -> Shape:
        return [first, *sizes(tensor)[1:]]

    c.invoke()
    for batch, terms in [(2, 1), (1, 2)]:
        c.invoke({t: c.values(resized(t, n)) for t, n in [(source, batch), (term, terms)]})


@cases(LAYERS, [QI8, QU8], count=6)
@steady
def tables(c: Case) -> None:
    chain = c.cycle([[hard_swish], [swish], [leaky, clamp], [requantize], [swish], [clamp]])
    results = follow(c, layer(c, activation=c.choice([0, 0, RELU])), chain)
    c.outputs = [results[-1], *results[: c.number % 6 > 3]]


def margins(c: Case, source: Tensor) -> Tensor:
    """Zeros around rows and columns, or now and then a padding that a layer cannot do itself."""
    around = [[c.integer(0, 3), c.integer(0, 2)] for _ in "hw"]
    value = c.constant([], quant=source.quant) if c.number % 6 == 3 else None
    return pad(c, source, [[0, 0], *around, [0, 0]], value)


@cases([CONV, DEPTHWISE], [F32, QI8, QU8], count=6, tolerance=ACCUMULATED)
def padding(c: Case) -> None:
    weights = I8 if c.dtype == F32 and c.number % 6 == 1 else None
    result = layer(c, weights, before=margins, padding=SAME if c.number % 6 == 4 else VALID)
    if c.number % 6 == 5:
        c.outputs = [result, *c.nodes[0].outputs]


@cases(CONV, [F32], count=1, tolerance=ACCUMULATED)
def padding_before_winograd(c: Case) -> None:
    clamp(c, layer(c, is_wide=True, before=margins, padding=VALID))
