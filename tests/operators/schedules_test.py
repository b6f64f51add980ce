"""Sizes on both sides of where a kernel is tiled, split or shared among threads."""

import numpy as np
import pytest

from tests.operators.text_model import TextModel, assert_outputs

random = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return random.normal(0, 20, shape).astype(dtype)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("int8", np.int8), ("float16", np.float16), ("float", np.float32), ("double", np.float64)],
)
def test_transposes(name, dtype):
    model = TextModel(
        f"{name}[a, b, c] x, {name}[c, a, b] u",
        """swapped = Transpose<perm = [0, 2, 1]>(x)
           reversed = Transpose(x)
           _turned = Transpose<perm = [1, 2, 0]>(u)
           greater = Max(x, _turned)""",
    )
    for a, b, c in [(1, 7, 40), (2, 8, 8), (9, 65, 71), (3, 200, 135), (70, 3, 9), (0, 9, 9)]:
        x, u = normal(a, b, c, dtype=dtype), normal(c, a, b, dtype=dtype)
        expected = {
            "swapped": x.transpose(0, 2, 1),
            "reversed": x.T,
            "greater": np.maximum(x, u.transpose(1, 2, 0)),
        }
        assert_outputs(model(x=x, u=u), expected)


@pytest.mark.parametrize("step", [-4, -3, -2, -1, 2, 3, 4, 5])
def test_strided_slices(step):
    ends = {"first": [1], "end": [2**62]} if step > 0 else {"first": [-2], "end": [-(2**62)]}
    model = TextModel(
        "float[m, n] x", "y = Slice(x, first, end, axis, step)", axis=[1], step=[step], **ends
    )
    for length in [2, 9, 33, 34, 130]:
        x = normal(3, length)
        assert_outputs(model(x=x), {"y": x[:, ends["first"][0] :: step]})


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_padding(mode):
    model = TextModel("float[b, m, n] x", f'y = Pad<mode = "{mode}">(x, p)', p=[0, 2, 11, 0, 1, 3])
    for shape in [(1, 3, 2), (2, 4, 11), (2, 5, 12), (3, 9, 40), (1, 3, 70001)]:
        x = normal(*shape)
        assert_outputs(model(x=x), {"y": np.pad(x, [(0, 0), (2, 1), (11, 3)], mode)})


