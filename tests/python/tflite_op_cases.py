"""One-node models that between them cover every op the TFLite importer takes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from ai_edge_litert import schema_py_generated as s

from agreement import random_array
from tflite_builder import BOOL, FLOAT32, INT32, Builder, Type

IMAGE = (2, 9, 11, 5)
VALID = s.Padding.VALID
RELU, RELU6 = s.ActivationFunctionType.RELU, s.ActivationFunctionType.RELU6
RELU_N1_TO_1 = s.ActivationFunctionType.RELU_N1_TO_1


@dataclass
class Operand:
    values: np.ndarray
    type: Type
    constant: bool = False


@dataclass
class Case:
    """A list among `operands` is an int32 constant. `exact` allows no difference from LiteRT."""

    op: str
    operands: list
    output: Type | None = None
    options: object = None
    exact: bool = False
    count: int = 1
    note: str = ""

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
            if not isinstance(operand, Operand):
                return operand
            if operand.constant:
                return b.constant(operand.values, operand.type)
            return b.input(operand.values.shape, operand.type)

        operands = [tensor(each) for each in self.operands]
        b.op(self.op, operands, self.output, self.options, count=self.count)
        return b.finish(*b.graph.operators[0].outputs, example=self.inputs)


def quantised(dtype, scale, zero_point=0):
    """`zero_point` is that of int8. uint8 gets the one that covers the same real range."""
    return Type(dtype, scale, zero_point + (128 if dtype == "uint8" else 0))


def varying(type_, shape=IMAGE, seed=0):
    return Operand(random_array(shape, type_.dtype, seed), type_)


def fixed(values, type_=INT32):
    return Operand(np.asarray(values, type_.dtype), type_, constant=True)


def weighted(op, scheme, input_shape, weight_shape, options, note, bias=True):
    """A layer with weights, whose output scale leaves most results short of saturating."""
    dtype = "uint8" if scheme == "uint8" else "int8"
    axis = 3 if op == "DEPTHWISE_CONV_2D" else 0
    channels = weight_shape[axis]
    scale = np.linspace(0.002, 0.005, channels) if scheme == "per-channel" else 0.004
    x = varying(quantised(dtype, 0.02, -9), input_shape)
    weights = random_array(weight_shape, dtype, 1)
    if dtype == "uint8":
        operands = [x, fixed(weights, Type(dtype, scale, 119))]
    else:
        operands = [x, fixed(np.maximum(weights, -127), Type(dtype, scale, axis=axis))]
    offsets = fixed(random_array(channels, "int16", 2) // 8, Type("int32", 0.02 * scale))
    terms = math.prod(weight_shape) // channels
    output = quantised(dtype, 0.01 * math.sqrt(terms), 11)
    return Case(op, [*operands, offsets if bias else -1], output, options, note=f"{scheme}-{note}")


def layer_cases(scheme):
    windows = {
        "pointwise": ((1, 1), {}),
        "same": ((3, 3), {"fusedActivationFunction": RELU6}),
        "strided": ((3, 4), {"strideH": 2, "strideW": 3, "fusedActivationFunction": RELU}),
        "valid": ((5, 2), {"padding": VALID, "fusedActivationFunction": RELU_N1_TO_1}),
        "dilated": ((3, 3), {"dilationHFactor": 2, "dilationWFactor": 3}),
    }
    for note, (size, settings) in windows.items():
        settings = {"strideH": 1, "strideW": 1} | settings
        yield weighted("CONV_2D", scheme, IMAGE, (19, *size, 5), s.Conv2DOptionsT(**settings), note)
        for multiplier in (1, 3):
            options = s.DepthwiseConv2DOptionsT(depthMultiplier=multiplier, **settings)
            shape = (1, *size, 5 * multiplier)
            yield weighted(
                "DEPTHWISE_CONV_2D", scheme, IMAGE, shape, options, f"{note}-{multiplier}"
            )
    options = s.Conv2DOptionsT(strideH=1, strideW=1)
    yield weighted("CONV_2D", scheme, (1, 7, 6, 12), (9, 3, 3, 4), options, "grouped")
    for note, depth, options, bias in [
        ("flattening", 55, s.FullyConnectedOptionsT(fusedActivationFunction=RELU), True),
        ("keeping-axes", 5, s.FullyConnectedOptionsT(keepNumDims=True), True),
        ("no-bias", 495, s.FullyConnectedOptionsT(), False),
    ]:
        yield weighted("FULLY_CONNECTED", scheme, IMAGE, (21, depth), options, note, bias)


def image_cases(dtype):
    x = varying(quantised(dtype, 0.05, -7))
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        for note, options in {
            "same": s.Pool2DOptionsT(s.Padding.SAME, 2, 1, 3, 4),
            "valid": s.Pool2DOptionsT(VALID, 2, 2, 2, 2, RELU6),
            "global": s.Pool2DOptionsT(VALID, 1, 1, 11, 9),
        }.items():
            yield Case(op, [x], None, options, op == "MAX_POOL_2D", note=note)
    for size in ([23, 40], [4, 7]):
        for mode in ("", "alignCorners", "halfPixelCenters"):
            flags, note = {mode: True} if mode else {}, f"{size[0]}x{size[1]}{mode}"
            yield Case(
                "RESIZE_BILINEAR", [x, size], None, s.ResizeBilinearOptionsT(**flags), note=note
            )
            options = s.ResizeNearestNeighborOptionsT(**flags)
            yield Case("RESIZE_NEAREST_NEIGHBOR", [x, size], None, options, True, note=note)


def reduction_cases(dtype):
    x = varying(quantised(dtype, 0.05, -7))
    for axes, keep in [([1, 2], False), ([1, 2], True), ([-1, 0], False)]:
        options, note = s.ReducerOptionsT(keep), f"{axes}{keep}"
        yield Case("MEAN", [x, axes], quantised(dtype, 0.02, 5), options, note=note)
        yield Case("SUM", [x, axes], quantised(dtype, 0.9, 5), options, note=note)
    for op in ("REDUCE_MIN", "REDUCE_MAX"):
        yield Case(op, [x, [1, 3]], None, s.ReducerOptionsT(), True)
    tied = replace(x, values=x.values // 64)
    yield Case("ARG_MAX", [tied, [3]], Type("int64"), s.ArgMaxOptionsT(s.TensorType.INT64))
    yield Case("ARG_MIN", [tied, [-3]], INT32, s.ArgMinOptionsT(s.TensorType.INT32))
    for beta, shape in [(1.0, IMAGE), (0.3, (40, 2)), (4.0, (3, 150))]:
        operands, output = [varying(x.type, shape)], quantised(dtype, 1 / 256, -128)
        yield Case("SOFTMAX", operands, output, s.SoftmaxOptionsT(beta), note=f"beta{beta}")


def elementwise_cases(dtype):
    x = varying(quantised(dtype, 0.05, -7))
    other, output = quantised(dtype, 0.03, 20), quantised(dtype, 0.06, -3)
    seconds = {
        "same-shape": varying(other, IMAGE, 1),
        "by-channel": varying(other, (2, 1, 1, 5), 1),
        "by-row": fixed(random_array((9, 1, 1), dtype, 1), other),
        "scalar": fixed(100, other),
    }
    for op, options in [("ADD", s.AddOptionsT), ("SUB", s.SubOptionsT), ("MUL", s.MulOptionsT)]:
        for note, y in seconds.items():
            yield Case(op, [x, y], output, options(), note=note)
        yield Case(op, [seconds["by-channel"], x], output, options(RELU6), note="swapped-relu6")
    for op in ("MINIMUM", "MAXIMUM"):
        yield Case(op, [x, varying(x.type, (11, 5), 1)], exact=True)
        yield Case(op, [x, fixed(40, x.type)], exact=True, note="scalar")
    for op in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        yield Case(op, [x, varying(x.type, IMAGE, 1)], BOOL)
    yield Case(
        "SELECT_V2", [varying(BOOL, (11, 1)), x, varying(x.type, IMAGE, 1)], x.type, exact=True
    )
    yield Case("PRELU", [x, fixed(random_array((1, 1, 5), dtype), quantised(dtype, 0.004))], output)
    for op in ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "HARD_SWISH"):
        yield Case(op, [x], quantised(dtype, 0.03, -100))
    yield Case("LEAKY_RELU", [x], output, s.LeakyReluOptionsT(0.2))
    yield Case("LOGISTIC", [x], quantised(dtype, 1 / 256, -128))
    yield Case("TANH", [x], quantised(dtype, 1 / 128))
    for approximate in (False, True):
        yield Case("GELU", [x], output, s.GeluOptionsT(approximate), note=f"{approximate}")
    for target in ("int8", "uint8"):
        yield Case("QUANTIZE", [x], quantised(target, 0.037, 9), note=f"to-{target}")
    halves = Operand(np.arange(-140, 140, dtype=np.float32) / 4, FLOAT32)
    yield Case("QUANTIZE", [halves], quantised(dtype, 0.5, 3), exact=True, note=f"ties-{dtype}")
    yield Case("DEQUANTIZE", [x], FLOAT32, exact=True)


def int8_only_cases():
    """LiteRT has no uint8 kernel for these."""
    x, output = varying(Type("int8", 0.02, -7)), Type("int8", 0.05, -90)
    for op in ("ABS", "ELU", "EXP"):
        yield Case(op, [x], output)
    positive = Operand(np.arange(-127, 128, dtype=np.int8), Type("int8", 0.02, -128))
    for op in ("LOG", "RSQRT", "SQRT"):
        yield Case(op, [positive], Type("int8", 0.03, -20))
    yield Case("SQUARED_DIFFERENCE", [x, varying(Type("int8", 0.01, 4), (11, 5), 1)], output)
    yield Case("REDUCE_PROD", [x, [0]], Type("int8", 0.05), s.ReducerOptionsT())


def plain_cases():
    x, y = varying(FLOAT32), varying(FLOAT32, (11, 5), 1)
    halves = replace(x, values=np.round(x.values * 2) / 2)
    for op in ("CEIL", "FLOOR", "ROUND", "NEG", "SIGN", "SQUARE"):
        yield Case(op, [halves], exact=True)
    for op in ("SIN", "COS"):
        yield Case(op, [x])
    yield Case("ATAN2", [x, varying(FLOAT32, IMAGE, 1)])
    yield Case("POW", [replace(x, values=np.abs(x.values) + 1), replace(y, values=y.values / 4)])
    yield Case("DIV", [x, y], None, s.DivOptionsT(RELU), exact=True)
    yield Case("CAST", [x], INT32)
    yield Case("CAST", [varying(Type("uint8"))], FLOAT32, exact=True)

    whole = Operand(random_array(IMAGE, "int16").astype(np.int32), INT32)
    for op in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR"):
        yield Case(op, [whole, [-7, 3, 1, -1, 100]])
    yield Case("RIGHT_SHIFT", [whole, [0, 1, 5, 14, 31]])
    yield Case("FILL", [[2, 3], Operand(np.array(7, np.int32), INT32)])

    truth = varying(BOOL)
    yield Case("LOGICAL_NOT", [truth])
    for op in ("LOGICAL_AND", "LOGICAL_OR"):
        yield Case(op, [truth, varying(BOOL, (11, 5), 1)])
    for op in ("REDUCE_ALL", "REDUCE_ANY"):
        yield Case(op, [truth, [0]], None, s.ReducerOptionsT())


def layout_cases(dtype):
    x = varying(quantised(dtype, 0.05, -7))
    thin = varying(x.type, (1, 9, 1, 5), 1)
    pads = [[0, 1], [2, 0], [1, 3], [0, 2]]

    def moving(op, operands, options=None, **more):
        return Case(op, operands, x.type, options, exact=True, **more)

    yield moving("RESHAPE", [x, [5, -1, 11]])
    yield moving("RESHAPE", [x], s.ReshapeOptionsT([18, 55]), note="options")
    yield moving("SQUEEZE", [thin], s.SqueezeOptionsT())
    yield moving("SQUEEZE", [thin], s.SqueezeOptionsT([-2]), note="one-axis")
    yield moving("EXPAND_DIMS", [x, [-2]])
    yield moving("TRANSPOSE", [x, [2, 0, 3, 1]])
    yield moving("BROADCAST_TO", [thin, [3, 2, 9, 4, 5]])
    yield moving("TILE", [x, [1, 2, 1, 3]])
    yield moving("PAD", [x, pads])
    yield moving("PADV2", [x, pads, fixed(77, x.type)])
    yield moving("SLICE", [x, [1, 2, 0, 1], [1, -1, 7, 3]])
    yield moving("GATHER", [x, [[10, 0], [3, 3]]], s.GatherOptionsT(axis=-2))
    yield moving("PACK", [x, varying(x.type, IMAGE, 1)], s.PackOptionsT(2, axis=-2))
    yield moving("UNPACK", [x], s.UnpackOptionsT(5, axis=-1), count=5)
    yield moving("SPLIT", [fixed(1), x], s.SplitOptionsT(3), count=3)
    yield moving("SPLIT_V", [x, [2, -1, 4], fixed(-2)], s.SplitVOptionsT(3), count=3)
    for axis, shape in [(1, (2, 4, 11, 5)), (-1, (2, 9, 11, 18))]:
        operands = [x, varying(x.type, shape, 1)]
        yield moving("CONCATENATION", operands, s.ConcatenationOptionsT(axis), note=f"axis{axis}")
    if dtype == "uint8":
        operands = [x, varying(quantised(dtype, 0.08, 30), IMAGE, 1)]
        yield Case("CONCATENATION", operands, None, s.ConcatenationOptionsT(3), note="rescaling")
    for note, (bounds, masks) in {
        "steps": ([[0, 1, -2, 0], [2, 99, 0, 5], [1, 3, -2, 2]], {}),
        "open": ([[1, 4, 4, 1], [2, 6, 6, 3], [1, 1, -1, 1]], {"beginMask": 6, "endMask": 12}),
        "index": ([[1, -3, 0, 0], [2, -2, 5, 5], [1, 1, 1, 1]], {"shrinkAxisMask": 3}),
        "ellipsis": ([[1, 0, 0, 2], [2, 0, 0, 4], [1] * 4], {"ellipsisMask": 2, "newAxisMask": 4}),
        "offset": ([[0, 2, 3, 1], [1, 4, 2, 3], [1] * 4], {"offset": True}),
    }.items():
        yield moving("STRIDED_SLICE", [x, *bounds], s.StridedSliceOptionsT(**masks), note=note)
    yield Case("SHAPE", [x], INT32, s.ShapeOptionsT(s.TensorType.INT32))


CASES = [
    *(case for scheme in ("per-channel", "per-tensor", "uint8") for case in layer_cases(scheme)),
    *(
        case
        for family in (image_cases, reduction_cases, elementwise_cases, layout_cases)
        for dtype in ("int8", "uint8")
        for case in family(dtype)
    ),
    *int8_only_cases(),
    *plain_cases(),
]
