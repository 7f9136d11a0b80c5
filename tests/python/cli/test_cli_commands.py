import re

import numpy as np
import pytest
from PIL import Image, ImageDraw

SUBCOMMANDS = ["run", "inspect", "bench", "compare", "devices"]


def best_label(report):
    return report["outputs"][0]["top"][0]["label"]


def test_version(cli):
    assert re.fullmatch(r"isobit \d+\.\d+\.\d+\n", cli.text("--version"))


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_help(cli, subcommand):
    assert subcommand in cli.text("--help")
    assert "--json" in cli.text(subcommand, "--help")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage"),
        ("rnu", "rnu"),
        ("run", "model is required"),
        ("run m x --top 0", "--top"),
        ("bench m --threads -1", "--threads"),
        ("bench m --seconds inf", "--seconds"),
        ("bench m --shape 1x3", "NAME=1x3x640x640"),
        ("bench m --shape x=1x", "NAME=1x3x640x640"),
        ("bench m --shape x=1x-3", "NAME=1x3x640x640"),
        ("bench m --shape x=1 --shape x=2", "second time"),
        ("bench m --batch 0", "--batch"),
        ("run m --timeout -1", "--timeout"),
        ("bench m --runs 3 --seconds 1", "excludes"),
    ],
)
def test_usage_errors(cli, line, cause):
    assert cause in cli.error(*line.split(), status=2)


def test_devices(cli):
    names = [device["name"] for device in cli.json("devices")["devices"]]
    assert {"cpu", "reference"} <= set(names)
    assert [line.split()[0] for line in cli.text("devices").splitlines()] == names


def test_unknown_device(cli):
    assert "abacus" in cli.error("inspect", cli.model((2,)), "--device", "abacus")


@pytest.mark.parametrize("subcommand", ["run", "inspect", "bench", "compare"])
def test_refuses_a_bad_model(cli, tmp_path, demo, subcommand):
    (tmp_path / "cut.tflite").write_bytes((demo / "shapes.tflite").read_bytes()[:9000])
    assert re.search("cut.tflite.*truncated", cli.error(subcommand, "cut.tflite"))
    assert re.search("star.jpg.*(JPEG|not a)", cli.error(subcommand, demo / "star.jpg"))
    assert re.search("absent.tflite.*No such file", cli.error(subcommand, "absent.tflite"))


def test_lists_all_unsupported_ops(cli):
    ops = ["LSH_PROJECTION", "RANDOM_UNIFORM", "SKIP_GRAM"]
    message = cli.error("inspect", cli.model((2,), "float32", names="abc", ops=ops))
    assert all(op in message for op in ops)


def test_names_stay_text(cli):
    model = cli.model((2,), names=["a\x1b[31m"])
    good, bad = cli.array(np.uint8([1, 2])), cli.array(np.uint8([1]), "bad.npy")
    for text in (
        cli.text("inspect", model),
        cli.text("run", model, good),
        cli.error("run", model, bad),
    ):
        assert r"a\x1b[31m" in text
        assert "\x1b" not in text
    assert cli.json("inspect", model)["inputs"][0]["name"] == "a\x1b[31m"


def test_inspect(cli, demo):
    report = cli.json("inspect", demo / "shapes.tflite")
    (source,), (result,) = report["inputs"], report["outputs"]
    assert (source["name"], source["dtype"], source["shape"]) == ("picture", "int8", [1, 48, 48, 3])
    assert (result["scale"], result["zero_point"]) == (1 / 256, -128)
    assert (report["ops"]["CONV_2D"], report["ops"]["ADD"]) == (5, 2)
    assert len(report["nodes"]) == sum(report["ops"].values())
    strided = 23 * 23 * 24 * 4 * 4 * 3 + 12 * 12 * 32 * 9 * 24 + 6 * 6 * 48 * 9 * 32
    assert report["multiply_adds"] == strided + 2 * 6 * 6 * 48 * (9 + 48) + 48 * 6
    assert report["exact"]
    text = cli.text("inspect", demo / "shapes.tflite")
    for expected in "int8[1,48,48,3]", "5  CONV_2D", "2.3 MMAC", "yes: the same bytes":
        assert expected in text


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_bench(cli, demo, device):
    line = "bench", demo / "shapes.tflite", "--runs", 7, "--threads", 1, "--device", device
    report = cli.json(*line)
    assert (report["runs"], report["threads"], report["device"]) == (7, 1, device)
    latency = [report["latency_ms"][name] for name in ("min", "p50", "p90", "p99", "max")]
    assert latency == sorted(latency)
    assert report["gmacs"] == pytest.approx(report["multiply_adds"] / latency[1] / 1e6)
    assert sum(layer["multiply_adds"] for layer in report["layers"]) == report["multiply_adds"]
    text = cli.text(*line)
    assert all(layer["kernel"] and layer["kernel"] in text for layer in report["layers"])


def test_bench_for_a_time_has_a_least_count(cli, demo):
    assert cli.json("bench", demo / "shapes.tflite", "--seconds", 0)["runs"] == 5


def test_demo_needs_no_options(cli, demo):
    text = cli.text("run", demo / "shapes.tflite", demo / "star.jpg")
    assert re.match(r"shape  int8\[1,6\]\n  0\.9\d\d  star\n", text)
    assert re.search(r"\nRan in [\d.]+ ms on cpu, \d+ threads?\n$", text)


@pytest.mark.parametrize(("label", "sides"), [("triangle", 3), ("square", 4), ("circle", 50)])
def test_demo_knows_a_drawing_of_ones_own(cli, tmp_path, demo, label, sides):
    drawing = Image.new("RGBA", (640, 560))
    ImageDraw.Draw(drawing).regular_polygon((320, 280, 210), sides, 10, outline="black", width=12)
    drawing.save(tmp_path / "drawing.png")
    assert best_label(cli.json("run", demo / "shapes.tflite", "drawing.png")) == label


@pytest.mark.parametrize(
    ("picture", "label"), [("parrot.jpg", "macaw"), ("hot_dog.jpg", "hot dog")]
)
@pytest.mark.parametrize(
    ("model", "has_metadata"),
    [
        ("mobilenet_v2_int8/tf2_mobilenet_v2_1.0_224_ptq.tflite", True),
        ("mobilenet_v2_uint8/mobilenet_v2_1.0_224_quant.tflite", True),
        ("mobilenet_v2_qdq_pair/mobilenet_v2_1.0_224_int8_per_tensor.tflite", False),
        ("mobilenet_v3_small/v3-small_224_1.0_uint8.tflite", False),
    ],
)
def test_real_classifiers(cli, models, model, has_metadata, picture, label):
    labels = [] if has_metadata else ["--labels", models / "labels/imagenet_labels_1001.txt"]
    report = cli.json("run", models / model, models / "images" / picture, *labels)
    assert label in best_label(report)
    assert bool(report["notes"]) != has_metadata
