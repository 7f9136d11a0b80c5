"""One-node models that between them cover every TFLite op we take that calls no subgraph."""

from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as s

import tflite_index_cases
import tflite_layer_cases
import tflite_recurrent_cases
from agreement import SUM_ERROR, random_array
from tflite_builder import BOOL, FLOAT32, INT32, Type
from tflite_case import IMAGE, Case, Operand, fixed, given, quantised, varying

VALID = s.Padding.VALID
RELU, RELU6 = s.ActivationFunctionType.RELU, s.ActivationFunctionType.RELU6
RELU_N1_TO_1 = s.ActivationFunctionType.RELU_N1_TO_1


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


def int16_cases():
    x, y = varying(Type("int16", 2e-4)), varying(Type("int16", 1e-4), (11, 5), 1)
    output, unit = Type("int16", 3e-4), Type("int16", 2**-15)
    yield Case("ADD", [x, y], output, s.AddOptionsT(potScaleInt16=False))
    yield Case("SUB", [x, y], output, s.SubOptionsT(potScaleInt16=False))
    yield Case("MUL", [x, y], output, s.MulOptionsT(RELU))
    yield Case("MEAN", [x, [1, 2]], y.type, s.ReducerOptionsT())
    yield Case("LEAKY_RELU", [x], output, s.LeakyReluOptionsT(0.2))
    for op in ("ABS", "RELU", "RELU6", "QUANTIZE"):
        yield Case(op, [x], output)
    yield Case("QUANTIZE", [x], Type("int8", 0.05, 3), note="to-int8")
    yield Case("DEQUANTIZE", [x], FLOAT32, exact=True)
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        yield Case(op, [x], None, s.Pool2DOptionsT(s.Padding.SAME, 2, 1, 3, 4))
    yield Case("RESIZE_BILINEAR", [x, [23, 40]], None, s.ResizeBilinearOptionsT())
    yield Case("LOGISTIC", [x], unit)
    # LiteRT interpolates these in short tables. test_tflite_ops holds them to the real functions.
    yield Case("TANH", [x], unit, error=2)
    yield Case("SOFTMAX", [x], unit, s.SoftmaxOptionsT(1.0), error=7)


def normalisation_cases():
    x = varying(FLOAT32, (2, 3, 4, 37))
    options = s.LocalResponseNormalizationOptionsT(2, 1.5, 0.1, 0.75)
    # The reference kernel leaves out the last channel of each window.
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [x], None, options, error=SUM_ERROR, optimised=True)
    yield Case("SOFTMAX", [x], None, s.SoftmaxOptionsT(0.5), error=SUM_ERROR)
    yield Case("LOG_SOFTMAX", [x], error=SUM_ERROR)
    yield Case("L2_NORMALIZATION", [x], None, s.L2NormOptionsT(), error=SUM_ERROR)
    yield Case("MEAN", [x, [1, 2]], None, s.ReducerOptionsT(), error=SUM_ERROR)
    for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
        yield Case(op, [x], None, s.Pool2DOptionsT(s.Padding.SAME, 2, 1, 3, 2), error=SUM_ERROR)
    options = s.ResizeBilinearOptionsT(halfPixelCenters=True)
    yield Case("RESIZE_BILINEAR", [x, [7, 9]], None, options, error=SUM_ERROR)
    for dtype in ("int8", "uint8"):
        x = varying(quantised(dtype, 0.03, -7), (6, 37))
        yield Case("L2_NORMALIZATION", [x], quantised(dtype, 1 / 128), s.L2NormOptionsT())
        yield Case("LOG_SOFTMAX", [x], quantised(dtype, 1 / 16, 127))


def signal_cases():
    complex64 = Type("complex64")
    for shape, lengths in [((3, 1, 400), [1, 512]), ((2, 5, 20), [8, 16]), ((2, 2), [2, 2])]:
        operands = [varying(FLOAT32, shape), lengths]
        yield Case("RFFT2D", operands, complex64, error=SUM_ERROR, note=f"{lengths}")
    z = given(random_array((6, 8), "float32").view("complex64"), complex64)
    for op in ("REAL", "IMAG", "COMPLEX_ABS", "CAST"):
        yield Case(op, [z], FLOAT32)
    yield Case("CAST", [varying(FLOAT32)], complex64, exact=True, note="to-complex")
    yield Case("RESHAPE", [z, [3, -1]], exact=True)
    yield Case("MUL", [z, given(z.values[0], complex64)], None, s.MulOptionsT())


