"""What `--precision` rounds on the CPU, and what that costs."""

import re
import subprocess

import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel
from tests.precision.measures import CODE_BYTES, error, error_of, normal

# Rounding both factors of a product to bfloat16 gives an error of 2.3e-3.
LIMITS = {"bf16": 2.3e-3, "int8": 3e-2}
PRECISIONS = pytest.mark.parametrize("precision", LIMITS)


def linear(w, precision):
    return TextModel(f"float[n, {len(w)}] x", "y = MatMul(x, w)", precision=precision, w=w)


@pytest.mark.parametrize(
    ("precision", "routine", "share"), [("bf16", "i16_i16", 2), ("int8", "u8_i8", 4)]
)
def test_matmul(precision, routine, share):
    model = linear(normal(1027, 1001), precision)
    assert model.routines() == [f"matmul_{routine}"]
    assert model.program.stat().st_size < model.source.stat().st_size / share + CODE_BYTES
    for x in [normal(1, 1027), normal(77, 1027), np.abs(normal(9, 1027)), normal(0, 1027)]:
        assert error_of(model, x=x) < LIMITS[precision]


@PRECISIONS
def test_a_row_owes_nothing_to_the_others(precision):
    w = normal(64, 40) * np.float32(10) ** np.arange(-4, 4, 0.2, dtype=np.float32)
    model = linear(w, precision)
    x = normal(6, 64) * np.float32([[1e-25], [1e25], [1], [0], [np.nan], [np.inf]])
    y = model(x=x)["y"]
    sizes = np.abs(w).max(0)
    for row in range(4):
        assert error(y[row] / sizes, x[row].astype(np.float64) @ w / sizes) < LIMITS[precision]
        np.testing.assert_array_equal(y[row], model(x=x[row : row + 1])["y"][0])
    assert not np.isfinite(y[4:]).any()


def test_bf16_takes_features_in_any_units():
    units = np.logspace(-12, 12, 64, dtype=np.float32)
    model = linear(normal(64, 40) / units[:, None], "bf16")
    assert error_of(model, x=normal(9, 64) * units) < LIMITS["bf16"]


def test_bf16_sums_stay_within_int32():
    model = linear(np.ones((30000, 32), np.float32), "bf16")
    assert error_of(model, x=np.ones((2, 30000), np.float32)) < LIMITS["bf16"]


@PRECISIONS
@pytest.mark.parametrize(
    ("filters", "attributes"),
    [((40, 18, 3, 3), "pads = [1, 1, 1, 1]"), ((64, 9, 2, 3), "group = 2, strides = [2, 2]")],
)
def test_convolution(precision, filters, attributes):
    model = TextModel(
        "float[b, 18, h, w] x",
        f"y = Conv<{attributes}>(x, filters)",
        precision=precision,
        filters=normal(*filters),
    )
    assert model.routines() == [
        "convolution_u8_i8" if precision == "int8" else "convolution_f32_bf16"
    ]
    x = normal(2, 18, 13, 21) * np.float32([1e-3, 1e3]).reshape(2, 1, 1, 1)
    for got, want in zip(model(x=x)["y"], model.reference(x=x)["y"], strict=True):
        assert error(got, want) < LIMITS[precision]


@PRECISIONS
@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_recurrent(precision, cell, gates):
    model = TextModel(
        "float[steps, b, 32] x",
        f"y = {cell}<hidden_size = 50>(x, w, r)",
        precision=precision,
        w=normal(1, gates * 50, 32, scale=0.2),
        r=normal(1, gates * 50, 50, scale=0.2),
    )
    assert model.routines()[0] == (
        "recurrent_u8_i8" if precision == "int8" else "recurrent_f32_bf16"
    )
    for shape in [(1, 1), (20, 9)]:
        assert error_of(model, x=normal(*shape, 32)) < LIMITS[precision]


def test_a_precision_that_the_target_lacks_is_refused():
    with pytest.raises(
        limber.CompileError, match="cpu, the precision must be fp32 or bf16 or int8 or int4"
    ):
        linear(normal(4, 4), "tf32")


def test_bf16_rounds_a_shared_factor_once():
    weights = {"a": normal(64, 40), "b": normal(64, 72) * 1e-6, "c": normal(64, 40) * 1e6}
    nodes = "q = MatMul(x, a)  k = MatMul(x, b)  v = MatMul(x, c)"
    model = TextModel("float[n, 64] x", nodes, precision="bf16", **weights)
    listing = subprocess.check_output(["vmrun", model.program, "--inspect"], text=True)
    assert len(set(re.findall(r"matmul_i16_i16_\d+", listing))) == 1
    x = normal(9, 64)
    for got, w in zip(model(x=x).values(), weights.values(), strict=True):
        assert error(got, x.astype(np.float64) @ w) < LIMITS["bf16"]


@pytest.mark.parametrize("size", [10, 1e4, -np.inf])
def test_bf16_products_lose_nothing_to_their_siblings(size):
    a, b, x = normal(64, 40), normal(64, 40), normal(9, 64)
    a[:4] *= np.float32(size)
    model = TextModel(
        "float[n, 64] x", "q = MatMul(x, a)  k = MatMul(x, b)", precision="bf16", a=a, b=b
    )
    assert error(model(x=x)["k"], x.astype(np.float64) @ b) < LIMITS["bf16"]


def test_bf16_multiplies_a_strided_pointwise_convolution_as_pairs():
    nodes = """_image = Transpose<perm = [0, 3, 1, 2]>(x)
               y = Conv<strides = [2, 2], pads = [1, 0, 1, 1]>(_image, k)"""
    model = TextModel("float[b, h, w, 67] x", nodes, precision="bf16", k=normal(70, 67, 1, 1))
    assert model.routines()[-1] == "matmul_i16_i16"
    for shape in [(2, 9, 12, 67), (1, 1, 2, 67)]:
        assert error_of(model, x=normal(*shape)) < LIMITS["bf16"]
