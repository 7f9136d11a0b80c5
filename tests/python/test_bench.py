"""The benchmark's checks and bookkeeping. No test here depends on how long anything takes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.check import TOLERANCE, Checker, distance
from bench.compare import Result, Row, compare
from bench.ports import Port, Sizes
from bench.runtimes import OURS, PEERS, Contender, Session
from tflite_builder import FLOAT32, Builder

ROOT = Path(__file__).parents[2]


def open_refusing(job):
    raise ValueError("no such\nop")


def open_crashing(job):
    os._exit(1)


def open_constant(job):
    (output,) = OURS.open(job).outputs()
    return Session(list, lambda: [np.zeros_like(output)])


def test_only_a_right_output_is_timed():
    path = ROOT / "examples/demo/shapes.tflite"
    faulty = [
        Contender("Other", "", each) for each in (open_refusing, open_crashing, open_constant)
    ]
    peers = [PEERS[".tflite"][0], *faulty]
    row = compare("shapes", peers, Checker(path), threads=1, rounds=2, seconds=0.001)
    assert [(result.failure, len(result.rounds)) for result in row.results] == [
        ("", 2),
        ("", 2),
        ("refused", 0),
        ("refused", 0),
        ("wrong", 0),
    ]
    assert [result.reason for result in row.results[2:4]] == ["no such op", "crashed"]


def test_the_ratio_is_against_the_lowest_median():
    slow, fast, _, _, refusing = PEERS[".tflite"]
    results = [
        Result(OURS, [2, 2, 50]),
        Result(slow, [1, 9, 9]),
        Result(fast, [6, 5, 99]),
        Result(refusing, failure="refused"),
    ]
    assert Row("model", 1, results).ratio == 3


@pytest.mark.parametrize("wrong", [[0, 0, 0, 0], [250, 0, 5, 0], [0, np.nan, 5, 0], [0, 250, 5]])
def test_distance_tells_rounding_from_a_wrong_answer(wrong):
    expected = [np.uint8([0, 250, 5, 0])]
    assert distance([np.uint8([1, 235, 18, 0])], expected) < TOLERANCE
    assert distance([np.array(wrong)], expected) > TOLERANCE


@pytest.mark.parametrize(
    ("declared", "dtype", "shape"),
    [
        ((-1, 3, -1, -1), "float32", (1, 3, 32, 64)),
        ((1, -1, -1, 3), "uint8", (1, 32, 64, 3)),
        ((-1, 1, 224, 224), "float32", (1, 1, 224, 224)),
        ((-1, -1), "int64", (1, 7)),
        ((-1, -1), "float32", (1, 576)),
        ((2, -1, 128), "float32", (2, 1, 128)),
    ],
)
def test_open_sizes_follow_the_kind_of_input(declared, dtype, shape):
    content = Port("x", declared, dtype).content(Sizes(32, 64, 7), seed=0)
    assert (content.shape, content.dtype) == (shape, dtype)


def test_a_float_model_is_held_close(tmp_path):
    b = Builder()
    path = tmp_path / "float.tflite"
    path.write_bytes(b.finish(b.op("LOGISTIC", [b.input((1, 64), FLOAT32)])))
    checker = Checker(path)
    (output,) = OURS.open(checker.job).outputs()
    assert not checker.fault([output], must_equal_reference=False)
    assert "relative error" in checker.fault([output * 1.01], must_equal_reference=False)


def test_the_peers_telemetry_is_off(tmp_path):
    (tmp_path / "openvino_telemetry.py").touch()
    program = (
        "import os, bench.runtimes; print(os.environ['ORT_DISABLE_TELEMETRY']);"
        "import openvino_telemetry"
    )
    environment = {"PYTHONPATH": f"{ROOT}:{tmp_path}"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "1\n"
    assert "import of openvino_telemetry halted" in done.stderr
