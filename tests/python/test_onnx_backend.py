"""ONNX's own node tests, through the standard backend interface."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import isobit
import isobit.backend
from onnx_builder import parse

TYPES = {
    getattr(TensorProto, name)
    for name in ["BOOL", "FLOAT16", "FLOAT"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
# The cases with only those types, and how many of them pass. docs/onnx.md has the same figures.
ELIGIBLE = 1849
PASSING = 1720


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def is_eligible(model):
    return all(
        port.type.tensor_type.elem_type in TYPES
        for port in [*model.graph.input, *model.graph.output]
    )


def arrays(values):
    return [numpy_helper.to_array(x) if isinstance(x, TensorProto) else x for x in values]


def expected_outputs(case, inputs, outputs):
    if case.name not in ("test_dft_inverse", "test_dft_inverse_opset19"):
        return outputs
    # The suite works these out in float32, and so has 1.9e-7 where the answer is 0, which is more
    # than its own tolerance. This is the same in float64.
    exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    exact = np.stack([exact.real, exact.imag], axis=-1).astype(np.float32)
    np.testing.assert_allclose(exact, outputs[0], rtol=case.rtol, atol=2e-7)
    return [exact]


def check(case, device):
    prepared = isobit.backend.prepare(case.model, device, threads=2)
    for inputs, outputs in case.data_sets:
        expected = expected_outputs(case, arrays(inputs), arrays(outputs))
        Runner.assert_similar_outputs(expected, prepared.run(arrays(inputs)), case.rtol, case.atol)


@pytest.mark.parametrize("device", ["CPU", "reference"])
def test_each_node_case_passes_or_is_refused(cases, device):
    passed, wrong = 0, {}
    for case in cases:
        try:
            check(case, device)
            passed += is_eligible(case.model)
        except isobit.Error as error:
            if error.code != isobit.ErrorCode.UNSUPPORTED:
                wrong[case.name] = str(error)
        except AssertionError as error:
            wrong[case.name] = str(error)
    assert wrong == {}
    assert (passed, sum(is_eligible(case.model) for case in cases)) == (PASSING, ELIGIBLE)


def test_outputs_have_names():
    model = parse("g (float[2] x, float k) => (float[2] y) { y = Mul(x, k) }")
    outputs = isobit.backend.run_model(model, {"x": np.float32([1, 2]), "k": np.float32(3)})
    assert outputs["y"].tolist() == outputs[0].tolist() == [3, 6]


def test_a_single_node():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    (y,) = isobit.backend.run_node(node, [np.float16([1, 5]), np.float16(2)])
    np.testing.assert_array_equal(y, np.float16([1, 2]), strict=True)


def test_what_is_supported():
    assert isobit.backend.supports_device("CPU")
    assert not isobit.backend.supports_device("TPU")
    assert isobit.backend.is_compatible(parse("g (float[2] x) => (float[2] y) { y = Abs(x) }"))
    assert not isobit.backend.is_compatible(parse("g (float[2, 2] x) => (float y) { y = Det(x) }"))
    assert not isobit.backend.is_compatible(onnx.ModelProto())
