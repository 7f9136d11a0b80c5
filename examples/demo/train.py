"""Trains the demo model, and writes shapes.tflite and star.jpg beside this script."""

import json
import subprocess
import tempfile
import zipfile
from pathlib import Path

import flatbuffers
import keras
import matplotlib
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from drawing import OUTLINES, draw
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

HERE = Path(__file__).resolve().parent
LABELS = list(OUTLINES)
SIZE = 48
MEAN = STD = 127.5
PICTURES, EPOCHS, BATCH = 19200, 8, 32

# Symbols from a font share no code with the training pictures, so they show what generalises.
SYMBOLS = {
    "circle": "○●◯⚪⚫❍",
    "cross": "+✚✕✖✛✜",
    "heart": "♡♥❤",
    "square": "□■◻◼◇◆",
    "star": "☆★✩✭✮✰",
    "triangle": "△▲▽▼▷◀",
}

Examples = tuple[NDArray[np.uint8], NDArray[np.int64]]


def drawn_examples(count: int, seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    classes = np.arange(count) % len(LABELS)
    return np.stack([draw(LABELS[index], SIZE, rng) for index in classes]), classes


def font_examples() -> Examples:
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 200)
    pictures, classes = [], []
    for label, symbols in SYMBOLS.items():
        for symbol in symbols:
            mask = Image.new("L", (400, 400))
            ImageDraw.Draw(mask).text((200, 200), symbol, 255, font, "mm")
            mask = mask.crop(mask.getbbox())
            mask = ImageOps.expand(mask, mask.width // 5).resize((SIZE, SIZE))
            for paper, ink in [("white", "black"), ("black", "white"), ("navy", "gold")]:
                pictures.append(np.asarray(ImageOps.colorize(mask, paper, ink)))
                classes.append(LABELS.index(label))
    return np.stack(pictures), np.array(classes)


def normalise(pictures: NDArray[np.uint8]) -> NDArray[np.float32]:
    return (pictures.astype(np.float32) - np.float32(MEAN)) / np.float32(STD)


def zero_mean(kernel: tf.Tensor) -> tf.Tensor:
    """Makes a filter blind to flat colour, which says nothing about the shape."""
    return kernel - tf.reduce_mean(kernel, (0, 1), keepdims=True)


def network() -> keras.Model:
    """Three strided convolutions, then two residual depthwise-separable blocks."""
    layers = keras.layers

    def normed(layer: keras.Layer, x: keras.KerasTensor) -> keras.KerasTensor:
        return layers.BatchNormalization(momentum=0.9)(layer(x))

    x = picture = keras.Input((SIZE, SIZE, 3), name="picture")
    edges = layers.Conv2D(24, 4, 2, use_bias=False, kernel_constraint=zero_mean)
    x = layers.ReLU()(normed(edges, x))
    for channels in (32, 48):
        x = layers.ReLU()(normed(layers.Conv2D(channels, 3, 2, "same", use_bias=False), x))
    for _ in range(2):
        y = layers.ReLU()(normed(layers.DepthwiseConv2D(3, 1, "same", use_bias=False), x))
        x = layers.ReLU()(x + normed(layers.Conv2D(48, 1, use_bias=False), y))
    x = layers.GlobalAveragePooling2D()(x)
    return keras.Model(picture, layers.Dense(len(LABELS), "softmax")(x))


def train(pictures: NDArray[np.uint8], classes: NDArray[np.int64]) -> keras.Model:
    model = network()
    rate = keras.optimizers.schedules.CosineDecay(0.01, EPOCHS * len(pictures) // BATCH)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(normalise(pictures), classes, BATCH, EPOCHS, verbose=2)
    return model


def quantise(model: keras.Model, calibration: NDArray[np.uint8]) -> schema.ModelT:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([x[None]] for x in normalise(calibration))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    converted = schema.ModelT.InitFromPackedBuf(converter.convert())
    graph = converted.subgraphs[0]
    graph.tensors[graph.inputs[0]].name = "picture"
    graph.tensors[graph.outputs[0]].name = "shape"
    return converted


def metadata() -> bytes:
    """The normalisation and the label file's name, encoded with the command's own schema."""
    unit = {"options_type": "Normalization", "options": {"mean": [MEAN], "std": [STD]}}
    labels = {"name": "labels.txt", "role": "AxisLabels"}
    graph = {"inputs": [{"process_units": [unit]}], "outputs": [{"associated_files": [labels]}]}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "metadata.json")
        source.write_text(json.dumps({"subgraphs": [graph]}))
        definition = HERE.parents[1] / "cli/tflite_metadata.fbs"
        subprocess.run(["flatc", "--binary", "-o", folder, definition, source], check=True)
        return source.with_suffix(".bin").read_bytes()


def save(model: schema.ModelT, path: Path) -> None:
    model.metadata.append(schema.MetadataT("TFLITE_METADATA", len(model.buffers)))
    model.buffers.append(schema.BufferT(np.frombuffer(metadata(), np.uint8)))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    with zipfile.ZipFile(path, "a") as archive:
        # A bare ZipInfo has a fixed date, which keeps the file reproducible.
        archive.writestr(zipfile.ZipInfo("labels.txt"), "\n".join(LABELS) + "\n")


def count_right(path: Path, pictures: NDArray[np.uint8], classes: NDArray[np.int64]) -> str:
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    stored = (normalise(pictures) / scale + zero_point).round().clip(-128, 127).astype(np.int8)
    right = 0
    for picture, expected in zip(stored, classes, strict=True):
        interpreter.set_tensor(source["index"], picture[None])
        interpreter.invoke()
        right += int(interpreter.get_tensor(result["index"]).argmax() == expected)
    return f"{right} of {len(classes)}"


def main() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.experimental.enable_op_determinism()
    keras.utils.set_random_seed(0)

    pictures, classes = drawn_examples(PICTURES, seed=1)
    path = HERE / "shapes.tflite"
    save(quantise(train(pictures, classes), pictures[:300]), path)
    Image.fromarray(draw("star", 256, np.random.default_rng(4))).save(HERE / "star.jpg")
    print("held-out drawings:", count_right(path, *drawn_examples(1200, seed=2)))
    print("font symbols:", count_right(path, *font_examples()))


if __name__ == "__main__":
    main()
