"""Graphs as converters write them, with the clutter that the passes remove."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as s

import isobit
from agreement import assert_matches_litert, random_array
from tflite_builder import FLOAT32, INT32, Builder, Type, pack, unpack
from tflite_case import quantised

TO_NHWC, TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]
NCHW = (1, 6, 9, 8)

both_types = pytest.mark.parametrize("dtype", ["int8", "uint8"])


def check(b, *outputs, exact=True):
    content = b.finish(*outputs)
    inputs = [
        random_array(b.graph.tensors[index].shape, b.types[index].dtype, seed)
        for seed, index in enumerate(b.graph.inputs)
    ]
    assert_matches_litert(content, inputs, exact)
    return isobit.load(content)


def nchw_convolution(b, x, padding, stride=1):
    """Transpose, pad, convolve and transpose back, as exporters from PyTorch do.

    The multiplier is 1, so no runtime rounds, and a chain of these must match exactly. Each
    output channel is a difference of two taps, to keep it from saturating.
    """
    dtype = b.types[x].dtype
    weights = np.zeros((6, 3, 3, 6), np.int64)
    for channel in range(6):
        weights[channel, channel % 3, 0, channel] = 1
        weights[channel, 2, channel % 2 + 1, (channel + 1) % 6] = -1
    weight_type = quantised(dtype, 1.0)
    operands = [
        b.op("PAD", [b.op("TRANSPOSE", [x, TO_NHWC]), [[0, 0], padding, padding, [0, 0]]]),
        b.constant(weights + weight_type.zero_point, weight_type),
        b.constant(range(6), Type("int32", b.types[x].scale)),
    ]
    options = s.Conv2DOptionsT(s.Padding.VALID, stride, stride)
    return b.op("TRANSPOSE", [b.op("CONV_2D", operands, options=options), TO_NCHW])


@both_types
@pytest.mark.parametrize(("padding", "stride"), [([1, 1], 1), ([0, 1], 2), ([4, 3], 2)])
def test_transposes_and_pads_between_convolutions_cost_nothing(dtype, padding, stride):
    b = Builder()
    x = b.op("TRANSPOSE", [b.input((1, 9, 8, 6), quantised(dtype, 0.0625, -5)), TO_NCHW])
    x = b.op("RELU6", [nchw_convolution(b, x, padding, stride)])
    model = check(b, b.op("TRANSPOSE", [nchw_convolution(b, x, [1, 1]), TO_NHWC]))
    running = [node.op for node in model.placement.nodes if node.device]
    assert "TRANSPOSE" not in running


BETWEEN_CONVOLUTIONS = {
    "residual": lambda b, x, y: b.op("ADD", [x, y], options=s.AddOptionsT()),
    "by-channel": lambda b, x, y: b.op(
        "MAXIMUM", [y, b.constant(np.arange(6).reshape(6, 1, 1) * 20, b.types[y])]
    ),
    "by-column": lambda b, x, y: b.op("MINIMUM", [y, b.constant(np.arange(8) * 15, b.types[y])]),
    "pad": lambda b, x, y: b.op("PAD", [y, [[0, 0], [0, 0], [2, 0], [1, 3]]]),
    "pad-with-value": lambda b, x, y: b.op(
        "PADV2", [y, [[0, 0], [0, 0], [1, 1], [1, 1]], b.constant(90, b.types[y])]
    ),
    "concatenate": lambda b, x, y: b.op("CONCATENATION", [x, y], None, s.ConcatenationOptionsT(2)),
    "reduce": lambda b, x, y: b.op("REDUCE_MAX", [y, [3]], None, s.ReducerOptionsT(True)),
    "slice": lambda b, x, y: b.op("SLICE", [y, [0, 0, 2, 1], [1, 6, 5, 7]]),
    "shuffle-channels": lambda b, x, y: b.op(
        "RESHAPE",
        [b.op("TRANSPOSE", [b.op("RESHAPE", [y, [1, 2, 3, 9, 8]]), [0, 2, 1, 3, 4]]), list(NCHW)],
    ),
}


@both_types
@pytest.mark.parametrize("middle", BETWEEN_CONVOLUTIONS)
@pytest.mark.parametrize("tapped", [False, True], ids=["inner", "also-an-output"])
def test_channels_first_ops_between_convolutions(dtype, middle, tapped):
    b = Builder()
    x = b.input(NCHW, quantised(dtype, 0.0625, -5))
    first = nchw_convolution(b, x, [1, 1])
    second = nchw_convolution(b, BETWEEN_CONVOLUTIONS[middle](b, x, first), [1, 1])
    check(b, second, *([first] if tapped else []))


@both_types
def test_shape_arithmetic_is_folded(dtype):
    b = Builder()
    x = b.input((2, 5, 7, 3), quantised(dtype, 0.1))
    shape = b.op("SHAPE", [x], INT32, s.ShapeOptionsT(s.TensorType.INT32))
    area = b.op("STRIDED_SLICE", [shape, [1], [3], [1]], options=s.StridedSliceOptionsT())
    doubled = b.op("MUL", [area, [2, 2]], options=s.MulOptionsT())
    resized = b.op("RESIZE_NEAREST_NEIGHBOR", [x, doubled], None, s.ResizeNearestNeighborOptionsT())
    batch = b.op("GATHER", [shape, b.constant(0)], options=s.GatherOptionsT())
    pixels = b.op("REDUCE_PROD", [doubled, [0]], options=s.ReducerOptionsT())
    target = b.op("PACK", [batch, pixels, b.constant(-1)], options=s.PackOptionsT(3))
    model = check(b, b.op("RESHAPE", [resized, target]))
    assert model.outputs[0].shape == (2, 140, 3)
    running = {node.op for node in model.placement.nodes if node.device}
    assert running <= {"RESIZE_NEAREST_NEIGHBOR", "RESHAPE"}


@pytest.mark.parametrize("edge", [FLOAT32, Type("uint8", 0.0625, 123)], ids=["float32", "uint8"])
def test_int8_model_with_other_types_at_its_edges(edge):
    b = Builder()
    x = b.op("QUANTIZE", [b.input(NCHW, edge)], Type("int8", 0.0625, -5))
    y = nchw_convolution(b, x, [1, 1])
    model = check(b, b.op("DEQUANTIZE" if edge == FLOAT32 else "QUANTIZE", [y], edge))
    assert model.placement.exact


@both_types
def test_outputs_that_need_no_work(dtype):
    b = Builder()
    x = b.input(NCHW, quantised(dtype, 0.1))
    b.input((3,), FLOAT32, "unused")
    y = b.op("RELU", [x])
    check(b, y, x, b.op("RESHAPE", [x, [-1]]), y, b.constant([4, 5, 6]))


@pytest.fixture
def small_model():
    b = Builder()
    return b.finish(nchw_convolution(b, b.input(NCHW, Type("int8", 0.1)), [1, 1]))


def assert_same_model(content, original):
    x = random_array(NCHW, "int8")
    np.testing.assert_array_equal(isobit.load(content).run(x), isobit.load(original).run(x))


def test_an_appended_archive_is_ignored(small_model):
    file = io.BytesIO(small_model)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert_same_model(file.getvalue(), small_model)


def test_weights_after_the_flatbuffer(small_model):
    model, start, tail = unpack(small_model), 8192, b""
    for buffer in model.buffers[1:]:
        # At odd addresses, which the format does not rule out.
        tail += b"\0"
        buffer.offset, buffer.size = start + len(tail), len(buffer.data)
        tail, buffer.data = tail + buffer.data.tobytes(), None
    assert_same_model(pack(model).ljust(start, b"\0") + tail, small_model)


def test_op_codes_in_the_old_field_only(small_model):
    model = unpack(small_model)
    for code in model.operatorCodes:
        code.builtinCode = 0
    assert_same_model(pack(model), small_model)
