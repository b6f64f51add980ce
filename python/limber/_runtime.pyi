import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from limber._ports import Port

class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

_Tensor: TypeAlias = _SupportsDLPack | np.generic

class Session:
    def __init__(
        self,
        path: str | os.PathLike[str],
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
    ) -> dict[str, Any]: ...
    @property
    def inputs(self) -> tuple[Port, ...]: ...
    @property
    def outputs(self) -> tuple[Port, ...]: ...
    @property
    def threads(self) -> int: ...
