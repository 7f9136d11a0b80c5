"""The package shares a process with libraries that carry their own protobuf and threads."""

import importlib.util
import os
import subprocess
import sys

import pytest

from dynamic_models import ROW_SUMS

USES = {
    "isobit": "assert isobit.load(path, threads=2).run(x)[0].tolist() == [3, 3]",
    "onnx": "onnx.checker.check_model(path, full_check=True)",
    "onnxruntime": "assert onnxruntime.InferenceSession(path).run(None, {'x': x})[0][0] == 3",
    "torch": "assert isobit.load(path).run(torch.from_numpy(x) * 2)[0].tolist() == [6, 6]",
}


@pytest.mark.parametrize("isobit_first", [True, False])
@pytest.mark.parametrize(
    "others", [["onnx", "onnxruntime"], ["torch", "onnxruntime", "onnx"]], ids="+".join
)
def test_either_order_of_imports(tmp_path, others, isobit_first):
    if "torch" in others and not importlib.util.find_spec("torch"):
        pytest.skip("torch is not installed")
    path = tmp_path / "model.onnx"
    path.write_bytes(ROW_SUMS)
    order = ["isobit", *others] if isobit_first else [*others, "isobit"]
    lines = [
        *(f"import {name}" for name in order),
        "import sys, numpy; path, x = sys.argv[1], numpy.ones((2, 3), 'float32')",
        *(USES[name] for name in order * 2),
    ]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", "\n".join(lines), path], env=environment, check=True)
