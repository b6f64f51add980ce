"""A case takes its inputs, and returns outputs or a model. A letter is a dynamic size."""

import dataclasses
import importlib.util
from collections.abc import Callable

import keras
from keras import layers

CASES = {}
SIZES = (
    {"b": 2, "t": 5, "s": 4, "d": 6, "h": 9, "w": 8},
    {"b": 1, "t": 1, "s": 7, "d": 5, "h": 6, "w": 7},
    {"b": 3, "t": 18, "s": 2, "d": 7, "h": 12, "w": 21},
)
# On its torch backend Keras cannot do some things, and before 3.16 it pads an average wrongly.
ON_TORCH = keras.backend.backend() == "torch"
IS_NEW = tuple(map(int, keras.version().split(".")[:2])) >= (3, 16)
HAS_TENSORFLOW = importlib.util.find_spec("tensorflow") is not None
FORMATS = ("channels_last", "channels_first")


@dataclasses.dataclass
class Case:
    build: Callable
    inputs: tuple
    tolerance: float = 2e-5
    sizes: tuple = SIZES
    prepare: Callable | None = None  # of the model and a first set of inputs


@dataclasses.dataclass
class In:
    shape: tuple
    dtype: str = "float32"
    padded: bool = False  # zeroes random steps, among them all of one sequence's


def case(*inputs, name=None, **options):
    def register(build):
        specs = tuple(x if isinstance(x, In) else In(x) for x in inputs)
        CASES[name or build.__name__] = Case(build, specs, **options)
        return build

    return register


def image(rank, data_format, channels=4):
    spatial = ("d", "h", "w")[-rank:]
    return ("b", *spatial, channels) if data_format == FORMATS[0] else ("b", channels, *spatial)


def for_each_image(build):
    for rank in (1, 2, 3):
        for data_format in FORMATS:

            def specialized(x, rank=rank, data_format=data_format):
                def layer(pattern, *arguments, **options):
                    kind = getattr(layers, pattern.format(rank))
                    return kind(*arguments, data_format=data_format, **options)(x)

                return build(layer, rank)

            name = f"{build.__name__}_{rank}d_{data_format}"
            case(image(rank, data_format), name=name)(specialized)


SEQUENCE = ("b", "t", 6)
PADDED = In(SEQUENCE, padded=True)
TOKENS = In(("b", "t"), "int32", padded=True)
