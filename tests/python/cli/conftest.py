import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from passthrough_model import passthrough_model


class Command:
    """Runs `isobit` in a folder of the test's own."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def __call__(self, *arguments, **options):
        options.setdefault("stdout", subprocess.PIPE)
        line = [self.program, *map(str, arguments)]
        return subprocess.run(
            line, cwd=self.folder, stderr=subprocess.PIPE, encoding="utf-8", timeout=120, **options
        )

    def text(self, *arguments):
        result = self(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def error(self, *arguments, status=1, **options):
        result = self(*arguments, **options)
        assert result.returncode == status, result.stderr
        assert not result.stdout
        return result.stderr

    def model(self, shape, dtype="uint8", **options):
        """Writes a model that returns its input, and gives its path."""
        path = self.folder / "model.tflite"
        path.write_bytes(passthrough_model(shape, dtype, **options))
        return path

    def array(self, values, name="input.npy"):
        np.save(self.folder / name, values)
        return self.folder / name

    def output(self, *arguments):
        """The one output of `isobit run`."""
        self.text("run", *arguments, "--output", "output.npy")
        return np.load(self.folder / "output.npy")


@pytest.fixture
def cli(isobit_command, tmp_path):
    return Command(isobit_command, tmp_path)


@pytest.fixture
def demo():
    return Path(__file__).parents[3] / "examples/demo"
