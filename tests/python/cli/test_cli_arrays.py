import os
import resource
import signal

import numpy as np
import pytest

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "int64", "float32"])
@pytest.mark.parametrize("shape", [(24,), (2, 3, 4)])
def test_round_trip(cli, dtype, shape):
    values = VALUES.astype(dtype).reshape(shape)
    result = cli.output(cli.model(shape, dtype), cli.array(values))
    np.testing.assert_array_equal(result, values, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("dtype", "order"), [("<f4", "F"), (">f4", "C"), (">f4", "F")])
def test_memory_and_byte_orders(cli, tmp_path, version, dtype, order):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(file, VALUES.astype(dtype, order), version)
    np.testing.assert_array_equal(cli.output(cli.model((2, 3, 4), "float32"), "a.npy"), VALUES)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (VALUES.reshape(4, 3, 2), "wrong shape: the array is float32[4,3,2], but input 'x' is"),
        (VALUES[:0], "wrong shape: the array is float32[0,3,4]"),
        (np.float32(1), "wrong shape: the array is float32[]"),
        (VALUES.astype(np.int32), "wrong type: the array is int32[2,3,4]"),
        (VALUES.astype(np.float64), "float64[2,3,4], but input 'x' is float32[2,3,4]; pass --quan"),
        (VALUES.astype(np.complex64), "holds '<c8'"),
        (VALUES.astype(object), "holds '|O'"),
        (np.zeros(3, "i4,f4"), "holds records"),
    ],
)
def test_refuses_a_wrong_array(cli, values, cause):
    assert cause in cli.error("run", cli.model((2, 3, 4), "float32"), cli.array(values))


@pytest.mark.parametrize("length", [7, 40, -1])
def test_refuses_a_truncated_array(cli, length):
    path = cli.array(VALUES)
    path.write_bytes(path.read_bytes()[:length])
    assert "file is truncated" in cli.error("run", cli.model((2, 3, 4), "float32"), path)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_quantizes_only_on_request(cli, dtype):
    model = cli.model((4,), "int8", quantization=(0.5, 3))
    path = cli.array(np.array([-1, 2.1, 1000, np.nan], dtype))
    assert "--quantize" in cli.error("run", model, path)
    assert cli.output(model, path, "--quantize").tolist() == [1, 7, 127, 3]


def test_picture_options_are_not_silently_ignored(cli):
    model = cli.model((2, 3, 4), "float32")
    assert "apply to pictures" in cli.error("run", model, cli.array(VALUES), "--mean", 1)


@pytest.fixture
def two_inputs(cli):
    cli.array(np.uint8([1, 2]), "1.npy")
    cli.array(np.uint8([3, 4]), "2.npy")
    return cli.model((2,), names=("a", "b:0"))


@pytest.mark.parametrize(
    "files", [("1.npy", "2.npy"), ("b:0=2.npy", "a=1.npy"), ("2.npy", "a=1.npy")]
)
def test_several_inputs_and_outputs(cli, tmp_path, two_inputs, files):
    outputs = cli.json("run", two_inputs, *files, "-o", "out.npy")["outputs"]
    assert [output["file"] for output in outputs] == ["out.0.npy", "out.1.npy"]
    assert [np.load(tmp_path / output["file"]).tolist() for output in outputs] == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["1.npy"], "each of its inputs ('a', 'b:0'), but got 1"),
        (["a=1.npy", "a=2.npy"], "'a' is given twice"),
        (["a=1.npy", "c=2.npy"], "no input 'c'; it has 'a', 'b:0'"),
        (["1.npy", "3.npy"], "3.npy: cannot open it: No such file"),
        (["1.npy", "."], "Is a directory"),
    ],
)
def test_refuses_wrong_input_files(cli, two_inputs, files, cause):
    assert cause in cli.error("run", two_inputs, *files)


@pytest.mark.parametrize(
    "target", ["input.npy", "./input.npy", "link.npy", "model.tflite", "l.txt"]
)
def test_never_overwrites_what_it_reads(cli, tmp_path, target):
    model, source = cli.model((2,)), cli.array(np.uint8([1, 2]))
    (tmp_path / "link.npy").symlink_to(source)
    (tmp_path / "l.txt").write_text("a\nb\n")
    assert "would overwrite" in cli.error("run", model, source, "-l", "l.txt", "-o", target)


def test_a_failed_write_leaves_the_earlier_file(cli, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))

    model, source = cli.model((2, 3, 4), "float32"), cli.array(VALUES)
    (tmp_path / "out.npy").write_text("earlier")
    before = set(tmp_path.iterdir())
    message = cli.error("run", model, source, "-o", "out.npy", preexec_fn=limit_file_size)
    assert "out.npy: cannot write it: File too large" in message
    assert (tmp_path / "out.npy").read_text() == "earlier"
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("target", "cause"), [(".", "is a folder"), ("no/a.npy", "No such file"), ("pipe", "regular")]
)
def test_refuses_an_unusable_output(cli, tmp_path, target, cause):
    os.mkfifo(tmp_path / "pipe")
    assert cause in cli.error("run", cli.model((2,)), cli.array(np.uint8([1, 2])), "-o", target)


def test_describes_an_output_that_is_not_scores(cli):
    arguments = "run", cli.model((2, 2), "float32"), cli.array(np.float32([[1, np.nan], [2, 6]]))
    assert "min 1, max 6, mean 3\n  1 of 4 values are NaN" in cli.text(*arguments)
    assert cli.json(*arguments)["outputs"][0]["top"] == []


def test_top_classes_are_real_values_in_order(cli):
    model = cli.model((1, 4), "int8", quantization=(0.25, -2))
    top = cli.json("run", model, cli.array(np.int8([[0, 6, -9, 6]])), "-k", 3)["outputs"][0]["top"]
    assert [(entry["index"], entry["score"]) for entry in top] == [(1, 2), (3, 2), (0, 0.5)]
