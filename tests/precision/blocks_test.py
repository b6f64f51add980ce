"""Weights with a scale for each block of a column: from a file, or from `--precision`."""

import ml_dtypes
import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel, assert_outputs
from tests.precision.measures import error, error_of, integers, normal, random, weight_bytes

# Plain rounding of normal weights, to 16 or 255 levels in each block of 32, gives these. Rounding
# them to float16 gives the last.
LIMITS = {"int4": 0.086, "int8": 0.0054, "bf16": 0.00025}
BITS = {"int4": 4.5, "int8": 8.5, "bf16": 16.5}
ROUTINES = {"int4": "i8_u4", "int8": "i16_u8", "bf16": "i16_i16"}
PRECISIONS = pytest.mark.parametrize("precision", LIMITS)

# What makes a model a decoder.
CACHE = "float[1, past, 2] past"
APPEND = "present = Concat<axis = 1>(past, token)"
PAST = np.zeros((1, 3, 2), np.float32)


SMALL_CONSTANTS = 20_000


def decoder(inputs, nodes, precision, **constants):
    return TextModel(
        f"{inputs}, {CACHE}", f"{nodes} {APPEND}", precision=precision, token=PAST, **constants
    )


@PRECISIONS
def test_a_search_beats_plain_rounding(precision):
    w = normal(1027, 1001)
    model = decoder("float[n, 1027] x", "y = MatMul(x, w)", precision, w=w)
    assert model.routines() == [f"block_matmul_{ROUTINES[precision]}"]
    assert weight_bytes(model) < 1056 * 1008 * BITS[precision] / 8 + SMALL_CONSTANTS
    for x in [normal(1, 1027), normal(77, 1027), normal(0, 1027)]:
        assert error_of(model, x=x, past=PAST) < 0.95 * LIMITS[precision]


@PRECISIONS
@pytest.mark.parametrize("size", [1e-20, 1, 1e20])
def test_small_weights_of_large_features_are_kept(precision, size):
    units = np.where(np.arange(96) % 32 == 5, np.float32(16), np.float32(1))
    w = normal(96, 400, scale=size) / units[:, None]
    w[:, 7] = 0
    model = decoder("float[n, 96] x", "y = MatMul(x, w)", precision, w=w)
    x = normal(9, 96) * units
    x[7:, 40] = [np.nan, np.inf]
    y = model(x=x, past=PAST)["y"]
    assert error(y[:7], x[:7].astype(np.float64) @ w) < LIMITS[precision]
    assert np.abs(y[:7, 7]).max() < 1e-9 * size and not np.isfinite(y[7:]).any()
    np.testing.assert_array_equal(y[3], model(x=x[3:4], past=PAST)["y"][0])


def test_16_bits_take_any_units_and_never_overflow():
    units = np.logspace(-12, 12, 64, dtype=np.float32)
    w = normal(64, 40)
    w[:, :8] = np.linspace(1, 2, 8)
    model = decoder("float[n, 64] x", "y = MatMul(x, w)", "bf16", w=w / units[:, None])
    for x in (normal(9, 64), np.ones((1, 64), np.float32)):
        assert error_of(model, x=x * units, past=PAST) < 2.3e-3  # as in bfloat16


@PRECISIONS
@pytest.mark.parametrize("head", ["tied", "copied", "untied"])
def test_an_embedding_is_narrow_and_stored_once(precision, head):
    words, positions = normal(9001, 128), normal(300, 128)
    model = decoder(
        "int64[n] ids, int64[n] at",
        "rows = Gather(words, ids) places = Gather(positions, at) _tied = Transpose(words)"
        f" y = MatMul(rows, {'_tied' if head == 'tied' else head})",
        precision,
        words=words,
        positions=positions,
        **{"copied": {"copied": words.T}, "untied": {"untied": normal(128, 9001)}}.get(head, {}),
    )
    matrices = 2 if head == "untied" else 1
    weights = matrices * words.size * BITS[precision] / 8 + positions.nbytes
    assert weight_bytes(model) < weights + SMALL_CONSTANTS
    inputs = {"ids": np.array([0, 9000, -1, 17, 4242]), "at": np.arange(5), "past": PAST}
    got, want = model(**inputs), model.reference(**inputs)
    assert error(got["rows"], want["rows"]) < LIMITS[precision]
    assert error(got["y"], want["y"]) < 1.5 * LIMITS[precision]
    np.testing.assert_array_equal(got["places"], want["places"])


