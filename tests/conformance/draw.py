"""Seeded random choices: numbers, shapes, values and quantisation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import ml_dtypes
import numpy as np

from .dtypes import BF16, BOOL, I8, QI8, QU8, STRING, U8, Array, DType

T = TypeVar("T")
Shape = Sequence[int]
WORDS = [b"", b"a", b"b", b"edge", b"two words", "größe".encode(), b"\xff\x00\x01", b"tensor" * 4]


@dataclass(frozen=True)
class Quant:
    """One scale and zero point, or a sequence of them along `axis`."""

    scale: float | Sequence[float] | Array
    zero_point: int | Sequence[int] | Array = 0
    axis: int = 0


class Draw:
    """The random choices of one case, whose type is `dtype` and whose number is `number`."""

    def __init__(self, rng: np.random.Generator, dtype: DType, number: int) -> None:
        self.rng = rng
        self.dtype = dtype
        self.number = number

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self.rng.integers(low, high, endpoint=True))

    def real(self, low: float, high: float) -> float:
        """From `low` to `high`, exact as an f32."""
        return float(np.float32(self.rng.uniform(low, high)))

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.rng.random() < probability)

    def choice(self, choices: Sequence[T]) -> T:
        return choices[self.integer(0, len(choices) - 1)]

    def cycle(self, choices: Sequence[T]) -> T:
        """Each choice in turn, so that a few cases are sure to cover them all."""
        return choices[self.number % len(choices)]

    def permutation(self, count: int) -> list[int]:
        return [int(i) for i in self.rng.permutation(count)]

    def either_sign(self, axis: int, rank: int) -> int:
        """`axis`, counted from the front or from the back."""
        return axis - rank if self.chance(0.3) else axis

    def shape(
        self, rank: int | tuple[int, int] = (0, 5), *, most: int = 48, empty: float = 0.0
    ) -> list[int]:
        """At most `most` elements in a rank, or a range of ranks; none with chance `empty`."""
        rank = rank if isinstance(rank, int) else self.integer(*rank)
        longest = max(3, round(1.5 * most ** (1 / max(rank, 1))))
        shape = [self.integer(1, longest) for _ in range(rank)]
        while math.prod(shape) > most:
            axis = self.integer(0, rank - 1)
            shape[axis] = max(1, shape[axis] - 1)
        if shape and self.chance(empty):
            shape[self.integer(0, rank - 1)] = 0
        return shape

    def broadcastable(self, shape: Shape) -> list[int]:
        """A shape that broadcasts to `shape`."""
        first = self.integer(0, len(shape)) if self.chance(0.4) else 0
        return [1 if self.chance(0.35) else size for size in shape[first:]]

    def broadcast_pair(
        self, rank: int | tuple[int, int] = (0, 5), *, most: int = 48, empty: float = 0.0
    ) -> tuple[list[int], list[int]]:
        """Two shapes that are equal, or of which one or both must be broadcast."""
        full = self.shape(rank, most=most, empty=empty)
        left, right = self.broadcastable(full), self.broadcastable(full)
        return self.choice([(full, full), (full, right), (left, full), (left, right)])

    def values(
        self,
        shape: Shape,
        dtype: DType | None = None,
        low: float | None = None,
        high: float | None = None,
        *,
        extreme: bool = False,
        precise: bool = False,
    ) -> Array:
        """Values from `low` to `high`, both included.

        By default floats lie within 4, integers of up to 16 bits fill their range and wider ones
        lie within 100. `extreme` mixes in the type's limits, zeros, infinities and NaN. Floats
        have 8 significant bits, which keeps the stored cases small, unless `precise`.
        """
        dtype = dtype or self.dtype
        count = math.prod(shape)
        values: Array
        if dtype == STRING:
            values = np.array([self.choice(WORDS) for _ in range(count)], object)
        elif dtype == BOOL:
            values = self.rng.random(count) < 0.5
        elif dtype.is_integer:
            least, greatest = dtype.limits
            if greatest >= 1 << 16:
                least, greatest = max(least, -100), 100
            least = least if low is None else max(int(low), dtype.limits[0])
            greatest = greatest if high is None else min(int(high), dtype.limits[1])
            values = self.rng.integers(least, greatest, count, dtype.numpy, endpoint=True)
        else:
            bounds = (-4 if low is None else low, 4 if high is None else high)
            parts = self.rng.uniform(*bounds, (2, count))
            if not precise:
                parts = parts.astype(BF16.numpy).astype(np.float64).clip(*bounds)
            values = (parts[0] + 1j * parts[1] if dtype.is_complex else parts[0]).astype(
                dtype.numpy
            )
        if extreme and dtype not in (STRING, BOOL):
            chosen = self.rng.random(count) < 0.4
            values[chosen] = self.rng.choice(extremes(dtype), int(chosen.sum()))
        return values.reshape(shape)

    def scale(self, low: float = 0.004, high: float = 0.25) -> float:
        """A scale, as likely to be in one octave as in another."""
        return float(np.float32(math.exp(self.rng.uniform(math.log(low), math.log(high)))))

    def quant(self, dtype: DType | None = None, *, symmetric: bool = False) -> Quant:
        """Per-tensor parameters whose real range is about 1 to 64 wide.

        As in converted models, only 8-bit types have a zero point.
        """
        dtype = dtype or self.dtype
        low, high = dtype.limits
        scale = self.scale() * 256 / min(high - low + 1, 1 << 16)
        if symmetric or dtype not in (I8, U8, QI8, QU8):
            return Quant(scale, (low + high + 1) // 2)
        middle = (low + high + 1) // 2 + self.integer(-40, 40)
        return Quant(scale, self.choice([low, high, self.integer(low, high), *[middle] * 5]))

    def per_channel(self, channels: int, axis: int = 0) -> Quant:
        """Symmetric parameters with a scale for each of `channels` along `axis`."""
        return Quant([self.scale(0.004, 0.03) for _ in range(channels)], 0, axis)


def extremes(dtype: DType) -> Array:
    """The values of a numeric type at which arithmetic tends to go wrong."""
    if dtype.is_integer:
        low, high = dtype.limits
        return np.array([low, low + 1, max(low, -1), 0, 1, high - 1, high], dtype.numpy)
    info = ml_dtypes.finfo(dtype.numpy)  # type: ignore[no-untyped-call]
    sizes = [0.0, float(info.tiny), 0.5, 1.0, float(info.max), math.inf]
    return np.array([math.nan, *sizes, *(-size for size in sizes)]).astype(dtype.numpy)
