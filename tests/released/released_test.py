"""The programs of every release give the results of ONNX's reference evaluator."""

from pathlib import Path

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import limber
from tests.released.models import MODELS, file_name

VERSIONS = sorted(path for path in Path("tests/released").iterdir() if path.name.isdigit())
random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def attention_inputs(batch, new, cached):
    keys, values = normal(2, batch, 2, new + cached, 16)
    mask = np.tri(new, new + cached, cached, bool)
    return {"q": normal(batch, 2, new, 16), "k": keys, "v": values, "mask": mask}


# The sizes reach each method of the routines: streamed and tiled attention, direct and Winograd.
FEEDS = {
    "scorer": [{"ids": np.array([3, 0, 31])}],
    "attention": [attention_inputs(1, 1, 300), attention_inputs(2, 19, 3)],
    "convolution": [{"x": normal(2, 3, 5, 7)}, {"x": normal(1, 3, 33, 41)}],
    "recurrent": [{"x": normal(1, 1, 8)}, {"x": normal(5, 3, 8)}],
    "quantized": [{"x": normal(2, 8, 5, 7)}, {"x": 9 * normal(1, 8, 9, 11)}],
}


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def released(request):
    target = request.config.getoption("target")

    def load(name):
        if int(request.param.name) < MODELS[name].first_version:
            pytest.skip("this version has no such program")
        return limber.Session(request.param / file_name(name, target))

    return load


@pytest.mark.parametrize("name", FEEDS)
def test_results(released, name):
    session, reference = released(name), ReferenceEvaluator(MODELS[name].proto())
    for feed in FEEDS[name]:
        for got, want in zip(session.run(feed).values(), reference.run(None, feed), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


def test_strings_trees_and_metadata(released):
    session = released("labeler")
    outputs = session.run({"texts": ["Free lunch", "FREE and free", ""]})
    assert outputs["label"].tolist() == ["ham", "spam", "ham"]
    assert outputs["odds"][1] == {"ham": 0, "spam": 0.75, "?": 0.25}
    assert session.program.metadata.properties == {"k": "v"}
    assert session.program.declared_shapes == {"texts": ("n",), "label": ("n",)}


def test_state(released):
    session, x = released("appender"), np.ones((2, 3), np.float32)
    for step in (1, 2, 3):
        outputs = session.run({"x": x, "trips": np.int64(2)})
        assert outputs["total"].tolist() == [3 * step] * 2
        assert [multiple[0, 0] for multiple in outputs["multiples"]] == [1, 2]
