import re
import subprocess

import numpy as np
import pytest

import limber
from tests.operators.microsoft import MicrosoftNode, assert_agree, integers, runs, softmax
from tests.operators.one_node import assert_close, fed, normal

HEADS, SHARED, DEPTH = 6, 3, 32
ANGLES = normal(80, DEPTH // 2)


def by_head(x):
    return x.reshape(*x.shape[:2], x.shape[2] // DEPTH, DEPTH).swapaxes(1, 2)


def merged(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], x.shape[1] * DEPTH)


def rotate(x, angles, interleaved):
    """`angles` is [batch, tokens, pairs]."""
    pair = np.arange(angles.shape[-1])
    real, imaginary = (2 * pair, 2 * pair + 1) if interleaved else (pair, pair + len(pair))
    turned = (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles[:, None])
    result = x.copy()
    result[..., real], result[..., imaginary] = turned.real, turned.imag
    return result


class Layer:
    """A GroupQueryAttention node, and the same in NumPy."""

    def __init__(self, folder, packed=False, pairs=0, uses=(), **attributes):
        self.packed, self.angles, self.attributes = packed, ANGLES[:, :pairs], attributes
        self.uses = uses
        self.sinks = normal(HEADS) if "sinks" in uses else None
        widths = [HEADS + 2 * SHARED, 0, 0] if packed else [HEADS, SHARED, SHARED]
        self.node = MicrosoftNode(
            folder,
            "GroupQueryAttention",
            *(fed("b", "s", heads * DEPTH) if heads else None for heads in widths),
            *[fed("b", SHARED, "past", "depth")] * 2,
            fed("b", dtype=np.int32),
            fed(dtype=np.int32),
            *(f(self.angles) if pairs else None for f in (np.cos, np.sin)),
            fed("b", "s", dtype=np.int64) if "positions" in uses else None,
            fed("b", 1, "s", "total") if "bias" in uses else None,
            self.sinks,
            outputs=3,
            num_heads=HEADS,
            kv_num_heads=SHARED,
            do_rotary=int(pairs > 0),
            **attributes,
        )

    def step(self, past, counts, tokens, total):
        """Random inputs, and the outputs for them."""
        batch, counts = len(counts), np.array(counts, np.int32)
        is_first = tokens == total
        starts = np.zeros_like(counts) if is_first else counts - tokens
        places = starts[:, None] + np.arange(tokens)
        projected = normal(batch, tokens, (HEADS + 2 * SHARED) * DEPTH)
        parts = np.split(projected, [HEADS * DEPTH, (HEADS + SHARED) * DEPTH], -1)
        inputs = [projected] if self.packed else [part.copy() for part in parts]
        inputs += [*past, counts - 1, np.array(total, np.int32)]

        positions, bias = places, 0
        if "positions" in self.uses:
            inputs.append(positions := integers(0, 20, batch, tokens, dtype=np.int64))
            positions = positions[0, 0] + places if is_first else positions
        if "bias" in self.uses:
            inputs.append(bias := normal(batch, 1, tokens, total))
        query, key, value = map(by_head, parts)
        interleaved = self.attributes.get("rotary_interleaved")
        query, key = (rotate(x, self.angles[positions], interleaved) for x in (query, key))

        present = np.zeros((2, batch, SHARED, max(total, past.shape[3]), DEPTH), np.float32)
        for b, start in enumerate(starts):
            present[:, b, :, :start] = past[:, b, :, :start]
            present[:, b, :, start : start + tokens] = key[b], value[b]
        output = self.attend(query, *present[:, :, :, :total], bias, places, counts)
        return inputs, [output, *present]

    def attend(self, query, key, value, bias, places, counts):
        key, value = (x.repeat(HEADS // SHARED, 1) for x in (key, value))
        scores = query @ key.swapaxes(2, 3) * self.attributes.get("scale", DEPTH**-0.5)
        if cap := self.attributes.get("softcap"):
            scores = np.tanh(scores / cap) * cap
        keys = np.arange(key.shape[2])
        back = places[:, None, :, None] - keys
        admitted = keys < counts[:, None, None, None]
        if self.attributes.get("causal", 1):
            admitted = (
                admitted & (back >= 0) & (back < self.attributes.get("local_window_size", 99))
            )
        sinks = 0 if self.attributes.get("smooth_softmax") else -np.inf
        sinks = sinks if self.sinks is None else self.sinks[:, None, None]
        scores = np.where(admitted, scores + bias, -np.inf)
        weights = softmax(np.append(scores, np.broadcast_to(sinks, (*scores.shape[:3], 1)), -1))
        return merged(weights[..., :-1] @ value).astype(np.float32)

    def with_state(self, folder):
        state = {"y1": "x3", "y2": "x4"}
        return limber.Session(limber.compile(folder / "model.onnx", folder / "s.vmb", state=state))


def cache(batch, tokens):
    return normal(2, batch, SHARED, tokens, DEPTH)


# The length of the past, the tokens of each sequence that count, the new tokens and the total.
STEPS = {
    "one token": (0, [1], 1, 1),
    "prompts": (0, [37, 37], 37, 37),
    "padded prompts": (0, [7, 5, 6], 7, 7),
    "a step": (40, [41, 41], 1, 41),
    "a padded step": (9, [10, 4, 1], 1, 10),
    "a second prompt": (11, [17], 6, 17),
    "a prompt into a buffer": (24, [5, 4], 5, 5),
    "a step in a buffer": (24, [13, 8], 1, 13),
}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"packed": True, "pairs": 16, "scale": 0.3},
        {"pairs": 8, "rotary_interleaved": 1, "local_window_size": 4},
        {"packed": True, "pairs": 8, "softcap": 1.5, "uses": ["positions", "bias"]},
        {"smooth_softmax": 1},
        {"uses": ["sinks"]},
        {"causal": 0},
    ],
    ids=str,
)
def test_group_query_attention(tmp_path, options):
    layer = Layer(tmp_path, **options)
    for past, counts, tokens, total in STEPS.values():
        assert_agree(layer.node, *layer.step(cache(len(counts), past), counts, tokens, total))


