"""ONNX Runtime's exceptions."""

import sys
from typing import Any

from limber.errors import Error


class Fail(Error):
    """The model cannot be compiled or run."""


class InvalidArgument(Error):
    """An input, or the name of an output, does not suit the model."""


class InvalidGraph(Error):
    """The model breaks ONNX's rules."""


class InvalidProtobuf(Error):
    """The file is not an ONNX model."""


class NoSuchFile(Error):
    """The model's file is missing."""


class NotImplemented(Error):
    """The model uses something that is not supported."""


class RuntimeException(Error):
    """A node has failed."""


class EPFail(Error):
    """Never raised: a session that cannot use the GPU uses the CPU."""


class NoModel(Error):
    """Never raised."""


def __getattr__(name: str) -> Any:
    """ONNX Runtime's classes and functions are here as well."""
    package = sys.modules["limber.onnxruntime"]
    if name in getattr(package, "__all__", ()):
        return getattr(package, name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
