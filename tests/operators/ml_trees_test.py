"""Tree ensembles, against a walk in Python and against what ONNX Runtime gives."""

import operator
from functools import partial

import numpy as np
import pytest
from onnx import numpy_helper

import limber
from tests.operators.one_node import OneNode, assert_close, fed, normal

MlNode = partial(OneNode, domain="ai.onnx.ml", opset=3)
TESTS = {
    "BRANCH_LEQ": operator.le,
    "BRANCH_LT": operator.lt,
    "BRANCH_GTE": operator.ge,
    "BRANCH_GT": operator.gt,
    "BRANCH_EQ": operator.eq,
    "BRANCH_NEQ": operator.ne,
}
EDGES = [0, -0.0, 1, -1, 0.1, 2.5, 1e-45, np.inf, -np.inf, np.nan]
NODE_COLUMNS = "treeids nodeids modes featureids values missing_value_tracks_true"
NODE_COLUMNS += " truenodeids falsenodeids"


def attributes(nodes, weights, prefix="target"):
    """From a tuple for each node, and one for each weight: tree, leaf, target, value."""
    names = [f"nodes_{name}" for name in NODE_COLUMNS.split()]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*weights, strict=True)], strict=True))


def leaf(tree, number):
    return (tree, number, "LEAF", 0, 0.0, 0, 0, 0)


STUMP = [(0, 0, "BRANCH_LEQ", 0, 0.0, 0, 1, 2), leaf(0, 1), leaf(0, 2)]


def random_trees(rng, count, targets, mixes_targets):
    """Of any depth and with every test. Nodes are shared, and their ids are not their positions."""
    nodes, weights = [], []
    for tree in range(0, 3 * count, 3):
        splits = int(rng.choice([0, 1, 3, 7, 40]))
        ids = rng.permutation(2 * splits + 1).tolist()
        for i in range(splits):
            near = i + 1 + int(rng.integers(2))
            children = rng.permutation([ids[near], ids[splits + i + 1]]).tolist()
            test = (str(rng.choice(list(TESTS))), int(rng.integers(5)), float(rng.choice(EDGES)))
            nodes.append((tree, ids[i], *test, int(rng.integers(2)), *children))
        for number in ids[splits:]:
            nodes.append(leaf(tree, number))
            own = np.flatnonzero(rng.random(targets) < 0.6) if mixes_targets else [tree % targets]
            weights += [(tree, number, int(t), float(np.float32(rng.normal()))) for t in own]
    return nodes, weights


def reached_weights(nodes, weights, row, targets):
    by_id = {node[:2]: node for node in nodes}
    leaves = set()
    for node in {node[0]: node for node in reversed(nodes)}.values():
        while node[2] != "LEAF":
            tree, _, mode, feature, value, nan_passes, if_true, if_false = node
            x = row[feature]
            passes = TESTS[mode](x, x.dtype.type(value)) or (nan_passes and np.isnan(x))
            node = by_id[tree, if_true if passes else if_false]
        leaves.add(node[:2])
    reached = [weight for weight in weights if weight[:2] in leaves]
    return [[w[3] for w in reached if w[2] == target] for target in range(targets)]


def edge_rows(rng, count, dtype):
    if dtype == np.int64:
        return rng.integers(-2, 4, (count, 6))
    edges = np.array(EDGES, dtype)
    beside = [np.nextafter(edges, dtype(end)) for end in (-np.inf, np.inf)]
    return rng.choice(np.concatenate([edges, edges, *beside]), (count, 6))


@pytest.mark.parametrize(
    ("dtype", "aggregate", "targets", "mixes_targets"),
    [
        (np.float32, "SUM", 1, False),
        (np.float32, "AVERAGE", 6, True),
        (np.float64, "SUM", 4, False),
        (np.int64, "SUM", 2, True),
        (np.float32, "MIN", 5, True),
        (np.float64, "MAX", 2, False),
    ],
)
def test_regressor(tmp_path, dtype, aggregate, targets, mixes_targets):
    rng = np.random.default_rng(targets)
    trees = 4 if aggregate == "MIN" else 110
    nodes, weights = random_trees(rng, trees, targets, mixes_targets)
    given = attributes(nodes, weights)
    if dtype == np.float64:
        values = np.array(given.pop("nodes_values"))
        given["nodes_values_as_tensor"] = numpy_helper.from_array(values)
    base = np.arange(targets, dtype=np.float32)
    node = MlNode(
        tmp_path,
        "TreeEnsembleRegressor",
        fed("n", "features", dtype=dtype),
        n_targets=targets,
        aggregate_function=aggregate,
        base_values=base,
        **given,
    )
    combine = {"SUM": sum, "AVERAGE": lambda w: sum(w) / trees, "MIN": min, "MAX": max}[aggregate]
    x = edge_rows(rng, 75, dtype)
    rows = x.astype(np.float32) if dtype == np.int64 else x
    reached = [reached_weights(nodes, weights, row, targets) for row in rows]
    want = np.float32(
        [[combine(w) + base[t] if w else 0 for t, w in enumerate(row)] for row in reached]
    )
    for pick in (np.arange(count) % len(x) for count in (0, 1, 7, 8, 21, 75, 3001)):
        assert_close(node.run(x[pick])[0], want[pick], 1e-5)
    with pytest.raises(limber.Error, match="the trees read feature 4"):
        node.run(x[:, :4])


