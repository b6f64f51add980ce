"""Compiles a model once, and runs it at every shape.

>>> limber.compile("model.onnx", "model.vmb")
>>> limber.Session("model.vmb").run({"x": array})
"""

from limber._compile import compile
from limber._ports import Port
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
    "OutOfMemoryError",
    "Port",
    "Program",
    "Session",
    "State",
    "compile",
]
