"""ONNX Runtime's Python API, over Limber.

>>> import limber.onnxruntime as ort
>>> ort.InferenceSession("model.onnx").run(None, {"x": array})

After `install()`, libraries that `import onnxruntime` get this module.
"""

from typing import Any

from limber.onnxruntime import _real
from limber.onnxruntime._binding import IOBinding, OrtValue
from limber.onnxruntime._install import install
from limber.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from limber.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from limber.onnxruntime._session import InferenceSession
from limber.onnxruntime._signature import ModelMetadata, NodeArg

# The release of ONNX Runtime whose API this follows. Libraries compare it with what models need.
__version__ = "1.32.0"


def _do_nothing(*args: object, **kwargs: object) -> None:
    """Limber has no log, sends nothing anywhere, and finds its libraries by itself."""


set_default_logger_severity = set_default_logger_verbosity = _do_nothing
disable_telemetry_events = enable_telemetry_events = preload_dlls = _do_nothing


def get_version_string() -> str:
    return __version__


def __getattr__(name: str) -> Any:
    return _real.attribute(name)


__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
