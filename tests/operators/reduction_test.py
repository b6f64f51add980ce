import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel, assert_outputs

INF, NAN = np.inf, np.nan
random = np.random.default_rng(0)


def test_axes_come_from_data_and_may_be_empty():
    model = TextModel(
        "double[a, b, c] x, int64[2] axes",
        """sum = ReduceSum<keepdims = 0>(x, axes)  product = ReduceProd(x, axes)
           most = ReduceMax(x, axes)  norm = ReduceL2<keepdims = 0>(x, axes)
           log = ReduceLogSumExp<keepdims = 0>(x, axes)""",
    )
    for shape in [(3, 4, 21), (1, 5, 1), (2, 0, 3)]:
        for axes in [(0, 1), (-1, 0), (1, 2)]:
            x = random.normal(size=shape)
            expected = {
                "sum": x.sum(axes),
                "product": x.prod(axes, keepdims=True),
                "most": x.max(axes, keepdims=True, initial=-INF),
                "norm": np.sqrt(np.square(x).sum(axes)),
                "log": np.logaddexp.reduce(x, axes),
            }
            assert_outputs(model(x=x, axes=axes), expected, rtol=1e-12)
    with pytest.raises(limber.InputError, match="axis 3"):
        model(x=x, axes=[0, 3])
    with pytest.raises(limber.InputError, match="twice"):
        model(x=x, axes=[2, -1])


def test_rows_with_special_values():
    model = TextModel(
        "float[m, n] x",
        """log = ReduceLogSumExp<keepdims = 0>(x, last)  most = ReduceMax<keepdims = 0>(x, last)
           first = ArgMax<axis = 1, keepdims = 0>(x)
           final = ArgMin<axis = 1, keepdims = 0, select_last_index = 1>(x)""",
        last=[-1],
    )
    x = np.float32([[-INF, -INF, -INF], [1, INF, INF], [1, NAN, 2], [1000, 1000, -1000]])
    expected = {
        "log": [-INF, INF, NAN, 1000 + np.log(2)],
        "most": [-INF, INF, NAN, 1000],
        "first": [0, 1, 1, 0],
        "final": [2, 0, 1, 2],
    }
    assert_outputs(model(x=x), expected, rtol=1e-6)
    with pytest.raises(limber.InputError, match="axis 1"):
        model(x=np.zeros((2, 0), np.float32))


def test_accumulators_are_wide_enough():
    model = TextModel(
        "float16[n] h, int32[n] i, int64[n] l",
        """half_mean = ReduceMean(h)  running = CumSum(h, zero)
           mean = ReduceMean(i)  sum = ReduceSum(l)""",
        zero=0,
    )
    n = 5000
    got = model(h=np.ones(n, np.float16), i=np.full(n, 2**30, np.int32), l=np.full(n, 2**50 + 1))
    expected = {
        "half_mean": [1],
        "running": np.arange(1, n + 1).astype(np.float16),
        "mean": [2**30],
        "sum": [n * (2**50 + 1)],
    }
    assert_outputs(got, expected)


def test_scans_along_any_axis():
    model = TextModel(
        "int64[a, b, c] x, int64 axis",
        "sums = CumSum(x, axis)  later = CumProd<exclusive = 1, reverse = 1>(x, axis)",
        opset=26,
    )
    for shape in [(3, 5, 19), (1, 20, 1), (2, 0, 3)]:
        for axis in [0, 1, -1]:
            x = random.integers(1, 4, shape)
            later = np.flip(np.flip(x, axis).cumprod(axis), axis) // x
            assert_outputs(model(x=x, axis=axis), {"sums": x.cumsum(axis), "later": later})


def standardize(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.25)


@pytest.mark.parametrize(
    ("name", "dtype", "atol"),
    [("float", np.float32, 2e-3), ("double", np.float64, 1e-11)],
)
def test_norms_survive_a_large_mean(name, dtype, atol):
    model = TextModel(
        f"{name}[n, 6, w] x",
        """layer = LayerNormalization<axis = 1, epsilon = 0.25>(x, column)
           instance = InstanceNormalization<epsilon = 0.25>(x, scale, bias)
           group = GroupNormalization<num_groups = 2, epsilon = 0.25>(x, scale, bias)""",
        scale=np.arange(6, dtype=dtype) / 4,
        column=np.arange(6, dtype=dtype)[:, None] / 4,
        bias=np.ones(6, dtype),
    )
    scale = np.arange(6)[:, None] / 4
    for shape in [(2, 6, 37), (1, 6, 1), (0, 6, 4)]:
        given = random.normal(1000, 1, shape).astype(dtype)
        x = given.astype(np.float64)
        grouped = standardize(x.reshape(shape[0], 2, 3 * shape[2]), 2).reshape(shape)
        expected = {
            "layer": standardize(x, (1, 2)) * scale,
            "instance": standardize(x, 2) * scale + 1,
            "group": grouped * scale + 1,
        }
        assert_outputs(model(x=given), expected, atol=atol)


def test_a_bad_label_is_an_error_unless_it_is_ignored():
    model = TextModel(
        "float[n, c] x, int64[n] labels",
        "loss = NegativeLogLikelihoodLoss<ignore_index = -100>(x, labels)",
    )
    x = np.float32([[1, 2], [NAN, NAN], [5, 6]])
    for bad in [2, -1, 2**32]:
        with pytest.raises(limber.InputError, match=f"label {bad} "):
            model(x=x, labels=[0, bad, 1])
    assert_outputs(model(x=x, labels=[0, -100, 1]), {"loss": -3.5})
