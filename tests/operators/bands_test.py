"""Chains of products and convolutions, which large inputs go through a few lines at a time."""

import subprocess

import numpy as np
import pytest

from tests.operators.text_model import TextModel, assert_outputs

random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(0, 0.3, shape).astype(np.float32)


def kernels(model):
    return subprocess.check_output(["vmrun", model.program, "--inspect"], text=True)


def assert_bands_change_nothing(inputs, nodes, chain, feeds, **constants):
    """The `@` tensors lie between the stages. As outputs, they keep the calls apart."""
    chained = TextModel(inputs, nodes.replace("@", "_"), **constants)
    apart = TextModel(inputs, nodes.replace("@", ""), **constants)
    assert chain in kernels(chained)
    assert chain not in kernels(apart)
    for x in feeds:
        expected = {"y": apart(x=x)["y"]}
        for threads in [1, 2, 5]:
            chained.restart(threads)
            assert_outputs(chained(x=x), expected)


@pytest.mark.parametrize(
    ("taps", "geometry"),
    [
        (3, "pads = [1, 1, 1, 1]"),
        (3, "pads = [0, 0, 1, 1], strides = [2, 2]"),
        (7, "pads = [3, 3, 3, 3]"),
        (3, "pads = [9, 0, 30, 2], dilations = [3, 1]"),
        (3, "pads = [12, 12, 12, 12], dilations = [12, 12]"),
        (2, "strides = [5, 1]"),
    ],
)
def test_an_inverted_residual_block(taps, geometry):
    assert_bands_change_nothing(
        "float[b, 16, h, w] x",
        f"""_wide = Conv(x, expand, bias)  @a = Relu(_wide)
            _mixed = Conv<group = 100, {geometry}>(@a, mix, bias)  @b = Tanh(_mixed)
            y = Conv(@b, project)""",
        "matmul+depthwise+matmul",
        [normal(b, 16, h, w) for b, h, w in [(1, 9, 9), (1, 211, 83), (3, 40, 300), (40, 17, 19)]],
        expand=normal(100, 16, 1, 1),
        bias=normal(100),
        mix=normal(100, 1, taps, taps),
        project=normal(24, 100, 1, 1),
    )


def test_windows_over_windows():
    assert_bands_change_nothing(
        "float[b, 3, h, w] x",
        """@a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, stem)
           @b = Conv<pads = [2, 2, 2, 2], group = 32>(@a, mix)
           y = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(@b, shrink)""",
        "convolution+depthwise+convolution",
        [normal(b, 3, h, w) for b, h, w in [(0, 9, 9), (2, 403, 290), (1, 3, 9000), (1, 9000, 1)]],
        stem=normal(32, 3, 3, 3),
        mix=normal(32, 1, 5, 5),
        shrink=normal(16, 32, 3, 3),
    )


def test_an_empty_stage_before_one_that_is_all_padding():
    assert_bands_change_nothing(
        "float[b, 16, h, w] x",
        """@a = Conv(x, expand)
           @b = Conv<pads = [1, 2, 1, 2], group = 96>(@a, mix, bias)
           y = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(@b, shrink)""",
        "matmul+depthwise+convolution",
        [normal(1, 16, 4000, w) for w in [0, 1]],
        expand=normal(96, 16, 1, 1),
        mix=normal(96, 1, 3, 3),
        bias=normal(96),
        shrink=normal(16, 96, 3, 3),
    )


def test_a_feed_forward_layer_with_its_residual():
    assert_bands_change_nothing(
        "float[b, t, 40] x",
        "_h = MatMul(x, up)  @a = Gelu(_h)  _y = MatMul(@a, down)  y = Add(_y, x)",
        "matmul+matmul",
        [normal(b, t, 40) for b, t in [(1, 1), (1, 1501), (7, 333)]],
        up=normal(40, 601),
        down=normal(601, 40),
    )


def test_bytes():
    def layer(x, weights, attributes=""):
        return f"QLinearConv{attributes}({x}, scale, zero, {weights}, small, none, scale, zero)"

    def weights(*shape):
        return random.integers(-127, 128, shape, np.int8)

    assert_bands_change_nothing(
        "uint8[b, 16, h, w] x",
        f"""@a = {layer("x", "expand")}
            @b = {layer("@a", "mix", "<group = 96, pads = [1, 1, 1, 1]>")}
            y = {layer("@b", "project")}""",
        "matmul_u8_i8+depthwise_bytes+matmul_u8_i8",
        [random.integers(0, 256, (2, 16, 150, 131), np.uint8)],
        scale=np.float32(0.1),
        small=np.float32(0.002),
        zero=np.uint8(120),
        none=np.int8(0),
        expand=weights(96, 16, 1, 1),
        mix=weights(96, 1, 3, 3),
        project=weights(16, 96, 1, 1),
    )
