import numpy as np
import onnx
import pytest

import limber
from tests.operators.microsoft import MicrosoftNode, assert_agree, integers
from tests.operators.one_node import OneNode, assert_close, fed, normal

ROWS = 21
INT4, UINT4, FLOAT8 = map(
    onnx.helper.tensor_dtype_to_np_dtype,
    (onnx.TensorProto.INT4, onnx.TensorProto.UINT4, onnx.TensorProto.FLOAT8E4M3FN),
)


def pack(levels, bits):
    """Along the last axis, the lowest bits first."""
    each = 8 // bits
    padded = np.pad(levels, [(0, 0)] * (levels.ndim - 1) + [(0, -levels.shape[-1] % each)])
    grouped = padded.reshape(*levels.shape[:-1], -1, each)
    return (grouped << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


@pytest.mark.parametrize(
    ("bits", "block", "depth", "zero", "extra"),
    [
        (4, 32, 96, None, ""),
        (4, 16, 80, "packed", "bias"),
        (4, 128, 200, "packed", "flat"),
        (4, 32, 40, "real", ""),
        (4, 16, 48, "real", "groups"),
        (4, 32, 64, None, "half"),
        (4, 32, 64, None, "bytes"),
        (8, 32, 70, None, "bias"),
        (8, 64, 192, "packed", "bytes"),
        (2, 16, 80, "packed", ""),
        (2, 32, 64, None, ""),
    ],
)
def test_products(tmp_path, bits, block, depth, zero, extra):
    dtype = np.float16 if extra == "half" else np.float32
    blocks = -(-depth // block)
    levels = integers(0, 2**bits, ROWS, blocks, block)
    scales = (normal(ROWS, blocks) / 2**bits / 4).astype(dtype)
    zeros = integers(0, 2**bits, ROWS, blocks) if zero else np.full(scales.shape, 2 ** (bits - 1))
    given_zeros = pack(zeros, bits) if zero == "packed" else None
    if zero == "real":
        zeros = given_zeros = zeros.astype(dtype) + 0.25
    groups = np.arange(depth, dtype=np.int32) // block
    if extra == "groups":
        groups = np.random.default_rng(0).permutation(groups)
    bias = normal(ROWS) if extra == "bias" else None
    weights = (levels.reshape(ROWS, -1)[:, :depth] - zeros[:, groups]) * scales[:, groups]
    if extra == "flat":
        scales, given_zeros = scales.ravel(), given_zeros.ravel()

    inputs = pack(levels, bits), scales, given_zeros, groups if extra == "groups" else None, bias
    sizes = {"K": depth, "N": ROWS, "bits": bits, "block_size": block}
    accuracy = 4 if extra == "bytes" else 0
    a = fed("b", "s", depth, dtype=dtype)
    node = MicrosoftNode(tmp_path, "MatMulNBits", a, *inputs, **sizes, accuracy_level=accuracy)
    for shape in [(1, 1), (3, 7), (1, 70), (2, 0)]:
        x = normal(*shape, depth, dtype=dtype)
        want = (x @ weights.T + (0 if bias is None else bias)).astype(dtype)
        assert_agree(node, [x], [want], {"half": 2e-3, "bytes": 4e-2}.get(extra, 1e-4))


def test_a_product_of_a_vector_with_weights_that_are_fed(tmp_path):
    inputs = fed(32), fed("n", 2, 8, dtype=np.uint8), fed("n", 2)
    node = MicrosoftNode(tmp_path, "MatMulNBits", *inputs, K=32, N=ROWS, block_size=16)
    x, levels, scales = normal(32), integers(0, 16, ROWS, 2, 16), normal(ROWS, 2)
    want = ((levels - 8) * scales[..., None]).reshape(ROWS, 32) @ x
    assert_agree(node, [x, pack(levels, 4), scales], [want.astype(np.float32)])
    with pytest.raises(limber.InputError, match="expected B for K = 32"):
        node.run(x, pack(levels, 4)[1:], scales[1:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"block_size": 24}, "a block_size that is a power of 2"),
        ({"block_size": 16}, "B for K = 64, a block_size of 16 and 4 bits"),
        ({"K": 65}, "B for K = 65"),
        ({"K": 60}, "A with K = 60 columns"),
        ({"bits": 3}, "'bits' of 2, 4 or 8"),
        ({"N": 0}, "a positive N and K"),
        ({"weight_prepacked": 1}, "'weight_prepacked' is not supported"),
        ({"scales": normal(ROWS, 1)}, "scales for a block_size of 32"),
        ({"scales": normal(2)}, "scales for N = 21 rows"),
        ({"zeros": np.zeros((ROWS, 2), np.uint8)}, "packed zero_points"),
        ({"zeros": normal(1, 2)}, "zero_points for a block_size of 32"),
        ({"groups": np.full(64, 2, np.int32)}, "index 2 is out of range"),
        ({"bias": normal(1)}, "a bias of shape"),
    ],
)
def test_a_product_whose_parts_do_not_fit_is_refused(tmp_path, change, message):
    given = {"K": 64, "N": ROWS, "block_size": 32, "scales": normal(ROWS, 2)} | change
    inputs = [given.pop(name, None) for name in ("scales", "zeros", "groups", "bias")]
    weights = np.zeros((ROWS, 2, 16), np.uint8)
    with pytest.raises(limber.CompileError, match=message):
        MicrosoftNode(tmp_path, "MatMulNBits", fed("n", 64), weights, *inputs, **given)


