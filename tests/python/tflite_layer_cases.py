"""Layers with weights, in every scheme of quantisation."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as s

from agreement import DYNAMIC_RANGE_ERROR, SUM_ERROR, random_array
from tflite_builder import FLOAT32, Type
from tflite_case import IMAGE, Case, fixed, quantised, varying

SAME, VALID = s.Padding.SAME, s.Padding.VALID
RELU, RELU6 = s.ActivationFunctionType.RELU, s.ActivationFunctionType.RELU6
RELU_N1_TO_1 = s.ActivationFunctionType.RELU_N1_TO_1

# The types of the input and of the weights, and whether each channel has a scale.
SCHEMES = {
    "per-channel": ("int8", "int8", True),
    "per-tensor": ("int8", "int8", False),
    "uint8": ("uint8", "uint8", False),
    "int16x8": ("int16", "int8", True),
    "int4": ("int8", "int4", True),
    "float": ("float32", "float32", False),
    "dynamic-range": ("float32", "int8", True),
}
CHANNEL_AXES = {"DEPTHWISE_CONV_2D": 3, "CONV_3D": 4, "CONV_3D_TRANSPOSE": 3}


def weighted(op, scheme, input_shape, weight_shape, options, note, bias=True):
    """A layer with weights, whose output scale leaves most results short of saturating."""
    dtype, weight_dtype, per_channel = SCHEMES[scheme]
    axis = CHANNEL_AXES.get(op, 0)
    channels = weight_shape[axis]
    scale = np.linspace(0.002, 0.005, channels) if per_channel else 0.004
    values = np.maximum(random_array(weight_shape, "int8", 1), -127)
    if weight_dtype == "float32":
        weights = fixed(values * scale, FLOAT32)
    elif weight_dtype == "uint8":
        weights = fixed(random_array(weight_shape, dtype, 1), Type(dtype, scale, 119))
    elif weight_dtype == "int4":
        scale = scale * 16
        weights = fixed(np.maximum(values // 16, -7), Type("int4", scale, axis=axis))
    else:
        weights = fixed(values, Type("int8", scale, axis=axis))

    offsets, error = random_array(channels, "int16", 2) // 8, None
    if dtype == "float32":
        x, output, offsets = varying(FLOAT32, input_shape), FLOAT32, fixed(offsets / 4096, FLOAT32)
        x.values /= 4
        error = SUM_ERROR if scheme == "float" else DYNAMIC_RANGE_ERROR
    else:
        x = varying(quantised(dtype, 0.02, -9), input_shape)
        wide = "int64" if dtype == "int16" else "int32"
        offsets = fixed(offsets, Type(wide, x.type.scale * scale))
        output = quantised(dtype, 0.01 * math.sqrt(math.prod(weight_shape) // channels), 11)
    operands = [x, weights, offsets if bias else -1]
    return Case(op, operands, output, options, note=f"{scheme}-{note}", error=error)


def convolution_cases(scheme):
    windows = {
        "pointwise": ((1, 1), {}),
        "same": ((3, 3), {"fusedActivationFunction": RELU6}),
        "strided": ((3, 4), {"strideH": 2, "strideW": 3, "fusedActivationFunction": RELU}),
        "valid": ((5, 2), {"padding": VALID, "fusedActivationFunction": RELU_N1_TO_1}),
        "dilated": ((3, 3), {"dilationHFactor": 2, "dilationWFactor": 3}),
    }
    for note, (size, settings) in windows.items():
        settings = {"strideH": 1, "strideW": 1} | settings
        if scheme == "dynamic-range":
            # The error follows the range of the sums, which a clamp would hide.
            settings.pop("fusedActivationFunction", None)
        yield weighted("CONV_2D", scheme, IMAGE, (19, *size, 5), s.Conv2DOptionsT(**settings), note)
        for multiplier in (1, 3):
            options = s.DepthwiseConv2DOptionsT(depthMultiplier=multiplier, **settings)
            shape = (1, *size, 5 * multiplier)
            yield weighted(
                "DEPTHWISE_CONV_2D", scheme, IMAGE, shape, options, f"{note}-{multiplier}"
            )
    options = s.Conv2DOptionsT(strideH=1, strideW=1)
    yield weighted("CONV_2D", scheme, (1, 7, 6, 12), (9, 3, 3, 4), options, "grouped")


def fully_connected_cases(scheme):
    for note, depth, options, bias in [
        ("flattening", 110, s.FullyConnectedOptionsT(fusedActivationFunction=RELU), True),
        ("keeping-axes", 10, s.FullyConnectedOptionsT(keepNumDims=True), True),
        ("no-bias", 990, s.FullyConnectedOptionsT(), False),
    ]:
        yield weighted("FULLY_CONNECTED", scheme, (2, 9, 11, 10), (21, depth), options, note, bias)


def transposed(case, shape):
    x, weights, bias = case.operands
    case.operands = [shape, weights, x] + ([] if bias == -1 else [bias])
    return case


def transposed_cases(scheme):
    for note, size, output, options in [
        ("doubling", (2, 2), (18, 22), s.TransposeConvOptionsT(VALID, 2, 2)),
        ("same", (3, 4), (18, 21), s.TransposeConvOptionsT(SAME, 2, 2, RELU)),
        ("valid", (3, 5), (20, 35), s.TransposeConvOptionsT(VALID, 3, 2)),
        ("gaps", (3, 1), (36, 22), s.TransposeConvOptionsT(SAME, 2, 4)),
        ("unstrided", (5, 2), (9, 11), s.TransposeConvOptionsT(SAME, 1, 1)),
    ]:
        case = weighted(
            "TRANSPOSE_CONV", scheme, IMAGE, (7, *size, 5), options, note, note != "gaps"
        )
        yield transposed(case, [2, *output, 7])


def volume_cases():
    volume = (2, 5, 6, 7, 3)
    for note, options, output in [
        ("same", s.Conv3DOptionsT(SAME, 2, 1, 3, RELU), [10, 17, 7]),
        ("dilated", s.Conv3DOptionsT(VALID, 1, 2, 2, 0, 2, 3, 2), [7, 15, 16]),
    ]:
        yield weighted("CONV_3D", "float", volume, (2, 3, 2, 3, 4), options, note)
        case = weighted("CONV_3D_TRANSPOSE", "float", volume, (2, 3, 2, 4, 3), options, note)
        yield transposed(case, [2, *output, 4])


def matmul_cases():
    for dtype in ("float32", "int8", "int16"):
        scales = [FLOAT32] * 3 if dtype == "float32" else None
        left, right, output = scales or [
            quantised(dtype, *each) for each in ((0.02, 3), (0.01, 0), (0.1, -5))
        ]
        for note, shapes, options, constant in [
            ("broadcast", [(2, 1, 5, 17), (3, 17, 6)], s.BatchMatMulOptionsT(), False),
            ("adjoints", [(3, 17, 5), (3, 6, 17)], s.BatchMatMulOptionsT(True, True), False),
            ("weights", [(5, 17), (1, 6, 17)], s.BatchMatMulOptionsT(False, True), True),
        ]:
            x, y = varying(left, shapes[0]), varying(right, shapes[1], 1)
            y.constant = constant
            error = SUM_ERROR if scales else None
            yield Case("BATCH_MATMUL", [x, y], output, options, note=note, error=error)


def old_dynamic_range_case():
    """Its int8 weights are labelled uint8."""
    weights = fixed(random_array((7, 16), "uint8"), Type("uint8", 0.01))
    operands = [varying(FLOAT32, (3, 16)), weights, -1]
    options = s.FullyConnectedOptionsT()
    return Case("FULLY_CONNECTED", operands, None, options, note="old", error=DYNAMIC_RANGE_ERROR)


CASES = [
    *(case for scheme in SCHEMES for case in convolution_cases(scheme)),
    *(case for scheme in SCHEMES for case in fully_connected_cases(scheme)),
    *(case for scheme in SCHEMES if scheme != "int4" for case in transposed_cases(scheme)),
    *volume_cases(),
    *matmul_cases(),
    old_dynamic_range_case(),
]
