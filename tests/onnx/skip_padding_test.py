"""Padded rows: left out wherever no output can see them, and under vmc --skip-padding."""

import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import limber
from limber._compile import find_vmc

WIDTH = 16
LOWEST = float(np.finfo(np.float32).min)

# Two layers of attention with two heads. `{n}` numbers a layer's names.
LAYER = """
    q{n} = MatMul(x{n}, wq)  k{n} = MatMul(x{n}, wk)  v{n} = MatMul(x{n}, wv)
    qs{n} = Reshape(q{n}, heads)  ks{n} = Reshape(k{n}, heads)  vs{n} = Reshape(v{n}, heads)
    qt{n} = Transpose<perm = [0, 2, 1, 3]>(qs{n})
    kt{n} = Transpose<perm = [0, 2, 3, 1]>(ks{n})
    vt{n} = Transpose<perm = [0, 2, 1, 3]>(vs{n})
    products{n} = MatMul(qt{n}, kt{n})
    scores{n} = Add(products{n}, bias)
    weights{n} = Softmax(scores{n})
    mixed{n} = MatMul(weights{n}, vt{n})
    beside{n} = Transpose<perm = [0, 2, 1, 3]>(mixed{n})
    rows{n} = Reshape(beside{n}, flat)
    projected{n} = MatMul(rows{n}, wo)
    shaped{n} = Reshape<allowzero = 1>(projected{n}, shape)
    sum{n} = Add(shaped{n}, x{n})
    x{next} = LayerNormalization(sum{n}, gain)
"""
BIASES = {
    "keys": "bias = Mul(hidden, depth)",
    "relative": """
        length = Shape<start = 1>(mask)
        count = Squeeze(length)
        positions = Range(zero, count, above)
        upright = Unsqueeze(positions, second)
        distance = Sub(positions, upright)
        buckets = Constant<value_int = 3>()
        bucket = Mod(distance, buckets)
        table = Constant<value = float[3, 2] {1, -2, 0.5, 3, -1, 0}>()
        looked_up = Gather(table, bucket)
        by_head = Transpose<perm = [2, 0, 1]>(looked_up)
        masked = Mul(hidden, depth)
        bias = Add(by_head, masked)""",
    "causal": """
        length = Shape<start = 1>(mask)
        square = Concat<axis = 0>(length, length)
        ones = ConstantOfShape<value = float[1] {1}>(square)
        later = Trilu(ones, above)
        either = Max(hidden, later)
        bias = Mul(either, depth)""",
}
HEADS = {
    "first": "token = Gather<axis = 1>(x2, zero)  y = MatMul(token, wq)",
    "last": "token = Gather<axis = 1>(x2, minus_one)  y = MatMul(token, wq)",
    "mean": """
        column = Unsqueeze(kept, third)
        spread = Expand(column, shape)
        terms = Mul(x2, spread)
        y = ReduceSum<keepdims = 0>(terms, second)""",
    "rows": "y = Identity(x2)",
    "scaled": "third_of = Constant<value_float = 0.3>()  y = Mul(x2, third_of)",
    "sum": "y = ReduceSum<keepdims = 0>(x2, second)",
}


def encoder(parse, head, bias="keys", depth=LOWEST, sizes="b, n"):
    model = parse(f"""(float[{sizes}, {WIDTH}] x0, int64[{sizes}] mask) => (y) <
        int64[4] heads = {{0, 0, 2, {WIDTH // 2}}}, int64[2] flat = {{-1, {WIDTH}}},
        int64[2] middle = {{1, 2}}, int64[1] second = {{1}}, int64[1] third = {{2}},
        int64 zero = {{0}}, int64 above = {{1}}, int64 minus_one = {{-1}},
        float one = {{1}}, float depth = {{{depth}}}> {{
        shape = Shape(x0)
        kept = Cast<to = 1>(mask)
        dropped = Sub(one, kept)
        hidden = Unsqueeze(dropped, middle)
        {BIASES[bias]}
        {LAYER.format(n=0, next=1)}
        {LAYER.format(n=1, next=2)}
        {HEADS[head]}
    }}""")
    random = np.random.default_rng(0)
    for name in ["wq", "wk", "wv", "wo", "gain"]:
        weights = random.normal(0, 0.3, [WIDTH] * (1 if name == "gain" else 2))
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype("f"), name))
    return model


def random_mask(random, sequences, length):
    """Padded on the right or the left, with holes, empty or full."""
    positions = np.arange(length)
    kinds = [
        lambda: positions < random.integers(length + 1),
        lambda: positions >= random.integers(length + 1),
        lambda: random.random(length) < random.random(),
        lambda: positions < 0,
        lambda: positions >= 0,
    ]
    return np.int64([kinds[random.integers(len(kinds))]() for _ in range(sequences)])


def batches(shapes=((1, 1), (1, 5), (3, 2), (4, 9), (7, 23), (9, 70), (3, 300))):
    random = np.random.default_rng(1)
    for sequences, length in shapes:
        for _ in range(4):
            x = random.standard_normal((sequences, length, WIDTH), np.float32)
            yield x, random_mask(random, sequences, length)


def expected(model, x, mask):
    with np.errstate(over="ignore"):
        return ReferenceEvaluator(model).run(None, {"x0": x, "mask": mask})[0]


