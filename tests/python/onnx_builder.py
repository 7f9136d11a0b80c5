"""Makes small ONNX models, and runs them on ONNX Runtime."""

import os

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper

import isobit

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.set_default_logger_severity(3)

DEVICES = ("reference", "cpu")


def parse(text, opset=21, **weights):
    """A model from ONNX's text form, with arrays as further initializers."""
    domains = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]>\n{text}")
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def normal(*shape, seed=0, scale=1.0):
    return np.random.default_rng([seed, *shape]).normal(0, scale, shape).astype(np.float32)


def load(model, **options):
    return isobit.load(model.SerializeToString(), **options)


def session(source):
    """Takes a model or a path. It runs each node as the file has it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Without this, 8-bit products saturate on processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    content = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    return onnxruntime.InferenceSession(content, options)


def assert_close(ours, theirs, tolerance=1e-5):
    """Floats may differ by `tolerance` times the largest of them. Others must be equal."""
    for actual, expected in zip(ours, theirs, strict=True):
        if np.issubdtype(expected.dtype, np.floating):
            limit = tolerance * np.abs(expected).max(initial=0)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


def assert_matches_onnxruntime(model, *feeds, tolerance=1e-5):
    """Each device runs the dicts of inputs in turn on one loaded model."""
    peer = session(model)
    for device in DEVICES:
        loaded = load(model, device=device)
        for feed in feeds:
            assert_close(loaded.run(feed), peer.run(None, feed), tolerance)


def refusal(source, code=isobit.ErrorCode.INVALID_MODEL):
    """The message that loading fails with."""
    with pytest.raises(isobit.Error) as caught:
        load(source) if isinstance(source, onnx.ModelProto) else isobit.load(source)
    assert caught.value.code == code, caught.value
    return str(caught.value)
