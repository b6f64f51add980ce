import math

import ml_dtypes
import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel, assert_outputs

INF, NAN = np.inf, np.nan

ACTIVATIONS = """
    sigmoid = Sigmoid(x)  softplus = Softplus(x)  softsign = Softsign(x)  elu = Elu(x)
    mish = Mish(x)  swish = Swish(x)  hard_swish = HardSwish(x)  relu = Relu(x)
    gelu = Gelu(x)  tanh_gelu = Gelu<approximate = "tanh">(x)
"""


@pytest.mark.parametrize(
    ("name", "dtype", "rtol"),
    [("float", np.float32, 4e-6), ("double", np.float64, 1e-13)],
)
def test_activations_are_accurate_and_take_their_limits(name, dtype, rtol):
    model = TextModel(f"{name}[n] x", ACTIVATIONS)
    magnitudes = np.geomspace(1e-20, 60, 500).astype(dtype)
    x = np.concatenate([-magnitudes, magnitudes]).astype(np.float64)
    got = model(x=x.astype(dtype))

    gelus = {key: got.pop(key) for key in ("gelu", "tanh_gelu", "hard_swish")}
    softplus = np.logaddexp(0, x)
    expected = {
        "sigmoid": 1 / (1 + np.exp(-x)),
        "softplus": softplus,
        "softsign": x / (1 + abs(x)),
        "elu": np.where(x < 0, np.expm1(x), x),
        "mish": x * np.tanh(softplus),
        "swish": x / (1 + np.exp(-x)),
        "relu": np.maximum(x, 0),
    }
    assert_outputs(got, expected, rtol)
    expected = {
        "gelu": x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2)),
        "tanh_gelu": x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
        "hard_swish": x * np.clip(x / 6 + 0.5, 0, 1),
    }
    assert_outputs(gelus, expected, rtol, atol=rtol)

    limits = {"sigmoid": [0, 1, NAN], "softsign": [-1, 1, NAN], "elu": [-1, INF, NAN]}
    # A gate of 0 times minus infinity is NaN, as in the specification and every framework.
    limits |= {key: [NAN, INF, NAN] for key in ("mish", "swish", "hard_swish", "gelu", "tanh_gelu")}
    got = model(x=np.array([-INF, INF, NAN], dtype))
    assert_outputs(got, {key: limits.get(key, [0, INF, NAN]) for key in got})


def test_integer_division_is_exact_and_a_zero_divisor_is_an_error():
    model = TextModel(
        "int64[n] a, int64[n] b",
        "div = Div(a, b)  mod = Mod(a, b)  rem = Mod<fmod = 1>(a, b)",
    )
    with pytest.raises(limber.InputError, match="zero"):
        model(a=[1, 2], b=[1, 0])
    assert_outputs(
        model(a=[2**62 + 1, -7, 7, -(2**63)], b=[3, 2, -2, -1]),
        {
            "div": [(2**62 + 1) // 3, -3, -3, -(2**63)],
            "mod": [2, 1, -1, 0],
            "rem": [2, -1, 1, 0],
        },
    )


def test_powers_of_integers_are_exact():
    model = TextModel("int64[n] x, int64[n] e", "y = Pow(x, e)  cube = Pow(x, three)", three=3.0)
    x = [3, 2, -1, -1, 5, 0, 1, 2**20 + 1]
    e = [39, 62, 2**62 + 1, -3, -1, 0, -8, 3]
    y = [3**39, 2**62, -1, -1, 0, 1, 1, (2**20 + 1) ** 3]
    assert_outputs(model(x=x, e=e), {"y": y, "cube": [base**3 for base in x]})


def test_powers_of_floats_keep_their_special_values():
    model = TextModel(
        "float[n] x",
        "root = Pow(x, half)  inverse_root = Pow(x, minus_half)  odd = Pow(x, large)",
        half=np.float32(0.5),
        minus_half=np.float32(-0.5),
        large=2**24 + 1,
    )
    expected = {
        "root": [INF, NAN, 0, 2, INF],
        "inverse_root": [0, NAN, INF, 0.5, 0],
        "odd": [-INF, -1, 0, INF, INF],
    }
    assert_outputs(model(x=np.float32([-INF, -1, -0.0, 4, INF])), expected)


def test_nan_passes_through_extremes():
    model = TextModel(
        "float[n] a, float[n] b",
        "least = Min(a, b)  most = Max(a, b)  clipped = Clip(a, , one)  sign = Sign(a)",
        one=np.float32(1),
    )
    a, b = np.float32([NAN, 2, -INF]), np.float32([0, NAN, 5])
    expected = {
        "least": [NAN, NAN, -INF],
        "most": [NAN, NAN, 5],
        "clipped": [NAN, 1, -INF],
        "sign": [NAN, 1, -1],
    }
    assert_outputs(model(a=a, b=b), expected)


def test_opset_6_aligns_the_second_operand_at_an_axis():
    model = TextModel(
        "float[2, 3, 3] x, float[3] y",
        "sum = Add<broadcast = 1, axis = 1>(x, y)  leaky = PRelu(x, y)",
        opset=6,
    )
    x, y = -np.arange(18, dtype=np.float32).reshape(2, 3, 3), np.float32([1, 2, 3])
    assert_outputs(model(x=x, y=y), {"sum": x + y[:, None], "leaky": x * y[:, None]})


def test_casts_to_powers_of_two_round_as_told():
    model = TextModel(
        "float[n] x",
        """up = Cast<to = 24>(x)
           down = Cast<to = 24, round_mode = "down">(x)
           nearest = Cast<to = 24, round_mode = "nearest", saturate = 0>(x)""",
    )
    least, most = 2.0**-127, 2.0**127
    got = model(x=np.float32([1, 1.25, 1.5, 0, least, 1.25 * least, 1.75 * most, INF, NAN]))
    assert got["up"].dtype == ml_dtypes.float8_e8m0fnu
    expected = {
        "up": [1, 2, 2, least, least, 2 * least, most, most, NAN],
        "down": [1, 1, 1, least, least, least, most, most, NAN],
        "nearest": [1, 1, 2, NAN, least, least, NAN, NAN, NAN],
    }
    assert_outputs(got, expected)


def test_rows_whose_parts_are_whole_vectors():
    model = TextModel(
        "float[n, 32] a, float[n, 16] b, float[n, 48] c",
        "_all = Concat<axis = 1>(a, b, c, a) y = Neg(_all)",
    )
    a, b, c = np.split(np.arange(3 * 96, dtype=np.float32).reshape(3, 96), [32, 48], 1)
    assert_outputs(model(a=a, b=b, c=c), {"y": -np.hstack([a, b, c, a])})