@pytest.mark.parametrize(
    ("dtype", "bits", "has_zeros", "gather_axis", "quantize_axis"),
    [
        (np.uint8, 4, False, 0, 1),
        (np.uint8, 4, True, 0, -1),
        (np.uint8, 8, False, 0, 1),
        (np.uint8, 8, True, 0, 1),
        (np.uint8, 2, True, 0, 1),
        (INT4, 4, False, 0, 1),
        (INT4, 4, True, 1, 1),
        (UINT4, 4, False, 1, 0),
        (FLOAT8, 4, False, 0, 1),
    ],
)
def test_gathers(tmp_path, dtype, bits, has_zeros, gather_axis, quantize_axis):
    shape = [36, 40]
    blocks = list(shape)
    blocks[quantize_axis] = 3
    low = -8 if dtype == INT4 else 0
    levels, zeros = integers(low, low + 2**bits, *shape), integers(low, low + 2**bits, *blocks)
    if not has_zeros:
        zeros[:] = 2 ** (bits - 1) if dtype == np.uint8 else 0
    scales = normal(*blocks)
    block_of = np.arange(shape[quantize_axis]) // 16
    table = (levels - zeros.take(block_of, quantize_axis)) * scales.take(block_of, quantize_axis)

    def stored(x):
        return pack(x, bits) if dtype == np.uint8 else x.astype(dtype)

    node = MicrosoftNode(
        tmp_path,
        "GatherBlockQuantized",
        *(stored(levels), fed("b", "s", dtype=np.int64), scales),
        stored(zeros) if has_zeros else None,
        bits=bits,
        block_size=16,
        gather_axis=gather_axis,
        quantize_axis=quantize_axis,
    )
    size = shape[gather_axis]
    with_zeros = np.insert(table, size, 0, gather_axis).astype(np.float32)
    edges = np.array([[-size - 1, -size, size - 1, size, 2**40]])
    for indices in [integers(-size, size, 3, 5, dtype=np.int64), edges, edges[:, :0]]:
        rows = np.where((-size <= indices) & (indices < size), indices % size, size)
        assert_agree(node, [indices], [with_zeros.take(rows, gather_axis)])


def test_a_gather_whose_scales_do_not_fit_is_refused(tmp_path):
    inputs = np.zeros((5, 32), np.uint8), fed("n", dtype=np.int64), normal(5, 1)
    with pytest.raises(limber.CompileError, match="scales for a block_size of 32"):
        MicrosoftNode(tmp_path, "GatherBlockQuantized", *inputs, block_size=32)


def test_blocks_of_dequantize_linear_must_fit_too(tmp_path):
    def dequantize(*parameters):
        levels = fed("depth", 6, dtype=np.int8)
        return OneNode(tmp_path, "DequantizeLinear", levels, *parameters, axis=0, block_size=16)

    levels, scales = integers(-8, 8, 40, 6, dtype=np.int8), normal(3, 6)
    node = dequantize(scales)
    assert_close(node.run(levels)[0], levels * scales[np.arange(40) // 16])
    with pytest.raises(limber.InputError, match="scales for a block_size of 16"):
        node.run(levels[:32])
    for parameters in [(normal(6),), (normal(3, 1),), (scales, np.zeros((3, 1), np.int8))]:
        with pytest.raises(limber.CompileError, match="for a block_size of 16"):
            dequantize(*parameters)
