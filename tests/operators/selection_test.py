import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel, assert_outputs

INF, NAN = np.inf, np.nan
random = np.random.default_rng(0)


@pytest.mark.parametrize(("name", "dtype"), [("float16", np.float16), ("double", np.float64)])
def test_top_k_ranks_nan_highest_and_zeros_alike(name, dtype):
    model = TextModel(
        f"{name}[n] x, int64[1] k",
        "values, most = TopK(x, k)  _, least = TopK<largest = 0>(x, k)",
    )
    x = np.array([0.0, -INF, -NAN, -0.0, INF, -1, NAN, 0.0], dtype)
    most, least = np.array([2, 6, 4, 0, 3, 7, 5, 1]), np.array([1, 5, 0, 3, 7, 4, 2, 6])
    for k in [8, 3, 0]:
        expected = {"values": x[most[:k]], "most": most[:k], "least": least[:k]}
        assert_outputs(model(x=x, k=[k]), expected)
    for k in [9, -1]:
        with pytest.raises(limber.InputError, match=f"got {k}"):
            model(x=x, k=[k])


def test_top_k_of_large_integers_along_an_inner_axis():
    model = TextModel("int64[a, b, c] x", "values, _ = TopK<axis = 1>(x, k)", k=[3])
    x = random.choice([-(2**63), -(2**63) + 1, 0, 2**63 - 2, 2**63 - 1], (2, 9, 5))
    assert_outputs(model(x=x), {"values": np.sort(x, 1)[:, :-4:-1]})


def test_unique_slices():
    model = TextModel(
        "int32[m, n] x",
        """flat, flat_first, flat_inverse, flat_counts = Unique(x)
           columns, first, inverse, counts = Unique<axis = 1, sorted = 0>(x)""",
    )
    for shape in [(3, 200), (1, 1), (2, 0)]:
        x = random.integers(-1, 2, shape, np.int32)
        names = ["flat", "flat_first", "flat_inverse", "flat_counts"]
        expected = dict(zip(names, np.unique(x.ravel(), True, True, True), strict=True))
        columns = [tuple(column) for column in x.T]
        distinct = list(dict.fromkeys(columns))
        first = [columns.index(column) for column in distinct]
        expected |= {
            "columns": x[:, first],
            "first": first,
            "inverse": [distinct.index(column) for column in columns],
            "counts": [columns.count(column) for column in distinct],
        }
        assert_outputs(model(x=x), expected)


def test_masks_select_some_none_or_all():
    model = TextModel(
        "float[a, b, c] x, bool[n] keep",
        "where = NonZero(x)  kept = Compress<axis = -1>(x, keep)",
    )
    for shape in [(3, 4, 500), (1, 1, 1), (2, 0, 3)]:
        for choices in [[0.0, -0.0, 1, NAN], [0], [2]]:
            x = random.choice(choices, shape).astype(np.float32)
            keep = random.choice(choices, shape[2] - 1) != 0
            expected = {"where": np.nonzero(x), "kept": x[..., :-1][..., keep]}
            assert_outputs(model(x=x, keep=keep), expected)


def test_true_positions_at_any_length_and_density():
    model = TextModel("bool[n] flags", "where = NonZero(flags)")
    for length in [0, 1, 63, 64, 65, 200, 70001]:
        for density in [0.001, 0.5, 1]:
            # NumPy takes any byte but 0 as true.
            flags = ((random.random(length) < density) * random.integers(1, 256, length)).astype(
                "B"
            )
            assert_outputs(model(flags=flags.view(bool)), {"where": np.nonzero(flags)})
