"""Models and weights of 16 bits."""

import ml_dtypes
import numpy as np
import pytest

from tests.operators.text_model import TextModel, assert_outputs
from tests.precision.measures import error, error_of, normal, random, weight_bytes

HALVES = [(np.float16, "f16"), (ml_dtypes.bfloat16, "bf16")]


@pytest.mark.parametrize(("dtype", "name"), HALVES)
def test_float32_weights_that_fit_are_stored_in_16_bits(dtype, name):
    def exact(*shape):
        return normal(*shape, scale=0.05).astype(dtype).astype(np.float32)

    model = TextModel(
        "int64[n] ids, float[1, 32, h, w] image, float[steps, 2, 4] x",
        """_rows = Gather(table, ids)
        _tied = Transpose(table)
        y = MatMul(_rows, _tied)
        z = Conv<pads = [1, 1, 1, 1]>(image, filters)
        states = GRU<hidden_size = 40>(x, gru_w, gru_r)""",
        table=exact(4000, 256),
        filters=exact(32, 32, 3, 3),
        gru_w=exact(1, 120, 4),
        gru_r=exact(1, 120, 40),
    )
    assert {f"{routine}_f32_{name}" for routine in ("matmul", "convolution", "recurrent")} <= set(
        model.routines()
    )
    assert weight_bytes(model) < 0.52 * model.source.stat().st_size
    for size in [1, 80]:
        ids, image = random.integers(0, 4000, size), normal(1, 32, size, 20)
        assert error_of(model, ids=ids, image=image, x=normal(size, 2, 4)) < 3e-6


def test_values_between_operators_are_not_rounded():
    w = normal(64, 64, scale=0.1).astype(np.float16)
    model = TextModel(
        "float16[n, 64] x",
        """_a = MatMul(x, w)
        _b = Add(_a, big)
        _c = Sub(_b, big)
        _d = Softmax(_c)
        _e = MatMul(_d, w)
        y = Cast<to = 1>(_e)""",
        w=w,
        big=np.float16(100),
    )
    x = normal(9, 64).astype(np.float16)
    weights = np.exp(x.astype(np.float64) @ w)
    assert error(model(x=x)["y"], weights / weights.sum(1, keepdims=True) @ w) < 1e-5


def test_a_cast_still_rounds():
    model = TextModel(
        "float[n] x",
        """_third = Div(x, three)
        _half = Cast<to = 10>(_third)
        y = Cast<to = 1>(_half)""",
        three=np.float32(3),
    )
    x = normal(100, scale=1e5)
    with np.errstate(over="ignore"):
        assert_outputs(model(x=x), {"y": (x / 3).astype(np.float16)})


def test_what_is_compared_or_cut_is_rounded_for_every_reader():
    model = TextModel(
        "float16[m, n] x",
        """_y = Mul(x, factor)
        best = ArgMax<axis = 1>(_y)
        _wide = Cast<to = 1>(_y)
        _most = ReduceMax(_wide)
        is_most = Equal(_wide, _most)
        _huge = Mul(x, huge)
        overflows = IsInf(_huge)
        _whole = Floor(_y)
        fraction = Sub(_y, _whole)
        _z = Mul(x, other)
        rest = Mod<fmod = 1>(_z, one)""",
        factor=np.float16(10.1),
        other=np.float16(7.3),
        huge=np.float16(40000),
        one=np.float16(1),
    )
    x = normal(40, 100).astype(np.float16)
    with np.errstate(over="ignore"):
        assert_outputs(model(x=x), model.reference(x=x))
