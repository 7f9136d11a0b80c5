import numpy as np
import pytest
from PIL import Image

from dynamic_models import COUNT_TO, NONZERO, ROW_SUMS, onnx_model, two_signatures


def write(cli, content):
    (cli.folder / "model.bin").write_bytes(content)
    return "model.bin"


def picture_model(cli, shape="n, 3, h, w", **metadata):
    graph = f"(float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}"
    return write(cli, onnx_model(graph, **metadata))


@pytest.fixture
def picture(cli):
    Image.new("RGB", (70, 30), (255, 51, 0)).save(cli.folder / "picture.png")
    return "picture.png"


def test_an_array_settles_open_sizes(cli):
    model, x = write(cli, ROW_SUMS), cli.array(np.ones((2, 5), np.float32))
    assert cli.output(model, x).tolist() == [5, 5]
    assert "float32[2,4]" in cli.error("run", model, x, "--shape", "x=2x4")
    assert "float32[3,?]" in cli.error("run", model, x, "--batch", 3)


@pytest.mark.parametrize(
    ("declared", "options", "shape"),
    [
        ("n, 3, h, w", [], (1, 3, 30, 70)),
        ("1, h, w, 1", [], (1, 30, 70, 1)),
        ("n, 3, 48, w", [], (1, 3, 48, 112)),
        ("n, c, h, w", ["--shape", "x=1x3x8x16"], (1, 3, 8, 16)),
    ],
)
def test_a_picture_settles_open_sizes(cli, picture, declared, options, shape):
    assert cli.output(picture_model(cli, declared), picture, *options).shape == shape


def test_a_size_that_the_model_cannot_take_is_rounded(cli, picture):
    graph = "(float[1, 3, h, w] x) => (float[1, c, a, b] y) { y = SpaceToDepth <blocksize=4> (x) }"
    report = cli.json("run", write(cli, onnx_model(graph)), picture)
    assert report["inputs"][0]["shape"] == [1, 3, 32, 64]
    assert "multiple of 32" in report["notes"][0]


@pytest.mark.parametrize(
    ("metadata", "pixel"),
    [
        ({}, [(1 - 0.485) / 0.229, (0.2 - 0.456) / 0.224, -0.406 / 0.225]),
        ({"author": "Ultralytics"}, [1, 0.2, 0]),
        ({"Image.NominalPixelRange": "Normalized_1_1"}, [1, -0.6, -1]),
        (
            {"Image.NominalPixelRange": "NominalRange_0_255", "Image.BitmapPixelFormat": "Bgr8"},
            [0, 51, 255],
        ),
    ],
)
def test_onnx_metadata_gives_the_normalisation(cli, picture, metadata, pixel):
    output = cli.output(picture_model(cli, **metadata), picture)
    np.testing.assert_allclose(output[0, :, 0, 0], pixel, rtol=1e-6)


@pytest.mark.parametrize(("scale", "zero", "std"), [(2 / 255, 0, [127.5]), (1, -128, [1])])
def test_the_range_of_the_first_quantisation_gives_it_too(cli, picture, scale, zero, std):
    graph = f"""(float[1, 3, 8, 8] x) => (int8[1, 3, 8, 8] y)
        <float s = {{{float(scale)}}}, int8 z = {{{zero}}}> {{ y = QuantizeLinear(x, s, z) }}"""
    assert cli.json("run", write(cli, onnx_model(graph)), picture)["inputs"][0]["std"] == std


@pytest.mark.parametrize("x", [[0, 1, 0, 1], [0, 0, 0, 0]])
def test_an_output_whose_shape_only_the_run_gives(cli, x):
    output = cli.output(write(cli, NONZERO), cli.array(np.float32(x)))
    np.testing.assert_array_equal(output, np.nonzero(x))


def test_batch_and_signature(cli):
    x = np.uint8([[1, 2], [3, 4], [5, 6]])
    np.testing.assert_array_equal(cli.output(cli.model((1, 2)), cli.array(x), "--batch", 3), x)
    model = write(cli, two_signatures())
    assert "magnitude" in cli.text("inspect", model)
    assert cli.output(model, "x=-3", "--signature", "magnitude").tolist() == [3, 3]


def test_a_number_is_never_changed_silently(cli):
    model = write(cli, COUNT_TO)
    assert cli.output(model, "limit=7") == 7
    assert "exactly" in cli.error("run", model, "limit=7.5")


@pytest.mark.parametrize("subcommand", ["run", "bench", "compare"])
def test_timeout(cli, subcommand):
    assert "deadline" in cli.error(subcommand, write(cli, COUNT_TO), "limit=-1", "--timeout", 0.01)


def test_a_model_with_open_sizes_says_how_to_give_them(cli):
    model = write(cli, ROW_SUMS)
    assert "--shape x=NxN" in cli.text("inspect", model)
    assert "--shape x=NxN" in cli.error("bench", model)
    report = cli.json("inspect", model)
    assert (report["is_compiled"], report["exact"], report["multiply_adds"]) == (False, None, None)
    assert cli.json("inspect", model, "--shape", "x=2x3")["outputs"][0]["shape"] == [2]
    assert cli.json("bench", model, "--shape", "x=2x3", "-n", 1)["layers"]


def test_a_model_whose_shapes_depend_on_data_can_be_timed(cli):
    model = write(cli, NONZERO)
    assert "depends on the data" in cli.text("inspect", model)
    assert "NonZero" in [layer["op"] for layer in cli.json("bench", model, "-n", 2)["layers"]]
