"""Limber's errors as those that ONNX Runtime raises for the same mistakes."""

import functools
import sys

import limber
from limber.onnxruntime.capi import onnxruntime_pybind11_state as kinds

_CODES: dict[type[Exception], str] = {
    kinds.Fail: "1 : FAIL",
    kinds.InvalidArgument: "2 : INVALID_ARGUMENT",
    kinds.NoSuchFile: "3 : NO_SUCHFILE",
    kinds.InvalidProtobuf: "7 : INVALID_PROTOBUF",
}


def _restore(names: tuple[str, ...], text: str) -> Exception:
    own = [getattr(kinds, name) for name in names]
    # Whoever has imported the real package's classes expects those.
    real = sys.modules.get("onnxruntime.capi.onnxruntime_pybind11_state", kinds)
    bases = dict.fromkeys([*own, *(getattr(real, name) for name in names)])
    return _joined(names, tuple(bases))(text)


@functools.cache
def _joined(names: tuple[str, ...], bases: tuple[type[Exception], ...]) -> type[Exception]:
    if len(bases) == 1:
        return bases[0]
    members = {
        "__module__": kinds.__name__,
        "__reduce__": lambda self: (_restore, (names, *self.args)),
    }
    return type(names[0], bases, members)


def error(message: object, kind: type[Exception], *others: type[Exception]) -> Exception:
    """An exception that is of all these kinds."""
    names = tuple(each.__name__ for each in (kind, *others))
    return _restore(names, f"[ONNXRuntimeError] : {_CODES[kind]} : {message}")


def of_compiling(cause: limber.Error) -> Exception:
    if "as an ONNX model" in str(cause):
        return error(cause, kinds.InvalidProtobuf)
    # Which of these ONNX Runtime raises depends on the operator.
    return error(cause, kinds.Fail, kinds.InvalidGraph, kinds.NotImplemented)


def of_running(cause: limber.Error) -> Exception:
    if not isinstance(cause, limber.InputError):
        return error(cause, kinds.Fail, kinds.RuntimeException)
    if str(cause).startswith("node "):
        return error(cause, kinds.Fail, kinds.InvalidArgument, kinds.RuntimeException)
    return error(cause, kinds.InvalidArgument)
