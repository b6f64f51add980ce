import math

import numpy as np
import onnx
import pytest

import limber
from tests.operators.microsoft import MicrosoftNode, dequantize, integers, levels, quantization
from tests.operators.one_node import OneNode, assert_close, fed, normal

GAMMA, BETA, BIAS = normal(3, 8)
WORDS, POSITIONS, SEGMENTS = normal(11, 8), normal(7, 8), normal(2, 8)
IDS = fed("b", "s", dtype=np.int32)


def layer_norm(x, gamma=GAMMA, beta=BETA, epsilon=1e-12):
    deviation = np.sqrt(x.var(-1, keepdims=True) + epsilon)
    return (x - x.mean(-1, keepdims=True)) / deviation * gamma + beta


def gelu(x):
    return x * (1 + np.vectorize(math.erf, "f")(x / math.sqrt(2))) / 2


def tanh_gelu(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


@pytest.mark.parametrize(
    ("operator", "constants", "attributes", "reference"),
    [
        ("Gelu", [], {}, gelu),
        ("BiasGelu", [BIAS], {}, lambda x: gelu(x + BIAS)),
        ("FastGelu", [], {}, tanh_gelu),
        ("FastGelu", [BIAS], {}, lambda x: tanh_gelu(x + BIAS)),
        ("QuickGelu", [], {}, lambda x: x / (1 + np.exp(-1.702 * x))),
        ("QuickGelu", [], {"alpha": 1.0}, lambda x: x / (1 + np.exp(-x))),
    ],
)
def test_activations(tmp_path, operator, constants, attributes, reference):
    node = MicrosoftNode(tmp_path, operator, fed("b", "s", 8), *constants, **attributes)
    for x in [normal(1, 1, 8), normal(2, 19, 8)]:
        assert_close(node.run(x)[0], reference(x))


@pytest.mark.parametrize("skip_shape", [(3, 5, 8), (1, 5, 8), (5, 8)])
def test_skip_layer_norm_with_all_outputs(tmp_path, skip_shape):
    inputs = fed("b", "s", 8), fed(*("b", "s", 8)[-len(skip_shape) :]), GAMMA, BETA, BIAS
    node = MicrosoftNode(tmp_path, "SkipLayerNormalization", *inputs, outputs=4, epsilon=0.1)
    x, skip = normal(3, 5, 8), normal(*skip_shape)
    total = x + skip + BIAS
    output, mean, inverse_deviation, got_total = node.run(x, skip)
    assert_close(output, layer_norm(total, epsilon=0.1))
    assert_close(got_total, total)
    assert_close(mean, total.mean(-1, keepdims=True))
    assert_close(inverse_deviation, (total.var(-1, keepdims=True) + 0.1) ** -0.5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float16, 5e-3)])
def test_skip_layer_norm_without_biases(tmp_path, dtype, tolerance):
    rows = fed("n", 8, dtype=dtype)
    node = MicrosoftNode(tmp_path, "SkipLayerNormalization", rows, rows, GAMMA.astype(dtype))
    x, skip = normal(2, 9, 8, dtype=dtype)
    want = layer_norm(x.astype("f") + skip, beta=0).astype(dtype)
    assert_close(node.run(x, skip)[0], want, tolerance)


def test_simplified_norms(tmp_path):
    def rms_norm(x):
        return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + 0.1) * GAMMA

    rows, (x, skip) = fed("n", 8), normal(2, 9, 8)
    node = OneNode(tmp_path, "SimplifiedLayerNormalization", rows, GAMMA, epsilon=0.1)
    assert_close(node.run(x)[0], rms_norm(x))
    inputs = rows, rows, GAMMA, BIAS
    node = MicrosoftNode(tmp_path, "SkipSimplifiedLayerNormalization", *inputs, epsilon=0.1)
    assert_close(node.run(x, skip)[0], rms_norm(x + skip + BIAS))


def test_embedding_with_segments_and_a_padded_mask(tmp_path):
    inputs = IDS, IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, IDS
    node = MicrosoftNode(tmp_path, "EmbedLayerNormalization", *inputs, outputs=3)
    for batch, tokens in [(1, 1), (3, 7)]:
        ids, segments = integers(0, 11, batch, tokens), integers(0, 2, batch, tokens)
        counts = integers(0, tokens + 1, batch)
        mask = (np.arange(tokens) < counts[:, None]).astype(np.int32)
        total = WORDS[ids] + POSITIONS[:tokens] + SEGMENTS[segments]
        output, mask_index, got_total = node.run(ids, segments, mask)
        assert_close(output, layer_norm(total))
        assert_close(mask_index, counts)
        assert_close(got_total, total)


def test_embedding_at_given_positions(tmp_path):
    inputs = IDS, None, WORDS, POSITIONS, None, GAMMA, BETA, None, IDS
    node = MicrosoftNode(tmp_path, "EmbedLayerNormalization", *inputs, outputs=2)
    ids = integers(0, 11, 3, 4)
    for positions in [integers(0, 7, 3, 4), integers(0, 7, 1, 4)]:
        output, mask_index = node.run(ids, positions)
        assert_close(output, layer_norm(WORDS[ids] + POSITIONS[positions]))
        assert mask_index.tolist() == [0, 0, 0]


def test_embedding_checks_its_indices(tmp_path):
    inputs = IDS, IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA
    node = MicrosoftNode(tmp_path, "EmbedLayerNormalization", *inputs)
    for ids, segments, words in [
        ([11], [0], "index 11 is out of range"),
        ([0], [2], "index 2 is out of range"),
        ([0] * 8, [0] * 8, "at most 7 tokens"),
        ([0, 0], [0], "expected segment_ids of shape"),
    ]:
        with pytest.raises(limber.Error, match=words):
            node.run(np.array([ids], np.int32), np.array([segments], np.int32))


def test_quantized_embedding(tmp_path):
    tables = levels(11, 8), levels(7, 8), levels(2, 8), levels(8), levels(8)
    scales, zero_points = zip(*(quantization(i / 100, 120 + i) for i in range(1, 6)), strict=True)
    inputs = IDS, IDS, *tables, IDS, *scales, *zero_points
    node = MicrosoftNode(tmp_path, "QEmbedLayerNormalization", *inputs, outputs=2)
    words, positions, segments, gamma, beta = map(dequantize, tables, scales, zero_points)
    ids, kinds = integers(0, 11, 2, 3), integers(0, 2, 2, 3)
    output, mask_index = node.run(ids, kinds, np.array([[1, 1, 1], [1, 0, 0]], np.int32))
    assert_close(output, layer_norm(words[ids] + positions[:3] + segments[kinds], gamma, beta))
    assert mask_index.tolist() == [3, 1]


@pytest.mark.parametrize("operator", ["BeamSearch", "Relu"])
def test_other_names_of_the_domain_are_listed(tmp_path, operator):
    with pytest.raises(limber.Error, match=f"not supported:\\s+com.microsoft.{operator}: "):
        MicrosoftNode(tmp_path, operator, fed("n"))


def test_a_function_of_the_model_comes_before_the_operator(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]>
        test (float[n] x) => (float[n] y) { y = com.microsoft.Gelu(x) }
        <domain: "com.microsoft", opset_import: ["": 20]>
        Gelu (x) => (y) { y = Neg(x) }
    """)
    onnx.save(model, tmp_path / "model.onnx")
    x = normal(3)
    assert_close(limber.Session(limber.compile(tmp_path / "model.onnx")).run({"x": x})["y"], -x)
