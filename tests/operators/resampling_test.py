import numpy as np
import pytest

import limber
from tests.operators.one_node import OneNode, assert_close, fed, normal


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "nearest"},
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
        {"mode": "cubic", "antialias": 1, "exclude_outside": 1},
    ],
    ids=str,
)
def test_resize_to_sizes_from_data(tmp_path, options):
    inputs = fed("n", "h", "w"), None, None, fed(2, dtype=np.int64)
    node = OneNode(tmp_path, "Resize", *inputs, axes=[2, 1], **options)
    for shape, sizes in [((2, 3, 4), [11, 5]), ((1, 1, 1), [3, 2]), ((1, 9, 13), [2, 4])]:
        node.check(normal(*shape), np.array(sizes))
    assert node.run(normal(2, 0, 4), np.array([3, 0]))[0].shape == (2, 0, 3)
    for sizes, message in [([2, -1], "got -1"), ([2**31, 2**31], "too large")]:
        with pytest.raises(limber.Error, match=message):
            node.run(normal(1, 2, 2), np.array(sizes))
    with pytest.raises(limber.Error, match="cannot resize axis 1"):
        node.run(normal(1, 0, 2), np.array([2, 2]))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_scales_that_keep_the_shape_copy_the_input(tmp_path, mode):
    node = OneNode(tmp_path, "Resize", fed("h", "w"), None, fed(2), mode=mode)
    x = normal(8, 8)
    np.testing.assert_array_equal(node.run(x, np.float32([1.1, 1.1]))[0], x)


def test_nearest_takes_a_near_tie_as_a_tie(tmp_path):
    node = OneNode(tmp_path, "Resize", fed("n"), None, fed(1), nearest_mode="round_prefer_ceil")
    (got,) = node.run(np.arange(17, dtype="f"), np.float32([0.3]))
    assert got.tolist() == [1, 5, 8, 11, 15]


def test_resize_by_scales_from_data(tmp_path):
    node = OneNode(tmp_path, "Resize", fed("h", "w"), None, fed(2), mode="linear")
    x = np.array([[1, 3], [np.inf, np.inf]], np.float32)
    want = np.array([[1, 1.5, 2.5, 3], [np.inf] * 4], np.float32)
    assert_close(node.run(x, np.array([1, 2], np.float32))[0], want)
    for scale in [0, -1, np.nan, np.inf]:
        with pytest.raises(limber.Error, match="subject"):
            node.run(x, np.array([1, scale], np.float32))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_survives_any_coordinate(tmp_path, mode, padding):
    inputs = fed(1, 1, "h", "w"), fed(1, 1, "k", 2)
    node = OneNode(tmp_path, "GridSample", *inputs, mode=mode, padding_mode=padding)
    x = np.array([[[[1, 2], [3, 4]]]], np.float32)
    far = [[np.inf, np.inf], [-1e30, 3e9], [3e9, -np.inf], [np.nan, 0], [0.5, -0.5]]
    grid = np.array(far, np.float32).reshape(1, 1, -1, 2)
    y = node.run(x, grid)[0].ravel()
    assert y[-1] == pytest.approx(2)
    if padding != "reflection":
        assert y[:3] == pytest.approx([4, 3, 2] if padding == "border" else [0, 0, 0])
    with pytest.raises(limber.Error, match="spatial sizes from 1"):
        node.run(x[:, :, :0], grid)
