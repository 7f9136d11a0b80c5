"""A file that cannot be run gives an error that names the cause."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as s

import isobit
from isobit import ErrorCode
from tflite_builder import FLOAT32, Builder, Type, pack, unpack

INVALID, UNSUPPORTED = ErrorCode.INVALID_MODEL, ErrorCode.UNSUPPORTED


def refusal(content):
    with pytest.raises(isobit.Error) as caught:
        isobit.load(content)
    return caught.value.code, str(caught.value)


@pytest.fixture(scope="module")
def sound():
    b = Builder()
    x = b.input((1, 8, 8, 4), Type("int8", 0.1), "image")
    weights = b.constant(np.ones((3, 3, 3, 4)), Type("int8", [0.1, 0.2, 0.3]))
    bias = b.constant([1, 2, 3], Type("int32", [0.01, 0.02, 0.03]))
    options = s.Conv2DOptionsT(s.Padding.VALID, 1, 1)
    content = b.finish(b.op("CONV_2D", [x, weights, bias], options=options, name="features"))
    isobit.load(content)
    return content


@pytest.mark.parametrize(
    "content", [b"", b"TFL3", b"\x89PNG\r\n\x1a\n" + bytes(99), b"<!DOCTYPE html><html></html>"]
)
def test_foreign_file(tmp_path, content):
    (tmp_path / "download.tflite").write_bytes(content)
    code, message = refusal(tmp_path / "download.tflite")
    assert code == INVALID
    assert "download.tflite" in message


def test_truncated_file(sound):
    # The last few bytes are padding.
    for size in range(8, len(sound) - 4):
        code, message = refusal(sound[:size])
        assert (code, "truncated" in message) == (INVALID, True), size


def test_unsupported_ops_are_listed_at_once():
    b = Builder()
    x = b.input((4,), FLOAT32)
    for op in ("SKIP_GRAM", "RELU", "FlexErfinv", "LSH_PROJECTION", "SKIP_GRAM"):
        x = b.op(op, [x], shape=(4,))
    code, message = refusal(b.finish(x))
    assert code == UNSUPPORTED
    counts = [message.count(op) for op in ("SKIP_GRAM", "FlexErfinv", "LSH_PROJECTION", "RELU")]
    assert counts == [1, 1, 1, 0]


# The part to change, its field, the new value, the error's code, and a word of its message.
DAMAGE = [
    ("model", "version", 4, UNSUPPORTED, "version 4"),
    ("model", "subgraphs", [], INVALID, "subgraph"),
    ("graph", "outputs", [77], INVALID, "77"),
    ("graph", "inputs", [], INVALID, "'image'"),
    ("node", "opcodeIndex", 77, INVALID, "77"),
    ("node", "inputs", [0, 77, 2], INVALID, "77"),
    ("node", "inputs", [0], INVALID, "'features'"),
    ("node", "inputs", [3, 1, 2], INVALID, "before it is written"),
    ("options", "strideH", 0, INVALID, "stride"),
    ("options", "dilationWFactor", -1, INVALID, "dilation"),
    ("options", "fusedActivationFunction", 5, UNSUPPORTED, "activation"),
    ("image", "shape", [1, 8, 8, 5], INVALID, "int8[1,8,8,5]"),
    ("image", "shape", [8, 8, 4], INVALID, "'features'"),
    ("image", "shape", [1, -8, 8, 4], INVALID, "'image'"),
    ("image", "shape", [2**30] * 4, ErrorCode.LIMIT_EXCEEDED, "'image'"),
    ("image", "type", s.TensorType.STRING, UNSUPPORTED, "STRING"),
    ("encoding", "scale", [float("nan")], INVALID, "scale"),
    ("encoding", "scale", [-0.1], INVALID, "scale"),
    ("encoding", "zeroPoint", [300], INVALID, "zero point"),
    ("weights", "buffer", 77, INVALID, "77"),
    ("weights", "shape", [3, 3, 3, 8], INVALID, "bytes"),
    ("weights", "sparsity", s.SparsityParametersT(), INVALID, "sparse"),
    ("weights", "externalBuffer", 1, UNSUPPORTED, "another file"),
    ("image", "type", s.TensorType.INT4, UNSUPPORTED, "only constants"),
    ("image", "type", s.TensorType.COMPLEX64, UNSUPPORTED, "complex"),
    ("scales", "quantizedDimension", 3, INVALID, "scale"),
    ("scales", "zeroPoint", [0, 0], INVALID, "zero points"),
]


@pytest.mark.parametrize(("part", "field", "value", "expected", "cause"), DAMAGE)
def test_damaged_file(sound, part, field, value, expected, cause):
    model = unpack(sound)
    (graph,) = model.subgraphs
    (node,), (image, weights, *_) = graph.operators, graph.tensors
    parts = {
        "model": model,
        "graph": graph,
        "node": node,
        "options": node.builtinOptions,
        "image": image,
        "encoding": image.quantization,
        "weights": weights,
        "scales": weights.quantization,
    }
    setattr(parts[part], field, value)
    code, message = refusal(pack(model))
    assert cause in message
    assert code == expected, message
