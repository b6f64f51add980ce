import numpy as np
import pytest

import limber
from tests.operators.microsoft import (
    MicrosoftNode,
    dequantize,
    integers,
    levels,
    quantization,
    softmax,
)
from tests.operators.one_node import assert_close, fed, normal
from tests.operators.text_model import TextModel, assert_outputs

HEADS = 2
WEIGHTS, BIAS = normal(6, 24) / 2, normal(24)
TOKENS = fed("b", "s", 6)
SIZES = [(1, 1), (2, 5), (3, 37)]
LOWEST = float(np.finfo(np.float32).min)


def attend(projected, addend=0, *, past=None, causal=False, scale=None, width=8):
    """The output, the keys and the values."""
    batch, tokens, _ = projected.shape
    query, key, value = (
        part.reshape(batch, tokens, HEADS, -1).swapaxes(1, 2)
        for part in np.split(projected, [width, 2 * width], -1)
    )
    if past is not None:
        key, value = np.concatenate([past, [key, value]], 3)
    scores = query @ key.swapaxes(2, 3) * (scale or query.shape[-1] ** -0.5)
    scores = scores + np.float32(addend)
    if causal:
        keys = key.shape[2]
        scores = np.where(np.tri(tokens, keys, keys - tokens, bool), scores, -np.inf)
    return (softmax(scores) @ value).swapaxes(1, 2).reshape(batch, tokens, -1), key, value


def masks(form, batch, tokens):
    """A mask_index, and which keys it admits as [batch, queries, keys]."""
    ends = integers(1, tokens + 1, batch)
    starts = ends // 2
    before_end = np.arange(tokens) < ends[:, None, None]
    pairs = integers(0, 2, batch, tokens, tokens) | np.eye(tokens, dtype=np.int32)
    return {
        "ends": (ends, before_end),
        "starts": (np.r_[ends, starts], before_end & (np.arange(tokens) >= starts[:, None, None])),
        "offsets": (np.r_[ends, np.zeros(2 * batch + 2, np.int32)], before_end),
        "keys": (before_end[:, 0].astype(np.int32), before_end),
        "column": (np.ones((batch, 1), np.int32), np.ones_like(before_end)),
        "pairs": (pairs, pairs > 0),
    }[form]


@pytest.mark.parametrize("penalty", [None, -2.0, LOWEST])
@pytest.mark.parametrize(
    ("axes", "forms"),
    [
        ("b", ["ends"]),
        ("m", ["ends", "starts", "offsets"]),
        ("bs", ["keys", "column"]),
        ("bst", ["pairs"]),
    ],
)
def test_each_form_of_mask(tmp_path, axes, forms, penalty):
    inputs = TOKENS, WEIGHTS, BIAS, fed(*axes, dtype=np.int32)
    node = MicrosoftNode(tmp_path, "Attention", *inputs, num_heads=HEADS, mask_filter_value=penalty)
    for form in forms:
        for batch, tokens in SIZES:
            x = normal(batch, tokens, 6)
            mask, admitted = masks(form, batch, tokens)
            addend = np.where(admitted, 0, penalty or -10000)[:, None]
            assert_close(node.run(x, mask)[0], attend(x @ WEIGHTS + BIAS, addend)[0])


@pytest.mark.parametrize("penalty", [-10000.0, LOWEST])
def test_a_sample_of_nothing_but_padding_still_attends(tmp_path, penalty):
    inputs = TOKENS, WEIGHTS, BIAS, fed("b", dtype=np.int32)
    node = MicrosoftNode(tmp_path, "Attention", *inputs, num_heads=HEADS, mask_filter_value=penalty)
    x = normal(1, 5, 6)
    (got,) = node.run(x, np.zeros(1, np.int32))
    assert_close(got, attend(x @ WEIGHTS + BIAS, penalty)[0], 5e-3)


def test_score_bias_scale_and_narrower_values(tmp_path):
    weights, bias = normal(6, 20), normal(20)
    inputs = TOKENS, weights, bias, fed("b", dtype=np.int32), None, fed("p", "h", "s", "s")
    node = MicrosoftNode(
        tmp_path, "Attention", *inputs, num_heads=HEADS, scale=0.2, qkv_hidden_sizes=[8, 8, 4]
    )
    x = normal(3, 5, 6)
    ends, admitted = masks("ends", 3, 5)
    for leading in [(3, HEADS), (1, HEADS), (3, 1), (1, 1)]:
        score_bias = normal(*leading, 5, 5)
        addend = np.where(admitted, 0, -10000)[:, None] + score_bias
        want, _, _ = attend(x @ weights + bias, addend, scale=0.2)
        assert_close(node.run(x, ends, score_bias)[0], want)


@pytest.mark.parametrize("causal", [0, 1])
def test_past_and_present(tmp_path, causal):
    inputs = TOKENS, WEIGHTS, BIAS, fed("b", "t", dtype=np.int32), fed(2, "b", HEADS, "p", 4)
    node = MicrosoftNode(
        tmp_path, "Attention", *inputs, outputs=2, num_heads=HEADS, unidirectional=causal
    )
    for tokens, cached in [(4, 0), (1, 4), (3, 20)]:
        x, past = normal(2, tokens, 6), normal(2, 2, HEADS, cached, 4)
        mask = integers(0, 2, 2, cached + tokens)
        mask[:, 0] = 1
        addend = np.where(mask, 0, -10000)[:, None, None]
        want, key, value = attend(x @ WEIGHTS + BIAS, addend, past=past, causal=causal)
        output, present = node.run(x, mask, past)
        assert_close(output, want)
        assert_close(present, np.stack([key, value]))


