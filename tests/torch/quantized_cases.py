"""PyTorch's own quantisation: its operators, and the models that PT2E makes of them."""

import torch
import torch.ao.quantization.fx._decomposed
from case import Input, case, real, unit, whole

quantized = torch.ops.quantized_decomposed
INT8 = (-128, 127, torch.int8)
UINT8 = (0, 255, torch.uint8)


def _with_ties(*axes):
    return Input(axes, lambda shape: torch.randint(-600, 600, shape) * 0.05)


def _round_trip(kind, x, *arguments, extra=()):
    levels = getattr(quantized, f"quantize_per_{kind}")(x, *arguments)
    return levels, getattr(quantized, f"dequantize_per_{kind}")(levels, *arguments, *extra)


@case(_with_ties("n", 3, 8), unit(3), whole(3), unit(3, 2), whole(3, 2), real(3, 8))
def quantizing(x, scales, zeros, group_scales, group_zeros, weights):
    kinds = [INT8, UINT8, (-8, 7, torch.int8), (-999, 999, torch.int16), (-99, 99, torch.int32)]
    groups = (group_scales, group_zeros, -8, 7, torch.int8, 4)
    return (
        [_round_trip("tensor", x, 0.1, 3, *kind) for kind in kinds],
        _round_trip("tensor", x.half(), 0.3, 0, *INT8),
        _round_trip("channel", x, scales, zeros, 1, *INT8),
        _round_trip("channel", x, scales.double(), zeros + 9, 1, 0, 127, torch.uint8),
        quantized.dequantize_per_channel(x.to(torch.int8), scales, None, 1, *INT8),
        _round_trip("channel_group", weights, *groups, extra=[torch.float32]),
        quantized.convert_element_type.no_fuse(x, torch.float64),
    )


@case(real("n", 3, "m"))
def choosing_scales(x):
    affine = quantized.choose_qparams.tensor(x + 1, 0, 255, 1e-7, torch.uint8)
    per_token = quantized.choose_qparams_per_token_asymmetric(x, torch.int8)
    symmetric = quantized.choose_qparams_symmetric.tensor
    return (
        affine,
        _round_trip("tensor", x, *affine, *UINT8),
        quantized.choose_qparams.tensor(x * 0, -128, 127, 0.25, torch.int8),
        [symmetric(x, low, high, 1e-7, dtype) for low, high, dtype in (INT8, UINT8)],
        per_token,
        _round_trip("token", x, *per_token, *INT8, extra=[torch.float32]),
        quantized.choose_qparams_per_token(x, torch.int8),
    )


# PyTorch exports these only at fixed sizes.
@case(_with_ties(5, 3, 8), unit(3), whole(3, low=0, dtype=torch.int32))
def fake_quantizing(x, scales, zeros):
    return (
        [torch.fake_quantize_per_tensor_affine(x, 0.1, 3, low, 127) for low in (0, -128, -200)],
        torch.fake_quantize_per_tensor_affine(x, scales[0], zeros[0], 0, 255),
        torch.fake_quantize_per_channel_affine(x, scales, zeros, 1, 0, 15),
    )


def _bytes(*axes):
    return whole(*axes, low=-128, high=128, dtype=torch.int8)


@case(_bytes("n", 32), _bytes(24, 32), real("n", 32), unit(24), tolerance=1e-3)
def products_of_bytes(a, b, x, scales):
    return torch._int_mm(a, b.t()), torch._weight_int8pack_mm(x, b, scales / 64)
