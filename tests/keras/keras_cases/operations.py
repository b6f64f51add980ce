"""keras.ops between layers."""

import keras
import numpy as np
from keras import ops

from .case import FORMATS, IS_NEW, ON_TORCH, SEQUENCE, In, case, image

UNARY = """abs arctan ceil celu copy cos cosh elu erf exp expm1 floor gelu glu hard_shrink
    hard_sigmoid hard_silu hard_tanh isfinite isinf isnan leaky_relu log_sigmoid log_softmax
    logical_not negative ones_like relu relu6 round selu sigmoid sign silu sin sinh soft_shrink
    softmax softplus softsign sparse_plus sparse_sigmoid square squareplus stop_gradient tanh
    tanh_shrink zeros_like absolute angle arcsinh array cbrt conj conjugate deg2rad exp2 fabs
    isreal rad2deg real signbit sinc sparsemax trunc erfc i0"""
UNARY += " lgamma" * IS_NEW
OF_FRACTIONS = "arccos arcsin arctanh erfinv log log10 log1p log2 reciprocal rsqrt sqrt tan"
BINARY = """add arctan2 divide divide_no_nan equal floor_divide greater greater_equal less
    less_equal logical_and logical_or logical_xor maximum minimum mod multiply not_equal subtract
    true_divide fmax fmin fmod heaviside hypot logaddexp logaddexp2"""
BINARY += " copysign" * IS_NEW
BITWISE = """bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor left_shift
    right_shift"""
REDUCTIONS = "all amax amin any logsumexp max mean min ptp prod std sum var"
METHODS = ("linear", "lower", "higher", "midpoint", "nearest")
SEGMENTS = ("max", "min", "prod", "sum")
SKIPPING_NANS = "argmax argmin cumprod cumsum max mean min prod std sum var"


@case(SEQUENCE)
def unary_operations(x):
    fraction = ops.sigmoid(x)
    special = ops.round(x) / ops.floor(x)
    return [
        *(getattr(ops, name)(x) for name in UNARY.split()),
        *(getattr(ops, name)(fraction) for name in OF_FRACTIONS.split()),
        ops.gelu(x, approximate=False),
        keras.activations.relu(x, negative_slope=0.1, max_value=1.0),
        ops.clip(x, -0.5, float("inf")),
        ops.cast(x * 3, "int32"),
        ops.convert_to_tensor(x),
        ops.arccosh(1 + fraction),
        ops.threshold(x, 0.3, -2.0),
        ops.round(x, 1),
        ops.saturate_cast(x * 200, "int8"),
        ops.saturate_cast(ops.cast(x * 200, "int32"), "uint8"),
        ops.full_like(x, 2.5),
        ops.zeros_like(ops.empty_like(x)),
        *(getattr(ops, name)(special) for name in ("isneginf", "isposinf", "nan_to_num")),
        ops.nan_to_num(special, 1.0, 2.0, 3.0),
    ]


@case(SEQUENCE, ("b", 1, 6), In(SEQUENCE, "int32"))
def binary_operations(x, y, counts):
    return [
        *(getattr(ops, name)(x, y) for name in BINARY.split()),
        *(x * 2, 1 - x, x**2, 2.0**x, x + np.arange(6, dtype="float32"), x * counts),
        *(counts + 1, counts / 2, counts * 0.5, (counts - 4) // 3, (counts - 4) % 3),
        ops.where(x > 0, y, float("-inf")),
        *(getattr(ops, name)(counts - 4, counts) for name in BITWISE.split()),
        *(ops.bitwise_invert(counts), ops.bitwise_not(x > 0), ops.ldexp(x, counts - 4)),
        *(ops.fmax(ops.log(x), y), ops.heaviside(ops.round(x), y), ops.fmod(counts - 4, 3)),
        *(ops.isclose(x, y, 0.5, 0.1), ops.allclose(x, y), ops.allclose(x, x + 0.1, atol=0.2)),
        ops.select([x > 0.5, y > 0], [x, y], -1.0),
        *([ops.float_power(ops.abs(x), y)] if IS_NEW else []),
    ]


@case(SEQUENCE, ("b", "s", 6), ("w", 6))
def product_operations(x, y, matrix):
    signal, taps = matrix[1], matrix[0, :4]
    return [
        ops.matmul(x, ops.transpose(y, (0, 2, 1))),
        ops.einsum("btc,buc->but", x, y),
        *(ops.dot(x, ops.transpose(matrix)), ops.dot(x, matrix[0]), ops.inner(x, matrix)),
        *(ops.outer(signal, taps), ops.vdot(signal, signal), ops.kron(x, matrix * 2)),
        ops.tensordot(x, y, ((0, 2), (0, -1))),
        ops.tensordot(x, ops.transpose(matrix), 1),
        ops.cross(matrix[:, :3], matrix[:, 3:]),
        ops.cdist(x, y),
        ops.corrcoef(matrix),
        *(ops.correlate(signal, taps, mode) for mode in ("valid", "full")),
        ops.correlate(signal, matrix[0, :3], "same"),
        *([ops.cov(matrix)] if IS_NEW else []),
    ]


@case(SEQUENCE)
def reducing_operations(x):
    holes = ops.sqrt(x)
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
        ops.normalize(x, order=1),
        *(getattr(ops, f"nan{name}")(holes, axis=1) for name in SKIPPING_NANS.split()),
        ops.max(x, axis=-1, initial=1.0),
        *ops.moments(x, [0, 2]),
        ops.average(x, axis=1),
        ops.average(x, axis=-1, weights=np.arange(6, dtype="float32")),
        ops.count_nonzero(x > 0, axis=(1, 2)),
        ops.cumprod(x, axis=-1),
        ops.diff(x, 2),
        ops.trace(x, 1, 1, 2),
        ops.trapezoid(x, dx=0.5, axis=1),
        *(ops.norm(x, order, axis=-1) for order in (None, 0, 1, 3, float("inf"))),
        *(ops.norm(x, order, (1, 2), True) for order in ("fro", 1, float("-inf"))),
    ]


