"""Each layer of each real model, fed LiteRT's own tensors, is within one step of LiteRT."""

import numpy as np
import pytest

from agreement import SUM_ERROR, assert_near
from bench.inputs import make_input
from real_models import EXACT_MODELS, PARTLY_EXACT_MODELS
from tflite_builder import cut, op_name, run_litert, unpack

NAMES = [name for name in (*EXACT_MODELS, *PARTLY_EXACT_MODELS) if name.endswith(".tflite")]


def tolerance(op, expected):
    if expected.dtype.kind in "fc":
        return 0 if op == "DEQUANTIZE" else SUM_ERROR * np.abs(expected).max()
    # Indices and shapes have no steps: they must be equal.
    return 1 if expected.dtype.itemsize <= 2 else 0


@pytest.mark.parametrize("name", NAMES)
def test_layers_are_within_one_step_of_litert(models, name):
    content = (models / name).read_bytes()
    model = unpack(content)
    graph = model.subgraphs[0]
    details = run_litert(content).get_input_details()
    litert = run_litert(
        content, [make_input(each["shape"].tolist(), each["dtype"]) for each in details]
    )
    computed = {*graph.inputs, *(index for node in graph.operators for index in node.outputs)}

    faults = []
    for position, node in enumerate(graph.operators):
        fed = {index: litert.get_tensor(index) for index in node.inputs if index in computed}
        layer = cut(model, [node], list(fed), node.outputs)
        expected = [np.asarray(litert.get_tensor(index)) for index in node.outputs]
        limits = [tolerance(op_name(model, node), each) for each in expected]
        try:
            assert_near(layer, list(fed.values()), expected, limits)
        except AssertionError as error:
            faults.append(f"node {position} ({op_name(model, node)}): {error}")
    assert not faults, "\n".join(faults)
