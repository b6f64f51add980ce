import numpy as np
import pytest

import limber
from tests.operators.microsoft import integers, softmax
from tests.operators.one_node import normal
from tests.operators.text_model import TextModel, assert_outputs


def microsoft_model(inputs, nodes, **constants):
    return TextModel(inputs, nodes.replace("ms.", "com.microsoft."), **constants)


def test_forerunners_of_standard_operators():
    model = microsoft_model(
        "float[n, m] x, int32[k, 2] places, int32 limit, float[u] items, int16[n, m] shorts",
        """picked = ms.GatherND(x, places)  lower = ms.Trilu<upper = 0>(x)
           _row = ms.ExpandDims(x, first)  image = ms.ExpandDims(_row, first)
           sampled = ms.GridSample<mode = "nearest", align_corners = 1>(image, corner)
           framed = ms.Pad(x, pads, fill)  steps = ms.Range(first, limit)
           values, inverse, counts = ms.Unique(items)
           _columns = Transpose(shorts)  product = ms.MatMulInteger16(shorts, _columns)""",
        first=np.int32(0),
        corner=np.float32([[[[1, -1]]]]),
        pads=[[1, 0, 0, 2]],
        fill=np.float32([7]),
    )
    x, places = normal(3, 4), integers(-3, 3, 5, 2)
    shorts = integers(-9000, 9000, 3, 4, dtype=np.int16)
    items = np.float32([2, np.nan, 2, np.nan, 0])
    expected = {
        "picked": x[*places.T],
        "lower": np.tril(x),
        "image": x[None, None],
        "sampled": x[None, None, :1, -1:],
        "framed": np.pad(x, [(1, 0), (0, 2)], constant_values=7),
        "steps": np.arange(4),
        "values": [2, np.nan, np.nan, 0],
        "inverse": [0, 1, 0, 2, 3],
        "counts": [2, 1, 1, 1],
        "product": shorts.astype(int) @ shorts.T,
    }
    assert_outputs(
        model(x=x, places=places, limit=np.int32(4), items=items, shorts=shorts), expected
    )


def test_inverse():
    model = microsoft_model("float[b, n, m] x", "y = ms.Inverse(x)")
    for x in [normal(2, 5, 5), normal(1, 1, 1), normal(0, 3, 3), np.float32([[[0, 2], [4, 0]]])]:
        assert_outputs(model(x=x), {"y": np.linalg.inv(x.astype(float))}, rtol=1e-6)


def test_transposed_convolution_with_pads_from_the_run():
    constants = {"w": normal(3, 2, 3, 4), "bias": normal(2)}
    window = "strides = [2, 3], output_padding = [1, 0]"
    model = microsoft_model(
        "float[b, 3, h, w] x, int64[p] pads",
        f"y = ms.ConvTransposeWithDynamicPads<{window}>(x, w, pads, bias)",
        **constants,
    )
    plain = TextModel(
        "float[b, 3, h, w] x",
        f"y = ConvTranspose<{window}, pads = [1, 0, 2, 3]>(x, w, bias)",
        **constants,
    )
    x = normal(2, 3, 4, 5)
    assert_outputs(model(x=x, pads=[1, 0, 2, 3]), plain.reference(x=x), atol=1e-5)
    for pads in [[-1, 0, 0, 0], [6, 0, 5, 0], [2**62, 0, 2**62, 0]]:
        with pytest.raises(limber.InputError, match="pads that fit"):
            model(x=x, pads=pads)


def test_fusions_with_a_bias():
    constants = {"bias": normal(8), "w": normal(8, 8)}
    inputs = "float[b, h, s, 8] x, float[b, 1, 1, 8] by_sample, float[s, 8] by_row"
    model = microsoft_model(
        inputs,
        """added = ms.BiasAdd(x, bias, x)  gated = ms.BiasSplitGelu(x, bias)
           product = ms.GemmFastGelu(x, w, bias)
           inner = ms.BiasSoftmax<axis = -1, is_inner_broadcast = 1>(x, by_sample)
           outer = ms.BiasSoftmax<axis = 3, is_inner_broadcast = 0>(x, by_row)
           whole = ms.BiasSoftmax<axis = 2, is_inner_broadcast = 0>(x, by_row)""",
        **constants,
    )
    plain = TextModel(
        inputs,
        """_sum = Add(x, bias)  added = Add(_sum, x)
           _value, _gate = Split<axis = -1, num_outputs = 2>(_sum)
           _open = Gelu(_gate)  gated = Mul(_value, _open)
           _a = MatMul(x, w)  _b = Add(_a, bias)  product = Gelu<approximate = "tanh">(_b)""",
        **constants,
    )
    for batch in [2, 0]:
        x, by_sample, by_row = normal(batch, 3, 5, 8), normal(batch, 1, 1, 8), normal(5, 8)
        feeds = {"x": x, "by_sample": by_sample, "by_row": by_row}
        expected = plain(**feeds) | {
            "inner": softmax(x + by_sample),
            "outer": softmax(x + by_row),
            "whole": softmax((x + by_row).reshape(batch, 3, 40)).reshape(x.shape),
        }
        assert_outputs(model(**feeds), expected, atol=1e-5)


def test_group_norms():
    gamma, beta, bias = normal(3, 6)
    model = microsoft_model(
        "float[b, h, w, 6] x, float[b, 6] skip",
        """last = ms.GroupNorm<groups = 2, activation = 1>(x, gamma, beta)
           _x = Transpose<perm = [0, 3, 1, 2]>(x)
           first = ms.GroupNorm<groups = 2, activation = 0, channels_last = 0>(_x, gamma, beta)
           skipped, sum = ms.SkipGroupNorm<groups = 2, activation = 0>(
               x, gamma, beta, skip, bias)""",
        gamma=gamma,
        beta=beta,
        bias=bias,
    )

    def normalized(x):
        groups = x.reshape(len(x), -1, 2, 3)
        centered = groups - groups.mean((1, 3), keepdims=True)
        scaled = centered / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
        return scaled.reshape(x.shape) * gamma + beta

    x, skip = normal(2, 4, 5, 6), normal(2, 6)
    y, total = normalized(x), x + skip[:, None, None] + bias
    expected = {
        "last": y / (1 + np.exp(-y)),
        "first": np.moveaxis(y, -1, 1),
        "skipped": normalized(total),
        "sum": total,
    }
    assert_outputs(model(x=x, skip=skip), expected, atol=1e-5)
