import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel, assert_outputs

random = np.random.default_rng(0)


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


def test_einsum_equations():
    equations = {
        "chain": ("ij,jk,kl->li", "x, y, x"),
        "implicit": ("aB,BA", "x, y"),
        "trace": ("ij,ji", "x, y"),
        "outer": ("ij,kl->ikj", "x, y"),
        "diagonal": ("iji->ji", "z"),
        "two_labels": ("ijk,jk->i", "z, y"),
        "batched": ("...j,...jk->k...", "x, z"),
    }
    nodes = [f'{y} = Einsum<equation = "{text}">({x})' for y, (text, x) in equations.items()]
    model = TextModel("float[m, n] x, float[n, m] y, float[m, n, m] z", "\n".join(nodes))
    for m, n in [(5, 19), (1, 3), (2, 0)]:
        inputs = {"x": normal(m, n), "y": normal(n, m), "z": normal(m, n, m)}
        expected = {
            y: np.einsum(text, *(inputs[name].astype(np.float64) for name in x.split(", ")))
            for y, (text, x) in equations.items()
        }
        assert_outputs(model(**inputs), expected, atol=1e-4)


@pytest.mark.parametrize("equation", ["i->i", "ij->ii", "ij->k", "i.j", "ij,jk"])
def test_a_bad_equation_is_refused(equation):
    with pytest.raises(limber.CompileError, match="Einsum"):
        TextModel("float[2, 2] x", f'y = Einsum<equation = "{equation}">(x)')


def test_determinants_pivot():
    model = TextModel("double[b, n, m] x", "det = Det(x)")
    singular, swap = [[0, 1], [0, 2]], [[0, 1], [1, 0]]
    for x in [
        random.normal(size=(3, 17, 17)),
        np.zeros((2, 0, 0)),
        np.float64([singular, swap]),
    ]:
        assert_outputs(model(x=x), {"det": np.linalg.det(x)}, rtol=1e-11)
    with pytest.raises(limber.InputError, match="square"):
        model(x=np.zeros((1, 2, 3)))


@pytest.mark.parametrize("depth", ["1001", "k"])
def test_integer_products_are_exact_past_float32(depth):
    model = TextModel(
        f"uint8[m, {depth}] a, int8[{depth}, n] b, uint8[m] a_zero, int8[n] b_zero",
        "y = MatMulInteger(a, b, a_zero, b_zero)",
    )
    a = random.integers(250, 256, (3, 1001), np.uint8)
    b = random.integers(-128, -120, (1001, 3), np.int8)
    a_zero, b_zero = np.uint8([0, 1, 2]), np.int8([127, 126, 125])
    expected = (a.astype(int) - a_zero[:, None]) @ (b.astype(int) - b_zero)
    assert_outputs(model(a=a, b=b, a_zero=a_zero, b_zero=b_zero), {"y": expected})


def test_quantization_saturates_and_takes_a_short_last_block():
    model = TextModel(
        "float[m, n] x, float[m, b] scale",
        """q = QuantizeLinear<block_size = 2, output_dtype = 3>(x, scale)
           back = DequantizeLinear<block_size = 2>(q, scale)""",
    )
    x, scale = np.float32([[2.5, -np.inf, 7, 1e30, 9]]), np.float32([[1, 2, 4]])
    expected = {"q": [[2, -128, 4, 127, 2]], "back": [[2, -128, 8, 254, 8]]}
    assert_outputs(model(x=x, scale=scale), expected)
    with pytest.raises(limber.InputError, match="QuantizeLinear"):
        model(x=x, scale=scale[:, :2].copy())


def test_grouped_attention_over_a_cache():
    model = TextModel(
        """float[b, s, 32] q, float[b, s, 16] k, float[b, s, 16] v,
           float[b, 2, p, 8] past_k, float[b, 2, p, 8] past_v""",
        """y, all_k, all_v = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>
               (q, k, v, , past_k, past_v)""",
    )
    for b, s, p in [(2, 21, 0), (1, 1, 70), (3, 5, 9)]:
        inputs = {"q": normal(b, s, 32), "k": normal(b, s, 16), "v": normal(b, s, 16)}
        inputs |= {"past_k": normal(b, 2, p, 8), "past_v": normal(b, 2, p, 8)}
        assert_outputs(model(**inputs), model.reference(**inputs), atol=1e-5)


def test_excluded_keys_have_no_weight_even_under_a_softcap():
    model = TextModel(
        "float[1, 1, s, 4] x, bool[s, s] mask",
        "y = Attention<softcap = 1.0>(x, x, x, mask)",
    )
    x = normal(1, 1, 2, 4)
    expected = [[[np.zeros(4), x[0, 0, 0]]]]
    assert_outputs(model(x=x, mask=[[False, False], [True, False]]), {"y": expected}, rtol=1e-6)


def test_a_position_past_the_rotary_table_is_an_error():
    model = TextModel(
        "float[1, 2, s, 8] x, int64[1, s] positions",
        "y = RotaryEmbedding(x, cos, sin, positions)",
        cos=normal(5, 4),
        sin=normal(5, 4),
    )
    x = normal(1, 2, 2, 8)
    with pytest.raises(limber.InputError, match="position 5"):
        model(x=x, positions=[[0, 5]])
    inputs = {"x": x, "positions": [[4, 0]]}
    assert_outputs(model(**inputs), model.reference(**inputs), atol=1e-6)


@pytest.mark.parametrize("dtype", ["float", "double"])
def test_a_masked_row_of_attention_is_zero_but_a_nan_stays(compiled, dtype):
    graph = f"""({dtype}[1, 1, s, 4] q, {dtype}[1, 1, t, 4] k, bool[s, t] mask) => (y) {{
        y = Attention(q, k, k, mask) }}"""
    q = np.ones((1, 1, 3, 4), dtype[0])
    q[0, 0, 2, 1] = np.nan
    inputs = {
        "q": q,
        "k": np.ones((1, 1, 2, 4), dtype[0]),
        "mask": np.bool_([[1, 0], [0, 0], [1, 1]]),
    }
    y = limber.Session(compiled(graph)).run(inputs)["y"]
    np.testing.assert_array_equal(y[0, 0, :, 0], [1, 0, np.nan])