@pytest.mark.parametrize(
    ("dtype", "block", "has_zero_points", "routine"),
    [
        (ml_dtypes.uint4, 32, True, "block_matmul_f32_u4"),
        (ml_dtypes.int4, 128, False, "block_matmul_f32_u4"),
        (ml_dtypes.uint4, 64, False, "block_matmul_f32_u4"),
        (np.int8, 32, True, "block_matmul_f32_u8"),
        (np.uint8, 96, True, "block_matmul_f32_u8"),
        (ml_dtypes.int4, 16, True, "matmul"),
    ],
)
def test_a_files_blocks_are_multiplied_as_they_are(dtype, block, has_zero_points, routine):
    limits = ml_dtypes.iinfo(dtype)
    blocks = (-(-1100 // block), 901)
    constants = {"w": random.integers(limits.min, limits.max + 1, (1100, 901)).astype(dtype)}
    constants["scales"] = normal(*blocks)
    if has_zero_points:
        constants["zeros"] = random.integers(limits.min, limits.max + 1, blocks).astype(dtype)
    model = TextModel(
        "float[n, 1100] x",
        f"_w = DequantizeLinear<axis = 0, block_size = {block}>({', '.join(constants)})"
        " y = MatMul(x, _w)",
        **constants,
    )
    assert model.routines() == [routine]
    if routine != "matmul":
        assert weight_bytes(model) < 1120 * 912 * (limits.bits + 1.25) / 8 + SMALL_CONSTANTS
    for rows in (1, 20):
        assert error_of(model, x=normal(rows, 1100)) < 1e-6


@pytest.mark.parametrize("precision", ["fp32", "int8", "int4"])
def test_products_of_one_input_keep_their_own_epilogues(precision):
    """The gate's columns are read in place, and those of `mirrored` are not."""
    widths = {"q": 900, "k": 33, "gate": 2500, "up": 2500, "last": 2500}
    weights = {f"w_{name}": normal(64, width, scale=0.1) for name, width in widths.items()}
    constants = weights | {"bias": normal(900), "start": [-1], "end": [-9999], "axis": [1]}

    def compiled(sources):
        products = " ".join(f"_{name} = MatMul({x}, w_{name})" for name, x in sources.items())
        return TextModel(
            ", ".join(f"float[n, 64] {x}" for x in dict.fromkeys(sources.values())),
            f"""{products} q = Add(_q, bias) k = Neg(_k) _open = Sigmoid(_gate)
            gated = Mul(_open, _up) _back = Slice(gated, start, end, axis, start)
            mirrored = Add(_last, _back)""",
            precision=precision,
            **constants,
        )

    joined = compiled(dict.fromkeys(widths, "x"))
    apart = compiled({name: f"x_{name}" for name in widths})
    for rows in (1, 7, 200):
        x = normal(rows, 64)
        assert_outputs(joined(x=x), apart(**{f"x_{name}": x for name in widths}))


def test_products_of_one_input_may_depend_on_each_other_or_count_from_other_zeros():
    chain = TextModel("float[300, 300] a, float[300, 16] x", "_h = MatMul(a, x) y = MatMul(a, _h)")
    assert error_of(chain, a=normal(300, 300), x=normal(300, 16)) < 1e-6
    model = TextModel(
        "uint8[n, 64] x",
        "a = MatMulInteger(x, w, low) b = MatMulInteger(x, w, high)",
        w=integers(np.int8, 64, 64),
        low=np.uint8(3),
        high=np.uint8(200),
    )
    assert error_of(model, x=integers(np.uint8, 5, 64)) == 0


def test_int4_leaves_quantised_weights_and_tables_of_float64():
    model = TextModel(
        "float[n, 64] x, int64[n] ids",
        "_w = DequantizeLinear(w, scale) y = MatMul(x, _w)"
        " z = MatMul(x, head) rows = Gather(table, ids)",
        precision="int4",
        w=integers(np.int8, 64, 64),
        scale=np.float32(0.1),
        head=normal(64, 600),
        table=normal(600, 64).astype(np.float64),
    )
    inputs = {"x": normal(3, 64), "ids": np.arange(3)}
    got, want = model(**inputs), model.reference(**inputs)
    assert error(got["y"], want["y"]) < 0.03  # as with int8
    np.testing.assert_array_equal(got["rows"], want["rows"])


@pytest.mark.parametrize(("precision", "stored"), [("fp32", "float32"), ("int8", "float16")])
def test_only_a_kv_cache_is_narrowed(precision, stored):
    model = TextModel(
        "float[b, 6, n, 16] q, float[b, 2, n, 16] k, float[b, 2, n, 16] v,"
        "float[b, 2, past, 16] old_k, float[b, 2, past, 16] old_v, float[b, 2, past, 16] old_log",
        """y, new_k, new_v = Attention<is_causal = 1>(q, k, v, , old_k, old_v)
        new_log = Concat<axis = 2>(old_log, k)""",
        precision=precision,
        state={"new_*": "old_*"},
    )
    states = {port.name: port.dtype for port in limber.Program(model.program).states}
    assert states == {"old_k": stored, "old_v": stored, "old_log": "float32"}
    kept = {name: np.zeros((2, 2, 0, 16), np.float32) for name in states}
    for tokens in (300, 1, 3, 20):
        inputs = {
            name: normal(2, heads, tokens, 16) for name, heads in zip("qkv", (6, 2, 2), strict=True)
        }
        want = model.reference(**inputs, **kept)
        kept = {name: want[name.replace("old", "new")] for name in kept}
        assert error(model(**inputs)["y"], want["y"]) < (1e-6 if stored == "float32" else 1e-3)
    if stored == "float16":
        with pytest.raises(limber.InputError, match="too large for the float16 KV cache"):
            model(**inputs | {"v": inputs["v"] * np.float32(1e5)})
