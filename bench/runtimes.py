"""Opens a model in each runtime, at that runtime's best settings.

Each function imports its runtime itself, so that a worker process holds only one. The peers get
their inputs once and leave their outputs in place; Isobit is timed through the ordinary
`model.run`, which takes the inputs and makes new outputs on every call.
"""

import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.inputs import Array
from bench.ports import Port, Sizes

# Both peers report their use to their makers unless stopped before they are imported. A module
# entry of None makes the import fail, and OpenVINO then uses a stub that does nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ISOBIT = "Isobit"
PACKAGES = {"LiteRT": "ai-edge-litert", "OpenVINO": "openvino", "ONNX Runtime": "onnxruntime"}


@dataclass(frozen=True)
class Job:
    path: Path
    threads: int = 1
    seed: int = 0
    sizes: Sizes = field(default_factory=Sizes)

    def input(self, port: Port) -> Array:
        return port.content(self.sizes, self.seed)


@dataclass(frozen=True)
class Work:
    """What Isobit reports of a model."""

    multiply_adds: int
    precision: str
    exact: bool


@dataclass(frozen=True)
class Traits:
    """What a peer finds in a model."""

    is_quantised: bool
    has_open_tokens: bool = False


@dataclass(frozen=True)
class Session:
    run: Callable[[], object]
    # Runs once more, and gives the results.
    outputs: Callable[[], Sequence[Array]]
    work: Work | None = None
    # Only the oracles give it.
    traits: Traits | None = None


@dataclass(frozen=True)
class Contender:
    runtime: str
    setting: str
    open: Callable[[Job], Session]


def _declared(dimensions: Iterable[object]) -> list[int]:
    return [size if isinstance(size, int) and size > 0 else -1 for size in dimensions]


def _in_place(run: Callable[[], object], read: Callable[[], Sequence[Array]]) -> Session:
    def outputs() -> Sequence[Array]:
        run()
        return read()

    return Session(run, outputs)


def isobit_ports(model: Any) -> list[Port]:
    return [Port(tensor.name, tensor.shape, tensor.dtype.name) for tensor in model.inputs]


def open_isobit(job: Job, device: str = "cpu") -> Session:
    import isobit

    load = partial(isobit.load, job.path, device=device, threads=job.threads)
    model = load()
    ports = isobit_ports(model)
    inputs = [job.input(port) for port in ports]
    if any(-1 in port.shape for port in ports):
        model = load(shapes={port.name: port.fixed_shape(job.sizes) for port in ports})
    layers = model.profile(inputs) if device == "cpu" else []
    total = sum(layer.multiply_adds for layer in layers)
    in_float = sum(layer.multiply_adds for layer in layers if layer.output.startswith("float"))
    work = Work(total, "float32" if 2 * in_float > total else "int8", model.placement.exact)
    run = partial(model.run, inputs[0] if len(inputs) == 1 else inputs)
    return Session(run, run, work)


def _litert_port(details: dict[str, Any]) -> Port:
    shape = [int(size) for size in details["shape"]]
    return Port(details.get("name", ""), shape, np.dtype(details["dtype"]).name)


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
        interpreter.set_tensor(tensor["index"], job.input(_litert_port(tensor)))
    outputs = interpreter.get_output_details()
    session = _in_place(
        interpreter.invoke, lambda: [interpreter.get_tensor(tensor["index"]) for tensor in outputs]
    )
    if resolver == "AUTO":
        return session
    scales = (
        each["quantization_parameters"]["scales"] for each in interpreter.get_tensor_details()
    )
    return replace(session, traits=Traits(any(map(len, scales))))


def open_litert_compiled(job: Job, ynnpack: bool = False) -> Session:
    from ai_edge_litert.compiled_model import CompiledModel, CpuOptions, Options

    options = Options(cpu_options=CpuOptions(num_threads=job.threads, enable_ynnpack=ynnpack))
    model = CompiledModel.from_file(str(job.path), options=options)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer in inputs:
        buffer.write(job.input(_litert_port(buffer.get_tensor_details())))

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
    ports = [
        Port(
            port.any_name,
            _declared(size.is_static and size.get_length() for size in port.partial_shape),
            port.element_type.to_dtype().name,
        )
        for port in model.inputs
    ]
    model.reshape({index: port.fixed_shape(job.sizes) for index, port in enumerate(ports)})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
        "ENABLE_HYPER_THREADING": True,
        "NUM_STREAMS": 1,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for tensor, port in zip(request.input_tensors, ports, strict=True):
        tensor.data[...] = job.input(port)
    run = partial(request.infer, share_inputs=True, share_outputs=True)
    return _in_place(run, lambda: [tensor.data for tensor in request.output_tensors])


def open_onnxruntime(job: Job, is_oracle: bool = False, optimised: bool = True) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = job.threads
    # Without VNNI, the default 8-bit product saturates.
    options.add_session_config_entry("session.x64quantprecision", str(int(is_oracle)))
    start = partial(
        onnxruntime.InferenceSession, job.path, options, providers=["CPUExecutionProvider"]
    )
    session = start()
    ports = []
    named_sizes: dict[str, int] = {}
    for tensor in session.get_inputs():
        element = tensor.type.removeprefix("tensor(").removesuffix(")")
        port = Port(
            tensor.name, _declared(tensor.shape), {"float": "float32"}.get(element, element)
        )
        ports.append(port)
        sizes = zip(tensor.shape, port.fixed_shape(job.sizes), strict=True)
        named_sizes |= {name: size for name, size in sizes if isinstance(name, str) and name != "?"}
    if named_sizes:
        # It then folds shape arithmetic, as the others do.
        for name, size in named_sizes.items():
            options.add_free_dimension_override_by_name(name, size)
        session = start()
    binding = session.io_binding()
    for port in ports:
        value = onnxruntime.OrtValue.ortvalue_from_numpy(job.input(port))
        binding.bind_ortvalue_input(port.name, value)
    for tensor in session.get_outputs():
        binding.bind_output(tensor.name)
    opened = _in_place(partial(session.run_with_iobinding, binding), binding.copy_outputs_to_cpu)
    if not is_oracle:
        return opened
    # Op names are plain text in the file, in nested graphs and functions too.
    content = job.path.read_bytes()
    is_quantised = any(op in content for op in (b"uantizeLinear", b"QLinear", b"MatMulNBits"))
    traits = Traits(is_quantised, any(port.has_open_tokens for port in ports))
    return replace(opened, traits=traits)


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

# What every contender's outputs are checked against: the first that loads the model.
ORACLES = {
    ".tflite": [
        Contender(
            "LiteRT", "reference kernels", partial(open_litert_interpreter, resolver="BUILTIN_REF")
        )
    ],
    ".onnx": [
        Contender("ONNX Runtime", "exact", partial(open_onnxruntime, is_oracle=True)),
        # Its rewrite for exact products fails on some quantised models.
        Contender(
            "ONNX Runtime",
            "unoptimised",
            partial(open_onnxruntime, is_oracle=True, optimised=False),
        ),
    ],
}
