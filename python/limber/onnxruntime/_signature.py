"""A program's inputs, outputs and metadata, as ONNX Runtime describes them."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from limber import Port, Program

Axis: TypeAlias = int | str | None
Shape: TypeAlias = tuple[Axis, ...]

# By ONNX's code for each type: its name there, and NumPy's.
ELEMENT_TYPES = {
    1: ("float", "float32"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    8: ("string", "object"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("double", "float64"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    16: ("bfloat16", "bfloat16"),
}
_ONNX_NAMES = {numpy_name: name for name, numpy_name in ELEMENT_TYPES.values()}


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[Axis]

    def copy(self) -> "NodeArg":
        return NodeArg(self.name, self.type, list(self.shape))


@dataclass
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def element_name(dtype: np.dtype[Any]) -> str:
    return _ONNX_NAMES.get(dtype.name) or dtype.name.replace("_", "")


def _tensor_type(port: Port) -> str:
    text = f"tensor({element_name(port.dtype)})"
    text = f"seq({text})" if port.is_sequence else text
    return f"optional({text})" if port.is_optional else text


def _map_type(port: Port, keys: Sequence[int | str], is_output: bool) -> str:
    text = f"map({'string' if isinstance(keys[0], str) else 'int64'},{_tensor_type(port)})"
    return f"seq({text})" if is_output else text


def _merge(declared: Shape | None, inferred: Shape | None, names: Container[Axis]) -> Shape:
    """What the model declares, with the sizes and the inputs' names that can be inferred."""
    inferred = inferred or ()
    if declared is None:
        declared = (None,) * len(inferred)
    if len(inferred) != len(declared):
        return declared

    def merge(given: Axis, found: Axis) -> Axis:
        says_more = isinstance(found, int) or (given is None and found in names)
        return found if says_more and not isinstance(given, int) else given

    return tuple(map(merge, declared, inferred))


def describe(
    program: Program, fixed_sizes: Mapping[Any, int]
) -> tuple[list[NodeArg], list[NodeArg]]:
    """The inputs and the outputs."""
    maps, declared, inputs = program.map_keys, program.declared_shapes, program.inputs
    names = {axis for port in inputs for axis in declared.get(port.name, ())}

    def describe_port(port: Port, is_output: bool) -> NodeArg:
        if port.name in maps:
            return NodeArg(port.name, _map_type(port, maps[port.name], is_output), [])
        shape = () if port.is_sequence else _merge(declared.get(port.name), port.shape, names)
        return NodeArg(
            port.name, _tensor_type(port), [fixed_sizes.get(axis, axis) for axis in shape]
        )

    return (
        [describe_port(port, is_output=False) for port in inputs],
        [describe_port(port, is_output=True) for port in program.outputs],
    )
