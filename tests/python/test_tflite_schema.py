"""Our copy of the TFLite wire format agrees with LiteRT's, as both compile to Python."""

import runpy
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from ai_edge_litert import schema_py_generated as litert

SCHEMA = Path(__file__).parents[2] / "src/import/tflite/schema.fbs"


@pytest.fixture(scope="module")
def definitions(tmp_path_factory):
    """The generated names of each of our tables, enums and unions."""
    folder = tmp_path_factory.mktemp("schema")
    subprocess.run(["flatc", "--python", "--no-warnings", "-o", folder, SCHEMA], check=True)
    return {path.stem: runpy.run_path(path) for path in folder.rglob("[A-Z]*.py")}


def wire_calls(function):
    """A field's writer tells the builder its type, slot and default; a vector's, its item size."""
    builder = Mock()
    function(builder, 1)
    return builder.method_calls


def test_fields(definitions):
    writers = {
        name: function
        for table, names in definitions.items()
        for name, function in names.items()
        if name.startswith((f"{table}Add", f"{table}Start")) and name != f"{table}Start"
    }
    assert "Conv2DOptionsAddDilationWFactor" in writers
    ours = {name: wire_calls(function) for name, function in writers.items()}
    assert ours == {name: wire_calls(getattr(litert, name)) for name in writers}


def test_enums_and_unions(definitions):
    ours = {
        (kind, name): value
        for kind, names in definitions.items()
        for name, value in vars(names[kind]).items()
        if isinstance(value, int) and not name.startswith("_")
    }
    assert {("BuiltinOperator", "CONV_2D"), ("BuiltinOptions", "Conv2DOptions")} <= ours.keys()
    assert ours == {(kind, name): getattr(getattr(litert, kind), name) for kind, name in ours}
