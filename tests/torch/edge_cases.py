"""NaN, infinity and ties through whole families of operators, and the roundings of resizing."""

import torch
from case import Input, case, each, special, whole
from torch.nn import functional


@case(special("n", 40))
def activations_of_special_values(x):
    names = """relu relu6 elu selu celu gelu silu mish hardswish hardsigmoid hardtanh hardshrink
        softshrink tanhshrink leaky_relu logsigmoid softplus softsign"""
    return (
        each(names, x, of=functional),
        functional.threshold(x, 0.5, 7),
        functional.gelu(x, approximate="tanh"),
        functional.prelu(x, torch.full((1,), 0.25)),
        functional.glu(x),
    )


@case(special("n", 40))
def functions_of_special_values(x):
    names = """sign sgn signbit abs floor ceil round trunc frac sqrt rsqrt reciprocal exp exp2 expm1
        log log2 log10 log1p sigmoid logit tanh sinh cosh asinh acosh atanh sin cos tan asin acos
        atan erf erfc nan_to_num isfinite isinf logical_not"""
    powers = [x.pow(exponent) for exponent in (0, 0.5, -0.5, 2, -2, 3)]
    return each(names, x), powers, x.clamp(-1, 1), x.clamp(min=0), x.bool(), 2**x


@case(special("n", 40), special("n", 40))
def pairs_of_special_values(x, y):
    names = """maximum minimum fmax fmin atan2 hypot copysign logaddexp xlogy pow fmod remainder
        floor_divide isclose logical_and logical_xor"""
    return (
        each(names, x, y),
        x.clamp(y, y + 1),
        torch.lerp(x, y, 0.25),
        torch.div(x, y, rounding_mode="trunc"),
    )


@case(special("n", 20, 3))
def reductions_of_special_values(x):
    names = """amax amin argmax argmin max min sum mean prod logsumexp var std cumsum cumprod cummax
        cummin softmax log_softmax count_nonzero any all"""
    norms = [x.norm(order, -1) for order in (0, 1, 2, torch.inf, -torch.inf)]
    return each(names, x, -1), norms, functional.normalize(x, dim=-1)


@case(special("n", 12))
def orders_of_special_values(x):
    values = torch.unique(x)
    boundaries = torch.tensor([-1.0, 0, 3])
    start = torch.zeros_like(x[:, :2])
    index = (torch.arange(12) % 2).expand(x.shape)
    return (
        [x.sort(stable=True, descending=down) for down in (False, True)],
        [x.topk(3, largest=largest).values for largest in (False, True)],
        values,
        [torch.bucketize(x, boundaries, right=right) for right in (False, True)],
        torch.isin(x, x[:, 0]),
        [start.scatter_reduce(1, index, x, how) for how in ("amax", "amin")],
    )


@case(special("n", 2, 6, 6))
def windows_of_special_values(x):
    return (
        functional.max_pool2d(x, 2, return_indices=True),
        functional.max_pool2d(x, 3, 2, 1, return_indices=True),
        functional.max_pool1d(x[:, 0], 2, return_indices=True),
        functional.adaptive_max_pool2d(x, (4, 2), return_indices=True),
        functional.avg_pool2d(x, 2),
    )


def _counted(*axes, dtype):
    return Input(axes, lambda shape: torch.arange(torch.Size(shape).numel()).view(shape).to(dtype))


def _nearest(x):
    rank = x.dim() - 2
    targets = [
        {"size": (*[130] * (rank - 1), 41)},
        {"size": (*[3] * (rank - 1), 47)},
        {"scale_factor": (*[2.01] * (rank - 1), 1.01)},
    ]
    modes = ("nearest", "nearest-exact")
    return [functional.interpolate(x, mode=mode, **target) for mode in modes for target in targets]


# A decomposed program has its own formula for the pixels.
@case(
    _counted("n", 4, 70, 2, dtype=torch.float32),
    _counted("n", 4, 2, 60, dtype=torch.float64),
    decomposes=False,
)
def nearest_pixels_in_each_layout(*images):
    return [
        _nearest(form)
        for x in images
        for form in (x, x[:, :, 0], x.contiguous(memory_format=torch.channels_last))
    ]


@case(whole("n", 3, "m+4", "k+4", low=0, high=256, dtype=torch.uint8), decomposes=False)
def resized_bytes(x):
    options = [{}, {"align_corners": True}, {"antialias": True}]
    targets = [{"size": (13, 5)}, {"size": (3, 31)}, {"scale_factor": 1.7}]
    return [
        functional.interpolate(x, mode=mode, **option, **target)
        for mode in ("bilinear", "bicubic")
        for option in options
        for target in targets
    ]
