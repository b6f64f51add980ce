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

OF_A, OF_B, OF_Y = quantization(0.021, 120), quantization(0.013, 100), quantization(0.017, 131)
IMAGES = fed(*"nchw", dtype=np.uint8)


def assert_quantizes(got, real, scale, zero_point):
    """Each level is the nearest, unless `real` is all but halfway between two."""
    bounds = np.iinfo(zero_point.dtype)
    exact = np.clip(real / scale + zero_point, bounds.min, bounds.max)
    assert (got.dtype, got.shape) == (zero_point.dtype, exact.shape)
    np.testing.assert_allclose(got, exact, rtol=0, atol=0.51)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_quantize_and_dequantize(tmp_path, dtype):
    of_x = quantization([0.01, 0.02, 0.03], [0, 5, 9], dtype)
    x = normal(7, 3)
    (got,) = MicrosoftNode(tmp_path, "QuantizeLinear", fed("n", 3), *of_x, axis=1).run(x)
    assert_quantizes(got, x, *of_x)
    node = MicrosoftNode(tmp_path, "DequantizeLinear", fed("n", 3, dtype=dtype), *of_x, axis=1)
    assert_close(node.run(got)[0], dequantize(got, *of_x))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("operator", "reference"), [("QLinearAdd", np.add), ("QLinearMul", np.multiply)]
)
def test_arithmetic_broadcasts(tmp_path, operator, reference, dtype):
    of_a, of_b = quantization(0.021, 20, dtype), quantization(0.013, 7, dtype)
    of_y = quantization(0.037, 31, dtype)
    inputs = fed("n", "m", dtype=dtype), *of_a, fed("k", dtype=dtype), *of_b, *of_y
    node = MicrosoftNode(tmp_path, operator, *inputs)
    for length in [1, 37]:
        a, b = levels(3, 37, dtype=dtype), levels(length, dtype=dtype)
        want = reference(dequantize(a, *of_a), dequantize(b, *of_b))
        assert_quantizes(node.run(a, b)[0], want, *of_y)


def pool_pairs(x, axis):
    return (x.take([0, 2], axis) + x.take([1, 3], axis)) / 2


PAIRS = {"kernel_shape": [2, 1], "strides": [2, 1]}


@pytest.mark.parametrize(
    ("operator", "attributes", "reference"),
    [
        ("QLinearSigmoid", {}, lambda x: 1 / (1 + np.exp(-x))),
        ("QLinearLeakyRelu", {"alpha": 0.3}, lambda x: np.maximum(x, 0.3 * x)),
        ("QLinearGlobalAveragePool", {}, lambda x: x.mean((2, 3), keepdims=True)),
        ("QLinearGlobalAveragePool", {"channels_last": 1}, lambda x: x.mean((1, 2), keepdims=True)),
        ("QLinearAveragePool", PAIRS, lambda x: pool_pairs(x, 2)),
        ("QLinearAveragePool", {**PAIRS, "channels_last": 1}, lambda x: pool_pairs(x, 1)),
    ],
)
def test_operators_of_one_input(tmp_path, operator, attributes, reference):
    node = MicrosoftNode(tmp_path, operator, IMAGES, *OF_A, *OF_Y, **attributes)
    for x in [levels(1, 4, 4, 1), levels(2, 5, 5, 19)]:
        assert_quantizes(node.run(x)[0], reference(dequantize(x, *OF_A)), *OF_Y)


@pytest.mark.parametrize(
    ("attributes", "reference"),
    [
        ({"opset": 13}, softmax),
        ({"opset": 11}, softmax),
        ({"opset": 13, "axis": 1}, lambda x: softmax(x.swapaxes(1, 3)).swapaxes(1, 3)),
        ({"opset": 11, "axis": 2}, lambda x: softmax(x.reshape(2, 3, -1)).reshape(x.shape)),
    ],
)
def test_softmax_follows_the_opset_that_it_names(tmp_path, attributes, reference):
    of_y = quantization(1 / 256, 0)
    node = MicrosoftNode(tmp_path, "QLinearSoftmax", IMAGES, *OF_A, *of_y, attributes=attributes)
    x = levels(2, 3, 4, 5)
    assert_quantizes(node.run(x)[0], reference(dequantize(x, *OF_A)), *of_y)


def test_concat_and_where_rescale_each_side(tmp_path):
    sides = fed("n", "m", dtype=np.uint8), *OF_A, fed("n", "k", dtype=np.uint8), *OF_B
    a, b, condition = levels(3, 5), levels(3, 5), normal(3, 5) > 0
    real = dequantize(a, *OF_A), dequantize(b, *OF_B)
    concat = MicrosoftNode(tmp_path, "QLinearConcat", *OF_Y, *sides, axis=-1)
    assert_quantizes(concat.run(a, b)[0], np.concatenate(real, -1), *OF_Y)
    where = MicrosoftNode(tmp_path, "QLinearWhere", fed("n", "m", dtype=bool), *sides, *OF_Y)
    assert_quantizes(where.run(condition, a, b)[0], np.where(condition, *real), *OF_Y)


@pytest.mark.parametrize("columns", [(), (5,)])
@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("of_y", [(), quantization(0.05, 128)])
def test_gemm(tmp_path, columns, transposed, of_y):
    def stored(matrix):
        return matrix.T.copy() if transposed else matrix

    b, bias = levels(9, 5), integers(-9999, 9999, 5)
    of_b = quantization(integers(1, 9, *columns) / 1000, integers(100, 150, *columns))
    inputs = fed("m", "k", dtype=np.uint8), *OF_A, stored(b), *of_b, bias, *of_y
    node = MicrosoftNode(
        tmp_path, "QGemm", *inputs, alpha=0.5, transA=transposed, transB=transposed
    )
    for a in [levels(1, 9), levels(14, 9)]:
        want = 0.5 * (dequantize(a, *OF_A) @ dequantize(b, *of_b) + bias * OF_A[0] * of_b[0])
        (got,) = node.run(stored(a))
        if of_y:
            assert_quantizes(got, want, *of_y)
        else:
            assert_close(got, want.astype(np.float32))


@pytest.mark.parametrize(
    ("x", "of_x", "words"),
    [
        (fed("n"), OF_A, "expected 8-bit integers"),
        (fed("n", dtype=np.int8), OF_A, "expected inputs of one type"),
        (fed(2, dtype=np.uint8), quantization([1, 2], [0, 0]), "expected one element"),
    ],
)
def test_refusals(tmp_path, x, of_x, words):
    with pytest.raises(limber.Error, match=words):
        MicrosoftNode(tmp_path, "QLinearSigmoid", x, *of_x, *OF_Y)


def test_an_average_of_two_meanings_is_refused(tmp_path):
    attributes = {**PAIRS, "ceil_mode": 1, "count_include_pad": 1}
    with pytest.raises(limber.Error, match="'ceil_mode' together with 'count_include_pad'"):
        MicrosoftNode(tmp_path, "QLinearAveragePool", IMAGES, *OF_A, *OF_Y, **attributes)
