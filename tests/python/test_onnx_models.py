"""The real ONNX models against ONNX Runtime and their publishers' outputs.

The exact ones also have committed hashes, in test_real_hashes.py.
"""

import wave

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image, ImageDraw

import isobit
from onnx_builder import assert_close, session
from onnx_layers import assert_layers_within_a_step

MOBILENET = "mobilenet_v2_qdq_pair/mobilenet_v2_1.0_224_int8_per_tensor.onnx"
SHUFFLENET = "onnx_shufflenet_v2_int8/shufflenet-v2-12-int8.onnx"
# Of the largest output. Each runtime sums in its own order, over as many as a hundred layers.
TOLERANCE = 1e-4


def photo(models, width, height, name="grace_hopper.bmp"):
    """As [1, height, width, 3]."""
    return np.array(Image.open(models / "images" / name).convert("RGB").resize((width, height)))[
        None
    ]


def planes(pixels, mean=0, deviation=1):
    return ((pixels.astype(np.float32) - mean) / deviation).transpose(0, 3, 1, 2)


def tensor(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def profile(path):
    model = isobit.load(path)
    return model.profile([np.zeros(x.shape, x.dtype) for x in model.inputs])


@pytest.mark.parametrize(
    ("name", "data_set"),
    [
        *[("onnx_mnist_8/model.onnx", number) for number in range(3)],
        ("onnx_super_resolution_10/model.onnx", 0),
    ],
)
def test_published_outputs(models, name, data_set):
    folder = (models / name).parent / f"test_data_set_{data_set}"
    x = tensor(folder / "input_0.pb")
    model = isobit.load(models / name)
    ours = model.run(x)
    assert_close(ours, [tensor(folder / "output_0.pb")], TOLERANCE)
    assert_close(ours, session(models / name).run(None, {model.inputs[0].name: x}), TOLERANCE)


def test_shufflenet_published_output(models):
    folder = (models / SHUFFLENET).parent / "test_data_set_0"
    x, published = tensor(folder / "input_0.pb"), tensor(folder / "output_0.pb")
    (ours,) = isobit.load(models / SHUFFLENET).run(x)
    np.testing.assert_array_equal(ours, session(models / SHUFFLENET).run(None, {"input": x})[0])
    # ONNX Runtime is itself up to 24 steps from the published logits, so only the answer can agree.
    assert np.argsort(-ours[0])[:2].tolist() == np.argsort(-published[0])[:2].tolist()


def test_ultraface_finds_the_face(models):
    path = models / "ultraface/version-RFB-320.onnx"
    x = planes(photo(models, 320, 240), 127, 128)
    scores, boxes = isobit.load(path).run(x)
    assert_close([scores, boxes], session(path).run(None, {"input": x}), TOLERANCE)
    assert scores[0, :, 1].max() > 0.99


def test_yolox_finds_the_person(models):
    path = models / "yolox_nano/yolox_nano.onnx"
    x = planes(photo(models, 416, 416))
    (rows,) = isobit.load(path).run(x)
    assert_close([rows], session(path).run(None, {"images": x}), TOLERANCE)
    assert (rows[0, :, 4:5] * rows[0, :, 5:]).max(axis=0).argmax() == 0


def test_text_detection_at_several_sizes(models):
    path = models / "ppocr/text_detection_en_ppocrv3_2023may.onnx"
    model, peer = isobit.load(path), session(path)
    for size in [(320, 96), (160, 256), (640, 480), (320, 96)]:
        page = Image.new("RGB", size, "white")
        ImageDraw.Draw(page).text((12, 30), "Same bytes", "black", font_size=24)
        x = planes(np.array(page)[None], 128, 64)
        (found,) = model.run(x)
        # At the edges of letters, ONNX Runtime is itself 3e-4 from sums taken in float64.
        assert_close([found], peer.run(None, {"x": x}), 1e-3)
        assert found[36:54].max() > 0.9
        assert found[70:].max() < 0.1
    assert model.compilations == 3


@pytest.mark.parametrize(("rate", "chunk", "context"), [(16000, 512, 64), (8000, 256, 32)])
def test_voice_activity_streamed_with_its_state(models, rate, chunk, context):
    path = models / "silero_vad/silero_vad.onnx"
    with wave.open(str(models / "audio/speech.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
        samples = np.pad(samples[:: file.getframerate() // rate], (rate // 2, 0))
    model, peer = isobit.load(path), session(path)

    def stream(run):
        state, probabilities = np.zeros((2, 1, 128), np.float32), []
        for end in range(context + chunk, len(samples), chunk):
            window = samples[None, end - chunk - context : end]
            speech, state = run({"input": window, "state": state, "sr": np.array(rate)})
            probabilities.append(speech.item())
        return np.float32(probabilities), state

    ours = stream(model.run)
    assert_close(ours, stream(lambda feed: peer.run(None, feed)), TOLERANCE)
    assert ours[0][:10].max() < 0.1
    assert ours[0].max() > 0.9
    # The branch for the other rate may not fit the chunk, and the choice is then a stage.
    assert model.compilations <= 2


@pytest.mark.parametrize("name", [MOBILENET, SHUFFLENET])
def test_quantised_layers_are_within_a_step(models, name):
    pixels = photo(models, 224, 224)
    feed = {
        isobit.load(models / name).inputs[0].name: pixels
        if name == MOBILENET
        else planes(pixels, 114, 58)
    }
    assert assert_layers_within_a_step(onnx.load(models / name), feed) >= 100


@pytest.mark.parametrize("name", ["grace_hopper.bmp", "parrot.jpg", "cat.bmp"])
def test_mobilenet_gives_the_bytes_of_its_tflite_twin(models, name):
    pixels = photo(models, 224, 224, name)
    model = isobit.load(models / MOBILENET)
    (ours,) = model.run(pixels)
    twin = isobit.load((models / MOBILENET).with_suffix(".tflite"))
    np.testing.assert_array_equal(ours, twin.run(pixels)[0], strict=True)
    (theirs,) = session(models / MOBILENET).run(None, {model.inputs[0].name: pixels})
    assert ours.argmax() == theirs.argmax()
    assert (model.inputs[0].scale, model.inputs[0].zero_point) == (twin.inputs[0].scale, 127)


def test_mobilenet_runs_the_kernels_of_its_tflite_twin(models):
    ours, twin = (profile((models / MOBILENET).with_suffix(end)) for end in (".onnx", ".tflite"))
    assert [line.kernel for line in ours] == [line.kernel for line in twin]


def test_shufflenet_stays_in_integers_and_channels_last(models):
    first, _, *middle, last = profile(models / SHUFFLENET)
    assert (first.op, last.op) == ("QuantizeLinear", "DequantizeLinear")
    for line in middle:
        dtype, shape = line.output.rstrip("]").split("[")
        height, width = shape.split(",")[1:3] if shape.count(",") > 1 else (1, 1)
        assert dtype in ("int8", "uint8")
        assert height == width, line.output
