"""vmc --last-position: the same numbers as the end of the whole output, for less work."""

import re
import subprocess

import numpy as np
import pytest

import limber
from limber._compile import find_vmc

# An embedding, attention, and a head whose rows are flattened, as GPT-2's are.
DECODER = """(int64[batch, n] tokens, float[11, 8] table, float[8, 8] w, float[8, 20] head)
    => (logits, x) <int64[2] rows = {-1, 8}, int64[1] columns = {20}> {
    x = Gather(table, tokens)
    query = MatMul(x, w)
    keys = Transpose<perm = [0, 2, 1]>(x)
    scores = MatMul(query, keys)
    weights = Softmax(scores)
    mixed = MatMul(weights, x)
    sum = Add(mixed, x)
    flat = Reshape(sum, rows)
    products = MatMul(flat, head)
    leading = Shape(tokens)
    shape = Concat<axis = 0>(leading, columns)
    logits = Reshape<allowzero = 1>(products, shape)
}"""
# The branches differ in length, and `a` and `b` need not be as long as their names suggest.
BRANCHES = """(bool first, float[2, n] a, float[2, n] b, float[2, m] c) => (y, length) {
    chosen = If(first) <
        then_branch = one () => (sum) { sum = Add(a, b) },
        else_branch = other () => (negated) { negated = Neg(c) }>
    y = Abs(chosen)
    length = Shape(chosen)
}"""

random = np.random.default_rng(0)
WEIGHTS = [random.standard_normal(shape, np.float32) for shape in [(11, 8), (8, 8), (8, 20)]]


def test_the_output_is_the_end_of_the_whole_one(load):
    whole, last = load(DECODER), load(DECODER, last_position=["logits"])
    for shape in [(2, 7), (1, 1), (3, 40), (2, 0), (0, 3)]:
        tokens = random.integers(0, 11, shape)
        (logits, x), (got, kept) = whole(tokens, *WEIGHTS), last(tokens, *WEIGHTS)
        assert got.shape == logits[:, -1:].shape
        np.testing.assert_allclose(got, logits[:, -1:], rtol=1e-4, atol=1e-4)
        np.testing.assert_array_equal(kept, x)


def test_only_one_row_of_each_text_reaches_the_routines(load, tmp_path):
    load(DECODER)
    flags = ["--last-position=logits", "--explain", "--verify-ir", "--print-after=simplify"]
    command = [find_vmc(), tmp_path / "model0.onnx", *flags]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    sums = re.findall(r"f32\[(.*)\] = sum\(", text.partition("// for unequal")[0])
    assert len(sums) == 5
    assert all("min(n, 1)" in shape for shape in sums)
    assert re.findall(r": (attention|matmul)", text) == ["attention", "matmul", "matmul"]


def test_bad_data_fails_the_run_at_any_position(load):
    model = """(int64[b, n] tokens, float[4, 2] table) => (y) {
        x = Gather(table, tokens)
        y = Neg(x)
    }"""
    load(model, last_position="y").refuses([np.int64([[9, 0]]), np.ones((4, 2), "f")], "index 9")


def test_an_output_of_branches_and_unequal_sizes(load, ramp):
    model = load(BRANCHES, last_position=["y"])
    for n, other, m in [(3, 3, 5), (3, 1, 0), (1, 4, 1), (0, 1, 2)]:
        a, b, c = ramp(2, n), ramp(2, other) * 100, ramp(2, m)
        model.check([np.True_, a, b, c], (a + b)[:, -1:], (a + b).shape)
        model.check([np.False_, a, b, c], c[:, -1:], c.shape)


@pytest.mark.parametrize(
    ("name", "words"),
    [("z", "there is no output 'z'; there are 'y', 'length'"), ("length", "'length' is int64")],
)
def test_an_output_without_positions_is_refused(load, name, words):
    with pytest.raises(limber.CompileError, match=words):
        load(BRANCHES, last_position=[name])
