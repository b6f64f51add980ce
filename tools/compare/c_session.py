"""Runs a program through liblimber.so's C API, so that Python's own binding is left out."""

import ctypes
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class CSession:
    """For benchmarks: it frees nothing."""

    def __init__(self, library: Path, program: Path, threads: int) -> None:
        self._library = ctypes.CDLL(str(library))
        self._library.limber_error_message.restype = ctypes.c_char_p
        self._inputs: list[object] = []  # which the calls borrow
        loaded = self._create("program_load", bytes(program))
        self._session = self._create("session_create", loaded, threads, ctypes.c_int64(0))

    def _check(self, name: str, *arguments: Any) -> None:
        function = getattr(self._library, f"limber_{name}")
        function.restype = ctypes.c_void_p
        if error := function(*arguments):
            raise RuntimeError(self._library.limber_error_message(ctypes.c_void_p(error)).decode())

    def _create(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self._check(name, *arguments, ctypes.byref(handle))
        return handle

    def prepare(self, feed: Mapping[str, NDArray[Any]]) -> Callable[[], object]:
        """A function that runs on these inputs."""
        call = self._create("call_create", self._session)
        capsules = {name: array.__dlpack__() for name, array in feed.items()}
        for name, capsule in capsules.items():
            tensor = ctypes.c_void_p(_capsule_pointer(capsule, b"dltensor"))
            self._check("call_set_input", call, name.encode(), tensor)
        self._inputs.append(capsules)
        return partial(self._check, "call_run", call, ctypes.c_double(-1))
