import numpy as np
import pytest

import limber
from tests.operators.one_node import OneNode, fed, normal


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
def test_pooling_at_any_size(tmp_path, operator):
    geometry = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    node = OneNode(tmp_path, operator, fed(*"nchw"), **geometry)
    for shape in [(1, 1, 1, 1), (0, 2, 4, 4), (2, 9, 2, 5), (1, 2, 7, 20)]:
        node.check(normal(*shape))


def test_max_pool_points_at_the_first_maximum_or_nan(tmp_path):
    node = OneNode(tmp_path, "MaxPool", fed(*"ncw"), outputs=2, kernel_shape=[2], pads=[1, 0])
    x = np.array([[[-np.inf, 5, 5], [1, np.nan, 2]]], np.float32)
    maxima, indices = node.run(x)
    assert indices.tolist() == [[[0, 1, 1], [3, 4, 4]]]
    np.testing.assert_array_equal(maxima, x.ravel()[indices])


def test_unpooling_checks_its_indices(tmp_path):
    inputs = fed(1, 1, "w"), fed(1, 1, "w", dtype=np.int64)
    node = OneNode(tmp_path, "MaxUnpool", *inputs, kernel_shape=[2], strides=[2])
    x = np.array([[[7, 8]]], np.float32)
    for index in [-1, 4]:
        with pytest.raises(limber.Error, match=f"index {index} is out of range for 4"):
            node.run(x, np.array([[[1, index]]]))
    assert node.run(x, np.array([[[1, 2]]]))[0].tolist() == [[[0, 7, 8, 0]]]
