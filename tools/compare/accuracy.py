"""How far one contestant's outputs are from another's."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

Outputs = Sequence[Sequence[Any]]  # the arrays that each feed gives

TOLERANCE = 1e-3  # of the greatest magnitude in an output


def agree(ours: Outputs, theirs: Outputs) -> bool:
    def close(a: Any, b: Any) -> bool:
        scale = np.abs(b[np.isfinite(b)]).max(initial=0) if b.dtype.kind == "f" else 0
        return a.shape == b.shape and np.allclose(a, b, 0, TOLERANCE * scale, equal_nan=True)

    return all(all(map(close, a, b)) for a, b in zip(ours, theirs, strict=True))


def _array_error(output: Any, reference: Any) -> float:
    if output.shape != reference.shape:
        return math.inf
    output, reference = output.astype(np.float64), reference.astype(np.float64)
    finite = np.isfinite(reference)
    if not np.array_equal(output[~finite], reference[~finite], equal_nan=True):
        return math.inf
    distance = float(np.linalg.norm(output[finite] - reference[finite]))
    size = float(np.linalg.norm(reference[finite]))
    if distance == 0:
        return 0
    return distance / size if size > 0 and math.isfinite(distance) else math.inf


def relative_error(outputs: Outputs, reference: Outputs) -> float:
    """|output - reference| / |reference| in the 2-norm, for the worst output of the worst feed.

    It is infinite if a shape differs, or if a NaN or an infinity is on one side only.
    """
    return max(
        _array_error(output, expected)
        for of_feed in zip(outputs, reference, strict=True)
        for output, expected in zip(*of_feed, strict=True)
    )