def test_a_windowed_cache_keeps_its_size(tmp_path):
    window, capacity = 4, 6
    layer = Layer(tmp_path, pairs=16, local_window_size=window, sliding_window_cache=1)
    whole, windowed, resident = cache(1, 0), cache(1, capacity) * 0, 0
    for tokens in [3, 1, 1, 1, 1, 1, 9, 2, 1, 1]:
        total = whole.shape[3] + tokens
        inputs, (output, *present) = layer.step(whole, [total], tokens, total)
        inputs[3:5] = windowed
        whole = np.array(present)
        for _ in range(tokens):
            resident = window if resident == capacity else resident + 1
        for got, *kept in runs(layer.node, inputs):
            windowed = np.array(kept)
            assert_close(got, output)
            assert windowed.shape[3] == capacity
            assert_close(windowed[:, :, :, :resident], whole[:, :, :, -resident:])


@pytest.mark.parametrize("options", [{}, {"local_window_size": 4, "sliding_window_cache": 1}])
def test_decoding_with_state(tmp_path, options):
    layer = Layer(tmp_path, packed=True, pairs=16, **options)
    session = layer.with_state(tmp_path)

    def step(past, counts, tokens):
        total = past.shape[3] + tokens
        inputs, (output, *present) = layer.step(past, counts, tokens, total)
        feed = {"x0": inputs[0], "x5": inputs[3], "x6": inputs[4]}
        # A failed run leaves no trace.
        with pytest.raises(limber.InputError, match="seqlens_k"):
            session.run(feed | {"x5": inputs[3] + total})
        assert_close(session.run(feed)["y0"], output)
        assert session.state_length == total
        return np.array(present)

    for counts in np.array([5, 5]), np.array([5, 3, 4]), np.array([5]):
        session.reset_state()
        past = step(cache(len(counts), 0), counts, 5)
        for added in range(1, 30):
            past = step(past, counts + added, 1)
    session.truncate_state(9)
    step(past[:, :, :, :9], [12], 3)


