from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import isobit
from agreement import random_array
from dynamic_models import NONZERO, ROW_SUMS, onnx_model, two_signatures
from isobit import ErrorCode
from test_api import convolution, raises

CACHED_PROGRAMS = 64


def check_sums(model, rows, columns):
    x = np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)
    np.testing.assert_array_equal(model.run(x)[0], x.sum(axis=1), strict=True)


def test_shapes_a_b_a_compile_twice():
    model = isobit.load(ROW_SUMS)
    assert (model.summary.is_compiled, model.compilations) == (False, 0)
    assert (model.inputs[0].shape, model.outputs[0].shape) == ((-1, -1), (-1,))
    for shape in (2, 3), (5, 4), (2, 3):
        check_sums(model, *shape)
    assert model.compilations == 2


def test_the_cache_drops_what_was_used_longest_ago():
    model = isobit.load(ROW_SUMS)
    for columns in range(1, CACHED_PROGRAMS + 1):
        check_sums(model, 1, columns)
    check_sums(model, 1, 1)
    assert model.compilations == CACHED_PROGRAMS
    for columns, compilations in (100, 1), (1, 1), (2, 2):
        check_sums(model, 1, columns)
        assert model.compilations == CACHED_PROGRAMS + compilations


def test_shapes_at_load_leave_others_possible():
    model = isobit.load(ROW_SUMS, shapes={"x": (2, 3)})
    assert (model.inputs[0].declared_shape, model.outputs[0].shape) == ((-1, -1), (2,))
    for shape in (2, 3), (0, 3), (7, 1), (2, 3):
        check_sums(model, *shape)
    assert model.compilations == 3
    with raises(ErrorCode.INVALID_ARGUMENT, r"'x' must have shape \[-1, ?-1\]"):
        model.run(np.zeros(3, np.float32))


def test_shapes_change_a_fixed_size():
    x = random_array((1, 9, 9, 16), "int8")
    resized = isobit.load(convolution(32), shapes={"image": x.shape})
    np.testing.assert_array_equal(resized.run(x), isobit.load(convolution(9)).run(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"y": (1, 2)}}, "'y', but the inputs are 'x'"),
        ({"shapes": {"x": (1, 2, 3)}}, "cannot take"),
        ({"shapes": {"x": (1, -2)}}, "negative"),
        ({"batch": 0}, "cannot be 0"),
        ({"batch": -1}, "cannot be -1"),
        ({"signature": "other"}, "signature"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with raises(ErrorCode.INVALID_ARGUMENT, message):
        isobit.load(ROW_SUMS, **options)


def test_a_shape_that_the_graph_cannot_take_names_the_node_and_the_shape():
    model = isobit.load(
        onnx_model("""(float[n] x) => (float[m, 2] y) <int64[2] s = {-1, 2}> {
            [pairs] y = Reshape(x, s)
        }""")
    )
    with pytest.raises(isobit.Error, match=r"'x' \[5\].*pairs"):
        model.run(np.zeros(5, np.float32))
    assert model.run(np.zeros(6, np.float32))[0].shape == (3, 2)


def test_an_output_whose_size_depends_on_the_data():
    model = isobit.load(NONZERO)
    for x in [0, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 0], [1, 0, 1, 0]:
        np.testing.assert_array_equal(model.run(np.float32(x))[0], np.nonzero(x))


def check_rows_match_solo_runs(source, batch=3):
    solo, batched = isobit.load(source), isobit.load(source, batch=batch)
    (tensor,) = batched.inputs
    assert tensor.shape == (batch, *solo.inputs[0].shape[1:])
    x = random_array(tensor.shape, tensor.dtype)
    outputs = batched.run(x)
    for row in range(batch):
        for output, expected in zip(outputs, solo.run(x[row : row + 1]), strict=True):
            assert output[row].tobytes() == expected.tobytes()


@pytest.mark.parametrize("first", ["1", "n"])
def test_batch_passes_a_constant_1_in_a_reshape(first):
    check_rows_match_solo_runs(
        onnx_model(f"""(float[{first}, 2, 3] x) => (float[1, 6] y) <int64[2] s = {{1, -1}}> {{
            flat = Reshape(x, s)
            y = Softmax(flat)
        }}""")
    )


@pytest.mark.parametrize(
    "name",
    [
        "mobilenet_v1_uint8/mobilenet_v1_0.25_128_quant.tflite",
        "mlperf_kws/kws_ref_model.tflite",
        "blazeface/face_detection_short_range.tflite",
        "onnx_mnist_8/model.onnx",
        "onnx_shufflenet_v2_int8/shufflenet-v2-12-int8.onnx",
        "ultraface/version-RFB-320.onnx",
    ],
)
def test_batch_on_real_models(models, name):
    check_rows_match_solo_runs(models / name)


def test_batch_names_the_node_that_prevents_it():
    content = onnx_model("(float[1, 4] x) => (int64[2, n] y) { [places] y = NonZero(x) }")
    with raises(ErrorCode.UNSUPPORTED, "places.*in a batch"):
        isobit.load(content, batch=2)


def test_batch_names_a_recurrent_node(models):
    with raises(ErrorCode.UNSUPPORTED, "LSTM.*in a batch"):
        isobit.load(models / "lstm_mnist_int8/keras_lstm_mnist_ptq.tflite", batch=2)


def test_signatures():
    assert sorted(isobit.load(two_signatures()).summary.signatures) == ["magnitude", "negate"]
    for signature, expected in ("negate", [1, -2]), ("magnitude", [1, 2]):
        model = isobit.load(two_signatures(), signature=signature)
        assert model.run({"x": np.float32([-1, 2])})[0].tolist() == expected


def test_a_rewritten_file_fails_only_at_a_new_shape(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(ROW_SUMS)
    model = isobit.load(path)
    check_sums(model, 2, 3)
    path.write_bytes(b"")
    with raises(ErrorCode.IO, "written to since it was loaded"):
        check_sums(model, 3, 2)
    check_sums(model, 2, 3)


def test_a_file_replaced_by_renaming_stays_usable(tmp_path):
    (tmp_path / "model.onnx").write_bytes(ROW_SUMS)
    model = isobit.load(tmp_path / "model.onnx")
    (tmp_path / "new.onnx").write_bytes(NONZERO)
    (tmp_path / "new.onnx").replace(tmp_path / "model.onnx")
    check_sums(model, 3, 2)


def test_threads_run_different_shapes_on_one_model():
    model = isobit.load(ROW_SUMS, threads=2)
    shapes = np.random.default_rng(0).integers(1, 12, (1000, 2))
    assert len(np.unique(shapes, axis=0)) > CACHED_PROGRAMS
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda shape: check_sums(model, *shape), shapes))
