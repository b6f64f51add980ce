import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from limber._ports import Port

class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

_Tensor: TypeAlias = _SupportsDLPack | np.generic

class GpuTensor:
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...

class Program:
    def __init__(self, path: str | os.PathLike[str]) -> None: ...
    @property
    def inputs(self) -> tuple[Port, ...]: ...
    @property
    def outputs(self) -> tuple[Port, ...]: ...
    @property
    def states(self) -> tuple[Port, ...]: ...

class Session:
    def __init__(
        self,
        program: Program | str | os.PathLike[str],
        threads: int | None = None,
        *,
        memory_limit: int | None = None,
    ) -> None: ...
    def run(
        self,
        inputs: Mapping[str, _Tensor | Sequence[_Tensor] | None],
        out: Mapping[str, _SupportsDLPack] | None = None,
        *,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
        device: Literal["cpu", "cuda"] | None = None,
    ) -> dict[str, Any]: ...
    def output_shapes(
        self, inputs: Mapping[str, tuple[int, ...] | _Tensor | Sequence[_Tensor] | None]
    ) -> dict[str, tuple[int | None, ...] | None]: ...
    def reset_state(self) -> None: ...
    def truncate_state(self, length: int) -> None: ...
    def reorder_state(self, batches: Sequence[int] | np.ndarray[Any, Any]) -> None: ...
    @property
    def state_length(self) -> int: ...
    @property
    def program(self) -> Program: ...
    @property
    def inputs(self) -> tuple[Port, ...]: ...
    @property
    def outputs(self) -> tuple[Port, ...]: ...
    @property
    def threads(self) -> int: ...
