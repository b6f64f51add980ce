"""Files that are quantised already reach the integer routines, and mean what ONNX says."""

import numpy as np
import pytest

from tests.operators.text_model import TextModel, assert_outputs
from tests.precision.measures import CODE_BYTES, error_of, integers, normal, random, weight_bytes

BYTES = [np.uint8, np.int8]


def middle(dtype, *shape):
    """Zero points near the middle of the type."""
    return (random.integers(100, 156, shape) + np.iinfo(dtype).min).astype(dtype)


def scales(*shape):
    return random.uniform(0.001, 0.002, shape).astype(np.float32)


@pytest.mark.parametrize("weight_type", BYTES)
def test_dynamic_quantisation(weight_type):
    model = TextModel(
        "float[b, n, 70] x",
        """_q, _scale, _zero = DynamicQuantizeLinear(x)
        _sums = MatMulInteger(_q, w, _zero, w_zero)
        _real = Cast<to = 1>(_sums)
        _both = Mul(_scale, w_scale)
        y = Mul(_real, _both)""",
        w=integers(weight_type, 70, 45),
        w_zero=middle(weight_type, 45),
        w_scale=scales(45),
    )
    assert model.routines() == ["matmul_u8_i8"]
    for shape in [(1, 1), (3, 50)]:
        x = normal(*shape, 70)
        assert_outputs(model(x=x), model.reference(x=x), rtol=1e-6)
    assert model(x=normal(2, 0, 70))["y"].shape == (2, 0, 45)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(
    ("attributes", "filters", "routine"),
    [
        ("pads = [1, 1, 1, 1]", (20, 6, 3, 3), "convolution_u8_i8"),
        ("strides = [2, 1], group = 2, pads = [2, 0, 0, 1]", (10, 3, 3, 2), "convolution_u8_i8"),
        ("group = 6, pads = [2, 2, 2, 2]", (6, 1, 5, 5), "depthwise_bytes"),
        ("group = 1", (20, 6, 1, 1), "matmul_u8_i8"),
    ],
)
def test_a_convolution_between_quantisations(dtype, symmetric, attributes, filters, routine):
    count = filters[0]
    model = TextModel(
        "float[b, 6, h, w] x",
        f"""_q = QuantizeLinear(x, x_scale, zero)
        _x = DequantizeLinear(_q, x_scale, zero)
        _w = DequantizeLinear<axis = 0>(filters, w_scale, w_zero)
        _sums = Conv<{attributes}>(_x, _w, bias)
        y = QuantizeLinear(_sums, y_scale, zero)""",
        filters=integers(dtype, *filters),
        w_zero=np.full(count, np.iinfo(dtype).min + 128, dtype)
        if symmetric
        else middle(dtype, count),
        w_scale=scales(count),
        bias=normal(count),
        x_scale=np.float32(0.02),
        y_scale=np.float32(0.03),
        zero=middle(dtype),
    )
    assert model.routines() == [routine]
    for shape in [(1, 6, 3, 3), (2, 6, 11, 14)]:
        x = normal(*shape)
        off = np.abs(model(x=x)["y"].astype(int) - model.reference(x=x)["y"])
        # The reference sums in float32, so it may round a near tie the other way.
        assert off.max() <= 1
        assert off.sum() <= 1 + off.size // 1000


@pytest.mark.parametrize("dtype", BYTES)
def test_quantised_weights_stay_small_under_float_activations(dtype):
    model = TextModel(
        "int64[n] ids, float[b, 8, h, w] image",
        """_table = DequantizeLinear(table, scale, zero)
        _rows = Gather(_table, ids)
        _w = DequantizeLinear<axis = 1>(weights, w_scale, w_zero)
        y = MatMul(_rows, _w)
        _filters = DequantizeLinear(filters, scale, zero)
        z = Conv<pads = [1, 1, 1, 1]>(image, _filters)""",
        table=integers(dtype, 2000, 512),
        weights=integers(dtype, 512, 2000),
        filters=integers(dtype, 64, 8, 3, 3),
        scale=scales(),
        zero=middle(dtype),
        w_scale=scales(2000),
        w_zero=middle(dtype, 2000),
    )
    assert sorted(model.routines()) == ["convolution_f32_i8", "matmul_f32_i8"]
    assert model.program.stat().st_size < model.source.stat().st_size + CODE_BYTES
    for count in [1, 90]:
        assert (
            error_of(model, ids=random.integers(0, 2000, count), image=normal(1, 8, count, 9))
            < 3e-6
        )


@pytest.mark.parametrize(("dtype", "routine"), [(np.int8, "f32_i8"), (np.uint8, "f32_f16")])
def test_quantised_recurrent_weights(dtype, routine):
    model = TextModel(
        "float[steps, b, 5] x",
        """_r = DequantizeLinear<axis = 1>(r, scale, zero)
        y = LSTM<hidden_size = 21>(x, w, _r)""",
        w=normal(1, 84, 5),
        r=integers(dtype, 1, 84, 21),
        scale=scales(84),
        zero=np.zeros(84, dtype) if dtype is np.int8 else middle(dtype, 84),
    )
    assert f"recurrent_{routine}" in model.routines()
    assert error_of(model, x=normal(7, 3, 5)) < 1e-6


def test_real_sums_too_deep_for_int32_do_not_wrap_around():
    model = TextModel(
        "uint8[n, 70000] a",
        """_a = DequantizeLinear(a, one)
        _w = DequantizeLinear(w, one)
        y = MatMul(_a, _w)""",
        w=np.full((70000, 4), -128, np.int8),
        one=np.float32(1),
    )
    y = model(a=np.full((2, 70000), 255, np.uint8))
    assert_outputs(y, {"y": np.full((2, 4), 255 * -128 * 70000.0)}, rtol=1e-6)


@pytest.mark.parametrize("dtype", BYTES)
def test_a_tied_embedding_is_stored_once(dtype):
    model = TextModel(
        "int64[n] ids",
        """_table = DequantizeLinear(table, scale, zero)
        rows = Gather(_table, ids)
        _q = QuantizeLinear(rows, scale, zero)
        _x = DequantizeLinear(_q, scale, zero)
        _tied = Transpose(_table)
        y = MatMul(_x, _tied)""",
        table=integers(dtype, 8001, 255),
        scale=scales(),
        zero=middle(dtype),
    )
    assert model.routines() == ["matmul_u8_i8"]
    assert model.program.stat().st_size < model.source.stat().st_size + CODE_BYTES
    assert error_of(model, ids=random.integers(0, 8001, 9)) < 1e-6


def test_an_embedding_that_was_exported_with_a_transposed_copy_is_stored_once():
    table = random.normal(0, 1, (8001, 255)).astype(np.float32)
    model = TextModel(
        "int64[n] ids",
        "rows = Gather(table, ids) y = MatMul(rows, head)",
        table=table,
        head=table.T,
    )
    assert weight_bytes(model) < 1.01 * table.nbytes
    ids = np.array([0, 8000, -1, 17])
    np.testing.assert_array_equal(model(ids=ids)["rows"], table[ids])
    assert error_of(model, ids=ids) < 1e-6


def test_groups_without_channels_sum_to_zero():
    model = TextModel(
        "uint8[1, c, 4, 4] x, uint8[6, k, 3, 3] w",
        "y = ConvInteger<group = 2>(x, w, zero, zero)",
        zero=np.uint8(7),
    )
    y = model(x=integers(np.uint8, 1, 0, 4, 4), w=integers(np.uint8, 6, 0, 3, 3))
    assert_outputs(y, {"y": np.zeros((1, 6, 2, 2))})
