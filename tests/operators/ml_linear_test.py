"""Linear models and support vector machines, against NumPy."""

import itertools
from functools import partial

import numpy as np
import pytest

import limber
from tests.operators.microsoft import MicrosoftNode, softmax
from tests.operators.one_node import OneNode, assert_close, fed, normal

MlNode = partial(OneNode, domain="ai.onnx.ml", opset=1)
KERNELS = {
    "LINEAR": lambda x, v: x @ v.T,
    "POLY": lambda x, v: (0.25 * x @ v.T + 0.5) ** 3,
    "RBF": lambda x, v: np.exp(-0.25 * ((x[:, None] - v) ** 2).sum(-1)),
    "SIGMOID": lambda x, v: np.tanh(0.25 * x @ v.T + 0.5),
}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("count", "transform", "expected"),
    [
        (5, "SOFTMAX", softmax),
        (1, "LOGISTIC", lambda s: sigmoid(np.hstack([-s, s]))),
        (1, "NONE", lambda s: np.hstack([1 - s, s])),
    ],
)
def test_linear_classifier(tmp_path, count, transform, expected):
    weights, intercepts, labels = normal(count, 6), normal(count), np.arange(max(count, 2)) * 3 - 1
    node = MlNode(
        tmp_path,
        "LinearClassifier",
        fed("n", "features", dtype=np.float64),
        outputs=2,
        coefficients=weights.ravel(),
        intercepts=intercepts,
        classlabels_ints=labels,
        post_transform=transform,
    )
    for rows in (0, 1, 37):
        x = normal(rows, 6)
        scores = x @ weights.T + intercepts
        got_labels, got_scores = node.run(x.astype(np.float64))
        best = scores.argmax(1) if count > 1 else (scores[:, 0] > 0).astype(int)
        assert got_labels.tolist() == labels[best].tolist()
        assert_close(got_scores, expected(scores))
    with pytest.raises(limber.Error, match="expected rows of 6 features"):
        node.run(np.zeros((2, 5)))


def test_probit_of_one_row(tmp_path):
    given = {"targets": 3, "coefficients": [0.025, 0.3, 0.8413], "post_transform": "PROBIT"}
    node = MlNode(tmp_path, "LinearRegressor", fed(1), **given)
    assert_close(node.run(np.ones(1, np.float32))[0], np.float32([[-1.96, -0.524, 1]]), 2e-3)


def coupled(wins):
    """libsvm's iteration, where wins[a, b] is the chance that class a beats class b."""
    q = np.diag((wins**2).sum(0)) - wins * wins.T
    p = np.full(len(q), 1 / len(q))
    while np.abs(q @ p - p @ q @ p).max() >= 0.005 / len(q):
        for c in range(len(q)):
            p[c] += (p @ q @ p - q[c] @ p) / q[c, c]
            p /= p.sum()
    return p


@pytest.mark.parametrize(
    ("kernel", "sizes", "has_probabilities"),
    [
        ("RBF", [9, 1, 0, 20, 4], True),
        ("SIGMOID", [3, 5], True),
        ("POLY", [3, 4, 5], False),
        ("LINEAR", [6, 2], False),
    ],
)
def test_svm_classifier(tmp_path, kernel, sizes, has_probabilities):
    classes = len(sizes)
    first, second = np.array(list(itertools.combinations(range(classes), 2))).T
    vectors, coefficients = normal(sum(sizes), 5), normal(classes - 1, sum(sizes))
    intercepts, slopes, offsets = normal(3, len(first))
    node = MlNode(
        tmp_path,
        "SVMClassifier",
        fed("n", 5),
        outputs=2,
        kernel_type=kernel,
        kernel_params=[0.25, 0.5, 3.0],
        support_vectors=vectors.ravel(),
        vectors_per_class=sizes,
        coefficients=coefficients.ravel(),
        rho=intercepts,
        classlabels_ints=range(10, 10 + classes),
        **({"prob_a": slopes, "prob_b": offsets} if has_probabilities else {}),
    )
    owners = np.repeat(np.arange(classes), sizes)
    weights = (owners == first[:, None]) * coefficients[second - 1]
    weights += (owners == second[:, None]) * coefficients[first]
    x = normal(21, 5)
    decisions = KERNELS[kernel](x, vectors) @ weights.T + intercepts
    labels = [10 + np.bincount(row).argmax() for row in np.where(decisions > 0, first, second)]
    scores = decisions if classes > 2 else np.hstack([-decisions, decisions])
    if has_probabilities:
        wins = np.zeros((len(x), classes, classes))
        wins[:, first, second] = sigmoid(-decisions * slopes - offsets)
        wins[:, second, first] = 1 - wins[:, first, second]
        scores = np.float32([coupled(row) for row in wins])
    for rows in (0, 1, 21):
        got_labels, got_scores = node.run(x[:rows])
        assert got_labels.tolist() == labels[:rows]
        assert_close(got_scores, scores[:rows])


@pytest.mark.parametrize("one_class", [0, 1])
def test_svm_regressor(tmp_path, one_class):
    x, vectors, coefficients = normal(19, 20), normal(11, 20) / 3, normal(11, 1)
    node = MlNode(
        tmp_path,
        "SVMRegressor",
        fed("n", 20),
        kernel_type="RBF",
        kernel_params=[0.25, 0.5, 3.0],
        n_supports=11,
        support_vectors=vectors.ravel(),
        coefficients=coefficients.ravel(),
        rho=[0.001],
        one_class=one_class,
    )
    score = KERNELS["RBF"](x, vectors) @ coefficients + 0.001
    assert_close(node.run(x)[0], np.sign(score) if one_class else score, 1e-5)


def test_distances(tmp_path):
    inputs = fed("n", "k", dtype=np.float64), fed("m", "j", dtype=np.float64)
    node = MicrosoftNode(tmp_path, "CDist", *inputs, metric="euclidean")
    a, b = normal(7, 19, dtype=np.float64), normal(3, 19, dtype=np.float64)
    assert_close(node.run(a, b)[0], np.linalg.norm(a[:, None] - b, axis=-1), 1e-12)
    with pytest.raises(limber.Error, match="expected rows of one length"):
        node.run(a, b[:, 1:])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vectors_per_class": [3, -1]}, "'vectors_per_class': expected counts"),
        ({"vectors_per_class": [2]}, "'vectors_per_class': expected 2 elements"),
        ({"support_vectors": [1.0] * 3}, "'support_vectors': expected 2 rows"),
        ({"coefficients": [1.0]}, "'coefficients': expected 2 elements"),
        ({"prob_a": [1.0]}, "'prob_b': expected 1 elements"),
        ({"classlabels_ints": None}, "'classlabels_ints' or 'classlabels_strings' is missing"),
    ],
)
def test_malformed(tmp_path, changes, message):
    given = {
        "classlabels_ints": [0, 1],
        "vectors_per_class": [1, 1],
        "support_vectors": [1.0, 2.0],
        "coefficients": [1.0, -1.0],
        "rho": [0.0],
    }
    with pytest.raises(limber.CompileError, match=message):
        MlNode(tmp_path, "SVMClassifier", fed("n", 1), outputs=2, **given | changes)
