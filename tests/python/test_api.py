import gc
import multiprocessing
import os
import pickle
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import isobit
from agreement import random_array
from isobit import ErrorCode
from tflite_builder import FLOAT32, Builder, Type

SHAPE = (4, 6)
REAL = np.arange(-12, 12, dtype=np.float32).reshape(SHAPE)
STORED = (REAL * 2 + 3).astype(np.int8)


def quantiser(shape=SHAPE):
    """Turns REAL into STORED."""
    b = Builder()
    x = b.input(shape, FLOAT32, "real")
    return b.finish(b.op("QUANTIZE", [x], Type("int8", 0.5, 3), name="stored"))


def convolution(size=32):
    b = Builder()
    x = b.input((1, size, size, 16), Type("int8", 0.02), "image")
    weights = b.constant(random_array((24, 3, 3, 16), "int8") // 2, Type("int8", 0.01))
    bias = b.constant(np.zeros(24), Type("int32", 0.0002))
    options = schema.Conv2DOptionsT(strideH=1, strideW=1)
    return b.finish(b.op("CONV_2D", [x, weights, bias], Type("int8", 0.2), options, name="conv"))


@pytest.fixture(scope="module")
def model():
    return isobit.load(quantiser())


@pytest.fixture(scope="module")
def two_by_two():
    """Takes `left` and `right`, and gives their difference, then the two joined."""
    b = Builder()
    left, right = (b.input((3,), Type("int8", 1), name) for name in ("left", "right"))
    joined = b.op("CONCATENATION", [left, right], options=schema.ConcatenationOptionsT())
    return isobit.load(b.finish(b.op("SUB", [left, right], options=schema.SubOptionsT()), joined))


def raises(code, pattern):
    return pytest.raises(isobit.Error, match=pattern, check=lambda error: error.code == code)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_load_copies_bytes(kind):
    content = bytearray(convolution())
    x = random_array((1, 32, 32, 16), "int8")
    (expected,) = isobit.load(bytes(content)).run(x)
    source = memoryview(content) if kind is memoryview else kind(content)
    loaded = isobit.load(source)
    if kind is not bytes:
        source[:] = bytes(len(content))
    np.testing.assert_array_equal(loaded.run(x)[0], expected)


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("name", ["modèle 1.bin", os.fsdecode(b"\xff.tflite")], ids=["utf8", "raw"])
def test_load_from_a_path(tmp_path, kind, name):
    with raises(ErrorCode.IO, tmp_path.name):
        isobit.load(kind(tmp_path / name))
    (tmp_path / name).write_bytes(quantiser())
    np.testing.assert_array_equal(isobit.load(kind(tmp_path / name)).run(REAL)[0], STORED)


def test_load_refuses_wrong_arguments():
    with raises(ErrorCode.INVALID_ARGUMENT, "path or a model's bytes, not NoneType"):
        isobit.load(None)
    with raises(ErrorCode.INVALID_ARGUMENT, "abacus"):
        isobit.load(quantiser(), device="abacus")
    with raises(ErrorCode.INVALID_ARGUMENT, "thread"):
        isobit.load(quantiser(), threads=-1)


def test_error_survives_pickling():
    with pytest.raises(isobit.Error) as caught:
        isobit.load(b"not a model, only some text")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.code) == (str(caught.value), ErrorCode.INVALID_MODEL)


def test_tensors_describe_themselves(model):
    (real,), (stored,) = model.inputs, model.outputs
    assert (real.name, real.shape, real.dtype, real.scale) == ("real", SHAPE, np.float32, 0)
    assert repr(stored) == (
        "TensorInfo(name='stored', shape=(4, 6), dtype=dtype('int8'), scale=0.5, zero_point=3)"
    )
    assert repr(model) == f"Model(inputs=[{real!r}], outputs=[{stored!r}])"


def test_quantize_and_dequantize(model):
    (tensor,) = model.outputs
    stored = tensor.quantize([[0.25, -0.25, 1e9], [-np.inf, np.nan, 7]])
    np.testing.assert_array_equal(stored, np.int8([[4, 2, 127], [-128, 3, 17]]), strict=True)
    np.testing.assert_array_equal(tensor.dequantize(STORED.T), REAL.T, strict=True)
    assert tensor.dequantize(tensor.quantize(1.5)) == 1.5
    with raises(ErrorCode.INVALID_ARGUMENT, "real numbers, not complex128"):
        tensor.quantize([1j])
    with raises(ErrorCode.INVALID_ARGUMENT, "takes int8, not float32"):
        tensor.dequantize(REAL)


def test_inputs_in_order_or_by_name(two_by_two):
    left, right = np.int8([9, 8, 7]), np.int8([1, 2, 3])
    by_name = {"right": right, "left": left}
    for inputs in ([left, right], (left, right), by_name, MappingProxyType(by_name)):
        outputs = two_by_two.run(inputs)
        assert [each.tolist() for each in outputs] == [[8, 6, 4], [9, 8, 7, 1, 2, 3]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (np.int8([1, 2, 3]), r"\['left', 'right'\], but got 1"),
        ([np.int8([1, 2, 3])] * 3, "but got 3"),
        ({"left": np.int8([1, 2, 3])}, "'right' is missing"),
        ({"left": 0, "rihgt": 0}, r"no input 'rihgt'.*\['left', 'right'\]"),
        ([np.int8([1, 2, 3]), np.uint8([1, 2, 3])], r"int8, not uint8.*inputs\[1\].quantize\(\)"),
        ([np.int8([1, 2, 3]), np.int8([[1, 2, 3]])], r"right.*\[1, ?3\]"),
        ([None, None], "int8, not object"),
        ([[[1], [2, 3]], None], "not an array"),
    ],
)
def test_wrong_inputs_are_refused_and_leave_the_model_usable(two_by_two, inputs, message):
    with raises(ErrorCode.INVALID_ARGUMENT, message):
        two_by_two.run(inputs)
    assert two_by_two.run([np.int8([5, 5, 5]), np.int8([1, 2, 3])])[0].tolist() == [4, 3, 2]


