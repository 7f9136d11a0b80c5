"""Writes small .tflite files, and runs them on LiteRT's reference kernels."""

import copy
from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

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
RESOURCE = Type("resource")
PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}
# These have no version 1.
VERSIONS = {"BROADCAST_TO": 2}


def stored_bytes(values, dtype):
    if dtype not in PACKED_BITS:
        return np.frombuffer(np.asarray(values, dtype).tobytes(), np.uint8)
    fields = np.asarray(values, np.int8).view(np.uint8).reshape(-1, 1)
    bits = np.unpackbits(fields, axis=1, count=PACKED_BITS[dtype], bitorder="little")
    return np.packbits(bits, bitorder="little")


class Builder:
    """Tensors are indices. LiteRT works out any shape that is not given."""

    def __init__(self, parent=None):
        """With a parent, it builds a further subgraph of that one's model."""
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = parent.model if parent else schema.ModelT(3, [], [], None, [schema.BufferT()])
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)
        self.types = []

    def input(self, shape, type_, name=None):
        self.graph.inputs.append(self._tensor(shape, type_, name))
        return self.graph.inputs[-1]

    def constant(self, values, type_=INT32):
        index = self._tensor(np.shape(values), type_)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=stored_bytes(values, type_.dtype)))
        return index

    def variable(self, shape, type_):
        index = self._tensor(shape, type_)
        self.graph.tensors[index].isVariable = True
        return index

    def op(self, op, inputs, type_=None, options=None, shape=None, name=None, count=1):
        """Adds a node. Its output has the type of its first input unless `type_` says otherwise.

        A list among `inputs` becomes an int32 constant, and an unknown `op` a custom one, whose
        options are a dict or bytes. A list of types gives an output of each.
        """
        inputs = [self.constant(each) if isinstance(each, list) else each for each in inputs]
        types = type_ if isinstance(type_, list) else [type_ or self.types[inputs[0]]] * count
        outputs = [self._tensor(shape, each, name) for each in types]
        node = schema.OperatorT(len(self.model.operatorCodes), inputs, outputs)
        table = type(options).__name__.removesuffix("T")
        if isinstance(options, dict):
            node.customOptions = list(flexbuffers.Dumps(options))
        elif isinstance(options, bytes):
            node.customOptions = list(options)
        elif hasattr(schema.BuiltinOptions2, table):
            node.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
            node.builtinOptions2 = options
        elif options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            node.builtinOptions = options
        code = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        self.model.operatorCodes.append(
            schema.OperatorCodeT(
                builtinCode=code,
                version=VERSIONS.get(op, 1),
                deprecatedBuiltinCode=min(code, 127),
                customCode=op if code == schema.BuiltinOperator.CUSTOM else None,
            )
        )
        self.graph.operators.append(node)
        return outputs[0] if len(outputs) == 1 else outputs

    def intermediates(self, types):
        """Lists encodings on the last node."""
        self.graph.operators[-1].intermediates = [self._tensor([0], each) for each in types]

    def returns(self, *outputs):
        """Ends a subgraph, and gives its index."""
        self.graph.outputs = list(outputs)
        return self.index

    def finish(self, *outputs, example=(), optimised=False):
        """`example` has inputs for LiteRT to find the shapes with, if zeros will not do."""
        self.returns(*outputs)
        if any(tensor.shape is None for tensor in self.graph.tensors):
            interpreter = run_litert(pack(self.model), example, optimised)
            for each in interpreter.get_tensor_details():
                if each["index"] < len(self.graph.tensors):
                    self.graph.tensors[each["index"]].shape = each["shape"]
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


def cut(model, nodes, inputs, outputs):
    """A file of only these nodes."""
    graph = model.subgraphs[0]
    lists = [each for node in nodes for each in (node.inputs, node.outputs, node.intermediates)]
    used = sorted({index for each in lists if each is not None for index in each} - {-1})
    renumbered = {old: new for new, old in enumerate(used)} | {-1: -1}
    tensors, buffers = [copy.copy(graph.tensors[index]) for index in used], [schema.BufferT()]
    for tensor in tensors:
        buffers.append(model.buffers[tensor.buffer])
        tensor.buffer = len(buffers) - 1
    nodes = [copy.copy(node) for node in nodes]
    for node in nodes:
        node.inputs = [renumbered[index] for index in node.inputs]
        node.outputs = [renumbered[index] for index in node.outputs]
        if node.intermediates is not None:
            node.intermediates = [renumbered[index] for index in node.intermediates]
    part = schema.SubGraphT(
        tensors=tensors,
        inputs=[renumbered[index] for index in inputs],
        outputs=[renumbered[index] for index in outputs],
        operators=nodes,
    )
    return pack(schema.ModelT(3, model.operatorCodes, [part], buffers=buffers))


def run_litert(content, inputs=(), optimised=False):
    """Runs the reference kernels, or else the optimised ones without XNNPACK.

    The interpreter then holds every tensor, by its index.
    """
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=kernels if optimised else OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    invoke(interpreter, inputs)
    return interpreter


def usual_litert(content):
    """An interpreter as users make it, with XNNPACK."""
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, inputs=()):
    """One more run, on zeros if there are no inputs."""
    for position, tensor in enumerate(interpreter.get_input_details()):
        array = inputs[position] if inputs else np.zeros(tensor["shape"], tensor["dtype"])
        interpreter.set_tensor(tensor["index"], array)
    interpreter.invoke()
    return outputs_of(interpreter)


def outputs_of(interpreter):
    details = interpreter.get_output_details()
    return [np.asarray(interpreter.get_tensor(each["index"])) for each in details]