@case(SEQUENCE, In(SEQUENCE, "int32"))
def ordering_operations(x, ties):
    values, positions = ops.top_k(x, 3)
    return [
        values,
        # The torch backend gives int64, against what Keras declares.
        ops.cast(positions, "int32"),
        *(ops.sort(x), ops.sort(ops.log(x), axis=1), ops.argsort(ties, axis=None)),
        ops.in_top_k(ties[:, 0, 0] % 6, ops.round(x[:, 0]), 2),
        *(ops.searchsorted(ops.sort(ties[0, 0]), ties, side) for side in ("left", "right")),
        ops.isin(ties, ties[0, 0, :3], invert=True),
        *(ops.median(x, axis=1), ops.median(ties), ops.nanmedian(ops.log(x), -1, True)),
        *(ops.percentile(x, [30, 100], (0, 2), how, True) for how in METHODS),
        ops.quantile(ops.log(x + 2), 0.4, axis=-1),
        ops.nanpercentile(ops.log(x), 40, axis=-1),
        ops.nanquantile(ops.log(x), 0.9),
        ops.bincount(ties[0, 0]),
        ops.bincount(ties[0, 0], [0.5, 1.0, 2.0, 3.0, 4.0, 5.0], 12),
        *(
            (*ops.histogram(x[0, 0], 5), *ops.histogram(ops.ravel(x), 4, (-1, 0.5)))
            if IS_NEW
            else ()
        ),
    ]


@case(("b", "d", "d"), ("b", "d", 2), tolerance=1e-4)
def linear_algebra(x, sides):
    # A heavy diagonal keeps the systems well conditioned.
    x = x + 8 * ops.diag(ops.ones_like(x[0, 0]))
    symmetric = ops.matmul(x, ops.swapaxes(x, 1, 2))
    return [
        *(ops.det(x), ops.inv(x), *ops.slogdet(-x), ops.logdet(symmetric)),
        *(ops.solve(x, sides), ops.solve(x, sides[..., 0])),
        *(ops.solve_triangular(x, sides, lower) for lower in (False, True)),
        *(ops.cholesky(symmetric, upper) for upper in (False, True)),
        ops.cholesky_inverse(ops.tril(x)),
        *(ops.linalg.matrix_power(x / 8, n) for n in (-2, 0, 5) if IS_NEW),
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
        ops.moveaxis(x, (0, 1), (-1, 0)),
        *([ops.repeat(x, (1, 0, 2, 1, 1, 3), axis=2)] if IS_NEW else []),
        # The torch backend repeats the edge, which is the same for one element.
        ops.pad(x, ((0, 0), (1, 1), (1, 0 if ON_TORCH else 9)), mode="symmetric"),
        *(ops.fliplr(x), ops.flipud(x), ops.ravel(x), ops.tril(x, 1), ops.triu(x, -2)),
        *(ops.roll(x, 4), ops.roll(x, (1, -8), (1, 2)), ops.rot90(x, -1, (2, 1))),
        *(ops.diag(x[0], 1), ops.diag(ids, -1), ops.diagflat(x[:, 0]), ops.diagonal(x, -1, 2, 1)),
        *(ops.broadcast_to(x[0, :1], (2, 3, 6)), ops.full((2, 2), x[0, 0, 0], "float32")),
        *(getattr(ops, f"{name}stack")([z, z * 2]) for name in "dv" for z in (x, x[0])),
        ops.hstack([x, x[:, 1:]]),
        *([ops.column_stack([x[0], x[0, :, 0]])] if IS_NEW else []),
        *ops.array_split(x, 4, axis=1),
        *(*ops.dsplit(x, 2), *ops.hsplit(x, [2]), *ops.vsplit(x[0], [1, 3])),
        *ops.unstack(x, axis=-1),
        *ops.meshgrid(x[0, 0], x[0, :, 0], x[:, 0, 0]),
    ]


