"""The bodies of HTTP requests and responses, to and from arrays. Nothing is silently cast."""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from limber._ports import Port
from limber.errors import InputError, OutOfMemoryError

NPZ = "application/x-npz"
JSON = "application/json"


def _array(port: Port, numbers: object) -> npt.NDArray[Any]:
    if port.dtype == object:
        return np.asarray(numbers, object)
    given = np.asarray(numbers)
    kinds = {"b": "b", "i": "iu", "u": "iu"}.get(port.dtype.kind, "iuf")
    if given.size == 0 or given.dtype.kind in kinds:
        array = given.astype(port.dtype)
        if "f" in kinds or np.array_equal(array, given):
            return array
    raise InputError(f"input '{port.name}': expected values that {port.dtype} holds")


def _from_json(body: bytes, ports: Sequence[Port]) -> dict[str, Any]:
    inputs = dict(json.loads(body).items())
    for port in ports:
        if (value := inputs.get(port.name)) is not None and not isinstance(value, dict):
            arrays = [_array(port, each) for each in (value if port.is_sequence else [value])]
            inputs[port.name] = arrays if port.is_sequence else arrays[0]
    return inputs


def _from_npz(body: bytes, limit: int) -> dict[str, Any]:
    with np.lib.npyio.NpzFile(io.BytesIO(body)) as archive:
        if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > limit:
            raise OutOfMemoryError(f"the request holds more than {limit} bytes")
        return dict(archive)


def decode(body: bytes, media_type: str, ports: Sequence[Port], limit: int) -> dict[str, Any]:
    try:
        return _from_npz(body, limit) if media_type == NPZ else _from_json(body, ports)
    except (InputError, OutOfMemoryError):
        raise
    except (
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
        EOFError,
        MemoryError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"expected arrays by name as {media_type}: {error}") from None


def encode(outputs: Mapping[str, Any], media_type: str) -> bytes:
    if media_type != NPZ:
        return json.dumps(outputs, default=lambda array: array.tolist()).encode()
    # numpy.savez takes names as keywords, so it could not write an output called "file".
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in outputs.items():
            if isinstance(value, list):
                raise InputError(f"output '{name}' is a sequence, which only JSON can hold")
            if value is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, value.astype(str) if value.dtype == object else value)
    return buffer.getvalue()
