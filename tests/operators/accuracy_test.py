"""Sums do not drift with their length, and nothing overflows or rounds that the model does not."""

import numpy as np
import pytest

from tests.operators.text_model import TextModel, assert_outputs

# Equal terms are the worst case, since each addition then rounds the same way.
TERM = np.float32(0.1)


@pytest.fixture
def long(request):
    """A length at which one running float32 total is off by at least 1e-4."""
    return 1 << 22 if request.config.getoption("target") == "cpu" else 1 << 15


def flat(*shape):
    return np.full(shape, TERM)


@pytest.mark.parametrize("shape", [(-1,), (-1, 2), (-1, 9), (3, -1)])
def test_reductions_along_any_axis(long, shape):
    axis = shape.index(-1)
    x = flat(*(long if size < 0 else size for size in shape))
    model = TextModel(
        f"float[{', '.join(f'd{i}' for i in range(x.ndim))}] x",
        "sum = ReduceSum(x, axes) mean = ReduceMean(x, axes) norm = ReduceL2(x, axes)",
        axes=[axis],
    )
    total = x.sum(axis, np.float64, keepdims=True)
    expected = {"sum": total, "mean": total / long, "norm": np.sqrt(total * TERM)}
    assert_outputs(model(x=x), expected, rtol=2e-6)


def test_float64_and_infinite_sums(long):
    x = np.full(long, 0.1)
    model = TextModel("double[n] x", "y = ReduceSum(x)")
    assert_outputs(model(x=x), {"y": [long * 0.1]}, rtol=1e-14)
    x[5] = np.inf
    assert model(x=x)["y"] == np.inf
    x[-5] = -np.inf
    assert np.isnan(model(x=x)["y"])


def test_running_and_scattered_sums(long):
    model = TextModel(
        "float[n] x, int64[n] bins, float[m] start",
        'totals = CumSum(x, zero) binned = ScatterElements<reduction = "add">(start, bins, x)',
        zero=0,
    )
    for n in (6, long):
        got = model(x=flat(n), bins=np.arange(n) % 2, start=np.ones(2, "f"))
        totals = np.arange(1, n + 1) * np.float64(TERM)
        assert_outputs(got, {"totals": totals, "binned": [1 + totals[-1] / 2] * 2}, rtol=2e-7)


