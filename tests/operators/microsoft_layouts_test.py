"""Models in ONNX Runtime's other layouts, against the same models in the usual one."""

import numpy as np
import pytest

import limber
from tests.operators.one_node import normal
from tests.operators.text_model import TextModel, assert_outputs

SAME = "pads = [1, 1, 1, 1]"
POOL = "kernel_shape = [3, 2], strides = [2, 1]"


def filters(*shape):
    return normal(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)


def padded(x, *blocks):
    ends = [-size % block for size, block in zip(x.shape, blocks, strict=False)]
    return np.pad(x, [(0, end) for end in ends] + [(0, 0)] * (x.ndim - len(ends)))


def in_blocks(weights, block):
    channel_block = block if weights.shape[1] >= block else 1
    weights = padded(weights, block, channel_block)
    count, channels = weights.shape[:2]
    split = weights.reshape(count // block, block, channels // channel_block, channel_block, -1)
    return split.transpose(0, 2, 4, 3, 1).reshape(weights.shape)


def blocked_model(inputs, nodes, **constants):
    return TextModel(inputs, nodes.replace("nchwc.", "com.microsoft.nchwc."), **constants)


@pytest.mark.parametrize("block", [8, 16])
def test_a_network_in_blocks(block):
    inputs = "float[b, 3, h, w] x, float[b, h, w, 20] last"
    weights = {
        "stem": filters(20, 3, 3, 3),
        "depthwise": filters(20, 1, 3, 3),
        "widen": filters(32, 20, 1, 1),
        "grouped": filters(32, 32, 3, 1),
    }
    bias = normal(20)
    plain = TextModel(
        inputs,
        f"""_a = Conv<{SAME}>(x, stem, bias)  _b = Relu(_a)
            _first = Transpose<perm = [0, 3, 1, 2]>(last)
            _c = Conv<{SAME}, group = 20>(_first, depthwise)  _d = Add(_c, _b)  _e = HardSwish(_d)
            _mean = GlobalAveragePool(_e)  _f = Add(_mean, _e)
            y = Transpose<perm = [0, 2, 3, 1]>(_f)
            _g = Conv(_f, widen)  _h = Tanh(_g)  _i = Concat<axis = 1>(_g, _h)
            _j = Conv<group = 2>(_i, grouped)  peak = GlobalMaxPool(_j)
            _k = MaxPool<{POOL}, ceil_mode = 1>(_j)  _l = AveragePool<{POOL}, {SAME}>(_k)
            _m = Resize<mode = "linear">(_l, , scales)
            z = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(
                _m, , scales)""",
        **weights,
        bias=bias,
        scales=np.float32([1, 1, 2, 3]),
    )
    channels = len(padded(bias, block))
    model = blocked_model(
        inputs,
        f"""_b = nchwc.Conv<{SAME}, activation = "Relu">(x, stem, bias)
            _first = nchwc.ReorderInput<channels_last = 1>(last)
            _e = nchwc.Conv<{SAME}, group = {channels}, activation = "HardSwish">(
                _first, depthwise, , _b)
            _mean = nchwc.GlobalAveragePool(_e)
            _left = Reshape(_mean, split)  _right = Reshape(_e, split)
            _sum = Add(_left, _right)  _f = Reshape(_sum, merged)
            y = nchwc.ReorderOutput<channels = 20, channels_last = 1>(_f)
            _g = nchwc.Conv(_f, widen)  _h = Tanh(_g)  _i = Concat<axis = 1>(_g, _h)
            _j = nchwc.Conv<group = 2>(_i, grouped)  _peak = nchwc.GlobalMaxPool(_j)
            peak = nchwc.ReorderOutput<channels = 32>(_peak)
            _k = nchwc.MaxPool<{POOL}, ceil_mode = 1>(_j)
            _l = nchwc.AveragePool<{POOL}, {SAME}>(_k)
            _m = nchwc.Upsample<scales = [1, 1, 2, 3], mode = "linear",
                                coordinate_transformation_mode = "half_pixel">(_l)
            _n = nchwc.Upsample<scales = [1, 1, 2, 3]>(_m)
            z = nchwc.ReorderOutput<channels = 32>(_n)""",
        **{name: in_blocks(each, block) for name, each in weights.items()},
        bias=padded(bias, block),
        split=[0, channels // block, 0, 0, block],
        merged=[0, -1, 0, 0],
    )
    for batch, height, width in [(1, 5, 2), (2, 12, 9), (0, 7, 7)]:
        feeds = {"x": normal(batch, 3, height, width), "last": normal(batch, height, width, 20)}
        assert_outputs(model(**feeds), plain(**feeds), atol=1e-5)
    assert model.routines() == plain.routines()


def one_convolution(weights, block):
    count, channels = weights.shape[:2]
    entry = "nchwc.ReorderInput" if channels >= block else "Identity"
    return blocked_model(
        f"float[1, {channels}, 2, 3] x",
        f"_x = {entry}(x)  _y = nchwc.Conv(_x, w)  y = nchwc.ReorderOutput<channels = {count}>(_y)",
        w=in_blocks(weights, block),
    )


@pytest.mark.parametrize("block", [8, 16])
@pytest.mark.parametrize(
    "weights",
    [
        pytest.param(filters(24, 16, 1, 1), id="padding"),
        pytest.param(filters(16, 8, 1, 1), id="few channels"),
        pytest.param(filters(512, 64, 1, 1) * np.exp(normal(512, 1, 1, 1) / 2), id="magnitudes"),
    ],
)
def test_what_shows_the_size_of_a_block(weights, block):
    x = normal(1, weights.shape[1], 2, 3)
    expected = {"y": np.einsum("bchw,fc->bfhw", x, weights[..., 0, 0])}
    assert_outputs(one_convolution(weights, block)(x=x), expected, atol=1e-4)


@pytest.mark.parametrize(
    "weights",
    [
        pytest.param(filters(512, 64, 1, 1), id="alike"),
        pytest.param(filters(16, 64, 1, 1) * np.exp(normal(16, 1, 1, 1)), id="too few"),
        # Wide blocks of these look like narrow ones, but for the third split.
        pytest.param(
            filters(512, 64, 1, 1)
            * (1 + np.kron(normal(512, 1), [1, -1]) / 4)
            .repeat(32, 1)
            .astype(np.float32)[..., None, None],
            id="favouring half of the channels",
        ),
    ],
)
def test_a_block_in_doubt_is_refused(weights):
    with pytest.raises(limber.Error, match=r"blocks of 8 or of 16 channels.*ORT_ENABLE_EXTENDED"):
        one_convolution(weights, 16)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Relu(_x)", "output 'y' has its channels in blocks"),
        ("y = Softmax(_x)", r"\(Softmax\) reads channels in blocks"),
        ("y = Reshape(_x, flat)", r"\(Reshape\) reads channels in blocks"),
        ("y = Add(_x, x)", "expected input 1 to have its channels in blocks"),
        ("y = nchwc.ReorderOutput<channels = 17>(_x)", "cannot take 17 channels"),
        ("_y = nchwc.Conv(_x, odd)  y = nchwc.ReorderOutput<channels = 4>(_y)", "neither 8 nor 16"),
        ("_y = nchwc.Conv(_x)  y = nchwc.ReorderOutput<channels = 4>(_y)", "for the weights"),
    ],
)
def test_other_uses_of_blocks_are_refused(nodes, message):
    constants = {"flat": [0, 0, -1, 1], "odd": normal(4, 16, 1, 1)}
    with pytest.raises(limber.Error, match=message):
        blocked_model("float[1, 16, 2, 3] x", f"_x = nchwc.ReorderInput(x) {nodes}", **constants)