@pytest.mark.parametrize("columns", [(), (24,)])
def test_quantized_attention(tmp_path, columns):
    weights = levels(6, 24)
    of_x = quantization(0.01, 120)
    of_weights = quantization(integers(1, 9, *columns) / 1000, integers(100, 150, *columns))
    inputs = fed("b", "s", 6, dtype=np.uint8), weights, BIAS, of_x[0], of_weights[0]
    inputs += fed("b", dtype=np.int32), of_x[1], of_weights[1]
    node = MicrosoftNode(tmp_path, "QAttention", *inputs, num_heads=HEADS)
    for batch, tokens in SIZES:
        x = levels(batch, tokens, 6)
        ends, admitted = masks("ends", batch, tokens)
        projected = dequantize(x, *of_x) @ dequantize(weights, *of_weights) + BIAS
        want, _, _ = attend(projected, np.where(admitted, 0, -10000)[:, None])
        assert_close(node.run(x, ends)[0], want)


@pytest.mark.parametrize(
    ("mask", "attributes", "words"),
    [
        (None, {"do_rotary": 1}, "'do_rotary' is not supported"),
        (None, {"past_present_share_buffer": 1}, "'past_present_share_buffer' is not supported"),
        (None, {"window": 3}, "'window' is not supported"),
        (None, {"qkv_hidden_sizes": [4, 12, 8]}, "the first two are equal"),
        (fed("b", 1, "m", "m", dtype=np.int32), {}, "mask_index of rank 1, 2 or 3"),
    ],
)
def test_refusals(tmp_path, mask, attributes, words):
    with pytest.raises(limber.Error, match=words):
        MicrosoftNode(tmp_path, "Attention", TOKENS, WEIGHTS, BIAS, mask, num_heads=2, **attributes)


@pytest.mark.parametrize(("axes", "shape"), [("m", (3,)), ("bs", (2, 4)), ("bst", (2, 5, 4))])
def test_a_mask_of_the_wrong_size_fails_the_run(tmp_path, axes, shape):
    inputs = TOKENS, WEIGHTS, BIAS, fed(*axes, dtype=np.int32)
    node = MicrosoftNode(tmp_path, "Attention", *inputs, num_heads=HEADS)
    with pytest.raises(limber.Error, match="expected a mask_index of"):
        node.run(normal(2, 5, 6), np.ones(shape, np.int32))


def test_multi_head_attention_in_each_form():
    nodes = """_q, _k, _v = Split<axis = 2, num_outputs = 3>(x)
        plain, keys, values = Attend>(_q, _k, _v, bias)
        by_head = Attend>(_q, keys, values, bias)
        causal, all_keys, all_values = Attend, unidirectional = 1, scale = 0.25>(
            _q, _k, _v, bias, mask, addend, past_keys, past_values)
        _parts = Reshape(x, parts)  _qkv = Transpose<perm = [0, 1, 3, 2, 4]>(_parts)
        _kv = Gather<axis = 3>(_qkv, last_two)
        packed = Attend>(_qkv, , , bias)  half_packed = Attend>(_q, _kv, , bias)"""
    model = TextModel(
        """float[b, s, 24] x, int32[b, t] mask, float[1, 2, s, t] addend,
           float[b, 2, p, 4] past_keys, float[b, 2, p, 4] past_values""",
        nodes.replace("Attend", "com.microsoft.MultiHeadAttention<num_heads = 2"),
        bias=BIAS,
        parts=[0, 0, 3, HEADS, 4],
        last_two=[1, 2],
    )
    assert model.routines().count("attention") >= 5
    for batch, tokens, cached in [(1, 1, 6), (2, 5, 0), (3, 37, 4)]:
        x, past = normal(batch, tokens, 24), normal(2, batch, HEADS, cached, 4)
        mask, admitted = masks("keys", batch, cached + tokens)
        addend = normal(1, HEADS, tokens, cached + tokens)
        penalties = addend + np.where(admitted, 0, -10000)[:, None]
        plain = attend(x + BIAS)
        causal = attend(x + BIAS, penalties, past=past, causal=True, scale=0.25)
        names = ["plain", "keys", "values", "causal", "all_keys", "all_values"]
        expected = dict(zip(names, plain + causal, strict=True))
        expected |= dict.fromkeys(["by_head", "packed", "half_packed"], plain[0])
        got = model(x=x, mask=mask, addend=addend, past_keys=past[0], past_values=past[1])
        assert_outputs(got, expected, atol=1e-4)


def test_causal_queries_must_line_up_with_their_keys(tmp_path):
    keys = fed(1, "t", 8)
    node = MicrosoftNode(
        tmp_path, "MultiHeadAttention", fed(1, "s", 8), keys, keys, num_heads=1, unidirectional=1
    )
    key, value = np.zeros((1, 4, 8), np.float32), normal(1, 4, 8)
    assert_close(node.run(normal(1, 1, 8), key, value)[0], value.mean(1, keepdims=True))
    with pytest.raises(limber.InputError, match="one for each new key"):
        node.run(normal(1, 2, 8), key, value)
