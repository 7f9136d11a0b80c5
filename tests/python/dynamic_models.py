"""Small models with open shapes, loops and state."""

import onnx.parser
from ai_edge_litert import schema_py_generated as schema

from tflite_builder import FLOAT32, Builder, Type, pack


def onnx_model(graph, **metadata):
    """The bytes of a graph in ONNX's text syntax."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> g {graph}')
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


ROW_SUMS = onnx_model("""(float[rows, columns] x) => (float[rows] sums) <int64[1] axes = {1}> {
    sums = ReduceSum <keepdims = 0> (x, axes)
}""")

NONZERO = onnx_model("(float[4] x) => (int64[1, count] places) { places = NonZero(x) }")

# It never ends if `limit` is negative.
COUNT_TO = onnx_model("""(int64 limit) => (int64 count) <int64 zero = {0}, bool yes = {1}> {
    count = Loop("", yes, zero) <body = turn (int64 i, bool go, int64 n) => (bool on, int64 next) {
        one = Constant <value = int64 {1}> ()
        next = Add(n, one)
        done = Equal(next, limit)
        on = Not(done)
    }>
}""")


def running_total():
    """Adds its input to a variable, and gives that."""
    b = Builder()
    x = b.input((1,), FLOAT32, "x")
    options = schema.VarHandleOptionsT(container="", sharedName="total")
    handle = b.op("VAR_HANDLE", [], Type("resource"), options, shape=())
    before = b.op("READ_VARIABLE", [handle], FLOAT32, shape=(1,))
    total = b.op("ADD", [before, x], options=schema.AddOptionsT(), shape=(1,), name="total")
    b.op("ASSIGN_VARIABLE", [handle, total], count=0)
    b.graph.outputs = [total]
    return pack(b.model)


def two_signatures():
    """`negate` and `magnitude`, each from `x` to `y`."""
    b = Builder()
    b.model.subgraphs, b.model.signatureDefs = [], []
    for index, (key, op) in enumerate([("negate", "NEG"), ("magnitude", "ABS")]):
        b.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        x = b.input((2,), FLOAT32, "x")
        b.graph.outputs = [b.op(op, [x], shape=(2,), name="y")]
        b.model.subgraphs.append(b.graph)
        ports = [schema.TensorMapT("x", x)], [schema.TensorMapT("y", b.graph.outputs[0])]
        b.model.signatureDefs.append(schema.SignatureDefT(*ports, key, index))
    return pack(b.model)
