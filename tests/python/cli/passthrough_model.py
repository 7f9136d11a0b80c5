"""Builds models that return their inputs, which shows what the command fed them."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite_builder import Builder, Type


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
    shape, dtype, *, quantization=(), names=("x",), ops=None, metadata=None, labels=None
):
    """Each input NAME goes to an output NAME_out through a reshape, or through its one of `ops`."""
    builder = Builder()
    outputs = []
    for name, op in zip(names, ops or ["RESHAPE"] * len(names), strict=True):
        source = builder.input(shape, Type(dtype, *quantization), name)
        operands = [source, list(shape)] if op == "RESHAPE" else [source]
        outputs.append(builder.op(op, operands, shape=shape, name=name + "_out"))
    if metadata:
        model = builder.model
        model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
        model.buffers.append(schema.BufferT(np.frombuffer(metadata, np.uint8)))

    file = io.BytesIO(builder.finish(*outputs))
    if labels:
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr("labels.txt", labels)
    return file.getvalue()