LAYOUTS = {
    "column-major": np.asfortranarray(REAL),
    "strided": np.repeat(REAL, 2, axis=1)[:, ::2],
    "reversed": REAL[::-1].copy()[::-1],
    "read-only": np.frombuffer(REAL.tobytes(), np.float32).reshape(SHAPE),
    "byte-swapped": REAL.astype(REAL.dtype.newbyteorder()),
    "misaligned": np.frombuffer(b"\0" + REAL.tobytes(), np.float32, offset=1).reshape(SHAPE),
    "memoryview": memoryview(REAL),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_result(model, layout):
    np.testing.assert_array_equal(model.run(LAYOUTS[layout])[0], STORED, strict=True)


@pytest.mark.parametrize(("order", "copied"), [("C", False), ("F", True)])
def test_only_an_unsuitable_input_is_copied(order, copied):
    model = isobit.load(quantiser((512, 512)))
    x = np.zeros((512, 512), np.float32, order)
    x.flags.writeable = False
    tracemalloc.start()
    model.run(x)
    _, most_allocated = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (most_allocated >= x.nbytes) == copied


def test_outputs_belong_to_the_caller():
    model = isobit.load(quantiser())
    (first,) = model.run(REAL)
    model.run(REAL + 1)
    model.profile(REAL + 2)
    del model
    gc.collect()
    assert first.flags.owndata
    assert first.flags.writeable
    np.testing.assert_array_equal(first, STORED)


def test_the_model_keeps_no_array_alive(model):
    x = REAL.copy()
    references = [weakref.ref(x), weakref.ref(model.run(x)[0])]
    del x
    assert [reference() for reference in references] == [None, None]


@pytest.mark.parametrize("threads", [1, 2])
def test_many_threads_share_a_model(threads):
    model = isobit.load(convolution(), threads=threads)
    inputs = [random_array(model.inputs[0].shape, "int8", seed) for seed in range(8)]
    expected = [model.run(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.run, inputs * 25))
    np.testing.assert_array_equal(results, expected * 25)


@pytest.mark.parametrize("call", ["load", "run"])
def test_other_threads_proceed_during_a_call(call):
    content = convolution()
    model, x = isobit.load(content), random_array((1, 32, 32, 16), "int8")
    action = {"load": lambda: isobit.load(content), "run": lambda: model.run(x)}[call]
    go, proceeded = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (go.wait(), proceeded.set()))
    other.start()
    # With no forced switches, the other thread runs only if a call lets go of the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        during_a_call = any(action() and proceeded.is_set() for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert during_a_call


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_run_the_model():
    model = isobit.load(convolution(96), threads=2)
    x = random_array(model.inputs[0].shape, "int8")
    (expected,) = model.run(x)

    def check():
        sys.exit(not np.array_equal(model.run(x)[0], expected))

    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(20)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("device", ["reference", "cpu"])
def test_reports(device):
    model = isobit.load(convolution(), device=device, threads=1)
    multiply_adds = 32 * 32 * 24 * 3 * 3 * 16
    summary = model.summary
    assert (summary.format, summary.ops, summary.threads) == ("tflite", {"CONV_2D": 1}, 1)
    assert summary.multiply_adds == multiply_adds
    assert repr(model.placement) == (
        "Placement(exact=True, first_inexact_node='',"
        f" nodes=[Placement.Node(name='conv', op='CONV_2D', device='{device}')])"
    )
    layers = model.profile(random_array(model.inputs[0].shape, "int8"))
    (layer,) = (layer for layer in layers if layer.multiply_adds)
    assert (layer.nodes, layer.op, layer.multiply_adds) == (["conv"], "CONV_2D", multiply_adds)
    assert layer.seconds > 0
    assert device in [each.name for each in isobit.devices()]


def test_metadata():
    b = Builder()
    y = b.op("QUANTIZE", [b.input(SHAPE, FLOAT32)], Type("int8", 1))
    b.model.metadata = [schema.MetadataT("note", len(b.model.buffers))]
    b.model.buffers.append(schema.BufferT(data=list(b"a\0b")))
    model = isobit.load(b.finish(y))
    assert (model.metadata("note"), model.metadata("absent")) == (b"a\0b", b"")


def test_the_package_carries_its_types():
    package = Path(isobit.__file__).parent
    assert (package / "py.typed").exists()
    assert "def run(self, inputs" in (package / "_core.pyi").read_text()


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_mobilenet_v2_needs_under_two_megabytes(models, threads):
    path = models / "mobilenet_v2_int8/tf2_mobilenet_v2_1.0_224_ptq.tflite"
    assert 0 < isobit.load(path, threads=threads).summary.activation_bytes < 2_000_000
