"""Element types, and how their values lie in a TFLite buffer."""

from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class DType:
    """An element type. Tensors of a `quantized` one get a random scale and zero point."""

    name: str
    code: int
    numpy: Any
    packed_bits: int = 0
    quantized: bool = False

    def __repr__(self) -> str:
        return self.name

    @property
    def is_integer(self) -> bool:
        return np.dtype(self.numpy).kind in "iu"

    @property
    def is_complex(self) -> bool:
        return np.dtype(self.numpy).kind in "c"

    @property
    def is_float(self) -> bool:
        return not self.is_integer and np.dtype(self.numpy).kind not in "cbO"

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        bits = self.packed_bits or np.dtype(self.numpy).itemsize * 8
        low = -(1 << bits - 1) if np.dtype(self.numpy).kind == "i" else 0
        return low, low + (1 << bits) - 1

    def encode(self, values: Array) -> bytes:
        """The buffer that holds `values`."""
        flat = np.asarray(values, self.numpy).ravel()
        if self == STRING:
            offsets = 4 * (len(flat) + 2) + np.cumsum([0, *map(len, flat)])
            return np.array([len(flat), *offsets], "<i4").tobytes() + b"".join(flat)
        if self.packed_bits:
            bits = np.unpackbits(flat.view(np.uint8)[:, None], axis=1, bitorder="little")
            return np.packbits(bits[:, : self.packed_bits], bitorder="little").tobytes()
        return flat.tobytes()

    def unpack(self, data: bytes, count: int) -> Array:
        """The first `count` values in a buffer of a type narrower than a byte."""
        width = self.packed_bits
        bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")[: count * width]
        high = np.packbits(bits.reshape(count, width)[:, ::-1], axis=1).ravel()
        return np.asarray(high.view(self.numpy) >> (8 - width))


F16 = DType("f16", TensorType.FLOAT16, np.float16)
BF16 = DType("bf16", TensorType.BFLOAT16, ml_dtypes.bfloat16)
F32 = DType("f32", TensorType.FLOAT32, np.float32)
F64 = DType("f64", TensorType.FLOAT64, np.float64)
F8E4M3 = DType("f8e4m3", TensorType.FLOAT8_E4M3FN, ml_dtypes.float8_e4m3fn)
F8E5M2 = DType("f8e5m2", TensorType.FLOAT8_E5M2, ml_dtypes.float8_e5m2)
I2 = DType("i2", TensorType.INT2, np.int8, packed_bits=2)
I4 = DType("i4", TensorType.INT4, np.int8, packed_bits=4)
I8 = DType("i8", TensorType.INT8, np.int8)
I16 = DType("i16", TensorType.INT16, np.int16)
I32 = DType("i32", TensorType.INT32, np.int32)
I64 = DType("i64", TensorType.INT64, np.int64)
U4 = DType("u4", TensorType.UINT4, np.uint8, packed_bits=4)
U8 = DType("u8", TensorType.UINT8, np.uint8)
U16 = DType("u16", TensorType.UINT16, np.uint16)
U32 = DType("u32", TensorType.UINT32, np.uint32)
U64 = DType("u64", TensorType.UINT64, np.uint64)
C64 = DType("c64", TensorType.COMPLEX64, np.complex64)
C128 = DType("c128", TensorType.COMPLEX128, np.complex128)
BOOL = DType("bool", TensorType.BOOL, np.bool_)
STRING = DType("string", TensorType.STRING, object)
RESOURCE = DType("resource", TensorType.RESOURCE, object)
VARIANT = DType("variant", TensorType.VARIANT, object)
QI4, QI8, QU8, QI16 = (replace(t, name="q" + t.name, quantized=True) for t in (I4, I8, U8, I16))

FLOATS = [F16, BF16, F32, F64]
INTEGERS = [I8, I16, I32, I64, U8, U16, U32, U64]
QUANTIZED = [QI8, QU8, QI16]
EVERY_TYPE = [*FLOATS, F8E4M3, F8E5M2, *INTEGERS, I2, I4, U4, *QUANTIZED, C64, C128, BOOL, STRING]
