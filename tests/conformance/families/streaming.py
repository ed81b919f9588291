"""TFLite Micro's ops that carry samples over from one invoke to the next."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from ..case import EXACT, Case, cases
from ..dtypes import BOOL, F32, I16, QI8, Array
from ..graph import Tensor
from ..oracles import NoAnswer, isolated, tflite_micro

HELD_BACK = 15
"""The status of an invoke that a circular buffer ends early."""


def stream(c: Case, samples: Tensor, count: int = 8) -> None:
    """Some invokes with new samples, and half as many after a reset."""
    for number in range(count + count // 2):
        c.invoke({samples: c.values(samples.shape or [])}, reset=number == count)


@cases("SignalDelay", [I16], count=5, oracle=tflite_micro)
def delay(c: Case) -> None:
    samples = c.input([*c.shape((0, 2), most=3), c.integer(2, 6)])
    options = {"delay_length": c.cycle([0, 1, 4, 7, 13])}
    c.op(c.name, [samples], options, c.result(shape=samples.shape))
    stream(c, samples, 6)


def zeros_until_due(case: Case, answers: list[list[Array]]) -> None:
    """TFLite Micro leaves a frame that is not due unwritten."""
    options = case.nodes[0].options
    assert isinstance(options, dict)
    hops = itertools.count(1)
    for invoke, (frames, valid) in zip(case.invokes, answers, strict=True):
        hops = itertools.count(1) if invoke.reset else hops
        if case.name == "SignalStacker":
            frames *= valid
        elif not options["prefill"]:
            for frame in np.moveaxis(frames, -2, 0):
                frame *= next(hops) * options["frame_step"] >= options["frame_size"]


@cases("SignalFramer", [I16], count=8, oracle=partial(tflite_micro, amend=zeros_until_due))
def framer(c: Case) -> None:
    size, step = c.cycle([(8, 2), (7, 3), (7, 3), (4, 4), (2, 5), (6, 1), (9, 4), (5, 2)])
    batch, frames = c.shape((0, 2), most=2), c.integer(1, 3)
    samples = c.input([*batch, frames * step])
    options = {"frame_size": size, "frame_step": step, "prefill": c.cycle([False, True])}
    outputs = [c.result(shape=[*batch, frames, size]), c.result(BOOL, shape=[])]
    c.op(c.name, [samples], options, outputs)
    stream(c, samples, 6)


@cases("SignalFramer", [I16], count=2)
def invalid_steps(c: Case) -> None:
    step, mention = c.cycle([(0, "frame_step"), (4, "whole number")])
    options = {"frame_size": 8, "frame_step": step, "prefill": False}
    c.op(c.name, [c.input([6])], options, [c.result(), c.result(BOOL)])
    c.refused(mention)


@cases("SignalStacker", [I16], count=6, oracle=partial(tflite_micro, amend=zeros_until_due))
def stacker(c: Case) -> None:
    channels, left, right = c.integer(1, 3), c.cycle([0, 1, 3]), c.cycle([0, 2])
    options = {
        "num_channels": channels,
        "stacker_left_context": left,
        "stacker_right_context": right,
        "stacker_step": c.integer(1, left + right + 1),
    }
    samples = c.input([channels])
    outputs = [c.result(shape=[channels * (left + right + 1)]), c.result(BOOL, shape=[])]
    c.op(c.name, [samples], options, outputs)
    stream(c, samples)


@cases("SignalOverlapAdd", [I16, F32], tolerance=EXACT, oracle=tflite_micro)
def overlap_add(c: Case) -> None:
    size, step = c.cycle([(8, 2), (7, 3), (4, 4), (5, 1)])
    batch, frames = c.shape((0, 2), most=2), c.integer(1, 3)
    samples = c.input([*batch, frames, size])
    options = {"T": c.dtype.code, "frame_step": step}
    c.op(c.name, [samples], options, c.result(shape=[*batch, frames * step]))
    stream(c, samples, 4)


@cases("SignalOverlapAdd", [I16], count=1)
def gaps(c: Case) -> None:
    c.op(c.name, [c.input([2, 4])], {"T": c.dtype.code, "frame_step": 5})
    c.refused("5 apart")


@isolated
def held_back(case: Case, model: bytes) -> list[list[Array]]:
    """TFLite Micro, which must hold back exactly the invokes that are meant to fail."""
    from tflite_micro import runtime

    interpreter, answers = runtime.Interpreter.from_bytes(model, arena_size=1 << 20), []
    for invoke in case.invokes:
        if invoke.reset:
            interpreter.reset()
        interpreter.set_input(invoke.inputs[0], 0)
        if interpreter.invoke() != HELD_BACK * invoke.fails:
            raise NoAnswer("it held back other invokes")
        if not invoke.fails:
            answers.append([np.array(interpreter.get_output(0))])
    return answers


def buffer(c: Case, slot: Tensor, slots: int, options: dict[str, Any] | None) -> Tensor:
    output = c.result(quant=slot.quant, shape=[1, slots, *(slot.shape or [])[2:]])
    output.variable = True
    return c.op(c.name, [slot], options, output)


@cases("CIRCULAR_BUFFER", [QI8], count=6, oracle=held_back)
def circular_buffer(c: Case) -> None:
    slots, stated, period = c.cycle(
        [(3, 1, 1), (4, 3, 3), (1, 2, 2), (5, 0, 1), (4, 0, 2), (13, -1, 1)]
    )
    slot = c.input([1, 1, c.integer(1, 2), c.integer(1, 3)])
    buffer(c, slot, slots, {"cycles_max": stated} if stated else None)
    for number in [*range(1, 8), *range(1, 4)]:
        values = c.values(slot.shape or [])
        c.invoke({slot: values}, reset=number == 1, fails=number % period != 0)


@cases("CIRCULAR_BUFFER", [QI8], count=1, oracle=held_back)
def strides_multiply(c: Case) -> None:
    slot = c.input([1, 1, 1, 2])
    frames, merged = buffer(c, slot, 2, {"cycles_max": 2}), [1, 1, 1, 4]
    inputs = [frames, c.ints(merged, constant=True)]
    buffer(
        c,
        c.op("RESHAPE", inputs, None, c.result(quant=slot.quant, shape=merged)),
        2,
        {"cycles_max": 3},
    )
    for number in range(1, 13):
        c.invoke({slot: c.values([1, 1, 1, 2])}, fails=number % 6 != 0)
