"""Descriptions of a model, and of its inputs and outputs."""

from typing import Any, NamedTuple

import numpy as np


class Port(NamedTuple):
    """An input or output of a model."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    """For each axis its fixed size, its name or formula, or None. None if the rank is unknown."""
    is_sequence: bool
    is_optional: bool


class Metadata(NamedTuple):
    """What an ONNX model says of itself. For other models, all is empty."""

    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    properties: dict[str, str]


def dtype_named(name: str) -> np.dtype[Any]:
    """NumPy's type of that name, or else that of ml_dtypes, which few models need imported."""
    if name == "string":
        return np.dtype(object)
    if name not in np.sctypeDict:
        import ml_dtypes

        scalar_type: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar_type)
    return np.dtype(name)