def test_a_very_deep_tree(tmp_path):
    """Its weights fit in 16 bits, and so are stored in them."""
    depth = 50_000
    nodes = [(0, i, "BRANCH_GT", 0, float(i), 0, i + 1, depth + 1 + i) for i in range(depth)]
    nodes += [leaf(0, depth + i) for i in range(depth + 1)]
    weights = [(0, depth + i, 0, float(i % 100)) for i in range(depth + 1)]
    given = attributes(nodes, weights)
    node = MlNode(tmp_path, "TreeEnsembleRegressor", fed("n", 1), n_targets=1, **given)
    x = np.float32([0, 5, 4321, 49_998, 1e9, 77, 30_001, 2, 40_040])[:, None]
    assert_close(node.run(x)[0], np.where(x < depth, (x + 1) % 100, 0), 0)


def test_trees_too_wide_for_the_routine(tmp_path):
    """Splits that each read a feature of their own, in one balanced tree."""
    splits = 2**17 - 1
    nodes = [(0, i, "BRANCH_LEQ", i, 0.0, 0, 2 * i + 1, 2 * i + 2) for i in range(splits)]
    nodes += [leaf(0, splits + i) for i in range(splits + 1)]
    given = attributes(nodes, [(0, splits + i, 0, float(splits + i)) for i in range(splits + 1)])
    node = MlNode(tmp_path, "TreeEnsembleRegressor", fed("n", splits), n_targets=1, **given)
    x, at = normal(9, splits), np.zeros((9, 1), int)
    for _ in range(17):
        at = 2 * at + 1 + (np.take_along_axis(x, at, 1) > 0)
    assert_close(node.run(x)[0], at.astype(np.float32), 0)


def test_many_trees_do_not_drift_and_a_tie_stays_one(tmp_path):
    count = 30_000
    nodes = [(tree, *node[1:]) for tree in range(count) for node in STUMP]
    weights = [(t, 1 + side, 0, side * (t % 2) / count) for t in range(count) for side in (0, 1)]
    given = attributes(nodes, weights, "class")
    node = MlNode(
        tmp_path,
        "TreeEnsembleClassifier",
        fed("n", 1),
        outputs=2,
        classlabels_int64s=[3, 4],
        **given,
    )
    for rows in (1, 100):
        labels, scores = node.run(np.ones((rows, 1), np.float32))
        assert_close(scores, np.full((rows, 2), 0.5, np.float32), 3e-8)
        assert labels.tolist() == [3] * rows


@pytest.mark.parametrize(
    ("left", "right", "options", "labels", "scores"),
    [
        ({0: 0.2}, {0: 0.7}, {}, [5, 7], [[0.8, 0.2], [0.3, 0.7]]),
        ({0: -0.2}, {0: 0.3}, {"base_values": [0.05]}, [5, 7], [[0.15, -0.15], [-0.35, 0.35]]),
        (
            {0: 0.2},
            {0: 0.7},
            {"post_transform": "LOGISTIC"},
            [5, 7],
            [[0.45, 0.55], [0.332, 0.668]],
        ),
        (
            {1: -0.2},
            {1: 0.3},
            {"post_transform": "SOFTMAX"},
            [5, 7],
            [[0.55, 0.45], [0.426, 0.574]],
        ),
        ({0: 0.2}, {1: 0.7}, {}, [1, 1], [[-0.2, 0.2], [0, 0.7]]),
        (
            {0: 0.2, 1: -0.2},
            {0: -0.3, 1: 0.3},
            {"base_values": [0.05, 0.11]},
            [1, 0],
            [[-0.31, 0.31], [0.19, -0.19]],
        ),
        ({1: -0.2}, {2: -0.7}, {}, [7, 9], [[0, -0.2, 0], [0, 0, -0.7]]),
        (
            {0: 1.0, 2: 2.0},
            {1: 3.0},
            {"post_transform": "SOFTMAX_ZERO"},
            [9, 7],
            [[0.269, 0, 0.731], [0, 1, 0]],
        ),
    ],
)
def test_classifier_as_in_onnx_runtime(tmp_path, left, right, options, labels, scores):
    weights = [(0, i, *item) for i, side in ((1, left), (2, right)) for item in side.items()]
    given = attributes(STUMP, weights, "class") | options
    given["classlabels_int64s"] = [5, 7, 9][: len(scores[0])]
    node = MlNode(tmp_path, "TreeEnsembleClassifier", fed("n", 1), outputs=2, **given)
    got_labels, got_scores = node.run(np.float32([[-1], [1]]))
    assert got_labels.tolist() == labels
    assert_close(got_scores, np.float32(scores), 1e-3)


