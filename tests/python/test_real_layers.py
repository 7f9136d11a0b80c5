"""Each layer of each real model, fed LiteRT's own tensors, is within one step of LiteRT."""

import numpy as np
import pytest

from agreement import assert_near
from bench.inputs import make_input
from real_models import EXACT_MODELS
from tflite_builder import cut, op_name, run_litert, unpack


@pytest.mark.parametrize("name", [name for name in EXACT_MODELS if name.endswith(".tflite")])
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
        given = {index: litert.get_tensor(index) for index in node.inputs if index in computed}
        # Computed int32 tensors are shapes, which must be known when a model is loaded.
        shapes = {index: array for index, array in given.items() if array.dtype == np.int32}
        fed = {index: array for index, array in given.items() if index not in shapes}
        layer = cut(model, [node], list(fed), node.outputs, shapes)
        expected = [np.asarray(litert.get_tensor(index)) for index in node.outputs]
        # Indices, shapes and dequantised values have no steps: they must be equal.
        tolerance = 1 if expected[0].dtype.itemsize == 1 else 0
        try:
            assert_near(layer, list(fed.values()), expected, tolerance)
        except AssertionError as error:
            faults.append(f"node {position} ({op_name(model, node)}): {error}")
    assert not faults, "\n".join(faults)
