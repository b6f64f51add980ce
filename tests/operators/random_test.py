import math

import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel

COUNT = 100_000
# Six standard deviations of the mean of COUNT draws whose own is 1.
MARGIN = 6 / math.sqrt(COUNT)


def distance_from(cdf, samples):
    """The Kolmogorov-Smirnov statistic."""
    ordered = np.sort(samples.astype(np.float64))
    return abs(np.vectorize(cdf)(ordered) - np.arange(len(ordered)) / len(ordered)).max()


def test_distributions():
    model = TextModel(
        "float[n] p, float[1, 4] logits",
        f"""uniform = RandomUniformLike<low = -1.0, high = 3.0, seed = 1.0>(p)
            half = RandomUniformLike<dtype = 10, seed = 1.0>(p)
            normal = RandomNormal<shape = [{COUNT}], mean = 5.0, scale = 2.0, seed = 1.0>()
            coin = Bernoulli<seed = 1.0>(p)
            classes = Multinomial<sample_size = {COUNT}, seed = 1.0>(logits)""",
    )
    p = np.full(COUNT, 0.3, np.float32)
    got = model(p=p, logits=np.float32([[1000, -np.inf, 1000 + math.log(3), -np.inf]]))
    assert distance_from(lambda x: (x + 1) / 4, got["uniform"]) < MARGIN / 2
    assert (
        distance_from(lambda x: math.erfc((5 - x) / math.sqrt(8)) / 2, got["normal"]) < MARGIN / 2
    )
    assert got["half"].min() >= 0
    assert got["half"].max() < 1
    assert got["coin"].mean() == pytest.approx(0.3, abs=MARGIN / 2)
    assert set(got["classes"][0]) == {0, 2}
    assert (got["classes"] == 0).mean() == pytest.approx(0.25, abs=MARGIN / 2)
    assert abs(np.corrcoef(got["uniform"][1:], got["uniform"][:-1])[0, 1]) < MARGIN
    with pytest.raises(limber.InputError, match="NaN"):
        model(p=p, logits=np.float32([[0, np.nan, 0, 0]]))


def test_a_seed_repeats_a_session_whatever_its_threads():
    model = TextModel(
        "float[n] x",
        """seeded = RandomNormalLike<seed = 7.0>(x)
           free = RandomNormalLike(x)  twin = RandomNormalLike(x)""",
    )
    x = np.zeros(COUNT, np.float32)
    first, second = model(x=x), model(x=x)
    model.restart(threads=1)
    first_again, second_again = model(x=x), model(x=x)
    np.testing.assert_array_equal(first["seeded"], first_again["seeded"])
    np.testing.assert_array_equal(second["seeded"], second_again["seeded"])
    unrelated = [
        first["seeded"],
        second["seeded"],
        first["free"],
        first["twin"],
        first_again["free"],
    ]
    np.testing.assert_allclose(np.corrcoef(unrelated), np.eye(len(unrelated)), atol=MARGIN)


def test_dropout_drops_only_in_training():
    model = TextModel(
        "float[n] x, float ratio, bool training",
        "y, kept = Dropout<seed = 3>(x, ratio, training)",
    )
    x = np.arange(COUNT, dtype=np.float32)
    got = model(x=x, ratio=np.float32(0.75), training=True)
    assert got["kept"].mean() == pytest.approx(0.25, abs=MARGIN / 2)
    np.testing.assert_array_equal(got["y"], 4 * x * got["kept"])
    got = model(x=x, ratio=np.float32(0.75), training=False)
    assert got["kept"].all()
    np.testing.assert_array_equal(got["y"], x)
    with pytest.raises(limber.InputError, match="ratio"):
        model(x=x, ratio=np.float32(1), training=True)