def other_plain_cases():
    x, y = varying(FLOAT32), varying(FLOAT32, IMAGE, 1)
    yield Case("ADD_N", [x, y, x])
    yield Case("FAKE_QUANT", [x], None, s.FakeQuantOptionsT(-2.1, 3.7, 6))
    yield Case("BUCKETIZE", [x], INT32, s.BucketizeOptionsT([-2, x.values.flat[0], 4]))
    for op in ("LOGISTIC", "TANH", "HARD_SWISH", "ELU", "RELU6"):
        yield Case(op, [x])
    for op in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        yield Case(f"STABLEHLO_{op}", [x, y], exact=True, optimised=True)
    bits = given(np.arange(-15, 15))
    yield Case("STABLEHLO_AND", [bits, varying(INT32, 30)], optimised=True)
    yield Case("STABLEHLO_SHIFT_LEFT", [bits, given(np.arange(30) // 2)], optimised=True)
    yield Case("RANK", [x], INT32)
    yield Case("ZEROS_LIKE", [x], exact=True)
    yield Case("BITCAST", [x], Type("uint8"), exact=True, optimised=True)
    yield Case("BITCAST", [varying(Type("int16"), (3, 2))], INT32, optimised=True)
    yield Case("BROADCAST_ARGS", [given([3, 1, 5]), given([4, 1])])
    yield Case("RANGE", [given(11), given(-4), given(-3)])
    yield Case("RANGE", [given(each, FLOAT32) for each in (0.5, 2.3, 0.1)], exact=True)


def rearranging_cases(dtype):
    x = varying(quantised(dtype, 0.05, -7), (2, 6, 9, 8))

    def moving(op, operands, options=None, **more):
        return Case(op, operands, x.type, options, exact=True, **more)

    yield moving("SPACE_TO_DEPTH", [x], s.SpaceToDepthOptionsT(3))
    yield moving("DEPTH_TO_SPACE", [x], s.DepthToSpaceOptionsT(2))
    yield moving("SPACE_TO_BATCH_ND", [x, [2, 5], [[1, 1], [0, 1]]])
    yield moving("SPACE_TO_BATCH_ND", [varying(x.type, (2, 7, 3)), [4], [[1, 0]]], note="1d")
    yield moving("BATCH_TO_SPACE_ND", [varying(x.type, (12, 3, 4, 5)), [2, 3], [[1, 0], [2, 1]]])
    for mode in (s.MirrorPadMode.REFLECT, s.MirrorPadMode.SYMMETRIC):
        operands = [x, [[1, 0], [5, 2], [0, 3], [1, 1]]]
        yield moving("MIRROR_PAD", operands, s.MirrorPadOptionsT(mode), note=f"{mode}")
    yield moving("REVERSE_V2", [x, [1, 2]])
    yield moving("DILATE", [x, [1, 2, 3, 1], fixed(7, x.type)], optimised=True)
    options = s.StablehloPadOptionsT([0, 2, -3, 0], [1, -1, 2, 0], [0, 1, 2, 0])
    yield moving("STABLEHLO_PAD", [x, fixed(7, x.type)], options, optimised=True)
    yield moving("SELECT", [given([True, False], BOOL), x, varying(x.type, x.values.shape, 1)])
    plain = Type(dtype)
    yield Case("MATRIX_DIAG", [varying(plain, (2, 3, 4))], exact=True)
    for shape in [(2, 3, 5), (2, 5, 3)]:
        operands = [varying(plain, shape), varying(plain, (2, 3), 1)]
        yield Case("MATRIX_SET_DIAG", operands, exact=True, note=f"{shape}")


CASES = [
    *(
        case
        for family in (
            image_cases,
            reduction_cases,
            elementwise_cases,
            layout_cases,
            rearranging_cases,
        )
        for dtype in ("int8", "uint8")
        for case in family(dtype)
    ),
    *int8_only_cases(),
    *int16_cases(),
    *plain_cases(),
    *other_plain_cases(),
    *normalisation_cases(),
    *signal_cases(),
    *tflite_index_cases.CASES,
    *tflite_layer_cases.CASES,
    *tflite_recurrent_cases.CASES,
]
