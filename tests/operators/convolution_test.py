import itertools

import numpy as np
import pytest

import limber
from tests.operators.one_node import OneNode, assert_close, fed, normal


def taps(kernel, windows, strides, dilations):
    """Each tap, and the slices of the padded image where it lies."""
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, windows, strides, dilations, strict=True)
        yield (..., *tap), (..., *(slice(t * d, t * d + n * s, s) for t, n, s, d in axes))


def convolve(x, w, group=1, strides=None, dilations=None, pads=None):
    rank = x.ndim - 2
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pads = pads or [0] * 2 * rank
    x = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    windows = (x.shape[2:] - (np.array(w.shape[2:]) - 1) * dilations - 1) // strides + 1
    x = x.reshape(len(x), group, w.shape[1], *x.shape[2:])
    grouped = w.reshape(group, -1, *w.shape[1:])
    y = sum(
        np.einsum("ngc...,gmc->ngm...", x[places], grouped[tap])
        for tap, places in taps(w.shape[2:], windows, strides, dilations)
    )
    return y.reshape(len(x), len(w), *windows)


def convolve_transposed(x, w, group, strides, dilations, pads):
    rank = x.ndim - 2
    size = (np.array(x.shape[2:]) - 1) * strides + (np.array(w.shape[2:]) - 1) * dilations + 1
    y = np.zeros((len(x), group, w.shape[1], *size))
    x = x.reshape(len(x), group, len(w) // group, *x.shape[2:])
    grouped = w.reshape(group, -1, *w.shape[1:])
    for tap, places in taps(w.shape[2:], x.shape[3:], strides, dilations):
        y[places] += np.einsum("ngc...,gcm->ngm...", x, grouped[tap])
    y = y.reshape(len(x), group * w.shape[1], *size)
    return y[(..., *(slice(pads[i], size[i] - pads[rank + i]) for i in range(rank)))]


def image(channels, rank, dtype=np.float32):
    return fed("n", channels, *"dhw"[-rank:], dtype=dtype)


def plus_bias(y, bias):
    return (y + bias.reshape(-1, *[1] * (y.ndim - 2))).astype(bias.dtype)


SIZES = [(1, 1, 1, 1), (0, 3, 4, 5), (2, 2, 5, 3), (1, 4, 23, 30)]

CONVOLUTIONS = {
    "3x3": ((35, 32, 3, 3), {"pads": [1, 1, 1, 1]}),
    "stem": ((16, 3, 7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
    "pointwise": ((19, 7, 1, 1), {}),
    "strided pointwise": ((19, 7, 1, 1), {"strides": [2, 3]}),
    "grouped": ((18, 5, 2, 3), {"group": 3, "dilations": [2, 1], "pads": [2, 0, 1, 3]}),
    "narrow groups": ((20, 4, 3, 3), {"group": 5, "pads": [1, 1, 1, 1]}),
    "depthwise": ((21, 1, 3, 3), {"group": 21, "pads": [1, 1, 1, 1], "strides": [2, 2]}),
    "depthwise with multiplier": ((8, 1, 3, 3), {"group": 4, "pads": [1, 1, 1, 1]}),
    "1-D": ((17, 6, 5), {"dilations": [3], "pads": [6, 6]}),
    "3-D in one group": ((5, 6, 3, 3, 2), {"strides": [2, 1, 1], "pads": [2, 1, 1, 1, 1, 0]}),
    "3-D": ((6, 2, 3, 2, 3), {"group": 2, "pads": [1, 1, 1, 1, 0, 1]}),
}


@pytest.mark.parametrize(("shape", "geometry"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_convolution_at_any_size(tmp_path, shape, geometry):
    w, bias = normal(*shape) / 4, normal(shape[0])
    channels, rank = shape[1] * geometry.get("group", 1), len(shape) - 2
    node = OneNode(tmp_path, "Conv", image(channels, rank), w, bias, **geometry)
    for batch, *size in SIZES:
        x = normal(batch, channels, *size[-rank:])
        assert_close(node.run(x)[0], plus_bias(convolve(x, w, **geometry), bias))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-3), (np.float64, 1e-12)])
def test_convolution_keeps_its_precision(tmp_path, dtype, tolerance):
    x, w = normal(2, 40, 6, 7, dtype=dtype), normal(5, 40, 3, 3, dtype=dtype)
    node = OneNode(tmp_path, "Conv", image(40, 2, dtype), w)
    assert_close(node.run(x)[0], convolve(x, w).astype(dtype), tolerance)


def test_convolution_whose_weights_are_fed(tmp_path):
    node = OneNode(tmp_path, "Conv", fed(*"nchw"), fed(*"mkyx"), group=2)
    for shape in [(2, 1, 1, 1), (34, 3, 2, 4), (4, 0, 2, 2)]:
        x, w = normal(2, 2 * shape[1], 5, 6), normal(*shape)
        want = convolve(x, w, group=2) if w.size else np.zeros((2, 4, 4, 5))
        assert_close(node.run(x, w)[0], want.astype(np.float32))
    with pytest.raises(limber.Error, match=r"subject.*expected 6 channels"):
        node.run(normal(1, 4, 5, 5), normal(2, 3, 1, 1))
    with pytest.raises(limber.Error, match="window of 3 on axis 3, got 2"):
        node.run(normal(1, 2, 5, 2), normal(2, 1, 3, 3))


@pytest.mark.parametrize(
    ("shape", "group", "strides", "dilations", "pads"),
    [
        ((6, 5, 16), 1, [8], [1], [4, 4]),
        ((6, 3, 3, 2), 2, [2, 3], [1, 1], [1, 0, 0, 1]),
        ((4, 1, 3, 3), 4, [2, 3], [2, 2], [0, 1, 2, 0]),
    ],
)
def test_transposed_convolution(tmp_path, shape, group, strides, dilations, pads):
    geometry = {"group": group, "strides": strides, "dilations": dilations, "pads": pads}
    w, bias, rank = normal(*shape), normal(shape[1] * group), len(strides)
    node = OneNode(tmp_path, "ConvTranspose", image(shape[0], rank), w, bias, **geometry)
    for batch, *size in SIZES:
        x = normal(batch, shape[0], *size[-rank:])
        assert_close(node.run(x)[0], plus_bias(convolve_transposed(x, w, **geometry), bias))


def test_integer_convolution_is_exact_past_float32(tmp_path):
    x = np.full((1, 999, 2, 2), 255, np.uint8)
    w = np.full((2, 999, 1, 1), 127, np.int8)
    zeros = np.array(2, np.uint8), np.array([-128, 4], np.int8)
    node = OneNode(tmp_path, "ConvInteger", image(999, 2, np.uint8), w, *zeros)
    assert node.run(x)[0][0, :, 1, 1].tolist() == [999 * 253 * 255, 999 * 253 * 123]
