import numpy as np
import pytest
from passthrough_model import encode_metadata

NAMES = ["cat", "crème brûlée", "hot dog, red hot"]
METADATA = encode_metadata(([0], [1]))


def arguments(cli, text, classes=3, **model_options):
    """A run whose top classes are all of them, in the order of their indices."""
    model = cli.model((1, classes), "float32", **model_options)
    line = ["run", model, cli.array(-np.arange(classes, dtype=np.float32)[None]), "-k", classes]
    if text is None:
        return line
    (cli.folder / "labels.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [*line, "--labels", "labels.txt"]


def labels(cli, *setup, **options):
    report = cli.json(*arguments(cli, *setup, **options))
    return [entry["label"] for entry in report["outputs"][0]["top"]]


@pytest.mark.parametrize(
    "form",
    [
        "{0}\n{1}\n{2}",
        "{0}\r\n{1}\r\n{2}\r\n",
        "{0}\r{1}\r{2}\r",
        "\ufeff{0}\n{1}\n{2}\n",
        "\n{0} \n\n\t{1}\n{2}\n\n\n",
        '{0}\n{1}\n"{2}"\n',
        "0 {0}\n1 {1}\n2 {2}\n",
        "  2:{2}\n  0: {0}\n  1:  {1}\n",
        '0,{0}\n1,{1}\n2,"{2}"\n',
        '"0","{0}"\n"1","{1}"\n,\n"2","{2}"\n',
        "1\t{0}\n2\t{1}\n3\t{2}\n",
        "background\n{0}\n{1}\n{2}\n",
        "0 __background__\n1 {0}\n2 {1}\n3 {2}\n",
    ],
)
def test_forms_of_a_label_file(cli, form):
    assert labels(cli, form.format(*NAMES)) == NAMES


@pytest.mark.parametrize(
    "names", [["0", "1", "2"], ["20 km/h", "30 km/h", "50 km/h"], ["1 cent", "2 cents", "5 cents"]]
)
def test_numbers_that_are_not_indices_stay(cli, names):
    assert labels(cli, "\n".join(names)) == names


@pytest.mark.parametrize("text", ["0 a\n2 c\n", "a\n\nc\n"])
def test_a_class_may_have_no_name(cli, text):
    assert labels(cli, text) == ["a", None, "c"]


def test_imagenet_with_and_without_background(cli):
    names = [f"n{index}" for index in range(1000)]
    padded = ["background", *names]
    assert labels(cli, "\n".join(padded), 1000) == names
    assert "skipped the first" in cli.text(*arguments(cli, "\n".join(padded), 1000))
    assert labels(cli, "\n".join(names), 1001) == padded


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\nb\n", "2 labels do not fit the model's 3 classes"),
        ("0 a\n1 b\n", "2 labels do not fit"),
        ("a\nb\nc\nd\n", "4 labels do not fit"),
        ("a\nb\nc\n".encode("utf-16"), "UTF-16"),
        ("", "empty"),
    ],
)
def test_refuses_labels_that_cannot_be_matched(cli, text, cause):
    assert cause in cli.error(*arguments(cli, text))


def test_labels_come_from_the_model_unless_given(cli):
    assert labels(cli, None, metadata=METADATA, labels="a\nb\nc") == ["a", "b", "c"]
    assert labels(cli, "x\ny\nz", metadata=METADATA, labels="a\nb\nc") == ["x", "y", "z"]


@pytest.mark.parametrize(("packed", "cause"), [(None, "zip archive"), ("a\nb", "do not fit")])
def test_a_model_runs_without_its_own_labels(cli, packed, cause):
    text = cli.text(*arguments(cli, None, metadata=METADATA, labels=packed))
    assert cause in text
    assert "class 2" in text


def test_labels_stay_text(cli):
    text = b'\x1b[2J\xc2\x9b{}\ncaf\xe9 noir\nsay "a\\b"\n'
    shown = cli.text(*arguments(cli, text))
    for expected in (r"\x1b[2J\x9b{}", r"caf\xe9 noir", r'say "a\b"'):
        assert f"  {expected}\n" in shown
    assert labels(cli, text) == ["\x1b[2J\x9b{}", "caf\ufffd noir", r'say "a\b"']
