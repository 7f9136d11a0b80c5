"""Builds models that return their inputs, which shows what the command fed them."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def encode_metadata(normalization):
    """Slot numbers are those of TFLite's metadata schema, not taken from the command's copy."""
    builder = flatbuffers.Builder()

    def table(offsets, small_numbers=()):
        builder.StartObject(8)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in small_numbers:
            builder.PrependUint8Slot(slot, number, 0)
        return builder.EndObject()

    def list_of(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    mean, std = (builder.CreateNumpyVector(np.float32(values)) for values in normalization)
    source = table({4: list_of(table({1: table({0: mean, 1: std})}, [(0, 1)]))})
    result = table({6: list_of(table({0: builder.CreateString("labels.txt")}, [(2, 2)]))})
    graph = table({2: list_of(source), 3: list_of(result)})
    builder.Finish(table({3: list_of(graph)}), b"M001")
    return bytes(builder.Output())


def passthrough_model(
    shape, dtype, *, quantization=None, names=("x",), ops=None, metadata=None, labels=None
):
    """Each input NAME goes to an output NAME_out through a reshape, or through its one of `ops`."""
    graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
    model = schema.ModelT(version=3, subgraphs=[graph], operatorCodes=[], metadata=[])
    model.buffers = [schema.BufferT(), schema.BufferT(np.int32(shape).view(np.uint8))]
    graph.tensors.append(schema.TensorT([len(shape)], schema.TensorType.INT32, 1, "shape"))

    def add_tensor(name):
        tensor = schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()), 0, name)
        if quantization:
            scale, zero_point = quantization
            tensor.quantization = schema.QuantizationParametersT(
                scale=[scale], zeroPoint=[zero_point]
            )
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    for index, (name, op) in enumerate(zip(names, ops or ["RESHAPE"] * len(names), strict=True)):
        source, result = add_tensor(name), add_tensor(name + "_out")
        graph.inputs.append(source)
        graph.outputs.append(result)
        code = getattr(schema.BuiltinOperator, op)
        model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        operands = [source, 0] if op == "RESHAPE" else [source]
        graph.operators.append(schema.OperatorT(index, operands, [result]))
    if metadata:
        model.metadata.append(schema.MetadataT("TFLITE_METADATA", len(model.buffers)))
        model.buffers.append(schema.BufferT(np.frombuffer(metadata, np.uint8)))

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    if labels:
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr("labels.txt", labels)
    return file.getvalue()
