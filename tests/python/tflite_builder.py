"""Writes small .tflite files, and runs them on LiteRT's reference kernels."""

import copy
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


@dataclass(frozen=True)
class Type:
    """An element type. A sequence of scales runs along `axis`."""

    dtype: str
    scale: object = None
    zero_point: int = 0
    axis: int = 0


FLOAT32 = Type("float32")
INT32 = Type("int32")
BOOL = Type("bool")


class Builder:
    """Tensors are indices. LiteRT works out any shape that is not given."""

    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(
            version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[schema.BufferT()]
        )
        self.types = []

    def input(self, shape, type_, name=None):
        self.graph.inputs.append(self._tensor(shape, type_, name))
        return self.graph.inputs[-1]

    def constant(self, values, type_=INT32):
        array = np.asarray(values, type_.dtype)
        index = self._tensor(array.shape, type_)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return index

    def op(self, op, inputs, type_=None, options=None, shape=None, name=None, count=1):
        """Adds a node. Its output has the type of its first input unless `type_` says otherwise.

        A list among `inputs` becomes an int32 constant, and an unknown `op` a custom one.
        """
        inputs = [self.constant(each) if isinstance(each, list) else each for each in inputs]
        outputs = [self._tensor(shape, type_ or self.types[inputs[0]], name) for _ in range(count)]
        node = schema.OperatorT(len(self.model.operatorCodes), inputs, outputs)
        if options:
            table = type(options).__name__.removesuffix("T")
            node.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            node.builtinOptions = options
        code = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        self.model.operatorCodes.append(
            schema.OperatorCodeT(
                builtinCode=code,
                version=2 if op == "BROADCAST_TO" else 1,  # It has no version 1.
                deprecatedBuiltinCode=min(code, 127),
                customCode=op if code == schema.BuiltinOperator.CUSTOM else None,
            )
        )
        self.graph.operators.append(node)
        return outputs[0] if count == 1 else outputs

    def finish(self, *outputs, example=()):
        """`example` has inputs for LiteRT to find the shapes with, if zeros will not do."""
        self.graph.outputs = list(outputs)
        if any(tensor.shape is None for tensor in self.graph.tensors):
            interpreter = run_litert(pack(self.model), example)
            for index, tensor in enumerate(self.graph.tensors):
                tensor.shape = np.shape(interpreter.get_tensor(index))
        return pack(self.model)

    def _tensor(self, shape, type_, name=None):
        index = len(self.graph.tensors)
        tensor = schema.TensorT(
            shape=shape,
            type=getattr(schema.TensorType, type_.dtype.upper()),
            name=name or f"t{index}",
        )
        if type_.scale is not None:
            scales = np.atleast_1d(np.float32(type_.scale))
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales,
                zeroPoint=[type_.zero_point] * len(scales),
                quantizedDimension=type_.axis,
            )
        self.graph.tensors.append(tensor)
        self.types.append(type_)
        return index


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def op_name(model, node):
    code = model.operatorCodes[node.opcodeIndex]
    return OP_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]


def cut(model, nodes, inputs, outputs, constants=None):
    """A file of only these nodes. `constants` gives values to tensors that other nodes made."""
    graph = model.subgraphs[0]
    used = sorted({index for node in nodes for index in (*node.inputs, *node.outputs)} - {-1})
    renumbered = {old: new for new, old in enumerate(used)} | {-1: -1}
    tensors, buffers = [copy.copy(graph.tensors[index]) for index in used], [schema.BufferT()]
    for index, tensor in zip(used, tensors, strict=True):
        buffer = model.buffers[tensor.buffer]
        if constants and index in constants:
            buffer = schema.BufferT(data=np.frombuffer(constants[index].tobytes(), np.uint8))
        tensor.buffer = len(buffers)
        buffers.append(buffer)
    nodes = [copy.copy(node) for node in nodes]
    for node in nodes:
        node.inputs = [renumbered[index] for index in node.inputs]
        node.outputs = [renumbered[index] for index in node.outputs]
    part = schema.SubGraphT(
        tensors=tensors,
        inputs=[renumbered[index] for index in inputs],
        outputs=[renumbered[index] for index in outputs],
        operators=nodes,
    )
    return pack(schema.ModelT(3, model.operatorCodes, [part], buffers=buffers))


def run_litert(content, inputs=()):
    """Runs the reference kernels. The interpreter then holds every tensor, by its index."""
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for position, tensor in enumerate(interpreter.get_input_details()):
        array = inputs[position] if inputs else np.zeros(tensor["shape"], tensor["dtype"])
        interpreter.set_tensor(tensor["index"], array)
    interpreter.invoke()
    return interpreter
