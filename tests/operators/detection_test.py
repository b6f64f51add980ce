import numpy as np
import pytest

import limber
from tests.operators.one_node import OneNode, assert_close, fed, normal


@pytest.mark.parametrize(("dtype", "centered"), [(np.float32, 0), (np.float32, 1), (np.float64, 0)])
def test_suppression(tmp_path, dtype, centered):
    inputs = [fed("n", "b", 4, dtype=dtype), fed("n", "c", "b", dtype=dtype)]
    inputs += [fed(1, dtype=np.int64), np.array([0.2], dtype), fed(1, dtype=dtype)]
    node = OneNode(tmp_path, "NonMaxSuppression", *inputs, center_point_box=centered)
    for batch, classes, count, limit, least in [
        (2, 3, 70, 2**63 - 1, 0),
        (1, 2, 40, 3, -9),
        (1, 1, 5, 0, 0),
        (1, 1, 5, 5, 9),
        (2, 1, 0, 5, 0),
        (0, 1, 4, 5, 0),
    ]:
        boxes = np.abs(normal(batch, count, 4, dtype=dtype))
        scores = normal(batch, classes, count, dtype=dtype).round(1)
        scores[..., :1] = np.nan
        node.check(boxes, scores, np.array([limit]), np.array([least], dtype))


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_samples_each_region_by_its_size(tmp_path, mode):
    inputs = fed("n", 3, "h", "w"), fed("r", 4), fed("r", dtype=np.int64)
    node = OneNode(tmp_path, "RoiAlign", *inputs, output_height=2, output_width=3, mode=mode)
    boxes = np.array([[0, 0, 9, 7], [1.5, 2, 2, 3], [-4, -3, 15, 4], [3, 3, 3, 3]], np.float32)
    batches = np.array([1, 0, 1, 0])
    x = normal(2, 3, 7, 9)
    node.check(x, boxes, batches)
    node.check(normal(2, 3, 1, 1), boxes, batches)
    node.check(x, boxes[:0], batches[:0])
    with pytest.raises(limber.Error, match="batch index 2 is out of range for 2"):
        node.run(x, boxes, batches + 1)
    with pytest.raises(limber.Error, match="too large"):
        node.run(x, boxes * 1e5, batches)
    assert not node.run(x, boxes * np.nan, batches)[0].any()


def test_roi_max_pool(tmp_path):
    node = OneNode(tmp_path, "MaxRoiPool", fed("n", 1, "h", "w"), fed("r", 5), pooled_shape=[2, 2])
    x = np.arange(40, dtype=np.float32).reshape(2, 1, 4, 5)
    regions = np.array([[0, 0, 0, 4, 3], [1, 2.5, 1, 9, 1], [0, -9, -9, -5, -5]], np.float32)
    want = np.array([[7, 9, 17, 19], [29, 0, 29, 0], [0, 0, 0, 0]], np.float32)
    assert_close(node.run(x, regions)[0], want.reshape(3, 1, 2, 2))
