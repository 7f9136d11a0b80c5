"""Files as people have them: with external data, in odd forms, damaged, or beyond Isobit."""

import contextlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import isobit
from onnx_builder import assert_close, assert_matches_onnxruntime, load, normal, parse, refusal

Code = isobit.ErrorCode
WEIGHTS = normal(40, 30)
X = normal(2, 40)


def dense():
    return parse("g (float[N, 40] x) => (float[N, 30] y) { y = MatMul(x, w) }", w=WEIGHTS)


def save_apart(folder, location="weights.bin", **entries):
    """Writes weights.bin, and a model that looks for its weights at `location`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.bin").write_bytes(WEIGHTS.tobytes())
    model = dense()
    (weights,) = model.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def assert_runs(path):
    assert_close(isobit.load(path).run(X), [X @ WEIGHTS])


def test_external_data_as_onnx_saves_it(tmp_path, monkeypatch):
    model = dense()
    model.graph.initializer.insert(0, onnx.numpy_helper.from_array(np.int8([1, 2, 3]), "odd"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    assert (tmp_path / "model.onnx").stat().st_size < WEIGHTS.nbytes
    assert_runs(tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    assert_runs("model.onnx")


def test_external_data_may_be_linked_within_the_folder(tmp_path):
    save_apart(tmp_path / "real", "./below/link.bin")
    (tmp_path / "real/below").mkdir()
    (tmp_path / "real/below/link.bin").symlink_to("../weights.bin")
    (tmp_path / "alias").symlink_to("real")
    assert_runs(tmp_path / "alias/model.onnx")


def test_hugging_face_cache_layout(tmp_path):
    save_apart(tmp_path / "blobs", "model.onnx_data")
    snapshot = tmp_path / "snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/model.onnx")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/weights.bin")
    assert_runs(snapshot / "model.onnx")

    (tmp_path / "blobs/weights.bin").rename(tmp_path / "private.bin")
    (tmp_path / "blobs/weights.bin").symlink_to("../private.bin")
    assert "outside the model's folder" in refusal(snapshot / "model.onnx")


@pytest.mark.parametrize(
    "location",
    [
        "../model-2/weights.bin",
        "a/../../model-2/weights.bin",
        "{other}/weights.bin",
        "link.bin",
        "door/weights.bin",
        "weights.bin\0",
        "",
    ],
)
def test_external_data_cannot_leave_the_folder(tmp_path, location):
    other = save_apart(tmp_path / "model-2").parent
    path = save_apart(tmp_path / "model", location.format(other=other))
    (path.parent / "link.bin").symlink_to(other / "weights.bin")
    (path.parent / "door").symlink_to(other)
    assert "the model's folder" in refusal(path)


@pytest.mark.parametrize(
    ("entries", "code", "cause"),
    [
        ({"location": "lost.bin"}, Code.IO, "'lost.bin': No such file"),
        ({"location": "."}, Code.IO, "a folder"),
        ({"offset": 4}, Code.INVALID_MODEL, "cut short"),
        ({"offset": 2**64 - 1}, Code.INVALID_MODEL, "cut short"),
        ({"offset": -1}, Code.INVALID_MODEL, "no count of bytes"),
        ({"length": 8}, Code.INVALID_MODEL, "needs 4800 bytes"),
    ],
)
def test_broken_external_data(tmp_path, entries, code, cause):
    assert cause in refusal(save_apart(tmp_path, **entries), code)


def test_external_data_needs_a_path(tmp_path):
    assert "from its path" in refusal(save_apart(tmp_path).read_bytes(), Code.INVALID_ARGUMENT)


def test_rewritten_external_data_is_noticed(tmp_path):
    model = isobit.load(save_apart(tmp_path))
    (tmp_path / "weights.bin").write_bytes(b"")
    assert_close(model.run(X[:1]), [X[:1] @ WEIGHTS])
    with pytest.raises(isobit.Error, match="load it again"):
        model.run(X)


@pytest.mark.parametrize(
    "dtype",
    [
        "bool",
        "int8",
        "uint16",
        "int32",
        "uint32",
        "int64",
        "uint64",
        "float16",
        "float32",
        "float64",
    ],
)
def test_values_in_typed_fields(dtype):
    values = np.array([0, 1, 100, -7 if dtype[0] in "if" else 7]).astype(dtype)
    model = parse("g () => (float[4] y) { y = Cast<to = 1>(w) }")
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(helper.make_tensor("w", kind, [4], values))
    assert not model.graph.initializer[0].raw_data
    assert load(model).run([])[0].tolist() == values.tolist()


def test_half_precision_model():
    model = parse(
        "g (float16[1, 3, 9, 9] x) => (float16[1, 8, 7, 7] y) { c = Conv(x, w) y = Relu(c) }",
        w=normal(8, 3, 3, 3).astype(np.float16),
    )
    assert_matches_onnxruntime(
        model, {"x": normal(1, 3, 9, 9).astype(np.float16)}, tolerance=2**-10
    )


def test_edited_model_with_unsorted_nodes_and_an_untyped_output():
    model = parse(
        "g (float[3] x, float[3] w) => (float[3] y) { y = Add(i, w) i = Abs(x) }", w=normal(3)
    )
    model.graph.output.add(name="i")
    helper.set_model_props(model, {"labels": "a,b"})
    assert_matches_onnxruntime(model, {"x": normal(3)})
    assert [port.name for port in load(model).inputs] == ["x"]
    assert load(model).metadata("labels") == b"a,b"


def test_unsupported_ops_are_listed_at_once_wherever_they_are():
    model = parse("""g (bool c, float[?] x) => (float[?] y) {
      a = Det(x)
      b = local.Wrapped(a)
      y = If(c) <then_branch = t () => (float[?] p) { p = vendor.Magic(b) },
                 else_branch = e () => (float[?] q) { q = Det(b) }>
    }
    <domain: "local", opset_import: ["": 21]> Wrapped(v) => (w) { w = Bernoulli(v) }
    <domain: "local", opset_import: ["": 21]> Unused(v) => (w) { w = Multinomial(v) }""")
    assert refusal(model, Code.UNSUPPORTED) == "unsupported ops: Bernoulli, Det, vendor.Magic"


@pytest.mark.parametrize(
    ("text", "opset", "code", "cause"),
    [
        ("(float[2] x) => (float[2] y) { y = Abs(x) }", 6, Code.UNSUPPORTED, "opset 6"),
        ("(float[2] x) => (float[2] y) { y = Abs(x) }", 99, Code.UNSUPPORTED, "opset 99"),
        (
            "(double[2] x) => (double[2] y) { y = Abs(x) }",
            21,
            Code.UNSUPPORTED,
            "'x': the type float64",
        ),
        ("(seq(float[2]) x) => (float[2] y) { y = Abs(x) }", 21, Code.UNSUPPORTED, "sequence"),
        (
            "(float[2] x) => (float[2] y) { y = Abs(z) }",
            21,
            Code.INVALID_MODEL,
            "nothing writes tensor 'z'",
        ),
        ("(float[2] x) => (float[2] y) { y = Abs(z) z = Abs(y) }", 21, Code.INVALID_MODEL, "cycle"),
        ("(float[2] x) => (float[2] y) { y = Abs(x) y = Neg(x) }", 21, Code.INVALID_MODEL, "twice"),
        (
            "(float[2] x) => (int32[2] y) { y = Abs(x) }",
            21,
            Code.INVALID_MODEL,
            "declared as int32",
        ),
        (
            "(float[2] x) => (float[2] y) { y = Add(x) }",
            21,
            Code.INVALID_MODEL,
            "'y' (Add): input 1",
        ),
        (
            "(float[2] x) => (float[2] y) { y = Elu<alpha = 1>(x) }",
            21,
            Code.INVALID_MODEL,
            "'alpha'",
        ),
        (
            "(int8[2] x) => (float[2] y) <float s = {0}> { y = DequantizeLinear(x, s) }",
            21,
            Code.INVALID_MODEL,
            "scale 0 is not positive",
        ),
    ],
)
def test_refusals_name_the_cause(text, opset, code, cause):
    assert cause in refusal(parse(f"g {text}", opset), code)


def test_functions_that_never_end_or_explode():
    def chain(bodies):
        header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
        functions = [f"{header} F{i}(v) => (w) {{ {body} }}" for i, body in enumerate(bodies)]
        return parse("g (float x) => (float y) { y = local.F0(x) }" + "\n".join(functions))

    assert "calls itself" in refusal(chain(["w = local.F0(v)"]), Code.LIMIT_EXCEEDED)
    doubling = [f"u = local.F{i + 1}(v) w = local.F{i + 1}(u)" for i in range(30)]
    assert "nodes" in refusal(chain([*doubling, "w = Identity(v)"]), Code.LIMIT_EXCEEDED)


def test_an_index_out_of_range_is_an_error_of_the_run():
    model = load(parse("g (float[2, 3] x, int64[1, 2] i) => (float[1] y) { y = GatherND(x, i) }"))
    with pytest.raises(isobit.Error, match="index 3 is out of range"):
        model.run([normal(2, 3), np.array([[0, 3]])])


def test_a_wild_region_is_refused_rather_than_sampled():
    text = (
        "g (float[1, 1, 4, 4] x, float[1, 4] r) => (float[1, 1, 1, 1] y) { y = RoiAlign(x, r, i) }"
    )
    with pytest.raises(isobit.Error, match="past the limit of 1024"):
        load(parse(text, i=[0])).run([normal(1, 1, 4, 4), np.float32([[0, 0, 1e9, 2]])])


def test_foreign_files():
    assert "no ONNX" in refusal(onnx.numpy_helper.from_array(WEIGHTS).SerializeToString())
    assert "ONNX Runtime's own format" in refusal(b"\x14\0\0\0ORTM" + bytes(32))
    assert "not a TFLite or ONNX model" in refusal(b'{"weights": []}')


def varied():
    """A small model that reaches most of the reader."""
    return parse(
        """g (float[1, 2, 6, 6] x, bool c) => (float[?, ?] y) {
      q = QuantizeLinear(x, s, z)
      k = QLinearConv<pads = [1, 1, 1, 1], strides = [1, 2]>(q, s, z, w, s, z, s, z)
      d = DequantizeLinear(k, s, z)
      p = AveragePool<kernel_shape = [2, 2], ceil_mode = 1>(d)
      r = Resize<mode = "linear">(p, "", scales)
      t = local.Turn<order = [0, 2, 3, 1]>(r)
      y = If(c) <then_branch = a () => (float[?, ?] u) { u = Flatten<axis = 2>(t) },
                 else_branch = b () => (float[?, ?] v) { v = Einsum<equation = "abcd->bd">(t) }>
    }
    <domain: "local", opset_import: ["": 21]>
    Turn<order>(v) => (w) { w = Transpose<perm: ints = @order>(v) }""",
        s=np.float32(0.1),
        z=np.int8(1),
        w=np.ones((2, 2, 3, 3), np.int8),
        scales=np.float32([1, 1, 2, 2]),
    )


def test_a_truncated_file_says_so():
    model = dense()
    del model.opset_import[1:]
    content = model.SerializeToString()
    for size in range(1, len(content)):
        assert "cut short" in refusal(content[:size])


def test_a_damaged_file_runs_or_is_refused():
    content = varied().SerializeToString()
    inputs = [normal(1, 2, 6, 6), np.array(False)]
    isobit.load(content).run(inputs)
    generator = np.random.default_rng(0)
    ran = 0
    for place in range(len(content)):
        for flipped in (1, 2, 128, generator.integers(1, 256)):
            damaged = bytearray(content)
            damaged[place] ^= flipped
            with contextlib.suppress(isobit.Error):
                model = isobit.load(damaged, threads=1)
                model.run(inputs)
                ran += 1
    assert 0 < ran < 2 * len(content)