@case(("b", 6), In(("b",), "int32"))
def creating_operations(x, counts):
    low, high = ops.exp(x[0]), ops.exp(x[-1] + 1)
    return [
        *(ops.linspace(low, high, 4), ops.logspace(x[0], x[-1] / 2, 3, base=2)),
        ops.geomspace(low, high, 3),
        *(ops.vander(x[0], 4), ops.vander(counts, 3, increasing=True)),
    ]


@case((2, 5, 6))
def operations_of_fixed_sizes(x):
    return [
        ops.rearrange(x, "b w (h d) -> (b h) d w", h=2),
        *(ops.append(x, x[:, :2], 1), ops.append(x, x[0])),
        *(z for name in ("fft", "fft2", "ifft2") for z in getattr(ops, name)((x, x * x))),
    ]


@case(("b", "w", 6), In(("b", "w", 6), "int32"))
def indexing_operations(x, ids):
    rows, segments = x[0], ids[0, :, 0]
    pairs = ids[0, :, :2] % 3
    return [
        ops.take(x, segments % 6, axis=2),
        ops.take_along_axis(x, ids[:1, :, :2] % 6 - 1, axis=-1),
        ops.slice(x, (0, 2, 1), (1, 3, 4)),
        ops.slice(rows, pairs[0], (2, 3)),
        ops.slice_update(x, (0, 1, 2), x[:, :2, :3] * 2),
        ops.scatter(pairs, rows[:, 0], (3, 4)),
        ops.scatter_update(rows, np.array([[0, 1], [3, 2]]), rows[1, :2]),
        *(ops.scatter_update(rows, pairs, rows[:, 0] * 2, how) for how in ("add", "max", "mul")),
        *(getattr(ops, f"segment_{how}")(rows, segments - 2, 5) for how in SEGMENTS),
        ops.segment_sum(rows, segments),
        *ops.unravel_index(ids, (3, 4)),
    ]


def window_operations(x, rank, data_format):
    random = np.random.default_rng(0)

    def kernel(*last):
        return random.standard_normal((3, 2, 3)[:rank] + last, "float32")

    def apply(name, *arguments, **options):
        return getattr(ops, name)(x, *arguments, data_format=data_format, **options)

    transposed = (("same",), ("valid", 1)) if IS_NEW else ()
    pointwise = random.standard_normal((1,) * rank + (8, 3), "float32")
    return [
        apply("conv", kernel(4, 6), 2, "same"),
        apply("conv", kernel(4, 3), dilation_rate=2),
        *(apply("conv_transpose", kernel(3, 4), 2, *how) for how in transposed),
        apply("depthwise_conv", kernel(4, 2), 2),
        apply("separable_conv", kernel(4, 2), pointwise, padding="same"),
        apply("max_pool", 3, 2, "same"),
        apply("average_pool", 2),
        apply("adaptive_average_pool", (3, 4)[:rank]),
        apply("adaptive_max_pool", (2,) * rank),
    ]


for rank, data_format in zip((2, 1), FORMATS, strict=True):
    case(image(rank, data_format), name=f"window_operations_{rank}d")(
        lambda x, rank=rank, data_format=data_format: window_operations(x, rank, data_format)
    )


@case(("b", "t", 4, 6), ("b", "s", 2, 6), In(("b", 1, "t", "s"), "bool"), ("b", 2, 7, 8))
def network_operations(x, memory, mask, picture):
    scale, bias = np.linspace(0.5, 2, 6, dtype="float32"), np.arange(6, dtype="float32")
    probabilities, labels = ops.softmax(x), ops.argmin(x, -1)
    columns = ops.unfold(picture, (2, 3), padding=1, stride=2)
    return [
        ops.batch_normalization(x, bias, scale, -1, bias, scale),
        ops.layer_normalization(x, scale, bias),
        ops.layer_normalization(x, axis=[2, 3], epsilon=0.1),
        ops.rms_normalization(x, scale),
        ops.dot_product_attention(x, memory, -memory, scale=0.3, is_causal=True),
        ops.dot_product_attention(x, memory, -memory, mask=mask, is_causal=True),
        ops.dot_product_attention(x, memory, -memory, bias=ops.cast(mask, "float32")),
        ops.binary_crossentropy(probabilities, x, from_logits=True),
        ops.binary_crossentropy(probabilities, ops.sigmoid(x)),
        ops.categorical_crossentropy(probabilities, x, from_logits=True, axis=2),
        ops.sparse_categorical_crossentropy(labels, probabilities * 2),
        ops.psnr(x, probabilities, 2.0),
        columns,
        ops.fold(columns, (7, 8), (2, 3), padding=1, stride=2),
    ]
