"""The onnx package's backend tests. $ONNX_TEST_DATA names a copy, as later packages lack them."""

import os
import re
from pathlib import Path

import onnx

DATA = Path(os.environ.get("ONNX_TEST_DATA", Path(onnx.__file__).parent / "backend/test/data"))
SUITES = ("node", "simple", "pytorch-converted", "pytorch-operator")

# A right implementation can fail these.
UNJUDGED = re.compile(
    r"""test_(
        bernoulli | training_dropout(?!_zero)  # one draw of a random generator
        | qlinearmatmul_.D_int8  # wraps around where the specification says to saturate
        | dft_inverse  # expects NumPy's rounding error, 1.9e-7, where the exact result is 0
        # These expect onnx.reference's result, where ONNX Runtime and PyTorch agree on another.
        | attention_.*qk_matmul_softcap$
        | maxunpool_export_with_output_shape
        | resize_downsample_scales_.*_align_corners
    )""",
    re.VERBOSE,
)

# vmc must refuse these, and nothing else.
REFUSED = re.compile(
    r"""test_(
        adagrad | adam | (nesterov_)?momentum | gradient_of
        | image_decoder
    )""",
    re.VERBOSE,
)

CASES = sorted(
    model.parent
    for suite in SUITES
    for model in (DATA / suite).glob("*/model.onnx")
    if not UNJUDGED.match(model.parent.name)
)


def erase_sizes(graph):
    """Keeps only the lengths of int64 vectors, which set ranks."""
    weights = {tensor.name for tensor in graph.initializer}
    for value in graph.input:
        tensor = value.type.tensor_type
        is_list = tensor.elem_type == onnx.TensorProto.INT64 and len(tensor.shape.dim) == 1
        if value.name not in weights and not is_list:
            for dim in tensor.shape.dim:
                dim.Clear()
