"""Runs quantised neural networks, with the same bytes on every device.

model = isobit.load("model.tflite")
(scores,) = model.run(model.inputs[0].quantize(pixels))
"""

from isobit._core import (
    DeviceInfo,
    ErrorCode,
    LayerOutput,
    LayerProfile,
    Model,
    Placement,
    Request,
    Summary,
    TensorInfo,
    devices,
    load,
    version,
)
from isobit._error import Error

__all__ = [
    "DeviceInfo",
    "Error",
    "ErrorCode",
    "LayerOutput",
    "LayerProfile",
    "Model",
    "Placement",
    "Request",
    "Summary",
    "TensorInfo",
    "devices",
    "load",
]

__version__ = version()
