import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as s

import isobit
from agreement import SUM_ERROR, allowance, assert_matches_litert, assert_near, random_array
from tflite_builder import FLOAT32, OP_NAMES, Builder, Type, invoke, usual_litert
from tflite_op_cases import CASES

MANUAL = Path(__file__).parents[2] / "docs/tflite.md"
MEDIAPIPE_OP = "Convolution2DTransposeBias"
# These have tests of their own, here or in test_tflite_control and test_tflite_weights.
TESTED_ELSEWHERE = {
    MEDIAPIPE_OP,
    *("IF", "WHILE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE", "DENSIFY"),
    *("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"),
}


def name_of(case):
    return case.name


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_op_matches_litert(case):
    assert_matches_litert(case.build(), case.inputs, case.exact, case.error, case.optimised)


def has_only_integers(case):
    types = [each.type for each in case.operands if hasattr(each, "type")]
    return any(each.scale is not None for each in types) and FLOAT32 not in types


@pytest.mark.parametrize(
    "case",
    # Boxes are decoded in floats, and a product of quantised values has no integer form.
    [
        case
        for case in CASES
        if has_only_integers(case)
        and case.op not in ("TFLite_Detection_PostProcess", "REDUCE_PROD")
    ],
    ids=name_of,
)
def test_quantised_op_is_exact(case):
    assert isobit.load(case.build()).placement.exact


REAL_FUNCTIONS = {
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
    "SOFTMAX": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
}


@pytest.mark.parametrize("op", REAL_FUNCTIONS)
def test_int16_function_is_within_one_step_of_the_real_one(op):
    (case,) = (case for case in CASES if case.name == f"{op}-int16")
    real = REAL_FUNCTIONS[op](case.inputs[0] * case.operands[0].type.scale)
    expected = np.round(real / case.output.scale).clip(-32768, 32767).astype(np.int16)
    assert_near(case.build(), case.inputs, [expected], 1)


@pytest.mark.parametrize("lengths", [[1, 1], [1, 400], [7, 30], [12, 77], [25, 28]], ids=str)
def test_fourier_lengths_that_litert_refuses(lengths):
    x, b = random_array((2, 9, 90), "float32"), Builder()
    y = b.op("RFFT2D", [b.input(x.shape, FLOAT32), lengths], Type("complex64"), shape=())
    expected = np.fft.rfft2(x.astype(np.float64), lengths).astype(np.complex64)
    assert_near(b.finish(y), [x], [expected], allowance(expected, SUM_ERROR))


@pytest.mark.parametrize(("padding", "size"), [(1, (10, 18)), (2, (11, 19))], ids=["same", "valid"])
def test_mediapipe_transposed_convolution(padding, size):
    """LiteRT has this op only in XNNPACK."""
    x, b = random_array((1, 5, 6, 4), "float32"), Builder()
    weights = [b.constant(random_array(each, "float32", 1), FLOAT32) for each in ((2, 3, 4, 4), 2)]
    options = np.array([padding, 3, 2], np.int32).tobytes()
    y = b.op(MEDIAPIPE_OP, [b.input(x.shape, FLOAT32), *weights], None, options, (1, *size, 2))
    content = b.finish(y)
    expected = invoke(usual_litert(content), [x])
    assert_near(content, [x], expected, allowance(expected[0], SUM_ERROR))


def test_transposed_convolution_refuses_an_input_that_its_output_shape_rules_out():
    case = next(case for case in CASES if case.op == "TRANSPOSE_CONV")
    name = isobit.load(case.build()).inputs[0].name
    with pytest.raises(isobit.Error, match="cannot give an output of shape"):
        isobit.load(case.build(), shapes={name: (2, 12, 11, 5)})


@pytest.fixture(scope="module")
def supported():
    """The ops that are missing from the refusal of a file that has them all."""
    every_op = set(OP_NAMES.values()) - {"CUSTOM"} | {MEDIAPIPE_OP, *(case.op for case in CASES)}
    b = Builder()
    x = b.input((1,), FLOAT32)
    empty = Builder(b).returns()
    calls = {
        "IF": s.IfOptionsT(empty, empty),
        "WHILE": s.WhileOptionsT(empty, empty),
        "CALL_ONCE": s.CallOnceOptionsT(empty),
        "STABLEHLO_COMPOSITE": s.StableHLOCompositeOptionsT("empty", empty),
    }
    for op in sorted(every_op):
        b.op(op, [x], options=calls.get(op), shape=(1,))
    with pytest.raises(isobit.Error, match="unsupported ops") as caught:
        isobit.load(b.finish())
    return every_op - set(re.findall(r"\w+", str(caught.value)))


def test_every_op_has_a_case_or_is_refused_by_name(supported):
    assert supported == {case.op for case in CASES} | TESTED_ELSEWHERE


def test_the_manual_lists_the_supported_ops(supported):
    section = MANUAL.read_text().split("## Supported ops")[1].split("\n## ")[0]
    cells = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")]
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(supported)