@pytest.mark.parametrize("precision", ["fp32", "int4"])
def test_attention_reads_the_state_where_it_was_appended(tmp_path, precision):
    Layer(tmp_path, packed=True, pairs=16)
    command = ["vmc", tmp_path / "model.onnx", "-o", tmp_path / "s.vmb"]
    command += ["--state=y1=x3", "--state=y2=x4", f"--precision={precision}", "--print-after=place"]
    ir = subprocess.check_output(command, text=True)
    appended = re.findall(r"(\w+): .* = update\(", ir)
    assert len(appended) >= 2
    assert re.findall(r"(?:key|value) = matrices (\w+)", ir) == appended


def test_lengths_that_do_not_fit_fail_the_run(tmp_path):
    layer = Layer(tmp_path, pairs=16)
    inputs, _ = layer.step(cache(2, 6), [7, 7], 1, 7)
    for last, total, message in [
        ([6, -1], 7, "a seqlens_k of -1 is too small"),
        ([6, 7], 8, "needs a past of 7 tokens, but it has 6"),
        ([6, 6], 2, "too large for a total_sequence_length of 2"),
        ([6, 6], 0, "total_sequence_length of at least"),
        ([6], 7, "seqlens_k for a batch of 2"),
    ]:
        with pytest.raises(limber.InputError, match=message):
            layer.node.run(*inputs[:5], np.array(last, np.int32), np.array(total, np.int32))
    late = np.array([80, 80], np.int32), np.array(81, np.int32)
    with pytest.raises(limber.InputError, match="at most 80 tokens, one for each row of cos_cache"):
        layer.node.run(*inputs[:3], *cache(2, 80), *late)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kv_cache_bit_width": 8}, "a quantised KV cache is not supported"),
        ({"qk_output": 1}, "'qk_output' is not supported"),
        ({"causal": 0, "local_window_size": 3}, "local_window_size"),
        ({"sliding_window_cache": 1}, "local_window_size"),
    ],
)
def test_refused_attributes(tmp_path, options, message):
    with pytest.raises(limber.CompileError, match=message):
        Layer(tmp_path, **options)


@pytest.mark.parametrize(
    ("rank", "pairs", "interleaved", "counts_on"),
    [(3, 16, 0, False), (3, 8, 1, True), (4, 16, 1, False), (4, 4, 0, True)],
)
def test_rotary_embedding(tmp_path, rank, pairs, interleaved, counts_on):
    angles = ANGLES[:, :pairs]
    node = MicrosoftNode(
        tmp_path,
        "RotaryEmbedding",
        fed("b", "s", HEADS * DEPTH) if rank == 3 else fed("b", HEADS, "s", DEPTH),
        fed(*([1] if counts_on else "bs"), dtype=np.int64),
        np.cos(angles),
        np.sin(angles),
        interleaved=interleaved,
        **({} if 2 * pairs == DEPTH else {"num_heads": HEADS, "rotary_embedding_dim": 2 * pairs}),
    )
    laid_out = merged if rank == 3 else np.asarray
    for batch, tokens in [(1, 1), (3, 13)]:
        x = normal(batch, HEADS, tokens, DEPTH)
        ids = integers(0, 60, *([1] if counts_on else [batch, tokens]), dtype=np.int64)
        positions = ids[None] + np.arange(tokens) if counts_on else ids
        want = rotate(x, angles[positions], interleaved)
        assert_agree(node, [laid_out(x), ids], [laid_out(want)])
    for bad in (-80, 80):
        with pytest.raises(limber.InputError, match="out of range for a table of 80 rows"):
            node.run(laid_out(x), ids + bad)
