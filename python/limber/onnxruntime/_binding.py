"""Values that are bound to a session's inputs and outputs ahead of its runs."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from limber._ports import dtype_named
from limber.onnxruntime._signature import ELEMENT_TYPES, element_name


def _dtype(element_type: "npt.DTypeLike | int") -> np.dtype[Any]:
    if isinstance(element_type, int):
        return dtype_named(ELEMENT_TYPES[element_type][1])
    return np.dtype(element_type)


def _array_at(
    address: int, device_type: str, element_type: "npt.DTypeLike | int", shape: Sequence[int]
) -> npt.NDArray[Any]:
    if device_type != "cpu":
        raise NotImplementedError(
            f"an address on the device '{device_type}' cannot be bound; bind arrays on the CPU"
        )
    dtype = _dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise ValueError("expected the address of a buffer, got 0")
    memory = (ctypes.c_byte * size).from_address(address) if size else bytearray()
    return np.frombuffer(memory, dtype).reshape(shape)


class OrtValue:
    """An array, which stays on the CPU whatever device is named: each run copies as it needs."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, array: npt.NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls(array if device_type == "cpu" else array.copy())

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: "npt.DTypeLike | int",
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        return cls(np.zeros(shape, _dtype(element_type)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: npt.NDArray[Any], /, onnx_element_type: int
    ) -> "OrtValue":
        return cls(data.view(_dtype(onnx_element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls(np.from_dlpack(data))

    def numpy(self) -> Any:
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return (np.array if copy else np.asarray)(self._value, dtype)

    def update_inplace(self, data: "npt.NDArray[Any] | OrtValue") -> None:
        np.copyto(self._value, np.asarray(data), casting="no")

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def data_type(self) -> str:
        return f"tensor({element_name(self._value.dtype)})"

    def element_type(self) -> int:
        codes = {numpy_name: code for code, (_, numpy_name) in ELEMENT_TYPES.items()}
        return codes[self._value.dtype.name]

    def tensor_size_in_bytes(self) -> int:
        return int(self._value.nbytes)

    def data_ptr(self) -> int:
        return int(self._value.ctypes.data)

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)


class IOBinding:
    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, Any] = {}  # None where the run allocates
        self._results: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: npt.NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: "npt.DTypeLike | int",
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = _array_at(buffer_ptr, device_type, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: "npt.DTypeLike | int | None" = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise ValueError("`element_type` and `shape` are needed with `buffer_ptr`")
        else:
            self._buffers[name] = _array_at(buffer_ptr, device_type, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(result) for result in self._results]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [None if result is None else result.copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        self._buffers, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """All work is done when a run returns."""

    synchronize_outputs = synchronize_inputs
