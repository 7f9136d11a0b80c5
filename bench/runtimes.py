"""Opens a model in each runtime, at that runtime's best settings.

Each function imports its runtime itself, so that a worker process holds only one. The peers get
their inputs once and leave their outputs in place; Isobit is timed through the ordinary
`model.run`, which takes the inputs and makes new outputs on every call.
"""

import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bench.inputs import Array, make_input

# Both peers report their use to their makers unless stopped before they are imported. A module
# entry of None makes the import fail, and OpenVINO then uses a stub that does nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ISOBIT = "Isobit"
PACKAGES = {"LiteRT": "ai-edge-litert", "OpenVINO": "openvino", "ONNX Runtime": "onnxruntime"}
OPEN_DIMENSION = 256


@dataclass(frozen=True)
class Job:
    path: Path
    threads: int = 1
    seed: int = 0

    def input(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        return make_input(shape, dtype, self.seed)


@dataclass(frozen=True)
class Work:
    """What Isobit reports of a model."""

    multiply_adds: int
    precision: str
    exact: bool


@dataclass(frozen=True)
class Session:
    run: Callable[[], object]
    # Runs once more, and gives the results.
    outputs: Callable[[], Sequence[Array]]
    work: Work | None = None


@dataclass(frozen=True)
class Contender:
    runtime: str
    setting: str
    open: Callable[[Job], Session]


def _fixed_shape(dimensions: Sequence[object]) -> list[int]:
    """Where the file leaves a size open, the batch is 1 and the others are OPEN_DIMENSION."""
    return [
        size if isinstance(size, int) and size > 0 else OPEN_DIMENSION if axis else 1
        for axis, size in enumerate(dimensions)
    ]


def _in_place(run: Callable[[], object], read: Callable[[], Sequence[Array]]) -> Session:
    def outputs() -> Sequence[Array]:
        run()
        return read()

    return Session(run, outputs)


def open_isobit(job: Job, device: str = "cpu") -> Session:
    import isobit

    model = isobit.load(job.path, device=device, threads=job.threads)
    inputs = [job.input(tensor.shape, tensor.dtype) for tensor in model.inputs]
    total = model.summary.multiply_adds
    layers = model.profile(inputs) if device == "cpu" else []
    in_float = sum(layer.multiply_adds for layer in layers if layer.output.startswith("float"))
    work = Work(total, "float32" if 2 * in_float > total else "int8", model.placement.exact)
    run = partial(model.run, inputs[0] if len(inputs) == 1 else inputs)
    return Session(run, run, work)


def open_litert_interpreter(
    job: Job, resolver: str = "AUTO", latest_features: bool = False
) -> Session:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        str(job.path),
        num_threads=job.threads,
        experimental_op_resolver_type=OpResolverType[resolver],
        experimental_default_delegate_latest_features=latest_features,
    )
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(
            tensor["index"], job.input(tensor["shape"].tolist(), tensor["dtype"])
        )
    outputs = interpreter.get_output_details()
    return _in_place(
        interpreter.invoke, lambda: [interpreter.get_tensor(tensor["index"]) for tensor in outputs]
    )


def open_litert_compiled(job: Job, ynnpack: bool = False) -> Session:
    from ai_edge_litert.compiled_model import CompiledModel, CpuOptions, Options

    options = Options(cpu_options=CpuOptions(num_threads=job.threads, enable_ynnpack=ynnpack))
    model = CompiledModel.from_file(str(job.path), options=options)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer in inputs:
        details = buffer.get_tensor_details()
        buffer.write(job.input(details["shape"], details["dtype"]))

    def read(buffer: Any) -> Array:
        details = buffer.get_tensor_details()
        return np.asarray(buffer.read(math.prod(details["shape"]), details["dtype"]))

    return _in_place(
        partial(model.run_by_index, 0, inputs, outputs), lambda: [read(each) for each in outputs]
    )


def open_openvino(job: Job) -> Session:
    import openvino

    core = openvino.Core()
    model = core.read_model(job.path)
    model.reshape(
        {
            port: _fixed_shape(
                [size.is_static and size.get_length() for size in port.partial_shape]
            )
            for port in model.inputs
        }
    )
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
        "ENABLE_HYPER_THREADING": True,
        "NUM_STREAMS": 1,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for tensor in request.input_tensors:
        tensor.data[...] = job.input(list(tensor.shape), tensor.data.dtype)
    run = partial(request.infer, share_inputs=True, share_outputs=True)
    return _in_place(run, lambda: [tensor.data for tensor in request.output_tensors])


def open_onnxruntime(job: Job, exact_products: bool = False) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    # Without VNNI, the default 8-bit product saturates.
    options.add_session_config_entry("session.x64quantprecision", str(int(exact_products)))
    session = onnxruntime.InferenceSession(job.path, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for tensor in session.get_inputs():
        element = tensor.type.removeprefix("tensor(").removesuffix(")")
        array = job.input(_fixed_shape(tensor.shape), "float32" if element == "float" else element)
        binding.bind_ortvalue_input(tensor.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    for tensor in session.get_outputs():
        binding.bind_output(tensor.name)
    return _in_place(partial(session.run_with_iobinding, binding), binding.copy_outputs_to_cpu)


OURS = Contender(ISOBIT, "cpu", open_isobit)
OUR_REFERENCE = Contender(ISOBIT, "reference", partial(open_isobit, device="reference"))
_OPENVINO = Contender("OpenVINO", "f32", open_openvino)

# The first of each list is the usual way to run the format.
PEERS = {
    ".tflite": [
        Contender("LiteRT", "Interpreter", open_litert_interpreter),
        Contender(
            "LiteRT", "Interpreter, latest", partial(open_litert_interpreter, latest_features=True)
        ),
        Contender("LiteRT", "CompiledModel", open_litert_compiled),
        Contender("LiteRT", "CompiledModel, YNNPACK", partial(open_litert_compiled, ynnpack=True)),
        _OPENVINO,
    ],
    ".onnx": [Contender("ONNX Runtime", "default", open_onnxruntime), _OPENVINO],
}

# What every contender's outputs are checked against.
ORACLES = {
    ".tflite": Contender(
        "LiteRT", "reference kernels", partial(open_litert_interpreter, resolver="BUILTIN_REF")
    ),
    ".onnx": Contender("ONNX Runtime", "exact", partial(open_onnxruntime, exact_products=True)),
}
