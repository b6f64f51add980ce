"""The scalers and encoders of ai.onnx.ml."""

from functools import partial

import numpy as np
import pytest

import limber
from tests.operators.one_node import OneNode, assert_close, fed

MlNode = partial(OneNode, domain="ai.onnx.ml", opset=4)
NAN = np.nan
ROWS = np.float32([[-1, -4], [0, 0], [NAN, 2], [3, -4]])


@pytest.mark.parametrize(
    ("operator", "attributes", "x", "want"),
    [
        ("Scaler", {"offset": [1.0, 2.0], "scale": [0.5]}, np.int64([[3, 3]]), [[1, 0.5]]),
        ("Scaler", {"offset": [2.0**30], "scale": [2.0]}, np.float64([2**30 + 1]), [2]),
        ("Normalizer", {}, ROWS, [[1, 4], [0, 0], [NAN, 1], [1, -4 / 3]]),
        ("Normalizer", {"norm": "L1"}, ROWS, [[-0.2, -0.8], [0, 0], [NAN, NAN], [3 / 7, -4 / 7]]),
        ("Normalizer", {"norm": "L2"}, np.int32([3, -4]), [0.6, -0.8]),
        ("Binarizer", {"threshold": 2.0}, np.float32([2, 2.5, -np.inf]), [0, 1, 0]),
        (
            "Imputer",
            {"imputed_value_floats": [7.0, 8.0], "replaced_value_float": NAN},
            np.float32([[NAN, 0], [1, NAN]]),
            [[7, 0], [1, 8]],
        ),
        ("Imputer", {"imputed_value_int64s": [7]}, np.int64([0, 2]), np.int64([7, 2])),
        (
            "OneHotEncoder",
            {"cats_int64s": [5, 0, 5]},
            np.float32([5.5, NAN, -0.5, 2]),
            [[0, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0]],
        ),
        (
            "LabelEncoder",
            {"keys_floats": [NAN, 1.5, 0.0, 1.5], "values_int64s": [1, 2, 3, 4]},
            np.float32([[NAN, 1.5], [-0.0, np.inf]]),
            np.int64([[1, 2], [3, -1]]),
        ),
    ],
)
def test_results(tmp_path, operator, attributes, x, want):
    node = MlNode(tmp_path, operator, fed(*"nm"[: x.ndim], dtype=x.dtype), **attributes)
    assert_close(node.run(x)[0], np.float32(want) if isinstance(want, list) else want, 1e-6)


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("Binarizer", {}, "holds a NaN"),
        ("OneHotEncoder", {"cats_int64s": [0, 2], "zeros": 0}, "an unknown category"),
        ("Scaler", {"scale": [1.0, 2.0, 3.0]}, "expected 3 features"),
    ],
)
def test_bad_inputs(tmp_path, operator, attributes, message):
    node = MlNode(tmp_path, operator, fed("n", "m"), **attributes)
    with pytest.raises(limber.Error, match=message):
        node.run(ROWS)


def test_many_keys(tmp_path):
    ends = np.iinfo(np.int64)
    keys = np.r_[ends.max, np.random.default_rng(0).permutation(100_000) * 3, ends.min]
    values = np.arange(len(keys), dtype=np.float32)
    given = {"keys_int64s": keys, "values_floats": values, "default_float": -7.0}
    node = MlNode(tmp_path, "LabelEncoder", fed("n", dtype=np.int64), **given)
    assert_close(node.run(keys)[0], values, 0)
    assert_close(node.run(keys[1:-1] - 1)[0], np.full(100_000, -7, np.float32), 0)
    assert node.run(keys[:0])[0].shape == (0,)


def test_features_are_picked_and_joined(tmp_path):
    node = MlNode(tmp_path, "ArrayFeatureExtractor", fed("n"), fed("m", 1, dtype=np.int64))
    assert node.run(ROWS[0], np.int64([[1], [1], [0]]))[0].tolist() == [[-4, -4, -1]]
    with pytest.raises(limber.Error, match="index 2 is out of range"):
        node.run(ROWS[0], np.int64([[2]]))

    inputs = fed("n", "a", 2, dtype=np.int64), fed("n", "b")
    node = MlNode(tmp_path, "FeatureVectorizer", *inputs, inputdimensions=[3, 3])
    (joined,) = node.run(np.arange(8).reshape(2, 2, 2), ROWS[:2])
    assert joined.tolist() == [[0, 1, 2, -1, -4, 0], [4, 5, 6, 0, 0, 0]]


def test_strings_are_mapped_either_way(tmp_path):
    given = {"cats_strings": ["b", "", "é", "b"], "cats_int64s": [4, 5, 6, 7]}
    node = MlNode(tmp_path, "CategoryMapper", fed("n", dtype=object), **given)
    assert node.run(np.array(["é", "new", "b", ""], object))[0].tolist() == [6, -1, 7, 5]
    node = MlNode(tmp_path, "LabelEncoder", fed("n", dtype=np.int64), classes_strings=["a", "b"])
    assert node.run(np.int64([1, 2, 0, -1]))[0].tolist() == ["b", "_Unused", "a", "_Unused"]
    node = MlNode(tmp_path, "OneHotEncoder", fed("n", dtype=object), cats_strings=["b", "a"])
    assert node.run(np.array(["a", "c", "b"], object))[0].tolist() == [[0, 1], [0, 0], [1, 0]]
