"""Large products with constant weights are as accurate as plain sums, whichever tile makes them.

Only a processor with separate adders takes Winograd's inner product, which these put at risk.
"""

import numpy as np
import pytest

from tests.operators.text_model import TextModel

ROWS, DEPTH, COLUMNS = 100, 700, 500
random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def decades(span, *shape):
    return np.float32(10) ** random.uniform(-span, span, shape).astype(np.float32)


def product_with(weights):
    model = TextModel(
        f"float[n, {len(weights)}] x", "y = MatMul(x, w)", w=weights.astype(np.float32)
    )
    return lambda x: model(x=x.astype(np.float32))["y"]


def assert_accurate(got, x, weights):
    """Each sum's error is in proportion to its own terms."""
    x, weights = x.astype(np.float64), weights.astype(np.float64)
    assert (abs(got - x @ weights) <= 2e-6 * (abs(x) @ abs(weights))).all()


@pytest.fixture(scope="module")
def learned():
    weights = normal(DEPTH, COLUMNS) / 30
    return weights, product_with(weights)


ROWS_OF_KINDS = {
    "normal": normal(ROWS, DEPTH),
    "positive": abs(normal(ROWS, DEPTH)) + 5,
    "of any size": normal(ROWS, DEPTH) * decades(30, ROWS, 1),
    "partly zero": normal(ROWS, DEPTH) * (random.random((ROWS, 1)) < 0.5),
    "of any density": normal(ROWS, DEPTH)
    * (random.random((ROWS, DEPTH)) < decades(1, ROWS, 1) / 8),
    "zero in one half": normal(ROWS, DEPTH) * (np.arange(DEPTH) < DEPTH // 2),
}


@pytest.mark.parametrize("kind", ROWS_OF_KINDS)
def test_rows(learned, kind):
    weights, product = learned
    assert_accurate(product(ROWS_OF_KINDS[kind]), ROWS_OF_KINDS[kind], weights)


@pytest.mark.parametrize("outlier", [100, 1e4, 1.7e9])
def test_a_huge_feature_leaves_the_few_sums_that_ignore_it(outlier):
    weights = normal(DEPTH, COLUMNS)
    weights[77, :10] = 0
    x = normal(ROWS, DEPTH)
    x[::2, 77] = outlier
    assert_accurate(product_with(weights)(x)[:, :10], x, weights[:, :10])


def test_a_group_of_huge_features_in_a_deep_product():
    weights, x = normal(3072, COLUMNS), normal(ROWS, 3072)
    weights[:64, :10] = 0
    x[:, :64] = 1e6 * random.uniform(1, 2, (ROWS, 64))
    assert_accurate(product_with(weights)(x)[:, :10], x, weights[:, :10])


def test_one_hot_rows_look_up_exactly(learned):
    weights, product = learned
    chosen = random.integers(DEPTH, size=ROWS)
    np.testing.assert_array_equal(product(np.eye(DEPTH)[chosen]), weights[chosen])


def test_absent_words_break_no_tie():
    weights = normal(DEPTH, COLUMNS)
    weights[:25, 1] = weights[:25, 0]
    x = np.pad(random.integers(1, 4, (ROWS, 25)), [(0, 0), (0, DEPTH - 25)])
    scores = product_with(weights)(x)
    np.testing.assert_array_equal(scores[:, 0], scores[:, 1])


def test_a_row_depends_on_no_other(learned):
    _, product = learned
    x = normal(ROWS, DEPTH)
    before = product(x)
    x[3, 600], x[40, 0], x[41] = np.inf, np.nan, 1e30
    after = product(x)
    assert np.isinf(after[3]).all()
    assert np.isnan(after[40]).all()
    others = np.delete(np.arange(ROWS), [3, 40, 41])
    np.testing.assert_array_equal(after[others], before[others])


def test_features_and_columns_in_any_units():
    units = decades(6, DEPTH, 1)
    weights = normal(DEPTH, COLUMNS) / units * decades(6, COLUMNS)
    x = normal(ROWS, DEPTH) * units.T
    assert_accurate(product_with(weights)(x), x, weights)


def test_unused_features_and_columns():
    weights = normal(DEPTH, COLUMNS)
    weights[5] = weights[:, 9] = 0
    x = normal(ROWS, DEPTH)
    x[:, 5] = 1e20
    product = product_with(weights)
    assert_accurate(product(x), x, weights)
    x[0, 5] = np.inf
    assert np.isnan(product(x)[0]).all()


DISTANCES = np.subtract.outer(np.linspace(0, 1, DEPTH), np.linspace(0, 1, COLUMNS))
WEIGHTS_THAT_SELECT = {
    "pruned": normal(DEPTH, COLUMNS) * (random.random((DEPTH, COLUMNS)) < 0.1),
    "banded": normal(DEPTH, COLUMNS) * (abs(DISTANCES) < 0.4),
    "decaying": np.exp(-50 * DISTANCES**2).astype(np.float32),
}


@pytest.mark.parametrize("kind", WEIGHTS_THAT_SELECT)
def test_a_huge_feature_reaches_only_the_sums_that_weigh_it(kind):
    weights = WEIGHTS_THAT_SELECT[kind]
    x = normal(ROWS, DEPTH)
    x[:, 0] = 1e12
    assert_accurate(product_with(weights)(x), x, weights)


def test_whole_sums_are_exact():
    weights = random.choice([-3, -2, -1, 1, 2, 3], (DEPTH, COLUMNS))
    x = random.integers(-99, 99, (ROWS, DEPTH))
    np.testing.assert_array_equal(product_with(weights / 8)(x), x @ weights / 8)


def test_sums_of_fixed_point_weights_are_exact():
    weights = np.round(normal(DEPTH, COLUMNS) * 4096) / 4096
    x = random.integers(2, size=(ROWS, DEPTH))
    np.testing.assert_array_equal(product_with(weights)(x), x @ weights.astype(np.float64))


@pytest.mark.parametrize("size", [1e-36, 1e30])
def test_weights_of_any_size(size):
    weights = normal(DEPTH, COLUMNS) * np.float32(size)
    x = normal(ROWS, DEPTH) / np.float32(size * 100)
    assert_accurate(product_with(weights)(x), x, weights)
