"""Isobit behind ONNX's standard backend interface. Needs the `onnx` package.

outputs = isobit.backend.prepare(onnx.load("model.onnx")).run([x])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.backend.base
from onnx import helper

import isobit

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(onnx.backend.base.BackendRep):
    """A loaded model. Its outputs can be indexed by position or by name."""

    def __init__(self, model: isobit.Model) -> None:
        self.model = model
        names = [output.name for output in model.outputs]
        self._outputs = onnx.backend.base.namedtupledict("Outputs", names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        # The interface passes tensors of rank 0 as NumPy scalars.
        if isinstance(inputs, Mapping):
            inputs = {name: np.asarray(value) for name, value in inputs.items()}
        elif isinstance(inputs, list | tuple):
            inputs = [np.asarray(value) for value in inputs]
        return self._outputs(*self.model.run(inputs))


class Backend(onnx.backend.base.Backend):
    """`device` is ONNX's "CPU" or a name from `isobit.devices()`, in any case."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Of the other arguments, those that `isobit.load` knows go to it."""
        options = {name: kwargs[name] for name in ("threads", "shapes", "batch") if name in kwargs}
        return BackendRep(isobit.load(model.SerializeToString(), device=device.lower(), **options))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except isobit.Error:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Takes one array for each input that the node names, and optionally `opset_version`."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        domains = [opset, helper.make_opsetid(node.domain, 1)] if node.domain else [opset]
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        model = onnx.shape_inference.infer_shapes(helper.make_model(graph, opset_imports=domains))
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return any(known.name == device.lower() for known in isobit.devices())


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
