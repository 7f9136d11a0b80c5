"""Cuts a quantised ONNX model into layers, to compare each with ONNX Runtime on its own tensors."""

import numpy as np
import onnx
from onnx import helper

from onnx_builder import load, session


def every_tensor(model, feed):
    """What ONNX Runtime computes, by name."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output]
    del copy.graph.output[:]
    copy.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return feed | dict(zip(names, session(copy).run(None, feed), strict=True))


def layers(model, feed):
    """Yields (model, inputs, expected) for each quantised tensor, from the last ones before it."""
    tensors = every_tensor(model, feed)
    weights = {weight.name: weight for weight in model.graph.initializer}
    writers = {name: node for node in model.graph.node for name in node.output}
    varying = set(feed)
    for node in model.graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
    narrow = (np.int8, np.uint8, np.int16, np.uint16)
    stored = {name for name in varying if tensors[name].dtype in narrow}

    def declare(name):
        kind = helper.np_dtype_to_tensor_dtype(tensors[name].dtype)
        return helper.make_tensor_value_info(name, kind, tensors[name].shape)

    def collect(name, nodes, ends):
        nodes[writers[name].output[0]] = writers[name]
        for source in filter(None, writers[name].input):
            if source in stored or source not in writers:
                ends.add(source)
            else:
                collect(source, nodes, ends)

    for name in filter(stored.__contains__, writers):
        nodes, ends = {}, set()
        collect(name, nodes, ends)
        inputs = {end: tensors[end] for end in sorted(ends) if end not in weights}
        own = [weights[end] for end in ends if end in weights]
        graph = helper.make_graph(nodes.values(), name, map(declare, inputs), [declare(name)], own)
        yield helper.make_model(graph, opset_imports=model.opset_import), inputs, tensors[name]


def assert_layers_within_a_step(model, feed):
    """Returns how many layers there are."""
    count = 0
    for layer, inputs, expected in layers(model, feed):
        (ours,) = load(layer, threads=1).run(inputs)
        assert (ours.dtype, ours.shape) == (expected.dtype, expected.shape)
        assert np.abs(ours.astype(int) - expected).max() <= 1, layer.graph.name
        count += 1
    return count
