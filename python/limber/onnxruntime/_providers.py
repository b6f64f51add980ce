"""Execution providers, of which Limber has two: its back ends."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from limber._runtime import has_gpu

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Options: TypeAlias = Mapping[str, Any]
Providers: TypeAlias = Sequence[str | tuple[str, Options]]


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if has_gpu() else [CPU]


def get_device() -> str:
    return "GPU" if has_gpu() else "CPU"


def wants_gpu(providers: Providers | None, options: Sequence[Options] | None) -> bool:
    """Whether CUDA comes before the CPU, on the one GPU that Limber can use."""
    for position, provider in enumerate(providers or ()):
        given = options[position] if options and position < len(options) else {}
        name, settings = (provider, given) if isinstance(provider, str) else provider
        if name == CPU:
            break
        if name == CUDA:
            return int((settings or {}).get("device_id", 0)) == 0 and has_gpu()
    return False
