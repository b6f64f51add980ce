"""The vocabulary of the comparisons with PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.export import Dim
from torch.utils import _pytree as pytree

# The first is for the export, which takes equal sizes to be related.
SIZES = [
    {"n": 5, "m": 7, "k": 6},
    {"n": 3, "m": 19, "k": 9},
    {"n": 18, "m": 4, "k": 4},
    {"n": 1, "m": 6, "k": 5},
    {"n": 2, "m": 1, "k": 1},
    {"n": 0, "m": 5, "k": 8},
]


@dataclass
class Input:
    """Axes are numbers, or formulas over the names in SIZES."""

    axes: tuple
    make: Callable
    dims: dict | None = None

    def sample(self, sizes):
        return self.make([eval(str(axis), {}, sizes) for axis in self.axes])

    def dynamic_axes(self):
        named = {i: Dim.DYNAMIC for i, axis in enumerate(self.axes) if isinstance(axis, str)}
        return self.dims or named or None


def real(*axes, dtype=torch.float32, dims=None):
    return Input(axes, lambda shape: torch.randn(shape).to(dtype), dims)


def unit(*axes):
    """Between 0 and 1."""
    return Input(axes, lambda shape: torch.rand(shape) * 0.98 + 0.01)


def whole(*axes, low=-9, high=10, dtype=torch.int64):
    return Input(axes, lambda shape: torch.randint(low, high, shape, dtype=dtype))


def mask(*axes):
    return Input(axes, lambda shape: torch.rand(shape) > 0.5)


def special(*axes):
    """Ties, zeros of both signs, infinities and NaNs."""
    values = torch.tensor([0.0, -0.0, 0.5, -1.5, 2.5, 3, torch.inf, -torch.inf, torch.nan])
    return Input(axes, lambda shape: values[torch.randint(len(values), shape)])


class Function(torch.nn.Module):
    """Passes its layers, if any, before the inputs."""

    def __init__(self, function, layers):
        super().__init__()
        self.function = function
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, *inputs):
        return pytree.tree_leaves(self.function(*self.layers, *inputs))


@dataclass
class Case:
    function: Callable
    inputs: tuple
    layers: Callable = list
    tolerance: float = 2e-5
    may_fail: bool = False
    decomposes: bool = True
    edit: Callable = lambda graph: None

    def input_sets(self):
        return [pytree.tree_map(lambda x, s=s: x.sample(s), self.inputs) for s in SIZES]

    def export(self, example):
        dynamic = pytree.tree_map(lambda x: x.dynamic_axes(), self.inputs)
        module = Function(self.function, self.layers())
        program = torch.export.export(module, example, dynamic_shapes=(dynamic,))
        self.edit(program.graph)
        return program


CASES = {}


def case(*inputs, **options):
    def register(function):
        assert function.__name__ not in CASES
        CASES[function.__name__] = Case(function, inputs, **options)

    return register


def each(names, *arguments, of=torch, **keywords):
    return [getattr(of, name)(*arguments, **keywords) for name in names.split()]
