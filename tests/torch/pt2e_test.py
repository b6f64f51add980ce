"""The models that PyTorch's own quantiser makes reach the integer routines."""

import re
import subprocess

import pytest
import torch
from torch import nn
from torch.ao.quantization.quantize_pt2e import convert_pt2e, prepare_pt2e
from torch.ao.quantization.quantizer import x86_inductor_quantizer as x86
from torch.ao.quantization.quantizer import xnnpack_quantizer as xnnpack

import limber

DYNAMIC_BATCH = [{0: torch.export.Dim.AUTO}]


def check(folder, model, example, routines, tolerance):
    program = torch.export.export(model, (example,), dynamic_shapes=DYNAMIC_BATCH)
    torch.export.save(program, folder / "model.pt2")
    command = ["vmc", "--explain", folder / "model.pt2", "-o", folder / "model.vmb"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    explained = re.findall(r"^node .*\): (.*)$", done.stdout + done.stderr, re.MULTILINE)
    assert sorted(explained) == routines

    x = torch.cat([example, example.flip(-1)])
    (result,) = (
        limber.Session(folder / "model.vmb")
        .run({program.graph_signature.user_inputs[0]: x.numpy()})
        .values()
    )
    expected = program.module()(x)
    assert (torch.from_numpy(result) - expected).norm() <= tolerance * expected.norm()


def for_xnnpack(**options):
    config = xnnpack.get_symmetric_quantization_config(**options)
    return xnnpack.XNNPACKQuantizer().set_global(config)


def for_x86(**options):
    config = x86.get_default_x86_inductor_quantization_config(**options)
    return x86.X86InductorQuantizer().set_global(config)


@pytest.mark.parametrize(
    ("quantizer", "convolution"),
    [
        (for_xnnpack(), "convolution_u8_i8"),
        (for_x86(), "convolution_u8_i8"),
        (for_xnnpack(is_per_channel=True, is_dynamic=True), "convolution"),
    ],
    ids=["per_tensor", "per_channel", "dynamic"],
)
def test_quantized_model(tmp_path, quantizer, convolution):
    torch.manual_seed(0)
    head = [nn.Flatten(), nn.Linear(32 * 4 * 4, 64), nn.ReLU(), nn.Linear(64, 32)]
    model = nn.Sequential(nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), *head).eval()
    example = torch.randn(4, 16, 6, 6)
    # The quantiser for x86 finds layers by what only a strict export records.
    traced = torch.export.export(model, (example,), dynamic_shapes=DYNAMIC_BATCH, strict=True)
    observed = prepare_pt2e(traced.module(), quantizer)
    observed(example)
    # A sum that lies within rounding of a tie may be one level off.
    check(tmp_path, convert_pt2e(observed), example, [convolution, *["matmul_u8_i8"] * 2], 2e-3)


class ByteProducts(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Buffer(torch.randint(-128, 128, (3, 64, 64), dtype=torch.int8))
        self.scales = nn.Buffer(torch.rand(64) / 100)

    def forward(self, x):
        quantized = torch.ops.quantized_decomposed
        int8 = (-128, 127, torch.int8)
        per_token = (*quantized.choose_qparams_per_token_asymmetric(x, torch.int8), *int8)
        levels = quantized.quantize_per_token(x, *per_token)
        rounded = quantized.dequantize_per_token(levels, *per_token, torch.float32)
        weights = quantized.dequantize_per_channel(self.weights[0], self.scales, None, 0, *int8)
        return (
            nn.functional.linear(rounded, weights)
            + torch._int_mm(levels, self.weights[1]) * 1e-4
            + torch._weight_int8pack_mm(x, self.weights[2], self.scales)
        )


def test_products_of_bytes(tmp_path):
    torch.manual_seed(0)
    routines = ["matmul_f32_i8", "matmul_u8_i8", "matmul_u8_i8"]
    check(tmp_path, ByteProducts(), torch.randn(4, 64), routines, 1e-5)
