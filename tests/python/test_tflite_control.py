"""Subgraphs, state, signatures, and shapes that only a run can tell."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as s

import isobit
from agreement import allowance, assert_matches_litert, random_array
from tflite_builder import (
    BOOL,
    FLOAT32,
    INT32,
    RESOURCE,
    Builder,
    invoke,
    pack,
    unpack,
    usual_litert,
)
from tflite_recurrent_cases import CASES as RECURRENT_CASES

X = np.array([1, -2, 3], np.float32)
ROW = X.shape

both_devices = pytest.mark.parametrize("device", ["reference", "cpu"])


def arithmetic(b, op, x, y, type_=None):
    """Of tensors, or of a tensor and a number."""
    if isinstance(y, float):
        y = b.constant(y, b.types[x])
    return b.op(op, [x, y], type_, shape=b.graph.tensors[x].shape)


def scaling(parent, factor):
    b = Builder(parent)
    return b.returns(arithmetic(b, "MUL", b.input(ROW, FLOAT32), factor))


def assert_runs_match(content, runs, device, error=None):
    """One request and one interpreter, so that state carries over."""
    litert = usual_litert(content)
    request = isobit.load(content, device=device).request()
    results = [request.run(inputs) for inputs in runs]
    for inputs, outputs in zip(runs, results, strict=True):
        for ours, theirs in zip(outputs, invoke(litert, inputs), strict=True):
            np.testing.assert_allclose(ours, theirs, 0, allowance(theirs, error), strict=True)
    request.reset()
    np.testing.assert_array_equal(request.run(runs[0])[0], results[0][0])
    return results


@both_devices
def test_if(device):
    b = Builder()
    options = s.IfOptionsT(scaling(b, 2.0), scaling(b, -1.0))
    inputs = [b.input((1,), BOOL), b.input(ROW, FLOAT32)]
    content = b.finish(b.op("IF", inputs, FLOAT32, options, ROW))
    assert isobit.load(content).summary.is_compiled
    assert_runs_match(content, [[np.array([each]), X] for each in (True, False)], device)


@both_devices
def test_branches_of_different_shapes(device):
    b = Builder()
    twice = Builder(b)
    twice.returns(twice.op("TILE", [twice.input(ROW, FLOAT32), [2]], shape=(6,)))
    inputs = [b.input((1,), BOOL), b.input(ROW, FLOAT32)]
    content = b.finish(b.op("IF", inputs, FLOAT32, s.IfOptionsT(twice.index, scaling(b, 2.0)), ROW))
    assert_runs_match(content, [[np.array([each]), X] for each in (True, False, True)], device)


@both_devices
def test_case(device):
    b = Builder()
    options = s.StablehloCaseOptionsT([scaling(b, factor) for factor in (2.0, 3.0, 4.0)])
    inputs = [b.input((), INT32), b.input(ROW, FLOAT32)]
    content = b.finish(b.op("STABLEHLO_CASE", inputs, FLOAT32, options, ROW))
    assert_runs_match(content, [[np.array(i, np.int32), X] for i in (0, 1, 2, 7, -1)], device)


@both_devices
def test_composite_runs_as_its_decomposition(device):
    b = Builder()
    options = s.StableHLOCompositeOptionsT("example.triple", scaling(b, 3.0), [])
    content = b.finish(b.op("STABLEHLO_COMPOSITE", [b.input(ROW, FLOAT32)], None, options, ROW))
    assert_runs_match(content, [[X]], device)


def add_while(b, turns, values, step):
    """Repeats `step(builder, values)` for `turns`. It gives the next values."""
    operands = [b.constant([0]), turns, *values]
    test, body = Builder(b), Builder(b)
    (done, most, *_), (count, limit, *carried) = (
        [each.input(b.graph.tensors[i].shape, b.types[i]) for i in operands]
        for each in (test, body)
    )
    test.returns(arithmetic(test, "LESS", done, most, BOOL))
    body.returns(arithmetic(body, "ADD", count, 1.0), limit, *step(body, carried))
    options = s.WhileOptionsT(test.index, body.index)
    results = b.op("WHILE", operands, [b.types[each] for each in operands], options)
    for result, operand in zip(results, operands, strict=True):
        b.graph.tensors[result].shape = b.graph.tensors[operand].shape
    return results[2:]


def with_turns(*counts):
    return [[np.array([count], np.int32), X] for count in counts]


@both_devices
def test_while_keeps_its_weights_constant(device):
    def step(body, values):
        x, order = values
        return [arithmetic(body, "MUL", body.op("TRANSPOSE", [x, order], shape=ROW), 2.0), order]

    b = Builder()
    turns, x = b.input((1,), INT32), b.input(ROW, FLOAT32)
    content = b.finish(add_while(b, turns, [x, b.constant([0])], step)[0])
    assert isobit.load(content).summary.is_compiled
    assert_runs_match(content, with_turns(3, 0, 20), device)


@both_devices
def test_while_that_grows(device):
    def step(body, values):
        operands = [values[0], body.constant([7], FLOAT32)]
        return [body.op("CONCATENATION", operands, None, s.ConcatenationOptionsT(0), (4,))]

    b = Builder()
    turns, x = b.input((1,), INT32), b.input(ROW, FLOAT32)
    results = assert_runs_match(
        b.finish(*add_while(b, turns, [x], step)), with_turns(2, 0, 5), device
    )
    assert [len(y) for (y,) in results] == [5, 3, 8]


def handle(b, name):
    return b.op("VAR_HANDLE", [], RESOURCE, s.VarHandleOptionsT("", name), ())


def read(b, variable):
    return b.op("READ_VARIABLE", [variable], FLOAT32, shape=ROW)


def assign(b, variable, value):
    b.op("ASSIGN_VARIABLE", [variable, value], count=0)


def initialising(**values):
    b = Builder()
    first = Builder(b)
    for name, value in values.items():
        assign(first, handle(first, name), first.constant(value, FLOAT32))
    b.op("CALL_ONCE", [], [], s.CallOnceOptionsT(first.returns()))
    return b


@both_devices
def test_variables_last_from_run_to_run(device):
    b = initialising(total=[10, 20, 30], gain=[2, 3, 4])
    total = handle(b, "total")
    before = read(b, total)
    scaled = arithmetic(b, "MUL", b.input(ROW, FLOAT32), read(b, handle(b, "gain")))
    assign(b, total, arithmetic(b, "ADD", before, scaled))
    results = assert_runs_match(b.finish(read(b, total)), [[X]] * 3, device)
    assert results[-1][0].tolist() == [16, 2, 66]


def test_a_variable_that_nothing_assigns_is_no_state():
    b = initialising(gain=[2, 3, 4])
    model = isobit.load(
        b.finish(arithmetic(b, "MUL", b.input(ROW, FLOAT32), read(b, handle(b, "gain"))))
    )
    assert not model.summary.has_state
    assert model.run(X)[0].tolist() == [2, -6, 12]


@both_devices
def test_variable_assigned_in_a_loop_through_its_handle(device):
    def step(body, values):
        variable, x = values
        assign(body, variable, arithmetic(body, "ADD", read(body, variable), x))
        return values

    b = initialising(total=[10, 20, 30])
    turns, x = b.input((1,), INT32), b.input(ROW, FLOAT32)
    variable, _ = add_while(b, turns, [handle(b, "total"), x], step)
    results = assert_runs_match(b.finish(read(b, variable)), with_turns(2, 0, 5), device)
    assert results[-1][0].tolist() == [17, 6, 51]


@both_devices
def test_variable_assigned_in_one_branch(device):
    b = initialising(last=[0, 0, 0])
    store = Builder(b)
    value = store.input(ROW, FLOAT32)
    assign(store, handle(store, "last"), value)
    options = s.IfOptionsT(store.returns(arithmetic(store, "MUL", value, 1.0)), scaling(b, 2.0))
    y = b.op("IF", [b.input((1,), BOOL), b.input(ROW, FLOAT32)], FLOAT32, options, ROW)
    runs = [[np.array([keeps]), X + i] for i, keeps in enumerate([False, True, False])]
    results = assert_runs_match(b.finish(read(b, handle(b, "last")), y), runs, device)
    assert [last[0] for last, _ in results] == [0, 2, 2]


@both_devices
@pytest.mark.parametrize("case", RECURRENT_CASES, ids=lambda case: case.name)
def test_recurrent_state_lasts_from_run_to_run(case, device):
    runs = [[np.roll(each, shift) for each in case.inputs] for shift in range(5)]
    assert_runs_match(case.build(), runs, device, case.error)


def test_subgraph_that_calls_itself():
    b = Builder()
    options = s.StableHLOCompositeOptionsT("example.again", b.index)
    content = b.finish(b.op("STABLEHLO_COMPOSITE", [b.input(ROW, FLOAT32)], None, options, ROW))
    with pytest.raises(isobit.Error, match="calls itself"):
        isobit.load(content)


@pytest.fixture
def signed():
    b = Builder()
    b.returns(arithmetic(b, "MUL", b.input(ROW, FLOAT32, "serving_default_x:0"), 2.0))
    other = Builder(b)
    x, y = other.input(ROW, FLOAT32), other.input(ROW, FLOAT32)
    other.returns(arithmetic(other, "SUB", x, y), arithmetic(other, "ADD", x, y))
    unusable = Builder(b)
    unusable.returns(unusable.op("FlexErfinv", [unusable.input(ROW, FLOAT32)], shape=ROW))

    def signature(key, builder, inputs, outputs):
        def ports(names, tensors):
            return [s.TensorMapT(*pair) for pair in sorted(zip(names, tensors, strict=True))]

        graph = builder.graph
        return s.SignatureDefT(
            ports(inputs, graph.inputs), ports(outputs, graph.outputs), key, builder.index
        )

    b.model.signatureDefs = [
        signature("serving_default", b, ["x"], ["double"]),
        signature("mix", other, ["more", "less"], ["gap", "both"]),
        signature("train", unusable, ["x"], ["y"]),
    ]
    return pack(b.model)


def test_tensor_names_are_the_default(signed):
    model = isobit.load(signed)
    assert model.summary.signatures == ["serving_default", "mix", "train"]
    assert model.inputs[0].name == "serving_default_x:0"
    assert isobit.load(signed, signature="serving_default").inputs[0].name == "x"


def test_signature_chooses_the_subgraph_and_the_names(signed):
    model = isobit.load(signed, signature="mix")
    outputs = model.run({"more": X * 5, "less": X})
    named = {port.name: y.tolist() for port, y in zip(model.outputs, outputs, strict=True)}
    assert named == {"gap": [4, -8, 12], "both": [6, -12, 18]}


@pytest.mark.parametrize(
    ("name", "cause"), [("predict", "serving_default, mix"), ("train", "Flex")]
)
def test_signature_that_cannot_be_used(signed, name, cause):
    with pytest.raises(isobit.Error, match=cause):
        isobit.load(signed, signature=name)


@both_devices
def test_shape_that_is_an_input(device):
    b = Builder()
    x = b.op("RELU", [b.input((12,), FLOAT32)], shape=(12,))
    shaped = b.op("RESHAPE", [x, b.input((2,), INT32)], shape=())
    content = b.finish(b.op("TRANSPOSE", [shaped, [1, 0]], shape=()))
    model, values = isobit.load(content, device=device), random_array(12, "float32")
    assert not model.summary.is_compiled
    for shape in ([3, 4], [2, -1], [3, 4]):
        (y,) = model.run([values, np.array(shape, np.int32)])
        np.testing.assert_array_equal(y, np.maximum(values, 0).reshape(shape).T, strict=True)
    with pytest.raises(isobit.Error, match="RESHAPE"):
        model.run([values, np.array([5, 5], np.int32)])


def test_positions_that_are_inputs_need_no_compiling():
    b, x = Builder(), random_array((4, 5, 6), "float32")
    data, start = b.input(x.shape, FLOAT32), b.input((3,), INT32)
    window = b.op("SLICE", [data, start, [2, 5, 3]], shape=(2, 5, 3))
    options = s.StridedSliceOptionsT(beginMask=2, endMask=2, shrinkAxisMask=5)
    end = b.op("ADD", [start, [1]], shape=(3,))
    line = b.op("STRIDED_SLICE", [data, start, end, [1, -1, 1]], None, options, (5,))
    content = b.finish(window, line)
    assert isobit.load(content).summary.is_compiled
    for position in ([0, 0, 3], [2, 0, 1]):
        assert_matches_litert(content, [x, np.array(position, np.int32)], exact=True)


def test_old_file_that_declares_no_shapes_but_its_inputs():
    b = Builder()
    model = unpack(b.finish(b.op("TILE", [b.op("ABS", [b.input(ROW, FLOAT32)]), [2]])))
    for node in model.subgraphs[0].operators:
        model.subgraphs[0].tensors[node.outputs[0]].shape = None
    assert isobit.load(pack(model)).outputs[0].shape == (6,)
    assert_matches_litert(pack(model), [X], exact=True)
