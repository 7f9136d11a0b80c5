import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tflite_builder import FLOAT32, Builder, Type

DIFFERENT = 3
INT8 = Type("int8", 0.5)
X = np.float32([[1, 2, 3, 4]])


def additions(cli, name, addends, type_=INT8, prefix="add"):
    """Writes a model that adds each of the real numbers in turn."""
    b = Builder()
    y = b.input(X.shape, type_, "x")
    for index, addend in enumerate(addends):
        constant = b.constant(np.full(X.shape, addend) / (type_.scale or 1), type_)
        y = b.op("ADD", [y, constant], options=schema.AddOptionsT(), name=f"{prefix}{index}")
    (cli.folder / name).write_bytes(b.finish(y))
    return name


def compare(cli, *arguments, status):
    result = cli("compare", *arguments, "--json")
    assert (result.returncode, result.stderr) == (status, "")
    return json.loads(result.stdout)


def test_devices_agree_on_an_exact_model(cli, demo):
    report = compare(cli, demo / "shapes.tflite", demo / "star.jpg", status=0)
    assert (report["expected"]["device"], report["actual"]["device"]) == ("reference", "cpu")
    assert (report["equal"], report["first_difference"]) == (True, None)
    assert (len(report["layers"]), report["unpaired_layers"]) == (12, 0)
    assert " equals " in cli.text("compare", demo / "shapes.tflite")


@pytest.mark.parametrize(("prefix", "paired_by"), [("add", "name"), ("other", "order")])
def test_finds_where_twins_part(cli, prefix, paired_by):
    twins = (
        additions(cli, "float.tflite", [1, 2, 3], FLOAT32),
        additions(cli, "int8.tflite", [1, [2, 2, 2, 3.5], 3], prefix=prefix),
    )
    report = compare(cli, *twins, cli.array(X), status=DIFFERENT)
    assert [layer["equal"] for layer in report["layers"]] == [True, False, False]
    first = report["first_difference"]
    assert (first["name"], first["expected_name"]) == (f"{prefix}1", "add1")
    assert (first["paired_by"], first["differing"], first["largest_step"]) == (paired_by, 1, 3)
    assert first["snr_db"] == pytest.approx(10 * np.log10(np.sum((X + 3) ** 2) / 1.5**2))
    assert f"first difference  {prefix}1\n" in cli("compare", *twins, "input.npy").stdout

    snr = report["outputs"][0]["snr_db"]
    compare(cli, *twins, "input.npy", "--min-snr", snr - 0.1, status=0)
    compare(cli, *twins, "input.npy", "--min-snr", snr + 0.1, status=DIFFERENT)


def test_nan_on_one_side_never_passes(cli):
    sound = additions(cli, "sound.tflite", [1], FLOAT32)
    broken = additions(cli, "broken.tflite", [[1, 1, 1, np.nan]], FLOAT32)
    compare(cli, sound, broken, "--min-snr", 0, status=DIFFERENT)
    compare(cli, broken, broken, status=0)


def test_refuses_models_that_are_not_twins(cli, demo):
    assert "not twins" in cli.error("compare", demo / "shapes.tflite", additions(cli, "a", [1]))


@pytest.mark.parametrize(
    ("original", "twin", "layers"),
    [
        ("mlperf_resnet/pretrainedResnet", "mlperf_resnet/pretrainedResnet_quant", 15),
        ("mlperf_vww/vww_96_float", "mlperf_vww/vww_96_int8", 30),
        (
            "mobilenet_v1_025_128_keras/mbnet128_0.25_f",
            "mobilenet_v1_025_128_keras/mbnet128_0.25_q",
            30,
        ),
    ],
)
def test_real_twins_pair_every_layer(cli, models, original, twin, layers):
    files = models / f"{original}.tflite", models / f"{twin}.tflite", models / "images/parrot.jpg"
    report = compare(cli, *files, status=DIFFERENT)
    assert (len(report["layers"]), report["unpaired_layers"]) == (layers, 0)
    # Layers that are wrongly paired have about 0 dB.
    assert report["lowest_snr"]["snr_db"] > 10
