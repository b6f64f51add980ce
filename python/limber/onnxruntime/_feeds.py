"""The inputs that ONNX Runtime converts, and a Session does not."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from limber import Port
from limber.onnxruntime._binding import OrtValue

_as_strings = np.frompyfunc(lambda each: each if isinstance(each, bytes) else str(each), 1, 1)


def _tensor(port: Port, value: Any) -> Any:
    if isinstance(value, OrtValue):
        return value.numpy()
    if isinstance(value, list):
        try:
            value = np.array(value, port.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise RuntimeError(
                f"Could not create tensor from given input list for '{port.name}': {error}"
            ) from None
    if port.dtype.hasobject and isinstance(value, np.ndarray) and value.dtype.hasobject:
        return np.asarray(_as_strings(value), object)
    return value


def _value(port: Port, value: Any) -> Any:
    if not isinstance(value, list):
        return _tensor(port, value)
    if port.is_sequence:
        return [_tensor(port, each) for each in value]
    is_one_map = len(value) == 1 and isinstance(value[0], dict)
    return value[0] if is_one_map else _tensor(port, value)


def convert(ports: Sequence[Port], feed: Mapping[str, Any]) -> dict[str, Any]:
    """Gives the very same objects for the values that need nothing."""
    converted = dict(feed)
    for port in ports:
        if port.name in feed:
            converted[port.name] = _value(port, feed[port.name])
    return converted


def refuse_missing(ports: Sequence[Port], feed: Mapping[str, Any]) -> None:
    if missing := [port.name for port in ports if port.name not in feed and not port.is_optional]:
        raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).")


def open_ranks(ports: Sequence[Port], feed: Mapping[str, Any]) -> tuple[tuple[str, int], ...]:
    """The ranks that the model has to be compiled for, if it leaves them to the feed.

    ONNX Runtime does not check an input that is declared as a scalar either.
    """
    return tuple(
        (port.name, np.ndim(feed[port.name]))
        for port in ports
        if not (port.is_sequence or port.is_optional)
        and (port.shape is None or (port.shape == () and np.ndim(feed[port.name]) > 0))
    )
