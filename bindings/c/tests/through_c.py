"""An `Interpreter` over the C library in $FLEXLITE_C, for `check --module` and `race --module`."""

import ctypes
import os

import numpy as np

library = ctypes.CDLL(os.environ["FLEXLITE_C"])
TYPES = [None, "f4", "i4", "u1", "i8", "S", "?", "i2", "c8", "i1", "f2", "f8", "c16", "u8"]


class Pointer(ctypes.c_void_p):
    """ctypes would turn the base class into an int."""


def call(name, *arguments, gives=ctypes.c_int):
    function = getattr(library, "TfLite" + name)
    function.restype = gives
    return function(*arguments)


def make(name, *arguments):
    if not (pointer := call(name, *arguments, gives=Pointer)):
        raise ValueError(f"{name} failed")
    return pointer


def do(name, *arguments):
    if call(name, *arguments):
        raise RuntimeError(f"{name} failed")


def dims(shape):
    return (ctypes.c_int * len(shape))(*shape), len(shape)


def shape_of(tensor):
    return [call("TensorDim", tensor, axis) for axis in range(call("TensorNumDims", tensor))]


def write(tensor, value):
    data = value.tobytes()
    if value.dtype.kind == "S":
        strings = value.ravel().tolist()
        offsets = np.cumsum([4 * len(strings) + 8, *map(len, strings)])
        data = np.array([len(strings), *offsets], "i4").tobytes() + b"".join(strings)
    do("TensorCopyFromBuffer", tensor, data, ctypes.c_size_t(len(data)))


def read(tensor):
    size = call("TensorByteSize", tensor, gives=ctypes.c_size_t)
    data = ctypes.create_string_buffer(size)
    do("TensorCopyToBuffer", tensor, data, ctypes.c_size_t(size))
    dtype, shape, data = TYPES[call("TensorType", tensor)], shape_of(tensor), data.raw
    if dtype != "S":
        return np.frombuffer(data, dtype).reshape(shape)
    offsets = np.frombuffer(data, "i4", int(np.prod(shape)) + 1, 4)
    return np.array([data[a:b] for a, b in zip(offsets, offsets[1:], strict=False)], "S").reshape(
        shape
    )


class Interpreter:
    def __init__(self, model_path, num_threads=1):
        self.handle = None
        model = make("ModelCreateFromFile", os.fsencode(model_path))
        options = make("InterpreterOptionsCreate")
        call("InterpreterOptionsSetNumThreads", options, num_threads)
        self.handle = make("InterpreterCreate", model, options)
        call("InterpreterOptionsDelete", options)
        call("ModelDelete", model)
        self.run = library.TfLiteInterpreterInvoke

    def __del__(self):
        call("InterpreterDelete", self.handle)

    def details(self, side):
        count = call(f"InterpreterGet{side}TensorCount", self.handle)
        tensors = [make(f"InterpreterGet{side}Tensor", self.handle, at) for at in range(count)]
        return [{"index": (at, it), "shape": shape_of(it)} for at, it in enumerate(tensors)]

    def get_input_details(self):
        return self.details("Input")

    def get_output_details(self):
        return self.details("Output")

    def resize_tensor_input(self, index, shape):
        do("InterpreterResizeInputTensor", self.handle, index[0], *dims(shape))

    def allocate_tensors(self):
        do("InterpreterAllocateTensors", self.handle)

    def set_tensor(self, index, value):
        write(index[1], np.asarray(value))

    def invoke(self):
        if self.run(self.handle):
            raise RuntimeError("the invoke failed")

    def get_tensor(self, index):
        return read(index[1])

    def get_signature_runner(self, key):
        def run(**inputs):
            runner = make("InterpreterGetSignatureRunner", self.handle, key.encode())
            for name, value in inputs.items():
                do("SignatureRunnerResizeInputTensor", runner, name.encode(), *dims(value.shape))
            do("SignatureRunnerAllocateTensors", runner)
            for name, value in inputs.items():
                write(make("SignatureRunnerGetInputTensor", runner, name.encode()), value)
            do("SignatureRunnerInvoke", runner)
            outputs = {}
            for at in range(call("SignatureRunnerGetOutputCount", runner)):
                name = call("SignatureRunnerGetOutputName", runner, at, gives=ctypes.c_char_p)
                outputs[name.decode()] = read(make("SignatureRunnerGetOutputTensor", runner, name))
            call("SignatureRunnerDelete", runner)
            return outputs

        return run