def packed_products(folder, *flags):
    """How many of the products by weights have only the live rows."""
    command = [find_vmc(), folder / "model0.onnx", "--verify-ir", "--print-after=pack-live-rows"]
    text = subprocess.check_output([*command, *flags], text=True).partition("// for unequal")[0]
    products = rf"rows, {WIDTH}\] = (?:\{{.*\s+(?:let .*\s+)*)?sum\(k\d+ < {WIDTH}:"
    return len(re.findall(products, text))


@pytest.mark.parametrize("bias", BIASES)
@pytest.mark.parametrize(
    ("head", "packed"),
    [("first", 6), ("last", 6), ("mean", 8), ("rows", 4), ("scaled", 4), ("sum", 4)],
)
def test_results_are_the_same_by_default(load, parse, tmp_path, head, packed, bias):
    model = encoder(parse, head, bias)
    compiled = load(model)
    assert packed_products(tmp_path) == packed
    for x, mask in batches():
        np.testing.assert_allclose(compiled(x, mask), expected(model, x, mask), atol=2e-4)


@pytest.mark.parametrize("bias", BIASES)
@pytest.mark.parametrize("depth", [LOWEST, -10000.0])
def test_skipped_rows_are_zeros(load, parse, tmp_path, bias, depth):
    model = encoder(parse, "rows", bias, depth)
    compiled = load(model, skip_padding="mask")
    assert packed_products(tmp_path, "--skip-padding=mask") == 8
    for x, mask in batches():
        y = compiled(x, mask)
        np.testing.assert_allclose(y[mask == 1], expected(model, x, mask)[mask == 1], atol=2e-5)
        assert not y[mask == 0].any()


def test_a_finite_mask_is_not_trusted_by_default(load, parse):
    model = encoder(parse, "first", depth=-10000.0)
    x, mask = next(batches([(4, 9)]))
    x *= 300
    np.testing.assert_allclose(load(model)(x, mask), expected(model, x, mask), atol=1e-2)


@pytest.mark.parametrize(("sizes", "shape"), [("1, n", (1, 40)), ("3, 20", (3, 20))])
def test_sizes_may_be_fixed(load, parse, tmp_path, sizes, shape):
    model = encoder(parse, "mean", sizes=sizes)
    compiled = load(model)
    assert packed_products(tmp_path) == 8
    for x, mask in batches([shape]):
        np.testing.assert_allclose(compiled(x, mask), expected(model, x, mask), atol=2e-4)


def test_a_batch_may_be_empty(load, parse):
    compiled = load(encoder(parse, "rows"), skip_padding="mask")
    for shape in [(0, 4), (3, 0)]:
        y = compiled(np.zeros((*shape, WIDTH), "f"), np.ones(shape, np.int64))
        assert y.shape == (*shape, WIDTH)


@pytest.mark.parametrize("head", ["first", "mean"])
@pytest.mark.parametrize("length", [2, 5, 21])
def test_a_nan_stays_in_its_own_sequence(load, parse, head, length):
    compiled = load(encoder(parse, head))
    for sequences in [3, 9]:
        x = np.random.default_rng(2).standard_normal((sequences, length, WIDTH), np.float32)
        mask = np.ones((sequences, length), np.int64)
        clean = compiled(x, mask)
        x[1] = np.nan
        y = compiled(x, mask)
        assert np.isnan(y[1]).all()
        np.testing.assert_array_equal(np.delete(y, 1, 0), np.delete(clean, 1, 0))


def test_an_output_without_rows_stays_as_it_is(load, parse):
    model = encoder(parse, "sum")
    x, mask = next(batches([(4, 9)]))
    y = load(model, skip_padding="mask")(x, mask)
    np.testing.assert_allclose(y, expected(model, x, mask), atol=2e-4)


def test_rows_under_another_name_must_be_named_alike(load):
    model = "(float[b, n] x, bool[b, m] mask) => (y) { y = Neg(x) }"
    with pytest.raises(limber.Error, match="cannot tell whether output 'y'"):
        load(model, skip_padding="mask")
    named = load(model, skip_padding="mask", shapes={"x": "b,n", "mask": "b,n"})
    named.check([np.float32([[1, 2]]), np.array([[False, True]])], [[0, -2]])


def test_only_the_rows_of_the_mask_are_zeroed(load):
    model = """(float[b, 2, 2] x, float[b, t] other, bool[b, 2] mask) => (rows, first, others)
        <int64 zero = {0}> {
        rows = Softmax(x)
        first = Gather<axis = 1>(x, zero)
        others = Neg(other)
    }"""
    inputs = [np.ones((1, 2, 2), "f"), np.float32([[3, 4]]), np.array([[True, False]])]
    load(model, skip_padding="mask").check(inputs, [[[0.5, 0.5], [0, 0]]], [[1, 1]], [[-3, -4]])


@pytest.mark.parametrize(
    ("name", "message"), [("masks", "no input 'masks'; there are 'x0', 'mask'"), ("x0", "must be")]
)
def test_a_wrong_mask_is_refused(load, parse, name, message):
    with pytest.raises(limber.Error, match=message):
        load(encoder(parse, "rows"), skip_padding=name)
