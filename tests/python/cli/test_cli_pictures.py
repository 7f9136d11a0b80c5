import struct
import zlib

import numpy as np
import pytest
from passthrough_model import encode_metadata
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)
SHAPE = (1, *PIXELS.shape)
TORCHVISION = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "picture.png")
    return tmp_path / "picture.png"


def assert_seen_as(cli, path, expected, steps):
    expected = np.asarray(expected)
    seen = cli.output(cli.model((1, *expected.shape)), path)[0]
    np.testing.assert_allclose(seen.astype(int), expected, rtol=0, atol=steps)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("a.png", "L", {}),
        ("a.png", "P", {}),
        ("a.png", "1", {}),
        ("a.bmp", "RGB", {}),
        ("a.bmp", "P", {}),
        ("a.bmp", "RGBA", {}),
        ("a.jpg", "RGB", {}),
        ("a.jpg", "L", {}),
        ("a.jpg", "CMYK", {}),
        ("a.jpg", "RGB", {"progressive": True}),
        ("été à la plage=1.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_decodes_as_pillow_does(cli, tmp_path, name, mode, options):
    Image.fromarray(PIXELS).convert(mode).save(tmp_path / name, **options)
    with Image.open(tmp_path / name) as saved:
        assert_seen_as(cli, name, saved.convert("RGB"), steps=int(saved.format == "JPEG"))


def test_bmp_stored_from_the_top(cli, tmp_path):
    path = tmp_path / "a.bmp"
    Image.fromarray(PIXELS).save(path)
    data = path.read_bytes()
    path.write_bytes(data[:22] + struct.pack("<i", -len(PIXELS)) + data[26:])
    assert_seen_as(cli, path, PIXELS[::-1], steps=0)


def test_sixteen_bits_are_scaled(cli, tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert_seen_as(cli, "a.png", PIXELS[..., :1], steps=0)


def test_transparency_is_laid_on_white(cli, tmp_path):
    alpha = PIXELS[::-1, :, :1]
    Image.fromarray(np.dstack([PIXELS, alpha])).save(tmp_path / "a.png")
    assert_seen_as(cli, "a.png", 255 - (255 - PIXELS) * (alpha / 255), steps=0.5)
    assert "laid on white" in cli.text("run", cli.model(SHAPE), "a.png")


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(cli, tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as saved:
        assert_seen_as(cli, name, ImageOps.exif_transpose(saved), steps=1)


@pytest.mark.parametrize("size", [(5, 7), (1, 1), (50, 37), (7, 40)])
def test_resizes_with_antialiasing(cli, picture, size):
    # Pillow rounds between its two passes, which is worth one step.
    expected = Image.fromarray(PIXELS).resize(size, Image.Resampling.BILINEAR)
    assert_seen_as(cli, picture, expected, steps=1)


def test_grey_input(cli, picture):
    assert_seen_as(cli, picture, PIXELS @ [[0.299], [0.587], [0.114]], steps=0.501)


def test_channels_first_and_bgr(cli, picture):
    seen = cli.output(cli.model((1, 3, 16, 24)), picture, "--bgr")
    np.testing.assert_array_equal(seen[0], PIXELS[..., ::-1].transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("dtype", "quantization", "mean", "std"),
    [
        ("uint8", (), 0, 1),
        ("uint8", (1 / 128, 128), 128, 128),
        ("uint8", (1 / 127.5, 127), 127, 127.5),
        ("int8", (1 / 255, -128), 0, 255),
        ("int8", (1, -128), 0, 1),
    ],
)
def test_pixels_fill_an_8_bit_input(cli, picture, dtype, quantization, mean, std):
    model = cli.model(SHAPE, dtype, quantization=quantization)
    expected = PIXELS.astype(int) + np.iinfo(dtype).min
    np.testing.assert_array_equal(cli.output(model, picture)[0], expected)
    assert f"assumed RGB with --mean {mean} --std {std}\n" in cli.text("run", model, picture)


def test_recognises_a_range_calibrated_for_torchvision(cli, picture):
    model = cli.model(SHAPE, "int8", quantization=(0.018658, -14))
    real = (cli.output(model, picture)[0] + 14.0) * 0.018658
    np.testing.assert_allclose(real, TORCHVISION, atol=0.018658 * 0.51)


def test_float_input_follows_its_layout(cli, picture):
    last = cli.output(cli.model(SHAPE, "float32"), picture)
    np.testing.assert_allclose(last[0], PIXELS / 127.5 - 1, atol=1e-6)
    first = cli.output(cli.model((1, 3, 16, 24), "float32"), picture)
    np.testing.assert_allclose(first[0], TORCHVISION.transpose(2, 0, 1), atol=1e-6)


def test_metadata_gives_the_normalisation_and_options_override_it(cli, picture):
    model = cli.model(SHAPE, "float32", metadata=encode_metadata(([1, 2, 3], [4])))
    np.testing.assert_array_equal(cli.output(model, picture)[0], (PIXELS - [1, 2, 3]) / 4)
    assert cli.json("run", model, picture)["notes"] == []
    seen = cli.output("--mean", "-8", "--std", "2,4,8", model, picture)
    np.testing.assert_array_equal(seen[0], (PIXELS + 8.0) / [2, 4, 8])


def test_plain_uint8_input_takes_pixels_despite_metadata(cli, picture):
    model = cli.model(SHAPE, metadata=encode_metadata(([127.5], [127.5])))
    np.testing.assert_array_equal(cli.output(model, picture)[0], PIXELS)


def test_damaged_metadata_is_reported(cli, picture):
    model = cli.model(SHAPE, "float32", metadata=encode_metadata(([0], [1]))[:40])
    assert "metadata is damaged" in cli.text("run", model, picture)


def test_warns_of_a_normalisation_that_clips(cli, picture):
    model = cli.model(SHAPE, "int8", quantization=(1 / 255, -128))
    assert "clipped" in cli.text("run", model, picture, "--mean", 0.5, "--std", 0.5)
    assert "clipped" not in cli.text("run", model, picture, "--mean", 0, "--std", 255)


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--std=0", "positive"), ("--mean=nan", "finite"), ("--mean=1,2", "not 2")],
)
def test_refuses_a_bad_normalisation(cli, picture, option, cause):
    assert cause in cli.error("run", cli.model(SHAPE), picture, option)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp"])
def test_refuses_a_truncated_picture(cli, tmp_path, name):
    path = tmp_path / name
    Image.fromarray(PIXELS).save(path)
    path.write_bytes(path.read_bytes()[:-60])
    message = cli.error("run", cli.model(SHAPE), name)
    assert name in message
    assert "file is truncated" in message


def test_stray_bytes_in_a_jpeg_only_draw_a_note(cli, tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(PIXELS).save(path)
    clean = cli.output(cli.model(SHAPE), path)
    path.write_bytes(path.read_bytes().replace(b"\xff\xda", b"\0\0\xff\xda", 1))
    np.testing.assert_array_equal(cli.output(cli.model(SHAPE), path), clean)
    assert "extraneous bytes" in cli.text("run", cli.model(SHAPE), path)


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WebP"])
def test_names_other_formats(cli, tmp_path, kind):
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg", kind)
    assert f"a {kind} picture" in cli.error("run", cli.model(SHAPE), "a.jpg")


def test_refuses_too_many_pixels(cli, picture):
    data = picture.read_bytes()
    header = b"IHDR" + struct.pack(">II", 15000, 15000) + data[24:29]
    picture.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "limit of 128 million" in cli.error("run", cli.model(SHAPE), picture)


def test_refuses_a_picture_for_another_kind_of_input(cli, picture):
    assert "uint8[1,640], which is not one picture" in cli.error(
        "run", cli.model((1, 640)), picture
    )
