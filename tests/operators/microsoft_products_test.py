import numpy as np
import pytest

import limber
from tests.operators.microsoft import MicrosoftNode, dequantize, levels, quantization
from tests.operators.one_node import OneNode, assert_close, fed, normal

ACTIVATIONS = [
    ("Relu", {}, lambda y: np.maximum(y, 0)),
    ("Tanh", {}, np.tanh),
    ("Sigmoid", {}, lambda y: 1 / (1 + np.exp(-y))),
    ("LeakyRelu", {"alpha": 0.25}, lambda y: np.where(y > 0, y, y / 4)),
    ("HardSigmoid", {"alpha": 0.25, "beta": 0.125}, lambda y: np.clip(y / 4 + 0.125, 0, 1)),
]
CLIP = ("Clip", {"min": -0.5, "max": 2.0}, lambda y: np.clip(y, -0.5, 2))
SCALED_TANH = ("ScaledTanh", {"alpha": 2.0, "beta": 0.25}, lambda y: 2 * np.tanh(y / 4))


@pytest.mark.parametrize(("activation", "parameters", "reference"), [*ACTIVATIONS, CLIP])
def test_convolution_adds_before_it_activates(tmp_path, activation, parameters, reference):
    weights, bias = normal(6, 4, 3), normal(6)
    node = MicrosoftNode(
        tmp_path,
        "FusedConv",
        *(fed("b", 4, "w"), weights, bias, fed("b", 6, "w")),
        pads=[1, 1],
        activation=activation,
        activation_params=list(parameters.values()) or None,
    )
    x, addend = normal(2, 4, 9), normal(2, 6, 9)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1)]), 3, -1)
    sums = np.einsum("bcwk,fck->bfw", windows, weights) + bias[:, None] + addend
    assert_close(node.run(x, addend)[0], reference(sums))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"activation": "Loop"}, "unknown activation 'Loop'"),
        ({"activation": "Clip", "activation_params": [0.0]}, "lacks the activation's max"),
    ],
)
def test_convolution_refuses_a_bad_activation(tmp_path, attributes, message):
    with pytest.raises(limber.Error, match=message):
        MicrosoftNode(tmp_path, "FusedConv", fed(1, 4, 9), normal(6, 4, 3), **attributes)


@pytest.mark.parametrize(
    ("activation", "parameters", "reference"),
    [*ACTIVATIONS, SCALED_TANH, ("LeakyRelu", {}, lambda y: np.where(y > 0, y, y / 100))],
)
def test_gemm_keeps_its_alpha_from_the_activation(tmp_path, activation, parameters, reference):
    weights, bias = normal(12, 16), normal(12)
    attributes = {f"activation_{name}": value for name, value in parameters.items()}
    attributes |= {"activation": activation, "transB": 1, "alpha": 0.5, "beta": 3.0}
    node = MicrosoftNode(tmp_path, "FusedGemm", fed("n", 16), weights, bias, **attributes)
    x = normal(5, 16)
    assert_close(node.run(x)[0], reference(x @ weights.T / 2 + 3 * bias))


@pytest.mark.parametrize(
    ("flags", "equation"),
    [
        ("", "abmk,abkn"),
        ("transA", "abkm,abkn"),
        ("transB", "abmk,abnk"),
        ("transBatchA transBatchB", "mabk,kabn"),
        ("transBatchA transA transB", "kabm,abnk"),
    ],
)
def test_matmul_transposes(tmp_path, flags, equation):
    sizes = {"a": 2, "b": 3, "m": 5, "k": 17, "n": 9}
    terms = equation.split(",")
    attributes = dict.fromkeys(flags.split(), 1)
    node = MicrosoftNode(
        tmp_path, "FusedMatMul", *(fed(*term) for term in terms), alpha=0.25, **attributes
    )
    a, b = (normal(*(sizes[axis] for axis in term)) for term in terms)
    assert_close(node.run(a, b)[0], np.einsum(f"{equation}->abmn", a, b) / 4)


def test_matmul_does_not_transpose_a_vector(tmp_path):
    a, b = normal(7), normal(7, 3)
    node = MicrosoftNode(tmp_path, "FusedMatMul", fed("k"), b, transA=1)
    assert_close(node.run(a)[0], a @ b)


OF_COLUMNS = [
    quantization(0.02, -3, np.int8),
    quantization(np.linspace(0.01, 0.03, 24), np.arange(24) - 9, np.int8),
]


@pytest.mark.parametrize("of_b", OF_COLUMNS)
def test_integer_product_to_float(tmp_path, of_b):
    b, bias, of_a = levels(37, 24, dtype=np.int8), normal(1, 1, 1, 24), quantization(0.01, 120)
    inputs = fed("b", "s", 37, dtype=np.uint8), b, of_a[0], of_b[0], of_a[1], of_b[1], bias
    node = MicrosoftNode(tmp_path, "MatMulIntegerToFloat", *inputs)
    a = levels(2, 5, 37)
    assert_close(node.run(a)[0], dequantize(a, *of_a) @ dequantize(b, *of_b) + bias[0])


