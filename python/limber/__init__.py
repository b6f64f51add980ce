"""Compiles a model once, and runs it at every shape.

>>> limber.Session("model.onnx").run({"x": array})
"""

from limber._compile import compile
from limber._load import load
from limber._ports import Metadata, Port
from limber._runtime import GpuTensor, Program, Session, State
from limber.errors import (
    CancelledError,
    CompileError,
    DeadlineError,
    Error,
    InputError,
    LoadError,
    OutOfMemoryError,
)

__all__ = [
    "CancelledError",
    "CompileError",
    "DeadlineError",
    "Error",
    "GpuTensor",
    "InputError",
    "LoadError",
    "Metadata",
    "OutOfMemoryError",
    "Port",
    "Program",
    "Session",
    "State",
    "compile",
    "load",
]