@pytest.mark.parametrize(
    ("taps", "stride", "pad"), [(3, 1, 1), (3, 2, 1), (2, 2, 0), (9, 3, 4), (5, 1, 2)]
)
def test_windows(taps, stride, pad):
    geometry = f"kernel_shape = {[taps] * 2}, strides = {[stride] * 2}, pads = {[pad] * 4}"
    model = TextModel(
        "float[1, 2, h, w] x",
        f"most = MaxPool<{geometry}>(x)  mean = AveragePool<{geometry}, count_include_pad = 1>(x)",
    )

    def windows(x, fill):
        padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], constant_values=fill)
        every = np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (2, 3))
        return every[:, :, ::stride, ::stride]

    for height, width in [(5, 2), (5, 7), (70, 17), (5, 18), (33, 50), (131, 131)]:
        x = normal(1, 2, height, width)
        x[0, 1, 1, -1] = x[0, 0, -2, width // 2] = np.nan
        expected = {"most": windows(x, -np.inf).max((4, 5)), "mean": windows(x, 0).mean((4, 5))}
        assert_outputs(model(x=x), expected, atol=2e-5)


def test_rows_of_several_parts():
    model = TextModel("float[m, a] x, float[m, b] u", "y = Concat<axis = 1>(x, u, u, x, u)")
    for m, a, b in [(2, 0, 3), (3, 1, 0), (2, 9, 17), (1, 30011, 40009)]:
        x, u = normal(m, a), normal(m, b)
        assert_outputs(model(x=x, u=u), {"y": np.concatenate([x, u, u, x, u], 1)})


def test_long_reductions_with_few_results():
    model = TextModel(
        "int32[m, n] x",
        "total = ReduceSum(x)  least = ReduceMin(x)  first = ArgMax<axis = 1>(x)",
    )
    for shape in [(1, 63), (2, 64), (3, 2**14 - 1), (1, 2**16), (301, 337)]:
        x = random.integers(-9999, 9999, shape, np.int32)
        expected = {"total": [[x.sum()]], "least": [[x.min()]], "first": x.argmax(1)[:, None]}
        assert_outputs(model(x=x), expected)


def test_wide_softmax():
    model = TextModel("float[m, n] x", "y = Softmax(x)")
    assert model.routines() == ["softmax"]
    for shape in [(1, 1), (3, 7), (5, 33), (40, 700), (2, 70001)]:
        x = normal(*shape) / 4
        x[0, 1::3] = -np.inf
        weights = np.exp(x.astype(np.float64) - x.max(1, keepdims=True))
        assert_outputs(model(x=x), {"y": weights / weights.sum(1, keepdims=True)}, rtol=4e-6)
    special = np.float32([[-np.inf] * 3, [1, np.inf, 1], [1, np.nan, 1]])
    assert np.isnan(model(x=special)["y"]).all()


@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
def test_running_sums(exclusive, reverse):
    flags = f"exclusive = {exclusive}, reverse = {reverse}"
    model = TextModel("float[a, b, c] x", f"y = CumSum<{flags}>(x, one)", one=1)
    assert model.routines() == ["running_sum"]
    for shape in [(1, 1, 1), (3000, 2, 1), (2, 40000, 1), (3, 600, 5), (1, 30, 4100), (2, 0, 3)]:
        x = random.integers(-9, 9, shape).astype(np.float32)
        order = slice(None, None, -1 if reverse else 1)
        assert_outputs(model(x=x), {"y": x[:, order].cumsum(1)[:, order] - exclusive * x})


def test_transforms_of_every_radix():
    model = TextModel("double[b, n, 2] x", "y = DFT(x)")
    for length in [3, 4, 8, 17, 30, 32, 49, 143, 400, 1000, 1024, 2**19]:
        x = normal(2, length, 2, dtype=np.float64)
        y = np.fft.fft(x[..., 0] + 1j * x[..., 1])
        assert_outputs(model(x=x), {"y": np.stack([y.real, y.imag], -1)}, atol=2e-12 * length**0.5)


def test_many_rows_and_few_are_transformed_alike():
    model = TextModel("float[b, 100, 1] x", "y = DFT<onesided = 1>(x)")
    for rows in [3, 200]:
        x = normal(rows, 100, 1)
        y = np.fft.rfft(x[..., 0].astype(np.float64))
        assert_outputs(model(x=x), {"y": np.stack([y.real, y.imag], -1)}, atol=4e-4)


def test_products_in_float64():
    model = TextModel("double[b, m, k] x, double[k, n] u", "y = MatMul(x, u)")
    assert model.routines() == ["wide_matmul"]
    for b, m, k, n in [(1, 1, 1, 1), (2, 5, 0, 3), (3, 7, 9, 17), (1, 190, 300, 131), (0, 2, 2, 2)]:
        x, u = normal(b, m, k, dtype=np.float64), normal(k, n, dtype=np.float64)
        assert_outputs(model(x=x, u=u), {"y": x @ u}, atol=1e-9)


def test_scatters_that_threads_share():
    model = TextModel(
        "float[m, n] x, int64[k, n] rows, float[k, n] u",
        'y = ScatterElements<axis = 0, reduction = "add">(x, rows, u)',
    )
    x, u = normal(20, 3000).round(), normal(50, 3000).round()
    rows = random.integers(0, 20, u.shape)
    y = x.copy()
    np.add.at(y, (rows, np.arange(3000)), u)
    assert_outputs(model(x=x, rows=rows, u=u), {"y": y})


@pytest.mark.parametrize(
    ("filters", "geometry"),
    [
        ((32, 32, 5), "pads = [2, 2]"),
        ((48, 64, 7), "pads = [9, 9], dilations = [3]"),
        ((64, 40, 9), "pads = [0, 8]"),
        ((64, 64, 6, 1), "pads = [0, 0, 0, 0]"),
        ((32, 64, 1, 7), "pads = [0, 3, 0, 3]"),
        ((48, 32, 3, 3), "pads = [2, 4, 2, 4], dilations = [2, 4]"),
        ((8, 4, 3, 3), "pads = [1, 1, 1, 1], group = 2"),
        ((5, 1, 31), "pads = [15, 15], group = 5"),
        ((3, 3, 5, 5), "pads = [2, 2, 2, 2]"),
        ((1, 2, 3, 3), "pads = [1, 0, 1, 1], strides = [2, 2]"),
    ],
)
def test_convolutions_that_are_not_summed_tap_by_tap(filters, geometry):
    axes = "h, w" if len(filters) == 4 else "w"
    channels = filters[1] * int(geometry.partition("group = ")[2] or 1)
    model = TextModel(
        f"float[b, {channels}, {axes}] x", f"y = Conv<{geometry}>(x, k)", k=normal(*filters) / 400
    )
    for size in [9, 50, 203]:
        image = [size] if len(filters) == 3 else [size, 1 if filters[3] == 1 else 23]
        x = normal(2, channels, *image) / 20
        assert_outputs(model(x=x), model.reference(x=x), atol=1e-4)
        # A huge pixel reaches only its own windows.
        x[(1, 0, *(n // 2 for n in image))] = 1e9
        assert_outputs(model(x=x), model.reference(x=x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("filters", "geometry"),
    [
        ((3, 4, 4, 4), "strides = [2, 2], pads = [1, 1, 1, 1]"),
        ((3, 9, 2, 2), "strides = [2, 2], output_padding = [1, 0]"),
        ((2, 16, 3, 2), "strides = [1, 2], pads = [3, 0, 1, 2]"),
        ((5, 3, 16), "strides = [8], pads = [4, 4]"),
        ((5, 6, 6), "strides = [3], pads = [7, 0], output_padding = [2]"),
    ],
)
def test_transposed_convolutions_by_phases(filters, geometry):
    axes = "h, w" if len(filters) == 4 else "w"
    model = TextModel(
        f"float[b, {filters[0]}, {axes}] x",
        f"y = ConvTranspose<{geometry}>(x, k)",
        k=normal(*filters) / 20,
    )
    for size in [3, 11]:
        x = normal(2, filters[0], *[size] * (len(filters) - 2)) / 20
        assert_outputs(model(x=x), model.reference(x=x), atol=2e-5)