def test_one_hot_bin_among_many(long):
    graph = 'y = ScatterElements<reduction = "add">(start, bins, x)'
    model = TextModel("float[n] x, int64[n] bins, float[m] start", graph)
    got = model(x=flat(long), bins=np.zeros(long, np.int64), start=np.zeros(long // 4, "f"))
    assert got["y"][0] == pytest.approx(long * np.float64(TERM), rel=2e-7)
    model = TextModel("float16[n] x, int64[n] bins, float16[m] start", graph)
    got = model(x=np.ones(5000, "e"), bins=np.zeros(5000, np.int64), start=np.zeros(100, "e"))
    assert got["y"][0] == 5000


def test_long_products(long):
    x = np.full(long, 1.000001, "f")
    got = TextModel("float[n] x", "y = ReduceProd(x)")(x=x)
    assert_outputs(got, {"y": [np.float64(x[0]) ** long]}, rtol=2e-7)


def test_deep_products(request):
    if request.config.getoption("target") != "cpu":
        pytest.skip("cuBLASLt and cuDNN make these sums")
    depth = 1 << 21
    product = TextModel("float[m, k] a, float[k, n] b", "y = MatMul(a, b)")
    got = product(a=flat(2, depth), b=np.ones((depth, 5), "f"))
    assert_outputs(got, {"y": np.full((2, 5), depth * np.float64(TERM))}, rtol=6e-6)
    depthwise = TextModel("float[1, 2, n] x, float[2, 1, k] w", "y = Conv<group = 2>(x, w)")
    got = depthwise(x=flat(1, 2, 1 << 16), w=np.ones((2, 1, 1 << 16), "f"))
    assert_outputs(got, {"y": np.full((1, 2, 1), (1 << 16) * np.float64(TERM))}, rtol=6e-6)


@pytest.fixture(scope="module")
def attention():
    return TextModel(
        "float[1, 1, n, 4] q, float[1, 1, m, 4] k, float[1, 1, m, 4] v", "y = Attention(q, k, v)"
    )


@pytest.mark.parametrize("queries", [1, 4, 7])
def test_attention_over_many_keys(attention, long, queries):
    keys = long // 8 + 77
    k = np.zeros((1, 1, keys, 4), "f")
    k[..., 0] = np.linspace(0, 1, keys)
    v = flat(1, 1, keys, 4)
    v[..., 1] = k[..., 0]
    weights = np.exp(k[0, 0, :, 0].astype(np.float64) / 2)
    expected = np.tile(weights @ v[0, 0] / weights.sum(), (1, 1, queries, 1))
    got = attention(q=np.ones((1, 1, queries, 4), "f"), k=k, v=v)
    assert_outputs(got, {"y": expected}, rtol=6e-6)


@pytest.mark.parametrize("queries", [1, 7])
def test_attention_overflows_only_where_the_model_does(attention, queries):
    q, k = (np.full((1, 1, rows, 4), 1e19, "f") for rows in (queries, 300))
    v = np.full_like(k, 3e38)
    assert_outputs(attention(q=q, k=k, v=v), {"y": np.full_like(q, 3e38)}, rtol=1e-5)

    spelt_out = TextModel(
        "float[n, 4] q, float[m, 4] k, float[m, 4] v, float of_q, float of_k",
        """_q = Mul(q, of_q) _k = Mul(k, of_k) _t = Transpose(_k) _s = MatMul(_q, _t)
           _w = Softmax(_s) y = MatMul(_w, v)""",
    )
    for of_q, of_k in np.float32([[1, 0.5], [0.25, 2], [1e10, 1e-11]]):
        got = spelt_out(q=q[0, 0], k=k[0, 0], v=v[0, 0], of_q=of_q, of_k=of_k)
        assert_outputs(got, {"y": np.full((queries, 4), 3e38)}, rtol=1e-5)


@pytest.mark.parametrize("of_q, of_k", [(1e-24, 1e24), (1e-24, 1e-24), (1e20, 1e20)])
def test_extreme_scales_stay_with_their_operands(of_q, of_k):
    q, k, v = np.random.default_rng(0).standard_normal((3, 20, 4), "f")
    model = TextModel(
        "float[n, 4] q, float[m, 4] k, float[m, 4] v",
        """_q = Mul(q, of_q) _k = Mul(k, of_k) _t = Transpose(_k) _s = MatMul(_q, _t)
           _w = Softmax(_s) y = MatMul(_w, v)""",
        of_q=np.float32(of_q),
        of_k=np.float32(of_k),
    )
    weights = np.exp(q @ k.T)
    got = model(q=q / np.float32(of_q), k=k / np.float32(of_k), v=v)["y"]
    np.testing.assert_allclose(got, weights @ v / weights.sum(1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("huge", [1e6, -3e30])
@pytest.mark.parametrize("y, x", [(5, 5), (3, 8), (0, 0), (24, 25)])
def test_a_huge_pixel_reaches_only_its_own_windows(huge, y, x):
    random = np.random.default_rng(0)
    filters = random.standard_normal((32, 32, 3, 3), "f")
    model = TextModel("float[1, 32, h, w] x", "y = Conv<pads = [1, 1, 1, 1]>(x, f)", f=filters)
    image = random.standard_normal((1, 32, 26, 27), "f")
    before = model(x=image)["y"]
    image[0, 0, y, x] = huge
    change = model(x=image)["y"] - before
    change[..., max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = 0
    assert np.abs(change).max() < 1e-3


def stencil(*rows):
    return np.broadcast_to(np.float32(rows), (16, 16, 3, 3))


def mixed_bank():
    filters = np.random.default_rng(0).standard_normal((16, 16, 3, 3), "f")
    filters[3] = 1
    return filters


DESIGNED_FILTERS = {
    "whole": np.random.default_rng(0).integers(-3000, 3000, (16, 16, 3, 3)).astype("f"),
    "binary fractions": stencil([2, 3, -2], [5, -7, 3], [2, 3, 2]) / 16,
    "box": stencil([1, 1, 1], [1, 1, 1], [1, 1, 1]) / 9,
    "scaled differences": stencil([-1, 0, 1], [-2, 0, 2], [-1, 0, 1]) / 3,
    "one among learned ones": mixed_bank(),
}


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("name", DESIGNED_FILTERS)
def test_designed_filters_keep_sums_whole_and_zeros_zero(name, is_constant):
    w = DESIGNED_FILTERS[name]
    x = np.zeros((1, 16, 26, 26), "f")
    x[0, :, ::5, ::5] = np.arange(16).reshape(16, 1, 1) % 4
    if is_constant:
        got = TextModel("float[1, 16, h, w] x", "y = Conv(x, filters)", filters=w)(x=x)["y"]
    else:
        model = TextModel("float[1, 16, h, w] x, float[16, 16, 3, 3] f", "y = Conv(x, f)")
        got = model(x=x, f=w)["y"]
    windows = np.lib.stride_tricks.sliding_window_view(x[0], (3, 3), (1, 2))
    expected = np.einsum("cyxij,ocij->oyx", windows, w.astype(np.float64))
    assert not got[0][:, ~windows.any((0, 3, 4))].any()
    is_exact = (w * 16 == np.round(w * 16)).all((1, 2, 3))
    np.testing.assert_array_equal(got[0][is_exact], expected[is_exact])
    np.testing.assert_allclose(got[0], expected, rtol=1e-5, atol=1e-5)
