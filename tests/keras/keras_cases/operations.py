"""keras.ops between layers."""

import keras
import numpy as np
from keras import ops

from .case import ON_TORCH, SEQUENCE, In, case

UNARY = """abs arctan ceil celu copy cos cosh elu erf exp expm1 floor gelu glu hard_shrink
    hard_sigmoid hard_silu hard_tanh isfinite isinf isnan leaky_relu log_sigmoid log_softmax
    logical_not negative ones_like relu relu6 round selu sigmoid sign silu sin sinh soft_shrink
    softmax softplus softsign sparse_plus sparse_sigmoid square squareplus stop_gradient tanh
    tanh_shrink zeros_like"""
OF_FRACTIONS = "arccos arcsin log log10 log1p log2 reciprocal rsqrt sqrt tan"
BINARY = """add arctan2 divide divide_no_nan equal floor_divide greater greater_equal less
    less_equal logical_and logical_or logical_xor maximum minimum mod multiply not_equal subtract
    true_divide"""
REDUCTIONS = "all amax amin any logsumexp max mean min prod std sum var"


@case(SEQUENCE)
def unary_operations(x):
    fraction = ops.sigmoid(x)
    return [
        *(getattr(ops, name)(x) for name in UNARY.split()),
        *(getattr(ops, name)(fraction) for name in OF_FRACTIONS.split()),
        ops.gelu(x, approximate=False),
        keras.activations.relu(x, negative_slope=0.1, max_value=1.0),
        ops.clip(x, -0.5, float("inf")),
        ops.cast(x * 3, "int32"),
        ops.convert_to_tensor(x),
    ]


@case(SEQUENCE, ("b", 1, 6), In(SEQUENCE, "int32"))
def binary_operations(x, y, counts):
    return [
        *(getattr(ops, name)(x, y) for name in BINARY.split()),
        *(x * 2, 1 - x, x**2, 2.0**x, x + np.arange(6, dtype="float32"), x * counts),
        *(counts + 1, counts / 2, counts * 0.5, (counts - 4) // 3, (counts - 4) % 3),
        ops.where(x > 0, y, float("-inf")),
        ops.matmul(x, ops.transpose(y, (0, 2, 1))),
        ops.einsum("btc,buc->but", x, y),
    ]


@case(SEQUENCE)
def reducing_operations(x):
    return [
        *(getattr(ops, name)(x, axis=1) for name in REDUCTIONS.split()),
        ops.mean(x),
        ops.sum(x, axis=(0, -1), keepdims=True),
        ops.sum(x > 0, axis=1),
        ops.any(x > 1, axis=-1),
        ops.argmax(x, axis=-1),
        ops.argmin(x),
        ops.cumsum(x, axis=1),
        ops.normalize(x),
    ]


@case(("b", "w", 6), In(("s",), "int32"))
def movement_operations(x, ids):
    return [
        *(x[:, 0], x[..., 1:-1:2], x[:, None, 2:], x[-1, ..., None], x[:, -3:, -2], x[0]),
        *(() if ON_TORCH else (x[:, ::-1], x[:, 4:0:-2], x[:, -8::-1])),
        ops.concatenate([x, x * 2], axis=1),
        ops.stack([x, -x], axis=-1),
        *ops.split(x, 3, axis=-1),
        *ops.split(x, [1, 4], axis=2),
        ops.reshape(x, (-1, 2, 3)),
        ops.squeeze(ops.expand_dims(x, (1, -1)), 1),
        ops.transpose(x),
        ops.swapaxes(x, 0, -1),
        ops.moveaxis(x, 0, 2),
        ops.flip(x, 1),
        ops.repeat(x, 2, axis=1),
        ops.tile(x, (2, 1, 2)),
        ops.pad(x, ((0, 0), (1, 2), (3, 0)), constant_values=1.5),
        ops.pad(x, ((0, 0), (2, 1), (1, 0)), mode="reflect"),
        ops.take(x, ids % 6, axis=2),
        ops.one_hot(ids, 9),
    ]