def tree_with_sets(folder, dtype, **changes):
    def tensor(values, dtype=dtype):
        return numpy_helper.from_array(np.array(values, dtype))

    given = {
        "n_targets": 2,
        "tree_roots": [0, 1],
        "nodes_modes": tensor([6, 6], np.uint8),
        "nodes_splits": tensor([0, 0]),
        "membership_values": tensor([7, 1, 3, 1, 9, -np.inf, 4, np.nan, 2, 3, np.nan]),
        "nodes_missing_value_tracks_true": [1, 0],
        "nodes_featureids": [0, 0],
        "nodes_truenodeids": [0, 1],
        "nodes_trueleafs": [1, 1],
        "nodes_falsenodeids": [1, 2],
        "nodes_falseleafs": [0, 1],
        "leaf_targetids": [0, 1, 1],
        "leaf_weights": tensor([1, 10.1, 100]),
    }
    return MlNode(folder, "TreeEnsemble", fed("n", 1, dtype=dtype), opset=5, **given | changes)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_sets_in_trees_that_share_a_node(tmp_path, dtype):
    x = np.r_[np.arange(-1, 11, 0.5), np.nan, np.inf, -np.inf].astype(dtype)
    first = np.isin(x, [7, 1, 3, 9, -np.inf, 4]) | np.isnan(x)
    second = np.where(np.isin(x, [2, 3]), dtype(10.1), dtype(100))
    want = np.stack([first, second * (2 - first)], 1).astype(dtype)
    assert_close(tree_with_sets(tmp_path, dtype).run(x[:, None])[0], want, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_falseleafs": [0, 0], "nodes_falsenodeids": [1, 0]}, "a tree has a cycle"),
        ({"nodes_truenodeids": [0, 3]}, "'nodes_truenodeids': expected a number from 0 to 2"),
        ({"tree_roots": [-1]}, "'tree_roots': expected a number from 0 to 1, got -1"),
        ({"leaf_targetids": [0, 1, 2]}, "'leaf_targetids': expected a number from 0 to 1"),
        ({"membership_values": None}, "'membership_values': expected 2 sets, got 0"),
        ({"n_targets": 2**40}, "'n_targets': expected 1 to"),
    ],
)
def test_malformed_positions(tmp_path, changes, message):
    with pytest.raises(limber.CompileError, match=message):
        tree_with_sets(tmp_path, np.float32, **changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "a tree has a cycle"),
        ({"nodes_falsenodeids": [9, 0, 0]}, "'nodes_falsenodeids': tree 0 has no node 9"),
        ({"nodes_nodeids": [0, 1, 1]}, "tree 0 has node 1 twice"),
        ({"nodes_featureids": [-1, 0, 0]}, "'nodes_featureids': expected a number from 0"),
        ({"nodes_featureids": [1, 0, 0]}, "the trees read feature 1"),
        ({"nodes_values": [0.0]}, "'nodes_values': expected 3 elements, got 1"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "unknown mode 'BRANCH'"),
        ({"target_treeids": [4]}, "'target_nodeids': tree 4 has no node 1"),
        ({"target_ids": [1]}, "'target_ids': expected a number from 0 to 0"),
        ({"base_values": [1.0, 2.0]}, "'base_values': expected 1 elements"),
    ],
)
def test_malformed_ids(tmp_path, changes, message):
    given = attributes(STUMP, [(0, 1, 0, 1.0)]) | changes
    with pytest.raises(limber.CompileError, match=message):
        MlNode(tmp_path, "TreeEnsembleRegressor", fed("n", 1), n_targets=1, **given)
