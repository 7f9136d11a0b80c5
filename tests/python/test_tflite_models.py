"""Whole real models agree with LiteRT, and with what their publishers expect."""

import wave

import numpy as np
import pytest
from PIL import Image

import isobit
from agreement import DYNAMIC_RANGE_ERROR
from bench.inputs import make_input
from real_models import DYNAMIC_RANGE_MODELS, EXACT_MODELS, FLOAT_MODELS, SSD, YAMNET
from tflite_builder import invoke, usual_litert

# As a share of the largest output: the error of a sum, compounded over some fifty layers.
FLOAT_MODEL_ERROR = 2e-5


def both(path, x):
    """Our outputs, and LiteRT's."""
    return isobit.load(path).run(x), invoke(usual_litert(path.read_bytes()), [x])


def photo(models, name, size):
    with Image.open(models / "images" / name) as image:
        return np.array(image.convert("RGB").resize((size, size), Image.Resampling.BILINEAR))[None]


def test_every_file_is_listed(models):
    listed = {*EXACT_MODELS, *FLOAT_MODELS, *DYNAMIC_RANGE_MODELS, SSD, YAMNET}
    assert {str(path.relative_to(models)) for path in models.glob("*/*.tflite")} <= listed


@pytest.mark.parametrize("name", FLOAT_MODELS + DYNAMIC_RANGE_MODELS)
def test_float_outputs(models, name):
    model = isobit.load(models / name)
    inputs = [make_input(x.shape, x.dtype) for x in model.inputs]
    litert = usual_litert((models / name).read_bytes())
    error = FLOAT_MODEL_ERROR if name in FLOAT_MODELS else DYNAMIC_RANGE_ERROR
    for ours, theirs in zip(model.run(inputs), invoke(litert, inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, 0, error * np.abs(theirs).max(), strict=True)


def test_keyword_spotter_gives_the_published_output(models):
    folder = models / "ds_cnn_int16x8"
    (ours,) = isobit.load(folder / "ds_cnn_quantized.tflite").run(np.load(folder / "input_0.npy"))
    published = np.load(folder / "output_0.npy")
    assert ours.argmax() == published.argmax()
    # A step of a logit is several steps of a probability, and LiteRT's softmax interpolates.
    np.testing.assert_allclose(ours, published, 0, 8, strict=True)


@pytest.mark.parametrize(("name", "label"), [("grace_hopper.bmp", "person"), ("cat.bmp", "cat")])
def test_detector_finds_what_litert_finds(models, name, label):
    ours, theirs = both(models / SSD, photo(models, name, 300))
    assert [each.shape for each in ours] == [each.shape for each in theirs]
    labels = (models / "labels/coco_labels.txt").read_text().splitlines()
    assert labels[int(ours[1][0, 0])].endswith(label)
    assert ours[1][0, 0] == theirs[1][0, 0]
    np.testing.assert_allclose(ours[0][0, 0], theirs[0][0, 0], 0, 0.02)
    np.testing.assert_allclose(ours[2][0, 0], theirs[2][0, 0], 0, 0.02)


def test_pose_is_where_litert_puts_it(models):
    path = models / "movenet/movenet_single_pose_lightning_ptq.tflite"
    (ours,), (theirs,) = both(path, photo(models, "grace_hopper.bmp", 192))
    seen = theirs[..., 2] > 0.4
    assert seen.sum() >= 3
    # One cell of its heat map.
    np.testing.assert_allclose(ours[seen][:, :2], theirs[seen][:, :2], 0, 1 / 48)


def test_audio_classifier_hears_speech(models):
    with wave.open(str(models / "audio/speech.wav")) as file:
        samples = np.frombuffer(file.readframes(15600), np.int16)
    (ours,), (theirs,) = both(models / YAMNET, samples.astype(np.float32) / 32768)
    assert ours.argmax() == theirs.argmax() == 0
    np.testing.assert_allclose(ours, theirs, 0, 0.05)


def test_digit_reader_agrees_with_litert(models):
    one = np.zeros((1, 28, 28), np.uint8)
    one[:, 4:24, 13:16] = 255
    (ours,), (theirs,) = both(models / "lstm_mnist_int8/keras_lstm_mnist_ptq.tflite", one)
    assert ours.argmax() == 1
    np.testing.assert_allclose(ours, theirs.astype(int), 0, 1)
