"""What a one-node test model is made of."""

from dataclasses import dataclass

import numpy as np

from agreement import random_array
from tflite_builder import INT32, PACKED_BITS, Builder, Type

IMAGE = (2, 9, 11, 5)


@dataclass
class Operand:
    values: np.ndarray
    type: Type
    constant: bool = False


@dataclass
class State:
    shape: tuple
    type: Type


@dataclass
class Case:
    """A list among `operands` is an int32 constant, and -1 an input that is left out.

    `exact` allows no difference from LiteRT, and `error` is as for `agreement.allowance`.
    `optimised` is for an op that LiteRT's reference kernels lack or get wrong.
    """

    op: str
    operands: list
    output: Type | list | None = None
    options: object = None
    exact: bool = False
    count: int = 1
    note: str = ""
    error: float | None = None
    optimised: bool = False
    intermediates: tuple = ()

    @property
    def inputs(self):
        operands = (each for each in self.operands if isinstance(each, Operand))
        return [each.values for each in operands if not each.constant]

    @property
    def name(self):
        return "-".join(filter(None, [self.op, self.inputs[-1].dtype.name, self.note]))

    def build(self):
        b = Builder()

        def tensor(operand):
            if isinstance(operand, State):
                return b.variable(operand.shape, operand.type)
            if not isinstance(operand, Operand):
                return operand
            if operand.constant:
                return b.constant(operand.values, operand.type)
            return b.input(operand.values.shape, operand.type)

        operands = [tensor(each) for each in self.operands]
        b.op(self.op, operands, self.output, self.options, count=self.count)
        b.intermediates(self.intermediates)
        outputs = b.graph.operators[0].outputs
        return b.finish(*outputs, example=self.inputs, optimised=self.optimised)


def quantised(dtype, scale, zero_point=0):
    """The arguments are those of int8. The other types cover about the same real range."""
    if dtype == "int16":
        return Type(dtype, scale / 256)
    return Type(dtype, scale, zero_point + (128 if dtype == "uint8" else 0))


def varying(type_, shape=IMAGE, seed=0):
    return Operand(random_array(shape, type_.dtype, seed), type_)


def given(values, type_=INT32):
    """An input with these values."""
    return Operand(np.asarray(values, type_.dtype), type_)


def fixed(values, type_=INT32):
    dtype = "int8" if type_.dtype in PACKED_BITS else type_.dtype
    return Operand(np.asarray(values, dtype), type_, constant=True)
