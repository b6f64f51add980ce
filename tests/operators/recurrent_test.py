import numpy as np
import pytest

import limber
from tests.operators.one_node import OneNode, assert_close, fed, normal

FEATURES, HIDDEN = 5, 19
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(operator, x, r, r_bias, h, c, clip=np.inf, linear_before_reset=0, input_forget=0):
    """The next hidden state and cell, given the input's share of the gates."""
    sums = np.split(np.clip(x + h @ r.T + r_bias, -clip, clip), GATES[operator], axis=1)
    if operator == "RNN":
        return np.tanh(sums[0]), c
    if operator == "LSTM":
        i, o, f = map(sigmoid, sums[:3])
        c = (1 - i if input_forget else f) * c + i * np.tanh(sums[3])
        return o * np.tanh(c), c
    z, reset = map(sigmoid, sums[:2])
    x, r, r_bias = x[:, -HIDDEN:], r[-HIDDEN:], r_bias[-HIDDEN:]
    memory = reset * (h @ r.T + r_bias) if linear_before_reset else (reset * h) @ r.T + r_bias
    return (1 - z) * np.tanh(np.clip(x + memory, -clip, clip)) + z * h, c


def both_directions(operator, x, w, r, bias, lengths, h, c, **options):
    y, h, c = np.zeros((len(x), *h.shape), np.float32), h.copy(), c.copy()
    for d, order in enumerate([range(len(x)), reversed(range(len(x)))]):
        w_bias, r_bias = np.split(bias[d], 2)
        for t in order:
            on = t < lengths
            inputs = x[t, on] @ w[d].T + w_bias
            h[d, on], c[d, on] = step(operator, inputs, r[d], r_bias, h[d, on], c[d, on], **options)
            y[t, d, on] = h[d, on]
    h[:, lengths == 0] = c[:, lengths == 0] = 0  # as in ONNX Runtime
    return y, h, c


def weights(operator, directions):
    width = GATES[operator] * HIDDEN
    shapes = [(width, FEATURES), (width, HIDDEN), (2 * width,)]
    return [normal(directions, *shape) / 3 for shape in shapes]


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("LSTM", {}),
        ("LSTM", {"clip": 0.5, "input_forget": 1}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.5}),
        ("GRU", {"clip": 0.5, "linear_before_reset": 1}),
        ("RNN", {}),
    ],
    ids=str,
)
def test_sequences_of_different_lengths(tmp_path, operator, options):
    constants, states = weights(operator, 2), 2 if operator == "LSTM" else 1
    inputs = [fed("t", "n", FEATURES), *constants, fed("n", dtype=np.int32)]
    inputs += [fed(2, "n", HIDDEN)] * states
    attributes = {"hidden_size": HIDDEN, "direction": "bidirectional", **options}
    node = OneNode(tmp_path, operator, *inputs, outputs=1 + states, **attributes)
    for steps, listed in [(1, [1]), (6, [6, 0, 2, 5, 6, 1, 3]), (0, [0, 0]), (3, [])]:
        lengths = np.array(listed, np.int32)
        x, initial = normal(steps, len(lengths), FEATURES), normal(2, 2, len(lengths), HIDDEN)
        expected = both_directions(operator, x, *constants, lengths, *initial, **options)
        for got, want in zip(node.run(x, lengths, *initial[:states]), expected, strict=False):
            assert_close(got, want)
    with pytest.raises(limber.Error, match="lengths from 0 to 2, got 3"):
        node.run(normal(2, 1, FEATURES), np.array([3], np.int32), *normal(states, 2, 1, HIDDEN))


@pytest.mark.parametrize("operator", ["LSTM", "GRU"])
def test_batch_first_without_state(tmp_path, operator):
    constants = weights(operator, 2)
    attributes = {"hidden_size": HIDDEN, "direction": "bidirectional", "layout": 1}
    node = OneNode(tmp_path, operator, fed("n", "t", FEATURES), *constants, outputs=2, **attributes)
    for batch, steps in [(2, 1), (3, 9)]:
        x, zeros = normal(steps, batch, FEATURES), np.zeros((2, 2, batch, HIDDEN), np.float32)
        y, h, _ = both_directions(operator, x, *constants, np.full(batch, steps), *zeros)
        got = node.run(x.swapaxes(0, 1))
        assert_close(got[0], y.transpose(2, 0, 1, 3))
        assert_close(got[1], h.swapaxes(0, 1))


def test_only_activations_with_parameters_use_them_up(tmp_path):
    one, zero = np.ones((2, 1, 1), np.float32), np.zeros((2, 1, 1), np.float32)
    attributes = {"activations": ["Relu", "Affine"], "direction": "bidirectional"}
    attributes |= {"activation_alpha": [3.0], "activation_beta": [0.5], "hidden_size": 1}
    node = OneNode(tmp_path, "RNN", fed(1, 1, 1), one, zero, **attributes)
    assert node.run(np.full((1, 1, 1), -2, np.float32))[0].ravel().tolist() == [0, -5.5]
