import numpy as np
import pytest

import limber
from tests.operators.one_node import OneNode, assert_close, fed, normal
from tests.operators.text_model import TextModel, assert_outputs

IMAGES = fed("b", "c", "h", "w")
BIAS = np.array([1, -2, 3], np.float32)


@pytest.mark.parametrize(
    ("operator", "attributes", "reference"),
    [
        ("Affine", {"alpha": 2.0, "beta": -1.0}, lambda x: 2 * x - 1),
        ("Scale", {"scale": 3.0}, lambda x: 3 * x),
        ("ScaledTanh", {"alpha": 2.0, "beta": 0.5}, lambda x: 2 * np.tanh(x / 2)),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 3.0}, lambda x: 2 * np.logaddexp(3 * x, 0)),
        ("ImageScaler", {"scale": 0.5}, lambda x: x / 2),
        ("ImageScaler", {"scale": 0.5, "bias": BIAS}, lambda x: x / 2 + BIAS[:, None, None]),
        ("Crop", {"border": [1, 2, 3, 0]}, lambda x: x[..., 2:, 1:-3]),
        ("Crop", {"border": [1, 2, 0, 0], "scale": [3, 5]}, lambda x: x[..., 2:5, 1:6]),
    ],
)
def test_images(tmp_path, operator, attributes, reference):
    node = OneNode(tmp_path, operator, IMAGES, opset=7, **attributes)
    for x in [normal(1, 3, 5, 6), normal(2, 3, 11, 19)]:
        assert_close(node.run(x)[0], reference(x))


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("ImageScaler", {"bias": BIAS}, "a bias for each channel"),
        ("Crop", {"border": [3, 0, 3, 0]}, "a crop within the 5 pixels of axis 3"),
        ("Crop", {"border": [0, 2, 0, 0], "scale": [3, 1]}, "a crop within the 4 pixels of axis 2"),
    ],
)
def test_an_image_that_does_not_fit(tmp_path, operator, attributes, message):
    node = OneNode(tmp_path, operator, IMAGES, opset=7, **attributes)
    with pytest.raises(limber.Error, match=message):
        node.run(normal(1, 2, 4, 5))


def test_dynamic_slice(tmp_path):
    bound = fed(1, dtype=np.int64)
    node = OneNode(tmp_path, "DynamicSlice", fed("n", "m"), bound, bound, np.array([1]), opset=9)
    x = normal(3, 8)
    assert_close(node.run(x, np.array([2]), np.array([-1]))[0], x[:, 2:-1])


def test_mean_variance_normalization_before_it_had_axes():
    model = TextModel(
        "float[b, c, h, w] x",
        """by_channel = MeanVarianceNormalization(x)
           whole = MeanVarianceNormalization<across_channels = 1>(x)
           centered = MeanVarianceNormalization<normalize_variance = 0>(x)""",
        opset=8,
    )
    x = normal(2, 3, 5, 7) * 2 + BIAS[:, None, None]
    centered = x - x.mean((0, 2, 3), keepdims=True)
    expected = {
        "by_channel": centered / x.std((0, 2, 3), keepdims=True),
        "whole": (x - x.mean()) / x.std(),
        "centered": centered,
    }
    assert_outputs(model(x=x), expected, atol=1e-5)