@pytest.mark.parametrize("of_b", OF_COLUMNS)
def test_dynamic_product_rounds_its_input(tmp_path, of_b):
    b = levels(37, 24, dtype=np.int8)
    node = MicrosoftNode(tmp_path, "DynamicQuantizeMatMul", fed("n", 37), b, *of_b)
    a = levels(5, 37)
    a[0, :2] = 0, 255
    real = dequantize(a, *quantization(1 / 64, 100))
    nudged = real + np.float32(1 / 256) * ((a > 0) & (a < 255))
    assert_close(node.run(nudged)[0], real @ dequantize(b, *of_b))


def rounded_to_bytes(x):
    low, high = min(x.min(), 0), max(x.max(), 0)
    scale = (high - low) / np.float32(255) or 1
    zero_point = np.round(-low / scale)
    return (np.clip(np.round(x / scale) + zero_point, 0, 255) - zero_point) * scale


def lstm_that_rounds(x, w, r, bias):
    hidden = cell = np.zeros((x.shape[1], len(r)), np.float32)
    for inputs in rounded_to_bytes(x) @ w + sum(np.split(bias, 2)):
        *gates, candidate = np.split(inputs + rounded_to_bytes(hidden) @ r, 4, -1)
        take, give, keep = 1 / (1 + np.exp(-np.array(gates)))
        cell = keep * cell + take * np.tanh(candidate)
        hidden = give * np.tanh(cell)
        yield hidden


@pytest.mark.parametrize("parameter_shape", [(2,), (2, 32)])
def test_lstm_rounds_its_inputs_and_each_state(tmp_path, parameter_shape):
    w, r, bias = levels(2, 6, 32, dtype=np.int8), levels(2, 8, 32, dtype=np.int8), normal(2, 64)
    scale = np.abs(normal(*parameter_shape)) / 200
    zero_point = levels(*parameter_shape, dtype=np.int8) // 16
    inputs = fed("t", "b", 6), w, r, bias, *[None] * 4, *[scale, zero_point] * 2
    node = MicrosoftNode(
        tmp_path, "DynamicQuantizeLSTM", *inputs, outputs=2, direction="bidirectional"
    )
    x = normal(5, 3, 6)
    outputs, last = node.run(x)
    for way, step in enumerate([1, -1]):
        weights = (dequantize(each[way], scale[way], zero_point[way]) for each in (w, r))
        states = np.array(list(lstm_that_rounds(x[::step], *weights, bias[way])))
        assert_close(outputs[:, way], states[::step])
        assert_close(last[way], states[-1])


def test_lstm_rounds_only_the_steps_that_it_takes(tmp_path):
    w, r = levels(1, 6, 32, dtype=np.int8), levels(1, 8, 32, dtype=np.int8)
    lengths, of_weights = fed("b", dtype=np.int32), quantization([0.005], [0], np.int8)
    inputs = fed("t", "b", 6), w, r, None, lengths, *[None] * 3, *of_weights * 2
    node = MicrosoftNode(tmp_path, "DynamicQuantizeLSTM", *inputs, hidden_size=8)
    x, lengths = normal(5, 2, 6), np.array([3, 2], np.int32)
    x[3:] = 1e4
    assert_close(node.run(x, lengths)[0][:3], node.run(x[:3], lengths)[0], 1e-6)


def test_float16_scales_whose_product_float16_cannot_hold(tmp_path):
    a, b, scale = levels(3, 200), levels(200, 8), np.array(2**-13, np.float16)
    node = MicrosoftNode(
        tmp_path, "MatMulIntegerToFloat", fed("n", 200, dtype="B"), b, scale, scale
    )
    assert_close(node.run(a)[0], (a.astype(int) @ b * 2.0**-26).astype(np.float16))


@pytest.mark.parametrize(
    ("operator", "standard", "constants", "attributes"),
    [
        ("NhwcMaxPool", "MaxPool", [], {}),
        (
            "QLinearConv",
            "QLinearConv",
            [
                *quantization(0.02, 120),
                levels(10, 8, 3, 2, dtype=np.int8),
                *quantization(0.01, 0, np.int8),
                *quantization(0.2, 128),
            ],
            {"channels_last": 1},
        ),
    ],
)
def test_channels_last(tmp_path, operator, standard, constants, attributes):
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    first, last = fed("b", 8, "h", "w", dtype=np.uint8), fed("b", "h", "w", 8, dtype=np.uint8)
    plain = OneNode(tmp_path, standard, first, *constants, **window)
    node = MicrosoftNode(tmp_path, operator, last, *constants, **window, **attributes)
    x = levels(2, 9, 7, 8)
    want = plain.run(x.transpose(0, 3, 1, 2))[0].transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(node.run(x)[0], want, strict=True)