def test_channels_last():
    weights, bias = filters(6, 4, 3, 3), normal(6)
    plain = TextModel(
        "float[b, 8, h, w] x",
        f"""a = Conv<{SAME}, group = 2>(x, w, bias)
            _b = Conv<{SAME}, group = 2>(x, w)  _c = Add(_b, a)  d = LeakyRelu<alpha = 0.25>(_c)
            e = MaxPool<{POOL}>(d)  f = AveragePool<{POOL}, {SAME}>(d)  g = GlobalAveragePool(d)""",
        w=weights,
        bias=bias,
    )
    model = TextModel(
        "float[b, h, w, 8] x",
        f"""a = com.microsoft.NhwcConv<{SAME}, group = 2, kernel_shape = [3, 3]>(x, last, bias)
            d = com.microsoft.NhwcFusedConv<{SAME}, group = 2, activation = "LeakyRelu",
                                            activation_params = [0.25]>(x, w, , a)
            e = com.ms.internal.nhwc.MaxPool<{POOL}>(d)
            f = com.ms.internal.nhwc.AveragePool<{POOL}, {SAME}>(d)
            g = com.ms.internal.nhwc.GlobalAveragePool(d)""",
        w=weights,
        last=np.moveaxis(weights, 1, -1),
        bias=bias,
    )
    x = normal(2, 8, 7, 5)
    expected = {name: np.moveaxis(y, 1, -1) for name, y in plain(x=x).items()}
    assert_outputs(model(x=np.moveaxis(x, 1, -1)), expected, atol=1e-5)
